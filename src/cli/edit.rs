//! `edit` and `versions`.

use std::path::PathBuf;

use clap::Args;
use hotmem::Control;
use hotmem::memories::{self, Clearable, Expiry, Version};

use super::memories::text_or_stdin;
use super::output::{Escaped, Failure, Output, Summary};
use super::paging::PageFlags;
use super::project::store;

commands! { Edit, Versions }

/// Change a memory; it keeps its id, and the store keeps what it said before
#[derive(Args)]
#[command(after_help = "What is left out stays as it is. What is given replaces the whole field.

Example: hotmem edit ID --db brain.db --fact 'Refunds take three days.'")]
pub(super) struct Edit {
    /// The memory's id, as list shows it
    id: String,
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// The new text, or - to read it from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    fact: Option<String>,
    /// A short description
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// A label; together they replace all that it has
    #[arg(long, value_name = "NAME")]
    tag: Option<Vec<String>>,
    /// A JSON object
    #[arg(long, value_name = "JSON")]
    metadata: Option<String>,
    /// From 0 to 1
    #[arg(long, value_name = "NUMBER")]
    importance: Option<f64>,
    /// After how many seconds from now search stops finding it
    #[arg(long, value_name = "SECONDS")]
    ttl_seconds: Option<u64>,
    /// The time, or the last day, until which search finds it
    #[arg(long, value_name = "TIME", conflicts_with = "ttl_seconds")]
    expires_at: Option<String>,
    /// Empty this field
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    clear: Vec<Clearable>,
    /// Fail unless the memory is at this version
    #[arg(long, value_name = "NUMBER")]
    expected_version: Option<u64>,
}

impl Edit {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let mut edit = memories::Edit::default();
        (edit.fact, edit.summary, edit.tags) = (self.fact.map(text_or_stdin).transpose()?, self.summary, self.tag);
        (edit.metadata, edit.importance, edit.expected_version) =
            (self.metadata, self.importance, self.expected_version);
        edit.expiry = self.ttl_seconds.map(Expiry::After).or(self.expires_at.map(Expiry::At));
        self.clear.into_iter().try_for_each(|field| edit.clear(field))?;
        let report = memories::edit(store(self.db)?, &self.id, &edit, control)?;
        output.warn(&report.warnings);
        let changed = if report.changed.is_empty() { "nothing".into() } else { report.changed.join(" ") };
        let summary = Summary::new("edit").with("memory_id", &report.memory_id).with("version", report.version);
        output.report(&report, [summary.with("changed", changed)])
    }
}

/// List what a memory says, and what it said before each edit
#[derive(Args)]
#[command(after_help = "Example: hotmem versions ID --db brain.db")]
pub(super) struct Versions {
    /// The memory's id
    id: String,
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    page: PageFlags,
}

impl Versions {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let paging = self.page.paging(output);
        let found = memories::versions(store(self.db)?, &self.id, &paging, control)?;
        let line = |it: &Version| {
            let text = if it.fact_text.is_empty() { &it.fact_summary } else { &it.fact_text };
            format!("{}\t{}\t{}", it.version, Escaped(&it.written_at), Escaped(text))
        };
        let lines = found.versions.iter().map(line);
        output.page(("versions", &found.versions), lines, paging.cursor.is_some(), &|| found.next_cursor.clone())
    }
}
