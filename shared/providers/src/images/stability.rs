//! Stability's models on Bedrock, through InvokeModel.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_bedrockruntime::Client;
use base64::prelude::{BASE64_STANDARD, Engine};
use dormouse_core::ports::{Generated, ImageGenerator, ImageOrder, ModelError};
use dormouse_net::json::text_at;
use futures::future::BoxFuture;
use tokio::sync::OnceCell;

use crate::failure::broken;
use crate::json::object;
use crate::target::Target;
use crate::{AwsChoice, bedrock, contains_any};

/// Where Bedrock serves them.
const REGION: &str = "us-west-2";
const DIFFUSION: &str = "stability.sd3";
const RATIOS: &[(u8, u8)] =
    &[(1, 1), (16, 9), (9, 16), (21, 9), (9, 21), (3, 2), (2, 3), (5, 4), (4, 5)];
/// At 0 the result is the reference, and at 1 it owes nothing to it.
const STRENGTH: f64 = 0.7;

type LoadAws = Box<dyn Fn(AwsChoice) -> BoxFuture<'static, SdkConfig> + Send + Sync>;

pub(super) struct Stability {
    name: String,
    target: Target,
    load_aws: LoadAws,
    client: OnceCell<Client>,
}

pub(super) fn is_known(model: &str) -> bool {
    contains_any(model, &[DIFFUSION, "stable-image-core", "stable-image-ultra"])
}

impl Stability {
    pub(super) fn new(mut target: Target, load_aws: LoadAws) -> Self {
        target.settings.region.get_or_insert_with(|| REGION.to_owned());
        Self { name: target.name(), target, load_aws, client: OnceCell::new() }
    }

    async fn connect(&self) -> Result<Client, ModelError> {
        let aws = (self.load_aws)(self.target.aws_choice()).await;
        bedrock::client(&self.target, &aws).map_err(|it| ModelError::new(it.kind(), it.to_string()))
    }
}

#[async_trait]
impl ImageGenerator for Stability {
    fn name(&self) -> &str {
        &self.name
    }

    fn max_references(&self) -> usize {
        self.target.model.contains(DIFFUSION).into()
    }

    async fn generate(&self, order: &ImageOrder) -> Result<Generated, ModelError> {
        let reference = order.references.first();
        // A result has the shape of its reference.
        let ratio = super::nearest(RATIOS, order.ratio).filter(|_| reference.is_none());
        let body = object([
            ("prompt", Some(order.prompt.as_str().into())),
            ("output_format", Some("png".into())),
            ("aspect_ratio", ratio.map(Into::into)),
            ("mode", reference.map(|_| "image-to-image".into())),
            ("image", reference.map(|image| BASE64_STANDARD.encode(&image.bytes).into())),
            ("strength", reference.map(|_| STRENGTH.into())),
        ]);
        let client = self.client.get_or_try_init(|| self.connect()).await?;
        let guardrail = self.target.settings.guardrail.as_ref();
        let reply = bedrock::invoke(client, &self.target, body, guardrail).await?;

        let guarded = text_at(&reply, "/amazon-bedrock-guardrailAction") == Some("INTERVENED");
        match (text_at(&reply, "/finish_reasons/0"), text_at(&reply, "/images/0")) {
            _ if guarded => Ok(Generated::Filtered),
            (Some(reason), _) if reason.starts_with("Filter") => Ok(Generated::Filtered),
            (None, Some(data)) => super::decoded(data),
            _ => Err(broken("the reply holds no image")),
        }
    }
}
