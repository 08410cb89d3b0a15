//! Paths and scopes in the form that records have them.

use std::path::{Path, PathBuf};

use super::Records;
use crate::io::files::with_slashes;
use crate::io::publish;
use crate::{At, Error, Reason, Result, platform};

impl Records {
    /// A path given in `folder`, as records have it: from the project's folder, with slashes.
    pub fn path_of(&self, path: impl AsRef<Path>, folder: impl AsRef<Path>) -> Result<String> {
        let (path, folder) = (path.as_ref(), platform::real_path(&folder).at(folder.as_ref())?);
        let start = if folder.starts_with(&self.root) { &folder } else { &self.root };
        let real = publish::resolve(&start.join(path))?;
        let outside =
            |_| Error::refuse(Reason::FileUnreadable, path, format!("it lies outside {}", self.root.display()));
        let inside = with_slashes(real.strip_prefix(&self.root).map_err(outside)?);
        Ok(if inside.is_empty() { ".".into() } else { inside })
    }

    /// A scope given in `folder`, as records have it. An absolute path, or one that only exists from
    /// `folder`, would otherwise cover no file. Anything else stays as it is.
    pub fn scope_of(&self, scope: &str, folder: impl AsRef<Path>) -> String {
        let (path, folder) = (Path::new(scope), folder.as_ref());
        let fixed = PathBuf::from_iter(path.iter().take_while(|name| !name.to_string_lossy().contains(['*', '?'])));
        let is_foreign = path.is_absolute() || !self.root.join(&fixed).exists() && folder.join(&fixed).exists();
        if is_foreign && let Ok(path) = self.path_of(path, folder) { path } else { scope.to_owned() }
    }
}
