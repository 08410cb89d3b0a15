//! The lines of a handoff: entries and memories, and the ids that follow from them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::agents::{Ending, Event, Memory, Note, Place};
use crate::format::{Style, json};
use crate::handoffs::Contract;
use crate::io::Digest;
use crate::redact::Redactor;
use crate::redact::occurrences::Occurrences;
use crate::{clock, redact};

pub(super) const KINDS: [&str; 8] = [
    "turn",
    "decision",
    "commitment",
    "unresolved_question",
    "next_action",
    "tool_call",
    "tool_result",
    "file_reference",
];
pub(super) const ADAPTER_VERSION: &str = "1";
/// The source id of the last entry, which carries the contract.
pub(super) const CONTRACT_ENTRY: &str = "hotmem:contract";

/// What that entry says to a reader that knows no contracts.
pub(super) fn contract_text(contract: &Contract) -> &str {
    contract.next_action.as_deref().unwrap_or("Nothing to do: the work is completed.")
}

pub(super) const ENTRY_BYTES: usize = 65_536;
pub(super) const RESULT_BYTES: usize = 16_384;
const FACT_BYTES: usize = 4 << 20;
const NAME_BYTES: usize = 1000;

pub(super) fn entry_id(adapter: &str, session_id: &str, source_entry_id: &str) -> Digest {
    Digest::of_joined(&["hotmem-handoff-entry", adapter, session_id, source_entry_id])
}

/// From the digest of each canonical entry and the content hash of each memory.
pub(super) fn package_id(digests: &mut [Digest]) -> Digest {
    digests.sort_unstable();
    digests.iter().fold(Sha256::new(), |hasher, digest| hasher.chain_update(digest.hex().as_str())).into()
}

/// Where all the lines of a package come from. It is redacted.
pub(super) struct SessionOrigin {
    pub(super) adapter: String,
    pub(super) session_id: String,
    pub(super) time_range: Value,
}

/// An event on its way into a package, not yet redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) place: Place,
    pub(crate) seq: u64,
    pub(crate) kind: Cow<'static, str>,
    pub(crate) role: Option<Cow<'static, str>>,
    pub(crate) text: String,
    /// The tool and how it ended, or a file's path.
    pub(crate) detail: String,
    /// The kinds of the secrets that were taken out when it was stored in a bookmark.
    pub(crate) removed: Vec<String>,
    #[serde(skip)]
    pub(crate) memory: Option<Box<Memory>>,
}

impl Pending {
    /// A copy for a bookmark. That is redacted, so the kinds of its secrets are noted first.
    pub(crate) fn for_bookmark(&self) -> Self {
        let secrets = [&self.detail, &self.text].into_iter().flat_map(|text| redact::find(text));
        let removed = self.removed.iter().cloned().chain(secrets.map(|secret| secret.kind.to_owned())).collect();
        Self { removed, ..self.clone() }
    }

    /// `None` for an event that is no entry.
    pub(crate) fn of(place: &Place, seq: u64, event: Event<'_>) -> Option<Self> {
        let none = String::new;
        let (kind, role, text, detail) = match event {
            Event::Prompt { text, .. } => ("turn", Some("user"), text, none()),
            Event::Reply { text, .. } => ("turn", Some("assistant"), text, none()),
            Event::Summary(text) => ("turn", Some("summary"), text, none()),
            Event::Call { tool, text } => ("tool_call", None, text, tool.to_owned()),
            Event::Result { tool, text, ending } => {
                let status = match ending {
                    Ending::Exit(0) | Ending::Returned | Ending::Unrecorded => "ok".to_owned(),
                    Ending::Exit(code) => format!("exit {code}"),
                    Ending::Failed => "error".to_owned(),
                    Ending::Cancelled => "cancelled".to_owned(),
                    Ending::Running => "running".to_owned(),
                };
                ("tool_result", None, text, if tool.is_empty() { status } else { format!("{tool}: {status}") })
            }
            Event::Note(Note::Decision, text) => ("decision", None, text, none()),
            Event::Note(Note::Commitment, text) => ("commitment", None, text, none()),
            Event::Note(Note::Question, text) => ("unresolved_question", None, text, none()),
            Event::Note(Note::NextAction, text) => ("next_action", None, text, none()),
            Event::File { path, note } => ("file_reference", None, note, path.to_owned()),
            Event::Memory(_) => ("memory", None, "", none()),
            _ => return None,
        };
        let memory = if let Event::Memory(memory) = event { Some(Box::new(memory.clone())) } else { None };
        let (kind, role, text) = (kind.into(), role.map(Cow::from), text.to_owned());
        Some(Self { place: place.clone(), seq, kind, role, text, detail, removed: Vec::new(), memory })
    }
}

/// Keys are in canonical order, and serde_json writes strings and integers canonically.
#[derive(Default, Serialize)]
struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    artifacts: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    brief_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contract: Option<&'a serde_json::value::RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_at: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    executable: Option<bool>,
    id: String,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    readable: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    redacted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'a str>,
    schema_version: u8,
    seq: u64,
    source: Source<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a str>,
    text: &'a str,
}

#[derive(Default, Serialize)]
struct Source<'a> {
    adapter: &'a str,
    adapter_version: &'a str,
    session_id: &'a str,
    source_entry_id: String,
    source_seq: u64,
}

impl SessionOrigin {
    fn source(&self, source_entry_id: String, source_seq: u64) -> Source<'_> {
        let Self { adapter, session_id, .. } = self;
        Source { adapter, adapter_version: ADAPTER_VERSION, session_id, source_entry_id, source_seq }
    }

    fn line<'a>(&'a self, source: Source<'a>, seq: u64, kind: &'a str, text: &'a str) -> Line<'a> {
        let id = entry_id(&self.adapter, &self.session_id, &source.source_entry_id).to_string();
        Line { id, kind, schema_version: 1, seq, source, text, ..Line::default() }
    }
}

/// A time as it was written, if it is one.
pub(crate) fn time(text: &str) -> Option<&str> {
    Some(text).filter(|text| text.len() <= 40 && clock::parse(text).is_some())
}

/// Finished lines, and what was done to make them.
#[derive(Default)]
pub(super) struct Encoded {
    pub(super) entries: Vec<u8>,
    pub(super) memories: Vec<u8>,
    pub(super) digests: Vec<Digest>,
    pub(super) by_kind: BTreeMap<&'static str, u64>,
    /// The id and identifier of each memory.
    pub(super) memory_names: Vec<(String, String)>,
    pub(super) redactor: Redactor,
    pub(super) cuts: Occurrences,
}

impl Encoded {
    fn clean<'t>(&mut self, text: &'t str, bytes: usize, place: &Place) -> Cow<'t, str> {
        let text = self.redactor.redact(text, place);
        if text.len() <= bytes {
            return text;
        }
        self.cuts.add(place);
        redact::cut(&text, bytes).into_owned().into()
    }

    pub(super) fn add(&mut self, pending: &Pending, origin: &SessionOrigin) {
        let Pending { place, seq, kind, role, .. } = pending;
        let kind = &KINDS.into_iter().find(|known| known == kind).unwrap_or(KINDS[0]);
        let source = origin.source(place.to_string(), place.given.as_ref().map_or(place.line, |(_, seq)| *seq));
        if let Some(memory) = &pending.memory {
            return self.add_memory(memory, place, source, origin);
        }
        pending.removed.iter().for_each(|kind| self.redactor.found.entry(kind.clone().into()).or_default().add(place));
        let is_tool = kind.starts_with("tool_");
        let detail = self.clean(&pending.detail, NAME_BYTES, place);
        let body = self.clean(&pending.text, if *kind == "tool_result" { RESULT_BYTES } else { ENTRY_BYTES }, place);
        let readable = match *kind {
            "tool_call" => format!("{detail} {body}").into(),
            "file_reference" if body.is_empty() => detail.clone(),
            _ => Cow::Borrowed(&*body),
        };
        let text = self.redactor.mask_lookalikes(&readable, place);
        let summary = is_tool.then(|| self.redactor.mask_lookalikes(&detail, place));
        let is_masked = matches!(text, Cow::Owned(_));
        let line = Line {
            artifacts: (*kind == "file_reference").then(|| json!([{"note": body, "path": detail}])),
            created_at: time(&place.time),
            executable: is_tool.then_some(false),
            // Tool output is where unknown secrets are likeliest, so there no unmasked copy is kept.
            readable: (is_masked && !is_tool).then_some(&readable),
            redacted: is_masked
                || !pending.removed.is_empty()
                || [&body, &detail].iter().any(|text| matches!(text, Cow::Owned(text) if text.contains("[REDACTED:"))),
            role: role.as_deref(),
            summary: summary.as_deref(),
            ..origin.line(source, *seq, kind, &text)
        };
        self.push(kind, &line);
    }

    /// The entry that makes the contract and the brief part of the package's id.
    pub(super) fn add_contract(&mut self, contract: &Contract, brief: Digest, seq: u64, origin: &SessionOrigin) {
        let canonical = json::reformat(&json!(contract).to_string(), Style::CANONICAL);
        let text = self.redactor.mask_lookalikes(contract_text(contract), &CONTRACT_ENTRY);
        let line = Line {
            brief_sha256: Some(brief.to_string()),
            contract: serde_json::from_str(&canonical).ok(),
            ..origin.line(origin.source(CONTRACT_ENTRY.to_owned(), seq), seq, "next_action", &text)
        };
        self.push("next_action", &line);
    }

    fn push(&mut self, kind: &'static str, line: &Line<'_>) {
        let start = self.entries.len();
        serde_json::to_writer(&mut self.entries, line).expect("a Vec takes every write");
        self.digests.push(Digest::of(&self.entries[start..]));
        self.entries.push(b'\n');
        *self.by_kind.entry(kind).or_default() += 1;
    }

    fn add_memory(&mut self, memory: &Memory, place: &Place, source: Source<'_>, origin: &SessionOrigin) {
        let identifier = self.clean(&memory.identifier, NAME_BYTES, place);
        let fact = self.clean(&memory.fact, FACT_BYTES, place);
        let tags = Vec::from_iter(memory.tags.iter().take(1000).map(|tag| self.clean(tag, NAME_BYTES, place)));
        let hash = Digest::of_joined(&[&identifier, &fact]);
        let parts =
            ["hotmem-handoff-memory", &origin.adapter, &origin.session_id, &source.source_entry_id, &hash.to_string()];
        let id = Digest::of_joined(&parts).to_string();
        let mut record = json!({
            "schema_version": 1,
            "id": id,
            "identifier": identifier,
            "memory_type": "fact",
            "fact_text": fact,
            "source": format!("handoff:{}", origin.adapter),
            "importance": memory.importance,
            "metadata": null,
            "content_hash": hash.to_string(),
            "tags": tags,
            "provenance": {"handoff": source},
        });
        record["provenance"]["handoff"]["session_time_range"] = origin.time_range.clone();
        if let Some(time) = time(&place.time) {
            record["created_at"] = json!(time);
        }
        json::write(&mut self.memories, &record.to_string(), Style::CANONICAL);
        self.memories.push(b'\n');
        self.digests.push(hash);
        self.memory_names.push((id, identifier.into_owned()));
    }
}
