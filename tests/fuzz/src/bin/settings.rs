//! What people type: a config, a skill's front matter, a session's key and a command.

#![no_main]

use dormouse_core::ids::SessionKey;
use dormouse_core::skills::Manifest;
use dormouse_fuzz::{load, splice};

const CONFIG: &str = "owners = ['telegram:1']\n[agent]\nmodel = 'lab/a'\ntimezone = 'Europe/Berlin'\n\
    [providers.lab]\ntype = 'openai'\napi_base = 'http://127.0.0.1:0/v1'\napi_key = '${KEY}'\n\
    [channels.telegram]\ntoken = '1:a'\nwebhook_secret = 'b'\nallow_from = ['2']\n\
    [budget]\ndaily_usd = 1.5\n[network]\nallow_private = ['*.a.test:80']\n\
    [schedules]\nheartbeat_hours = '08:00-22:00'\n[permissions.others]\n'mcp_*' = 'ask'\n";
const SKILL: &str = "---\nname: a\ndescription: b\nalways: true\n\
    metadata: {\"nanobot\":{\"requires\":{\"bins\":[\"c\"],\"env\":[\"D\"]}}}\n---\nDo it.";

libfuzzer_sys::fuzz_target!(|input: (u8, u16, u8, &[u8])| {
    let (kind, at, length, bytes) = input;
    let text = String::from_utf8_lossy(bytes);
    match kind % 4 {
        0 => drop(load(splice(CONFIG.as_bytes(), at, length, bytes)).map_err(|it| it.to_string())),
        1 => drop(Manifest::parse(&splice(SKILL.as_bytes(), at, length, bytes))),
        2 => {
            if let Ok(key) = text.parse::<SessionKey>() {
                assert_eq!(key.as_str().parse().as_ref(), Ok(&key));
            }
        }
        _ => _ = dormouse_core::is_command(&format!("/{text}")),
    }
});
