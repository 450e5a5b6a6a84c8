//! Waiting for a request's turn, and giving its answer whole or as a stream.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use dormouse_core::chats::{Activity, Content, Post, Seat, Seen, Watch};
use dormouse_core::ports::{Fault, Purpose, TurnEvent};
use dormouse_core::relay::Batch;
use futures::future::OptionFuture;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::request::StreamOptions;
use super::typist::Typist;
use crate::Web;
use crate::failure::Failure;

/// OpenAI's clients wait 600 s, and then ask again unless they have been told not to.
const LONGEST_WAIT: Duration = Duration::from_secs(570);
/// Until a stream's headers go out, a failure can still have its own status.
const HEADERS_WITHIN: Duration = Duration::from_secs(15);
/// With no words to pass on, only the answer matters, and one from this process ends the wait.
const GLANCE_FOR_WHOLE: Duration = Duration::from_millis(100);
const MAX_FAILED_LOOKS: u32 = 5;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub(super) struct Answering {
    watch: Watch,
    /// Of the message.
    id: String,
    model: String,
    created: i64,
    glance: Duration,
    began: Instant,
    failed_looks: u32,
    seat: Option<Seat>,
    /// The turn that took the message, once that is known, and the events that wait to know it.
    turn: Option<String>,
    unclaimed: Vec<Batch>,
    typist: Typist,
}

/// What one look has brought.
#[derive(Default)]
struct News {
    events: Vec<TurnEvent>,
    answer: Option<Post>,
}

impl Answering {
    pub(super) fn new(
        web: &Web,
        watch: Watch,
        seat: Option<Seat>,
        id: String,
        model: String,
    ) -> Self {
        let (created, glance) = (web.stores.services.clock.now().as_second(), web.glance());
        let (began, (failed_looks, turn, unclaimed, typist)) = (Instant::now(), Default::default());
        Self {
            watch,
            id,
            model,
            created,
            glance,
            began,
            failed_looks,
            seat,
            turn,
            unclaimed,
            typist,
        }
    }

    pub(super) async fn respond(
        self,
        streamed: Option<StreamOptions>,
    ) -> Result<Response, Failure> {
        match streamed {
            Some(options) => self.stream(options).await,
            None => self.whole().await,
        }
    }

    async fn whole(mut self) -> Result<Response, Failure> {
        self.glance = GLANCE_FOR_WHOLE;
        let answer = loop {
            if let Some(answer) = self.look().await?.answer {
                break answer;
            }
        };
        let message = json!({ "role": "assistant", "content": answer.in_words(), "refusal": null });
        let choice = json!({ "index": 0, "message": message, "finish_reason": ending(&answer), "logprobs": null });
        Ok(Json(self.envelope("chat.completion", &[choice], usage(&answer))).into_response())
    }

    async fn stream(mut self, options: StreamOptions) -> Result<Response, Failure> {
        let mut first = vec![self.chunk(json!({ "role": "assistant", "content": "" }), None)];
        let mut done = false;
        while first.len() == 1 && self.began.elapsed() < HEADERS_WITHIN {
            done = self.add_chunks(&mut first, options).await?;
        }
        let rest = stream::unfold((self, done), move |(mut this, done)| async move {
            let mut chunks = Vec::new();
            if done {
                return None;
            }
            let done = this.add_chunks(&mut chunks, options).await.unwrap_or_else(|failure| {
                chunks.push(failure.body().to_string());
                true
            });
            Some((stream::iter(chunks), (this, done)))
        });
        let events =
            stream::iter(first).chain(rest.flatten()).map(|data| Event::default().data(data));
        let events = Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default());
        Ok(([("x-accel-buffering", "no")], events).into_response())
    }

    /// Says whether they are the last.
    async fn add_chunks(
        &mut self,
        chunks: &mut Vec<String>,
        options: StreamOptions,
    ) -> Result<bool, Failure> {
        let News { events, answer } = self.look().await?;
        let mut deltas = Vec::new();
        for event in &events {
            deltas.push(match event {
                TurnEvent::Reasoning(more) => ("reasoning_content", more.clone()),
                _ => ("content", self.typist.hear(event)),
            });
        }
        deltas.extend(
            answer.iter().map(|answer| ("content", self.typist.finish(&answer.in_words()))),
        );
        deltas.retain(|(_, text)| !text.is_empty());
        chunks.extend(
            deltas.into_iter().map(|(field, text)| self.chunk(json!({ field: text }), None)),
        );
        let Some(answer) = answer else { return Ok(false) };
        chunks.push(self.chunk(json!({}), Some(ending(&answer))));
        if options.include_usage == Some(true) {
            chunks.push(self.envelope(CHUNK, &[], usage(&answer)).to_string());
        }
        chunks.push("[DONE]".to_owned());
        Ok(true)
    }

    async fn look(&mut self) -> Result<News, Failure> {
        OptionFuture::from(self.seat.as_mut().map(Seat::keep)).await;
        let news = self.read_news().await;
        if !matches!(news, Ok(News { answer: None, .. })) {
            OptionFuture::from(self.seat.take().map(Seat::leave)).await;
        }
        news
    }

    async fn read_news(&mut self) -> Result<News, Failure> {
        if self.began.elapsed() > LONGEST_WAIT {
            let why = "There is no answer after 570 seconds. The turn goes on.";
            return Err(Failure::new(StatusCode::GATEWAY_TIMEOUT, "timeout", why));
        }
        self.watch.until_delivery(self.glance).await;
        let Seen { batches, items, status } = match self.watch.look().await {
            Ok(seen) => seen,
            Err(error) if self.failed_looks < MAX_FAILED_LOOKS => {
                tracing::warn!(%error, "could not look for an answer");
                self.failed_looks += 1;
                sleep(PAUSE_AFTER_FAILURE).await;
                return Ok(News::default());
            }
            Err(error) => return Err(error.into()),
        };
        self.failed_looks = 0;
        let answer = items.into_iter().find_map(|item| match item.content {
            Content::Post(post) if post.answers.contains(&self.id) => Some(post),
            _ => None,
        });
        match &answer {
            Some(answer) => refusal(answer).map_or(Ok(()), Err)?,
            None if status.activity == Activity::Idle => {
                return Err(Failure::conflict("The session was deleted before it answered."));
            }
            None => {}
        }
        let reported = answer.as_ref().and_then(|it| Some(it.report.as_ref()?.turn.clone()));
        self.turn = self.turn.take().or(reported).or(self.watch.turn_on(&self.id));
        self.unclaimed.extend(batches);
        let Some(turn) = &self.turn else { return Ok(News { events: Vec::new(), answer }) };
        let own = self.unclaimed.drain(..).filter(|batch| batch.turn == *turn);
        Ok(News { events: own.flat_map(|batch| batch.events).collect(), answer })
    }

    fn chunk(&self, delta: Value, ending: Option<&str>) -> String {
        let choice =
            json!({ "index": 0, "delta": delta, "finish_reason": ending, "logprobs": null });
        self.envelope(CHUNK, &[choice], Value::Null).to_string()
    }

    fn envelope(&self, object: &str, choices: &[Value], usage: Value) -> Value {
        let Self { id, created, model, .. } = self;
        let id = format!("chatcmpl-{id}");
        json!({ "id": id, "object": object, "created": created, "model": model, "choices": choices, "usage": usage })
    }
}

const CHUNK: &str = "chat.completion.chunk";

fn fault(answer: &Post) -> Option<Fault> {
    let reported = answer.report.as_ref().and_then(|report| report.fault);
    reported.or((answer.purpose == Purpose::Failure).then_some(Fault::Other))
}

fn refusal(answer: &Post) -> Option<Failure> {
    let (status, code) = match fault(answer)? {
        Fault::Filtered => return None,
        Fault::Budget => (StatusCode::TOO_MANY_REQUESTS, "insufficient_quota"),
        Fault::Throttled => (StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded"),
        Fault::Overflow => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
        Fault::Model => (StatusCode::BAD_GATEWAY, "model_failed"),
        Fault::Other => (StatusCode::INTERNAL_SERVER_ERROR, "turn_failed"),
    };
    Some(Failure::new(status, code, &answer.markdown))
}

fn ending(answer: &Post) -> &'static str {
    match &answer.report {
        Some(report) if report.fault == Some(Fault::Filtered) => "content_filter",
        Some(report) if report.cut => "length",
        _ => "stop",
    }
}

fn usage(answer: &Post) -> Value {
    let usage = answer.report.as_ref().map(|report| report.usage).unwrap_or_default();
    json!({
        "prompt_tokens": usage.prompt(),
        "completion_tokens": usage.output,
        "total_tokens": usage.total(),
        "prompt_tokens_details": { "cached_tokens": usage.cache_read },
    })
}
