//! Windows.

mod access;
mod files;
mod paths;
mod processes;
mod publishing;

pub(crate) use access::*;
pub(crate) use files::*;
pub(crate) use paths::*;
pub(crate) use processes::*;
pub(crate) use publishing::*;
