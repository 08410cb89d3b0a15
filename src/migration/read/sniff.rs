//! Says what a path looks like, for the user who named the wrong one.

use std::path::Path;

use super::sqlite::{head, is_database};
use super::{Database, Object, SourceFile, Tree, Wanted, tree};
use crate::format::{MANIFEST, PAYLOAD, PAYLOAD_GZ, json};
use crate::io::files;
use crate::migration::System;
use crate::migration::systems::markdown;
use crate::{Control, Error, Reason};

/// What an importer is shown of a path, in this order, until one recognises it.
#[derive(Clone, Copy)]
pub(crate) enum Sample<'a> {
    /// Any path, unopened.
    Path(&'a Path),
    Database(&'a Database),
    /// The `manifest.json` of a folder or archive.
    Manifest(&'a str),
    /// The Markdown files of a folder or archive.
    Tree(&'a Tree),
    /// A file of text.
    Text(&'a Path),
    /// The outline of the first JSON value of such a file.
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

/// Rewords the error of a command that reads hotmem's own formats, if `path` is something that an importer reads.
pub fn point_to_importer(error: Error, path: impl AsRef<Path>) -> Error {
    use Reason::{
        InvalidRecord, MalformedJson, MalformedManifest, MalformedRecord, MissingManifest, NoValidRecords, NotAStore,
        UnsupportedFormat,
    };
    let (path, Error::Refused { first, .. }) = (path.as_ref(), &error) else { return error };
    // A fault in another file of a folder is that of a bundle or a package.
    let is_about_all = first.file.as_ref().is_some_and(|file| [path, &path.join(MANIFEST)].contains(&Path::new(file)));
    let is_about_format = matches!(
        first.reason,
        InvalidRecord
            | MalformedJson
            | MalformedManifest
            | MalformedRecord
            | MissingManifest
            | NoValidRecords
            | NotAStore
            | UnsupportedFormat
    );
    match (is_about_all && is_about_format).then(|| identify(path)) {
        Some((Some(system), Guess::Source(what))) => {
            let hint = format!("use hotmem import --from {system}");
            Error::refuse_with_hint(first.reason, path, format!("it looks like {what}"), &hint)
        }
        _ => error,
    }
}

/// Whether the path is plainly something that `system` does not read.
pub(crate) fn is_other(path: &Path, system: System) -> bool {
    match identify(path) {
        (other, Guess::Source(_)) => other != Some(system),
        (_, guess) => matches!(guess, Guess::Unreadable(_)),
    }
}

pub(crate) fn may_be_text(path: &Path) -> bool {
    path.is_file() && !is_database(path) && !tree::is_gzip(path) && !tree::is_archive(path)
}

fn ask_importers(sample: Sample<'_>) -> Option<Verdict> {
    System::ALL.iter().rev().find_map(|&system| Some((Some(system), system.recognise(sample)?)))
}

fn identify(path: &Path) -> Verdict {
    let control = &Control::default();
    if let Some(verdict) = ask_importers(Sample::Path(path)) {
        return verdict;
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
    match Tree::sample(path, wanted) {
        Ok(Some(tree)) => identify_tree(&tree),
        Err(_) => (None, Guess::Unknown("a folder or archive that cannot be read")),
        Ok(None) if tree::is_gzip(path) => {
            (None, Guess::Unreadable("a gzip file: unpack it, or use hotmem hydrate for a snapshot"))
        }
        Ok(None) => identify_text(path),
    }
}

fn identify_tree(tree: &Tree) -> Verdict {
    let manifest = tree.text(MANIFEST).ok();
    if let Some(verdict) = manifest.and_then(|manifest| ask_importers(Sample::Manifest(&manifest))) {
        return verdict;
    } else if [PAYLOAD, PAYLOAD_GZ].iter().any(|name| tree.has(name).unwrap_or(false)) {
        return (None, OURS);
    }
    let unknown = Guess::Unknown("a folder without files of any system that hotmem knows");
    ask_importers(Sample::Tree(tree)).unwrap_or((None, unknown))
}

fn identify_text(path: &Path) -> Verdict {
    let start = head(path, 4096);
    // The last character may be cut.
    let is_text = (0..4).any(|cut| files::decode(&start[..start.len().saturating_sub(cut)]).is_some());
    let Some(file) = SourceFile::at(path).ok().filter(|_| is_text && path.is_file()) else {
        return (None, Guess::Unknown("no UTF-8 text file"));
    };
    if let Some(verdict) = ask_importers(Sample::Text(path)) {
        return verdict;
    }
    let Ok(first) = file.json().and_then(|json| json.outline()) else {
        return (None, Guess::Unknown(if start.trim_ascii().is_empty() { "empty" } else { "text, but not JSON" }));
    };
    let unwrapped = json::string(&first);
    let first = unwrapped.as_deref().unwrap_or(&first);
    let is_ours = ["fact_text", "logical_id", "snapshot_id"].iter().any(|key| Object::first_of(first).has(key));
    let other = if is_ours { OURS } else { Guess::Unknown("JSON of some other program") };
    ask_importers(Sample::Json(first)).unwrap_or((None, other))
}
