//! Says what a path looks like, for the user who named the wrong one.

use std::path::Path;

use super::sqlite::{head, is_database};
use super::{Database, Object, Tree, Wanted, tree};
use crate::format::{MANIFEST, PAYLOAD, PAYLOAD_GZ, json, values};
use crate::io::files;
use crate::migration::System;
use crate::migration::systems::markdown;
use crate::{Control, Error, Reason, limits, platform};

/// What an importer is shown of a path, in this order, until one recognises it.
#[derive(Clone, Copy)]
pub(crate) enum Sample<'a> {
    /// Any path, unopened.
    Path(&'a Path),
    Database(&'a Database),
    /// The `manifest.json` of a folder or tar archive.
    Manifest(&'a str),
    /// The Markdown files of a folder or tar archive.
    Tree(&'a Tree),
    /// A file of text.
    Text(&'a Path),
    /// The first JSON value of such a file.
    Json(&'a str),
}

/// What a path looks like.
pub(crate) enum Guess {
    /// What the importer that recognised it reads.
    Source(&'static str),
    /// Something that no importer reads, and what to do about it.
    Unreadable(&'static str),
    Unknown(&'static str),
}

/// A guess, and the system whose importer made it.
type Verdict = (Option<System>, Guess);

const OURS: Guess = Guess::Unreadable("HotMem's own data: use hotmem hydrate");
const ZIP: &[u8] = b"PK\x03\x04";

/// The error for a path that `system` does not read.
pub(crate) fn mismatch(path: &Path, system: System) -> Error {
    let message = match identify(path) {
        (Some(other), Guess::Source(what)) if other != system => format!("it looks like {what}: use --from {other}"),
        (_, Guess::Source(what)) => format!("it looks like {what}, but not like the part that is wanted here"),
        (_, Guess::Unreadable(what)) => format!("it looks like {what}"),
        (_, Guess::Unknown(what)) => format!("it is {what}"),
    };
    Error::refuse(Reason::WrongSource, path, format!("--from {system} cannot read this; {message}"))
}

/// Whether the path is plainly something that `system` does not read.
pub(super) fn is_other(path: &Path, system: System) -> bool {
    match identify(path) {
        (other, Guess::Source(_)) => other != Some(system),
        (_, guess) => matches!(guess, Guess::Unreadable(_)),
    }
}

pub(super) fn may_be_text(path: &Path) -> bool {
    path.is_file() && !is_database(path) && !tree::is_gzip(path) && !tree::is_archive(path) && head(path, 4) != ZIP
}

fn ask_importers(sample: Sample<'_>) -> Option<Verdict> {
    System::ALL.iter().rev().find_map(|&system| Some((Some(system), system.recognise(sample)?)))
}

fn identify(path: &Path) -> Verdict {
    let control = &Control::default();
    if let Some(verdict) = ask_importers(Sample::Path(path)) {
        return verdict;
    } else if head(path, 4) == ZIP {
        return (None, Guess::Unreadable("a zip archive: unpack it, and name what is inside"));
    }
    match Database::open(path, control) {
        Ok(Some(database)) if database.has("memories", &["identifier", "fact_text"]).unwrap_or(false) => {
            return (None, OURS);
        }
        Ok(Some(database)) => {
            return ask_importers(Sample::Database(&database))
                .unwrap_or((None, Guess::Unknown("a SQLite database of some other program")));
        }
        Err(_) => return (None, Guess::Unknown("a damaged SQLite database")),
        Ok(None) => {}
    }
    let wanted = Wanted {
        file: |name| [MANIFEST, PAYLOAD, PAYLOAD_GZ].contains(&name) || markdown::is_note(name),
        folder: |name| !name.starts_with('.'),
    };
    match Tree::open(path, wanted, control) {
        Ok(Some(tree)) => identify_tree(&tree),
        Err(_) => (None, Guess::Unknown("a folder or archive that cannot be read")),
        Ok(None) if tree::is_gzip(path) => {
            (None, Guess::Unreadable("a gzip file: unpack it, or use hotmem hydrate for a snapshot"))
        }
        Ok(None) => identify_text(path),
    }
}

fn identify_tree(tree: &Tree) -> Verdict {
    if tree.has(MANIFEST)
        && let Ok(manifest) = tree.text(MANIFEST)
    {
        if let Some(verdict) = ask_importers(Sample::Manifest(&manifest)) {
            return verdict;
        } else if tree.has(PAYLOAD) || tree.has(PAYLOAD_GZ) {
            return (None, OURS);
        }
    }
    let unknown = Guess::Unknown("a folder without files of any system that hotmem knows");
    ask_importers(Sample::Tree(tree)).unwrap_or((None, unknown))
}

fn identify_text(path: &Path) -> Verdict {
    let read = |real| files::read_text(real, limits::DOCUMENT_BYTES, Reason::WrongSource).ok();
    let real = platform::real_path(path).ok();
    let Some(text) = real.as_deref().and_then(read) else { return (None, Guess::Unknown("no UTF-8 text file")) };
    if let Some(verdict) = ask_importers(Sample::Text(path)) {
        return verdict;
    }
    let Some((_, Ok(first))) = values::checked(&text).next() else {
        return (None, Guess::Unknown(if text.trim().is_empty() { "empty" } else { "text, but not JSON" }));
    };
    let unwrapped = json::string(first);
    let first = unwrapped.as_deref().unwrap_or(first);
    let item = Object::first_of(first);
    let others: [(&[&str], Guess); 3] = [
        (&["fact_text", "logical_id", "snapshot_id"], OURS),
        (&["chat_messages", "mapping"], Guess::Unreadable("chat transcripts, which are not memories")),
        (
            &["conversations_memory", "data_files"],
            Guess::Unreadable("a Claude.ai data export, which hotmem does not read"),
        ),
    ];
    let other = others.into_iter().find(|(keys, _)| keys.iter().any(|key| item.has(key))).map(|(_, guess)| guess);
    ask_importers(Sample::Json(first)).unwrap_or((None, other.unwrap_or(Guess::Unknown("JSON of some other program"))))
}
