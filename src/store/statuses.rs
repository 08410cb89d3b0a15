//! The copy of a typed record's status that its row holds for search. Like an index, it follows from the other rows.

use rusqlite::Connection;

use super::load::loader::{LoadPolicy, Loader};
use super::shape::Shape;
use super::transaction::Transaction;
use crate::format::typed::row::{PREFIX, Stored};
use crate::format::typed::{Graph, Node, RecordStatus, row};
use crate::format::{Cell, Field, Record, json};
use crate::{At, Result};

/// The condition that a row is typed, in a form that the index on identifiers serves.
pub(crate) fn is_typed() -> String {
    format!("identifier >= '{PREFIX}' AND identifier < '{PREFIX}~'")
}

/// Makes each typed row show its status again, after rows have come or gone.
pub(crate) fn renew(transaction: &mut Transaction) -> Result<()> {
    if !transaction.has_changes() {
        return Ok(());
    }
    let graph = read_graph(transaction.connection(), transaction.shape()).at(transaction.path())?;
    for node in graph.nodes.iter().filter(|node| node.status != node.head.status) {
        set(transaction, &node.head.id, node.status)?;
    }
    // In a project the files are the truth, so the next command has to compare the rows with them.
    if transaction.shape().object("record_index").is_some() {
        transaction.connection().execute_batch("DELETE FROM record_index").at(transaction.path())?;
    }
    Ok(())
}

pub(crate) fn set(transaction: &mut Transaction, id: &str, status: RecordStatus) -> Result<()> {
    let Some(stored) = transaction.find_by_id(id)? else { return Ok(()) };
    let metadata = stored.record.text(Field::Metadata);
    let Some(typed) = json::member(metadata, "typed") else { return Ok(()) };
    let metadata =
        json::with_member(metadata, "typed", &json::with_member(typed, "status", &json::quote(status.name())));
    transaction.update(&stored, &[(Field::Metadata, Cell::Text(metadata.as_bytes()))])
}

fn read_graph(connection: &Connection, shape: &Shape) -> rusqlite::Result<Graph> {
    let sql = format!("SELECT rowid, id, {} FROM memories WHERE {}", shape.sql(Field::Metadata), is_typed());
    let mut query = connection.prepare(&sql)?;
    let (mut rows, mut nodes, mut acts) = (query.query([])?, Vec::new(), Vec::new());
    while let Some(found) = rows.next()? {
        let text = |index| found.get_ref(index).map(|value| value.as_str().unwrap_or_default());
        match row::read_head(text(1)?, text(2)?) {
            Ok(Some(Stored::Record(head))) => nodes.push(Node::new(head, found.get(0)?)),
            Ok(Some(Stored::Act(act))) => acts.push(*act),
            _ => {}
        }
    }
    Ok(Graph::new(nodes, acts))
}

/// For a load into a store that exists: the typed records that come can end those that it has.
pub(crate) struct RenewStatuses;

impl LoadPolicy for RenewStatuses {
    fn has_same_metadata(&self, incoming: &Record<'_>, stored: &Record<'_>) -> bool {
        row::is_restated(incoming, stored)
    }

    fn finish(&self, loader: &mut Loader) -> Result<()> {
        renew(&mut loader.transaction)
    }
}
