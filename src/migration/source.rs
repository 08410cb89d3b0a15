//! The files that an import reads.

use std::path::{Path, PathBuf};

use super::reimport::Coverage;
use super::systems::{System, haft, markdown, mem0, table};
use super::{ImportOptions, Item, Out};
use crate::io::{Digest, with_suffix};
use crate::{At, Control, Error, Reason, Result, platform};

/// The files of another system. They can be read more than once.
pub(super) struct Source {
    pub(super) system: System,
    /// As the user named it.
    pub(super) path: PathBuf,
    /// The real path that it is known by.
    pub(super) place: PathBuf,
    pub(super) options: ImportOptions,
    /// The name of the system, with a hash of `--namespace`. Imports of different scopes share no row.
    pub(super) scope: String,
    /// For typed records: the ids that the target has.
    pub(super) taken: haft::Taken,
    pub(super) mem0: Option<mem0::Files>,
    /// For a workbook: the sheet that is read.
    pub(super) sheet: Option<String>,
}

impl Source {
    pub(super) fn locate(system: System, path: &Path, options: &ImportOptions, control: &Control) -> Result<Self> {
        for path in [path].into_iter().chain(options.vector_store.as_deref()) {
            if !path.try_exists().at(path)? {
                return Err(Error::refuse(Reason::NotFound, path, "there is no such file or folder"));
            }
        }
        let path = &if system == System::Haft { haft::folder(path) } else { path.to_owned() };
        let locate = || mem0::Files::locate(path, options.vector_store.as_deref(), options.include_history, control);
        let mem0 = (system == System::Mem0).then(locate).transpose()?;
        let mut place = platform::real_path(mem0.as_ref().map_or(path, |files| &files.place)).at(path)?;
        let sheet = if system == System::Csv { table::choose_sheet(path, &options.table, control)? } else { None };
        // Two sheets may have the same keys, so each is a source of its own.
        if let Some(sheet) = &sheet {
            place = with_suffix(&place, &format!("#{sheet}"));
        }
        let scope = match &options.namespace {
            Some(namespace) => format!("{system}@{}", Digest::of(namespace).short(16)),
            None => system.name().to_owned(),
        };
        let (path, options) = (path.to_owned(), options.clone());
        Ok(Self { system, path, place, options, scope, taken: haft::Taken::new(), mem0, sheet })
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
        let named = [self.path.clone()].into_iter().chain(self.options.vector_store.clone());
        named.chain(self.mem0.iter().flat_map(mem0::Files::inputs)).collect()
    }

    pub(super) fn read(&self, control: &Control, send: &mut dyn FnMut(Item) -> Result<()>) -> Result<()> {
        self.system.read(self, &mut Out::new(&self.scope, &self.options, control, send))
    }
}
