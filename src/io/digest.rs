//! SHA-256 digests.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

/// A SHA-256 digest. It displays as lowercase hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Digest(pub(crate) [u8; 32]);

impl Digest {
    pub(crate) fn of(bytes: impl AsRef<[u8]>) -> Self {
        Sha256::new_with_prefix(bytes).into()
    }

    /// The digest of `parts` joined by colons.
    pub(crate) fn of_joined(parts: &[&str]) -> Self {
        let mut hasher = Sha256::new();
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                hasher.update(b":");
            }
            hasher.update(part.as_bytes());
        }
        hasher.into()
    }

    /// Reads exactly 64 lowercase hex digits.
    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        let digest = Self(const_hex::decode_to_array(text).ok()?);
        digest.is(text).then_some(digest)
    }

    pub(crate) fn hex(&self) -> const_hex::Buffer<32> {
        let mut buffer = const_hex::Buffer::new();
        buffer.format(&self.0);
        buffer
    }

    /// The first hex digits, for an id or a file's name.
    pub(crate) fn short(&self, digits: usize) -> String {
        self.hex().as_str()[..digits].to_owned()
    }

    /// Its first 16 hex digits, as a number.
    pub(crate) fn prefix(&self) -> u64 {
        self.0.first_chunk().copied().map_or(0, u64::from_be_bytes)
    }

    pub(crate) fn is(&self, hex: &str) -> bool {
        self.hex().as_str() == hex
    }
}

impl From<Sha256> for Digest {
    fn from(hasher: Sha256) -> Self {
        Self(hasher.finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.hex().as_str())
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Digest::from_hex(&String::deserialize(from)?).ok_or_else(|| de::Error::custom("not 64 lowercase hex digits"))
    }
}
