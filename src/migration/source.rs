//! The files that an import reads.

use std::path::{Path, PathBuf};

use super::reimport::Coverage;
use super::systems::{System, haft, markdown, mem0};
use super::{Item, Out};
use crate::{At, Control, Error, Reason, Result, platform};

/// The files of another system. They can be read more than once.
pub(super) struct Source {
    pub(super) system: System,
    /// As the user named it.
    pub(super) path: PathBuf,
    /// The real path that it is known by.
    pub(super) place: PathBuf,
    /// For typed records: the ids that the target has.
    pub(super) taken: haft::Taken,
    pub(super) mem0: Option<mem0::Files>,
}

impl Source {
    /// `vector_store` and `with_logged` are Mem0's.
    pub(super) fn locate(
        system: System,
        path: &Path,
        vector_store: Option<&Path>,
        with_logged: bool,
        control: &Control,
    ) -> Result<Self> {
        for path in [path].into_iter().chain(vector_store) {
            if !path.try_exists().at(path)? {
                return Err(Error::refuse(Reason::NotFound, path, "there is no such file or folder"));
            }
        }
        let path = &if system == System::Haft { haft::folder(path) } else { path.to_owned() };
        let locate = || mem0::Files::locate(path, vector_store, with_logged, control);
        let mem0 = (system == System::Mem0).then(locate).transpose()?;
        let place = platform::real_path(mem0.as_ref().map_or(path, |files| &files.place)).at(path)?;
        Ok(Self { system, path: path.to_owned(), place, taken: haft::Taken::new(), mem0 })
    }

    pub(super) fn coverage(&self) -> Coverage {
        self.mem0.as_ref().map_or(Coverage::Files, mem0::Files::coverage)
    }

    /// Whether this file gives the same memories by itself as it does in its folder.
    pub(super) fn stands_alone(&self, file: &str) -> bool {
        self.system == System::Markdown && markdown::is_note(file)
    }

    /// The files that no output may be.
    pub(super) fn inputs(&self) -> Vec<PathBuf> {
        [self.path.clone()].into_iter().chain(self.mem0.iter().flat_map(mem0::Files::inputs)).collect()
    }

    pub(super) fn read(&self, control: &Control, send: &mut dyn FnMut(Item) -> Result<()>) -> Result<()> {
        self.system.read(self, &mut Out::new(self.system, control, send))
    }
}
