//! Applies a delta to a store: plans under the write lock, and then writes in one transaction.
//!
//! A delta is cumulative, so the store must end as the base plus that delta, whatever earlier ones
//! did. `plan` decides each row, `standing` judges the rows that the delta does not name, and
//! `history` and `images` are what the store remembers from one delta to the next.

mod history;
pub(crate) mod images;
mod plan;
mod spool;
mod standing;
mod write;

use std::path::Path;
use std::thread;

use rusqlite::{Connection, Params};

use self::history::History;
use self::plan::{Action, Plan};
pub(crate) use self::spool::Spool;
use self::standing::Hashes;
use super::load::Stored;
use super::rows::Row;
use super::shape::Shape;
use super::{existing, fulltext, open_reader};
use crate::error::At;
use crate::package::delta::{Operation, Summary, Verb};
use crate::record::{Field, Record};
use crate::stream::{Verified, parallel};
use crate::{Control, Error, Finding, Findings, Reason, Result};

/// Up to this many rows, comparing all of them with the source takes no time that a person notices.
const SMALL_STORE: usize = 10_000;

/// What to do with a row that both the source and the receiver have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settle {
    /// Keep the receiver's row.
    Keep,
    /// Take the source's row.
    Replace,
}

pub(crate) struct Options {
    pub(crate) settle: Option<Settle>,
    pub(crate) dry_run: bool,
    pub(crate) allow_older: bool,
    pub(crate) assume_base: bool,
    pub(crate) full_check: bool,
}

/// What a delta did.
#[derive(Debug, Default)]
pub(crate) struct Applied {
    /// Rows written or deleted, undos included.
    pub(crate) applied: u64,
    pub(crate) skipped: u64,
    pub(crate) deleted: u64,
    pub(crate) undone: u64,
    /// The vectors of the written rows, by [`crate::record::embedding::Origin`].
    pub(crate) vectors: [u64; 3],
    /// The conflicts that were settled.
    pub(crate) conflicts: Findings,
    pub(crate) in_step: bool,
    pub(crate) fully_checked: bool,
}

struct Receiver<'a> {
    connection: Connection,
    path: &'a Path,
    shape: Shape,
    by_id: String,
    by_identity: String,
    insert: String,
    delta: &'a Summary,
    spool: &'a Spool<'a>,
    options: &'a Options,
    control: &'a Control,
}

fn base_missing(path: &Path, why: &str) -> Error {
    Error::refuse(Reason::BaseMissing, path, format!("the delta's base is not here: {why}"))
}

/// Fails unless there is a file at `path`. A delta never makes a store.
pub(crate) fn check_exists(path: &Path) -> Result<()> {
    if path.try_exists().at(path)? { Ok(()) } else { Err(base_missing(path, "there is no store at this path")) }
}

/// `spool` has the records of `operations`.
pub(crate) fn apply(
    path: &Path,
    (delta, operations): (&Summary, Vec<Operation>),
    (spool, _): (&Spool<'_>, &Verified),
    options: &Options,
    control: &Control,
) -> Result<Applied> {
    let connection = if options.dry_run { open_reader(path, control)? } else { existing::open_writer(path, control)? };
    match options.dry_run {
        true => connection.execute_batch("BEGIN").at(path)?,
        false => existing::lock(&connection, path, control)?,
    }
    let shape = Shape::read(&connection, path)?.ok_or_else(|| base_missing(path, "the database is empty"))?;
    let (by_id, by_identity, insert) = Default::default();
    let mut receiver =
        Receiver { connection, path, shape: shape.clone(), by_id, by_identity, insert, delta, spool, options, control };
    receiver.adopt(shape);
    receiver.run(operations)
}

impl Receiver<'_> {
    fn adopt(&mut self, shape: Shape) {
        (self.by_id, self.by_identity) = (shape.select("WHERE id = ?1"), shape.select_by_identity());
        (self.insert, self.shape) = (shape.insert(), shape);
    }

    fn run(self, operations: Vec<Operation>) -> Result<Applied> {
        let (path, claims) = (self.path, &self.delta.claims);
        let mut history = History::read(&self.connection, claims, || self.count()).at(path)?;
        if let Some(stale) = history.staleness(self.delta).filter(|_| !self.options.allow_older) {
            return Err(stale.in_file(path).into());
        }
        let (mut plan, (hashes, is_indexed)) = self.plan_and_survey(operations, history.base())?;
        let acquaintance = history.acquaintance(claims);
        if let Some(base) = history.base() {
            let unnamed = self.unnamed(&plan, base)?;
            // HotMem 0.2.6 names a base by its texts alone. If the store needs no undo to equal the
            // source, those rows have become part of a new base.
            if claims.base.id.is_none() && !unnamed.is_empty() && self.reaches_state_of_source(&plan)? == Some(true) {
                history.leave_base();
                plan.steps.iter_mut().for_each(|step| step.is_noted = false);
            } else {
                self.plan_undos(&mut plan, base, unnamed)?;
            }
        }
        self.judge_twins(&mut plan)?;
        if !self.options.assume_base && !self.holds_base(&plan, &hashes, acquaintance)? {
            return Err(self.base_missing()?);
        }
        if self.options.settle.is_none() {
            std::mem::take(&mut plan.conflicts).in_file(path).refuse_any()?;
        }
        let outcome = self.foresee(&mut plan, hashes)?;
        if !self.options.dry_run {
            self.write(plan, &history, &outcome, is_indexed)?;
        }
        Ok(outcome)
    }

    /// Also gives the content hashes, and whether the full-text index is complete. Under the write
    /// lock a second connection sees the same state, and reads those on another core.
    fn plan_and_survey(&self, operations: Vec<Operation>, base: Option<i64>) -> Result<(Plan, (Hashes, bool))> {
        let (path, control, scope, shape) = (self.path, self.control, self.scope(), &self.shape);
        let survey = |reader: &Connection| {
            Ok::<_, Error>((scope.hashes(reader).at(path)?, fulltext::is_complete(reader, shape).at(path)?))
        };
        if self.options.dry_run {
            return Ok((self.plan(operations, base)?, survey(&self.connection)?));
        }
        thread::scope(|threads| {
            let helper =
                thread::Builder::new().spawn_scoped(threads, || survey(&open_reader(path, control)?)).at(path)?;
            Ok((self.plan(operations, base)?, parallel::join(helper)?))
        })
    }

    fn base_missing(&self) -> Result<Error> {
        let (base, rows) = (&self.delta.claims.base, self.count().at(self.path)?);
        let (id, count) = (base.logical_id, base.record_count);
        Ok(base_missing(
            self.path,
            &format!("the store's {rows} rows do not include its {count} records (logical_id {id})"),
        ))
    }

    /// What the plan will have done.
    fn foresee(&self, plan: &mut Plan, hashes: Hashes) -> Result<Applied> {
        let mut outcome = Applied { conflicts: std::mem::take(&mut plan.conflicts), ..Applied::default() };
        for step in &plan.steps {
            let is_written = step.action == Action::Write;
            outcome.applied += u64::from(is_written);
            outcome.skipped += u64::from(!is_written && !step.is_undo);
            outcome.undone += u64::from(is_written && step.is_undo);
            outcome.deleted += u64::from(is_written && step.operation.verb == Verb::Delete);
            step.vector.filter(|_| is_written).inspect(|&origin| outcome.vectors[origin as usize] += 1);
        }
        outcome.in_step =
            self.delta.claims.unsent_deletes() == 0 && plan.steps.iter().all(|step| step.action != Action::Leave);
        let is_small = hashes.len() <= SMALL_STORE;
        let has_texts = self.reaches_texts_of_source(plan, &hashes)?;
        drop(hashes);
        let has_state = if is_small || self.options.full_check { self.reaches_state_of_source(plan)? } else { None };
        outcome.in_step &= has_state.unwrap_or(has_texts);
        outcome.fully_checked = has_state.is_some();
        Ok(outcome)
    }

    fn find(&self, id: &str) -> Result<Option<Stored>> {
        self.find_by(&self.by_id, [id])
    }

    fn find_rowid(&self, rowid: i64) -> Result<Option<Stored>> {
        self.find_by(&self.shape.select("WHERE rowid = ?1"), [rowid])
    }

    fn find_by(&self, sql: &str, params: impl Params) -> Result<Option<Stored>> {
        Stored::find(&self.connection, &self.shape, sql, params).at(self.path)
    }

    /// What a row of the spool makes of `stored`. A record without a time leaves the row's.
    fn record<'r>(&self, row: &Row<'r>, stored: Option<&Record<'r>>) -> Result<Record<'r>> {
        let mut record = Record::from_cells(|field| row.cell(field)).map_err(|fault| Error::from(*fault))?;
        if let Some(stored) = stored.filter(|stored| !row.has_time && !stored.get(Field::CreatedAt).is_null()) {
            record.set(Field::CreatedAt, stored.get(Field::CreatedAt).clone());
        }
        Ok(record)
    }
}

impl Applied {
    /// Why the store is not equal to the source, if it is not.
    pub(crate) fn difference(&self, delta: &Summary) -> Option<Finding> {
        let message = match delta.claims.unsent_deletes() {
            _ if self.in_step => return None,
            0 => "the store differs from the source: it has rows or changes of its own".to_owned(),
            count => {
                format!("the store differs from the source, which removed {count} records that the delta does not name")
            }
        };
        Some(Finding::new(Reason::StoresDiffer, message))
    }
}
