//! Reading a 200 response: server-sent events, or one JSON document from a server that ignores
//! `stream`. The first line tells which, since the content type is often wrong.

use std::pin::pin;
use std::time::Duration;

use dormouse_core::ports::{ModelError, ModelReply, OnDelta};
use dormouse_core::text;
use dormouse_net::json::text_at;
use eventsource_stream::{Event, EventStreamError, Eventsource};
use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Draft, error};
use crate::failure::{broken, unless_idle};

/// A streamed token costs about 300 bytes, so this holds 200,000.
const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// Comments, pings and empty chunks hold off the idle timeout, but not for ever.
const MAX_STANDSTILL: Duration = Duration::from_secs(600);
/// How long a reply that has stopped waits for its usage.
const MAX_WAIT_AFTER_STOP: Duration = Duration::from_secs(30);

/// How one protocol's events make a reply.
pub(crate) trait Decoder: Send {
    /// Takes an event, or the whole reply of a server that does not stream. It holds no error.
    fn take(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError>;

    fn finish(self, draft: Draft<'_>) -> Result<ModelReply, ModelError>;
}

pub(super) async fn read<B: AsRef<[u8]>>(
    chunks: impl Stream<Item = Result<B, ModelError>>,
    mut decoder: impl Decoder,
    on_delta: &OnDelta<'_>,
) -> Result<ModelReply, ModelError> {
    let mut deadline = Instant::now() + MAX_STANDSTILL;
    let chunks = pin!(chunks);
    let lines = lines(chunks).try_skip_while(|line| future::ready(Ok(line.trim().is_empty())));
    let mut lines = pin!(lines);
    let first = by(deadline, lines.try_next()).await?;
    let first = first.ok_or_else(|| broken("the response is empty"))?;
    if first.trim_start().starts_with('<') {
        return Err(broken("the response is a web page: check api_base"));
    }
    let is_document = first.trim_start().starts_with('{');
    let lines = stream::iter([Ok(first)]).chain(lines);
    let mut draft = Draft::new(on_delta);
    if is_document {
        let document = parse(&by(deadline, lines.try_collect::<String>()).await?)?;
        take(&mut decoder, &document, &mut draft)?;
        return decoder.finish(draft);
    }

    // The blank lines end a last event that the server left open, and keep the parser from a
    // byte order mark at the very start, on which it panics.
    let blank = || stream::iter([Ok("\n\n".to_owned())]);
    let events = blank().chain(lines).chain(blank()).eventsource().map_err(|error| match error {
        EventStreamError::Transport(error) => error,
        _ => broken("the response is not an event stream"),
    });
    let mut events = pin!(events);
    while !draft.is_over {
        let before = (draft.written(), draft.stop.is_some());
        let event = by(deadline, events.try_next()).await;
        match event.and_then(|event| event.as_ref().map(data).transpose()) {
            Ok(Some(Data::Json(json))) => take(&mut decoder, &json, &mut draft)?,
            Ok(Some(Data::Done)) => draft.is_over = true,
            Ok(Some(Data::Nothing)) => {}
            // Once the reply has stopped, only its usage can be lost.
            Err(error) if draft.stop.is_none() => return Err(error),
            Ok(None) | Err(_) => break,
        }
        if before != (draft.written(), draft.stop.is_some()) {
            deadline = Instant::now() + draft.stop.map_or(MAX_STANDSTILL, |_| MAX_WAIT_AFTER_STOP);
        }
    }
    decoder.finish(draft)
}

enum Data {
    Json(Value),
    Done,
    Nothing,
}

fn data(event: &Event) -> Result<Data, ModelError> {
    Ok(match event.data.trim() {
        "[DONE]" => Data::Done,
        data if data.is_empty() || event.event == "ping" => Data::Nothing,
        data => match parse(data)? {
            json if matches!(text_at(&json, "/type"), Some("ping" | "keepalive")) => Data::Nothing,
            json => Data::Json(json),
        },
    })
}

fn parse(json: &str) -> Result<Value, ModelError> {
    serde_json::from_str(json)
        .map_err(|error| broken(format!("the response holds invalid JSON: {error}")))
}

fn take(decoder: &mut impl Decoder, json: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
    if let Some(error) = error::in_event(json) {
        return Err(error);
    }
    draft.begin();
    decoder.take(json, draft)
}

async fn by<T>(
    deadline: Instant,
    progress: impl Future<Output = Result<T, ModelError>>,
) -> Result<T, ModelError> {
    let stuck = |_| broken(format!("the model wrote nothing for {MAX_STANDSTILL:?}"));
    timeout_at(deadline, progress).await.map_err(stuck)?
}

/// Whole lines with their endings. The event parser takes quadratic time over anything else: it
/// rereads a line for each piece of it, and copies a chunk for each line in it.
fn lines<B: AsRef<[u8]>>(
    chunks: impl Stream<Item = Result<B, ModelError>> + Unpin,
) -> impl Stream<Item = Result<String, ModelError>> {
    let batches = stream::try_unfold(Some((chunks, Vec::new(), 0)), |state| async {
        let Some((mut chunks, mut line, received)) = state else { return Ok(None) };
        let Some(chunk) = unless_idle(chunks.try_next()).await?? else {
            return Ok(Some((vec![text::decode(&line)], None)));
        };
        let received = received + chunk.as_ref().len();
        if received > MAX_RESPONSE_BYTES {
            return Err(broken(format!("the response is larger than {MAX_RESPONSE_BYTES} bytes")));
        }
        let mut whole = Vec::new();
        for piece in chunk.as_ref().split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                whole.push(text::decode(&std::mem::take(&mut line)));
            }
        }
        Ok(Some((whole, Some((chunks, line, received)))))
    });
    batches.map_ok(|lines| stream::iter(lines).map(Ok)).try_flatten()
}

#[cfg(test)]
mod tests;
