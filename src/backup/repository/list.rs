//! `backup list`: the backups of each store, by their names alone.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Repository;
use super::listing::History;
use super::name::Backup;
use super::reader::Reader;
use super::state::LocalState;
use crate::error::unless_refused;
use crate::io::Storage;
use crate::sealing::Trust;
use crate::{Control, Result};

/// Options of [`list`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ListOptions {
    /// Only the store whose id starts so.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub store: Option<String>,
    /// With a key that opens them, several stores are shown with their file names.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
    /// As in [`CreateOptions`](super::CreateOptions).
    #[cfg_attr(feature = "cli", arg(skip))]
    pub state: Option<PathBuf>,
}

/// What a repository holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ListReport {
    /// Each store with its backups.
    pub stores: Vec<StoreEntry>,
}

/// A store, with the backups of those that it was restored from and has taken over from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoreEntry {
    /// Its id in the repository.
    pub store: String,
    /// Its path or file name, if that is known.
    pub name: Option<String>,
    /// Oldest first.
    pub backups: Vec<BackupEntry>,
}

/// One backup.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BackupEntry {
    /// The start of its file's SHA-256.
    pub id: String,
    /// When it was made, in UTC.
    pub time: String,
    /// The id of its store.
    pub store: String,
    /// The backup that it is a delta from. A base has none.
    pub parent: Option<String>,
    /// Its file in the repository.
    pub file: String,
    /// The size of that.
    pub bytes: u64,
    /// Whether that is encrypted.
    pub encrypted: bool,
    /// Whether it holds what a restore has overwritten. Such a backup is restored only by its id.
    pub replaced: bool,
    /// Whether all that it needs is there, and for [`check`](super::check()) also sound.
    pub restorable: bool,
}

impl BackupEntry {
    pub(super) fn of(backup: &Backup, restorable: bool) -> Self {
        let label = backup.label.clone();
        Self {
            id: backup.id.clone(),
            time: label.time.to_string(),
            store: label.store,
            parent: label.parent,
            file: backup.name(),
            bytes: backup.size,
            encrypted: backup.is_encrypted,
            replaced: label.replaced,
            restorable,
        }
    }
}

impl StoreEntry {
    pub(super) fn of(history: &History<'_>, name: Option<String>, is_restorable: impl Fn(&Backup) -> bool) -> Self {
        let backups = history.backups.iter().map(|backup| BackupEntry::of(backup, is_restorable(backup))).collect();
        Self { store: history.store().to_owned(), name, backups }
    }
}

/// Lists the backups in the repository at `repo`. It needs no key, and verifies nothing.
pub fn list(repo: impl AsRef<Path>, options: &ListOptions, control: &Control) -> Result<ListReport> {
    let repository = Repository::open(Storage::at(repo.as_ref())?, control)?;
    let heads = LocalState::of(options.state.as_deref(), &repository.storage).heads();
    let histories = repository
        .listing
        .histories_of(options.store.as_deref())
        .map_err(|finding| finding.in_file(repository.path()))?;
    let reader = Reader::new(&repository, &options.trust, control)?;
    let mut stores = Vec::new();
    for history in &histories {
        let mut name =
            heads.iter().find(|head| head.backup.label.store == history.store()).map(|head| head.owner.path.clone());
        let can_open = |backup: &&&Backup| !backup.is_encrypted || !options.trust.identities.is_empty();
        let of_store = history.backups.iter().filter(|backup| backup.label.store == history.store());
        if let Some(smallest) =
            of_store.filter(can_open).min_by_key(|backup| backup.size).filter(|_| name.is_none() && histories.len() > 1)
        {
            name = unless_refused(reader.open(smallest))?.map(|link| link.about.name);
        }
        stores.push(StoreEntry::of(history, name, |backup| repository.listing.chain(backup).is_ok()));
    }
    Ok(ListReport { stores })
}
