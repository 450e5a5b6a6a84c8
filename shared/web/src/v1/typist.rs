//! A turn's text, for a stream that can take nothing back.

use std::mem::take;

use dormouse_core::ports::TurnEvent;

/// What it has typed always ends with the answer. Remarks before tool calls, and a beginning that
/// the model gave up, are left standing as paragraphs before it.
#[derive(Default)]
pub(super) struct Typist {
    /// The model's present reply.
    written: String,
    /// As much of it, or of an earlier try, as has gone out.
    typed: String,
    needs_gap: bool,
}

impl Typist {
    /// Each method returns what to add to the stream.
    pub(super) fn hear(&mut self, event: &TurnEvent) -> String {
        match event {
            TurnEvent::Text(more) => self.written.push_str(more),
            TurnEvent::Restart => self.written.clear(),
            TurnEvent::ToolStarted { .. } => {
                self.written.clear();
                self.end_paragraph();
            }
            TurnEvent::Reasoning(_) | TurnEvent::ToolFinished { .. } => {}
        }
        self.catch_up()
    }

    pub(super) fn finish(&mut self, answer: &str) -> String {
        if !answer.starts_with(&self.typed) {
            self.end_paragraph();
        }
        answer.clone_into(&mut self.written);
        self.catch_up()
    }

    fn end_paragraph(&mut self) {
        self.needs_gap |= !take(&mut self.typed).is_empty();
    }

    /// It trims as the finished answer is trimmed, so white space waits for what follows it.
    fn catch_up(&mut self) -> String {
        let text = self.written.trim_start_matches('\n').trim_end();
        if self.typed.starts_with(text) {
            return String::new();
        }
        let rest = text.strip_prefix(&self.typed);
        let gap = if take(&mut self.needs_gap) || rest.is_none() { "\n\n" } else { "" };
        let more = format!("{gap}{}", rest.unwrap_or(text));
        text.clone_into(&mut self.typed);
        more
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(events: &[TurnEvent], answer: &str) -> String {
        let mut typist = Typist::default();
        String::from_iter(events.iter().map(|event| typist.hear(event))) + &typist.finish(answer)
    }

    fn text(text: &str) -> TurnEvent {
        TurnEvent::Text(text.to_owned())
    }

    fn tool() -> TurnEvent {
        TurnEvent::ToolStarted { summary: String::new() }
    }

    #[test]
    fn a_retry_repeats_nothing_that_it_can_help() {
        assert_eq!(
            typed(
                &[text("It is"), TurnEvent::Restart, text("It"), text(" is late")],
                "It is late."
            ),
            "It is late."
        );
        assert_eq!(
            typed(&[text("It is"), TurnEvent::Restart, text("Late")], "Late"),
            "It is\n\nLate"
        );
        assert_eq!(
            typed(&[text("I'll look. "), tool(), tool(), text("\nYes")], "Yes."),
            "I'll look.\n\nYes."
        );
        assert_eq!(typed(&[tool()], "Yes."), "Yes.");
    }

    #[test]
    fn the_stream_ends_with_the_answer_and_is_the_answer_if_nothing_came_before() {
        for seed in 0..5000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let word = |dice: &mut fastrand::Rng| ["a", "é", " ", "\n", "字"][dice.usize(..5)];
            let mut events = Vec::from_iter((0..dice.usize(..6)).map(|_| match dice.u8(..4) {
                0 => tool(),
                1 => TurnEvent::Restart,
                _ => text(word(&mut dice)),
            }));
            let nothing_before = !events.iter().any(|event| matches!(event, TurnEvent::Text(_)));
            let words =
                Vec::from_iter((0..dice.usize(..6)).map(|_| word(&mut dice)).chain(["b", "\n"]));
            events.push(TurnEvent::Restart);
            // The relay may drop the last of them.
            events.extend(words.iter().take(dice.usize(..=words.len())).map(|it| text(it)));
            let answer = words.concat();
            let answer = answer.trim_start_matches('\n').trim_end();
            let typed = typed(&events, answer);
            assert!(
                if nothing_before { typed == answer } else { typed.ends_with(answer) },
                "{seed}: {typed:?}"
            );
        }
    }
}
