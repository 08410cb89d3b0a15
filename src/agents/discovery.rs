//! Finds transcripts: the one that a path means, and those of a project.

use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{AgentHomes, PROFILES, Profile, Transcript, titles};
use crate::io::if_present;
use crate::{At, Error, Reason, Result};

/// Deep enough for folders by year, month and day inside an agent's folder in the user's home.
pub(super) const DEEPEST: usize = 7;

impl AgentHomes {
    /// Each agent whose folder exists, with that folder.
    pub(crate) fn installed(&self) -> impl Iterator<Item = (&'static Profile, &Path)> {
        PROFILES.iter().filter_map(|profile| Some((*profile, self.of(profile.agent).filter(|home| home.is_dir())?)))
    }

    /// The sessions that people started and that may lie in one of the `checkouts`, or all of them.
    pub(crate) fn sessions(&self, checkouts: Option<&[PathBuf]>) -> Vec<Transcript> {
        open_all(&self.files(checkouts))
    }

    /// The files that may be sessions of the `checkouts`, last written first. None is opened.
    pub(crate) fn newest_first(&self, checkouts: &[PathBuf]) -> Vec<(SystemTime, PathBuf)> {
        let dated = |file: PathBuf| Some((fs::metadata(&file).and_then(|file| file.modified()).ok()?, file));
        let mut files = Vec::from_iter(self.files(Some(checkouts)).into_iter().filter_map(dated));
        files.sort_by(|a, b| b.cmp(a));
        files
    }

    fn files(&self, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
        self.installed().flat_map(|(profile, home)| (profile.find)(home, checkouts)).collect()
    }
}

/// Each with its type, which the listing gives without a call for each file.
pub(super) fn children(folder: &Path) -> Vec<(PathBuf, FileType)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children = Vec::from_iter(entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))));
    children.sort_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
    children
}

/// The files that may be transcripts, up to `depth` folders below `folder`. Links to folders are not followed.
pub(super) fn walk(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if let Some(file) = Transcript::file_in(folder) {
        return vec![file];
    }
    let mut files = Vec::new();
    for (path, kind) in children(folder) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // While a file is being compressed, both forms exist.
        if name.ends_with(".jsonl") || name.ends_with(".jsonl.zst") && !path.with_extension("").exists() {
            if kind.is_file() || path.is_file() {
                files.push(path);
            }
        } else if depth > 0 && !matches!(&*name, "subagents" | "node_modules" | ".git") && kind.is_dir() {
            files.append(&mut walk(&path, depth - 1));
        }
    }
    files
}

/// The session in `file`, unless it is a subagent's. Other programs write into the same folders, so errors are ignored.
pub(crate) fn person_session(file: &Path) -> Option<Transcript> {
    file.is_file().then(|| Transcript::open(file).ok()?)?.filter(|found| !found.session.is_subagent)
}

fn open_all(files: &[PathBuf]) -> Vec<Transcript> {
    files.iter().filter_map(|file| person_session(file)).collect()
}

/// Keeps the sessions whose id is `wanted`, or else starts with it.
pub(crate) fn retain_named(found: &mut Vec<Transcript>, wanted: &str) {
    const SHORTEST_START: usize = 4;
    let is_whole = wanted.len() < SHORTEST_START || found.iter().any(|found| found.session.id == wanted);
    found.retain(|found| if is_whole { found.session.id == wanted } else { found.session.id.starts_with(wanted) });
}

/// The transcripts at `source`: a file, one session's folder, or a tree of sessions.
pub(crate) fn at(source: &Path) -> Result<Vec<Transcript>> {
    let Some(metadata) = if_present(fs::metadata(source)).at(source)? else {
        return Err(Error::refuse(Reason::NotFound, source, "there is no such file or folder"));
    };
    if !metadata.is_dir() && !metadata.is_file() {
        return Err(Error::refuse(Reason::InvalidSource, source, "a transcript must be a plain file, not a pipe"));
    }
    let file = if metadata.is_dir() { Transcript::file_in(source) } else { Some(source.to_owned()) };
    let found = match file {
        Some(file) => Vec::from_iter(Transcript::open(&file)?),
        None => open_all(&walk(source, DEEPEST)),
    };
    if found.is_empty() {
        let message = format!("no session of {}, and no codex-export-v1, was found here", titles("or"));
        return Err(Error::refuse(Reason::InvalidSource, source, message));
    }
    Ok(found)
}
