//! `backup prune`: deletes the files that no kept backup needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::create::CreateOptions;
use super::keep::Keep;
use super::list::BackupEntry;
use super::listing::{History, Listing};
use super::name::Backup;
use super::reader::{Reader, is_about_the_file};
use super::state::LocalState;
use super::{Repository, rewrite};
use crate::io::{Storage, publish};
use crate::sealing::{Seal, Trust};
use crate::store::Store;
use crate::{Control, Error, Findings, Reason, Result};

/// Options of [`prune`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct PruneOptions {
    /// Which backups to keep. With `forgotten`, the default keeps all.
    #[cfg_attr(feature = "cli", command(flatten))]
    pub keep: Keep,
    /// Rewrite the backups that hold a forgotten memory. This needs the key that decrypts them.
    #[cfg_attr(feature = "cli", arg(long))]
    pub forgotten: bool,
    /// With --forgotten, back this store up first [default: those that this machine backs up there]
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH", requires = "forgotten"))]
    pub db: Option<PathBuf>,
    /// Only the store whose id starts so.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub store: Option<String>,
    /// Report what would happen, and change nothing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub dry_run: bool,
    /// Whose signature to demand of what is rewritten, and what to decrypt it with.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
    /// How to sign and encrypt it anew, if not as the repository and this machine remember.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seal: Seal,
    /// As in [`CreateOptions`].
    #[cfg_attr(feature = "cli", arg(skip))]
    pub state: Option<PathBuf>,
}

/// What [`prune`] did, or would do.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PruneReport {
    /// The backups that the policy keeps.
    pub kept: Vec<BackupEntry>,
    /// How many others stay, because a kept one needs them.
    pub needed: u64,
    /// The backups that are deleted.
    pub removed: Vec<BackupEntry>,
    /// The size of those.
    pub bytes_freed: u64,
    /// How many backups are rewritten without forgotten memories. Each gets a new id.
    pub rewritten: u64,
    /// How many such memories they held.
    pub erased: u64,
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// The damage that was met, and all else that a user should know of.
    pub warnings: Findings,
}

/// Thins out the repository at `repo`. Whenever it is cut short, every backup that is left can be restored.
pub fn prune(repo: impl AsRef<Path>, options: &PruneOptions, control: &Control) -> Result<PruneReport> {
    if options.keep.keeps_all() && !options.forgotten {
        return Err(Error::usage("say what to keep, such as --keep-daily 7, or pass --forgotten"));
    }
    let storage = Storage::at(repo.as_ref())?;
    let state = LocalState::of(options.state.as_deref().filter(|_| !options.dry_run), &storage).lock(control)?;
    let mut repository = Repository::open(storage, control)?;
    let mut report = PruneReport { dry_run: options.dry_run, ..PruneReport::default() };
    repository.thin_out(options, &mut report, control)?;
    if !options.forgotten {
        return Ok(report);
    }
    if options.trust.identities.is_empty() && repository.listing.backups.iter().any(|backup| backup.is_encrypted) {
        return Err(Error::refuse(Reason::IdentityRequired, repository.path(), "its backups are encrypted"));
    }
    if options.dry_run {
        let removed = HashSet::from_iter(report.removed.iter().map(|backup| backup.file.clone()));
        return rewrite::erase(&repository, None, &removed, options, &mut report, control).map(|()| report);
    }

    let (keys, warnings) = repository.settle_keys(&state, &options.seal, false, control)?;
    report.warnings.extend(warnings);
    // Only a backup tells the repository what has been forgotten.
    for db in stores_to_back_up(&state.state, options, control)? {
        let mut made = repository.back_up(&db, (&state, &keys), &CreateOptions::default(), false, control)?;
        report.warnings.append(&mut made.warnings);
        repository.list_again(control)?;
    }
    rewrite::erase(&repository, Some((&state, &keys)), &HashSet::new(), options, &mut report, control)?;
    repository.list_again(control)?;
    // A run that was cut short may have left a second edition of some backups.
    repository.thin_out(options, &mut report, control).map(|()| report)
}

/// The given store, or those of this machine that have forgotten something since their last backup.
fn stores_to_back_up(state: &LocalState, options: &PruneOptions, control: &Control) -> Result<Vec<PathBuf>> {
    if let Some(db) = &options.db {
        return Ok(vec![publish::resolve(db)?]);
    }
    let mut stores = Vec::new();
    for head in state.heads() {
        let (db, known) = (PathBuf::from(&head.owner.path), HashSet::<_>::from_iter(&head.tombstones));
        let Some(store) = Store::open_if_present(&db, control)? else { continue };
        let is_wanted = options.store.as_ref().is_none_or(|wanted| head.backup.label.store.starts_with(wanted));
        let is_same = head.owner.id.is_none() || store.id()? == head.owner.id;
        if is_wanted && is_same && store.all_tombstones()?.iter().any(|own| !own.removed && !known.contains(own)) {
            stores.push(db);
        }
    }
    Ok(stores)
}

impl Repository {
    fn thin_out(&mut self, options: &PruneOptions, report: &mut PruneReport, control: &Control) -> Result<()> {
        let histories =
            self.listing.histories_of(options.store.as_deref()).map_err(|finding| finding.in_file(self.path()))?;
        let (reader, mut removed) = (Reader::new(self, &Trust::default(), control)?, Vec::new());
        (report.kept, report.needed) = (Vec::new(), 0);
        for history in &histories {
            // A backup takes the place of others only if its bytes are sound.
            let (mut checked, mut damaged) = (HashSet::new(), HashSet::new());
            let plan = loop {
                let plan = Plan::of(&self.listing, history, options.keep, &damaged);
                let known = damaged.len();
                for &backup in
                    plan.needed.iter().filter(|backup| !plan.removed.is_empty() && checked.insert(backup.name()))
                {
                    match reader.fetch(backup) {
                        Err(Error::Refused { first, .. }) if is_about_the_file(first.reason) => {
                            report.warnings.push(*first);
                            damaged.insert(backup.name());
                        }
                        fetched => drop(fetched?),
                    }
                }
                if damaged.len() == known {
                    break plan;
                }
            };
            report.needed += (plan.needed.len() - plan.kept.len()) as u64;
            report.kept.extend(
                plan.kept.iter().rev().map(|backup| BackupEntry::of(backup, is_whole(&self.listing, backup, &damaged))),
            );
            removed.extend(plan.removed.into_iter().cloned());
        }
        if !options.dry_run && !removed.is_empty() {
            removed = self.delete(removed, control)?;
            self.list_again(&Control::default())?;
        }
        report.bytes_freed += removed.iter().map(|backup| backup.size).sum::<u64>();
        report.removed.extend(removed.iter().rev().map(|backup| BackupEntry::of(backup, false)));
        Ok(())
    }

    /// Deletes backups, each before those that it needs, and returns which. It spares what a backup needs that another
    /// machine has added since the listing.
    pub(super) fn delete(&self, mut backups: Vec<Backup>, control: &Control) -> Result<Vec<Backup>> {
        let (now, doomed) =
            (Listing::of(self.storage.list(control)?), HashSet::<_>::from_iter(backups.iter().map(Backup::name)));
        let staying = now.backups.iter().filter(|backup| !doomed.contains(&backup.name()));
        let needed = HashSet::<_>::from_iter(
            staying
                .filter_map(|backup| now.parent_of(backup))
                .filter(|parent| doomed.contains(&parent.name()))
                .flat_map(|parent| now.ancestry(parent))
                .map(Backup::name),
        );
        backups.retain(|backup| !needed.contains(&backup.name()));
        backups.sort_by_key(|backup| std::cmp::Reverse(backup.label.number));
        backups.iter().try_for_each(|backup| self.storage.delete(&backup.name(), control))?;
        Ok(backups)
    }
}

fn is_whole(listing: &Listing, backup: &Backup, damaged: &HashSet<String>) -> bool {
    listing.chain(backup).is_ok_and(|chain| chain.iter().all(|link| !damaged.contains(&link.name())))
}

/// What happens to a history. Each list is newest first.
struct Plan<'a> {
    kept: Vec<&'a Backup>,
    /// Those, and all that they need.
    needed: Vec<&'a Backup>,
    removed: Vec<&'a Backup>,
}

impl<'a> Plan<'a> {
    /// A broken backup stays as long as it would if it were whole, and keeps no whole one from staying.
    fn of(listing: &'a Listing, history: &History<'a>, keep: Keep, damaged: &HashSet<String>) -> Self {
        let all = Vec::from_iter(history.backups.iter().copied().rev());
        let whole = Vec::from_iter(all.iter().copied().filter(|backup| is_whole(listing, backup, damaged)));
        let (mut kept, mut needed) = (Vec::<&Backup>::new(), HashSet::new());
        for chosen in [keep.choose(&whole), keep.choose(&all)].concat() {
            // Of two editions, the one stays that a later backup needs.
            let is_needed = |twin: &&&Backup| twin.is_twin_of(chosen) && needed.contains(&twin.name());
            let backup = *whole.iter().find(is_needed).unwrap_or(&chosen);
            if !kept.iter().any(|other| other.is_twin_of(backup)) {
                needed.extend(listing.ancestry(backup).map(Backup::name));
                kept.push(backup);
            }
        }
        kept.sort_by_key(|backup| all.iter().position(|other| other == backup));
        let (needed, removed) = all.into_iter().partition(|backup| needed.contains(&backup.name()));
        Self { kept, needed, removed }
    }
}
