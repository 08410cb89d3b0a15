//! Backups with a history, in a folder or a bucket. Each is a package, or a delta from the backup before it.
//!
//! ```
//! use hotmem::repository::{self, CreateOptions, RestoreOptions};
//! use hotmem::{Content, Control, NewMemory};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [brain, repo, state, restored] = ["brain.db", "repo", "state", "restored.db"].map(|name| folder.path().join(name));
//! let control = Control::default();
//! let learn = |fact: &str| hotmem::add(&brain, &NewMemory::new("billing", Content::Fact(fact.into())), &control);
//! let options = CreateOptions { state: Some(state), ..Default::default() };
//! learn("Refunds take five days.")?;
//! let first = repository::create(&brain, &repo, &options, &control)?;
//! learn("Invoices go out on Mondays.")?;
//! assert_eq!(repository::create(&brain, &repo, &options, &control)?.added, 1);
//!
//! let options = RestoreOptions { at: Some(first.backup.id), ..Default::default() };
//! assert_eq!(repository::restore(&repo, &restored, &options, &control)?.restored, 1);
//! # Ok(())
//! # }
//! ```

mod attachments;
mod chain;
mod change_file;
mod check;
mod create;
mod exact;
mod keep;
pub(crate) mod keys;
mod list;
mod listing;
mod name;
mod overlay;
mod prune;
mod reader;
mod restore;
mod rewrite;
mod state;
mod writer;

use std::path::Path;

pub(crate) use self::chain::Chain;
pub(crate) use self::change_file::ChangeFile;
pub use self::check::{CheckOptions, CheckReport, check};
pub use self::create::{CreateOptions, CreateReport, create};
pub use self::keep::Keep;
use self::keys::{SETTINGS, Settings};
pub use self::list::{BackupEntry, ListOptions, ListReport, StoreEntry, list};
use self::listing::Listing;
pub use self::prune::{PruneOptions, PruneReport, prune};
use self::reader::Reader;
pub use self::restore::{RestoreOptions, RestoreReport, restore};
use crate::io::{Storage, storage};
use crate::sealing::Trust;
use crate::{Control, Error, Reason, Result};

/// A repository as it was when it was listed.
struct Repository {
    storage: Storage,
    /// `None` if it is new, or has lost them.
    settings: Option<Settings>,
    listing: Listing,
}

impl Repository {
    /// There may be nothing there yet.
    fn read(storage: Storage, control: &Control) -> Result<Self> {
        let listing = Listing::of(storage.list(control)?);
        Ok(Self { settings: Settings::read(&storage, control)?, storage, listing })
    }

    fn open(storage: Storage, control: &Control) -> Result<Self> {
        let repository = Self::read(storage, control)?;
        if repository.is_new() {
            return Err(Error::refuse(Reason::NotARepository, repository.path(), "there is no repository here"));
        }
        Ok(repository)
    }

    fn is_new(&self) -> bool {
        self.settings.is_none() && self.listing.backups.is_empty()
    }

    fn path(&self) -> &Path {
        self.storage.location()
    }

    fn list_again(&mut self, control: &Control) -> Result<()> {
        self.listing = Listing::of(self.storage.list(control)?);
        Ok(())
    }
}

/// Whether a folder on this machine is a repository.
pub(crate) fn is_in(folder: &Path) -> bool {
    folder.join(SETTINGS).is_file()
}

/// The repository that `path` names, as `REPO` or `REPO@WHEN`, if that is on this machine.
pub(crate) fn split_local(path: &Path) -> Option<(&Path, Option<&str>)> {
    if path.exists() {
        return is_in(path).then_some((path, None));
    }
    let (folder, at) = path.to_str()?.rsplit_once('@')?;
    is_in(Path::new(folder)).then_some((Path::new(folder), Some(at)))
}

/// The backup that `path` names, if it names a repository.
pub(crate) fn open_named(path: &Path, trust: &Trust, control: &Control) -> Result<Option<Chain>> {
    let url = path.to_str().filter(|_| trust.buckets && storage::is_bucket(path));
    let (location, at) = match url.map(|url| url.rsplit_once('@').filter(|(_, at)| !at.contains('/'))) {
        Some(Some((url, at))) => (Path::new(url), Some(at)),
        Some(None) => (path, None),
        None if let Some(named) = split_local(path) => named,
        None => return Ok(None),
    };
    let storage = Storage::at(location)?;
    if storage.is_bucket() && storage.open(SETTINGS, control)?.is_none() {
        return Ok(None);
    }
    let repository = Repository::open(storage, control)?;
    let (history, backup) = repository.listing.select(None, at).map_err(|finding| finding.in_file(location))?;
    Reader::new(&repository, trust, control)?.chain(&history, backup).map(Some)
}
