//! Finds transcripts: the one that a path means, and those of a project.

use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use wildmatch::WildMatch;

use super::transcript::storages;
use super::{Agent, AgentHomes, PROFILES, Profile, Transcript, database, file_of, stamp, titles};
use crate::io::{if_present, with_suffix};
use crate::redact::pattern::head;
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

    /// The files that may be sessions of the `checkouts`, last written first.
    pub(crate) fn newest_first(&self, checkouts: &[PathBuf]) -> Vec<(SystemTime, PathBuf)> {
        newest_first(self.files(Some(checkouts)))
    }

    /// Those of them whose path shows this id, or an id with this start.
    pub(crate) fn named(&self, checkouts: &[PathBuf], id: &str) -> Vec<(SystemTime, PathBuf)> {
        // Some agents put only the start of the id into a file's name.
        let short = format!("-{}", head(id, 8));
        let mut files = self.files(Some(checkouts));
        files.retain(|file| {
            file.to_string_lossy().contains(id)
                || file.file_stem().is_some_and(|name| name.to_string_lossy().ends_with(&short))
        });
        newest_first(files)
    }

    /// The transcript of a hook's call that names none.
    pub(crate) fn transcript_of(&self, agent: Agent, session_id: &str) -> Option<PathBuf> {
        (agent.hook_protocol()?.transcript)(self.of(agent)?, session_id)
    }

    fn files(&self, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
        self.installed().flat_map(|(profile, home)| (profile.find)(home, checkouts)).collect()
    }
}

fn newest_first(files: Vec<PathBuf>) -> Vec<(SystemTime, PathBuf)> {
    let mut files = Vec::from_iter(files.into_iter().filter_map(|file| Some((stamp(&file)?.1, file))));
    files.sort_by(|a, b| b.cmp(a));
    files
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
        if may_be_transcript(&path, &name) {
            if kind.is_file() || path.is_file() {
                files.push(path);
            }
        } else if depth > 0 && !matches!(&*name, "subagents" | "node_modules" | ".git") && kind.is_dir() {
            files.append(&mut walk(&path, depth - 1));
        }
    }
    files
}

/// Compressing or converting a file can leave both forms. The plain JSON lines are then the session.
fn may_be_transcript(path: &Path, name: &str) -> bool {
    static OTHERS: LazyLock<Vec<WildMatch>> = LazyLock::new(|| {
        PROFILES.iter().flat_map(|profile| profile.other_files).map(|pattern| WildMatch::new(pattern)).collect()
    });
    name.ends_with(".jsonl")
        || name.ends_with(".jsonl.zst") && !path.with_extension("").exists()
        || OTHERS.iter().any(|pattern| pattern.matches(name)) && !with_suffix(path, "l").exists()
}

/// The paths of the sessions in a database, or else the file itself.
fn sessions_in(file: &Path) -> Result<Vec<PathBuf>> {
    if !database::is_database(file) {
        return Ok(vec![file.to_owned()]);
    }
    Ok(storages().map(|storage| (storage.list)(file)).collect::<Result<Vec<_>>>()?.concat())
}

/// The session in `file`, unless it is a subagent's. Other programs write into the same folders, so errors are ignored.
pub(crate) fn person_session(file: &Path) -> Option<Transcript> {
    file_of(file).is_file().then(|| Transcript::open(file).ok()?)?.filter(|found| !found.session.is_subagent)
}

/// A transcript's path without links, also for a session in a database.
#[cfg(feature = "server")]
pub(crate) fn real_path(path: &Path) -> Option<PathBuf> {
    let real = crate::platform::real_path(file_of(path)).ok()?;
    Some(database::split(path).map_or_else(|| real.clone(), |(_, id)| real.join(id)))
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

/// The transcripts at `source`: a file, a database, one session's folder, or a tree of sessions.
pub(crate) fn at(source: &Path) -> Result<Vec<Transcript>> {
    let Some(metadata) = if_present(fs::metadata(file_of(source))).at(source)? else {
        return Err(Error::refuse(Reason::NotFound, source, "there is no such file or folder"));
    };
    if !metadata.is_dir() && !metadata.is_file() {
        return Err(Error::refuse(Reason::InvalidSource, source, "a transcript must be a plain file, not a pipe"));
    }
    let file = if metadata.is_dir() { Transcript::file_in(source) } else { Some(source.to_owned()) };
    let found = match file {
        Some(file) if database::is_database(&file) => open_all(&sessions_in(&file)?),
        Some(file) => Vec::from_iter(Transcript::open(&file)?),
        None => open_all(&Vec::from_iter(walk(source, DEEPEST).iter().flat_map(|file| sessions_in(file)).flatten())),
    };
    if found.is_empty() {
        let message = format!("no session of {}, and no codex-export-v1, was found here", titles(|_| true, "or"));
        return Err(Error::refuse(Reason::InvalidSource, source, message));
    }
    Ok(found)
}
