//! Numbers of payment cards, known by their issuer, their length and their check digit.

use super::Secret;
use super::pattern::pattern;

/// A number is written whole, or in up to this many groups.
const MOST_GROUPS: usize = 5;

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    for run in pattern!(r"\b\d{4}(?:(?:[ .-]|  |\xc2\xa0)?\d){9,}\b").find_iter(text) {
        let groups = pattern!(r"\d+").find_iter(regex_automata::Input::new(text).range(run.range()));
        let groups = Vec::from_iter(groups.map(|group| group.range()));
        // Other numbers may stand on either side, so each group is tried as the first.
        for (index, first) in groups.iter().enumerate() {
            let is_fraction =
                text[..first.start].strip_suffix('.').is_some_and(|whole| whole.ends_with(char::is_numeric));
            let most = if first.len() == 4 { MOST_GROUPS } else { usize::from(!is_fraction) };
            let mut digits = String::new();
            for group in groups[index..].iter().take(most) {
                digits.push_str(&text[group.clone()]);
                if is_card(&digits) && (most == 1 || group.len() <= 6) {
                    found.push(Secret { range: first.start..group.end, kind: "card_number" });
                }
                if group.len() < 4 {
                    break;
                }
            }
        }
    }
}

fn is_card(digits: &str) -> bool {
    let issued = pattern!(r"\A(?:[46]\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12})\z");
    issued.is_match(digits) && passes_luhn(digits)
}

fn passes_luhn(digits: &str) -> bool {
    let weighed = digits.bytes().rev().enumerate().map(|(place, digit)| usize::from(digit - b'0') * (1 + place % 2));
    weighed.map(|value| value / 10 + value % 10).sum::<usize>().is_multiple_of(10)
}
