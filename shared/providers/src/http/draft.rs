//! A reply while it streams, whichever protocol carries it.

use std::mem::{replace, take};

use dormouse_core::ports::{
    Delta, ModelError, ModelReply, OnDelta, Reasoning, StopReason, ToolCall, Usage,
};
use serde_json::Value;

use super::think::Think;
use crate::failure::broken;

const MAX_CALLS: usize = 256;
const MAX_THOUGHTS: usize = 1024;

pub(crate) struct Draft<'a> {
    said: Said<'a>,
    think: Think,
    reasoning: Vec<Reasoning>,
    /// Each with the index that the stream gave it.
    calls: Vec<(Option<u64>, ToolCall)>,
    has_begun: bool,
    written: usize,
    pub stop: Option<StopReason>,
    pub usage: Usage,
    /// Nothing more is to be read, not even the usage that may follow a stop.
    pub is_over: bool,
}

struct Said<'a> {
    on_delta: &'a OnDelta<'a>,
    text: String,
    thought: String,
}

impl Said<'_> {
    fn add(&mut self, delta: Delta<'_>) {
        let (whole, part) = match delta {
            Delta::Text(part) => (&mut self.text, part),
            Delta::Reasoning(part) => (&mut self.thought, part),
            Delta::Began => return,
        };
        if !part.is_empty() {
            whole.push_str(part);
            (self.on_delta)(delta);
        }
    }
}

impl<'a> Draft<'a> {
    pub(crate) fn new(on_delta: &'a OnDelta<'a>) -> Self {
        Self {
            said: Said { on_delta, text: String::new(), thought: String::new() },
            think: Think::default(),
            reasoning: Vec::new(),
            calls: Vec::new(),
            has_begun: false,
            written: 0,
            stop: None,
            usage: Usage::default(),
            is_over: false,
        }
    }

    pub(crate) fn begin(&mut self) {
        if !replace(&mut self.has_begun, true) {
            (self.said.on_delta)(Delta::Began);
        }
    }

    /// About how many bytes the model has written. Only its growth shows that a stream is alive.
    pub(crate) fn written(&self) -> usize {
        self.written
    }

    /// Counts output that is gathered elsewhere, such as a call's arguments.
    pub(crate) fn count(&mut self, part: &str) {
        self.written += part.len();
    }

    pub(crate) fn text(&self) -> &str {
        &self.said.text
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.count(text);
        self.think.feed(text, &mut |delta| self.said.add(delta));
    }

    pub(crate) fn reason(&mut self, thought: &str) {
        self.count(thought);
        self.said.add(Delta::Reasoning(thought));
    }

    /// The reasoning since the last [`Self::end_thought`].
    pub(crate) fn thought(&self) -> &str {
        &self.said.thought
    }

    pub(crate) fn end_thought(&mut self, opaque: Value) -> Result<(), ModelError> {
        if self.said.thought.is_empty() && opaque.is_null() {
            return Ok(());
        }
        if self.reasoning.len() == MAX_THOUGHTS {
            return Err(broken(format!("the reply holds more than {MAX_THOUGHTS} thoughts")));
        }
        self.written += 1;
        self.reasoning.push(Reasoning { text: take(&mut self.said.thought), opaque });
        Ok(())
    }

    pub(crate) fn calls(&mut self) -> &mut [(Option<u64>, ToolCall)] {
        &mut self.calls
    }

    pub(crate) fn begin_call(
        &mut self,
        index: Option<u64>,
        call: ToolCall,
    ) -> Result<(), ModelError> {
        if self.calls.len() == MAX_CALLS {
            return Err(broken(format!("the reply holds more than {MAX_CALLS} tool calls")));
        }
        self.written += 1;
        self.calls.push((index, call));
        Ok(())
    }

    /// `opaque` goes with the reasoning that has not been ended.
    pub(crate) fn finish(mut self, opaque: Value) -> Result<ModelReply, ModelError> {
        let stop = self.stop.ok_or_else(|| broken("the response ended before the reply did"))?;
        take(&mut self.think).finish(&mut |delta| self.said.add(delta));
        self.end_thought(opaque)?;
        Ok(ModelReply {
            reasoning: self.reasoning,
            text: self.said.text,
            calls: self.calls.into_iter().map(|(_, call)| call).collect(),
            stop,
            usage: self.usage,
        })
    }
}
