//! Words the refusal of a key that a call does not have, and names the one that was probably meant.

use crate::finding::excerpt;

/// What other memory systems call these keys.
const OTHER_NAMES: [(&str, &[&str]); 7] = [
    ("cursor", &["page", "offset", "after", "nextcursor", "pagetoken"]),
    ("namespace", &["user", "userid", "tenant", "tenantid", "owner", "agentid", "groupid", "filter", "filters", "ns"]),
    ("top_k", &["limit", "k", "n", "maxresults"]),
    ("limit", &["topk", "pagesize", "maxresults"]),
    ("fact", &["text", "content", "memory", "data"]),
    ("query", &["q", "text", "question"]),
    ("gz", &["gzip", "compress"]),
];

/// The least Jaro-Winkler similarity of a key and a typo of it.
const LEAST_SIMILARITY: f64 = 0.8;

pub(super) struct UnknownKey<'a> {
    pub(super) key: &'a str,
    known: Vec<&'a str>,
}

impl<'a> UnknownKey<'a> {
    /// Reads serde's message for an unknown field, which lists the known ones.
    pub(super) fn in_message(message: &'a str) -> Option<Self> {
        let rest = message.strip_prefix("unknown field `")?;
        let (key, known) = rest.rsplit_once("`, expected ").or_else(|| rest.rsplit_once("`, there are no fields"))?;
        Some(Self { key, known: known.split('`').skip(1).step_by(2).collect() })
    }

    pub(super) fn advice(&self) -> String {
        let (key, known) = (excerpt(self.key), self.known.join(", "));
        match self.nearest() {
            Some(nearest) => format!("unknown key {key:?}; did you mean {nearest:?}? The keys are {known}"),
            None if self.known.is_empty() => format!("unknown key {key:?}; this takes none"),
            None => format!("unknown key {key:?}; the keys are {known}"),
        }
    }

    fn nearest(&self) -> Option<&'a str> {
        let typed = letters(&excerpt(self.key));
        let similarity = |known: &str| {
            let is_other_name = OTHER_NAMES.iter().any(|(ours, others)| *ours == known && others.contains(&&*typed));
            if is_other_name { 1.0 } else { strsim::jaro_winkler(&letters(known), &typed) }
        };
        let rated = self.known.iter().map(|&known| (similarity(known), known));
        let (best, key) = rated.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (best >= LEAST_SIMILARITY).then_some(key)
    }
}

/// Makes `dryRun`, `dry-run` and `dry_run` the same.
fn letters(key: &str) -> String {
    key.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
}
