//! `tombstones.jsonl`: the listed file in which a snapshot carries what its store has forgotten.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use sha2::{Digest as _, Sha256};

use super::ContainerWriter;
use super::manifest::FileEntry;
use super::record::tombstone::Tombstone;
use crate::io::{Digest, Span};
use crate::{At, Control, Finding, Reason, Result, limits};

pub(crate) const FILE: &str = "tombstones.jsonl";

pub(crate) fn write(container: &ContainerWriter, tombstones: &[Tombstone]) -> Result<FileEntry> {
    let mut file = container.create()?;
    for batch in tombstones.chunks(4096) {
        let lines = String::from_iter(batch.iter().map(|tombstone| format!("{}\n", serde_json::json!(tombstone))));
        file.write(lines.as_bytes())?;
    }
    file.finish(FILE)
}

/// The tombstones and the digest of the bytes that they were read from, or the first line that is none.
pub(crate) fn read(file: Span, path: &Path, control: &Control) -> Result<Result<(Vec<Tombstone>, Digest), Finding>> {
    let (mut file, mut hasher, mut line) = (BufReader::new(file), Sha256::new(), Vec::new());
    let mut tombstones = Vec::new();
    while file.by_ref().take(limits::TOMBSTONE_BYTES).read_until(b'\n', &mut line).at(path)? > 0 {
        hasher.update(&line);
        // serde would also take an array for a struct.
        let tombstone = serde_json::from_slice(&line).ok().filter(|_| line.trim_ascii_start().starts_with(b"{"));
        let Some(tombstone) = tombstone else {
            let message = "the line is not an object with id, identity and namespace, each of 32 hex digits";
            let number = tombstones.len() as u64 + 1;
            return Ok(Err(Finding::new(Reason::MalformedTombstone, message).in_file(path).at_line(number)));
        };
        tombstones.push(tombstone);
        line.clear();
        control.check()?;
    }
    Ok(Ok((tombstones, hasher.into())))
}
