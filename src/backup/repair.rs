//! `repair`: a store's indexes, built again from its rows.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::store::Store;
use crate::{Control, Findings, Reason, Result, store};

/// What a repair did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RepairReport {
    /// Whether the indexes were rebuilt. An intact store is left as it is.
    pub rebuilt: bool,
    /// The store.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// What was wrong.
    pub problems: Findings,
}

/// Checks the whole store at `db`, and rebuilds its indexes if anything is wrong. No row is changed.
/// It fails with [`Reason::CorruptStore`] if rows are damaged.
pub fn repair(db: impl AsRef<Path>, control: &Control) -> Result<RepairReport> {
    let db = db.as_ref();
    let store = Store::open(db, control)?;
    let checked = store.check().and_then(|_| store.has_complete_fulltext());
    drop(store);
    let (rebuilt, problems) = match checked {
        Ok(is_complete) => (!is_complete, Findings::default()),
        Err(error) if error.reason() == Reason::CorruptStore => (true, error.findings()),
        Err(error) => return Err(error),
    };
    if rebuilt {
        store::rebuild_indexes(db, control)?;
        Store::open(db, control)?.check()?;
    }
    Ok(RepairReport { rebuilt, path: db.to_owned(), problems })
}
