//! `provenance.import`: what ties a row to its source, also through snapshots.

use std::borrow::Cow;
use std::fmt::Write as _;

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::format::json;
use crate::io::Digest;

/// Identifies one memory of a source, whatever its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(u64, u64);

impl Key {
    pub(crate) fn new(scope: &str, name: &str) -> Self {
        let Digest(bytes) = Digest::of_joined(&["hotmem-import", scope, name]);
        Self::from_bytes(std::array::from_fn(|index| bytes[index]))
    }

    /// Two integers compare several times as fast as 16 bytes.
    fn from_bytes(bytes: [u8; 16]) -> Self {
        let number = u128::from_be_bytes(bytes);
        Self((number >> 64) as u64, number as u64)
    }

    fn bytes(self) -> [u8; 16] {
        (u128::from(self.0) << 64 | u128::from(self.1)).to_be_bytes()
    }

    pub(super) fn from_hex(hex: &str) -> Option<Self> {
        const_hex::decode_to_array(hex).ok().map(Self::from_bytes)
    }

    /// Half of it, as a hash.
    pub(crate) fn short(self) -> u64 {
        self.1
    }

    /// A key that is unique across sources.
    pub(crate) fn within(self, source: &str) -> Self {
        Self::new(&self.hex(), source)
    }

    /// Which of `count` equal ranges of keys it lies in.
    pub(super) fn range(self, count: usize) -> usize {
        ((u128::from(self.0) * count as u128) >> 64) as usize
    }

    pub(crate) fn hex(self) -> String {
        const_hex::encode(self.bytes())
    }

    /// The share of a record in the fingerprint of its source, which is the sum of them all.
    pub(super) fn with(self, digest: u64) -> u64 {
        xxh3_64_with_seed(&self.bytes(), digest)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Mark<'a> {
    /// See [`crate::migration::Source::scope`].
    pub(crate) scope: Cow<'a, str>,
    pub(crate) source: Cow<'a, str>,
    pub(crate) key: Key,
    /// A hash of all that the source said of the memory.
    pub(crate) digest: u64,
    /// The version that the row had when an import last wrote it.
    pub(crate) version: u64,
    /// The memory's id is a UUID, so it is the same memory in any source of its system.
    pub(crate) is_global: bool,
    /// The source knew the text, but neither owner nor metadata.
    pub(crate) is_partial: bool,
    /// The source no longer holds it true.
    pub(crate) is_retired: bool,
}

impl<'a> Mark<'a> {
    /// The key in `provenance`.
    pub(crate) const KEY: &'static str = "import";

    /// The keys in `provenance` that an import writes: its own two, and those of an OKF page.
    pub(crate) const OWNED_KEYS: [&'static str; 6] =
        [Self::KEY, "origin", "generated", "verified", "sources", "usage_window"];

    /// `provenance` may be any text.
    pub(crate) fn read(provenance: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Provenance<'a> {
            #[serde(borrow)]
            import: Written<'a>,
        }
        #[derive(Deserialize)]
        struct Written<'a> {
            #[serde(borrow)]
            system: Cow<'a, str>,
            #[serde(borrow)]
            source: Cow<'a, str>,
            key: &'a str,
            digest: &'a str,
            version: Option<u32>,
            global: Option<bool>,
            partial: Option<bool>,
            retired: Option<bool>,
        }
        let Provenance { import } = serde_json::from_str(provenance).ok()?;
        Some(Self {
            scope: import.system,
            source: import.source,
            key: Key::from_hex(import.key)?,
            digest: u64::from_str_radix(import.digest, 16).ok()?,
            version: import.version.map_or(1, u64::from),
            is_global: import.global == Some(true),
            is_partial: import.partial == Some(true),
            is_retired: import.retired == Some(true),
        })
    }

    pub(crate) fn system(&self) -> &str {
        self.scope.split('@').next().unwrap_or_default()
    }

    pub(crate) fn to_json(&self) -> String {
        let (system, source, key) = (json::quote(&self.scope), json::quote(&self.source), self.key.hex());
        let mut text =
            format!(r#"{{"system":{system},"source":{source},"key":"{key}","digest":"{:016x}""#, self.digest);
        if self.version > 1 {
            let _ = write!(text, r#","version":{}"#, self.version);
        }
        for (name, is_set) in [("global", self.is_global), ("partial", self.is_partial), ("retired", self.is_retired)] {
            if is_set {
                let _ = write!(text, r#","{name}":true"#);
            }
        }
        text + "}"
    }
}
