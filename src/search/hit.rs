//! The results of a search, as callers get them.

use std::ops::Range;

use serde::Serialize;
use serde_json::value::RawValue;

use super::passage::{self, Sense, TermMatcher};
use super::section::{self, LONG_TEXT_BYTES};
use crate::Findings;
use crate::format::typed::Standing;
use crate::store::{Memory, Selection, okf_lapse};

/// A text this short is cut at its end, wherever the answer is.
const SHORT_TEXT_BYTES: usize = 120;

/// A search result, in the shape of a chat message.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Hit {
    /// Always `system`.
    pub role: String,
    /// The memory's text, or the summary of a file. Under a limit on characters, the part that answers.
    pub content: String,
    /// Of a long `content`, the part that answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passage: Option<String>,
    /// The memory's id.
    pub memory_id: String,
    /// The memory's identifier.
    pub identifier: String,
    /// Whose memory it is. HotMem 0.2.6 does not say.
    #[serde(default)]
    pub namespace: String,
    /// Relevance from 0 to 1. A good answer scores about 0.8.
    pub score: f64,
    /// When the memory was made.
    pub created_at: String,
    /// Its tags as a JSON list, if they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schemars(with = "Option<serde_json::Value>"))]
    pub tags: Option<Box<RawValue>>,
    /// Its metadata as a JSON object, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schemars(with = "Option<serde_json::Value>"))]
    pub metadata: Option<Box<RawValue>>,
    /// The kind of a typed record, and whether it holds. If not, `content` starts by saying so.
    #[serde(flatten)]
    pub standing: Option<Standing>,
}

/// The hits of a search, and what there is to know about them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SearchReport {
    /// The best first.
    pub hits: Vec<Hit>,
    /// That the store's model is missing, say, or that no hit clearly answers.
    pub warnings: Findings,
}

/// The memories that answer a question, best first, each with its score.
pub(crate) struct Matches {
    pub(crate) memories: Vec<(Memory, f64)>,
    /// For each memory, the part of its [`Memory::text`] that answers, if a model has chosen one.
    pub(crate) passages: Vec<Option<Range<usize>>>,
    pub(crate) matchers: Vec<TermMatcher>,
    /// `None` if only words were searched.
    pub(crate) sense: Option<Sense>,
    pub(crate) warnings: Findings,
}

/// What a text starts with if it no longer holds. Many clients show a model nothing but the content.
fn mark(memory: &Memory, standing: Option<Standing>) -> String {
    match standing.filter(|standing| !standing.current) {
        Some(standing) => format!("[{} {}] ", standing.word(), standing.kind),
        None => okf_lapse(memory.metadata.get()).map(|lapse| format!("[{lapse} page] ")).unwrap_or_default(),
    }
}

impl Matches {
    /// The hits, cut where their text together reaches `max_chars`.
    pub(super) fn report(self, &Selection { max_chars, with_details, .. }: &Selection) -> SearchReport {
        let mut room = max_chars.and_then(|most| usize::try_from(most).ok()).unwrap_or(usize::MAX);
        let mut hits = Vec::new();
        for ((memory, score), chosen) in self.memories.into_iter().zip(self.passages) {
            if room == 0 {
                break;
            }
            let standing = Standing::of(&memory.id, memory.metadata.get());
            let (mark, text) = (mark(&memory, standing), memory.text());
            let best = || chosen.clone().unwrap_or_else(|| section::best(text, &self.matchers).range);
            let room_for_text = room.saturating_sub(mark.chars().count());
            let shown = if text.len() > SHORT_TEXT_BYTES && text.chars().nth(room_for_text).is_some() {
                &passage::excerpt(text, best(), room_for_text, &self.matchers, self.sense.as_ref())
            } else {
                text
            };
            let content = String::from_iter(mark.chars().chain(shown.chars()).take(room));
            let passage =
                (max_chars.is_none() && text.len() > LONG_TEXT_BYTES).then(|| format!("{mark}{}", &text[best()]));
            room -= content.chars().count();
            let Memory { id: memory_id, identifier, namespace, created_at, tags, metadata, .. } = memory;
            hits.push(Hit {
                role: "system".into(),
                content,
                passage,
                memory_id,
                identifier,
                namespace,
                score,
                created_at,
                tags: with_details.then_some(tags),
                metadata: with_details.then_some(metadata),
                standing,
            });
        }
        SearchReport { hits, warnings: self.warnings }
    }
}
