//! Keeps the log of a served store away from a file that is moved into that store's place.
//!
//! SQLite finds a log by its name, and would replay it into the new file. So a server notes in `DB-served` which
//! files belong together, and keeps that note locked. Whoever opens the store looks at the note first. The server
//! still has the old files open once their names are gone, and moves the old log into the old store.

use std::fs::{self, TryLockError};
use std::path::Path;

use crate::io::{Staging, files, with_suffix};
use crate::platform::FileId;
use crate::{At, Control, Reason, Result};

pub(crate) const NOTE: &str = "-served";

/// Which files have the names of a store, its log and the log's index: a line for each.
#[derive(PartialEq, Eq)]
pub(crate) struct Files(String);

const SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

fn describe(path: &Path) -> String {
    FileId::at(path).map_or_else(|_| "none".into(), |file| file.to_string())
}

impl Files {
    #[cfg(feature = "server")]
    pub(crate) fn at(db: &Path) -> Self {
        Self(SUFFIXES.map(|suffix| describe(&with_suffix(db, suffix)) + "\n").concat())
    }

    fn noted(db: &Path) -> Option<Self> {
        files::read_text(&with_suffix(db, NOTE), 1 << 10, Reason::Io).ok().map(Self)
    }

    /// Whether another file has the store's name now.
    pub(super) fn is_replaced(&self, db: &Path) -> bool {
        db.exists() && self.0.lines().next() != Some(&describe(db))
    }

    /// Removes the log and its index, unless they are the new store's already.
    pub(super) fn remove_log(&self, db: &Path, _turn: &Staging) -> Result<()> {
        for (suffix, noted) in SUFFIXES.iter().zip(self.0.lines()).skip(1) {
            let path = with_suffix(db, suffix);
            if describe(&path) == noted {
                files::if_present(fs::remove_file(&path)).at(&path)?;
            }
        }
        Ok(())
    }

    /// Writes the note, unless another server has, and locks it until the file is closed.
    #[cfg(feature = "server")]
    pub(crate) fn note(&self, db: &Path, _turn: &Staging) -> Result<fs::File> {
        use std::io::Write;

        let path = with_suffix(db, NOTE);
        if Self::noted(db).as_ref() != Some(self) {
            files::if_present(fs::remove_file(&path)).at(&path)?;
            fs::File::create_new(&path).and_then(|mut note| note.write_all(self.0.as_bytes())).at(&path)?;
        }
        let note = files::open_regular(&path).at(&path)?;
        note.lock_shared().at(&path).map(|()| note)
    }
}

/// The lock under which the note is changed, or a log removed.
pub(super) fn lock(db: &Path, control: &Control) -> Result<Staging> {
    Staging::acquire(&with_suffix(db, NOTE), control)
}

/// A killed server's note is ignored: its files may have been copied since, and their inode numbers reused.
pub(super) fn has_live_note(db: &Path) -> bool {
    files::open_regular(&with_suffix(db, NOTE))
        .is_ok_and(|note| matches!(note.try_lock(), Err(TryLockError::WouldBlock)))
}

/// Removes the log at the real path `db` if it is that of a served store which has been replaced.
pub(super) fn remove_orphaned_log(db: &Path, control: &Control) -> Result<()> {
    let outdated = || Files::noted(db).filter(|noted| noted.is_replaced(db) && has_live_note(db));
    if outdated().is_none() {
        return Ok(());
    }
    let turn = lock(db, control)?;
    let Some(noted) = outdated() else { return Ok(()) };
    noted.remove_log(db, &turn)?;
    fs::remove_file(with_suffix(db, NOTE)).at(db)
}
