//! Calling the embedding model, and checking what it gives.

use std::time::Duration;

use dormouse_core::ports::{Embedder, Meter, ModelError, ModelErrorKind as Kind, Quantity, Usage};
use dormouse_index::{MAX_DIMENSIONS, Space};
use tokio::time::{sleep, timeout};

/// A local server may first have to load its model.
const TIMEOUT: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(500);

/// A text's vector, from a model that is thereby known to work.
pub(crate) struct Meaning<'a> {
    embedder: &'a dyn Embedder,
    meter: &'a dyn Meter,
    pub space: Space,
    pub vector: Vec<f32>,
}

impl<'a> Meaning<'a> {
    pub(crate) async fn of(
        text: &str,
        embedder: &'a dyn Embedder,
        meter: &'a dyn Meter,
    ) -> Result<Self, ModelError> {
        let vector = call(embedder, meter, &[text.to_owned()]).await?.pop().unwrap_or_default();
        if vector.len() > MAX_DIMENSIONS || !vector.iter().any(|part| part.is_normal()) {
            return Err(broken("its vector is empty, or has over 8,192 dimensions"));
        }
        let space = Space { model: embedder.name().to_owned(), dimensions: vector.len() };
        Ok(Self { embedder, meter, space, vector })
    }

    /// A text that the model refuses gets an empty vector, so that it does not hold up the rest.
    pub(crate) async fn vectors(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        if let Some(vectors) = self.unless_refused(texts).await? {
            return Ok(vectors);
        }
        let mut vectors = Vec::new();
        for text in texts.chunks(1) {
            vectors.push(self.unless_refused(text).await?.unwrap_or_default().concat());
        }
        Ok(vectors)
    }

    async fn unless_refused(&self, texts: &[String]) -> Result<Option<Vec<Vec<f32>>>, ModelError> {
        match call(self.embedder, self.meter, texts).await {
            Ok(all) if all.iter().all(|it| it.len() == self.space.dimensions) => Ok(Some(all)),
            Ok(_) => Err(broken("its vectors differ in length")),
            Err(ModelError { kind: Kind::Invalid | Kind::Overflow, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// It tries once more after a passing failure, but not after silence: someone is waiting.
async fn call(
    embedder: &dyn Embedder,
    meter: &dyn Meter,
    texts: &[String],
) -> Result<Vec<Vec<f32>>, ModelError> {
    // No token is shorter than a byte, and a text gets a marker at each end.
    let input = texts.iter().map(|text| text.len() as u64 + 2).sum();
    let tokens = Quantity::Tokens(Usage { input, ..Usage::default() });
    let embed = || {
        meter.spend(embedder.name(), tokens, async { Ok((embedder.embed(texts).await?, tokens)) })
    };
    let attempts = async {
        match embed().await {
            Err(ModelError { kind: Kind::Throttled | Kind::Unavailable, .. }) => {
                sleep(PAUSE).await;
                embed().await
            }
            settled => settled,
        }
    };
    let vectors = timeout(TIMEOUT, attempts).await.map_err(|_| broken("it did not answer"))??;
    if vectors.len() == texts.len() { Ok(vectors) } else { Err(broken("it left out a text")) }
}

fn broken(detail: &str) -> ModelError {
    ModelError::new(Kind::Unavailable, detail)
}
