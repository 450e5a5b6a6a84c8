//! A script's result, as the model reads it.

use dormouse_core::ports::{ToolError, ToolOutput};

use super::draft::Saved;
use super::session::{Ending, Transcript};
use crate::web::fence;

/// A script that ran to its end is a success whatever its exit code, if its changes were saved.
pub(super) fn write(
    (transcript, ending): (Transcript, Ending),
    saved: Saved,
    max_chars: usize,
) -> Result<ToolOutput, ToolError> {
    let [stdout, stderr] =
        [&transcript.stdout, &transcript.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    // Errors are short and matter most, so a long output does not push them out.
    let stderr =
        shorten(stderr.trim_end(), max_chars.saturating_sub(stdout.len()).max(max_chars / 4));
    let stdout = shorten(stdout.trim_end(), max_chars.saturating_sub(stderr.chars().count()));
    let stderr = if stderr.is_empty() { stderr } else { format!("STDERR:\n{stderr}") };
    let mut printed = lines([stdout, stderr]);
    if transcript.fetches > 0 && !printed.is_empty() {
        printed = fence(&printed);
    }

    let is_error = ending.is_err() || !saved.failures.is_empty();
    let ending = match ending {
        Ok(code) => format!("Exit code: {code}"),
        Err(why) => format!("The script was stopped: {why}."),
    };
    let text = lines([printed, ending].into_iter().chain(saved.failures).chain(saved.notes));
    if is_error { Err(ToolError(text)) } else { Ok(ToolOutput { seen: saved.seen, ..text.into() }) }
}

fn lines(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Keeps both ends, and no control character but line breaks and tabs.
fn shorten(text: &str, max_chars: usize) -> String {
    let shown = text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t'));
    let left_out = shown.clone().count().saturating_sub(max_chars);
    if left_out == 0 {
        return shown.collect();
    }
    let start: String = shown.clone().take(max_chars / 2).collect();
    let end: String = shown.skip(max_chars / 2 + left_out).collect();
    format!("{start}\n[… {left_out} characters left out …]\n{end}")
}
