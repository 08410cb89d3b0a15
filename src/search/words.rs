//! Cuts text into words, and folds the differences that a reader ignores.

use unicode_normalization::char::{decompose_canonical, is_combining_mark};

/// How a character takes part in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Script {
    /// Spaces and punctuation.
    Gap,
    /// Letters and digits of the scripts whose words the full-text index can tell apart.
    Spaced,
    Han,
    Hiragana,
    Katakana,
    /// Thai, Lao, Burmese and Khmer have no spaces either, and Korean joins particles to its words.
    Joined,
    /// The index drops old emoji, and takes newer ones for letters.
    Emoji,
}

/// No script before this character is unspaced.
pub(super) const FIRST_UNSPACED: char = '\u{e00}';

impl Script {
    pub(super) fn of(character: char) -> Self {
        match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' => Self::Spaced,
            '\0'..='\u{7f}' | '・' | '\u{fe00}'..='\u{fe0f}' => Self::Gap,
            '々' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => Self::Han,
            '\u{3041}'..='\u{309f}' => Self::Hiragana,
            '\u{30a1}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9f}' => Self::Katakana,
            '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Self::Joined,
            '\u{ac00}'..='\u{d7af}' => Self::Joined,
            '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}' => Self::Emoji,
            _ if character.is_alphanumeric() || is_combining_mark(character) => Self::Spaced,
            _ => Self::Gap,
        }
    }

    pub(super) fn is_unspaced(self) -> bool {
        !matches!(self, Self::Gap | Self::Spaced)
    }
}

/// Whether the text may hold words that the full-text index does not.
pub(super) fn is_beyond_index(text: &str) -> bool {
    let is_beyond = |character| Script::of(character).is_unspaced() || narrow(character) != character;
    !text.is_ascii() && text.chars().filter(|&character| character >= FIRST_UNSPACED).any(is_beyond)
}

/// The runs of one script in a text, without the gaps, each with its offset.
pub(crate) fn runs(text: &str) -> impl Iterator<Item = (usize, &str, Script)> {
    let mut at = 0;
    let all = std::iter::from_fn(move || {
        let rest = &text[at..];
        let script = Script::of(rest.chars().next()?);
        let length = rest.find(|character| Script::of(character) != script).unwrap_or(rest.len());
        at += length;
        Some((at - length, &rest[..length], script))
    });
    all.filter(|(.., script)| *script != Script::Gap)
}

/// East Asian keyboards type Latin letters and digits in a wide form.
pub(super) fn narrow(character: char) -> char {
    match character {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(character) - 0xfee0) as u8),
        _ => character,
    }
}

/// Appends the text in lowercase, narrow, and without the accents of Latin letters.
pub(super) fn fold_into(folded: &mut String, text: &str) {
    if text.is_ascii() {
        let start = folded.len();
        folded.push_str(text);
        return folded[start..].make_ascii_lowercase();
    }
    for character in text.chars().map(narrow) {
        match character {
            '\0'..='\u{7f}' => folded.push(character.to_ascii_lowercase()),
            '\u{80}'..='\u{24f}' | '\u{300}'..='\u{36f}' | '\u{1e00}'..='\u{1eff}' => {
                decompose_canonical(character, |part| {
                    folded.extend(part.to_lowercase().filter(|&part| !is_combining_mark(part)));
                });
            }
            'ς' => folded.push('σ'),
            '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{1f300}'.. => folded.push(character),
            _ => folded.extend(character.to_lowercase()),
        }
    }
}

pub(crate) fn fold(text: &str) -> String {
    let mut folded = String::new();
    fold_into(&mut folded, text);
    folded
}

/// [`fold_into`] for only those parts between spaces that the full-text index cannot split into words.
pub(super) fn fold_beyond_index(folded: &mut String, mut text: &str) {
    // Every such character takes three bytes or more.
    while !text.is_ascii()
        && let Some(at) = text.bytes().position(|byte| byte >= 0xe0)
    {
        let start = memchr::memrchr(b' ', &text.as_bytes()[..at]).unwrap_or(0);
        let end = memchr::memchr(b' ', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length);
        if is_beyond_index(&text[start..end]) {
            fold_into(folded, &text[start..end]);
        }
        text = &text[end..];
    }
}

/// The words of `getUserById` or `HTTPServer`.
pub(super) fn camel_case_parts(word: &str) -> Vec<&str> {
    let letters = Vec::from_iter(word.char_indices());
    let is_start = |index: usize| {
        let before_small = letters.get(index + 1).is_some_and(|next| next.1.is_lowercase() && next.1 != 's');
        letters[index].1.is_uppercase() && (letters[index - 1].1.is_lowercase() || before_small)
    };
    let starts = (1..letters.len()).filter(|&index| is_start(index)).map(|index| letters[index].0);
    let cuts = Vec::from_iter([0].into_iter().chain(starts).chain([word.len()]));
    cuts.windows(2).map(|cut| &word[cut[0]..cut[1]]).collect()
}
