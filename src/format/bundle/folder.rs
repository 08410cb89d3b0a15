//! The files of a bundle, on disk or in an archive. In an archive, a path starts with the archive's own.

use std::fs;
use std::path::{Path, PathBuf};

use crate::format::Container;
use crate::io::{Span, files};
use crate::{At, Reason, Result, limits};

pub(super) enum Folder {
    OnDisk,
    InArchive(Container),
}

impl Folder {
    /// What lies directly in a folder, sorted.
    pub(super) fn entries(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = match self {
            Self::OnDisk => files::entries(folder)?,
            Self::InArchive(archive) => {
                let all = archive.members().into_iter().flatten().map(|(name, _)| archive.path().join(name));
                all.filter_map(|path| Some(folder.join(path.strip_prefix(folder).ok()?.iter().next()?))).collect()
            }
        };
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// For an entry that is there.
    pub(super) fn is_folder(&self, path: &Path) -> bool {
        match self {
            Self::OnDisk => !path.is_symlink() && path.is_dir(),
            Self::InArchive(_) => self.member(path).is_none(),
        }
    }

    pub(super) fn member(&self, path: &Path) -> Option<Span> {
        let Self::InArchive(archive) = self else { return None };
        archive.members()?.get(&files::with_slashes(path.strip_prefix(archive.path()).ok()?)).cloned()
    }

    /// `None` for any other kind of entry.
    pub(super) fn plain_file(&self, path: &Path) -> Result<Option<Span>> {
        match self {
            Self::OnDisk if fs::symlink_metadata(path).at(path)?.is_file() => {
                files::open_regular(path).and_then(Span::of).map(Some).at(path)
            }
            _ => Ok(self.member(path)),
        }
    }

    pub(super) fn text(&self, path: &Path) -> Result<String> {
        let bytes = match self.member(path) {
            Some(member) => files::read_limited(member, path, limits::LINE_BYTES)?,
            None => files::read_bytes(path, limits::LINE_BYTES)?,
        };
        files::decode_text(&bytes, path, Reason::InvalidRecord)
    }
}
