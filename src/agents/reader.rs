//! Streams a transcript through its adapter to a listener, from its start or from a bookmark.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::node::{self, Keep, Node};
use super::transcript::Records;
use super::{Agent, Event, Listener, Omission, Place, Session, Transcript, transcript};
use crate::format::jsonl::lines;
use crate::{Control, Error, Finding, Phase, Reason, Result};

/// Turns the records of one file format into events. It sees them in order.
pub(super) trait Adapter: Default + Send + Serialize + DeserializeOwned {
    /// What to decode of the value under a key. Reasoning and images are never decoded.
    fn keep(key: &str) -> Keep;

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>>;

    /// Returns the positions that a rewind has cancelled.
    fn finish(self, _: &mut Out<'_>) -> Vec<Range<u64>> {
        Vec::new()
    }
}

/// Where an adapter puts what it finds.
pub(super) struct Out<'a> {
    listener: &'a mut dyn Listener,
    pub(super) transcript: &'a Transcript,
    pub(super) session: Session,
    pub(super) place: Place,
}

impl Out<'_> {
    pub(super) fn emit(&mut self, event: Event<'_>) {
        let Some(event) = self.without_reasoning(event) else { return };
        let is_entry = event.is_entry();
        self.listener.on_event(&self.place, event);
        self.place.index += u32::from(is_entry);
    }

    /// Emits a reply, unless it is blank.
    pub(super) fn reply(&mut self, text: &str, closes: bool) {
        if !text.trim().is_empty() {
            self.emit(Event::Reply { text: text.trim(), closes });
        }
    }

    /// For an event that was held back until later lines had been seen.
    pub(super) fn emit_at(&mut self, place: &Place, event: Event<'_>) {
        if let Some(event) = self.without_reasoning(event) {
            self.listener.on_event(place, event);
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
    pub(super) fn reserve(&mut self) -> Place {
        let place = self.place.clone();
        self.place.index += 2;
        place
    }

    pub(super) fn omit(&mut self, why: Omission) {
        self.session.omissions.entry(why).or_default().add(&self.place);
    }

    pub(super) fn set_time(&mut self, time: &str) {
        time.clone_into(&mut self.place.time);
        if !time.is_empty() {
            self.session.started_at.get_or_insert_with(|| time.to_owned());
            time.clone_into(self.session.ended_at.get_or_insert_default());
        }
    }
}

/// Reads a whole transcript. `listen` makes a listener, and passes it to the function that it is given.
///
/// A rewind cancels lines that were already sent. So a transcript that has one is read twice,
/// and `listen` is then called again to start afresh.
pub(crate) fn read<T>(
    transcript: &Transcript,
    control: &Control,
    mut listen: impl FnMut(&mut dyn FnMut(&mut dyn Listener) -> Result<()>) -> Result<T>,
) -> Result<(Session, T)> {
    let parts = transcript.parts()?;
    let mut pass = |cancelled: &[Range<u64>]| {
        control.begin(Phase::Reading, parts.iter().map(|part| part.file_bytes.min(part.text_bytes)).sum());
        let mut found = (Session::default(), Vec::new());
        let output = listen(&mut |listener| {
            found = Pass { transcript, parts: &parts, cancelled, from: None, control }.run(listener)?;
            Ok(())
        })?;
        Ok::<_, Error>((found.0, found.1, output))
    };
    let (session, mut cancelled, output) = pass(&[])?;
    if cancelled.is_empty() {
        return Ok((session, output));
    }
    drop(output);
    cancelled.sort_by_key(|range| range.start);
    cancelled.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    pass(&cancelled).map(|(session, _, output)| (session, output))
}

/// Streams what was added after a bookmark, to a listener in the state that it had there.
/// `None` if the transcript has to be read from its start, because it was rewritten or rewound.
pub(crate) fn read_from(
    transcript: &Transcript,
    from: &Bookmark,
    listener: &mut dyn Listener,
    control: &Control,
) -> Result<Option<Session>> {
    let mut parts = transcript.parts()?;
    if transcript.records.is_some()
        || parts.len() != from.ancestors + 1
        || prefix_hash(&transcript.path, from.bytes) != Some(from.prefix_hash)
    {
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

/// [`Pass::run_with`] for one adapter.
pub(super) type Reader = fn(&Pass<'_>, Out<'_>) -> Result<(Session, Vec<Range<u64>>)>;

/// One reading of a transcript's files.
pub(super) struct Pass<'a> {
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
        let out = Out { listener, transcript: self.transcript, session, place: Place::default() };
        (self.transcript.reader)(self, out)
    }

    fn is_cancelled(&self, position: u64) -> bool {
        let next = self.cancelled.partition_point(|range| range.end <= position);
        self.cancelled.get(next).is_some_and(|range| range.contains(&position))
    }

    /// Lines are parsed on all cores, and adapted in order.
    pub(super) fn run_with<A: Adapter>(&self, out: Out<'_>) -> Result<(Session, Vec<Range<u64>>)> {
        if let Some(records) = self.transcript.records {
            return self.run_records::<A>(records, out);
        }
        let unreadable = |_| Error::refuse(Reason::InvalidSource, &self.transcript.path, "its bookmark cannot be read");
        let adapter = self.from.map_or(Ok(A::default()), |from| A::deserialize(&from.adapter)).map_err(unreadable)?;
        let (skipped_parts, skipped_lines) = self.from.map_or((0, 0), |from| (from.ancestors, from.lines));
        let is_export = self.transcript.agent == Agent::CodexExport;
        let origin = if is_export { lines::Producer::Person } else { lines::Producer::Log };
        let (state, mut lines) = (Mutex::new((adapter, out)), 0);
        for (index, part) in self.parts.iter().enumerate().skip(skipped_parts) {
            let ancestor = (self.parts.len() - 1 - index) as u8;
            let read = lines::read(&mut part.blocks()?, origin, self.control, |(): &mut (), lines, ticket| {
                let parse = |(number, line)| (skipped_lines + number, node::parse_line(line, A::keep));
                let parsed = Vec::from_iter(lines.map(parse));
                ticket.take_turn()?;
                let (adapter, out) = &mut *state.lock();
                for (number, line) in &parsed {
                    out.place.move_to(ancestor, *number);
                    if self.is_cancelled(out.place.position()) {
                        out.omit(Omission::Rewound);
                        continue;
                    }
                    if is_export && (line.is_torn || !line.is_utf8) {
                        let why =
                            if line.is_utf8 { "the line is not a whole JSON object" } else { "the line is not UTF-8" };
                        let finding = Finding::new(Reason::InvalidSource, why);
                        return Err(finding.in_file(&part.path).at_line(*number).into());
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
            let (bytes, ancestors) = (last.file_bytes, ancestors.len());
            let (prefix_hash, adapter) = (prefix_hash(&last.path, bytes)?, serde_json::to_value(&adapter).ok()?);
            Some(Bookmark { bytes, lines, prefix_hash, ancestors, session: out.session.clone(), adapter })
        });
        let cancelled = adapter.finish(&mut out);
        out.session.bytes = self.parts.iter().map(|part| part.file_bytes).sum();
        if self.parts.first().is_some_and(|part| part.lacks_ancestor) {
            out.session.omissions.entry(Omission::MissingHistory).or_default().add(&"session");
        }
        Ok((out.session, cancelled))
    }

    /// Each record counts as a line. Their agent changes them in place, so they leave no bookmark.
    fn run_records<A: Adapter>(&self, records: Records, mut out: Out<'_>) -> Result<(Session, Vec<Range<u64>>)> {
        let (path, mut adapter) = (&self.transcript.path, A::default());
        let most_bytes = self.parts.first().map_or(u64::MAX, |part| part.text_bytes);
        records(path, &mut |text| {
            self.control.advance(text.len() as u64)?;
            let number = out.place.line + 1;
            out.place.move_to(0, number);
            out.session.bytes += text.len() as u64;
            let line = node::parse_line(text, A::keep);
            if self.is_cancelled(out.place.position()) {
                out.omit(Omission::Rewound);
            } else if line.is_torn {
                out.omit(Omission::Torn);
            } else {
                for record in &line.records {
                    adapter.record(record, &mut out).map_err(|fault| fault.in_file(path))?;
                }
            }
            Ok(out.session.bytes < most_bytes)
        })?;
        let cancelled = adapter.finish(&mut out);
        Ok((out.session, cancelled))
    }
}

/// Where the reading of a transcript ended, so that a later one need read only what was added. It is not redacted.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    bytes: u64,
    lines: u64,
    #[serde(rename = "seal")]
    prefix_hash: u64,
    /// How many files of a fork's ancestors came before.
    ancestors: usize,
    session: Session,
    adapter: serde_json::Value,
}

/// A digest of the start and the end of the file's first `bytes`. `None` unless they are plain
/// UTF-8 and end with a whole line.
fn prefix_hash(path: &Path, bytes: u64) -> Option<u64> {
    const SAMPLE_BYTES: u64 = 4096;
    let (mut file, size) = (File::open(path).ok()?, bytes.min(SAMPLE_BYTES));
    let mut sample = vec![0; 2 * size as usize];
    let (start, end) = sample.split_at_mut(size as usize);
    file.read_exact(start).ok()?;
    file.seek(SeekFrom::Start(bytes - size)).and_then(|_| file.read_exact(end)).ok()?;
    (sample.starts_with(b"{") && sample.ends_with(b"\n")).then(|| xxh3_64(&sample))
}
