//! `list`: the memories of a store, newest first.

use std::path::Path;

use crate::store::{Memory, Selection, Store};
use crate::{Control, Reason, Result};

/// The selected memories of the store at `db`, newest first, expired and archived ones included.
pub fn list(db: impl AsRef<Path>, selection: &Selection, control: &Control) -> Result<Vec<Memory>> {
    let db = db.as_ref();
    match Store::reading(db, control, |store| store.list(selection)) {
        Err(error) if error.reason() == Reason::CorruptStore => {
            Store::reading(db, control, |store| store.without_indexes()?.list(selection))
        }
        listed => listed,
    }
}
