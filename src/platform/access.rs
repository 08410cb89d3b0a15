//! Who may read a file or folder.

use std::path::Path;
use std::{fs, io};

/// Who may read something. Outputs inherit it from their sources.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    /// The read bits of the group and of others.
    pub(super) readers: u32,
    /// The group that the group bit speaks of.
    pub(super) group: Option<u32>,
}

pub(super) const EVERYONE: u32 = 0o044;

impl Access {
    pub(crate) const OWNER_ONLY: Self = Self { readers: 0, group: None };

    /// Who may read a file or folder, counting the folders on the way to it. A pipe has none.
    pub(crate) fn to(path: &Path) -> io::Result<Self> {
        let real = super::real_path(path).unwrap_or_default();
        let folders = real.ancestors().skip(1).filter_map(|folder| fs::metadata(folder).ok());
        Ok(folders.fold(Self::of(&fs::metadata(path)?), |access, folder| access.and(Self::of(&folder))))
    }

    /// Only those who may read both.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self.readers, other.readers) {
            (EVERYONE, _) => return other,
            (_, EVERYONE) => return self,
            _ => {}
        }
        let group = self.group.filter(|_| self.group == other.group);
        Self { readers: self.readers & other.readers, group }
    }
}
