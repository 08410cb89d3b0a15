//! The calls that read rows, and the bytes behind them.

use std::collections::HashMap;
use std::fs;
use std::io::Read;

use schemars::JsonSchema;
use serde::Serialize;

use super::Service;
use super::bounds::out_of_bounds;
use super::listing::{LARGEST_PAGE, Window, page_size};
use crate::format::files::reference::Problem;
use crate::format::record::Field::*;
use crate::format::{Attachment, Field, Record};
use crate::memories::read::{Located, MemoryBytes, Unavailable};
use crate::server::refusal::{Answer, Refusal};
use crate::server::reply::{Columns, Files, Json, Page, Results, set};
use crate::server::{FilesRequest, HydrateBatchRequest, HydrateOneRequest, Profile};
use crate::store::lookup::Lookup;
use crate::{At, Result, limits};

/// How many characters the agent profile shows.
const AGENT_CHARS: usize = 4096;

const TEXT: u64 = set(&[Id, Identifier, MemoryType, FactText, FactSummary, EmbeddingDim, EmbeddingModel, ContentHash]);
const RANGE: u64 = set(&[SourceUri, ByteOffset, ByteLength, SourceFormat]);
const REST: u64 =
    set(&[Source, SourceChecksum, Importance, CreatedAt, UpdatedAt, Namespace, TtlSeconds, PromotionState]);

/// A memory's row.
#[derive(Serialize, JsonSchema)]
pub(crate) struct MemoryDetails {
    #[serde(flatten)]
    columns: Columns<{ TEXT | RANGE | REST }>,
    metadata: Json,
    provenance: Json,
    tags: Json,
    /// 1, and one more after each edit.
    version: u64,
}

/// A file that a memory refers to.
#[derive(Serialize, JsonSchema)]
pub(crate) struct FileReference {
    memory_id: String,
    #[serde(flatten)]
    columns: Columns<{ set(&[Identifier, Namespace]) | RANGE }>,
    source_checksum: Option<String>,
    exists: bool,
    /// The size of the file, or of the range if the file is missing.
    size: Option<i64>,
}

/// As much of a memory as its profile asks for.
#[derive(Serialize, JsonSchema)]
pub(crate) struct MemoryContent {
    memory_id: String,
    #[serde(flatten)]
    columns: Columns<{ set(&[Identifier, Namespace, MemoryType]) }>,
    profile: Profile,
    #[serde(flatten)]
    file: Option<BackingFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fact_text: Option<String>,
    #[serde(flatten)]
    content: Option<Encoded>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provenance: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fact_summary: Option<String>,
    /// Whether the bytes were checked against a checksum.
    verified: bool,
    /// What is wrong with the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    warnings: Option<[String; 1]>,
}

#[derive(Serialize, JsonSchema)]
struct BackingFile {
    #[serde(flatten)]
    columns: Columns<{ set(&[SourceUri, ByteLength]) }>,
    exists: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_checksum: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_format: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Encoded {
    content: String,
    /// Always base64.
    content_encoding: &'static str,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum BatchResult {
    Found(Box<MemoryContent>),
    Missing { memory_id: String, error: &'static str },
}

impl Service {
    fn locate(&self, id: &str) -> Answer<Located> {
        self.read(|store| Located::find(&store, id, &self.access.namespaces))?
            .ok_or_else(|| Refusal::unknown_memory(id))
    }

    /// One memory's row. Its file is not touched.
    pub(crate) fn memory(&self, id: &str) -> Answer<MemoryDetails> {
        let row = self.locate(id)?.row.0;
        let [metadata, provenance, tags] = [Metadata, Provenance, Tags].map(|field| Json::of(&row, field));
        Ok(MemoryDetails { columns: Columns::of(&row), metadata, provenance, tags, version: row.version() })
    }

    /// One memory's bytes. Those of a file are checked against their checksum before any is returned.
    pub(crate) fn memory_bytes(&self, id: &str) -> Answer<MemoryBytes> {
        let located = self.locate(id)?;
        located.read(&self.confinement, true, &self.control)?.map_err(|Unavailable { problem, actual }| {
            let [uri, checksum] = [SourceUri, SourceChecksum].map(|field| located.row.0.text(field));
            let refusal = match problem {
                Problem::Outside | Problem::Remote => out_of_bounds(uri, &problem),
                _ => Refusal::new(409, "provenance_mismatch", format!("{uri} {problem}"))
                    .with("reason", code(&problem))
                    .with("expected", actual.map(|_| checksum))
                    .with("actual", actual.map(|digest| digest.to_string())),
            };
            refusal.with("source_uri", uri)
        })
    }

    /// One memory as JSON. What is wrong with its file is in `warnings`.
    pub(crate) fn hydrate_one(&self, id: &str, request: HydrateOneRequest) -> Answer<MemoryContent> {
        let mut budget = limits::INLINED_FILE_BYTES;
        let located = self.locate(id)?;
        Ok(self.content(&located, &request, &mut budget)?)
    }

    /// The `results` of [`Service::hydrate_one`] for several memories.
    pub(crate) fn hydrate_batch(&self, request: HydrateBatchRequest) -> Answer<Results<BatchResult>> {
        let mut budget = limits::INLINED_FILE_BYTES;
        if !(1..=LARGEST_PAGE).contains(&request.memory_ids.len()) {
            let message = format!("must hold between 1 and {LARGEST_PAGE} ids");
            return Err(Refusal::invalid("value_error", &["body", "memory_ids"], &message));
        }
        let each = HydrateOneRequest { profile: request.profile, verify: request.verify };
        let found: Vec<_> = self.read(|store| {
            request.memory_ids.iter().map(|id| Located::find(&store, id, &self.access.namespaces)).collect()
        })?;
        let mut results = Vec::new();
        for (memory_id, located) in request.memory_ids.into_iter().zip(found) {
            results.push(match located {
                Some(located) => BatchResult::Found(Box::new(self.content(&located, &each, &mut budget)?)),
                None => BatchResult::Missing { memory_id, error: "not_found" },
            });
        }
        Ok(results.into())
    }

    /// The files that memories refer to. None is opened.
    pub(crate) fn files(&self, request: FilesRequest) -> Answer<Page<Files<FileReference>>> {
        let attachments = self.read(|store| store.attachments())?;
        let attachments = HashMap::<_, _>::from_iter(attachments.iter().map(|found| (&*found.reference.id, found)));
        let mut lookup =
            Lookup { equal: vec![(MemoryType, Some("file".into()))], oldest_first: true, ..Lookup::default() };
        lookup.selection.identifier = request.identifier;
        let window = Window { limit: page_size(request.limit, LARGEST_PAGE)?, cursor: request.cursor.as_deref() };
        self.page(lookup, request.namespace, &window, |record| {
            let size = self.file_size(record, attachments.get(record.id()).copied()).ok();
            FileReference {
                memory_id: record.id().to_owned(),
                columns: Columns::of(record),
                source_checksum: non_empty(record, SourceChecksum),
                exists: size.is_some(),
                size: size.map(u64::cast_signed).or(record.integer(ByteLength)),
            }
        })
    }

    fn file_size(&self, record: &Record<'_>, attachment: Option<&Attachment>) -> Result<u64, Problem> {
        match attachment.and_then(|attachment| fs::metadata(&attachment.path).ok()) {
            Some(file) => Ok(file.len()),
            None => Ok(fs::metadata(self.confinement.resolve(record.text(SourceUri))?)?.len()),
        }
    }

    /// `budget` is how many more bytes the reply may carry.
    fn content(&self, located: &Located, request: &HydrateOneRequest, budget: &mut u64) -> Result<MemoryContent> {
        let (record, profile) = (&located.row.0, request.profile);
        let uri = record.text(SourceUri);
        let (mut file, mut content, mut verified, mut warning) = (None, None, false, None);
        if record.is_file_backed() {
            let size = self.file_size(record, located.attachment.as_ref());
            warning = size.as_ref().err().map(|problem| describe(uri, problem));
            let [source_checksum, source_format] = [SourceChecksum, SourceFormat].map(|field| non_empty(record, field));
            file = Some(BackingFile {
                columns: Columns::of(record),
                exists: size.is_ok(),
                source_checksum,
                source_format,
            });
        }
        let wants_all = matches!(profile, Profile::Audit | Profile::Full);
        let length = record.integer(ByteLength).filter(|_| record.is_file_backed());
        let length = length.map_or(record.content().len() as u64, i64::unsigned_abs);
        if wants_all && warning.is_none() && length > *budget {
            warning = Some("the content is too large for this reply; ask for it alone, without a body".into());
        } else if wants_all && warning.is_none() {
            *budget -= length;
            match located.read(&self.confinement, request.verify.unwrap_or(true), &self.control)? {
                Ok(mut bytes) => {
                    bytes.read_to_end(content.insert(Vec::new())).at(&self.db)?;
                    verified = bytes.verified;
                }
                Err(Unavailable { problem, .. }) => warning = Some(describe(uri, &problem)),
            }
        }
        let mut fact_text = None;
        if profile == Profile::Agent && !record.content().is_empty() {
            let text = record.content();
            let cut = text.char_indices().nth(AGENT_CHARS).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]));
            (content, fact_text) = (Some(cut.clone().into_bytes()), Some(cut));
        } else if content.is_some() && !record.is_file_backed() {
            fact_text = Some(record.text(FactText).to_owned());
        }
        let encode =
            |bytes| Encoded { content: base64_simd::STANDARD.encode_to_string(bytes), content_encoding: "base64" };
        Ok(MemoryContent {
            memory_id: record.id().to_owned(),
            columns: Columns::of(record),
            profile,
            file,
            fact_text,
            content: content.map(encode),
            provenance: (wants_all && !record.text(Provenance).is_empty()).then(|| Json::of(record, Provenance)),
            fact_summary: non_empty(record, FactSummary),
            verified,
            warnings: warning.map(|warning| [warning]),
        })
    }
}

fn code(problem: &Problem) -> &'static str {
    match problem {
        Problem::Changed => "checksum_mismatch",
        Problem::Short => "truncated",
        _ => "missing_file",
    }
}

fn describe(uri: &str, problem: &Problem) -> String {
    match problem {
        Problem::Changed | Problem::Short => format!("provenance error ({}): {uri}", code(problem)),
        Problem::Unreadable(_) => format!("backing file missing: {uri}"),
        Problem::Outside | Problem::Remote => format!("{uri} {problem}"),
    }
}

fn non_empty(record: &Record<'_>, field: Field) -> Option<String> {
    Some(record.text(field).to_owned()).filter(|text| !text.is_empty())
}
