//! `show`: one entry of a session with those around it, from its transcript or from a handoff.

use std::collections::VecDeque;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::masked::Masked;
use super::package::entry::Pending;
use super::package::verify::Handoff;
use crate::agents::{self, Event, Listener, Place, Transcript};
use crate::format::{Container, Discard, ENTRIES, MANIFEST, handoff};
use crate::redact::forgotten::ForgottenTexts;
use crate::sealing::Trust;
use crate::{Control, Error, Reason, Result, redact};

const ENTRY_BYTES: usize = 16_384;
const NEIGHBOUR_BYTES: usize = 1500;
const MOST_NEIGHBOURS: usize = 20;

/// One entry of a session. Its text is redacted, and untrusted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShownEntry {
    /// Its place, such as `L42`.
    pub source: String,
    /// `user`, `assistant`, `summary`, `tool_call`, `tool_result`, or the kind of an export's note.
    pub kind: String,
    /// When it was written, if that is known.
    pub time: Option<String>,
    /// What it says. The entries around the one that was asked for are shortened.
    pub text: String,
    /// Whether it is the one that was asked for.
    pub is_cited: bool,
}

/// An entry in its context.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShowReport {
    /// The agent whose session it is.
    pub agent: String,
    /// That session.
    pub session_id: String,
    /// The entries, in order.
    pub entries: Vec<ShownEntry>,
}

/// Keeps the entries around one place as they pass.
pub(crate) struct Window<'a> {
    place: &'a str,
    context: usize,
    entries: VecDeque<ShownEntry>,
    /// How many entries have come after the cited one, once that has.
    after: Option<usize>,
    /// Whether the cited entry is a command's output, which gives way to the tool result on the same line.
    has_stand_in: bool,
}

impl<'a> Window<'a> {
    pub(crate) fn new(place: &'a str, context: usize) -> Self {
        Self {
            place,
            context: context.min(MOST_NEIGHBOURS),
            entries: VecDeque::new(),
            after: None,
            has_stand_in: false,
        }
    }

    fn is_full(&self) -> bool {
        self.after.is_some_and(|after| after >= self.context)
    }

    pub(crate) fn offer(&mut self, source: String, kind: &str, time: &str, text: String) {
        if self.is_full() {
            return;
        }
        // A command is cited by its line, whose entry may be the second on it.
        let is_here = source.strip_prefix(self.place).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let is_cited = is_here && self.after.is_none();
        self.after = if is_cited { Some(0) } else { self.after.map(|after| after + 1) };
        let time = Some(time.to_owned()).filter(|time| !time.is_empty());
        self.entries.push_back(ShownEntry { source, kind: kind.to_owned(), time, text, is_cited });
        if self.after.is_none() && self.entries.len() > self.context {
            self.entries.pop_front();
        }
    }

    /// `None` if the place has not come.
    pub(crate) fn report(self, agent: &str, session_id: &str) -> Option<ShowReport> {
        let clean = |entry: ShownEntry| ShownEntry {
            source: redact::within(&entry.source, 200),
            kind: redact::within(&entry.kind, 40),
            time: entry.time.map(|time| redact::within(&time, 40)),
            text: redact::within(&entry.text, if entry.is_cited { ENTRY_BYTES } else { NEIGHBOUR_BYTES }),
            ..entry
        };
        let [agent, session_id] = [agent, session_id].map(|name| redact::within(name, 200));
        self.after.map(|_| ShowReport { agent, session_id, entries: self.entries.into_iter().map(clean).collect() })
    }
}

impl Listener for Window<'_> {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        let entry = if self.is_full() { None } else { Pending::of(place, 0, event) };
        match (entry, event) {
            (Some(Pending { kind, role, text, detail, .. }), _) => {
                let text = if detail.is_empty() { text } else { format!("{detail}\n{text}") };
                if std::mem::take(&mut self.has_stand_in) && place.to_string() == self.place {
                    (_, self.after) = (self.entries.pop_back(), None);
                }
                self.offer(place.to_string(), role.as_deref().unwrap_or(&kind), &place.time, text);
            }
            // Some clients record a command only when it has ended.
            (None, Event::Ran { output, .. }) if self.after.is_none() && place.to_string() == self.place => {
                self.offer(place.to_string(), "tool_result", &place.time, output.to_owned());
                self.has_stand_in = true;
            }
            _ => {}
        }
    }
}

pub(crate) fn in_transcript(
    transcript: &Transcript,
    place: &str,
    context: usize,
    forgotten: &ForgottenTexts,
    control: &Control,
) -> Result<Option<ShowReport>> {
    let (session, window) = agents::read(transcript, control, |feed| {
        let mut window = Window::new(place, context);
        feed(&mut Masked(&mut window, forgotten)).map(|()| window)
    })?;
    Ok(window.report(transcript.agent.name(), &session.id))
}

pub(crate) fn in_package(
    container: Container,
    place: &str,
    context: usize,
    control: &Control,
) -> Result<Option<ShowReport>> {
    let (_, contents) = Handoff::open(container.clone(), control)?.without_warnings().read(&Discard, control)?;
    let (files, _) = handoff::open(container, control)?;
    let window = parking_lot::Mutex::new(Window::new(place, context));
    let damage = files.read_lines(ENTRIES, control, |(): &mut (), lines, ticket| {
        ticket.take_turn()?;
        for entry in lines.filter_map(|(_, line)| serde_json::from_slice::<Value>(line).ok()) {
            let text = |keys: &[&str]| keys.iter().find_map(|key| entry.pointer(key)?.as_str()).unwrap_or_default();
            if entry.get("contract").is_none() {
                let (source, said) =
                    (text(&["/source/source_entry_id"]).to_owned(), text(&["/readable", "/text"]).to_owned());
                window.lock().offer(source, text(&["/role", "/kind"]), text(&["/created_at"]), said);
            }
        }
        Ok(())
    })?;
    damage.map_or(Ok(()), Err)?;
    let name = |key: &str| contents.manifest["source"][key].as_str().unwrap_or_default();
    Ok(window.into_inner().report(name("adapter"), name("session_id")))
}

/// Whether a path is a handoff package rather than a transcript.
pub(crate) fn is_package(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    path.join(MANIFEST).is_file() || [".tar", ".tar.gz", ".tgz", ".age"].iter().any(|ending| name.ends_with(ending))
}

/// The entry at `place`, such as `L42`, with up to `context` entries on each side. `source` is a handoff or a transcript.
pub fn show_source(
    source: impl AsRef<Path>,
    place: &str,
    context: usize,
    trust: &Trust,
    control: &Control,
) -> Result<ShowReport> {
    let (source, place) = (source.as_ref(), Citation::parse(place).place);
    let (found, why) = if is_package(source) {
        let found = in_package(Container::open(source, trust, control)?, &place, context, control)?;
        (found, "; a handoff in resume mode keeps only the end of its session")
    } else {
        let transcript = super::choose_transcript(source, None)?;
        (in_transcript(&transcript, &place, context, &ForgottenTexts::default(), control)?, "")
    };
    found.ok_or_else(|| Error::refuse(Reason::SourceNotFound, source, format!("there is no entry {place}{why}")))
}

/// A source as a brief or an answer gives it: `L42`, `SESSION/L42` or `[source: AGENT:SESSION/L42]`.
pub(crate) struct Citation {
    pub(crate) session: Option<String>,
    pub(crate) place: String,
}

impl Citation {
    pub(crate) fn parse(text: &str) -> Self {
        let text = text.trim().trim_matches(['[', ']']);
        let text = text.rsplit_once("source:").map_or(text, |(_, rest)| rest).trim();
        let (session, place) = text.rsplit_once('/').map_or((None, text), |(session, place)| (Some(session), place));
        let line = place.trim_start_matches(['l', 'L']);
        let is_line = line.starts_with(|c: char| c.is_ascii_digit())
            && line.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let place = if is_line { format!("L{line}") } else { place.to_owned() };
        Self { session: session.and_then(|name| name.rsplit(':').next()).map(str::to_owned), place }
    }
}
