//! A shared store inside its write transaction. It keeps each memory's row equal to the winners of its state.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::field;
use super::journal::{Action, Change, Entry};
use super::settings::{Channel, Scope, Settings};
use super::state::{State, Written};
use crate::format::{Field, HashState, Record, ShortHash, Value, embedding, identity};
use crate::store::{Gone, LoadOptions, Loader, OnConflict, StoredRow, Transaction, attachments, versions};
use crate::{At, Control, Error, Finding, Findings, Reason, Result, clock};

pub(super) struct Replica {
    pub(super) loader: Loader,
    pub(super) settings: Settings,
    pub(super) scope: Scope,
    /// All that this run does by itself.
    pub(super) change: Change,
    pub(super) control: Control,
    pub(super) counts: Counts,
    pub(super) has_tombstones: bool,
    /// Whether it shared any memory before this run.
    pub(super) was_shared: bool,
    /// The memories that were written with the text of a forgotten one.
    pub(super) suspects: BTreeSet<String>,
    pub(super) warnings: Findings,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    /// What has happened to rows.
    pub(super) added: u64,
    pub(super) changed: u64,
    pub(super) deleted: u64,
    /// How many shared memories this store takes from the others.
    pub(super) own_deletes: u64,
    /// And how many that it had forgotten before it first heard of them.
    pub(super) unseen_deletes: u64,
}

/// One shared memory while it is worked on.
#[derive(Default)]
pub(super) struct Shared {
    /// The first is that of its row.
    pub(super) ids: BTreeSet<String>,
    pub(super) state: State,
    /// The rows that it has now. There are several only while twins are merged.
    pub(super) rows: Vec<StoredRow>,
    /// A record whose vector may fit.
    pub(super) offered: Option<Record<'static>>,
    /// What this run has done to it.
    pub(super) entry: Option<Entry>,
    /// The states that it was read from, and how many of those were of a memory that was there.
    pub(super) stored: Vec<Vec<u8>>,
    pub(super) counted: u64,
}

impl Shared {
    pub(super) fn id(&self) -> &str {
        self.ids.first().map_or("", String::as_str)
    }

    pub(super) fn note(&mut self, more: Entry) {
        match &mut self.entry {
            Some(entry) => entry.add(more),
            None => self.entry = Some(more),
        }
    }

    /// Notes that `change` has put a value into a field.
    pub(super) fn write(&mut self, value: Written, action: Action, settles: bool) {
        let entry = Entry { fields: 1 << value.field as u32, ..Entry::new(value.change, action) };
        let replaced = Some(self.state.write(value, settles));
        self.note(Entry { replaced, ..entry });
    }
}

impl Replica {
    /// Takes the write lock, and makes the tables.
    pub(super) fn begin(db: &Path, settings: Settings, control: &Control) -> Result<Self> {
        let mut transaction = Transaction::begin(db, control)?;
        transaction.stop_tracking();
        let connection = transaction.connection();
        connection.execute_batch(include_str!("tables.sql")).at(db)?;
        connection.set_prepared_statement_cache_capacity(64);
        let scope = Scope {
            namespaces: settings.namespaces.clone(),
            skips_typed: transaction.shape().object("record_files").is_some(),
        };
        let id = uuid::Uuid::new_v4().as_u64_pair();
        let (id, time) = ((id.0 ^ id.1).cast_signed(), Timestamp::now().as_millisecond());
        let has_rows = |table| connection.prepare(&format!("SELECT 1 FROM {table}"))?.exists([]);
        Ok(Self {
            has_tombstones: has_rows("shared_tombstones").at(db)?,
            was_shared: has_rows("shared_memories").at(db)?,
            change: Change { id, store: settings.store.clone(), author: settings.author.clone(), time },
            loader: Loader::new(transaction, LoadOptions::private(db, OnConflict::Stop)),
            control: control.clone(),
            counts: Counts::default(),
            suspects: BTreeSet::new(),
            warnings: Findings::default(),
            settings,
            scope,
        })
    }

    pub(super) fn transaction(&self) -> &Transaction {
        &self.loader.transaction
    }

    /// Runs SQL on the store.
    pub(super) fn sql<T>(&self, run: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        run(self.transaction().connection()).at(self.transaction().path())
    }

    pub(super) fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
        self.sql(|connection| connection.prepare_cached(sql)?.execute(params))
    }

    /// The first column of each row.
    pub(super) fn column<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        self.sql(|connection| connection.prepare_cached(sql)?.query_map(params, |row| row.get(0))?.collect())
    }

    /// The memory that has or had this id, as the last sync left it, and with the rows that it has now.
    pub(super) fn read(&self, id: &str) -> Result<Shared> {
        let mut shared = self.sql(|connection| read_state(connection, id))?;
        for id in &shared.ids {
            shared.rows.extend(self.transaction().find_by_id(id)?);
        }
        let row = shared.rows.first().map(|row| &row.record);
        self.sql(|connection| {
            fill_in(connection, shared.ids.first().map_or("", String::as_str), &mut shared.state, row)
        })?;
        Ok(shared)
    }

    /// Joins a state from elsewhere. An edit outlives a removal that did not know of it, and keeps the whole memory.
    pub(super) fn join(&self, shared: &mut Shared, other: State) {
        for lost in shared.state.join(other) {
            let again = Written::new(lost.field, lost.content, self.change.id, lost.clock, false);
            shared.write(again, Action::Kept, false);
        }
    }

    /// Makes two memories one.
    pub(super) fn absorb(&self, shared: &mut Shared, mut other: Shared) {
        shared.ids.append(&mut other.ids);
        shared.rows.append(&mut other.rows);
        shared.stored.append(&mut other.stored);
        shared.counted += other.counted;
        other.entry.into_iter().for_each(|entry| shared.note(entry));
        self.join(shared, other.state);
    }

    /// Writes a memory's state and its row, and merges it with any other that now says the same.
    pub(super) fn save(&mut self, mut shared: Shared) -> Result<()> {
        self.control.check()?;
        let record = loop {
            if self.settings.channel == Channel::Tasks {
                self.drop_losers(&mut shared);
            }
            let Some(mut record) = shared.state.record(shared.id()) else { break None };
            let twin = self.twin_of(&mut record, &shared)?;
            let Some(twin) = twin else { break Some(record) };
            let Some(twin) = self.open(&twin)? else {
                self.warnings.push(record.finding(Reason::DuplicateMemory, "a row that cannot be shared has its text"));
                return Ok(());
            };
            self.absorb(&mut shared, twin);
            shared.note(Entry::new(self.change.id, Action::Merged));
        };
        let (id, bytes) = (shared.id().to_owned(), shared.state.encode());
        let is_known = shared.stored.len() == 1 && shared.stored[0] == bytes && shared.entry.is_none();
        if !is_known || shared.ids.len() > 1 {
            self.write_state(&shared, record.as_ref(), &bytes)?;
        }
        self.write_row(&mut shared, record)?;
        shared.entry.map_or(Ok(()), |entry| self.sql(|connection| entry.write_own(connection, &id)))
    }

    /// Nobody looks for conflicts in a project's history.
    fn drop_losers(&self, shared: &mut Shared) {
        let losers =
            Vec::from_iter(shared.state.values.iter().filter(|value| !shared.state.shows(value)).map(Written::id));
        if !losers.is_empty() {
            let replaced = Some(shared.state.replace(|value| losers.contains(&value.id())));
            shared.note(Entry { replaced, ..Entry::new(self.change.id, Action::Resolved) });
        }
    }

    /// The id of another row with the record's identity.
    fn twin_of(&self, record: &mut Record<'_>, shared: &Shared) -> Result<Option<String>> {
        let has_it = |row: &StoredRow| identity::FIELDS.iter().all(|&field| row.record.get(field) == record.get(field));
        if shared.rows.iter().any(has_it) {
            return Ok(None);
        }
        let twin = self.transaction().find_with_identity(identity::FIELDS.map(|field| record.cell(field)))?;
        Ok(twin.map(|twin| twin.record.id().to_owned()).filter(|id| !shared.ids.contains(id)))
    }

    fn write_state(&mut self, shared: &Shared, record: Option<&Record<'_>>, bytes: &[u8]) -> Result<()> {
        let (own, identity) = (shared.id(), record.map(|record| ShortHash::of_record(record).0));
        for id in &shared.ids {
            let row = if id == own { (identity, Some(bytes), None) } else { (None, None, Some(own)) };
            let sql = "INSERT OR REPLACE INTO shared_memories VALUES (?, ?, ?, ?, ?)";
            self.execute(sql, params![id, ShortHash::of_id(id).0, row.0, row.1, row.2])?;
            if !shared.stored.is_empty() {
                self.execute("DELETE FROM shared_values WHERE memory_id = ?", [id])?;
            }
        }
        for value in shared.state.values.iter().filter(|value| !shared.state.shows(value)) {
            let sql = "INSERT INTO shared_values VALUES (?, ?, ?, ?, ?5) ON CONFLICT DO UPDATE SET is_listed = is_listed OR ?5";
            self.execute(
                sql,
                params![own, value.hash.cast_signed(), value.field.key(), value.content, value.is_worth_listing()],
            )?;
        }
        self.settings.count = (self.settings.count + u64::from(record.is_some())).saturating_sub(shared.counted);
        if let Some(identity) = identity.filter(|_| self.has_tombstones)
            && !self.forgotten_with(ShortHash(identity))?.is_empty()
        {
            self.suspects.insert(own.to_owned());
        }
        Ok(())
    }

    fn write_row(&mut self, shared: &mut Shared, record: Option<Record<'static>>) -> Result<()> {
        let mut rows = std::mem::take(&mut shared.rows).into_iter();
        let Some(mut record) = record else {
            self.counts.deleted += rows.len() as u64;
            return rows.try_for_each(|row| self.loader.transaction.delete(&row, Some(Gone::Removed)));
        };
        let stored = rows.next();
        for twin in rows {
            self.loader.transaction.delete(&twin, None)?;
            self.move_notes(twin.record.id(), record.id())?;
        }
        // A store's own model reads the summary with the text.
        let fits = |other: &&Record<'_>| {
            [Field::FactText, Field::FactSummary].iter().all(|&it| other.text(it) == record.text(it))
        };
        let own = stored.as_ref().map(|row| &row.record).filter(fits).filter(|own| !has_outdated_vector(own));
        if let Some(source) = own.or(shared.offered.as_ref().filter(fits)) {
            let vector = Field::ALL.into_iter().filter(|field| field.describes_vector());
            vector.for_each(|field| record.set(field, source.get(field).clone()));
        }
        let Some(stored) = &stored else { return self.insert(record) };

        let differs = |&field: &Field| match field {
            Field::Id | Field::ContentHash => record.get(field) != stored.record.get(field),
            Field::Provenance if record.version() != stored.record.version() => true,
            _ if field.describes_vector() => own.is_none(),
            _ => field::is_merged(field) && field::content(&record, field) != field::content(&stored.record, field),
        };
        let fields = Vec::from_iter(Field::ALL.into_iter().filter(differs));
        if fields.is_empty() {
            return Ok(());
        }
        if self.settings.channel == Channel::Memories && versions::differ(&stored.record, &record) {
            self.sql(|connection| versions::keep(connection, &stored.record, &clock::record_time()))?;
        }
        if fields.contains(&Field::Id) {
            self.move_notes(stored.record.id(), record.id())?;
        }
        self.counts.changed += u64::from(fields.iter().any(|&field| !field::is_bookkeeping(field)));
        self.loader.with_row(0, &mut record, |loader, row| {
            loader.transaction.update(stored, &Vec::from_iter(fields.iter().map(|&field| (field, row.cell(field)))))
        })
    }

    fn insert(&mut self, mut record: Record<'static>) -> Result<()> {
        let transaction = &mut self.loader.transaction;
        if transaction.has_tombstones() && transaction.tombstone_of(&record)? == Some(Gone::Removed) {
            transaction.revive(&record)?;
        }
        if !self.loader.with_row(0, &mut record, |loader, row| loader.transaction.insert(row))? {
            let message = format!("an index that another program has added refuses the memory {}", record.id());
            return Err(Error::refuse(Reason::CorruptStore, self.transaction().path(), message));
        }
        self.counts.added += 1;
        Ok(())
    }

    /// Moves the earlier versions and the attachment of a row whose id changes.
    pub(super) fn move_notes(&self, from: &str, to: &str) -> Result<()> {
        for table in [versions::TABLE, attachments::TABLE] {
            if self.sql(|connection| connection.table_exists(None, table))? {
                self.execute(&format!("UPDATE OR IGNORE {table} SET memory_id = ? WHERE memory_id = ?"), [to, from])?;
                self.execute(&format!("DELETE FROM {table} WHERE memory_id = ?"), [from])?;
            }
        }
        Ok(())
    }

    /// Notes who has made this run's change, if it has done anything.
    pub(super) fn note_change(&self, signer: Option<&str>) -> Result<()> {
        let any =
            self.column::<i64>("SELECT 1 FROM shared_log WHERE file = 0 AND change = ? LIMIT 1", [self.change.id])?;
        if any.is_empty() { Ok(()) } else { self.sql(|connection| self.change.write(connection, signer)) }
    }

    pub(super) fn commit(mut self) -> Result<Findings> {
        let transaction = &mut self.loader.transaction;
        crate::store::statuses::renew(transaction)?;
        let (connection, db) = (transaction.connection(), transaction.path().to_owned());
        self.settings.write(connection, &db)?;
        let unembedded = transaction.take_unembedded();
        self.loader.transaction.commit()?;
        self.warnings.extend(crate::store::embed::embed_loaded(&db, unembedded, &self.control));
        Ok(self.warnings)
    }

    pub(super) fn skip(&mut self, finding: Finding) {
        self.warnings.push(finding.in_file(self.loader.transaction.path()));
    }
}

/// The ids and the state of a memory, without the contents of its values.
pub(super) fn read_state(connection: &Connection, id: &str) -> rusqlite::Result<Shared> {
    let mut query = connection.prepare_cached("SELECT state, merged_into FROM shared_memories WHERE id = ?")?;
    let mut find = |id: &str| {
        query
            .query_row([id], |row| Ok((row.get::<_, Option<Vec<u8>>>(0)?, row.get::<_, Option<String>>(1)?)))
            .optional()
    };
    let (id, found) = match find(id)? {
        Some((_, Some(other))) => (other.clone(), find(&other)?),
        found => (id.to_owned(), found),
    };
    let mut shared = Shared::default();
    if let Some((Some(bytes), _)) = found {
        shared.state = State::decode(&bytes).ok_or(rusqlite::types::FromSqlError::InvalidType)?;
        (shared.counted, shared.stored) = (u64::from(!shared.state.values.is_empty()), vec![bytes]);
        let mut query = connection.prepare_cached("SELECT id FROM shared_memories WHERE merged_into = ?")?;
        shared.ids = query.query_map([&id], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
    }
    shared.ids.insert(id);
    Ok(shared)
}

/// Gives each value the content that the row or the table of losers has of it.
pub(super) fn fill_in(
    connection: &Connection,
    id: &str,
    state: &mut State,
    row: Option<&Record<'_>>,
) -> rusqlite::Result<()> {
    for value in &mut state.values {
        let content = row.map(|row| field::content(row, value.field));
        value.content = content.filter(|content| field::hash(value.field, content) == value.hash).unwrap_or_default();
    }
    if state.values.iter().any(|value| value.content.is_empty()) {
        let mut query = connection.prepare_cached("SELECT hash, content FROM shared_values WHERE memory_id = ?")?;
        let losers: HashMap<i64, String> =
            query.query_map([id], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?;
        for value in state.values.iter_mut().filter(|value| value.content.is_empty()) {
            value.content = losers.get(&value.hash.cast_signed()).cloned().unwrap_or_default();
        }
    }
    Ok(())
}

/// Whether a program has changed the text alone, of a row whose vector hotmem can make again.
fn has_outdated_vector(row: &Record<'_>) -> bool {
    let is_ours = |model| model == embedding::HASH_MODEL || embedding::is_sentence_model(model);
    matches!(identity::hash_state(row), HashState::Stale(_))
        && embedding::space(row).is_none_or(|(model, _)| is_ours(model))
}

/// A record with the vector of its row, unless any store can make that one.
pub(super) fn with_vector(mut record: Record<'static>, row: &Record<'static>) -> Record<'static> {
    if embedding::space(row).is_some_and(|(model, _)| model != embedding::HASH_MODEL) {
        let vector = Field::ALL.into_iter().filter(|field| field.describes_vector());
        vector.for_each(|field| record.set(field, Value::clone(row.get(field))));
    }
    record
}
