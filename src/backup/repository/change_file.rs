//! The name of a file of `sync`, which may lie in a repository beside backups.

use jiff::Timestamp;

use super::name::{TIME, id_of, is_id, is_store_name};
use crate::io::Digest;

/// `STORE/TIME-ID.KIND.tar[.age]`
#[derive(Clone, Debug)]
pub(crate) struct ChangeFile {
    pub(crate) name: String,
    pub(crate) store: String,
    /// `sync` or `tasks`.
    pub(crate) kind: String,
    pub(crate) size: u64,
    id: String,
}

impl ChangeFile {
    pub(crate) fn new(store: &str, kind: &str, digest: Digest, is_encrypted: bool, size: u64) -> Self {
        let (time, id, age) = (Timestamp::now().strftime(TIME), id_of(digest), if is_encrypted { ".age" } else { "" });
        Self { name: format!("{store}/{time}-{id}.{kind}.tar{age}"), store: store.into(), kind: kind.into(), size, id }
    }

    pub(crate) fn parse(name: &str, size: u64) -> Option<Self> {
        let (store, file) = name.split_once('/')?;
        let (start, kind) = file.strip_suffix(".age").unwrap_or(file).strip_suffix(".tar")?.split_once('.')?;
        let (time, id) = start.split_once('-')?;
        let is_time = jiff::civil::DateTime::strptime(TIME, time).is_ok();
        (is_store_name(store) && is_time && is_id(id) && matches!(kind, "sync" | "tasks")).then(|| Self {
            name: name.into(),
            store: store.into(),
            kind: kind.into(),
            size,
            id: id.into(),
        })
    }

    /// Whether these are all of its bytes.
    pub(crate) fn has_digest(&self, digest: Digest) -> bool {
        id_of(digest) == self.id
    }
}
