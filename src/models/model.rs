//! An installed sentence-embedding model.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::background::Background;
use super::bert::{Bert, Pooling};
use super::cache::{Card, Loaded, Network, TENSORS, TOKENIZER};
use super::model2vec::Model2vec;
use super::simd::normalise;
use super::tensors::Tensors;
use super::tokenizer::Tokenizer;
use super::{Space, passages, unusable};
use crate::Result;

pub(super) static LOADED: Loaded<Model> = Loaded::new();

pub(crate) struct Model {
    card: Card,
    tokenizer: Tokenizer,
    encoder: Encoder,
}

enum Encoder {
    Bert(Box<Bert>, Pooling),
    Model2vec(Model2vec),
}

impl Model {
    /// The installed model with this name. Nothing is fetched.
    pub(crate) fn open(name: &str) -> Result<Arc<Self>> {
        LOADED.get(name, Self::load)
    }

    pub(super) fn load(folder: &Path, card: Card) -> Result<Self> {
        let is_transformer = matches!(card.network, Network::Bert { .. });
        let tokenizer = Tokenizer::load(&folder.join(TOKENIZER), card.most_tokens, is_transformer)?;
        let tensors = Tensors::open(&folder.join(TENSORS))?;
        let encoder = match &card.network {
            Network::Bert { config, pooling } => Encoder::Bert(Bert::load(config, tensors)?.into(), *pooling),
            Network::Model2vec { unknown_token } => {
                let unknown = unknown_token.as_ref().and_then(|token| tokenizer.id(token));
                Encoder::Model2vec(Model2vec::load(tensors, unknown)?)
            }
            Network::CrossEncoder { .. } => return Err(unusable(folder, "it is a reranker, which makes no vectors")),
        };
        Ok(Self { card, tokenizer, encoder })
    }

    /// The name that its vectors are stored under.
    pub(crate) fn name(&self) -> &str {
        &self.card.name
    }

    pub(crate) fn dimensions(&self) -> usize {
        match &self.encoder {
            Encoder::Bert(bert, _) => bert.width(),
            Encoder::Model2vec(table) => table.width(),
        }
    }

    pub(crate) fn space(&self) -> Space {
        Space { model: self.name().to_owned(), dimensions: self.dimensions() }
    }

    pub(crate) fn is_english(&self) -> bool {
        self.card.is_english
    }

    pub(crate) fn background(&self) -> &Background {
        &self.card.background
    }

    /// Whether the word is too rare to be in the vocabulary, even as two pieces.
    pub(crate) fn is_unfamiliar(&self, word: &str) -> bool {
        self.tokenizer.count(word) > 2
    }

    /// The texts that get a vector each, for a memory with this summary and text.
    pub(crate) fn passages(&self, summary: &str, text: &str) -> Vec<String> {
        // HotMem 0.2.6 makes one vector of the text with such a model, and compares it with ours.
        if matches!(self.encoder, Encoder::Model2vec(_)) {
            return vec![text.to_owned()];
        }
        let mut passages = Vec::from_iter(passages::split(text).into_iter().map(|range| text[range].to_owned()));
        if let Some(first) = passages.first_mut() {
            *first = passages::under_heading(summary, first);
        }
        passages
    }

    pub(crate) fn embed_query(&self, query: &str) -> Result<Vec<f32>> {
        Ok(self.embed(&self.card.query_prefix, &[query])?.concat())
    }

    /// A vector of unit length for each text. It uses every core.
    pub(crate) fn embed_passages(&self, texts: &[impl AsRef<str> + Sync]) -> Result<Vec<Vec<f32>>> {
        let embed = |batch| self.embed(&self.card.passage_prefix, batch);
        let batches = passages::batches(texts).into_par_iter().map(embed).collect::<Result<Vec<_>>>()?;
        Ok(batches.into_iter().flatten().collect())
    }

    fn embed(&self, prefix: &str, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        let tokens =
            texts.iter().map(|text| self.tokenizer.single(prefix, text.as_ref())).collect::<Result<Vec<_>>>()?;
        let mut values = match &self.encoder {
            Encoder::Bert(bert, pooling) => bert.encode(&tokens, *pooling)?,
            Encoder::Model2vec(table) => table.encode(&tokens)?,
        };
        if !values.iter().all(|value| value.is_finite()) {
            return Err(unusable(Path::new(self.name()), "it gives values that are not numbers"));
        }
        values.chunks_mut(self.dimensions()).for_each(normalise);
        Ok(values.chunks(self.dimensions()).map(<[f32]>::to_vec).collect())
    }
}
