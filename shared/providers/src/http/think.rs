//! Many models begin their text with `<think>reasoning</think>`, or the like. Later tags are just text.

use dormouse_core::ports::Delta;

const TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];

#[derive(Default)]
pub(super) struct Think {
    place: Place,
    /// What may yet turn out to be a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    /// Until this tag.
    Thought(&'static str),
    AfterThought,
    Answer,
}

impl Think {
    /// Blank space before the answer is dropped.
    pub(super) fn feed(&mut self, text: &str, emit: &mut impl FnMut(Delta<'_>)) {
        let text = std::mem::take(&mut self.held) + text;
        let mut rest = text.as_str();
        if self.place == Place::Start {
            rest = rest.trim_start();
            let opened =
                TAGS.iter().find_map(|(open, close)| Some((rest.strip_prefix(open)?, close)));
            if let Some((thought, close)) = opened {
                (self.place, rest) = (Place::Thought(close), thought);
            } else if TAGS.iter().any(|(open, _)| open.starts_with(rest)) {
                return self.held.push_str(rest);
            } else {
                self.place = Place::Answer;
            }
        }
        if let Place::Thought(close) = self.place {
            let Some((thought, answer)) = rest.split_once(close) else {
                let tag = rest.rfind('<').map(|start| rest.split_at(start));
                let (thought, tag) =
                    tag.filter(|(_, tag)| close.starts_with(tag)).unwrap_or((rest, ""));
                self.held.push_str(tag);
                return emit(Delta::Reasoning(thought));
            };
            emit(Delta::Reasoning(thought));
            (self.place, rest) = (Place::AfterThought, answer);
        }
        if self.place == Place::AfterThought {
            rest = rest.trim_start();
        }
        if !rest.is_empty() {
            self.place = Place::Answer;
            emit(Delta::Text(rest));
        }
    }

    pub(super) fn finish(self, emit: &mut impl FnMut(Delta<'_>)) {
        let in_thought = matches!(self.place, Place::Thought(_));
        emit(if in_thought { Delta::Reasoning(&self.held) } else { Delta::Text(&self.held) });
    }
}
