//! Feishu encrypts every request, and signs all but the handshake.

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dormouse_core::ports::WebhookRequest;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::wire;

/// A handshake is about 200 bytes.
const MAX_UNSIGNED_BYTES: usize = 4096;

pub(super) enum Opened {
    Handshake { challenge: Value },
    Event(Value),
}

/// `None` if the request is not authentic, with no hint of why.
pub(super) fn open(
    request: &WebhookRequest<'_>,
    encrypt_key: &SecretString,
    token: &SecretString,
) -> Option<Opened> {
    let encrypt_key = encrypt_key.expose_secret();
    let signed = is_signed(request, encrypt_key);
    if !signed && request.body.len() > MAX_UNSIGNED_BYTES {
        return None;
    }
    let body = match encrypt_key {
        "" => serde_json::from_slice(request.body).ok()?,
        key => decrypt(request.body, key)?,
    };
    let claimed = body.pointer("/header/token").or(body.get("token"))?.as_str()?;
    if !wire::is_secret(claimed, token) {
        None
    } else if body.get("type").is_some_and(|kind| kind == "url_verification") {
        Some(Opened::Handshake { challenge: body.get("challenge")?.clone() })
    } else {
        signed.then_some(Opened::Event(body))
    }
}

fn is_signed(request: &WebhookRequest<'_>, encrypt_key: &str) -> bool {
    let header = |name| request.header(name).unwrap_or_default();
    let expected = Sha256::new()
        .chain_update(header("x-lark-request-timestamp"))
        .chain_update(header("x-lark-request-nonce"))
        .chain_update(encrypt_key)
        .chain_update(request.body)
        .finalize();
    !encrypt_key.is_empty()
        && wire::is_secret(header("x-lark-signature"), &hex::encode(expected).into())
}

/// Anyone can have a handshake decrypted, so the padding is never examined and cannot serve as an
/// oracle: parsing stops at the end of the JSON value.
fn decrypt(body: &[u8], encrypt_key: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Sealed {
        encrypt: String,
    }

    let sealed = STANDARD.decode(serde_json::from_slice::<Sealed>(body).ok()?.encrypt).ok()?;
    let (iv, ciphertext) = sealed.split_at_checked(16)?;
    let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(&Sha256::digest(encrypt_key), iv);
    let padded = cipher.ok()?.decrypt_padded_vec::<NoPadding>(ciphertext).ok()?;
    serde_json::Deserializer::from_slice(&padded).into_iter().next()?.ok()
}
