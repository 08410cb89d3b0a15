//! When records stop holding.

use jiff::{SignedDuration, Timestamp};

use crate::clock;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// To the millisecond, so that records sort in the order in which they were made.
pub(crate) fn format(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// Whether `now` is past `until`. A bare date lasts to its end, in UTC.
pub(crate) fn has_passed(until: Option<&str>, now: Timestamp) -> bool {
    let end =
        |text: &str| clock::parse(text)?.checked_add(if text.len() <= 10 { DAY } else { SignedDuration::ZERO }).ok();
    until.and_then(end).is_some_and(|end| now >= end)
}

/// Whether `now` has reached `time`.
pub(crate) fn has_come(time: Option<&str>, now: Timestamp) -> bool {
    time.and_then(clock::parse).is_some_and(|time| now >= time)
}

/// A date or time as it is, or the date that a number of days such as `90d` comes to.
pub(crate) fn resolve(text: &str, now: Timestamp) -> Option<String> {
    match text.strip_suffix('d').and_then(|days| days.parse().ok()) {
        Some(days) => Some(now.checked_add(DAY.checked_mul(days)?).ok()?.strftime("%Y-%m-%d").to_string()),
        None => clock::parse(text).map(|_| text.to_owned()),
    }
}
