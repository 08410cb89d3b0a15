//! Erases what deletes have left in a store's file, in steps so short that other writes go on between them.
//!
//! A delete overwrites its rows, but its words stay in the full-text index until all of that has been merged. FTS5's own
//! `secure-delete` would remove them at once, and make the store unreadable for SQLite before 3.42.
//!
//! Each delete leaves a row in [`PENDING`], which goes once a sweep has passed. The table goes once the file has also been
//! rewritten, since SQLite and other programs can leave a copy of a row that they moved in the unused part of a page.

use std::path::Path;

use rusqlite::Connection;

use super::erase::remove_unused_attachments;
use crate::io::{Staging, publish};
use crate::memories::writer::{Pace, Writer};
use crate::store::sql::collect;
use crate::store::{Transaction, events, open_writer, wipe};
use crate::{At, Control, Result};

pub(super) const PENDING: &str = "delete_pending";

/// How many events one step looks at, and how many pages of the index it writes.
const STEP_EVENTS: i64 = 5000;
const STEP_PAGES: i64 = 32;

/// What is left to do in a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pending {
    Nothing,
    /// A sweep, for the deletes up to this number.
    Sweep(i64),
    Rewrite,
}

impl Pending {
    pub(crate) fn read(connection: &Connection) -> rusqlite::Result<Self> {
        // `table_exists` goes by the schema that the connection has cached, and another one makes this table.
        if !connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ?")?.exists([PENDING])? {
            return Ok(Self::Nothing);
        }
        let last: Option<i64> = connection.query_one("SELECT max(number) FROM delete_pending", [], |row| row.get(0))?;
        Ok(last.map_or(Self::Rewrite, Self::Sweep))
    }
}

pub(super) fn note_delete(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "CREATE TABLE IF NOT EXISTS delete_pending (number INTEGER PRIMARY KEY AUTOINCREMENT);
         INSERT INTO delete_pending DEFAULT VALUES",
    )
}

/// Notes that a sweep has passed for the deletes up to `last`, and that the log has been emptied since.
pub(crate) fn note_swept(connection: &Connection, last: i64) -> rusqlite::Result<()> {
    if connection.table_exists(None, PENDING)? {
        connection.execute("DELETE FROM delete_pending WHERE number <= ?", [last])?;
    }
    Ok(())
}

/// Where a sweep stands. One that is cut short starts again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sweep {
    /// The events after this `seq` are next.
    Events(i64),
    Merging,
    Done,
}

impl Sweep {
    pub(crate) const START: Self = Self::Events(0);

    pub(crate) fn step(self, transaction: &Transaction) -> Result<Self> {
        let connection = transaction.connection();
        let next = || match self {
            Self::Events(after) if erase_events(transaction, after, STEP_EVENTS)? => {
                Ok(Self::Events(after + STEP_EVENTS))
            }
            Self::Events(_) => {
                // FTS5 can set a merge aside while it has fewer segments to merge than this.
                connection.execute_batch("INSERT INTO memories_fts(memories_fts, rank) VALUES ('usermerge', 2)")?;
                merge(connection, -1).map(|_| Self::Merging)
            }
            // Each add leaves a new segment to merge, so only a second call can tell that all is done.
            Self::Merging if merge(connection, STEP_PAGES)? && merge(connection, 1)? => Ok(Self::Merging),
            Self::Merging | Self::Done => Ok(Self::Done),
        };
        next().at(transaction.path())
    }
}

/// Merges about so many pages, and returns whether there was any. A negative number starts to merge all segments into one.
fn merge(connection: &Connection, pages: i64) -> rusqlite::Result<bool> {
    let before = connection.total_changes();
    connection.prepare_cached("INSERT INTO memories_fts(memories_fts, rank) VALUES ('merge', ?)")?.execute([pages])?;
    Ok(connection.total_changes() - before > 1)
}

/// Erases the rows of forgotten memories that HotMem 0.2.6 has logged in the next `count` events.
/// Returns whether there are more.
pub(super) fn erase_events(transaction: &Transaction, after: i64, count: i64) -> rusqlite::Result<bool> {
    let (connection, last) = (transaction.connection(), after.saturating_add(count));
    let sql = format!(
        "SELECT seq, coalesce(namespace, ''), payload_json FROM events
         WHERE seq > {after} AND seq <= {last} AND instr(payload_json, '\"fact_text\"') AND json_valid(payload_json)"
    );
    let found: Vec<Option<i64>> = collect(connection, &sql, |row| {
        let [namespace, payload] = [1, 2].map(|at| row.get_ref(at).ok().and_then(|cell| cell.as_str().ok()));
        let is_gone = events::is_of_forgotten(connection, namespace.unwrap_or(""), payload.unwrap_or("{}"))?;
        is_gone.then(|| row.get(0)).transpose()
    })?;
    let found = Vec::from_iter(found.iter().flatten().map(i64::to_string));
    if !found.is_empty() {
        events::erase(transaction, &format!("seq IN ({})", found.join(", ")), "namespace")?;
    }
    connection.prepare_cached("SELECT 1 FROM events WHERE seq > ?")?.exists([last])
}

/// Deletes the attachments that no memory has any more. A restore must not bring one back meanwhile.
pub(crate) fn erase_attachments(db: &Path, control: &Control) -> Result<()> {
    if !crate::store::attachments::folder(db).exists() {
        return Ok(());
    }
    let _lock = Staging::acquire(db, control)?;
    remove_unused_attachments(&open_writer(db, control)?, db)
}

/// Rewrites a store that has been swept. Until it ends, other writes wait.
pub(crate) fn rewrite(db: &Path, control: &Control) -> Result<()> {
    let connection = open_writer(db, control)?;
    wipe::rewrite(&connection, db)?;
    let finish = || {
        connection.execute_batch("BEGIN IMMEDIATE")?;
        // Another program may have deleted more since.
        if Pending::read(&connection)? == Pending::Rewrite {
            connection.execute_batch("DROP TABLE delete_pending")?;
        }
        connection.execute_batch("COMMIT")
    };
    finish().at(db)
}

/// Leaves no byte in the store at `db` of what [`delete`](super::delete::delete) has removed. It takes time in proportion
/// to the store's size, unless there is nothing to do.
pub fn erase_deleted(db: impl AsRef<Path>, control: &Control) -> Result<()> {
    let db = &publish::resolve(db.as_ref())?;
    let pending = Pending::read(&open_writer(db, control)?).at(db)?;
    if let Pending::Sweep(last) = pending {
        erase_attachments(db, control)?;
        Writer::new(db, Pace::Single, control).change(|change| {
            let (transaction, mut sweep) = (change.transaction(), Sweep::START);
            while sweep != Sweep::Done {
                sweep = sweep.step(transaction)?;
            }
            note_swept(transaction.connection(), last).at(db)
        })?;
    }
    if pending == Pending::Nothing { Ok(()) } else { rewrite(db, control) }
}
