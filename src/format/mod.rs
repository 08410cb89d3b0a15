//! The formats on disk: how each is read, verified and written.

pub(crate) mod bundle;
pub(crate) mod container;
pub(crate) mod delta;
pub(crate) mod examine;
pub(crate) mod files;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod guard;
pub(crate) mod handoff;
mod interchange;
pub(crate) mod jsonl;
mod manifest;
mod outline;
pub(crate) mod pipeline;
pub(crate) mod record;
pub(crate) mod salvage;
mod snapshot_v2;
mod tally;
mod tombstones;
pub(crate) mod typed;
mod verify;
mod write;
pub(crate) mod yaml;

pub(crate) use self::container::Container;
pub(crate) use self::container::input::Input;
pub(crate) use self::container::output::{Destination, check_plain_name};
pub(crate) use self::container::writer::{ContainerWriter, Part};
pub(crate) use self::manifest::MANIFEST;
pub(crate) use self::outline::Outline;
pub(crate) use self::verify::Package;
pub(crate) use self::write::{Writer, Written};
use crate::named::named;

/// The name of a package's payload.
pub(crate) const PAYLOAD: &str = "memories.jsonl";
/// The name of a package's compressed payload.
pub(crate) const PAYLOAD_GZ: &str = "memories.jsonl.gz";

named! {
    /// A kind of thing that holds memories.
    #[non_exhaustive]
    Format {
        /// A `hotmem-interchange-v1` folder.
        Package "package",
        /// A `hotmem-snapshot-v2` folder.
        SnapshotV2 "v2",
        /// One JSONL file without a manifest, plain or gzip.
        Jsonl "jsonl",
        /// A SQLite store.
        Store "store",
        /// A folder of Markdown with optional facts, events and attachments.
        Bundle "bundle",
        /// A `hotmem-handoff-v1` folder.
        Handoff "handoff",
        /// A `hotmem-delta-v1` folder.
        Delta "delta",
    }
}
