//! Writes a handoff package from a transcript.

use std::sync::mpsc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::coverage;
use super::entry::{self, ADAPTER_VERSION, Encoded, Pending, SessionOrigin};
use super::recorder::{Progress, Recorder, Recording};
use crate::agents::{Listener, Omission, Session, Transcript, subagents};
use crate::format::handoff::FORMAT;
use crate::format::{BRIEF, ContainerWriter, ENTRIES, PAYLOAD, Part, identity};
use crate::handoffs::brief;
use crate::handoffs::brief::{Brief, Context};
use crate::handoffs::contract::{Contract, HandoffMode, Statement};
use crate::handoffs::masked::Masked;
use crate::handoffs::task::Task;
use crate::handoffs::task::conclude::conclude;
use crate::handoffs::task::conversation::Message;
use crate::io::{Digest, parallel};
use crate::redact::Redactor;
use crate::redact::forgotten::ForgottenTexts;
use crate::{At, Control, Finding, Findings, Phase, Reason, Result, VERSION, agents, clock};

const CONSENT_BYTES: usize = 512;
const LABEL_BYTES: usize = 200;

pub(crate) struct Request<'a> {
    pub(crate) consent: &'a str,
    pub(crate) label: Option<&'a str>,
    pub(crate) requested_session: Option<&'a str>,
    /// What a project notes in the manifest of a revision.
    pub(crate) project: Option<Value>,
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
    /// The state that it begins with.
    pub(crate) task: &'a dyn Fn() -> Task,
    pub(crate) forgotten: &'a ForgottenTexts,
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
    /// Whether the session was read from its start.
    pub(crate) is_whole: bool,
    /// What the brief can quote from.
    pub(crate) messages: Vec<Message>,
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
        let (mut continued, nothing) = (None, ForgottenTexts::default());
        let forgotten = start.as_ref().map_or(&nothing, |start| start.forgotten);
        if let Some(progress) = start.as_mut().and_then(|start| start.progress.take()) {
            let mut session = None;
            let recorded = record(container, mode, &origin, |mut recorder| {
                if let Some(from) = recorder.restore(progress) {
                    session = agents::read_from(transcript, &from, &mut Masked(&mut recorder, forgotten), control)?;
                }
                Ok(recorder.finish())
            })?;
            continued = session.zip(Some(recorded));
        }
        let is_continued = continued.is_some();
        let from_start = |feed: &mut dyn FnMut(&mut dyn Listener) -> Result<()>| {
            record(container, mode, &origin, |mut recorder| {
                let task = start.as_ref().map(|start| (start.task)()).unwrap_or_default();
                recorder.begin(task.in_session(&transcript.session.id), start.is_some());
                feed(&mut Masked(&mut recorder, forgotten)).map(|()| recorder.finish())
            })
        };
        let (mut session, (mut recording, lines)) =
            continued.map_or_else(|| agents::read(transcript, control, from_start), Ok)?;
        let Recording { task, log, progress, .. } = &mut recording;
        if task.has_subagents {
            let mut edits = subagents::edits(transcript, clock::parse(&task.request.time));
            edits.iter_mut().for_each(|edit| edit.path = forgotten.mask(&edit.path).into_owned());
            task.add_subagent_edits(edits);
        }
        // Only some agents note the branch as it changes.
        if transcript.session.branch.is_some() || session.branch.is_none() {
            session.branch = task.branch.clone().or(session.branch);
        }
        log.iter_mut().for_each(|log| log.resolve_paths(&session));
        progress.iter_mut().for_each(|progress| progress.mask(forgotten));
        let (contract, messages) = (conclude(task, &session, &mut redactor), task.messages());
        let met_rewind = !is_continued && session.omissions.contains_key(&Omission::Rewound);
        let container = container.clone();
        Ok(Self {
            contract,
            recording,
            session,
            met_rewind,
            is_whole: !is_continued,
            messages,
            container,
            mode,
            origin,
            lines,
            redactor,
        })
    }

    /// A package that holds only a contract, which is already redacted, of the session that a manifest names.
    pub(crate) fn without_entries(container: &ContainerWriter, manifest: &Value, contract: Contract) -> Result<Self> {
        let (mode, redactor, container) = (HandoffMode::Resume, Redactor::default(), container.clone());
        let Context { agent: adapter, session_id, ended_at, .. } = Context::of(manifest);
        let session = Session::ended(ended_at);
        let origin = SessionOrigin { adapter, session_id, time_range: time_range(&session) };
        let (recording, lines) = record(&container, mode, &origin, |recorder| Ok(recorder.finish()))?;
        let messages = contract.conversation.iter().map(Message::of).collect();
        Ok(Self {
            contract,
            recording,
            session,
            met_rewind: false,
            is_whole: false,
            messages,
            container,
            mode,
            origin,
            lines,
            redactor,
        })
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

    /// A digest of the edits, checks and commits for the session's objective. Talk leaves it as it is.
    /// It is empty if there are none.
    pub(crate) fn action_digest(&self) -> String {
        let (task, Contract { checks, other_files, .. }) = (&self.recording.task, &self.contract);
        let runs = Vec::from_iter(checks.iter().map(|check| (&check.source, check.outcome)));
        let edits = task.runs.edit_count();
        if edits == 0 && runs.is_empty() && other_files.is_empty() && task.deliveries.is_empty() {
            return String::new();
        }
        Digest::of(json!((edits, runs, other_files, &task.deliveries)).to_string()).to_string()
    }

    pub(crate) fn session_id(&self) -> &str {
        &self.origin.session_id
    }

    /// Adds the brief and the manifest. Returns the manifest and the contract.
    pub(crate) fn finish(self, request: &Request<'_>, control: &Control) -> Result<(Value, Contract)> {
        let Self {
            mut contract,
            recording,
            mut session,
            container,
            mode,
            origin,
            mut lines,
            mut redactor,
            messages,
            ..
        } = self;
        control.begin(Phase::Finishing, 0);
        let project_name =
            session.project.as_deref().and_then(|path| path.rsplit(['/', '\\']).find(|name| !name.is_empty()));
        let mut labels = [request.label, session.label.as_deref(), project_name].into_iter().flatten();
        let label = labels.find(|label| !label.trim().is_empty()).unwrap_or(&origin.session_id);
        let label = redactor.within(label.trim(), LABEL_BYTES, &"label");
        let (memory_ids, memories): (Vec<_>, _) = lines.total.memory_names.iter().cloned().unzip();
        let context = Context {
            label: label.clone(),
            agent: origin.adapter.clone(),
            session_id: origin.session_id.clone(),
            ended_at: session.ended_at.as_deref().and_then(entry::time).map(str::to_owned),
            is_revision: request.project.is_some(),
            memories,
            ..Context::default()
        };
        let mut brief = brief::render(&contract, messages, &context, &mut redactor);
        contract.conversation = std::mem::take(&mut brief.conversation);
        let brief = brief_file(brief, &contract, &memory_ids);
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
        let mut manifest = json!({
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
        if let Some(project) = &request.project {
            manifest["project"] = project.clone();
        }
        container.put_manifest(format!("{manifest:#}\n").as_bytes())?;
        Ok((manifest, contract))
    }
}

/// The value of `resume-brief.json`.
pub(super) fn brief_file(Brief { text, readable, .. }: Brief, contract: &Contract, memory_ids: &[String]) -> Value {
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
