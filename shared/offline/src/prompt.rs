//! The chat template, built from token ids so that no text can pass for a control token.

use dormouse_core::ports::{Content, ModelRequest, RequestMessage};
use tokenizers::{Result, Tokenizer};

/// A role and what it said.
pub(crate) type Turn = (&'static str, String);

pub(crate) struct Template {
    pub tokenizer: Tokenizer,
    start: u32,
    end: u32,
}

impl Template {
    pub(crate) fn new(tokenizer_json: &[u8]) -> Result<Self> {
        let mut tokenizer = Tokenizer::from_bytes(tokenizer_json)?;
        // Despite its name, this makes the text of a special token encode as ordinary text.
        tokenizer.set_encode_special_tokens(true);
        let id = |token| tokenizer.token_to_id(token).ok_or("the tokenizer has no chat tokens");
        Ok(Self { start: id("<|im_start|>")?, end: id("<|im_end|>")?, tokenizer })
    }

    /// `turns`, then the opening of the assistant's.
    pub(crate) fn encode(&self, turns: &[Turn]) -> Result<Vec<u32>> {
        let plain = |text: &str| -> Result<Vec<u32>> {
            Ok(self.tokenizer.encode_fast(text, false)?.get_ids().to_vec())
        };
        let opening =
            |role| plain(&format!("{role}\n")).map(|ids| [vec![self.start], ids].concat());
        let mut tokens = Vec::new();
        for (role, text) in turns {
            tokens.extend([opening(*role)?, plain(text)?, vec![self.end], plain("\n")?].concat());
        }
        tokens.extend(opening("assistant")?);
        Ok(tokens)
    }

    /// Any control token ends the reply: after one, the model would speak for someone else.
    pub(crate) fn is_control(&self, token: u32) -> bool {
        self.tokenizer.get_added_vocabulary().get_added_tokens_decoder().contains_key(&token)
    }
}

/// A tiny model is sent no images, calls or results.
pub(crate) fn turns(request: &ModelRequest) -> Vec<Turn> {
    let said = request.messages.iter().filter_map(|message| match message {
        RequestMessage::User(parts) => {
            let texts = parts.iter().filter_map(|part| match part {
                Content::Text(text) => Some(text.as_str()),
                Content::Image(_) | Content::Document(_) => None,
            });
            Some(("user", texts.collect::<Vec<_>>().join("\n")))
        }
        RequestMessage::Assistant { text, .. } => Some(("assistant", text.clone()?)),
        RequestMessage::ToolResults(_) => None,
    });
    let system = ("system", request.system.clone());
    [system].into_iter().chain(said).filter(|(_, text)| !text.is_empty()).collect()
}
