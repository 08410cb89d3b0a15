//! The loader's part in an import: it updates and removes the rows of that source, and no others.

use rusqlite::Connection;

use super::{Loader, Pass, Stored};
use crate::error::At;
use crate::finding::excerpt;
use crate::record::{Cell, Field, Record, Value, annotations, identity, json};
use crate::store::fulltext::Edits;
use crate::store::imported::{Coverage, Mark, Reimport};
use crate::store::rows::Row;
use crate::{Reason, Result, clock};

/// What a log of texts can change.
const TEXT_FIELDS: [Field; 2] = [Field::FactText, Field::UpdatedAt];

/// What else a source decides. Every other field is the user's.
const SOURCE_FIELDS: [Field; 8] = [
    Field::Identifier,
    Field::Namespace,
    Field::FactSummary,
    Field::Tags,
    Field::TtlSeconds,
    Field::SourceUri,
    Field::SourceFormat,
    Field::SourceChecksum,
];

impl Loader {
    /// Names or removes the rows that are gone from the source, and notes where it lies.
    pub(in crate::store) fn end_import(&mut self, connection: &Connection) -> Result<Edits> {
        let Some(import) = self.import.take() else { return Ok(Edits::default()) };
        let mut pass = self.pass(connection)?;
        for rowid in import.gone_rowids() {
            let Some(Stored { record, .. }) = pass.find("WHERE rowid = ?1", [rowid])? else { continue };
            let what = format!("{} ({:?})", excerpt(record.text(Field::Identifier)), excerpt(record.content()));
            if import.prunes() {
                pass.execute("DELETE FROM memories WHERE rowid = ?1", [rowid])?;
                pass.edits.remove(rowid, record.cell(Field::FactText));
            }
            pass.loader.outcome.notes.push(match import.prunes() {
                true => record.finding(Reason::Pruned, format!("{what} is gone from the source, so its row goes too")),
                false => record.finding(Reason::GoneFromSource, format!("{what} is gone from the source")),
            });
        }
        import.update_ledger(connection).at(&pass.loader.path)?;
        Ok(pass.edits)
    }
}

impl Pass<'_> {
    pub(super) fn load_imported(&mut self, row: &Row<'_>, import: &Reimport) -> Result<()> {
        let mark = match row.cell(Field::Provenance) {
            Cell::Text(bytes) if import.knows_rows() => str::from_utf8(bytes).ok().and_then(Mark::read),
            _ => None,
        };
        if let Some(rowid) = mark.and_then(|mark| import.changed_row(mark.key))
            && let Some(stored) = self.find("WHERE rowid = ?1", [rowid])?
        {
            return self.revise(row, &stored, import);
        }
        let Some(twin) = self.twin(row)? else { return if self.insert(row)? { Ok(()) } else { self.load(row) } };
        let mut record = self.record(row)?;
        match Mark::read(twin.record.text(Field::Provenance)) {
            _ if !identity::same_content(&twin.record, &record) => self.load(row),
            Some(mark) if import.reclaim(mark.key, twin.rowid) => self.revise(row, &twin, import),
            // Sharing a row would let one source change or remove what the other still has.
            Some(mark) if mark.system == record.text(Field::Source) => {
                let id = identity::alternative_id(&record);
                if twin.record.id() == record.id() {
                    record.set(Field::Id, id);
                }
                set_apart(&mut record, import);
                self.with_row(row, &mut record, Self::load)
            }
            _ => {
                self.loader.outcome.duplicates += 1;
                self.merge_annotations(row, &record, &twin)
            }
        }
    }

    fn revise(&mut self, row: &Row<'_>, stored: &Stored, import: &Reimport) -> Result<()> {
        let incoming = self.record(row)?;
        let Some(mut record) = revised(&stored.record, &incoming, import.coverage()) else {
            self.loader.outcome.duplicates += 1;
            if stored.record.content() != incoming.content() {
                let name = excerpt(incoming.text(Field::Identifier));
                let message = format!("{name} keeps the later text that another source gave it");
                self.note(row, stored.record.finding(Reason::OtherSource, message));
            }
            return Ok(());
        };
        record.rehash();
        if self.with_row(row, &mut record, |pass, row| pass.twin(row))?.is_some_and(|twin| twin.rowid != stored.rowid) {
            set_apart(&mut record, import);
        }
        self.with_row(row, &mut record, |pass, row| pass.overwrite(row, stored))
    }
}

/// Gives a record an identity of its own, where another row has the same identifier and text.
fn set_apart(record: &mut Record<'_>, import: &Reimport) {
    let key = Mark::read(record.text(Field::Provenance)).map(|mark| mark.key.within(import.source_id()).hex());
    let suffix: String = key.unwrap_or_default().chars().take(8).collect();
    record.set(Field::Identifier, format!("{}~{suffix}", record.text(Field::Identifier)));
    record.rehash();
}

/// The stored record with what the source now says. `None` if the source knows nothing new.
fn revised<'a>(stored: &Record<'a>, incoming: &Record<'a>, coverage: Coverage) -> Option<Record<'a>> {
    let (old, new) = (Mark::read(stored.text(Field::Provenance))?, Mark::read(incoming.text(Field::Provenance))?);
    let [before, after] = [stored, incoming].map(|record| clock::parse(record.text(Field::UpdatedAt)));
    let fills_in = old.is_partial && !new.is_partial;
    // An old backup or export shares its UUIDs with the source that it was made from.
    if old.is_global && old.source != new.source && after < before && !fills_in {
        return None;
    }
    let mut record = stored.clone();
    let mut take = |fields: &[Field]| fields.iter().for_each(|&field| record.set(field, incoming.get(field).clone()));
    take(&TEXT_FIELDS);
    let (provenance, mark) = if new.is_partial && !old.is_partial {
        if stored.text(Field::FactText) == incoming.text(Field::FactText) {
            return None;
        }
        (stored.text(Field::Provenance).to_owned(), Mark { digest: new.digest, ..old })
    } else {
        take(&SOURCE_FIELDS);
        if !incoming.get(Field::CreatedAt).is_null() {
            take(&[Field::CreatedAt]);
        }
        if old.is_retired != new.is_retired {
            take(&[Field::PromotionState]);
        }
        record.set(Field::Metadata, with_annotations(incoming.text(Field::Metadata), stored.text(Field::Metadata)));
        let users =
            json::members(stored.text(Field::Provenance)).filter(|(key, _)| !Mark::OWNED_KEYS.contains(&&**key));
        let provenance = json::object(users.chain(json::members(incoming.text(Field::Provenance))));
        // A row goes to the source that knows it best.
        let takes_over = fills_in || old.is_global && (after > before || coverage == Coverage::Store);
        (provenance, if takes_over { new } else { Mark { source: old.source, ..new } })
    };
    record.set(Field::Provenance, json::with_member(&provenance, Mark::KEY, &mark.to_json()));
    if record.content() != stored.content() {
        record.set(Field::Embedding, Value::Null);
    }
    Some(record)
}

/// The incoming metadata, with the annotations of both.
fn with_annotations(incoming: &str, stored: &str) -> String {
    let merged = annotations::merge(stored, incoming).metadata;
    match json::member(merged.as_deref().unwrap_or(stored), annotations::KEY) {
        Some(envelope) => json::with_member(incoming, annotations::KEY, envelope),
        None => incoming.to_owned(),
    }
}
