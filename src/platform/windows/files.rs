//! Telling files apart, and making, opening and reading them.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::{FileExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::platform::FileId;

/// Without it, a folder cannot be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

impl FileId {
    /// A handle without any access is in no other handle's way.
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        Self::of(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?)
    }

    pub(crate) fn of(file: &File) -> io::Result<Self> {
        let file = winapi_util::file::information(file)?;
        Ok(Self { device: file.volume_serial_number(), number: file.file_index() })
    }
}

/// A folder's listing has only the time of the last write, and no number.
pub(crate) fn last_change(file: &Metadata) -> (Duration, u64) {
    (file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default(), 0)
}

/// Looks first. The flag that opens a link itself would also open a cloud file's empty placeholder.
pub(crate) fn open_no_follow(path: &Path) -> io::Result<File> {
    if path.is_symlink() { Err(io::Error::other("this is a symbolic link")) } else { File::open(path) }
}

/// A pipe has the metadata of a file, and a console has none.
pub(crate) fn is_regular(file: &File) -> io::Result<bool> {
    Ok(winapi_util::file::typ(file)?.is_disk() && file.metadata()?.is_file())
}

/// Also moves the file's own position.
pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub(crate) fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

/// A pipe cannot be polled, so a wait for one ends only with the second Ctrl-C.
pub(crate) fn is_ready(_: &File, _: bool, _: Duration) -> bool {
    true
}

pub(crate) fn make_pipe(_: &Path) -> bool {
    false
}

/// False without the privilege to make links, which most accounts lack.
pub(crate) fn make_link(target: &Path, path: &Path) -> io::Result<bool> {
    let target = PathBuf::from_iter(target.components());
    let is_folder = path.with_file_name(&target).is_dir();
    let made = if is_folder { symlink_dir(target, path) } else { symlink_file(target, path) };
    Ok(made.is_ok() && path.is_symlink())
}
