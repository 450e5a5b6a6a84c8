//! Bounds on a call's tokens that need no tokenizer: no token is shorter than a byte.

use crate::ports::{Content, ModelReply, ModelRequest, RequestMessage, Usage};

/// For what a provider wraps around a request, such as its instructions on calling tools.
const REQUEST_TOKENS: usize = 1000;
/// For the markers around a message, a call, a result or a tool, and a call's id.
const PART_TOKENS: usize = 80;
const IMAGE_TOKENS: usize = 8000;
/// A page is read as a picture and as text.
const PAGE_TOKENS: usize = 8000;

pub(super) fn of_request(request: &ModelRequest) -> Usage {
    let tools = request.tools.iter().map(|tool| {
        PART_TOKENS + tool.name.len() + tool.description.len() + tool.parameters.as_str().len()
    });
    let parts = tools.chain(request.messages.iter().map(of_message)).sum::<usize>();
    let input = (REQUEST_TOKENS + request.system.len() + parts) as u64;
    Usage { input, output: request.max_output_tokens.into(), ..Usage::default() }
}

/// What the provider reported, with the bound for either half that it left out.
pub(super) fn of_reply(reply: &ModelReply, worst: Usage) -> Usage {
    let mut usage = reply.usage;
    if usage.prompt() == 0 {
        usage.input = worst.input;
    }
    if usage.output == 0 {
        let calls = reply.calls.iter().map(|it| PART_TOKENS + it.name.len() + it.arguments.len());
        let thoughts = reply.reasoning.iter().map(|thought| thought.text.len());
        let written = reply.text.len() + calls.chain(thoughts).sum::<usize>();
        usage.output = worst.output.min(written as u64);
    }
    usage
}

fn of_message(message: &RequestMessage) -> usize {
    match message {
        RequestMessage::User(content) => of_content(content),
        RequestMessage::ToolResults(results) => {
            results.iter().map(|result| of_content(&result.content)).sum()
        }
        RequestMessage::Assistant { reasoning, text, calls } => {
            let thoughts = reasoning.iter().map(|it| it.text.len() + it.opaque.to_string().len());
            let calls = calls.iter().map(|call| {
                let arguments = serde_json::to_string(&call.arguments).unwrap_or_default();
                PART_TOKENS + call.name.len() + arguments.len()
            });
            PART_TOKENS
                + text.as_ref().map_or(0, String::len)
                + thoughts.chain(calls).sum::<usize>()
        }
    }
}

fn of_content(content: &[Content]) -> usize {
    let tokens = content.iter().map(|part| match part {
        Content::Text(text) => text.len(),
        Content::Image(_) => IMAGE_TOKENS,
        Content::Document(document) => document.pages as usize * PAGE_TOKENS,
    });
    PART_TOKENS + tokens.sum::<usize>()
}
