//! Puts a model from a folder or from the hub into the cache.

use std::fs::{self, File};
use std::path::Path;

use super::background::Background;
use super::cache::{self, CARD, Card, Network, TENSORS, TOKENIZER};
use super::catalog::{self, Pinned};
use super::published::{LOCAL, Published};
use super::{CrossEncoder, Model, bert, cross_encoder, model, tokenizer, unusable};
use crate::io::{Staging, files, publish};
use crate::platform::{self, Access};
use crate::{At, Control, Error, Finding, Phase, Reason, Result};

/// What a model is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Embedding,
    Reranking,
}

/// Installs what a user has named, a folder or a model on the hub, and returns the name that it is stored under.
/// A folder that holds the model `in_use` keeps that name, whatever it is called here.
pub(crate) fn named(given: &str, in_use: Option<&str>, purpose: Purpose, control: &Control) -> Result<String> {
    if Path::new(given).is_dir() {
        return from_folder(Path::new(given), in_use, purpose, control);
    }
    let is_short_for =
        |pinned: &&Pinned| [Some(pinned.repository), pinned.repository.rsplit('/').next()].contains(&Some(given));
    match catalog::ALL.into_iter().find(is_short_for) {
        Some(pinned) => stored_as(&pinned.name(), purpose, control),
        // A store stays at the revision that it has.
        None if let Some(name) = in_use.filter(|name| name.split('@').next() == Some(given)) => {
            stored_as(name, purpose, control)
        }
        None => stored_as(given, purpose, control),
    }
}

/// Installs the model that a store names, unless it is there and can be loaded.
pub(crate) fn stored_as(name: &str, purpose: Purpose, control: &Control) -> Result<String> {
    if is_usable(name, purpose) {
        return Ok(name.to_owned());
    }
    if name.starts_with(LOCAL) || name.starts_with("local-m2v/") {
        let message = format!("the model {name} came from a folder, and is not on this machine");
        return Err(Finding::new(Reason::ModelMissing, message).into());
    }
    fetch(name, purpose, control)
}

pub(crate) fn is_usable(name: &str, purpose: Purpose) -> bool {
    match purpose {
        Purpose::Embedding => Model::open(name).is_ok(),
        Purpose::Reranking => CrossEncoder::open(name).is_ok(),
    }
}

#[cfg(feature = "hub")]
fn fetch(wanted: &str, purpose: Purpose, control: &Control) -> Result<String> {
    let remote = super::hub::Remote::find(wanted)?;
    let name = remote.name();
    let staging = acquire(&name, control)?;
    // Another run may have fetched it meanwhile.
    if !is_usable(&name, purpose) {
        let downloads = files::with_suffix(staging.target(), ".download");
        let published = remote.fetch(&downloads, control)?;
        let built = published.card(Some(&name)).and_then(|card| build(&published, card, purpose, staging, control));
        // What was interrupted is taken up again, and what cannot be used is not kept.
        if built.as_ref().err().is_none_or(|error| error.reason() == Reason::UnusableModel) {
            files::if_present(fs::remove_dir_all(&downloads)).at(&downloads)?;
        }
        built?;
    }
    Ok(name)
}

#[cfg(not(feature = "hub"))]
fn fetch(wanted: &str, _: Purpose, _: &Control) -> Result<String> {
    let message = format!("{wanted} is not a folder, and this hotmem was built without the feature `hub`");
    Err(Finding::new(Reason::ModelNotFetched, message).into())
}

pub(crate) fn from_folder(folder: &Path, in_use: Option<&str>, purpose: Purpose, control: &Control) -> Result<String> {
    if !folder.is_dir() {
        return Err(Error::refuse(Reason::NotFound, folder, "there is no model's folder at this path"));
    }
    let published = Published::open(folder, control)?;
    let mut card = published.card(None)?;
    let revision = |name: &str| name.strip_prefix(LOCAL)?.rsplit('@').next().map(String::from);
    if let Some(name) = in_use.filter(|name| revision(name).is_some() && revision(name) == revision(&card.name)) {
        name.clone_into(&mut card.name);
    }
    let (name, staging) = (card.name.clone(), acquire(&card.name, control)?);
    let is_current =
        Card::read(staging.target()).is_ok_and(|known| known.is_some_and(|known| known.digest == card.digest));
    if !is_current || !is_usable(&name, purpose) {
        build(&published, card, purpose, staging, control)?;
    }
    Ok(name)
}

fn acquire(name: &str, control: &Control) -> Result<Staging> {
    let target = publish::resolve(&cache::folder(name)?)?;
    fs::create_dir_all(files::folder_of(&target)).at(&target)?;
    Staging::acquire(&target, control)
}

/// Converts the model, runs it once, and only then publishes it.
fn build(published: &Published, mut card: Card, purpose: Purpose, staging: Staging, control: &Control) -> Result<()> {
    control.begin(Phase::Finishing, 0);
    let (folder, tensors) = (staging.output(), published.tensors()?);
    let converted = folder.join(TENSORS);
    fs::create_dir(&folder).at(&folder)?;
    match card.network {
        Network::Model2vec { .. } => drop(fs::copy(tensors.path(), &converted).at(&converted)?),
        _ => {
            let written = safetensors::serialize_to_file(bert::prepare(&tensors)?, None, &converted);
            written.map_err(std::io::Error::other).at(&converted)?;
        }
    }
    File::open(&converted).and_then(|file| platform::sync(&file)).at(&converted)?;
    let write = |name: &str, text: String| files::write_synced(&folder.join(name), text.as_bytes()).at(&folder);
    write(TOKENIZER, tokenizer::prepare(&published.tokenizer())?)?;

    let tried = match purpose {
        Purpose::Embedding => Model::load(&folder, card.clone()).and_then(|model| Background::measure(&model)),
        Purpose::Reranking => CrossEncoder::load(&folder, card.clone())
            .and_then(|reranker| reranker.judge("a question", &["a passage".into()]))
            .map(|_| Background::default()),
    };
    card.background = tried.map_err(|error| match error {
        // The user knows the model by its own files, and not by the copy.
        Error::Refused { first, .. } => first.in_file(files::folder_of(tensors.path())).into(),
        error => error,
    })?;
    write(CARD, serde_json::to_string(&card).map_err(|error| unusable(&folder, error))?)?;
    control.check()?;
    // Whoever may read the model may use it, so that one cache can serve several users.
    let access = Access::of(&fs::metadata(tensors.path()).at(tensors.path())?);
    staging.replace(access)?;
    let installed = cache::folder(&card.name)?;
    model::LOADED.forget(&installed);
    cross_encoder::LOADED.forget(&installed);
    Ok(())
}
