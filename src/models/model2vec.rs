//! A static model: the vector of a text is the weighted mean of its tokens' rows in a table.

use super::bert::Tokens;
use super::tensors::Tensors;
use crate::Result;

pub(super) const TABLE: &str = "embeddings";
/// Optional: for each token, its row of the table, and its weight.
const MAPPING: &str = "mapping";
const WEIGHTS: &str = "weights";

pub(super) struct Model2vec {
    tensors: Tensors,
    width: usize,
    /// The token of words outside the vocabulary, which is left out.
    unknown: Option<u32>,
}

impl Model2vec {
    pub(super) fn load(tensors: Tensors, unknown: Option<u32>) -> Result<Self> {
        Ok(Self { width: tensors.matrix_shape(TABLE)?[1], tensors, unknown })
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    /// One vector for each text, one after the other. Their lengths mean nothing.
    pub(super) fn encode(&self, texts: &[Tokens]) -> Result<Vec<f32>> {
        let mut sums = vec![0.0; texts.len() * self.width];
        for (sum, text) in sums.chunks_mut(self.width).zip(texts) {
            for &id in text.ids.iter().filter(|&&id| Some(id) != self.unknown) {
                let row = self.value(MAPPING, id)?.map_or(id as usize, |row| row as usize);
                let weight = self.value(WEIGHTS, id)?.unwrap_or(1.0);
                sum.iter_mut().zip(self.tensors.row(TABLE, row)?).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        Ok(sums)
    }

    fn value(&self, list: &str, id: u32) -> Result<Option<f32>> {
        Ok(if self.tensors.has(list) { self.tensors.row(list, id as usize)?.pop() } else { None })
    }
}
