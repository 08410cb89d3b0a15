//! Tells whether a file has changed, without opening it.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use crate::platform;
use crate::platform::FileId;

/// The longest tick of a file system's clock, where it has fractions of a second and where it has none.
pub(crate) const FINE_TICK: Duration = Duration::from_millis(16);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// Differs after the file was written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    file: FileId,
    size: u64,
    changed: Duration,
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        Ok(Self { file: FileId::at(path)?, size: metadata.len(), changed: platform::last_change(&metadata).0 })
    }

    pub(crate) fn unsettled_for(self) -> Duration {
        unsettled_for(self.changed, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }
}

/// How long to wait until a further write is sure to give the file another timestamp.
pub(crate) fn unsettled_for(changed: Duration, now: Duration) -> Duration {
    let tick = if changed.subsec_nanos().is_multiple_of(10_000_000) { COARSE_TICK } else { FINE_TICK };
    // A time far ahead is that of another machine's clock, which no waiting reaches.
    if changed > now + tick { Duration::ZERO } else { (changed + tick).saturating_sub(now) }
}
