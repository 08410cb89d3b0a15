//! Another program's SQLite database. Nothing is written to it or beside it.
//!
//! Even a read-only connection creates and changes sidecar files when a database is in WAL mode,
//! and cannot roll a journal back. Such a database is read from a private copy.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};
use tempfile::TempDir;

use super::damaged;
use crate::io::{files, with_suffix};
use crate::{At, Control, Error, Reason, Result, platform, store};

const LOGS: [&str; 2] = ["-wal", "-journal"];

/// One state of a database.
pub(crate) struct Database {
    connection: Connection,
    pub(crate) path: PathBuf,
    /// Dropped after the connection.
    _copy: Option<TempDir>,
}

/// The first bytes of a plain file. Nothing for anything else.
pub(crate) fn head(path: &Path, count: u64) -> Vec<u8> {
    // An error is reported when the whole file is read.
    if path.is_file() { files::read_start(path, count).unwrap_or_default() } else { Vec::new() }
}

pub(crate) fn is_database(path: &Path) -> bool {
    head(path, 16) == store::MAGIC
}

impl Database {
    /// `None` if `path` is no SQLite database.
    pub(crate) fn open(path: &Path, control: &Control) -> Result<Option<Self>> {
        const ATTEMPTS: usize = 100;
        if !is_database(path) {
            return Ok(None);
        }
        let real = platform::real_path(path).at(path)?;
        for _ in 0..ATTEMPTS {
            let (header, size) = (head(&real, 20), fs::metadata(&real).at(path)?.len());
            let has_no_log = LOGS.iter().all(|log| head(&with_suffix(&real, log), 1).is_empty());
            // SQLite reads the missing end of a page as zeros.
            if has_no_log && page_size(&header).is_some_and(|page| !size.is_multiple_of(page)) {
                return Err(damaged(path, "the database is cut off in the middle of a page"));
            }
            if has_no_log && header.get(18..) != Some(&[2, 2]) {
                return Self::connect(&real, path, None, control).map(Some);
            }
            let folder = files::private_folder()?;
            let copy = folder.path().join("copy");
            if copy_one_state(&real, &copy).at(path)? {
                return Self::connect(&copy, path, Some(folder), control).map(Some);
            }
            control.check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::refuse(Reason::StoreBusy, path, "the database kept changing while it was read"))
    }

    fn connect(file: &Path, path: &Path, copy: Option<TempDir>, control: &Control) -> Result<Self> {
        let mode = if copy.is_some() { OpenFlags::SQLITE_OPEN_READ_WRITE } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
        let connection = Connection::open_with_flags(file, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX);
        let connection = store::configure(connection, control).at(path)?;
        let database = Self { connection, path: path.to_owned(), _copy: copy };
        let begin = "PRAGMA trusted_schema = OFF; BEGIN; SELECT 1 FROM sqlite_schema WHERE 0";
        database.explain(database.connection.execute_batch(begin))?;
        Ok(database)
    }

    fn explain<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.or_else(|error| match error.sqlite_error_code() {
            // The last two are how SQLite says that a table or a column is missing.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Err(damaged(&self.path, error.to_string()))
            }
            _ => Err(error).at(&self.path),
        })
    }

    /// The columns of a table. None if there is no such table.
    pub(crate) fn columns(&self, table: &str) -> Result<Vec<String>> {
        let sql =
            "SELECT c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name = ?1";
        let mut names = Vec::new();
        self.each(sql, [table], |row| {
            names.extend(text(row, 0).map(str::to_owned));
            Ok(())
        })?;
        Ok(names)
    }

    pub(crate) fn has(&self, table: &str, columns: &[&str]) -> Result<bool> {
        let present = self.columns(table)?;
        Ok(columns.iter().all(|&column| present.iter().any(|name| name == column)))
    }

    pub(crate) fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut query = self.explain(self.connection.prepare_cached(sql))?;
        let mut rows = self.explain(query.query(params))?;
        while let Some(row) = self.explain(rows.next())? {
            visit(row)?;
        }
        Ok(())
    }
}

pub(crate) fn cell<'r>(row: &'r Row<'_>, index: usize) -> ValueRef<'r> {
    row.get_ref(index).unwrap_or(ValueRef::Null)
}

/// A cell that holds UTF-8, as text or as a blob.
pub(crate) fn text<'r>(row: &'r Row<'_>, index: usize) -> Option<&'r str> {
    simdutf8::basic::from_utf8(cell(row, index).as_bytes().ok()?).ok()
}

/// A time, which is text or a number.
pub(crate) fn time(row: &Row<'_>, index: usize) -> Option<String> {
    match cell(row, index) {
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        _ => text(row, index).map(str::to_owned),
    }
}

fn page_size(header: &[u8]) -> Option<u64> {
    let size = u16::from_be_bytes(*header.get(16..)?.first_chunk()?);
    if size == 1 { Some(1 << 16) } else { size.is_power_of_two().then_some(size.into()) }
}

/// Copies a database with its logs. False if a writer got in the way.
///
/// While a WAL keeps its header it only grows, and it holds every page that a checkpoint changes.
/// So the database may change under the copy, as long as the WAL is copied after it.
fn copy_one_state(database: &Path, copy: &Path) -> io::Result<bool> {
    let stamp = |path: &Path| fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?))).ok();
    let state = || -> (Vec<u8>, [Option<(u64, SystemTime)>; 2]) {
        let header = head(&with_suffix(database, "-wal"), 32);
        let stamps =
            if header.is_empty() { [stamp(database), stamp(&with_suffix(database, "-journal"))] } else { [None; 2] };
        (header, stamps)
    };
    let before = state();
    for suffix in [""].into_iter().chain(LOGS) {
        match File::open(with_suffix(database, suffix)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !suffix.is_empty() => {}
            file => _ = io::copy(&mut file?, &mut File::create(with_suffix(copy, suffix))?)?,
        }
    }
    Ok(state() == before)
}
