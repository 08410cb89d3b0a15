//! The files of a package while it is written, into a folder or one tar archive.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use super::archive::BLOCK;
use crate::format::MANIFEST;
use crate::format::manifest::FileEntry;
use crate::format::snapshot_v2::ATTACHMENTS;
use crate::io::publish::WritebackFile;
use crate::io::{Digest, Staging, files};
use crate::sealing::SIGNATURE;
use crate::sealing::signing::SigningKey;
use crate::{At, Result, platform};

/// A package that is being written. Its clones are handles on the same one.
#[derive(Clone)]
pub(crate) struct ContainerWriter(Arc<Shared>);

struct Shared {
    /// What to call it in a message.
    shown: PathBuf,
    body: Body,
    key: Option<SigningKey>,
    parts: AtomicU64,
}

enum Body {
    /// No package, but one bare file at this path.
    File(PathBuf),
    Folder(PathBuf),
    Archive(Mutex<Archive>),
}

/// A file's size comes before its bytes, so each header is filled in afterwards.
pub(super) struct Archive {
    pub(super) file: File,
    /// Whether `file` is the output itself, and not a temporary file that is compressed, encrypted or sent later.
    is_output: bool,
    /// Where the next header goes.
    end: u64,
    /// Whether a part is being written at the end. Any other is written aside, and waits.
    is_busy: bool,
    waiting: Vec<(String, File)>,
    pub(super) has_attachments: bool,
}

impl ContainerWriter {
    fn new(shown: &Path, body: Body, key: Option<SigningKey>) -> Self {
        Self(Arc::new(Shared { shown: shown.to_owned(), body, key, parts: AtomicU64::new(0) }))
    }

    /// One JSONL file as the output of `staging`. Nothing lists it, so it is not hashed.
    pub(crate) fn file(staging: &Staging) -> Self {
        Self::new(staging.target(), Body::File(staging.output()), None)
    }

    /// An unsigned package in the new folder `path`.
    pub(crate) fn folder(path: &Path) -> Result<Self> {
        Self::signed_folder(path, path, None)
    }

    pub(super) fn signed_folder(path: &Path, shown: &Path, key: Option<SigningKey>) -> Result<Self> {
        fs::create_dir(path).at(shown).map(|()| Self::new(shown, Body::Folder(path.to_owned()), key))
    }

    pub(super) fn archive(file: File, is_output: bool, shown: &Path, key: Option<SigningKey>) -> Self {
        let archive = Archive { file, is_output, end: 0, is_busy: false, waiting: Vec::new(), has_attachments: false };
        Self::new(shown, Body::Archive(Mutex::new(archive)), key)
    }

    pub(crate) fn shown(&self) -> &Path {
        &self.0.shown
    }

    pub(crate) fn is_signed(&self) -> bool {
        self.0.key.is_some()
    }

    /// How many bytes an archive has so far. Anything else has 0.
    pub(crate) fn archive_size(&self) -> u64 {
        if let Body::Archive(archive) = &self.0.body { archive.lock().end } else { 0 }
    }

    /// Starts a file. It gets its name when it is finished.
    pub(crate) fn create(&self) -> Result<Part> {
        let (file, place) = match &self.0.body {
            Body::File(path) => (File::create(path), Place::Bare),
            Body::Folder(folder) => {
                let path = folder.join(format!(".part-{}", self.0.parts.fetch_add(1, Ordering::Relaxed)));
                (File::create(&path), Place::Folder(path))
            }
            Body::Archive(archive) => match &mut *archive.lock() {
                Archive { is_busy: true, .. } => (Ok(files::nameless()?.0), Place::Aside),
                archive => (archive.start(), Place::Archive { is_output: archive.is_output }),
            },
        };
        let is_kept = !matches!(place, Place::Aside | Place::Archive { is_output: false });
        let output = file.and_then(|file| WritebackFile::new(file, is_kept)).at(self.shown())?;
        Ok(Part { container: self.clone(), output, place, size: 0, hasher: Sha256::new() })
    }

    /// Adds a whole small file.
    pub(crate) fn put(&self, name: &str, bytes: &[u8]) -> Result<FileEntry> {
        let mut part = self.create()?;
        part.write(bytes)?;
        part.finish(name)
    }

    /// Adds the manifest, and its signature if there is a key.
    pub(crate) fn put_manifest(&self, bytes: &[u8]) -> Result<()> {
        self.put(MANIFEST, bytes)?;
        if let Some(key) = &self.0.key {
            self.put(SIGNATURE, key.sign(bytes)?.as_bytes())?;
        }
        Ok(())
    }

    /// Ends the archive, if this is one, and hands it to `send` from its start.
    pub(super) fn close(&self, send: impl FnOnce(&Archive) -> Result<()>) -> Result<()> {
        let Body::Archive(archive) = &self.0.body else { return Ok(()) };
        let archive = &mut *archive.lock();
        archive.close().at(self.shown())?;
        send(archive)
    }
}

impl Archive {
    /// A handle at the place for the next member's bytes.
    fn start(&mut self) -> io::Result<File> {
        self.file.seek(SeekFrom::Start(self.end + BLOCK))?;
        let handle = self.file.try_clone()?;
        self.is_busy = true;
        Ok(handle)
    }

    /// Pads the bytes that were just written, and puts their header before them.
    fn end_member(&mut self, name: &str, size: u64) -> io::Result<()> {
        let mut header = tar::Header::new_ustar();
        header.set_path(name)?;
        header.set_size(size);
        // Whoever unpacks it may have other users than its source had.
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        header.set_entry_type(tar::EntryType::Regular);
        header.set_cksum();
        let padded = size.next_multiple_of(BLOCK);
        self.file.write_all(&[0; BLOCK as usize][..(padded - size) as usize])?;
        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.write_all(header.as_bytes())?;
        self.end += BLOCK + padded;
        self.has_attachments |= Path::new(name).starts_with(ATTACHMENTS);
        Ok(())
    }

    fn append_waiting(&mut self) -> io::Result<()> {
        for (name, mut file) in std::mem::take(&mut self.waiting) {
            file.rewind()?;
            self.file.seek(SeekFrom::Start(self.end + BLOCK))?;
            let size = io::copy(&mut file, &mut self.file)?;
            self.end_member(&name, size)?;
        }
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.append_waiting()?;
        // A part that was dropped may have left bytes past the end.
        self.file.set_len(self.end)?;
        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.write_all(&[0; 2 * BLOCK as usize])?;
        self.file.rewind()
    }
}

/// One file of a package, which is counted and hashed as it grows. Dropping it discards it.
pub(crate) struct Part {
    container: ContainerWriter,
    output: WritebackFile,
    place: Place,
    size: u64,
    hasher: Sha256,
}

enum Place {
    Bare,
    /// Under a temporary name.
    Folder(PathBuf),
    /// At the end of the archive.
    Archive {
        is_output: bool,
    },
    /// In a nameless file of its own.
    Aside,
    Finished,
}

impl Part {
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.output.write_all(bytes).at(self.container.shown())?;
        if !matches!(self.place, Place::Bare) {
            self.hasher.update(bytes);
        }
        self.size += bytes.len() as u64;
        Ok(())
    }

    /// The SHA-256 of what has been written.
    pub(crate) fn digest(&self) -> Digest {
        self.hasher.clone().into()
    }

    /// Makes it the package's file `name`, and returns its item in the manifest.
    pub(crate) fn finish(mut self, name: &str) -> Result<FileEntry> {
        self.keep(name).at(self.container.shown())?;
        self.place = Place::Finished;
        Ok(FileEntry { size: self.size, sha256: self.digest().to_string(), decompressed_sha256: None })
    }

    fn keep(&self, name: &str) -> io::Result<()> {
        match (&self.container.0.body, &self.place) {
            (Body::Folder(folder), Place::Folder(path)) => {
                self.output.sync()?;
                let named = folder.join(name);
                if name.contains('/') {
                    fs::create_dir_all(files::folder_of(&named))?;
                }
                platform::rename(path, &named)
            }
            (Body::Archive(archive), place) => {
                let archive = &mut *archive.lock();
                if let Place::Aside = place {
                    archive.waiting.push((name.to_owned(), self.output.file.try_clone()?));
                } else {
                    archive.end_member(name, self.size)?;
                    archive.is_busy = false;
                }
                if archive.is_busy { Ok(()) } else { archive.append_waiting() }
            }
            _ => self.output.sync(),
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        match (&self.container.0.body, &self.place) {
            // What stays is unlisted, and harmless.
            (_, Place::Folder(path)) => drop(fs::remove_file(path)),
            (Body::Archive(archive), Place::Archive { .. }) => archive.lock().is_busy = false,
            _ => {}
        }
    }
}
