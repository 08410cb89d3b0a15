//! The table of importers. A new one is a module with `recognise` and `read`, and a row below.

mod chat;
mod cogx;
pub(super) mod haft;
mod langgraph;
mod letta;
pub(super) mod markdown;
pub(super) mod mcp;
pub(super) mod mem0;
mod mif;
pub(super) mod okf;
mod pam;
pub(super) mod table;

use self::chat::{chatgpt, claude};
use super::read::{Guess, Sample};
use super::{Out, Source};
use crate::Result;
use crate::named::named;

macro_rules! importers {
    ($($(#[$about:meta])* $variant:ident $name:literal $module:ident,)*) => {
        named! {
            /// A system that memories can be imported from.
            #[non_exhaustive]
            System { $($(#[$about])* $variant $name,)* }
        }

        impl System {
            /// What `sample` is, if it comes from this system.
            pub(super) fn recognise(self, sample: Sample<'_>) -> Option<Guess> {
                match self { $(Self::$variant => $module::recognise(sample),)* }
            }

            /// Sends every memory of `source` to `out`.
            pub(super) fn read(self, source: &Source, out: &mut Out<'_>) -> Result<()> {
                match self { $(Self::$variant => $module::read(source, out),)* }
            }
        }
    };
}

// Where two recognise the same file, the later one wins, so the least specific come first.
importers! {
    /// Mem0: a history database, a vector store or its dump, the JSON of `get_all`, or an OpenMemory backup.
    Mem0 "mem0" mem0,
    /// A folder of notes, such as those of Claude Code, Hermes and OpenClaw.
    Markdown "markdown" markdown,
    /// The graph of the MCP reference memory server.
    McpMemory "mcp-memory" mcp,
    /// An Open Knowledge Format bundle.
    Okf "okf" okf,
    /// A Cognee COGX archive.
    Cogx "cogx" cogx,
    /// A Letta Agent File.
    Letta "letta" letta,
    /// A LangGraph `SqliteStore`.
    LangGraph "langgraph" langgraph,
    /// A Portable AI Memory store.
    Pam "pam" pam,
    /// A Memory Interchange Format 2 document.
    Mif "mif" mif,
    /// A `.haft/` or `.quint/` folder of typed records.
    Haft "haft" haft,
    /// A ChatGPT data export.
    ChatGpt "chatgpt" chatgpt,
    /// A Claude.ai data export.
    Claude "claude" claude,
    /// A table: CSV, TSV or XLSX.
    Csv "csv" table,
}
