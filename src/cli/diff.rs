//! `diff`.

use std::ffi::OsString;

use clap::Args;
use hotmem::sync::{DiffEntry, DiffOptions, FieldChange};
use hotmem::{Control, limits};

use super::output::{Escaped, Failure, Output, Summary};
use super::sealing::TrustFlags;

commands! { Diff }

/// Show which records were added, removed and changed from one package or store to another
#[derive(Args)]
#[command(after_help = "Example: hotmem diff backup brain.db")]
pub(super) struct Diff {
    /// The earlier package, store, JSONL file or REPO@TIME, or -
    a: OsString,
    /// The later one
    b: OsString,
    /// Compare only this namespace
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    /// List at most this many records of each kind. All are counted
    #[arg(long, value_name = "N", default_value_t = limits::NAMED_FINDINGS as usize)]
    limit: usize,
    /// Exit with 1 if the two differ
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Diff {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = DiffOptions { namespaces: self.namespace, limit: Some(self.limit), trust: self.trust.options() };
        let report = hotmem::sync::diff(self.a, self.b, &options, control)?;
        output.warn(&report.warnings);
        let counts = report.counts;
        let kinds = [
            ('+', "added", &report.added, counts.added),
            ('-', "removed", &report.removed, counts.removed),
            ('~', "changed", &report.changed, counts.changed),
        ];
        let summary = Summary::new("diff")
            .with_counts(&kinds.map(|(_, name, _, count)| (name, count)))
            .with("unchanged", counts.unchanged);
        let lines = kinds.into_iter().flat_map(|(mark, name, listed, count)| {
            let rest = Some(count - listed.len() as u64).filter(|&rest| rest > 0 && !listed.is_empty());
            let rest = rest.map(|rest| format!("{mark} and {rest} more {name} (see --limit)"));
            listed.iter().flat_map(move |difference| describe(mark, difference)).chain(rest)
        });
        output.report(&report, lines.map(|line| Escaped(line).to_string()).chain([summary.to_string()]))?;
        if self.exit_code && !report.equal { Err(Failure::reported()) } else { Ok(()) }
    }
}

fn describe(mark: char, difference: &DiffEntry) -> Vec<String> {
    let DiffEntry { id, identifier, namespace, content, fields, .. } = difference;
    let place = if namespace.is_empty() { String::new() } else { format!(" [{namespace}]") };
    let text = if fields.is_empty() { format!(": {content}") } else { String::new() };
    let changes = fields.iter().map(|(&name, change)| match name {
        "embedding" => format!("    {name}: another vector"),
        _ => format!("    {name}: {}", contrast(change)),
    });
    [format!("{mark} {id} {identifier}{place}{text}")].into_iter().chain(changes).collect()
}

/// Both values, and of long ones the part where they begin to differ.
fn contrast(change: &FieldChange) -> String {
    const WIDTH: usize = 100;
    const LEAD: usize = 30;
    let (before, after) = (change.before.get(), change.after.get());
    let same = before.chars().zip(after.chars()).take_while(|(a, b)| a == b).count();
    let is_short = [before, after].iter().all(|value| value.chars().nth(WIDTH).is_none());
    let skipped = if is_short { 0 } else { same.saturating_sub(LEAD) };
    let [before, after] = [before, after].map(|value| {
        let mut rest = value.chars().skip(skipped);
        let (shown, dots) = (String::from_iter(rest.by_ref().take(WIDTH)), |is_cut| if is_cut { "…" } else { "" });
        format!("{}{shown}{}", dots(skipped > 0), dots(rest.next().is_some()))
    });
    format!("{before} -> {after}")
}
