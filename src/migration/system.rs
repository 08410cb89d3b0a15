//! Other memory systems: a reader for each, and writers for some.

use std::path::{Path, PathBuf};

use super::draft::{Item, Out};
use super::reimport::Coverage;
use super::systems::{cogx, haft, langgraph, letta, markdown, mcp, mem0, mif, okf, pam};
use crate::error::At;
use crate::named::named;
use crate::{Control, Error, Reason, Result, platform};

named! {
    /// A system that memories can be imported from.
    #[non_exhaustive]
    System {
        /// Mem0: a history database, a vector store, or the JSON of `get_all`.
        Mem0 "mem0",
        /// A folder of notes, such as those of Claude Code, Hermes and OpenClaw.
        Markdown "markdown",
        /// The graph of the MCP reference memory server.
        McpMemory "mcp-memory",
        /// An Open Knowledge Format bundle.
        Okf "okf",
        /// A Cognee COGX archive.
        Cogx "cogx",
        /// A Letta Agent File.
        Letta "letta",
        /// A LangGraph `SqliteStore`.
        LangGraph "langgraph",
        /// A Portable AI Memory store.
        Pam "pam",
        /// A Memory Interchange Format 2 document.
        Mif "mif",
        /// A `.haft/` or `.quint/` folder of typed records.
        Haft "haft",
    }
}

named! {
    /// A format that memories can be exported to.
    #[non_exhaustive]
    ExportFormat {
        /// A folder of notes with a `MEMORY.md` index.
        Markdown "markdown",
        /// The graph of the MCP reference memory server.
        McpMemory "mcp-memory",
        /// JSON in the shape of Mem0's `get_all`.
        Mem0 "mem0",
        /// An Open Knowledge Format bundle.
        Okf "okf",
    }
}

/// The files of another system. They can be read more than once.
pub(crate) struct Source {
    pub(crate) system: System,
    /// As the user named it.
    pub(crate) path: PathBuf,
    /// The real path that it is known by.
    pub(crate) place: PathBuf,
    /// For typed records: the ids that the target has.
    pub(crate) taken: haft::Taken,
    mem0: Option<mem0::Files>,
}

impl Source {
    /// `vector_store` and `with_logged` are Mem0's.
    pub(crate) fn locate(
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

    pub(crate) fn coverage(&self) -> Coverage {
        self.mem0.as_ref().map_or(Coverage::Files, mem0::Files::coverage)
    }

    /// Tells the files that give the same memories by themselves as they do in their folder.
    pub(crate) fn is_member(&self) -> fn(&str) -> bool {
        if self.system == System::Markdown { markdown::is_note } else { |_| false }
    }

    /// The files that no output may be.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        [self.path.clone()].into_iter().chain(self.mem0.iter().flat_map(mem0::Files::inputs)).collect()
    }

    pub(crate) fn read(&self, control: &Control, send: &mut dyn FnMut(Item) -> Result<()>) -> Result<()> {
        let (path, out) = (self.path.as_path(), &mut Out::new(self.system, control, send));
        match self.system {
            System::Mem0 => self.mem0.iter().try_for_each(|files| files.read(out)),
            System::Markdown => markdown::read(path, out),
            System::McpMemory => mcp::read(path, out),
            System::Okf => okf::read(path, out),
            System::Cogx => cogx::read(path, out),
            System::Letta => letta::read(path, out),
            System::LangGraph => langgraph::read(path, out),
            System::Pam => pam::read(path, out),
            System::Mif => mif::read(path, out),
            System::Haft => haft::read(path, &self.taken, out),
        }
    }
}
