//! Cuts a text into sentences, and into the passages that get a vector each.
//!
//! Stores and packages hold the vectors without the places, so a text must always be cut the same way.

use std::ops::Range;

/// A text of this many bytes is one passage. A longer one is cut into passages of about this size or less.
pub(crate) const PASSAGE_BYTES: usize = 600;
/// In a longer text the passages grow, and a model reads only the start of each.
const MOST_PASSAGES: usize = 1000;
/// A longer sentence is cut between words.
const SENTENCE_BYTES: usize = 300;
const HEADING_BYTES: usize = 300;

/// The sentences and lines of a text, without the space around them.
pub(crate) fn sentences(text: &str) -> Vec<Range<usize>> {
    let (mut sentences, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (start, length) = (text.len() - rest.len(), first_sentence(rest));
        sentences.push(start..start + rest[..length].trim_end().len());
        rest = rest[length..].trim_start();
    }
    sentences
}

/// The length of the first sentence of a text that starts with no space.
fn first_sentence(text: &str) -> usize {
    let head = &text[..text.floor_char_boundary(SENTENCE_BYTES)];
    for (at, mark) in head.match_indices(['\n', '.', '!', '?', '。', '！', '？', '।']) {
        let end = at + mark.len();
        if !matches!(mark, "." | "!" | "?") || text[end..].starts_with(char::is_whitespace) {
            return end;
        }
    }
    head.rfind(char::is_whitespace).filter(|_| head.len() < text.len()).unwrap_or(head.len())
}

/// The passages of a text: whole sentences, in runs of about equal length. There is at least one.
pub(crate) fn split(text: &str) -> Vec<Range<usize>> {
    let count = text.len().div_ceil(PASSAGE_BYTES).min(MOST_PASSAGES);
    let mut passages = Vec::<Range<usize>>::new();
    if count > 1 {
        let share = text.len().div_ceil(count);
        let mut last_part = None;
        for sentence in sentences(text) {
            let part = Some(sentence.start.midpoint(sentence.end) / share);
            match passages.last_mut() {
                Some(passage) if part == last_part => passage.end = sentence.end,
                _ => passages.push(sentence),
            }
            last_part = part;
        }
    }
    if passages.is_empty() {
        passages.push(0..text.len());
    }
    passages
}

/// A passage with the summary of its memory before it, unless it says that already.
pub(crate) fn under_heading(summary: &str, passage: &str) -> String {
    let heading = summary[..summary.floor_char_boundary(HEADING_BYTES)].trim();
    if passage.contains(heading) { passage.to_owned() } else { format!("{heading}\n{passage}") }
}

/// Runs of texts that a model takes at once: enough to use its weights well, and few enough to stay in the cache.
pub(super) fn batches<T: AsRef<str>>(mut texts: &[T]) -> Vec<&[T]> {
    const BATCH_BYTES: usize = 800;
    /// The marks around a text, and a prefix or a question.
    const EXTRA_BYTES: usize = 30;
    let mut batches = Vec::new();
    while !texts.is_empty() {
        let mut bytes = 0;
        let last = texts.iter().position(|text| {
            bytes += text.as_ref().len() + EXTRA_BYTES;
            bytes >= BATCH_BYTES
        });
        let batch;
        (batch, texts) = texts.split_at(last.map_or(texts.len(), |last| last + 1));
        batches.push(batch);
    }
    batches
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn sentences_end_at_marks_and_lines_but_not_inside_a_version() {
        let text = " Use v1.2 now. Why?\n# Steps\n\n東京。大阪";
        let found = Vec::from_iter(sentences(text).into_iter().map(|range| &text[range]));
        assert_eq!(found, ["Use v1.2 now.", "Why?", "# Steps", "東京。", "大阪"]);
    }

    #[test]
    fn stored_vectors_depend_on_these_cuts() {
        assert_eq!(split(&"This sentence has thirty bytes. ".repeat(40)), [0..415, 416..863, 864..1279]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(17), ..ProptestConfig::default() })]

        #[test]
        fn passages_hold_every_character_once_and_are_short(text in "([a-zé東]{0,400}[ .\n。\u{a0}]{0,3}){0,30}") {
            let (passages, solid) = (split(&text), |text: &str| text.replace(char::is_whitespace, ""));
            prop_assert_eq!(solid(&String::from_iter(passages.iter().map(|range| &text[range.clone()]))), solid(&text));
            prop_assert!(passages.iter().all(|range| range.len() <= PASSAGE_BYTES + SENTENCE_BYTES));
        }
    }
}
