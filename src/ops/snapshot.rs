//! `snapshot`: a store into a package, a Snapshot v2 or a JSONL file.

mod attach;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::attach::Attacher;
use super::bounds::{check_spares_store, confinement};
use crate::error::At;
use crate::files::Attachment;
use crate::package::{Outlet, Writer};
use crate::platform::Access;
use crate::publish;
use crate::sealing::Seal;
use crate::store::Store;
use crate::stream::{Intake, Rules};
use crate::{Control, Error, Finding, Findings, Format, Phase, Reason, Result};

/// Options of [`snapshot`].
///
/// Without `package` or `gzip` the path decides: `.jsonl` and `.jsonl.gz` give one file, and any
/// other path a Snapshot v2. A package is a folder, or one archive if its path ends in `.tar`,
/// `.tar.gz` or `.tar.age`.
#[derive(Clone, Debug, Default)]
pub struct SnapshotOptions {
    /// Write a `hotmem-interchange-v1` package.
    pub package: bool,
    /// Compress the payload. For a folder this implies `package`.
    pub gzip: bool,
    /// Copy the bytes of file-backed memories into a Snapshot v2.
    pub attach: bool,
    /// Folders besides the store's own in which file references may be followed.
    pub allow_paths: Vec<PathBuf>,
    /// Leave out rows that are no valid record and list them, instead of failing.
    pub skip_invalid: bool,
    /// Export only these namespaces, or all if there is none. Each must match a record.
    pub namespaces: Vec<String>,
    /// How to sign and encrypt it.
    pub seal: Seal,
}

/// What a snapshot holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SnapshotReport {
    /// How many records were written.
    pub exported: u64,
    /// Where: absolute for a package, else as given.
    #[serde(serialize_with = "super::lossy")]
    pub path: PathBuf,
    /// What was written.
    pub format: Format,
    /// The hash of the records' content hashes.
    pub logical_id: String,
    /// Invalid rows that were left out.
    pub invalid: u64,
    /// Records whose stale content hash was recomputed.
    pub rehashed: u64,
    /// Records outside the wanted namespaces.
    pub filtered: u64,
    /// File-backed records whose bytes were copied.
    pub attachments: u64,
    /// File-backed records whose bytes could not be copied. `warnings` names each.
    pub attachments_skipped: u64,
    /// The invalid rows.
    pub skipped: Findings,
    /// Each record that a user should know of.
    pub warnings: Findings,
}

/// Exports one consistent state of the store at `db`. On any error `output` is as it was.
pub fn snapshot(
    db: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &SnapshotOptions,
    control: &Control,
) -> Result<SnapshotReport> {
    let (db, output) = (db.as_ref(), output.as_ref());
    let (format, gzip) = choose_format(output, options)?;
    let (real_db, target) = (publish::resolve(db)?, Outlet::target_of(output, &options.seal)?);
    // Fail on a wrong store before anything is created, and read its state only once it is our turn.
    drop(Store::open(db, control)?);
    target.iter().try_for_each(|target| check_spares_store(&real_db, target))?;
    let confinement = confinement(db, &options.allow_paths)?;
    let outlet = Outlet::open(output, format, &options.seal, &[], control)?;

    let access = Access::to(db).at(db)?;
    let writer = Writer::create(outlet.parcel(), format, gzip)?;
    let rules =
        Rules { skip_invalid: options.skip_invalid, namespaces: options.namespaces.clone(), ..Rules::default() };
    let store = Store::open(db, control)?;
    let store_id = store.id()?;
    let verified = store.read(Intake::new(db, &writer, &rules, control))?;

    control.begin(Phase::Finishing, 0);
    let mut attacher = Attacher { written: writer.finish(&verified)?, confinement, control, access };
    let mut warnings = attacher.run(options.attach, verified.attachments(), outlet.occupant())?;
    warnings.extend(left_behind(verified.attachments(), db).filter(|_| !options.attach));
    let Attacher { written, access, .. } = attacher;
    let attachments = written.attachments();
    let logical_id = written.describe(store_id.as_deref(), &options.namespaces)?.to_string();
    let target = outlet.publish(access, control)?;

    let mut log = verified.into_log();
    warnings.append(&mut log.warnings);
    Ok(SnapshotReport {
        exported: log.accepted,
        path: if format == Format::Package { target } else { output.to_owned() },
        format,
        logical_id,
        invalid: log.invalid.total(),
        rehashed: warnings.count(Reason::StaleContentHash),
        filtered: log.filtered,
        attachments,
        attachments_skipped: warnings.count(Reason::AttachmentSkipped),
        skipped: log.invalid,
        warnings,
    })
}

fn choose_format(output: &Path, options: &SnapshotOptions) -> Result<(Format, bool)> {
    let name = output.to_string_lossy().to_lowercase();
    let chosen = match (options.package, options.gzip) {
        (false, _) if name.ends_with(".jsonl.gz") => (Format::Jsonl, true),
        (false, false) if name.ends_with(".jsonl") => (Format::Jsonl, false),
        (false, true) if name.ends_with(".jsonl") => {
            return Err(Error::usage("a gzip file needs a name that ends in .jsonl.gz"));
        }
        (false, false) => (Format::SnapshotV2, false),
        (_, gzip) => (Format::Package, gzip),
    };
    if options.attach && chosen.0 != Format::SnapshotV2 {
        return Err(Error::usage(
            "only a Snapshot v2 holds attachments: use --attach without --package, --gz or a .jsonl path",
        ));
    }
    Ok(chosen)
}

fn left_behind(attachments: &[Attachment], db: &Path) -> Option<Finding> {
    let message = format!("the attachments of {} records are not in this snapshot", attachments.len());
    (!attachments.is_empty()).then(|| Finding::new(Reason::AttachmentsLeftBehind, message).in_file(db))
}
