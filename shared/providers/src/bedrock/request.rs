//! Our request in Converse's types. It sets no sampling, which many models refuse.

use aws_sdk_bedrockruntime::config::http::HttpRequest;
use aws_sdk_bedrockruntime::error::BuildError;
use aws_sdk_bedrockruntime::operation::converse_stream::builders::ConverseStreamFluentBuilder;
use aws_sdk_bedrockruntime::types::{
    CachePointBlock, CachePointType, CitationsConfig, ContentBlock, ConversationRole,
    DocumentBlock, DocumentFormat, DocumentSource, ImageBlock, ImageSource, InferenceConfiguration,
    Message, ReasoningContentBlock, ReasoningTextBlock, SystemContentBlock, Tool,
    ToolConfiguration, ToolInputSchema, ToolResultBlock, ToolResultContentBlock, ToolResultStatus,
    ToolSpecification, ToolUseBlock,
};
use aws_smithy_types::{Blob, Document as Smithy, Number};
use base64::prelude::{BASE64_STANDARD, Engine};
use dormouse_core::ports::{
    Content, Document, Image, ModelRequest, Reasoning, RequestCall, RequestMessage, RequestResult,
    ToolSpec,
};
use serde_json::{Map, Value};

use super::family::{CachePoints, Family};
use super::reply::{REDACTED, SIGNATURE};
use crate::caching;
use crate::target::Target;
use crate::turn::{Part, in_order};

/// Leaves room for a number within Converse's 200.
const MAX_NAME_CHARS: usize = 100;

type Built<T> = Result<T, BuildError>;

pub(super) fn fill(
    mut call: ConverseStreamFluentBuilder,
    request: &ModelRequest,
    family: Family,
) -> Built<ConverseStreamFluentBuilder> {
    if !request.system.trim().is_empty() {
        call = call.system(SystemContentBlock::Text(request.system.clone()));
        // The tools come before it in the prompt, so this covers them too.
        if family.cache_points != CachePoints::None {
            call = call.system(SystemContentBlock::CachePoint(cache_point()?));
        }
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(tool).collect::<Built<_>>()?;
        call = call.tool_config(ToolConfiguration::builder().set_tools(Some(tools)).build()?);
    }
    let (marked, mut documents) = (caching::marked(&request.messages), 0);
    for (index, message) in request.messages.iter().enumerate() {
        let (role, mut blocks) = blocks(message, family, &mut documents)?;
        if let Some(place) =
            family.cache_points.place_in(message).filter(|_| marked.contains(&index))
        {
            blocks.insert(place, ContentBlock::CachePoint(cache_point()?));
        }
        call = call.messages(Message::builder().role(role).set_content(Some(blocks)).build()?);
    }
    // Without a limit, the quota is debited by the model's largest possible reply.
    let max_tokens = i32::try_from(request.max_output_tokens).unwrap_or(i32::MAX);
    Ok(call.inference_config(InferenceConfiguration::builder().max_tokens(max_tokens).build()))
}

/// Merges the `body` setting in, and sorts the keys. The SDK writes schemas and arguments in hash
/// order, but prompt caches and Claude's signatures need the same bytes each time.
pub(super) fn finish(request: &mut HttpRequest, target: &Target) {
    if let Some(Ok(body)) = request.body().bytes().map(serde_json::from_slice::<Value>) {
        let mut body = target.with_body(body);
        body.sort_all_objects();
        let body = body.to_string();
        request.headers_mut().insert("content-length", body.len().to_string());
        *request.body_mut() = body.into();
    }
}

fn tool(spec: &ToolSpec) -> Built<Tool> {
    let described = !spec.description.trim().is_empty();
    ToolSpecification::builder()
        .name(&spec.name)
        .set_description(described.then(|| spec.description.clone()))
        .input_schema(ToolInputSchema::Json(smithy(&spec.parameters.to_value())))
        .build()
        .map(Tool::ToolSpec)
}

fn cache_point() -> Built<CachePointBlock> {
    CachePointBlock::builder().r#type(CachePointType::Default).build()
}

/// `documents` counts those of the whole request.
fn blocks(
    message: &RequestMessage,
    family: Family,
    documents: &mut usize,
) -> Built<(ConversationRole, Vec<ContentBlock>)> {
    let (role, blocks): (_, Built<Vec<_>>) = match message {
        RequestMessage::User(parts) => {
            let block = |part: &Content| match part {
                Content::Text(text) => Ok(ContentBlock::Text(text.clone())),
                Content::Image(picture) => image(picture).map(ContentBlock::Image),
                Content::Document(pdf) => {
                    *documents += 1;
                    document(pdf, *documents, family)
                }
            };
            (ConversationRole::User, parts.iter().map(block).collect())
        }
        RequestMessage::ToolResults(results) => {
            (ConversationRole::User, results.iter().map(|each| result(each, family)).collect())
        }
        RequestMessage::Assistant { reasoning, text, calls } => {
            let text = text.as_deref().filter(|_| calls.is_empty() || family.text_beside_calls);
            let block = |part: Part<'_>| match part {
                Part::Thought(reasoning) => thought(reasoning, family),
                Part::Text(text) => Some(Ok(ContentBlock::Text(text.to_owned()))),
                Part::Call(asked) => Some(call(asked)),
            };
            let parts = in_order(reasoning, text, calls);
            (ConversationRole::Assistant, parts.into_iter().filter_map(block).collect())
        }
    };
    Ok((role, blocks?))
}

/// Converse takes few characters in a name, and no name twice.
fn document(pdf: &Document, number: usize, family: Family) -> Built<ContentBlock> {
    let name: String = pdf.name.chars().take(MAX_NAME_CHARS).collect();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let number = format!("({number})");
    let citations = family.cites.then(|| CitationsConfig::builder().enabled(true).build());
    DocumentBlock::builder()
        .format(DocumentFormat::Pdf)
        .name(Vec::from_iter(words.chain([number.as_str()])).join(" "))
        .source(DocumentSource::Bytes(Blob::new(pdf.bytes.to_vec())))
        .set_citations(citations.transpose()?)
        .build()
        .map(ContentBlock::Document)
}

fn image(image: &Image) -> Built<ImageBlock> {
    ImageBlock::builder()
        .format(image.format.media_type().trim_start_matches("image/").into())
        .source(ImageSource::Bytes(Blob::new(image.bytes.to_vec())))
        .build()
}

/// Only what came as a reasoning block goes back as one.
fn thought(reasoning: &Reasoning, family: Family) -> Option<Built<ContentBlock>> {
    let opaque = |key| reasoning.opaque.get(key).and_then(Value::as_str);
    let block = if let Some(data) = opaque(REDACTED) {
        Ok(ReasoningContentBlock::RedactedContent(Blob::new(BASE64_STANDARD.decode(data).ok()?)))
    } else {
        let signature = Some(opaque(SIGNATURE)?.to_owned()).filter(|it| !it.is_empty());
        if signature.is_none() && !family.takes_unsigned_reasoning {
            return None;
        }
        let block = ReasoningTextBlock::builder().text(&reasoning.text).set_signature(signature);
        block.build().map(ReasoningContentBlock::ReasoningText)
    };
    Some(block.map(ContentBlock::ReasoningContent))
}

fn call(call: &RequestCall) -> Built<ContentBlock> {
    let block = ToolUseBlock::builder().tool_use_id(&call.id).name(&call.name);
    block.input(object(&call.arguments)).build().map(ContentBlock::ToolUse)
}

fn result(result: &RequestResult, family: Family) -> Built<ContentBlock> {
    let mut block = ToolResultBlock::builder().tool_use_id(&result.call_id);
    for part in &result.content {
        block = block.content(match part {
            Content::Text(text) => ToolResultContentBlock::Text(text.clone()),
            Content::Image(picture) if family.rich_results => {
                ToolResultContentBlock::Image(image(picture)?)
            }
            Content::Image(_) | Content::Document(_) => {
                ToolResultContentBlock::Text("[An image, which tools cannot show you.]".to_owned())
            }
        });
    }
    let status = (result.is_error && family.rich_results).then_some(ToolResultStatus::Error);
    block.set_status(status).build().map(ContentBlock::ToolResult)
}

pub(super) fn smithy(value: &Value) -> Smithy {
    match value {
        Value::Null => Smithy::Null,
        Value::Bool(flag) => Smithy::Bool(*flag),
        Value::Number(number) => (number.as_u64().map(Number::PosInt))
            .or(number.as_i64().map(Number::NegInt))
            .or(number.as_f64().map(Number::Float))
            .map_or(Smithy::Null, Smithy::Number),
        Value::String(text) => Smithy::String(text.clone()),
        Value::Array(items) => Smithy::Array(items.iter().map(smithy).collect()),
        Value::Object(members) => object(members),
    }
}

fn object(members: &Map<String, Value>) -> Smithy {
    Smithy::Object(members.iter().map(|(key, value)| (key.clone(), smithy(value))).collect())
}
