//! Threads of work, and the numbered handoff packages that record each.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::CaptureWriter;
use super::tasks::{Placement, Tasks};
use crate::format::{Container, Discard};
use crate::handoffs::package::verify::{Contents, Handoff};
use crate::handoffs::{Contract, Inheritance};
use crate::io::files;
use crate::workspace::Project;
use crate::{Control, Error, Finding, Reason, Result};

/// How many revisions of a thread are kept, besides the latest of each open task. Their decisions outlive them, in the history.
const KEPT: usize = 50;

/// The name of a thread. It is also a folder's name, on any system.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Thread(String);

impl Default for Thread {
    fn default() -> Self {
        Self("main".into())
    }
}

impl TryFrom<String> for Thread {
    type Error = Error;

    /// Case is folded, as some file systems would.
    fn try_from(name: String) -> Result<Self> {
        let name = name.trim().to_lowercase();
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_. /".contains(c));
        if !is_plain || name.len() > 100 || !name.starts_with(char::is_alphanumeric) || name.contains("..") {
            return Err(Error::usage(
                "a thread's name has up to 100 letters, digits, spaces and - _ . /, and starts with a letter or digit",
            ));
        }
        Ok(Self(name))
    }
}

impl Thread {
    pub(crate) fn named(name: Option<&str>) -> Result<Option<Self>> {
        name.map(|name| Self::try_from(name.to_owned())).transpose()
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Branch names make good thread names, so a slash is allowed and stored as `+`.
    fn folder(&self) -> String {
        format!("threads/{}", self.0.replace('/', "+"))
    }

    pub(crate) fn revision(&self, number: u64) -> String {
        format!("{}/{number:06}", self.folder())
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A revision that has passed verification.
pub(crate) struct Revision {
    pub(crate) thread: Thread,
    pub(crate) number: u64,
    pub(crate) path: PathBuf,
    pub(crate) manifest: serde_json::Value,
    pub(crate) contract: Contract,
    pub(crate) brief: String,
}

impl Revision {
    pub(crate) fn text(&self, pointer: &str) -> &str {
        self.manifest.pointer(pointer).and_then(|value| value.as_str()).unwrap_or_default()
    }

    pub(crate) fn agent(&self) -> &str {
        self.text("/source/adapter")
    }

    pub(crate) fn session_id(&self) -> &str {
        self.text("/source/session_id")
    }

    pub(crate) fn task_id(&self) -> Option<String> {
        self.contract.task_id()
    }

    /// Where its task is worked on. Without a note in the manifest, the contract tells.
    pub(crate) fn placement(&self) -> Placement {
        let git = &self.contract.git;
        let told = || Placement { branch: git.branch.clone(), checkout: git.project.clone(), withdraws: Vec::new() };
        Placement::deserialize(&self.manifest["project"]).unwrap_or_else(|_| told())
    }

    pub(crate) fn inheritance(&self) -> Option<Inheritance> {
        Inheritance::of(self.session_id(), &self.contract)
    }
}

pub(crate) fn threads(project: &Project) -> Result<Vec<Thread>> {
    let folders = files::entries(&project.captured("threads")?)?;
    let named = |path: &PathBuf| Thread::try_from(path.file_name()?.to_str()?.replace('+', "/")).ok();
    let mut threads = Vec::from_iter(folders.iter().filter_map(named));
    threads.sort();
    Ok(threads)
}

/// The numbers of a thread's revisions, newest first.
pub(crate) fn numbers(project: &Project, thread: &Thread) -> Result<Vec<u64>> {
    let folders = files::entries(&project.captured(&thread.folder())?)?;
    let mut numbers = Vec::from_iter(folders.iter().filter_map(|path| path.file_name()?.to_str()?.parse::<u64>().ok()));
    numbers.sort_by(|a, b| b.cmp(a));
    Ok(numbers)
}

/// The number and path of each revision, and of any that a killed run was replacing.
pub(crate) fn folders(project: &Project, thread: &Thread) -> Result<BTreeMap<u64, PathBuf>> {
    let folders = files::entries(&project.captured(&thread.folder())?)?;
    let number = |path: &PathBuf| path.file_name()?.to_str()?.split('.').find_map(|part| part.parse().ok());
    let numbers = folders.iter().filter(|path| !path.is_symlink() && path.is_dir()).filter_map(number);
    numbers.map(|number| Ok((number, project.captured(&thread.revision(number))?))).collect()
}

/// The inner error says why the revision is damaged.
pub(crate) fn read(
    project: &Project,
    thread: &Thread,
    number: u64,
    control: &Control,
) -> Result<Result<Revision, Box<Finding>>> {
    let name = thread.revision(number);
    let read = || {
        let path = project.captured(&name)?;
        let (_, Contents { manifest, contract, brief, .. }) =
            Handoff::open(Container::in_folder(&path)?, control)?.without_warnings().read(&Discard, control)?;
        let incomplete = || Error::refuse(Reason::MissingFile, &path, "it has no contract or no brief");
        let (contract, brief) = contract.zip(brief).ok_or_else(incomplete)?;
        Ok(Revision { thread: thread.clone(), number, path, manifest, contract, brief })
    };
    match read() {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        read => Ok(read.map_err(|error| {
            let message = format!("revision {number} of {thread} is damaged: {error}");
            Box::new(Finding::new(Reason::DamagedRevision, message))
        })),
    }
}

/// The refusal for a name that no task has.
pub(crate) fn nothing_saved(project: &Project, thread: &Thread) -> Error {
    let message = if numbers(project, thread).is_ok_and(|numbers| !numbers.is_empty()) {
        format!("the thread {thread} has no undamaged revision with a goal")
    } else if *thread == Thread::default() {
        "no session has been saved".to_owned()
    } else {
        format!("no task has the name, the id or the words \"{thread}\"")
    };
    Error::refuse(Reason::NothingSaved, &project.root, message)
}

pub(crate) fn next_number(project: &Project, thread: &Thread) -> Result<u64> {
    Ok(numbers(project, thread)?.first().map_or(1, |newest| newest.saturating_add(1)))
}

/// Makes the draft the thread's next revision and the latest of its task, and prunes the oldest.
pub(crate) fn add(writer: &CaptureWriter<'_>, thread: &Thread, tasks: &mut Tasks) -> Result<Revision> {
    let (project, number) = (writer.project, next_number(writer.project, thread)?);
    let path = writer.publish(&thread.revision(number))?;
    let revision = read(project, thread, number, writer.control)?.map_err(|damage| *damage)?;
    tasks.add(&revision);
    let old = tasks.release(thread, numbers(project, thread)?.get(KEPT..).unwrap_or_default());
    tasks.write(project, &writer.staging)?;
    // By its own name: a link in its place is removed, not followed.
    old.iter().try_for_each(|old| writer.discard(&path.with_file_name(format!("{old:06}"))))?;
    Ok(revision)
}
