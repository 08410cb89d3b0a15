//! Writes a handoff package from a transcript.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::coverage;
use super::entry::{self, ADAPTER_VERSION, Encoded, Pending, SessionOrigin};
use super::recorder::{Progress, Recorder, Recording};
use crate::agents::{Listener, Omission, Session, Transcript};
use crate::format::handoff::FORMAT;
use crate::format::{BRIEF, ContainerWriter, ENTRIES, PAYLOAD, Part, identity};
use crate::handoffs::brief;
use crate::handoffs::brief::{Brief, Context};
use crate::handoffs::contract::{Contract, HandoffMode, Statement};
use crate::handoffs::task::conclude::conclude;
use crate::handoffs::task::inherit::Inheritance;
use crate::io::{Digest, parallel};
use crate::redact::Redactor;
use crate::workspace::git;
use crate::{At, Control, Finding, Findings, Phase, Reason, Result, VERSION, agents, clock};

const CONSENT_BYTES: usize = 512;
const LABEL_BYTES: usize = 200;

pub(crate) struct Request<'a> {
    pub(crate) consent: &'a str,
    pub(crate) label: Option<&'a str>,
    pub(crate) requested_session: Option<&'a str>,
    /// Where the project lies on this machine, if not where the transcript says.
    pub(crate) project: Option<&'a Path>,
    /// Where the package will end up, which is no change to the project.
    pub(crate) target: &'a Path,
}

/// The two JSONL files, and the sum of what went into them.
struct JsonlFiles {
    entries: Part,
    memories: Part,
    total: Encoded,
    memory_count: u64,
}

impl JsonlFiles {
    fn append(&mut self, encoded: &mut Encoded) -> Result<()> {
        for (part, bytes) in [(&mut self.entries, &mut encoded.entries), (&mut self.memories, &mut encoded.memories)] {
            part.write(bytes)?;
            bytes.clear();
        }
        let total = &mut self.total;
        total.digests.append(&mut encoded.digests);
        for (kind, count) in std::mem::take(&mut encoded.by_kind) {
            *total.by_kind.entry(kind).or_default() += count;
        }
        self.memory_count += encoded.memory_names.len() as u64;
        total.memory_names.append(&mut encoded.memory_names);
        total.memory_names.drain(..total.memory_names.len().saturating_sub(20));
        total.redactor.append(&mut encoded.redactor);
        if encoded.cuts.count > 0 {
            total.cuts.append(std::mem::take(&mut encoded.cuts));
        }
        Ok(())
    }
}

/// Redacts and writes the entries on all cores while the session is being read.
fn record(
    container: &ContainerWriter,
    mode: HandoffMode,
    origin: &SessionOrigin,
    feed: impl FnOnce(Recorder) -> Result<Recording>,
) -> Result<(Recording, JsonlFiles)> {
    let (entries, memories) = (container.create()?, container.create()?);
    let lines = Mutex::new(JsonlFiles { entries, memories, total: Encoded::default(), memory_count: 0 });
    let (sender, batches) = mpsc::sync_channel(8);
    let recording = std::thread::scope(|scope| {
        let write = || {
            parallel::run(
                parallel::threads(),
                move |(batch, _): &mut (Vec<Pending>, Encoded)| Ok(batches.recv().map(|next| *batch = next).is_ok()),
                |(batch, encoded), ticket| {
                    batch.drain(..).for_each(|pending| encoded.add(&pending, origin));
                    ticket.take_turn()?;
                    lines.lock().append(encoded)
                },
            )
        };
        let writer = std::thread::Builder::new().spawn_scoped(scope, write).at(container.shown())?;
        let recording = feed(Recorder::new(mode, sender))?;
        parallel::join(writer).map(|()| recording)
    })?;
    Ok((recording, lines.into_inner()))
}

fn time_range(session: &Session) -> Value {
    let time = |time: &Option<String>| json!(time.as_deref().and_then(entry::time));
    json!({"started_at": time(&session.started_at), "ended_at": time(&session.ended_at)})
}

/// How a session is read for a project.
pub(crate) struct Start<'a> {
    /// The objective that it begins with.
    pub(crate) inherited: Option<&'a Inheritance>,
    /// Where the last reading ended.
    pub(crate) progress: Option<Progress>,
}

/// A package whose entries are written. Its contract can still be added to.
pub(crate) struct Draft {
    pub(crate) contract: Contract,
    pub(crate) recording: Recording,
    pub(crate) session: Session,
    /// Whether the session was read from its start and has lines that a rewind cancelled.
    pub(crate) met_rewind: bool,
    container: ContainerWriter,
    mode: HandoffMode,
    origin: SessionOrigin,
    lines: JsonlFiles,
    redactor: Redactor,
}

impl Draft {
    /// Reads a transcript into an empty container.
    pub(crate) fn record(
        transcript: &Transcript,
        container: &ContainerWriter,
        mode: HandoffMode,
        mut start: Option<Start<'_>>,
        control: &Control,
    ) -> Result<Self> {
        let mut redactor = Redactor::default();
        let origin = SessionOrigin {
            adapter: transcript.agent.name().to_owned(),
            session_id: redactor.within(&transcript.session.id, LABEL_BYTES, &"session_id"),
            time_range: time_range(&transcript.session),
        };
        let mut continued = None;
        if let Some(progress) = start.as_mut().and_then(|start| start.progress.take()) {
            let mut session = None;
            let recorded = record(container, mode, &origin, |mut recorder| {
                if let Some(from) = recorder.restore(progress) {
                    session = agents::read_from(transcript, &from, &mut recorder, control)?;
                }
                Ok(recorder.finish())
            })?;
            continued = session.zip(Some(recorded));
        }
        let is_continued = continued.is_some();
        let from_start = |feed: &mut dyn FnMut(&mut dyn Listener) -> Result<()>| {
            record(container, mode, &origin, |mut recorder| {
                if let Some(start) = &start {
                    recorder = recorder.with_log(start.inherited.map(Inheritance::task).unwrap_or_default());
                }
                feed(&mut recorder).map(|()| recorder.finish())
            })
        };
        let (session, (recording, lines)) =
            continued.map_or_else(|| agents::read(transcript, control, from_start), Ok)?;
        let contract = conclude(&recording.task, &session, &mut redactor);
        let met_rewind = !is_continued && session.omissions.contains_key(&Omission::Rewound);
        let container = container.clone();
        Ok(Self { contract, recording, session, met_rewind, container, mode, origin, lines, redactor })
    }

    /// A package that holds only a contract, which is already redacted.
    pub(crate) fn without_entries(
        container: &ContainerWriter,
        adapter: &str,
        session_id: &str,
        contract: Contract,
    ) -> Result<Self> {
        let (session, mode, redactor) = (Session::default(), HandoffMode::Resume, Redactor::default());
        let origin =
            SessionOrigin { adapter: adapter.into(), session_id: session_id.into(), time_range: time_range(&session) };
        let (recording, lines) = record(container, mode, &origin, |recorder| Ok(recorder.finish()))?;
        let container = container.clone();
        Ok(Self { contract, recording, session, met_rewind: false, container, mode, origin, lines, redactor })
    }

    /// What of the transcript could not be read.
    pub(crate) fn warnings(&self, transcript: &Transcript) -> Findings {
        let warning = |why: Omission| {
            let places = self.session.omissions.get(&why)?;
            let message = format!("{} ({} time(s), at {})", why.reason(), places.count, places.first.join(", "));
            Some(Finding::new(Reason::IncompleteTranscript, message).in_file(&transcript.path))
        };
        [Omission::Torn, Omission::MissingHistory].into_iter().filter_map(warning).collect()
    }

    /// A digest of the requests, edits and checks of the session's objective. Talk leaves it as it is.
    pub(crate) fn work_digest(&self) -> String {
        let Contract { goal, goal_source, checks, .. } = &self.contract;
        let edits = Vec::from_iter(self.recording.task.files.values());
        Digest::of(json!((goal, goal_source, checks, edits)).to_string()).to_string()
    }

    pub(crate) fn session_id(&self) -> &str {
        &self.origin.session_id
    }

    /// Adds the repository's state, the brief and the manifest. Returns the manifest and the contract.
    pub(crate) fn finish(self, request: &Request<'_>, control: &Control) -> Result<(Value, Contract)> {
        let Self { mut contract, recording, mut session, container, mode, origin, mut lines, mut redactor, .. } = self;
        control.begin(Phase::Finishing, 0);
        contract.git = git::record(&session, request.project, &contract.files_edited, request.target, control);
        let project_name =
            session.project.as_deref().and_then(|path| path.rsplit(['/', '\\']).find(|name| !name.is_empty()));
        let mut labels = [request.label, session.label.as_deref(), project_name].into_iter().flatten();
        let label = labels.find(|label| !label.trim().is_empty()).unwrap_or(&origin.session_id);
        let label = redactor.within(label.trim(), LABEL_BYTES, &"label");
        let brief = write_brief(&contract, &label, &origin, &session, &recording, &lines, &mut redactor);
        let brief_text = format!("{brief:#}\n");
        let mut last = Encoded::default();
        last.add_contract(&contract, Digest::of(&brief_text), recording.last_seq + 1, &origin);
        lines.append(&mut last)?;

        let JsonlFiles { entries, memories, mut total, memory_count } = lines;
        let consent = redactor.within(request.consent.trim(), CONSENT_BYTES, &"consent");
        let [version, requested] = [session.client_version.as_deref(), request.requested_session]
            .map(|text| text.map(|text| redactor.within(text, LABEL_BYTES, &"source")));
        total.redactor.append(&mut redactor);
        let own = [(Omission::Earlier, recording.dropped), (Omission::Cut, total.cuts)];
        session.omissions.extend(own.into_iter().filter(|(_, places)| places.count > 0));
        let (entry_count, now) = (total.by_kind.values().sum::<u64>(), clock::manifest_time());
        let manifest = json!({
            "format": FORMAT,
            "schema_version": 1,
            "package_id": entry::package_id(&mut total.digests).to_string(),
            "handoff_id": identity::random_id(),
            "mode": mode,
            "created_at": now,
            "hotmem_version": VERSION,
            "files": {
                ENTRIES: entries.finish(ENTRIES)?,
                PAYLOAD: memories.finish(PAYLOAD)?,
                BRIEF: container.put(BRIEF, brief_text.as_bytes())?,
            },
            "target": {"adapter": "hotmem"},
            "source": {
                "adapter": origin.adapter,
                "adapter_version": ADAPTER_VERSION,
                "session_id": origin.session_id,
                "label": label,
                "time_range": time_range(&session),
                "selection_scope": {"scope": format!("session:{}", origin.session_id), "requested_session": requested},
                "client_version": version,
                "transcript_bytes": session.bytes,
            },
            "compatibility": {"min_hotmem": "0.2.4", "interchange_schema": 1},
            "counts": {
                "entries": entry_count,
                "entries_by_kind": total.by_kind,
                "memories": memory_count,
                "brief_chars": brief["char_count"],
            },
            "consent": {"given": true, "statement": consent, "at": now},
            "limits": {
                "max_entry_bytes": entry::ENTRY_BYTES,
                "max_tool_result_bytes": entry::RESULT_BYTES,
                "max_consent_chars": CONSENT_BYTES,
            },
            "coverage": coverage::report(entry_count, &session.omissions, &total.redactor),
        });
        container.put_manifest(format!("{manifest:#}\n").as_bytes())?;
        Ok((manifest, contract))
    }
}

/// The value of `resume-brief.json`.
fn write_brief(
    contract: &Contract,
    label: &str,
    origin: &SessionOrigin,
    session: &Session,
    recording: &Recording,
    lines: &JsonlFiles,
    redactor: &mut Redactor,
) -> Value {
    let shown = Vec::from_iter(contract.done.first().map(|said| &said.source).into_iter().chain(&contract.goal_source));
    let mut cleaned = |statements: &VecDeque<Statement>| {
        let fresh = statements.iter().filter(|said| !shown.contains(&&said.source));
        fresh.map(|said| said.with_text(redactor.within(&said.text, 600, &"brief"))).collect()
    };
    let (memory_ids, memories): (Vec<_>, _) = lines.total.memory_names.iter().cloned().unzip();
    let context = Context {
        label,
        agent: &origin.adapter,
        session_id: &origin.session_id,
        ended_at: session.ended_at.as_deref().and_then(entry::time),
        turns: cleaned(&recording.turns),
        references: cleaned(&recording.references),
        memories,
    };
    let Brief { text, readable } = brief::render(contract, &context, redactor);
    let section = |statements: &[Statement], kind: &str| {
        let item = |said: &Statement| json!({"source_entry_id": said.source, "kind": kind, "text": said.text});
        Vec::from_iter(statements.iter().map(item))
    };
    let cited = contract.decisions.iter().chain(&contract.remaining).map(|said| &said.source);
    let mut brief = json!({
        "char_count": text.chars().count(),
        "text": text,
        "sections": {
            "decisions": section(&contract.decisions, "decision"),
            "next_actions": section(&contract.remaining, "next_action"),
        },
        "links": {"source_entry_ids": Vec::from_iter(contract.goal_source.iter().chain(cited)), "memory_ids": memory_ids},
        "omissions_note": "The manifest's coverage report lists what was left out or redacted.",
    });
    if readable != text {
        brief["readable"] = json!(readable);
    }
    brief
}
