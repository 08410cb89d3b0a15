//! Gives rows the vectors of their store's model.

use std::path::Path;

use super::model::StoreModel;
use super::sql::run;
use super::{Store, StoredRow, Transaction};
use crate::format::{Cell, Field, Record, embedding};
use crate::models::Model;
use crate::{At, Control, Error, Finding, Phase, Reason, Result};

/// How much text is embedded between two commits. An interruption loses no more, and waits no longer.
const STEP_BYTES: usize = 32 << 10;

/// What a run of the model did.
#[derive(Debug, Default)]
pub(crate) struct Embedded {
    pub(crate) rows: u64,
    pub(crate) passages: u64,
    /// How many of the rows had the vectors of another real model.
    pub(crate) replaced: u64,
}

/// The vectors that were made for a row, and the texts that they were made of.
struct Made {
    rowid: i64,
    passages: Vec<String>,
    values: Vec<u8>,
}

/// What the model is to read of a row. Nothing if it has no text, or has its vectors.
fn passages(model: &Model, record: &Record<'_>) -> Vec<String> {
    let text = record.text(embedding::text_field(record));
    if text.is_empty() || embedding::has_vectors_of(record, model.name(), model.dimensions()) {
        return Vec::new();
    }
    model.passages(record.text(Field::FactSummary), text)
}

fn make(model: &Model, rows: Vec<(i64, Vec<String>)>) -> Result<Vec<Made>> {
    let texts = Vec::from_iter(rows.iter().flat_map(|(_, passages)| passages));
    let mut vectors = model.embed_passages(&texts)?.into_iter();
    let made = |(rowid, passages): (i64, Vec<String>)| {
        let values = vectors.by_ref().take(passages.len()).flatten().flat_map(f32::to_le_bytes).collect();
        Made { rowid, passages, values }
    };
    Ok(rows.into_iter().map(made).collect())
}

impl Transaction {
    /// Stores vectors, except in a row that has changed since they were made.
    fn store_vectors(&mut self, model: &Model, made: &[Made], embedded: &mut Embedded) -> Result<()> {
        for Made { rowid, passages: texts, values } in made {
            let is_same = |stored: &StoredRow| !texts.is_empty() && passages(model, &stored.record) == *texts;
            let Some(stored) = self.find_by_rowid(*rowid)?.filter(is_same) else { continue };
            let label = embedding::label(model.name(), texts.len());
            let changes = [
                (Field::Embedding, Cell::Blob(values)),
                (Field::EmbeddingDim, Cell::Integer(values.len() as i64 / 4)),
                (Field::EmbeddingModel, Cell::from(label.as_str())),
            ];
            self.update(&stored, &changes)?;
            let before = embedding::space(&stored.record).map(|(name, _)| name);
            embedded.replaced +=
                u64::from(before.is_some_and(|name| ![embedding::HASH_MODEL, model.name()].contains(&name)));
            embedded.passages += texts.len() as u64;
            embedded.rows += 1;
        }
        Ok(())
    }

    /// Embeds the rows that it has written, which must be few. A model that cannot be run is only a warning.
    pub(crate) fn embed_written(&mut self) -> Result<Option<Finding>> {
        let Some((name, rowids)) = self.take_unembedded() else { return Ok(None) };
        let mut rows = Vec::new();
        for &rowid in &rowids {
            rows.extend(self.find_by_rowid(rowid)?);
        }
        let run =
            |model: &Model| make(model, rows.iter().map(|row| (row.rowid, passages(model, &row.record))).collect());
        match Model::open(&name).and_then(|model| Ok((run(&model)?, model))) {
            Ok((made, model)) => self.store_vectors(&model, &made, &mut Embedded::default()).map(|()| None),
            Err(error) => Ok(Some(left_unembedded(&error))),
        }
    }
}

impl Store {
    pub(crate) fn model(&self) -> Result<Option<StoreModel>> {
        StoreModel::read(&self.connection, &self.shape).at(&self.path)
    }

    /// The rows with text that lack the model's vectors, and how many have them.
    pub(crate) fn unembedded(&self, model: &Model) -> Result<(Vec<i64>, u64)> {
        let (mut lacking, mut done) = (Vec::new(), 0);
        let mut query = self.connection.prepare(&self.shape.select("")).at(&self.path)?;
        let mut rows = query.query([]).at(&self.path)?;
        while let Some(row) = rows.next().at(&self.path)? {
            let record = self.shape.lossy_record(row);
            if embedding::has_vectors_of(&record, model.name(), model.dimensions()) {
                done += 1;
            } else if !record.text(embedding::text_field(&record)).is_empty() {
                lacking.push(self.shape.rowid(row).at(&self.path)?);
            }
        }
        Ok((lacking, done))
    }

    /// What the model is to read of the next rows, as much as makes one step.
    fn next_step(&self, model: &Model, rowids: &mut &[i64]) -> Result<Vec<(i64, Vec<String>)>> {
        let (sql, mut step, mut bytes) = (self.shape.select("WHERE rowid = ?"), Vec::new(), 0);
        while bytes < STEP_BYTES
            && let Some(&rowid) = rowids.split_off_first()
        {
            let stored = self.shape.find(&self.connection, &sql, [rowid]).at(&self.path)?;
            let passages = stored.map(|stored| passages(model, &stored.record)).unwrap_or_default();
            bytes += passages.iter().map(String::len).sum::<usize>() + 20;
            step.push((rowid, passages));
        }
        Ok(step)
    }
}

/// Embeds these rows, a step at a time. Each step is committed, and the model runs while the store is not locked.
pub(crate) fn embed_rows(db: &Path, model: &Model, mut rowids: &[i64], control: &Control) -> Result<Embedded> {
    let (mut embedded, mut last) = (Embedded::default(), None::<Transaction>);
    control.begin(Phase::Embedding, rowids.len() as u64);
    while !rowids.is_empty() {
        let step = Store::open(db, control)?.next_step(model, &mut rowids)?;
        let made = make(model, step)?;
        let again = last.take().map(Transaction::begin_again).transpose()?.flatten();
        let mut transaction = again.map_or_else(|| Transaction::begin(db, control), Ok)?;
        if transaction.model().is_none_or(|current| current.name != model.name()) {
            return Err(Error::refuse(Reason::StoreBusy, db, "another program has given the store another model"));
        }
        transaction.store_vectors(model, &made, &mut embedded)?;
        transaction.commit_through(|connection| run(connection, "COMMIT"))?;
        last = Some(transaction);
        control.advance(made.len() as u64)?;
    }
    Ok(embedded)
}

/// Embeds what a committed load has written, as [`Transaction::take_unembedded`] gave it. The load stands
/// whatever happens here, so a failure is a warning.
pub(crate) fn embed_loaded(db: &Path, unembedded: Option<(String, Vec<i64>)>, control: &Control) -> Option<Finding> {
    let (name, rowids) = unembedded?;
    Model::open(&name).and_then(|model| embed_rows(db, &model, &rowids, control)).err().as_ref().map(left_unembedded)
}

pub(crate) fn left_unembedded(cause: &Error) -> Finding {
    let reason = if cause.reason() == Reason::ModelMissing { Reason::ModelMissing } else { Reason::NotEmbedded };
    Finding::new(reason, format!("new memories are stored, but found only by their words: {cause}"))
}
