//! `captured/`: everything that was read from sessions, and the lock under which it changes.
//!
//! ```text
//! threads/NAME/000001/   revisions, which are handoff packages
//! tasks.json             the latest revision of each task
//! forgotten.json         hashes of the sessions and texts that the user has had erased
//! shared.json            which revision of each task a sync has last sent or taken
//! history.sqlite         decisions, objectives and turns, as a store
//! sessions/ID.json       what is known of each recent session
//! bookmarks/ID.json      where the reading of a session ended
//! launches/ID.json       agents that `switch` started
//! redacted-2             all of this has passed the second edition of the redaction rules
//! ```

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::forgotten::Forgotten;
use crate::format::{ContainerWriter, identity};
use crate::io::{Staging, entries, files, folder_of};
use crate::platform::Access;
use crate::projects::consent;
use crate::projects::consent::Consent;
use crate::workspace::{CAPTURED, Project};
use crate::{At, Control, Reason, Result, limits, platform};

/// A new name makes every project redact its captures again, so change it when the rules find more.
pub(super) const REDACTION_MARK: &str = "redacted-2";
/// Where the last failure of a hook is kept for `doctor`.
pub(crate) const LAST_FAILURE: &str = "hook-failure.txt";

/// `None` if the file is missing or unreadable. Each such file can be made again.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&files::read_text(path, limits::MANIFEST_BYTES, Reason::Io).ok()?).ok()
}

/// The files of a folder in `captured/`, last written first.
pub(super) fn newest_in(project: &Project, folder: &str) -> Result<Vec<PathBuf>> {
    let mut paths = entries(&project.captured(folder)?)?;
    paths.sort_by_cached_key(|path| Reverse(fs::symlink_metadata(path).and_then(|file| file.modified()).ok()));
    Ok(paths)
}

/// Waits for any other change to the project's captures.
pub(crate) fn lock(project: &Project, control: &Control) -> Result<Staging> {
    project.make_home()?;
    Staging::acquire(&project.in_home(CAPTURED)?, control)
}

/// The path of a name in `captured/`, whose folder now exists.
fn create_parent(project: &Project, name: &str) -> Result<PathBuf> {
    let (path, mark) = (project.captured(name)?, project.captured(REDACTION_MARK)?);
    let is_first = !folder_of(&mark).exists();
    fs::create_dir_all(folder_of(&path)).at(&path)?;
    if is_first {
        fs::write(&mark, "").and_then(|()| Access::OWNER_ONLY.restrict(&mark)).at(&mark)?;
    }
    Ok(path)
}

/// Replaces a file in one step. With `durable` it is synced first.
pub(crate) fn write(project: &Project, lock: &Staging, name: &str, bytes: &[u8], durable: bool) -> Result<PathBuf> {
    let (path, scratch) = (create_parent(project, name)?, lock.scratch("file"));
    let replace = || {
        if durable { files::write_synced(&scratch, bytes) } else { fs::write(&scratch, bytes) }?;
        Access::OWNER_ONLY.restrict(&scratch)?;
        platform::rename(&scratch, &path)
    };
    replace().at(&path).map(|()| path)
}

/// Removes a file or folder in one step, so that a kill leaves no half of it under its name.
pub(crate) fn discard(lock: &Staging, path: &Path) -> Result<()> {
    platform::rename(path, &lock.scratch(&format!("old-{}", identity::random_id()))).at(path)
}

/// Holds the lock and the user's consent, without which nothing is captured.
pub(crate) struct CaptureWriter<'a> {
    pub(crate) project: &'a Project,
    pub(crate) consent: Consent,
    pub(crate) control: &'a Control,
    pub(crate) forgotten: Forgotten,
    pub(crate) staging: Staging,
}

impl<'a> CaptureWriter<'a> {
    /// Consent is checked again under the lock, which withdrawing takes too.
    pub(crate) fn open(project: &'a Project, control: &'a Control) -> Result<Self> {
        consent::require(project)?;
        let staging = lock(project, control)?;
        consent::follow_move(project, control)?;
        Ok(Self {
            project,
            consent: consent::require(project)?,
            control,
            forgotten: Forgotten::read(project)?,
            staging,
        })
    }

    /// An empty folder in which to build a revision.
    pub(crate) fn draft(&self) -> Result<ContainerWriter> {
        self.staging.clear().at(self.staging.target())?;
        ContainerWriter::folder(&self.staging.output())
    }

    pub(crate) fn create_parent(&self, name: &str) -> Result<PathBuf> {
        create_parent(self.project, name)
    }

    /// Moves the folder that was built at [`CaptureWriter::draft`] to a new name.
    pub(crate) fn publish(&self, name: &str) -> Result<PathBuf> {
        let path = self.create_parent(name)?;
        self.control.check()?;
        self.staging.create_at(&path, Access::OWNER_ONLY).at(&path).map(|()| path)
    }

    pub(crate) fn write(&self, name: &str, bytes: &[u8], durable: bool) -> Result<PathBuf> {
        write(self.project, &self.staging, name, bytes, durable)
    }

    pub(crate) fn write_json(&self, name: &str, value: &impl Serialize, durable: bool) -> Result<PathBuf> {
        self.write(name, &serde_json::to_vec(value).map_err(std::io::Error::other).at(Path::new(name))?, durable)
    }

    pub(crate) fn discard(&self, path: &Path) -> Result<()> {
        discard(&self.staging, path)
    }

    pub(super) fn keep_newest(&self, folder: &str, count: usize) -> Result<()> {
        if entries(&self.project.captured(folder)?)?.len() <= count {
            return Ok(());
        }
        newest_in(self.project, folder)?.iter().skip(count).try_for_each(|path| self.discard(path))
    }
}
