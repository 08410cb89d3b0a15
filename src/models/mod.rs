//! Sentence-embedding models and cross-encoders: fetching, installing and running them. No SQLite.
//!
//! A published model is *installed* once: checked, converted to 8 bits, and put in the user's cache under its name
//! and revision. A store names its model, and never a path.

mod background;
mod bert;
mod cache;
pub(crate) mod catalog;
mod cross_encoder;
#[cfg(feature = "hub")]
mod hub;
pub(crate) mod install;
mod linear;
mod model;
mod model2vec;
pub(crate) mod passages;
mod published;
pub(crate) mod simd;
mod space;
mod tensors;
mod tokenizer;

use std::fmt::Display;
use std::path::Path;

pub(crate) use self::cross_encoder::CrossEncoder;
pub(crate) use self::model::Model;
pub(crate) use self::space::Space;
use crate::{Error, Reason};

fn unusable(path: &Path, why: impl Display) -> Error {
    Error::refuse(Reason::UnusableModel, path, format!("the model cannot be used: {why}"))
}
