//! Files, zip archives, buckets, pipes, publishing and the parallel runner.

#[cfg(feature = "buckets")]
mod bucket;
pub(crate) mod digest;
pub(crate) mod files;
pub(crate) mod limited;
pub(crate) mod parallel;
pub(crate) mod pipe;
pub(crate) mod publish;
pub(crate) mod relay;
pub(crate) mod storage;
pub(crate) mod zip;

pub(crate) use self::digest::Digest;
pub(crate) use self::files::{BOM, Span, Stamp, entries, folder_of, if_present, with_suffix};
pub(crate) use self::parallel::Ticket;
pub(crate) use self::pipe::CancellableFile;
pub(crate) use self::publish::Staging;
pub(crate) use self::relay::Append;
pub(crate) use self::storage::Storage;
