//! Removes memories so that no byte of the store, its log or its index still has them.
//!
//! One transaction deletes them. Their bytes then lie in free pages and in the WAL until the file is
//! rewritten, so that transaction leaves a table as a marker, and the next run finishes what a killed one began.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use rusqlite::{Connection, named_params};
use serde_json::json;

use super::{ForgetOptions, sweep};
use crate::format::record::Layout;
use crate::format::typed::row::{self, Stored};
use crate::format::typed::{Author, RecordKind, RecordStatus};
use crate::format::{Field, Record, ShortHash, Tombstone, Tombstones};
use crate::io::{Digest, if_present};
use crate::store::shape::Shape;
use crate::store::sql::collect;
use crate::store::tombstones::{ERASED_PAYLOAD, PENDING};
use crate::store::{Gone, Store, Transaction, attachments, events, statuses, tombstones, tracking, versions};
use crate::sync::receiver::images;
use crate::{At, Control, Error, Finding, Findings, Phase, Reason, Result};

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
pub(crate) struct Selected {
    /// Those of the memories, and those that only the log, a tombstone or an undo image still knows.
    pub(crate) ids: Vec<String>,
    pub(crate) events: u64,
    /// How many attachments no other memory has.
    pub(crate) attachments: u64,
    /// Where the sources lie that the memories' systems were imported from.
    pub(crate) import_sources: Vec<String>,
    /// The names of the files that typed records among them are indexed from.
    pub(crate) record_files: Vec<String>,
    /// Whether an earlier run was cut short.
    is_unfinished: bool,
}

/// Forgets the selected memories, each of which is first passed to `visit`. `erase_elsewhere` runs once they
/// are deleted, and again in the next run if this one is cut short.
pub(crate) fn forget(
    path: &Path,
    selection: &ForgetSelection,
    ForgetOptions { dry_run, by_agent, .. }: &ForgetOptions,
    mut visit: impl FnMut(&Record<'_>),
    erase_elsewhere: impl FnOnce(&Selected) -> Result<()>,
    control: &Control,
) -> Result<Selected> {
    let Store { connection, shape, .. } = Store::open(path, control)?;
    let mut select = |connection: &Connection, shape: &Shape| {
        let mut protected = Findings::default();
        let visit = |record: &Record<'_>| {
            let message = "a person has written or confirmed this typed record, so an agent cannot forget it";
            protected.extend((*by_agent && is_of_person(record)).then(|| record.finding(Reason::NeedsPerson, message)));
            visit(record);
        };
        let selected = select(connection, shape, selection, visit).at(path)?.checked(selection, path)?;
        protected.refuse_any().map(|()| selected)
    };
    if *dry_run {
        let selected = select(&connection, &shape)?;
        return erase_elsewhere(&selected).map(|()| selected);
    }
    drop(connection);
    let mut transaction = Transaction::begin(path, control)?;
    let selected = select(transaction.connection(), transaction.shape())?;
    control.begin(Phase::Writing, 0);
    // Deleting from the index only adds to it.
    transaction.rebuild_fulltext()?;
    // A namespace is often a person's name.
    remove(&mut transaction, &selected.ids, !selection.namespaces.is_empty())?;
    mark_unfinished(&transaction).at(path)?;
    statuses::renew(&mut transaction)?;
    let connection = transaction.commit()?;

    control.begin(Phase::Finishing, 0);
    let erased = erase_elsewhere(&selected).and_then(|()| erase_file_names(&connection, &selected).at(path));
    erased.and_then(|()| scrub(&connection, path)).map_err(|error| {
        let message = format!("the memories are deleted, but their bytes may still be in the file: {error}");
        Error::refuse(Reason::NotScrubbed, path, message)
    })?;
    Ok(selected)
}

/// Whether a row is a typed record or an act that is not an agent's alone. An agent's decision is proposed until a person
/// confirms it.
fn is_of_person(record: &Record<'_>) -> bool {
    match row::read_head(record.id(), record.text(Field::Metadata)) {
        Ok(Some(Stored::Record(head))) => {
            head.by != Author::Agent || head.kind == RecordKind::Decision && head.status != RecordStatus::Proposed
        }
        Ok(Some(Stored::Act(act))) => act.by != Author::Agent,
        _ => false,
    }
}

impl Selected {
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

/// Fills `temp.forgotten` with the ids to forget, and `temp.selected_rows` with the rows that have them.
fn select(
    connection: &Connection,
    shape: &Shape,
    selection: &ForgetSelection,
    mut visit: impl FnMut(&Record<'_>),
) -> rusqlite::Result<Selected> {
    let has = |table| shape.object(table).is_some();
    let [ids, namespaces] = [&selection.ids, &selection.namespaces].map(|list| json!(list).to_string());
    let add = |table: &str, [id, identifier, namespace]: [&str; 3], also: &str| {
        let sql = format!(
            "INSERT OR IGNORE INTO forgotten SELECT {id}, {identifier}, coalesce({namespace}, '') FROM {table}
             WHERE {id} IS NOT NULL AND (
                (:ids = '[]' OR {id} IN (SELECT value FROM json_each(:ids)))
                AND (:identifier IS NULL OR {identifier} = :identifier)
                AND (:namespaces = '[]' OR coalesce({namespace}, '') IN (SELECT value FROM json_each(:namespaces)))
                {also})"
        );
        connection
            .execute(&sql, named_params! {":ids": ids, ":identifier": selection.identifier, ":namespaces": namespaces})
    };
    connection
        .execute_batch("CREATE TEMP TABLE forgotten (id TEXT PRIMARY KEY, identifier, namespace) WITHOUT ROWID")?;
    let namespace = shape.sql(Field::Namespace);
    add("memories", ["id", "identifier", &namespace], "")?;
    connection.execute_batch(&format!(
        "CREATE TEMP TABLE selected_rows AS SELECT rowid AS row, id, coalesce({namespace}, '') AS namespace, content_hash
         FROM memories WHERE id IN (SELECT id FROM forgotten)"
    ))?;
    let mut rows = connection.prepare(&shape.select("WHERE rowid IN (SELECT row FROM selected_rows)"))?;
    let mut rows = rows.query([])?;
    while let Some(row) = rows.next()? {
        visit(&shape.lossy_record(row));
    }

    if has(tombstones::TABLE) {
        add(tombstones::TABLE, ["memory_id", "identifier", "namespace"], "")?;
    }
    if has(images::TABLE) {
        add(images::TABLE, ["memory_id", "identifier", "namespace"], "AND image IS NOT NULL")?;
    }
    if has(versions::TABLE) {
        add(
            versions::TABLE,
            ["memory_id", "identifier", "namespace"],
            "AND memory_id NOT IN (SELECT id FROM memories)",
        )?;
    }
    let removed = "SELECT id, identifier, namespace FROM forgotten WHERE id NOT IN (SELECT id FROM memories)";
    let removed: Vec<[String; 3]> = collect(connection, removed, |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?]))?;
    for names in removed {
        let mut record = Record::default();
        for (field, name) in [Field::Id, Field::Identifier, Field::Namespace].into_iter().zip(names) {
            record.set(field, name);
        }
        visit(&record);
    }

    let count = |sql: &str| connection.query_one(sql, [], |row| row.get(0)).map(i64::unsigned_abs);
    let texts = |sql: &str| collect(connection, sql, |row| row.get(0));
    let mut selected = Selected { is_unfinished: has(PENDING) || has(sweep::PENDING), ..Selected::default() };
    if has("events") {
        // HotMem 0.2.6 logs whole rows, and gives a fact a new id when it is added again.
        let twin = format!(
            "AND payload_json IS NOT '{ERASED_PAYLOAD}' OR (coalesce(namespace, ''), {}) IN
                (SELECT namespace, content_hash FROM selected_rows WHERE content_hash != '')",
            logged("content_hash")
        );
        add("events", ["memory_id", &logged("identifier"), "namespace"], &twin)?;
        selected.events = count("SELECT count(*) FROM events WHERE memory_id IN (SELECT id FROM forgotten)")?;
    }
    if has(attachments::TABLE) {
        let of = |which| format!("SELECT sha256 FROM {} WHERE {which} ({LOSES_ATTACHMENT})", attachments::TABLE);
        selected.attachments = count(&format!("SELECT count(*) FROM ({} EXCEPT {})", of(""), of("NOT")))?;
    }
    if has("import_ledger") {
        selected.import_sources = texts(
            "SELECT DISTINCT place FROM import_ledger WHERE system IN (
                SELECT iif(json_valid(provenance_json), provenance_json ->> '$.origin.system', NULL)
                FROM memories WHERE rowid IN (SELECT row FROM selected_rows))",
        )?;
    }
    if has("record_files") {
        // The file of a forgotten record may have come back with a checkout.
        add("record_files", ["id", "NULL", "NULL"], "AND :ids != '[]' AND problem IS NOT NULL")?;
        selected.record_files = texts("SELECT name FROM record_files WHERE id IN (SELECT id FROM forgotten)")?;
        if selected.is_unfinished {
            selected.record_files.extend(files_of_forgotten_records(connection, shape)?);
        }
    }
    selected.ids = texts("SELECT id FROM forgotten ORDER BY id")?;
    Ok(selected)
}

/// Fills the same tables for one row, on a connection that may have done so before.
pub(super) fn select_one(
    connection: &Connection,
    rowid: Option<i64>,
    id: &str,
    namespace: &str,
) -> rusqlite::Result<()> {
    connection.execute_batch(
        "CREATE TEMP TABLE IF NOT EXISTS forgotten (id, namespace); DELETE FROM forgotten;
         CREATE TEMP TABLE IF NOT EXISTS selected_rows (row, id); DELETE FROM selected_rows",
    )?;
    connection.prepare_cached("INSERT INTO forgotten VALUES (?, ?)")?.execute([id, namespace])?;
    connection
        .prepare_cached("INSERT INTO selected_rows SELECT ?1, ?2 WHERE ?1 IS NOT NULL")?
        .execute((rowid, id))
        .map(drop)
}

/// A member of an event's payload.
fn logged(key: &str) -> String {
    format!("iif(json_valid(payload_json), payload_json ->> '{key}', NULL)")
}

/// The condition that an attachment's memory is forgotten, and has no row that stays.
const LOSES_ATTACHMENT: &str = "memory_id IN (SELECT id FROM selected_rows)
    OR memory_id IN (SELECT id FROM forgotten) AND NOT EXISTS (SELECT 1 FROM memories WHERE id = memory_id)";

fn files_of_forgotten_records(connection: &Connection, shape: &Shape) -> rusqlite::Result<Vec<String>> {
    let tombstones = Tombstones::from_iter(tombstones::all(connection, shape)?);
    let sql = "SELECT name, id FROM record_files WHERE id NOT IN (SELECT id FROM memories) AND id IS NOT NULL";
    let files: Vec<(String, String)> = collect(connection, sql, |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok(files.into_iter().filter(|(_, id)| tombstones.covers_id(id)).map(|(name, _)| name).collect())
}

/// The name of a record's file has words of its title. It goes last, since a run that is cut short needs it.
fn erase_file_names(connection: &Connection, selected: &Selected) -> rusqlite::Result<()> {
    if !selected.record_files.is_empty() {
        connection.execute_batch("DELETE FROM record_index")?;
        let sql = "DELETE FROM record_files WHERE name IN (SELECT value FROM json_each(?1))";
        connection.execute(sql, [json!(selected.record_files).to_string()])?;
    }
    Ok(())
}

/// Deletes the selected rows and all that other tables have of them, and leaves a tombstone for each version that the
/// store knows. `ids` are those of `temp.forgotten`.
pub(super) fn remove(transaction: &mut Transaction, ids: &[String], hides_namespace: bool) -> Result<()> {
    transaction.for_each("rowid IN (SELECT row FROM selected_rows)", [], |transaction, row| {
        transaction.delete(row, Some(Gone::Forgotten))?;
        let namespace = if hides_namespace { "" } else { row.record.text(Field::Namespace) };
        transaction.log(namespace, "memory.forgotten", Some(row.record.id()), &json!({"forgotten": true}))
    })?;
    for tombstone in earlier_versions(transaction).at(transaction.path())? {
        transaction.add_tombstone(&tombstone)?;
    }
    let gone: Vec<(String, String)> =
        collect(transaction.connection(), "SELECT id, namespace FROM forgotten", |row| Ok((row.get(0)?, row.get(1)?)))
            .at(transaction.path())?;
    gone.iter().try_for_each(|(id, namespace)| transaction.forget_id(id, namespace))?;
    erase_side_tables(transaction, ids, hides_namespace).at(transaction.path())
}

/// The condition that a memory is forgotten. One that only had the same text once keeps its row, and gets no tombstone.
const IS_GONE: &str =
    "memory_id IN (SELECT id FROM forgotten) AND NOT EXISTS (SELECT 1 FROM memories WHERE id = memory_id)";

/// The versions that the log, the edits and the undo images have.
fn earlier_versions(transaction: &Transaction) -> rusqlite::Result<Vec<Tombstone>> {
    let sql = format!(
        "SELECT memory_id, coalesce(namespace, ''), {} AS hash, {} AS name FROM events
         WHERE {IS_GONE} AND typeof(hash) = 'text' AND typeof(name) = 'text'",
        logged("content_hash"),
        logged("identifier")
    );
    let mut versions: Vec<_> = collect(transaction.connection(), &sql, |row| {
        let [id, namespace, hash, identifier]: [String; 4] = [row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?];
        let identity = ShortHash::of_identity(&namespace, &hash, &identifier, "");
        Ok(Tombstone { identity, ..Tombstone::of_id(&id, &namespace) })
    })?;
    if transaction.connection().table_exists(None, versions::TABLE)? {
        // What a memory once said may be what another says now.
        let sql = format!(
            "SELECT memory_id, namespace, identity FROM {} AS kept WHERE {IS_GONE} AND NOT EXISTS (
                SELECT 1 FROM memories WHERE content_hash != '' AND content_hash = kept.content_hash
                    AND namespace = kept.namespace AND identifier = kept.identifier)",
            versions::TABLE
        );
        versions.extend(collect::<_, Vec<_>>(transaction.connection(), &sql, |row| {
            let (id, namespace): (String, String) = (row.get(0)?, row.get(1)?);
            Ok(Tombstone { identity: ShortHash(row.get(2)?), ..Tombstone::of_id(&id, &namespace) })
        })?);
    }
    if transaction.shape().object(images::TABLE).is_some() {
        let sql = format!("SELECT image FROM {} WHERE {IS_GONE} AND image != ''", images::TABLE);
        for line in collect::<String, Vec<_>>(transaction.connection(), &sql, |row| row.get(0))? {
            let image = Record::parse(&line, Layout::Interchange, "");
            versions.extend(image.iter().map(Tombstone::of));
        }
    }
    Ok(versions)
}

fn erase_side_tables(transaction: &Transaction, ids: &[String], hides_namespace: bool) -> rusqlite::Result<()> {
    let connection = transaction.connection();
    if transaction.shape().object(attachments::TABLE).is_some() {
        connection.execute_batch(&format!("DELETE FROM {} WHERE {LOSES_ATTACHMENT}", attachments::TABLE))?;
    }
    for table in [versions::TABLE, tracking::OTHER_VALUES] {
        if connection.table_exists(None, table)? {
            connection.execute_batch(&format!("DELETE FROM {table} WHERE {IS_GONE}"))?;
        }
    }
    images::erase(connection, ids)?;
    let namespace = if hides_namespace { "''" } else { "namespace" };
    events::erase(transaction, "memory_id IN (SELECT id FROM forgotten)", namespace)
}

/// Leaves the marker, which also stands for the deletes that no sweep has finished.
fn mark_unfinished(transaction: &Transaction) -> rusqlite::Result<()> {
    if transaction.shape().object(sweep::PENDING).is_some() {
        sweep::erase_events(transaction, 0, i64::MAX)?;
        transaction.connection().execute_batch(&format!("DROP TABLE {}", sweep::PENDING))?;
    }
    transaction.connection().execute_batch(tombstones::CREATE_PENDING)
}

/// Deletes the attachments that no memory has, rewrites the file without its free pages, and empties the WAL.
fn scrub(connection: &Connection, path: &Path) -> Result<()> {
    remove_unused_attachments(connection, path)?;
    crate::store::wipe::rewrite(connection, path)?;
    connection.execute_batch(&format!("DROP TABLE {PENDING}")).at(path)
}

pub(super) fn remove_unused_attachments(connection: &Connection, path: &Path) -> Result<()> {
    let folder = attachments::folder(path);
    if connection.table_exists(None, attachments::TABLE).at(path)?
        && let Some(files) = if_present(fs::read_dir(&folder)).at(&folder)?
    {
        let sql = format!("SELECT sha256 FROM {}", attachments::TABLE);
        let needed: HashSet<String> = collect(connection, &sql, |row| row.get(0)).at(path)?;
        for file in files {
            let name = file.at(&folder)?.file_name().to_string_lossy().into_owned();
            if Digest::from_hex(&name).is_some() && !needed.contains(&name) {
                fs::remove_file(folder.join(name)).at(&folder)?;
            }
        }
    }
    Ok(())
}
