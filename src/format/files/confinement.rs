//! Where file references may be followed.

use std::fs;
use std::path::{Path, PathBuf};

use super::reference::{Attachment, FileReference, Problem, Range};
use crate::io::Span;
use crate::io::files::local::is_remote;
use crate::io::files::{are_same, check_local_path, in_lower_case, open_regular};
use crate::{At, Result, platform};

/// The folders in which a path may be followed.
#[derive(Clone)]
pub(crate) struct Confinement {
    /// Where relative references start.
    base: PathBuf,
    /// The last is `base`.
    allowed: Vec<PathBuf>,
    /// Files in those folders that are out of bounds all the same, under any name.
    denied: Vec<PathBuf>,
}

impl Confinement {
    pub(crate) fn new(base: &Path, allowed: &[PathBuf]) -> Result<Self> {
        let resolve = |path: &Path| check_local_path(path).and_then(|()| platform::real_path(path).at(path));
        let base = resolve(base)?;
        let allowed = allowed.iter().map(|path| resolve(path)).chain([Ok(base.clone())]);
        Ok(Self { allowed: allowed.collect::<Result<_>>()?, base, denied: Vec::new() })
    }

    /// Allows only the folders that the user named.
    pub(crate) fn without_base(mut self) -> Self {
        self.allowed.pop();
        self
    }

    /// Puts these real paths out of bounds.
    pub(crate) fn without(mut self, denied: impl IntoIterator<Item = PathBuf>) -> Self {
        self.denied.extend(denied);
        self
    }

    pub(crate) fn base(&self) -> &Path {
        &self.base
    }

    /// Whether a path that has no link and no `..` in it is within bounds.
    pub(crate) fn admits(&self, real: &Path) -> bool {
        self.allowed.iter().any(|folder| real.starts_with(folder)) && !self.denies(real)
    }

    /// Windows signs in to a share to look at a path on it, so a foreign share is not even looked at.
    pub(crate) fn may_look_at(&self, path: &Path) -> bool {
        let share = platform::share_of(path);
        share.is_none() || self.allowed.iter().any(|folder| platform::share_of(folder) == share)
    }

    fn denies(&self, path: &Path) -> bool {
        self.denied
            .iter()
            .any(|denied| in_lower_case(path).starts_with(in_lower_case(denied)) || are_same(denied, path))
    }

    /// The real path of a reference, after every link.
    pub(crate) fn resolve(&self, uri: &str) -> Result<PathBuf, Problem> {
        self.follow(&self.base.join(local_path(uri)?))
    }

    /// The real path of something that exists. A path out of bounds does not reveal whether it exists.
    pub(crate) fn follow(&self, path: &Path) -> Result<PathBuf, Problem> {
        if !self.may_look_at(path) {
            return Err(Problem::Outside);
        }
        let nearest = || platform::real_path(path.ancestors().find(|part| fs::symlink_metadata(part).is_ok())?).ok();
        match platform::real_path(path) {
            Ok(real) if self.admits(&real) => Ok(real),
            Err(error) if nearest().is_some_and(|real| self.admits(&real)) && !self.denies(path) => Err(error.into()),
            _ => Err(Problem::Outside),
        }
    }

    /// Opens the bytes of a reference: its attachment if it has one, else the file that it names.
    pub(crate) fn open(&self, reference: &FileReference, attachment: Option<&Attachment>) -> Result<Range, Problem> {
        let is_member = attachment.is_some_and(|attachment| attachment.member.is_some());
        let (whole, path, offset) = match attachment {
            Some(found) if is_member || found.path.exists() => (found.open()?, found.path.clone(), 0),
            _ => {
                let path = self.resolve(&reference.uri)?;
                (Span::of(open_regular(&path)?)?, path, reference.offset)
            }
        };
        let (offset, length) =
            u64::try_from(offset).ok().zip(u64::try_from(reference.length).ok()).ok_or(Problem::Short)?;
        if offset + length > whole.len() {
            return Err(Problem::Short);
        }
        let digest = attachment.map(|attachment| attachment.digest);
        Ok(Range { bytes: whole.part(offset, length), path, is_member, digest })
    }
}

/// The path that a `file://` URI or a plain path names.
pub(crate) fn local_path(uri: &str) -> Result<&Path, Problem> {
    let local = uri.strip_prefix("file://").map_or(uri, platform::path_in_uri);
    if local.contains("://") || is_remote(local) { Err(Problem::Remote) } else { Ok(Path::new(local)) }
}
