//! Dormouse beside nanobot, one after the other, through the same commands and the same API.

mod product;

use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use dormouse_e2e::{binary, tool};
use futures::future::join_all;
use tokio::io::{AsyncBufReadExt, BufReader};

use self::product::{Installation, Product, Server};
use crate::model::Model;
use crate::process::{cpu_time, drop_from_cache, peak_mib};
use crate::report::{median, millis, row, table, verdict};

const ANSWER: &str = "Hazelnuts.";
const STARTS: usize = 11;
const SESSIONS: usize = 50;
const TURNS_EACH: usize = 20;
const MODEL_TIME: Duration = Duration::from_millis(200);
const COUNT_TOKENS: &str = "import json, sys, tiktoken
request = json.load(open(sys.argv[1]))
texts = request['messages'][0]['content'], json.dumps(request['tools'], separators=(',', ':'))
print(sum(len(tiktoken.get_encoding('cl100k_base').encode(text)) for text in texts))";

struct Figures {
    start_ms: f64,
    cpu_ms: f64,
    turns_a_second: f64,
    peak_mib: f64,
    tokens: f64,
}

pub async fn run() {
    drop_from_cache(&binary("dormouse"));
    let (theirs, ours) = (measure(Product::Nanobot).await, measure(Product::Dormouse).await);
    table("Beside nanobot 0.3.5", &["Measure", "nanobot", "Dormouse", "Ratio", "Target", "Holds"]);
    let less = |name, unit, of: fn(&Figures) -> f64, target: f64| {
        let (theirs, ours) = (of(&theirs), of(&ours));
        let digits = if ours < 100.0 { 1 } else { 0 };
        row(&[
            name,
            &format!("{theirs:.0} {unit}"),
            &format!("{ours:.digits$} {unit}"),
            &format!("{:.1}", theirs / ours),
            &format!("A ratio of {target}"),
            verdict(theirs / ours >= target),
        ]);
    };
    less("Process start to first reply", "ms", |it| it.start_ms, 50.0);
    less("CPU for a warm turn", "ms", |it| it.cpu_ms, 30.0);
    let [slow, fast] = [theirs.turns_a_second, ours.turns_a_second];
    row(&[
        "50 sessions on a 200 ms model",
        &format!("{slow:.0} turns/s"),
        &format!("{fast:.0} turns/s"),
        &format!("{:.1}", fast / slow),
        "225 turns/s",
        verdict(fast >= 225.0),
    ]);
    less("Peak memory in that run", "MiB", |it| it.peak_mib, 4.0);
    less("System prompt and tool schemas", "tokens", |it| it.tokens, 2.0);
}

async fn measure(product: Product) -> Figures {
    let instant = Model::start(Duration::ZERO, |_| ANSWER.to_owned()).await;
    let installation = Installation::new(product, &instant).await;
    let mut starts = Vec::new();
    for number in 0..=STARTS {
        starts.push(first_reply(&installation, number).await);
    }
    // The very first makes the home's files, and Python's bytecode.
    let start_ms = millis(median(starts.split_off(1)));
    let tokens = count_tokens(&instant).await;
    let cpu_ms = cpu_of_a_turn(&installation.serve().await).await;

    let slow = Model::start(MODEL_TIME, |_| ANSWER.to_owned()).await;
    let installation = Installation::new(product, &slow).await;
    let server = installation.serve().await;
    let rates = join_all((0..SESSIONS).map(|session| sustained_rate(&server, session))).await;
    let turns_a_second = rates.into_iter().sum();
    Figures { start_ms, cpu_ms, turns_a_second, peak_mib: peak_mib(server.pid()), tokens }
}

async fn first_reply(installation: &Installation, number: usize) -> Duration {
    let mut command = installation.command();
    command.args(["agent", "-m", "hi", "-s", &format!("cli:{number}")]).stdout(Stdio::piped());
    let began = Instant::now();
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    while !lines.next_line().await.unwrap().expect("a reply").contains(ANSWER) {}
    let time = began.elapsed();
    assert!(child.wait().await.unwrap().success());
    time
}

/// Over each session's fourth to eighth turn, which have 10 messages of history on average.
async fn cpu_of_a_turn(server: &Server) -> f64 {
    let (warming, measured) = (0..3, 3..8);
    for session in 0..SESSIONS {
        converse(server, session, warming.clone()).await;
    }
    let before = cpu_time(server.pid());
    for session in 0..SESSIONS {
        converse(server, session, measured.clone()).await;
    }
    millis(cpu_time(server.pid()) - before) / (SESSIONS * measured.len()) as f64
}

/// After the session's first turn, which all sessions begin in the same instant.
async fn sustained_rate(server: &Server, session: usize) -> f64 {
    converse(server, session, 0..1).await;
    let began = Instant::now();
    converse(server, session, 1..TURNS_EACH).await;
    (TURNS_EACH - 1) as f64 / began.elapsed().as_secs_f64()
}

async fn converse(server: &Server, session: usize, turns: Range<usize>) {
    for _ in turns {
        assert_eq!(server.ask(session).await, ANSWER);
    }
}

async fn count_tokens(model: &Model) -> f64 {
    let request = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&request, model.last_request()).unwrap();
    let mut python = tokio::process::Command::new(tool("peer/bin/python"));
    python.args(["-c", COUNT_TOKENS]).arg(request.path());
    let counted = dormouse_e2e::Ran::of(python.env("TIKTOKEN_CACHE_DIR", tool("tokenizer"))).await;
    counted.ok().trim().parse().unwrap()
}
