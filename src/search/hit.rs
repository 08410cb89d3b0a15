//! The results of a search, as callers get them.

use serde::Serialize;

use super::passage::TermMatcher;
use crate::format::typed::Standing;
use crate::store::{Memory, okf_lapse};

/// A search result, in the shape of a chat message.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Hit {
    /// Always `system`.
    pub role: String,
    /// The memory's text, or the summary of a file.
    pub content: String,
    /// The memory's id.
    pub memory_id: String,
    /// The memory's identifier.
    pub identifier: String,
    /// Whose memory it is. HotMem 0.2.6 does not say.
    #[serde(default)]
    pub namespace: String,
    /// Relevance from 0 to 1. A memory that has each word of the query once scores about 0.8.
    pub score: f64,
    /// When the memory was made.
    pub created_at: String,
    /// The kind of a typed record, and whether it holds. If not, `content` starts by saying so.
    #[serde(flatten)]
    pub standing: Option<Standing>,
}

/// The memories that answer a question, best first, each with its score.
pub(crate) struct Matches {
    pub(crate) memories: Vec<(Memory, f64)>,
    pub(crate) matchers: Vec<TermMatcher>,
}

impl Hit {
    fn new(memory: Memory, score: f64) -> Self {
        let Memory { id: memory_id, identifier, namespace, created_at, metadata, fact_text, fact_summary, .. } = memory;
        let standing = Standing::of(&memory_id, metadata.get());
        let mut content = if fact_text.is_empty() { fact_summary } else { fact_text };
        // Many clients show a model nothing but the content.
        if let Some(standing) = standing.filter(|standing| !standing.current) {
            content.insert_str(0, &format!("[{} {}] ", standing.word(), standing.kind));
        } else if let Some(lapse) = okf_lapse(metadata.get()) {
            content.insert_str(0, &format!("[{lapse} page] "));
        }
        Self { role: "system".into(), content, memory_id, identifier, namespace, score, created_at, standing }
    }
}

impl Matches {
    /// The hits, cut where their text together reaches `max_chars`.
    pub(super) fn hits(self, max_chars: Option<u64>) -> Vec<Hit> {
        let mut room = max_chars.and_then(|most| usize::try_from(most).ok()).unwrap_or(usize::MAX);
        let mut hits = Vec::new();
        for (memory, score) in self.memories {
            if room == 0 {
                break;
            }
            let mut hit = Hit::new(memory, score);
            if let Some((end, _)) = hit.content.char_indices().nth(room) {
                hit.content.truncate(end);
            }
            room -= hit.content.chars().count();
            hits.push(hit);
        }
        hits
    }
}
