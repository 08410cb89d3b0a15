//! `snapshot`: a store into a package, a Snapshot v2 or a JSONL file.

mod attach;
mod redact;
mod upload;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::attach::Attacher;
use self::redact::Redacting;
use super::salvage::Salvage;
use crate::format::{Destination, Format, Intake, Rules, Writer};
use crate::io::{publish, storage};
use crate::platform::Access;
use crate::sealing::Seal;
use crate::store::{Store, check_not_store_file, confinement};
use crate::{At, Control, Error, Finding, Findings, Phase, Reason, Result};

/// Options of [`snapshot`].
///
/// Without `package` or `gzip` the path decides: `.jsonl` and `.jsonl.gz` give one file, and any
/// other path a Snapshot v2. A package is a folder, or one archive if its path ends in `.tar`,
/// `.tar.gz` or `.tar.age`.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "server", derive(serde::Deserialize, schemars::JsonSchema), serde(default, deny_unknown_fields))]
pub struct SnapshotOptions {
    /// Write a hotmem-interchange-v1 package, and not a Snapshot v2.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(deserialize_with = "crate::lenient::scalar"))]
    pub package: bool,
    /// Compress the payload. For a folder this implies a package.
    #[cfg_attr(feature = "cli", arg(long = "gz"))]
    #[cfg_attr(feature = "server", serde(rename = "gz", deserialize_with = "crate::lenient::scalar"))]
    pub gzip: bool,
    /// Copy the bytes of file-backed memories into a Snapshot v2.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(rename = "copy_attachments", deserialize_with = "crate::lenient::scalar"))]
    pub attach: bool,
    /// Folders besides the store's own in which file references may be followed.
    #[cfg_attr(feature = "cli", arg(long = "allow-path", value_name = "DIR"))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub allow_paths: Vec<PathBuf>,
    /// Leave out rows that are no valid record and list them, instead of failing.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub skip_invalid: bool,
    /// Recover the intact rows of a damaged store and list the others, instead of failing. It cannot be signed.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub salvage: bool,
    /// Mask secrets, for a package to pass on. It is marked, and never replaces a backup.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub redact: bool,
    /// Replace a snapshot at the output even if the new one is worse.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub overwrite: bool,
    /// Export only these namespaces, or all if there is none. Each must match a record.
    #[cfg_attr(feature = "cli", arg(long = "namespace", value_name = "NAME"))]
    #[cfg_attr(feature = "server", serde(rename = "namespace", deserialize_with = "crate::lenient::some_names"))]
    #[cfg_attr(feature = "server", schemars(length(min = 1), skip_serializing_if = "Vec::is_empty"))]
    pub namespaces: Vec<String>,
    /// How to sign and encrypt it.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub seal: Seal,
}

/// What a snapshot holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct SnapshotReport {
    /// How many records were written.
    pub exported: u64,
    /// Where: absolute for a package, else as given.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// What was written.
    pub format: Format,
    /// The hash of the records' content hashes.
    pub logical_id: String,
    /// Invalid rows that were left out.
    pub invalid: u64,
    /// Records whose stale content hash was recomputed.
    pub rehashed: u64,
    /// Records in which a secret was masked, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redacted: Option<u64>,
    /// Records outside the wanted namespaces.
    pub filtered: u64,
    /// File-backed records whose bytes were copied.
    pub attachments: u64,
    /// File-backed records whose bytes could not be copied. `warnings` names each.
    pub attachments_skipped: u64,
    /// File-backed records whose bytes are not in the snapshot, for any reason.
    pub files_left_behind: u64,
    /// What a salvage did not recover.
    #[serde(flatten)]
    pub salvage: Option<Salvage>,
    /// The invalid rows.
    pub skipped: Findings,
    /// Each record that a user should know of.
    pub warnings: Findings,
}

/// Exports one consistent state of the store at `db`. On any error `output` is as it was.
///
/// Without `overwrite` it fails with [`Reason::WorseBackup`] if it lacks more than half of the records of the
/// snapshot that it would replace, drops its signature or the tombstones of another store, or has a damaged text that is intact there.
pub fn snapshot(
    db: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &SnapshotOptions,
    control: &Control,
) -> Result<SnapshotReport> {
    let (db, output) = (db.as_ref(), output.as_ref());
    if options.seal.buckets && storage::is_bucket(output) {
        return upload::snapshot(db, output, options, control);
    }
    let (format, gzip) = choose_format(output, options)?;
    if options.salvage && options.seal.sign_key.is_some() {
        return Err(Error::usage("what is salvaged is not verified, and cannot be signed"));
    }
    let (real_db, target) = (publish::resolve(db)?, Destination::target_of(output, &options.seal)?);
    // Fail on a wrong store before anything is created, and read its state only once the output is locked.
    let open_store = || if options.salvage { Store::open_damaged(db, control) } else { Store::open(db, control) };
    drop(open_store()?);
    if let Some(target) = &target {
        check_not_store_file(&real_db, target)?;
    }
    let confinement = confinement(db, &options.allow_paths)?;
    let destination = Destination::open(output, format, &options.seal, &[], control)?;

    let access = Access::to(db).at(db)?;
    let writer = Writer::to(&destination, gzip)?;
    let (salvage, namespaces) = (options.salvage, options.namespaces.clone());
    let rules = Rules { skip_invalid: options.skip_invalid || salvage, salvage, namespaces, ..Rules::default() };
    let store = open_store()?;
    let store_id = if salvage { store.id().unwrap_or_default() } else { store.id()? };
    let (verified, redacted) = if options.redact {
        let sink = Redacting::new(&writer);
        let mut verified = store.read(Intake::new(db, &sink, &rules, control))?;
        // Their hashes would confirm a guess at a forgotten secret.
        verified.tombstones_mut().clear();
        (verified, Some(sink.count()))
    } else {
        (store.read(Intake::new(db, &writer, &rules, control))?, None)
    };

    control.begin(Phase::Finishing, 0);
    let mut attacher = Attacher { written: writer.finish(&verified)?, confinement, control, access, options };
    let mut warnings = attacher.run(verified.attachments(), destination.existing())?;
    let Attacher { mut written, access, .. } = attacher;
    let (attachments, files_left_behind) = (written.attachments(), written.files_left_behind());
    if files_left_behind > 0 && !options.attach && !options.redact {
        warnings.push(left_behind(files_left_behind).in_file(db));
    }
    (written.store_id, written.is_redacted) = (store_id, options.redact);
    let logical_id = written.write_manifest(&options.namespaces, salvage)?.to_string();
    let target = written.publish(destination, &verified, options.overwrite, access, control)?;

    let mut log = verified.into_log();
    warnings.append(&mut log.warnings);
    Ok(SnapshotReport {
        exported: log.accepted,
        path: if format == Format::Package { target } else { output.to_owned() },
        format,
        logical_id,
        invalid: log.invalid.total(),
        rehashed: warnings.count(Reason::StaleContentHash),
        redacted,
        filtered: log.filtered,
        attachments,
        attachments_skipped: warnings.count(Reason::AttachmentSkipped),
        files_left_behind,
        salvage: salvage.then(|| Salvage::of(&log)),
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
    if options.redact && chosen.0 == Format::Jsonl {
        return Err(Error::usage("a .jsonl file cannot be marked as redacted, so name a folder or a .tar file"));
    } else if options.redact && options.attach {
        return Err(Error::usage("attachments cannot be redacted"));
    }
    if options.attach && chosen.0 != Format::SnapshotV2 {
        return Err(Error::usage(
            "only a Snapshot v2 holds attachments: no interchange package, compressed payload or .jsonl file does",
        ));
    }
    Ok(chosen)
}

fn left_behind(count: u64) -> Finding {
    let message = format!("the snapshot names the files of {count} file-backed records, and does not hold their bytes");
    Finding::new(Reason::AttachmentsLeftBehind, message)
}
