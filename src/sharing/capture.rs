//! Turns what any program has done to the rows since the last sync into values of this run's change.

use super::field::{self, ABSENT};
use super::journal::{Action, Entry};
use super::line::LAST_CLOCK;
use super::replica::{Replica, Shared};
use super::state::{State, Written};
use crate::format::{Cell, Field, Record, ShortHash, Value};
use crate::store::{tracking, versions};
use crate::{Phase, Result, clock};

impl Replica {
    /// With `all`, it looks at every row, and not only at those that are noted as changed.
    pub(super) fn capture(&mut self, all: bool) -> Result<()> {
        let is_tracked = tracking::is_on(self.transaction().shape());
        if !is_tracked {
            self.sql(tracking::start)?;
        }
        if all || !is_tracked {
            self.note_all()?;
        }
        self.take_own_tombstones()?;
        // REPLACE deletes a row without firing a trigger.
        if self.capture_noted()? && self.sql(|connection| self.scope.count_rows(connection))? < self.settings.count {
            self.note_all()?;
            self.capture_noted()?;
        }
        Ok(())
    }

    pub(super) fn note_all(&self) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO shared_changed
                   SELECT id FROM memories UNION ALL SELECT id FROM shared_memories WHERE identity_hash IS NOT NULL";
        self.execute(sql, []).map(drop)
    }

    /// Returns whether there was any.
    fn capture_noted(&mut self) -> Result<bool> {
        let noted: Vec<String> = self.column("SELECT id FROM shared_changed WHERE typeof(id) = 'text'", [])?;
        self.control.begin(Phase::Reading, noted.len() as u64);
        let mut ids = Vec::new();
        for id in noted {
            ids.extend(if self.has_tombstones { self.unless_forgotten(id)? } else { Some(id) });
        }
        for id in &ids {
            self.control.advance(1)?;
            let Some(mut shared) = self.open(id)? else { continue };
            // Whoever has a row with a forgotten text, and knows of its tombstone, has asked for it.
            if let Some(row) = shared.rows.first().filter(|_| self.has_tombstones) {
                let count = shared.state.repeats.len();
                shared.state.repeats.extend(self.forgotten_with(ShortHash::of_record(&row.record))?);
                if shared.state.repeats.len() > count {
                    shared.note(Entry::new(self.change.id, Action::Resent));
                }
            }
            if !shared.stored.is_empty() || !shared.rows.is_empty() {
                self.save(shared)?;
            }
        }
        self.clear_noted().map(|()| !ids.is_empty())
    }

    pub(super) fn clear_noted(&self) -> Result<()> {
        self.execute("DELETE FROM shared_changed", []).map(drop)
    }

    /// The memory with this id, with what has happened to its row. `None` if its row is not to be shared.
    pub(super) fn open(&mut self, id: &str) -> Result<Option<Shared>> {
        let mut shared = self.read(id)?;
        if shared.rows.iter().any(|row| !self.scope.covers(&row.record)) {
            return self.withdraw(&shared).map(|()| None);
        } else if let Some(fault) = shared.rows.iter().find_map(|row| row.record.check_exportable().err()) {
            self.skip(*fault);
            return Ok(None);
        }
        let mut rows = std::mem::take(&mut shared.rows);
        for row in rows.iter_mut().filter(|row| row.record.get(Field::CreatedAt).is_null()) {
            let now = clock::record_time();
            self.loader.transaction.update(row, &[(Field::CreatedAt, Cell::from(now.as_str()))])?;
            row.record.set(Field::CreatedAt, now);
        }
        let mut records = rows.iter().map(|row| &row.record);
        match records.next() {
            Some(record) if shared.stored.is_empty() => self.add(&mut shared, record)?,
            Some(record) => self.edit(&mut shared, record),
            None if shared.state.values.is_empty() => {}
            None => {
                shared.state.replace(|_| true);
                shared.note(Entry::new(self.change.id, Action::Removed));
                self.counts.own_deletes += 1;
            }
        }
        // An old backup has brought back the row of a twin.
        for record in records {
            shared.join(State::first(record, self.change.id, self.written_at(record)));
            shared.note(Entry::new(self.change.id, Action::Merged));
        }
        // `forget` has erased these, and the memory was revived before any sync.
        let erased = shared.state.replace(|value| value.content.is_empty());
        if !erased.is_empty() {
            shared.note(Entry { replaced: Some(erased), ..Entry::new(self.change.id, Action::Resolved) });
        }
        Ok(Some(Shared { rows, ..shared }))
    }

    /// What was edited before it was shared replaces its earlier versions, which another store may have too.
    fn add(&mut self, shared: &mut Shared, record: &Record<'_>) -> Result<()> {
        let clock = self.written_at(record);
        shared.state = State::first(record, self.change.id, clock);
        shared.note(Entry::new(self.change.id, Action::Added));
        let is_back = self.was_shared && self.was_withdrawn(record.id())?;
        self.settings.is_behind |= is_back;
        // This is no old copy, so it must outlive the edit or the removal of a twin that has the same first values.
        for value in shared.state.values.iter_mut().filter(|it| matches!(it.field, Field::FactText | Field::CreatedAt))
        {
            value.is_first = !self.was_shared || is_back;
        }
        if record.version() == 1 || self.transaction().shape().object(versions::TABLE).is_none() {
            return Ok(());
        }
        for field in [Field::FactText, Field::FactSummary, Field::Tags, Field::Metadata, Field::Importance] {
            let sql = format!("SELECT CAST({} AS TEXT) FROM memory_versions WHERE memory_id = ?", field.column());
            let (content, mut earlier) = (field::content(record, field), Record::default());
            let mut old = Vec::new();
            for text in self.column::<String>(&sql, [record.id()])? {
                earlier.set(
                    field,
                    text.parse().ok().filter(|_| field == Field::Importance).map_or(text.into(), Value::Real),
                );
                old.push(field::content(&earlier, field));
            }
            old.retain(|old| ![&content, ABSENT, "\"\""].contains(&old.as_str()));
            if !old.is_empty() {
                shared.write(Written::new(field, content, self.change.id, clock, false), Action::Added, false);
                shared.state.replaced.extend(old.iter().map(|old| field::hash(field, old)));
            }
        }
        Ok(())
    }

    fn edit(&self, shared: &mut Shared, record: &Record<'_>) {
        let differs = |(field, content): &(Field, String)| match shared.state.winner(*field) {
            Some(winner) => winner.hash != field::hash(*field, content),
            None => content != ABSENT,
        };
        let changed =
            Vec::from_iter(field::merged().map(|field| (field, field::content(record, field))).filter(differs));
        let action = if shared.state.values.is_empty() { Action::Added } else { Action::Edited };
        let has_time = changed.iter().any(|(field, _)| *field == Field::UpdatedAt);
        let clock = if has_time { self.written_at(record) } else { self.change.time };
        for (field, content) in changed {
            shared.write(Written::new(field, content, self.change.id, clock, false), action, false);
        }
        if record.version() > shared.state.version {
            shared.state.version = record.version();
            shared.note(Entry { replaced: Some(Vec::new()), ..Entry::new(self.change.id, Action::Edited) });
        }
    }

    fn written_at(&self, record: &Record<'_>) -> i64 {
        let time = [Field::UpdatedAt, Field::CreatedAt].into_iter().find_map(|field| clock::parse(record.text(field)));
        time.map_or(self.change.time, |time| time.as_millisecond()).clamp(0, LAST_CLOCK / 2)
    }

    /// Takes a memory that has left the shared namespaces out of this store's files. The others keep what they have of it.
    fn withdraw(&mut self, shared: &Shared) -> Result<()> {
        self.drop_state(shared)?;
        for id in shared.ids.iter().filter(|_| !shared.stored.is_empty()) {
            let sql = "UPDATE shared_files SET is_stale = true
                       WHERE is_own AND number IN (SELECT file FROM shared_log WHERE memory_id = ?)";
            self.execute(sql, [id])?;
            self.note_withdrawn(id)?;
        }
        Ok(())
    }

    pub(super) fn note_withdrawn(&self, id: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO shared_memories (id, id_hash) VALUES (?, ?)";
        self.execute(sql, (id, ShortHash::of_id(id).0)).map(drop)
    }

    fn was_withdrawn(&self, id: &str) -> Result<bool> {
        Ok(!self.column::<i64>("SELECT 1 FROM shared_memories WHERE id = ?", [id])?.is_empty())
    }

    pub(super) fn drop_state(&mut self, shared: &Shared) -> Result<()> {
        for id in shared.ids.iter().filter(|_| !shared.stored.is_empty()) {
            self.execute("DELETE FROM shared_memories WHERE id = ?", [id])?;
            self.execute("DELETE FROM shared_values WHERE memory_id = ?", [id])?;
            self.execute("DELETE FROM shared_former WHERE id = ?", [id])?;
        }
        self.settings.count = self.settings.count.saturating_sub(shared.counted);
        Ok(())
    }
}
