//! `forget`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hotmem::Control;
use hotmem::memories::{CopyKind, ForgetOptions, ForgetSelection, RemainingCopy};
use hotmem::projects::User;

use super::output::{Escaped, Failure, Output, Summary};
use super::project::store;

commands! { Forget }

/// How many memories, and how many ids of one copy, the text names. `--json` has the rest.
const SHOWN: usize = 20;

/// Delete memories, and erase them from every byte of the store
#[derive(Args)]
#[command(
    group = ArgGroup::new("which").required(true).multiple(true),
    after_help = "A memory must meet every condition that is given.\n\nExample: hotmem forget --db brain.db --namespace customer-17 --dry-run"
)]
pub(super) struct Forget {
    /// The ids of memories, as an alternative to --id
    #[arg(value_name = "ID", group = "which")]
    ids: Vec<String>,
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// The memory with this id
    #[arg(long, alias = "memory-id", value_name = "ID", group = "which")]
    id: Vec<String>,
    /// The memories with this identifier
    #[arg(long, value_name = "NAME", group = "which")]
    identifier: Option<String>,
    /// The memories of this namespace
    #[arg(long, value_name = "NAME", group = "which")]
    namespace: Vec<String>,
    /// Report what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Forget {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let Self { ids, db, id, identifier, namespace: namespaces, dry_run } = self;
        let selection = ForgetSelection { ids: [ids, id].concat(), identifier, namespaces };
        let options = ForgetOptions { dry_run, user: User::from_env() };
        let report = hotmem::memories::forget(store(db)?, &selection, &options, control)?;
        let counts = [
            ("forgotten", report.forgotten),
            ("events_erased", report.events_erased),
            ("attachments_deleted", report.attachments_deleted),
            ("copies", report.copies.len() as u64),
        ];
        let mut lines = vec![Summary::new("forget").with_counts(&counts).with_flag("dry_run", dry_run).to_string()];
        let shown = report.memories.iter().take(SHOWN);
        lines.extend(
            shown.map(|it| [&it.id, &it.namespace, &it.identifier].map(|text| Escaped(text).to_string()).join("\t")),
        );
        if report.memories.len() > SHOWN {
            lines.push(format!("and {} more", report.memories.len() - SHOWN));
        }
        let verb = if dry_run { "Would delete" } else { "Deleted" };
        lines.extend(report.files_deleted.iter().map(|file| format!("{verb} {}", Escaped(file))));
        lines.extend(report.copies.iter().map(|copy| Escaped(describe(copy)).to_string()));
        lines.push("Snapshots, deltas and synced stores in other places keep their copies.".into());
        output.report(&report, lines)
    }
}

fn describe(RemainingCopy { kind, path, ids, .. }: &RemainingCopy) -> String {
    match kind {
        CopyKind::OtherMemory => {
            format!("The text remains in other memories: {}", ids[..ids.len().min(SHOWN)].join(", "))
        }
        CopyKind::Backup => format!("A copy remains in {path}"),
        CopyKind::SourceFile => format!("The file {path} was not touched"),
        CopyKind::ImportSource => format!("The source {path} was not touched"),
        _ => format!("A copy may remain in {path}, which was not read"),
    }
}
