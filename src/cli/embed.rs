//! `embed`, and the flags with which HotMem 0.2.6 chooses a model or a reranker.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use hotmem::memories::{self, EmbedOptions, Reranker};
use hotmem::{Control, Reason};

use super::output::{Failure, Output, Summary};
use super::project::{current_project, or_ask_for_db, store};

commands! { Embed }

pub(super) const EMBED_HINT: &str =
    "To ask in your own words, run hotmem embed once in a project. It fetches a small model.";

/// Give a store a model, so that search also goes by meaning
#[derive(Args)]
#[command(after_help = "Example: hotmem embed --db brain.db")]
pub(super) struct Embed {
    /// The store [default: the project's, and its history]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    options: EmbedOptions,
}

impl Embed {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report = match self.db {
            Some(_) => memories::embed(store(self.db)?, &self.options, control)?,
            None => or_ask_for_db(current_project())?.embed(&self.options, control)?,
        };
        let summary = Summary::new("embed")
            .with("model", &report.model)
            .with_counts(&[("embedded", report.embedded), ("reused", report.reused)])
            .with_any(&[("replaced", report.replaced)]);
        output.report(&report, [summary])
    }
}

#[derive(Args)]
pub(super) struct EmbedderFlags {
    /// "local-semantic" gives the store the model in --embedder-model-path; "hash" rebuilds other models' vectors
    #[arg(long, value_name = "NAME", env = "HOTMEM_EMBEDDER")]
    embedder: Option<String>,
    /// The folder of a model2vec or sentence-transformers model
    #[arg(long, value_name = "DIR", env = "HOTMEM_EMBEDDER_MODEL_PATH")]
    embedder_model_path: Option<PathBuf>,
}

/// What [`EmbedderFlags`] ask for.
#[derive(Default)]
pub(super) struct Embedder {
    pub(super) rebuilds_foreign: bool,
    /// Its name.
    pub(super) model: Option<String>,
}

impl EmbedderFlags {
    /// Installs the model, so that a bad one fails before anything is written.
    pub(super) fn prepare(&self, control: &Control) -> Result<Embedder, Failure> {
        let refuse = |message: &str| Err(Failure::new(Reason::UnsupportedEmbedder, message));
        // A variable may serve many commands, and only the flag is meant for this one.
        let is_from_variable =
            |path: &Path| std::env::var_os("HOTMEM_EMBEDDER_MODEL_PATH").is_some_and(|set| set == path);
        match (self.embedder.as_deref().unwrap_or_default(), &self.embedder_model_path) {
            ("local-semantic", Some(folder)) => {
                Ok(Embedder { model: Some(memories::install_model(folder, control)?), rebuilds_foreign: false })
            }
            ("local-semantic", None) => refuse("local-semantic needs --embedder-model-path"),
            ("" | "hash", Some(path)) if !is_from_variable(path) => refuse("only local-semantic takes a model's path"),
            ("", _) => Ok(Embedder::default()),
            ("hash", _) => Ok(Embedder { rebuilds_foreign: true, model: None }),
            _ => refuse("the embedders are hash and local-semantic"),
        }
    }
}

impl Embedder {
    /// Gives the model to a store that was just loaded.
    pub(super) fn give_to(&self, db: &Path, control: &Control) -> Result<(), Failure> {
        self.model.iter().try_for_each(|name| Ok(memories::embed_with_installed(db, name, control).map(drop)?))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum RerankerName {
    /// The store's cross-encoder, if it has one
    Auto,
    /// No second stage, which is quicker
    None,
    /// Also prefer hits that differ from those before them
    Mmr,
}

#[derive(Args)]
pub(super) struct RerankerFlags {
    /// How the best hits are put in order
    #[arg(long, value_name = "NAME", env = "HOTMEM_RERANKER", default_value = "auto")]
    reranker: RerankerName,
    /// For mmr: the weight of relevance against variety, from 0 to 1
    #[arg(long, value_name = "NUMBER", env = "HOTMEM_RERANKER_LAMBDA", default_value_t = 0.5)]
    reranker_lambda: f32,
    /// For mmr: among how many hits it chooses, from 10 to 200
    #[arg(long, value_name = "COUNT", env = "HOTMEM_RERANKER_POOL", default_value_t = 50)]
    reranker_pool: usize,
}

impl RerankerFlags {
    pub(super) fn reranker(&self) -> Result<Reranker, Failure> {
        Ok(match self.reranker {
            RerankerName::Auto => Reranker::Auto,
            RerankerName::None => Reranker::None,
            RerankerName::Mmr => Reranker::mmr(self.reranker_lambda, self.reranker_pool)?,
        })
    }
}
