//! A login as the secret store holds it.

use std::time::Duration;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Access, Grant, STORE_PAUSE, Vault, VaultError};
use crate::ports::check_secret;

const FORMAT: u32 = 1;
/// A token is given up this long before it expires, or halfway if that is later.
const MARGIN_SECONDS: u64 = 60;
/// A refresh token that is not stored is lost, so the tries take all that is left of the lease.
const PUT_TRIES: u32 = 6;

#[derive(Serialize, Deserialize)]
struct LoginRecord {
    v: u32,
    server: String,
    #[serde(flatten)]
    client: Value,
}

#[derive(Serialize, Deserialize)]
struct AccessRecord {
    v: u32,
    token: String,
    renew_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    address: Option<String>,
}

pub(super) struct Stored {
    pub client: Value,
    access: Option<AccessRecord>,
    pub refresh: Option<SecretString>,
}

impl Stored {
    pub(super) fn usable(&self, now: Timestamp, refused: Option<&SecretString>) -> Option<Access> {
        let AccessRecord { token, renew_at, address, .. } = self.access.as_ref()?;
        let due = token.is_empty() || renew_at.is_some_and(|at| at <= now);
        let usable = !due && refused.is_none_or(|refused| refused.expose_secret() != token);
        usable.then(|| Access { token: token.as_str().into(), address: address.clone() })
    }
}

impl Vault {
    pub(super) async fn read(&self) -> Result<Option<Stored>, VaultError> {
        let mut found = self.secrets.get(&self.names).await?;
        let [login, access, refresh] = self.names.each_ref().map(|name| found.remove(name));
        let login = decode::<LoginRecord>(login);
        let login = login.filter(|login| login.v <= FORMAT && login.server == self.server);
        Ok(login.map(|login| Stored { client: login.client, access: decode(access), refresh }))
    }

    pub(super) fn login_value(&self, client: Value) -> SecretString {
        json!(LoginRecord { v: FORMAT, server: self.server.clone(), client }).to_string().into()
    }

    /// The refresh token comes first: with that, the other can be had again.
    pub(super) fn token_values(&self, grant: &Grant) -> Vec<(&String, SecretString)> {
        let [_, access_name, refresh_name] = &self.names;
        let life = grant.life_seconds.filter(|seconds| *seconds > 0);
        let life =
            life.map(|seconds| Duration::from_secs(seconds - MARGIN_SECONDS.min(seconds / 2)));
        let access = AccessRecord {
            v: FORMAT,
            token: grant.access.token.expose_secret().to_owned(),
            renew_at: life.and_then(|life| self.services.clock.now().checked_add(life).ok()),
            address: grant.access.address.clone(),
        };
        let refresh = grant.refresh.clone().map(|token| (refresh_name, token));
        refresh.into_iter().chain([(access_name, json!(access).to_string().into())]).collect()
    }

    pub(super) async fn put(&self, values: &[(&String, SecretString)]) -> Result<(), VaultError> {
        for (name, value) in values {
            check(name, value)?;
            let mut tries = 1;
            while let Err(error) = self.secrets.put(name, value).await {
                if tries == PUT_TRIES {
                    return Err(error.into());
                }
                tokio::time::sleep(STORE_PAUSE * 2_u32.pow(tries - 1)).await;
                tries += 1;
            }
        }
        Ok(())
    }
}

pub(super) fn check(name: &str, value: &SecretString) -> Result<(), VaultError> {
    check_secret(name, value).map_err(|error| VaultError::Unfit(error.0))
}

fn decode<T: DeserializeOwned>(value: Option<SecretString>) -> Option<T> {
    serde_json::from_str(value?.expose_secret()).ok()
}
