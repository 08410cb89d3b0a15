//! What makes vectors comparable.

use super::cache::{self, Card};

/// The name of a model, and how many values its vectors have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Space {
    pub(crate) model: String,
    pub(crate) dimensions: usize,
}

impl Space {
    /// That of an installed model, which is much quicker to read than the model.
    pub(crate) fn of_installed(name: &str) -> Option<Self> {
        let card = Card::read(&cache::folder(name).ok()?).ok()??;
        let dimensions = card.background.vectors.first().map(Vec::len).filter(|&count| count > 0)?;
        Some(Self { model: card.name, dimensions })
    }
}
