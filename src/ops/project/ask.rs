//! `ask`: short passages from a project's decisions, memories and history.

use std::collections::HashSet;

use serde::Serialize;

use crate::project::Project;
use crate::project::history::{DECISION, HistoryEntry, OBJECTIVE};
use crate::project::revision::Thread;
use crate::session::pattern::among;
use crate::store::Store;
use crate::{Control, Evidence, Memory, Result, Selection};

const PASSAGE_WORDS: usize = 60;
const PASSAGE_CHARS: usize = 500;
/// How many of each store's best matches are weighed against each other.
const CANDIDATES: u64 = 60;
/// Words that make a sentence a question, and say nothing of its subject.
const ASKING: &str = "a about an and any are as at be been but by can could did do does for from had has have how i if in \
    is it its me my of on or our s should so that the their there these they this to us was we were what when where \
    which who whom whose why will with would you your";

/// Part of an answer. Its text is untrusted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Passage {
    /// `decision`, `objective`, `prompt`, `reply` or `memory`.
    pub kind: &'static str,
    /// The part of the text that best fits the question.
    pub text: String,
    /// The agent in whose session it was said, or a memory's source.
    pub agent: String,
    /// When.
    pub date: String,
    /// The session and its transcript entry, or a memory's identifier.
    pub source: String,
    /// The thread of work. A memory has none.
    pub thread: Option<String>,
    /// How well it fits, from 0 to 1.
    pub score: f64,
}

impl Project {
    /// The passages that best answer a question, from the thread `name` or from all. No model is called.
    pub fn ask(&self, question: &str, name: Option<&str>, limit: usize, control: &Control) -> Result<Vec<Passage>> {
        let all = words(question).map(str::to_lowercase).collect::<Vec<_>>();
        let telling = Vec::from_iter(all.iter().filter(|word| !among(word, ASKING)).cloned());
        let terms = if telling.is_empty() { all } else { telling };
        let (query, limit_each) = (terms.join(" "), Some(CANDIDATES.max(limit as u64)));

        let mut found = Vec::new();
        if let Some(history) = self.history(control)? {
            let namespaces = Vec::from_iter(Thread::named(name)?.map(|thread| thread.to_string()));
            // Decisions are few, and must not be crowded out by talk.
            for identifier in [Some(DECISION.to_owned()), None] {
                let selection = Selection { namespaces: namespaces.clone(), identifier, limit: limit_each };
                let matches = history.best_matches(&query, &selection)?;
                found.extend(matches.into_iter().filter_map(|(memory, score)| said(memory, score)));
            }
        }
        let db = self.local(crate::project::STORE)?;
        if db.exists() {
            let matches = Store::open(&db, control)?
                .best_matches(&query, &Selection { limit: limit_each, ..Selection::default() })?;
            found.extend(matches.into_iter().map(|(memory, score)| remembered(memory, score)));
        }

        found.iter_mut().for_each(|passage| passage.fit_to(&terms));
        found.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| b.date.cmp(&a.date)));
        // A decision or an objective repeats the turn that it was taken from.
        let mut seen = HashSet::new();
        found.retain(|passage| {
            seen.insert((passage.source.clone(), passage.thread.is_none().then(|| passage.text.clone())))
        });
        found.truncate(limit);
        Ok(found)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn said(memory: Memory, score: f64) -> Option<Passage> {
    let (thread, identifier) = (Some(memory.namespace.clone()), memory.identifier.clone());
    let HistoryEntry { text, date, origin } = HistoryEntry::of(memory)?;
    let kind = match identifier.as_str() {
        DECISION => DECISION,
        OBJECTIVE => OBJECTIVE,
        _ if origin.evidence == Evidence::UserConfirmation => "prompt",
        _ => "reply",
    };
    Some(Passage {
        kind,
        text,
        agent: origin.agent,
        date,
        source: format!("{}/{}", origin.session_id, origin.source),
        thread,
        score,
    })
}

fn remembered(memory: Memory, score: f64) -> Passage {
    let Memory { fact_text: text, source: agent, created_at: date, identifier: source, .. } = memory;
    Passage { kind: "memory", text, agent, date, source, thread: None, score }
}

/// Whether two lowercase words differ at most in their endings.
fn are_kin(a: &str, b: &str) -> bool {
    let shared = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    let (shorter, longer) = (a.chars().count().min(b.chars().count()), a.chars().count().max(b.chars().count()));
    a == b || shared >= 3 && shared + 1 >= shorter && shared + 4 >= longer
}

impl Passage {
    /// Cuts the text to its best stretch. BM25 scores of two stores cannot be compared, so the share
    /// of the question that the stretch covers counts for most.
    fn fit_to(&mut self, terms: &[String]) {
        let tokens = Vec::from_iter(self.text.split_whitespace());
        let has = |token: &str, term: &String| words(token).any(|word| are_kin(word, term));
        let marks = |token: &&str| {
            let token = token.to_lowercase();
            terms
                .iter()
                .take(64)
                .enumerate()
                .fold(0_u64, |marks, (bit, term)| marks | u64::from(has(&token, term)) << bit)
        };
        let marks = Vec::from_iter(tokens.iter().map(marks));
        let covered =
            |start: usize| marks[start..].iter().take(PASSAGE_WORDS).fold(0, |all, marks| all | marks).count_ones();
        let starts = (0..tokens.len()).filter(|&at| marks[at] != 0).map(|at| at.saturating_sub(PASSAGE_WORDS / 4));
        let best = starts.chain([0]).max_by_key(|&start| (covered(start), std::cmp::Reverse(start))).unwrap_or(0);
        let start = best.min(tokens.len().saturating_sub(PASSAGE_WORDS));

        let weight = match self.kind {
            DECISION => 0.15,
            "memory" => 0.1,
            OBJECTIVE => 0.01,
            _ => 0.0,
        };
        let coverage = f64::from(covered(start)) / terms.len().clamp(1, 64) as f64;
        self.score = ((0.6 * coverage + 0.25 * self.score + weight) * 1e4).round() / 1e4;
        let end = tokens.len().min(start + PASSAGE_WORDS);
        let whole = tokens[start..end].join(" ");
        let shown: String = whole.chars().take(PASSAGE_CHARS).collect();
        let [before, after] =
            [start > 0, end < tokens.len() || shown.len() < whole.len()].map(|is_cut| if is_cut { "…" } else { "" });
        self.text = format!("{before}{shown}{after}");
    }
}
