//! Applies a delta to a store: plans under the write lock, and then writes in one transaction.
//!
//! A delta is cumulative, so the store must end as the base plus that delta, whatever earlier ones
//! did. `plan` decides each row, `base_check` checks the rows that the delta does not name, and
//! `history` and `images` are what the store remembers from one delta to the next.

mod base_check;
mod history;
pub(crate) mod images;
mod plan;
mod write;

use std::path::Path;

use rusqlite::{Connection, Params};

use self::base_check::Hashes;
use self::history::History;
use self::plan::{Action, Plan};
use crate::format::delta::Summary;
use crate::format::{Field, Operation, Record, Tombstone, Tombstones, Verb, Verified};
use crate::io::parallel;
use crate::store::embed::embed_loaded;
use crate::store::shape::Shape;
use crate::store::{Row, Spool, StoredRow, Transaction, lock, open_reader, open_writer, statuses, tombstones};
use crate::{At, Control, Error, Finding, Findings, Phase, Reason, Result};

/// Up to this many rows, comparing all of them with the source is quick.
const SMALL_STORE: u64 = 10_000;

/// What to do with a row that both the source and the receiver have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
    pub(crate) revive: bool,
}

/// What a delta did.
#[derive(Debug, Default)]
pub(crate) struct Applied {
    /// Rows written or deleted, undos included.
    pub(crate) applied: u64,
    pub(crate) skipped: u64,
    pub(crate) deleted: u64,
    pub(crate) undone: u64,
    /// Records that a tombstone kept out.
    pub(crate) forgotten: u64,
    /// The vectors of the written rows, by [`crate::format::record::embedding::Origin`].
    pub(crate) vectors: [u64; 3],
    /// The conflicts that were settled.
    pub(crate) conflicts: Findings,
    pub(crate) not_embedded: Option<Finding>,
    pub(crate) in_step: bool,
    pub(crate) fully_checked: bool,
}

struct Receiver<'a> {
    connection: Connection,
    path: &'a Path,
    shape: Shape,
    statements: Statements,
    /// What this store has erased.
    tombstones: Tombstones,
    /// What the source has forgotten since the base.
    forgotten_at_source: &'a [Tombstone],
    delta: &'a Summary,
    spool: &'a Spool<'a>,
    options: &'a Options,
    control: &'a Control,
}

/// The SQL that is run for each row, which depends on the store's shape.
struct Statements {
    by_id: String,
    by_identity: String,
}

impl Statements {
    fn of(shape: &Shape) -> Self {
        Self { by_id: shape.select("WHERE id = ?1"), by_identity: shape.select_by_identity() }
    }
}

fn base_missing(why: &str) -> Finding {
    Finding::new(Reason::BaseMissing, format!("the delta's base is not here: {why}"))
}

/// Fails unless there is a file at `path`. A delta never makes a store.
pub(crate) fn check_exists(path: &Path) -> Result<()> {
    if path.try_exists().at(path)? {
        Ok(())
    } else {
        Err(base_missing("there is no store at this path").in_file(path).into())
    }
}

/// `spool` has the records of `operations`.
pub(crate) fn apply(
    path: &Path,
    (delta, operations): (&Summary, Vec<Operation>),
    (spool, verified): (&Spool<'_>, &Verified),
    options: &Options,
    control: &Control,
) -> Result<Applied> {
    let connection = if options.dry_run { open_reader(path, control)? } else { open_writer(path, control)? };
    if options.dry_run {
        connection.execute_batch("BEGIN").at(path)?
    } else {
        lock(&connection, path, control)?
    }
    let shape = Shape::read(&connection, path)?.ok_or_else(|| base_missing("the database is empty").in_file(path))?;
    let statements = Statements::of(&shape);
    let tombstones = tombstones::erased(&connection, &shape).at(path)?.into_iter().collect();
    Receiver {
        connection,
        path,
        shape,
        statements,
        tombstones,
        forgotten_at_source: verified.tombstones(),
        delta,
        spool,
        options,
        control,
    }
    .run(operations)
}

impl Receiver<'_> {
    fn run(self, operations: Vec<Operation>) -> Result<Applied> {
        let (path, claims) = (self.path, &self.delta.claims);
        let mut history = History::read(&self.connection, claims).at(path)?;
        if let Some(stale) = history.check_order(self.delta).filter(|_| !self.options.allow_older) {
            return Err(stale.in_file(path).into());
        }
        let (mut plan, hashes) = self.plan_and_read_hashes(operations, history.base())?;
        let base_status = history.base_status(claims);
        let mut unnamed_count = 0;
        if let Some(base) = history.base() {
            let unnamed = self.unnamed(&plan, base)?;
            unnamed_count = unnamed.len() as u64;
            // HotMem 0.2.6 names a base by its texts alone. If the store needs no undo to equal the
            // source, those rows have become part of a new base.
            if claims.base.id.is_none() && !unnamed.is_empty() && self.reaches_state_of_source(&plan)? == Some(true) {
                history.leave_base();
                plan.steps.iter_mut().for_each(|step| step.has_undo_entry = false);
            } else {
                self.plan_undos(&mut plan, base, unnamed)?;
            }
        }
        self.find_identity_conflicts(&mut plan)?;
        if !self.options.assume_base && !self.holds_base(&plan, &hashes, base_status, unnamed_count)? {
            // If the store has some rows of the base, its conflicts may be why the check failed, so they are reported too.
            if self.options.settle.is_some() || !plan.meets_base() {
                plan.conflicts = Findings::default();
            }
            plan.conflicts.push(self.base_missing(hashes.row_count));
            std::mem::take(&mut plan.conflicts).in_file(path).refuse_any()?;
        }
        if self.options.settle.is_none() {
            std::mem::take(&mut plan.conflicts).in_file(path).refuse_any()?;
        }
        let mut outcome = self.summarise(&mut plan, &hashes)?;
        if !self.options.dry_run {
            drop(hashes);
            outcome.not_embedded = self.write(plan, &history, &outcome)?;
        }
        Ok(outcome)
    }

    /// Returns a warning if the rows could not be embedded afterwards.
    fn write(self, mut plan: Plan, history: &History, outcome: &Applied) -> Result<Option<Finding>> {
        let Self { connection, path, delta, spool, control, forgotten_at_source, .. } = self;
        control.begin(Phase::Writing, plan.steps.len() as u64);
        let mut transaction = Transaction::on_locked(connection, path, control)?;
        let base = history.advance(transaction.connection(), delta).at(path)?;
        write::write(&mut transaction, &mut plan, spool, base, control)?;
        for tombstone in forgotten_at_source.iter().filter(|tombstone| !tombstone.removed) {
            transaction.mark_forgotten(tombstone)?;
        }
        control.begin(Phase::Finishing, 0);
        history::log(transaction.connection(), delta, outcome).at(path)?;
        statuses::renew(&mut transaction)?;
        let unembedded = transaction.take_unembedded();
        transaction.commit()?;
        Ok(embed_loaded(path, unembedded, control))
    }

    /// Under the write lock other connections see the same state, so they can look at the whole store meanwhile.
    fn plan_and_read_hashes(&self, operations: Vec<Operation>, base: Option<i64>) -> Result<(Plan, Hashes)> {
        let (path, control, scope) = (self.path, self.control, self.scope());
        let hashes = |reader: &Connection| scope.hashes(reader).at(path);
        let plan = || self.plan(operations, base);
        let (hashes, plan) = if self.options.dry_run {
            (hashes(&self.connection), plan())
        } else {
            parallel::beside(|| hashes(&open_reader(path, control)?), plan).at(path)?
        };
        Ok((plan?, hashes?))
    }

    fn base_missing(&self, rows: u64) -> Finding {
        let base = &self.delta.claims.base;
        let (id, count) = (base.logical_id, base.record_count);
        base_missing(&format!(
            "of its {count} records, some are missing from the store's {rows} or have another text (logical_id {id})"
        ))
    }

    /// The counts of the report, which the plan already decides.
    fn summarise(&self, plan: &mut Plan, hashes: &Hashes) -> Result<Applied> {
        let mut outcome = Applied { conflicts: std::mem::take(&mut plan.conflicts), ..Applied::default() };
        for step in &plan.steps {
            let is_written = step.action == Action::Write;
            outcome.applied += u64::from(is_written);
            outcome.forgotten += u64::from(step.is_forgotten);
            outcome.skipped += u64::from(!is_written && !step.is_undo && !step.is_forgotten);
            outcome.undone += u64::from(is_written && step.is_undo);
            outcome.deleted += u64::from(is_written && step.operation.verb == Verb::Delete);
            step.vector.filter(|_| is_written).inspect(|&origin| outcome.vectors[origin as usize] += 1);
        }
        outcome.in_step =
            self.delta.claims.unsent_deletes() == 0 && plan.steps.iter().all(|step| step.action != Action::Leave);
        let is_small = hashes.row_count <= SMALL_STORE;
        let has_texts = self.reaches_texts_of_source(plan, hashes);
        let has_state = if is_small || self.options.full_check { self.reaches_state_of_source(plan)? } else { None };
        outcome.in_step &= has_state.unwrap_or(has_texts);
        outcome.fully_checked = has_state.is_some();
        Ok(outcome)
    }

    fn find(&self, id: &str) -> Result<Option<StoredRow>> {
        self.find_by(&self.statements.by_id, [id])
    }

    fn find_rowid(&self, rowid: i64) -> Result<Option<StoredRow>> {
        self.find_by(&self.shape.select("WHERE rowid = ?1"), [rowid])
    }

    fn find_by(&self, sql: &str, params: impl Params) -> Result<Option<StoredRow>> {
        self.shape.find(&self.connection, sql, params).at(self.path)
    }
}

/// The record that replaces `stored`. If it has no creation time, it keeps the stored one.
fn target_record<'r>(row: &Row<'r>, stored: Option<&Record<'r>>) -> Result<Record<'r>> {
    let mut record = Record::from_cells(|field| row.cell(field)).map_err(|fault| Error::from(*fault))?;
    if let Some(stored) = stored.filter(|stored| !row.has_time && !stored.get(Field::CreatedAt).is_null()) {
        record.set(Field::CreatedAt, stored.get(Field::CreatedAt).clone());
    }
    Ok(record)
}

impl Applied {
    /// Why the store is not equal to the source, if it is not.
    pub(crate) fn difference(&self, delta: &Summary) -> Option<Finding> {
        let message = match delta.claims.unsent_deletes() {
            _ if self.in_step => return None,
            _ if self.forgotten > 0 => {
                let message = format!("{} records were left out, because they were deleted here", self.forgotten);
                return Some(Finding::new(Reason::Forgotten, message));
            }
            0 => "the store differs from the source: it has rows or changes of its own".to_owned(),
            count => {
                format!("the store differs from the source, which removed {count} records that the delta does not name")
            }
        };
        Some(Finding::new(Reason::StoresDiffer, message))
    }
}
