//! Maximal marginal relevance: puts hits in an order in which each adds something to those before it.

use super::directory::{bytes, text};
use super::find::Found;
use crate::format::{Field, embedding};
use crate::models::simd::{dot, length};
use crate::store::Store;
use crate::{At, Result};

/// The vector of a row's first passage.
struct Direction {
    model: String,
    values: Vec<f32>,
}

impl Direction {
    /// Vectors of different models are never alike.
    fn cosine(&self, other: &Self) -> f32 {
        let cosine = dot(&self.values, &other.values) / (length(&self.values) * length(&other.values));
        if self.model == other.model && self.values.len() == other.values.len() && cosine.is_finite() {
            cosine
        } else {
            0.0
        }
    }
}

impl Store {
    /// Reorders the first `pool` of the hits, which come best first. `lambda` is the weight of relevance.
    pub(super) fn vary(&self, mut found: Vec<Found>, lambda: f32, pool: usize) -> Result<Vec<Found>> {
        let rest = found.split_off(pool.min(found.len()));
        let [best, worst] = [found.first(), found.last()].map(|hit| hit.map_or(0.0, |hit| hit.score));
        let mut waiting = Vec::new();
        for hit in found {
            let relevance = if best > worst { (hit.score - worst) / (best - worst) } else { 1.0 };
            waiting.push((lambda * relevance as f32, 0.0_f32, self.direction(hit.row).at(&self.path)?, hit));
        }
        let mut ordered = Vec::new();
        // Of equals, the earlier is taken.
        while let Some(next) = (0..waiting.len()).rev().max_by(|&a, &b| {
            let [a, b] = [a, b].map(|at| waiting[at].0 - (1.0 - lambda) * waiting[at].1);
            a.total_cmp(&b)
        }) {
            let (.., taken, hit) = waiting.remove(next);
            for (_, likeness, direction, _) in &mut waiting {
                *likeness = likeness.max(direction.cosine(&taken));
            }
            ordered.push(hit);
        }
        ordered.extend(rest);
        Ok(ordered)
    }

    fn direction(&self, row: i64) -> rusqlite::Result<Direction> {
        let [label, vectors] = [Field::EmbeddingModel, Field::Embedding].map(|field| self.shape.sql(field));
        let sql = format!("SELECT {label}, {vectors} FROM memories WHERE rowid = ?");
        self.connection.prepare_cached(&sql)?.query_one([row], |row| {
            let ((model, passages), (values, _)) =
                (embedding::model_and_passages(text(row, 0)), bytes(row, 1).as_chunks());
            let values = values[..values.len() / passages].iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
            Ok(Direction { model: model.to_owned(), values })
        })
    }
}
