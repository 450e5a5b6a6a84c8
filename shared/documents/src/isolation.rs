//! Runs the parsers in a child process, which gets the file on stdin and no environment.

use std::io::{self, Read, Write};
use std::process::{Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dormouse_child::{Exhausted, cause_of_death, heavy_work, is_copy, limit_self, own_copy};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::{Document, Error, MAX_TEXT_BYTES, PdfSize, Request, Sound, pdf, recording};

const FLAG: &str = "--read-document";
const MAX_MEMORY_BYTES: u64 = 384 << 20;
const MAX_CPU_SECONDS: u64 = 20;
/// A function has only a share of a core.
const MAX_WAIT: Duration = Duration::from_secs(90);

static ISOLATED: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`. In a copy that [`read`] started, it does the work and never returns.
pub fn isolate() {
    if is_copy(FLAG) {
        std::process::exit(i32::from(serve().is_err()));
    }
    ISOLATED.store(true, Ordering::Relaxed);
}

/// Dropping the future ends the work. In a program that has not called [`isolate`], such as a
/// test, the parsers run on a thread instead, with no limit on memory or time.
pub async fn read(bytes: impl AsRef<[u8]>, request: Request) -> Result<Document, Error> {
    ask(bytes.as_ref(), Job::Read(request)).await
}

/// A PDF of over `max_pages` is refused unread. It runs as [`read`] does.
pub async fn measure_pdf(bytes: impl AsRef<[u8]>, max_pages: u32) -> Result<PdfSize, Error> {
    ask(bytes.as_ref(), Job::MeasurePdf { max_pages }).await
}

/// It runs as [`read`] does.
pub async fn measure_recording(bytes: impl AsRef<[u8]>) -> Result<Sound, Error> {
    ask(bytes.as_ref(), Job::MeasureRecording).await
}

#[derive(Serialize, Deserialize)]
enum Job {
    Read(Request),
    MeasurePdf { max_pages: u32 },
    MeasureRecording,
}

impl Job {
    /// A `Result`, as JSON.
    fn answer(&self, bytes: &[u8]) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Read(request) => serde_json::to_vec(&convert(bytes, request)),
            Self::MeasurePdf { max_pages } => serde_json::to_vec(&pdf::measure(bytes, *max_pages)),
            Self::MeasureRecording => serde_json::to_vec(&recording::measure(bytes)),
        }
    }
}

async fn ask<T: DeserializeOwned>(bytes: &[u8], job: Job) -> Result<T, Error> {
    if !ISOLATED.load(Ordering::Relaxed) {
        let bytes = bytes.to_vec();
        let answer = tokio::task::spawn_blocking(move || job.answer(&bytes)).await;
        let answer = answer.map_err(|_| crashed())?.map_err(|_| crashed())?;
        return serde_json::from_slice(&answer).map_err(|_| crashed())?;
    }
    let _turn = heavy_work().await;
    let output = tokio::time::timeout(MAX_WAIT, run(bytes, &job)).await.map_err(|_| too_slow())?;
    outcome(&output.map_err(|error| Error::Unavailable(error.kind().to_string()))?)
}

async fn run(bytes: &[u8], job: &Job) -> io::Result<Output> {
    let mut child = own_copy(&[FLAG])?
        // Each thread's stack counts towards the limit.
        .env("RAYON_NUM_THREADS", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let job = serde_json::to_string(job)? + "\n";
    let feed = async move {
        stdin.write_all(job.as_bytes()).await?;
        stdin.write_all(bytes).await
    };
    // If the child stops listening, its exit says why.
    tokio::join!(feed, child.wait_with_output()).1
}

fn outcome<T: DeserializeOwned>(output: &Output) -> Result<T, Error> {
    if let Ok(answer) = serde_json::from_slice(&output.stdout) {
        return answer;
    }
    Err(match cause_of_death(output) {
        Some(Exhausted::Stack) => Error::damaged("its parts are nested too deeply, or in a circle"),
        Some(Exhausted::Memory) => Error::over("the memory needed to read it is", MAX_MEMORY_BYTES),
        Some(Exhausted::Cpu) => too_slow(),
        None => crashed(),
    })
}

fn serve() -> io::Result<()> {
    limit_self(MAX_MEMORY_BYTES, Some(MAX_CPU_SECONDS));
    let (mut job, mut bytes) = (String::new(), Vec::new());
    io::stdin().read_line(&mut job)?;
    io::stdin().read_to_end(&mut bytes)?;
    let mut stdout = io::stdout();
    stdout.write_all(&serde_json::from_str::<Job>(&job)?.answer(&bytes)?)?;
    stdout.flush()
}

/// The answer is held by a process that has no limit of its own.
fn convert(bytes: &[u8], request: &Request) -> Result<Document, Error> {
    let document = crate::convert(bytes, request)?;
    if document.text.len() > MAX_TEXT_BYTES {
        return Err(Error::over("its text is", MAX_TEXT_BYTES as u64));
    }
    Ok(document)
}

fn too_slow() -> Error {
    Error::TooLarge(format!("reading it takes over {MAX_CPU_SECONDS} seconds"))
}

fn crashed() -> Error {
    Error::damaged("the parser gave up on it")
}
