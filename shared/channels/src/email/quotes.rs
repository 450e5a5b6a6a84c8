//! Telling what a person wrote from what their mail program added. In doubt, text is kept.

/// Between rules of dashes, before a copy of the earlier mail that has no `>` marks.
const ORIGINALS: [&str; 7] = [
    "original message",
    "original",
    "replied message",
    "原始邮件",
    "原始郵件",
    "邮件原件",
    "回复的原邮件",
];
const FORWARDS: [&str; 7] = [
    "forwarded message",
    "begin forwarded message",
    "转发的邮件",
    "转发邮件信息",
    "转发的原邮件",
    "下面是被转发的邮件",
    "轉寄的郵件",
];
const FROM: [&str; 3] = ["from", "发件人", "寄件者"];
const SENT: [&str; 8] =
    ["sent", "date", "发送时间", "发送日期", "已发送", "日期", "时间", "寄件日期"];
const WROTE: [&str; 3] = ["wrote", "写道", "寫道"];
const DEVICES: [&str; 8] = [
    "sent from my ",
    "sent from outlook",
    "sent from mail for",
    "get outlook for ",
    "获取outlook for",
    "获取 outlook for",
    "发自我的",
    "從我的iphone傳送",
];
/// Without its space, it is a rule that the person typed.
pub(super) const SIGNATURE_MARK: &str = "-- ";
const MAX_SIGNATURE_LINES: usize = 10;
/// Programs wrap "On Monday, Ada <ada@example.com> wrote:".
const MAX_ATTRIBUTION_LINES: usize = 3;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Trimmed {
    pub written: String,
    /// The earlier mail that was taken out, less one level of `>`.
    pub quoted: String,
    /// The person wrote below it, so they may mean just those words.
    pub is_answered_below: bool,
}

/// Only a reply quotes an earlier mail. In any other, such text is what its sender pasted.
pub(super) fn trim(text: &str, is_reply: bool) -> Trimmed {
    let mut lines: Vec<&str> = text.lines().collect();
    let forward = lines.iter().position(|line| is_heading(line, &FORWARDS));
    let opening = (0..lines.len()).filter(|_| is_reply).find_map(|at| opening(&lines, at));
    let opening = opening.filter(|(at, _)| forward.is_none_or(|forward| *at < forward));
    let mut trimmed = Trimmed::default();
    if let Some((start, length)) = opening {
        let mut rest = lines.split_off(start);
        let attribution = Vec::from_iter(rest.drain(..length));
        let marked = rest.iter().take_while(|line| is_quoted(line) || is_blank(line)).count();
        let is_marked = length > 0 && rest.iter().take(marked).any(|line| is_quoted(line));
        let mut below = rest.split_off(if is_marked { marked } else { rest.len() });
        drop_signature(&mut below);
        if below.iter().any(|line| is_quoted(line)) {
            // Answers between the quotes make no sense without them.
            while below.pop_if(|line| is_quoted(line) || is_blank(line)).is_some() {}
            lines.extend(rest);
        } else {
            let unmarked = rest.iter().map(|line| line.strip_prefix('>').unwrap_or(line).trim());
            trimmed.quoted = join(attribution.into_iter().chain(unmarked));
            trimmed.is_answered_below = !below.is_empty();
            while lines.pop_if(|line| is_blank(line) || is_rule(line)).is_some() {}
            drop_signature(&mut lines);
            lines.push("");
        }
        lines.extend(below);
    } else if forward.is_none() {
        drop_signature(&mut lines);
    }
    Trimmed { written: join(lines), ..trimmed }
}

fn join<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(lines.into_iter().map(str::trim_end)).join("\n").trim().to_owned()
}

/// If the earlier mail begins here: `at`, and how many lines say who wrote it.
fn opening(lines: &[&str], at: usize) -> Option<(usize, usize)> {
    let from_here = lines.get(at..)?;
    let first = from_here.first().filter(|line| !is_blank(line) && !is_quoted(line))?;
    let is_header_block =
        is_field(first, &FROM) && from_here.iter().take(8).any(|line| is_field(line, &SENT));
    if is_header_block || (first.contains("--") && is_heading(first, &ORIGINALS)) {
        return Some((at, 0));
    }
    // Only a known beginning may run over lines, lest the person's own last line be taken along.
    let most = if first.starts_with("On ") || first.starts_with("在 ") {
        MAX_ATTRIBUTION_LINES
    } else {
        1
    };
    let mut words = String::new();
    for (index, line) in from_here.iter().take(most).enumerate() {
        if is_blank(line) || is_quoted(line) || (index > 0 && line.starts_with("On ")) {
            break;
        }
        words.push_str(line.trim_end());
        let Some(words) = words.strip_suffix([':', '：']) else { continue };
        let next = from_here.iter().skip(index + 1).take(4).find(|line| !is_blank(line));
        let signs = [
            WROTE.iter().any(|verb| words.trim_end().ends_with(verb)),
            words.contains('@'),
            next.is_some_and(|line| is_quoted(line)),
        ];
        let is_dated = words.contains(|c: char| c.is_ascii_digit());
        if is_dated && signs.into_iter().filter(|sign| *sign).count() >= 2 {
            return Some((at, index + 1));
        }
    }
    // Gmail in Chinese starts with the name, and may wrap inside the address or the date.
    let second = from_here.get(1).filter(|line| line.trim_end().ends_with("写道："))?;
    let is_wrapped = first.contains('<') && first.contains('@') && !second.contains('@');
    is_wrapped.then_some((at, 2))
}

fn drop_signature(lines: &mut Vec<&str>) {
    let drop_blanks = |lines: &mut Vec<&str>| while lines.pop_if(|it| is_blank(it)).is_some() {};
    drop_blanks(lines);
    let delimiter = lines.iter().rposition(|line| line.replace('\u{a0}', " ") == SIGNATURE_MARK);
    if let Some(at) = delimiter.filter(|at| lines.len() - at <= MAX_SIGNATURE_LINES + 1) {
        lines.truncate(at);
    }
    drop_blanks(lines);
    let names_a_device = |line: &str| {
        let line = line.trim().to_lowercase();
        let is_short = line.split(['(', '<']).next().unwrap_or_default().chars().count() <= 40;
        is_short && DEVICES.iter().any(|start| line.starts_with(start))
    };
    lines.pop_if(|line| names_a_device(line));
    drop_blanks(lines);
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn is_quoted(line: &str) -> bool {
    line.starts_with('>')
}

fn is_rule(line: &str) -> bool {
    line.len() > 8 && line.trim().chars().all(|c| matches!(c, '_' | '-'))
}

fn is_heading(line: &str, headings: &[&str]) -> bool {
    // QQ Mail leaves HTML's spaces in its plain text.
    let line = line.replace("&nbsp;", " ").to_lowercase();
    headings.contains(&line.trim_matches(|c: char| c.is_whitespace() || "-:：".contains(c)))
}

fn is_field(line: &str, names: &[&str]) -> bool {
    let name = line.split_once([':', '：']).map(|(name, _)| name.trim_matches([' ', '*']));
    name.is_some_and(|name| names.iter().any(|known| name.eq_ignore_ascii_case(known)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What programs put under a reply. Each quotes the word `earlier`.
    const TAILS: [&str; 14] = [
        "On Mon, 5 Jan 2026 at 09:00, Bot <bot@example.com> wrote:\n\n> earlier\n>\n> > more\n",
        "On Mon, Jan 5, 2026 at 9:00 AM A Long Name <\nbot@example.com>\nwrote:\n> earlier",
        "Sent from my iPhone\n\nOn 5 Jan 2026, at 09:00, Bot wrote:\n> earlier",
        "On 1/5/26 9:00 AM, bot@example.com wrote:\n> earlier\n\n-- \nAda Lovelace\nEngines Ltd",
        "-- \nAda\n\nOn 1/5/26 9:00 AM, bot@example.com wrote:\n> earlier",
        "Am 05.01.2026 um 09:00 schrieb Bot <bot@example.com>:\n> earlier",
        "-----Original Message-----\nFrom: Bot\nSent: Monday\n\nearlier",
        "Get Outlook for iOS<https://aka.ms/o0ukef>\n________________________________\nFrom: Bot <bot@example.com>\nSent: Monday, January 5, 2026 9:00 AM\nSubject: Re: x\n\nearlier",
        "Bot <bot@example.com> 于2026年1月5日周一 09:00写道：\n\n> earlier",
        "A Long Name <bot@example.com>\n于2026年1月5日周一 09:00写道：\n\n> earlier",
        "在 2026-01-05 09:00:00，\"Bot\" <bot@example.com> 写道：\nearlier",
        "发自我的iPhone\n\n------------------&nbsp;原始邮件&nbsp;------------------\n发件人: Bot\n\nearlier",
        "---- 回复的原邮件 ----\n| 发件人 | Bot |\nearlier",
        "发件人： Bot\n发送时间： 2026-01-05 09:00\n收件人： Ada\n主题： x\nearlier",
    ];
    /// Lines of people's own that look like a program's.
    const OWN: [&str; 13] = [
        "Thanks!",
        "好的，明天见。",
        "On Monday I am away.",
        "On 5 May she wrote: no.",
        "Translate this:\n> Guten Tag",
        "From: Paris",
        "Here are the 3 steps:",
        "Write to ada@example.com at 9:",
        "Original",
        "a -- b",
        "To buy\n--\nmilk",
        "    indented 😀\nend",
        "Sent from my office, the parcel should arrive by Friday at the latest.",
    ];

    #[test]
    fn whatever_was_written_stays_and_whatever_was_added_goes() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let own = (0..dice.usize(1..4)).map(|_| dice.choice(OWN).unwrap());
            let own = format!("Hello\n{}", Vec::from_iter(own).join("\n\n"));
            let tail = dice.choice(TAILS).unwrap();
            // With a header block straight after it, this is the block's first line.
            if own.contains("From: Paris") && (tail.contains("Sent:") || tail.contains("发送时间"))
            {
                continue;
            }
            let trimmed = trim(&format!("{own}\n\n{tail}"), true);
            assert_eq!(trimmed.written, own, "{tail}");
            assert!(trimmed.quoted.contains("earlier") && !trimmed.is_answered_below, "{tail}");
            assert_eq!(trim(&own, dice.bool()).written, own);
        }
    }

    #[test]
    fn any_text_gives_only_its_own_lines_in_order() {
        let mut dice = fastrand::Rng::with_seed(2);
        let all = TAILS.iter().chain(&OWN).chain(&FORWARDS).flat_map(|text| text.lines());
        let all = Vec::from_iter(all);
        for _ in 0..3000 {
            let lines = Vec::from_iter((0..dice.usize(..14)).map(|_| *dice.choice(&all).unwrap()));
            let written = trim(&lines.join("\n"), dice.bool()).written;
            let mut given = lines.iter();
            let mut kept = written.lines().filter(|line| !is_blank(line));
            assert!(kept.all(|line| given.any(|it| it.trim() == line.trim())), "{lines:?}");
        }
    }

    #[test]
    fn a_forward_is_kept_whole() {
        for heading in ["---------- Forwarded message ---------", "-------- 转发邮件信息 --------"]
        {
            let text = format!("See below\n\n{heading}\nFrom: Cy\nDate: Monday\n\n{}", TAILS[3]);
            assert_eq!(trim(&text, true).written, text.replace("-- \n", "--\n"));
        }
        let pasted = format!("See below\n\n{}", TAILS[6]);
        assert_eq!(trim(&pasted, false).written, pasted);
    }

    #[test]
    fn answers_below_and_between_quotes_are_kept() {
        let opening = "On 5 Jan 2026, Bot wrote:\n> Tea?\n\nYes.\n";
        let below = trim(opening, true);
        assert_eq!((&*below.written, below.is_answered_below), ("Yes.", true));
        assert!(below.quoted.ends_with("\nTea?"));

        let between = trim(&format!("{opening}\n> Milk?\nNo.\n\n> Bye\n"), true);
        assert_eq!(between.written, "> Tea?\n\nYes.\n\n> Milk?\nNo.");
    }
}
