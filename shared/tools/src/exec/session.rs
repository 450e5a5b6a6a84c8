//! Starts an interpreter, answers it, and ends it.

use std::io;
use std::process::Stdio;

use bytes::Bytes;
use dormouse_child::{Exhausted, cause_of_death, own_copy};
use dormouse_core::ids::Scope;
use dormouse_core::text;
use dormouse_core::workspace::Workspace;
use dormouse_net::{GuardError, GuardedClient};
use reqwest::header::HeaderName;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufStream};
use tokio::process::Child;

use super::draft::Draft;
use super::interpreter::MAX_MEMORY_BYTES;
use super::wire::{self, Fault, Fetch, Fetched, Job, Message, Request, Stream};

/// Of each stream.
pub(super) const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_FETCHES: usize = 100;

#[derive(Default)]
pub(super) struct Transcript {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Some of it may be a stranger's text.
    pub fetches: usize,
}

/// The exit code, or why there is none.
pub(super) type Ending = Result<i32, String>;

pub(super) struct Session<'a, 'w> {
    draft: &'a mut Draft<'w>,
    network: &'a GuardedClient,
    scope: &'a Scope,
    transcript: Transcript,
}

impl<'a, 'w> Session<'a, 'w> {
    pub(super) fn new(
        draft: &'a mut Draft<'w>,
        network: &'a GuardedClient,
        scope: &'a Scope,
    ) -> Self {
        Self { draft, network, scope, transcript: Transcript::default() }
    }

    /// Dropping the future kills the interpreter.
    pub(super) async fn run(mut self, launch: &[&str], job: &Job) -> (Transcript, Ending) {
        let ending = match start(launch) {
            Ok((child, link)) => {
                match tokio::time::timeout(job.patience, self.converse(link, job)).await {
                    Ok(Ok(ending)) => ending,
                    Ok(Err(_)) => Err(why_it_ended(child).await),
                    Err(_) => Err(format!("it ran past its timeout of {:?}", job.patience)),
                }
            }
            Err(error) => Err(format!("the shell could not start ({})", error.kind())),
        };
        (self.transcript, ending)
    }

    async fn converse(&mut self, link: Link, job: &Job) -> io::Result<Ending> {
        let mut link = BufStream::new(link);
        send(&mut link, job, &[]).await?;
        loop {
            let mut lengths = [0; 8];
            link.read_exact(&mut lengths).await?;
            let [mut head, mut body] = wire::buffers(lengths)?;
            link.read_exact(&mut head).await?;
            link.read_exact(&mut body).await?;
            match serde_json::from_slice(&head)? {
                Message::Ask(request) => match self.answer(request, body).await {
                    Ok((head, body)) => send(&mut link, &Ok::<_, Fault>(head), &body).await?,
                    Err(Fault::StoreDown(cause)) => {
                        tracing::warn!(cause, "the file store failed during a script");
                        return Ok(Err("the file store failed".into()));
                    }
                    Err(fault) => send(&mut link, &Err::<(), _>(fault), &[]).await?,
                },
                Message::Print(stream) => self.stream(stream).extend(body),
                Message::Conclude(stream) => *self.stream(stream) = body,
                Message::Exit(code) => return Ok(Ok(code)),
                Message::Abort(why) => return Ok(Err(text::one_line(&why, 400))),
            }
            if self.transcript.stdout.len().max(self.transcript.stderr.len()) > MAX_OUTPUT_BYTES {
                return Ok(Err("it printed over 1 MiB; send long output to a file".into()));
            }
        }
    }

    async fn answer(&mut self, request: Request, body: Vec<u8>) -> Result<(Value, Bytes), Fault> {
        let at = |path: &str| Workspace::resolve(path);
        let below_root = |path: &str| at(path)?.ok_or(Fault::Refused("Is a directory".into()));
        let draft = &mut *self.draft;
        match request {
            Request::Stat(path) => return Ok((json!(draft.stat(at(&path)?).await?), Bytes::new())),
            Request::List(path) => return Ok((json!(draft.list(at(&path)?).await?), Bytes::new())),
            Request::Read(path) => {
                return Ok((Value::Null, draft.read(&below_root(&path)?).await?));
            }
            Request::Fetch(fetch) => return self.fetch(fetch, body).await,
            Request::Write(path) => draft.write(&below_root(&path)?, body).await?,
            Request::Append(path) => draft.append(&below_root(&path)?, body).await?,
            Request::MakeFolder(path) => draft.make_folder(at(&path)?).await?,
            Request::Remove { path, recursive } => draft.remove(at(&path)?, recursive).await?,
            Request::Rename { from, to } => {
                draft.rename(&below_root(&from)?, &below_root(&to)?).await?
            }
        }
        Ok(Default::default())
    }

    fn stream(&mut self, stream: Stream) -> &mut Vec<u8> {
        match stream {
            Stream::Out => &mut self.transcript.stdout,
            Stream::Err => &mut self.transcript.stderr,
        }
    }

    async fn fetch(&mut self, fetch: Fetch, body: Vec<u8>) -> Result<(Value, Bytes), Fault> {
        let Fetch { method, url, headers, follow_redirects, timeout } = fetch;
        if self.transcript.fetches >= MAX_FETCHES {
            return Err(Fault::Transfer(2, format!("a script may make {MAX_FETCHES} requests")));
        }
        let url = url.parse().map_err(|error| Fault::Transfer(3, format!("bad URL: {error}")))?;
        let mut request = dormouse_net::Request {
            method: method.parse().map_err(|_| Fault::Transfer(2, "bad method".into()))?,
            body: body.into(),
            scope: Some(self.scope),
            follow_redirects,
            timeout,
            ..dormouse_net::Request::get(url)
        };
        for (name, value) in headers {
            let bad = || Fault::Transfer(2, format!("bad header `{}`", text::one_line(&name, 40)));
            let name: HeaderName = name.parse().map_err(|_| bad())?;
            let value = value.parse().map_err(|_| bad())?;
            request.headers.try_append(name, value).map_err(|_| bad())?;
        }
        self.transcript.fetches += 1;
        let reply = self.network.send(request).await.map_err(|error| {
            let code = match error {
                GuardError::TimedOut(_) => 28,
                GuardError::TooLarge(_) => 63,
                GuardError::Refused(_) | GuardError::Failed(_) => 7,
            };
            Fault::Transfer(code, error.to_string())
        })?;
        let headers = reply.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        let (url, status) = (reply.url.into(), reply.status.as_u16());
        Ok((json!(Fetched { url, status, headers: headers.collect() }), reply.body))
    }
}

/// The child's stdin, which works both ways.
#[cfg(unix)]
type Link = tokio::net::UnixStream;

#[cfg(unix)]
fn start(launch: &[&str]) -> io::Result<(Child, Link)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let theirs = std::os::fd::OwnedFd::from(theirs);
    let child = own_copy(launch)?.stdin(theirs).stdout(Stdio::null()).spawn()?;
    Ok((child, Link::from_std(ours)?))
}

#[cfg(not(unix))]
type Link = tokio::io::Join<tokio::process::ChildStdout, tokio::process::ChildStdin>;

#[cfg(not(unix))]
fn start(launch: &[&str]) -> io::Result<(Child, Link)> {
    let mut child = own_copy(launch)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (from, to) =
        child.stdout.take().zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((child, tokio::io::join(from, to)))
}

async fn send(link: &mut BufStream<Link>, head: &impl Serialize, body: &[u8]) -> io::Result<()> {
    link.write_all(&wire::frame(head, body)?).await?;
    link.write_all(body).await?;
    link.flush().await
}

async fn why_it_ended(mut child: Child) -> String {
    child.start_kill().ok();
    match child.wait_with_output().await.ok().as_ref().and_then(cause_of_death) {
        Some(Exhausted::Stack) => "it nests or recurses too deeply".into(),
        Some(Exhausted::Memory) => {
            format!("it needs over {} MiB of memory", MAX_MEMORY_BYTES >> 20)
        }
        Some(Exhausted::Cpu) | None => "the shell crashed".into(),
    }
}
