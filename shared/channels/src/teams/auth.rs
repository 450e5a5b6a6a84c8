//! Checks the token with which the connector signs a request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dormouse_core::ports::{SendError, WebhookError, WebhookRequest};
use dormouse_net::json::text_at;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::Teams;
use crate::wire;

const ISSUER: &str = "https://api.botframework.com";
const SKEW_SECONDS: i64 = 300;
/// So that a withdrawn key stops working.
const KEYS_LIFE_SECONDS: i64 = 24 * 3600;
/// Anyone can name an unknown key, so that must not cause a fetch each time.
const AFTER_FETCH_SECONDS: i64 = 300;
const AFTER_FAILURE_SECONDS: i64 = 10;
const FETCH_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Default)]
pub(super) struct SigningKeys(Mutex<Cache>);

/// Times are in Unix seconds.
#[derive(Default)]
struct Cache {
    keys: BTreeMap<String, Arc<Key>>,
    stale_at: i64,
    next_fetch: i64,
    /// Of the last fetch.
    failure: Option<String>,
}

struct Key {
    public: DecodingKey,
    /// The Bot Framework's channels that it may sign for.
    endorsements: Vec<String>,
}

#[derive(Deserialize)]
struct Claims {
    exp: i64,
    nbf: Option<i64>,
    serviceurl: String,
}

impl Teams {
    /// The request's activity, if it is the connector's and for this bot.
    pub(super) async fn authentic(
        &self,
        request: &WebhookRequest<'_>,
    ) -> Result<Value, WebhookError> {
        let token = request.header("authorization").and_then(|it| it.strip_prefix("Bearer "));
        let token = token.ok_or(WebhookError::Forged)?;
        let header = jsonwebtoken::decode_header(token).ok();
        let key_id = header.filter(|header| header.alg == Algorithm::RS256).and_then(|it| it.kid);
        let now = request.now.as_second();
        let key = self.signing_key(&key_id.ok_or(WebhookError::Forged)?, now).await?;
        self.verify(token, &key, request.body, now).map_err(|fault| {
            tracing::warn!(channel = self.name, fault, "a token for Teams does not hold");
            WebhookError::Forged
        })
    }

    fn verify(&self, token: &str, key: &Key, body: &[u8], now: i64) -> Result<Value, &'static str> {
        let mut rules = Validation::new(Algorithm::RS256);
        rules.set_required_spec_claims(&["iss", "aud"]);
        rules.set_issuer(&[ISSUER]);
        rules.set_audience(&[&self.settings.app_id]);
        // The library would read the machine's clock, not the request's.
        rules.validate_exp = false;
        let decoded = jsonwebtoken::decode::<Claims>(token, &key.public, &rules);
        let claims = decoded.map_err(|_| "its signature, issuer or app id is wrong")?.claims;
        if claims.exp < now - SKEW_SECONDS || claims.nbf > Some(now + SKEW_SECONDS) {
            return Err("it has expired, or is not yet valid");
        }
        let activity: Value = serde_json::from_slice(body).map_err(|_| "the body is not JSON")?;
        let channel = text_at(&activity, "/channelId");
        if !key.endorsements.iter().any(|endorsed| Some(endorsed.as_str()) == channel) {
            return Err("its key may not sign for the activity's channel");
        }
        let service = text_at(&activity, "/serviceUrl").map(|url| url.trim_end_matches('/'));
        if service != Some(claims.serviceurl.trim_end_matches('/')) {
            return Err("it names another serviceUrl than the activity does");
        }
        Ok(activity)
    }

    /// The lock is held while fetching, so that requests that arrive together share one fetch.
    async fn signing_key(&self, id: &str, now: i64) -> Result<Arc<Key>, WebhookError> {
        let mut cache = self.keys.0.lock().await;
        if (now >= cache.stale_at || !cache.keys.contains_key(id)) && now >= cache.next_fetch {
            // Set first, since a caller who hangs up cancels what follows.
            cache.next_fetch = now + AFTER_FAILURE_SECONDS;
            cache.failure = Some("the last attempt was cut short".to_owned());
            match self.fetch_keys().await {
                Ok(keys) => {
                    let (stale_at, next_fetch) =
                        (now + KEYS_LIFE_SECONDS, now + AFTER_FETCH_SECONDS);
                    *cache = Cache { keys, stale_at, next_fetch, failure: None };
                }
                Err(error) => cache.failure = Some(error.to_string()),
            }
        }
        match (cache.keys.get(id), &cache.failure) {
            (Some(key), _) => Ok(key.clone()),
            (None, Some(failure)) => Err(WebhookError::Unavailable(format!(
                "Microsoft's signing keys could not be fetched: {failure}"
            ))),
            (None, None) => Err(WebhookError::Forged),
        }
    }

    async fn fetch_keys(&self) -> Result<BTreeMap<String, Arc<Key>>, SendError> {
        let request = self.http.client()?.get(self.settings.keys_url.clone());
        let reply = wire::call(request, FETCH_TIMEOUT).await?;
        let listed = reply.json.get("keys").and_then(Value::as_array).into_iter().flatten();
        let keys: BTreeMap<_, _> = listed.filter_map(read_key).collect();
        if keys.is_empty() {
            return Err(reply.failure(format!("keys_url answered {} with no keys", reply.status)));
        }
        Ok(keys)
    }
}

fn read_key(jwk: &Value) -> Option<(String, Arc<Key>)> {
    let public = DecodingKey::from_rsa_components(text_at(jwk, "/n")?, text_at(jwk, "/e")?).ok()?;
    let endorsements = jwk.get("endorsements").and_then(|list| Vec::deserialize(list).ok());
    let key = Key { public, endorsements: endorsements.unwrap_or_default() };
    Some((text_at(jwk, "/kid")?.to_owned(), Arc::new(key)))
}
