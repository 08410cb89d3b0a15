//! What a reader says of one memory, and how that becomes a record.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write as _;
use std::path::Path;

use jiff::Timestamp;
use xxhash_rust::xxh3::Xxh3;

use super::read::object::Object;
use super::read::time;
use super::reimport::{Absence, Key, Mark};
use super::system::System;
use crate::finding::excerpt;
use crate::format::record::{Fault, Field, Record, Value, annotations, fault, json};
use crate::{Control, Finding, Reason, Result, clock, limits};

/// Where a source's own `annotations` key is kept if it is no annotation envelope.
const FOREIGN_ANNOTATIONS: &str = "_source_annotations";

/// One memory in the words of its source.
#[derive(Default)]
pub(crate) struct Draft {
    /// The source's own id.
    pub(super) id: String,
    /// What tells it from the source's other memories for good, where `id` does not.
    pub(super) key: Option<String>,
    /// The record's id, where a format prescribes one.
    pub(super) record_id: Option<String>,
    pub(crate) identifier: String,
    pub(super) namespace: String,
    pub(super) text: String,
    pub(super) summary: Option<String>,
    pub(super) tags: Vec<String>,
    /// JSON text. Empty if there is none.
    pub(super) metadata: String,
    pub(super) created_at: Option<String>,
    pub(super) updated_at: Option<String>,
    pub(super) expires: Option<Timestamp>,
    /// An expiry that is no time.
    pub(super) unread_expiry: Option<String>,
    /// The name and SHA-256 of the Markdown file that it was.
    pub(super) file: Option<(String, String)>,
    /// More members of `provenance.origin`, each after a comma.
    pub(super) origin: String,
    /// More members of `provenance`, each after a comma.
    pub(super) provenance: String,
    pub(super) is_global: bool,
    pub(super) is_partial: bool,
    pub(super) is_retired: bool,
    pub(crate) line: u64,
}

impl Draft {
    /// A memory whose identifier is `system/id`.
    pub(super) fn new(system: System, id: String, text: String) -> Self {
        Self { identifier: format!("{system}/{id}"), id, text, ..Self::default() }
    }

    /// Keeps a JSON value in `provenance.origin`.
    pub(super) fn keep(&mut self, key: &str, value: &str) {
        let key = if matches!(key, "system" | "id") { format!("source_{key}").into() } else { Cow::from(key) };
        if value != "null" {
            let _ = write!(self.origin, ",{}:{value}", json::quote(&key));
        }
    }

    pub(super) fn keep_text(&mut self, key: &str, text: &str) {
        self.keep(key, &json::quote(text));
    }

    /// Keeps every member that the reader has no field for.
    pub(super) fn keep_rest(&mut self, object: Object<'_>) {
        object.rest().for_each(|(key, value)| self.keep(&key, value));
    }

    /// Takes the members that most formats spell alike.
    pub(super) fn take_common(&mut self, object: &mut Object<'_>) {
        self.created_at = object.take_text("created_at");
        self.updated_at = object.take_text("updated_at");
        self.tags.extend(object.take_texts("tags"));
        object.take("metadata").unwrap_or_default().clone_into(&mut self.metadata);
    }

    /// Takes the expiry and the archiving that an export noted in a page's front matter.
    pub(super) fn take_state(&mut self, ours: &Object<'_>) {
        self.expire(ours.text("expires_at"));
        self.is_retired = ours.get("archived") == Some("true");
    }

    /// Lets the memory end at the earliest of `times`.
    pub(super) fn expire(&mut self, times: impl IntoIterator<Item = String>) {
        for text in times.into_iter().filter(|text| !text.is_empty()) {
            match time::parse(&text) {
                Some(time) => self.expires = Some(self.expires.map_or(time, |earlier| earlier.min(time))),
                None => self.unread_expiry = Some(text),
            }
        }
    }

    pub(crate) fn size(&self) -> usize {
        let texts =
            [&self.id, &self.identifier, &self.namespace, &self.text, &self.metadata, &self.origin, &self.provenance];
        let optional = [&self.summary, &self.created_at, &self.updated_at].into_iter().flatten();
        texts.into_iter().chain(optional).chain(&self.tags).map(String::len).sum()
    }

    fn digest(&self) -> u64 {
        let expires = self.expires.map(|time| time.as_second().to_string());
        let optional = [&self.summary, &self.created_at, &self.updated_at, &expires].map(|text| text.as_deref());
        let always = [&self.id, &self.identifier, &self.text, &self.metadata, &self.origin, &self.provenance];
        let texts =
            always.into_iter().chain(&self.tags).map(String::as_str).chain(optional.map(Option::unwrap_or_default));
        let mut hasher = Xxh3::new();
        for text in texts {
            hasher.update(&(text.len() as u64).to_le_bytes());
            hasher.update(text.as_bytes());
        }
        hasher.update(&[self.is_partial.into(), self.is_retired.into()]);
        hasher.digest()
    }

    /// Spells JSON and times one way, so that saving a source in another layout changes no record.
    fn settle(&mut self) -> Result<(), Fault> {
        let respell = |name: &str, text: &str| {
            json::check_text(text).map_err(|flaw| flaw.in_field(name))?;
            Ok::<_, Fault>(json::reformat(text, json::Style::CANONICAL))
        };
        self.created_at = self.created_at.take().map(time::in_iso);
        self.updated_at = self.updated_at.take().map(time::in_iso);
        self.metadata = match self.metadata.as_str() {
            "" | "{}" => "{}".to_owned(),
            metadata => respell("the metadata", &json::wrap_object(&respell("the metadata", metadata)?))?,
        };
        if annotations::check(&self.metadata).is_err() {
            let rename = |key| if key == annotations::KEY { Cow::from(FOREIGN_ANNOTATIONS) } else { key };
            self.metadata = json::object(json::members(&self.metadata).map(|(key, value)| (rename(key), value)));
        }
        for members in [&mut self.origin, &mut self.provenance] {
            if let Some(listed) = members.strip_prefix(',') {
                // The brackets stand for the level that these members will lie at.
                let spelled = respell("a field", &format!("[{{{listed}}}]"))?;
                *members = format!(",{}", &spelled[2..spelled.len() - 2]);
            }
        }
        // Escapes can make a line seven times as long as its texts, and every snapshot must hold it.
        if self.size() > limits::LINE_BYTES / 8 {
            return Err(fault(Reason::LimitExceeded, format!("it is larger than {} bytes", limits::LINE_BYTES / 8)));
        }
        Ok(())
    }

    /// The record, for the source with the id `source`.
    pub(crate) fn to_record(&self, system: System, source: &str, key: Key, digest: u64) -> Record<'_> {
        let mut record = Record::default();
        let derived = || if self.is_global { key.hex() } else { key.within(source).hex() };
        record.set(Field::Id, self.record_id.clone().unwrap_or_else(derived));
        record.set(Field::Source, system.name());
        record.set(Field::Identifier, self.identifier.as_str());
        record.set(Field::Namespace, self.namespace.as_str());
        record.set(Field::FactText, self.text.as_str());
        record.set(Field::FactSummary, self.summary.as_deref().map_or(Value::Null, Value::from));
        record.set(Field::Metadata, self.metadata.as_str());
        record.rehash();
        if !self.tags.is_empty() {
            record.set(
                Field::Tags,
                format!("[{}]", Vec::from_iter(self.tags.iter().map(|tag| json::quote(tag))).join(", ")),
            );
        }
        if let Some((name, checksum)) = &self.file {
            record.set(Field::SourceUri, name.as_str());
            record.set(Field::SourceFormat, "md");
            record.set(Field::SourceChecksum, checksum.as_str());
        }
        if self.is_retired {
            record.set(Field::PromotionState, "ARCHIVED");
        }
        let times = self.set_times(&mut record);
        let Self { is_global, is_partial, is_retired, origin, provenance, .. } = self;
        let mark = Mark {
            system: system.name().into(),
            source: source.into(),
            key,
            digest,
            is_global: *is_global,
            is_partial: *is_partial,
            is_retired: *is_retired,
        };
        let (id, name, mark) = (json::quote(&self.id), Mark::KEY, mark.to_json());
        let origin = format!(r#"{{"system":"{system}","id":{id}{origin}{times}}}"#);
        record.set(Field::Provenance, format!(r#"{{"origin":{origin},"{name}":{mark}{provenance}}}"#));
        record
    }

    /// Sets the times, in UTC. Returns those that the record cannot hold, as members of its origin.
    fn set_times(&self, record: &mut Record<'_>) -> String {
        let given = [(Field::CreatedAt, &self.created_at), (Field::UpdatedAt, &self.updated_at)];
        let mut times = given.map(|(_, text)| text.as_deref().and_then(clock::parse));
        let mut is_held = times.map(|time| time.is_some());
        if let Some(expires) = self.expires {
            // A row expires at created_at plus ttl_seconds, which is at least 1.
            let now = Timestamp::now();
            let born = times[0].unwrap_or(now);
            let would_be_late = born.as_second() >= expires.as_second().max(now.as_second());
            let start = if would_be_late { expires.as_second() - 1 } else { born.as_second() };
            is_held[0] &= !would_be_late;
            times[0] = Timestamp::from_second(start).ok();
            record.set(Field::TtlSeconds, (expires.as_second() - start).max(1));
        }
        let mut members = String::new();
        for (((field, text), time), is_held) in given.into_iter().zip(times).zip(is_held) {
            if let Some(time) = time {
                record.set(field, time.to_string());
            }
            if let Some(text) = text.as_deref().filter(|_| !is_held) {
                let _ = write!(members, r#","{}":{}"#, field.key(), json::quote(text));
            }
        }
        members
    }
}

/// Whether an id is a random UUID, which no other source can have come upon by itself.
pub(super) fn is_random_uuid(id: &str) -> bool {
    id.len() == 36 && uuid::Uuid::try_parse(id).is_ok_and(|uuid| matches!(uuid.get_version_num(), 4 | 7))
}

/// What a reader finds.
#[expect(clippy::large_enum_variant, reason = "nearly every item is a memory")]
pub(crate) enum Item {
    /// A memory, with its key and digest.
    Memory(Draft, Key, u64),
    /// A memory that the source has given before, just so.
    Repeat,
    Absent(Key, Absence),
    /// Something sound that is no memory.
    LeftOut(Finding),
    Invalid(Finding),
    Warning(Finding),
    /// The source is only a part of what its system holds.
    Incomplete,
    /// The source leaves out the memories that have expired, though its system still holds them.
    HidesExpired,
}

/// Where a reader sends what it finds.
pub(crate) struct Out<'a> {
    pub(super) system: System,
    pub(super) control: &'a Control,
    send: &'a mut dyn FnMut(Item) -> Result<()>,
    digests: HashMap<Key, u64>,
}

impl<'a> Out<'a> {
    pub(super) fn new(system: System, control: &'a Control, send: &'a mut dyn FnMut(Item) -> Result<()>) -> Self {
        Self { system, control, send, digests: HashMap::new() }
    }

    /// `file` is where the memory was found.
    pub(super) fn memory(&mut self, file: &Path, mut draft: Draft) -> Result<()> {
        self.control.check()?;
        let key = self.key(draft.key.as_ref().unwrap_or(&draft.id));
        let place = |finding: Finding, draft: &Draft| finding.in_file(file).at_line(draft.line).about(&draft.id);
        if draft.text.is_empty() && draft.summary.as_ref().is_none_or(String::is_empty) {
            let finding = Finding::new(Reason::NotImported, format!("{} has no text", excerpt(&draft.identifier)));
            return (self.send)(Item::LeftOut(place(finding, &draft)));
        }
        if let Err(fault) = draft.settle() {
            return self.invalid(place(*fault, &draft));
        }
        if let Some(text) = draft.unread_expiry.as_deref().filter(|_| draft.expires.is_none()) {
            let message = format!("it will not expire, since {:?} is no date such as 2027-03-31", excerpt(text));
            (self.send)(Item::Warning(place(Finding::new(Reason::PossibleSlip, message), &draft)))?;
        }
        let digest = draft.digest();
        match self.digests.insert(key, digest) {
            None => (self.send)(Item::Memory(draft, key, digest)),
            Some(earlier) if earlier == digest => (self.send)(Item::Repeat),
            Some(_) => self.invalid(place(Finding::new(Reason::DuplicateId, "another memory has this id"), &draft)),
        }
    }

    /// A memory, or why the entry at `line` of `file` is none.
    pub(super) fn entry(&mut self, file: &Path, line: u64, draft: Result<Draft, String>) -> Result<()> {
        match draft {
            Ok(draft) => self.memory(file, Draft { line, ..draft }),
            Err(problem) => self.invalid(Finding::new(Reason::InvalidRecord, problem).in_file(file).at_line(line)),
        }
    }

    pub(super) fn key(&self, name: &str) -> Key {
        Key::new(self.system.name(), name)
    }

    pub(super) fn has_sent(&self, key: Key) -> bool {
        self.digests.contains_key(&key)
    }

    pub(super) fn count(&self) -> usize {
        self.digests.len()
    }

    pub(super) fn absent(&mut self, key: Key, absence: Absence) -> Result<()> {
        (self.send)(Item::Absent(key, absence))
    }

    pub(super) fn leave_out(&mut self, file: &Path, why: impl Into<String>) -> Result<()> {
        (self.send)(Item::LeftOut(Finding::new(Reason::NotImported, why).in_file(file)))
    }

    pub(super) fn invalid(&mut self, finding: Finding) -> Result<()> {
        (self.send)(Item::Invalid(finding))
    }

    pub(super) fn warn(&mut self, reason: Reason, file: &Path, message: impl Into<String>) -> Result<()> {
        (self.send)(Item::Warning(Finding::new(reason, message).in_file(file)))
    }

    pub(super) fn repeat(&mut self) -> Result<()> {
        (self.send)(Item::Repeat)
    }

    pub(super) fn hides_expired(&mut self) -> Result<()> {
        (self.send)(Item::HidesExpired)
    }

    /// Warns that the source is only a part of what its system holds.
    pub(super) fn incomplete(&mut self, file: &Path, message: impl Into<String>) -> Result<()> {
        self.warn(Reason::IncompleteSource, file, message)?;
        (self.send)(Item::Incomplete)
    }
}
