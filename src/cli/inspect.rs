//! `inspect` and `repair`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use hotmem::migration::point_to_importer;
use hotmem::{Control, InspectOptions, InspectReport, SensitiveData};

use super::output::{Escaped, Failure, Output, Summary};
use super::project::store;
use super::sealing::TrustFlags;

commands! { Inspect, Repair }

/// Say what a package, JSONL file, bundle or store holds
#[derive(Args)]
#[command(after_help = "Example: hotmem inspect backup")]
pub(super) struct Inspect {
    /// What to look at, also as an s3:// URL, REPO@TIME, or - for stdin
    path: OsString,
    /// Also write a page for a browser, which shows every memory
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    options: InspectOptions,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Inspect {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = InspectOptions { trust: self.trust.options(), ..self.options };
        let explain = |error| point_to_importer(error, &self.path);
        let report = match &self.html {
            Some(page) => hotmem::pages::inspect(&self.path, page, &options, control).map_err(explain)?,
            None => {
                hotmem::inspect(&self.path, &options, control).map_err(explain).map_err(Failure::invalid("inspect"))?
            }
        };
        output.warn(&report.warnings);
        let summary = Summary::new("inspect")
            .with("format", report.format)
            .with_flag("valid", true)
            .with("record_count", report.record_count)
            .with_signature(&report.signature)
            .with_delta(report.delta.as_ref())
            .with_some("html", self.html.as_ref().map(|page| page.display()));
        let details = details(&report).into_iter().filter(|(_, value)| !value.is_empty());
        let details = details.map(|(name, value)| format!("  {name:<12}{}", Escaped(value)));
        let listed = report.sensitive.records.iter().flatten().map(|record| {
            let id = record.id.clone().unwrap_or(format!("line {}", record.line));
            format!("{}\t{}\t{}", Escaped(id), record.kinds.join(","), record.fields.join(","))
        });
        output.report(&report, [summary.to_string()].into_iter().chain(details).chain(listed))
    }
}

/// Check a store, and rebuild its indexes from its rows if any is damaged or stale
#[derive(Args)]
#[command(after_help = "Example: hotmem repair --db brain.db")]
pub(super) struct Repair {
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
}

impl Repair {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report = hotmem::repair(store(self.db)?, control)?;
        let summary = Summary::new("repair").with_flag("rebuilt", report.rebuilt).with("path", report.path.display());
        let problems = report.problems.named().iter().map(|fault| format!("  repaired: {}", Escaped(&fault.message)));
        output.report(&report, [summary.to_string()].into_iter().chain(problems))
    }
}

/// `3 inline, 1 archived`, without the counts that are 0, and cut short if there are many.
fn counted<N: AsRef<str>>(counts: impl IntoIterator<Item = (u64, N)>) -> String {
    const MOST: usize = 12;
    let mut parts: Vec<_> = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {}", name.as_ref()))
        .collect();
    if parts.len() > MOST {
        parts[MOST] = format!("and {} others", parts.len() - MOST);
        parts.truncate(MOST + 1);
    }
    parts.join(", ")
}

fn details(report: &InspectReport) -> [(&'static str, String); 10] {
    let kinds = [
        (report.inline_count, "inline"),
        (report.file_backed_count, "file-backed"),
        (report.archived_count, "archived"),
        (report.expired_count, "expired"),
    ];
    let mut namespaces = Vec::from_iter(report.namespaces.iter().map(|(name, &count)| (count, format!("in {name:?}"))));
    namespaces.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
    let spaces =
        report.embedding_spaces.iter().map(|space| (space.count, format!("{} ({} values)", space.model, space.dim)));
    let files = &report.file_references;
    let files = [
        (files.matching, "matching"),
        (files.unchecked, "without checksum"),
        (files.changed, "changed"),
        (files.missing, "missing"),
        (files.not_followed, "not followed"),
    ];
    let dates =
        report.oldest.as_ref().zip(report.newest.as_ref()).map(|(oldest, newest)| format!("{oldest} to {newest}"));
    let store = report.store.as_ref().map(|store| {
        let index = if store.fulltext_complete { "complete" } else { "incomplete" };
        format!("schema version {}, full-text index {index}", store.schema_version)
    });
    let SensitiveData { secrets, personal_data, kinds: found, .. } = &report.sensitive;
    let sensitive = match counted([(*secrets, "with secrets"), (*personal_data, "with personal data")]) {
        none if none.is_empty() => "no secret or personal data found".to_owned(),
        some => format!("{some} ({})", counted(found.iter().map(|(kind, &count)| (count, kind)))),
    };
    [
        ("records", counted(kinds)),
        ("namespaces", counted(namespaces)),
        ("dates", dates.unwrap_or_default()),
        ("embeddings", counted(spaces.chain([(report.without_embedding, "without".to_owned())]))),
        ("files", counted(files)),
        ("sensitive", sensitive),
        ("redacted", if report.redacted { "yes, so it is no backup".into() } else { String::new() }),
        ("logical id", report.logical_id.clone().unwrap_or_default()),
        ("written", report.created_at.clone().unwrap_or_default()),
        ("store", store.unwrap_or_default()),
    ]
}
