//! A folder of nanobot's, one of whose files has been altered.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use dormouse_fuzz::{pick, splice};
use dormouse_nanobot::{Nanobot, Options};
use jiff::tz::TimeZone;
use tempfile::TempDir;

const FILES: [(&str, &str); 5] = [
    (
        "config.json",
        r#"{"agents":{"defaults":{"model":"openai/a","maxTokens":1,"timezone":"UTC"}},"providers":{"openai":{"apiKey":"${B}"}},"channels":{"telegram":{"enabled":true,"token":"1:a","allowFrom":["1|ada"]}},"tools":{"mcpServers":{"c":{"url":"https://c.test"}}}}"#,
    ),
    (
        "workspace/sessions/telegram_1.jsonl",
        r#"{"_type":"metadata","key":"telegram:1","created_at":"2026-01-01T00:00:00","last_consolidated":1}
{"role":"user","content":"a","timestamp":"2026-01-01T00:00:00"}
{"role":"assistant","content":null,"tool_calls":[{"id":"1","function":{"name":"b","arguments":"{}"}}]}
{"role":"tool","tool_call_id":"1","content":[{"type":"text","text":"c"}]}"#,
    ),
    (
        "workspace/cron/jobs.json",
        r#"{"jobs":[{"id":"a","enabled":true,"schedule":{"kind":"cron","expr":"0 9 * * 1","tz":"UTC","atMs":1,"everyMs":60000},"payload":{"message":"b","channel":"telegram","to":"1"}}]}"#,
    ),
    (
        "workspace/memory/history.jsonl",
        r#"{"cursor":1,"timestamp":"2026-01-01 09:00","content":"a"}"#,
    ),
    ("workspace/memory/HISTORY.md", "[2026-01-01 09:00] a\n\n[2026-01-02] b\n"),
];

static HOME: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|input: (u8, u16, u8, &[u8])| {
    let (file, at, length, bytes) = input;
    for (name, sample) in FILES {
        let (path, sample) = (HOME.path().join(name), sample.as_bytes());
        let is_altered = name == pick(&FILES, file).0;
        let content = if is_altered { splice(sample, at, length, bytes) } else { sample.to_vec() };
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }
    let options =
        Options { workspace: None, for_stack: false, env: |_| None, clock_zone: TimeZone::UTC };
    drop(Nanobot::read(HOME.path(), &options));
});
