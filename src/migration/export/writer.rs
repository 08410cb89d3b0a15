//! Writes a stream of records in another system's format.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use parking_lot::Mutex;

use super::existing;
use super::folder::Folder;
use super::memory::Memory;
use crate::finding::excerpt;
use crate::format::{Field, Record, Sink, Verified};
use crate::io::Staging;
use crate::migration::systems::mcp::Graph;
use crate::migration::systems::{markdown, mem0, okf, table};
use crate::migration::{ExportFormat, System};
use crate::{At, Control, Finding, Findings, Reason, Result, platform};

/// The sink of an export.
pub(super) struct Exporter<'a> {
    staging: &'a Staging,
    format: ExportFormat,
    state: Mutex<(Output, Tally)>,
}

enum Output {
    Pages(Folder),
    Graph(Graph),
    /// A file of Mem0's shape, and the ids in it.
    Listing(BufWriter<File>, HashSet<String>),
    Table(BufWriter<File>),
}

/// What went out, and what did not.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) exported: u64,
    pub(super) left_out: Findings,
    pub(super) warnings: Findings,
    /// For each field that the format has no place for, how many records had a value in it.
    pub(super) lost: BTreeMap<&'static str, u64>,
}

impl<'a> Exporter<'a> {
    /// Fails at once if what is at the target can be replaced by no export.
    pub(super) fn create(staging: &'a Staging, format: ExportFormat, control: &Control) -> Result<Self> {
        let (path, target) = (staging.output(), staging.target());
        existing::check(target, format, None, control)?;
        let start = |text: &str| {
            let mut file = BufWriter::new(File::create(&path).at(target)?);
            file.write_all(text.as_bytes()).at(target).map(|()| file)
        };
        let output = match format {
            ExportFormat::Markdown | ExportFormat::Okf => {
                Output::Pages(Folder::create(path.clone(), format).at(target)?)
            }
            ExportFormat::McpMemory => Output::Graph(Graph::default()),
            ExportFormat::Mem0 => Output::Listing(start("{\"results\": [")?, HashSet::new()),
            ExportFormat::Csv => Output::Table(start(&table::write::header())?),
        };
        Ok(Self { staging, format, state: Mutex::new((output, Tally::default())) })
    }

    /// Completes and syncs the output, and makes sure that it may take the target's place.
    /// With `overwrite`, an earlier export may hold memories or edits that this one lacks.
    pub(super) fn finish(self, _: &Verified, overwrite: bool, control: &Control) -> Result<Tally> {
        let (path, target, (output, mut tally)) =
            (self.staging.output(), self.staging.target(), self.state.into_inner());
        let sync = |file: BufWriter<File>| platform::sync(&file.into_inner()?);
        match output {
            Output::Pages(folder) => tally.warnings.extend(folder.finish(target, control)?),
            Output::Graph(graph) => {
                let mut file = BufWriter::new(File::create(&path).at(target)?);
                graph.write(&mut file).and_then(|()| sync(file)).at(target)?;
            }
            Output::Table(file) => sync(file).at(target)?,
            Output::Listing(mut file, ids) => {
                writeln!(file, "\n], \"count\": {}}}", ids.len()).and_then(|()| sync(file)).at(target)?;
            }
        }
        existing::check(target, self.format, if overwrite { None } else { Some(&path) }, control)?;
        for (field, count) in &tally.lost {
            let message = format!("{} has no place for {field}, which is set in {count} of the records", self.format);
            tally.warnings.push(Finding::new(Reason::FieldNotExported, message));
        }
        Ok(tally)
    }

    fn write(&self, memory: &Memory<'_>, output: &mut Output, target: &Path) -> Result<()> {
        match output {
            Output::Pages(folder) if self.format == ExportFormat::Okf => folder.add(&okf::to_page(memory)).at(target),
            Output::Pages(folder) => folder.add(&markdown::to_page(memory)).at(target),
            Output::Graph(graph) => {
                graph.add(memory);
                Ok(())
            }
            Output::Table(file) => file.write_all(table::write::row(memory).as_bytes()).at(target),
            Output::Listing(file, ids) => {
                let (comma, row_id) = (if ids.is_empty() { "" } else { "," }, memory.record.id());
                let own = memory.origin().text("id").filter(|_| memory.is_from(System::Mem0));
                let mut wanted =
                    own.into_iter().chain([row_id.to_owned()]).chain((2..).map(|turn| format!("{row_id}-{turn}")));
                let id = wanted.find(|id| ids.insert(id.clone())).unwrap_or_default();
                write!(file, "{comma}\n{}", mem0::to_item(memory, &id)).at(target)
            }
        }
    }
}

impl Sink for Exporter<'_> {
    type Batch = Vec<Memory<'static>>;

    fn stage(&self, batch: &mut Self::Batch, _: u64, record: &mut Record<'_>) -> Result<()> {
        batch.push(Memory { record: record.clone().into_owned() });
        Ok(())
    }

    fn commit(&self, batch: &mut Self::Batch) -> Result<()> {
        let (output, tally) = &mut *self.state.lock();
        for memory in batch.drain(..) {
            let obstacle = match self.format {
                _ if memory.text().is_empty() => Some("has no text"),
                ExportFormat::McpMemory if memory.is_retired() => {
                    Some("is expired or archived, and would pass for current")
                }
                _ => None,
            };
            if let Some(obstacle) = obstacle {
                let message = format!("{} {obstacle}", excerpt(memory.record.text(Field::Identifier)));
                tally.left_out.push(memory.record.finding(Reason::NotExported, message));
                continue;
            }
            self.write(&memory, output, self.staging.target())?;
            tally.exported += 1;
            memory.lost_in(self.format).for_each(|field| *tally.lost.entry(field.key()).or_default() += 1);
        }
        Ok(())
    }
}
