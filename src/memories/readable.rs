//! Lets what reads a store read a package too.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::backup::hydrate::{HydrateOptions, hydrate};
use crate::backup::repository;
use crate::io::{files, storage};
use crate::sealing::Trust;
use crate::store::OnConflict;
use crate::{Control, Result, store};

/// A store to list or search. For a package, a backup or a JSONL file it is a private copy, which is deleted with this value.
#[derive(Debug)]
pub struct Readable {
    db: PathBuf,
    _folder: Option<TempDir>,
}

impl Readable {
    /// Anything but a store is verified first, as by [`hydrate`](crate::hydrate()).
    pub fn open(path: impl AsRef<Path>, trust: &Trust, control: &Control) -> Result<Self> {
        let path = path.as_ref();
        let is_pipe = trust.stdin && path == Path::new("-");
        let is_store = || {
            files::has_extension(path, &["db", "sqlite", "sqlite3"]) && path.is_file()
                || path.is_file()
                    && files::read_start(path, store::MAGIC.len() as u64)
                        .is_ok_and(|start| store::MAGIC.starts_with(&start))
        };
        let is_elsewhere =
            is_pipe || trust.buckets && storage::is_bucket(path) || repository::split_local(path).is_some();
        // With signers the restore refuses a store, which cannot be signed.
        if !is_elsewhere && trust.signers.is_none() && (!path.exists() || is_store()) {
            return Ok(Self { db: path.to_owned(), _folder: None });
        }
        let folder = files::private_folder()?;
        let db = folder.path().join("package.db");
        let options =
            HydrateOptions { trust: trust.clone(), on_conflict: OnConflict::Both, ..HydrateOptions::default() };
        hydrate(path, &db, &options, control)?;
        Ok(Self { db, _folder: Some(folder) })
    }
}

impl AsRef<Path> for Readable {
    fn as_ref(&self) -> &Path {
        &self.db
    }
}
