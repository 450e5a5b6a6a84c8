//! QQ and the bot derive the same Ed25519 key from the bot's secret, and both sign with it.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use dormouse_core::ports::WebhookRequest;
use secrecy::{ExposeSecret, SecretString};

const SEED_BYTES: usize = 32;
/// No message can be answered for longer.
const MAX_SKEW_SECONDS: u64 = 3_600;

/// Proof that a request came from QQ. Only this can sign: an answer to anyone's challenge would
/// be a signature for an event of their choosing.
pub(super) struct Verified(Ed25519KeyPair);

pub(super) fn verify(request: &WebhookRequest<'_>, secret: &SecretString) -> Option<Verified> {
    let time = request.header("x-signature-timestamp")?;
    let signature = hex::decode(request.header("x-signature-ed25519")?).ok()?;
    let seed = Vec::from_iter(secret.expose_secret().bytes().cycle().take(SEED_BYTES));
    let key = Ed25519KeyPair::from_seed_unchecked(&seed).ok()?;
    let signed = [time.as_bytes(), request.body].concat();
    UnparsedPublicKey::new(&ED25519, key.public_key().as_ref()).verify(&signed, &signature).ok()?;
    let skew = request.now.as_second().abs_diff(time.parse().ok()?);
    (skew <= MAX_SKEW_SECONDS).then_some(Verified(key))
}

impl Verified {
    pub(super) fn sign(&self, time: &str, challenge: &str) -> String {
        hex::encode(self.0.sign(format!("{time}{challenge}").as_bytes()))
    }
}
