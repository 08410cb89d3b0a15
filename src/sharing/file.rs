//! A file of changes: a delta from nothing, with what a merge needs to know of each record beside it.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::journal::Change;
use super::line::Line;
use super::settings::{Channel, Keys};
use super::state::State;
use crate::backup::repository::ChangeFile;
use crate::format::delta::{self, Base, Counts, Delta};
use crate::format::tally::Tally;
use crate::format::{
    Batch, Claims, Container, Destination, Discard, Format, Input, Intake, Operation, Record, Rules, Sink, Tombstone,
    Verb, json,
};
use crate::io::{Digest, files};
use crate::{At, Control, Error, Finding, Findings, Reason, Result};

const LINES: &str = "merge.jsonl";
/// The key of [`About`] in the manifest.
const ABOUT: &str = "sync";
const VERSION: u64 = 1;
/// A file is held in memory. Those that hotmem writes are far smaller.
const MOST_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
struct About {
    version: u64,
    kind: String,
    changes: Vec<Change>,
}

/// What a file holds.
#[derive(Default)]
pub(super) struct Contents {
    /// Those that its lines name.
    pub(super) changes: Vec<Change>,
    /// In the order of their ids. A memory that is gone has no record.
    pub(super) memories: Vec<(Line, Option<Record<'static>>)>,
    pub(super) tombstones: Vec<Tombstone>,
}

impl Contents {
    /// Writes the file to `path`, and returns its name in the repository.
    pub(super) fn write(
        self,
        path: &Path,
        store: &str,
        channel: Channel,
        keys: &Keys,
        control: &Control,
    ) -> Result<ChangeFile> {
        let destination = Destination::unnamed(path, Format::Delta, keys.sign_key.clone(), keys.encryption()?)?;
        let (container, rules) = (destination.container(), Rules::default());
        let (intake, mut batch) = (Intake::new(path, &Discard, &rules, control).with_manifest(), Batch::default());
        let (mut writer, mut lines, mut count) = (delta::Writer::create(container.clone(), true)?, Vec::new(), 0);
        for (line, record) in self.memories {
            serde_json::to_writer(&mut lines, &line).map_err(std::io::Error::from).at(path)?;
            lines.push(b'\n');
            let Some(mut record) = record else { continue };
            count += 1;
            intake.offer(&mut batch, count, &mut record)?;
            let (record_id, resulting) = (record.id().to_owned(), Some(record.fingerprint()));
            let operation =
                Operation { verb: Verb::Upsert, record_id, expected: None, expected_columns: None, resulting };
            writer.append(|text| operation.write_line(Some(&record), text))?;
        }
        intake.commit(&mut batch)?;
        let verified = intake.finish(Findings::default(), Findings::default(), Vec::new())?;
        let mut written = writer.finish(&verified, &self.tombstones)?;
        written.files.insert(LINES.into(), container.put(LINES, &lines)?);
        let about = About { version: VERSION, kind: channel.name().into(), changes: self.changes };
        written.more.insert(ABOUT.into(), json!(about));
        let claims = Claims {
            store_id: Some(store.to_owned()),
            base: Base {
                logical_id: Tally::default().logical_id(),
                record_count: 0,
                state_fingerprint: None,
                id: None,
            },
            counts: Counts { added: count, total_ops: count, ..Counts::default() },
            created_at: Timestamp::now(),
            resulting_state_fingerprint: None,
            unchanged: None,
            namespace_filter: None,
            allow_mass_delete: None,
        };
        written.write_manifest(&claims, "{}")?;
        let mut bytes = Vec::new();
        destination.write_to(&mut |more| bytes.write_all(more).at(path), control)?;
        std::fs::write(path, &bytes).at(path)?;
        Ok(ChangeFile::new(store, channel.name(), Digest::of(&bytes), keys.encrypts(), bytes.len() as u64))
    }
}

/// A file that has passed every check.
pub(super) struct Received {
    pub(super) contents: Contents,
    /// That of each line.
    pub(super) states: Vec<State>,
    pub(super) signer: Option<String>,
}

impl Received {
    /// `shown` is the file's place in the repository.
    pub(super) fn read(file: File, name: &ChangeFile, shown: &Path, keys: &Keys, control: &Control) -> Result<Self> {
        let mut container = Container::of(Input::of_file(file, shown, &keys.trust, control)?, shown)?;
        if let Some(signers) = &keys.signers {
            container = container.signed_by(signers)?;
        }
        let malformed = |why: &str| Finding::new(Reason::MalformedChanges, why).in_file(shown);
        let (manifest, delta) = (container.manifest_text()?, Delta::open(container.clone())?);
        let about = json::member(&manifest, ABOUT).unwrap_or_default();
        if json::member(about, "version").is_some_and(|version| version != VERSION.to_string()) {
            return Err(Error::refuse(Reason::UnsupportedSchema, shown, "a later hotmem has written it"));
        }
        let about = serde_json::from_str::<About>(about).ok();
        let is_listed = json::member(&manifest, "files").and_then(|files| json::member(files, LINES)).is_some();
        let about = about
            .filter(|about| is_listed && about.kind == name.kind && delta.claims.store_id.as_ref() == Some(&name.store))
            .ok_or_else(|| malformed("its manifest does not say what its name does, or does not list merge.jsonl"))?;
        let (records, rules) = (Records::default(), Rules::default());
        let (verified, ..) = delta.read(Intake::new(shown, &records, &rules, control))?;

        let (mut records, mut states) = (records.0.into_inner().0, Vec::new());
        let tombstones = verified.tombstones().iter().filter(|tombstone| !tombstone.removed).copied().collect();
        let mut contents = Contents { changes: about.changes, tombstones, memories: Vec::new() };
        let text = files::read_limited(container.file(LINES)?, shown, MOST_BYTES)?;
        for (number, line) in (1..).zip(serde_json::Deserializer::from_slice(&text).into_iter::<Line>()) {
            let malformed = |why: &str| malformed(&format!("line {number} of {LINES}: {why}"));
            let line = line.map_err(|error| malformed(&crate::finding::excerpt(&error.to_string())))?;
            let record = line.ids.first().and_then(|id| records.remove(id));
            states.push(line.state(record.as_ref()).map_err(malformed)?);
            contents.memories.push((line, record));
        }
        if let Some(id) = records.keys().next() {
            return Err(malformed("a record has no line in merge.jsonl").about(id).into());
        }
        Ok(Self { contents, states, signer: container.signature().signer.clone() })
    }
}

/// The records by their ids, and about how many bytes they have.
#[derive(Default)]
struct Records(Mutex<(HashMap<String, Record<'static>>, usize)>);

impl Sink for Records {
    type Batch = Vec<Record<'static>>;

    fn stage(&self, batch: &mut Self::Batch, _: u64, record: &mut Record<'_>) -> Result<()> {
        batch.push(record.clone().into_owned());
        Ok(())
    }

    fn commit(&self, batch: &mut Self::Batch) -> Result<()> {
        let (records, bytes) = &mut *self.0.lock();
        *bytes += batch.iter().map(size_of_record).sum::<usize>();
        records.extend(batch.drain(..).map(|record| (record.id().to_owned(), record)));
        if *bytes > MOST_BYTES {
            return Err(
                Finding::new(Reason::LimitExceeded, format!("its records have more than {MOST_BYTES} bytes")).into()
            );
        }
        Ok(())
    }
}

pub(super) fn size_of_record(record: &Record<'_>) -> usize {
    size_of::<Record<'_>>() + crate::format::Field::ALL.map(|field| record.text(field).len()).iter().sum::<usize>()
}
