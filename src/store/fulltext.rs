//! The FTS5 index over `fact_text`, and keeping it in step with a load.
//!
//! The store's triggers would do that too, but FTS5 flushes after each triggered statement,
//! which makes a load many times slower. So a load runs without them and reports its edits here.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use rusqlite::{Connection, OpenFlags, params};

use super::shape::Shape;
use crate::format::Cell;
use crate::{At, Control, Error, Result};

pub(crate) const TABLE: &str = "memories_fts";
pub(crate) const TOKENIZER: &str = "tokenize='porter unicode61'";

const ADD_NEW: &str = "INSERT INTO memories_fts(rowid, fact_text) VALUES (new.rowid, new.fact_text);";
const REMOVE_OLD: &str =
    "INSERT INTO memories_fts(memories_fts, rowid, fact_text) VALUES ('delete', old.rowid, old.fact_text);";
const TRIGGERS: [(&str, &str, &[&str]); 3] = [
    ("memories_ai", "INSERT", &[ADD_NEW]),
    ("memories_ad", "DELETE", &[REMOVE_OLD]),
    ("memories_au", "UPDATE", &[REMOVE_OLD, ADD_NEW]),
];

pub(crate) fn create(connection: &Connection) -> rusqlite::Result<()> {
    let options = format!("content='memories', content_rowid='rowid', {TOKENIZER}");
    connection.execute_batch(&format!("CREATE VIRTUAL TABLE IF NOT EXISTS {TABLE} USING fts5(fact_text, {options})"))
}

pub(crate) fn rebuild(connection: &Connection) -> rusqlite::Result<()> {
    create(connection)?;
    connection.execute_batch("INSERT INTO memories_fts(memories_fts) VALUES ('rebuild')")
}

pub(super) fn drop_triggers(connection: &Connection) -> rusqlite::Result<()> {
    TRIGGERS.iter().try_for_each(|(name, ..)| connection.execute_batch(&format!("DROP TRIGGER IF EXISTS {name}")))
}

/// Creates the triggers, as the store had them where it had them.
pub(super) fn create_triggers(connection: &Connection, before: &Shape) -> rusqlite::Result<()> {
    TRIGGERS.iter().try_for_each(|(name, event, steps)| {
        let standard = format!("CREATE TRIGGER {name} AFTER {event} ON memories BEGIN {} END", steps.join(" "));
        connection.execute_batch(before.object(name).unwrap_or(&standard))
    })
}

/// Whether the store's owner added triggers, which have to keep firing.
pub(super) fn has_other_triggers(connection: &Connection) -> rusqlite::Result<bool> {
    let sql = "SELECT 1 FROM sqlite_schema WHERE type = 'trigger'
               AND name NOT IN ('memories_ai', 'memories_ad', 'memories_au', 'events_no_update', 'events_no_delete',
                   'shared_ai', 'shared_au', 'shared_ad')";
    connection.prepare(sql)?.exists([])
}

/// Whether the index covers every row. HotMem 0.2.6 can leave it empty, or behind.
pub(crate) fn is_complete(connection: &Connection, shape: &Shape) -> rusqlite::Result<bool> {
    let parts = TRIGGERS.iter().map(|(name, ..)| *name).chain([TABLE, "memories_fts_docsize"]);
    if parts.into_iter().any(|name| shape.object(name).is_none()) {
        return Ok(false);
    }
    // A dump and reload keeps the count but closes the gaps between rowids.
    let same = |what: &str| format!("(SELECT {what} FROM memories) IS (SELECT {what} FROM memories_fts_docsize)");
    connection.query_one(&format!("SELECT {} AND {}", same("max(rowid)"), same("count(*)")), [], |row| row.get(0))
}

/// Changes to the text of rows.
#[derive(Default)]
pub(super) struct Edits {
    texts: Vec<u8>,
    edits: Vec<Edit>,
}

struct Edit {
    rowid: i64,
    is_removal: bool,
    text: Range<usize>,
}

impl Edits {
    /// How much waits in memory before it goes into the index.
    pub(super) const MOST_BYTES: usize = 8 << 20;

    pub(crate) fn add(&mut self, rowid: i64, text: Cell<'_>) {
        match text {
            Cell::Text(bytes) | Cell::Blob(bytes) => self.push(rowid, false, bytes),
            _ => self.push(rowid, false, &[]),
        }
    }

    pub(crate) fn remove(&mut self, rowid: i64, text: &[u8]) {
        self.push(rowid, true, text);
    }

    fn push(&mut self, rowid: i64, is_removal: bool, text: &[u8]) {
        let start = self.texts.len();
        self.texts.extend_from_slice(text);
        self.edits.push(Edit { rowid, is_removal, text: start..self.texts.len() });
    }

    pub(crate) fn size(&self) -> usize {
        self.texts.len() + self.edits.len() * size_of::<Edit>()
    }

    pub(crate) fn apply(mut self, connection: &Connection) -> rusqlite::Result<()> {
        // FTS5 writes a segment whenever rowids fall.
        self.edits.sort_by_key(|edit| edit.rowid);
        let mut add = connection.prepare_cached("INSERT INTO memories_fts(rowid, fact_text) VALUES (?1, ?2)")?;
        let mut remove = connection
            .prepare_cached("INSERT INTO memories_fts(memories_fts, rowid, fact_text) VALUES ('delete', ?1, ?2)")?;
        for Edit { rowid, is_removal, text } in self.edits {
            let statement = if is_removal { &mut remove } else { &mut add };
            statement.execute(params![rowid, Cell::Text(&self.texts[text])])?;
        }
        Ok(())
    }
}

/// Builds the index of a new store on another core, in a database of its own.
pub(super) struct SideIndex {
    path: PathBuf,
    edits: Option<SyncSender<Edits>>,
    builder: Option<JoinHandle<rusqlite::Result<()>>>,
}

impl SideIndex {
    /// The queue holds this many messages, each of which stands for this much text at most.
    const QUEUED_MESSAGES: usize = 256;
    pub(super) const MESSAGE_BYTES: usize = 64 << 10;

    /// `shown_as` names the store in errors.
    pub(crate) fn start(path: PathBuf, shown_as: &Path, control: &Control) -> Result<Self> {
        let connection = super::connection::connect(
            &path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            control,
        )?;
        let (edits, queue) = sync_channel::<Edits>(Self::QUEUED_MESSAGES);
        let cancelled = control.cancel_flag();
        let build = move || {
            connection.execute_batch("PRAGMA page_size = 16384")?;
            connection.execute_batch(super::load::fresh::UNJOURNALED)?;
            connection.execute_batch("BEGIN")?;
            create(&connection)?;
            // The more terms wait in memory, the fewer segments have to be merged.
            connection.execute_batch("INSERT INTO memories_fts(memories_fts, rank) VALUES ('hashsize', 33554432)")?;
            connection.execute_batch("INSERT INTO memories_fts(memories_fts, rank) VALUES ('automerge', 0)")?;
            let mut wanted = queue.iter().take_while(|_| !cancelled.load(std::sync::atomic::Ordering::Relaxed));
            wanted.try_for_each(|edits| edits.apply(&connection))?;
            connection.execute_batch("COMMIT")
        };
        let builder = std::thread::Builder::new().spawn(build).at(shown_as)?;
        Ok(Self { path, edits: Some(edits), builder: Some(builder) })
    }

    /// Waits while the builder is far behind.
    pub(super) fn send(&mut self, edits: Edits, shown_as: &Path) -> Result<()> {
        let placeholders = (1..edits.size() / Self::MESSAGE_BYTES).map(|_| Edits::default());
        let queue = self.edits.as_ref().ok_or(Error::Interrupted)?;
        match [edits].into_iter().chain(placeholders).try_for_each(|edits| queue.send(edits)) {
            Ok(()) => Ok(()),
            Err(_) => self.join(shown_as).and(Err(Error::Interrupted)),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.edits.is_some()
    }

    /// Tells the builder that nothing more will come.
    pub(crate) fn close(&mut self) {
        self.edits = None;
    }

    fn join(&mut self, shown_as: &Path) -> Result<()> {
        self.close();
        match self.builder.take().map(JoinHandle::join) {
            Some(Ok(built)) => built.at(shown_as),
            Some(Err(panic)) => std::panic::resume_unwind(panic),
            None => Err(Error::Interrupted),
        }
    }

    /// Waits for the builder, and makes its index that of the store.
    pub(super) fn move_into(mut self, store: &Connection, shown_as: &Path, control: &Control) -> Result<()> {
        self.join(shown_as)?;
        // A cancelled builder stops early, without an error.
        control.check()?;
        let copy = || {
            store.execute("ATTACH ?1 AS side", [Cell::Text(self.path.as_os_str().as_encoded_bytes())])?;
            ["data", "idx", "docsize"].iter().try_for_each(|part| {
                let table = format!("{TABLE}_{part}");
                store.execute_batch(&format!(
                    "DELETE FROM main.{table}; INSERT INTO main.{table} SELECT * FROM side.{table}"
                ))
            })
        };
        copy().at(shown_as)
    }
}

impl Drop for SideIndex {
    /// The builder must have let go of its file before the staging folder is removed.
    fn drop(&mut self) {
        self.close();
        drop(self.builder.take().map(JoinHandle::join));
    }
}
