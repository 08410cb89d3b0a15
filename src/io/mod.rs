//! Files, pipes, publishing and the parallel runner.

pub(crate) mod digest;
pub(crate) mod files;
pub(crate) mod limited;
pub(crate) mod parallel;
pub(crate) mod pipe;
pub(crate) mod publish;
pub(crate) mod relay;
