//! `hydrate`: any source into a store, all or nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::salvage::Salvage;
use super::source::{Kind, Source};
use crate::format::{Format, Log, Origin, Rules, Sink, Verified};
use crate::io::files::are_same;
use crate::sealing::{Signature, Trust};
use crate::store::statuses::RenewStatuses;
use crate::store::{Feed, LoadOptions, LoadPolicy, OnConflict, Revive, load_into, with_repair_from};
use crate::{Control, Error, Finding, Findings, Reason, Result};

/// The file that is loaded when none is named.
pub(crate) const SWAP: &str = "swap.jsonl";

/// Options of [`hydrate`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "server", derive(serde::Deserialize, schemars::JsonSchema), serde(default, deny_unknown_fields))]
pub struct HydrateOptions {
    /// Report what would happen, and change nothing.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(deserialize_with = "crate::lenient::scalar"))]
    pub dry_run: bool,
    /// What to do when an id is in use for other content.
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHOICE", default_value = "stop"))]
    #[cfg_attr(feature = "server", serde(deserialize_with = "crate::lenient::scalar"))]
    pub on_conflict: OnConflict,
    /// Also load the memories that the store has forgotten.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub revive: bool,
    /// Leave invalid records out and list them, instead of failing.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(deserialize_with = "crate::lenient::scalar"))]
    pub skip_invalid: bool,
    /// Recover the intact records of a damaged source and list what is missing, instead of failing.
    /// Nothing is verified then, so it cannot go with signers.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub salvage: bool,
    /// Recompute a package's wrong content hashes, instead of failing.
    #[cfg_attr(feature = "cli", arg(long))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub rehash: bool,
    /// Replace the vectors of other models with `hotmem-hash-v1`.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub rebuild_foreign_embeddings: bool,
    /// Load only these namespaces, or all if there is none. Each must match a record.
    #[cfg_attr(feature = "cli", arg(long = "namespace", value_name = "NAME"))]
    #[cfg_attr(feature = "server", serde(rename = "namespace", deserialize_with = "crate::lenient::some_names"))]
    #[cfg_attr(feature = "server", schemars(length(min = 1), skip_serializing_if = "Vec::is_empty"))]
    pub namespaces: Vec<String>,
    /// Whose signature to demand, and what to decrypt with.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[cfg_attr(feature = "server", serde(skip))]
    pub trust: Trust,
}

/// What a restore did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct HydrateReport {
    /// Rows that were inserted or overwritten.
    pub loaded: u64,
    /// Records that the store already held.
    pub skipped_dupes: u64,
    /// Records that were left out, because the store has forgotten them or, for a swap file, removed them.
    pub forgotten: u64,
    /// Invalid records that were left out.
    pub invalid: u64,
    /// Loaded rows that kept their vector.
    pub embedding_reused: u64,
    /// Loaded rows that got a new vector.
    pub embedding_rebuilt: u64,
    /// Loaded rows with no vector and no text to make one from.
    pub embedding_missing: u64,
    /// Always 0: the hash embedding cannot fail.
    pub embedding_failed: u64,
    /// Annotation items that duplicates added to their rows.
    pub annotations_merged: u64,
    /// Annotation items that could not be added. `warnings` quotes each.
    pub annotation_conflicts: u64,
    /// Duplicates whose other fields differ from the stored row's.
    pub differs: u64,
    /// Id conflicts that [`OnConflict`] settled.
    pub conflicts: u64,
    /// Loaded rows that overwrote a stored one.
    pub replaced: u64,
    /// Records whose stale content hash was recomputed.
    pub rehashed: u64,
    /// Records outside the wanted namespaces.
    pub filtered: u64,
    /// File-backed records whose bytes now lie beside the store.
    pub attachments: u64,
    /// Whether nothing was changed because it was a dry run.
    pub dry_run: bool,
    /// What the source was.
    pub format: Format,
    /// Who signed it.
    #[serde(flatten)]
    pub signature: Signature,
    /// What a salvage did not recover.
    #[serde(flatten)]
    pub salvage: Option<Salvage>,
    /// The store.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// The invalid records.
    pub skipped: Findings,
    /// Each record behind the counts above that a user should know of.
    pub warnings: Findings,
}

/// Loads a package, a JSONL file, a Markdown bundle or another store into the store at `db`,
/// which is created if need be. On any error the store is as it was.
pub fn hydrate(
    source: impl AsRef<Path>,
    db: impl AsRef<Path>,
    options: &HydrateOptions,
    control: &Control,
) -> Result<HydrateReport> {
    let (source, db) = (source.as_ref(), db.as_ref());
    with_repair_from(source, db, options.dry_run, control, || hydrate_once(source, db, options, control))
}

fn hydrate_once(source: &Path, db: &Path, options: &HydrateOptions, control: &Control) -> Result<HydrateReport> {
    let revive = if options.revive {
        Revive::Forgotten
    } else if source.ends_with(SWAP) {
        // A swap file is loaded repeatedly, and must not bring back what a delta or a prune has removed since.
        Revive::Nothing
    } else {
        Revive::Removed
    };
    if are_same(source, db) {
        return Err(Error::refuse(Reason::OutputIsInput, db, "the source and the store are the same file"));
    }
    let open = if options.salvage { Source::open_damaged } else { Source::open };
    let mut source = open(source, &options.trust, control)?;
    if let Kind::Backup(chain) = &mut source.kind
        && options.revive
    {
        chain.revive(control)?;
    }
    let (format, signature) = (source.format(), source.signature.clone());
    let redacted =
        source.is_redacted().then(|| Finding::new(Reason::Redacted, "its secrets are masked").in_file(&source.file));
    if let Some(finding) = redacted.as_ref().filter(|_| options.on_conflict == OnConflict::Replace) {
        return Err(finding.clone().into());
    }
    let rules = Rules {
        rehash: options.rehash,
        skip_invalid: options.skip_invalid || options.salvage,
        salvage: options.salvage,
        strict: false,
        copies_attachments: true,
        namespaces: options.namespaces.clone(),
    };
    let load = LoadOptions {
        revive,
        rebuild_foreign: options.rebuild_foreign_embeddings,
        dry_run: options.dry_run,
        access: source.access,
        ..LoadOptions::private(&source.file, options.on_conflict)
    };
    let (log, mut outcome) = load_into(db, FromPath { source, rules, control }, load, control)?;
    let salvage = options.salvage.then(|| Salvage::of(&log));
    let Log { invalid, mut warnings, filtered, .. } = log;
    warnings.extend(redacted);
    warnings.append(&mut outcome.notes);
    Ok(HydrateReport {
        loaded: outcome.loaded,
        skipped_dupes: outcome.duplicates,
        forgotten: outcome.forgotten,
        invalid: invalid.total(),
        embedding_reused: outcome.vectors(Origin::Reused),
        embedding_rebuilt: outcome.vectors(Origin::Rebuilt),
        embedding_missing: outcome.vectors(Origin::Missing),
        embedding_failed: 0,
        annotations_merged: outcome.annotations_merged,
        annotation_conflicts: warnings.count(Reason::AnnotationConflict),
        differs: warnings.count(Reason::Differs),
        conflicts: warnings.count(Reason::IdConflict),
        replaced: outcome.replaced,
        rehashed: warnings.count(Reason::StaleContentHash),
        filtered,
        attachments: outcome.attachments,
        dry_run: options.dry_run,
        format,
        signature,
        salvage,
        path: db.to_owned(),
        skipped: invalid,
        warnings,
    })
}

struct FromPath<'a> {
    source: Source,
    rules: Rules,
    control: &'a Control,
}

impl Feed for FromPath<'_> {
    /// A new store is a faithful copy.
    fn policy(&mut self, db: &Path) -> Result<Option<Arc<dyn LoadPolicy>>> {
        Ok(if db.exists() { Some(Arc::new(RenewStatuses)) } else { None })
    }

    fn feed(self, sink: &impl Sink) -> Result<Verified> {
        Ok(self.source.read(sink, &self.rules, self.control)?.0)
    }
}
