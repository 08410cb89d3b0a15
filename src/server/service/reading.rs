//! The calls that read rows, and the bytes behind them.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::ops::ControlFlow;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;

use super::bounds::out_of_bounds;
use super::{LARGEST_PAGE, Service, is_descending, page_size};
use crate::error::At;
use crate::format::files::reference::{Attachment, Problem};
use crate::format::record::json::{self, Style};
use crate::format::record::{Field, Record};
use crate::memories::read::{Located, MemoryBytes, Unavailable};
use crate::server::reply::{Answer, Refusal, Reply};
use crate::server::{FilesRequest, HydrateBatchRequest, HydrateOneRequest, MemoriesRequest, Profile};
use crate::store::lookup::{self, Lookup};
use crate::{Result, clock, limits};

/// How many characters the agent profile shows.
const AGENT_CHARS: usize = 4096;

impl Service {
    /// The `memories` of one identifier that have not expired.
    pub(crate) fn memories(&self, request: MemoriesRequest) -> Answer {
        use Field::*;

        let (started, now) = (Instant::now(), Timestamp::now().as_second());
        let equal = &[(Identifier, Some(request.identifier.as_str())), (Namespace, request.namespace.as_deref())];
        let lookup = Lookup { equal, newest_first: is_descending(request.order.as_deref())?, ..Lookup::default() };
        let shown = self.rows(&lookup, page_size(request.limit)? as usize, |record| {
            let life = record.integer(TtlSeconds).zip(clock::parse(record.text(CreatedAt)));
            let fields = [Id, Identifier, Namespace, FactText, Importance, Metadata, Source, CreatedAt];
            life.is_none_or(|(ttl, born)| now - born.as_second() < ttl)
                .then(|| columns(Reply::empty(), record, &fields))
        })?;
        Ok(Reply::listing("memories", &shown).timed(started))
    }

    /// One memory's row. Its file is not touched.
    pub(crate) fn memory(&self, id: &str) -> Answer {
        use Field::*;

        let row = self.read(|store| store.memory(id))?.ok_or_else(|| Refusal::unknown_memory(id))?.0;
        let text =
            [Id, Identifier, MemoryType, FactText, FactSummary, EmbeddingDim, EmbeddingModel, Source, Importance];
        let file = [ContentHash, SourceUri, ByteOffset, ByteLength, SourceChecksum, SourceFormat];
        let rest = [CreatedAt, Namespace, TtlSeconds, PromotionState];
        let reply = columns(Reply::empty(), &row, &[&text[..], &file, &rest].concat());
        Ok([Metadata, Provenance, Tags].into_iter().fold(reply, |reply, field| nested(reply, &row, field)))
    }

    /// One memory's bytes. Those of a file are checked against their checksum before any is returned.
    pub(crate) fn memory_bytes(&self, id: &str) -> Answer<MemoryBytes> {
        let located = self.read(|store| Located::find(&store, id))?.ok_or_else(|| Refusal::unknown_memory(id))?;
        located.read(&self.confinement, true, &self.control)?.map_err(|Unavailable { problem, actual }| {
            let [uri, checksum] = [Field::SourceUri, Field::SourceChecksum].map(|field| located.row.0.text(field));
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
    pub(crate) fn hydrate_one(&self, id: &str, request: HydrateOneRequest) -> Answer {
        let (started, mut room) = (Instant::now(), limits::INLINED_FILE_BYTES);
        let located = self.read(|store| Located::find(&store, id))?.ok_or_else(|| Refusal::unknown_memory(id))?;
        Ok(self.profiled(&located, &request, &mut room)?.timed(started))
    }

    /// The `results` of [`Service::hydrate_one`] for several memories.
    pub(crate) fn hydrate_batch(&self, request: HydrateBatchRequest) -> Answer {
        let (started, mut room) = (Instant::now(), limits::INLINED_FILE_BYTES);
        if !(1..=LARGEST_PAGE as usize).contains(&request.memory_ids.len()) {
            let message = format!("must hold between 1 and {LARGEST_PAGE} ids");
            return Err(Refusal::invalid("value_error", &["body", "memory_ids"], &message));
        }
        let each = HydrateOneRequest { profile: request.profile, verify: request.verify };
        let found: Vec<_> =
            self.read(|store| request.memory_ids.iter().map(|id| Located::find(&store, id)).collect())?;
        let results = request.memory_ids.iter().zip(found).map(|(id, located)| match located {
            Some(located) => self.profiled(&located, &each, &mut room),
            None => Ok(Reply::of(&json!({"memory_id": id, "error": "not_found"}))),
        });
        Ok(Reply::listing("results", &results.collect::<Result<Vec<_>>>()?).timed(started))
    }

    /// The `files` that memories refer to. None is opened.
    pub(crate) fn files(&self, request: FilesRequest) -> Answer {
        use Field::*;

        let (started, attachments) = (Instant::now(), self.read(|store| store.attachments())?);
        let attachments = HashMap::<_, _>::from_iter(attachments.iter().map(|found| (&*found.reference.id, found)));
        let equal = &[(MemoryType, Some("file")), (Identifier, request.identifier.as_deref())];
        let shown = self.rows(&Lookup { equal, ..Lookup::default() }, usize::MAX, |record| {
            let size = self.file_size(record, attachments.get(record.id()).copied()).ok();
            let reply = columns(
                renamed_id(record),
                record,
                &[Identifier, Namespace, SourceUri, ByteOffset, ByteLength, SourceFormat],
            )
            .with("source_checksum", &Some(record.text(SourceChecksum)).filter(|checksum| !checksum.is_empty()))
            .with("exists", &size.is_some());
            Some(reply.with("size", &size.map_or_else(|| lookup::column(record, ByteLength), |size| json!(size))))
        })?;
        Ok(Reply::listing("files", &shown).timed(started))
    }

    /// What `show` makes of the rows, until there are `most`.
    pub(super) fn rows(
        &self,
        lookup: &Lookup<'_>,
        most: usize,
        show: impl Fn(&Record<'_>) -> Option<Reply>,
    ) -> Result<Vec<Reply>> {
        self.read(|store| {
            let mut shown = Vec::new();
            store.each(lookup, |record| {
                shown.extend(show(&record));
                if shown.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            Ok(shown)
        })
    }

    fn file_size(&self, record: &Record<'_>, attachment: Option<&Attachment>) -> Result<u64, Problem> {
        match attachment.and_then(|attachment| fs::metadata(&attachment.path).ok()) {
            Some(file) => Ok(file.len()),
            None => Ok(fs::metadata(self.confinement.resolve(record.text(Field::SourceUri))?)?.len()),
        }
    }

    /// `room` is how many more bytes the reply may carry.
    fn profiled(&self, located: &Located, request: &HydrateOneRequest, room: &mut u64) -> Result<Reply> {
        use Field::*;

        let (record, profile) = (&located.row.0, request.profile);
        let uri = record.text(SourceUri);
        let mut reply =
            columns(renamed_id(record), record, &[Identifier, Namespace, MemoryType]).with("profile", &profile);
        let (mut content, mut verified, mut warning) = (None, false, None);
        if record.is_file_backed() {
            let size = self.file_size(record, located.attachment.as_ref());
            warning = size.as_ref().err().map(|problem| describe(uri, problem));
            reply = columns(reply, record, &[SourceUri, ByteLength]).with("exists", &size.is_ok());
            reply = columns(reply, record, &given(record, &[SourceChecksum, SourceFormat]));
        }
        let wants_all = matches!(profile, Profile::Audit | Profile::Full);
        let length = record.integer(ByteLength).filter(|_| record.is_file_backed());
        let length = length.map_or(record.content().len() as u64, i64::unsigned_abs);
        if wants_all && warning.is_none() && length > *room {
            warning = Some("the content is too large for this reply; ask for it alone, without a body".into());
        } else if wants_all && warning.is_none() {
            *room -= length;
            match located.read(&self.confinement, request.verify.unwrap_or(true), &self.control)? {
                Ok(mut bytes) => {
                    bytes.read_to_end(content.insert(Vec::new())).at(&self.db)?;
                    verified = bytes.verified;
                }
                Err(Unavailable { problem, .. }) => warning = Some(describe(uri, &problem)),
            }
        }
        if profile == Profile::Agent && !record.content().is_empty() {
            let text = record.content();
            let cut = text.char_indices().nth(AGENT_CHARS).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]));
            reply = reply.with("fact_text", &cut);
            content = Some(cut.into_bytes());
        } else if content.is_some() && !record.is_file_backed() {
            reply = columns(reply, record, &[FactText]);
        }
        if let Some(content) = content {
            let encoded = base64_simd::STANDARD.encode_to_string(content);
            reply = reply.with("content", &encoded).with("content_encoding", &"base64");
        }
        if wants_all && !record.text(Provenance).is_empty() {
            reply = nested(reply, record, Provenance);
        }
        reply = columns(reply, record, &given(record, &[FactSummary])).with("verified", &verified);
        Ok(match warning {
            Some(warning) => reply.with("warnings", &[warning]),
            None => reply,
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

/// The start of a reply that calls the id `memory_id`.
pub(super) fn renamed_id(record: &Record<'_>) -> Reply {
    Reply::empty().with("memory_id", &record.id())
}

/// Adds columns under their own names.
pub(super) fn columns(reply: Reply, record: &Record<'_>, fields: &[Field]) -> Reply {
    fields.iter().fold(reply, |reply, &field| reply.with(field.column(), &lookup::column(record, field)))
}

/// Adds the value that a JSON column holds.
fn nested(reply: Reply, record: &Record<'_>, field: Field) -> Reply {
    let text = Some(record.text(field)).filter(|text| !text.is_empty()).unwrap_or("null");
    reply.with_json(field.key(), &json::reformat(text, Style::CANONICAL))
}

/// Those of the text fields that are not empty.
fn given(record: &Record<'_>, fields: &[Field]) -> Vec<Field> {
    fields.iter().copied().filter(|&field| !record.text(field).is_empty()).collect()
}
