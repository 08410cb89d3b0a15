//! `delete`: forgets one memory at once, and leaves its bytes to a [sweep](super::sweep).

use std::path::Path;

use serde::Serialize;

use super::{erase, sweep};
use crate::format::Field;
use crate::memories::writer::{Change, change_once};
use crate::store::Transaction;
use crate::{At, Control, Result};

/// A memory that [`delete`] has removed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct DeleteReport {
    /// Its id.
    pub memory_id: String,
    /// Always true.
    pub deleted: bool,
}

/// Deletes a memory with its earlier versions, and leaves the tombstones that [`forget`](super::forget()) would.
/// It refuses a typed record, and a memory that is not at the `expected_version`.
///
/// The store is not rewritten, so words of the text stay in its file until [`erase_deleted`](super::sweep::erase_deleted)
/// or `forget` is run. A server erases them by itself.
pub fn delete(
    db: impl AsRef<Path>,
    id: &str,
    expected_version: Option<u64>,
    control: &Control,
) -> Result<DeleteReport> {
    change_once(db.as_ref(), control, |change| change.delete(id, expected_version))
}

impl Change<'_> {
    pub(crate) fn delete(&mut self, id: &str, expected_version: Option<u64>) -> Result<DeleteReport> {
        let stored = self.require_plain(id, expected_version)?;
        erase_all_of(self.transaction_mut(), stored.record.id())?;
        Ok(DeleteReport { memory_id: id.to_owned(), deleted: true })
    }
}

/// Deletes the row with this id, if there is one, and all that other tables have of it.
pub(crate) fn erase_all_of(transaction: &mut Transaction, id: &str) -> Result<()> {
    let stored = transaction.find_by_id(id)?;
    let (rowid, namespace) =
        (stored.as_ref().map(|it| it.rowid), stored.as_ref().map(|it| it.record.text(Field::Namespace)));
    erase::select_one(transaction.connection(), rowid, id, namespace.unwrap_or_default()).at(transaction.path())?;
    erase::remove(transaction, &[id.to_owned()], false)?;
    sweep::note_delete(transaction.connection()).at(transaction.path())
}
