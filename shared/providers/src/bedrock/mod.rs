//! Amazon Bedrock, through ConverseStream.

mod client;
mod error;
mod family;
mod guardrail;
mod options;
mod reply;
mod request;
mod titan;

use std::sync::Arc;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_bedrockruntime::Client;
use dormouse_core::ports::{
    Model, ModelError, ModelErrorKind, ModelProfile, ModelReply, ModelRequest, OnDelta,
};

use crate::failure::{concluded, unless_idle};
use crate::target::{SetupError, Target};
pub(crate) use client::{client, invoke};
use family::Family;
use options::Thinking;
use reply::Assembly;
pub(crate) use titan::Titan;

pub(crate) struct Bedrock {
    client: Client,
    target: Arc<Target>,
    family: Family,
    thinking: Thinking,
    profile: ModelProfile,
}

pub(crate) fn check(target: &Target) -> Result<(), SetupError> {
    if family::needs_profile(&target.model) {
        let (provider, model) = (target.provider.clone(), family::id(&target.model).to_owned());
        return Err(SetupError::NeedsProfile { provider, model });
    }
    options::check_body(target)?;
    Thinking::of(target).map(drop)
}

fn unsupported(target: &Target, reason: impl Into<String>) -> SetupError {
    SetupError::Unsupported { provider: target.provider.clone(), reason: reason.into() }
}

impl Bedrock {
    pub(crate) fn new(target: Target, aws: &SdkConfig) -> Result<Self, SetupError> {
        options::check_body(&target)?;
        let family = Family::of(&target.model, target.settings.caching);
        Ok(Self {
            thinking: Thinking::of(&target)?,
            client: client(&target, aws)?,
            profile: target.profile_with(family.vision, family.documents),
            family,
            target: Arc::new(target),
        })
    }

    async fn stream(
        &self,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        let target = self.target.clone();
        let thinking = self.thinking.fields(&target.model, request);
        let call = (self.client.converse_stream().model_id(&target.model))
            .set_additional_model_request_fields(thinking.as_ref().map(request::smithy))
            .set_guardrail_config(target.settings.guardrail.as_ref().map(guardrail::configuration));
        let call = request::fill(call, request, self.family)
            .map_err(|error| ModelError::new(ModelErrorKind::Invalid, error.to_string()))?;
        let sent = call.customize().mutate_request(move |it| request::finish(it, &target)).send();
        let mut events = unless_idle(sent).await?.map_err(error::before_stream)?.stream;
        let mut assembly = Assembly::new(on_delta);
        loop {
            let event = unless_idle(events.recv()).await;
            match event.and_then(|event| event.map_err(error::in_stream)) {
                Ok(Some(event)) => assembly.take(event)?,
                // Once the message has stopped, only its usage can be lost.
                Err(error) if !assembly.has_stopped() => return Err(error),
                Ok(None) | Err(_) => return assembly.finish(),
            }
        }
    }
}

#[async_trait]
impl Model for Bedrock {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        concluded(self.stream(request, on_delta).await, &self.target)
    }
}
