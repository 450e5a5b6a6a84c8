//! `/images/generations` and `/images/edits`.

use async_trait::async_trait;
use dormouse_config::Protocol;
use dormouse_core::ports::{
    Generated, Image, ImageGenerator, ImageOrder, ModelError, ModelErrorKind,
};
use dormouse_net::json::text_at;
use reqwest::multipart::{Form, Part};
use serde_json::Value;

use crate::failure::{broken, is_filtered};
use crate::http::{Endpoint, in_transport};
use crate::target::{SetupError, Target};

const MAX_REPLY_BYTES: u64 = 20 << 20;
/// Each adds to the cost, which must stay within the price of an image.
const MAX_REFERENCES: usize = 4;
const GROK_RATIOS: &[(u8, u8)] =
    &[(1, 1), (4, 3), (3, 4), (3, 2), (2, 3), (16, 9), (9, 16), (2, 1), (1, 2)];

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// It always answers in base64, and refuses to be asked to.
    GptImage,
    /// It takes a ratio for a size, and no form.
    Grok,
    Plain,
}

pub(super) struct OpenAiImages {
    name: String,
    dialect: Dialect,
    generations: Endpoint,
    edits: Endpoint,
}

impl OpenAiImages {
    pub(super) fn new(target: &Target) -> Result<Self, SetupError> {
        let dialect = match &target.model {
            model if model.contains("grok") => Dialect::Grok,
            // A deployment's name tells nothing.
            model if model.contains("gpt-image") || target.protocol == Protocol::Azure => {
                Dialect::GptImage
            }
            _ => Dialect::Plain,
        };
        Ok(Self {
            name: target.name(),
            dialect,
            generations: Endpoint::new(target, "images/generations")?,
            edits: Endpoint::new(target, "images/edits")?,
        })
    }

    fn fields(&self, order: &ImageOrder) -> [(&'static str, String); 4] {
        let shape = match self.dialect {
            Dialect::Grok => {
                ("aspect_ratio", super::nearest(GROK_RATIOS, order.ratio).unwrap_or_default())
            }
            _ if self.generations.target.model.starts_with("gpt-image-1") => {
                ("size", fixed_size(order.ratio).to_owned())
            }
            _ => ("size", size(order.ratio)),
        };
        let manner = match self.dialect {
            // Left to choose, it may take a quality that costs more than the budget set aside.
            Dialect::GptImage => ("quality", "medium".to_owned()),
            _ => ("response_format", "b64_json".to_owned()),
        };
        let model = self.generations.target.model.clone();
        [("model", model), ("prompt", order.prompt.clone()), shape, manner]
    }

    async fn request(&self, order: &ImageOrder) -> Result<Value, ModelError> {
        let fields = self.fields(order);
        if order.references.is_empty() {
            let body = Value::from_iter(fields);
            return self.generations.json(|post| post.json(&body), MAX_REPLY_BYTES).await;
        }
        // Names go as they are, since the brackets belong to them.
        let form = Form::new().percent_encode_noop();
        let mut form = fields.into_iter().fold(form, |form, (name, value)| form.text(name, value));
        let name = if order.references.len() == 1 { "image" } else { "image[]" };
        for (index, Image { format, bytes }) in order.references.iter().enumerate() {
            let ending = format.media_type().trim_start_matches("image/");
            let part = Part::stream_with_length(bytes.clone(), bytes.len() as u64)
                .file_name(format!("{index}.{ending}"))
                .mime_str(format.media_type());
            form = form.part(name, part.map_err(in_transport)?);
        }
        self.edits.json(|post| post.multipart(form), MAX_REPLY_BYTES).await
    }
}

#[async_trait]
impl ImageGenerator for OpenAiImages {
    fn name(&self) -> &str {
        &self.name
    }

    fn max_references(&self) -> usize {
        if self.dialect == Dialect::Grok { 0 } else { MAX_REFERENCES }
    }

    async fn generate(&self, order: &ImageOrder) -> Result<Generated, ModelError> {
        let is_moderated = |error: &ModelError| {
            error.kind == ModelErrorKind::Invalid && error.detail.contains("moderation")
        };
        let reply = match self.request(order).await {
            Err(error) if is_filtered(&error) || is_moderated(&error) => {
                return Ok(Generated::Filtered);
            }
            reply => reply?,
        };
        match (text_at(&reply, "/data/0/b64_json"), text_at(&reply, "/data/0/url")) {
            (Some(data), _) => super::decoded(data),
            (None, Some(url)) if url.starts_with("data:") => super::decoded(url),
            (None, Some(url)) => Ok(Generated::At(url.to_owned())),
            (None, None) => Err(broken("the reply holds no image")),
        }
    }
}

/// At most 1,024 pixels squared, in the steps of 64 that diffusion models need.
fn size(ratio: f64) -> String {
    let side = |stretch: f64| (16.0 * stretch.sqrt()).floor() * 64.0;
    format!("{}x{}", side(ratio), side(1.0 / ratio))
}

/// The first GPT image models have only these.
fn fixed_size(ratio: f64) -> &'static str {
    match ratio {
        1.22.. => "1536x1024",
        0.82.. => "1024x1024",
        _ => "1024x1536",
    }
}
