//! Builds an output beside its path, and moves it in with one rename.
//!
//! Each target has one private staging folder with a lock in it. So two runs on a target take
//! turns, and whoever gets the lock may clear what a killed run left.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::{check_local_path, folder_of, if_present};
use crate::platform::{Access, FileId};
use crate::{At, Control, Error, Phase, Reason, Result, platform};

const ENDING: &str = ".hotmem-tmp";
const LOCK: &str = "lock";
const NEW: &str = "new";
/// Where the old output waits during a swap that takes two renames.
const OLD: &str = "old";

/// The absolute path that writing to `path` would change, after every link. An address is refused.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    check_local_path(path)?;
    let mut wanted = std::path::absolute(path).at(path)?;
    let mut missing = Vec::new();
    let mut links = 0..MOST_LINKS;
    loop {
        let error = match platform::real_path(&wanted) {
            // Windows calls a path through a file missing, as if it could be made.
            Ok(real) if !missing.is_empty() && !real.is_dir() => {
                return Err(io::Error::from(ErrorKind::NotADirectory)).at(path);
            }
            Ok(real) => return Ok(missing.iter().rev().fold(real, |path, name| path.join(name))),
            Err(error) => error,
        };
        match (fs::read_link(&wanted), wanted.file_name()) {
            (Ok(link), _) if links.next().is_some() => wanted = folder_of(&wanted).join(link),
            (Err(_), Some(name)) if error.kind() == ErrorKind::NotFound => {
                missing.push(name.to_owned());
                wanted.pop();
            }
            _ => return Err(error).at(path),
        }
    }
}

/// The exclusive right to change one target. Dropping it publishes nothing and leaves nothing.
pub(crate) struct Staging {
    target: PathBuf,
    folder: PathBuf,
    /// `None` only while it is dropped.
    lock: Option<File>,
}

impl Staging {
    /// `target` comes from [`resolve`]. Waits while another run holds it.
    pub(crate) fn acquire(target: &Path, control: &Control) -> Result<Self> {
        let (Some(name), Some(parent)) = (target.file_name(), target.ancestors().skip(1).find(|path| path.is_dir()))
        else {
            return Err(Error::refuse(Reason::OutputOccupied, target, "the root folder cannot be replaced"));
        };
        let name = name.to_string_lossy();
        let folder = match name.len() {
            ..200 => parent.join(format!(".{name}{ENDING}")),
            _ => parent.join(format!(".{:x}{ENDING}", xxhash_rust::xxh3::xxh3_128(name.as_bytes()))),
        };
        let lock = loop {
            match try_lock(&folder) {
                Ok(Some(lock)) => break lock,
                Ok(None) => control.begin(Phase::Waiting, 0),
                Err(error) => {
                    // Fails unless the folder is empty, as it is if we have just made it.
                    let _ = fs::remove_dir(&folder);
                    return Err(error).at(parent);
                }
            }
            control.check()?;
            std::thread::sleep(Duration::from_millis(5));
        };
        let staging = Self { target: target.to_owned(), folder, lock: Some(lock) };
        staging.clear().at(target)?;
        staging.clear_neighbours();
        Ok(staging)
    }

    /// Removes what killed runs left for other targets in this folder. A dated name is never used again, and
    /// what was half built holds memories in plain text.
    fn clear_neighbours(&self) {
        const MOST_ENTRIES: usize = 10_000;
        let entries = fs::read_dir(folder_of(&self.folder)).into_iter().flatten().take(MOST_ENTRIES).flatten();
        let is_staging = |name: &str| name.starts_with('.') && name.ends_with(ENDING);
        for entry in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_staging)) {
            let folder = entry.path();
            if folder == self.folder || !folder.join(LOCK).exists() {
                continue;
            }
            // An old output is put back by the next run on its own target, whose name is not known here.
            if let Ok(Some(lock)) = try_lock(&folder)
                && !folder.join(OLD).exists()
            {
                drop(Self { target: folder.clone(), folder, lock: Some(lock) });
            }
        }
    }

    pub(crate) fn target(&self) -> &Path {
        &self.target
    }

    /// Where to build the output, a file or a folder. Whoever writes a file syncs it.
    pub(crate) fn output(&self) -> PathBuf {
        self.folder.join(NEW)
    }

    /// A private path for working files.
    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        self.folder.join(format!("scratch-{name}"))
    }

    /// Puts the output in place of whatever is at the target. Its readers are at most `access`,
    /// and at most those of what it replaces.
    pub(crate) fn replace(self, access: Access) -> Result<()> {
        let swap = || {
            let old = fs::metadata(&self.target).ok();
            self.restrict_and_sync(old.as_ref().map_or(access, |old| access.and(Access::of(old))))?;
            fs::create_dir_all(folder_of(&self.target))?;
            if !old.is_some_and(|old| old.is_dir()) {
                platform::rename(&self.output(), &self.target)?;
            } else if !platform::exchange(&self.output(), &self.target)? {
                platform::rename(&self.target, &self.folder.join(OLD))?;
                platform::rename(&self.output(), &self.target)?;
            }
            platform::sync_dir(folder_of(&self.target))
        };
        swap().at(&self.target)
    }

    /// Moves the output file in, unless something has appeared at the target.
    pub(crate) fn create(&self, access: Access) -> io::Result<()> {
        self.create_at(&self.target, access)
    }

    /// The same at a path that the target's lock also guards.
    pub(crate) fn create_at(&self, path: &Path, access: Access) -> io::Result<()> {
        self.restrict_and_sync(access)?;
        platform::rename_new(&self.output(), path)?;
        platform::sync_dir(folder_of(path))
    }

    fn restrict_and_sync(&self, access: Access) -> io::Result<()> {
        fn visit(path: &Path, access: Access) -> io::Result<()> {
            access.restrict(path)?;
            if path.is_dir() {
                fs::read_dir(path)?.try_for_each(|entry| visit(&entry?.path(), access))?;
                platform::sync_dir(path)?;
            }
            Ok(())
        }
        visit(&self.output(), access)
    }

    /// Empties the folder, after putting back an old output that was caught in mid-swap.
    pub(crate) fn clear(&self) -> io::Result<()> {
        let old = self.folder.join(OLD);
        if old.try_exists()? && !self.target.try_exists()? {
            platform::rename(&old, &self.target)?;
        }
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if entry.file_name() != LOCK {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed now is cleared by the next run.
        let _ = self.clear();
        let _ = fs::remove_file(self.folder.join(LOCK));
        // On Windows a removed file can stay in its folder until it is closed.
        drop(self.lock.take());
        let _ = fs::remove_dir(&self.folder);
    }
}

/// A file that goes to disk while it grows, so that its sync has little left to do.
pub(crate) struct WritebackFile {
    pub(crate) file: File,
    /// False for a pipe or a working file, which are neither flushed nor synced.
    is_kept: bool,
    /// How far the system has been asked to write the file out, and how much has come since.
    flushed: u64,
    unflushed: u64,
}

impl WritebackFile {
    pub(crate) fn new(mut file: File, is_kept: bool) -> io::Result<Self> {
        let flushed = if is_kept { file.stream_position()? } else { 0 };
        Ok(Self { file, is_kept, flushed, unflushed: 0 })
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        if self.is_kept { platform::sync(&self.file) } else { Ok(()) }
    }
}

impl Write for WritebackFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const STEP: u64 = 4 << 20;
        let count = self.file.write(bytes)?;
        self.unflushed += count as u64;
        if self.is_kept && self.unflushed >= STEP {
            platform::start_writeback(&self.file, self.flushed, self.unflushed);
            self.flushed += std::mem::take(&mut self.unflushed);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `None` means that another run holds the folder, or has just removed it.
fn try_lock(folder: &Path) -> io::Result<Option<File>> {
    match platform::create_private_dir(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let path = folder.join(LOCK);
    let lock = || {
        let metadata = fs::symlink_metadata(folder)?;
        if !metadata.is_dir()
            || path.is_symlink()
            || platform::may_be_planted(&metadata, &fs::metadata(folder_of(folder))?)
        {
            return Err(io::Error::other(format!("{} is in the way and is not ours", folder.display())));
        }
        // Windows locks no file that is open only for appending.
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        match file.try_lock() {
            // The last holder may have removed the file between our open and our lock.
            Ok(()) => Ok((FileId::of(&file)? == FileId::at(&path)?).then_some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    if_present(platform::retry_if_busy(lock)).map(Option::flatten)
}
