//! Tells by content what a path or pipe holds, and decrypts and unpacks it.
//!
//! What cannot be read in place goes into a file without a name, which no kill can leave behind.

use std::fs::{self, File};
use std::io::{self, Cursor, IsTerminal, Read, Seek, Write};
use std::path::Path;

use parking_lot::Mutex;

use super::{Container, archive, tar_gz, zip};
use crate::format::jsonl::blocks::{Block, Blocks};
use crate::format::jsonl::gzip;
use crate::format::jsonl::loose::LooseFile;
use crate::format::{MANIFEST, PAYLOAD, PAYLOAD_GZ};
use crate::io::zip::is_zip;
use crate::io::{Append, Span, Storage, files, parallel, pipe, relay, storage};
use crate::platform::Access;
use crate::sealing::signers::Signers;
use crate::sealing::{Encrypted, PIPE, SIGNATURE, Trust, decrypt};
use crate::{At, Control, Error, Reason, Result, platform};

/// Any of these makes a package. A payload without its manifest is a damaged one, whatever else is there.
const PARTS: [&str; 3] = [MANIFEST, PAYLOAD, PAYLOAD_GZ];

pub(crate) enum Input {
    Package(Container),
    /// A folder without any part of a package.
    Folder,
    /// The same in an archive, and the name of that folder.
    Archive {
        container: Container,
        name: String,
    },
    /// A file that is no archive, as it lies on disk.
    File(LooseFile),
    /// The same, from standard input, downloaded or decrypted.
    Stream(LooseFile),
}

impl Input {
    /// With signers, only a package that one of them signed is returned.
    pub(crate) fn open(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        let signers = trust.signers.as_deref().map(Signers::read).transpose()?;
        match (Self::open_unchecked(path, trust, control).map_err(pipe::explain(control))?, signers) {
            (input, None) => Ok(input),
            (Self::Package(container), Some(signers)) => container.signed_by(&signers).map(Self::Package),
            (_, Some(_)) => {
                Err(Error::refuse(Reason::MissingSignature, path, "this is not a package, so it cannot be signed"))
            }
        }
    }

    fn open_unchecked(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        if trust.stdin && path == Path::new(PIPE) {
            if io::stdin().is_terminal() {
                return Err(Error::usage("- reads a package from a pipe, and standard input is a terminal"));
            }
            let file = LooseFile::of(platform::duplicate(io::stdin()).at(path)?, control).at(path)?;
            return open_file(file, path, true, trust, control);
        }
        if trust.buckets && storage::is_bucket(path) {
            return Self::download(path, trust, control);
        }
        files::check_local_path(path)?;
        let Some(metadata) = files::if_present(fs::metadata(path)).at(path)? else {
            return Err(Error::refuse(Reason::NotFound, path, "there is no such file or folder"));
        };
        if metadata.is_dir() {
            let is_package = PARTS.iter().any(|name| fs::symlink_metadata(path.join(name)).is_ok());
            return if is_package { Container::in_folder(path).map(Self::Package) } else { Ok(Self::Folder) };
        }
        if let Some(folder) = package_folder_of(path) {
            return Container::in_folder(folder).map(Self::Package);
        }
        Self::of_file(File::open(path).at(path)?, path, trust, control)
    }

    /// For the file at `path`, or a download of it. It checks no signature.
    pub(crate) fn of_file(file: File, path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        open_file(LooseFile::of(file, control).at(path)?, path, false, trust, control)
    }

    /// An object, or the folder of a package that was copied into a bucket.
    fn download(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        let (storage, name) = Storage::holding(path)?;
        if let Some(file) = storage.open(&name, control)? {
            return Self::of_file(file, path, trust, control);
        }
        let folder = Storage::at(path)?;
        let objects = folder.list(control)?;
        if !objects.iter().any(|object| object.name == MANIFEST) {
            return Err(Error::refuse(Reason::NotFound, path, "the bucket has no such object"));
        }
        let (mut all, temporary) = files::nameless()?;
        let mut ranges = Vec::new();
        for object in objects {
            let Some(mut file) = folder.open(&object.name, control)? else { continue };
            let start = all.stream_position().at(&temporary)?;
            ranges.push((object.name, start, io::copy(&mut file, &mut all).at(&temporary)?));
        }
        let all = Span::of(all).at(&temporary)?;
        let members = ranges.into_iter().map(|(name, start, size)| (name, all.part(start, size))).collect();
        Container::without_manifest(path, Some((members, Access::OWNER_ONLY))).with_manifest().map(Self::Package)
    }
}

fn open_file(mut file: LooseFile, path: &Path, is_pipe: bool, trust: &Trust, control: &Control) -> Result<Input> {
    let is_named = |ending: &str| path.to_string_lossy().to_lowercase().ends_with(ending);
    let is_encrypted = decrypt::is_encrypted(&file.head);
    if is_encrypted {
        let encrypted = Encrypted::open(Cursor::new(file.head).chain(file.rest), path)?;
        file = LooseFile::of(spool(|write| encrypted.decrypt(trust, write, control))?, control).at(path)?;
    } else if is_named(".age") && !archive::is_archive(&file.head) {
        return Err(Error::refuse(Reason::CorruptEncryption, path, "the file does not start with an age header"));
    }
    if is_pipe && file.head.is_empty() {
        return Err(Error::refuse(Reason::CorruptArchive, path, "nothing came through the pipe"));
    }
    let foreign = archive::FOREIGN.iter().find(|(_, magic)| file.head.starts_with(magic));
    if let Some((ending, _)) = foreign
        && !archive::is_archive(&file.head)
    {
        let message = format!("this is packed as {ending}, and only .tar, .tar.gz and .zip are read: unpack it first");
        return Err(Error::refuse(Reason::UnsupportedFormat, path, message));
    }
    let is_private = is_pipe || is_encrypted || storage::is_bucket(path);
    let is_gzip = file.head.starts_with(&gzip::MAGIC);
    let start = if is_gzip { unpacked_start(&mut file).at(path)? } else { file.head.clone() };
    // An archive that is cut or damaged at its start must not pass as JSONL with invalid lines.
    let expects_archive = is_pipe || [".tar", ".tar.gz", ".tgz", ".tar.age"].into_iter().any(is_named);
    let is_records = encoding_rs::UTF_8.decode(&start).0.trim_start().starts_with(['{', '[']);
    let is_damaged_archive = expects_archive && !is_records && !start.starts_with(b"SQLite format");
    let is_zip = is_zip(&file.head) && !archive::is_archive(&file.head);
    if !archive::is_archive(&start) && !is_damaged_archive && !is_zip {
        return Ok(if is_private { Input::Stream(file) } else { Input::File(file) });
    }
    let archive = if !is_gzip && !is_pipe && file.rest.is_regular {
        file.rest.file
    } else {
        let has_pieces = tar_gz::has_pieces(&file.head);
        let bytes = Cursor::new(file.head).chain(file.rest);
        if has_pieces {
            spool(|write| tar_gz::unpack(bytes, path, write, control))?
        } else if is_gzip {
            spool(|write| unpack(Blocks::new(path, Box::new(bytes), true, false), write, control))?
        } else {
            spool(|write| relay::copy(bytes, path, write, control))?
        }
    };
    let access = if is_private { Access::OWNER_ONLY } else { Access::to(path).at(path)? };
    let index = if is_zip { zip::index } else { archive::index };
    let archive::Files { top, members } = index(archive, path, control)?;
    let is_package = PARTS.iter().any(|name| members.contains_key(*name));
    let container = Container::without_manifest(path, Some((members, access)));
    if is_package {
        return container.with_manifest().map(Input::Package);
    }
    Ok(Input::Archive { container, name: archive::folder_name(&top, path) })
}

/// The first block of what a gzip file holds, or as much of it as unpacks.
fn unpacked_start(file: &mut LooseFile) -> io::Result<Vec<u8>> {
    Read::by_ref(&mut file.rest).take(64 << 10).read_to_end(&mut file.head)?;
    let mut start = Vec::new();
    // Whoever reads the whole file reports its damage.
    let _ = flate2::read::MultiGzDecoder::new(file.head.as_slice()).take(archive::BLOCK).read_to_end(&mut start);
    Ok(start)
}

/// A nameless file of what `fill` writes.
pub(crate) fn spool(fill: impl FnOnce(Append<'_>) -> Result<()>) -> Result<File> {
    let (mut file, folder) = files::nameless()?;
    fill(&mut |bytes| file.write_all(bytes).at(&folder))?;
    file.rewind().at(&folder).map(|()| file)
}

fn unpack(mut blocks: Blocks<'_>, write: Append<'_>, control: &Control) -> Result<()> {
    let (path, write) = (blocks.path(), Mutex::new(write));
    let fetch = |block: &mut Block| blocks.read(block);
    parallel::run(parallel::threads(), fetch, |block, ticket| {
        let text = block.text(path)?;
        ticket.take_turn()?;
        write.lock()(text).and_then(|()| control.check())
    })
}

/// The package that `file` is a part of. Naming a part means the whole package, with its checks.
pub(crate) fn package_folder_of(file: &Path) -> Option<&Path> {
    #[derive(serde::Deserialize)]
    struct Keys {
        mount_path: Option<serde::de::IgnoredAny>,
        files: Option<serde::de::IgnoredAny>,
    }
    let (folder, manifest) = (files::folder_of(file), file.with_file_name(MANIFEST));
    if ![MANIFEST, PAYLOAD, PAYLOAD_GZ, SIGNATURE].iter().any(|part| file.ends_with(part)) || !manifest.exists() {
        return None;
    }
    let keys = files::read_text(&manifest, 1 << 16, Reason::MalformedManifest).map(|text| serde_json::from_str(&text));
    // A mount has a manifest too, which lists no files.
    let is_mount = matches!(keys, Ok(Ok(Keys { mount_path: Some(_), files: None })));
    (!is_mount).then_some(folder)
}
