//! Everything that differs between operating systems: access modes, swaps and syncs.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;
use std::time::Duration;

/// Who may read something. Outputs inherit it from their sources.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) struct Access {
    /// The read bits of the group and of others.
    readers: u32,
    /// The group that the group bit speaks of.
    group: Option<u32>,
}

const EVERYONE: u32 = 0o044;

impl Access {
    pub(crate) const OWNER_ONLY: Self = Self { readers: 0, group: None };

    /// Who may read a file or folder, counting the folders on the way to it. A pipe has none.
    pub(crate) fn to(path: &Path) -> io::Result<Self> {
        let real = fs::canonicalize(path).unwrap_or_default();
        let folders = real.ancestors().skip(1).filter_map(|folder| fs::metadata(folder).ok());
        Ok(folders.fold(Self::of(&fs::metadata(path)?), |access, folder| access.and(Self::of(&folder))))
    }

    /// Only those who may read both.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self.readers, other.readers) {
            (EVERYONE, _) => return other,
            (_, EVERYONE) => return self,
            _ => {}
        }
        let group = self.group.filter(|_| self.group == other.group);
        Self { readers: self.readers & other.readers, group }
    }
}

/// Renames without replacing, where the file system cannot do so in one step.
fn rename_new_in_steps(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists && !to.try_exists()? => fs::rename(from, to),
        linked => linked,
    }
}

pub(crate) use system::*;

#[cfg(unix)]
mod system {
    use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};

    use rustix::fs::OFlags;

    use super::*;

    impl Access {
        pub(crate) fn of(metadata: &Metadata) -> Self {
            // The way into a folder is its search bit.
            let readers = if metadata.is_dir() { metadata.mode() << 2 } else { metadata.mode() };
            Self { readers: readers & EVERYONE, group: Some(metadata.gid()) }
        }

        /// Takes from a file or folder whatever it grants beyond this access.
        pub(crate) fn restrict(self, path: &Path) -> io::Result<()> {
            let metadata = fs::metadata(path)?;
            let mut readers = self.readers;
            if self.group != Some(metadata.gid()) && readers != EVERYONE {
                readers = 0;
            }
            let allowed = 0o7700 | readers | readers >> 1 | readers >> 2;
            match metadata.mode() & 0o7777 {
                mode if mode & allowed == mode => Ok(()),
                mode => match fs::set_permissions(path, fs::Permissions::from_mode(mode & allowed)) {
                    // FAT and its kin have no modes to set.
                    Err(error)
                        if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) =>
                    {
                        Ok(())
                    }
                    result => result,
                },
            }
        }
    }

    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().mode(0o700).create(path)
    }

    /// Whether another user could have planted this folder. Network and FAT mounts map owners,
    /// so the owner only counts where strangers can write beside it.
    pub(crate) fn may_be_planted(folder: &Metadata, parent: &Metadata) -> bool {
        let shared = parent.mode() & 0o1002 == 0o1002;
        shared && folder.uid() != rustix::process::geteuid().as_raw()
    }

    pub(crate) fn is_executable(path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    }

    pub(crate) fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
        (a.dev(), a.ino()) == (b.dev(), b.ino())
    }

    /// When a file last changed in any way, which no program can set, and its number on its device.
    pub(crate) fn last_change(file: &Metadata) -> (std::time::Duration, u64) {
        let (seconds, nanoseconds) = (file.ctime().try_into().unwrap_or(0), file.ctime_nsec().try_into().unwrap_or(0));
        (std::time::Duration::new(seconds, nanoseconds), file.ino())
    }

    /// Opens a file without following a final link or waiting on a pipe.
    pub(crate) fn open_no_follow(path: &Path) -> io::Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
        File::options().read(true).custom_flags(flags.bits().cast_signed()).open(path)
    }

    /// Reads at an offset, so that threads can share a file.
    pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.read_at(buffer, offset)
    }

    /// Standard input or output as a file, without the buffering that is meant for text.
    pub(crate) fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
        Ok(stream.as_fd().try_clone_to_owned()?.into())
    }

    /// Waits at most `patience` for a pipe to have bytes, or room for them.
    pub(crate) fn is_ready(pipe: &File, to_write: bool, patience: Duration) -> bool {
        use rustix::event::{PollFd, PollFlags, poll};

        let mut wanted = [PollFd::new(pipe, if to_write { PollFlags::OUT } else { PollFlags::IN })];
        // Any other error is left for the read or the write to report.
        !matches!(poll(&mut wanted, patience.try_into().ok().as_ref()), Ok(0) | Err(rustix::io::Errno::INTR))
    }

    pub(crate) fn sync_dir(path: &Path) -> io::Result<()> {
        match File::open(path)?.sync_all() {
            // Some network file systems cannot sync a folder.
            Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
            result => result,
        }
    }

    /// Renames with flags. `Ok(false)` means that this file system does not know them.
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    fn rename_with(from: &Path, to: &Path, exchange: bool) -> io::Result<bool> {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        use rustix::io::Errno;

        let flags = if exchange { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, from, CWD, to, flags) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
    fn rename_with(_: &Path, _: &Path, _: bool) -> io::Result<bool> {
        Ok(false)
    }

    /// Swaps two paths in one step. `Ok(false)` means that this file system cannot.
    pub(crate) fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
        rename_with(a, b, true)
    }

    /// Renames a file, and fails if the new name is taken.
    pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
        if rename_with(from, to, false)? { Ok(()) } else { rename_new_in_steps(from, to) }
    }
}

#[cfg(not(unix))]
mod system {
    use super::*;

    // New files inherit the access list of their folder.
    impl Access {
        pub(crate) fn of(_: &Metadata) -> Self {
            Self::OWNER_ONLY
        }

        pub(crate) fn restrict(self, _: &Path) -> io::Result<()> {
            Ok(())
        }
    }

    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    pub(crate) fn may_be_planted(_: &Metadata, _: &Metadata) -> bool {
        false
    }

    pub(crate) fn is_executable(path: &Path) -> bool {
        path.is_file()
    }

    pub(crate) fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
        a.created().is_ok_and(|time| b.created().is_ok_and(|other| time == other)) && a.len() == b.len()
    }

    pub(crate) fn last_change(file: &Metadata) -> (std::time::Duration, u64) {
        (file.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).unwrap_or_default(), 0)
    }

    pub(crate) fn open_no_follow(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_read(file, buffer, offset)
    }

    pub(crate) fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
        Ok(stream.as_handle().try_clone_to_owned()?.into())
    }

    pub(crate) fn is_ready(_: &File, _: bool, _: Duration) -> bool {
        true
    }

    pub(crate) fn sync_dir(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn exchange(_: &Path, _: &Path) -> io::Result<bool> {
        Ok(false)
    }

    pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
        rename_new_in_steps(from, to)
    }
}

/// Asks the system to start writing a range out, so that the final sync has little left to do.
#[cfg(target_os = "linux")]
pub(crate) fn start_writeback(file: &File, offset: u64, length: u64) {
    // Only a hint: the sync that follows reports any failure.
    let _ = rustix::fs::fadvise(file, offset, std::num::NonZeroU64::new(length), rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn start_writeback(_: &File, _: u64, _: u64) {}

/// Lets other threads go before this one and those that it starts. It cannot be undone.
#[cfg(feature = "server")]
pub(crate) fn lower_thread_priority() {
    // Only on Linux does a thread have a priority of its own. Failing costs nothing but latency.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

/// Asks for room for `wanted` open files, and returns how many there is room for.
#[cfg(feature = "server")]
pub(crate) fn allow_open_files(wanted: u64) -> u64 {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        if let Some(current) = current.filter(|&current| current < wanted) {
            let raised = wanted.min(maximum.unwrap_or(wanted));
            return setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).map_or(current, |()| raised);
        }
    }
    wanted
}

/// A handle for syncing a database that SQLite has open. Closing any handle of a file drops all of the
/// process's locks on it, so there is one for each file, which stays open until the file is deleted.
///
/// Only on Linux, where a failed write is reported to every handle, and so also to SQLite's.
#[cfg(target_os = "linux")]
pub(crate) fn lasting_handle(path: &Path) -> Option<std::sync::Arc<File>> {
    use std::os::unix::fs::MetadataExt;
    use std::sync::Arc;

    const MOST: usize = 16;
    static OPEN: parking_lot::Mutex<Vec<Arc<File>>> = parking_lot::Mutex::new(Vec::new());
    let (mut open, wanted) = (OPEN.lock(), path.metadata().ok()?);
    open.retain(|file| !file.metadata().is_ok_and(|file| file.nlink() == 0));
    let is_it = |file: &&Arc<File>| file.metadata().is_ok_and(|file| is_same_file(&file, &wanted));
    if !open.iter().any(|file| is_it(&file)) && open.len() < MOST {
        open.push(Arc::new(File::open(path).ok()?));
    }
    open.iter().find(is_it).cloned()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn lasting_handle(_: &Path) -> Option<std::sync::Arc<File>> {
    None
}
