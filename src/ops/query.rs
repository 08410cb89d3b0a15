//! `list` and `search`.

use std::path::Path;

use crate::store::Store;
use crate::{Control, Hit, Memory, Reason, Result, Selection};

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

/// The live memories that best answer `query`, which is only ever text. For many searches, see
/// [`Searcher`](crate::memories::Searcher).
pub fn search(db: impl AsRef<Path>, query: &str, selection: &Selection, control: &Control) -> Result<Vec<Hit>> {
    let db = db.as_ref();
    let matches = match Store::reading(db, control, |store| store.search_once(query, selection, control)) {
        Err(error) if error.reason() == Reason::CorruptStore => {
            Store::reading(db, control, |store| store.without_indexes()?.search(query, selection))
        }
        found => found,
    };
    Ok(matches?.hits(selection.max_chars))
}
