//! An import's part in a load: it updates and removes the rows of that source, and no others.

use super::{Coverage, Mark, Reimport, edits, ledger};
use crate::finding::excerpt;
use crate::format::{Cell, Field, Record, Value, annotations, identity, json};
use crate::store::{Gone, LoadPolicy, Loader, Row, StoredRow, versions};
use crate::{At, Reason, Result, clock};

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

impl LoadPolicy for Reimport {
    fn load(&self, loader: &mut Loader, row: &Row<'_>) -> Result<()> {
        let mark = match row.cell(Field::Provenance) {
            Cell::Text(bytes) if !self.imported.rows.is_empty() => str::from_utf8(bytes).ok().and_then(Mark::read),
            _ => None,
        };
        if let Some(rowid) = mark.and_then(|mark| self.changed_row(mark.key))
            && let Some(stored) = loader.transaction.find_by_rowid(rowid)?
        {
            return self.revise(loader, row, &stored);
        }
        let Some(twin) = loader.transaction.find_by_identity(row)? else {
            return if is_export_of_forgotten(loader, row)? { Ok(()) } else { loader.load_new(row) };
        };
        let mut record = loader.record(row)?;
        match Mark::read(twin.record.text(Field::Provenance)) {
            _ if !identity::same_content(&twin.record, &record) => loader.load(row),
            Some(mark) if self.reclaim(mark.key, twin.rowid) => self.revise(loader, row, &twin),
            // Sharing a row would let one source change or remove what the other still has.
            Some(mark) if mark.system() == record.text(Field::Source) => {
                let id = identity::alternative_id(&record);
                if twin.record.id() == record.id() {
                    record.set(Field::Id, id);
                }
                make_distinct(&mut record, self);
                loader.with_row(row.line, &mut record, Loader::load)
            }
            _ => {
                loader.outcome.duplicates += 1;
                loader.merge_annotations(row, &record, &twin)
            }
        }
    }

    fn has_work(&self) -> bool {
        self.new_entry().is_some() || !self.gone_rowids().is_empty() || !self.edits.lock().is_empty()
    }

    /// Adds earlier versions, names or removes the rows that are gone from the source, and notes where it lies.
    fn finish(&self, loader: &mut Loader) -> Result<()> {
        let Loader { transaction, outcome, .. } = loader;
        self.write_edits(transaction)?;
        for rowid in self.gone_rowids() {
            let Some(stored) = transaction.find_by_rowid(rowid)? else { continue };
            let record = &stored.record;
            let what = format!("{} ({:?})", excerpt(record.text(Field::Identifier)), excerpt(record.content()));
            if self.prunes {
                transaction.delete(&stored, Some(Gone::Removed))?;
                let message = format!("{what} is gone from the source, so its row goes too");
                outcome.notes.push(record.finding(Reason::Pruned, message));
            } else {
                outcome.notes.push(record.finding(Reason::GoneFromSource, format!("{what} is gone from the source")));
            }
        }
        let Some(entry) = self.new_entry() else { return Ok(()) };
        ledger::write(transaction.connection(), &self.scope, self.source_id(), &entry).at(transaction.path())
    }
}

/// An export renames a memory. Its id in the other system is our id, or our namespace and identifier joined by a slash.
fn is_export_of_forgotten(loader: &mut Loader, row: &Row<'_>) -> Result<bool> {
    if !loader.transaction.has_tombstones() {
        return Ok(false);
    }
    let record = loader.record(row)?;
    let origin = json::member(record.text(Field::Provenance), "origin");
    let Some(name) = origin.and_then(|origin| json::string(json::member(origin, "id")?)) else { return Ok(false) };
    for (namespace, identifier) in [("", &*name)].into_iter().chain(name.split_once('/')) {
        let mut original = Record::default();
        for (field, text) in [(Field::Id, &*name), (Field::Namespace, namespace), (Field::Identifier, identifier)] {
            original.set(field, text);
        }
        original.set(Field::FactText, record.text(Field::FactText));
        if loader.keeps_out(&original)? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Reimport {
    fn revise(&self, loader: &mut Loader, row: &Row<'_>, stored: &StoredRow) -> Result<()> {
        let incoming = loader.record(row)?;
        let Some(mut record) = revised(&stored.record, &incoming, self.coverage) else {
            loader.outcome.duplicates += 1;
            if stored.record.content() != incoming.content() {
                let name = excerpt(incoming.text(Field::Identifier));
                let message = format!("{name} keeps the later text that another source gave it");
                loader.note(row, stored.record.finding(Reason::OtherSource, message));
            }
            return Ok(());
        };
        let is_new_version = stored.record.version() > 1 && versions::differ(&stored.record, &record);
        if is_new_version {
            edits::set_version(&mut record, stored.record.version() + 1, 0);
        }
        if is_new_version && edits::own_edits(&stored.record) > 0 {
            let name = excerpt(incoming.text(Field::Identifier));
            let message =
                format!("{name} was edited here and has changed at its source; the edit is an earlier version now");
            loader.note(row, stored.record.finding(Reason::EditReplaced, message));
        }
        record.rehash();
        let twin = loader.with_row(row.line, &mut record, |loader, row| loader.transaction.find_by_identity(row))?;
        if twin.is_some_and(|twin| twin.rowid != stored.rowid) {
            make_distinct(&mut record, self);
        }
        loader.with_row(row.line, &mut record, |loader, row| loader.overwrite(row, stored))
    }
}

/// Gives a record an identity of its own, where another row has the same identifier and text.
fn make_distinct(record: &mut Record<'_>, import: &Reimport) {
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
        let source = if takes_over { new.source } else { old.source };
        (provenance, Mark { source, version: old.version, ..new })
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
