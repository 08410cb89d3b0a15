//! Agents' own transcripts, read as one stream of [`Event`]s.

mod bookmark;
mod claude;
mod codex;
pub(crate) mod discovery;
mod event;
mod export;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod grok;
mod injected;
mod node;
mod rollout_calls;
mod script;
mod tools;
mod transcript;
mod tree;

use std::ops::Range;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::bookmark::Bookmark;
pub(crate) use self::event::{
    Ending, Event, Listener, Memory, Note, Omission, Place, PlanChange, Session, Step, StepState,
};
pub(crate) use self::injected::{BRIEF_END, BRIEF_START};
use self::node::{Keep, Node};
pub use self::transcript::Agent;
use self::transcript::Layout;
pub(crate) use self::transcript::Transcript;
use crate::format::jsonl::lines;
use crate::{Control, Error, Finding, Phase, Reason, Result};

/// The variables in which agents tell a command the id of the session that runs it.
pub(crate) const CURRENT_SESSION_VARIABLES: [&str; 3] =
    ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "GROK_SESSION_ID"];

/// The ids of the sessions that this process runs in, from its environment.
pub fn current_sessions() -> Vec<String> {
    CURRENT_SESSION_VARIABLES.into_iter().flat_map(std::env::var).collect()
}

/// Turns the records of one format into events. It sees them in order.
trait Adapter: Default + Send + Serialize + DeserializeOwned {
    /// What to decode of the value under a key. Reasoning and images are never decoded.
    fn keep(key: &str) -> Keep;

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>>;

    /// Returns the positions that a rewind has cancelled.
    fn finish(self, out: &mut Out<'_>) -> Vec<Range<u64>>;
}

/// Where an adapter puts what it finds.
struct Out<'a> {
    listener: &'a mut dyn Listener,
    session: Session,
    place: Place,
}

impl Out<'_> {
    fn emit(&mut self, event: Event<'_>) {
        let Some(event) = self.without_reasoning(event) else { return };
        let is_entry = event.is_entry();
        self.listener.hear(&self.place, event);
        self.place.index += u32::from(is_entry);
    }

    /// For an event that was held back until later lines had been seen.
    fn emit_at(&mut self, place: &Place, event: Event<'_>) {
        if let Some(event) = self.without_reasoning(event) {
            self.listener.hear(place, event);
        }
    }

    /// Some models put their reasoning in an element at the start of a reply.
    fn without_reasoning<'e>(&mut self, event: Event<'e>) -> Option<Event<'e>> {
        let Event::Reply { text, closes } = event else { return Some(event) };
        let tags = [("<think>", "</think>"), ("<thinking>", "</thinking>")];
        let Some((_, end)) = tags.into_iter().find(|(start, _)| text.starts_with(start)) else { return Some(event) };
        self.omit(Omission::Reasoning);
        let text = text.split_once(end)?.1.trim_start();
        (!text.is_empty()).then_some(Event::Reply { text, closes })
    }

    /// The place of a message that will be emitted later. It can make two entries: a brief and a prompt.
    fn reserve(&mut self) -> Place {
        let place = self.place.clone();
        self.place.index += 2;
        place
    }

    fn omit(&mut self, why: Omission) {
        self.session.omissions.entry(why).or_default().add(&self.place);
    }

    fn set_time(&mut self, time: &str) {
        time.clone_into(&mut self.place.time);
        if !time.is_empty() {
            self.session.started_at.get_or_insert_with(|| time.to_owned());
            time.clone_into(self.session.ended_at.get_or_insert_default());
        }
    }
}

/// Streams a transcript to the listener that `listen` is given a way to feed.
///
/// A rewind cancels lines that were already heard. So a transcript that has one is read twice,
/// and `listen` is then called again to start afresh.
pub(crate) fn read<T>(
    transcript: &Transcript,
    control: &Control,
    mut listen: impl FnMut(&mut dyn FnMut(&mut dyn Listener) -> Result<()>) -> Result<T>,
) -> Result<(Session, T)> {
    let parts = transcript.parts()?;
    let mut pass = |cancelled: &[Range<u64>]| {
        control.begin(Phase::Reading, parts.iter().map(|part| part.progress_bytes()).sum());
        let mut found = (Session::default(), Vec::new());
        let heard = listen(&mut |listener| {
            found = Pass { transcript, parts: &parts, cancelled, from: None, control }.run(listener)?;
            Ok(())
        })?;
        Ok::<_, Error>((found.0, found.1, heard))
    };
    let (session, mut cancelled, heard) = pass(&[])?;
    if cancelled.is_empty() {
        return Ok((session, heard));
    }
    drop(heard);
    cancelled.sort_by_key(|range| range.start);
    cancelled.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    pass(&cancelled).map(|(session, _, heard)| (session, heard))
}

/// Streams what was added after a bookmark, to a listener in the state that it had there.
/// `None` if the transcript has to be read from its start, because it was rewritten or rewound.
pub(crate) fn read_on(
    transcript: &Transcript,
    from: &Bookmark,
    listener: &mut dyn Listener,
    control: &Control,
) -> Result<Option<Session>> {
    let mut parts = transcript.parts()?;
    if parts.len() != from.ancestors + 1 || bookmark::prefix_hash(&transcript.path, from.bytes) != Some(from.seal) {
        return Ok(None);
    }
    parts[from.ancestors].start = from.bytes;
    match (Pass { transcript, parts: &parts, cancelled: &[], from: Some(from), control }).run(listener) {
        Ok((session, cancelled)) => Ok(cancelled.is_empty().then_some(session)),
        Err(Error::Refused { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Streams only the first `bytes` of a transcript.
pub(crate) fn read_start(transcript: &Transcript, bytes: u64, listener: &mut dyn Listener) -> Result<Session> {
    let parts = [transcript.start(bytes)];
    Ok(Pass { transcript, parts: &parts, cancelled: &[], from: None, control: &Control::default() }.run(listener)?.0)
}

struct Pass<'a> {
    transcript: &'a Transcript,
    parts: &'a [transcript::Part],
    /// Sorted, and apart from each other.
    cancelled: &'a [Range<u64>],
    from: Option<&'a Bookmark>,
    control: &'a Control,
}

impl Pass<'_> {
    fn run(&self, listener: &mut dyn Listener) -> Result<(Session, Vec<Range<u64>>)> {
        let session = self.from.map_or(&self.transcript.session, |from| &from.session).clone();
        let out = Out { listener, session, place: Place::default() };
        match self.transcript.layout {
            Layout::Claude => self.run_with::<claude::Claude>(out),
            Layout::Codex => self.run_with::<codex::Codex>(out),
            Layout::GrokUpdates => self.run_with::<grok::Updates>(out),
            Layout::GrokChat => self.run_with::<grok::Chat>(out),
            Layout::Export => self.run_with::<export::Export>(out),
        }
    }

    fn is_cancelled(&self, position: u64) -> bool {
        let next = self.cancelled.partition_point(|range| range.end <= position);
        self.cancelled.get(next).is_some_and(|range| range.contains(&position))
    }

    /// Lines are parsed on all cores, and adapted in order.
    fn run_with<A: Adapter>(&self, out: Out<'_>) -> Result<(Session, Vec<Range<u64>>)> {
        let unreadable = |_| Error::refuse(Reason::InvalidSource, &self.transcript.path, "its bookmark cannot be read");
        let adapter = self.from.map_or(Ok(A::default()), |from| A::deserialize(&from.adapter)).map_err(unreadable)?;
        let (skipped_parts, skipped_lines) = self.from.map_or((0, 0), |from| (from.ancestors, from.lines));
        let is_export = self.transcript.layout == Layout::Export;
        let origin = if is_export { lines::Origin::Person } else { lines::Origin::Log };
        let (state, mut lines) = (Mutex::new((adapter, out)), 0);
        for (index, part) in self.parts.iter().enumerate().skip(skipped_parts) {
            let ancestor = (self.parts.len() - 1 - index) as u8;
            let read = lines::read(&mut part.blocks()?, origin, self.control, |(): &mut (), lines, ticket| {
                let parsed = Vec::from_iter(
                    lines.map(|(number, line)| (skipped_lines + number, node::parse_line(line, A::keep))),
                );
                ticket.take_turn()?;
                let (adapter, out) = &mut *state.lock();
                for (number, line) in &parsed {
                    out.place.move_to(ancestor, *number);
                    if self.is_cancelled(out.place.position()) {
                        out.omit(Omission::Rewound);
                        continue;
                    }
                    if let Some(why) = line.flaw().filter(|_| is_export) {
                        return Err(Finding::new(Reason::InvalidSource, why)
                            .in_file(&part.path)
                            .at_line(*number)
                            .into());
                    }
                    if line.is_torn {
                        out.omit(Omission::Torn);
                    }
                    for record in &line.records {
                        adapter.record(record, out).map_err(|fault| fault.in_file(&part.path).at_line(*number))?;
                    }
                }
                Ok(())
            });
            let summary = read.map_err(|error| match error.reason() {
                Reason::CorruptCompression => {
                    Error::refuse(Reason::InvalidSource, &part.path, "the file does not unpack")
                }
                _ => error,
            })?;
            lines = skipped_lines + summary.lines;
        }
        let (adapter, mut out) = state.into_inner();
        out.listener.pause(&|| {
            // An export's memories are not kept by the listener, and it does not grow.
            let (last, ancestors) = self.parts.split_last().filter(|_| !is_export)?;
            let (bytes, session, adapter) =
                (last.file_bytes, out.session.clone(), serde_json::to_value(&adapter).ok()?);
            Some(Bookmark {
                bytes,
                lines,
                seal: bookmark::prefix_hash(&last.path, bytes)?,
                ancestors: ancestors.len(),
                session,
                adapter,
            })
        });
        let cancelled = adapter.finish(&mut out);
        out.session.bytes = self.parts.iter().map(|part| part.file_bytes).sum();
        if self.parts.first().is_some_and(|part| part.lacks_ancestor) {
            out.session.omissions.entry(Omission::MissingHistory).or_default().add(&"session");
        }
        Ok((out.session, cancelled))
    }
}
