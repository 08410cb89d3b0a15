//! `backup restore`: a store as it was, or a part of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::Serialize;

use super::Repository;
use super::chain::Chain;
use super::create::{CreateOptions, CreateReport, create_marked, own_name};
use super::exact::{self, Exact, Noting};
use super::list::BackupEntry;
use super::reader::Reader;
use super::state::LocalState;
use crate::format::{Intake, Rules, Sink, Verified};
use crate::io::{Storage, publish};
use crate::sealing::{Seal, Signature, Trust};
use crate::store::{Feed, LoadOptions, LoadPolicy, OnConflict, Revive, Store, load_into};
use crate::{Control, Error, Findings, Reason, Result};

/// Options of [`restore`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct RestoreOptions {
    /// A backup's id, or the last backup up to a date or time in UTC, or up to so long ago, such as 3d [default: the latest]
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME|ID"))]
    pub at: Option<String>,
    /// Which store, in a repository of several: the start of its id.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub store: Option<String>,
    /// Bring back only this namespace.
    #[cfg_attr(feature = "cli", arg(long = "namespace", value_name = "NAME"))]
    pub namespaces: Vec<String>,
    /// Bring back only the memory with this id.
    #[cfg_attr(feature = "cli", arg(long = "id", value_name = "ID"))]
    pub ids: Vec<String>,
    /// Replace what the store has, after a backup of that.
    #[cfg_attr(feature = "cli", arg(long))]
    pub overwrite: bool,
    /// Also bring back the memories that have been forgotten since.
    #[cfg_attr(feature = "cli", arg(long))]
    pub revive: bool,
    /// Report what would happen, and change nothing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub dry_run: bool,
    /// Whose signature to demand, and what to decrypt with.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
    /// How to sign and encrypt the backup of what is overwritten, if not as the repository and this machine remember.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seal: Seal,
    /// As in [`CreateOptions`].
    #[cfg_attr(feature = "cli", arg(skip))]
    pub state: Option<PathBuf>,
}

/// What a restore did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The backup that was restored.
    pub backup: BackupEntry,
    /// Rows that were written.
    pub restored: u64,
    /// Records that the store already held.
    pub unchanged: u64,
    /// Rows that were deleted, because the backup lacks them.
    pub deleted: u64,
    /// Records that were left out, because they have been forgotten since.
    pub forgotten: u64,
    /// File-backed records whose bytes now lie beside the store.
    pub attachments: u64,
    /// The backup of what was overwritten.
    pub replaced: Option<BackupEntry>,
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// Who signed the backup.
    #[serde(flatten)]
    pub signature: Signature,
    /// The store.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// All that a user should know of.
    pub warnings: Findings,
}

/// Restores a backup from the repository at `repo` into the store at `db`, in one transaction. On any error the store is
/// as it was.
pub fn restore(
    repo: impl AsRef<Path>,
    db: impl AsRef<Path>,
    options: &RestoreOptions,
    control: &Control,
) -> Result<RestoreReport> {
    let (repo, db) = (repo.as_ref(), db.as_ref());
    let (target, is_whole) = (publish::resolve(db)?, options.namespaces.is_empty() && options.ids.is_empty());
    if is_whole && !options.overwrite && target.exists() {
        return Err(occupied(db));
    }
    let repository = Repository::open(Storage::at(repo)?, control)?;
    let known = store_at(&target, &repository, options, control);
    let select = |store| repository.listing.select(store, options.at.as_deref());
    let selected = match select(options.store.as_deref()) {
        Err(finding) if finding.reason == Reason::AmbiguousStore && options.store.is_none() && known.is_some() => {
            select(known.as_deref())
        }
        selected => selected,
    };
    let (history, backup) = selected.map_err(|finding| finding.in_file(repository.path()))?;
    let mut chain = Reader::new(&repository, &options.trust, control)?.chain(&history, backup)?;
    if options.revive {
        chain.revive(control)?;
    }
    chain.ids.clone_from(&options.ids);

    let (signature, origin) = (chain.signature().clone(), is_whole.then(|| history.family.to_owned()));
    let load = LoadOptions {
        revive: if options.revive { Revive::Forgotten } else { Revive::Removed },
        dry_run: options.dry_run,
        ..LoadOptions::private(chain.path(), OnConflict::Stop)
    };
    let mut done = Done::default();
    let feed = FromBackup { chain, repo, origin, options, control, done: &mut done };
    let (mut log, mut outcome) = load_into(db, feed, load, control)?;
    log.warnings.append(&mut outcome.notes);
    Ok(RestoreReport {
        backup: BackupEntry::of(backup, true),
        restored: outcome.loaded,
        unchanged: outcome.duplicates,
        deleted: done.policy.deleted.load(Ordering::Relaxed),
        forgotten: done.forgotten + outcome.forgotten,
        attachments: outcome.attachments,
        replaced: done.replaced.map(|report| report.backup),
        dry_run: options.dry_run,
        signature,
        path: db.to_owned(),
        warnings: log.warnings,
    })
}

fn occupied(db: &Path) -> Error {
    Error::refuse(Reason::WouldOverwrite, db, "there is a file here already")
}

/// The store of the repository that is or was at this path.
fn store_at(db: &Path, repository: &Repository, options: &RestoreOptions, control: &Control) -> Option<String> {
    let (path, store) = (db.to_string_lossy(), Store::open(db, control).ok());
    let heads = LocalState::of(options.state.as_deref(), &repository.storage).heads();
    let last_here = heads.into_iter().find(|head| head.owner.path == path).map(|head| head.backup.label.store);
    let own = store.iter().flat_map(|store| {
        [store.id().ok().map(|id| own_name(id.as_deref(), &path)), exact::origin(store).ok().flatten()]
    });
    let has_backups = |name: &String| {
        repository.listing.backups.iter().any(|backup| backup.label.store == *name && !backup.label.replaced)
    };
    last_here.into_iter().chain(own.flatten()).find(has_backups)
}

#[derive(Default)]
struct Done {
    policy: Arc<Exact>,
    replaced: Option<CreateReport>,
    forgotten: u64,
}

struct FromBackup<'a> {
    chain: Chain,
    repo: &'a Path,
    /// `None` if only a part is restored.
    origin: Option<String>,
    options: &'a RestoreOptions,
    control: &'a Control,
    done: &'a mut Done,
}

impl Feed for FromBackup<'_> {
    /// Nothing is written between the backup of what is replaced and its replacement.
    fn policy(&mut self, db: &Path) -> Result<Option<Arc<dyn LoadPolicy>>> {
        let RestoreOptions { overwrite, dry_run, ref namespaces, ref ids, ref seal, ref state, .. } = *self.options;
        let is_new_store = !db.exists();
        if !is_new_store && !overwrite && self.origin.is_some() {
            return Err(occupied(db));
        }
        if overwrite && !dry_run && db.metadata().is_ok_and(|file| file.len() > 0) {
            let options = CreateOptions { seal: seal.clone(), state: state.clone(), ..CreateOptions::default() };
            self.done.replaced = Some(create_marked(db, self.repo, &options, true, self.control)?);
        }
        let scope = Rules { namespaces: namespaces.clone(), ..Rules::default() };
        let (deletes, origin) = (overwrite && ids.is_empty(), self.origin.clone());
        self.done.policy = Arc::new(Exact { is_new_store, overwrite, scope, deletes, origin, ..Exact::default() });
        Ok(Some(self.done.policy.clone()))
    }

    fn feed(self, sink: &impl Sink) -> Result<Verified> {
        let (path, policy) = (self.chain.path().to_owned(), &*self.done.policy);
        let (verified, forgotten) =
            self.chain.read(Intake::new(&path, &Noting(sink, policy), &policy.scope, self.control))?;
        policy.ids.lock().sort_unstable();
        self.done.forgotten = forgotten;
        Ok(verified)
    }
}
