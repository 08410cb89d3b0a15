//! `diff`: the records in which two snapshots or stores differ, field by field.
//!
//! The first is read into a nameless file, so each is read once and either can be a pipe.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::backup::source::Source;
use crate::finding::excerpt;
use crate::format::by_id::{ById, State};
use crate::format::record::Layout;
use crate::format::{Field, Record, Rules, Sink, embedding};
use crate::io::files;
use crate::sealing::Trust;
use crate::store::Store;
use crate::{At, Control, Error, Finding, Findings, Reason, Result};

/// Options of [`diff`].
#[derive(Clone, Debug, Default)]
pub struct DiffOptions {
    /// Compare only these namespaces, or all if there is none. Each must match a record.
    pub namespaces: Vec<String>,
    /// List at most this many records of each kind. All are counted.
    pub limit: Option<usize>,
    /// How packages are opened.
    pub trust: Trust,
}

/// How the second source differs from the first. Records are matched by id, and listed in its order.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DiffReport {
    /// Whether nothing was added, removed or changed.
    pub equal: bool,
    /// How many records there are of each kind, listed or not.
    pub counts: DiffCounts,
    /// In how many records each field differs.
    pub changed_fields: BTreeMap<&'static str, u64>,
    /// Records that only the second has.
    pub added: Vec<DiffEntry>,
    /// Records that only the first has.
    pub removed: Vec<DiffEntry>,
    /// Records that both have, with other values.
    pub changed: Vec<DiffEntry>,
    /// What is odd about either source.
    pub warnings: Findings,
}

/// The counts of a [`DiffReport`].
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DiffCounts {
    /// Only in the second.
    pub added: u64,
    /// Only in the first.
    pub removed: u64,
    /// In both, with other values.
    pub changed: u64,
    /// In both, and equal.
    pub unchanged: u64,
}

/// One record, as the later of the sources has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DiffEntry {
    /// Its id.
    pub id: String,
    /// Its identifier.
    pub identifier: String,
    /// Its namespace.
    pub namespace: String,
    /// The start of its text.
    pub content: String,
    /// Of a changed record, each field that differs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<&'static str, FieldChange>,
}

/// The two values of a field, as canonical JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// In the first source.
    pub before: Box<RawValue>,
    /// In the second.
    pub after: Box<RawValue>,
}

impl DiffEntry {
    fn of(record: &Record<'_>) -> Self {
        let [id, identifier, namespace] =
            [Field::Id, Field::Identifier, Field::Namespace].map(|f| record.text(f).into());
        Self { id, identifier, namespace, content: excerpt(record.content()), fields: BTreeMap::new() }
    }
}

/// Reads and checks all of two packages, stores or JSONL files, and compares them. Nothing is changed.
pub fn diff(a: impl AsRef<Path>, b: impl AsRef<Path>, options: &DiffOptions, control: &Control) -> Result<DiffReport> {
    let (a, b) = (a.as_ref(), b.as_ref());
    if options.trust.stdin && [a, b] == [Path::new("-"); 2] {
        return Err(Error::usage("only one of the two can be a pipe"));
    }
    let (first, second) = open_both(a, b, &options.trust, control)?;
    let (scope, rules) = (Scope { wanted: &options.namespaces, met: Mutex::default() }, Rules::default());
    let (file, folder) = files::nameless()?;
    let saved = Mutex::new((file, Lines::default()));
    let saver = LineSaver { path: a, folder: &folder, scope: &scope, saved };
    let mut warnings = first.read(&saver, &rules, control)?.0.into_log().warnings;
    let (file, Lines { mut index, .. }) = saver.saved.into_inner();
    index.sort();
    if let Some(repeat) = (1..index.len()).find(|&position| index.id(position) == index.id(position - 1)) {
        return Err(repeated_id(index.id(repeat), a));
    }

    let found = Mutex::new((DiffReport::default(), vec![false; index.len()]));
    let limit = options.limit.unwrap_or(usize::MAX);
    let comparer = Comparer { path: b, folder: &folder, scope: &scope, index, file: Mutex::new(file), limit, found };
    warnings.append(&mut second.read(&comparer, &rules, control)?.0.into_log().warnings);
    if let Some(name) = options.namespaces.iter().find(|&name| !scope.met.lock().contains(&name.as_str())) {
        return Err(Finding::new(Reason::EmptyFilter, format!("no record is in the namespace {name:?}")).into());
    }

    let (mut report, is_matched) = std::mem::take(&mut *comparer.found.lock());
    for position in (0..is_matched.len()).filter(|&position| !is_matched[position]) {
        report.counts.removed += 1;
        if report.removed.len() < limit {
            report.removed.push(comparer.with_first(position, DiffEntry::of)?);
        }
    }
    [&mut report.added, &mut report.changed].into_iter().for_each(|list| list.sort_by(|a, b| a.id.cmp(&b.id)));
    let DiffCounts { added, removed, changed, .. } = report.counts;
    Ok(DiffReport { equal: added + removed + changed == 0, warnings, ..report })
}

/// A store cannot be signed, so with signers one side may be a store if the other is a signed package.
fn open_both(a: &Path, b: &Path, trust: &Trust, control: &Control) -> Result<(Source, Source)> {
    let as_store = |path: &Path| {
        let is_store = trust.signers.is_some() && path.is_file() && Store::open(path, control).is_ok();
        is_store.then(|| Source::open(path, &Trust::default(), control))
    };
    let open = |path| Source::open(path, trust, control);
    match as_store(a) {
        Some(store) => Ok((store?, open(b)?)),
        None => Ok((open(a)?, as_store(b).unwrap_or_else(|| open(b))?)),
    }
}

fn repeated_id(id: &str, path: &Path) -> Error {
    Finding::new(Reason::DuplicateId, "two records have this id").about(id).in_file(path).into()
}

/// Which records are compared. A namespace may be in just one of the sources.
struct Scope<'a> {
    wanted: &'a [String],
    met: Mutex<Vec<&'a str>>,
}

impl Scope<'_> {
    fn takes(&self, record: &Record<'_>, path: &Path, line: u64) -> Result<bool> {
        if record.id().is_empty() {
            let message = "records are matched by id, and this one has none: hydrate the source into a store first";
            return Err(Finding::new(Reason::UnsupportedFormat, message).in_file(path).at_line(line).into());
        }
        let Some(name) = self.wanted.iter().find(|&name| name == record.text(Field::Namespace)) else {
            return Ok(self.wanted.is_empty());
        };
        let mut met = self.met.lock();
        if !met.contains(&name.as_str()) {
            met.push(name);
        }
        Ok(true)
    }
}

/// A record of the first source, and where its line is.
struct SavedLine {
    state: State,
    offset: u64,
    length: usize,
}

#[derive(Default)]
struct Lines {
    index: ById<SavedLine>,
    text: Vec<u8>,
}

/// The sink of the first source.
struct LineSaver<'a> {
    path: &'a Path,
    folder: &'a Path,
    scope: &'a Scope<'a>,
    saved: Mutex<(File, Lines)>,
}

impl Sink for LineSaver<'_> {
    type Batch = Lines;

    fn stage(&self, lines: &mut Lines, line: u64, record: &mut Record<'_>) -> Result<()> {
        if self.scope.takes(record, self.path, line)? {
            let (state, start) = (State::of(record), lines.text.len());
            record.write_line(&mut lines.text, Layout::Interchange);
            lines.index.push(
                record.id(),
                "",
                SavedLine { state, offset: start as u64, length: lines.text.len() - start },
            );
        }
        Ok(())
    }

    fn commit(&self, lines: &mut Lines) -> Result<()> {
        let (file, all) = &mut *self.saved.lock();
        let start = file.stream_position().at(self.folder)?;
        file.write_all(&lines.text).at(self.folder)?;
        lines.text.clear();
        all.index.absorb(&mut lines.index, |saved| SavedLine { offset: start + saved.offset, ..saved });
        Ok(())
    }
}

/// The sink of the second source.
struct Comparer<'a> {
    path: &'a Path,
    folder: &'a Path,
    scope: &'a Scope<'a>,
    index: ById<SavedLine>,
    file: Mutex<File>,
    limit: usize,
    /// With whether each record of the first source has been met.
    found: Mutex<(DiffReport, Vec<bool>)>,
}

#[derive(Default)]
struct Compared {
    met: Vec<usize>,
    added: Vec<DiffEntry>,
    changed: Vec<DiffEntry>,
}

impl Comparer<'_> {
    fn with_first<T>(&self, position: usize, visit: impl FnOnce(&Record<'_>) -> T) -> Result<T> {
        let (&SavedLine { offset, length, .. }, mut line) = (self.index.value(position), String::new());
        let mut read = |file: &mut File| {
            file.seek(SeekFrom::Start(offset))?;
            line.reserve_exact(length);
            file.take(length as u64).read_to_string(&mut line)
        };
        read(&mut self.file.lock()).at(self.folder)?;
        Ok(visit(&Record::parse(&line, Layout::Interchange, "").map_err(|fault| *fault)?))
    }
}

fn changes(before: &Record<'_>, after: &Record<'_>) -> BTreeMap<&'static str, FieldChange> {
    let value = |record: &Record<'_>, field| RawValue::from_string(record.field_json(field)).unwrap_or_default();
    let change = |field: Field| (field.key(), FieldChange { before: value(before, field), after: value(after, field) });
    before.changed_fields(after).into_iter().map(change).collect()
}

impl Sink for Comparer<'_> {
    type Batch = Compared;

    fn stage(&self, batch: &mut Compared, line: u64, record: &mut Record<'_>) -> Result<()> {
        if !self.scope.takes(record, self.path, line)? {
            return Ok(());
        }
        let Ok(position) = self.index.position(record.id(), batch.met.last().map_or(0, |last| last + 1)) else {
            batch.added.push(DiffEntry::of(record));
            return Ok(());
        };
        batch.met.push(position);
        if self.index.value(position).state != State::of(record) {
            // A line leaves out an empty vector, which a restore fills in again.
            let fields = self.with_first(position, |before| {
                let mut before = before.clone();
                embedding::fill_in(&mut before, false);
                changes(&before, record)
            })?;
            batch.changed.extend((!fields.is_empty()).then(|| DiffEntry { fields, ..DiffEntry::of(record) }));
        }
        Ok(())
    }

    fn commit(&self, batch: &mut Compared) -> Result<()> {
        let (report, is_matched) = &mut *self.found.lock();
        report.counts.added += batch.added.len() as u64;
        report.counts.changed += batch.changed.len() as u64;
        report.counts.unchanged += (batch.met.len() - batch.changed.len()) as u64;
        if let Some(repeat) = batch.met.drain(..).find(|&position| std::mem::replace(&mut is_matched[position], true)) {
            return Err(repeated_id(self.index.id(repeat), self.path));
        }
        for field in batch.changed.iter().flat_map(|difference| difference.fields.keys()) {
            *report.changed_fields.entry(field).or_default() += 1;
        }
        for (all, next) in [(&mut report.added, &mut batch.added), (&mut report.changed, &mut batch.changed)] {
            all.extend(next.drain(..).take(self.limit - all.len()));
        }
        Ok(())
    }
}
