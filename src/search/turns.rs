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
    /// Orders the turns of one time.
    number: Box<[u8]>,
    /// Whether it is known to come just after the turn before it, and to answer another speaker.
    pub(super) is_reply: bool,
}

impl Turn {
    fn place(&self) -> (u32, i64, &[u8]) {
        (self.namespace, self.time, &self.number)
    }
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
    /// Notes a row if its text starts with a label. `names` are its id and its identifier.
    pub(super) fn add(&mut self, position: usize, (namespace, time): (u32, i64), names: [&[u8]; 2], text: &str) {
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
            number: names.into_iter().find(|name| is_counted(name)).map(in_order_of_numbers).unwrap_or_default(),
            is_reply: false,
        });
    }

    /// Forgets the rows at these positions, which are in rising order.
    pub(super) fn remove(&mut self, positions: &[usize]) {
        let gone = self.all.extract_if(.., |turn| positions.binary_search(&turn.position).is_ok());
        gone.for_each(|turn| self.counts[turn.speaker as usize] -= 1);
    }

    /// By what a restore keeps, which is not the order of the rows.
    pub(super) fn put_in_order(&mut self) {
        self.all.sort_by(|a, b| a.place().cmp(&b.place()));
        for at in 1..self.all.len() {
            let (before, after) = (&self.all[at - 1], &self.all[at]);
            let around = &self.all[at.saturating_sub(2)..self.all.len().min(at + 2)];
            self.all[at].is_reply = before.namespace == after.namespace
                && before.speaker != after.speaker
                && after.time.abs_diff(before.time) <= LONGEST_PAUSE
                && self.has_speaker(before)
                && self.has_speaker(after)
                && around.windows(2).all(|pair| pair[0].place() != pair[1].place());
        }
    }

    fn has_speaker(&self, turn: &Turn) -> bool {
        self.counts[turn.speaker as usize] >= LEAST_TURNS
    }

    /// Each turn, between the one that it replies to and the one that replies to it.
    pub(super) fn with_neighbours(&self) -> impl Iterator<Item = (Option<&Turn>, &Turn, Option<&Turn>)> {
        self.all.iter().enumerate().filter(|(_, turn)| self.has_speaker(turn)).map(|(at, turn)| {
            (turn.is_reply.then(|| &self.all[at - 1]), turn, self.all.get(at + 1).filter(|next| next.is_reply))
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

/// Whether a name has a number that someone chose. A UUID or a hash says nothing of the order.
fn is_counted(name: &[u8]) -> bool {
    let digits = name.iter().filter(|&&byte| byte != b'-');
    let is_random =
        name.len() >= 16 && digits.clone().all(u8::is_ascii_hexdigit) && !digits.clone().all(u8::is_ascii_digit);
    !is_random && name.iter().any(u8::is_ascii_digit)
}

/// The name with its length before each number, so that `D2:10` sorts after `D2:9` and before `D10:1`.
fn in_order_of_numbers(name: &[u8]) -> Box<[u8]> {
    let mut key = Vec::new();
    for run in name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        key.extend(run[0].is_ascii_digit().then_some(run.len() as u8));
        key.extend(run);
    }
    key.into()
}

/// The last word before the first colon and space, leaving out what is in brackets.
fn speaker(text: &str) -> Option<&str> {
    let start = &text.as_bytes()[..text.len().min(LABEL_BYTES)];
    let label = &text[..memchr::memchr_iter(b':', start).find(|at| start.get(at + 1) == Some(&b' '))?];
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

    /// Two speakers take turns in the order of `rows`, which are read backwards. Returns those that are replies.
    fn replies(rows: &[(u32, i64, &str, &str)]) -> Vec<usize> {
        let mut turns = Turns::default();
        for (position, &(namespace, time, id, identifier)) in rows.iter().enumerate().rev() {
            let text = ["Baker: Why?", "Smith: So."][position % 2];
            turns.add(position, (namespace, time), [id, identifier].map(str::as_bytes), text);
        }
        turns.put_in_order();
        let reply = |(before, turn, _): (Option<&Turn>, &Turn, _)| {
            assert_eq!(before?.position + 1, turn.position);
            Some(turn.position)
        };
        turns.with_neighbours().filter_map(reply).collect()
    }

    #[test]
    fn turns_follow_each_other_by_number_within_a_namespace_and_a_session() {
        let mut rows = Vec::from(["D2:8", "D2:9", "D2:10", "D9:1", "D10:1", "D10:2"].map(|id| (0, 0, id, "chat")));
        rows.extend([(0, LONGEST_PAUSE as i64 + 1, "D10:3", "chat"), (1, 0, "D10:4", "chat")]);
        assert_eq!(replies(&rows), [1, 2, 3, 4, 5]);
    }

    #[test]
    fn random_ids_leave_the_order_to_the_identifier_or_the_time() {
        let ids = ["f", "a", "d", "b", "e", "c"].map(|digit| format!("{digit}1").repeat(16));
        let rows = |times: [i64; 6], identifiers: [&'static str; 6]| {
            Vec::from_iter((0..6).map(|at| (0, times[at], ids[at].as_str(), identifiers[at])))
        };
        assert_eq!(replies(&rows([0; 6], ["t7", "t8", "t9", "t10", "t11", "t12"])), [1, 2, 3, 4, 5]);
        assert_eq!(replies(&rows([1, 2, 3, 3, 4, 5], ["chat"; 6])), [1, 5]);
    }
}
