//! The plain loop of model calls and tool calls. It knows nothing of sessions, commands or
//! delivery: its [`Host`] stores each step, and may end the run at any wait.

mod calls;
mod kit;
mod model;
mod ration;
mod session_tools;
mod toolbox;

pub(crate) use calls::summary;
pub(crate) use kit::Kit;
use serde_json::Value;
pub(crate) use session_tools::SessionTool;
pub(crate) use toolbox::Role;
pub use toolbox::Toolbox;

use self::model::Answer;
use crate::budget::Account;
use crate::ids::{Scope, Sender};
use crate::notice::Notice;
use crate::ports::{ModelReply, Payload, Route, StopReason, TurnEvent};
use crate::prompt::Prompt;
use crate::store::head::{OpenCalls, Progress};
use crate::store::message::{AssistantMessage, Message, Recorded};
use crate::workspace::Workspace;
use crate::{Agent, Error, history};

/// More than this in one reply are not recorded, so that their results fit one transaction.
const MAX_CALLS: usize = 32;
const MAX_CONTINUATIONS: usize = 3;

const CONTINUE: &str =
    "your reply hit the output limit; go on from exactly where it stopped, repeating nothing";
const CALL_WAS_CUT: &str =
    "your reply hit the output limit inside a tool call, so no call was run; make smaller calls";
const TOO_MANY_CALLS: &str = "only the first 32 tool calls of that reply were run";
const WRAP_UP: &str = "you have used all your steps; tell the user what you did and what is left";
const SAY_SOMETHING: &str = "your last reply was empty; answer the user now, in words";

pub(crate) trait Host {
    /// Why the host ended the run.
    type Halt: From<Error>;

    fn transcript(&self) -> &[Recorded];

    fn past(&self) -> history::Past<'_>;

    /// Does what it takes for the transcript to fit the window. It may record messages.
    async fn make_room(&mut self, relief: history::Relief) -> Result<(), Self::Halt>;

    /// The number that the next recorded message gets.
    fn next_seq(&self) -> u64;

    /// Stores a step atomically.
    async fn record(&mut self, step: Step) -> Result<(), Self::Halt>;

    /// Waits for `work`. Work with side effects is given a moment to finish before a shutdown.
    async fn wait<F: Future>(
        &mut self,
        work: F,
        side_effects: bool,
    ) -> Result<F::Output, Self::Halt>;

    /// Called before each model call, when every earlier call has its result.
    async fn before_model(&mut self) -> Result<(), Self::Halt>;

    /// Whether something came in that the answer just written should have known.
    async fn answer_is_stale(&mut self) -> Result<bool, Self::Halt>;

    /// Model replies in this run, before the one that wraps up.
    fn max_steps(&self) -> u32;

    /// Stages what one of the session's own tools does, and gives its result.
    fn act(
        &mut self,
        tool: SessionTool,
        arguments: &Value,
    ) -> Result<Result<String, String>, Self::Halt>;

    /// Ends the run, until an owner has decided on the open call `index`. It returns only if a
    /// message has come that the model should read first.
    async fn park(&mut self, index: usize, tool: &str, arguments: &Value)
    -> Result<(), Self::Halt>;
}

pub(crate) struct Step {
    pub progress: Progress,
    /// Empty when the step only records an intent.
    pub messages: Vec<Message>,
    pub sends: Vec<(Route, Payload)>,
}

/// How a run ended. The host has yet to store it.
#[derive(Default)]
pub(crate) struct Ending {
    pub reply: Option<AssistantMessage>,
    /// The model's answer, with all its continuations. Blank if there is none.
    pub answer: String,
    /// What the user should be told besides, or instead.
    pub notices: Vec<Notice>,
    /// The model accepted a history that starts here.
    pub window_start: u64,
}

pub(crate) struct Runner<'a> {
    pub agent: &'a Agent,
    pub account: &'a Account<'a>,
    pub prompt: &'a Prompt,
    pub kit: &'a Kit,
    pub workspace: &'a Workspace,
    pub scope: &'a Scope,
    pub turn_id: &'a str,
    pub turn_start: u64,
    pub sender: &'a Sender,
    pub route: &'a Route,
    pub emit: &'a (dyn Fn(TurnEvent) + Sync),
}

impl Runner<'_> {
    pub(crate) async fn run<H: Host>(
        &self,
        host: &mut H,
        mut progress: Progress,
    ) -> Result<Ending, H::Halt> {
        let mut reach = model::Reach::default();
        let mut images = history::Images::new();
        let mut empty_replies = 0;
        let (reply, notice) = loop {
            self.finish_calls(host, &mut progress).await?;
            host.before_model().await?;
            let out_of_steps = progress.steps >= host.max_steps();
            let step_limit = out_of_steps.then_some(Notice::StepLimit { steps: progress.steps });
            // A nudge asks for words, so the call that carries one offers no tools.
            let nudge =
                out_of_steps.then_some(WRAP_UP).or((empty_replies == 2).then_some(SAY_SOMETHING));
            let Answer { reply, model } =
                match self.call_model(host, &mut reach, &mut images, nudge).await? {
                    Ok(answer) => answer,
                    Err(failure) => break (None, Some(failure)),
                };
            let ModelReply { reasoning, text, calls, usage, stop } = reply;
            let mut reply = AssistantMessage { model, reasoning, text, calls, usage };
            if nudge.is_some() || self.prompt.tools.is_empty() {
                reply.calls.clear();
            }
            if reply.text.trim().is_empty() && reply.calls.is_empty() {
                if nudge.is_some() {
                    break (None, step_limit.or(Some(Notice::EmptyReply)));
                }
                empty_replies += 1;
                continue;
            }
            empty_replies = 0;
            let cut = stop == StopReason::Length;
            let may_continue = !out_of_steps
                && progress.cut.len() < MAX_CONTINUATIONS
                && !self.agent.model.profile().tiny;
            if cut && !may_continue {
                reply.calls.clear();
                break (Some(reply), step_limit.or(Some(Notice::CutShort)));
            }
            if cut || !reply.calls.is_empty() {
                let messages = self.take_step(reply, cut, host.next_seq(), &mut progress);
                host.record(Step { progress: progress.clone(), messages, sends: Vec::new() })
                    .await?;
            } else if !out_of_steps && host.answer_is_stale().await? {
                (self.emit)(TurnEvent::Restart);
            } else {
                break (Some(reply), step_limit);
            }
        };
        let beginnings = progress.cut.iter().filter_map(|seq| reply_at(host.transcript(), *seq));
        Ok(Ending {
            answer: beginnings.chain(&reply).map(|reply| reply.text.as_str()).collect(),
            reply,
            notices: reach
                .history_set_aside
                .then_some(Notice::HistorySetAside)
                .into_iter()
                .chain(notice)
                .collect(),
            window_start: reach.window_start,
        })
    }

    /// What to record of a reply that is not the last, which will be message number `seq`.
    fn take_step(
        &self,
        mut reply: AssistantMessage,
        cut: bool,
        seq: u64,
        progress: &mut Progress,
    ) -> Vec<Message> {
        progress.steps += 1;
        let note = if !cut {
            let surplus = reply.calls.len() > MAX_CALLS;
            reply.calls.truncate(MAX_CALLS);
            progress.calls = Some(OpenCalls {
                step: seq,
                unfinished: (0..reply.calls.len()).collect(),
                started: None,
                approved: None,
            });
            surplus.then_some(TOO_MANY_CALLS)
        } else if reply.calls.is_empty() {
            progress.cut.push(seq);
            Some(CONTINUE)
        } else {
            // It counts as a continuation, though its text is no part of the answer.
            progress.cut.push(seq);
            reply.calls.clear();
            reply.text.clear();
            (self.emit)(TurnEvent::Restart);
            Some(CALL_WAS_CUT)
        };
        std::iter::once(Message::Assistant(reply)).chain(note.map(Message::note)).collect()
    }
}

fn reply_at(transcript: &[Recorded], seq: u64) -> Option<&AssistantMessage> {
    match &transcript.iter().rev().find(|recorded| recorded.seq == seq)?.message {
        Message::Assistant(reply) => Some(reply),
        _ => None,
    }
}
