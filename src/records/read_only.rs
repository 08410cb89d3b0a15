//! Reads a project's current records when its store, which is their index, must not be written.

use std::path::Path;

use tempfile::TempDir;

use super::{Records, View};
use crate::io::files;
use crate::store::load::create_store;
use crate::workspace::STORE;
use crate::{Control, Result, store};

impl Records {
    /// Brings a private copy of the store up to date with the files. It lasts as long as the view.
    pub(super) fn view_of_copy(&self, control: &Control) -> Result<View> {
        let folder = files::private_folder()?;
        let copy = Self { db: folder.path().join(STORE), ..self.clone() };
        if self.db.exists() {
            store::copy(&self.db, &copy.db, control)?;
        }
        create_store(&copy.db, control)?;
        let mut view = copy.view_under(&copy.lock(control)?, control)?;
        view.copy = Some(folder);
        Ok(view)
    }

    /// Runs `read` on a store that has the records as they are now, and waits for no other program's write lock.
    pub(crate) fn with_current_store<T>(&self, control: &Control, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        if self.db.exists() && self.problems_if_current(control)?.is_some() {
            return read(&self.db);
        }
        let is_blocked = self.is_read_only() || store::is_locked(&self.db, control)?;
        let view = if is_blocked { self.view_of_copy(control)? } else { self.view(control)? };
        let copy = view.copy.as_ref().map(TempDir::path).map(|folder| folder.join(STORE));
        read(copy.as_deref().unwrap_or(&self.db))
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.project.as_ref().is_some_and(|project| project.is_read_only)
    }
}
