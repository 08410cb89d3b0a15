//! Texts that the user has had erased. They are known again by their hashes, and are themselves kept nowhere.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Redactor, Secret, merged};
use crate::io::Digest;

/// A shorter text would be found inside too many others.
pub(crate) const SHORTEST_TEXT: usize = 4;
/// A brief or a decision quotes single sentences, so each of this length is erased on its own too.
const SHORTEST_SENTENCE: usize = 16;
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    length: usize,
    /// Part of a rolling hash, which tells where the digest is worth computing.
    hint: u16,
    digest: String,
}

/// Spacing and the case of ASCII letters do not count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ForgottenTexts(Vec<Mark>);

/// The bytes that count, each with its offset.
fn significant(text: &str) -> impl Iterator<Item = (usize, u8)> {
    text.bytes()
        .enumerate()
        .filter(|(_, byte)| !byte.is_ascii_whitespace())
        .map(|(at, byte)| (at, byte.to_ascii_lowercase()))
}

fn roll(hash: u64, byte: u8) -> u64 {
    hash.wrapping_add(byte.into()).wrapping_mul(BASE)
}

fn hint(hash: u64) -> u16 {
    (hash >> 48) as u16
}

impl ForgottenTexts {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns false, and adds nothing, if the text is too short.
    pub(crate) fn add(&mut self, text: &str) -> bool {
        let is_long_enough = self.add_whole(text, SHORTEST_TEXT);
        for sentence in text.split(['\n', '。']).flat_map(|line| line.split(". ")) {
            self.add_whole(sentence.trim_end_matches('.'), SHORTEST_SENTENCE);
        }
        is_long_enough
    }

    fn add_whole(&mut self, text: &str, shortest: usize) -> bool {
        let bytes = Vec::from_iter(significant(text).map(|(_, byte)| byte));
        let hash = bytes.iter().copied().fold(0, roll);
        let mark = Mark { length: bytes.len(), hint: hint(hash), digest: Digest::of(&bytes).to_string() };
        if bytes.len() >= shortest && !self.0.contains(&mark) {
            self.0.push(mark);
        }
        bytes.len() >= shortest
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|mark| self.0.contains(mark))
    }

    pub(crate) fn extend(&mut self, other: Self) {
        let new = Vec::from_iter(other.0.into_iter().filter(|mark| !self.0.contains(mark)));
        self.0.extend(new);
    }

    /// The text with `[REDACTED:forgotten]` in place of each.
    pub(crate) fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.0.iter().all(|mark| mark.length > text.len()) {
            return text.into();
        }
        let (offsets, bytes): (Vec<_>, Vec<_>) = significant(text).unzip();
        let mut hashes = vec![0];
        bytes.iter().for_each(|&byte| hashes.push(roll(hashes[hashes.len() - 1], byte)));
        let mut found = Vec::new();
        for mark in self.0.iter().filter(|mark| mark.length > 0) {
            let shift = BASE.wrapping_pow(mark.length as u32);
            for (start, window) in bytes.windows(mark.length).enumerate() {
                let end = start + mark.length;
                if hint(hashes[end].wrapping_sub(hashes[start].wrapping_mul(shift))) == mark.hint
                    && Digest::of(window).to_string() == mark.digest
                {
                    found.push(Secret { range: offsets[start]..offsets[end - 1] + 1, kind: "forgotten" });
                }
            }
        }
        found.retain(|secret| !is_in_mask(text, secret.range.start));
        Redactor::default().replace(text.into(), merged(found), &"")
    }

    /// Masks every string of a value, keys included.
    pub(crate) fn mask_strings(&self, value: &mut Value) {
        if !self.is_empty() {
            super::map_strings(value, &|text| self.mask(text).into_owned());
        }
    }
}

fn is_in_mask(text: &str, at: usize) -> bool {
    let before = &text[..text.floor_char_boundary(at)];
    before.rfind('[').is_some_and(|open| text[open..].starts_with("[REDACTED:") && !before[open..].contains(']'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_again_in_any_case_and_spacing_and_by_its_sentences() {
        let mut forgotten = ForgottenTexts::default();
        assert!(forgotten.add("Project Heron closes in May. Größe is what decides it.") && !forgotten.add(" a b "));
        let masked = forgotten.mask("Psst: project\n HERON closes in may! Nothing else.");
        assert_eq!(masked, "Psst: [REDACTED:forgotten]! Nothing else.");
        assert_eq!(forgotten.mask("Größe is what decides it"), "[REDACTED:forgotten]");
        assert_eq!(forgotten.mask("Project Heron closes in June"), "Project Heron closes in June");
        assert!(forgotten.add("forgotten") && forgotten.mask(&masked) == masked);
    }
}
