//! Keeps every path that a request names inside the store's folder and the allowed ones.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Service, bad_request};
use crate::format::files::confinement;
use crate::format::files::reference::Problem;
use crate::io::{files, publish};
use crate::server::refusal::{Answer, Refusal};
use crate::store::attachments;
use crate::{Error, Finding, Reason};

/// A path from a request that is within bounds.
pub(super) struct AllowedPath {
    /// After every link. It need not exist.
    pub(super) real: PathBuf,
    /// As it was typed, if it means the same from the server's working folder.
    pub(super) shown: String,
}

impl Service {
    /// The real path that `typed` names, if that is within bounds. It need not exist.
    ///
    /// A relative path starts in the working folder, as in HotMem 0.2.6, or in the store's folder
    /// where that would lead out of bounds.
    pub(crate) fn confine(&self, typed: &str) -> Answer<PathBuf> {
        Ok(self.allowed(typed)?.real)
    }

    pub(super) fn allowed(&self, typed: &str) -> Answer<AllowedPath> {
        let path = confinement::local_path(typed).map_err(|problem| out_of_bounds(typed, &problem))?;
        if path.as_os_str().is_empty() || typed.contains('\0') {
            return Err(bad_request("a path must not be empty, or hold a NUL"));
        }
        self.allowed_path(path)
    }

    pub(super) fn allowed_path(&self, path: &Path) -> Answer<AllowedPath> {
        let outside = || out_of_bounds(&path.display().to_string(), &Problem::Outside);
        if !self.confinement.may_look_at(path) {
            return Err(outside());
        }
        let within = |path: &Path| publish::resolve(path).ok().filter(|real| self.admits(real));
        let from_store = self.confinement.base().join(path);
        let named = |real: PathBuf, shown: &Path| AllowedPath { real, shown: shown.display().to_string() };
        match (within(path), within(&from_store)) {
            (Some(real), _) => Ok(named(real, path)),
            (None, Some(real)) => Ok(named(real, &from_store)),
            (None, None) => Err(match self.confinement.follow(&from_store) {
                Err(problem @ Problem::Unreadable(_)) if publish::resolve(&from_store).is_err() => {
                    bad_request(format!("{} {problem}", path.display()))
                }
                _ => outside(),
            }),
        }
    }

    /// The store's attachments are off limits, and so is a staging folder, since its content is deleted unchecked.
    fn admits(&self, real: &Path) -> bool {
        let folded = files::in_lower_case(real);
        self.confinement.admits(real)
            && !folded.starts_with(files::in_lower_case(&attachments::folder(&self.db)))
            && !folded.iter().any(|part| part.to_string_lossy().ends_with(".hotmem-tmp"))
    }
}

impl AllowedPath {
    /// A pipe or a device could keep a call waiting for ever.
    pub(super) fn readable(self) -> Answer<Self> {
        match fs::metadata(&self.real) {
            Ok(found) if !found.is_file() && !found.is_dir() => {
                Err(Error::refuse(Reason::UnsupportedFormat, &self.real, "not a plain file or folder").into())
            }
            _ => Ok(self),
        }
    }
}

pub(super) fn out_of_bounds(typed: &str, problem: &Problem) -> Refusal {
    let message = format!("{} {problem}", crate::finding::excerpt(typed));
    match problem {
        Problem::Remote => Refusal::new(400, "unsupported_scheme", message).with("scheme", typed.split("://").next()),
        _ => Finding::new(Reason::PathNotAllowed, message).into(),
    }
}
