//! Keeps what a verb reads or writes away from the store's own files.

use std::path::{Path, PathBuf};

use super::attachments;
use crate::format::Confinement;
use crate::io::{folder_of, publish};
use crate::{Error, Reason, Result, workspace};

/// Where the references of a store may lead. Its own files are out of bounds: besides what they
/// would give away, closing one of them drops every lock that SQLite holds on it in this process.
pub(crate) fn confinement(db: &Path, allow_paths: &[PathBuf]) -> Result<Confinement> {
    let db = publish::resolve(db)?;
    let folder = folder_of(&db);
    let private = workspace::private_paths(folder);
    Ok(Confinement::new(folder, allow_paths)?.without(super::own_files(&db).into_iter().chain(private)))
}

/// Refuses an output that is, contains or is inside one of the store's files. Both paths come from [`publish::resolve`].
pub(crate) fn check_not_store_file(db: &Path, target: &Path) -> Result<()> {
    let overlaps = |own: &Path| own.starts_with(target) || target.starts_with(own);
    if super::own_files(db).iter().any(|file| overlaps(file)) || overlaps(&attachments::folder(db)) {
        let message = "the output would replace the store or one of its files";
        return Err(Error::refuse(Reason::OutputIsInput, target, message));
    }
    Ok(())
}
