//! `forget`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hotmem::memories::{CopyKind, ForgetOptions, ForgetSelection, RemainingCopy};
use hotmem::projects::{ForgetCaptures, User};
use hotmem::records::Actor;
use hotmem::{Control, Reason};

use super::output::{Escaped, Failure, Output, Summary};
use super::project::{current_project, store};

commands! { Forget }

/// How many memories, and how many ids of one copy, the text names. `--json` has the rest.
const SHOWN: usize = 20;
const OF_A_STORE: [&str; 5] = ["ids", "db", "id", "identifier", "namespace"];

/// Erase memories from every byte of a store, or sessions and texts from a project's history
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
    /// Instead, this captured session of the project, by its id or the start of it
    #[arg(long, value_name = "ID", group = "which", conflicts_with_all = OF_A_STORE)]
    session: Vec<String>,
    /// Instead, this text wherever the project has captured it; - reads it from stdin
    #[arg(long, value_name = "TEXT", group = "which", conflicts_with_all = OF_A_STORE, allow_hyphen_values = true)]
    text: Vec<String>,
    /// Report what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Forget {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let Self { ids, db, id, identifier, namespace: namespaces, session: sessions, text: texts, dry_run } = self;
        if !sessions.is_empty() || !texts.is_empty() {
            return forget_captures(ForgetCaptures { sessions, texts, dry_run }, control, output);
        }
        let selection = ForgetSelection { ids: [ids, id].concat(), identifier, namespaces };
        let options = ForgetOptions { dry_run, user: User::from_env(), by_agent: Actor::from_env() == Actor::Agent };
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
        lines.push(
            "Snapshots and deltas in other places keep their copies, and shared stores until hotmem sync.".into(),
        );
        output.report(&report, lines)
    }
}

fn forget_captures(mut options: ForgetCaptures, control: &Control, output: &Output) -> Result<(), Failure> {
    // An argument would stay in the shell's history.
    if let Some(text) = options.texts.iter_mut().find(|text| *text == "-") {
        *text = std::io::read_to_string(std::io::stdin())
            .map_err(|error| Failure::new(Reason::Io, format!("cannot read stdin: {error}")))?;
    }
    let report = current_project()?.forget(&options, control)?;
    let counts = [("sessions", report.sessions.len()), ("entries", report.entries), ("revisions", report.revisions)];
    let summary = Summary::new("forget").with_counts(&counts.map(|(name, count)| (name, count as u64)));
    let mut lines = vec![summary.with_flag("dry_run", report.dry_run).to_string()];
    if !report.memories.is_empty() {
        let ids = report.memories[..report.memories.len().min(SHOWN)].join(" ");
        lines.push(format!("The text is also in memories or records, which hotmem forget ID erases: {}", Escaped(ids)));
    }
    lines.push("The agents' own transcripts, and handoffs in other places, keep their copies.".into());
    output.report(&report, lines)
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
