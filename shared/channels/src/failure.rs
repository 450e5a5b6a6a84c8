//! A failed call, with the platform's own code for it, by which an adapter decides what to try next.

use dormouse_core::ports::SendError;

use crate::markdown::literal;

#[derive(Debug)]
pub struct Failure {
    pub code: Option<i64>,
    pub error: SendError,
}

impl Failure {
    pub fn is(&self, codes: &[i64]) -> bool {
        self.code.is_some_and(|code| codes.contains(&code))
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self.error, SendError::Refused(_))
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Self {
        Self { code: None, error }
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// What the person reads in place of a file that the platform would not take, as Markdown.
pub(crate) fn in_place_of_file(name: &str, reason: &str) -> String {
    tracing::warn!(reason, "a file was not sent");
    literal(&format!("I could not send {name}. {reason}"))
}
