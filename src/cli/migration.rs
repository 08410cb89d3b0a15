//! `import` and `export`.

use std::path::PathBuf;

use clap::Args;
use hotmem::Control;
use hotmem::migration::{ExportFormat, ExportOptions, ImportOptions, Prune, System};

use super::embed::EmbedderFlags;
use super::output::{Failure, Output, Summary};
use super::project::current_project;

commands! { Import, Export }

/// Import another system's memories, or bring an earlier import up to date
#[derive(Args)]
#[command(after_help = "Without --target and --out, --from haft imports into the project's record files.\n\n\
    Example: hotmem import --from mem0 --db ~/.mem0/history.db --vector-store /tmp/qdrant --target brain.db\n         hotmem import --from csv --db faq.xlsx --text-column Answer --target brain.db\n         hotmem import --from haft --db .haft")]
pub(super) struct Import {
    /// The system that wrote the source
    #[arg(long, value_name = "SYSTEM")]
    from: System,
    /// The source: a file, folder or archive, which is only read
    #[arg(long, value_name = "PATH")]
    db: PathBuf,
    #[command(flatten)]
    options: ImportOptions,
    /// Remove the rows that came from this source and are gone from it
    #[arg(long)]
    prune: bool,
    /// Like --prune, even if the source seems cut or has none of its earlier memories
    #[arg(long)]
    prune_all: bool,
    #[command(flatten)]
    embedder: EmbedderFlags,
}

impl Import {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let embedder = self.embedder.prepare(control)?;
        let prune = match (self.prune, self.prune_all) {
            (_, true) => Prune::All,
            (true, _) => Prune::Gone,
            _ => Prune::No,
        };
        let mut options = ImportOptions { prune, ..self.options };
        let is_for_project = self.from == System::Haft && options.target.is_none() && options.out.is_none();
        if is_for_project && let Ok(project) = current_project() {
            options.target = Some(project.store()?);
        }
        let report = hotmem::migration::import(self.from, self.db, &options, control)?;
        if let Some(target) = options.target.as_ref().filter(|_| !options.dry_run) {
            embedder.give_to(target, control)?;
        }
        if is_for_project && !options.dry_run {
            output.warn(&current_project()?.records()?.refresh(control)?);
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
        output.report(&report, [summary.with_dry_run(options.dry_run)])
    }
}

/// Export a store in another system's format, and list what that cannot hold
#[derive(Args)]
#[command(after_help = "Example: hotmem export --to markdown --db brain.db --out notes")]
pub(super) struct Export {
    /// The format to write
    #[arg(long, value_name = "SYSTEM")]
    to: ExportFormat,
    /// The store to export
    #[arg(long, value_name = "PATH")]
    db: PathBuf,
    /// Where to write: a folder for markdown and okf, else a file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    #[command(flatten)]
    options: ExportOptions,
}

impl Export {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report = hotmem::migration::export(self.to, self.db, self.out, &self.options, control)?;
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
