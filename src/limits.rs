//! Limits on untrusted input. `docs/reference/formats.md` documents each of them.

const MIB: usize = 1 << 20;

/// The longest JSONL line, and the largest text file of a bundle, in bytes.
pub const LINE_BYTES: usize = 64 * MIB;

/// The deepest nesting of arrays and objects inside one field.
pub const NESTING: usize = 256;

/// The largest `manifest.json`, in bytes.
pub const MANIFEST_BYTES: usize = 64 * MIB;

/// The most entries under a manifest's `files`. A manifest that hotmem writes reaches [`MANIFEST_BYTES`] at half as many.
pub const LISTED_FILES: usize = 200_000;

/// The most file references in a manifest. Those that hotmem writes take over 190 bytes each, and so reach [`MANIFEST_BYTES`] first.
pub const FILE_REFERENCES: usize = 400_000;

/// A gzip payload or an archive may expand to this many bytes plus [`EXPANSION_RATIO`] times what was read.
pub const EXPANSION_ALLOWANCE: u64 = 256 * MIB as u64;

/// See [`EXPANSION_ALLOWANCE`]. Prose compresses about 3 to 1.
pub const EXPANSION_RATIO: u64 = 200;

/// The most members of an archive: each listed file, and a `._` file that macOS adds for it.
pub const ARCHIVE_MEMBERS: usize = 2 * LISTED_FILES + 100;

/// The largest header of an age file, and of one member of an archive, in bytes.
pub const HEADER_BYTES: u64 = 4 * MIB as u64;

/// The largest signature, and the largest file of keys, recipients or signers, in bytes.
pub const KEY_FILE_BYTES: usize = 16 * MIB;

/// How many findings of one reason a report names. The rest are counted.
pub const NAMED_FINDINGS: u64 = 10_000;

/// The most bytes of memories on one HTML page, which is about what a browser can still search.
pub const PAGE_BYTES: usize = 256 * MIB;

/// The most that an import reads at once: a note, or one entry of a JSON file.
pub const DOCUMENT_BYTES: usize = 1024 * MIB;

/// The largest typed record, and the largest request to `hotmem memory`, in bytes.
pub const TYPED_RECORD_BYTES: usize = 2 * MIB;

/// The largest YAML front matter, in bytes.
pub const FRONT_MATTER_BYTES: usize = 16 * MIB;

/// Through aliases, YAML or a pickle may expand to this many bytes of JSON plus [`ALIAS_RATIO`] times its own size.
pub const ALIAS_ALLOWANCE: usize = MIB;

/// See [`ALIAS_ALLOWANCE`].
pub const ALIAS_RATIO: usize = 32;

/// The longest integer in a pickle, in bytes: almost 20,000 digits.
pub const PICKLE_INTEGER_BYTES: usize = 8192;

/// The largest body of an HTTP request, in bytes.
pub const REQUEST_BYTES: usize = 16 * MIB;

/// The most bytes of files that one JSON reply carries. The raw route has no limit.
pub const INLINED_FILE_BYTES: u64 = 64 * MIB as u64;

/// The longest line of a package's `tombstones.jsonl`, with its end.
pub const TOMBSTONE_BYTES: u64 = 4096;

/// How many bytes `size` compressed ones may expand to.
pub(crate) fn expansion_budget(size: u64) -> u64 {
    EXPANSION_ALLOWANCE + EXPANSION_RATIO * size
}

/// How many bytes of JSON `size` bytes of a format with aliases may expand to.
pub(crate) fn alias_budget(size: usize) -> usize {
    ALIAS_ALLOWANCE + ALIAS_RATIO * size
}
