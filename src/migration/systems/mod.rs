//! A reader for each other memory system.

pub(crate) mod cogx;
pub(crate) mod haft;
pub(crate) mod langgraph;
pub(crate) mod letta;
pub(crate) mod markdown;
pub(crate) mod mcp;
pub(crate) mod mem0;
pub(crate) mod mif;
pub(crate) mod okf;
pub(crate) mod pam;
