//! `edit`: changes what a memory says. It keeps its id, and the store keeps what it said before.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::add::{Content, NewMemory, prepare};
use super::writer::{Change, change_once, ttl_from};
use crate::finding::excerpt;
use crate::format::typed::row;
use crate::format::{Cell, Field, Record, Value, embedding, json};
use crate::store::{Loader, Row, StoredRow, versions};
use crate::{At, Control, Error, Finding, Findings, Reason, Result, clock, limits};

/// The fields that an edit sets, each under its name in a report.
const EDITABLE: [(Field, &str); 6] = [
    (Field::FactText, "fact"),
    (Field::FactSummary, "summary"),
    (Field::Tags, "tags"),
    (Field::Metadata, "metadata"),
    (Field::Importance, "importance"),
    (Field::TtlSeconds, "expiry"),
];

/// When search stops finding a memory.
#[derive(Clone, Debug)]
pub enum Expiry {
    /// Never.
    Never,
    /// This many seconds from now.
    After(u64),
    /// At this ISO 8601 time, or at the end of this date. The default zone is UTC.
    At(String),
}

/// What to change in a memory. What is `None` stays as it is, and what is given replaces the whole field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Edit {
    /// The text.
    pub fact: Option<String>,
    /// The summary. An empty one removes it.
    pub summary: Option<String>,
    /// The labels.
    pub tags: Option<Vec<String>>,
    /// The text of a JSON object.
    pub metadata: Option<String>,
    /// From 0 to 1.
    pub importance: Option<f64>,
    /// When search stops finding it.
    pub expiry: Option<Expiry>,
    /// Fail unless the memory is at this version.
    pub expected_version: Option<u64>,
}

/// A field that an edit can empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "server", derive(serde::Deserialize, schemars::JsonSchema), serde(rename_all = "lowercase"))]
#[cfg_attr(feature = "server", schemars(inline, description = ""))]
#[expect(missing_docs, reason = "a comment on a variant would turn the schema's plain enum into a oneOf")]
pub enum Clearable {
    Summary,
    Tags,
    Metadata,
    Expiry,
}

/// A memory after [`edit`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct EditReport {
    /// Its id, which is as it was.
    pub memory_id: String,
    /// Its version now.
    pub version: u64,
    /// The fields that differ from before. If none does, there is no new version.
    pub changed: Vec<&'static str>,
    /// Its content hash now.
    pub content_hash: String,
    /// That the store's model could not be run, say.
    pub warnings: Findings,
}

/// Changes the memory `id` of the store at `db`. A typed record is never rewritten, so it is refused.
pub fn edit(db: impl AsRef<Path>, id: &str, edit: &Edit, control: &Control) -> Result<EditReport> {
    edit.check(db.as_ref(), control)?;
    change_once(db.as_ref(), control, |change| change.edit(id, edit))
}

impl Edit {
    /// Empties a field, which must not be given a value as well.
    pub fn clear(&mut self, field: Clearable) -> Result<()> {
        let was_given = match field {
            Clearable::Summary => self.summary.replace(String::new()).is_some_and(|text| !text.is_empty()),
            Clearable::Tags => self.tags.replace(Vec::new()).is_some_and(|tags| !tags.is_empty()),
            Clearable::Metadata => self.metadata.replace("{}".into()).is_some_and(|text| text != "{}"),
            Clearable::Expiry => self.expiry.replace(Expiry::Never).is_some_and(|end| !matches!(end, Expiry::Never)),
        };
        if was_given { Err(Error::usage("a field cannot be both set and cleared")) } else { Ok(()) }
    }

    /// The checks that need no lock on the store. The values pass those of a new memory.
    pub(crate) fn check(&self, db: &Path, control: &Control) -> Result<()> {
        let Self { fact, summary, tags, metadata, importance, expiry, expected_version: _ } = self;
        let has_text = [fact, summary, metadata].iter().any(|text| text.is_some());
        if !has_text && tags.is_none() && importance.is_none() && expiry.is_none() {
            return Err(Error::usage("give a new fact, summary, tags, metadata, importance or expiry, or clear one"));
        } else if fact.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(Error::usage("the text is empty"));
        } else if tags.iter().flatten().any(|tag| tag.trim().is_empty()) {
            return Err(Error::usage("a tag is empty; to remove all tags, clear them"));
        }
        let mut sample = NewMemory::new("-", Content::Fact("-".into()));
        (sample.metadata, sample.importance) = (metadata.clone(), importance.unwrap_or(sample.importance));
        sample.ttl_seconds = if let Some(Expiry::After(seconds)) = *expiry { Some(seconds) } else { None };
        prepare(db, &sample, control).map(drop)
    }

    fn apply(&self, stored: &Record<'static>, now: &str) -> Result<Record<'static>> {
        let mut record = stored.clone();
        if self.fact.is_some() && record.is_file_backed() {
            return Err(Error::usage("this memory refers to a file and has no text of its own; edit its summary"));
        }
        let tags = self.tags.as_ref().map(|tags| json!(tags).to_string());
        let texts = [&self.fact, &self.summary, &tags, &self.metadata];
        for ((field, _), text) in EDITABLE.into_iter().zip(texts) {
            let old = stored.text(field);
            let is_new = |text: &&String| if field.holds_json() { !json::same_value(text, old) } else { *text != old };
            match text.as_ref().filter(is_new) {
                Some(text) if text.is_empty() => record.set(field, Value::Null),
                Some(text) => record.set(field, text.clone()),
                None => {}
            }
        }
        if let Some(importance) = self.importance {
            record.set(Field::Importance, Value::Real(importance));
        }
        let seconds = match &self.expiry {
            None => return Ok(record),
            Some(Expiry::Never) => None,
            Some(Expiry::After(seconds)) => Some(seconds.cast_signed()),
            Some(Expiry::At(time)) => Some(expiry_at(time)? - clock::parse(now).unwrap_or_default().as_second()),
        };
        match seconds.map(|seconds| ttl_from(stored, now, seconds)) {
            Some((Cell::Integer(ttl), needs_start)) => {
                record.set(Field::TtlSeconds, ttl);
                if needs_start {
                    record.set(Field::CreatedAt, now.to_owned());
                }
            }
            _ => record.set(Field::TtlSeconds, Value::Null),
        }
        Ok(record)
    }
}

/// In seconds since 1970.
fn expiry_at(time: &str) -> Result<i64> {
    let unreadable = || Error::usage(format!("{:?} is no date such as 2027-03-31, or ISO 8601 time", excerpt(time)));
    let start = clock::parse(time.trim()).map(Timestamp::as_second).ok_or_else(unreadable)?;
    let end = clock::bound(time, true)?;
    Ok(if end - start > 1 { end } else { start })
}

fn is_typed(record: &Record<'_>) -> bool {
    matches!(row::read_head(record.id(), record.text(Field::Metadata)), Ok(Some(_)))
        || record.text(Field::Identifier).starts_with(row::PREFIX)
            && json::member(record.text(Field::Metadata), "typed")
                .is_some_and(|head| json::member(head, "id").and_then(json::string).is_some_and(|id| id == record.id()))
}

impl Change<'_> {
    /// The row of a memory that may be edited or deleted.
    pub(super) fn require_plain(&self, id: &str, expected_version: Option<u64>) -> Result<StoredRow> {
        let stored = self.require(id)?;
        if is_typed(&stored.record) {
            let message = "this is a typed record, which is superseded or retired, and which only a person erases";
            return Err(stored.record.finding(Reason::NeedsPerson, message).into());
        }
        match (expected_version, stored.record.version()) {
            (Some(expected), actual) if expected != actual => {
                let message = format!("the memory is at version {actual}, and not at {expected}");
                let mut finding = stored.record.finding(Reason::VersionConflict, message);
                (finding.expected, finding.actual) = (Some(expected.to_string()), Some(actual.to_string()));
                Err(finding.into())
            }
            _ => Ok(stored),
        }
    }

    /// `edit` has passed [`Edit::check`].
    pub(crate) fn edit(&mut self, id: &str, edit: &Edit) -> Result<EditReport> {
        let (stored, now) = (self.require_plain(id, edit.expected_version)?, clock::record_time());
        let mut record = edit.apply(&stored.record, &now)?;
        let differs = |field: Field| record.get(field) != stored.record.get(field);
        let changed = Vec::from_iter(EDITABLE.into_iter().filter(|&(field, _)| differs(field)).map(|(_, name)| name));
        let mut warnings = Findings::default();
        if !changed.is_empty() {
            check_result(&record)?;
            // A store's own model reads the summary with the text.
            let has_model = self.transaction().model().is_some();
            let needs_vector = differs(embedding::text_field(&record)) || has_model && differs(Field::FactSummary);
            if differs(Field::FactText) {
                record.rehash();
            }
            if needs_vector {
                record.set(Field::Embedding, Value::Null);
            }
            let transaction = self.transaction();
            let version = versions::keep(transaction.connection(), &stored.record, &now).at(transaction.path())?;
            record.set_version(version);
            record.set(Field::UpdatedAt, now);
            let is_set = |&field: &Field| {
                if field.describes_vector() { needs_vector } else { record.get(field) != stored.record.get(field) }
            };
            let fields = Vec::from_iter(Field::ALL.into_iter().filter(is_set));
            self.loader.with_row(0, &mut record.clone(), |loader, row| write(loader, &stored, row, &fields))?;
            // As with an add, to say a forgotten fact again is to ask for it.
            self.transaction_mut().revive(&record)?;
            let payload = json!({"version": version, "changed": changed});
            self.log(record.text(Field::Namespace), "memory.edited", Some(id), &payload)?;
            warnings.extend(self.transaction_mut().embed_written()?);
        }
        let content_hash = record.text(Field::ContentHash).to_owned();
        Ok(EditReport { memory_id: id.to_owned(), version: record.version(), changed, content_hash, warnings })
    }
}

fn check_result(record: &Record<'_>) -> Result<()> {
    let size: usize = EDITABLE.iter().map(|&(field, _)| json::quote(record.text(field)).len()).sum();
    if size > limits::LINE_BYTES / 2 {
        let message = format!("the memory would be larger than {} bytes", limits::LINE_BYTES / 2);
        Err(Finding::new(Reason::LimitExceeded, message).into())
    } else if is_typed(record) {
        // Whoever edits knows the id, and could so forge a decision that a person has confirmed.
        Err(record.finding(Reason::NeedsPerson, "this metadata would make the memory pose as a typed record").into())
    } else {
        Ok(())
    }
}

fn write(loader: &mut Loader, stored: &StoredRow, row: &Row<'_>, fields: &[Field]) -> Result<()> {
    let twin = loader.transaction.find_by_identity(row)?.filter(|twin| twin.rowid != stored.rowid);
    if let Some(twin) = twin.filter(|_| fields.contains(&Field::ContentHash)) {
        let message = format!("the memory {} has this text and identifier already", excerpt(twin.record.id()));
        return Err(stored.record.finding(Reason::DuplicateMemory, message).into());
    }
    loader.transaction.update(stored, &Vec::from_iter(fields.iter().map(|&field| (field, row.cell(field)))))
}
