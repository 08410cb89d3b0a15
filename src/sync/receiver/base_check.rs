//! Checks the rows that a delta does not name: whether the store holds the base, and whether it will equal the source.
//!
//! Reading every row of a large store would cost several times as much as the delta itself, so the
//! content hashes, which an index holds, are asked first.

use rusqlite::{Connection, Row, params_from_iter};

use super::Receiver;
use super::history::BaseStatus;
use super::plan::{Action, Plan, Rowids};
use crate::format::delta::Checksum;
use crate::format::{Claims, Field, HashState, identity, set_hash};
use crate::io::Digest;
use crate::store::shape::Shape;
use crate::{At, Result};

/// The content hashes in the delta's namespaces, before it is applied.
pub(super) struct Hashes {
    /// Each with its rowid.
    rows: Vec<(i64, Digest)>,
    /// Their set hash, if they are as many as the base's and the delta gives nothing better to know it by.
    logical_id: Option<Digest>,
    /// How many rows there are, with a hash or without.
    pub(super) row_count: u64,
}

impl Hashes {
    fn without(&self, rowids: Rowids) -> impl Iterator<Item = &(i64, Digest)> {
        self.rows.iter().filter(move |(rowid, _)| !rowids.contains(rowid))
    }
}

/// The rows in a delta's namespaces.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    shape: &'a Shape,
    claims: &'a Claims,
}

impl Scope<'_> {
    /// Runs a query that ends in a condition.
    fn each(
        self,
        connection: &Connection,
        query: &str,
        mut visit: impl FnMut(&Row<'_>) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        let names = self.claims.namespaces();
        let (column, places) = (self.shape.sql(Field::Namespace), vec!["?"; names.len()].join(", "));
        let scope = if names.is_empty() { String::new() } else { format!("AND coalesce({column}, '') IN ({places})") };
        let mut query = connection.prepare(&format!("{query} {scope}"))?;
        let mut rows = query.query(params_from_iter(names))?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    fn count(self, connection: &Connection) -> rusqlite::Result<u64> {
        if self.claims.namespaces().is_empty() {
            // Without a condition, SQLite counts whole pages.
            return connection.query_one("SELECT count(*) FROM memories", [], |row| row.get(0)).map(i64::unsigned_abs);
        }
        let (mut count, query) = (0, "SELECT count(*) FROM memories WHERE true");
        self.each(connection, query, |row| row.get(0).map(|rows: i64| count = rows))?;
        Ok(count.unsigned_abs())
    }

    pub(super) fn hashes(self, connection: &Connection) -> rusqlite::Result<Hashes> {
        let mut hashes = Vec::new();
        self.each(connection, "SELECT rowid, content_hash FROM memories WHERE content_hash != ''", |row| {
            let (rowid, hash) = (row.get(0)?, row.get_ref(1)?.as_str().ok().and_then(Digest::from_hex));
            hashes.extend(hash.map(|hash| (rowid, hash)));
            Ok(())
        })?;
        let is_needed = self.claims.unchanged.is_none() && hashes.len() as u64 == self.claims.base.record_count;
        let logical_id = is_needed.then(|| set_hash(hashes.iter().map(|&(_, hash)| hash).collect()));
        Ok(Hashes { rows: hashes, logical_id, row_count: self.count(connection)? })
    }
}

impl Receiver<'_> {
    pub(super) fn scope(&self) -> Scope<'_> {
        Scope { shape: &self.shape, claims: &self.delta.claims }
    }

    /// `unnamed` counts the rows that only earlier deltas changed, and may have deleted.
    pub(super) fn holds_base(
        &self,
        plan: &Plan,
        hashes: &Hashes,
        base_status: BaseStatus,
        unnamed: u64,
    ) -> Result<bool> {
        let claims = &self.delta.claims;
        let named = claims.counts.changed.saturating_add(claims.counts.removed_since_base);
        let untouched = claims.base.record_count.saturating_sub(named).saturating_sub(unnamed);
        let is_emptied = hashes.row_count.saturating_mul(2) < untouched;
        if base_status == BaseStatus::Held {
            return Ok(!is_emptied);
        }
        if self.has_texts_of_base(plan, hashes) {
            // A missed delta may have changed other fields than text, which only the state fingerprint shows.
            let is_doubtful =
                base_status == BaseStatus::Missed && plan.conflicts.is_empty() && claims.unsent_deletes() == 0;
            return Ok(!(is_doubtful
                && self.reaches_texts_of_source(plan, hashes)
                && self.reaches_state_of_source(plan)? == Some(false)));
        }
        // Without `unchanged`, a changed row hides the base. Its conflict stops the run with a better message.
        let is_unprovable = claims.unchanged.is_none() && self.options.settle.is_none() && !plan.conflicts.is_empty();
        Ok(!hashes.rows.is_empty()
            && (is_unprovable && !is_emptied || self.reaches_state_of_source(plan)? == Some(true)))
    }

    /// Whether the texts of the base are here. A restore puts them side by side, so they can be
    /// found among rows that the store had before or has added since.
    fn has_texts_of_base(&self, plan: &Plan, hashes: &Hashes) -> bool {
        let claims = &self.delta.claims;
        let Some(unchanged) = claims.unchanged else {
            if hashes.logical_id == Some(claims.base.logical_id) {
                return true;
            }
            let added = plan.steps.iter().filter(|step| step.operation.expected.is_none());
            let mut rows = Vec::from_iter(hashes.without(added.filter_map(|step| step.rowid).collect()));
            let count = usize::try_from(claims.base.record_count).unwrap_or(usize::MAX).min(rows.len());
            if count < rows.len() {
                rows.sort_unstable_by_key(|&(rowid, _)| rowid);
            }
            let is_base =
                |run: &[&(i64, Digest)]| set_hash(run.iter().map(|row| row.1).collect()) == claims.base.logical_id;
            return is_base(&rows[..count]) || count < rows.len() && is_base(&rows[rows.len() - count..]);
        };
        let named = plan.steps.iter().filter_map(|step| step.rowid).collect();
        let mut rows = Vec::from_iter(hashes.without(named).map(|(rowid, hash)| (*rowid, hash.prefix())));
        if rows.len() as u64 > unchanged.count {
            rows.sort_unstable();
        }
        let names_whole_base =
            claims.base.record_count > 0 && claims.counts.changed + claims.deletes() >= claims.base.record_count;
        (plan.meets_base() || !names_whole_base)
            && unchanged.fits_a_run_of(&Vec::from_iter(rows.into_iter().map(|(_, prefix)| prefix)))
    }

    /// Whether the plan leaves the store with the texts of the source, as far as the delta tells them.
    pub(super) fn reaches_texts_of_source(&self, plan: &Plan, hashes: &Hashes) -> bool {
        let Some(unchanged) = self.delta.claims.unchanged else {
            let gained = plan.writes().filter(|step| step.operation.resulting.is_some()).count();
            let after = (hashes.row_count + gained as u64).checked_sub(plan.changed_rows().len() as u64);
            return after == Some(self.delta.claims.source_count());
        };
        let named = plan.steps.iter().filter(|step| !step.is_undo || step.action == Action::Write);
        let gone: Rowids = named.filter_map(|step| step.rowid).chain(plan.evicted.iter().copied()).collect();
        let staying = hashes.without(gone).map(|(_, hash)| hash.prefix());
        let restored = plan.writes().filter(|step| step.is_undo).filter_map(|step| step.hash);
        Checksum::from_iter(staying.chain(restored)) == unchanged
    }

    /// Whether the plan leaves the store with the state fingerprint of the source. Reads every row.
    pub(super) fn reaches_state_of_source(&self, plan: &Plan) -> Result<Option<bool>> {
        let Some(wanted) = self.delta.claims.resulting_state_fingerprint else { return Ok(None) };
        let changed = plan.changed_rows();
        let mut fingerprints = Vec::from_iter(plan.writes().filter_map(|step| step.operation.resulting));
        let read = |row: &Row<'_>| {
            if !changed.contains(&self.shape.rowid(row)?) {
                let mut record = self.shape.lossy_record(row);
                if let HashState::Stale(actual) = identity::hash_state(&record) {
                    record.set(Field::ContentHash, actual.to_string());
                }
                fingerprints.push(record.fingerprint());
            }
            Ok(())
        };
        self.scope().each(&self.connection, &self.shape.select("WHERE true"), read).at(self.path)?;
        Ok(Some(set_hash(fingerprints) == wanted))
    }
}
