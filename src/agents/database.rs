//! Reads an agent's SQLite database. It can hold login tokens, so only named tables can be read at all.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, OpenFlags};

use crate::io::{files, with_suffix};
use crate::{At, Result, platform};

const MAGIC: &[u8] = b"SQLite format 3\0";

fn is_named_as_lines(path: &Path) -> bool {
    files::has_extension(path, &["jsonl"])
}

pub(super) fn is_database(path: &Path) -> bool {
    !is_named_as_lines(path)
        && path.is_file()
        && files::read_start(path, MAGIC.len() as u64).is_ok_and(|start| start == MAGIC)
}

/// The two parts of the path `DATABASE/ID`.
pub(super) fn split(path: &Path) -> Option<(&Path, &str)> {
    let database = path.parent().filter(|parent| !is_named_as_lines(path) && is_database(parent))?;
    Some((database, path.file_name()?.to_str()?))
}

/// A connection on which reading any but the `tables` fails, also through a view.
pub(super) fn open(path: &Path, tables: &'static [&'static str]) -> Result<Connection> {
    let real = platform::real_path(path).at(path)?;
    // Without a log nobody has it open, and an ordinary reader would leave files in the agent's folder.
    let is_in_use = ["-wal", "-journal"].iter().any(|suffix| with_suffix(&real, suffix).exists());
    let name = percent_encode(real.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let address = format!("file:{name}?immutable={}", u8::from(!is_in_use));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(address, flags).at(path)?;
    let authorise = move |context: AuthContext<'_>| match context.action {
        AuthAction::Read { table_name, .. } if table_name == "sqlite_master" || tables.contains(&table_name) => {
            Authorization::Allow
        }
        AuthAction::Select | AuthAction::Function { .. } => Authorization::Allow,
        _ => Authorization::Deny,
    };
    connection.authorizer(Some(authorise)).at(path)?;
    Ok(connection)
}

pub(super) fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_tables_can_be_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a ?#%.db");
        let tables = "CREATE TABLE part (data); CREATE TABLE credential (value);
            CREATE VIEW message AS SELECT value AS data FROM credential";
        Connection::open(&path).unwrap().execute_batch(tables).unwrap();
        let connection = open(&path, &["part", "message"]).unwrap();
        assert!(connection.prepare("SELECT data FROM part").is_ok());
        for sql in
            ["SELECT value FROM credential", "SELECT data FROM message", "VACUUM INTO 'copy'", "DELETE FROM part"]
        {
            assert!(connection.execute_batch(sql).is_err(), "{sql}");
        }
    }
}
