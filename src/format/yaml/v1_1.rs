//! Values as HotMem 0.2.6 reads them: the numbers and times of YAML 1.1, and Python's text for any value.

use jiff::civil::{Date, Time};

use crate::format::record::json;

/// A JSON value as Python's `str` shows it, which is how HotMem 0.2.6 makes text of anything.
pub(crate) fn python_text(value: &str) -> String {
    fn inner(value: &str) -> String {
        let Some(text) = json::string(value) else { return python_text(value) };
        let text = text.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r").replace('\t', r"\t");
        if text.contains('\'') && !text.contains('"') {
            format!("\"{text}\"")
        } else {
            format!("'{}'", text.replace('\'', r"\'"))
        }
    }
    match value.as_bytes().first() {
        Some(b'"') => json::string(value).unwrap_or_default().into_owned(),
        Some(b't') => "True".into(),
        Some(b'f') => "False".into(),
        Some(b'n') => "None".into(),
        Some(b'[') => format!("[{}]", Vec::from_iter(json::items(value).map(inner)).join(", ")),
        Some(b'{') => {
            let members = json::members(value).map(|(key, value)| format!("'{key}': {}", inner(value)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
        _ => json::reformat(value, json::Style::CANONICAL),
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn number(word: &str) -> Option<String> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let sign = if word.starts_with('-') { "-" } else { "" };
    if !(unsigned.starts_with(|first: char| first.is_ascii_digit()) || word.starts_with('.') && !word.starts_with("._"))
    {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let in_base = |digits: &str, base| u128::from_str_radix(digits, base).ok().filter(|_| !digits.starts_with('+'));
    let base_60 = |text: &str| {
        let (first, rest) = text.split_once(':')?;
        let place = |part: &str| in_base(part, 10).filter(|&value| part.len() <= 2 && value < 60);
        rest.split(':').try_fold(in_base(first, 10)?, |sum, part| sum.checked_mul(60)?.checked_add(place(part)?))
    };
    if let Some((whole, fraction)) = digits.split_once('.') {
        let (decimals, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "+0"));
        let whole = if whole.contains(':') { base_60(whole)?.to_string() } else { whole.to_owned() };
        let is_float =
            is_digits(&format!("{whole}{decimals}")) && exponent.strip_prefix(['-', '+']).is_some_and(is_digits);
        return format!("{sign}0{whole}.{decimals}0e{exponent}").parse().ok().filter(|_| is_float).map(json::float);
    }
    let magnitude = match digits.as_bytes() {
        [b'0', b'x', ..] => in_base(&digits[2..], 16)?,
        [b'0', b'b', ..] => in_base(&digits[2..], 2)?,
        [b'0', ..] => in_base(&digits, 8)?,
        _ if is_digits(&digits) => return Some(format!("{sign}{digits}")),
        _ => base_60(&digits)?,
    };
    Some(if magnitude == 0 { "0".into() } else { format!("{sign}{magnitude}") })
}

/// A date with a time, in ISO 8601. A date alone stays as it is.
pub(super) fn time(word: &str) -> Option<String> {
    fn numbers<const N: usize>(text: &str, separator: char) -> Option<[i16; N]> {
        let numbers = text.split(separator).map(|part| part.parse().ok().filter(|_| is_digits(part)));
        numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
    }
    let small = |number: i16| i8::try_from(number).ok();
    let (date, rest) = word.split_once(['T', 't', ' ', '\t']).filter(|(date, _)| date.find('-') == Some(4))?;
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (time, fraction) = time.trim().split_once('.').unwrap_or((time.trim(), ""));
    let ([year, month, day], [hour, minute, second]) = (numbers(date, '-')?, numbers(time, ':')?);
    let date = Date::new(year, small(month)?, small(day)?).ok()?;
    let time = Time::new(small(hour)?, small(minute)?, small(second)?, 0).ok()?;
    let fraction = match format!("{fraction:0<6.6}") {
        micros if !is_digits(&micros) => return None,
        micros if micros == "000000" => String::new(),
        micros => format!(".{micros}"),
    };
    let zone = match zone.split_at_checked(1) {
        None | Some(("Z", "")) => zone.to_owned(),
        Some(("Z", _)) => return None,
        Some((sign, offset)) => {
            match numbers(offset, ':').or_else(|| numbers(offset, ':').map(|[hours]| [hours, 0]))? {
                [0, 0] => "Z".into(),
                [hours @ ..24, minutes] => format!("{sign}{hours:02}:{minutes:02}"),
                _ => return None,
            }
        }
    };
    Some(format!("{date}T{time}{fraction}{zone}"))
}
