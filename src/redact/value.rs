//! How much a word looks like a password that somebody made up.

use super::is_placeholder;
use super::pattern::pattern;

/// The more a word stands out, the less its surroundings have to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// A word, a path, a version or a technical term.
    Ordinary,
    /// Letters with a digit or a symbol.
    Possible,
    /// Also in both cases.
    Likely,
    /// With more than one digit or symbol, which few names in code have.
    Striking,
}

pub(super) fn likeness(word: &str) -> Likeness {
    let count = |is_wanted: fn(&u8) -> bool| word.bytes().filter(is_wanted).count();
    let (small, capitals) = (count(u8::is_ascii_lowercase), count(u8::is_ascii_uppercase));
    let marks = count(|byte| byte.is_ascii_digit() || b"!@#$%^&*+?~".contains(byte));
    let is_exclaimed = marks == 1 && word.ends_with('!');
    if !(6..=128).contains(&word.len()) || small + capitals < 3 || marks == 0 || is_exclaimed {
        return Likeness::Ordinary;
    }
    let technical = pattern!(
        // Code, paths, options, files, hosts and versions.
        r#"[\s/\\=:()\[\]{}<>|"`,]|\A[-.&*#]|\A@[A-Za-z_-]+\z|\.[a-z]\w*\z|\d\.\d|\A[a-z]+\d?(?:_[a-z]*\d*)+_[a-z]+\d?\z"#,
        // Tickets, times, measures and short commits.
        r"\A[A-Z]+(?:-\d+)+\z|\A\d{4}-\d\d-|\A\d+\+?-?[a-z-]+\z|\A[a-f\d]{7,12}\z",
        // Algorithms, encodings, types and platforms.
        r"(?i:sha|md|argon|pbkdf|base|oauth|utf|aes|rsa|hmac|[hre]s|ed|tls|ipv|http|fido|pkcs|rfc|iso|crc|int|float|arm|x|win|python|chacha|auth|blake|curve)[_-]?(?:0|1|2|3|4|5|6|8|12|16|20|32|64|86|128|256|384|509|512|2048|4096|8601|25519)(?:\z|[A-Z_-]|id\z|mb|url|sum)",
        r"\A(?i:v\d|e2e|i18n|k8s|s3\b|ec2)",
    );
    let is_term = |found: regex_automata::Match| {
        // The end of a longer word is no term, as in `Orchid2`, and no term has such signs.
        let starts_word = !word[..found.start()].ends_with(char::is_alphabetic)
            || word[found.start()..].starts_with(char::is_uppercase);
        found.pattern().as_usize() != 2 || starts_word && !word.contains(['!', '@', '#', '$', '%'])
    };
    if is_placeholder(word) || technical.find_iter(word).any(is_term) {
        Likeness::Ordinary
    } else if small == 0 || capitals == 0 {
        Likeness::Possible
    } else if marks == 1 {
        Likeness::Likely
    } else {
        Likeness::Striking
    }
}
