//! The signature and encryption that WeCom and Weixin both put on what they send.

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use base64::{Engine, alphabet};
use dormouse_core::ports::{SendError, WebhookRequest};
use secrecy::{ExposeSecret, SecretString};
use sha1::{Digest, Sha1};

use crate::wire;

/// Twice AES's block, so that ordinary unpadding would refuse half of all messages.
pub(crate) const MAX_PADDING: u8 = 32;
const RANDOM_PREFIX_BYTES: usize = 16;
/// Both give up redelivering within a minute. Inside this time a replay is a known duplicate.
const MAX_AGE_SECONDS: u64 = 3600;
/// A key is 43 random characters, so the last one has bits to spare.
const KEY_BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

pub(crate) struct Envelope<'a> {
    pub token: &'a SecretString,
    pub encoding_aes_key: &'a SecretString,
    /// Whom a message must be for: Weixin's AppID, or nothing for a WeCom robot.
    pub receiver: &'a str,
}

impl Envelope<'_> {
    /// The message in `ciphertext`, or `None` if the request is not authentic. Nothing is decrypted
    /// before its signature has passed, so the padding is no oracle.
    pub(crate) fn open(&self, request: &WebhookRequest<'_>, ciphertext: &str) -> Option<Vec<u8>> {
        if !self.is_signed(request, "msg_signature", ciphertext) {
            return None;
        }
        let message = self.unwrap(ciphertext);
        if message.is_none() {
            tracing::warn!("a request has the right token, but is for another key or account");
        }
        message
    }

    /// Whether the query's `parameter` is a recent signature that covers `content`.
    pub(crate) fn is_signed(
        &self,
        request: &WebhookRequest<'_>,
        parameter: &str,
        content: &str,
    ) -> bool {
        let [given, timestamp, nonce] = [parameter, "timestamp", "nonce"]
            .map(|name| request.parameter(name).unwrap_or_default());
        let token = self.token.expose_secret();
        let mut parts = [token, timestamp, nonce, content];
        parts.sort_unstable();
        let expected = hex::encode(Sha1::digest(parts.concat()));
        let age = timestamp.parse().map(|sent| request.now.as_second().abs_diff(sent));
        !token.is_empty()
            && wire::is_secret(given, &expected.into())
            && age.is_ok_and(|age| age <= MAX_AGE_SECONDS)
    }

    fn unwrap(&self, ciphertext: &str) -> Option<Vec<u8>> {
        let clear = self.decrypt(&STANDARD.decode(ciphertext).ok()?)?;
        let (length, rest) = clear.get(RANDOM_PREFIX_BYTES..)?.split_first_chunk()?;
        let (message, receiver) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        (receiver == self.receiver.as_bytes()).then(|| message.to_vec())
    }

    /// WeCom's files are encrypted like this too, with nothing around the content.
    pub(crate) fn decrypt(&self, ciphertext: &[u8]) -> Option<Vec<u8>> {
        let key = self.key()?;
        let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(&key, key.get(..16)?).ok()?;
        let mut clear = cipher.decrypt_padded_vec::<NoPadding>(ciphertext).ok()?;
        let count = *clear.last().filter(|count| (1..=MAX_PADDING).contains(count))?;
        let padding = clear.split_off(clear.len().checked_sub(count.into())?);
        padding.iter().all(|byte| *byte == count).then_some(clear)
    }

    fn key(&self) -> Option<[u8; 32]> {
        KEY_BASE64.decode(self.encoding_aes_key.expose_secret()).ok()?.try_into().ok()
    }

    /// Whether the console would take these two. No API can say whether they are the ones it has.
    pub(crate) fn check(&self) -> Result<(), SendError> {
        let token = self.token.expose_secret();
        if !(3..=32).contains(&token.len()) || !token.bytes().all(|it| it.is_ascii_alphanumeric()) {
            return Err(SendError::Refused("the Token must be 3 to 32 letters and digits".into()));
        }
        let malformed = "the EncodingAESKey must be 43 letters and digits";
        self.key().map(drop).ok_or_else(|| SendError::Refused(malformed.into()))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    struct Vectors {
        token: String,
        encoding_aes_key: String,
        cases: Vec<Case>,
    }

    #[derive(Deserialize)]
    struct Case {
        name: String,
        now: i64,
        receiver: String,
        query: String,
        ciphertext: String,
        plaintext: Option<String>,
    }

    #[test]
    fn it_agrees_with_tencents_library_for_an_hour_either_way() {
        let vectors: Vectors =
            serde_json::from_str(include_str!("../tests/fixtures/tencent.json")).unwrap();
        let (token, encoding_aes_key) = (&vectors.token.into(), &vectors.encoding_aes_key.into());
        for case in vectors.cases {
            let query: Vec<_> =
                url::form_urlencoded::parse(case.query.as_bytes()).into_owned().collect();
            let open = |seconds_later| {
                let now = Timestamp::from_second(case.now + seconds_later).unwrap();
                let request =
                    WebhookRequest { query: &query, ..WebhookRequest::post(&[], &[], now) };
                let envelope = Envelope { token, encoding_aes_key, receiver: &case.receiver };
                envelope.open(&request, &case.ciphertext).map(|it| String::from_utf8(it).unwrap())
            };
            let expected = [None, case.plaintext.clone(), case.plaintext.clone(), None];
            assert_eq!([-3700, 0, 3500, 3700].map(open), expected, "{}", case.name);
        }
    }
}
