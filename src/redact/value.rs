//! What a value looks like by itself: a made-up password, a generated key or a placeholder.

use super::pattern::pattern;

/// The more a word looks like a password, the less context is needed to redact it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// A word, a path, a version or a technical term.
    Ordinary,
    /// Letters with a digit or a symbol.
    Possible,
    /// Also in both cases.
    Likely,
    /// With more than one digit or symbol, which few names in code have.
    Strong,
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
        Likeness::Strong
    }
}

pub(super) fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether a value looks generated: long, and changing often between digits, capitals and small letters.
pub(super) fn is_random(value: &str) -> bool {
    let class = |byte: u8| u8::from(byte.is_ascii_digit()) + 2 * u8::from(byte.is_ascii_uppercase());
    let pairs = value.as_bytes().array_windows().filter(|pair: &&[u8; 2]| pair.iter().all(u8::is_ascii_alphanumeric));
    let (mut count, mut changes) = (0, 0);
    for &[a, b] in pairs {
        count += 1;
        // A capital that starts a word does not count.
        changes += usize::from(class(a) != class(b) && !(a.is_ascii_uppercase() && b.is_ascii_lowercase()));
    }

    let longest = value.split(|c: char| !c.is_ascii_alphanumeric()).map(str::len).max().unwrap_or(0);
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_mixed = digits > 0 && digits < longest;
    count >= 13
        && (changes * 100 >= count * if digits > 0 { 19 } else { 24 } || is_mixed && longest >= 24 && digits >= 2)
}

/// Whether a value can hardly be a hash or a long name in camel case, so that a weak hint will do.
pub(super) fn is_generated(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let small = run.bytes().filter(u8::is_ascii_lowercase).count();
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        run.len() >= 20 && small > 0 && small * 10 <= run.len() * 7 && capitals * 6 >= run.len() && is_random(run)
    })
}

/// Whether a value only stands for a secret: a variable, a template or a mask.
pub(super) fn is_placeholder(value: &str) -> bool {
    let variable = value.strip_prefix(['$', '%']).map(|name| name.trim_end_matches('%'));
    let is_name = |name: &str| {
        let all = |letter: fn(&u8) -> bool| name.bytes().all(|byte| letter(&byte) || byte == b'_');
        all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            || all(u8::is_ascii_alphabetic) && name.len() < 16
    };
    ["${", "$(", "{{", "#{", "%(", "[REDACTED", "$env:", "…[truncated]"].iter().any(|start| value.starts_with(start))
        || variable.is_some_and(is_name)
        || value.starts_with('<') && (value.ends_with('>') || !has_digit(value))
        || value.starts_with('{') && value.ends_with('}') && !is_random(value)
        || value.chars().all(|c| matches!(c, '*' | 'x' | 'X' | '.' | '…' | '•'))
}
