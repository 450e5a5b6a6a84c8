//! `curl`, whose requests the parent makes with the guarded client. bashkit has one too, but it
//! passes over options that it does not know, `-fsSL` among them.

mod body;
mod options;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bashkit::{Builtin, BuiltinContext, ExecResult};
use url::Url;

use super::link::Link;
use crate::exec::wire::{Fault, Fetch, Fetched, Request};
use body::Body;
use options::Options;

/// Some services answer in plain text only to curl.
const USER_AGENT: &str = concat!("curl/8 (dormouse/", env!("CARGO_PKG_VERSION"), ")");
const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT: Duration = Duration::from_secs(240);

/// curl's exit code, and the cause.
type Failure = (i32, String);

pub(super) struct Curl(pub Arc<Link>);

struct Run<'a> {
    link: &'a Link,
    options: Options,
    shell: BuiltinContext<'a>,
    stdout: Vec<u8>,
    stderr: String,
}

#[async_trait]
impl Builtin for Curl {
    async fn execute(&self, shell: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let options = match Options::read(shell.args) {
            Ok(options) => options,
            Err(error) if error.use_stderr() => {
                return Ok(ExecResult::err(format!("curl: {error}"), 2));
            }
            Err(help) => return Ok(ExecResult::ok(help.to_string())),
        };
        let urls = [&options.urls[..], &options.url].concat();
        if urls.is_empty() {
            return Ok(ExecResult::err("curl: (2) no URL was given\n", 2));
        }
        let mut run = Run { link: &self.0, options, shell, stdout: vec![], stderr: String::new() };
        let mut exit_code = 0;
        for (index, url) in urls.iter().enumerate() {
            if let Err((code, cause)) = run.transfer(url, index).await {
                run.stderr += &format!("curl: ({code}) {cause}\n");
                exit_code = code;
            }
        }
        Ok(ExecResult { stderr: run.stderr.into(), ..ExecResult::with_code(run.stdout, exit_code) })
    }
}

impl Run<'_> {
    async fn transfer(&mut self, url: &str, index: usize) -> Result<(), Failure> {
        let url = if url.contains("://") { url.parse() } else { format!("https://{url}").parse() };
        let mut url: Url = url.map_err(|error| (3, format!("bad URL: {error}")))?;
        let destination = self.destination(&url, index)?;
        let mut body = body::of(&self.options, &self.shell).await?;
        if self.options.get {
            let added = String::from_utf8_lossy(&std::mem::take(&mut body).bytes).into_owned();
            let mut query = vec![url.query().unwrap_or_default(), &added];
            query.retain(|part| !part.is_empty());
            url.set_query(Some(query.join("&")).filter(|it| !it.is_empty()).as_deref());
        }

        let (request, started) =
            (Request::Fetch(fetch(&self.options, url, &body)?), Instant::now());
        let (reply, content): (Fetched, _) = match self.link.ask(request, &body.bytes) {
            Ok(Ok(answer)) => answer,
            Ok(Err(Fault::Transfer(code, cause))) => return Err((code, cause)),
            Ok(Err(_)) => return Err((7, "the request failed".into())),
            Err(error) => return Err((55, error.to_string())),
        };

        let head = head(&reply);
        if self.options.verbose {
            self.stderr.extend(head.trim_end().lines().map(|line| format!("< {line}\n")));
        }
        if let Some(file) = self.options.dump_header.clone() {
            self.put(&file, head.as_bytes()).await?;
        }
        let Options { include, head: head_only, fail, fail_with_body, .. } = self.options;
        let failed = reply.status >= 400 && (fail || fail_with_body);
        if !failed || fail_with_body {
            let head = if include || head_only { head.as_bytes() } else { &[] };
            self.put(&destination, &[head, &content].concat()).await?;
        }
        if let Some(format) = &self.options.write_out {
            self.stdout.extend(write_out(format, &reply, content.len(), started.elapsed()).bytes());
        }
        match failed {
            true => Err((22, format!("The requested URL returned error: {}", reply.status))),
            false => Ok(()),
        }
    }

    fn destination(&self, url: &Url, index: usize) -> Result<String, Failure> {
        let remote = url.path().rsplit('/').next().filter(|name| !name.is_empty());
        match self.options.output.get(index) {
            Some(file) => Ok(file.clone()),
            None if !self.options.remote_name => Ok("-".into()),
            None => remote.map(str::to_owned).ok_or((23, "the URL names no file; use -o".into())),
        }
    }

    async fn put(&mut self, file: &str, bytes: &[u8]) -> Result<(), Failure> {
        if file == "-" {
            self.stdout.extend(bytes);
            return Ok(());
        }
        let written = self.shell.fs.write_file(&self.shell.cwd.join(file), bytes).await;
        written.map_err(|error| (23, format!("cannot write {file}: {error}")))
    }
}

fn fetch(options: &Options, url: Url, body: &Body) -> Result<Fetch, Failure> {
    let basic = |user: &String| {
        let colon = if user.contains(':') { "" } else { ":" };
        format!("Basic {}", BASE64_STANDARD.encode(format!("{user}{colon}")))
    };
    let accept = if options.json.is_empty() { "*/*" } else { "application/json" };
    let usual = [
        ("user-agent", options.user_agent.clone().or(Some(USER_AGENT.into()))),
        ("accept", Some(accept.into())),
        ("content-type", body.content_type.clone()),
        ("referer", options.referer.clone()),
        ("cookie", options.cookie.clone()),
        ("authorization", options.user.as_ref().map(basic)),
    ];
    let mut headers = Vec::new();
    for header in &options.header {
        let (name, value) =
            header.split_once(':').ok_or((2, "-H takes 'Name: value'".to_owned()))?;
        headers.push((name.trim().to_ascii_lowercase(), value.trim().to_owned()));
    }
    for (name, value) in usual {
        if headers.iter().all(|(given, _)| given != name) {
            headers.extend(value.map(|value| (name.to_owned(), value)));
        }
    }
    // An empty value only takes the usual one away.
    headers.retain(|(_, value)| !value.is_empty());

    let implied = if options.head { "HEAD" } else { body.method.unwrap_or("GET") };
    let timeout = options.max_time.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    Ok(Fetch {
        method: options.request.as_deref().unwrap_or(implied).to_owned(),
        url: url.into(),
        headers,
        follow_redirects: options.location,
        timeout: timeout.filter(|it| !it.is_zero()).unwrap_or(USUAL_TIMEOUT).min(MAX_TIMEOUT),
    })
}

fn head(reply: &Fetched) -> String {
    let headers = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
    format!("HTTP/1.1 {}\r\n{}\r\n", reply.status, String::from_iter(headers))
}

fn write_out(format: &str, reply: &Fetched, size: usize, took: Duration) -> String {
    let content_type = reply.headers.iter().find(|(name, _)| name == "content-type");
    let variables = [
        ("http_code", reply.status.to_string()),
        ("response_code", reply.status.to_string()),
        ("size_download", size.to_string()),
        ("time_total", format!("{:.6}", took.as_secs_f64())),
        ("url_effective", reply.url.clone()),
        ("content_type", content_type.map(|(_, value)| value.clone()).unwrap_or_default()),
    ];
    let format = format.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r");
    variables
        .iter()
        .fold(format, |text, (name, value)| text.replace(&format!("%{{{name}}}"), value))
}
