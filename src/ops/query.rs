//! `list` and `search`.

use std::path::Path;

use crate::store::Store;
use crate::{Control, Hit, Memory, Result, Selection};

/// The selected memories of the store at `db`, newest first, expired and archived ones included.
pub fn list(db: impl AsRef<Path>, selection: &Selection, control: &Control) -> Result<Vec<Memory>> {
    Store::reading(db.as_ref(), control, |store| store.list(selection))
}

/// The live memories that best answer `query`, which is only ever text. For many searches, see
/// [`Searcher`](crate::memories::Searcher).
pub fn search(db: impl AsRef<Path>, query: &str, selection: &Selection, control: &Control) -> Result<Vec<Hit>> {
    Store::reading(db.as_ref(), control, |store| {
        Ok(store.search_once(query, selection, control)?.hits(selection.max_chars))
    })
}
