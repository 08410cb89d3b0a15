//! The manifest of `hotmem-delta-v1`.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::finding::excerpt;
use crate::format::manifest;
use crate::format::manifest::whole;
use crate::format::record::json;
use crate::io::Digest;
use crate::{Finding, Reason, clock};

pub(super) const FINGERPRINT_VERSION: u64 = 1;

/// What a delta says about itself, its base and its source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claims {
    /// The id of the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) store_id: Option<String>,
    pub(crate) base: Base,
    pub(crate) counts: Counts,
    /// Orders the deltas of one source.
    #[serde(with = "time")]
    pub(crate) created_at: Timestamp,
    pub(crate) resulting_state_fingerprint: Option<Digest>,
    /// The base's records that no operation names.
    pub(crate) unchanged: Option<Checksum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) namespace_filter: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) allow_mass_delete: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Base {
    pub(crate) logical_id: Digest,
    #[serde(deserialize_with = "whole")]
    pub(crate) record_count: u64,
    pub(crate) state_fingerprint: Option<Digest>,
    /// Differs between bases that differ in anything. Neither of the other two does.
    pub(crate) id: Option<Digest>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    #[serde(deserialize_with = "whole")]
    pub(crate) added: u64,
    #[serde(deserialize_with = "whole")]
    pub(crate) changed: u64,
    #[serde(deserialize_with = "whole")]
    pub(crate) removed_since_base: u64,
    #[serde(deserialize_with = "whole")]
    pub(crate) total_ops: u64,
}

/// The number and the sum of some content hashes. Unlike a set hash, it lets a hash be subtracted again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checksum {
    #[serde(deserialize_with = "whole")]
    pub(crate) count: u64,
    #[serde(with = "sum")]
    sum: u64,
}

/// Adds up [`Digest::prefix`] of each hash.
impl FromIterator<u64> for Checksum {
    fn from_iter<I: IntoIterator<Item = u64>>(prefixes: I) -> Self {
        let add = |Self { count, sum }, prefix| Self { count: count + 1, sum: sum.wrapping_add(prefix) };
        prefixes.into_iter().fold(Self::default(), add)
    }
}

impl Checksum {
    /// Whether it is the checksum of some contiguous run of `prefixes`.
    pub(crate) fn fits_a_run_of(self, prefixes: &[u64]) -> bool {
        let Some((first, rest)) = usize::try_from(self.count).ok().and_then(|n| prefixes.split_at_checked(n)) else {
            return false;
        };
        let mut sum = Self::from_iter(first.iter().copied()).sum;
        sum == self.sum
            || prefixes.iter().zip(rest).any(|(&leaving, &joining)| {
                sum = sum.wrapping_sub(leaving).wrapping_add(joining);
                sum == self.sum
            })
    }
}

impl Claims {
    pub(super) fn read(text: &str) -> Result<Self, Box<Finding>> {
        let version = json::member(text, "fingerprint_version");
        if let Some(other) =
            version.filter(|version| version.parse::<f64>().is_ok_and(|v| v != FINGERPRINT_VERSION as f64))
        {
            let message = format!("fingerprint_version is {}, and only {FINGERPRINT_VERSION} is known", excerpt(other));
            return Err(Finding::new(Reason::UnsupportedFingerprint, message).into());
        }
        manifest::parse(text, Reason::MalformedManifest)
    }

    /// The namespaces that the base was limited to, or none if it was not.
    pub(crate) fn namespaces(&self) -> &[String] {
        self.namespace_filter.as_deref().unwrap_or_default()
    }

    pub(crate) fn covers(&self, namespace: &str) -> bool {
        self.namespaces().is_empty() || self.namespaces().iter().any(|name| name == namespace)
    }

    pub(crate) fn deletes(&self) -> u64 {
        self.counts.total_ops.saturating_sub(self.counts.added).saturating_sub(self.counts.changed)
    }

    /// How many of the base's records the source has lost without the delta saying which.
    pub(crate) fn unsent_deletes(&self) -> u64 {
        self.counts.removed_since_base.saturating_sub(self.deletes())
    }

    pub(crate) fn source_count(&self) -> u64 {
        self.base.record_count.saturating_add(self.counts.added).saturating_sub(self.counts.removed_since_base)
    }

    /// A refusal if the delta deletes more than half of its base, and nobody has allowed that.
    pub(crate) fn mass_delete(&self) -> Option<Finding> {
        let (deletes, of) = (self.deletes(), self.base.record_count);
        let message = || format!("the delta deletes {deletes} of the base's {of} records, which is more than half");
        (deletes > of / 2 && self.allow_mass_delete != Some(true)).then(|| Finding::new(Reason::MassDelete, message()))
    }
}

mod time {
    use super::*;

    pub(super) fn serialize<S: Serializer>(time: &Timestamp, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&clock::in_manifest(*time))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Timestamp, D::Error> {
        clock::parse(&String::deserialize(from)?).ok_or_else(|| de::Error::custom("not an ISO 8601 time"))
    }
}

mod sum {
    use super::*;

    pub(super) fn serialize<S: Serializer>(sum: &u64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{sum:016x}"))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        const_hex::decode_to_array(String::deserialize(from)?).map(u64::from_be_bytes).map_err(de::Error::custom)
    }
}
