//! What one check found.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use crate::chat::printable::printable;

/// Under it go the further lines of a finding.
const INDENT: &str = "\n      ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Ok,
    /// It works, but probably not as its owner wants.
    Warn,
    Fail,
    /// It was not checked.
    Skip,
}

pub(super) struct Finding {
    pub verdict: Verdict,
    /// A check's name, and for a channel or a server a dot and its own.
    subject: String,
    detail: String,
    remedy: Option<String>,
}

/// What findings are about.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a>(pub &'a str);

impl Subject<'_> {
    pub(super) fn ok(self, detail: impl Display) -> Finding {
        self.finding(Verdict::Ok, detail, None)
    }

    pub(super) fn skip(self, why: impl Display) -> Finding {
        self.finding(Verdict::Skip, why, None)
    }

    pub(super) fn warn(self, detail: impl Display, remedy: impl Display) -> Finding {
        self.finding(Verdict::Warn, detail, Some(remedy.to_string()))
    }

    pub(super) fn fail(self, detail: impl Display, remedy: impl Display) -> Finding {
        self.finding(Verdict::Fail, detail, Some(remedy.to_string()))
    }

    fn finding(self, verdict: Verdict, detail: impl Display, remedy: Option<String>) -> Finding {
        Finding { verdict, subject: self.0.to_owned(), detail: detail.to_string(), remedy }
    }
}

impl Verdict {
    fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Fail => "fail",
            Self::Skip => "skip",
        }
    }
}

impl Finding {
    pub(super) fn json(&self) -> Value {
        let Self { verdict, subject, detail, remedy } = self;
        json!({ "check": subject, "status": verdict.name(), "detail": detail, "remedy": remedy })
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.verdict {
            Verdict::Fail => "FAIL",
            other => other.name(),
        };
        let remedy = self.remedy.as_ref().map(|remedy| format!("\n-> {remedy}"));
        // A detail may quote a platform or a server.
        let text = format!("{}: {}{}", self.subject, self.detail, remedy.unwrap_or_default());
        write!(f, "{status:4}  {}", printable(&text).replace('\n', INDENT))
    }
}
