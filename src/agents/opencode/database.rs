//! OpenCode's sessions in `opencode.db`, from version 1.2. One database can hold the tables of both versions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::{Connection, OptionalExtension};
use serde_json::{Value, json};

use super::{Listed, message_record};
use crate::agents::database::{self, has_table};
use crate::agents::node::Node;
use crate::agents::transcript::Sink;
use crate::agents::{Stamp, Transcript};
use crate::format::json;
use crate::{At, Error, Reason, Result};

/// No other table can be read. Some of those hold login tokens.
const TABLES: &[&str] = &["session", "message", "part", "session_v2", "session_message", "session_part"];

/// The tables of one version.
struct Schema {
    sessions: &'static str,
    messages: &'static str,
    message_type: &'static str,
    message_order: &'static str,
    parts: &'static str,
    part_order: &'static str,
}

/// An upgrade copies a session and leaves the old rows, so the newer comes first.
const SCHEMAS: [Schema; 2] = [
    Schema {
        sessions: "session_v2",
        messages: "session_message",
        message_type: "type",
        message_order: "seq",
        parts: "session_part",
        part_order: "ordinal",
    },
    // An id begins with only the low bits of the time, so ids alone can be out of order.
    Schema {
        sessions: "session",
        messages: "message",
        message_type: "''",
        message_order: "time_created, id",
        parts: "part",
        part_order: "id",
    },
];

fn schemas(connection: &Connection) -> rusqlite::Result<Vec<&'static Schema>> {
    let mut found = Vec::new();
    for schema in &SCHEMAS {
        if has_table(connection, schema.sessions)? && has_table(connection, schema.messages)? {
            found.push(schema);
        }
    }
    Ok(found)
}

/// The sessions that people started.
pub(super) fn sessions(path: &Path) -> Result<Vec<Listed>> {
    let connection = database::open(path, TABLES)?;
    let mut found = BTreeMap::<String, String>::new();
    for Schema { sessions, .. } in schemas(&connection).at(path)? {
        let sql = format!("SELECT id, directory FROM {sessions} WHERE parent_id IS NULL");
        let mut query = connection.prepare(&sql).at(path)?;
        for row in query.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).at(path)? {
            let (id, directory) = row.at(path)?;
            found.entry(id).or_insert(directory);
        }
    }
    Ok(found.into_iter().filter_map(|(id, directory)| Some(Listed { path: path_of(path, &id)?, directory })).collect())
}

/// `None` for an id that would lead elsewhere.
fn path_of(database: &Path, id: &str) -> Option<PathBuf> {
    (Path::new(id).file_name()? == id).then(|| database.join(id))
}

/// One session of a database.
struct Stored<'a> {
    connection: Connection,
    schema: &'static Schema,
    database: &'a Path,
    id: &'a str,
    /// The first of its records.
    header: String,
}

impl<'a> Stored<'a> {
    fn find(path: &'a Path) -> Result<Option<Self>> {
        let Some((database, id)) = database::split(path) else { return Ok(None) };
        let connection = database::open(database, TABLES)?;
        for schema in schemas(&connection).at(database)? {
            if let Some(header) = header(&connection, schema, id).optional().at(database)? {
                return Ok(Some(Self { connection, schema, database, id, header }));
            }
        }
        Ok(None)
    }

    /// Early builds of version 2 keep every part inside its message.
    fn parts_table(&self) -> rusqlite::Result<Option<&'static str>> {
        Ok(has_table(&self.connection, self.schema.parts)?.then_some(self.schema.parts))
    }

    fn stamp(&self) -> rusqlite::Result<Stamp> {
        let sql = format!("SELECT time_updated FROM {} WHERE id = ?", self.schema.sessions);
        let (mut bytes, mut time) =
            (self.header.len() as i64, self.connection.query_row(&sql, [self.id], |row| row.get(0))?);
        for table in [self.schema.messages].into_iter().chain(self.parts_table()?) {
            let sql = format!(
                "SELECT ifnull(sum(octet_length(data)), 0), ifnull(max(time_updated), 0) FROM {table} WHERE session_id = ?"
            );
            let (more, last): (i64, i64) = self.connection.query_row(&sql, [self.id], |row| row.try_into())?;
            (bytes, time) = (bytes + more, last.max(time));
        }
        let written = UNIX_EPOCH.checked_add(Duration::from_millis(time.unsigned_abs()));
        Ok((bytes.unsigned_abs(), written.unwrap_or(UNIX_EPOCH)))
    }

    fn parts(&self, table: &str, message_id: &str) -> rusqlite::Result<Vec<Vec<u8>>> {
        let sql =
            format!("SELECT CAST(data AS BLOB) FROM {table} WHERE message_id = ? ORDER BY {}", self.schema.part_order);
        self.connection.prepare_cached(&sql)?.query_map([message_id], |row| row.get(0))?.collect()
    }

    /// The query of the messages stays open throughout, so all rows are of one moment.
    fn records(&self, sink: Sink<'_>) -> Result<()> {
        let (Schema { messages, message_type, message_order, .. }, path) = (self.schema, self.database);
        let parts_table = self.parts_table().at(path)?;
        let sql = format!(
            "SELECT id, {message_type}, CAST(data AS BLOB) FROM {messages} WHERE session_id = ? ORDER BY {message_order}"
        );
        let mut query = self.connection.prepare(&sql).at(path)?;
        let mut rows = query.query([self.id]).at(path)?;
        let mut wants_more = sink(self.header.as_bytes())?;
        while wants_more && let Some(row) = rows.next().at(path)? {
            let (id, kind, info) = <(String, String, Vec<u8>)>::try_from(row).at(path)?;
            let parts = parts_table.map(|table| self.parts(table, &id)).transpose().at(path)?.unwrap_or_default();
            let members = format!(r#""id":{},"type":{},"#, json::quote(&id), json::quote(&kind));
            wants_more = sink(&message_record(&members, &info, &parts))?;
        }
        Ok(())
    }
}

fn header(connection: &Connection, schema: &Schema, id: &str) -> rusqlite::Result<String> {
    let sql =
        format!("SELECT directory, parent_id, version, revert, time_created FROM {} WHERE id = ?", schema.sessions);
    connection.query_row(&sql, [id], |row| {
        let text = |column| row.get::<_, Option<String>>(column);
        let revert = text(3)?.and_then(|revert| serde_json::from_str::<Value>(&revert).ok());
        let info = json!({
            "id": id,
            "directory": text(0)?,
            "parentID": text(1)?,
            "version": text(2)?,
            "revert": revert,
            "time": {"created": row.get::<_, i64>(4)?},
        });
        Ok(json!({"info": info, "messages": []}).to_string())
    })
}

pub(super) fn open(path: &Path) -> Result<Option<Transcript>> {
    let Some(stored) = Stored::find(path)? else { return Ok(None) };
    Ok(Transcript::with_header(path, &Node::parse(&stored.header), records).map(|(transcript, _)| transcript))
}

fn records(path: &Path, sink: Sink<'_>) -> Result<()> {
    let gone = || Error::refuse(Reason::SessionNotFound, path, "the session is no longer in the database");
    Stored::find(path)?.ok_or_else(gone)?.records(sink)
}

pub(super) fn exists(path: &Path) -> bool {
    matches!(Stored::find(path), Ok(Some(_)))
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    Stored::find(path).ok()??.stamp().ok()
}

/// The sessions of a session's subagents. `None` if it is in no database.
pub(super) fn children(path: &Path) -> Option<Vec<PathBuf>> {
    let stored = Stored::find(path).ok()??;
    let sql = format!("SELECT id FROM {} WHERE parent_id = ?", stored.schema.sessions);
    let mut query = stored.connection.prepare(&sql).ok()?;
    let ids = query.query_map([stored.id], |row| row.get::<_, String>(0)).ok()?;
    Some(ids.flatten().filter_map(|id| path_of(stored.database, &id)).collect())
}
