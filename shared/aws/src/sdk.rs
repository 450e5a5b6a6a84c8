//! What every client shares: credentials, time limits and the wording of errors.

use std::error::Error;
use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::{
    EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider,
};
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use dormouse_core::causes;
use dormouse_core::ports::ServiceError;

pub(crate) const CONNECT: Duration = Duration::from_secs(3);
/// For a call that moves little data.
pub(crate) const SHORT_CALL: Duration = Duration::from_secs(10);

/// The SDK's usual sources of region and credentials, less the instance metadata address, which
/// away from EC2 only costs a wait and may be someone else's. Nothing is fetched until a call.
pub async fn sdk_config() -> SdkConfig {
    sdk_config_for(None, None).await
}

/// As [`sdk_config`], but a `profile` or `region` named here wins over the environment.
pub async fn sdk_config_for(profile: Option<&str>, region: Option<&str>) -> SdkConfig {
    let mut loader = aws_config::defaults(BehaviorVersion::latest());
    let mut profile_region = ProfileFileRegionProvider::builder();
    // A profile can ask for the metadata address by this name.
    let mut profile_keys = ProfileFileCredentialsProvider::builder()
        .with_custom_provider("Ec2InstanceMetadata", EnvironmentVariableCredentialsProvider::new());
    if let Some(name) = profile {
        loader = loader.profile_name(name);
        profile_region = profile_region.profile_name(name);
        profile_keys = profile_keys.profile_name(name);
    }
    let region = RegionProviderChain::first_try(region.map(|name| Region::new(name.to_owned())))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(profile_region.build())
        .region()
        .await;
    let context = ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_region(region.clone());
    let profile_keys = profile_keys.configure(&context).build();
    let keys = if profile.is_some() {
        CredentialsProviderChain::first_try("Profile", profile_keys)
    } else {
        let web_identity = WebIdentityTokenCredentialsProvider::builder().configure(&context);
        CredentialsProviderChain::first_try(
            "Environment",
            EnvironmentVariableCredentialsProvider::new(),
        )
        .or_else("Profile", profile_keys)
        .or_else("WebIdentityToken", web_identity.build())
        .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(&context).build())
    };
    loader.region(region).credentials_provider(keys).load().await
}

pub fn region(sdk: &SdkConfig) -> Result<&str, ServiceError> {
    sdk.region().map(AsRef::as_ref).ok_or_else(|| {
        ServiceError("no AWS region is set; set AWS_REGION, or `region` in your profile".into())
    })
}

/// `sdk` with a limit on each attempt, and on a call with its retries.
pub fn limited(sdk: &SdkConfig, attempt: Duration) -> SdkConfig {
    sdk.to_builder().timeout_config(timeouts(attempt)).build()
}

pub(crate) fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(CONNECT)
        .operation_attempt_timeout(attempt)
        .operation_timeout(attempt * 2)
        .build()
}

/// One line that names the cause, without the raw response that the SDK's own reports hold.
pub(crate) fn describe<E>(service: &str, error: &SdkError<E>) -> String
where
    E: Error + ProvideErrorMetadata + 'static,
{
    let cause = match (error.code(), error.message(), status(error)) {
        (Some(code), Some(message), _) => format!("{code}: {message}"),
        (Some(code), None, _) => code.to_owned(),
        (None, _, Some(status)) => format!("an unusable response, with status {status}"),
        (None, _, None) => causes(error),
    };
    format!("{service}: {cause}")
}

pub fn failed<E>(service: &'static str) -> impl Fn(SdkError<E>) -> ServiceError
where
    E: Error + ProvideErrorMetadata + 'static,
{
    move |error| ServiceError(describe(service, &error))
}

pub(crate) fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}

/// A page size or a number of seconds, as the SDK takes them.
pub(crate) fn at_most(value: impl TryInto<i32>, most: i32) -> i32 {
    value.try_into().map_or(most, |value| value.min(most))
}
