//! Moves consent and captures from a checkout's `.hotmem/local/` into the folder that all worktrees share.
//!
//! Each step is a rename or can be repeated, and the key goes last, so a run that is killed is finished by the next.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::capture::forgotten::{self, Forgotten};
use super::capture::history::{self, HistoryEntry};
use super::capture::{folder, reredact, revision};
use super::consent;
use crate::handoffs::Cleaner;
use crate::io::{Staging, folder_of};
use crate::platform::Access;
use crate::store::Selection;
use crate::workspace::{CAPTURED, HISTORY, KEY, Project, has_local_home};
use crate::{At, Control, Result, platform};

/// The project with its home where it is now. If a move fails it goes on where it was, and `doctor` says why.
pub(super) fn settled(project: Project, control: &Control) -> Project {
    match gather(&project, false, control) {
        Ok(false) => project,
        _ => Project::at(project.root, project.user),
    }
}

/// Returns whether anything was moved. What came with a clone has no consent, and is left. With `is_trusted`,
/// this checkout's own captures are moved even so, as after consent was withdrawn.
pub(super) fn gather(project: &Project, is_trusted: bool, control: &Control) -> Result<bool> {
    let Some(home) = project.shared_home().filter(|_| !project.is_read_only) else { return Ok(false) };
    let roots = if home.exists() && !has_local_home(&project.root) { Vec::new() } else { project.checkouts() };
    let (shared, mut has_moved) = (Project { is_shared: true, ..project.clone() }, false);
    for root in roots.into_iter().filter(|root| has_local_home(root)) {
        let old = Project { is_shared: false, ..Project::at(root, project.user.clone()) };
        if consent::read(&old)?.is_some() || is_trusted && old.root == project.root {
            reredact::run(&old, control)?;
            move_home(&old, &shared, control)?;
            has_moved = true;
        }
    }
    Ok(has_moved)
}

fn move_home(old: &Project, shared: &Project, control: &Control) -> Result<()> {
    let (old_lock, lock) = (folder::lock(old, control)?, folder::lock(shared, control)?);
    let (captured, target) = (old.in_home(CAPTURED)?, shared.in_home(CAPTURED)?);
    if captured.exists() && !target.exists() {
        move_path(&captured, &target, &lock, &old_lock)?;
    } else if captured.exists() {
        merge(old, shared, &lock, &old_lock, control)?;
        platform::rename(&captured, &old_lock.scratch(CAPTURED)).at(&captured)?;
    }
    let (key, target) = (old.in_home(KEY)?, shared.in_home(KEY)?);
    if key.exists() && !target.exists() {
        move_path(&key, &target, &lock, &old_lock)?;
    } else {
        consent::remove(old)?;
    }
    platform::sync_dir(&shared.home()).at(&target)
}

/// Adds the captures of a worktree that was a project of its own. Its sessions are read anew when they go on.
fn merge(old: &Project, shared: &Project, lock: &Staging, old_lock: &Staging, control: &Control) -> Result<()> {
    let (mut all, theirs) = (Forgotten::read(shared)?, Forgotten::read(old)?);
    if !theirs.sessions.is_empty() || !theirs.texts.is_empty() {
        all.sessions.extend(theirs.sessions);
        all.texts.extend(theirs.texts);
        folder::write(shared, lock, forgotten::FILE, serde_json::json!(all).to_string().as_bytes(), true)?;
    }
    let cleaner = Cleaner::forgetting(&all.texts);
    if !all.texts.is_empty() {
        reredact::clean_files(old, &cleaner, old_lock, control)?;
    }
    if let Some(history) = history::open(old, control)? {
        let rows = history.list(&Selection::default())?.into_iter().rev();
        let records = rows.filter_map(|row| {
            let (kind, thread) = (row.identifier.clone(), row.namespace.clone());
            HistoryEntry::of(row)
                .map(|entry| HistoryEntry { text: cleaner.text(&entry.text), ..entry }.record(&kind, &thread))
        });
        history::put(&shared.captured(HISTORY)?, records.collect(), control)?;
    }
    for thread in revision::threads(old)? {
        for number in revision::numbers(old, &thread)?.into_iter().rev() {
            let target = shared.captured(&thread.revision(revision::next_number(shared, &thread)?))?;
            fs::create_dir_all(folder_of(&target)).at(&target)?;
            move_path(&old.captured(&thread.revision(number))?, &target, lock, old_lock)?;
        }
    }
    Ok(())
}

/// Renames, or copies where a worktree lies on another file system. A file keeps its time.
fn move_path(from: &Path, to: &Path, lock: &Staging, old_lock: &Staging) -> Result<()> {
    match platform::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
        moved => return moved.at(from),
    }
    lock.clear().at(to)?;
    for entry in walkdir::WalkDir::new(from) {
        let copy = || {
            let entry = entry?;
            let inside = entry.path().strip_prefix(from).map_err(std::io::Error::other)?;
            let target = lock.output().components().chain(inside.components()).collect::<std::path::PathBuf>();
            if entry.file_type().is_dir() {
                return fs::create_dir(target);
            }
            fs::copy(entry.path(), &target)?;
            let file = fs::File::options().write(true).open(&target)?;
            file.set_modified(entry.metadata()?.modified()?).and_then(|()| platform::sync(&file))
        };
        copy().at(from)?;
    }
    lock.create_at(to, Access::OWNER_ONLY).at(to)?;
    old_lock.clear().and_then(|()| platform::rename(from, &old_lock.scratch("moved"))).at(from)
}
