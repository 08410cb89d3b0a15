//! The month or day that a question names, such as "in May 2025" or "on 3 March".

use jiff::Timestamp;
use jiff::tz::Offset;

use super::words;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// People tell of a day for about this many days after it.
const DAYS_TOLD: i64 = 7;
const DAY: i64 = 86_400_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Period {
    year: Option<i16>,
    month: i8,
    day: Option<i8>,
}

pub(super) fn is_month(word: &str) -> bool {
    MONTHS.contains(&word)
}

pub(super) fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| word.len() == 4 && (1900..2100).contains(year))
}

/// The number in `3` or `3rd`.
pub(super) fn day(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

impl Period {
    pub(super) fn named_in(question: &str) -> Option<Self> {
        let mut dates = question.split([' ', '?', ',']).filter_map(|word| word.parse::<jiff::civil::Date>().ok());
        if let Some(date) = dates.next() {
            return Some(Self { year: Some(date.year()), month: date.month(), day: Some(date.day()) });
        }
        let words = Vec::from_iter(words::runs(question).map(|(_, word, _)| word).filter(|&word| word != "of"));
        // As the first word, "May" is a verb.
        let at = (1..words.len()).find(|&at| is_month(words[at]))?;
        let month = (1..).zip(MONTHS).find(|&(_, name)| name == words[at])?.0;
        let day = day(words[at - 1]).or_else(|| day(words.get(at + 1)?));
        Some(Self { year: words[at + 1..].iter().take(2).find_map(|word| year(word)), month, day })
    }

    /// Whether what was said at this time, in microseconds, may tell of the period.
    pub(super) fn is_told_at(&self, time: i64) -> bool {
        (-1..=DAYS_TOLD).any(|days| {
            Timestamp::from_microsecond(time.saturating_sub(days * DAY)).is_ok_and(|time| {
                let date = Offset::UTC.to_datetime(time).date();
                date.month() == self.month
                    && self.year.is_none_or(|year| year == date.year())
                    && self.day.is_none_or(|day| day == date.day())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::directory::time_of;

    #[test]
    fn a_period_is_told_of_until_a_week_after_it() {
        let is_told = |question, at| Period::named_in(question).is_some_and(|period| period.is_told_at(time_of(at)));
        for question in ["What broke on 3 May, 2025?", "on May 3rd", "the 3rd of May", "What broke on 2025-05-03?"] {
            assert!(is_told(question, "2025-05-06") && !is_told(question, "2025-05-20"), "{question}");
        }
        assert!(is_told("in May 2025", "2025-05-20") && !is_told("in May 2024", "2025-05-20"));
        assert!(!is_told("May I ask?", "2025-05-20") && !is_told("in May", "no time"));
    }
}
