//! Where a project's root is, and the paths of its files.
//!
//! ```text
//! .hotmem/records/          typed records, meant for git
//! .hotmem/local/            private to one checkout, and ignores itself in git
//!     hotmem.sqlite         the project's store
//! .git/hotmem/              private, and shared by all worktrees. Without a repository this is .hotmem/local/ too
//!     key                   names this user's record of consent
//!     captured/             all that was read from agents' sessions
//! ```

pub(crate) mod git;
pub(crate) mod record_files;
pub(crate) mod repository;
pub(crate) mod scopes;
pub(crate) mod user;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use self::repository::Worktree;
pub use self::user::User;
use crate::io::{Digest, files};
use crate::{At, Error, Reason, Result, platform};

pub(crate) const FOLDER: &str = ".hotmem";
pub(crate) const LOCAL: &str = ".hotmem/local";
pub(crate) const STORE: &str = "hotmem.sqlite";
/// What a project's home holds: the key to the user's consent, and the captured sessions.
pub(crate) const PRIVATE: [&str; 2] = [KEY, CAPTURED];
/// The file that names this user's record of consent.
pub(crate) const KEY: &str = "key";
pub(crate) const CAPTURED: &str = "captured";
/// The store in [`CAPTURED`] of what sessions said and settled.
pub(crate) const HISTORY: &str = "history.sqlite";
const IGNORE: (&str, &str) = (".gitignore", "# Private to this user and this checkout.\n*\n");

/// One checkout of a project, as one user sees it.
#[derive(Clone, Debug)]
pub struct Project {
    pub(crate) root: PathBuf,
    pub(crate) user: User,
    /// Whether reading it must leave its files as they are.
    pub(crate) is_read_only: bool,
    pub(crate) worktree: Option<Worktree>,
    /// Whether the home is in the repository's own folder, and not [`LOCAL`].
    pub(crate) is_shared: bool,
}

/// The name of a project's home in a repository's own folder. A monorepo has one for each project.
fn shared_name(worktree: &Worktree, root: &Path) -> String {
    match root.strip_prefix(&worktree.top).map(files::with_slashes).unwrap_or_default().as_str() {
        "" => "hotmem".to_owned(),
        prefix => format!("hotmem-{}", Digest::of(prefix).short(16)),
    }
}

fn has_shared_home(worktree: &Worktree, root: &Path) -> bool {
    has(&worktree.common, &shared_name(worktree, root))
}

/// Whether a checkout has consent or captures in [`LOCAL`].
pub(crate) fn has_local_home(root: &Path) -> bool {
    PRIVATE.iter().any(|name| has(&root.join(LOCAL), name))
}

impl Project {
    /// A home in [`LOCAL`] stays in use until it has been moved.
    pub(crate) fn at(root: PathBuf, user: User) -> Self {
        let worktree = Worktree::top_above(&root).and_then(Worktree::at);
        let is_shared = worktree.as_ref().is_some_and(|it| has_shared_home(it, &root) || !has_local_home(&root));
        Self { root, user, is_read_only: false, worktree, is_shared }
    }

    /// The project that `folder` lies in, as it is on disk.
    pub(crate) fn locate(folder: &Path, user: User) -> Result<Self> {
        let project = Self::around(folder, user)?;
        let is_known = |root: &PathBuf| has_local_home(root);
        if has(&project.root, FOLDER) || project.home().exists() || project.checkouts().iter().any(is_known) {
            return Ok(project);
        }
        Err(Error::refuse(Reason::NoProject, &project.root, "this is no hotmem project"))
    }

    /// The project that `folder` lies in or would get.
    pub(crate) fn around(folder: &Path, user: User) -> Result<Self> {
        Ok(Self::at(project_root(&platform::real_path(folder).at(folder)?).to_owned(), user))
    }

    /// The project whose own store lies at the real path `db`.
    pub(crate) fn of_store(db: &Path, user: User) -> Option<Self> {
        let root = db.ancestors().nth(3).filter(|root| root.join(LOCAL).join(STORE) == db)?;
        Some(Self::at(root.to_owned(), user))
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// This project's folder in each worktree of its repository.
    pub(crate) fn checkouts(&self) -> Vec<PathBuf> {
        let Some(worktree) = &self.worktree else { return vec![self.root.clone()] };
        let prefix = self.root.strip_prefix(&worktree.top).unwrap_or(Path::new(""));
        worktree.all().into_iter().map(|top| top.components().chain(prefix.components()).collect()).collect()
    }

    /// The checkout of this project that `folder`, which may be gone, lies in.
    pub(crate) fn checkout_of(&self, folder: &Path) -> Option<Self> {
        let folder = platform::real_path(folder).unwrap_or_else(|_| folder.to_owned());
        let mut root = project_root(&folder);
        loop {
            if root == self.root {
                return Some(self.clone());
            }
            let other = Self { is_read_only: self.is_read_only, ..Self::at(root.to_owned(), self.user.clone()) };
            if other.shared_home().is_some_and(|home| Some(home) == self.shared_home()) {
                return Some(other);
            }
            root = project_root(other.superproject_folder().and(root.parent())?);
        }
    }

    /// The folder around this one, if this is a submodule in which nothing is captured of its own.
    pub(crate) fn superproject_folder(&self) -> Option<&Path> {
        self.root.parent().filter(|_| !has(&self.home(), KEY) && repository::is_submodule(&self.root))
    }

    /// Whether a session that works in `folder` belongs to this project.
    pub(crate) fn holds(&self, folder: &Path) -> bool {
        self.checkout_of(folder).is_some()
    }

    pub(crate) fn shared_home(&self) -> Option<PathBuf> {
        self.worktree.as_ref().map(|worktree| worktree.common.join(shared_name(worktree, &self.root)))
    }

    /// The folder of the consent's key and the captures.
    pub(crate) fn home(&self) -> PathBuf {
        self.shared_home().filter(|_| self.is_shared).unwrap_or_else(|| self.root.join(LOCAL))
    }

    pub(crate) fn in_home(&self, name: &str) -> Result<PathBuf> {
        match self.worktree.as_ref().filter(|_| self.is_shared) {
            Some(worktree) => path_without_links(&worktree.common, &shared_name(worktree, &self.root), name),
            None => self.local(name),
        }
    }

    pub(crate) fn make_home(&self) -> Result<()> {
        if self.is_shared { make_private(&self.in_home("")?) } else { self.make_local() }
    }

    /// A path in the private folder. A repository can bring links with it, so no part may be one.
    pub(crate) fn local(&self, name: &str) -> Result<PathBuf> {
        path_without_links(&self.root, LOCAL, name)
    }

    pub(crate) fn captured(&self, name: &str) -> Result<PathBuf> {
        self.in_home(&format!("{CAPTURED}/{name}"))
    }

    pub(crate) fn record_path(&self, name: &str) -> Result<PathBuf> {
        path_without_links(&self.root, record_files::RECORDS, name)
    }

    /// Makes the private folder. It ignores itself before it holds anything.
    pub(crate) fn make_local(&self) -> Result<()> {
        let (folder, ignore) = (self.local("")?, self.local(IGNORE.0)?);
        if !self.ignores_itself() {
            fs::create_dir_all(self.root.join(FOLDER)).at(&self.root.join(FOLDER))?;
            make_private(&folder)?;
            files::write_synced(&ignore, IGNORE.1.as_bytes()).at(&ignore)?;
        }
        platform::Access::OWNER_ONLY.restrict(&folder).at(&folder)
    }

    pub(crate) fn ignores_itself(&self) -> bool {
        let text = self.local(IGNORE.0).and_then(|path| files::read_text(&path, 1 << 10, Reason::Io));
        text.is_ok_and(|text| text == IGNORE.1)
    }
}

fn has(folder: &Path, name: &str) -> bool {
    fs::symlink_metadata(folder.join(name)).is_ok()
}

fn make_private(folder: &Path) -> Result<()> {
    match platform::create_private_dir(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error).at(folder),
        _ => platform::Access::OWNER_ONLY.restrict(folder).at(folder),
    }
}

fn path_without_links(base: &Path, folder: &str, name: &str) -> Result<PathBuf> {
    let mut path = base.to_owned();
    for part in folder.split('/').chain(name.split('/')).filter(|part| !part.is_empty()) {
        path.push(part);
        if path.is_symlink() {
            return Err(Error::refuse(Reason::PlantedLink, &path, "this is a symbolic link, and is not followed"));
        }
    }
    Ok(path)
}

/// The nearest folder upwards from a real path that is a project or a repository, else the folder itself.
/// A submodule that is no project belongs to the repository around it.
fn project_root(folder: &Path) -> &Path {
    let top = Worktree::top_above(folder);
    let worktree = top.and_then(Worktree::at);
    let is_project =
        |folder: &Path| has(folder, FOLDER) || worktree.as_ref().is_some_and(|it| has_shared_home(it, folder));
    let Some(root) = folder.ancestors().find(|folder| is_project(folder) || Some(*folder) == top) else {
        return folder;
    };
    match root.parent().filter(|_| !is_project(root) && repository::is_submodule(root)) {
        Some(parent) => project_root(parent),
        None => root,
    }
}

/// The files beside or behind the store in `folder` that hold a user's consent and captured sessions.
pub(crate) fn private_paths(folder: &Path) -> Vec<PathBuf> {
    let Some(project) = Project::of_store(&folder.join(STORE), User::default()) else { return Vec::new() };
    PRIVATE.iter().map(|name| folder.join(name)).chain(project.shared_home()).collect()
}
