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

use std::fmt;

use serde::{Serialize, Serializer};

pub(crate) use self::container::Container;
pub(crate) use self::container::input::Input;
pub(crate) use self::container::output::{Destination, check_plain_name};
pub(crate) use self::container::writer::{ContainerWriter, Part};
pub(crate) use self::manifest::MANIFEST;
pub(crate) use self::outline::Outline;
pub(crate) use self::verify::Package;
pub(crate) use self::write::{Writer, Written};

/// The name of a package's payload.
pub(crate) const PAYLOAD: &str = "memories.jsonl";
/// The name of a package's compressed payload.
pub(crate) const PAYLOAD_GZ: &str = "memories.jsonl.gz";

/// A kind of thing that holds memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A `hotmem-interchange-v1` folder.
    Package,
    /// A `hotmem-snapshot-v2` folder.
    SnapshotV2,
    /// One JSONL file without a manifest, plain or gzip.
    Jsonl,
    /// A SQLite store.
    Store,
    /// A folder of Markdown with optional facts, events and attachments.
    Bundle,
    /// A `hotmem-handoff-v1` folder.
    Handoff,
    /// A `hotmem-delta-v1` folder.
    Delta,
}

impl Format {
    /// The short name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Format::Package => "package",
            Format::SnapshotV2 => "v2",
            Format::Jsonl => "jsonl",
            Format::Store => "store",
            Format::Bundle => "bundle",
            Format::Handoff => "handoff",
            Format::Delta => "delta",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
