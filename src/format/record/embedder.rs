//! What makes vectors. Every write to a store gets them through [`Embedder`].

use std::sync::Arc;

use super::embedding::{HASH_DIM, HASH_MODEL, hash_vector};
use crate::Result;

pub(crate) trait Embedder: Send + Sync {
    /// The name that its vectors are stored under.
    fn model(&self) -> &str;

    fn dimensions(&self) -> usize;

    /// One vector for each text, one after the other. Several threads call it at once, and an error ends the write.
    fn embed(&self, texts: &[&str]) -> Result<Vec<f32>>;
}

/// The embedder that writes use.
pub(crate) fn default() -> Arc<dyn Embedder> {
    Arc::new(HashEmbedder)
}

/// `hotmem-hash-v1`, which needs no model.
pub(super) struct HashEmbedder;

impl Embedder for HashEmbedder {
    fn model(&self) -> &str {
        HASH_MODEL
    }

    fn dimensions(&self) -> usize {
        HASH_DIM
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<f32>> {
        Ok(Vec::from_iter(texts.iter().map(|text| hash_vector(text))).into_flattened())
    }
}
