//! `import` and `export`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hotmem::migration::{ExportFormat, ExportOptions, ImportOptions, Prune, System};
use hotmem::{Control, Reason};

use super::output::{Failure, Output, Summary};
use super::project::here;

pub(super) fn one_of<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |wanted: String| all.iter().copied().find(|&each| name(each) == wanted).ok_or("unknown name");
    PossibleValuesParser::new(all.iter().map(|&each| name(each))).try_map(find)
}

/// Import another system's memories, or bring an earlier import up to date
#[derive(Args)]
#[command(
    after_help = "Example: hotmem import --from mem0 --db ~/.mem0/history.db --vector-store /tmp/qdrant --target brain.db\n         hotmem import --from haft --db .haft"
)]
pub(super) struct Import {
    /// The system that wrote the source
    #[arg(long, value_name = "SYSTEM", value_parser = one_of(System::ALL, System::name))]
    from: System,
    /// The source: a file or folder, which is only read
    #[arg(long, value_name = "PATH")]
    db: PathBuf,
    /// The store to import into, which is created if need be [default for haft: the project's record files]
    #[arg(long, value_name = "PATH")]
    target: Option<PathBuf>,
    /// Write the records to this JSONL file, too or instead
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Report what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove the rows that came from this source and are gone from it
    #[arg(long)]
    prune: bool,
    /// Like --prune, even if the source seems cut or has none of its earlier memories
    #[arg(long)]
    prune_all: bool,
    /// Also import the memories that the store has forgotten
    #[arg(long)]
    revive: bool,
    /// Leave out invalid entries, and list them
    #[arg(long)]
    skip_invalid: bool,
    /// Say which source this is: the id of an earlier one, or a new name
    #[arg(long, value_name = "ID")]
    source_id: Option<String>,
    /// Mem0's vector store, if it does not lie beside the history file
    #[arg(long, value_name = "PATH")]
    vector_store: Option<PathBuf>,
    /// Also import what is alive in Mem0's history but missing from its vector store
    #[arg(long)]
    include_history: bool,
    #[arg(long, value_name = "NAME", env = "HOTMEM_EMBEDDER", hide = true)]
    embedder: Option<String>,
    #[arg(long, value_name = "PATH", hide = true)]
    embedder_model_path: Option<PathBuf>,
}

impl Import {
    pub(super) fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        if !matches!(self.embedder.as_deref(), None | Some("" | "hash")) || self.embedder_model_path.is_some() {
            return Err(Failure::new(Reason::UnsupportedEmbedder, "imported memories always get the hash embedding"));
        }
        let prune = match (self.prune, self.prune_all) {
            (_, true) => Prune::All,
            (true, _) => Prune::Gone,
            _ => Prune::No,
        };
        let Self {
            from, db, target, out, dry_run, revive, skip_invalid, source_id, vector_store, include_history, ..
        } = self;
        let is_for_project = from == System::Haft && target.is_none() && out.is_none();
        let project = if is_for_project { here().ok() } else { None };
        let target = project.map(|project| project.store()).transpose()?.or(target);
        let options = ImportOptions {
            target,
            out,
            dry_run,
            prune,
            revive,
            skip_invalid,
            source_id,
            vector_store,
            include_history,
        };
        let report = hotmem::migration::import(from, db, &options, control)?;
        if is_for_project && !dry_run {
            output.warn(&here()?.records()?.refresh(control)?);
        }
        output.skipped(&report.skipped);
        output.warn(&report.warnings);
        let summary = Summary::new("import")
            .with("source", report.source)
            .with_counts(&[
                ("imported", report.imported),
                ("skipped_dupes", report.skipped_dupes),
                ("invalid", report.invalid),
            ])
            .with("target", report.target.display())
            .with_any(&[
                ("updated", report.updated),
                ("forgotten", report.forgotten),
                ("gone", report.gone),
                ("pruned", report.pruned),
                ("not_imported", report.not_imported),
            ]);
        output.report(&report, [if dry_run { summary.with_flag("dry_run", true) } else { summary }])
    }
}

/// Export a store in another system's format, and list what that cannot hold
#[derive(Args)]
#[command(after_help = "Example: hotmem export --to markdown --db brain.db --out notes")]
pub(super) struct Export {
    /// The format to write
    #[arg(long, value_name = "SYSTEM", value_parser = one_of(ExportFormat::ALL, ExportFormat::name))]
    to: ExportFormat,
    /// The store to export
    #[arg(long, value_name = "PATH")]
    db: PathBuf,
    /// Where to write: a folder for markdown and okf, else a file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Export only this namespace (repeatable)
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    /// Replace an output of the same format even if it holds memories or edits that would be lost
    #[arg(long)]
    overwrite: bool,
    /// Leave out rows that are no valid record, and list them
    #[arg(long)]
    skip_invalid: bool,
}

impl Export {
    pub(super) fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options =
            ExportOptions { namespaces: self.namespace, skip_invalid: self.skip_invalid, overwrite: self.overwrite };
        let report = hotmem::migration::export(self.to, self.db, self.out, &options, control)?;
        output.skipped(&report.skipped);
        output.warn(&report.warnings);
        let summary = Summary::new("export")
            .with("format", report.format)
            .with("exported", report.exported)
            .with("path", report.path.display())
            .with_any(&[
                ("not_exported", report.not_exported),
                ("invalid", report.invalid),
                ("filtered", report.filtered),
            ]);
        output.report(&report, [summary])
    }
}
