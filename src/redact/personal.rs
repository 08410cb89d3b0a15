//! Plain personal data: e-mail addresses, and phone, account and national numbers. It is reported, and not redacted.

use super::pattern::{among, pattern};

/// The kind of each such item in a text. A number counts by a shape that only it has, or by the words before it.
pub(crate) fn kinds(text: &str) -> Vec<&'static str> {
    let shapes = pattern!(
        r"[\w\x80-\xff.+%'-]{1,64}@[\w\x80-\xff-]+(?:\.[\w\x80-\xff-]+)*\.[A-Za-z]{2,}\b(?::[\w~/])?",
        // With a country code, as in North America, or with an area code that starts with 0.
        r"(?:^|[^\w+])\+[1-9](?:[ .()/-]{0,2}\d){7,14}\b",
        r"(?:\([2-9]\d\d\) ?|\b[2-9]\d\d[.-])\d{3}[.-]\d{4}\b",
        r"(?:^|[\s(:])0[1-9](?:\d{1,3}\)?[ /-]\d{3,4}[ -]?\d{3,4}|(?:[ .]\d\d){4})\b",
        r"(?i)\b(?:(?:tele|cell)?phone|tel|telefon|mobile|cell|fax|whatsapp|call)(?:\b|_)[^\d\n]{0,20}\d(?:[ .()/-]{0,2}\d){8,13}\b",
        r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b",
        // The United States, the United Kingdom, Brazil, Italy and China.
        r"\b[0-8]\d\d-\d\d-\d{4}\b",
        r"\b[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]\b",
        r"\b\d{3}\.\d{3}\.\d{3}-\d\d\b",
        r"\b[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]\b",
        r"\b[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dX]\b",
        r"\b(?:(?i:ssn|social[ _]security|social[ _]insurance|national[ _](?:insurance|id|identity)|tax[ _](?:id|number)|passport|driver'?s?[ _]licen[cs]e|aadhaar|personnummer|steuer-?id)|SIN|NINO|NHS|BSN|DNI|NIE|NIF|CPF|PESEL|TFN|NRIC)(?:\b|_)[^\d\n]{0,20}\d(?:[ .-]?\d){5,}",
    );
    let kind = |found: regex_automata::Match| {
        let item = &text[text.floor_char_boundary(found.start())..text.ceil_char_boundary(found.end())];
        let is_number = !is_date(item) && !goes_on(&text.as_bytes()[found.end()..]);
        match found.pattern().as_usize() {
            0 => is_address(item).then_some("email"),
            1..=4 => is_number.then_some("phone"),
            5 => is_iban(item).then_some("iban"),
            _ => is_number.then_some("national_number"),
        }
    };
    shapes.find_iter(text).filter_map(kind).collect()
}

/// Not `git@host:path`, nor `logo@2x.png`.
fn is_address(item: &str) -> bool {
    let ending = item.rsplit('.').next().unwrap_or_default();
    !item.starts_with("git@")
        && !ending.contains(':')
        && !among(ending, "png jpg jpeg gif svg webp js css json service")
}

fn is_date(item: &str) -> bool {
    pattern!(r"\b(?:(?:19|20)\d\d[./-][01]\d[./-][0-3]\d|[0-3]\d[./-][0-3]\d[./-](?:19|20)\d\d)\b").is_match(item)
}

/// Whether a number is only the start of a longer code.
fn goes_on(rest: &[u8]) -> bool {
    matches!(rest, [b'-' | b'.', next, ..] if next.is_ascii_digit())
}

fn is_iban(item: &str) -> bool {
    let values = Vec::from_iter(item.chars().filter_map(|sign| sign.to_digit(36)));
    let rotated = values.iter().skip(4).chain(values.iter().take(4));
    values.len() >= 15 && rotated.fold(0, |rest, &value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

#[cfg(test)]
mod tests {
    use super::kinds;

    #[test]
    fn each_kind_is_found_as_people_write_it() {
        let cases: [(&str, &[&str]); 4] = [
            ("email", &["Write to billing+eu@example.co.uk.", "<a_b@example.com>", "mailto:é@bücher.example"]),
            ("phone", &["+44 20 7946 0958", "at +1 (202) 555-0143.", "(202) 555-0143", "202.555.0143"]),
            ("phone", &["020 7946 0958", "01 99 00 12 34", r#""phone_number": "2025550143""#, "+12025550143"]),
            ("national_number", &["078-05-1120", "AB 12 34 56 C", "Passport no. X1234567", r#""ssn":"078051120""#]),
        ];
        for (kind, texts) in cases {
            texts.iter().for_each(|text| assert_eq!(kinds(text), [kind], "{text}"));
        }
        assert_eq!(kinds("DE89 3704 0044 0532 0130 00, GB82WEST12345698765432"), ["iban", "iban"]);
    }

    #[test]
    fn other_numbers_and_addresses_are_not() {
        for text in [
            "git@github.com:team/shop.git, logo@2x.png, react@18.2.0, @mention",
            "2026-01-02T10:19:14+02:00, call on 2026-03-04 10:30, passport expires 2031-05-06",
            "550e8400-e29b-41d4-a716-446655440000, 192.168.100.2000, order 1234567890, 1.0.0+20130313144700",
            "ISBN 978-3-16-148410-0, DE00 3704 0044 0532 0130 00, part 123-45-6789-01, $1,200,000.50",
        ] {
            assert_eq!(kinds(text), [""; 0], "{text}");
        }
    }
}
