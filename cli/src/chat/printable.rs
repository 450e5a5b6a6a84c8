//! Keeps a model's text from steering the terminal.

/// `text` without control sequences, control characters other than newline and tab, or the
/// overrides that make text read in another order than it is stored.
pub(crate) fn printable(text: &str) -> String {
    let mut parts = text.split('\x1b');
    let first = parts.next().into_iter();
    let kept = |c: &char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        matches!(c, '\n' | '\t') || !(c.is_control() || reorders)
    };
    first.chain(parts.map(after_sequence)).flat_map(str::chars).filter(kept).collect()
}

/// Skips the sequence that an escape character began. It is harmless by now, but unsightly.
fn after_sequence(text: &str) -> &str {
    if let Some(control) = text.strip_prefix('[') {
        let end = control.trim_start_matches(|c| matches!(c, ' '..='?'));
        end.strip_prefix(|c| matches!(c, '@'..='~')).unwrap_or(end)
    } else if text.starts_with([']', 'P', '_']) {
        // A string that is never ended takes only its own line with it.
        text.trim_start_matches(|c| !matches!(c, '\x07' | '\n'))
    } else {
        text.strip_prefix('\\').unwrap_or(text)
    }
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn sequences_go_and_text_stays() {
        for (text, expected) in [
            ("\x1b[1;31mred\x1b[0m\x1b[?25l 日\t😀\r\n", "red 日\t😀\n"),
            ("a\x1b]0;title\x07b\x1b]8;;https://example.com\x1b\\c", "abc"),
            ("a\x1b]never ended\nb", "a\nb"),
            ("a\u{9b}\x08\0\u{202e}b\x1b", "ab"),
        ] {
            assert_eq!(printable(text), expected);
        }
    }
}
