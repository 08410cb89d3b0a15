//! Read the records of a package, and write one from your own data, without a store.
//!
//! ```
//! use hotmem::format::{MemoryRecord, RecordReader, RecordWriter};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let (path, control) = (folder.path().join("notes.tar.gz"), hotmem::Control::default());
//! let mut writer = RecordWriter::create(&path, &Default::default(), &control)?;
//! writer.add(&MemoryRecord::new("billing/refunds", "Refunds take five days.").with("tags", ["policy"]))?;
//! writer.finish()?;
//!
//! let mut reader = RecordReader::open(&path, &Default::default(), &control)?;
//! assert_eq!(reader.next().unwrap()?.text("identifier").unwrap(), "billing/refunds");
//! # Ok(())
//! # }
//! ```

pub(crate) mod bundle;
pub(crate) mod by_id;
pub(crate) mod container;
pub(crate) mod delta;
pub(crate) mod examine;
pub(crate) mod files;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod guard;
pub(crate) mod handoff;
mod interchange;
pub(crate) mod jsonl;
mod listed;
pub(crate) mod manifest;
mod memory_record;
pub(crate) mod pipeline;
pub(crate) mod record;
mod record_reader;
mod record_writer;
pub(crate) mod salvage;
mod snapshot_v2;
mod summary;
pub(crate) mod tally;
mod tombstones;
pub(crate) mod typed;
mod verify;
mod write;
pub(crate) mod yaml;

pub(crate) use self::container::Container;
pub(crate) use self::container::input::Input;
pub(crate) use self::container::output::{Destination, check_plain_name};
pub(crate) use self::container::writer::{ContainerWriter, Part};
pub(crate) use self::delta::facts::DeltaFacts;
pub(crate) use self::delta::{Claims, Operation, Verb};
pub(crate) use self::files::confinement::Confinement;
pub(crate) use self::files::reference::{Attachment, FileReference};
pub(crate) use self::handoff::{BRIEF, ENTRIES};
pub(crate) use self::listed::ListedFiles;
pub(crate) use self::manifest::MANIFEST;
pub use self::memory_record::MemoryRecord;
pub(crate) use self::pipeline::{Batch, Discard, Intake, Log, Rules, Sink, Verified};
use self::record::Layout;
pub(crate) use self::record::embedding::Origin;
pub(crate) use self::record::fingerprint::set_hash;
pub(crate) use self::record::identity::HashState;
pub(crate) use self::record::json::Style;
pub(crate) use self::record::tombstone::{ShortHash, Tombstone, Tombstones};
pub(crate) use self::record::{Cell, Field, Record, Value, annotations, embedding, identity, json, syntax};
pub use self::record_reader::RecordReader;
pub use self::record_writer::{RecordWriter, WriteOptions};
pub(crate) use self::snapshot_v2::ATTACHMENTS;
pub(crate) use self::verify::Package;
pub(crate) use self::write::{EncodedBatch, Writer, Written, attach};
pub(crate) use self::yaml::Schema;
use crate::named::named;

/// The name of a package's payload.
pub(crate) const PAYLOAD: &str = "memories.jsonl";
/// The name of a package's compressed payload.
pub(crate) const PAYLOAD_GZ: &str = "memories.jsonl.gz";

named! {
    /// A kind of thing that holds memories.
    #[non_exhaustive]
    // Later versions add formats, so a client must not expect a closed list.
    #[cfg_attr(feature = "server", schemars(with = "String", inline))]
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
        /// One backup of a repository: a package and the deltas after it.
        Backup "backup",
    }
}

impl Format {
    /// How the lines of its payload are written.
    fn layout(self) -> Layout {
        match self {
            Format::Package | Format::Handoff | Format::Delta | Format::Backup => Layout::Interchange,
            Format::SnapshotV2 => Layout::SnapshotV2,
            Format::Jsonl | Format::Store | Format::Bundle => Layout::Loose,
        }
    }
}
