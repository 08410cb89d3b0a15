//! What a machine keeps of a repository, so that it needs no key to write the next delta. It has ids and hashes, and no text.
//!
//! A store's file there holds an entry for each record of its last backup, then its [`Head`], its length, and a checksum.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use xxhash_rust::xxh3::Xxh3;

use super::keys::Pins;
use super::name::Backup;
use crate::format::Tombstone;
use crate::format::by_id::{ById, State};
use crate::format::delta::index::BaseRecord;
use crate::io::{Digest, Staging, Storage, files};
use crate::{At, Control, Error, Finding, Reason, Result, platform};

const PINS: &str = "keys.json";
const INDEX: &str = "index";

/// The last backup that this machine made of a store.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) owner: Owner,
    pub(super) backup: Backup,
    pub(super) digest: Digest,
    /// Those of the chain's files, the base first.
    pub(super) sizes: Vec<u64>,
    /// How many the chain's deltas have.
    pub(super) operations: u64,
    pub(super) record_count: u64,
    pub(super) logical_id: Digest,
    /// [`super::keys::Keys::digest`]
    pub(super) keys: Digest,
    pub(super) tombstones: Vec<Tombstone>,
    /// The digest of each reference's bytes that the chain has.
    pub(super) attached: BTreeMap<String, Digest>,
    /// An earlier backup that was found to be gone. `check` fails for it until a new base is asked for.
    pub(super) lost: Option<Backup>,
}

/// The store that a backup is of.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Owner {
    pub(super) path: String,
    /// A store that only HotMem 0.2.6 has written has none.
    pub(super) id: Option<String>,
    pub(super) origin: Option<String>,
}

/// The folder of one repository.
pub(super) struct LocalState(Option<PathBuf>);

/// The same, while no other run of this user writes to the repository.
pub(super) struct LockedState {
    pub(super) state: LocalState,
    folder: PathBuf,
    lock: Staging,
    pub(super) warning: Option<Finding>,
    _temporary: Option<TempDir>,
}

impl LocalState {
    pub(super) fn of(root: Option<&Path>, storage: &Storage) -> Self {
        Self(root.map(|root| root.join("backups").join(Digest::of(storage.identity()).short(32))))
    }

    /// A backup matters more than its size, so without a folder that can be written it gets a temporary one.
    pub(super) fn lock(self, control: &Control) -> Result<LockedState> {
        let lock = |folder: &Path| {
            fs::create_dir_all(folder).and_then(|()| platform::Access::OWNER_ONLY.restrict(folder)).at(folder)?;
            Staging::acquire(&folder.join("next"), control)
        };
        let why = match self.0.clone().map(|folder| lock(&folder).map(|lock| (folder, lock))) {
            Some(Ok((folder, lock))) => {
                return Ok(LockedState { state: self, folder, lock, warning: None, _temporary: None });
            }
            Some(Err(Error::Interrupted)) => return Err(Error::Interrupted),
            Some(Err(error)) => error.to_string(),
            None => "there is no home folder".to_owned(),
        };
        let temporary = files::private_folder()?;
        let (folder, warning) = (temporary.path().to_owned(), Some(not_kept(why)));
        Ok(LockedState { lock: lock(&folder)?, state: self, folder, warning, _temporary: Some(temporary) })
    }

    pub(super) fn pins(&self) -> Pins {
        let text = self.0.as_ref().and_then(|folder| fs::read(folder.join(PINS)).ok());
        text.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
    }

    /// Those that can be read.
    pub(super) fn heads(&self) -> Vec<Head> {
        let paths = self.0.iter().flat_map(|folder| files::entries(folder).unwrap_or_default());
        paths.filter(|path| files::has_extension(path, &[INDEX])).filter_map(|path| read_head(&path).ok()).collect()
    }

    /// The records of a head's backup, unless the file is damaged.
    pub(super) fn index(&self, head: &Head) -> Option<ById<BaseRecord>> {
        read_index(&index_path(self.0.as_ref()?, head), head).ok()
    }

    /// Makes the store's next backup a base. Its name and origin are still known.
    pub(super) fn distrust(&self, head: &Head) {
        if let Some(Ok(mut file)) =
            self.0.as_ref().map(|folder| File::options().write(true).open(index_path(folder, head)))
        {
            // Whoever may not write here makes no backups from here either.
            let _ = file.seek(SeekFrom::End(-8)).and_then(|_| file.write_all(&[0; 8]));
        }
    }
}

fn not_kept(why: impl std::fmt::Display) -> Finding {
    Finding::new(Reason::NoBackupState, format!("this machine keeps no note of the backup: {why}"))
}

fn index_path(folder: &Path, head: &Head) -> PathBuf {
    folder.join(format!("{}.{INDEX}", Digest::of(&head.owner.path).short(32)))
}

impl LockedState {
    pub(super) fn pin(&self, pins: &Pins) -> Result<()> {
        if *pins == self.state.pins() {
            return Ok(());
        }
        let (new, path) = (self.lock.scratch("keys"), self.folder.join(PINS));
        let text = serde_json::to_vec(pins).map_err(io::Error::from).at(&path)?;
        files::write_synced(&new, &text).and_then(|()| platform::rename(&new, &path)).at(&path)
    }

    pub(super) fn start_index(&self) -> Result<IndexWriter> {
        let path = self.lock.scratch(INDEX);
        Ok(IndexWriter { file: File::create(&path).at(&path)?, hasher: Xxh3::new(), path })
    }

    /// The backup is made by now, so a failure is only a warning. The checksum stands in for a sync.
    pub(super) fn keep(&self, index: IndexWriter, head: &Head) -> Option<Finding> {
        let path = index_path(&self.folder, head);
        index.finish(head).and_then(|new| platform::rename(&new, &path).at(&path)).err().map(not_kept)
    }
}

pub(super) struct IndexWriter {
    file: File,
    hasher: Xxh3,
    path: PathBuf,
}

impl IndexWriter {
    /// Adds a record's entry to what [`IndexWriter::append`] is to get.
    pub(super) fn encode(entries: &mut Vec<u8>, id: &str, columns: &str, record: &BaseRecord) {
        for length in [id.len(), columns.len()] {
            entries.extend_from_slice(&(length as u32).to_le_bytes());
        }
        entries.extend_from_slice(&record.state.fingerprint.0);
        entries.extend_from_slice(&record.state.remainder.to_le_bytes());
        entries.extend_from_slice(&record.hash.unwrap_or(0).to_le_bytes());
        entries.push(record.hash.is_some().into());
        entries.extend_from_slice(id.as_bytes());
        entries.extend_from_slice(columns.as_bytes());
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.file.write_all(bytes).at(&self.path)
    }

    fn finish(mut self, head: &Head) -> Result<PathBuf> {
        let text = serde_json::to_vec(head).map_err(io::Error::from).at(&self.path)?;
        self.append(&text)?;
        self.append(&(text.len() as u64).to_le_bytes())?;
        self.file.write_all(&self.hasher.digest().to_le_bytes()).at(&self.path).map(|()| self.path)
    }

    /// The records that it was given, for a run that keeps no state.
    pub(super) fn read_back(self, head: &Head) -> Result<ById<BaseRecord>> {
        let path = self.finish(head)?;
        read_index(&path, head).at(&path)
    }
}

fn take<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn read_head(path: &Path) -> io::Result<Head> {
    let mut file = File::open(path)?;
    let end = file.seek(SeekFrom::End(-16))?;
    let length = u64::from_le_bytes(take(&mut file)?);
    file.seek(SeekFrom::Start(end.checked_sub(length).ok_or(io::ErrorKind::InvalidData)?))?;
    let mut text = Vec::new();
    file.take(length).read_to_end(&mut text)?;
    Ok(serde_json::from_slice(&text)?)
}

fn read_index(path: &Path, head: &Head) -> io::Result<ById<BaseRecord>> {
    let (mut file, mut hasher) = (File::open(path)?, Xxh3::new());
    let checked = file.metadata()?.len().saturating_sub(8);
    io::copy(&mut BufReader::with_capacity(1 << 18, Read::by_ref(&mut file).take(checked)), &mut hasher)?;
    if u64::from_le_bytes(take(&mut file)?) != hasher.digest() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    file.rewind()?;
    let (mut file, mut index, mut text) = (BufReader::with_capacity(1 << 18, file), ById::default(), Vec::new());
    for _ in 0..head.record_count {
        let [id, columns] = [take(&mut file)?, take(&mut file)?].map(|length| u32::from_le_bytes(length) as usize);
        let state = State { fingerprint: Digest(take(&mut file)?), remainder: u64::from_le_bytes(take(&mut file)?) };
        let (hash, [has_hash]) = (u64::from_le_bytes(take(&mut file)?), take(&mut file)?);
        text.resize(id + columns, 0);
        file.read_exact(&mut text)?;
        let texts = str::from_utf8(&text).ok().and_then(|text| text.split_at_checked(id));
        let (id, columns) = texts.ok_or(io::ErrorKind::InvalidData)?;
        index.push(id, columns, BaseRecord { state, hash: (has_hash == 1).then_some(hash) });
    }
    Ok(index)
}
