//! A mail as SES stores it: its headers, its parts, its HTML and what it quotes.

#![no_main]

use std::sync::LazyLock;

use dormouse_channels::email::{Email, SesEvent};
use dormouse_config::Platform;
use dormouse_fuzz::{OneFile, block_on, load, pick, splice};
use serde_json::json;

const HEADERS: &str = "From: Ada <ada@example.org>\r\nTo: bot@example.com\r\nSubject: Re: nuts\r\n\
    Message-ID: <2@example.org>\r\nReferences: <1@example.com>\r\nContent-Type: ";
const BODIES: [&str; 3] = [
    "text/plain\r\n\r\nYes.\r\n\r\nOn Friday, Bot <bot@example.com> wrote:\r\n> Nuts?\r\n-- \r\nAda",
    "text/html\r\n\r\n<p>Yes, <a href='https://example.org'>these</a>.</p><ul><li>a</ul><blockquote>b</blockquote>",
    "multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: text/plain; format=flowed\r\n\r\nHere. \r\n\
     --b\r\nContent-Type: message/rfc822\r\n\r\nSubject: a\r\n\r\nb\r\n\
     --b\r\nContent-Disposition: attachment; filename=a.txt\r\n\r\nc\r\n--b--",
];

static CHANNEL: LazyLock<(Email, SesEvent)> = LazyLock::new(|| {
    let config = load("[channels.email]\naddress = 'bot@example.com'".into()).unwrap();
    let Platform::Email(settings) = &config.channels["email"].platform else { panic!("no email") };
    let mail = json!({ "messageId": "a", "timestamp": "2027-01-01T00:00:00Z" });
    let receipt = json!({ "recipients": [settings.address], "dmarcVerdict": { "status": "PASS" } });
    let event = json!({ "Records": [{ "ses": { "mail": mail, "receipt": receipt } }] });
    (Email::new("email", settings), serde_json::from_value(event).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: (u8, u16, u8, &[u8])| {
    let ((body, at, length, bytes), (email, event)) = (input, &*CHANNEL);
    let sample = format!("{HEADERS}{}", pick(&BODIES, body));
    let bucket = OneFile(splice(sample.as_bytes(), at, length, bytes).into());
    block_on(email.take_in(event, &bucket)).unwrap();
});
