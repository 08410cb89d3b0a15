//! `backup create`: what has changed since the last backup, or a new base.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::Repository;
use super::exact;
use super::keys::{Found, Keys};
use super::list::BackupEntry;
use super::listing::Listing;
use super::name::{Label, is_store_name};
use super::state::{Head, LocalState, LockedState, Owner};
use super::writer::{Draft, Made, Parent};
use crate::backup::source::Source;
use crate::format::Rules;
use crate::io::{Digest, Storage, publish};
use crate::sealing::Seal;
use crate::store::{Store, check_not_store_file, confinement};
use crate::{Control, Error, Finding, Findings, Reason, Result, clock};

/// A chain ends at so many files, or once its deltas name half as many records as the store has.
const MOST_LINKS: usize = 100;
/// So many operations are never worth a new base.
const FEW_OPERATIONS: u64 = 1000;

/// Options of [`create`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct CreateOptions {
    /// Start a repository in a bucket without a recipient.
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "encrypt_to"))]
    pub allow_unencrypted: bool,
    /// Write all records, and not only the changes.
    #[cfg_attr(feature = "cli", arg(long))]
    pub new_base: bool,
    /// Folders besides the store's own from which the files of file-backed memories are copied.
    #[cfg_attr(feature = "cli", arg(long = "allow-path", value_name = "DIR"))]
    pub allow_paths: Vec<PathBuf>,
    /// Leave out rows that are no valid record and list them, instead of failing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_invalid: bool,
    /// Date the backup at this ISO 8601 time, and not now.
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME"))]
    pub time: Option<String>,
    /// How to sign and encrypt. The repository remembers it.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seal: Seal,
    /// Where this machine keeps its notes, as [`User::state`](crate::projects::User). Without them each backup is a base.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub state: Option<PathBuf>,
}

/// A new backup.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CreateReport {
    /// Its id, time and file.
    #[serde(flatten)]
    pub backup: BackupEntry,
    /// How many records it restores.
    pub record_count: u64,
    /// Records that its parent lacks. For a base, all.
    pub added: u64,
    /// Records that differ from its parent's.
    pub changed: u64,
    /// Records of its parent that are gone.
    pub deleted: u64,
    /// Why it is a base.
    pub why_base: Option<&'static str>,
    /// Whether it is signed.
    pub signed: bool,
    /// File-backed records whose bytes it adds.
    pub attachments: u64,
    /// File-backed records whose bytes a restore would lack.
    pub files_left_behind: u64,
    /// The invalid rows.
    pub skipped: Findings,
    /// All else that a user should know of.
    pub warnings: Findings,
}

/// Backs the store at `db` up into the repository at `repo`, a folder or the URL of a bucket, which is started if need be.
/// It needs no key that decrypts. On any error the earlier backups are as they were.
pub fn create(
    db: impl AsRef<Path>,
    repo: impl AsRef<Path>,
    options: &CreateOptions,
    control: &Control,
) -> Result<CreateReport> {
    create_marked(db.as_ref(), repo.as_ref(), options, false, control)
}

/// `replaced` marks the backup of what a restore is about to overwrite.
pub(super) fn create_marked(
    db: &Path,
    repo: &Path,
    options: &CreateOptions,
    replaced: bool,
    control: &Control,
) -> Result<CreateReport> {
    // Fail on a wrong store or time before anything is created.
    drop(Store::open(db, control)?);
    time_of(options)?;
    let (db, storage) = (publish::resolve(db)?, Storage::at(repo)?);
    if !storage.is_bucket() {
        check_not_store_file(&db, storage.location())?;
    }
    let state = LocalState::of(options.state.as_deref(), &storage).lock(control)?;
    let mut repository = Repository::read(storage, control)?;
    let (keys, warnings) = repository.settle_keys(&state, &options.seal, options.allow_unencrypted, control)?;
    let mut report = repository.back_up(&db, (&state, &keys), options, replaced, control)?;
    report.warnings.extend(warnings);
    Ok(report)
}

fn time_of(options: &CreateOptions) -> Result<Timestamp> {
    let time = options.time.as_deref().map_or(Some(Timestamp::now()), clock::parse);
    let seconds = time.map(Timestamp::as_second).filter(|&seconds| seconds >= 0);
    seconds
        .and_then(|seconds| Timestamp::from_second(seconds).ok())
        .ok_or_else(|| Error::usage("the time is not like 2027-01-05T14:30Z"))
}

impl Repository {
    pub(super) fn settle_keys(
        &mut self,
        state: &LockedState,
        seal: &Seal,
        allow_unencrypted: bool,
        control: &Control,
    ) -> Result<(Keys, Vec<Finding>)> {
        if let Some((name, _)) = self.listing.foreign.first().filter(|_| self.is_new()) {
            return Err(Error::refuse(
                Reason::NotARepository,
                self.path(),
                format!("it holds other files, such as {name}"),
            ));
        }
        let files = self.listing.backups.iter().map(|backup| (backup.id.as_str(), backup.is_encrypted)).collect();
        let found = Found { storage: &self.storage, settings: self.settings.as_ref(), files, pins: state.state.pins() };
        let (keys, mut warnings) = Keys::settle(found, seal, allow_unencrypted, control)?;
        state.pin(&keys.pins)?;
        if self.is_new() && !state.state.heads().is_empty() {
            let message = "it was empty, although this machine has written backups to it; is its disk mounted?";
            warnings.push(Finding::new(Reason::NotARepository, message).in_file(self.path()));
        }
        warnings.extend(state.warning.clone());
        self.settings = Some(keys.settings.clone());
        Ok((keys, warnings))
    }

    pub(super) fn back_up(
        &mut self,
        db: &Path,
        (state, keys): (&LockedState, &Keys),
        options: &CreateOptions,
        replaced: bool,
        control: &Control,
    ) -> Result<CreateReport> {
        let store = Store::open(db, control)?;
        let heads = state.state.heads();
        let last_here = heads.iter().find(|head| head.owner.path == db.to_string_lossy()).cloned();
        let (name, owner, head) = identify(&store, heads, &self.listing, control)?;
        let number = self.listing.newest_of(&name).map_or(1, |newest| newest.label.number + 1);
        let draft = Draft {
            storage: &self.storage,
            keys,
            label: Label { store: name, number, time: time_of(options)?, parent: None, origin: None, replaced },
            name: db.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            forgotten: store.tombstones()?,
            confinement: &confinement(db, &options.allow_paths)?,
            rules: Rules { skip_invalid: options.skip_invalid, ..Rules::default() },
            owner,
            control,
        };
        drop(store);
        let write = |parent: Option<&Parent>, most| {
            draft.write(Source::of_store(db, control)?, parent, most, state.start_index()?)
        };
        let lost = head.as_ref().filter(|_| !options.new_base).and_then(|head| {
            head.lost.clone().or_else(|| self.listing.has_lost(&head.backup).then(|| head.backup.clone()))
        });
        let delta = match self.parent(head, &draft, &state.state, options) {
            Ok(parent) => match write(Some(&parent), FEW_OPERATIONS.max(parent.head.record_count / 2))? {
                Some(made) => self.unless_orphaned(made),
                None => Err("the chain has grown too long"),
            },
            Err(why) => Err(why),
        };
        let (why_base, made) = match delta {
            Ok(made) => (None, made),
            Err(why) => (Some(why), write(None, u64::MAX)?.ok_or(Error::Interrupted)?),
        };
        let Made { head, index, counts, attachments, files_left_behind, mut log } = made;
        let head = Head { lost, ..head };
        log.warnings.extend(state.keep(index, &head));
        if let Some(last) = last_here.filter(|last| head.record_count < last.record_count / 2 && !replaced) {
            let (now, then, store) = (head.record_count, last.record_count, last.backup.label.store);
            let message = if store == head.backup.label.store {
                format!("the store has {now} records, and had {then} at its last backup")
            } else {
                format!("this is a new store with {now} records; the one that was here had {then}, and the id {store}")
            };
            log.warnings.push(Finding::new(Reason::StoreShrank, message).in_file(db));
        }
        Ok(CreateReport {
            backup: BackupEntry::of(&head.backup, true),
            record_count: head.record_count,
            added: counts.added,
            changed: counts.changed,
            deleted: counts.removed_since_base,
            why_base,
            signed: keys.signs(),
            attachments,
            files_left_behind,
            skipped: log.invalid,
            warnings: log.warnings,
        })
    }

    /// What a delta can start from, or why the backup is a base.
    fn parent(
        &self,
        head: Option<Head>,
        draft: &Draft<'_>,
        state: &LocalState,
        options: &CreateOptions,
    ) -> Result<Parent, &'static str> {
        match head {
            _ if draft.label.number == 1 => Err("it is the store's first backup here"),
            _ if options.new_base => Err("one was asked for"),
            None => Err("this machine has no note of the last backup"),
            Some(head)
                if self.listing.backups.iter().any(|its| its.is_twin_of(&head.backup) && its.id != head.backup.id) =>
            {
                Err("the history has been rewritten")
            }
            Some(head) if !has_chain_of(&self.listing, &head) => {
                Err("the last backup is no longer whole in the repository")
            }
            Some(head) if head.keys != draft.keys.digest() => Err("the keys have changed"),
            Some(head) if head.owner.origin != draft.owner.origin => {
                Err("the store was restored from another's backup")
            }
            Some(head) if head.sizes.len() >= MOST_LINKS => Err("the chain has grown too long"),
            Some(head) => {
                let index = state.index(&head).ok_or("the last backup, or this machine's note of it, is damaged")?;
                Ok(Parent { head, index })
            }
        }
    }

    /// A prune on another machine may have rewritten the chain meanwhile.
    fn unless_orphaned(&self, made: Made) -> Result<Made, &'static str> {
        // The backup is made, so neither Ctrl-C nor a failure to look ends the run now.
        let control = &Control::default();
        match self.storage.list(control).map(Listing::of) {
            Ok(listing) if listing.chain(&made.head.backup).is_err() => {
                let _ = self.storage.delete(&made.head.backup.name(), control);
                Err("the last backup was pruned meanwhile")
            }
            _ => Ok(made),
        }
    }
}

fn has_chain_of(listing: &Listing, head: &Head) -> bool {
    let listed = listing.find(&head.backup.label.store, &head.backup.id).and_then(|backup| listing.chain(backup).ok());
    listed.is_some_and(|chain| chain.iter().map(|backup| backup.size).eq(head.sizes.iter().copied()))
}

/// The name that a store would have in a repository of which this machine knows nothing.
pub(super) fn own_name(id: Option<&str>, path: &str) -> String {
    id.filter(|id| is_store_name(id)).map_or_else(|| Digest::of(id.unwrap_or(path)).short(32), str::to_owned)
}

/// The store's name in the repository, what it is, and its last backup. A copy of a store has its id, and gets another name.
fn identify(
    store: &Store,
    heads: Vec<Head>,
    listing: &Listing,
    control: &Control,
) -> Result<(String, Owner, Option<Head>)> {
    let (path, id) = (store.path.to_string_lossy().into_owned(), store.id()?);
    let (own, others): (Vec<_>, Vec<_>) = heads.into_iter().partition(|head| head.owner.path == path);
    let is_original = |other: &Head| {
        let still_has_id = || {
            Store::open(Path::new(&other.owner.path), control).and_then(|store| store.id()).is_ok_and(|its| its == id)
        };
        id.is_some() && other.owner.id == id && still_has_id()
    };
    let family_of = |head: &Head| Some(head.owner.origin.clone().unwrap_or(head.backup.label.store.clone()));
    let restored_from = exact::origin(store)?;
    let (name, origin, head) = match own.into_iter().next() {
        Some(head) if head.owner.id == id && has_other_writer(listing, &head) => {
            (Digest::of_joined(&[&head.backup.id, &path]).short(32), family_of(&head), None)
        }
        Some(head) if head.owner.id == id => (head.backup.label.store.clone(), head.owner.origin.clone(), Some(head)),
        Some(head) if head.owner.id.is_none() => (own_name(id.as_deref(), &path), family_of(&head), None),
        _ if others.iter().any(is_original) => {
            (Digest::of_joined(&[&own_name(id.as_deref(), &path), &path]).short(32), None, None)
        }
        _ => (own_name(id.as_deref(), &path), None, None),
    };
    let origin = restored_from.or(origin).filter(|origin| *origin != name);
    Ok((name, Owner { path, id, origin }, head))
}

/// Whether a later backup under the head's name is of another chain, which this machine did not write.
fn has_other_writer(listing: &Listing, head: &Head) -> bool {
    let base_of = |backup| listing.ancestry(backup).last().map(|base| &base.id);
    let (store, own) = (&head.backup.label.store, &head.backup);
    match (listing.find(store, &own.id), listing.newest_of(store)) {
        (Some(own), Some(newest)) => newest.label.number > own.label.number && base_of(newest) != base_of(own),
        _ => false,
    }
}
