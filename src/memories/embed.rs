//! `embed`: gives a store a model, and every memory its vectors.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::models::install::{self, Purpose};
use crate::models::{Model, catalog};
use crate::store::embed::embed_rows;
use crate::store::load::create_store;
use crate::store::model::StoreModel;
use crate::store::{Store, Transaction, with_repair};
use crate::{Control, Result};

/// Options of [`embed`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct EmbedOptions {
    /// A model on the hub, or a model's folder. Without it the store keeps its model, or gets the default.
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            value_name = "NAME|FOLDER",
            help = "A model on the hub, or a model's folder [default: the store's, or intfloat/e5-small-v2]"
        )
    )]
    pub model: Option<String>,
    /// A cross-encoder on the hub, its folder, or `none`. Without it, an English model from the hub gets the default.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME|FOLDER"))]
    pub reranker: Option<String>,
}

/// What [`embed`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EmbedReport {
    /// The store's model, with its revision.
    pub model: String,
    /// How many values a vector has.
    pub dimensions: usize,
    /// The cross-encoder that searches of the store use on this machine.
    pub reranker: Option<String>,
    /// How many memories got vectors.
    pub embedded: u64,
    /// How many vectors that took. A long text has one for each passage.
    pub passages: u64,
    /// How many of those memories had the vectors of another model, which are gone.
    pub replaced: u64,
    /// How many memories had the model's vectors already.
    pub reused: u64,
    /// The store.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
}

/// Gives the store at `db` a sentence-embedding model, and embeds each memory that lacks its vectors. Searches then
/// go by meaning too.
///
/// No other verb fetches a model. An interrupted run keeps what it has done, and the next one does the rest.
pub fn embed(db: impl AsRef<Path>, options: &EmbedOptions, control: &Control) -> Result<EmbedReport> {
    let db = db.as_ref();
    let known = Store::open(db, control)?.model()?;
    let in_use = known.as_ref().map(|known| known.name.as_str());
    let name = match (&options.model, in_use) {
        (Some(given), _) => install::named(given, in_use, Purpose::Embedding, control)?,
        (None, Some(name)) => install::stored_as(name, Purpose::Embedding, control)?,
        (None, None) => install::stored_as(&catalog::DEFAULT.name(), Purpose::Embedding, control)?,
    };
    let chosen = known.as_ref().filter(|known| known.name == name).and_then(|known| known.reranker.clone());
    let reranker = match options.reranker.as_deref() {
        Some("none") => Some(String::new()),
        Some(given) => Some(install::named(given, chosen.as_deref(), Purpose::Reranking, control)?),
        None => chosen,
    };
    let wanted = StoreModel { name, reranker };
    // Whoever names a folder may have no network.
    if !options.model.as_ref().is_some_and(|given| Path::new(given).is_dir())
        && let Some(reranker) = wanted.reranker_for(&*Model::open(&wanted.name)?)
    {
        install::stored_as(&reranker, Purpose::Reranking, control)?;
    }
    adopt(db, &wanted, control)
}

/// Installs the model in `folder`, as HotMem 0.2.6's `--embedder-model-path` names one, and returns its name.
/// It fetches nothing.
pub fn install_model(folder: impl AsRef<Path>, control: &Control) -> Result<String> {
    install::from_folder(folder.as_ref(), None, Purpose::Embedding, control)
}

/// [`embed`] with a model that is installed. It fetches nothing, and creates the store if need be.
pub fn embed_with_installed(db: impl AsRef<Path>, name: &str, control: &Control) -> Result<EmbedReport> {
    let db = db.as_ref();
    Model::open(name)?;
    create_store(db, control)?;
    let known = Store::open(db, control)?.model()?.filter(|known| known.name == name);
    adopt(db, &known.unwrap_or_else(|| StoreModel { name: name.to_owned(), reranker: None }), control)
}

/// Makes an installed model that of the store, and embeds what lacks its vectors.
pub(crate) fn adopt(db: &Path, wanted: &StoreModel, control: &Control) -> Result<EmbedReport> {
    let model = Model::open(&wanted.name)?;
    with_repair(db, control, || {
        if Store::open(db, control)?.model()?.as_ref() != Some(wanted) {
            let mut transaction = Transaction::begin(db, control)?;
            transaction.set_model(wanted.clone())?;
            transaction.commit()?;
        }
        let (rowids, reused) = Store::open(db, control)?.unembedded(&model)?;
        let embedded = embed_rows(db, &model, &rowids, control)?;
        Ok(EmbedReport {
            model: wanted.name.clone(),
            dimensions: model.dimensions(),
            reranker: wanted.reranker_for(&model).filter(|name| install::is_usable(name, Purpose::Reranking)),
            embedded: embedded.rows,
            passages: embedded.passages,
            replaced: embedded.replaced,
            reused,
            path: db.to_owned(),
        })
    })
}
