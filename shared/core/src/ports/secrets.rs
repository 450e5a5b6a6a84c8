use std::collections::BTreeMap;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};

use super::ServiceError;

/// Secrets under `/`-separated names made of letters, digits, `_`, `-` and `.`,
/// such as `channels/telegram/telegram/token`. A value holds 1 to 4,096 bytes.
#[async_trait]
pub trait Secrets: Send + Sync {
    /// Those of `names` that exist.
    async fn get(&self, names: &[String]) -> Result<BTreeMap<String, SecretString>, ServiceError>;

    async fn put(&self, name: &str, value: &SecretString) -> Result<(), ServiceError>;

    /// Succeeds if there was no such secret.
    async fn delete(&self, name: &str) -> Result<(), ServiceError>;
}

/// Parameter Store's rules, which every adapter applies.
pub(crate) fn check_secret(name: &str, value: &SecretString) -> Result<(), ServiceError> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let fault = if !name.split('/').all(|part| !part.is_empty() && part.bytes().all(allowed)) {
        "its name may hold only letters, digits, `_`, `-` and `.`, in parts separated by `/`"
    } else if !(1..=4096).contains(&value.expose_secret().len()) {
        "it must hold 1 to 4,096 bytes"
    } else {
        return Ok(());
    };
    Err(ServiceError(format!(
        "the secret `{}` cannot be stored: {fault}",
        crate::text::one_line(name, 80)
    )))
}
