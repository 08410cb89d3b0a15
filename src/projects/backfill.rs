//! `save --all`: every past session of the project into its history. No task is opened or changed.

use parking_lot::Mutex;
use serde::Serialize;

use super::capture::history::{self, Additions};
use super::capture::{CaptureWriter, Tracked, choose, reredact};
use crate::agents::{Transcript, stamp};
use crate::handoffs::PastSession;
use crate::io::parallel;
use crate::redact::redact;
use crate::store::embed::left_unembedded;
use crate::workspace::Project;
use crate::{Control, Error, Findings, Phase, Result};

/// How many entries wait in memory before they are written.
const BATCH: usize = 50_000;

/// What `save --all` took in.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SaveAllReport {
    /// The sessions that were read.
    pub sessions: u64,
    /// Those that were left out: saved already, forgotten, or with nothing said in them.
    pub skipped: u64,
    /// Their prompts and replies.
    pub turns: u64,
    /// Their decisions.
    pub decisions: u64,
    /// The sessions that could not be read or embedded.
    pub warnings: Findings,
}

/// The project's sessions, oldest first.
pub(super) fn past_sessions(project: &Project) -> Vec<Transcript> {
    let mut found = Vec::from_iter(choose::sessions_since(project, std::time::UNIX_EPOCH));
    found.reverse();
    found
}

pub(super) fn save_all(project: &Project, control: &Control) -> Result<SaveAllReport> {
    reredact::try_run(project, control);
    let writer = CaptureWriter::open(project, control)?;
    let found = past_sessions(project);
    control.begin(Phase::Reading, found.iter().filter_map(|found| stamp(&found.path)).map(|(bytes, _)| bytes).sum());
    let (mut waiting, taken) = (0..found.len(), Mutex::new((SaveAllReport::default(), Vec::new())));
    let next = |job: &mut usize| Ok(waiting.next().map(|index| *job = index).is_some());
    parallel::run(parallel::threads(), next, |job, ticket| {
        let transcript = &found[*job];
        let id = redact(&transcript.session.id);
        let known = Tracked::read(project, &id)?.unwrap_or_default();
        let is_wanted =
            !writer.forgotten.has_session(&transcript.session.id) && (known.revision.is_none() || known.has_grown());
        let read = is_wanted.then(|| PastSession::read(transcript, &writer.forgotten.texts, &control.unobserved()));
        let (bytes, written) = stamp(&transcript.path).unzip();
        control.advance(bytes.unwrap_or(0))?;
        ticket.take_turn()?;
        let (report, records) = &mut *taken.lock();
        match read {
            Some(Err(Error::Interrupted)) => return Err(Error::Interrupted),
            Some(Err(error)) => report.warnings.append(&mut error.findings()),
            Some(Ok(PastSession { session, log, contract })) if !log.turns.is_empty() => {
                let mut additions = Additions::new(&known.thread, transcript.agent.name(), &id);
                additions.add_log(&log);
                if known.revision.is_none() {
                    additions.add_status(&contract, session.ended_at.as_deref().unwrap_or_default());
                }
                // A transcript without times is as old as its file.
                additions.date_undated(written.and_then(|time| jiff::Timestamp::try_from(time).ok()));
                records.append(&mut additions.records(None)?);
                report.sessions += 1;
                report.turns += log.turns.len() as u64;
                report.decisions += log.decisions.len() as u64;
            }
            _ => report.skipped += 1,
        }
        if records.len() >= BATCH { history::load(&writer, std::mem::take(records)) } else { Ok(()) }
    })?;
    let (mut report, records) = taken.into_inner();
    if !records.is_empty() {
        history::load(&writer, records)?;
    }
    drop(writer);
    report.warnings.extend(super::embed::catch_up(project, control).err().as_ref().map(left_unembedded));
    Ok(report)
}
