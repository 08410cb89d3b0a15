//! Memories that are turns of a conversation: "Speaker: what was said".
//!
//! An answer seldom repeats its question, so a turn is also found by the turns around it.

use std::collections::HashMap;

use super::words;
use crate::models::passages;

/// A speaker, and perhaps a date, take no more.
const LABEL_BYTES: usize = 80;
const LABEL_WORDS: usize = 10;
/// After a longer pause, in microseconds, a turn does not answer the one before.
const LONGEST_PAUSE: u64 = 3_600_000_000;
/// A label that a namespace has less often is a heading, and no speaker.
const LEAST_TURNS: u32 = 3;

pub(super) struct Turn {
    /// In the directory.
    pub(super) position: usize,
    pub(super) speaker: u32,
    pub(super) is_question: bool,
    namespace: u32,
    time: i64,
    id: Box<[u8]>,
}

#[derive(Default)]
pub(super) struct Turns {
    all: Vec<Turn>,
    /// The number of each speaker, by namespace and folded name.
    speakers: HashMap<(u32, String), u32>,
    /// How many turns each speaker has.
    counts: Vec<u32>,
}

impl Turns {
    /// Notes a row if its text starts with a label.
    pub(super) fn add(&mut self, position: usize, (namespace, time, id): (u32, i64, &[u8]), text: &str) {
        let Some(name) = speaker(text) else { return };
        let next = self.counts.len() as u32;
        let speaker = *self.speakers.entry((namespace, words::fold(name))).or_insert(next);
        self.counts.resize(self.speakers.len(), 0);
        self.counts[speaker as usize] += 1;
        self.all.push(Turn {
            position,
            speaker,
            is_question: text.contains(['?', '？']),
            namespace,
            time,
            id: id.into(),
        });
    }

    /// By time and then by id, which a restore keeps. Shorter ids go first, so that `turn-10` follows `turn-9`.
    pub(super) fn put_in_order(&mut self) {
        self.all
            .sort_by(|a, b| (a.namespace, a.time, a.id.len(), &a.id).cmp(&(b.namespace, b.time, b.id.len(), &b.id)));
    }

    /// Each turn that answers another, after that other.
    pub(super) fn exchanges(&self) -> impl Iterator<Item = (&Turn, &Turn)> {
        self.all.iter().zip(self.all.iter().skip(1)).filter(|(before, after)| {
            before.namespace == after.namespace
                && before.speaker != after.speaker
                && after.time.abs_diff(before.time) <= LONGEST_PAUSE
                && [before, after].iter().all(|turn| self.counts[turn.speaker as usize] >= LEAST_TURNS)
        })
    }

    /// The speakers that a question is about: in each namespace the one whom it names, unless it names several.
    pub(super) fn named_in(&self, question: &str) -> Vec<u32> {
        let words = Vec::from_iter(words::runs(question).map(|(_, word, _)| words::fold(word)));
        let mut by_namespace = HashMap::<u32, Vec<u32>>::new();
        for ((namespace, name), &speaker) in &self.speakers {
            if self.counts[speaker as usize] >= LEAST_TURNS && words.contains(name) {
                by_namespace.entry(*namespace).or_default().push(speaker);
            }
        }
        let mut named = by_namespace.into_values().filter(|named| named.len() == 1).collect::<Vec<_>>().concat();
        named.sort_unstable();
        named
    }
}

/// The last word before the first colon and space, leaving out what is in brackets.
fn speaker(text: &str) -> Option<&str> {
    let (label, _) = text[..text.floor_char_boundary(LABEL_BYTES)].split_once(": ")?;
    let is_prose = label.contains(['\n', '?', '!']) || label.split_whitespace().count() > LABEL_WORDS;
    let name = if label.ends_with([')', ']']) { label.rsplit_once(['(', '['])?.0 } else { label };
    words::runs(name).last().map(|(_, word, _)| word).filter(|word| !is_prose && word.starts_with(char::is_alphabetic))
}

/// The last question that a turn asks, without its speaker.
pub(super) fn question_in(text: &str) -> Option<&str> {
    let said = text.split_once(": ").map_or(text, |(_, said)| said);
    passages::sentences(said).into_iter().map(|range| &said[range]).rfind(|sentence| sentence.ends_with(['?', '？']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_speaker_may_stand_beside_a_date() {
        for text in ["Baker: Hi", "[10:30, 8 May] Baker: Hi", "Baker (8 May 2025): Hi", "2025-05-08 Baker: a: b"] {
            assert_eq!(speaker(text), Some("Baker"), "{text}");
        }
        for text in ["No label here", "See https://example.org", "Really? Yes: really", "Step 2: mix"] {
            assert_eq!(speaker(text), None, "{text}");
        }
    }

    #[test]
    fn turns_follow_each_other_by_id_within_a_namespace_and_a_session() {
        let mut turns = Turns::default();
        let rows = [
            (0, 0, "t10"),
            (0, 0, "t9"),
            (0, 0, "t11"),
            (0, 0, "t8"),
            (0, LONGEST_PAUSE as i64 + 1, "t12"),
            (1, 0, "t13"),
            (0, 0, "t7"),
        ];
        for (position, (namespace, time, id)) in rows.into_iter().enumerate() {
            let is_even = id.ends_with(['0', '2', '8']);
            turns.add(position, (namespace, time, id.as_bytes()), if is_even { "Baker: Why?" } else { "Smith: So." });
        }
        turns.put_in_order();
        let pairs =
            Vec::from_iter(turns.exchanges().map(|(before, after)| (rows[before.position].2, rows[after.position].2)));
        assert_eq!(pairs, [("t7", "t8"), ("t8", "t9"), ("t9", "t10"), ("t10", "t11")]);
    }
}
