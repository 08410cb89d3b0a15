//! The ranker: BM25 over the terms of a question, a bonus for phrases, and a floor below which a match is noise.

use std::sync::Arc;

use super::directory::Directory;
use super::postings::Postings;
use super::question::Role;

/// BM25's constants, at the values usual for short passages.
const K1: f32 = 0.9;
const B: f32 = 0.4;
/// The floor of the inverse document frequency, which nearly universal words share.
const LEAST_IDF: f64 = 0.1;
/// The factor on the weight of a minor term.
const MINOR: f32 = 0.3;
/// Importance from 0 to 1 moves relevance by this share, so it settles only near ties.
const IMPORTANCE: f32 = 0.06;
/// The most that shortness and importance raise the relevance of a row.
const MOST_BOOST: f32 = (K1 + 1.0) / (1.0 + K1 * (1.0 - B)) * (1.0 + IMPORTANCE / 2.0);
/// A section counts as a memory of this many times the average length, so that a short one with the same words wins.
const SECTION_LENGTH: f32 = 2.0;
/// A row is noise if it has neither this share of the question, nor this share of a unique word's weight.
const NOISE_OF_QUESTION: f32 = 0.15;
const NOISE_OF_UNIQUE_WORD: f32 = 0.4;
/// The share of the question that a row needs if it has only commonplace words of it.
const COMMONPLACE: f32 = 0.45;

struct Feature {
    postings: Arc<Postings>,
    weight: f32,
    role: Role,
}

/// The weighted terms and bonuses of one question in one collection.
pub(crate) struct Ranking {
    row_count: f64,
    /// The terms, and then the bonuses.
    features: Vec<Feature>,
    terms: usize,
    /// The weight of all terms, found or not.
    asked: f32,
}

fn saturate(count: f32, relative_length: f32) -> f32 {
    count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * relative_length))
}

impl Ranking {
    pub(crate) fn new(row_count: u64) -> Self {
        Self { row_count: row_count as f64, features: Vec::new(), terms: 0, asked: 0.0 }
    }

    fn idf(&self, frequency: f64) -> f32 {
        ((self.row_count + 1.0) / (frequency.clamp(1.0, self.row_count.max(1.0)) + 0.5)).ln().max(LEAST_IDF) as f32
    }

    /// Returns the term's weight.
    pub(crate) fn add_term(&mut self, postings: Arc<Postings>, role: Role) -> f32 {
        let weight = self.idf(postings.frequency()) * if role > Role::Minor { 1.0 } else { MINOR };
        self.asked += weight;
        self.terms += 1;
        self.features.push(Feature { postings, weight, role });
        weight
    }

    /// Adds a bonus for rows in which terms occur together: `share` of the weight of a term that is as rare.
    pub(super) fn add_bonus(&mut self, postings: Postings, share: f32) {
        let weight = share * self.idf(postings.frequency()).min(self.asked);
        self.features.push(Feature { postings: postings.into(), weight, role: Role::Minor });
    }

    /// The rows that may answer, each with an upper bound of its relevance.
    pub(super) fn candidates(&self) -> impl Iterator<Item = (i64, f32)> {
        // Sums are kept for a window of rowids at a time, since rowids may lie far apart.
        const WINDOW: usize = 1024;
        let mut unread = Vec::from_iter(self.features.iter().map(|feature| feature.postings.rows()));
        let (mut candidates, floor) = (Vec::new(), self.noise_floor() / 2.0);
        while let Some(start) = unread.iter().filter_map(|rows| Some(rows.first()?.0)).min() {
            let mut sums = [0.0; WINDOW];
            for (rows, feature) in unread.iter_mut().zip(&self.features) {
                let inside;
                (inside, *rows) = rows.split_at(rows.partition_point(|&(row, _)| row.abs_diff(start) < WINDOW as u64));
                for &(row, count) in inside {
                    sums[(row - start) as usize] += feature.weight * saturate(count, 1.0);
                }
            }
            // Branchless, since the comparison is unpredictable.
            let (mut above_floor, mut count) = ([0_u16; WINDOW], 0);
            for (offset, sum) in sums.iter().enumerate() {
                above_floor[count] = offset as u16;
                count += usize::from(*sum > floor);
            }
            candidates.extend(above_floor[..count].iter().map(|&at| (start + i64::from(at), sums[usize::from(at)])));
        }
        candidates.into_iter().map(|(row, sum)| (row, sum * MOST_BOOST))
    }

    /// Those of each term, and then of each bonus.
    pub(super) fn postings(&self) -> Vec<Arc<Postings>> {
        self.features.iter().map(|feature| feature.postings.clone()).collect()
    }

    fn noise_floor(&self) -> f32 {
        (NOISE_OF_QUESTION * self.asked).min(NOISE_OF_UNIQUE_WORD * self.idf(1.0))
    }

    pub(super) fn is_noise(&self, row: i64) -> bool {
        let met =
            self.features.iter().filter(|feature| feature.role > Role::Minor && feature.postings.count(row) > 0.0);
        let (weight, role) =
            met.fold((0.0, Role::Minor), |(sum, role), feature| (sum + feature.weight, feature.role.max(role)));
        let needed = if role == Role::Subject { self.noise_floor() } else { COMMONPLACE * self.asked };
        weight == 0.0 || weight < needed
    }

    /// `relative_length` is the length of the row's text divided by the average.
    pub(crate) fn relevance(&self, row: i64, relative_length: f32, importance: f32) -> f32 {
        let part = |feature: &Feature| feature.weight * saturate(feature.postings.count(row), relative_length);
        self.features.iter().map(part).sum::<f32>() * weight_of(importance)
    }

    /// The relevance of a section of the row that has these `terms`, a bit for each, and counts each at most once.
    pub(super) fn section_relevance(&self, row: i64, terms: u64, importance: f32) -> f32 {
        let present = self.features[..self.terms].iter().enumerate().filter(|(term, _)| terms >> term & 1 == 1);
        let part = |feature: &Feature| feature.weight * saturate(feature.postings.count(row).min(1.0), SECTION_LENGTH);
        present.map(|(_, feature)| part(feature)).sum::<f32>() * weight_of(importance)
    }

    /// [`Ranking::relevance`] for each position of the directory.
    pub(super) fn relevances(&self, directory: &Directory, average_length: f32) -> Vec<f32> {
        let mut sums = vec![0.0; directory.entries.len()];
        for feature in &self.features {
            for (at, count) in directory.positions(&feature.postings) {
                sums[at] += feature.weight * saturate(count, directory.entries[at].length / average_length);
            }
        }
        let matched = sums.iter_mut().zip(&directory.entries).filter(|(sum, _)| **sum > 0.0);
        matched.for_each(|(sum, entry)| *sum *= weight_of(entry.importance));
        sums
    }

    /// [`Ranking::score`] for each position of the directory.
    pub(super) fn scores(&self, directory: &Directory, average_length: f32) -> Vec<f32> {
        let mut scores = self.relevances(directory, average_length);
        scores.iter_mut().filter(|score| **score > 0.0).for_each(|score| *score = word_score(*score / self.asked));
        scores
    }

    /// Relevance on a scale from 0 to 1, to four places. A memory with each term once has about 0.8.
    pub(crate) fn score(&self, relevance: f32) -> f64 {
        to_four_places(word_score(relevance / self.asked).into())
    }
}

fn weight_of(importance: f32) -> f32 {
    1.0 + IMPORTANCE * (importance.clamp(0.0, 1.0) - 0.5)
}

/// From 0 to 1, for a text that has this share of a question.
pub(super) fn word_score(share: f32) -> f32 {
    1.0 - (-1.6 * share).exp()
}

/// From 0 to 1, for a score of meaning and words in standard deviations. Three of them give 0.5.
pub(super) fn fused_score(deviations: f32) -> f64 {
    to_four_places(1.0 / (1.0 + (1.5 - f64::from(deviations) / 2.0).exp()))
}

/// The score of a passage cut from a memory with `score`. The terms may lie far apart in a long text, so
/// `coverage`, the share of the question that the passage has, counts as much. `prior` is that of its kind.
pub(crate) fn passage_score(score: f64, coverage: f64, prior: f64) -> f64 {
    to_four_places((coverage + score) / 2.0 * prior)
}

fn to_four_places(score: f64) -> f64 {
    (score * 1e4).round() / 1e4
}
