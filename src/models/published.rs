//! Reads a model's folder as it is published: by sentence-transformers, by transformers, or by model2vec.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::bert::{Config, Pooling};
use super::cache::{Card, Network};
use super::catalog::{self, FILES, Pinned};
use super::tensors::Tensors;
use super::{model2vec, unusable};
use crate::io::{Digest, files, if_present, publish};
use crate::{At, Control, Result};

const MODULES: &str = "modules.json";
const POOLING: &str = "1_Pooling/config.json";
const LENGTH: &str = "sentence_bert_config.json";
const PROMPTS: &str = "config_sentence_transformers.json";
/// The files that say how a model is to be run. It need not have them.
#[cfg(feature = "hub")]
pub(super) const SETTINGS: [&str; 4] = [MODULES, POOLING, LENGTH, PROMPTS];
/// Names a model2vec model for HotMem 0.2.6.
const PIN: &str = "hotmem-model.json";

const USUAL_TOKENS: usize = 512;
/// The vocabulary of the English BERT, which the English models have kept.
const ENGLISH_VOCABULARY: u64 = 30_522;

pub(super) struct Published {
    folder: PathBuf,
    /// Of [`FILES`].
    pub(super) digests: Vec<Digest>,
}

impl Published {
    pub(super) fn open(folder: &Path, control: &Control) -> Result<Self> {
        let digest = |name: &&str| {
            let path = folder.join(name);
            if !path.is_file() {
                return Err(unusable(folder, format!("it has no {name}")));
            }
            files::copy_hashing(File::open(&path).at(&path)?, &path, files::discard, control)
        };
        Ok(Self { folder: folder.to_owned(), digests: FILES.iter().map(digest).collect::<Result<_>>()? })
    }

    /// The pinned model that it is a copy of.
    pub(super) fn pinned(&self) -> Option<&'static Pinned> {
        catalog::ALL.into_iter().find(|pinned| self.digests.iter().zip(pinned.digests).all(|(ours, hex)| ours.is(hex)))
    }

    pub(super) fn tokenizer(&self) -> PathBuf {
        self.folder.join(FILES[1])
    }

    pub(super) fn tensors(&self) -> Result<Tensors> {
        // The hub's own cache holds links.
        Tensors::open(&publish::resolve(&self.folder.join(FILES[2]))?)
    }

    /// A missing file is null.
    fn json(&self, name: &str) -> Result<Value> {
        let path = self.folder.join(name);
        let Some(bytes) = if_present(fs::read(&path)).at(&path)? else { return Ok(Value::Null) };
        serde_json::from_str(&files::decode(&bytes).unwrap_or_default()).map_err(|error| unusable(&path, error))
    }

    /// How the model is run. `on_hub` is its name there, if it was fetched.
    pub(super) fn card(&self, on_hub: Option<&str>) -> Result<Card> {
        let (config, pinned) = (self.json(FILES[0])?, self.pinned());
        // A pinned model gives the same vectors from whatever folder.
        let setting = |name| if pinned.is_some() { Ok(Value::Null) } else { self.json(name) };
        let given_name = on_hub.map(String::from).or_else(|| pinned.map(Pinned::name));
        let folder_name =
            publish::resolve(&self.folder)?.file_name().unwrap_or_default().to_string_lossy().into_owned();

        let network = self.network(&config, &setting(MODULES)?, &setting(POOLING)?)?;
        let most_tokens = match &network {
            Network::Bert { config, .. } | Network::CrossEncoder { config } => {
                let given = pinned.map(|pinned| pinned.most_tokens).or(number(&setting(LENGTH)?["max_seq_length"]));
                given.unwrap_or(USUAL_TOKENS).min(config.max_position_embeddings)
            }
            Network::Model2vec { .. } => number(&config["max_length"]).unwrap_or(USUAL_TOKENS),
        };
        if most_tokens < 8 {
            return Err(unusable(&self.folder, format!("it reads only {most_tokens} tokens")));
        }
        let [query_prefix, passage_prefix] = match network {
            Network::Bert { .. } => {
                prefixes(&setting(PROMPTS)?["prompts"], given_name.as_ref().unwrap_or(&folder_name))
            }
            _ => Default::default(),
        };

        let all = serde_json::json!([self.digests, network, most_tokens, query_prefix, passage_prefix]);
        let digest = Digest::of(all.to_string());
        let name = match (given_name, &network) {
            (Some(name), _) => name,
            (None, Network::Model2vec { .. }) if let Some(name) = self.name_in_pin()? => name,
            (None, _) => format!("{LOCAL}{}@{}", folder_name.replace(['@', '#'], "-"), digest.short(40)),
        };
        let (is_english, background) = (config["vocab_size"] == ENGLISH_VOCABULARY, Default::default());
        Ok(Card { name, digest, network, most_tokens, query_prefix, passage_prefix, is_english, background })
    }

    fn network(&self, config: &Value, modules: &Value, pooling: &Value) -> Result<Network> {
        let refuse = |why: String| Err(unusable(&self.folder, why));
        if self.tensors()?.has(model2vec::TABLE) {
            let model = &self.json(FILES[1])?["model"];
            let by_id = || &model["vocab"][number(&model["unk_id"]).unwrap_or(usize::MAX)][0];
            let unknown_token = model["unk_token"].as_str().or_else(|| by_id().as_str()).map(String::from);
            return Ok(Network::Model2vec { unknown_token });
        }
        for (key, supported) in
            [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")]
        {
            if config[key] != supported && (key == "model_type" || !config[key].is_null()) {
                return refuse(format!("its {key} is {}, and hotmem runs BERT and model2vec models", config[key]));
            }
        }
        let is_reranker = config["architectures"][0] == "BertForSequenceClassification";
        let config: Config = serde_json::from_value(config.clone()).map_err(|error| unusable(&self.folder, error))?;
        if is_reranker {
            return Ok(Network::CrossEncoder { config });
        }
        let mut steps = modules.as_array().into_iter().flatten().filter_map(|module| module["type"].as_str());
        let is_known = |step: &str| [".Transformer", ".Pooling", ".Normalize"].iter().any(|end| step.ends_with(end));
        if let Some(step) = steps.find(|step| !is_known(step)) {
            return refuse(format!("it has a step that hotmem does not run: {step}"));
        }
        let chosen = pooling.as_object().into_iter().flatten().filter_map(|(key, value)| match value {
            Value::Bool(true) => key.strip_prefix("pooling_mode_"),
            Value::String(mode) if key == "pooling_mode" => Some(mode.as_str()),
            _ => None,
        });
        match Vec::from_iter(chosen)[..] {
            [] | ["mean" | "mean_tokens"] => Ok(Network::Bert { config, pooling: Pooling::Mean }),
            ["cls" | "cls_token"] => Ok(Network::Bert { config, pooling: Pooling::First }),
            ref modes => refuse(format!("it pools by {}, and not by the mean or the first token", modes.join(" and "))),
        }
    }

    /// The name under which HotMem 0.2.6 stores the vectors of this folder.
    fn name_in_pin(&self) -> Result<Option<String>> {
        let pin = self.json(PIN)?;
        let text = |key| pin[key].as_str().map(str::trim).filter(|text| !text.is_empty());
        match (text("model"), text("revision"), text("preprocessing").unwrap_or("default")) {
            _ if pin.is_null() => Ok(None),
            (Some(model), Some(revision), steps) if ![model, revision, steps].concat().contains(['/', '@', '#']) => {
                Ok(Some(format!("local-m2v/{model}/rev:{revision}/norm:l2/pp:{steps}")))
            }
            _ => Err(unusable(&self.folder.join(PIN), "it needs a model and a revision, without /, @ or #")),
        }
    }
}

/// What the name of a model from a folder starts with. No name on the hub has a colon.
pub(super) const LOCAL: &str = "folder:";

fn number(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}

/// What goes before a query, and before a passage. The E5 models need theirs, and say so only in prose.
fn prefixes(prompts: &Value, name: &str) -> [String; 2] {
    let repository = name.split('@').next().unwrap_or(name).to_ascii_lowercase();
    let is_e5 = repository.split(|character: char| !character.is_alphanumeric()).any(|word| word == "e5");
    let prompt = |keys: &[&str], for_e5| {
        let given = keys.iter().find_map(|&key| prompts[key].as_str().filter(|text| !text.is_empty()));
        given.unwrap_or(if is_e5 { for_e5 } else { "" }).to_owned()
    };
    [prompt(&["query"], "query: "), prompt(&["document", "passage"], "passage: ")]
}
