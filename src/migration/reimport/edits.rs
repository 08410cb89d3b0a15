//! What a source knows of a memory's earlier texts becomes the versions of its row.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::{ImportedRow, KEPT, Key, Mark, Reimport};
use crate::format::{Field, Record, Value, json};
use crate::migration::read::time;
use crate::store::{Gone, StoredRow, Transaction, versions};
use crate::{At, Result, clock};

/// An edit at the source.
#[derive(Serialize, Deserialize)]
pub(crate) struct Edit {
    /// The text that it replaced.
    pub(crate) old_text: String,
    pub(crate) time: Option<String>,
}

/// Sets the version of a record, and notes that all but `own_edits` of its edits came from imports.
pub(super) fn set_version(record: &mut Record<'_>, version: u64, own_edits: u64) {
    record.set_version(version);
    let provenance = record.text(Field::Provenance);
    if let Some(mark) = Mark::read(provenance) {
        let mark = Mark { version: version - own_edits, ..mark }.to_json();
        record.set(Field::Provenance, json::with_member(provenance, Mark::KEY, &mark));
    }
}

/// How often a row was edited in hotmem since an import last wrote it.
pub(super) fn own_edits(record: &Record<'_>) -> u64 {
    record.version().saturating_sub(Mark::read(record.text(Field::Provenance)).map_or(1, |mark| mark.version))
}

impl Reimport {
    /// Holds the edits of a memory that is present, oldest first, until its row is written.
    pub(crate) fn note_edits(&self, key: Key, edits: &[Edit]) -> Result<()> {
        let has_them = |row: &ImportedRow| row.state.load(Relaxed) == KEPT && usize::from(row.version) > edits.len();
        if self.rows_for(key).any(has_them) {
            return Ok(());
        }
        // In the order of the source, the rows lie close together.
        self.edits.lock().add("", &serde_json::json!([key.hex(), edits]).to_string())
    }

    pub(super) fn write_edits(&self, transaction: &mut Transaction) -> Result<()> {
        let noted = self.edits.lock();
        for index in 0..noted.len() as u32 {
            let entry = noted.nth(index)?.and_then(|json| serde_json::from_str::<(String, Vec<Edit>)>(&json).ok());
            if let Some((key, edits)) = entry
                && let Some(key) = Key::from_hex(&key)
                && let Some(stored) = self.row_of(key, transaction)?
            {
                add_versions(&stored, edits, transaction)?;
            }
        }
        Ok(())
    }

    /// `None` if the memory was kept out.
    fn row_of(&self, key: Key, transaction: &Transaction) -> Result<Option<StoredRow>> {
        let found = match self.rows_for(key).next() {
            Some(row) => transaction.find_by_rowid(row.rowid)?,
            None => match transaction.find_by_id(&key.hex())? {
                None => transaction.find_by_id(&key.within(self.source_id()).hex())?,
                found => found,
            },
        };
        Ok(found.filter(|row| Mark::read(row.record.text(Field::Provenance)).is_some_and(|mark| mark.key == key)))
    }
}

/// Adds the versions that the row lacks.
fn add_versions(stored: &StoredRow, edits: Vec<Edit>, transaction: &mut Transaction) -> Result<()> {
    let (path, own_edits) = (transaction.path(), own_edits(&stored.record));
    let mut kept = versions::texts(transaction.connection(), stored.record.id()).at(path)?;
    let mut version = stored.record.version().max(edits.len() as u64 + 1 + own_edits);
    let mut earlier = stored.record.clone();
    earlier.set(Field::Provenance, "{}");
    earlier.set(Field::UpdatedAt, Value::Null);
    for edit in edits {
        let replaced_at =
            edit.time.as_deref().and_then(time::parse).map_or_else(clock::record_time, |at| at.to_string());
        earlier.set(Field::FactText, edit.old_text);
        earlier.rehash();
        if let Some(position) = kept.iter().position(|text| text == earlier.text(Field::FactText)) {
            kept.swap_remove(position);
        } else if !transaction.has_tombstones() || transaction.tombstone_of(&earlier)? != Some(Gone::Forgotten) {
            version = version.max(versions::keep(transaction.connection(), &earlier, &replaced_at).at(path)?);
        }
        earlier.set(Field::UpdatedAt, replaced_at);
    }
    if version == stored.record.version() {
        return Ok(());
    }
    let mut record = stored.record.clone();
    set_version(&mut record, version, own_edits);
    transaction.update(stored, &[(Field::Provenance, record.cell(Field::Provenance))])
}
