//! The last step before text leaves: breaks up whatever a platform could take for a mention, even
//! in code, where nothing can be escaped.

pub(super) const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// What follows `<` in a mention. Other tags are left alone, so that code can be copied.
const TAGS: [&str; 8] =
    ["!channel", "!everyone", "!group", "!here", "!subteam", "@", "#", "qqbot-"];
/// What follows `@` where a platform reads bare words.
const WORDS: [&str; 6] = ["channel", "everyone", "here", "_all", "all", "room"];
/// The same in Chinese, which has no spaces to mark where a word ends.
const CHINESE_WORDS: [&str; 2] = ["所有人", "全体成员"];

pub(super) fn defuse(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        let pings = match c {
            '<' => TAGS.iter().any(|tag| after(rest, tag).is_some()) || starts_word(rest, "at"),
            '@' if CHINESE_WORDS.iter().any(|word| rest.starts_with(word)) => true,
            // After a letter or a slash it is part of an address.
            '@' if out.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/') => false,
            '@' => WORDS.iter().any(|word| starts_word(rest, word)),
            _ => false,
        };
        out.push(c);
        out.extend(pings.then_some(ZERO_WIDTH_SPACE));
    }
    out
}

fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn starts_word(text: &str, word: &str) -> bool {
    after(text, word).is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric()))
}
