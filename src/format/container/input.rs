//! Tells by content what a path or pipe holds, and takes off encryption and compression.
//!
//! What cannot be read in place goes into a file without a name, which no kill can leave behind.

use std::fs::{self, File};
use std::io::{self, Cursor, ErrorKind, IsTerminal, Read, Seek, Write};
use std::path::Path;

use parking_lot::Mutex;

use super::{Container, archive, tar_gz};
use crate::error::At;
use crate::format::jsonl::blocks::{Block, Blocks};
use crate::format::jsonl::gzip;
use crate::format::jsonl::loose::LooseFile;
use crate::format::{MANIFEST, PAYLOAD, PAYLOAD_GZ};
use crate::io::relay::{self, Append};
use crate::io::{files, parallel, pipe};
use crate::platform::{self, Access};
use crate::sealing::decrypt::{self, Encrypted};
use crate::sealing::options::{PIPE, Trust};
use crate::sealing::signers::Signers;
use crate::sealing::signing::SIGNATURE;
use crate::{Control, Error, Reason, Result};

pub(crate) enum Input {
    Package(Container),
    /// A folder without any part of a package.
    Folder,
    /// A file that is no archive, as it lies on disk.
    File(LooseFile),
    /// The same, from standard input or decrypted.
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
            return Opening { path, is_pipe: true, is_decrypted: false, control }.open(file, trust);
        }
        files::check_local_path(path)?;
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Error::refuse(Reason::NotFound, path, "there is no such file or folder"));
            }
            metadata => metadata.at(path)?,
        };
        let parts = [MANIFEST, PAYLOAD, PAYLOAD_GZ];
        if metadata.is_dir() {
            // A payload without its manifest is a damaged package, whatever else is there.
            let is_package = parts.iter().any(|name| fs::symlink_metadata(path.join(name)).is_ok());
            return if is_package { Container::in_folder(path).map(Self::Package) } else { Ok(Self::Folder) };
        }
        // Whoever names a part of a package means the package, with its checks.
        let folder = files::folder_of(path);
        if parts.iter().chain([&SIGNATURE]).any(|part| path.ends_with(part)) && has_package_manifest(folder) {
            return Container::in_folder(folder).map(Self::Package);
        }
        Opening { path, is_pipe: false, is_decrypted: false, control }
            .open(LooseFile::open(path, control).at(path)?, trust)
    }
}

struct Opening<'a> {
    path: &'a Path,
    is_pipe: bool,
    is_decrypted: bool,
    control: &'a Control,
}

impl Opening<'_> {
    fn open(mut self, mut file: LooseFile, trust: &Trust) -> Result<Input> {
        let (path, control) = (self.path, self.control);
        if decrypt::is_encrypted(&file.head) {
            let encrypted = Encrypted::open(Cursor::new(file.head).chain(file.rest), path)?;
            file = LooseFile::of(spool(|write| encrypted.decrypt(trust, write, control))?, control).at(path)?;
            self.is_decrypted = true;
        } else if self.is_named(".age") && !archive::is_archive(&file.head) {
            return Err(Error::refuse(Reason::CorruptEncryption, path, "the file does not start with an age header"));
        }
        if self.is_pipe && file.head.is_empty() {
            return Err(Error::refuse(Reason::CorruptArchive, path, "nothing came through the pipe"));
        }
        let foreign = archive::FOREIGN.iter().find(|(_, magic)| file.head.starts_with(magic));
        if let Some((ending, _)) = foreign.filter(|_| !archive::is_archive(&file.head)) {
            let message = format!("this is packed as {ending}, and only .tar and .tar.gz are read: unpack it first");
            return Err(Error::refuse(Reason::UnsupportedFormat, path, message));
        }
        let is_private = self.is_pipe || self.is_decrypted;
        let is_gzip = file.head.starts_with(&gzip::MAGIC);
        let start = if is_gzip { unpacked_start(&mut file).at(path)? } else { file.head.clone() };
        if !archive::is_archive(&start) && !self.must_be_archive(&start) {
            return Ok(if is_private { Input::Stream(file) } else { Input::File(file) });
        }
        let archive = if !is_gzip && !self.is_pipe && file.rest.is_regular {
            file.rest.file
        } else {
            let has_pieces = tar_gz::has_pieces(&file.head);
            let bytes = Cursor::new(file.head).chain(file.rest);
            spool(|write| match is_gzip {
                true if has_pieces => tar_gz::unpack(bytes, path, write, control),
                true => unpack(Blocks::new(path, Box::new(bytes), true, false), write, control),
                false => relay::copy(bytes, path, write, control),
            })?
        };
        let access = if is_private { Access::OWNER_ONLY } else { Access::to(path).at(path)? };
        Container::in_archive(path, archive::index(archive, path, control)?, access).map(Input::Package)
    }

    fn is_named(&self, ending: &str) -> bool {
        self.path.to_string_lossy().to_lowercase().ends_with(ending)
    }

    /// An archive that is cut or damaged at its start must not pass as JSONL with invalid lines.
    fn must_be_archive(&self, start: &[u8]) -> bool {
        let text = encoding_rs::UTF_8.decode(start).0;
        let is_records = text.trim_start().starts_with(['{', '[']);
        let is_named = [".tar", ".tar.gz", ".tgz", ".tar.age"].iter().any(|ending| self.is_named(ending));
        !is_records && (self.is_pipe || is_named) && !start.starts_with(b"SQLite format")
    }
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
    parallel::run(
        parallel::threads(),
        |block: &mut Block| blocks.read(block),
        |block, ticket| {
            let text = block.text(path)?;
            ticket.take_turn()?;
            write.lock()(text).and_then(|()| control.check())
        },
    )
}

/// A mount has a manifest too, which lists no files.
pub(crate) fn has_package_manifest(folder: &Path) -> bool {
    #[derive(serde::Deserialize)]
    struct Keys {
        mount_path: Option<serde::de::IgnoredAny>,
        files: Option<serde::de::IgnoredAny>,
    }
    let manifest = folder.join(MANIFEST);
    let keys = files::read_text(&manifest, 1 << 16, Reason::MalformedManifest).map(|text| serde_json::from_str(&text));
    manifest.exists() && !matches!(keys, Ok(Ok(Keys { mount_path: Some(_), files: None })))
}
