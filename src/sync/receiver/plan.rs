//! Decides what a delta does to each row. Nothing is written here.

use std::collections::HashSet;

use rusqlite::OptionalExtension;

use super::images::{self, UndoEntry};
use super::{Receiver, Settle, target_record};
use crate::finding::excerpt;
use crate::format::record::Layout;
use crate::format::{Field, Operation, Origin, Record, Sink, Verb, identity};
use crate::io::Digest;
use crate::store::rows::Rows;
use crate::store::{Row, Spool};
use crate::{At, Finding, Findings, Reason, Result};

/// Rowids. Every row of a large store is looked up in these.
pub(super) type Rowids = HashSet<i64, foldhash::fast::RandomState>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// The row is as it should be.
    Skip,
    Write,
    /// The row is in conflict, and stays as it is.
    Leave,
}

/// One row's part in a delta.
pub(super) struct Step {
    pub(super) operation: Operation,
    /// Whether an earlier delta changed the row and this one does not, so that it returns to the base.
    pub(super) is_undo: bool,
    pub(super) action: Action,
    /// Whether it is left because it would bring back what the store has forgotten.
    pub(super) is_forgotten: bool,
    /// The row with this id.
    pub(super) rowid: Option<i64>,
    /// Whether that row is the base's record.
    pub(super) is_at_base: bool,
    /// Whether the table of images already says what it should afterwards.
    pub(super) has_undo_entry: bool,
    pub(super) changes_identity: bool,
    /// Another row that has the identity which this one is to get.
    pub(super) twin: Option<i64>,
    /// [`Digest::prefix`] of the content hash that the row is to get.
    pub(super) hash: Option<u64>,
    pub(super) vector: Option<Origin>,
}

impl Step {
    fn new(operation: Operation, is_undo: bool) -> Self {
        Self {
            operation,
            is_undo,
            action: Action::Leave,
            is_forgotten: false,
            rowid: None,
            is_at_base: false,
            has_undo_entry: false,
            changes_identity: false,
            twin: None,
            hash: None,
            vector: None,
        }
    }

    fn conflict(&self, reason: Reason, message: impl Into<String>) -> Finding {
        let mut finding = Finding::new(reason, message).about(&self.operation.record_id);
        finding.op = (!self.is_undo).then(|| self.operation.id().to_string());
        finding
    }
}

/// The records of the steps that have one are in the spool, in the same order.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    /// The store's own rows that are deleted, because a record of the source has their identity.
    pub(super) evicted: Rowids,
    pub(super) conflicts: Findings,
}

/// Visits the deletes, and then the other steps, each with its row from the spool.
pub(super) fn for_each_step(
    steps: &mut [Step],
    spool: &Spool<'_>,
    skipped_batches: usize,
    mut visit: impl FnMut(&mut Step, Option<&Row<'_>>) -> Result<()>,
) -> Result<()> {
    let deletes = |step: &&mut Step| step.operation.verb == Verb::Delete;
    steps.iter_mut().filter(deletes).try_for_each(|step| visit(step, None))?;
    let mut others = steps.iter_mut().filter(|step| !deletes(step));
    spool.replay(skipped_batches, |rows| {
        rows.iter().zip(&mut others).try_for_each(|(row, step)| visit(step, Some(&row)))
    })
}

impl Plan {
    /// The rows that will not stay as they are.
    pub(super) fn changed_rows(&self) -> Rowids {
        self.writes().filter_map(|step| step.rowid).chain(self.evicted.iter().copied()).collect()
    }

    /// Whether the store has a row under an id of the base that the delta names.
    pub(super) fn meets_base(&self) -> bool {
        self.steps.iter().any(|step| step.operation.expected.is_some() && step.rowid.is_some())
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.action == Action::Write)
    }
}

impl Receiver<'_> {
    /// `base` is the row of the delta's base, if earlier deltas came from it.
    pub(super) fn plan(&self, operations: Vec<Operation>, base: Option<i64>) -> Result<Plan> {
        let steps = operations.into_iter().map(|operation| Step::new(operation, false)).collect();
        let mut plan = Plan { steps, ..Plan::default() };
        for_each_step(&mut plan.steps, self.spool, 0, |step, row| {
            self.plan_step(step, row, base, &mut plan.conflicts)
        })?;
        Ok(plan)
    }

    /// The rows that earlier deltas changed, and that this one does not name.
    pub(super) fn unnamed(&self, plan: &Plan, base: i64) -> Result<Vec<String>> {
        let named: HashSet<_> = plan.steps.iter().map(|step| step.operation.record_id.as_str()).collect();
        images::ids(&self.connection, base, |id| !named.contains(id)).at(self.path)
    }

    /// Adds a step that takes each of these rows back to the base.
    pub(super) fn plan_undos(&self, plan: &mut Plan, base: i64, ids: Vec<String>) -> Result<()> {
        const BATCH_BYTES: usize = 1 << 20;
        let (first, batches, mut rows) = (plan.steps.len(), self.spool.batch_count(), Rows::default());
        let mut imageless = Vec::new();
        for record_id in ids {
            let Some(entry) = images::entry(&self.connection, base, &record_id).at(self.path)? else { continue };
            // A delta that leaves out its deletes cannot say that a deleted row is back.
            if entry.written.is_none() && self.delta.claims.unsent_deletes() > 0 {
                continue;
            }
            let line = images::image(&self.connection, base, &record_id).at(self.path)?.unwrap_or_default();
            let operation =
                Operation { verb: Verb::Delete, record_id, expected: None, expected_columns: None, resulting: None };
            let mut step = Step::new(operation, true);
            match Record::parse(&line, Layout::Interchange, "") {
                Ok(mut image) => {
                    step.operation.verb = Verb::Amend;
                    self.spool.stage(&mut rows, 0, &mut image)?;
                    plan.steps.push(step);
                }
                Err(_) if entry.base_fingerprint.is_none() => plan.steps.push(step),
                Err(_) => imageless.push((step, entry)),
            }
            if rows.bytes.len() >= BATCH_BYTES {
                self.spool.finish_batch(&mut rows)?;
                self.spool.commit(&mut rows)?;
            }
        }
        self.spool.finish_batch(&mut rows)?;
        self.spool.commit(&mut rows)?;
        let Plan { steps, conflicts, .. } = plan;
        for_each_step(&mut steps[first..], self.spool, batches, |step, row| {
            self.plan_step(step, row, Some(base), conflicts)
        })?;

        for (mut step, entry) in imageless {
            let stored = self.find(&step.operation.record_id)?.map(|stored| stored.record);
            let is_back =
                stored.as_ref().zip(entry.base_fingerprint.as_deref().and_then(Digest::from_hex)).is_some_and(
                    |(stored, fingerprint)| stored.was_restored_from(fingerprint) && !entry.wrote(Some(stored)),
                );
            if is_back || entry.is_erased() {
                step.action = Action::Skip;
            } else {
                let message = "the source has gone back to the base's record, of which this store has no copy";
                conflicts.push(step.conflict(Reason::MissingBaseImage, message));
            }
            steps.push(step);
        }
        Ok(())
    }

    fn plan_step(
        &self,
        step: &mut Step,
        row: Option<&Row<'_>>,
        base: Option<i64>,
        conflicts: &mut Findings,
    ) -> Result<()> {
        self.control.check()?;
        let (id, expected) = (step.operation.record_id.as_str(), step.operation.expected);
        let found = self.find(id)?;
        let stored = found.as_ref().map(|found| &found.record);
        let target = row.map(|row| target_record(row, stored)).transpose()?;
        let entry = base.map_or(Ok(None), |base| images::entry(&self.connection, base, id)).at(self.path)?;

        step.rowid = found.as_ref().map(|found| found.rowid);
        step.operation.resulting = step.operation.resulting.or_else(|| target.as_ref().map(Record::fingerprint));
        step.hash = target.as_ref().and_then(|new| Digest::from_hex(new.text(Field::ContentHash))).map(|h| h.prefix());
        step.vector = row.map(|row| row.vector);
        let wanted = || UndoEntry::new(expected, target.as_ref());
        step.has_undo_entry =
            entry.as_ref().is_some_and(|entry| *entry == wanted() || entry.is_erased() && target.is_none());
        let changes = stored.zip(target.as_ref()).map(|(stored, target)| stored.changed_fields(target));
        if changes.as_ref().map_or(stored.is_none() && target.is_none(), Vec::is_empty) {
            step.action = Action::Skip;
            return Ok(());
        }

        let is_forgotten = target.as_ref().is_some_and(|target| match stored {
            None => self.tombstones.covers(target),
            Some(stored) => self.tombstones.covers_identity(target) && !identity::same_content(stored, target),
        });
        if is_forgotten && !self.options.revive {
            step.is_forgotten = true;
            return Ok(());
        }

        step.is_at_base = stored.zip(expected).is_some_and(|(stored, expected)| {
            let before = step.operation.expected_columns.as_deref().unwrap_or("{}");
            let after = target.as_ref().map(Record::extra_columns);
            stored.was_restored_from(expected)
                && stored.has_extra_columns_of(&[before, after.as_deref().unwrap_or(before)])
        });
        let is_new = stored.is_none() && (is_forgotten || expected.is_none() && entry.is_none());
        let is_safe = step.is_at_base
            || is_new
            || entry.is_some_and(|entry| entry.wrote(stored))
            || stored.map(images::state) == target.as_ref().map(images::state);
        if !is_safe {
            conflicts.push(divergence(step, stored));
        }
        step.action =
            if is_safe || self.options.settle == Some(Settle::Replace) { Action::Write } else { Action::Leave };
        step.changes_identity =
            changes.is_none_or(|fields| identity::FIELDS.iter().any(|field| fields.contains(field)));
        if let Some(row) = row.filter(|_| step.changes_identity) {
            let identity = identity::FIELDS.map(|field| row.cell(field));
            let mut query = self.connection.prepare_cached(&self.statements.by_identity).at(self.path)?;
            step.twin = query.query_row(identity, |twin| self.shape.rowid(twin)).optional().at(self.path)?;
        }
        Ok(())
    }

    /// A row may take the identity of one that changes too. Any other twin is the store's own copy
    /// of that memory.
    pub(super) fn find_identity_conflicts(&self, plan: &mut Plan) -> Result<()> {
        let mut changed = plan.changed_rows();
        // A row that is left as it is may stand in the way of another.
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for step in plan.steps.iter_mut().filter(|step| step.action == Action::Write) {
                let Some(twin) = step.twin.filter(|twin| !changed.contains(twin)) else { continue };
                let id = self.find_rowid(twin)?.map(|twin| excerpt(twin.record.id())).unwrap_or_default();
                let message = format!("this store has the same memory under the id {id}");
                plan.conflicts.push(step.conflict(Reason::IdentityConflict, message));
                if self.options.settle == Some(Settle::Replace) {
                    plan.evicted.insert(twin);
                    continue;
                }
                step.action = Action::Leave;
                if self.options.settle.is_some() && step.rowid.is_some_and(|rowid| changed.remove(&rowid)) {
                    is_settled = false;
                }
            }
        }
        Ok(())
    }
}

fn divergence(step: &Step, stored: Option<&Record<'_>>) -> Finding {
    let is_addition = step.operation.expected.is_none() && !step.is_undo;
    let (reason, what) = match stored {
        Some(stored) => {
            let name = format!("{} ({:?})", excerpt(stored.text(Field::Identifier)), excerpt(stored.content()));
            if is_addition {
                (Reason::IdReuse, format!("this store has other content under the id, {name}"))
            } else {
                (Reason::StateDivergence, format!("this store has changed {name}"))
            }
        }
        None => (Reason::StateDivergence, "this store has deleted it".to_owned()),
    };
    let mut finding = step.conflict(reason, what);
    finding.expected = step.operation.expected.map(|digest| digest.to_string());
    finding.actual = stored.map(|stored| stored.fingerprint().to_string());
    if let Some(stored) = stored.filter(|_| finding.actual == finding.expected) {
        finding.message += &format!(" outside its fingerprint, to {}", excerpt(&stored.extra_columns()));
    }
    finding
}
