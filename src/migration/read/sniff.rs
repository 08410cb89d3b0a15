//! Says what a path looks like, for the user who named the wrong one.

use std::path::Path;

use serde_json::value::RawValue;

use super::object::Object;
use super::page;
use super::sqlite::{Database, head, is_database};
use super::tree::{self, Tree, Wanted};
use crate::format::record::json;
use crate::format::{MANIFEST, PAYLOAD, PAYLOAD_GZ};
use crate::io::files;
use crate::migration::system::System;
use crate::migration::systems::mem0::{self, listing};
use crate::migration::systems::{cogx, haft, langgraph, letta, markdown, mcp, mif, pam};
use crate::{Control, Error, Reason, limits, platform};

enum Look {
    /// Something that this system's reader reads.
    Of(System, &'static str),
    /// Something that no reader reads, and what to do about it.
    Known(&'static str),
    Unknown(&'static str),
}

const OURS: Look = Look::Known("HotMem's own data: use hotmem hydrate");
const ZIP: &[u8] = b"PK\x03\x04";

/// The error for a path that `system` does not read.
pub(crate) fn mismatch(path: &Path, system: System) -> Error {
    let message = match look(path) {
        Look::Of(other, what) if other != system => format!("it looks like {what}: use --from {other}"),
        Look::Of(_, what) => format!("it looks like {what}, but not like the part that is wanted here"),
        Look::Known(what) => format!("it looks like {what}"),
        Look::Unknown(what) => format!("it is {what}"),
    };
    Error::refuse(Reason::WrongSource, path, format!("--from {system} cannot read this; {message}"))
}

/// Whether the path is plainly something that `system` does not read.
pub(crate) fn is_other(path: &Path, system: System) -> bool {
    match look(path) {
        Look::Of(other, _) => other != system,
        Look::Known(_) => true,
        Look::Unknown(_) => false,
    }
}

pub(crate) fn may_be_text(path: &Path) -> bool {
    path.is_file() && !is_database(path) && !tree::is_gzip(path) && !tree::is_archive(path) && head(path, 4) != ZIP
}

fn look(path: &Path) -> Look {
    let control = &Control::default();
    if is_database(path) {
        return Database::open(path, control).map_or(Look::Unknown("a damaged SQLite database"), |db| database(&db));
    }
    if head(path, 4) == ZIP {
        return Look::Known("a zip archive: unpack it, and name what is inside");
    }
    if mem0::is_in_folder(path) {
        return Look::Of(System::Mem0, "a folder of Mem0's files");
    }
    if haft::is_folder(path) {
        return Look::Of(System::Haft, "a folder of Haft's records");
    }
    let wanted = Wanted {
        file: |name| [MANIFEST, PAYLOAD, PAYLOAD_GZ].contains(&name) || markdown::is_note(name),
        folder: |name| !name.starts_with('.'),
    };
    match Tree::open(path, wanted, control) {
        Ok(Some(tree)) => folder(&tree),
        Err(_) => Look::Unknown("a folder or archive that cannot be read"),
        Ok(None) if tree::is_gzip(path) => Look::Known("a gzip file: unpack it, or use hotmem hydrate for a snapshot"),
        Ok(None) => {
            let read = |real: &Path| files::read_text(real, limits::DOCUMENT_BYTES, Reason::WrongSource).ok();
            let content = platform::real_path(path).ok().and_then(|real| read(&real));
            content.map_or(Look::Unknown("no UTF-8 text file"), |content| text(path, &content))
        }
    }
}

fn database(database: &Database) -> Look {
    if mem0::is_in_database(database) {
        Look::Of(System::Mem0, "a Mem0 database")
    } else if langgraph::fits(database).unwrap_or(false) {
        Look::Of(System::LangGraph, "a LangGraph store")
    } else if database.has("memories", &["identifier", "fact_text"]).unwrap_or(false) {
        OURS
    } else if database.has("checkpoints", &["thread_id"]).unwrap_or(false) {
        Look::Known("LangGraph's checkpoints, which hold no memories: name the file of the SqliteStore")
    } else {
        Look::Unknown("a SQLite database of some other program")
    }
}

fn folder(tree: &Tree) -> Look {
    let read = |name: &str| Some(tree::decode(&tree.bytes(name).ok()?)?.into_owned());
    let has_type = |name: &str| {
        read(name).is_some_and(|text| page::split(&text).is_some_and(|(front, _)| front.contains("type:")))
    };
    let mut notes = tree.names().filter(|name| markdown::is_note(name)).peekable();
    match tree.has(MANIFEST).then(|| read(MANIFEST)).flatten() {
        Some(manifest) if cogx::fits(&Object::of(&manifest)) => Look::Of(System::Cogx, "a COGX archive"),
        Some(_) if tree.has(PAYLOAD) || tree.has(PAYLOAD_GZ) => OURS,
        _ if notes.peek().is_none() => Look::Unknown("a folder without files of any system that hotmem knows"),
        _ if tree.has("index.md") && notes.take(20).any(has_type) => Look::Of(System::Okf, "an OKF bundle"),
        _ => Look::Of(System::Markdown, "a folder of notes"),
    }
}

fn text(path: &Path, text: &str) -> Look {
    if markdown::is_note(&path.to_string_lossy()) {
        return Look::Of(System::Markdown, "a Markdown note");
    }
    let Some(Ok(first)) = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().next() else {
        return Look::Unknown(if text.trim().is_empty() { "empty" } else { "text, but not JSON" });
    };
    let unwrapped = json::string(first.get());
    let first = unwrapped.as_deref().unwrap_or(first.get());
    let (top, item) = (Object::of(first), Object::of(json::items(first).next().unwrap_or(first)));
    let has_any = |keys: &[&str]| keys.iter().any(|key| item.has(key));
    match () {
        () if pam::fits(&top) => Look::Of(System::Pam, "a Portable AI Memory store"),
        () if mif::fits(&top) => Look::Of(System::Mif, "a MIF document"),
        () if letta::fits(&top) => Look::Of(System::Letta, "a Letta Agent File"),
        () if mcp::fits(&item) => Look::Of(System::McpMemory, "the graph of the MCP memory server"),
        () if cogx::fits(&top) || top.has("external_system") => {
            Look::Known("one file of a COGX archive: name its folder, with --from cogx")
        }
        () if listing::fits(first) => Look::Of(System::Mem0, "JSON from Mem0"),
        () if has_any(&["fact_text", "logical_id", "snapshot_id"]) => OURS,
        () if top.text("schema").is_some_and(|schema| schema.starts_with(pam::SCHEMA)) => {
            Look::Known("a side file of a Portable AI Memory export: name its memory store, with --from pam")
        }
        () if has_any(&["chat_messages", "mapping"]) => Look::Known("chat transcripts, which are not memories"),
        () if has_any(&["conversations_memory", "data_files"]) => {
            Look::Known("a Claude.ai data export, which hotmem does not read")
        }
        () => Look::Unknown("JSON of some other program"),
    }
}
