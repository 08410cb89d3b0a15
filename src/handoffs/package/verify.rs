//! Verifies a handoff while its memories and its brief stream to a sink.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::entry::{self, CONTRACT_ENTRY, KINDS};
use super::scan::Flaws;
use crate::format::record::Layout;
use crate::format::{
    BRIEF, Batch, Container, ENTRIES, Field, HashState, Intake, ListedFiles, MANIFEST, PAYLOAD, Record, Rules, Sink,
    Style, Verified, handoff, identity, json,
};
use crate::handoffs::contract::{Contract, HandoffMode};
use crate::handoffs::ledger::Receipt;
use crate::io::Digest;
use crate::{Control, Error, Finding, Findings, Reason, Result};

const REPEATED_ID: &str = "the id is already used on an earlier line";

/// A handoff whose manifest is valid.
pub(crate) struct Handoff {
    files: ListedFiles,
    manifest: Value,
    wants_warnings: bool,
}

/// What a verified handoff holds. Its strings are as the package has them.
pub(crate) struct Contents {
    pub(crate) manifest: Value,
    pub(crate) contract: Option<Contract>,
    pub(crate) brief: Option<String>,
    pub(crate) receipt: Receipt,
}

#[derive(Default)]
struct Totals {
    digests: Vec<Digest>,
    /// A hash of each id.
    ids: HashSet<u128>,
    by_kind: BTreeMap<String, u64>,
    entries: u64,
    memories: u64,
    last_seq: u64,
    /// The contract, and the digest of the brief that belongs to it.
    contract: Option<(Contract, Value)>,
    faults: Findings,
    warnings: Vec<Finding>,
}

impl Totals {
    fn note(&mut self, flaws: Flaws, file: &Path, line: u64) {
        self.faults.extend(flaws.faults.into_iter().map(|fault| fault.in_file(file).at_line(line)));
        if self.warnings.len() < 1000 {
            self.warnings.extend(flaws.warnings.into_iter().map(|warning| warning.in_file(file).at_line(line)));
        }
    }

    fn is_new(&mut self, id: &str) -> bool {
        self.ids.insert(xxhash_rust::xxh3::xxh3_128(id.as_bytes()))
    }
}

fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The text and the value of a JSON object.
fn object(bytes: &[u8]) -> Option<(&str, Value)> {
    let text = simdutf8::basic::from_utf8(bytes).ok()?;
    Some((text, serde_json::from_str(text).ok().filter(Value::is_object)?))
}

impl Handoff {
    pub(crate) fn open(container: Container, control: &Control) -> Result<Self> {
        let (files, text) = handoff::open(container, control)?;
        let refuse = |reason, message: String| Err(Error::refuse(reason, &files.path(MANIFEST), message));
        let Some((_, manifest)) = object(text.as_bytes()) else {
            return refuse(Reason::MalformedManifest, "it holds a string or number that cannot be read".into());
        };
        if manifest["schema_version"] != 1 {
            return refuse(Reason::UnsupportedSchema, "schema_version is not the integer 1".into());
        }
        let Ok(mode) = HandoffMode::deserialize(&manifest["mode"]) else {
            return refuse(Reason::UnknownMode, "mode is neither resume nor archive".into());
        };
        for key in ["source", "target", "counts", "coverage", "limits", "consent"] {
            if !manifest.get(key).map_or(key == "consent", Value::is_object) {
                return refuse(Reason::InvalidManifestField, format!("{key} is not an object"));
            }
        }
        for key in ["package_id", "handoff_id", "source.adapter", "source.session_id"] {
            if non_empty(key.split('.').fold(&manifest, |value, part| &value[part])).is_none() {
                return refuse(Reason::InvalidManifestField, format!("{key} is not a string, or is empty"));
            }
        }
        let needed = if mode == HandoffMode::Resume { &[ENTRIES, PAYLOAD, BRIEF][..] } else { &[ENTRIES, PAYLOAD] };
        if let Some(name) = needed.iter().find(|name| !files.contains(name)) {
            return refuse(Reason::MissingFile, format!("{name} is not listed under files"));
        }
        Ok(Self { files, manifest, wants_warnings: true })
    }

    /// Leaves out the search for what may be a secret, which is most of a small package's cost.
    pub(crate) fn without_warnings(self) -> Self {
        Self { wants_warnings: false, ..self }
    }

    /// Checks everything. The sink gets the very bytes that were hashed.
    pub(crate) fn read<S: Sink>(self, sink: &S, control: &Control) -> Result<(Verified, Contents)> {
        let (payload, rules) = (self.files.path(PAYLOAD), Rules::default());
        let intake = Intake::new(&payload, sink, &rules, control).with_manifest();
        let totals = Mutex::new(Totals::default());
        let mut damage = Findings::from_iter(self.read_entries(&totals, control)?);
        damage.extend(self.read_memories(&totals, &intake)?);
        let mut totals = totals.into_inner();
        let brief = self.files.contains(BRIEF).then(|| self.files.read_whole(BRIEF, control)).transpose()?;
        let (brief, wrong_digest) = brief.unzip();
        damage.extend(wrong_digest.flatten());
        let brief = self.check_brief(brief, &mut totals);
        let mut receipt = self.receipt();
        if let Some((text, links)) = &brief {
            let line = self.brief_record(text, links).to_string();
            let mut record = Record::parse(&line, Layout::Interchange, "handoff").map_err(|fault| *fault)?;
            receipt.brief = Some((record.text(Field::Identifier).into(), record.text(Field::ContentHash).into()));
            let mut batch = Batch::default();
            intake.offer(&mut batch, 0, &mut record)?;
            intake.commit(&mut batch)?;
        }
        let mut claims = self.check_claims(&mut totals);
        claims.scan(&self.manifest, &[]);
        let in_manifest = |finding: Finding| finding.in_file(self.files.path(MANIFEST));
        intake.note(totals.warnings.into_iter().chain(claims.warnings.into_iter().map(in_manifest)));
        let mismatches = claims.faults.into_iter().map(in_manifest).collect();
        damage.append(&mut self.files.check_others(&[ENTRIES, PAYLOAD, BRIEF], control)?);
        damage.append(&mut totals.faults);
        let verified = intake.finish(damage, mismatches, Vec::new())?;
        let (contract, brief) = (totals.contract.map(|(contract, _)| contract), brief.map(|(text, _)| text));
        Ok((verified, Contents { manifest: self.manifest, contract, brief, receipt }))
    }

    fn read_entries(&self, totals: &Mutex<Totals>, control: &Control) -> Result<Option<Finding>> {
        let (path, source) = (self.files.path(ENTRIES), &self.manifest["source"]);
        self.files.read_lines(ENTRIES, control, |(): &mut (), lines, ticket| {
            let checked =
                Vec::from_iter(lines.map(|(number, line)| (number, check_entry(line, source, self.wants_warnings))));
            ticket.take_turn()?;
            let totals = &mut *totals.lock();
            for (number, (entry, digest, mut flaws)) in checked {
                totals.entries += 1;
                totals.digests.push(digest);
                if let Some(kind) = entry["kind"].as_str().filter(|kind| KINDS.contains(kind)) {
                    *totals.by_kind.entry(kind.to_owned()).or_default() += 1;
                }
                if non_empty(&entry["id"]).is_some_and(|id| !totals.is_new(id)) {
                    flaws.faults.insert(0, Finding::new(Reason::DuplicateEntryId, REPEATED_ID));
                }
                match entry["seq"].as_u64().filter(|&seq| seq > totals.last_seq) {
                    Some(seq) => totals.last_seq = seq,
                    None => {
                        flaws.fault(Reason::DisorderedSeq, format!("seq is not an integer above {}", totals.last_seq))
                    }
                }
                if entry["source"]["source_entry_id"] == CONTRACT_ENTRY && entry.get("contract").is_some() {
                    match Contract::deserialize(&entry["contract"]) {
                        Ok(contract) => totals.contract = Some((contract, entry["brief_sha256"].clone())),
                        Err(_) => {
                            flaws.fault(Reason::InvalidEntry, "the contract lacks a key, or has one of the wrong type")
                        }
                    }
                }
                totals.note(flaws, &path, number);
            }
            Ok(())
        })
    }

    fn read_memories<S: Sink>(&self, totals: &Mutex<Totals>, intake: &Intake<'_, S>) -> Result<Option<Finding>> {
        let path = self.files.path(PAYLOAD);
        self.files.read_lines(PAYLOAD, intake.control, |batch: &mut Batch<S::Batch>, lines, ticket| {
            ticket.take_turn()?;
            let totals = &mut *totals.lock();
            for (number, line) in lines {
                let mut flaws = Flaws::new(self.wants_warnings);
                totals.memories += 1;
                match memory(line, &mut flaws) {
                    Ok((mut record, hash)) => {
                        totals.digests.push(hash);
                        if !totals.is_new(record.id()) {
                            flaws.fault(Reason::DuplicateId, REPEATED_ID);
                        }
                        // Only packages without a contract may hash a text before they redact it.
                        let state = match identity::hash_state(&record) {
                            HashState::Redacted if totals.contract.is_some() => {
                                HashState::Stale(identity::content_hash(&record))
                            }
                            state => state,
                        };
                        intake.offer_hashed(batch, number, state, &mut record)?;
                    }
                    Err(why) => flaws.fault(Reason::InvalidMemoryRecord, why),
                }
                totals.note(flaws, &path, number);
            }
            intake.commit(batch)
        })
    }

    /// The readable text and the links of a brief that is listed and valid.
    fn check_brief(&self, bytes: Option<Vec<u8>>, totals: &mut Totals) -> Option<(String, Value)> {
        let (mut flaws, mut found) = (Flaws::new(self.wants_warnings), None);
        if let Some(bytes) = &bytes {
            let brief = object(bytes).map_or(Value::Null, |(_, brief)| brief);
            match brief["text"].as_str().filter(|text| brief["char_count"] == text.chars().count()) {
                Some(text) => {
                    // Without a contract, nothing ties a second text to the package's id.
                    let readable = brief["readable"].as_str().filter(|_| totals.contract.is_some());
                    found = Some((readable.unwrap_or(text).to_owned(), brief["links"].clone()));
                }
                None => {
                    flaws.fault(Reason::MalformedBrief, "it needs a string text, and char_count equal to its length")
                }
            }
            flaws.scan(&brief, &["text"]);
        }
        let actual = json!(bytes.map(|bytes| Digest::of(bytes).to_string()));
        if totals.contract.as_ref().is_some_and(|(_, declared)| *declared != actual) {
            flaws.fault(
                Reason::MalformedBrief,
                "the brief is not listed, or is not the one that belongs to the contract",
            );
        }
        totals.note(flaws, &self.files.path(BRIEF), 0);
        found.filter(|(text, _)| !text.trim().is_empty())
    }

    fn check_claims(&self, totals: &mut Totals) -> Flaws {
        let (counts, coverage, mut flaws) =
            (&self.manifest["counts"], &self.manifest["coverage"], Flaws::new(self.wants_warnings));
        let length = |key: &str| json!(coverage[key].as_array().map_or(0, Vec::len));
        let mut by_kind = counts["entries_by_kind"].as_object().cloned().unwrap_or_default();
        by_kind.retain(|_, count| *count != 0);
        let package_id = entry::package_id(&mut totals.digests).to_string();
        let claims = [
            (Reason::RecordCountMismatch, "counts.entries", &counts["entries"], json!(totals.entries)),
            (Reason::RecordCountMismatch, "counts.memories", &counts["memories"], json!(totals.memories)),
            (Reason::CoverageMismatch, "coverage.transferred", &coverage["transferred"], json!(totals.entries)),
            (Reason::CoverageMismatch, "counts.entries_by_kind", &json!(by_kind), json!(totals.by_kind)),
            (Reason::CoverageMismatch, "coverage.omitted_count", &coverage["omitted_count"], length("omitted")),
            (Reason::CoverageMismatch, "coverage.redacted_count", &coverage["redacted_count"], length("redacted")),
            (Reason::PackageIdMismatch, "package_id", &self.manifest["package_id"], json!(package_id)),
        ];
        let shown = |value: &Value| {
            crate::redact::redact(&value.as_str().map_or(value.to_string(), str::to_owned)).into_owned()
        };
        for (reason, key, declared, actual) in claims.into_iter().filter(|(.., declared, actual)| *declared != actual) {
            flaws.faults.push(
                Finding::new(reason, format!("{key} does not fit the package")).values(shown(declared), shown(&actual)),
            );
        }
        flaws
    }

    pub(crate) fn receipt(&self) -> Receipt {
        let [package_id, handoff_id, mode] = ["package_id", "handoff_id", "mode"]
            .map(|key| non_empty(&self.manifest[key]).unwrap_or_default().to_owned());
        Receipt { package_id, handoff_id, mode, brief: None }
    }

    fn brief_record(&self, text: &str, links: &Value) -> Value {
        let (Receipt { package_id, handoff_id, mode, .. }, source) = (self.receipt(), &self.manifest["source"]);
        let identifier = format!("handoff/{}/resume-brief", non_empty(&source["label"]).unwrap_or("session"));
        let provenance = json!({
            "handoff_id": handoff_id,
            "package_id": package_id,
            "mode": mode,
            "source_adapter": source["adapter"],
            "session_id": source["session_id"],
        });
        let mut metadata = provenance.clone();
        metadata["time_range"] = source["time_range"].clone();
        metadata["counts"] = self.manifest["counts"].clone();
        metadata["links"] = links.clone();
        metadata["kind"] = json!("resume_brief");
        json!({
            "id": Digest::of_joined(&["hotmem-handoff-brief", &package_id, &identifier]).to_string(),
            "content_hash": Digest::of_joined(&[&identifier, text]).to_string(),
            "identifier": identifier,
            "fact_text": text,
            "importance": 0.8,
            "metadata": {"handoff": metadata},
            "provenance": {"handoff": provenance},
        })
    }
}

/// The checks that need no other line. Returns the entry and the digest of its canonical form.
fn check_entry(line: &[u8], origin: &Value, wants_warnings: bool) -> (Value, Digest, Flaws) {
    let mut flaws = Flaws::new(wants_warnings);
    let Some((text, entry)) = object(line) else {
        flaws.fault(Reason::InvalidEntry, "the line is not a JSON object");
        return (Value::Null, Digest::of(line), flaws);
    };
    let source = ["adapter", "session_id", "source_entry_id"].map(|key| non_empty(&entry["source"][key]));
    let is_typed = (entry["schema_version"].is_i64() && entry["text"].is_string() && non_empty(&entry["id"]).is_some())
        && (entry["summary"].is_string() || entry["summary"].is_null());
    match source {
        _ if !entry["kind"].as_str().is_some_and(|kind| KINDS.contains(&kind)) => {
            flaws.fault(Reason::UnknownEntryKind, format!("kind is none of {}", KINDS.join(", ")));
        }
        [Some(adapter), Some(session), Some(id)] if is_typed => {
            if entry["id"] != entry::entry_id(adapter, session, id).to_string() {
                flaws.fault(Reason::EntryIdNotDerived, "the id does not follow from the source");
            } else if origin["adapter"] != adapter || origin["session_id"] != session {
                flaws.fault(Reason::ProvenanceMismatch, "the adapter or the session is not the manifest's");
            }
        }
        _ => flaws
            .fault(Reason::InvalidEntry, "id, schema_version, text, summary or source is missing or of the wrong type"),
    }
    flaws.scan(&entry, &["text", "summary"]);
    (entry, Digest::of(json::reformat(text, Style::CANONICAL)), flaws)
}

fn memory<'a>(line: &'a [u8], flaws: &mut Flaws) -> Result<(Record<'a>, Digest), String> {
    let (text, value) = object(line).ok_or("the line is not a JSON object")?;
    flaws.scan(&value, &[]);
    let record = Record::parse(text, Layout::Interchange, "handoff");
    let record = record.map_err(|fault| crate::redact::redact(&fault.message).into_owned())?;
    let hash =
        Digest::from_hex(record.text(Field::ContentHash)).ok_or("content_hash is not 64 lowercase hex digits")?;
    Ok((record, hash))
}
