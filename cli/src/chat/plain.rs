//! Chat for scripts: answers go to stdout as the model wrote them, and all else to stderr.

use std::io::{self, BufRead, ErrorKind, Read, Write, stderr, stdin, stdout};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use dormouse_core::ports::Purpose;
use dormouse_core::text;
use tokio::sync::mpsc;

use super::INTERRUPTED;
use super::conversation::{Conversation, Update};
use super::printable::printable;
use crate::output::note;
use crate::signals::{self, Interrupts};

/// Well over what the inbox takes. It keeps endless input from filling memory.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// What a shell reports after SIGPIPE.
const READER_GONE: u8 = 141;
const NEEDS_APPROVAL: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Answered,
    Failed,
    NeedsApproval,
    Interrupted,
    ReaderGone,
}

impl From<Ending> for ExitCode {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Answered => Self::SUCCESS,
            Ending::Failed => Self::FAILURE,
            Ending::NeedsApproval => NEEDS_APPROVAL.into(),
            Ending::Interrupted => INTERRUPTED.into(),
            Ending::ReaderGone => READER_GONE.into(),
        }
    }
}

pub(super) async fn answer_one(
    conversation: &mut Conversation,
    message: &str,
) -> anyhow::Result<ExitCode> {
    let mut interrupts = signals::interrupts()?;
    Ok(answer(conversation, message, &mut interrupts).await?.into())
}

/// Each line of stdin is a message. One that fails shows in the exit code, and the rest still go.
pub(super) async fn answer_lines(conversation: &mut Conversation) -> anyhow::Result<ExitCode> {
    let mut interrupts = signals::interrupts()?;
    let mut lines = read_lines();
    let mut overall = Ending::Answered;
    for number in 1_u64.. {
        let line = tokio::select! {
            line = lines.recv() => line,
            _ = interrupts.recv() => return Ok(Ending::Interrupted.into()),
        };
        let Some(line) = line else { break };
        let place = || format!("line {number} of the input");
        let ending = match line.with_context(place)?.trim() {
            "" => continue,
            "/exit" => break,
            message => answer(conversation, message, &mut interrupts).await.with_context(place)?,
        };
        match ending {
            Ending::Answered | Ending::NeedsApproval if overall == Ending::Failed => {}
            Ending::Answered | Ending::NeedsApproval | Ending::Failed => overall = ending,
            Ending::Interrupted | Ending::ReaderGone => return Ok(ending.into()),
        }
    }
    Ok(overall.into())
}

/// On a thread of its own, since a read that is under way would keep the runtime from ending.
fn read_lines() -> mpsc::Receiver<anyhow::Result<String>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        std::iter::from_fn(|| read_line().transpose())
            .all(|line| sender.blocking_send(line).is_ok())
    });
    lines
}

fn read_line() -> anyhow::Result<Option<String>> {
    let mut bytes = Vec::new();
    let length = stdin().lock().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)?;
    ensure!((length as u64) < MAX_LINE_BYTES, "it is over 1 MiB long");
    ensure!(str::from_utf8(&bytes).is_ok() && !bytes.contains(&0), "it is not UTF-8 text");
    Ok((length > 0).then(|| text::decode(&bytes)))
}

async fn answer(
    conversation: &mut Conversation,
    message: &str,
    interrupts: &mut Interrupts,
) -> anyhow::Result<Ending> {
    let id = conversation.submit(message).await?;
    let mut ending = None;
    loop {
        for update in conversation.poll().await? {
            if let Update::Warning(text) = &update {
                note("warning", text);
            }
            let Update::Mail(mail) = update else { continue };
            let text = printable(&mail.text);
            // A goal's outcome, or what subagents found, follows the first answer.
            let sequel = conversation.asked_for(&mail) && mail.purpose != Purpose::Aside;
            let awaited = match ending {
                None => mail.answers.contains(&id),
                Some(Ending::Answered) => sequel,
                Some(_) => false,
            };
            if awaited && mail.purpose == Purpose::Answer {
                ending = Some(match print(stdout(), &text) {
                    Ok(()) => Ending::Answered,
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => Ending::ReaderGone,
                    Err(error) => return Err(error).context("cannot write the reply"),
                });
            } else {
                if awaited {
                    let asks = mail.purpose == Purpose::Request;
                    ending = Some(if asks { Ending::NeedsApproval } else { Ending::Failed });
                }
                if print(stderr(), &text).is_err() && !awaited {
                    continue;
                }
            }
            conversation.dismiss(&mail).await?;
        }
        if conversation.is_settled() {
            return ending.context("the message was cancelled before it was answered");
        }
        tokio::select! {
            () = conversation.pause() => {}
            _ = interrupts.recv() => {
                match ending {
                    Some(ending @ Ending::Interrupted) => return Ok(ending),
                    Some(ending) if !conversation.goes_on() => return Ok(ending),
                    _ => {}
                }
                ending = Some(Ending::Interrupted);
                conversation.submit("/stop").await?;
            }
        }
    }
}

fn print(mut out: impl Write, text: &str) -> io::Result<()> {
    writeln!(out, "{}", text.trim_end())?;
    out.flush()
}
