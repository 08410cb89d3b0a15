//! Carries out a plan, in the receiver's transaction.

use std::collections::HashSet;

use rusqlite::{ErrorCode, params_from_iter};

use super::history::{self, History};
use super::images::{self, Note};
use super::log::Log;
use super::plan::{self, Action, Plan, Step};
use super::{Applied, Receiver, Stored};
use crate::error::At;
use crate::record::{Cell, Field};
use crate::store::fulltext::{self, Edits};
use crate::store::rows::Row;
use crate::store::schema;
use crate::store::shape::{IdentityIndex, Shape};
use crate::stream::parallel;
use crate::{Phase, Result};

/// Changes of text on their way to the full-text index, which flushes whenever rowids fall.
#[derive(Default)]
struct Texts {
    /// The rowid, whether it is a removal, and the text.
    edits: Vec<(i64, bool, Vec<u8>)>,
    bytes: usize,
}

impl Texts {
    const MOST_BYTES: usize = 8 << 20;

    fn push(&mut self, rowid: i64, is_removal: bool, text: &[u8]) {
        self.bytes += text.len() + size_of::<(i64, bool, Vec<u8>)>();
        self.edits.push((rowid, is_removal, text.to_owned()));
    }

    fn take_sorted(&mut self) -> Edits {
        let (mut waiting, mut sorted) = (std::mem::take(self).edits, Edits::default());
        waiting.sort_by_key(|&(rowid, ..)| rowid);
        for (rowid, is_removal, text) in &waiting {
            sorted.push(*is_removal, *rowid, Cell::Text(text));
        }
        sorted
    }
}

impl Receiver<'_> {
    pub(super) fn write(
        mut self,
        mut plan: Plan,
        history: &History,
        outcome: &Applied,
        is_indexed: bool,
        log: Option<&Log>,
    ) -> Result<()> {
        let path = self.path;
        self.control.begin(Phase::Writing, plan.steps.len() as u64);
        // Widening the identity index takes longer than most deltas, so it waits for a row that needs it.
        let mut assumed = self.shape.clone();
        assumed.identity_index = IdentityIndex::Ours;
        schema::upgrade(&self.connection, &assumed).at(path)?;
        if !assumed.missing.is_empty() {
            self.adopt(Shape::reread(&self.connection, path)?);
        }
        fulltext::drop_triggers(&self.connection).at(path)?;
        let base = history.advance(&self.connection, self.delta).at(path)?;

        let mut texts = Texts::default();
        let mut write_rows = || {
            self.make_room(&mut plan, base, &mut texts)?;
            plan::walk(&mut plan.steps, self.spool, 0, |step, row| {
                self.take(step, row, base, &mut texts)?;
                if texts.bytes >= Texts::MOST_BYTES {
                    let edits = texts.take_sorted();
                    if is_indexed {
                        edits.apply(&self.connection).at(path)?
                    }
                }
                self.control.advance(1)
            })
        };
        match log {
            Some(log) => parallel::beside(|| log.reserve(), write_rows).at(path)?.1?,
            None => write_rows()?,
        }

        self.control.begin(Phase::Finishing, 0);
        fulltext::create_triggers(&self.connection, &self.shape).at(path)?;
        history::log(&self.connection, self.delta, outcome).at(path)?;
        let mut write_index = || match is_indexed {
            true => texts.take_sorted().apply(&self.connection),
            false => fulltext::rebuild(&self.connection),
        };
        match log {
            // The index has pages of its own, so all others can go to the disk meanwhile.
            Some(log) => {
                self.connection.cache_flush().at(path)?;
                let write_all_of_it = || write_index().and_then(|()| fulltext::flush(&self.connection));
                let (synced, written) = parallel::beside(|| log.sync(), write_all_of_it).at(path)?;
                synced.at(path).and(written.at(path))?;
            }
            None => write_index().at(path)?,
        }
        self.control.check()?;
        let commit = || self.connection.execute_batch("COMMIT").at(path);
        match log {
            Some(log) => log.drain_during(commit).at(path)?,
            None => commit(),
        }
    }

    /// Frees each identity that a row is to take over, so that rows can also swap theirs.
    fn make_room(&self, plan: &mut Plan, base: i64, texts: &mut Texts) -> Result<()> {
        for &rowid in &plan.evicted {
            self.find_rowid(rowid)?.map_or(Ok(()), |evicted| self.delete(&evicted, texts))?;
        }
        let twins: HashSet<_> = plan.writes().filter_map(|step| step.twin).collect();
        let is_in_the_way = |step: &&mut Step| step.rowid.is_some_and(|rowid| twins.contains(&rowid));
        for step in plan.steps.iter_mut().filter(is_in_the_way) {
            // The image is taken while the row still has its hash.
            if let Some(stored) = step.rowid.map_or(Ok(None), |rowid| self.find_rowid(rowid))? {
                if std::mem::take(&mut step.is_at_base) {
                    let (id, note) = (&step.operation.record_id, Note::new(step.operation.expected, None));
                    images::save(&self.connection, base, id, &note, Some(&stored.record)).at(self.path)?;
                }
                self.execute("UPDATE memories SET content_hash = '' WHERE rowid = ?", &[Cell::Integer(stored.rowid)])?;
            }
        }
        Ok(())
    }

    fn take(&self, step: &Step, row: Option<&Row<'_>>, base: i64, texts: &mut Texts) -> Result<()> {
        let id = &step.operation.record_id;
        if step.is_undo {
            images::remove(&self.connection, base, id).at(self.path)?;
        }
        if step.action == Action::Leave || step.action == Action::Skip && (step.is_undo || step.is_noted) {
            return Ok(());
        }
        let stored = step.rowid.map_or(Ok(None), |_| self.find(id))?;
        let before = stored.as_ref().map(|stored| &stored.record);
        let target = row.map(|row| self.record(row, before)).transpose()?;
        if !step.is_undo {
            let note = Note::new(step.operation.expected, target.as_ref());
            images::save(&self.connection, base, id, &note, before.filter(|_| step.is_at_base)).at(self.path)?;
        }
        match (&stored, row.zip(target)) {
            _ if step.action == Action::Skip => Ok(()),
            (Some(stored), Some((row, target))) => {
                self.update(stored, row, &stored.record.changed_fields(&target), texts)
            }
            (None, Some((row, _))) => {
                self.execute(&self.statements.insert, &row.cells)?;
                texts.push(self.connection.last_insert_rowid(), false, text_of(row));
                Ok(())
            }
            (Some(stored), None) => self.delete(stored, texts),
            (None, None) => Ok(()),
        }
    }

    /// Sets only these fields, which spares the indexes of the others.
    fn update(&self, stored: &Stored, row: &Row<'_>, fields: &[Field], texts: &mut Texts) -> Result<()> {
        if fields.is_empty() {
            return Ok(());
        }
        let settings = fields.iter().map(|&field| format!("{} = {}", field.column(), self.shape.parameter(field)));
        let sql = format!("UPDATE memories SET {} WHERE rowid = ?", Vec::from_iter(settings).join(", "));
        let cells = fields.iter().map(|&field| row.cell(field)).chain([Cell::Integer(stored.rowid)]);
        self.execute(&sql, &Vec::from_iter(cells))?;
        if fields.contains(&Field::FactText) {
            texts.push(stored.rowid, true, &stored.text);
            texts.push(stored.rowid, false, text_of(row));
        }
        Ok(())
    }

    fn delete(&self, stored: &Stored, texts: &mut Texts) -> Result<()> {
        texts.push(stored.rowid, true, &stored.text);
        self.execute("DELETE FROM memories WHERE rowid = ?", &[Cell::Integer(stored.rowid)])
    }

    fn execute(&self, sql: &str, cells: &[Cell<'_>]) -> Result<()> {
        let run = || self.connection.prepare_cached(sql)?.execute(params_from_iter(cells)).map(drop);
        let outcome = match run() {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation)
                    && self.shape.identity_index == IdentityIndex::Narrower =>
            {
                schema::upgrade(&self.connection, &self.shape).and_then(|()| run())
            }
            outcome => outcome,
        };
        outcome.at(self.path)
    }
}

fn text_of<'r>(row: &Row<'r>) -> &'r [u8] {
    if let Cell::Text(text) = row.cell(Field::FactText) { text } else { &[] }
}
