//! The dates of a table.

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::Offset;

use crate::migration::read::time;

/// Those with one reading. `01/02/2026` has two.
const DATES: [&str; 7] = ["%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const TIMES: [&str; 5] = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"];

/// `format` is the user's, which need not have the time of day. A time without a zone is in UTC.
pub(super) fn parse(text: &str, format: Option<&str>) -> Option<Timestamp> {
    let by_format = |date: &str| {
        let parsed = TIMES.iter().find_map(|time| strtime::parse(format!("{date}{time}"), text).ok())?;
        // `%Y` would take the 26 of `1/2/26` for the year 26.
        let civil = parsed.to_datetime().ok().filter(|civil| civil.year() >= 1000)?;
        parsed.offset().unwrap_or(Offset::UTC).to_timestamp(civil).ok()
    };
    format.and_then(by_format).or_else(|| time::parse(text)).or_else(|| DATES.into_iter().find_map(by_format))
}
