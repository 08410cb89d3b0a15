//! Where a project's root is, and the paths in its `.hotmem/` folder.
//!
//! ```text
//! .hotmem/records/          typed records, meant for git
//! .hotmem/local/            private, and ignores itself in git
//!     hotmem.sqlite         the project's store
//!     key                   names this user's record of consent
//!     captured/             all that was read from agents' sessions
//! ```

pub(crate) mod git;
pub(crate) mod record_files;
pub(crate) mod scopes;
pub(crate) mod user;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use self::user::User;
use crate::io::files;
use crate::{At, Error, Reason, Result, platform};

pub(crate) const FOLDER: &str = ".hotmem";
pub(crate) const LOCAL: &str = ".hotmem/local";
pub(crate) const STORE: &str = "hotmem.sqlite";
/// What [`LOCAL`] holds besides the store: the key to the user's consent, and the captured sessions.
pub(crate) const PRIVATE: [&str; 2] = [KEY, CAPTURED];
/// The file that names this user's record of consent.
pub(crate) const KEY: &str = "key";
pub(crate) const CAPTURED: &str = "captured";
/// The store in [`CAPTURED`] of what sessions said and settled.
pub(crate) const HISTORY: &str = "history.sqlite";
const IGNORE: (&str, &str) = (".gitignore", "# Private to this user and this checkout.\n*\n");

/// A folder that has a `.hotmem/`, as one user sees it.
#[derive(Clone, Debug)]
pub struct Project {
    pub(crate) root: PathBuf,
    pub(crate) user: User,
    /// Whether reading it must leave its files as they are.
    pub(crate) is_read_only: bool,
}

impl Project {
    pub(crate) fn at(root: PathBuf, user: User) -> Self {
        Self { root, user, is_read_only: false }
    }

    /// The project that `folder` lies in, as it is on disk.
    pub(crate) fn locate(folder: &Path, user: User) -> Result<Self> {
        let project = Self::around(folder, user)?;
        if has(&project.root, FOLDER) {
            return Ok(project);
        }
        let message = if project.root.join(".git").is_file() {
            "this worktree is no hotmem project; each worktree has its own"
        } else {
            "this is no hotmem project"
        };
        Err(Error::refuse(Reason::NoProject, &project.root, message))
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

    /// Whether a session that started in `folder` belongs to this project.
    pub(crate) fn holds(&self, folder: &Path) -> bool {
        belongs_to(folder, &self.root)
    }

    /// A path in the private folder. A repository can bring links with it, so no part may be one.
    pub(crate) fn local(&self, name: &str) -> Result<PathBuf> {
        self.path_without_links(LOCAL, name)
    }

    pub(crate) fn captured(&self, name: &str) -> Result<PathBuf> {
        self.local(&format!("{CAPTURED}/{name}"))
    }

    pub(crate) fn record_path(&self, name: &str) -> Result<PathBuf> {
        self.path_without_links(record_files::RECORDS, name)
    }

    fn path_without_links(&self, folder: &str, name: &str) -> Result<PathBuf> {
        let mut path = self.root.clone();
        for part in folder.split('/').chain(name.split('/')).filter(|part| !part.is_empty()) {
            path.push(part);
            if path.is_symlink() {
                return Err(Error::refuse(Reason::PlantedLink, &path, "this is a symbolic link, and is not followed"));
            }
        }
        Ok(path)
    }

    /// Makes the private folder. It ignores itself before it holds anything.
    pub(crate) fn make_local(&self) -> Result<()> {
        let (folder, ignore) = (self.local("")?, self.local(IGNORE.0)?);
        if !self.ignores_itself() {
            fs::create_dir_all(self.root.join(FOLDER)).at(&self.root.join(FOLDER))?;
            match platform::create_private_dir(&folder) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).at(&folder),
                _ => files::write_synced(&ignore, IGNORE.1.as_bytes()).at(&ignore)?,
            }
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

/// The nearest folder upwards from a real path that is a project or a repository, else the folder itself.
pub(crate) fn project_root(folder: &Path) -> &Path {
    folder.ancestors().find(|folder| has(folder, FOLDER) || has(folder, ".git")).unwrap_or(folder)
}

/// Whether a session that started in `folder`, which may be gone, belongs to the project at `root`.
pub(crate) fn belongs_to(folder: &Path, root: &Path) -> bool {
    project_root(&platform::real_path(folder).unwrap_or_else(|_| folder.to_owned())) == root
}
