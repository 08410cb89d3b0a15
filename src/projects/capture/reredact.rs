//! Cleans all that was captured: by newer rules of redaction, or of what the user has had erased.
//!
//! Each step can be repeated, and the mark is written last, so a run that is killed is finished by the next.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};

use super::folder::{self, REDACTION_MARK};
use super::history::{self, HistoryEntry};
use super::{LAST_FAILURE, Thread, revision, tasks};
use crate::handoffs::Cleaner;
use crate::io::{Staging, entries, files};
use crate::platform::Access;
use crate::store::{Memory, Selection};
use crate::workspace::{CAPTURED, HISTORY, Project};
use crate::{At, Control, Result, platform, store};

/// A project that cannot be changed can still be read. The next opening tries again, and `doctor` says why.
pub(crate) fn try_run(project: &Project, control: &Control) {
    let _ = run(project, control);
}

/// Whether all that was captured has passed today's redaction.
pub(crate) fn is_done(project: &Project) -> Result<bool> {
    Ok(!project.in_home(CAPTURED)?.exists() || project.captured(REDACTION_MARK)?.exists())
}

/// What to clean captured text with as it is read, if the files could not be redacted again.
pub(crate) fn cleaner_for_reading(project: &Project, control: &Control) -> Option<Cleaner> {
    if is_done(project).unwrap_or(false) {
        return None;
    }
    let mut cleaner = Cleaner::default();
    if let Ok(Some(history)) = history::open(project, control) {
        history.list(&Selection::default()).iter().flatten().for_each(|row| cleaner.learn_from(&row.fact_text));
    }
    Some(cleaner)
}

pub(crate) fn run(project: &Project, control: &Control) -> Result<()> {
    if project.is_read_only || is_done(project)? {
        return Ok(());
    }
    let lock = folder::lock(project, control)?;
    if is_done(project)? {
        return Ok(());
    }
    // A damaged history must not keep the files from being cleaned.
    let history = history::open(project, control)
        .and_then(|store| store.map(|store| store.list(&Selection::default())).transpose());
    let mut cleaner = Cleaner::default();
    if let Ok(Some(rows)) = &history {
        rows.iter().for_each(|row| cleaner.learn_from(&row.fact_text));
    }

    clean_files(project, &cleaner, &lock, control)?;
    if let Some(rows) = history? {
        clean_history(project, rows, &cleaner, control)?;
    }
    let (folder, mark) = (project.in_home(CAPTURED)?, project.captured(REDACTION_MARK)?);
    platform::sync_dir(&folder).and_then(|()| files::write_synced(&mark, b"")).at(&mark)
}

/// Cleans everything but the history.
pub(crate) fn clean_files(project: &Project, cleaner: &Cleaner, lock: &Staging, control: &Control) -> Result<()> {
    // Without its bookmark a session is read again from its start, and the index is made again from the revisions.
    let (bookmarks, index) = (project.captured("bookmarks")?, project.captured(tasks::INDEX)?);
    files::if_present(fs::remove_dir_all(&bookmarks)).at(&bookmarks)?;
    files::if_present(fs::remove_file(&index)).at(&index)?;
    let notes = [entries(&project.captured("sessions")?)?, entries(&project.captured("launches")?)?].concat();
    for path in notes.iter().chain([&project.captured(LAST_FAILURE)?]) {
        rewrite(path, lock, |text| match serde_json::from_str::<Value>(text) {
            Ok(mut state) => {
                cleaner.members(&mut state, &["inherited", "overtaken", "confirmation"]);
                state.to_string()
            }
            Err(_) => cleaner.lines(text),
        })?;
    }
    revision::threads(project)?.iter().try_for_each(|thread| clean_revisions(project, thread, cleaner, lock, control))
}

fn clean_revisions(
    project: &Project,
    thread: &Thread,
    cleaner: &Cleaner,
    lock: &Staging,
    control: &Control,
) -> Result<()> {
    for (number, path) in revision::folders(project, thread)? {
        control.check()?;
        // This also clears away the old copy, if a run was killed right after the swap.
        let staging = Staging::acquire(&path, control)?;
        if revision::read(project, thread, number, control)?.is_err() {
            // It stays damaged: new digests would vouch for it.
            entries(&path)?.iter().try_for_each(|file| rewrite(file, lock, |text| cleaner.lines(text)))?;
        } else if cleaner.package(&path, &staging.output(), None)? {
            staging.replace(Access::OWNER_ONLY)?;
        }
    }
    Ok(())
}

/// Returns how many entries changed.
pub(crate) fn clean_history(
    project: &Project,
    rows: Vec<Memory>,
    cleaner: &Cleaner,
    control: &Control,
) -> Result<usize> {
    let (db, mut old_ids, mut records) = (project.captured(HISTORY)?, Vec::new(), Vec::new());
    for row in rows.into_iter().rev() {
        control.check()?;
        let (id, kind, thread) = (row.id.clone(), row.identifier.clone(), row.namespace.clone());
        let Some(mut entry) = HistoryEntry::of(row) else { continue };
        let answer = entry.origin.answer.iter_mut().map(|answer| &mut answer.text);
        let mut changed = Vec::new();
        for text in [&mut entry.text].into_iter().chain(answer).chain(&mut entry.origin.files) {
            let clean = cleaner.text(text);
            changed.push(std::mem::replace(text, clean) != *text);
        }
        // An entry whose own text stays is replaced in its row.
        old_ids.extend(changed[0].then_some(id));
        records.extend(changed.contains(&true).then(|| entry.record(&kind, &thread)));
    }
    let count = records.len();
    history::put(&db, records, control)?;
    store::remove(&db, "id IN (SELECT value FROM json_each(?1))", &[&json!(old_ids).to_string()], control)?;
    // Rows that were pruned earlier have left bytes too.
    store::wipe_removed(&db, control).map(|()| count)
}

/// Replaces a plain file's text in one step. It keeps its time, by which sessions and launches are ordered.
pub(crate) fn rewrite(path: &Path, lock: &Staging, clean: impl Fn(&str) -> String) -> Result<()> {
    let Some(metadata) = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file) else { return Ok(()) };
    let replace = || {
        let bytes = fs::read(path)?;
        let (old, scratch) = (String::from_utf8_lossy(&bytes), lock.scratch("file"));
        let new = clean(&old);
        if new == old {
            return Ok(());
        }
        files::write_synced(&scratch, new.as_bytes())?;
        File::options().write(true).open(&scratch)?.set_modified(metadata.modified()?)?;
        Access::OWNER_ONLY.restrict(&scratch)?;
        platform::rename(&scratch, path)?;
        platform::sync_dir(files::folder_of(path))
    };
    replace().at(path)
}
