//! Carries out a plan, in the receiver's transaction.

use std::collections::HashSet;

use super::images::{self, UndoEntry};
use super::plan::{self, Action, Plan, Step};
use super::target_record;
use crate::format::{Cell, Field};
use crate::store::{Gone, Row, Spool, Transaction};
use crate::{At, Control, Error, Reason, Result};

/// `base` is the row of the delta's base.
pub(super) fn write(
    transaction: &mut Transaction,
    plan: &mut Plan,
    spool: &Spool<'_>,
    base: i64,
    control: &Control,
) -> Result<()> {
    free_identities(transaction, plan, base)?;
    plan::for_each_step(&mut plan.steps, spool, 0, |step, row| {
        write_step(transaction, step, row, base)?;
        control.advance(1)
    })
}

/// Frees each identity that a row is to take over, so that rows can also swap theirs.
fn free_identities(transaction: &mut Transaction, plan: &mut Plan, base: i64) -> Result<()> {
    for &rowid in &plan.evicted {
        if let Some(evicted) = transaction.find_by_rowid(rowid)? {
            transaction.delete(&evicted, Some(Gone::Removed))?;
        }
    }
    let twins: HashSet<_> = plan.writes().filter_map(|step| step.twin).collect();
    for step in &mut plan.steps {
        let Some(rowid) = step.rowid.filter(|rowid| twins.contains(rowid)) else { continue };
        let Some(stored) = transaction.find_by_rowid(rowid)? else { continue };
        // The image is taken while the row still has its hash.
        if std::mem::take(&mut step.is_at_base) {
            let (id, entry) = (&step.operation.record_id, UndoEntry::new(step.operation.expected, None));
            images::save(transaction.connection(), base, id, &entry, Some(&stored.record)).at(transaction.path())?;
        }
        transaction.update(&stored, &[(Field::ContentHash, Cell::Text(b""))])?;
    }
    Ok(())
}

fn write_step(transaction: &mut Transaction, step: &Step, row: Option<&Row<'_>>, base: i64) -> Result<()> {
    let id = &step.operation.record_id;
    if step.is_undo {
        images::remove(transaction.connection(), base, id).at(transaction.path())?;
    }
    if step.action == Action::Leave || step.action == Action::Skip && (step.is_undo || step.has_undo_entry) {
        return Ok(());
    }
    let stored = if step.rowid.is_some() { transaction.find_by_id(id)? } else { None };
    let before = stored.as_ref().map(|stored| &stored.record);
    let target = row.map(|row| target_record(row, before)).transpose()?;
    if !step.is_undo {
        let (entry, image) =
            (UndoEntry::new(step.operation.expected, target.as_ref()), before.filter(|_| step.is_at_base));
        images::save(transaction.connection(), base, id, &entry, image).at(transaction.path())?;
    }
    if step.action == Action::Skip {
        return Ok(());
    }
    let Some((row, target)) = row.zip(target) else {
        return stored.map_or(Ok(()), |stored| transaction.delete(&stored, Some(Gone::Removed)));
    };
    if step.changes_identity {
        transaction.revive(&target)?;
    }
    match &stored {
        Some(stored) => {
            let fields = stored.record.changed_fields(&target);
            transaction.update(stored, &Vec::from_iter(fields.into_iter().map(|field| (field, row.cell(field)))))
        }
        None if transaction.insert(row)? => Ok(()),
        None => {
            let message = format!("a unique index that the store's owner added refuses the record {id}");
            Err(Error::refuse(Reason::InvalidRecord, transaction.path(), message))
        }
    }
}
