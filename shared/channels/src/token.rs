//! A short-lived access token, for the platforms that trade an app's secret for one.

use std::time::{Duration, SystemTime};

use dormouse_core::ports::SendError;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::wire;

const MARGIN: Duration = Duration::from_secs(300);
/// Whatever a platform claims.
const LONGEST_LIFE: Duration = Duration::from_secs(7_200);

pub(crate) struct Token {
    value: SecretString,
    /// By the wall clock, which keeps running while a function is frozen.
    renew_at: SystemTime,
}

impl Token {
    pub(crate) fn new(value: impl Into<SecretString>, life_seconds: u64) -> Self {
        let life = Duration::from_secs(life_seconds).min(LONGEST_LIFE);
        // Some platforms give out the same token until its last minute, with the time it has left.
        let renew_at = SystemTime::now() + life.saturating_sub(MARGIN).max(life / 2);
        Self { value: value.into(), renew_at }
    }
}

#[derive(Default)]
pub(crate) struct TokenCache(Mutex<Option<Token>>);

impl TokenCache {
    /// The cached token, or what `fetch` gives if that one is near its end.
    pub(crate) async fn get(
        &self,
        fetch: impl Future<Output = Result<Token, SendError>>,
    ) -> Result<SecretString, SendError> {
        self.other_than(None, fetch).await
    }

    /// Makes a request, and once more with a new token if the platform refused the first.
    pub(crate) async fn authorised<T, E, Fetched, Sent>(
        &self,
        fetch: impl Fn() -> Fetched,
        send: impl Fn(SecretString) -> Sent,
        refuses_token: impl Fn(&E) -> bool,
    ) -> Result<T, E>
    where
        E: From<SendError>,
        Fetched: Future<Output = Result<Token, SendError>>,
        Sent: Future<Output = Result<T, E>>,
    {
        let token = self.get(fetch()).await?;
        match send(token.clone()).await {
            Err(error) if refuses_token(&error) => {}
            result => return result,
        }
        let token = self.other_than(Some(&token), fetch()).await?;
        send(token).await
    }

    /// The lock is held while asking, so that calls under way together share one new token.
    async fn other_than(
        &self,
        refused: Option<&SecretString>,
        fetch: impl Future<Output = Result<Token, SendError>>,
    ) -> Result<SecretString, SendError> {
        let mut cached = self.0.lock().await;
        cached.take_if(|token| {
            SystemTime::now() >= token.renew_at
                || refused.map(ExposeSecret::expose_secret) == Some(token.value.expose_secret())
        });
        if let Some(token) = &*cached {
            return Ok(token.value.clone());
        }
        let token = fetch.await.map_err(wire::unsent)?;
        Ok(cached.insert(token).value.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Numbers its tokens from 1.
    #[derive(Default)]
    struct Issuer(Cell<u32>);

    impl Issuer {
        async fn issue(&self, life_seconds: u64) -> Result<Token, SendError> {
            tokio::task::yield_now().await;
            self.0.set(self.0.get() + 1);
            Ok(Token::new(self.0.get().to_string(), life_seconds))
        }
    }

    async fn call(cache: &TokenCache, issuer: &Issuer, valid: &str) -> Result<(), SendError> {
        let send = |token: SecretString| async move {
            tokio::task::yield_now().await;
            let refusal = SendError::Refused(token.expose_secret().to_owned());
            if token.expose_secret() == valid { Ok(()) } else { Err(refusal) }
        };
        cache.authorised(|| issuer.issue(7_200), send, |_| true).await
    }

    #[tokio::test]
    async fn calls_refused_together_share_one_new_token() {
        let (cache, issuer) = Default::default();
        let results = futures::future::join_all((0..5).map(|_| call(&cache, &issuer, "2"))).await;
        assert_eq!((results, issuer.0.get()), (vec![Ok(()); 5], 2));
    }

    #[tokio::test]
    async fn a_second_refusal_is_final() {
        let (cache, issuer) = Default::default();
        assert_eq!(call(&cache, &issuer, "none").await, Err(SendError::Refused("2".into())));
    }

    #[tokio::test]
    async fn a_token_is_kept_only_while_it_lasts() {
        let (cache, issuer) = (TokenCache::default(), Issuer::default());
        for (life_seconds, expected) in [(0, "1"), (u64::MAX, "2"), (60, "2")] {
            let token = cache.get(issuer.issue(life_seconds)).await.unwrap();
            assert_eq!(token.expose_secret(), expected);
        }
    }

    #[tokio::test]
    async fn a_lost_token_request_has_sent_no_message() {
        let lost = async { Err(SendError::Unknown("timed out".into())) };
        let error = TokenCache::default().get(lost).await.unwrap_err();
        assert_eq!(error, SendError::Later { reason: "timed out".into(), after: None });
    }
}
