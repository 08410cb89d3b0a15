//! Windows has no file modes. A new file inherits the access list of its folder.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::platform::Access;

impl Access {
    pub(crate) fn of(_: &Metadata) -> Self {
        Self::OWNER_ONLY
    }

    pub(crate) fn restrict(self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub(crate) fn may_be_planted(_: &Metadata, _: &Metadata) -> bool {
    false
}

pub(crate) fn is_guest(_: &Path) -> bool {
    false
}

pub(crate) fn copy_group(_: &Path, _: &[PathBuf]) {}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file()
}
