//! The write transaction: the only code that changes rows of `memories`.
//!
//! It holds the write lock, upgrades the schema, and keeps the indexes and the tombstones in step.
//! Callers decide what to write. Dropping it rolls everything back.

use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Params, params_from_iter};

use super::bulk::{self, IdentityMap};
use super::connection::{lock, open_writer, prepare};
use super::fulltext::{self, Edits, SideIndex};
use super::model::{StoreModel, Written};
use super::rows::Row;
use super::shape::{IdentityIndex, Shape, StoredRow};
use super::sql::run;
use super::tombstones::{self, Gone};
use super::{events, schema, tracking};
use crate::format::{Cell, Field, Record, Tombstone, identity};
use crate::{At, Control, Error, Reason, Result};

pub(crate) struct Transaction {
    connection: Connection,
    path: PathBuf,
    control: Control,
    shape: Shape,
    statements: Statements,
    fulltext: Fulltext,
    edits: Edits,
    vectors: Written,
    /// Stands in for the indexes while they are dropped.
    identities: Option<IdentityMap>,
    has_tombstones: bool,
    /// Whether the store is shared, and the triggers that note its changes are off.
    is_tracking: bool,
    /// The rows that were written, if the caller wants to know.
    touched: Option<Vec<Touched>>,
    changes_at_start: u64,
    schema_cookie: i64,
}

/// A row that was inserted, changed or deleted.
#[derive(Clone, Debug)]
pub(crate) struct Touched {
    pub(crate) rowid: i64,
    pub(crate) namespace: String,
    /// How the number of rows changed.
    pub(crate) growth: i8,
}

/// The SQL that is run for each row, which depends on the store's shape.
struct Statements {
    insert: String,
    by_id: String,
    by_rowid: String,
    by_identity: String,
}

/// How the full-text index follows the rows.
enum Fulltext {
    /// From [`Edits`], with the triggers off. FTS5 writes a segment for each triggered statement.
    Edits,
    /// Through its triggers, because the store's owner has others, which must keep firing.
    Triggers,
    /// It is built anew at the commit.
    Rebuild,
    /// That of a new store is built on another core.
    Side(SideIndex),
}

impl Transaction {
    /// Waits for the write lock of the store at `path`.
    pub(crate) fn begin(path: &Path, control: &Control) -> Result<Self> {
        let connection = open_writer(path, control)?;
        lock(&connection, path, control)?;
        Self::on_locked(connection, path, control)
    }

    /// For a caller that took the lock earlier, to read the store before it decided to write.
    pub(crate) fn on_locked(connection: Connection, path: &Path, control: &Control) -> Result<Self> {
        let shape = prepare(&connection, path)?;
        let has_other_triggers = fulltext::has_other_triggers(&connection).at(path)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, has_other_triggers).at(path)?;
        let is_indexed = fulltext::is_complete(&connection, &shape).at(path)?;
        let mut transaction = Self {
            statements: Statements::of(&shape),
            fulltext: if has_other_triggers { Fulltext::Triggers } else { Fulltext::Edits },
            edits: Edits::default(),
            vectors: Written::begin(&connection, &shape).at(path)?,
            identities: None,
            has_tombstones: tombstones::exist(&connection).at(path)?,
            is_tracking: !has_other_triggers && shape.object(tracking::CHANGED).is_some(),
            touched: None,
            changes_at_start: connection.total_changes(),
            schema_cookie: 0,
            connection,
            path: path.to_owned(),
            control: control.clone(),
            shape,
        };
        if !is_indexed {
            transaction.rebuild_fulltext()?;
        }
        Ok(transaction)
    }

    /// Fills the empty database of `connection`, which is to become the store at `path`.
    pub(super) fn on_new(connection: Connection, index: SideIndex, path: &Path, control: &Control) -> Result<Self> {
        run(&connection, "BEGIN").at(path)?;
        let mut transaction = Self::on_locked(connection, path, control)?;
        fulltext::create(&transaction.connection).at(path)?;
        transaction.fulltext = Fulltext::Side(index);
        transaction.expect_rows(0)?;
        Ok(transaction)
    }

    /// Starts the next transaction on the connection of one that has ended. `None` if the schema has changed since.
    pub(crate) fn begin_again(mut self) -> Result<Option<Self>> {
        lock(&self.connection, &self.path, &self.control)?;
        if schema_cookie(&self.connection).at(&self.path)? != self.schema_cookie {
            return Ok(None);
        }
        self.edits = Edits::default();
        self.vectors = Written::begin(&self.connection, &self.shape).at(&self.path)?;
        self.has_tombstones = tombstones::exist(&self.connection).at(&self.path)?;
        self.changes_at_start = self.connection.total_changes();
        Ok(Some(self))
    }

    /// For reading, and for writing a feature's own tables.
    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.shape
    }

    pub(crate) fn model(&self) -> Option<&StoreModel> {
        self.vectors.model.as_ref()
    }

    pub(crate) fn set_model(&mut self, model: StoreModel) -> Result<()> {
        model.write(&self.connection).at(&self.path)?;
        self.vectors.model = Some(model);
        self.reread_shape()
    }

    /// The store's model, and the rows that were written without its vectors, if the model may be run for them.
    pub(crate) fn take_unembedded(&mut self) -> Option<(String, Vec<i64>)> {
        let rowids = std::mem::take(&mut self.vectors.unembedded);
        let model = self.model().filter(|_| !rowids.is_empty() && self.control.allows_models())?;
        Some((model.name.clone(), rowids))
    }

    /// Notes from now on which rows are written, and returns those that were noted before.
    pub(crate) fn take_touched(&mut self) -> Vec<Touched> {
        self.touched.replace(Vec::new()).unwrap_or_default()
    }

    fn touch(&mut self, rowid: i64, namespace: Cell<'_>, growth: i8) {
        if let Some(touched) = &mut self.touched {
            let namespace = if let Cell::Text(name) = namespace { String::from_utf8_lossy(name) } else { "".into() };
            touched.push(Touched { rowid, namespace: namespace.into_owned(), growth });
        }
    }

    fn track(&self, id: Cell<'_>) -> Result<()> {
        if self.is_tracking { tracking::note(&self.connection, id).at(&self.path) } else { Ok(()) }
    }

    /// For a sync, which knows what it writes.
    pub(crate) fn stop_tracking(&mut self) {
        self.is_tracking = false;
    }

    /// Lets a namespace be listed and counted without reading the others.
    #[cfg(feature = "server")]
    pub(crate) fn index_namespaces(&mut self) -> Result<()> {
        if self.shape.object(schema::NAMESPACE_INDEX).is_some() {
            return Ok(());
        }
        let sql = format!("CREATE INDEX {} ON memories(namespace, created_at)", schema::NAMESPACE_INDEX);
        self.connection.execute_batch(&sql).at(&self.path)?;
        self.reread_shape()
    }

    pub(crate) fn find_by_id(&self, id: &str) -> Result<Option<StoredRow>> {
        self.find(&self.statements.by_id, [id])
    }

    pub(crate) fn find_by_rowid(&self, rowid: i64) -> Result<Option<StoredRow>> {
        self.find(&self.statements.by_rowid, [rowid])
    }

    pub(crate) fn find_by_identity(&self, row: &Row<'_>) -> Result<Option<StoredRow>> {
        let (Some(key), identity) = (row.key, identity::FIELDS.map(|field| row.cell(field))) else { return Ok(None) };
        let Some(identities) = &self.identities else { return self.find_with_identity(identity) };
        for rowid in identities.candidates(key) {
            let Some(stored) = self.find_by_rowid(rowid)? else { continue };
            // As in SQL, a NULL equals nothing.
            if identity::FIELDS.map(|field| stored.record.cell(field)) == identity && !identity.contains(&Cell::Null) {
                return Ok(Some(stored));
            }
        }
        Ok(None)
    }

    /// The same by the cells of [`identity::FIELDS`], outside a bulk load.
    pub(crate) fn find_with_identity(&self, identity: [Cell<'_>; 3]) -> Result<Option<StoredRow>> {
        self.find(&self.statements.by_identity, identity)
    }

    fn find(&self, sql: &str, params: impl Params) -> Result<Option<StoredRow>> {
        self.shape.find(&self.connection, sql, params).at(&self.path)
    }

    /// Calls `change` for each row that meets a SQL condition.
    pub(crate) fn for_each(
        &mut self,
        condition: &str,
        params: impl Params,
        mut change: impl FnMut(&mut Self, &StoredRow) -> Result<()>,
    ) -> Result<()> {
        let select = || {
            let mut query = self.connection.prepare(&format!("SELECT rowid FROM memories WHERE {condition}"))?;
            query.query_map(params, |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()
        };
        for rowid in select().at(&self.path)? {
            if let Some(stored) = self.find_by_rowid(rowid)? {
                change(self, &stored)?;
            }
        }
        Ok(())
    }

    /// False if the row's id is taken, or another unique index refuses it.
    pub(crate) fn insert(&mut self, row: &Row<'_>) -> Result<bool> {
        if self.execute(&self.statements.insert, &row.cells).at(&self.path)? == 0 {
            return if self.widen_identity_index()? { self.insert(row) } else { Ok(false) };
        }
        let rowid = self.connection.last_insert_rowid();
        self.touch(rowid, row.cell(Field::Namespace), 1);
        self.track(row.cell(Field::Id))?;
        if let (Some(identities), Some(key)) = (&mut self.identities, row.key) {
            identities.insert(key, rowid);
        }
        self.vectors.note(rowid, row.cell(Field::EmbeddingModel));
        self.edit_fulltext(|edits| edits.add(rowid, row.cell(Field::FactText))).map(|()| true)
    }

    /// Sets only these fields, which spares the indexes of the others.
    pub(crate) fn update(&mut self, stored: &StoredRow, changes: &[(Field, Cell<'_>)]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let set = |&(field, _): &(Field, Cell<'_>)| format!("{} = {}", field.column(), self.shape.parameter(field));
        let sql = format!("UPDATE memories SET {} WHERE rowid = ?", Vec::from_iter(changes.iter().map(set)).join(", "));
        let cells = Vec::from_iter(changes.iter().map(|&(_, cell)| cell).chain([Cell::Integer(stored.rowid)]));
        let mut updated = self.execute(&sql, &cells);
        let is_refused = |error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation);
        if updated.as_ref().is_err_and(is_refused) && self.widen_identity_index()? {
            updated = self.execute(&sql, &cells);
        }
        if updated.at(&self.path)? == 0 {
            return Err(Error::refuse(Reason::CorruptStore, &self.path, "a trigger keeps a row from being changed"));
        }

        self.touch(stored.rowid, stored.record.cell(Field::Namespace), 0);
        let new = |wanted: Field| changes.iter().find(|(field, _)| *field == wanted).map(|&(_, cell)| cell);
        if changes.iter().any(|(field, _)| !field.describes_vector()) {
            [stored.record.cell(Field::Id)].into_iter().chain(new(Field::Id)).try_for_each(|id| self.track(id))?;
        }
        if let Some(identities) = &mut self.identities {
            let identity = identity::FIELDS.map(|field| new(field).unwrap_or_else(|| stored.record.cell(field)));
            identities.insert_identity(identity, stored.rowid);
        }
        if let Some(label) = new(Field::EmbeddingModel) {
            self.vectors.note(stored.rowid, label);
        }
        let Some(text) = new(Field::FactText) else { return Ok(()) };
        self.edit_fulltext(|edits| {
            edits.remove(stored.rowid, &stored.text);
            edits.add(stored.rowid, text);
        })
    }

    /// Deletes a row, and leaves a tombstone if `gone` says what kind.
    pub(crate) fn delete(&mut self, stored: &StoredRow, gone: Option<Gone>) -> Result<()> {
        if self.execute("DELETE FROM memories WHERE rowid = ?", &[Cell::Integer(stored.rowid)]).at(&self.path)? == 0 {
            return Err(Error::refuse(Reason::CorruptStore, &self.path, "a trigger keeps a row from being deleted"));
        }
        self.touch(stored.rowid, stored.record.cell(Field::Namespace), -1);
        self.track(stored.record.cell(Field::Id))?;
        self.has_tombstones |= gone.is_some();
        match gone {
            Some(Gone::Removed) => tombstones::add_removed(&self.connection, &stored.record).at(&self.path)?,
            Some(Gone::Forgotten) => {
                // A row that was edited without its hash is known by both texts.
                let mut rehashed = stored.record.clone();
                rehashed.rehash();
                self.add_tombstone(&Tombstone::of(&stored.record))?;
                self.add_tombstone(&Tombstone::of(&rehashed))?;
            }
            None => {}
        }
        self.edit_fulltext(|edits| edits.remove(stored.rowid, &stored.text))
    }

    fn execute(&self, sql: &str, cells: &[Cell<'_>]) -> rusqlite::Result<usize> {
        self.connection.prepare_cached(sql)?.execute(params_from_iter(cells))
    }

    /// Appends to the store's log.
    pub(crate) fn log(&self, namespace: &str, kind: &str, id: Option<&str>, payload: &serde_json::Value) -> Result<()> {
        events::append(&self.connection, namespace, kind, id, payload).at(&self.path)
    }

    pub(crate) fn has_tombstones(&self) -> bool {
        self.has_tombstones
    }

    /// Why a record that the store lacks is gone, if it has a tombstone.
    pub(crate) fn tombstone_of(&self, record: &Record<'_>) -> Result<Option<Gone>> {
        tombstones::find(&self.connection, record).at(&self.path)
    }

    /// False if the store had that tombstone already.
    pub(crate) fn add_tombstone(&mut self, tombstone: &Tombstone) -> Result<bool> {
        self.has_tombstones = true;
        tombstones::add(&self.connection, tombstone).at(&self.path)
    }

    /// Keeps out every version of a memory that had this id.
    pub(crate) fn forget_id(&mut self, id: &str, namespace: &str) -> Result<()> {
        self.has_tombstones = true;
        tombstones::forget_id(&self.connection, id, namespace).at(&self.path)
    }

    /// Keeps a removed memory out of every load but its source's deltas.
    pub(crate) fn mark_forgotten(&mut self, tombstone: &Tombstone) -> Result<()> {
        tombstones::mark_forgotten(&self.connection, tombstone).at(&self.path)
    }

    /// Removes the tombstones of a memory that comes back.
    pub(crate) fn revive(&mut self, record: &Record<'_>) -> Result<()> {
        if !self.has_tombstones {
            return Ok(());
        }
        tombstones::remove(&self.connection, record).at(&self.path)
    }

    /// The index of HotMem 0.2.6 takes long to replace, so that waits for a row that it may have refused.
    fn widen_identity_index(&mut self) -> Result<bool> {
        // A bulk load has dropped the index, and builds the wider one at its end.
        if self.shape.identity_index != IdentityIndex::Narrower || self.identities.is_some() {
            return Ok(false);
        }
        schema::create_identity_index(&self.connection).at(&self.path)?;
        self.reread_shape().map(|()| true)
    }

    fn reread_shape(&mut self) -> Result<()> {
        self.shape = Shape::reread(&self.connection, &self.path)?;
        self.statements = Statements::of(&self.shape);
        Ok(())
    }

    /// Drops the indexes until [`Transaction::restore_indexes`], if that pays for so many new rows.
    pub(super) fn expect_rows(&mut self, count: u64) -> Result<()> {
        self.identities = bulk::begin(&self.connection, &self.shape, count).at(&self.path)?;
        Ok(())
    }

    pub(super) fn restore_indexes(&mut self) -> Result<()> {
        if let Fulltext::Side(index) = &mut self.fulltext
            && index.is_open()
        {
            index.send(std::mem::take(&mut self.edits), &self.path)?;
            index.close();
        }
        if self.identities.take().is_some() {
            bulk::end(&self.connection, &self.shape).at(&self.path)?;
            self.reread_shape()?;
        }
        Ok(())
    }

    /// Builds the full-text index anew at the commit, instead of editing it.
    pub(crate) fn rebuild_fulltext(&mut self) -> Result<()> {
        if !matches!(self.fulltext, Fulltext::Rebuild) {
            (self.fulltext, self.edits) = (Fulltext::Rebuild, Edits::default());
            fulltext::drop_triggers(&self.connection).at(&self.path)?;
        }
        Ok(())
    }

    fn edit_fulltext(&mut self, edit: impl FnOnce(&mut Edits)) -> Result<()> {
        if matches!(self.fulltext, Fulltext::Triggers | Fulltext::Rebuild) {
            return Ok(());
        }
        edit(&mut self.edits);
        match &mut self.fulltext {
            Fulltext::Side(index) if index.is_open() && self.edits.size() >= SideIndex::MESSAGE_BYTES => {
                index.send(std::mem::take(&mut self.edits), &self.path)
            }
            Fulltext::Edits if self.edits.size() >= Edits::MOST_BYTES => {
                std::mem::take(&mut self.edits).apply(&self.connection).at(&self.path)
            }
            _ => Ok(()),
        }
    }

    /// Whether a commit would do more than upgrade the schema.
    pub(crate) fn has_changes(&self) -> bool {
        self.connection.total_changes() > self.changes_at_start || matches!(self.fulltext, Fulltext::Rebuild)
    }

    /// Whether the rows that it was told to write are all that it has changed.
    pub(crate) fn has_no_side_effects(&self) -> bool {
        matches!(self.fulltext, Fulltext::Edits)
    }

    /// Returns the connection, for work that must follow the commit.
    pub(crate) fn commit(mut self) -> Result<Connection> {
        self.commit_through(|connection| run(connection, "COMMIT"))?;
        Ok(self.connection)
    }

    /// Completes the indexes, and lets `commit` run the statement of that name.
    pub(crate) fn commit_through(&mut self, commit: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        self.restore_indexes()?;
        let is_new_store = matches!(self.fulltext, Fulltext::Side(_));
        if let Some(model) = self.vectors.adopted(&self.connection, is_new_store).at(&self.path)? {
            self.set_model(model)?;
        }
        let (connection, path) = (&self.connection, self.path.as_path());
        match std::mem::replace(&mut self.fulltext, Fulltext::Edits) {
            Fulltext::Edits => {}
            Fulltext::Triggers => self.fulltext = Fulltext::Triggers,
            Fulltext::Side(index) => {
                fulltext::create_triggers(connection, &self.shape).at(path)?;
                index.move_into(connection, path, &self.control)?;
            }
            Fulltext::Rebuild => {
                fulltext::rebuild(connection).at(path)?;
                fulltext::create_triggers(connection, &self.shape).at(path)?;
                if fulltext::has_other_triggers(connection).at(path)? {
                    self.fulltext = Fulltext::Triggers;
                }
            }
        }
        std::mem::take(&mut self.edits).apply(connection).at(path)?;
        self.schema_cookie = schema_cookie(connection).at(path)?;
        self.control.check()?;
        commit(connection).at(path)
    }
}

impl Statements {
    fn of(shape: &Shape) -> Self {
        let (columns, values) = (Field::ALL.map(Field::column), Field::ALL.map(|field| shape.parameter(field)));
        let (columns, values) = (columns.join(", "), values.join(", "));
        Self {
            insert: format!("INSERT INTO memories ({columns}) VALUES ({values}) ON CONFLICT DO NOTHING"),
            by_id: shape.select("WHERE id = ?1"),
            by_rowid: shape.select("WHERE rowid = ?1"),
            by_identity: shape.select_by_identity(),
        }
    }
}

fn schema_cookie(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA schema_version")?.query_one([], |row| row.get(0))
}

/// Deletes the rows that meet a SQL condition, if there is a store at `path`. They leave no tombstone.
pub(crate) fn remove(path: &Path, condition: &str, params: &[&str], control: &Control) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let mut transaction = Transaction::begin(path, control)?;
    transaction.for_each(condition, params_from_iter(params), |transaction, row| transaction.delete(row, None))?;
    if transaction.has_changes() {
        transaction.commit()?;
    }
    Ok(())
}
