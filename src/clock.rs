//! Times, as the formats write them.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

/// As in a record: `2026-01-02T10:19:14Z`.
pub(crate) fn record_time() -> String {
    format!("{:.0}", Timestamp::now())
}

/// As in a manifest: `2026-01-02T10:19:14.177813+00:00`.
pub(crate) fn manifest_time() -> String {
    in_manifest(Timestamp::now())
}

pub(crate) fn in_manifest(time: Timestamp) -> String {
    format!("{:.6}", time.display_with_offset(jiff::tz::Offset::UTC))
}

/// Reads an ISO 8601 date or time. One without a zone is in UTC, as SQLite takes it.
pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    // A bare date has no offset, and failing to find one is slow.
    if text.len() <= 10 { in_utc() } else { text.parse().ok().or_else(in_utc) }
}

/// As in a report: to two decimals.
pub(crate) fn milliseconds_since(started: Instant) -> f64 {
    (started.elapsed().as_secs_f64() * 1e5).round() / 100.0
}

/// When a memory expires. Its TTL counts from its creation, in whole seconds. `None` if it never does.
pub(crate) fn expiry(created_at: &str, ttl_seconds: Option<i64>) -> Option<Timestamp> {
    let end = ttl_seconds?.saturating_add(parse(created_at)?.as_second());
    Timestamp::from_second(end.max(Timestamp::MIN.as_second())).ok()
}

pub(crate) fn has_expired(created_at: &str, ttl_seconds: Option<i64>) -> bool {
    expiry(created_at, ttl_seconds).is_some_and(|end| end <= Timestamp::now())
}

/// Reads a time that a user typed: a date, an ISO 8601 time, or days before now such as `7d`.
/// With `is_end` it is the first second after it, so that a date takes in its whole day.
pub(crate) fn bound(text: &str, is_end: bool) -> crate::Result<i64> {
    let (text, day) = (text.trim(), SignedDuration::from_hours(24));
    let days_ago = || Timestamp::now().checked_sub(day.checked_mul(text.strip_suffix('d')?.parse().ok()?)?).ok();
    let length = if text.len() <= "YYYY-MM-DD".len() { day.as_secs() } else { 1 };
    let time = parse_typed(text).map(|time| time.as_second() + if is_end { length } else { 0 });
    let unreadable = || {
        let text = crate::finding::excerpt(text);
        crate::Error::usage(format!("{text:?} is no date such as 2027-03-31, ISO 8601 time, or days such as 7d"))
    };
    time.or_else(|| days_ago().map(Timestamp::as_second)).ok_or_else(unreadable)
}

/// [`parse`] for a time that may have come through a URL, where a plus sign that was not escaped arrives as a space.
pub(crate) fn parse_typed(text: &str) -> Option<Timestamp> {
    parse(text).or_else(|| parse(&text.rsplit_once(' ').map(|(time, zone)| format!("{time}+{zone}"))?))
}

/// Reads a length of time such as `26h`, `2 weeks` or `3 days ago`. A day has 24 hours.
pub(crate) fn duration(text: &str) -> Option<SignedDuration> {
    let span: jiff::Span = text.trim().parse().ok()?;
    span.abs().to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()
}
