//! Finds transcripts: the one that a path means, and those of a project.

use std::fs::{self, FileType};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Transcript;
use crate::error::At;
use crate::io::files::{folder_of, if_present};
use crate::{Error, Reason, Result};

/// Deep enough for `HOME/.codex/sessions/YYYY/MM/DD`.
const DEEPEST: usize = 7;

/// The folders in which the agents keep their sessions.
#[derive(Clone, Debug, Default)]
pub struct AgentHomes {
    /// Usually `~/.claude`.
    pub claude: Option<PathBuf>,
    /// The file with Claude Code's MCP servers, usually `~/.claude.json`.
    pub claude_config: Option<PathBuf>,
    /// Usually `~/.codex`.
    pub codex: Option<PathBuf>,
    /// Usually `~/.grok`.
    pub grok: Option<PathBuf>,
}

impl AgentHomes {
    /// Reads `CLAUDE_CONFIG_DIR`, `CODEX_HOME` and `GROK_HOME`, and falls back on the user's home.
    pub fn from_env() -> Self {
        let home = |variable: &str, name: &str| {
            let given = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
            given.or_else(|| Some(std::env::home_dir()?.join(name)))
        };
        Self {
            claude: home("CLAUDE_CONFIG_DIR", ".claude"),
            claude_config: home("CLAUDE_CONFIG_DIR", "").map(|folder| folder.join(".claude.json")),
            codex: home("CODEX_HOME", ".codex"),
            grok: home("GROK_HOME", ".grok"),
        }
    }

    /// The sessions that people started and that may lie in `project`, or all of them.
    pub(crate) fn sessions(&self, project: Option<&Path>) -> Vec<Transcript> {
        open_all(&self.files(project))
    }

    /// The files that may be sessions of `project`, last written first. None is opened.
    pub(crate) fn newest_first(&self, project: &Path) -> Vec<(SystemTime, PathBuf)> {
        let dated = |file: PathBuf| Some((fs::metadata(&file).and_then(|file| file.modified()).ok()?, file));
        let mut files = Vec::from_iter(self.files(Some(project)).into_iter().filter_map(dated));
        files.sort_by(|a, b| b.cmp(a));
        files
    }

    fn files(&self, project: Option<&Path>) -> Vec<PathBuf> {
        let mut files = Vec::new();
        // Claude Code cuts a long key, and two paths can share one, so the key only narrows the search.
        let key = project.map(|project| claude_key(&project.to_string_lossy())).unwrap_or_default();
        for (folder, _) in self.claude.iter().flat_map(|home| children(&home.join("projects"))) {
            if folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&key)) {
                walk(&folder, 0, &mut files);
            }
        }
        for (home, name) in [(&self.codex, "sessions"), (&self.codex, "archived_sessions"), (&self.grok, "sessions")] {
            if let Some(home) = home {
                walk(&home.join(name), DEEPEST, &mut files);
            }
        }
        files
    }
}

fn claude_key(path: &str) -> String {
    let kept = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    path.encode_utf16().take(200).map(kept).collect()
}

/// Each with its type, which the listing gives without a call for each file.
fn children(folder: &Path) -> Vec<(PathBuf, FileType)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children = Vec::from_iter(entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))));
    children.sort_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
    children
}

/// Collects the files that may be transcripts. Links to folders are not followed.
fn walk(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    if let Some(file) = Transcript::file_in(folder) {
        return files.push(file);
    }
    for (path, kind) in children(folder) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // While Codex packs a file, both forms exist.
        if name.ends_with(".jsonl") || name.ends_with(".jsonl.zst") && !path.with_extension("").exists() {
            files.extend((kind.is_file() || path.is_file()).then_some(path));
        } else if depth > 0 && !matches!(&*name, "subagents" | "node_modules" | ".git") && kind.is_dir() {
            walk(&path, depth - 1, files);
        }
    }
}

/// Other programs write into the same folders, so what cannot be read is passed over.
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
    found.retain(
        |Transcript { session, .. }| if is_whole { session.id == wanted } else { session.id.starts_with(wanted) },
    );
}

/// The files that may hold a Codex thread, in the tree of the rollout at `near`.
pub(super) fn rollouts_of(thread: &str, near: &Path) -> Vec<PathBuf> {
    let near = std::path::absolute(near).unwrap_or_else(|_| near.to_owned());
    let names = ["sessions", "archived_sessions"];
    let mut files = Vec::new();
    match near.ancestors().take(5).find(|folder| names.iter().any(|name| folder.ends_with(name))) {
        Some(tree) => names.iter().for_each(|name| walk(&folder_of(tree).join(name), 3, &mut files)),
        None => walk(folder_of(&near), 0, &mut files),
    }
    let endings = [format!("{thread}.jsonl"), format!("{thread}.jsonl.zst")];
    files.retain(|file| *file != near && endings.iter().any(|ending| file.to_string_lossy().ends_with(ending)));
    files
}

/// The transcripts at `source`: a file, one session's folder, or a tree of sessions.
pub(crate) fn at(source: &Path) -> Result<Vec<Transcript>> {
    let Some(metadata) = if_present(fs::metadata(source)).at(source)? else {
        return Err(Error::refuse(Reason::NotFound, source, "there is no such file or folder"));
    };
    let found = match if metadata.is_dir() { Transcript::file_in(source) } else { Some(source.to_owned()) } {
        Some(_) if !metadata.is_dir() && !metadata.is_file() => {
            return Err(Error::refuse(Reason::InvalidSource, source, "a transcript must be a plain file, not a pipe"));
        }
        Some(file) => Vec::from_iter(Transcript::open(&file)?),
        None => {
            let mut files = Vec::new();
            walk(source, DEEPEST, &mut files);
            open_all(&files)
        }
    };
    if found.is_empty() {
        let message = "no session of Claude Code, Codex or Grok, and no codex-export-v1, was found here";
        return Err(Error::refuse(Reason::InvalidSource, source, message));
    }
    Ok(found)
}
