//! An agent's settings file, edited as text and replaced in one step.

use std::fs;
use std::path::{Path, PathBuf};

use super::json_edit::{Document, Step};
use crate::error::At;
use crate::format::record::{json, syntax};
use crate::io::files;
use crate::io::publish::{self, Staging};
use crate::platform::Access;
use crate::{Control, Error, Reason, Result, limits};

pub(crate) struct SettingsFile {
    path: PathBuf,
    /// `None` if there is no file.
    before: Option<String>,
}

/// A file's new text.
pub(crate) struct Edit {
    file: SettingsFile,
    after: String,
}

impl SettingsFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let real = publish::resolve(path)?;
        let read = || files::read_text(&real, limits::MANIFEST_BYTES, Reason::InvalidSettings);
        Ok(Self { path: path.to_owned(), before: real.exists().then(read).transpose()? })
    }

    /// `None` if the file is missing or blank.
    pub(crate) fn text(&self) -> Option<&str> {
        self.before.as_deref().filter(|text| !text.trim().is_empty())
    }

    pub(super) fn invalid(&self, why: impl Into<String>) -> Error {
        Error::refuse(Reason::InvalidSettings, &self.path, why)
    }

    /// The file as JSON, in which each of the `containers` starts with its bracket or is missing.
    pub(crate) fn json(&self, containers: &[(&[Step<'_>], char)], shape: &str) -> Result<Document> {
        let document = Document(self.text().unwrap_or("{}\n").to_owned());
        syntax::check(&document.0).map_err(|why| self.invalid(why))?;
        json::check(&document.0).map_err(|_| self.invalid("it holds a string or number that cannot be read"))?;
        let fits =
            |(path, bracket): &(&[Step<'_>], char)| document.get(path).is_none_or(|value| value.starts_with(*bracket));
        if fits(&(&[], '{')) && containers.iter().all(fits) {
            Ok(document)
        } else {
            Err(self.invalid(format!("it is not an object {shape}")))
        }
    }

    /// `None` if `after` changes nothing.
    pub(super) fn edit(self, after: String) -> Option<Edit> {
        let is_same = self.text().map_or(matches!(after.trim(), "" | "{}"), |before| before == after);
        (!is_same).then_some(Edit { file: self, after })
    }
}

impl Edit {
    /// Replaces the file, through any link and with its mode, unless it has changed since it was read.
    pub(crate) fn write(&self, control: &Control) -> Result<()> {
        let SettingsFile { path, before } = &self.file;
        let staging = Staging::acquire(&publish::resolve(path)?, control)?;
        if SettingsFile::read(path)?.before != *before {
            return Err(self.file.invalid("another program changed it just now"));
        }
        files::write_synced(&staging.output(), self.after.as_bytes()).at(path)?;
        let Ok(old) = fs::metadata(path) else { return staging.replace(Access::OWNER_ONLY) };
        fs::set_permissions(staging.output(), old.permissions()).at(path)?;
        staging.replace(Access::of(&old))
    }
}
