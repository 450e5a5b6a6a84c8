//! `tee` and `split`. bashkit's read their input as text, and so change what is not UTF-8.

use std::num::NonZeroUsize;

use async_trait::async_trait;
use bashkit::clap::{self, Parser};
use bashkit::{Builtin, BuiltinContext, ExecResult};

pub(super) struct Tee;

#[derive(Parser)]
#[command(name = "tee", no_binary_name = true)]
struct TeeOptions {
    #[arg(short, long)]
    append: bool,
    /// Has no effect: there are no signals.
    #[arg(short = 'i', long = "ignore-interrupts", short_alias = 'p')]
    _ignore_signals: bool,
    files: Vec<String>,
}

#[async_trait]
impl Builtin for Tee {
    async fn execute(&self, shell: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let options = match TeeOptions::try_parse_from(shell.args) {
            Ok(options) => options,
            Err(error) => return Ok(usage("tee", &error)),
        };
        let (input, mut stderr) = (shell.stdin_bytes().unwrap_or_default(), String::new());
        for file in &options.files {
            let path = shell.cwd.join(file);
            let written = match options.append {
                true => shell.fs.append_file(&path, input).await,
                false => shell.fs.write_file(&path, input).await,
            };
            stderr.extend(written.err().map(|error| format!("tee: {file}: {error}\n")));
        }
        let code = i32::from(!stderr.is_empty());
        Ok(ExecResult { stderr: stderr.into(), ..ExecResult::with_code(input.to_vec(), code) })
    }
}

pub(super) struct Split;

#[derive(Parser)]
#[command(name = "split", no_binary_name = true)]
struct SplitOptions {
    #[arg(short, long, default_value = "1000")]
    lines: NonZeroUsize,
    #[arg(short, long, value_parser = size, conflicts_with = "lines")]
    bytes: Option<NonZeroUsize>,
    #[arg(short, long, conflicts_with_all = ["lines", "bytes"])]
    number: Option<NonZeroUsize>,
    #[arg(short = 'd', long)]
    numeric_suffixes: bool,
    #[arg(short = 'a', long, default_value = "2")]
    suffix_length: u8,
    #[arg(default_value = "-")]
    file: String,
    #[arg(default_value = "x")]
    prefix: String,
}

#[async_trait]
impl Builtin for Split {
    async fn execute(&self, shell: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        Ok(match SplitOptions::try_parse_from(shell.args) {
            Ok(options) => match split(&options, &shell).await {
                Ok(()) => ExecResult::ok(String::new()),
                Err(cause) => ExecResult::err(format!("split: {cause}\n"), 1),
            },
            Err(error) => usage("split", &error),
        })
    }
}

async fn split(options: &SplitOptions, shell: &BuiltinContext<'_>) -> Result<(), String> {
    let input = match options.file.as_str() {
        "-" => shell.stdin_bytes().unwrap_or_default().to_vec(),
        file => {
            let read = shell.fs.read_file(&shell.cwd.join(file)).await;
            read.map_err(|error| format!("{file}: {error}"))?
        }
    };
    let (mut rest, mut index) = (input.as_slice(), 0);
    while !rest.is_empty() {
        let length = match (options.bytes, options.number) {
            (Some(bytes), _) => bytes.get().min(rest.len()),
            (_, Some(pieces)) => rest.len().div_ceil(pieces.get() - index),
            _ => {
                let lines = rest.split_inclusive(|byte| *byte == b'\n');
                lines.take(options.lines.get()).map(<[u8]>::len).sum()
            }
        };
        let (piece, later) = rest.split_at(length);
        let name = options.name(index).ok_or("the suffixes ran out; use a larger -a")?;
        let written = shell.fs.write_file(&shell.cwd.join(&name), piece).await;
        written.map_err(|error| format!("{name}: {error}"))?;
        (rest, index) = (later, index + 1);
    }
    Ok(())
}

impl SplitOptions {
    fn name(&self, mut index: usize) -> Option<String> {
        let (zero, base) = if self.numeric_suffixes { (b'0', 10) } else { (b'a', 26) };
        let mut suffix = String::new();
        for _ in 0..self.suffix_length {
            suffix.insert(0, char::from(zero + (index % base) as u8));
            index /= base;
        }
        (index == 0).then(|| format!("{}{suffix}", self.prefix))
    }
}

fn size(text: &str) -> Result<NonZeroUsize, &'static str> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let unit: usize = match unit.to_ascii_uppercase().as_str() {
        "" => 1,
        "K" | "KIB" => 1 << 10,
        "M" | "MIB" => 1 << 20,
        "G" | "GIB" => 1 << 30,
        "KB" => 1_000,
        "MB" => 1_000_000,
        _ => 0,
    };
    let bytes = digits.parse().ok().and_then(|count| unit.checked_mul(count));
    bytes.and_then(NonZeroUsize::new).ok_or("it is not like 500, 64K or 5M")
}

/// clap gives `--help` as an error too.
fn usage(command: &str, error: &clap::Error) -> ExecResult {
    match error.use_stderr() {
        true => ExecResult::err(format!("{command}: {error}"), 2),
        false => ExecResult::ok(error.to_string()),
    }
}
