//! The folder of installed models.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::background::Background;
use super::bert::{Config, Pooling};
use super::unusable;
use crate::io::{Digest, if_present};
use crate::{At, Finding, Reason, Result};

pub(super) const CARD: &str = "card.json";
pub(super) const TENSORS: &str = "tensors.safetensors";
pub(super) const TOKENIZER: &str = "tokenizer.json";

/// Changes with the layout of an installed model, so that two versions of hotmem can share a cache.
const LAYOUT: u32 = 1;

/// What an installed model is, and how it is run.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Card {
    pub(super) name: String,
    /// Of the published files.
    pub(super) digest: Digest,
    pub(super) network: Network,
    pub(super) most_tokens: usize,
    pub(super) query_prefix: String,
    pub(super) passage_prefix: String,
    pub(super) is_english: bool,
    pub(super) background: Background,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Network {
    Bert { config: Config, pooling: Pooling },
    CrossEncoder { config: Config },
    Model2vec { unknown_token: Option<String> },
}

/// The value of a variable, unless it is empty.
pub(super) fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder in which a user's programs keep their caches.
pub(super) fn user_caches() -> Option<PathBuf> {
    variable("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

/// Where the model with this name is, once it is installed. A name may come from a stranger's package.
pub(super) fn folder(name: &str) -> Result<PathBuf> {
    let Some(root) = variable("HOTMEM_MODELS").or_else(|| Some(user_caches()?.join("hotmem/models"))) else {
        let message = "there is no home folder to keep models in, and HOTMEM_MODELS names no other";
        return Err(Finding::new(Reason::ModelMissing, message).into());
    };
    let plain = |character: char| if character.is_ascii_alphanumeric() { character } else { '-' };
    let readable = String::from_iter(name.chars().take_while(|&character| character != '@').map(plain).take(80));
    Ok(root.join(format!("{readable}-{}", Digest::of(format!("{LAYOUT}:{name}")).short(16))))
}

impl Card {
    /// `None` if nothing is installed in the folder.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(CARD);
        let bytes = if_present(fs::read(&path)).at(&path)?;
        bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(|error| unusable(&path, error))).transpose()
    }
}

/// The models that this process has loaded. All its stores and threads share them.
pub(super) struct Loaded<T>(Mutex<BTreeMap<PathBuf, Arc<T>>>);

impl<T> Loaded<T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Fails with [`Reason::ModelMissing`] if the model is not installed.
    pub(super) fn get(&self, name: &str, load: impl FnOnce(&Path, Card) -> Result<T>) -> Result<Arc<T>> {
        let (folder, mut loaded) = (folder(name)?, self.0.lock());
        if let Some(model) = loaded.get(&folder) {
            return Ok(model.clone());
        }
        let Some(card) = Card::read(&folder)? else {
            return Err(Finding::new(Reason::ModelMissing, format!("the model {name} is not on this machine")).into());
        };
        let model = Arc::new(load(&folder, card)?);
        loaded.insert(folder, model.clone());
        Ok(model)
    }

    /// For a model that was installed anew.
    pub(super) fn forget(&self, folder: &Path) {
        self.0.lock().remove(folder);
    }
}
