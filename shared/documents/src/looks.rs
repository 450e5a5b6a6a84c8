//! The looks that change what text means. Without them a power would join its base, and an old
//! price pass for the new.

/// What goes before and after struck-out text.
pub(crate) const STRUCK: [&str; 2] = ["(struck out: ", ")"];

/// Whether raised text takes a `^`. That of `1st` does not.
pub(crate) fn is_power(raised: &str) -> bool {
    raised.starts_with(|c: char| c.is_ascii_digit() || "+-−–".contains(c))
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Look {
    pub raised: bool,
    pub struck: bool,
}

/// A paragraph's text. Editors break it anywhere, so neighbours with one look are joined.
#[derive(Default)]
pub(crate) struct Runs(Vec<(Look, String)>);

impl Runs {
    pub(crate) fn push(&mut self, look: Look, text: &str) {
        match self.0.last_mut() {
            Some((last, so_far)) if *last == look => so_far.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push((look, text.to_owned())),
        }
    }

    pub(crate) fn spelt_out(&self) -> String {
        let stretch = |runs: &[(Look, String)]| {
            let pieces = runs.iter().flat_map(|(look, text)| {
                [if look.raised && is_power(text) { "^" } else { "" }, text.as_str()]
            });
            let text: String = pieces.collect();
            let ([open, close], words) = (STRUCK, text.trim());
            if runs.iter().all(|(look, _)| look.struck) && !words.is_empty() {
                text.replacen(words, &format!("{open}{words}{close}"), 1)
            } else {
                text
            }
        };
        self.0.chunk_by(|one, next| one.0.struck == next.0.struck).map(stretch).collect()
    }
}
