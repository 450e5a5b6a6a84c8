//! From the start of a function's process to its first request for work.

use std::io::Read;
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use dormouse_e2e::binary;

use crate::report::median;

const STARTS: usize = 21;
/// What the template sets. No call is made before the first poll, so none needs to be real.
const SETTINGS: [(&str, &str); 15] = [
    ("AWS_LAMBDA_FUNCTION_NAME", "bench"),
    ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
    ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
    ("DORMOUSE_STACK", "bench"),
    ("DORMOUSE_TABLE", "bench"),
    ("DORMOUSE_BUCKET", "bench"),
    ("DORMOUSE_QUEUE_URL", "http://127.0.0.1:0/"),
    ("DORMOUSE_DEAD_LETTER_QUEUE_URL", "http://127.0.0.1:0/"),
    ("DORMOUSE_PLATFORM", "telegram"),
    ("DORMOUSE_SLOTS", "3"),
    ("DORMOUSE_SANDBOX", "bench"),
    ("DORMOUSE_SCHEDULE_GROUP", "bench"),
    ("DORMOUSE_SCHEDULER_ROLE", "bench"),
    ("DORMOUSE_QUEUE_ARN", "bench"),
    ("DORMOUSE_TRIGGERS_URL", "http://127.0.0.1:0/"),
];

pub fn until_first_poll(function: &str) -> Duration {
    let runtime = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = Command::new(binary(&format!("dormouse-{function}")));
    command.envs(SETTINGS).env("AWS_LAMBDA_RUNTIME_API", runtime.local_addr().unwrap().to_string());
    let start = |_| {
        let began = Instant::now();
        let mut process = command.spawn().unwrap();
        let (mut poll, mut line) = (runtime.accept().unwrap().0, [0; 39]);
        poll.read_exact(&mut line).unwrap();
        let time = began.elapsed();
        process.kill().and_then(|()| process.wait()).unwrap();
        assert_eq!(&line, b"GET /2018-06-01/runtime/invocation/next");
        time
    };
    median((0..STARTS).map(start).collect())
}
