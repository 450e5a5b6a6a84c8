//! `after` and `before`.

use std::ops::RangeInclusive;

use dormouse_core::ports::ToolError;
use dormouse_core::text;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Both ends are included. A blank one is open, since models fill in every parameter.
pub(crate) fn between(
    after: &str,
    before: &str,
    zone: &TimeZone,
) -> Result<RangeInclusive<Timestamp>, ToolError> {
    let bound = |name: &str, written: &str| match written.trim() {
        "" => Ok(Timestamp::MIN..=Timestamp::MAX),
        written => period(written, zone).ok_or_else(|| {
            let written = text::one_line(written, 40);
            ToolError(format!("`{name}` is \"{written}\", which is no date. Write YYYY-MM-DD."))
        }),
    };
    let within = *bound("after", after)?.start()..=*bound("before", before)?.end();
    if within.is_empty() {
        return Err(ToolError("`after` is later than `before`, so nothing could match.".into()));
    }
    Ok(within)
}

/// A day, a month or a moment. The year comes first: other orders are ambiguous.
fn period(written: &str, zone: &TimeZone) -> Option<RangeInclusive<Timestamp>> {
    let start = |time: DateTime| zone.to_timestamp(time).ok();
    if written.contains(':') {
        let moment = written.parse().ok().or_else(|| start(written.parse().ok()?))?;
        return Some(moment..=moment);
    }
    let parts = Vec::from_iter(written.split_terminator(['-', '/', '.', '年', '月', '日']));
    let (year, month, day) = match parts.as_slice() {
        [year, month] if year.len() == 4 => (year, month, None),
        [year, month, day] if year.len() == 4 => (year, month, Some(day.parse().ok()?)),
        _ => return None,
    };
    let first = Date::new(year.parse().ok()?, month.parse().ok()?, day.unwrap_or(1)).ok()?;
    let last = if day.is_some() { first } else { first.last_of_month() };
    // A far year such as 9999 stands for no limit.
    let next = last.tomorrow().ok().and_then(|day| start(day.into())).unwrap_or(Timestamp::MAX);
    let end = next.checked_sub(SignedDuration::from_secs(1)).ok()?;
    Some(start(first.into()).unwrap_or(end)..=end)
}
