//! Finds a repository's folders and its branch from git's own files, without running git.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::io::{files, folder_of};
use crate::{Reason, limits, platform};

/// One checkout of a repository.
#[derive(Clone, Debug)]
pub(crate) struct Worktree {
    pub(crate) top: PathBuf,
    /// Where its own `HEAD` is.
    git: PathBuf,
    /// The folder that all worktrees of the repository share.
    pub(crate) common: PathBuf,
}

fn text_of(path: &Path) -> Option<String> {
    path.is_file().then(|| files::read_text(path, limits::MANIFEST_BYTES, Reason::Io).ok())?
}

/// The real path that a file names, relative to the file's own folder.
fn named_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    platform::real_path(folder_of(file).join(text_of(file)?.strip_prefix(prefix)?.trim())).ok()
}

impl Worktree {
    /// The worktree whose top is the real path `top`. A `.git` file that points at a repository which does
    /// not know of it makes none: whoever wrote that file would be given the repository's history.
    pub(crate) fn at(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        let (git, common) = if fs::symlink_metadata(&entry).ok()?.is_dir() {
            (entry.clone(), entry)
        } else {
            let git = named_in(&entry, "gitdir:")?;
            match named_in(&git.join("commondir"), "") {
                Some(common) if named_in(&git.join("gitdir"), "")? == entry => (git, common),
                None if !git.ends_with(".git") => (git.clone(), git),
                _ => return None,
            }
        };
        git.join("HEAD").is_file().then(|| Self { top: top.to_owned(), git, common })
    }

    /// The nearest folder upwards from a real path that has a `.git`.
    pub(crate) fn top_above(folder: &Path) -> Option<&Path> {
        folder.ancestors().find(|folder| fs::symlink_metadata(folder.join(".git")).is_ok())
    }

    /// The tops of all the repository's worktrees that exist, the main one first.
    pub(crate) fn all(&self) -> Vec<PathBuf> {
        let main = self.common.ends_with(".git").then(|| folder_of(&self.common).to_owned());
        let records = files::entries(&self.common.join("worktrees")).unwrap_or_default();
        let linked =
            records.iter().filter_map(|record| Some(folder_of(&named_in(&record.join("gitdir"), "")?).to_owned()));
        let mut tops = Vec::from_iter(main.into_iter().chain(linked));
        if !tops.contains(&self.top) {
            tops.push(self.top.clone());
        }
        tops
    }

    /// What `HEAD` names: `Some(None)` if it is detached, and `None` if only git can tell.
    pub(super) fn branch(&self) -> Option<Option<String>> {
        let head = text_of(&self.git.join("HEAD"))?;
        match head.trim().strip_prefix("ref: refs/heads/") {
            // That is what a repository with a reftable has.
            Some(".invalid") => None,
            name => Some(name.map(str::to_owned)),
        }
    }

    /// The names that a branch has had, as its reflog tells.
    pub(crate) fn former_names(&self, branch: &str) -> Vec<String> {
        let log = text_of(&self.common.join("logs/refs/heads").join(branch)).unwrap_or_default();
        let renamed =
            |line: &str| Some(line.split_once("\tBranch: renamed refs/heads/")?.1.split_once(' ')?.0.to_owned());
        let is_gone = |name: &String| !self.common.join("logs/refs/heads").join(name).is_file();
        log.lines().filter_map(renamed).filter(is_gone).collect()
    }

    /// When another branch was last checked out.
    pub(crate) fn switched_at(&self) -> Option<SystemTime> {
        fs::metadata(self.git.join("HEAD")).and_then(|head| head.modified()).ok()
    }
}

/// The paths of the submodules that a repository declares, relative to its top.
pub(super) fn submodules(top: &Path) -> Vec<String> {
    let declared = text_of(&top.join(".gitmodules")).unwrap_or_default();
    let path = |line: &str| {
        Some(line.trim().strip_prefix("path")?.trim_start().strip_prefix('=')?.trim().trim_matches('"').to_owned())
    };
    declared.lines().filter_map(path).collect()
}

/// Whether the repository whose top is `top` is a submodule of the one around it.
pub(super) fn is_submodule(top: &Path) -> bool {
    let outer = top.parent().and_then(Worktree::top_above);
    outer.is_some_and(|outer| submodules(outer).iter().any(|path| outer.join(path) == top))
}
