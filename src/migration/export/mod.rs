//! `export`: a store into the format of another memory system.

mod existing;
pub(super) mod folder;
pub(super) mod memory;
pub(super) mod page;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::writer::Exporter;
use crate::format::{Intake, Rules};
use crate::io::{Staging, files, publish};
use crate::named::named;
use crate::platform::Access;
use crate::store::{Store, check_not_store_file};
use crate::{At, Control, Error, Findings, Phase, Result, format};

named! {
    /// A format that memories can be exported to.
    #[non_exhaustive]
    ExportFormat {
        /// A folder of notes with a `MEMORY.md` index.
        Markdown "markdown",
        /// The graph of the MCP reference memory server.
        McpMemory "mcp-memory",
        /// JSON in the shape of Mem0's `get_all`.
        Mem0 "mem0",
        /// An Open Knowledge Format bundle.
        Okf "okf",
        /// A table that a spreadsheet opens safely.
        Csv "csv",
    }
}

/// Options of [`export`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ExportOptions {
    /// Export only these namespaces, or all if there is none. Each must match a record.
    #[cfg_attr(feature = "cli", arg(long = "namespace", value_name = "NAME"))]
    pub namespaces: Vec<String>,
    /// Leave out rows that are no valid record and list them, instead of failing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_invalid: bool,
    /// Replace an output of the same format even if it holds memories or edits that would be lost.
    #[cfg_attr(feature = "cli", arg(long))]
    pub overwrite: bool,
}

/// What an export holds, and what it does not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    /// What was written.
    pub format: ExportFormat,
    /// How many memories were written.
    pub exported: u64,
    /// Where.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// Memories that the format cannot hold.
    pub not_exported: u64,
    /// Invalid rows that were left out.
    pub invalid: u64,
    /// Records outside the wanted namespaces.
    pub filtered: u64,
    /// For each field that the format has no place for, how many exported memories have it.
    pub lost_fields: BTreeMap<&'static str, u64>,
    /// The memories and rows that were left out.
    pub skipped: Findings,
    /// What else a user should know.
    pub warnings: Findings,
}

/// Exports one consistent state of the store at `db`. On any error `output` is as it was.
pub fn export(
    format: ExportFormat,
    db: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ExportOptions,
    control: &Control,
) -> Result<ExportReport> {
    let (db, output) = (db.as_ref(), output.as_ref());
    let target = publish::resolve(output)?;
    format::check_plain_name(&target)?;
    if format == ExportFormat::Csv && files::has_extension(output, &["xlsx", "xls", "ods", "tsv"]) {
        return Err(Error::usage(
            "--to csv writes CSV, which a spreadsheet would misread under this name: end it in .csv",
        ));
    }
    drop(Store::open(db, control)?);
    check_not_store_file(&publish::resolve(db)?, &target)?;
    let staging = Staging::acquire(&target, control)?;
    let exporter = Exporter::create(&staging, format, control)?;
    let rules =
        Rules { namespaces: options.namespaces.clone(), skip_invalid: options.skip_invalid, ..Rules::default() };
    let verified = Store::open(db, control)?.read(Intake::new(db, &exporter, &rules, control))?;

    control.begin(Phase::Finishing, 0);
    let mut tally = exporter.finish(&verified, options.overwrite, control)?;
    control.check()?;
    staging.replace(Access::to(db).at(db)?)?;

    let mut log = verified.into_log();
    let (not_exported, invalid) = (tally.left_out.total(), log.invalid.total());
    log.invalid.append(&mut tally.left_out);
    Ok(ExportReport {
        format,
        exported: tally.exported,
        path: output.to_owned(),
        not_exported,
        invalid,
        filtered: log.filtered,
        lost_fields: tally.lost,
        skipped: log.invalid,
        warnings: tally.warnings,
    })
}
