//! `add`: one new memory, through the same checks and loader as a restore.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::writer::{Addition, change_once};
use crate::format::files::reference::Problem;
use crate::format::record::Layout;
use crate::format::{Confinement, FileReference, Record, json};
use crate::io::{Digest, files};
use crate::store::load::create_store;
use crate::store::{Outcome, confinement};
use crate::{At, Control, Error, Finding, Findings, Reason, Result, limits};

/// What a memory says.
#[derive(Clone, Debug)]
pub enum Content {
    /// Inline text.
    Fact(String),
    /// A byte range of a file. Its checksum is recorded.
    File {
        /// The file: absolute, or relative to the store's folder.
        uri: String,
        /// Where the range starts.
        offset: u64,
        /// How long it is, or the rest of the file.
        length: Option<u64>,
        /// Folders besides the store's own in which the file may lie.
        allow_paths: Vec<PathBuf>,
    },
    /// A byte range of a file, as its owner describes it. The file must be there, but is not read.
    Reference {
        /// The file: absolute, or relative to the store's folder.
        uri: String,
        /// Where the range starts.
        offset: u64,
        /// How long it is.
        length: u64,
        /// What kind of file it is, such as `csv`.
        format: String,
        /// The SHA-256 of the range. Without one, the bytes are read back unchecked.
        checksum: String,
        /// Folders besides the store's own in which the file may lie.
        allow_paths: Vec<PathBuf>,
    },
}

/// A memory to [`add`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewMemory {
    /// What the memory is about, such as `billing/refunds`.
    pub identifier: String,
    /// What it says.
    pub content: Content,
    /// A short description.
    pub summary: Option<String>,
    /// Whose memory it is. The default is empty.
    pub namespace: String,
    /// Where it came from.
    pub source: String,
    /// From 0 to 1. The default is 0.5.
    pub importance: f64,
    /// After how many seconds search stops finding it.
    pub ttl_seconds: Option<u64>,
    /// Labels.
    pub tags: Vec<String>,
    /// The text of a JSON object.
    pub metadata: Option<String>,
}

impl NewMemory {
    /// A memory with every other field at its default.
    pub fn new(identifier: impl Into<String>, content: Content) -> Self {
        Self {
            identifier: identifier.into(),
            content,
            summary: None,
            namespace: String::new(),
            source: String::new(),
            importance: 0.5,
            ttl_seconds: None,
            tags: Vec::new(),
            metadata: None,
        }
    }

    /// A failure is the field at fault, and what is wrong with it.
    pub(crate) fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let is_object = |text: &String| text.trim_start().starts_with('{') && json::check_text(text).is_ok();
        let faults = [
            (self.identifier.trim().is_empty(), "identifier", "the identifier is empty"),
            (!(0.0..=1.0).contains(&self.importance), "importance", "importance must lie between 0 and 1"),
            (self.ttl_seconds == Some(0), "ttl_seconds", "the TTL must be at least 1 second"),
            (self.ttl_seconds > Some(i64::MAX as u64), "ttl_seconds", "the TTL is too long"),
            (!self.metadata.as_ref().is_none_or(is_object), "metadata", "the metadata must be a JSON object"),
        ];
        faults.into_iter().try_for_each(|(is_wrong, field, why)| if is_wrong { Err((field, why)) } else { Ok(()) })
    }
}

/// The row that holds an added memory.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct AddReport {
    /// The row's id.
    pub memory_id: String,
    /// The row's content hash.
    pub content_hash: String,
    /// False if the store already held the memory. Its row is then kept, gets the given expiry, and leaves the archive.
    pub created: bool,
    /// How a known memory differs from the one given.
    pub warnings: Findings,
}

impl AddReport {
    pub(crate) fn new(addition: &Addition, outcome: Outcome) -> Self {
        let content_hash = addition.content_hash.clone();
        Self { memory_id: outcome.last_id, content_hash, created: outcome.loaded > 0, warnings: outcome.notes }
    }
}

/// Adds a memory to the store at `db`, which is created for its owner alone if need be.
pub fn add(db: impl AsRef<Path>, memory: &NewMemory, control: &Control) -> Result<AddReport> {
    let db = db.as_ref();
    if matches!(&memory.content, Content::Fact(text) if text.trim().is_empty()) {
        return Err(Error::usage("the text is empty"));
    }
    let addition = prepare(db, memory, control)?;
    create_store(db, control)?;
    let outcome = change_once(db, control, |change| change.add(&addition))?;
    Ok(AddReport::new(&addition, outcome))
}

/// Checks a memory and makes its row, which needs no lock on the store.
pub(crate) fn prepare(db: &Path, memory: &NewMemory, control: &Control) -> Result<Addition> {
    memory.check().map_err(|(_, message)| Finding::new(Reason::Usage, message))?;
    let mut fields = match &memory.content {
        // Over HTTP a chat turn may have no words. A record without any is valid only with its id and hash.
        Content::Fact(text) if text.is_empty() && memory.summary.as_ref().is_none_or(String::is_empty) => json!({
            "fact_text": "",
            "id": uuid::Uuid::new_v4().simple().to_string(),
            "content_hash": Digest::of_joined(&[&memory.identifier, ""]).to_string(),
        }),
        Content::Fact(text) => json!({"fact_text": text}),
        Content::File { uri, offset, length, allow_paths } => {
            describe_file(uri, *offset, *length, &confinement(db, allow_paths)?, control)?
        }
        Content::Reference { uri, offset, length, format, checksum, allow_paths } => {
            let path = confinement(db, allow_paths)?.resolve(uri).map_err(|problem| unusable(uri, problem))?;
            files::open_regular(&path).map_err(|error| unusable(uri, error.into()))?;
            file_fields(uri, *offset, *length, format, checksum)
        }
    };
    fields["identifier"] = json!(memory.identifier);
    fields["fact_summary"] = json!(memory.summary);
    fields["namespace"] = json!(memory.namespace);
    fields["importance"] = json!(memory.importance);
    fields["ttl_seconds"] = json!(memory.ttl_seconds);
    fields["tags"] = json!(memory.tags);
    let line = json::with_member(&fields.to_string(), "metadata", memory.metadata.as_deref().unwrap_or("{}"));
    // Half the limit leaves room for the fields that every snapshot adds.
    if line.len() > limits::LINE_BYTES / 2 {
        return Err(Error::refuse(
            Reason::LimitExceeded,
            db,
            format!("the memory is larger than {} bytes", limits::LINE_BYTES / 2),
        ));
    }
    let mut record = Record::parse(&line, Layout::Loose, &memory.source).map_err(|fault| *fault)?;
    Addition::new(&mut record)
}

fn unusable(uri: &str, problem: Problem) -> Error {
    Finding::new(Reason::FileUnreadable, format!("{uri} {problem}")).into()
}

fn describe_file(
    uri: &str,
    offset: u64,
    length: Option<u64>,
    confinement: &Confinement,
    control: &Control,
) -> Result<serde_json::Value> {
    let unusable = |problem| unusable(uri, problem);
    let path = confinement.resolve(uri).map_err(unusable)?;
    let length = length.unwrap_or(fs::metadata(&path).at(&path)?.len().saturating_sub(offset));
    let signed = |number: u64| i64::try_from(number).map_err(|_| unusable(Problem::Short));
    let reference = FileReference {
        uri: uri.to_owned(),
        offset: signed(offset)?,
        length: signed(length)?,
        ..FileReference::default()
    };
    let range = confinement.open(&reference, None).map_err(unusable)?;
    let checksum = range.copy_to(&reference, files::discard, control)?.map_err(unusable)?;
    let format = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    Ok(file_fields(uri, offset, length, &format, &checksum.to_string()))
}

fn file_fields(uri: &str, offset: u64, length: u64, format: &str, checksum: &str) -> serde_json::Value {
    json!({
        "memory_type": "file",
        "source_uri": uri,
        "source_format": format,
        "source_checksum": checksum,
        "byte_offset": offset,
        "byte_length": length,
    })
}

/// Reads a memory's text from a stream such as stdin, without the line breaks at its end.
pub fn read_text(stream: impl std::io::Read) -> Result<String> {
    let name = Path::new("stdin");
    let text = files::decode_text(&files::read_limited(stream, name, limits::LINE_BYTES)?, name, Reason::Usage)?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}
