//! The files that file-backed memories refer to.

pub(crate) mod confinement;
pub(crate) mod reference;
