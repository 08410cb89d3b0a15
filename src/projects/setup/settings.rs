//! An agent's settings file, edited as text and replaced in one step.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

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
    after: String,
}

impl SettingsFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let real = publish::resolve(path)?;
        let read = || files::read_text(&real, limits::MANIFEST_BYTES, Reason::InvalidSettings);
        Ok(Self { path: path.to_owned(), before: real.exists().then(read).transpose()? })
    }

    /// `None` if the file is missing or blank.
    pub(super) fn text(&self) -> Option<&str> {
        self.before.as_deref().filter(|text| !text.trim().is_empty())
    }

    pub(super) fn invalid(&self, why: impl Into<String>) -> Error {
        Error::refuse(Reason::InvalidSettings, &self.path, why)
    }

    /// The file as JSON, in which each of the `containers` starts with its bracket or is missing.
    pub(super) fn json(&self, containers: &[(&[Step<'_>], char)], shape: &str) -> Result<Document> {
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

/// Well-formed JSON text. An edit leaves every other byte as it was.
pub(super) struct Document(pub(super) String);

/// One step down from a container.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl Document {
    pub(super) fn get(&self, path: &[Step<'_>]) -> Option<&str> {
        path.iter().try_fold(self.0.trim(), |container, step| match *step {
            Step::Key(key) => json::member(container, key),
            Step::Index(index) => json::items(container).nth(index),
        })
    }

    fn range(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.0.as_ptr().addr();
        start..start + part.len()
    }

    /// The ranges of a container's values, and of its inside.
    fn children(&self, container: &str) -> (Vec<Range<usize>>, Range<usize>) {
        let values = json::members(container).map(|(_, value)| value).chain(json::items(container));
        let Range { start, end } = self.range(container);
        (values.map(|value| self.range(value)).collect(), start + 1..end - 1)
    }

    pub(super) fn len(&self, path: &[Step<'_>]) -> usize {
        self.get(path).map_or(0, |container| self.children(container).0.len())
    }

    pub(super) fn replace(&mut self, path: &[Step<'_>], value: &str) {
        if let Some(range) = self.get(path).map(|old| self.range(old)) {
            self.0.replace_range(range, value);
        }
    }

    /// Adds `value` at the end of a container, on a line of its own. An object's needs its `key`.
    pub(super) fn append(&mut self, path: &[Step<'_>], key: Option<&str>, value: &str) {
        let Some((children, inside)) = self.get(path).map(|container| self.children(container)) else { return };
        let item = key.map_or(value.to_owned(), |key| format!("{}: {value}", json::quote(key)));
        let (line, outer) = (self.line_start(path.len() + 1), self.line_start(path.len()));
        match children.last() {
            Some(last) => self.0.insert_str(last.end, &format!(",{line}{item}")),
            None => self.0.replace_range(inside, &format!("{line}{item}{outer}")),
        }
    }

    /// Removes the value at `path`, with its key and its comma.
    pub(super) fn remove(&mut self, path: &[Step<'_>]) {
        let Some((_, parent)) = path.split_last() else { return };
        let Some((container, value)) = self.get(parent).zip(self.get(path)) else { return };
        let ((children, inside), value) = (self.children(container), self.range(value));
        let range = match children.iter().position(|child| *child == value) {
            _ if children.len() == 1 => inside,
            Some(index @ 1..) => children[index - 1].end..value.end,
            _ => inside.start..value.end + self.0[value.end..].find(',').map_or(0, |comma| comma + 1),
        };
        self.0.replace_range(range, "");
    }

    /// A line break and the indentation for `depth`, in the file's own style.
    fn line_start(&self, depth: usize) -> String {
        let indent =
            self.0.lines().map(|line| &line[..line.len() - line.trim_start().len()]).find(|indent| !indent.is_empty());
        [if self.0.contains("\r\n") { "\r\n" } else { "\n" }, &indent.unwrap_or("  ").repeat(depth)].concat()
    }
}
