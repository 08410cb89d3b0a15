//! `delta produce`: everything in which a store differs from an earlier snapshot of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::backup::source::{Kind, Source};
use crate::format::delta::differ::{Differ, Output};
use crate::format::delta::index::{Indexer, identify};
use crate::format::delta::{Base, Counts, Delta, Writer};
use crate::format::{
    Claims, Container, DeltaFacts, Destination, Format, Intake, Rules, ShortHash, Tombstone, Tombstones, json, set_hash,
};
use crate::io::{parallel, publish};
use crate::platform::Access;
use crate::sealing::{Seal, Trust};
use crate::store::{Store, check_not_store_file};
use crate::{At, Control, Error, Finding, Findings, Phase, Reason, Result};

/// Options of [`produce_delta`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ProduceOptions {
    /// Compress the payload.
    #[cfg_attr(feature = "cli", arg(long = "gz"))]
    pub gzip: bool,
    /// Leave deletes out and only count them, as HotMem 0.2.6 does.
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "allow_mass_delete"))]
    pub no_deletes: bool,
    /// Go on even if more than half of the base is to be deleted.
    #[cfg_attr(feature = "cli", arg(long))]
    pub allow_mass_delete: bool,
    /// How the base is opened.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
    /// How the delta is signed and encrypted.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seal: Seal,
}

/// What a new delta holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProduceReport {
    /// Its counts and its base.
    #[serde(flatten)]
    pub facts: DeltaFacts,
    /// Changes that reach past the fingerprint. With these or with deletes, HotMem 0.2.6 refuses the delta.
    pub amended: u64,
    /// Where it is: an absolute path, or `-`.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// Each record that a user should know of.
    pub warnings: Findings,
}

/// Writes the delta that takes `base`, a snapshot of the store at `db`, to that store's present
/// state. On any error `output` is as it was.
pub fn produce_delta(
    base: impl AsRef<Path>,
    db: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ProduceOptions,
    control: &Control,
) -> Result<ProduceReport> {
    let (base_path, db, output) = (base.as_ref(), db.as_ref(), output.as_ref());
    let store_id = Store::open(db, control)?.id()?;
    let target = Destination::target_of(output, &options.seal)?;
    target.as_ref().map_or(Ok(()), |target| check_not_store_file(&publish::resolve(db)?, target))?;
    let source = Source::open(base_path, &options.trust, control)?;
    let Kind::Package(package) = &source.kind else {
        let message = format!("a base is a snapshot with a manifest, and this has the format {}", source.format());
        return Err(Error::refuse(Reason::UnsupportedFormat, base_path, message));
    };
    let (manifest, access) = (package.container().manifest_text()?, source.access.and(Access::to(db).at(db)?));
    let folder = publish::resolve(package.container().path())?;
    if let Some(target) = target.as_ref().filter(|target| target.starts_with(&folder)) {
        return Err(Error::refuse(Reason::OutputIsInput, target, "the output is the base, or is inside it"));
    }
    let destination =
        Destination::open(output, Format::Delta, &options.seal, &[db, package.container().path()], control)?;
    let namespace_filter = namespace_filter(&manifest).map_err(|fault| fault.in_file(base_path))?;

    let (index, rules) = (Indexer::default(), Rules::default());
    let (of_base, logical_id) = source.read(&index, &rules, control)?;
    let logical_id = logical_id.ok_or(Error::Interrupted)?;
    let index = index.finish();
    let base = Base { logical_id, record_count: index.len() as u64, state_fingerprint: None, id: None };
    let mut claims = Claims {
        store_id,
        base,
        counts: Counts::default(),
        created_at: time_after(target.as_deref(), control),
        resulting_state_fingerprint: None,
        unchanged: None,
        namespace_filter,
        allow_mass_delete: None,
    };

    let writer = Writer::create(destination.container(), options.gzip)?;
    let differ = Differ::new(&index, &claims, !options.no_deletes, writer);
    let verified = Store::open(db, control)?.read(Intake::new(db, &differ, &rules, control))?;
    control.begin(Phase::Finishing, 0);
    let output = differ.finish()?;
    claims.unchanged = Some(output.unchanged(&index));
    let Output { writer, counts, amended, fingerprints, is_named, .. } = output;

    claims.counts = counts;
    if let Some(refusal) = claims.mass_delete() {
        // Forgetting a memory is no accident.
        let forgotten = Tombstones::from_iter(verified.tombstones().iter().copied());
        let erased = (0..index.len()).filter(|&at| is_named[at] && forgotten.covers_id(index.id(at))).count() as u64;
        if !options.allow_mass_delete && claims.deletes().saturating_sub(erased) > claims.base.record_count / 2 {
            return Err(refusal.in_file(db).into());
        }
        claims.allow_mass_delete = Some(true);
    }
    let (resulting, base_ids) = parallel::beside(|| set_hash(fingerprints), || identify(&index)).at(db)?;
    (claims.base.state_fingerprint, claims.base.id) = base_ids.map(Some).into();
    claims.resulting_state_fingerprint = Some(resulting);
    let known = HashSet::<&Tombstone>::from_iter(of_base.tombstones());
    let namespaces = Vec::from_iter(claims.namespaces().iter().map(|name| ShortHash::of_namespace(name)));
    let mut tombstones = verified.tombstones().to_vec();
    tombstones.retain(|tombstone| {
        let is_in_scope = namespaces.is_empty() || namespaces.contains(&tombstone.namespace);
        is_in_scope && !tombstone.removed && !known.contains(tombstone)
    });
    writer.finish(&verified, &tombstones)?.write_manifest(&claims, &manifest)?;
    let path = destination.publish(access, control)?;

    let mut warnings = verified.into_log().warnings;
    if claims.unsent_deletes() > 0 {
        let message = format!("a receiver will keep the {} records that were removed", claims.unsent_deletes());
        warnings.push(Finding::new(Reason::StoresDiffer, message));
    }
    Ok(ProduceReport { facts: DeltaFacts::of(&claims), amended, path, warnings })
}

fn namespace_filter(manifest: &str) -> Result<Option<Vec<String>>, Box<Finding>> {
    let filter = serde_json::from_str::<Option<Vec<_>>>(json::member(manifest, "namespace_filter").unwrap_or("null"));
    let malformed = |_| Finding::new(Reason::MalformedManifest, "namespace_filter must be an array of strings");
    Ok(filter.map_err(malformed)?.filter(|names| !names.is_empty()))
}

/// Now, but later than the delta that this one replaces even if the clock stood still or went back.
fn time_after(target: Option<&Path>, control: &Control) -> Timestamp {
    let open = |path| Container::open(path, &Trust::default(), &control.unobserved()).and_then(Delta::open).ok();
    let next = |old: Delta| old.claims.created_at.checked_add(SignedDuration::from_micros(1)).ok();
    Timestamp::now().max(target.and_then(open).and_then(next).unwrap_or_default())
}
