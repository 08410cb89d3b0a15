//! OpenCode's sessions before version 1.2: `session/PROJECT/ID.json`, with a file for each message and each part.

use std::fs;
use std::path::{Path, PathBuf};

use super::{ID_PREFIX, Listed, message_record};
use crate::agents::Stamp;
use crate::agents::discovery::children;
use crate::agents::node::Node;
use crate::agents::transcript::Sink;
use crate::io::{files, folder_of};
use crate::{Error, Reason, Result, limits};

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let files = children(folder).into_iter().filter(|(_, kind)| kind.is_file()).map(|(path, _)| path);
    files.filter(|path| files::has_extension(path, &["json"])).collect()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_bytes(path, limits::LINE_BYTES)
}

/// The file of each session.
pub(super) fn files(home: &Path) -> impl Iterator<Item = PathBuf> {
    children(&home.join("storage/session")).into_iter().flat_map(|(project, _)| json_files(&project))
}

pub(super) fn siblings(session: &Path) -> Vec<PathBuf> {
    json_files(folder_of(session))
}

pub(super) fn listed(path: PathBuf) -> Option<Listed> {
    let directory = Node::parse(str::from_utf8(&read(&path).ok()?).ok()?)["directory"].owned()?;
    Some(Listed { path, directory })
}

/// The folder that holds the tree of a session's file.
fn storage(session: &Path) -> Option<PathBuf> {
    let own = std::path::absolute(session).ok()?;
    Some(own.ancestors().nth(2).filter(|folder| folder.ends_with("session"))?.parent()?.to_owned())
}

/// The messages of a session's file, or the parts of a message's. Only the names of files lead to them.
fn files_below(storage: &Path, kind: &str, owner: &Path) -> Vec<PathBuf> {
    json_files(&storage.join(kind).join(owner.file_stem().unwrap_or_default()))
}

pub(super) fn stamp(session: &Path) -> Option<Stamp> {
    session.file_name()?.to_str().filter(|name| name.starts_with(ID_PREFIX))?;
    let (storage, own) = (storage(session)?, fs::metadata(session).ok()?);
    let messages = files_below(&storage, "message", session);
    let parts = messages.iter().flat_map(|message| files_below(&storage, "part", message));
    let (mut bytes, mut written) = (own.len(), own.modified().ok()?);
    for file in parts.chain(messages.clone()).flat_map(fs::metadata) {
        (bytes, written) = (bytes + file.len(), written.max(file.modified().ok()?));
    }
    Some((bytes, written))
}

pub(super) fn records(session: &Path, sink: Sink<'_>) -> Result<()> {
    let apart = || {
        Error::refuse(Reason::InvalidSource, session, "its messages are in OpenCode's storage folder, and it is not")
    };
    let storage = storage(session).ok_or_else(apart)?;
    let mut messages = Vec::new();
    for file in files_below(&storage, "message", session) {
        let created = Node::parse(&String::from_utf8_lossy(&read(&file)?))["time"]["created"].integer();
        messages.push((created, file));
    }
    messages.sort();
    let header = [br#"{"info":"#, &*read(session)?, br#","messages":[]}"#].concat();
    let mut wants_more = sink(&header)?;
    for (_, file) in messages {
        if !wants_more {
            break;
        }
        let parts = files_below(&storage, "part", &file).iter().map(|part| read(part)).collect::<Result<Vec<_>>>()?;
        wants_more = sink(&message_record("", &read(&file)?, &parts))?;
    }
    Ok(())
}
