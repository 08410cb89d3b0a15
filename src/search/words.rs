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
const FIRST_UNSPACED: char = '\u{e00}';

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

/// Whether the word is in a script of India or Sri Lanka. The index cuts such words at their vowel signs, and drops those.
pub(super) fn is_indic(word: &str) -> bool {
    word.contains(|character| matches!(character, '\u{900}'..='\u{dff}'))
}

/// The word without the vowel signs at its end, which change with its case and number.
pub(super) fn without_last_vowels(word: &str) -> &str {
    word.trim_end_matches(is_combining_mark)
}

/// The `++` of `C++` or the `#` of `C#`, if `rest` starts with one that belongs to `word`. Otherwise nothing.
pub(super) fn sign_after(word: &str, rest: &str) -> &'static str {
    let is_letter = matches!(word.as_bytes(), [letter] if letter.is_ascii_alphabetic());
    let ends_word = |sign: &&str| rest.strip_prefix(sign).is_some_and(|after| !after.starts_with(char::is_alphabetic));
    ["++", "#"].into_iter().find(|sign| is_letter && ends_word(sign)).unwrap_or_default()
}

pub(super) fn has_sign(word: &str) -> bool {
    word.ends_with(['+', '#'])
}

/// What a Latin letter is typed as without it, where that is not the letter less its accents.
fn plain_form(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ø' => "o",
        'ħ' => "h",
        'ŧ' => "t",
        'ı' => "i",
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        _ => return None,
    })
}

/// Whether the index has a word with this character in another form than [`fold`] gives.
fn is_misread(character: char) -> bool {
    match character {
        '\u{80}'..='\u{17f}' => character.to_lowercase().any(|letter| plain_form(letter).is_some()),
        // It takes only one accent off a letter, and Vietnamese has two.
        '\u{180}'..='\u{24f}' | '\u{900}'..='\u{dff}' | '\u{1e00}'..='\u{1eff}' => true,
        FIRST_UNSPACED.. => Script::of(character).is_unspaced() || narrow(character) != character,
        _ => false,
    }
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

/// Appends the text in lowercase, narrow, and without the accents and strokes of Latin letters.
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
                    for letter in part.to_lowercase().filter(|&part| !is_combining_mark(part)) {
                        folded.push_str(plain_form(letter).unwrap_or(letter.encode_utf8(&mut [0; 4])));
                    }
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

/// [`fold_into`] for only those parts between spaces whose words the full-text index misreads.
pub(super) fn fold_beyond_index(folded: &mut String, mut text: &str) {
    let is_suspect = |byte: u8| !byte.is_ascii() || byte == b'+' || byte == b'#';
    if text.is_ascii() && memchr::memchr2(b'+', b'#', text.as_bytes()).is_none() {
        return;
    }
    while let Some(at) = text.bytes().position(is_suspect) {
        let start = memchr::memrchr(b' ', &text.as_bytes()[..at]).unwrap_or(0);
        let end = memchr::memchr(b' ', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length);
        let part = &text[start..end];
        let has_sign = || runs(part).any(|(at, word, _)| !sign_after(word, &part[at + word.len()..]).is_empty());
        if part.contains(is_misread) || (part.contains(['+', '#']) && has_sign()) {
            fold_into(folded, part);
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
