//! One model call, and what is tried when it fails.

use std::time::Duration;

use super::{Host, Runner};
use crate::budget::CallError;
use crate::history::{self, Images, Past, Prepared, View};
use crate::models::{Failover, Next, Persistence};
use crate::notice::{Notice, literal};
use crate::ports::{Delta, ModelErrorKind, ModelReply, ModelRequest, StopReason, TurnEvent};
use crate::store::message::Message;
use crate::{Agent, Error};

/// Rate limits are counted by the minute, which six retries together outlast.
const PERSISTENCE: Persistence =
    Persistence { retries: 3, throttled_retries: 6, first_wait: Duration::from_secs(1) };
const MAX_HALVINGS: u32 = 4;
/// An overflow below this is not the history's doing, and summarising it would gain nothing.
const SMALLEST_WINDOW: usize = 1024;

/// How much of the transcript the provider has been found to accept.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    pub window_start: u64,
    pub history_set_aside: bool,
    no_reasoning: bool,
    /// No images, no reasoning, and earlier turns' tool calls told as text.
    plain: bool,
    max_tokens: Option<usize>,
}

pub(super) struct Answer {
    pub reply: ModelReply,
    /// The chosen one, or a fallback.
    pub model: String,
}

impl Runner<'_> {
    /// `reach` changes only if the call succeeds. A compaction made on the way, as after an
    /// overflow, is committed before the next try, and stays even if that fails.
    pub(super) async fn call_model<H: Host>(
        &self,
        host: &mut H,
        reach: &mut Reach,
        images: &mut Images,
        nudge: Option<&str>,
    ) -> Result<Result<Answer, Notice>, H::Halt> {
        let on_delta = |delta: Delta<'_>| match delta {
            Delta::Began => {}
            Delta::Text(text) => (self.emit)(TurnEvent::Text(text.to_owned())),
            Delta::Reasoning(text) => (self.emit)(TurnEvent::Reasoning(text.to_owned())),
        };
        let last = self.last_model(host);
        let mut failover = Failover::new(self.agent, PERSISTENCE, last.as_deref()).await;
        let (mut trial, mut halvings) = (*reach, 0);
        loop {
            let agent = failover.agent();
            self.load_images(agent, host, images).await?;
            let view = self.view(agent, host, Reach { window_start: 0, ..trial }, images, nudge);
            let view = View { max_tokens: view.max_tokens.max(SMALLEST_WINDOW), ..view };
            if let Some(relief) = history::relief(&view).filter(|_| !trial.history_set_aside) {
                host.make_room(relief).await?;
            }
            let view = self.view(agent, host, trial, images, nudge);
            let has_summary = view.past.summary.is_some();
            let Prepared { messages, window_start, tokens } = history::prepare(&view);
            let request = ModelRequest {
                system: self.prompt.system.clone(),
                messages,
                tools: if nudge.is_some() { Vec::new() } else { self.prompt.tools.clone() },
                max_output_tokens: agent.output_tokens(),
            };
            let call = failover.call(self.account, &request, &on_delta);
            let error = match host.wait(call, false).await? {
                Ok(reply) if reply.stop != StopReason::Filtered => {
                    *reach = Reach { window_start, ..trial };
                    return Ok(Ok(Answer { reply, model: failover.model().to_owned() }));
                }
                // What offends is the reply, unless the turn before was blocked too.
                Ok(reply) if reply.usage.output > 0 && !self.follows_a_block(host) => {
                    (self.emit)(TurnEvent::Restart);
                    return Ok(Err(Notice::Filtered));
                }
                Ok(_) => None,
                Err(error) => Some(error),
            };
            (self.emit)(TurnEvent::Restart);
            let unreasoned = Reach { no_reasoning: true, ..trial };
            let plainer = Reach { plain: true, ..trial };
            let turn_only =
                Reach { window_start: self.turn_start, history_set_aside: true, ..plainer };
            let differs = |reach: &Reach| {
                history::prepare(&self.view(agent, host, *reach, images, nudge)).messages
                    != request.messages
            };
            let has_history = window_start < self.turn_start || has_summary;
            let Some(error) = error else {
                // If what offends is in the history, it would block every later turn.
                if has_history {
                    trial = turn_only;
                    continue;
                }
                return Ok(Err(Notice::Filtered));
            };
            let kind = match &error {
                CallError::Model(error) => Some(error.kind),
                CallError::Refused(it) if it.too_large && has_history => {
                    Some(ModelErrorKind::Overflow)
                }
                _ => None,
            };
            match kind {
                Some(ModelErrorKind::Overflow) if halvings < MAX_HALVINGS => {
                    halvings += 1;
                    trial.max_tokens = Some(tokens / 2);
                }
                Some(ModelErrorKind::Invalid) if differs(&unreasoned) => trial = unreasoned,
                Some(ModelErrorKind::Invalid) if !trial.plain && differs(&plainer) => {
                    trial = plainer
                }
                Some(ModelErrorKind::Invalid) if has_history => trial = turn_only,
                _ => match failover.after(error).await {
                    Next::Try { wait, switched } => {
                        // What one model would not take says nothing about the next.
                        if switched {
                            (trial, halvings) = (*reach, 0);
                        }
                        host.wait(tokio::time::sleep(wait), false).await?;
                    }
                    Next::GiveUp { error, model } => return Ok(Err(self.tell(error, &model)?)),
                },
            }
        }
    }

    fn tell(&self, error: CallError, model: &str) -> Result<Notice, Error> {
        match error {
            CallError::Model(error) => {
                Ok(Notice::ModelFailed { kind: error.kind, model: literal(model) })
            }
            CallError::Refused(refusal) => Ok(self.agent.tell_of(refusal)),
            CallError::Ledger(error) => Err(error),
        }
    }

    fn follows_a_block(&self, host: &impl Host) -> bool {
        let earlier = host.transcript().iter().rev().filter(|it| it.seq < self.turn_start);
        let mut blocked = earlier.filter_map(|recorded| match &recorded.message {
            Message::User(user) => Some(user.blocked),
            _ => None,
        });
        blocked.next() == Some(true)
    }

    /// The model of this turn's latest reply.
    fn last_model(&self, host: &impl Host) -> Option<String> {
        let own = host.transcript().iter().rev().take_while(|it| it.seq >= self.turn_start);
        own.map(|recorded| &recorded.message).find_map(|message| match message {
            Message::Assistant(reply) => Some(reply.model.clone()),
            _ => None,
        })
    }

    fn view<'v>(
        &'v self,
        agent: &'v Agent,
        host: &'v impl Host,
        reach: Reach,
        images: &'v Images,
        nudge: Option<&'v str>,
    ) -> View<'v> {
        static NO_IMAGES: Images = Images::new();
        let (transcript, past) = (host.transcript(), host.past());
        let profile = agent.model.profile();
        let tools = self.prompt.tools.iter().map(|tool| {
            history::tokens_in(&tool.description) + history::tokens_in(tool.parameters.as_str())
        });
        let fixed = history::tokens_in(&self.prompt.system) + tools.sum::<usize>();
        let input = agent.input_tokens();
        let room = input.saturating_sub(fixed).max(input / 4);
        let summary = past.summary.filter(|_| !reach.history_set_aside && !profile.tiny);
        View {
            past: Past { summary, ..past },
            transcript: transcript
                .split_at(transcript.partition_point(|recorded| recorded.seq < reach.window_start))
                .1,
            turn_start: self.turn_start,
            calls_from: match reach.plain {
                _ if nudge.is_some() || self.prompt.tools.is_empty() => u64::MAX,
                true => self.turn_start,
                false => 0,
            },
            reasoning_of: (!reach.plain && !reach.no_reasoning).then_some(&profile.name),
            images: if reach.plain || !profile.vision { &NO_IMAGES } else { images },
            documents: profile.documents && !reach.plain,
            headers: !profile.tiny,
            nudge,
            max_tokens: reach.max_tokens.map_or(room, |max| max.min(room)),
        }
    }

    /// An image that cannot be loaded is named instead of shown.
    async fn load_images<H: Host>(
        &self,
        agent: &Agent,
        host: &mut H,
        images: &mut Images,
    ) -> Result<(), H::Halt> {
        if !agent.model.profile().vision {
            return Ok(());
        }
        let blobs = self.agent.blobs();
        let mut wanted = history::image_blobs(host.transcript());
        if agent.model.profile().documents {
            wanted.extend(history::document_blobs(host.transcript(), self.turn_start));
        }
        let missing: Vec<_> =
            wanted.into_iter().filter(|blob| !images.contains_key(blob)).cloned().collect();
        if missing.is_empty() {
            return Ok(());
        }
        let loaded = host
            .wait(futures::future::join_all(missing.iter().map(|blob| blobs.get(blob))), false)
            .await?;
        for (blob, loaded) in missing.into_iter().zip(loaded) {
            match loaded {
                Ok(bytes) => images.extend(bytes.map(|bytes| (blob, bytes))),
                Err(error) => tracing::warn!(%error, "an image could not be loaded"),
            }
        }
        Ok(())
    }
}
