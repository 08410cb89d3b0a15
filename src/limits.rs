//! Limits on untrusted input. `docs/formats.md` documents each of them.

const MIB: usize = 1 << 20;

/// The longest JSONL line, and the largest text file of a bundle, in bytes.
pub const LINE_BYTES: usize = 64 * MIB;

/// The deepest nesting of arrays and objects inside one field.
pub const NESTING: usize = 256;

/// The largest `manifest.json`, in bytes.
pub const MANIFEST_BYTES: usize = 64 * MIB;

/// A gzip payload may expand to this many bytes plus [`EXPANSION_RATIO`] times what was read.
pub const EXPANSION_ALLOWANCE: u64 = 256 * MIB as u64;

/// See [`EXPANSION_ALLOWANCE`]. Prose compresses about 3 to 1.
pub const EXPANSION_RATIO: u64 = 200;

/// How many findings of one reason a report names. The rest are counted.
pub const NAMED_FINDINGS: u64 = 10_000;
