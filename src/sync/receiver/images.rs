//! What a receiver keeps of each row that deltas have changed: how it was in the base, so that an
//! undo can put it back, and how the last delta left it, so that a change of its own shows.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use crate::format::record::Layout;
use crate::format::{Cell, Field, Record};
use crate::io::Digest;

pub(crate) const TABLE: &str = "sync_base_images";

/// `base_fingerprint` is NULL for an id that the base lacks, `written` for a row that the last delta
/// deleted, and `image` where the store has not seen the base's record. Erasing leaves them empty.
pub(super) const CREATE: &str = "CREATE TABLE IF NOT EXISTS sync_base_images (
    memory_id TEXT NOT NULL,
    base INTEGER NOT NULL,
    base_fingerprint TEXT,
    written TEXT,
    identifier TEXT,
    namespace TEXT,
    image TEXT,
    PRIMARY KEY (memory_id, base)
)";

/// What is known of one row, apart from its image.
#[derive(PartialEq, Eq)]
pub(super) struct UndoEntry {
    pub(super) base_fingerprint: Option<String>,
    pub(super) written: Option<String>,
}

impl UndoEntry {
    /// For a row that is left as `record`, or deleted.
    pub(super) fn new(base_fingerprint: Option<Digest>, record: Option<&Record<'_>>) -> Self {
        Self { base_fingerprint: base_fingerprint.map(|digest| digest.to_string()), written: record.map(state) }
    }

    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self { base_fingerprint: row.get(0)?, written: row.get(1)? })
    }

    pub(super) fn is_erased(&self) -> bool {
        self.written.as_deref() == Some("")
    }

    /// Whether the last delta left the row like this.
    pub(super) fn wrote(&self, stored: Option<&Record<'_>>) -> bool {
        self.written == stored.map(state)
    }
}

/// A digest of everything in a row but its vector, which any store may rebuild.
pub(super) fn state(record: &Record<'_>) -> String {
    Digest::of_joined(&[record.fingerprint().hex().as_str(), &record.extra_columns()]).to_string()
}

pub(super) fn entry(connection: &Connection, base: i64, id: &str) -> Result<Option<UndoEntry>> {
    let sql = "SELECT base_fingerprint, written FROM sync_base_images WHERE memory_id = ?1 AND base = ?2";
    connection.prepare_cached(sql)?.query_row(params![id, base], UndoEntry::read).optional()
}

pub(super) fn ids(connection: &Connection, base: i64, wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let mut query = connection.prepare("SELECT memory_id FROM sync_base_images WHERE base = ?1 ORDER BY memory_id")?;
    let ids = query.query_map([base], |row| row.get::<_, String>(0))?;
    ids.filter(|id| id.as_ref().map_or(true, |id| wanted(id))).collect()
}

/// The base's record, as a line of a package.
pub(super) fn image(connection: &Connection, base: i64, id: &str) -> Result<Option<String>> {
    let sql = "SELECT image FROM sync_base_images WHERE memory_id = ?1 AND base = ?2";
    connection.prepare_cached(sql)?.query_row(params![id, base], |row| row.get(0))
}

/// An image that is already there stays, as long as it is of the same record.
pub(super) fn save(
    connection: &Connection,
    base: i64,
    id: &str,
    entry: &UndoEntry,
    image: Option<&Record>,
) -> Result<()> {
    let kept = "UPDATE sync_base_images SET written = ?4
        WHERE memory_id = ?1 AND base = ?2 AND base_fingerprint IS ?3 AND image IS NOT NULL";
    let UndoEntry { base_fingerprint, written } = entry;
    if connection.prepare_cached(kept)?.execute(params![id, base, base_fingerprint, written])? > 0 {
        return Ok(());
    }
    let mut line = Vec::new();
    image.inspect(|record| record.write_line(&mut line, Layout::Interchange));
    let [identifier, namespace] = [Field::Identifier, Field::Namespace].map(|f| image.map(|record| record.text(f)));
    let line = image.map(|_| Cell::Text(line.trim_ascii_end()));
    connection
        .prepare_cached("INSERT OR REPLACE INTO sync_base_images VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?
        .execute(params![id, base, base_fingerprint, written, identifier, namespace, line])
        .map(drop)
}

pub(super) fn remove(connection: &Connection, base: i64, id: &str) -> Result<()> {
    let sql = "DELETE FROM sync_base_images WHERE memory_id = ?1 AND base = ?2";
    connection.prepare_cached(sql)?.execute(params![id, base]).map(drop)
}

/// Blanks all that is kept of these memories but their ids, and counts the entries. With the id
/// left, a delta that would bring a forgotten memory back is a conflict.
pub(crate) fn erase(connection: &Connection, ids: &[String]) -> Result<u64> {
    if !connection.table_exists(None, TABLE)? {
        return Ok(0);
    }
    let mut blank = connection.prepare(
        "UPDATE sync_base_images SET image = NULL, identifier = NULL, namespace = NULL,
             base_fingerprint = iif(base_fingerprint IS NULL, NULL, ''), written = ''
         WHERE memory_id = ?1",
    )?;
    ids.iter().map(|id| blank.execute([id]).map(|count| count as u64)).sum()
}

#[cfg(test)]
mod tests {
    use crate::backup::snapshot::SnapshotOptions;
    use crate::memories::add::{Content, NewMemory};
    use crate::sync::{ApplyOptions, apply_delta, produce_delta};
    use crate::{Control, Reason};

    #[test]
    fn an_erased_image_is_gone_and_no_delta_brings_its_memory_back_unasked() {
        let (folder, control) = (tempfile::tempdir().unwrap(), Control::default());
        let [source, replica, base, delta] = ["a.db", "b.db", "base", "delta"].map(|name| folder.path().join(name));
        for text in ["secret", "second", "third"] {
            crate::memories::add::add(&source, &NewMemory::new(text, Content::Fact(text.into())), &control).unwrap();
        }
        crate::backup::snapshot::snapshot(&source, &base, &SnapshotOptions::default(), &control).unwrap();
        crate::backup::hydrate::hydrate(&base, &replica, &Default::default(), &control).unwrap();
        let sync = |change: &str| {
            rusqlite::Connection::open(&source).unwrap().execute_batch(change).unwrap();
            produce_delta(&base, &source, &delta, &Default::default(), &control).unwrap();
            apply_delta(&delta, &replica, &ApplyOptions::default(), &control)
        };
        sync("DELETE FROM memories WHERE identifier = 'secret'").unwrap();

        let store = rusqlite::Connection::open(&replica).unwrap();
        let find = "SELECT memory_id FROM sync_base_images WHERE identifier = 'secret' OR image LIKE '%secret%'";
        let id: String = store.query_one(find, [], |row| row.get(0)).unwrap();
        assert_eq!(super::erase(&store, &[id]).unwrap(), 1);
        assert_eq!(sync("").unwrap().skipped, 1);
        assert!(!store.prepare(find).unwrap().exists([]).unwrap());

        crate::backup::hydrate::hydrate(&base, &source, &Default::default(), &control).unwrap();
        assert_eq!(sync("UPDATE memories SET tier = 'cold'").unwrap_err().reason(), Reason::StateDivergence);
        let undone = sync("UPDATE memories SET tier = 'hot'").unwrap();
        assert_eq!((undone.applied, undone.in_step), (0, false));
    }
}
