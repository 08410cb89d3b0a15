//! File modes and owners.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::platform::access::{Access, EVERYONE};

impl Access {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        // Reading what is in a folder takes its execute bit.
        let readers = if metadata.is_dir() { metadata.mode() << 2 } else { metadata.mode() };
        Self { readers: readers & EVERYONE, group: Some(metadata.gid()) }
    }

    /// Removes the permissions that a file or folder grants beyond this access.
    pub(crate) fn restrict(self, path: &Path) -> io::Result<()> {
        let metadata = fs::metadata(path)?;
        let mut readers = self.readers;
        if self.group != Some(metadata.gid()) && readers != EVERYONE {
            readers = 0;
        }
        let allowed = 0o7700 | readers | readers >> 1 | readers >> 2;
        let mode = metadata.mode() & 0o7777;
        if mode & allowed == mode {
            return Ok(());
        }
        match fs::set_permissions(path, fs::Permissions::from_mode(mode & allowed)) {
            // File systems such as FAT have no modes to set.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => Ok(()),
            result => result,
        }
    }
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)
}

/// Whether another user could have planted this folder. Network and FAT mounts map owners,
/// so the owner only counts where other users can write beside it.
pub(crate) fn may_be_planted(folder: &Metadata, parent: &Metadata) -> bool {
    let shared = parent.mode() & 0o1002 == 0o1002;
    shared && folder.uid() != rustix::process::geteuid().as_raw()
}

/// Whether this user must not create files beside the real path `file`, because its owner could not write them.
/// SQLite gives its files the store's mode, and as root also its owner.
pub(crate) fn is_guest(file: &Path) -> bool {
    use rustix::fs::{Access, AtFlags, CWD, accessat};

    let user = rustix::process::geteuid();
    let is_owner = user.is_root() || fs::metadata(file).is_ok_and(|file| file.uid() == user.as_raw());
    let can_write = |path: &Path| accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS).is_ok();
    !(is_owner && can_write(file) && file.parent().is_some_and(can_write))
}

/// Gives files the group of `model`, if that is shared with its group. Only a member who owns them can.
pub(crate) fn copy_group(model: &Path, files: &[PathBuf]) {
    let Some(group) = fs::metadata(model).ok().filter(|model| model.mode() & 0o060 != 0).map(|model| model.gid())
    else {
        return;
    };
    for file in files.iter().filter(|file| fs::symlink_metadata(file).is_ok_and(|file| file.gid() != group)) {
        let _ = std::os::unix::fs::lchown(file, None, Some(group));
    }
}

pub(crate) fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}
