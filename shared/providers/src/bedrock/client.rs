//! The SDK's client, set up as a provider's settings say.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_bedrockruntime::Client;
use aws_sdk_bedrockruntime::config::interceptors::BeforeTransmitInterceptorContextMut as Outgoing;
use aws_sdk_bedrockruntime::config::retry::RetryConfig;
use aws_sdk_bedrockruntime::config::timeout::TimeoutConfig;
use aws_sdk_bedrockruntime::config::{
    Builder, ConfigBag, Intercept, Region, RuntimeComponents, SharedHttpClient,
    StalledStreamProtectionConfig, Token,
};
use aws_sdk_bedrockruntime::error::BoxError;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Connector, tls};
use aws_smithy_runtime_api::client::http::{
    HttpConnectorSettings, SharedHttpConnector, http_client_fn,
};
use dormouse_config::Guardrail;
use dormouse_core::ports::ModelError;
use reqwest::header::HeaderMap;
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{error, family};
use crate::failure::{scrubbed_for, unless_idle};
use crate::target::{SetupError, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn client(target: &Target, aws: &SdkConfig) -> Result<Client, SetupError> {
    // An ARN works only in its own region.
    let region = family::region(&target.model).or(target.settings.region.as_deref());
    let region = region.map(|name| Region::new(name.to_owned())).or(aws.region().cloned());
    let region = region.ok_or_else(|| SetupError::NoRegion(target.provider.clone()))?;
    // A reply may take minutes; only silence is timed, by the caller.
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .disable_read_timeout()
        .disable_operation_timeout()
        .disable_operation_attempt_timeout();
    let mut config = Builder::from(aws)
        .region(region)
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts.build())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .interceptor(Headers(target.headers.clone()));
    if let Some(api_base) = &target.api_base {
        config = config.endpoint_url(api_base.as_str().trim_end_matches('/'));
    }
    if let Some(proxy) = &target.settings.proxy {
        let unusable = || super::unsupported(target, "the AWS SDK cannot use this `proxy` address");
        config = config.http_client(through(proxy.expose_secret()).ok_or_else(unusable)?);
    }
    // Always chosen here, or the SDK would send the environment's token to any address.
    config = match &target.key {
        Some(key) => config
            .bearer_token(Token::new(key.expose_secret(), None))
            .auth_scheme_preference(["httpBearerAuth".into()]),
        None if aws.credentials_provider().is_some() => {
            config.auth_scheme_preference(["sigv4".into()])
        }
        None => return Err(SetupError::NoCredentials(target.provider.clone())),
    };
    Ok(Client::from_conf(config.build()))
}

/// InvokeModel, whose JSON is each model's own. A reply that is not JSON is null.
pub(crate) async fn invoke(
    client: &Client,
    target: &Target,
    body: Value,
    guardrail: Option<&Guardrail>,
) -> Result<Value, ModelError> {
    let call = (client.invoke_model().model_id(&target.model))
        .body(body.to_string().into_bytes().into())
        .content_type("application/json")
        .accept("application/json")
        .set_guardrail_identifier(guardrail.map(|it| it.id.clone()))
        .set_guardrail_version(guardrail.map(|it| it.version.clone()));
    let reply = unless_idle(call.send()).await?;
    let reply = reply.map_err(|error| scrubbed_for(error::before_stream(error), target))?;
    Ok(serde_json::from_slice(reply.body.as_ref()).unwrap_or_default())
}

fn through(proxy: &str) -> Option<SharedHttpClient> {
    let connector = Connector::builder()
        .connector_settings(
            HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build(),
        )
        .proxy_config(ProxyConfig::all(proxy).ok()?)
        .tls_provider(tls::Provider::Rustls(CryptoMode::AwsLc));
    let connector = SharedHttpConnector::new(connector.build());
    Some(http_client_fn(move |_, _| connector.clone()))
}

/// The user's headers. AWS's own are signed. Others are not, so a gateway may take them off.
#[derive(Debug)]
struct Headers(HeaderMap);

impl Headers {
    fn add(&self, outgoing: &mut Outgoing<'_>, signed: bool) -> Result<(), BoxError> {
        let is_due = |name: &str| name.starts_with("x-amz") == signed;
        for (name, value) in self.0.iter().filter(|(name, _)| is_due(name.as_str())) {
            outgoing.request_mut().headers_mut().try_insert(name.clone(), value.clone())?;
        }
        Ok(())
    }
}

impl Intercept for Headers {
    fn name(&self) -> &'static str {
        "Headers"
    }

    fn modify_before_signing(
        &self,
        outgoing: &mut Outgoing<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.add(outgoing, true)
    }

    fn modify_before_transmit(
        &self,
        outgoing: &mut Outgoing<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.add(outgoing, false)
    }
}
