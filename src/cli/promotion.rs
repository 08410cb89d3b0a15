//! `promote` and `candidates`.

use std::path::PathBuf;

use clap::Args;
use hotmem::Control;
use hotmem::memories::{Listing, MemoryRow, Promotion};

use super::output::{Escaped, Failure, Output};
use super::paging::PageFlags;
use super::project::store;

commands! { Promote, Candidates }

/// Move a memory one step along HOT, READY, PROMOTED, ARCHIVED
#[derive(Args)]
#[command(after_help = "Example: hotmem promote --db brain.db --memory-id ID --to READY")]
pub(super) struct Promote {
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// The memory
    #[arg(long, value_name = "ID")]
    memory_id: String,
    /// The state after the memory's own
    #[arg(long, value_name = "STATE")]
    to: String,
    /// Why, for the event log
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Who decided it, for the event log
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
}

impl Promote {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let promotion = Promotion { to: self.to.parse()?, reason: self.reason, actor: self.actor };
        let report = hotmem::memories::promote(store(self.db)?, &self.memory_id, &promotion, control)?;
        let line =
            format!("{}: {} (updated {})", Escaped(&report.memory_id), report.promotion_state, report.updated_at);
        output.report(&report, [line])
    }
}

/// List the memories that are flagged for promotion, oldest first
#[derive(Args)]
#[command(after_help = "Example: hotmem candidates --db brain.db --state HOT")]
pub(super) struct Candidates {
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Only this namespace
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Only this promotion state
    #[arg(long, value_name = "STATE")]
    state: Option<String>,
    #[command(flatten)]
    page: PageFlags,
}

impl Candidates {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (namespace, state, paging) = (self.namespace.as_deref(), self.state.as_deref(), self.page.paging(output));
        let found = Listing::of_candidates(store(self.db)?, namespace, state, &paging, control)?;
        let line = |row: &MemoryRow| {
            [row.id(), row.identifier(), row.promotion_state()].map(|column| Escaped(column).to_string()).join("\t")
        };
        output.listing(("candidates", found), line, &paging)
    }
}
