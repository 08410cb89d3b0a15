//! The restored bytes of file-backed memories.
//!
//! A row keeps the `source_uri` that it came with. Its bytes lie in `STORE.attachments/` under
//! their SHA-256, and the table `memory_attachments` says which range they are.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};

use super::Store;
use super::load::loader::{LoadOptions, OnConflict};
use crate::format::{Attachment, Field, FileReference};
use crate::io::{Digest, Staging, files, with_suffix};
use crate::platform::Access;
use crate::{At, Control, Error, Reason, Result, platform};

pub(crate) const TABLE: &str = "memory_attachments";
const CREATE: &str = "CREATE TABLE IF NOT EXISTS memory_attachments (
    memory_id TEXT PRIMARY KEY,
    source_uri TEXT NOT NULL,
    byte_offset INTEGER NOT NULL,
    byte_length INTEGER NOT NULL,
    sha256 TEXT NOT NULL
)";
/// The row that a record became: the one with its identity, or else with its id.
const FIND_ROW: &str = "SELECT id FROM (
        SELECT * FROM memories WHERE namespace = ?2 AND content_hash = ?3 AND identifier = ?4 AND content_hash != ''
        UNION ALL SELECT * FROM memories WHERE id = ?1 AND namespace = ?2 AND identifier = ?4 AND source_checksum = ?8
    ) WHERE source_uri = ?5 AND coalesce(byte_offset, 0) = ?6 AND byte_length = ?7";
/// Bytes that a row already has stay, unless the row has come to name another range.
const LINK: &str = "INSERT INTO memory_attachments VALUES (?1, ?2, ?3, ?4, ?5)
    ON CONFLICT DO UPDATE SET (source_uri, byte_offset, byte_length, sha256) = (?2, ?3, ?4, ?5)
    WHERE ?6 OR sha256 = ?5 OR (source_uri, byte_offset, byte_length) != (?2, ?3, ?4)";

/// The folder of a store's attachments.
pub(crate) fn folder(store: &Path) -> PathBuf {
    with_suffix(store, ".attachments")
}

/// Files that were put in place ahead of the commit that names them. Dropping removes them.
#[derive(Default)]
pub(crate) struct Restored {
    pub(crate) count: u64,
    created: Vec<PathBuf>,
}

impl Restored {
    pub(super) fn keep_if(mut self, committed: bool) {
        if committed {
            self.created.clear();
        }
    }
}

impl Drop for Restored {
    fn drop(&mut self) {
        for path in self.created.iter().rev() {
            // A file that stays is unused, and harmless.
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}

/// Links each attachment to its row, if the store has that row, and copies its bytes.
pub(crate) fn restore(
    connection: &Connection,
    staging: &Staging,
    attachments: &[Attachment],
    options: &LoadOptions,
    control: &Control,
) -> Result<Restored> {
    let (store, mut restored) = (staging.target(), Restored::default());
    for attachment in attachments {
        if link(connection, attachment, options.on_conflict == OnConflict::Replace).at(store)? {
            restored.count += 1;
            if !options.dry_run {
                copy(attachment, staging, options.access, &mut restored.created, control)?;
            }
        }
    }
    if !restored.created.is_empty() {
        platform::sync_dir(&folder(store)).and_then(|()| platform::sync_dir(files::folder_of(store))).at(store)?;
    }
    Ok(restored)
}

fn link(connection: &Connection, attachment: &Attachment, replace: bool) -> rusqlite::Result<bool> {
    let FileReference { id, namespace, identifier, content_hash, uri, offset, length, checksum, .. } =
        &attachment.reference;
    let mut find = connection.prepare_cached(FIND_ROW)?;
    let rows = find
        .query_map(params![id, namespace, content_hash, identifier, uri, offset, length, checksum], |row| row.get(0))?;
    let mut linked = false;
    for id in rows.collect::<rusqlite::Result<Vec<String>>>()? {
        connection.prepare_cached(CREATE)?.execute([])?;
        linked |= connection.prepare_cached(LINK)?.execute(params![
            id,
            uri,
            offset,
            length,
            attachment.digest.to_string(),
            replace
        ])? > 0;
    }
    Ok(linked)
}

/// Hashes the bytes again as it copies them, since they may have changed after verification.
fn copy(
    attachment: &Attachment,
    staging: &Staging,
    access: Access,
    created: &mut Vec<PathBuf>,
    control: &Control,
) -> Result<()> {
    let folder = folder(staging.target());
    let destination = folder.join(attachment.digest.to_string());
    if (Attachment { path: destination.clone(), member: None, ..attachment.clone() }).is_intact(control) {
        return Ok(());
    }
    let (source, scratch) = (&attachment.path, staging.scratch("attachment"));
    let mut file = File::create(&scratch).at(&folder)?;
    let digest =
        files::copy_hashing(attachment.open().at(source)?, source, |bytes| file.write_all(bytes).at(&folder), control)?;
    if digest != attachment.digest {
        return Err(Error::refuse(Reason::DigestMismatch, source, "the attachment no longer matches its SHA-256"));
    }
    let access = if attachment.member.is_some() { access } else { access.and(Access::to(source).at(source)?) };
    let access = fs::metadata(staging.target()).map_or(access, |store| access.and(Access::of(&store)));
    let mut move_in = || {
        platform::sync(&file)?;
        access.restrict(&scratch)?;
        if !folder.exists() {
            fs::create_dir(&folder)?;
            created.push(folder.clone());
            access.restrict(&folder)?;
        }
        created.extend(Some(destination.clone()).filter(|path| !path.exists()));
        platform::rename(&scratch, &destination)
    };
    move_in().at(&folder)
}

impl Store {
    /// The attachments of the store's rows. Their files may be gone.
    pub(crate) fn attachments(&self) -> Result<Vec<Attachment>> {
        self.attachments_where(&format!("JOIN {TABLE}"), "", [])
    }

    /// The same by a scan of both tables, which trusts no index.
    pub(super) fn attachments_without_indexes(&self) -> Result<Vec<Attachment>> {
        self.attachments_where(&format!("NOT INDEXED CROSS JOIN (SELECT * FROM {TABLE} NOT INDEXED LIMIT -1)"), "", [])
    }

    pub(crate) fn attachment_of(&self, id: &str) -> Result<Option<Attachment>> {
        Ok(self.attachments_where(&format!("JOIN {TABLE}"), "WHERE a.memory_id = ?1", [id])?.pop())
    }

    fn attachments_where(&self, join: &str, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Attachment>> {
        if self.shape.object(TABLE).is_none() {
            return Ok(Vec::new());
        }
        let folder = folder(&platform::real_path(&self.path).at(&self.path)?);
        let same_range = "(a.source_uri, a.byte_offset, a.byte_length) = (memories.source_uri, coalesce(memories.byte_offset, 0), memories.byte_length)";
        let sql = self.shape.select_with(
            "a.sha256",
            &format!("{join} AS a ON a.memory_id = {} AND {same_range} {condition}", self.shape.sql(Field::Id)),
        );
        let read = |row: &rusqlite::Row<'_>| {
            let digest = Digest::from_hex(&row.get::<_, String>("sha256")?);
            let reference = self.shape.record(row).ok().and_then(|record| FileReference::of(&record));
            Ok(reference.zip(digest).map(|(reference, digest)| Attachment {
                reference,
                path: folder.join(digest.to_string()),
                digest,
                member: None,
            }))
        };
        let mut query = self.connection.prepare_cached(&sql).at(&self.path)?;
        query.query_map(params, read).and_then(|rows| rows.filter_map(Result::transpose).collect()).at(&self.path)
    }
}
