//! The formats on disk: how each is read, verified and written.

mod archive;
pub(crate) mod blocks;
pub(crate) mod bundle;
mod checkout;
mod container;
mod decrypt;
pub(crate) mod delta;
mod encrypt;
pub(crate) mod examine;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod guard;
mod gzip;
pub(crate) mod handoff;
mod input;
mod interchange;
mod key_file;
mod keys;
pub(crate) mod lines;
pub(crate) mod loose;
mod manifest;
pub(crate) mod names;
mod options;
mod outlet;
mod outline;
mod parcel;
mod payload;
mod pipe;
mod rationed;
mod relay;
pub(crate) mod replace;
pub(crate) mod salvage;
mod shapes;
mod signers;
mod signing;
mod slips;
mod snapshot_v2;
mod tally;
mod tar_gz;
mod tombstones;
mod values;
mod verify;
mod write;

use std::fmt;

use serde::{Serialize, Serializer};

pub(crate) use container::Container;
pub(crate) use input::Input;
pub(crate) use manifest::MANIFEST;
pub use options::{Prompt, Seal, Signature, SignatureState, Trust};
pub(crate) use outlet::{Outlet, check_plain_name};
pub(crate) use outline::Outline;
pub(crate) use parcel::{Parcel, Part};
pub(crate) use verify::Package;
pub(crate) use write::{Writer, Written};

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
