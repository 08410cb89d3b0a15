//! Export a store, check the package, and restore it.

pub(crate) mod hydrate;
pub(crate) mod inspect;
pub(crate) mod repair;
pub mod repository;
pub(crate) mod salvage;
pub(crate) mod sensitive;
pub(crate) mod snapshot;
pub(crate) mod source;
pub(crate) mod verify;
