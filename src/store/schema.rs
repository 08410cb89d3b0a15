//! The objects of a store at version 5, and the upgrade of any older one.

use rusqlite::{Connection, OptionalExtension, Result};

use super::shape::{IdentityIndex, Shape};
use super::tombstones;
use crate::format::record::Kind;
use crate::format::{Field, Value, identity};

pub(super) const VERSION: i64 = 5;
const NOW: &str = "(strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))";

/// HotMem 0.2.6 adds a unique index on `content_hash` alone unless one of this name exists.
pub(super) const IDENTITY_INDEX: &str = "idx_memories_content_hash_unique";
pub(super) const IDENTITY_COLUMNS: &str = "namespace,content_hash,identifier";
/// Only a server makes it, since it would slow every restore into a new store.
pub(super) const NAMESPACE_INDEX: &str = "idx_memories_namespace_created";

pub(crate) fn version(connection: &Connection) -> Result<i64> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// What a column holds in a row that does not set it.
pub(super) fn default_sql(field: Field) -> String {
    match (field, field.default()) {
        (Field::EmbeddingDim, _) => "64".into(),
        (Field::EmbeddingModel, _) => "''".into(),
        (_, Value::Text(text)) => format!("'{text}'"),
        (_, Value::Integer(number)) => number.to_string(),
        (_, Value::Real(number)) => number.to_string(),
        _ => "NULL".into(),
    }
}

fn column_sql(field: Field, in_new_table: bool) -> String {
    let kind = match field.kind() {
        Kind::Integer => "INTEGER",
        Kind::Real => "REAL",
        Kind::Vector => "BLOB",
        Kind::Text | Kind::Object | Kind::List => "TEXT",
    };
    let constraint = match (field, default_sql(field).as_str()) {
        (Field::Id, _) => " PRIMARY KEY".into(),
        (Field::Identifier, _) => " NOT NULL".into(),
        // A column that is added later cannot have a computed default.
        (Field::CreatedAt, _) if in_new_table => format!(" DEFAULT {NOW}"),
        (_, "NULL") => String::new(),
        (_, default) => format!(" DEFAULT {default}"),
    };
    format!("{} {kind}{constraint}", field.column())
}

pub(super) fn create_memories(connection: &Connection) -> Result<()> {
    let columns = Field::ALL.map(|field| column_sql(field, true)).join(",\n    ");
    connection.execute_batch(&format!("CREATE TABLE memories (\n    {columns}\n)"))
}

/// Adds whatever the store lacks, apart from the full-text index. Runs inside a transaction.
pub(crate) fn upgrade(connection: &Connection, shape: &Shape) -> Result<()> {
    for &field in &shape.missing {
        connection.execute_batch(&format!("ALTER TABLE memories ADD COLUMN {}", column_sql(field, false)))?;
    }
    if shape.identity_index == IdentityIndex::Missing {
        create_identity_index(connection)?;
    }
    connection.execute_batch(&include_str!("schema.sql").replace("{now}", NOW))?;
    if shape.object(tombstones::TABLE).is_none() {
        tombstones::create(connection, shape)?;
    }
    if shape.object("store_identity").is_none() {
        connection.execute_batch("CREATE TABLE store_identity (id TEXT NOT NULL)")?;
        connection.execute("INSERT INTO store_identity VALUES (?1)", [identity::random_id()])?;
    }
    if version(connection)? < VERSION {
        connection.pragma_update(None, "user_version", VERSION)?;
    }
    Ok(())
}

/// The store's own random id. It gets one when hotmem first writes to it.
pub(crate) fn store_id(connection: &Connection, shape: &Shape) -> Result<Option<String>> {
    if shape.object("store_identity").is_none() {
        return Ok(None);
    }
    connection.query_row("SELECT id FROM store_identity", [], |row| row.get(0)).optional()
}

pub(super) fn create_identity_index(connection: &Connection) -> Result<()> {
    connection.execute_batch(&format!("DROP INDEX IF EXISTS {IDENTITY_INDEX}"))?;
    let create =
        format!("CREATE UNIQUE INDEX {IDENTITY_INDEX} ON memories({IDENTITY_COLUMNS}) WHERE content_hash != ''");
    match connection.execute_batch(&create) {
        // An old store may hold one memory twice. Both rows stay, and lookups use a plain index.
        Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::ConstraintViolation) => {
            connection.execute_batch("CREATE INDEX IF NOT EXISTS idx_memories_content_hash ON memories(content_hash)")
        }
        created => created,
    }
}
