//! What an importer reads of one memory, and how that becomes a record.

use std::borrow::Cow;
use std::fmt::Write as _;

use jiff::Timestamp;
use xxhash_rust::xxh3::Xxh3;

use super::read::{Object, time};
use super::reimport::{Key, Mark};
use super::{Source, System};
use crate::format::record::{Fault, fault};
use crate::format::{Field, Record, Value, annotations, json};
use crate::{Reason, Result, clock, limits};

/// Where a source's own `annotations` key is kept if it is no annotation envelope.
const FOREIGN_ANNOTATIONS: &str = "_source_annotations";

/// One memory as its source gives it.
#[derive(Default)]
pub(super) struct Draft {
    /// The source's own id.
    pub(super) id: String,
    /// A lasting key among the source's memories, where `id` is none.
    pub(super) key: Option<String>,
    /// The record's id, where a format prescribes one.
    pub(super) record_id: Option<String>,
    pub(super) identifier: String,
    pub(super) namespace: String,
    pub(super) text: String,
    pub(super) summary: Option<String>,
    pub(super) tags: Vec<String>,
    /// JSON text. Empty if there is none.
    pub(super) metadata: String,
    pub(super) created_at: Option<String>,
    pub(super) updated_at: Option<String>,
    pub(super) expires: Option<Timestamp>,
    /// An expiry that could not be parsed.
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
    pub(super) line: u64,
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

    /// Takes the members that most formats name alike.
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

    pub(super) fn size(&self) -> usize {
        let texts =
            [&self.id, &self.identifier, &self.namespace, &self.text, &self.metadata, &self.origin, &self.provenance];
        let optional = [&self.summary, &self.created_at, &self.updated_at].into_iter().flatten();
        texts.into_iter().chain(optional).chain(&self.tags).map(String::len).sum()
    }

    pub(super) fn digest(&self) -> u64 {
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

    /// Makes JSON and times canonical, so that saving a source in another layout changes no record.
    pub(super) fn normalize(&mut self) -> Result<(), Fault> {
        let canonical = |name: &str, text: &str| {
            json::check_text(text).map_err(|flaw| flaw.in_field(name))?;
            Ok::<_, Fault>(json::reformat(text, json::Style::CANONICAL))
        };
        self.created_at = self.created_at.take().map(time::in_iso);
        self.updated_at = self.updated_at.take().map(time::in_iso);
        self.metadata = match self.metadata.as_str() {
            "" | "{}" => "{}".to_owned(),
            metadata => canonical("the metadata", &json::wrap_object(&canonical("the metadata", metadata)?))?,
        };
        if annotations::check(&self.metadata).is_err() {
            let rename = |key| if key == annotations::KEY { Cow::from(FOREIGN_ANNOTATIONS) } else { key };
            self.metadata = json::object(json::members(&self.metadata).map(|(key, value)| (rename(key), value)));
        }
        for members in [&mut self.origin, &mut self.provenance] {
            if let Some(listed) = members.strip_prefix(',') {
                // The brackets stand for the level that these members will lie at.
                let array = canonical("a field", &format!("[{{{listed}}}]"))?;
                *members = format!(",{}", &array[2..array.len() - 2]);
            }
        }
        // Escapes can make a line seven times as long as its texts, and every snapshot must hold it.
        if self.size() > limits::LINE_BYTES / 8 {
            return Err(fault(Reason::LimitExceeded, format!("it is larger than {} bytes", limits::LINE_BYTES / 8)));
        }
        Ok(())
    }

    /// The record, for the source with the id `source_id`.
    pub(super) fn to_record(
        &self,
        Source { system, scope, .. }: &Source,
        source_id: &str,
        key: Key,
        digest: u64,
    ) -> Record<'_> {
        let mut record = Record::default();
        let derived = || if self.is_global { key.hex() } else { key.within(source_id).hex() };
        record.set(Field::Id, self.record_id.clone().unwrap_or_else(derived));
        record.set(Field::Source, system.name());
        record.set(Field::Identifier, self.identifier.as_str());
        record.set(Field::Namespace, self.namespace.as_str());
        record.set(Field::FactText, self.text.as_str());
        record.set(Field::FactSummary, self.summary.as_deref().map_or(Value::Null, Value::from));
        record.set(Field::Metadata, self.metadata.as_str());
        record.rehash();
        if !self.tags.is_empty() {
            let tags = Vec::from_iter(self.tags.iter().map(|tag| json::quote(tag)));
            record.set(Field::Tags, format!("[{}]", tags.join(", ")));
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
        let Self { is_global, is_partial, is_retired, ref origin, ref provenance, .. } = *self;
        let (scope, source) = (scope.into(), source_id.into());
        let mark = Mark { scope, source, key, digest, version: 1, is_global, is_partial, is_retired };
        let origin = format!(r#"{{"system":"{system}","id":{}{origin}{times}}}"#, json::quote(&self.id));
        let (name, mark) = (Mark::KEY, mark.to_json());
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
            let created = times[0].unwrap_or(now);
            let would_be_late = created.as_second() >= expires.as_second().max(now.as_second());
            let start = if would_be_late { expires.as_second() - 1 } else { created.as_second() };
            is_held[0] &= !would_be_late;
            times[0] = Timestamp::from_second(start).ok();
            record.set(Field::TtlSeconds, (expires.as_second() - start).max(1));
        }
        let mut members = String::new();
        for (((field, text), time), is_held) in given.into_iter().zip(times).zip(is_held) {
            if let Some(time) = time {
                record.set(field, time.to_string());
            }
            if !is_held && let Some(text) = text {
                let _ = write!(members, r#","{}":{}"#, field.key(), json::quote(text));
            }
        }
        members
    }
}

/// Whether an id is a random UUID, which no other source has by chance.
pub(super) fn is_random_uuid(id: &str) -> bool {
    id.len() == 36 && uuid::Uuid::try_parse(id).is_ok_and(|uuid| matches!(uuid.get_version_num(), 4 | 7))
}
