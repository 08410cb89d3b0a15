//! Small statements that several parts of the store run.

use rusqlite::types::Value as Sql;
use rusqlite::{Connection, Row};

/// Runs a statement that has no parameters, and keeps it prepared.
pub(crate) fn run(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute([]).map(drop)
}

/// What `read` makes of each row of a query.
pub(crate) fn collect<T, C: FromIterator<T>>(
    connection: &Connection,
    sql: &str,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<C> {
    connection.prepare(sql)?.query_map([], read)?.collect()
}

/// Outside a transaction, it changes with every commit by another connection.
pub(crate) fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA data_version")?.query_one([], |row| row.get(0))
}

/// The condition that joins those that have a value, and its parameters.
pub(super) fn all_of<C: AsRef<str>>(conditions: impl IntoIterator<Item = (C, Option<Sql>)>) -> (String, Vec<Sql>) {
    let given = conditions.into_iter().filter_map(|(condition, value)| Some((condition, value?)));
    given.fold(("1".to_owned(), Vec::new()), |(all, mut params), (condition, value)| {
        params.push(value);
        (format!("{all} AND {}", condition.as_ref()), params)
    })
}
