//! Speech to text, at any `/audio/transcriptions` endpoint that follows OpenAI's.

use std::collections::BTreeMap;

use async_trait::async_trait;
use dormouse_config::{Protocol, Provider};
use dormouse_core::ports::{Hearing, ModelError, Recording, Transcriber, Transcript};
use dormouse_net::json::text_at;
use reqwest::multipart::{Form, Part};
use serde_json::Value;

use crate::Env;
use crate::failure::broken;
use crate::http::{Endpoint, in_transport};
use crate::target::{SetupError, Target};

const MAX_REPLY_BYTES: u64 = 4 << 20;

struct Service {
    provider: &'static str,
    host: &'static str,
    model: &'static str,
    least_seconds: u32,
}

const SERVICES: [Service; 2] = [
    Service {
        provider: "openai",
        host: "api.openai.com",
        model: "gpt-transcribe",
        least_seconds: 0,
    },
    Service {
        provider: "groq",
        host: "api.groq.com",
        model: "whisper-large-v3-turbo",
        least_seconds: 10,
    },
];

fn service(target: &Target) -> Option<&'static Service> {
    let host = target.api_base.as_ref().and_then(|url| url.host_str());
    SERVICES
        .iter()
        .find(|service| service.provider == target.provider || Some(service.host) == host)
}

/// The speech model of the provider that serves `chat_model`, if it is known to have one. So no
/// recording goes, unasked, to a service that does not see the chat already.
pub fn default_model(
    chat_model: &str,
    providers: &BTreeMap<String, Provider>,
    env: &Env<'_>,
) -> Option<String> {
    let target = Target::resolve(chat_model, providers, env).ok()?;
    let host = target.api_base.as_ref()?.host_str()?;
    let service = SERVICES.iter().find(|service| service.host == host)?;
    Some(format!("{}/{}", target.provider, service.model))
}

pub struct Whisper {
    endpoint: Endpoint,
    name: String,
    /// Without its region, which these services refuse.
    language: Option<String>,
}

impl Whisper {
    /// It reaches no network. Without a `language`, the service identifies it.
    pub fn new(
        model: &str,
        language: Option<&str>,
        providers: &BTreeMap<String, Provider>,
        env: &Env<'_>,
    ) -> Result<Self, SetupError> {
        let target = Target::resolve(model, providers, env)?;
        if matches!(target.protocol, Protocol::Anthropic | Protocol::Bedrock)
            || target.login.is_some()
        {
            let reason = "it has no transcription endpoint; on AWS, write \"transcribe/standard\"";
            return Err(SetupError::Unsupported {
                provider: target.provider,
                reason: reason.into(),
            });
        }
        Ok(Self {
            endpoint: Endpoint::new(&target, "audio/transcriptions")?,
            name: target.name(),
            language: language.and_then(|code| code.split('-').next()).map(str::to_owned),
        })
    }

    fn form(&self, recording: &Recording) -> Result<Form, ModelError> {
        let Recording { ending, bytes, .. } = recording;
        let subtype = match ending.as_str() {
            "m4a" => "mp4",
            "mp3" => "mpeg",
            other => other,
        };
        // Services tell the format by the name's ending.
        let file = Part::stream_with_length(bytes.clone(), bytes.len() as u64)
            .file_name(format!("recording.{ending}"))
            .mime_str(&format!("audio/{subtype}"))
            .map_err(in_transport)?;
        let model = &self.endpoint.target.model;
        let mut form = Form::new().text("model", model.clone()).text("response_format", "json");
        if let Some(language) = &self.language {
            let field =
                if model.starts_with("gpt-transcribe") { "languages[]" } else { "language" };
            form = form.text(field, language.clone());
        }
        // As it is, since the brackets belong to the name.
        Ok(form.percent_encode_noop().part("file", file))
    }
}

#[async_trait]
impl Transcriber for Whisper {
    fn name(&self) -> &str {
        &self.name
    }

    fn least_seconds(&self) -> u32 {
        service(&self.endpoint.target).map_or(0, |service| service.least_seconds)
    }

    async fn start(&self, _job: &str, recording: &Recording) -> Result<Hearing, ModelError> {
        let form = self.form(recording)?;
        let reply = self.endpoint.json(|post| post.multipart(form), MAX_REPLY_BYTES).await?;
        let text = reply.get("text").and_then(Value::as_str);
        let language = text_at(&reply, "/languages/0/code").or(text_at(&reply, "/language"));
        let seconds = reply.pointer("/usage/seconds").and_then(Value::as_f64);
        Ok(Hearing::Done(Transcript {
            text: text.ok_or_else(|| broken("the reply holds no transcript"))?.to_owned(),
            language: language.map(str::to_owned),
            seconds: seconds.filter(|seconds| *seconds > 0.0).map(|seconds| seconds.ceil() as u32),
        }))
    }
}
