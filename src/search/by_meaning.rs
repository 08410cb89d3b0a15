//! Search by meaning and words together: fuses their scores, reranks the best, and drops what does not fit.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::directory::{Age, Directory};
use super::exact::{RareToken, Tokens};
use super::find::{Found, Search};
use super::fusion::{self, Fusion, STRONG_WORDS, Spread};
use super::passage::{self, Sense};
use super::sieve::{self, Candidate, Sieve};
use super::vectors::{Likeness, Vectors};
use super::{rank, turns, words};
use crate::models::{CrossEncoder, Model, passages};
use crate::store::model::StoreModel;
use crate::store::{Memory, Reranker};
use crate::{At, Finding, Findings, Reason, Result};

/// How many of the best rows a cross-encoder reads.
const RERANKED: usize = 20;
/// The weight of its logit, and the logit that leaves a score as it is.
const LOGIT: f32 = 0.3;
const NEUTRAL_LOGIT: f32 = -5.0;
/// Below this logit it sees no answer. It misses some paraphrases, so that alone drops no row.
const NO_ANSWER: f32 = -9.0;
/// Closeness, in deviations above unrelated texts: below the first a row is no hit, some row must reach the second,
/// and without a cross-encoder the third removes doubt.
const UNRELATED: f32 = 1.5;
const RELATED: f32 = 2.5;
const CLOSE: f32 = 4.0;
/// A word score that removes doubt.
const ALL_WORDS: f32 = 0.75;
/// A search without a limit finds the rows with a word of the question, and those with this score.
const OUTSTANDING: f32 = 3.0;
/// Taken off a typed record that is superseded or deprecated.
const RETIRED: f32 = 2.5;
/// Taken off a row that has a code of the question only inside a longer one.
const PART_OF_CODE: f32 = 6.0;

/// The models of a store that this machine has.
pub(super) struct Models {
    pub(super) model: Arc<Model>,
    reranker: Option<String>,
}

impl Models {
    pub(super) fn open(of_store: &StoreModel, reranker: Reranker) -> Result<Self> {
        let model = Model::open(&of_store.name)?;
        Ok(Self { reranker: of_store.reranker_for(&model).filter(|_| reranker != Reranker::None), model })
    }

    /// A store can do without its cross-encoder, so only a damaged one is an error.
    pub(super) fn cross_encoder(&self) -> Result<Option<Arc<CrossEncoder>>> {
        match self.reranker.as_deref().map(CrossEncoder::open).transpose() {
            Err(error) if error.reason() == Reason::ModelMissing => Ok(None),
            opened => opened,
        }
    }
}

/// One of the best rows, and the evidence for it.
struct Finalist {
    row: i64,
    memory: Memory,
    age: Age,
    score: f32,
    passage: Range<usize>,
    /// The turn that asked what this one answers.
    asked_in: Option<i64>,
    /// `None` without a vector.
    closeness: Option<f32>,
    /// From 0 to 1. It is 0 for a match that word search would drop.
    words: f32,
    has_rare_token: bool,
    logit: Option<f32>,
}

impl Finalist {
    fn is_sure(&self) -> bool {
        let by_meaning = self.logit.map_or(self.closeness >= Some(CLOSE), |logit| logit > NO_ANSWER);
        by_meaning || self.has_rare_token || self.words >= ALL_WORDS
    }

    fn may_fit(&self) -> bool {
        self.is_sure() || self.words >= STRONG_WORDS || self.closeness.is_none_or(|closeness| closeness >= RELATED)
    }

    fn is_unrelated(&self) -> bool {
        !self.may_fit() && self.words == 0.0 && self.closeness < Some(UNRELATED)
    }
}

impl Search<'_> {
    pub(super) fn by_meaning(
        &self,
        sense: &Sense,
        models: &Models,
        Tokens { rare: rare_tokens, unknown }: &Tokens,
        warnings: &mut Findings,
    ) -> Result<Vec<Found>> {
        let mut finalists = self.finalists(sense, rare_tokens, warnings)?;
        // A code has settled the matter, and a cross-encoder cannot tell it from its neighbours either.
        if !rare_tokens.iter().any(|token| token.is_code)
            && let Err(error) = self.rerank(models, &mut finalists)
        {
            warnings.push(Finding::new(error.reason(), format!("the hits were not reranked: {error}")));
        }
        finalists.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.age.cmp(&a.age)));
        finalists.retain(|finalist| !finalist.is_unrelated());
        for code in unknown {
            let is_about_another = |finalist: &Finalist| code.has_sibling_in(&words::fold(finalist.memory.text()));
            finalists.retain(|finalist| finalist.has_rare_token || finalist.is_sure() && !is_about_another(finalist));
            warnings.push(Finding::new(Reason::WeakMatch, format!("no memory has {}", code.text)));
        }
        finalists.truncate(self.limit.unwrap_or(usize::MAX));
        if !finalists.iter().any(Finalist::may_fit) {
            return Ok(Vec::new());
        } else if !finalists.iter().any(Finalist::is_sure) {
            warnings.push(Finding::new(
                Reason::WeakMatch,
                "no memory clearly answers this, and these are only the nearest",
            ));
        }
        let found = |Finalist { row, memory, score, passage, .. }| Found {
            row,
            memory,
            score: rank::fused_score(score),
            passage: Some(passage),
        };
        Ok(finalists.into_iter().map(found).collect())
    }

    /// The best rows by the fused score, best first.
    fn finalists(&self, sense: &Sense, rare_tokens: &[RareToken], warnings: &mut Findings) -> Result<Vec<Finalist>> {
        let (store, model) = (self.store, &*sense.model);
        let directory = self.corpus.directory(&store.connection, &store.shape, Some(&model.space())).at(&store.path)?;
        let Some(vectors) = &directory.vectors else { return Ok(Vec::new()) };
        let selected = &directory.select(&self.selection.namespaces, self.corpus.last_row);
        warnings.extend(count_unembedded(&directory, selected));
        let words = &self.ranking.scores(&directory, self.scope.average_length);
        let fusion = Fusion { directory: &directory, vectors, selected, query: self.query, words, rare_tokens };
        let (scores, spread) = fusion.scores(model, &sense.question);

        let (scores, cutoff) = (&scores, sieve::cutoff(&scores));
        let candidate =
            |at: usize| Candidate { score: scores[at], age: Some(&directory.entries[at].age), row: directory.rows[at] };
        let candidates = |are_best| {
            let is_wanted = move |&at: &usize| (scores[at] >= cutoff) == are_best && scores[at].is_finite();
            selected.iter().map(|&at| at as usize).filter(is_wanted).map(candidate)
        };
        let mut sieve = Sieve::new(store, self.selection, candidates(true).collect()).with_reserve(candidates(false));
        let mut finalists = Vec::new();
        while finalists.len() < self.limit.map_or(usize::MAX, |limit| limit.max(RERANKED))
            && let Some(Candidate { score, row, .. }) = sieve.next_candidate()
        {
            let at = directory.rows.partition_point(|&other| other < row);
            let words = if words[at] == 0.0 || self.ranking.is_noise(row) { 0.0 } else { words[at] };
            let has_to_match = directory.entries[at].vectors.is_empty()
                || self.limit.is_none() && finalists.len() >= RERANKED && score < OUTSTANDING;
            if words == 0.0 && has_to_match {
                continue;
            }
            let Some(facts) = sieve.read(row).at(&store.path)? else { continue };
            let Some(memory) = self.memory(row)? else { continue };
            let likenesses = compare_passages(vectors, directory.entries[at].vectors.clone(), &spread);
            let tokens = Vec::from_iter(rare_tokens.iter().filter(|token| token.rows.count(row) > 0.0));
            let parts =
                tokens.iter().filter(|token| token.is_code && token.is_only_part_in(&words::fold(memory.text())));
            finalists.push(Finalist {
                row,
                age: facts.age,
                score: score - RETIRED * f32::from(facts.is_retired) - PART_OF_CODE * parts.count() as f32,
                passage: self.best_passage(memory.text(), &likenesses, &spread, rare_tokens),
                asked_in: None,
                closeness: likenesses
                    .iter()
                    .map(|likeness| model.background().closeness(likeness.cosine))
                    .reduce(f32::max),
                words,
                has_rare_token: !tokens.is_empty(),
                logit: None,
                memory,
            });
        }
        note_questions(&directory, &mut finalists);
        Ok(finalists)
    }

    /// The passage of a text that scores best, as a row would.
    fn best_passage(
        &self,
        text: &str,
        likenesses: &[Likeness],
        spread: &Spread,
        rare_tokens: &[RareToken],
    ) -> Range<usize> {
        let ranges = passages::split(text);
        if ranges.len() == 1 {
            return 0..text.len();
        }
        // A static model has one vector for all of them.
        let likenesses = if likenesses.len() == ranges.len() { likenesses } else { &[] };
        passage::best_of(ranges, |number, range| {
            let (passage, folded) = (&text[range.clone()], words::fold(&text[range.clone()]));
            let rare = rare_tokens.iter().filter(|token| folded.contains(&token.folded)).map(fusion::rare_part);
            let meaning = likenesses.get(number).map_or(0.0, |likeness| spread.standardise(likeness.centred));
            meaning + fusion::words_part(passage::word_score(passage, &self.matchers)) + rare.sum::<f32>()
        })
    }

    /// Adds the cross-encoder's opinion to the scores.
    fn rerank(&self, models: &Models, finalists: &mut [Finalist]) -> Result<()> {
        let Some(cross_encoder) = models.cross_encoder()? else { return Ok(()) };
        let mut texts = Vec::new();
        for Finalist { memory, passage, asked_in, .. } in finalists.iter().take(RERANKED) {
            let asker = asked_in.map(|row| self.memory(row)).transpose()?.flatten();
            let asked = asker.as_ref().and_then(|asker| turns::question_in(&asker.fact_text));
            texts.push(passages::under_heading(asked.unwrap_or(&memory.fact_summary), &memory.text()[passage.clone()]));
        }
        let logits = cross_encoder.judge(self.query, &texts)?;
        // The rows that it has not read stay behind those that it has.
        let lowest = logits.iter().copied().fold(f32::INFINITY, f32::min);
        for (number, finalist) in finalists.iter_mut().enumerate() {
            finalist.logit = logits.get(number).copied();
            finalist.score += LOGIT * (finalist.logit.unwrap_or(lowest) - NEUTRAL_LOGIT);
        }
        Ok(())
    }
}

fn compare_passages(vectors: &Vectors, numbers: Range<u32>, spread: &Spread) -> Vec<Likeness> {
    numbers.map(|number| spread.probe.compare_stored(vectors, number)).collect()
}

fn note_questions(directory: &Directory, finalists: &mut [Finalist]) {
    let mut by_row = HashMap::<_, _, foldhash::fast::RandomState>::from_iter(
        finalists.iter_mut().take(RERANKED).map(|finalist| (finalist.row, &mut finalist.asked_in)),
    );
    for (before, turn, _) in directory.turns.with_neighbours() {
        if let Some(before) = before.filter(|before| before.is_question)
            && let Some(asked_in) = by_row.get_mut(&directory.rows[turn.position])
        {
            **asked_in = Some(directory.rows[before.position]);
        }
    }
}

fn count_unembedded(directory: &Directory, selected: &[u32]) -> Option<Finding> {
    let entries = selected.iter().map(|&at| &directory.entries[at as usize]);
    let count = entries.filter(|entry| entry.vectors.is_empty() && entry.length > 0.0).count();
    let message = || format!("memories without the model's vectors are found only by their words: {count}");
    (count > 0).then(|| Finding::new(Reason::NotEmbedded, message()))
}
