//! The loaded model, and greedy generation with it. Everything here blocks.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};
use candle_transformers::utils::apply_repeat_penalty;
use dormouse_core::ports::{ModelReply, StopReason, Usage};
use tokenizers::Result;
use tokio::sync::mpsc::UnboundedSender;

use crate::checkpoint::Contents;
use crate::prompt::Template;

/// A long prompt is read in steps, so that a cancelled call stops soon.
const READ_STEP: usize = 128;
const REPEAT_PENALTY: f32 = 1.1;
const PENALTY_WINDOW: usize = 64;
/// A run of this many tokens, written for the third time, is a loop.
const LOOP_TOKENS: usize = 16;

pub(crate) struct Engine {
    pub template: Template,
    model: Llama,
    blank: Cache,
    /// The last prompt and the state after it. A chat's next prompt begins with it.
    pub last_read: Option<(Vec<u32>, Cache)>,
}

impl Engine {
    pub(crate) fn load(Contents { config, tokenizer, weights }: Contents) -> Result<Self> {
        let config: LlamaConfig = serde_json::from_slice(&config)?;
        let config = config.into_config(false);
        let template = Template::new(&tokenizer)?;
        let weights = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)?;
        Ok(Self {
            template,
            model: Llama::load(weights, &config)?,
            blank: Cache::new(true, DType::F32, &config, &Device::Cpu)?,
            last_read: None,
        })
    }

    /// Sends whole characters to `out`, and fails as soon as nobody listens.
    pub(crate) fn generate(
        &mut self,
        prompt: &[u32],
        max_tokens: usize,
        out: &UnboundedSender<String>,
    ) -> Result<ModelReply> {
        let (known, mut cache) = match &self.last_read {
            Some((read, cache)) if read.len() < prompt.len() && prompt.starts_with(read) => {
                (read.len(), cache.clone())
            }
            _ => (0, self.blank.clone()),
        };
        let mut position = known;
        let mut step = |tokens: &[u32], cache: &mut Cache| -> Result<Tensor> {
            if out.is_closed() {
                return Err("the call was cancelled".into());
            }
            let input = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
            let logits = self.model.forward(&input, position, cache)?.squeeze(0)?;
            position += tokens.len();
            Ok(logits)
        };

        let mut logits = None;
        for tokens in prompt.split_at(known).1.chunks(READ_STEP) {
            logits = Some(step(tokens, &mut cache)?);
        }
        let mut logits = logits.ok_or("the prompt is empty")?;
        self.last_read = Some((prompt.to_vec(), cache.clone()));

        let mut decoder = self.template.tokenizer.decode_stream(true);
        let (mut written, mut text) = (Vec::new(), String::new());
        let stop = loop {
            let recent = written.rchunks(PENALTY_WINDOW).next().unwrap_or_default();
            let token = apply_repeat_penalty(&logits, REPEAT_PENALTY, recent)?.argmax(0)?;
            let token = token.to_scalar::<u32>()?;
            // A loop is not a length stop, which the runner would ask to continue.
            if self.template.is_control(token) || is_looping(&written) {
                break StopReason::Finished;
            }
            written.push(token);
            if let Some(piece) = decoder.step(token)? {
                text.push_str(&piece);
                out.send(piece)?;
            }
            if written.len() >= max_tokens {
                break StopReason::Length;
            }
            logits = step(&[token], &mut cache)?;
        };
        let usage = Usage {
            input: (prompt.len() - known) as u64,
            output: written.len() as u64,
            cache_read: known as u64,
            cache_write: 0,
        };
        Ok(ModelReply { text, stop, usage, ..ModelReply::default() })
    }
}

fn is_looping(tokens: &[u32]) -> bool {
    let mut runs = tokens.windows(LOOP_TOKENS);
    runs.next_back().is_some_and(|last| runs.filter(|run| *run == last).count() >= 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_third_round_of_the_same_words_is_a_loop() {
        let rounds = |period: u32, length| (0..period).cycle().take(length).collect::<Vec<_>>();
        assert!(!is_looping(&rounds(1, 10)));
        assert!(is_looping(&rounds(1, 18)));
        assert!(!is_looping(&rounds(40, 80)));
        assert!(is_looping(&rounds(40, 96)));
        assert!(!is_looping(&rounds(500, 500)));
    }
}
