//! Listens to a session, follows its task, and chooses the entries that the mode keeps.

use std::collections::VecDeque;
use std::sync::mpsc::SyncSender;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::entry::{CONTRACT_ENTRY, ENTRY_BYTES, Pending};
use crate::agents::{Bookmark, Event, Listener, Place};
use crate::handoffs::contract::HandoffMode;
use crate::handoffs::task::Task;
use crate::handoffs::task::log::{Exchange, SessionLog};
use crate::redact;
use crate::redact::forgotten::ForgottenTexts;
use crate::redact::occurrences::Occurrences;

const BATCH_BYTES: usize = 256 << 10;
/// What resume mode keeps of turns, of tool activity, and of an export's notes and files.
const KEPT: [usize; 3] = [24, 24, 400];
const KEPT_BYTES: usize = 8 << 20;

/// What a recorder leaves besides the entries.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    pub(crate) task: Task,
    pub(crate) last_seq: u64,
    /// The last entry before any farewell, and the place of the last prompt that was no farewell.
    pub(crate) last_work: u64,
    pub(crate) last_prompt: String,
    pub(crate) dropped: Occurrences,
    /// For a project: what this reading adds to the history, and where the next can go on.
    #[serde(skip)]
    pub(crate) log: Option<SessionLog>,
    #[serde(skip)]
    pub(crate) progress: Option<Progress>,
}

/// A recorder in resume mode and its reader, as they were at the end of a transcript. It is redacted.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Another release may keep other state, or draw other conclusions.
    version: String,
    state: Value,
}

type Paused = (Bookmark, [VecDeque<Pending>; 3], Option<Pending>, Recording, Exchange);

pub(super) struct Recorder {
    mode: HandoffMode,
    writer: SyncSender<Vec<Pending>>,
    batch: Vec<Pending>,
    batch_bytes: usize,
    latest: [VecDeque<Pending>; 3],
    /// The turn that set the goal, which stays however long ago it was.
    goal: Option<Pending>,
    recording: Recording,
}

impl Progress {
    pub(crate) fn mask(&mut self, forgotten: &ForgottenTexts) {
        forgotten.mask_strings(&mut self.state);
    }
}

impl Listener for Recorder {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        let renamed;
        let place = match &place.given {
            Some((id, seq)) if id.len() > 200 || id == CONTRACT_ENTRY || !redact::find(id).is_empty() => {
                let mut other = place.clone();
                other.given = Some((format!("hotmem:L{}", place.line), *seq));
                renamed = other;
                &renamed
            }
            _ => place,
        };
        let recording = &mut self.recording;
        SessionLog::follow(recording.log.as_mut(), &mut recording.task, place, event);
        if matches!(event, Event::Prompt { .. }) && !recording.task.is_parting {
            recording.last_prompt = place.to_string();
        }
        let seq = place.given.as_ref().map_or(recording.last_seq + 1, |(_, seq)| *seq);
        let Some(pending) = Pending::of(place, seq, event) else { return };
        recording.last_seq = seq;
        if !recording.task.is_parting {
            recording.last_work = seq;
        }
        if self.mode == HandoffMode::Archive || pending.memory.is_some() {
            self.send(pending)
        } else {
            self.keep(pending)
        }
    }

    fn pause(&mut self, bookmark: &dyn Fn() -> Option<Bookmark>) {
        let Some(log) = &self.recording.log else { return };
        let Some(bookmark) = bookmark() else { return };
        let latest = self.latest.each_ref().map(|group| Vec::from_iter(group.iter().map(Pending::for_bookmark)));
        let goal = self.goal.as_ref().map(Pending::for_bookmark);
        let mut state = json!((bookmark, latest, goal, &self.recording, &log.exchange));
        // More than an entry keeps of either end, so that cutting twice is as cutting once.
        redact::strings(&mut state, 2 * ENTRY_BYTES);
        self.recording.progress = Some(Progress { version: crate::VERSION.into(), state });
    }
}

impl Recorder {
    pub(super) fn new(mode: HandoffMode, writer: SyncSender<Vec<Pending>>) -> Self {
        let (batch, latest, recording) = Default::default();
        Self { mode, writer, batch, batch_bytes: 0, latest, goal: None, recording }
    }

    /// Starts on a session that begins with `task`.
    pub(super) fn begin(&mut self, task: Task, wants_log: bool) {
        (self.recording.task, self.recording.log) = (task, wants_log.then(SessionLog::default));
    }

    /// Restores the state in `progress`, and returns where to read on.
    pub(super) fn restore(&mut self, progress: Progress) -> Option<Bookmark> {
        let state = Some(progress.state).filter(|_| progress.version == crate::VERSION)?;
        let (bookmark, latest, goal, recording, exchange): Paused = serde_json::from_value(state).ok()?;
        (self.latest, self.goal) = (latest, goal);
        self.recording = Recording { log: Some(SessionLog::after(exchange)), ..recording };
        Some(bookmark)
    }

    fn send(&mut self, pending: Pending) {
        self.batch_bytes += pending.text.len() + pending.memory.as_ref().map_or(0, |memory| memory.fact.len()) + 300;
        self.batch.push(pending);
        if self.batch_bytes >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.batch_bytes = 0;
        // A writer that has stopped reports why.
        let _ = self.writer.send(std::mem::take(&mut self.batch));
    }

    fn keep(&mut self, pending: Pending) {
        let group = match &*pending.kind {
            "turn" => 0,
            "tool_call" | "tool_result" => 1,
            _ => 2,
        };
        let latest = &mut self.latest[group];
        latest.push_back(pending);
        while latest.len() > KEPT[group]
            || latest.len() > 1 && latest.iter().map(|kept| kept.text.len()).sum::<usize>() > KEPT_BYTES
        {
            let sets_goal = |old: &Pending| {
                group == 0
                    && self.recording.task.request.first().is_some_and(|goal| goal.source == old.place.to_string())
            };
            let Some(oldest) = latest.pop_front() else { break };
            let dropped = if sets_goal(&oldest) { self.goal.replace(oldest) } else { Some(oldest) };
            if let Some(old) = dropped {
                self.recording.dropped.add(&old.place);
            }
        }
    }

    pub(super) fn finish(mut self) -> Recording {
        let mut kept = Vec::from_iter(std::mem::take(&mut self.latest).into_iter().flatten().chain(self.goal.take()));
        kept.sort_by_key(|pending| pending.seq);
        kept.into_iter().for_each(|pending| self.send(pending));
        self.flush();
        self.recording.log.iter_mut().for_each(SessionLog::end_exchange);
        self.recording
    }
}
