//! Mem0's databases in an archive. SQLite needs them as files, so they are copied into a private folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::io::{files, folder_of};
use crate::migration::read::{Tree, Wanted, tree};
use crate::{At, Control, Result, platform};

pub(super) struct Unpacked {
    pub(super) archive: PathBuf,
    /// A real path.
    pub(super) folder: PathBuf,
    _temporary: TempDir,
}

fn is_wanted(name: &str) -> bool {
    let name = name.trim_end_matches("-wal").trim_end_matches("-journal");
    ["history.db", "memory.db", "vector_store.db", "chroma.sqlite3", "storage.sqlite", "meta.json"].contains(&name)
}

impl Unpacked {
    /// `None` if `archive` is none, or has no such files.
    pub(super) fn of(archive: &Path, control: &Control) -> Result<Option<Self>> {
        let wanted = Wanted { file: is_wanted, folder: |_| true };
        let tree = if tree::is_archive(archive) { Tree::open(archive, wanted, control)? } else { None };
        let Some(tree) = tree.filter(|tree| !tree.is_empty()) else { return Ok(None) };
        let temporary = files::private_folder()?;
        let folder = platform::real_path(temporary.path()).at(temporary.path())?;
        for name in tree.names() {
            let name = name?;
            let copy = folder.join(&name);
            let mut file = fs::create_dir_all(folder_of(&copy)).and_then(|()| File::create_new(&copy)).at(&copy)?;
            tree.file(&name)?.copy_to(&mut file)?;
            control.check()?;
        }
        Ok(Some(Self { archive: archive.to_owned(), folder, _temporary: temporary }))
    }
}
