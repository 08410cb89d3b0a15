//! An agent's settings file, edited as text and replaced in one step.

use std::fs;
use std::path::{Path, PathBuf};

use super::document::{Document, Step};
use crate::agents::profile::Dialect;
use crate::format::{json, syntax};
use crate::io::{Staging, files, publish};
use crate::platform::Access;
use crate::{At, Control, Error, Reason, Result, limits};

pub(super) struct SettingsFile {
    path: PathBuf,
    /// `None` if there is no file.
    before: Option<String>,
}

/// A file's new text.
pub(crate) struct Edit {
    file: SettingsFile,
    /// `None` deletes the file.
    after: Option<String>,
}

impl SettingsFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let real = publish::resolve(path)?;
        let read = || files::read_text(&real, limits::MANIFEST_BYTES, Reason::InvalidSettings);
        Ok(Self { path: path.to_owned(), before: real.exists().then(read).transpose()? })
    }

    /// The same as the `planned` edits leave it. Some agents keep hooks and servers in one file.
    pub(super) fn read_after(path: &Path, planned: &[Edit]) -> Result<Self> {
        match planned.iter().rfind(|edit| edit.file.path == path) {
            Some(edit) => Ok(Self { path: path.to_owned(), before: edit.after.clone() }),
            None => Self::read(path),
        }
    }

    /// `None` if the file is missing or blank.
    pub(super) fn text(&self) -> Option<&str> {
        self.before.as_deref().filter(|text| !text.trim().is_empty())
    }

    pub(super) fn invalid(&self, why: impl Into<String>) -> Error {
        Error::refuse(Reason::InvalidSettings, &self.path, why)
    }

    /// The file as JSON, in which each of the `containers` starts with its bracket or is missing.
    pub(super) fn json(&self, dialect: Dialect, containers: &[(&[Step<'_>], char)], shape: &str) -> Result<Document> {
        let text = self.text().unwrap_or("{}\n").to_owned();
        let mut plain = text.clone();
        if dialect == Dialect::Jsonc && json_strip_comments::strip(&mut plain).is_err() {
            plain.clone_from(&text);
        }
        syntax::check(&plain).map_err(|why| self.invalid(why))?;
        json::check(&plain).map_err(|_| self.invalid("it holds a string or number that cannot be read"))?;
        let document = Document::new(text, plain);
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
        (!is_same).then_some(Edit { file: self, after: Some(after) })
    }

    pub(super) fn delete(self) -> Edit {
        Edit { file: self, after: None }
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
        let Some(after) = &self.after else { return fs::remove_file(path).at(path) };
        files::write_synced(&staging.output(), after.as_bytes()).at(path)?;
        let Ok(old) = fs::metadata(path) else { return staging.replace(Access::OWNER_ONLY) };
        fs::set_permissions(staging.output(), old.permissions()).at(path)?;
        staging.replace(Access::of(&old))
    }
}
