//! Times, as the formats write them.

use std::time::Instant;

use jiff::Timestamp;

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
