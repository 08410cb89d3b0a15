//! Removes memories so that no byte of the store, its log or its index still has them.
//!
//! One transaction deletes them. Their bytes then lie in free pages and in the WAL until the file is
//! rewritten, so that transaction leaves a table as a reminder, and the next run finishes what a killed one began.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, named_params};
use serde_json::json;

use super::shape::Shape;
use super::sql::collect;
use super::sync::images;
use super::{Store, attachments, connect, events, fulltext};
use crate::error::At;
use crate::files::if_present;
use crate::record::identity::Digest;
use crate::record::{Field, Record};
use crate::{Control, Error, Finding, Findings, Phase, Reason, Result};

/// It lists the attachments to delete.
const REMINDER: &str = "forget_pending";
const ERASED: &str = r#"{"forgotten": true}"#;

/// Which memories to forget: those that meet every condition that is given.
#[derive(Clone, Debug, Default)]
pub struct ForgetSelection {
    /// Any of these ids.
    pub ids: Vec<String>,
    /// This identifier.
    pub identifier: Option<String>,
    /// Any of these namespaces.
    pub namespaces: Vec<String>,
}

/// What there is to forget, besides the memories' rows.
#[derive(Default)]
pub(crate) struct Remains {
    /// Those of the memories, and those that only the log or the images of a delta's base still know.
    pub(crate) ids: Vec<String>,
    pub(crate) events: u64,
    /// The digests of the attachments that no other memory has.
    pub(crate) attachments: Vec<String>,
    /// Where the sources lie that the memories' systems were imported from.
    pub(crate) import_sources: Vec<String>,
    /// The names of the files that typed records among them are indexed from.
    pub(crate) record_files: Vec<String>,
    /// Whether an earlier run was cut short.
    is_unfinished: bool,
}

/// Forgets the selected memories, each of which `see` is shown first.
pub(crate) fn forget(
    path: &Path,
    selection: &ForgetSelection,
    dry_run: bool,
    see: impl FnMut(&Record<'_>),
    control: &Control,
) -> Result<Remains> {
    // A foreign database never gets a read-write connection.
    let Store { connection, shape, .. } = Store::open(path, control)?;
    if dry_run {
        return select(&connection, &shape, selection, see).at(path)?.checked(selection, path);
    }
    drop(connection);
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, control)?;
    let begin = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; \
                 PRAGMA cache_size = -65536; BEGIN IMMEDIATE";
    connection.execute_batch(begin).at(path)?;
    let shape = Shape::reread(&connection, path)?;
    let remains = select(&connection, &shape, selection, see).at(path)?.checked(selection, path)?;
    control.begin(Phase::Writing, 0);
    delete(&connection, &shape, selection, &remains).at(path)?;
    control.check()?;
    connection.execute_batch("COMMIT").at(path)?;

    control.begin(Phase::Finishing, 0);
    scrub(&connection, path).map_err(|error| {
        let message = format!("the memories are deleted, but their bytes may still be in the file: {error}");
        Error::refuse(Reason::NotScrubbed, path, message)
    })?;
    Ok(remains)
}

impl Store {
    /// The ids that the log knows as forgotten.
    #[cfg(feature = "server")]
    pub(crate) fn forgotten_ids(&self) -> Result<std::collections::HashSet<String>> {
        if self.shape.object("events").is_none() {
            return Ok(Default::default());
        }
        let sql = format!("SELECT memory_id FROM events WHERE payload_json = '{ERASED}' AND memory_id != ''");
        collect(&self.connection, &sql, |row| row.get(0)).at(&self.path)
    }
}

impl Remains {
    fn checked(self, selection: &ForgetSelection, path: &Path) -> Result<Self> {
        let missing = |what: String| Finding::new(Reason::UnknownMemory, what).in_file(path);
        let unknown = selection.ids.iter().filter(|id| self.ids.binary_search(id).is_err());
        let mut findings =
            Findings::from_iter(unknown.map(|id| missing("no selected memory has this id".into()).about(id)));
        if self.ids.is_empty() && findings.is_empty() {
            findings.push(missing("no memory matches".into()));
        }
        if self.ids.is_empty() && self.is_unfinished { Ok(self) } else { findings.refuse_any().map(|()| self) }
    }
}

/// Fills `temp.forgotten` with the ids to forget.
fn select(
    connection: &Connection,
    shape: &Shape,
    selection: &ForgetSelection,
    mut see: impl FnMut(&Record<'_>),
) -> rusqlite::Result<Remains> {
    let has = |table| shape.object(table).is_some();
    let [ids, namespaces] = [&selection.ids, &selection.namespaces].map(|list| json!(list).to_string());
    let add = |table: &str, [id, identifier, namespace]: [&str; 3], also: &str| {
        let sql = format!(
            "INSERT OR IGNORE INTO forgotten SELECT {id} FROM {table} WHERE {id} IS NOT NULL AND (
                (:ids = '[]' OR {id} IN (SELECT value FROM json_each(:ids)))
                AND (:identifier IS NULL OR {identifier} = :identifier)
                AND (:namespaces = '[]' OR coalesce({namespace}, '') IN (SELECT value FROM json_each(:namespaces)))
                {also})"
        );
        connection
            .execute(&sql, named_params! {":ids": ids, ":identifier": selection.identifier, ":namespaces": namespaces})
    };
    connection.execute_batch("CREATE TEMP TABLE forgotten (id TEXT PRIMARY KEY) WITHOUT ROWID")?;
    let namespace = shape.sql(Field::Namespace);
    add("memories", ["id", "identifier", &namespace], "")?;
    connection.execute_batch(&format!(
        "CREATE TEMP TABLE doomed AS SELECT rowid AS row, id, coalesce({namespace}, '') AS namespace, content_hash
         FROM memories WHERE id IN forgotten"
    ))?;
    let mut rows = connection.prepare(&shape.select("WHERE rowid IN (SELECT row FROM doomed)"))?;
    let mut rows = rows.query([])?;
    while let Some(row) = rows.next()? {
        see(&shape.legible_record(row));
    }

    let mut remains = Remains { is_unfinished: has(REMINDER), ..Remains::default() };
    if has("events") {
        // HotMem 0.2.6 logs whole rows, and gives a fact a new id when it is added again.
        let member = |key| format!("iif(json_valid(payload_json), payload_json ->> '{key}', NULL)");
        let twin = format!(
            "AND payload_json IS NOT '{ERASED}' OR (coalesce(namespace, ''), {}) IN
                (SELECT namespace, content_hash FROM doomed WHERE content_hash != '')",
            member("content_hash")
        );
        add("events", ["memory_id", &member("identifier"), "namespace"], &twin)?;
        let count = "SELECT count(*) FROM events WHERE memory_id IN forgotten";
        remains.events = connection.query_one(count, [], |row| row.get::<_, i64>(0))?.unsigned_abs();
    }
    if has(images::TABLE) {
        add(images::TABLE, ["memory_id", "identifier", "namespace"], "AND image IS NOT NULL")?;
    }
    let texts = |sql: &str| collect(connection, sql, |row| row.get(0));
    if has(attachments::TABLE) {
        let of = |which| {
            format!("SELECT sha256 FROM {} WHERE memory_id {which} (SELECT id FROM doomed)", attachments::TABLE)
        };
        remains.attachments =
            texts(&format!("{} EXCEPT {} AND memory_id IN (SELECT id FROM memories)", of("IN"), of("NOT IN")))?;
    }
    if has("import_ledger") {
        remains.import_sources = texts(
            "SELECT DISTINCT place FROM import_ledger WHERE system IN (
                SELECT iif(json_valid(provenance_json), provenance_json ->> '$.origin.system', NULL)
                FROM memories WHERE rowid IN (SELECT row FROM doomed))",
        )?;
    }
    if has("record_files") {
        remains.record_files = texts("SELECT name FROM record_files WHERE id IN forgotten")?;
    }
    remains.ids = texts("SELECT id FROM forgotten ORDER BY id")?;
    Ok(remains)
}

fn delete(
    connection: &Connection,
    shape: &Shape,
    selection: &ForgetSelection,
    remains: &Remains,
) -> rusqlite::Result<()> {
    connection.execute_batch(&format!("CREATE TABLE IF NOT EXISTS {REMINDER} (attachment TEXT)"))?;
    let remind = format!("INSERT INTO {REMINDER} SELECT value FROM json_each(?)");
    connection.execute(&remind, [json!(remains.attachments).to_string()])?;
    // Deleting from the index only adds to it, so it is built anew.
    fulltext::drop_triggers(connection)?;
    connection.execute_batch("DELETE FROM memories WHERE rowid IN (SELECT row FROM doomed)")?;
    fulltext::rebuild(connection)?;
    fulltext::create_triggers(connection, shape)?;
    if shape.object(attachments::TABLE).is_some() {
        connection
            .execute_batch(&format!("DELETE FROM {} WHERE memory_id IN (SELECT id FROM doomed)", attachments::TABLE))?;
    }
    images::erase(connection, &remains.ids)?;
    if shape.object("events").is_none() {
        return Ok(());
    }
    // A namespace is often a person's name.
    let namespace = if selection.namespaces.is_empty() { "namespace" } else { "''" };
    connection.execute_batch(&format!(
        "DROP TRIGGER IF EXISTS events_no_update;
         UPDATE events SET payload_json = '{ERASED}', namespace = {namespace} WHERE memory_id IN forgotten;
         {}",
        shape.object("events_no_update").unwrap_or_default()
    ))?;
    let gone: Vec<(String, String)> =
        collect(connection, &format!("SELECT id, {namespace} FROM doomed"), |row| Ok((row.get(0)?, row.get(1)?)))?;
    let payload = json!({"forgotten": true});
    gone.iter()
        .try_for_each(|(id, namespace)| events::append(connection, namespace, "memory.forgotten", Some(id), &payload))
}

/// Deletes the attachments, rewrites the file without its free pages, and empties the WAL.
fn scrub(connection: &Connection, path: &Path) -> Result<()> {
    let digests: Vec<String> =
        collect(connection, &format!("SELECT attachment FROM {REMINDER}"), |row| row.get(0)).at(path)?;
    for digest in digests.iter().filter_map(|digest| Digest::from_hex(digest)) {
        let file = attachments::folder(path).join(digest.to_string());
        let needed =
            format!("SELECT 1 FROM {} WHERE sha256 = ? AND memory_id IN (SELECT id FROM memories)", attachments::TABLE);
        if !connection.prepare(&needed).and_then(|mut query| query.exists([digest.to_string()])).at(path)? {
            if_present(fs::remove_file(&file)).at(&file)?;
        }
    }
    connection.execute_batch("VACUUM").at(path)?;
    if connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).at(path)? {
        return Err(Error::refuse(Reason::StoreBusy, path, "another program is still reading the old state"));
    }
    connection.execute_batch(&format!("DROP TABLE {REMINDER}")).at(path)
}
