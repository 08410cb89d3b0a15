//! Telling files apart, and making, opening and reading them.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::fs::OFlags;

use crate::platform::FileId;

impl FileId {
    /// Does not open the file: closing it again would drop SQLite's locks on it.
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(Self::from_metadata)
    }

    pub(crate) fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::from_metadata)
    }

    fn from_metadata(file: Metadata) -> Self {
        Self { device: file.dev(), number: file.ino() }
    }
}

/// When a file last changed in any way, which no program can set, and its number on its device.
pub(crate) fn last_change(file: &Metadata) -> (Duration, u64) {
    let (seconds, nanoseconds) = (file.ctime().try_into().unwrap_or(0), file.ctime_nsec().try_into().unwrap_or(0));
    (Duration::new(seconds, nanoseconds), file.ino())
}

/// Opens a file without following a final link or waiting on a pipe.
pub(crate) fn open_no_follow(path: &Path) -> io::Result<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    File::options().read(true).custom_flags(flags.bits().cast_signed()).open(path)
}

/// Whether this is a file on a disk, and no pipe or terminal.
pub(crate) fn is_regular(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.is_file())
}

/// Reads at an offset, so that threads can share a file.
pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// Standard input or output as a file, without the buffering that is meant for text.
pub(crate) fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// Waits at most `timeout` for a pipe to have bytes, or room for them.
pub(crate) fn is_ready(pipe: &File, to_write: bool, timeout: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};

    let mut wanted = [PollFd::new(pipe, if to_write { PollFlags::OUT } else { PollFlags::IN })];
    // Any other error is left for the read or the write to report.
    !matches!(poll(&mut wanted, timeout.try_into().ok().as_ref()), Ok(0) | Err(rustix::io::Errno::INTR))
}

/// False if this system makes none. rustix lacks the call on macOS, and the command is everywhere.
pub(crate) fn make_pipe(path: &Path) -> bool {
    Command::new("mkfifo").arg("--").arg(path).output().is_ok_and(|done| done.status.success())
}

/// False if this file system has no links.
pub(crate) fn make_link(target: &Path, path: &Path) -> io::Result<bool> {
    match std::os::unix::fs::symlink(target, path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) => Ok(false),
        made => made.map(|()| true),
    }
}
