//! Passes on the intact records of a damaged text, and says where the others were.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use xxhash_rust::xxh3::xxh3_128;

use super::bytes::Bytes;
use crate::finding::excerpt;
use crate::format::Format;
use crate::format::files::reference::FileReference;
use crate::format::jsonl::payload;
use crate::format::pipeline::{Batch, Intake, Sink};
use crate::format::record::embedding::HASH_MODEL;
use crate::format::record::identity::HashState;
use crate::format::record::{Field, Record, UNKNOWN_KEYS, Value, identity, json};
use crate::io::BOM;
use crate::{At, Control, Finding, Phase, Reason, Result, limits};

const BATCH_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Recovered {
    /// How many lines were not blank.
    pub(super) lines: u64,
    pub(super) files: Vec<FileReference>,
}

pub(super) struct Line<'a> {
    number: u64,
    pub(super) bytes: &'a [u8],
    is_unverified: bool,
}

/// Consecutive lines that are all damaged, or all unverified, and get one finding.
struct Run {
    first_line: u64,
    count: u64,
    /// The id that it starts at or after.
    from: Option<String>,
}

pub(super) fn read<S: Sink>(text: &Bytes, format: Format, intake: &Intake<'_, S>) -> Result<Recovered> {
    let rehashes = intake.rules.rehash;
    let owners = owners_of_ids(text, format, intake)?;
    intake.control.begin(Phase::Reading, text.len());
    let (mut found, mut batch, mut staged) = (Recovered::default(), Batch::default(), 0);
    let (mut damaged, mut unverified, mut last_id) = (None::<Run>, None::<Run>, None::<String>);
    let mut readable_id = None;
    each_line(text, intake.control, |line| {
        found.lines += 1;
        let record = intact_record(&line, format, rehashes);
        let is_owner = |record: &Record<'_>| owners.get(&id_key(record)).is_none_or(|&owner| owner == found.lines);
        let Some(mut record) = record.filter(is_owner) else {
            damaged.get_or_insert_with(|| Run { first_line: line.number, count: 0, from: last_id.clone() }).count += 1;
            readable_id = id_in(line.bytes);
            return Ok(());
        };
        if let Some(run) = damaged.take() {
            intake.reject(&mut batch, run.first_line, run.as_lost(Some(record.id()), readable_id.take()));
        }
        if line.is_unverified {
            let from = || Some(excerpt(record.id()));
            unverified.get_or_insert_with(|| Run { first_line: line.number, count: 0, from: from() }).count += 1;
            // This vector follows from the text, which is known to be right.
            if record.text(Field::EmbeddingModel) == HASH_MODEL {
                record.set(Field::Embedding, Value::Null);
            }
        } else {
            intake.note(unverified.take().map(|run| run.as_unverified(last_id.as_deref())));
        }
        last_id = Some(excerpt(record.id()));
        found.files.extend(FileReference::of(&record));
        intake.offer(&mut batch, line.number, &mut record)?;
        staged += line.bytes.len();
        if staged >= BATCH_BYTES {
            intake.control.advance(std::mem::take(&mut staged) as u64)?;
            intake.commit(&mut batch)?;
        }
        Ok(())
    })?;
    if let Some(run) = damaged {
        intake.reject(&mut batch, run.first_line, run.as_lost(None, readable_id));
    }
    intake.note(unverified.map(|run| run.as_unverified(last_id.as_deref())));
    intake.commit(&mut batch).map(|()| found)
}

impl Run {
    fn as_lost(&self, next_id: Option<&str>, readable_id: Option<String>) -> Finding {
        let name =
            |id: Option<&str>, edge: &str| id.map_or(edge.to_owned(), |id| format!("the record {}", excerpt(id)));
        let (from, to) = (name(self.from.as_deref(), "the start"), name(next_id, "the end"));
        let finding = Finding::new(Reason::NotRescued, format!("what lay between {from} and {to} is damaged"));
        finding.about(&readable_id.filter(|_| self.count == 1).unwrap_or_default())
    }

    fn as_unverified(&self, last_id: Option<&str>) -> Finding {
        let (count, first, last) = (self.count, self.from.as_deref().unwrap_or_default(), last_id.unwrap_or_default());
        let message = format!(
            "no checksum vouches for the {count} records from {first:?} to {last:?}: their texts fit their hashes, \
             and their other fields may be wrong"
        );
        Finding::new(Reason::Salvaged, message).at_line(self.first_line)
    }
}

fn intact_record<'a>(line: &Line<'a>, format: Format, rehashes: bool) -> Option<Record<'a>> {
    let text = payload::text(line.bytes).ok()?;
    let record = Record::parse(text, format.layout(), format.layout().default_source()).ok()?;
    let fits_hash = rehashes || !matches!(identity::hash_state(&record), HashState::Stale(_));
    let has_unknown_keys = record.text(Field::Metadata).contains(UNKNOWN_KEYS);
    (fits_hash && !(line.is_unverified && has_unknown_keys && has_damaged_key(text))).then_some(record)
}

/// Whether an unknown key resembles a missing field's. A damaged `namespace` would move the record to the default one.
fn has_damaged_key(line: &str) -> bool {
    let is_near =
        |key: &str, field: Field| strsim::hamming(key, field.key()).is_ok_and(|wrong| wrong <= 1 + key.len() / 4);
    let stands_for = |key: &str, field: Field| is_near(key, field) && json::member(line, field.key()).is_none();
    json::members(line)
        .any(|(key, _)| Field::with_key(&key).is_none() && Field::ALL.iter().any(|&field| stands_for(&key, field)))
}

/// The id in a line that may be no JSON.
fn id_in(line: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(line);
    let (_, value) = line.split_once("\"id\":")?;
    Some(value.trim_start().strip_prefix('"')?.split_once('"')?.0.to_owned())
}

fn id_key(record: &Record<'_>) -> u128 {
    xxh3_128(record.id().as_bytes())
}

/// Which line each id belongs to. Damage can turn one id into another, and then the line that is in sorted order wins.
fn owners_of_ids<S: Sink>(text: &Bytes, format: Format, intake: &Intake<'_, S>) -> Result<HashMap<u128, u64>> {
    let (mut owners, mut count) = (HashMap::new(), 0);
    // The last id, and its key and place if it came after the one before it.
    let (mut last_id, mut rising) = (String::new(), None);
    each_line(text, intake.control, |line| {
        count += 1;
        let record = intact_record(&line, format, intake.rules.rehash).filter(|record| !record.id().is_empty());
        let Some(record) = record else { return Ok(()) };
        let is_rising = last_id.as_str() < record.id();
        if is_rising {
            owners.extend(rising);
        }
        owners.entry(id_key(&record)).or_insert(count);
        rising = is_rising.then(|| (id_key(&record), count));
        record.id().clone_into(&mut last_id);
        Ok(())
    })?;
    Ok(owners)
}

/// Calls `handle` with each line that is not blank. Zeros end a line too, since a lost sector reads as those.
pub(super) fn each_line(text: &Bytes, control: &Control, mut handle: impl FnMut(Line<'_>) -> Result<()>) -> Result<()> {
    let (mut reader, mut buffer) = (BufReader::with_capacity(1 << 18, text.span()), Vec::new());
    let (mut position, mut number) = (0, 0);
    loop {
        buffer.clear();
        let length = reader.by_ref().take(limits::LINE_BYTES as u64).read_until(b'\n', &mut buffer).at(&text.path)?;
        if length == 0 {
            return Ok(());
        }
        let is_unverified = text.is_unverified(position..position + length as u64);
        (position, number) = (position + length as u64, number + 1);
        for part in buffer.split(|&byte| byte == 0 || byte == b'\r') {
            let mut rest = part.strip_prefix(BOM).unwrap_or(part).trim_ascii();
            while !rest.is_empty() {
                let bytes;
                (bytes, rest) = split_joined(rest);
                handle(Line { number, bytes, is_unverified })?;
            }
        }
        control.check()?;
    }
}

/// Splits two records whose line end was turned into another byte.
fn split_joined(line: &[u8]) -> (&[u8], &[u8]) {
    let mut values = serde_json::Deserializer::from_slice(line).into_iter::<serde::de::IgnoredAny>();
    let end = values.next().and_then(|first| first.ok()).map_or(line.len(), |_| values.byte_offset());
    match line.split_at(end) {
        (first, []) => (first, &[]),
        (first, [_, rest @ ..]) if rest.starts_with(b"{") || rest.is_empty() => (first, rest),
        _ => (line, &[]),
    }
}
