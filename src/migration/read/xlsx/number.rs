//! A workbook holds dates and codes as numbers, and only a cell's format tells them apart.

use jiff::SignedDuration;
use jiff::civil::{Date, Time, date};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum NumberFormat {
    #[default]
    Plain,
    /// At least this many digits, as in a postal code.
    Padded(usize),
    Date,
    Time,
}

impl NumberFormat {
    /// Those that ECMA-376 gives a number, with the dates of East Asian languages.
    pub(super) fn built_in(id: &str) -> Self {
        match id.parse::<u32>() {
            Ok(14..=17 | 22 | 27..=31 | 36 | 50..=58) => Self::Date,
            Ok(18..=21 | 32..=35 | 45..=47) => Self::Time,
            _ => Self::Plain,
        }
    }

    /// For a code such as `yyyy-mm-dd` or `[Red]0 "days"`.
    pub(super) fn of_code(code: &str) -> Self {
        let (mut characters, mut symbols) = (code.chars(), String::new());
        while let Some(character) = characters.next() {
            match character {
                '"' => _ = characters.find(|&end| end == '"'),
                '[' => _ = characters.find(|&end| end == ']'),
                '\\' | '_' | '*' => _ = characters.next(),
                _ => symbols.push(character.to_ascii_lowercase()),
            }
        }
        if symbols.contains(['y', 'd']) {
            Self::Date
        } else if symbols.contains(['h', 's']) {
            Self::Time
        } else if code.len() < 100 && code.bytes().all(|byte| byte == b'0') {
            Self::Padded(code.len())
        } else {
            Self::Plain
        }
    }

    /// The number as text, with dates in ISO 8601. `from_1904` is the date system of old Mac workbooks.
    pub(super) fn show(self, written: &str, from_1904: bool) -> String {
        let Ok(number) = written.trim().parse::<f64>() else { return written.to_owned() };
        let is_whole = written.bytes().all(|byte| byte.is_ascii_digit());
        let after = |start: Date| {
            let seconds = SignedDuration::try_from_secs_f64((number * 86_400.0).round()).ok()?;
            start.to_datetime(Time::midnight()).checked_add(seconds).ok()
        };
        // Excel takes 1900 for a leap year.
        let start = if from_1904 { date(1904, 1, 1) } else { date(1899, 12, if number < 61.0 { 31 } else { 30 }) };
        match (self, after(start)) {
            (Self::Date, Some(time)) if time.time() == Time::midnight() => time.date().to_string(),
            (Self::Date, Some(time)) => time.to_string(),
            (Self::Time, Some(time)) if (0.0..1.0).contains(&number) => time.time().to_string(),
            (Self::Padded(width), _) if is_whole => format!("{written:0>width$}"),
            _ if is_whole => written.to_owned(),
            // A spreadsheet shows 15 digits, and writes 17.
            _ => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_shown_by_its_format() {
        for (code, written, wanted) in [
            ("General", "0.30000000000000004", "0.3"),
            ("General", "1.2E+1", "12"),
            ("General", "12345678901234567890", "12345678901234567890"),
            ("[Red]0 \"days\"", "3", "3"),
            ("00000", "2134", "02134"),
            ("dd/mm/yyyy", "46024", "2026-01-02"),
            ("[$-409]m/d/yy\\ h:mm", "46024.75", "2026-01-02T18:00:00"),
            ("h:mm", "0.5", "12:00:00"),
            ("yyyy", "1e300", &format!("1{}", "0".repeat(300))),
        ] {
            assert_eq!(NumberFormat::of_code(code).show(written, false), wanted, "{code}");
        }
        assert_eq!(NumberFormat::built_in("14").show("44562", true), "2026-01-02");
    }
}
