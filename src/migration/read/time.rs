//! Times in the formats of other systems.

use jiff::Timestamp;

use crate::clock;

/// Reads ISO 8601, Unix time, or the form of e-mail and HTTP.
pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    unix(text).or_else(|| clock::parse(text)).or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()))
}

/// A time in ISO 8601. One that already is, or that is no time, stays as it is.
pub(crate) fn in_iso(text: String) -> String {
    match parse(&text) {
        Some(time) if clock::parse(&text) != Some(time) => time.to_string(),
        _ => text,
    }
}

/// Seconds from 1973 to 9999, or else milli-, micro- or nanoseconds from 1978 to 2286. The size tells
/// the unit, since these ranges do not meet. A smaller number is a year, a date or a duration.
fn unix(text: &str) -> Option<Timestamp> {
    let number: f64 = text.parse().ok()?;
    let microseconds = match number {
        1e8..2.535e11 => number * 1e6,
        2.535e11..1e13 => number * 1e3,
        2.535e14..1e16 => number,
        2.535e17..1e19 => number / 1e3,
        _ => return None,
    };
    Timestamp::from_microsecond(microseconds.round() as i64).ok()
}
