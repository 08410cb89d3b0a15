//! One score for every row, from its meaning and its words.
//!
//! Scores count standard deviations: a row's likeness to the question is compared with that of all the others, so
//! the weights suit any model.

use rayon::prelude::*;

use super::directory::Directory;
use super::exact::RareToken;
use super::period::Period;
use super::turns::Turn;
use super::vectors::{Probe, Vectors};
use crate::models::Model;

/// Times the cube of a word score. A fifth of the question adds almost nothing, and all of it two deviations.
const WORDS: f32 = 4.0;
/// Times the square, for a turn. Much of a turn is small talk, so its vector says less.
const WORDS_OF_TURN: f32 = 5.0;
/// From this word score on, a row answers whatever its vector says: the words may be in a tag or the identifier.
pub(super) const STRONG_WORDS: f32 = 0.6;
const STRONG_WORDS_SLOPE: f32 = 15.0;
/// For a row with a rare name of the question, and for each rare code.
const NAME: f32 = 3.0;
const CODE: f32 = 12.0;
/// The shares of a turn's score that go to its answer, to any other next turn, and to the turn before.
const TO_ANSWER: f32 = 0.6;
const TO_NEXT: f32 = 0.15;
const TO_PREVIOUS: f32 = 0.1;
/// For a turn of the speaker that the question names, and for one from the time that it names.
const SPEAKER: f32 = 1.5;
const PERIOD: f32 = 1.5;
/// Importance from 0 to 1 adds this much, so it settles only near ties.
const IMPORTANCE: f32 = 0.1;
/// About how many rows the mean vector is taken from.
const SAMPLE: usize = 2048;
/// How many rows one core compares at a time.
const JOB_ROWS: usize = 16_384;

/// How much a word score adds to that of the meaning.
pub(super) fn words_part(words: f32) -> f32 {
    WORDS * words.powi(3)
}

pub(super) fn rare_part(token: &RareToken) -> f32 {
    if token.is_code { CODE } else { NAME }
}

/// A question's vector, and how the likeness of the selected rows to it is spread.
pub(super) struct Spread {
    pub(super) probe: Probe,
    mean: f32,
    deviation: f32,
}

impl Spread {
    /// A centred likeness in standard deviations.
    pub(super) fn standardise(&self, centred: f32) -> f32 {
        (centred - self.mean) / self.deviation
    }
}

pub(super) struct Fusion<'a> {
    pub(super) directory: &'a Directory,
    pub(super) vectors: &'a Vectors,
    /// Positions in the directory.
    pub(super) selected: &'a [u32],
    pub(super) query: &'a str,
    /// From 0 to 1, for each position.
    pub(super) words: &'a [f32],
    pub(super) rare_tokens: &'a [RareToken],
}

impl Fusion<'_> {
    /// The score of each position. It is minus infinity for a row that is not selected, or has neither vector nor word.
    pub(super) fn scores(&self, model: &Model, question: &[f32]) -> (Vec<f32>, Spread) {
        let (likenesses, spread) = self.compare(question, &model.background().vectors);
        let mut scores = vec![f32::NEG_INFINITY; self.directory.entries.len()];
        for (&at, centred) in self.selected.iter().zip(likenesses) {
            let (words, importance) = (self.words[at as usize], self.directory.entries[at as usize].importance);
            let meaning = match words {
                _ if centred.is_finite() => spread.standardise(centred),
                0.0 => continue,
                // Rows with these words are about this near, where they have a vector.
                _ => 1.0 + 3.0 * words,
            };
            let least = if words > STRONG_WORDS { STRONG_WORDS_SLOPE * (words - STRONG_WORDS) } else { meaning };
            scores[at as usize] = meaning.max(least) + words_part(words) + IMPORTANCE * importance.clamp(0.0, 1.0);
        }
        self.add_conversation(&mut scores);
        self.add_rare_tokens(&mut scores);
        (scores, spread)
    }

    /// The centred likeness of each selected row.
    fn compare(&self, question: &[f32], background: &[Vec<f32>]) -> (Vec<f32>, Spread) {
        let entry = |&at: &u32| &self.directory.entries[at as usize];
        // By id, so that a restored store has the same sample.
        let mask = (self.selected.len() / SAMPLE).next_power_of_two() as u32 - 1;
        let sample = self.selected.iter().map(entry).filter(|entry| entry.age.id_hash & mask == 0);
        let probe =
            Probe::new(question, self.vectors.mean(sample.flat_map(|entry| entry.vectors.clone().take(1)), background));

        let mut likenesses = vec![0.0; self.selected.len()];
        likenesses.par_chunks_mut(JOB_ROWS).zip(self.selected.par_chunks(JOB_ROWS)).for_each(|(best, rows)| {
            probe.scan(self.vectors, rows.iter().map(|at| entry(at).vectors.clone()), best);
        });
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        let others = background.iter().map(|vector| probe.compare(vector).centred);
        for value in likenesses.iter().copied().filter(|value| value.is_finite()).chain(others).map(f64::from) {
            (count, sum, squares) = (count + 1.0, sum + value, squares + value * value);
        }
        let mean = sum / f64::max(count, 1.0);
        let deviation = (squares / f64::max(count, 1.0) - mean * mean).max(1e-6).sqrt();
        (likenesses, Spread { probe, mean: mean as f32, deviation: deviation as f32 })
    }

    fn add_conversation(&self, scores: &mut [f32]) {
        let turns = &self.directory.turns;
        let (speakers, period) = (turns.named_in(self.query), Period::named_in(self.query));
        let own = |at: usize| scores[at] - words_part(self.words[at]) + WORDS_OF_TURN * self.words[at].powi(2);
        let (mut changed, mut last_time) = (Vec::new(), None);
        for (before, turn, after) in turns.with_neighbours() {
            let share = |other: &Turn, share: f32| share * own(other.position).max(0.0);
            let shared = before
                .map_or(0.0, |before| share(before, if before.is_question { TO_ANSWER } else { TO_NEXT }))
                + after.map_or(0.0, |after| share(after, TO_PREVIOUS));
            // The turns of a session often have one time.
            let time = self.directory.entries[turn.position].age.time;
            let known = last_time.filter(|&(last, _)| last == time);
            let is_told = || (time, period.is_some_and(|period| period.is_told_at(time)));
            let (_, is_in_period) = *last_time.insert(known.unwrap_or_else(is_told));
            let is_named = speakers.binary_search(&turn.speaker).is_ok();
            let named = SPEAKER * f32::from(is_named) + PERIOD * f32::from(is_in_period);
            changed.push((turn.position, own(turn.position) + shared + named));
        }
        changed.into_iter().for_each(|(at, score)| scores[at] = score);
    }

    /// Codes add up. Several names count as one, since they are often the parts of one.
    fn add_rare_tokens(&self, scores: &mut [f32]) {
        let mut named = Vec::new();
        for token in self.rare_tokens {
            for (at, _) in self.directory.positions(&token.rows) {
                if token.is_code || !named.contains(&at) {
                    scores[at] += rare_part(token);
                }
                if !token.is_code {
                    named.push(at);
                }
            }
        }
    }
}
