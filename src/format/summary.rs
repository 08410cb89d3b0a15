//! What an encrypted snapshot says of itself in its header, for a writer that cannot look inside.

use super::pipeline::Verified;
use crate::Reason;

const MARK: &str = "hotmem-holds";
const SIGNED: &str = "signed";
const REDACTED: &str = "redacted";

/// Just enough to tell whether one snapshot is worse than another. It names no record.
#[derive(Clone, Debug)]
pub(crate) struct SnapshotSummary {
    pub(super) records: u64,
    /// How many tombstones its store had.
    pub(super) forgotten: u64,
    /// How many rows were rehashed.
    pub(super) rehashed: u64,
    pub(super) is_signed: bool,
    pub(super) is_redacted: bool,
}

impl SnapshotSummary {
    /// The warnings about a row whose stored hash was not taken.
    pub(super) const REHASHES: [Reason; 2] = [Reason::StaleContentHash, Reason::EmptyContentHash];

    pub(super) fn new(verified: &Verified, is_signed: bool, is_redacted: bool) -> Self {
        let log = verified.log();
        let forgotten = verified.tombstones().iter().filter(|tombstone| !tombstone.removed).count() as u64;
        let rehashed = Self::REHASHES.iter().map(|&reason| log.warnings.count(reason)).sum();
        Self { records: log.accepted, forgotten, rehashed, is_signed, is_redacted }
    }

    pub(super) fn mark(&self) -> String {
        let signed = if self.is_signed { SIGNED } else { "unsigned" };
        let mark = format!("{MARK}-{}-{}-{}-{signed}", self.records, self.forgotten, self.rehashed);
        if self.is_redacted { format!("{mark}-{REDACTED}") } else { mark }
    }

    /// Finds the mark in the first bytes of an age file.
    pub(super) fn in_header(bytes: &[u8]) -> Option<Self> {
        let lines = bytes.split(|&byte| byte == b'\n').map_while(|line| str::from_utf8(line).ok());
        let mut header = lines.take_while(|line| !line.starts_with("---"));
        let mark = header.find_map(|line| line.strip_prefix("-> ")?.strip_prefix(MARK))?;
        let ["", records, forgotten, rehashed, ref flags @ ..] = Vec::from_iter(mark.split('-'))[..] else {
            return None;
        };
        Some(Self {
            records: records.parse().ok()?,
            forgotten: forgotten.parse().ok()?,
            rehashed: rehashed.parse().ok()?,
            is_signed: flags.contains(&SIGNED),
            is_redacted: flags.contains(&REDACTED),
        })
    }
}
