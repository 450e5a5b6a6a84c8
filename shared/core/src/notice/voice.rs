//! Why a voice note has no transcript.

use super::Language;
use crate::ports::ModelErrorKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum VoiceNotice {
    NoBackend,
    Unplayable,
    TooLong {
        minutes: u32,
    },
    Silent,
    BudgetSpent,
    /// Only the owner can put this right.
    Refused {
        service: String,
    },
    Failed,
}

impl VoiceNotice {
    /// `service` has been through [`super::literal`].
    pub(crate) fn of_failure(kind: ModelErrorKind, service: String) -> Self {
        match kind {
            ModelErrorKind::BudgetSpent => Self::BudgetSpent,
            ModelErrorKind::Throttled
            | ModelErrorKind::Unavailable
            | ModelErrorKind::Unreachable
            | ModelErrorKind::Overflow
            | ModelErrorKind::Invalid => Self::Failed,
            _ => Self::Refused { service },
        }
    }

    pub(super) fn text(&self, language: Language) -> String {
        let (english, chinese): (&str, &str) = match self {
            Self::NoBackend => (
                "I cannot listen to voice notes until my owner sets a model under `[transcription]`; please type instead.",
                "主人在 `[transcription]` 中设置模型后，我才能听语音；请改用文字。",
            ),
            Self::Unplayable => (
                "I cannot play that recording; Ogg, M4A, WebM, MP3, WAV and FLAC will work.",
                "我无法播放这段录音；支持 Ogg、M4A、WebM、MP3、WAV 和 FLAC。",
            ),
            Self::TooLong { minutes } => (
                &format!(
                    "I did not transcribe that recording: it is over the limit of {minutes} minutes."
                ),
                &format!("这段录音超过 {minutes} 分钟的上限，没有转写。"),
            ),
            Self::Silent => (
                "I could not make out any words in that recording; please say a little more, or type it.",
                "我没有从这段录音中听出任何话；请多说几句，或改用文字。",
            ),
            Self::BudgetSpent => (
                "I did not transcribe that recording: today's budget has no room for it.",
                "今天的预算不足，没有转写这段录音。",
            ),
            Self::Refused { service } => (
                &format!(
                    "I could not use {service} to transcribe that recording; my owner will find the reason in the log."
                ),
                &format!("无法使用 {service} 转写这段录音；主人可以在日志中查看原因。"),
            ),
            Self::Failed => (
                "I could not transcribe that recording; please send it again, or type it.",
                "无法转写这段录音；请重新发送，或改用文字。",
            ),
        };
        match language {
            Language::English => english.to_owned(),
            Language::Chinese => chinese.to_owned(),
        }
    }
}
