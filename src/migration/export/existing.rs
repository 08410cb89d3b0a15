//! What an export may replace. Its target may well be the live memory of another program.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::folder::{RECEIPT, Receipt};
use crate::io::{Digest, files};
use crate::migration::read::{Tree, Wanted};
use crate::migration::systems::table;
use crate::migration::{ExportFormat, ImportOptions, Item, Source, System};
use crate::{At, Control, Error, Reason, Result, limits};

/// Fails unless `target` is absent, empty, or of `format` and nothing else. With `new`, which is to
/// take its place, it must also hold nothing that would be lost.
pub(super) fn check(target: &Path, format: ExportFormat, new: Option<&Path>, control: &Control) -> Result<()> {
    let metadata = match fs::metadata(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        metadata => metadata.at(target)?,
    };
    let objection = match format {
        ExportFormat::Markdown | ExportFormat::Okf if !metadata.is_dir() => {
            Some("it is a file, and this output is a folder".into())
        }
        ExportFormat::Markdown | ExportFormat::Okf => check_folder(target, format, new.is_some(), control)?,
        _ if !metadata.is_file() => Some("it is not a plain file".into()),
        _ if metadata.len() == 0 => None,
        ExportFormat::McpMemory => check_file(target, System::McpMemory, new, control)?,
        ExportFormat::Mem0 => check_file(target, System::Mem0, new, control)?,
        ExportFormat::Csv => check_table(target, new, control)?,
    };
    objection.map_or(Ok(()), |why| {
        Err(Error::refuse(Reason::OutputOccupied, target, format!("not replaced, because {why}")))
    })
}

fn check_folder(target: &Path, format: ExportFormat, keep_edits: bool, control: &Control) -> Result<Option<String>> {
    if std::env::current_dir().is_ok_and(|here| here == target) {
        return Ok(Some("it is the current folder; name a folder inside it".into()));
    }
    let receipt = files::read_text(&target.join(RECEIPT), limits::DOCUMENT_BYTES, Reason::OutputOccupied).ok();
    let receipt = receipt
        .and_then(|text| serde_json::from_str::<Receipt>(&text).ok())
        .filter(|receipt| receipt.format == format.name());
    let foreign =
        |name: &dyn std::fmt::Display| Ok(Some(format!("it holds {name}, which is not part of an export to {format}")));
    let Some(receipt) = receipt else {
        let mut names =
            fs::read_dir(target).at(target)?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
        return names.find(|name| !files::is_desktop_metadata(name)).map_or(Ok(None), |name| foreign(&name));
    };
    let Some(tree) = Tree::open(target, Wanted { file: |_| true, folder: |_| true }, control)? else { return Ok(None) };
    if let Some((path, _)) = tree.others.first() {
        return foreign(&path.display());
    }
    for name in tree.names() {
        let name = &name?;
        match receipt.files.get(name) {
            None => return foreign(&name),
            Some(digest) if keep_edits && !Digest::of(tree.bytes(name)?).is(digest) => {
                let why = format!("{name} was edited since it was exported. Import it first, or pass --overwrite");
                return Ok(Some(why));
            }
            Some(_) => {}
        }
    }
    Ok(None)
}

/// Any table can be imported, and may hold columns or edits that no export has.
fn check_table(target: &Path, new: Option<&Path>, control: &Control) -> Result<Option<String>> {
    let header = table::write::header();
    let is_as_exported = files::read_start(target, header.len() as u64).at(target)? == header.as_bytes();
    if new.is_some() && !is_as_exported {
        return Ok(Some("another program has saved this table. Import it first, or pass --overwrite".into()));
    }
    check_file(target, System::Csv, new, control)
}

fn check_file(target: &Path, system: System, new: Option<&Path>, control: &Control) -> Result<Option<String>> {
    let old = match memories(target, system, control) {
        Err(Error::Refused { .. }) => return Ok(Some(format!("it does not read as an export to {system}"))),
        old => old?,
    };
    let Some(new) = new else { return Ok(None) };
    if old.is_empty() {
        // With no memory in it, nothing shows that the file is not another program's.
        let text = files::read_text(target, limits::DOCUMENT_BYTES, Reason::OutputOccupied)?;
        let is_ours = system == System::Csv
            || ["", r#"{"results":[],"count":0}"#].contains(&String::from_iter(text.split_whitespace()).as_str());
        return Ok((!is_ours).then(|| "it holds no memories, and no export wrote it. Pass --overwrite".into()));
    }
    let lost = old.difference(&memories(new, system, control)?).count();
    Ok((lost > 0)
        .then(|| format!("it holds {lost} memories that this export does not. Import it first, or pass --overwrite")))
}

/// A hash of the identifier and text of each memory in a file, which must hold nothing else.
fn memories(path: &Path, system: System, control: &Control) -> Result<HashSet<u128>> {
    if crate::migration::read::sqlite::is_database(path) {
        return Err(Error::refuse(Reason::OutputOccupied, path, "it is a database"));
    }
    let mut hashes = HashSet::new();
    Source::locate(system, path, &ImportOptions::default(), control)?.read(control, &mut |item| match item {
        Item::Memory(draft, ..) => {
            hashes.insert(xxh3_128_with_seed(draft.text.as_bytes(), xxh3_64(draft.identifier.as_bytes())));
            Ok(())
        }
        Item::Invalid(finding) | Item::LeftOut(finding) => Err(finding.into()),
        _ => Ok(()),
    })?;
    Ok(hashes)
}
