//! Files, pipes, publishing and the parallel runner.

pub(crate) mod digest;
pub(crate) mod files;
pub(crate) mod limited;
pub(crate) mod parallel;
pub(crate) mod pipe;
pub(crate) mod publish;
pub(crate) mod relay;

pub(crate) use self::digest::Digest;
pub(crate) use self::files::{BOM, Span, Stamp, entries, folder_of, if_present, with_suffix};
pub(crate) use self::parallel::Ticket;
pub(crate) use self::pipe::CancellableFile;
pub(crate) use self::publish::Staging;
pub(crate) use self::relay::Append;
