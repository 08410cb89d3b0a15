//! Reads JSON Lines, plain or gzip, on all cores.

pub(crate) mod blocks;
pub(crate) mod gzip;
pub(crate) mod lines;
pub(crate) mod loose;
pub(super) mod mistakes;
pub(crate) mod payload;
pub(crate) mod values;
