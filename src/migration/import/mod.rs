//! `import`: another system's memories into a store, a JSONL file or both, all or nothing.

mod feed;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::feed::{Progress, SourceFeed};
use super::{Source, System, TableOptions};
use crate::format::container::replace;
use crate::format::{ContainerWriter, Discard, Format, Writer, check_plain_name};
use crate::io::{Staging, files, publish};
use crate::platform::Access;
use crate::records::Records;
use crate::store::{Feed, LoadOptions, OnConflict, Outcome, Revive, check_not_store_file, load_into};
use crate::workspace::User;
use crate::{Control, Error, Findings, Reason, Result, platform, store};

/// What to do with rows whose memories are gone from their source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prune {
    /// Name them.
    #[default]
    No,
    /// Remove them. Fails if the source is incomplete, or has none of its earlier memories.
    Gone,
    /// Remove them, even if that is every row of the source.
    All,
}

/// Options of [`import`]. At least one of `target` and `out` is needed.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ImportOptions {
    /// The store to load, which is created for its owner alone if need be.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub target: Option<PathBuf>,
    /// A JSONL file to write the records to. It is gzip if its name ends in `.gz`.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub out: Option<PathBuf>,
    /// Report what would happen, and change nothing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub dry_run: bool,
    /// What to do with rows whose memories are gone from the source.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub prune: Prune,
    /// Also import the memories that the store has forgotten.
    #[cfg_attr(feature = "cli", arg(long))]
    pub revive: bool,
    /// Leave invalid entries out and list them, instead of failing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_invalid: bool,
    /// Which source this is: the id of an earlier one, or a new name. Without it, that is told
    /// by the source's path and content.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub source_id: Option<String>,
    /// Put the memories into this namespace. Fails if the source has those of several owners.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub namespace: Option<String>,
    /// Add this tag to each memory.
    #[cfg_attr(feature = "cli", arg(long = "tag", value_name = "TAG"))]
    pub tags: Vec<String>,
    /// Also import the conversations of a ChatGPT or Claude.ai export.
    #[cfg_attr(feature = "cli", arg(long))]
    pub conversations: bool,
    /// Mem0's vector store or a dump of it, if it does not lie beside the history file.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub vector_store: Option<PathBuf>,
    /// Also import what is alive in Mem0's history but missing from its vector store.
    #[cfg_attr(feature = "cli", arg(long))]
    pub include_history: bool,
    /// How to read a table.
    #[cfg_attr(feature = "cli", command(flatten))]
    pub table: TableOptions,
}

/// What an import did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ImportReport {
    /// The system.
    pub source: System,
    /// Rows that were inserted or updated. Without a store, the records that were written.
    pub imported: u64,
    /// Memories that the store already held, or that the source repeats.
    pub skipped_dupes: u64,
    /// Memories that were left out, because the store has forgotten them.
    pub forgotten: u64,
    /// Invalid entries that were left out.
    pub invalid: u64,
    /// The store, or else the JSONL file.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub target: PathBuf,
    /// Imported rows that were there before, with what the source said then.
    pub updated: u64,
    /// Rows that were kept although their memories are gone from the source.
    pub gone: u64,
    /// Rows that were removed for that.
    pub pruned: u64,
    /// Things in the source that are valid, but were left out.
    pub not_imported: u64,
    /// The id of the source, as in `provenance.import.source`.
    pub source_id: String,
    /// Whether nothing was changed because only a trial was asked for.
    pub dry_run: bool,
    /// What was invalid or not imported.
    pub skipped: Findings,
    /// Each row that is gone or pruned, and what else a user should know.
    pub warnings: Findings,
}

/// Imports the memories of `system` at `source`, which is only read. Importing a source again
/// updates the rows that came from it, and no others. On any error the outputs are as they were.
///
/// Haft's records become record files if the target is a project's store. Those are written one by
/// one, and importing again completes a run that was cut off.
pub fn import(
    system: System,
    source: impl AsRef<Path>,
    options: &ImportOptions,
    control: &Control,
) -> Result<ImportReport> {
    options.check(system)?;
    options.vector_store.as_deref().into_iter().chain([source.as_ref()]).try_for_each(files::check_local_path)?;
    let mut source = Source::locate(system, source.as_ref(), options, control)?;
    match &options.target {
        Some(db) if system == System::Haft => {
            Records::at(db, ".", User::default())?.import_typed(options, control, |options, taken| {
                source.taken = taken;
                load(&source, options, control)
            })
        }
        Some(db) => {
            store::with_repair_from(&source.path, db, options.dry_run, control, || load(&source, options, control))
        }
        None => load(&source, options, control),
    }
}

fn load(source: &Source, options: &ImportOptions, control: &Control) -> Result<ImportReport> {
    let shown_target = options.check(source.system)?;
    let out = options.out.as_deref().map(publish::resolve).transpose()?;
    out.as_deref().map_or(Ok(()), check_plain_name)?;
    check_outputs(source, options.target.as_deref().map(publish::resolve).transpose()?, out.clone())?;

    let existing = out.as_deref().map(|out| replace::check(out, Format::Jsonl, control)).transpose()?;
    let out = out.as_deref().filter(|_| !options.dry_run);
    let staging = out.map(|out| Staging::acquire(out, control)).transpose()?;
    let gzip = out.is_some_and(|out| files::has_extension(out, &["gz"]));
    let writer = staging
        .as_ref()
        .map(|staging| Writer::create(ContainerWriter::file(staging), Format::Jsonl, gzip))
        .transpose()?;

    let mut progress = Progress::default();
    let feed =
        SourceFeed { source, options, control, file: writer.zip(existing), import: None, progress: &mut progress };
    let (log, mut outcome) = match &options.target {
        Some(db) => {
            let revive = if options.revive { Revive::Forgotten } else { Revive::Removed };
            let load = LoadOptions {
                dry_run: options.dry_run,
                revive,
                // The reader needs the rest, for what it knows of each memory.
                cache_kib: 48 << 10,
                ..LoadOptions::private(&source.path, OnConflict::Both)
            };
            load_into(db, feed, load, control)?
        }
        None => {
            let (log, mut outcome) = (feed.feed(&Discard)?.into_log(), Outcome::default());
            outcome.loaded = log.accepted;
            (log, outcome)
        }
    };
    // The file was complete and synced before the store changed. Only its rename is left.
    staging.map_or(Ok(()), |staging| staging.replace(Access::OWNER_ONLY))?;

    let (invalid, not_imported) = (log.invalid.total(), progress.left_out.total());
    let (mut skipped, mut warnings) = (log.invalid, log.warnings);
    skipped.append(&mut progress.left_out);
    warnings.append(&mut outcome.notes);
    Ok(ImportReport {
        source: source.system,
        imported: outcome.loaded,
        skipped_dupes: outcome.duplicates + progress.duplicates,
        forgotten: outcome.forgotten,
        invalid,
        target: shown_target.to_owned(),
        updated: outcome.replaced,
        gone: warnings.count(Reason::GoneFromSource),
        pruned: warnings.count(Reason::Pruned),
        not_imported,
        source_id: progress.source_id,
        dry_run: options.dry_run,
        skipped,
        warnings,
    })
}

impl ImportOptions {
    /// Returns the output that the report names.
    fn check(&self, system: System) -> Result<&Path> {
        let problem = match self.target.as_ref().or(self.out.as_ref()) {
            None => "name a store with --target, a JSONL file with --out, or both",
            _ if self.prune != Prune::No && self.target.is_none() => "--prune needs a --target",
            _ if self.source_id.as_ref().is_some_and(|id| id.trim().is_empty()) => "--source-id is empty",
            _ if system != System::Mem0 && (self.vector_store.is_some() || self.include_history) => {
                "--vector-store and --include-history are only for --from mem0"
            }
            _ if self.namespace.iter().chain(&self.tags).any(|name| name.trim().is_empty()) => {
                "--namespace and --tag need a name"
            }
            _ if system == System::Haft && (self.namespace.is_some() || !self.tags.is_empty()) => {
                "typed records take neither --namespace nor --tag"
            }
            _ if self.conversations && !matches!(system, System::ChatGpt | System::Claude) => {
                "--conversations is only for --from chatgpt and --from claude"
            }
            _ if system != System::Csv && self.table != TableOptions::default() => {
                "columns, --sheet and --date-format are only for --from csv"
            }
            Some(output) => return Ok(output),
        };
        Err(Error::usage(problem))
    }
}

/// The paths come from [`publish::resolve`].
fn check_outputs(source: &Source, db: Option<PathBuf>, out: Option<PathBuf>) -> Result<()> {
    for input in source.inputs().iter().filter_map(|input| platform::real_path(input).ok()) {
        let is_input = |output: &&PathBuf| files::are_same(&input, output) || store::own_files(&input).contains(output);
        if let Some(output) = db.iter().chain(&out).find(is_input) {
            return Err(Error::refuse(Reason::OutputIsInput, output, "this is the source, or one of its files"));
        }
    }
    db.zip(out).map_or(Ok(()), |(db, out)| check_not_store_file(&db, &out))
}
