//! Opening a project, which first redacts again what was captured under older rules.
//!
//! Each step can be repeated, and the mark is written last, so a run that is killed is finished by the next.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};

use super::captured::REDACTION_MARK;
use super::history::HistoryEntry;
use super::revision::Thread;
use crate::error::At;
use crate::handoffs::package::reredact::Cleaner;
use crate::io::files::{self, entries};
use crate::io::publish::Staging;
use crate::platform::{self, Access};
use crate::store::load::load_records;
use crate::store::{self, Memory, OnConflict, Selection};
use crate::workspace::{CAPTURED, Project, User};
use crate::{Control, Result};

impl Project {
    /// The project that `folder` lies in. A repository or worktree inside another is its own project.
    /// What an earlier release has captured in it is redacted again, once.
    pub fn find(folder: impl AsRef<Path>, user: User) -> Result<Self> {
        let project = Self::locate(folder.as_ref(), user)?;
        project.try_redacting_again(&Control::default());
        Ok(project)
    }

    /// A project that cannot be changed can still be read. The next opening tries again, and `doctor` says why.
    pub(super) fn try_redacting_again(&self, control: &Control) {
        let _ = self.redact_again(control);
    }

    /// Whether all that was captured has passed today's redaction.
    pub(super) fn is_redacted(&self) -> Result<bool> {
        Ok(!self.local(CAPTURED)?.exists() || self.captured(REDACTION_MARK)?.exists())
    }

    pub(super) fn redact_again(&self, control: &Control) -> Result<()> {
        if self.is_read_only || self.is_redacted()? {
            return Ok(());
        }
        let lock = self.lock(control)?;
        if self.is_redacted()? {
            return Ok(());
        }
        // A damaged history must not keep the files from being cleaned.
        let history =
            self.history(control).and_then(|store| store.map(|store| store.list(&Selection::default())).transpose());
        let mut cleaner = Cleaner::default();
        history.iter().flatten().flatten().for_each(|row| cleaner.learn_from(&row.fact_text));

        // Without its bookmark, a session is read again from its start.
        let bookmarks = self.captured("bookmarks")?;
        files::if_present(fs::remove_dir_all(&bookmarks)).at(&bookmarks)?;
        let notes = [entries(&self.captured("sessions")?)?, entries(&self.captured("launches")?)?].concat();
        for path in notes.iter().chain([&self.captured(super::hook::LAST_FAILURE)?]) {
            rewrite(path, &lock, |text| match serde_json::from_str::<Value>(text) {
                Ok(mut state) => {
                    cleaner.members(&mut state, &["inherited", "overtaken", "confirmation"]);
                    state.to_string()
                }
                Err(_) => cleaner.lines(text),
            })?;
        }
        for thread in self.threads()? {
            self.redact_revisions(&thread, &cleaner, &lock, control)?;
        }
        if let Some(rows) = history? {
            self.redact_history(rows, &cleaner, control)?;
        }
        let (folder, mark) = (self.local(CAPTURED)?, self.captured(REDACTION_MARK)?);
        platform::sync_dir(&folder).and_then(|()| files::write_synced(&mark, b"")).at(&mark)
    }

    fn redact_revisions(&self, thread: &Thread, cleaner: &Cleaner, lock: &Staging, control: &Control) -> Result<()> {
        for (number, path) in self.revision_places(thread)? {
            control.check()?;
            // This also clears away the old copy, if a run was killed right after the swap.
            let staging = Staging::acquire(&path, control)?;
            if self.revision(thread, number, control)?.is_err() {
                // It stays damaged: new digests would vouch for it.
                entries(&path)?.iter().try_for_each(|file| rewrite(file, lock, |text| cleaner.lines(text)))?;
            } else if cleaner.package(&path, &staging.output())? {
                staging.replace(Access::OWNER_ONLY)?;
            }
        }
        Ok(())
    }

    fn redact_history(&self, rows: Vec<Memory>, cleaner: &Cleaner, control: &Control) -> Result<()> {
        let (db, mut old_ids, mut records) = (self.captured(crate::workspace::HISTORY)?, Vec::new(), Vec::new());
        for mut row in rows.into_iter().rev() {
            control.check()?;
            let clean = cleaner.text(&row.fact_text);
            if clean != row.fact_text {
                old_ids.push(row.id.clone());
                row.fact_text = clean;
                let (kind, thread) = (row.identifier.clone(), row.namespace.clone());
                records.extend(HistoryEntry::of(row).map(|entry| entry.record(&kind, &thread)));
            }
        }
        load_records(&db, records, OnConflict::Replace, control)?;
        store::remove(&db, "id IN (SELECT value FROM json_each(?1))", &[&json!(old_ids).to_string()], control)?;
        // Rows that were let go earlier have left bytes too.
        store::wipe_removed(&db, control)
    }
}

/// Replaces a plain file's text in one step. It keeps its time, by which sessions and launches are ordered.
fn rewrite(path: &Path, lock: &Staging, clean: impl Fn(&str) -> String) -> Result<()> {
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
