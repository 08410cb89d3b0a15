//! Cuts text into a model's tokens.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokenizers::{EncodeOptions, Input, TruncationParams};

use super::bert::Tokens;
use super::unusable;
use crate::Result;
use crate::io::Digest;

/// Few tokens are longer, so the rest of a text would only be cut off afterwards.
const MOST_BYTES_PER_TOKEN: usize = 32;

pub(super) struct Tokenizer {
    inner: Arc<tokenizers::Tokenizer>,
    options: EncodeOptions,
    most_bytes: usize,
    path: PathBuf,
}

/// A published `tokenizer.json` in the form that is quickest to load.
pub(super) fn prepare(published: &Path) -> Result<String> {
    tokenizers::canonicalize_file(published).map_err(|error| unusable(published, error))
}

/// Building a vocabulary is half of loading a model, and a model and its reranker often have the same.
fn shared(path: &Path) -> Result<Arc<tokenizers::Tokenizer>> {
    static LAST: Mutex<Option<(Digest, Weak<tokenizers::Tokenizer>)>> = Mutex::new(None);
    let json = fs::read_to_string(path).map_err(|error| unusable(path, error))?;
    let (digest, mut last) = (Digest::of(&json), LAST.lock());
    if let Some(same) = last.as_ref().filter(|(known, _)| *known == digest).and_then(|(_, known)| known.upgrade()) {
        return Ok(same);
    }
    let tokenizer = Arc::new(tokenizers::from_json(&json).map_err(|error| unusable(path, error))?);
    *last = Some((digest, Arc::downgrade(&tokenizer)));
    Ok(tokenizer)
}

impl Tokenizer {
    /// `marks_ends` adds the tokens that a transformer expects around a text.
    pub(super) fn load(path: &Path, most_tokens: usize, marks_ends: bool) -> Result<Self> {
        let mut truncation = TruncationParams::default();
        truncation.max_length = most_tokens;
        let options =
            EncodeOptions::default().with_add_special_tokens(marks_ends).without_padding().with_truncation(truncation);
        let inner = shared(path)?;
        Ok(Self { inner, options, most_bytes: most_tokens.saturating_mul(MOST_BYTES_PER_TOKEN), path: path.to_owned() })
    }

    pub(super) fn id(&self, token: &str) -> Option<u32> {
        self.inner.token_to_id(token)
    }

    /// Of how many tokens a word consists.
    pub(super) fn count(&self, word: &str) -> usize {
        let encodings = self.inner.encode(word, &EncodeOptions::no_specials().without_padding()).wait();
        encodings.into_iter().flatten().map(|encoding| encoding.len()).sum()
    }

    pub(super) fn single(&self, prefix: &str, text: &str) -> Result<Tokens> {
        self.encode(Input::Single([prefix, self.start_of(text)].concat()))
    }

    pub(super) fn pair(&self, first: &str, second: &str) -> Result<Tokens> {
        self.encode(Input::Pair(self.start_of(first).to_owned(), self.start_of(second).to_owned()))
    }

    fn start_of<'t>(&self, text: &'t str) -> &'t str {
        &text[..text.floor_char_boundary(self.most_bytes)]
    }

    fn encode(&self, input: Input) -> Result<Tokens> {
        let encodings = self.inner.encode(tokenizers::Inputs::Single(input), &self.options).wait();
        let encoding = encodings.map_err(|error| unusable(&self.path, error))?.pop();
        let encoding = encoding.ok_or_else(|| unusable(&self.path, "the tokenizer gave nothing"))?;
        Ok(Tokens { ids: encoding.ids().to_vec(), types: encoding.type_ids().unwrap_or_default().to_vec() })
    }
}
