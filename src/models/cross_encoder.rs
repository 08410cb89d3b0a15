//! An installed reranker, which reads a question and a passage together.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::bert::{Bert, Classifier, Pooling};
use super::cache::{Card, Loaded, Network, TENSORS, TOKENIZER};
use super::tensors::Tensors;
use super::tokenizer::Tokenizer;
use super::{passages, unusable};
use crate::Result;

pub(super) static LOADED: Loaded<CrossEncoder> = Loaded::new();

/// Of a question and a passage together. It bounds the time of a search.
const MOST_TOKENS: usize = 192;

pub(crate) struct CrossEncoder {
    tokenizer: Tokenizer,
    bert: Bert,
    classifier: Classifier,
}

impl CrossEncoder {
    /// The installed reranker with this name. Nothing is fetched.
    pub(crate) fn open(name: &str) -> Result<Arc<Self>> {
        LOADED.get(name, Self::load)
    }

    pub(super) fn load(folder: &Path, card: Card) -> Result<Self> {
        let Network::CrossEncoder { config } = &card.network else {
            return Err(unusable(folder, "it is not a cross-encoder"));
        };
        let tensors = Tensors::open(&folder.join(TENSORS))?;
        Ok(Self {
            tokenizer: Tokenizer::load(&folder.join(TOKENIZER), card.most_tokens.min(MOST_TOKENS), true)?,
            classifier: Classifier::load(config, &tensors)?,
            bert: Bert::load(config, tensors)?,
        })
    }

    /// For each passage, the logit of its answering the question. It uses every core.
    pub(crate) fn judge(&self, question: &str, passages: &[String]) -> Result<Vec<f32>> {
        let judge = |batch: &[String]| {
            let pairs = batch.iter().map(|passage| self.tokenizer.pair(question, passage));
            let states = self.bert.encode(&pairs.collect::<Result<Vec<_>>>()?, Pooling::First)?;
            Ok(Vec::from_iter(states.chunks(self.bert.width()).map(|state| self.classifier.logit(state))))
        };
        Ok(passages::batches(passages).into_par_iter().map(judge).collect::<Result<Vec<_>>>()?.concat())
    }
}
