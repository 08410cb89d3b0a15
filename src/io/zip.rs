//! Reads a zip archive in place, one member at a time.

use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipLocator};
use serde::{Deserialize, Serialize};

use super::Span;
use crate::{Control, Error, Reason, Result};

/// Whether a file that starts so is a zip archive. One without members starts with its end mark.
pub(crate) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

pub(crate) struct Zip<'a> {
    archive: ZipArchive<Span>,
    path: &'a Path,
    /// What to call damage.
    reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    /// A link, or something whose name is not UTF-8.
    Irregular,
}

pub(crate) struct Member {
    /// With `/` between its parts. It may lead anywhere.
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) content: Content,
}

/// Where the bytes of a member lie in its archive.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Content {
    start: u64,
    packed_size: u64,
    pub(crate) size: u64,
    crc: u32,
    packing: Packing,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Packing {
    Stored,
    Deflated,
    Encrypted,
    Other,
}

impl ReaderAt for Span {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.within(offset, buffer.len() as u64).read(buffer)
    }
}

impl<'a> Zip<'a> {
    /// Takes the size of all members from `budget`, and fails if that is too small. Nothing is unpacked for this.
    pub(crate) fn open(whole: Span, path: &'a Path, reason: Reason, budget: &mut u64) -> Result<Self> {
        let (mut buffer, size) = (vec![0; rawzip::RECOMMENDED_BUFFER_SIZE], whole.len());
        let archive = ZipLocator::new().locate_in_reader(whole, &mut buffer, size);
        let archive = archive.map_err(|(_, error)| damaged(path, reason, error))?;
        let (mut entries, mut count, mut unpacked) = (archive.entries(&mut buffer), 0_u64, 0_u64);
        while let Some(entry) = entries.next_entry().map_err(|error| damaged(path, reason, error))? {
            unpacked = unpacked.saturating_add(entry.uncompressed_size_hint());
            count += 1;
        }
        // Old writers let the count wrap at 65,536, so only too few members show damage.
        if count < archive.entries_hint() {
            let message = format!("the archive lists {count} of its {} members", archive.entries_hint());
            return Err(Error::refuse(reason, path, message));
        }
        let too_large =
            Error::refuse(Reason::LimitExceeded, path, format!("the archive unpacks to more than {budget} bytes"));
        *budget = budget.checked_sub(unpacked).ok_or(too_large)?;
        Ok(Self { archive, path, reason })
    }

    pub(crate) fn each_member(&self, control: &Control, mut visit: impl FnMut(Member) -> Result<()>) -> Result<()> {
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let mut entries = self.archive.entries(&mut buffer);
        while let Some(entry) = entries.next_entry().map_err(|error| damaged(self.path, self.reason, error))? {
            control.check()?;
            let bytes = entry.file_path().as_bytes();
            // Windows PowerShell writes backslashes.
            let name = String::from_utf8_lossy(bytes).replace('\\', "/");
            let kind = if entry.mode().is_symlink() || str::from_utf8(bytes).is_err() {
                Kind::Irregular
            } else if name.ends_with('/') {
                Kind::Folder
            } else {
                Kind::File
            };
            let packing = match entry.compression_method() {
                _ if entry.flags().is_encrypted() => Packing::Encrypted,
                CompressionMethod::STORE => Packing::Stored,
                CompressionMethod::DEFLATE => Packing::Deflated,
                _ => Packing::Other,
            };
            let local =
                self.archive.get_entry(entry.wayfinder()).map_err(|error| damaged(self.path, self.reason, error))?;
            let (start, end) = local.compressed_data_range();
            let (size, crc) = (entry.uncompressed_size_hint(), entry.crc32());
            visit(Member { name, kind, content: Content { start, packed_size: end - start, size, crc, packing } })?;
        }
        Ok(())
    }
}

fn damaged(path: &Path, reason: Reason, error: rawzip::Error) -> Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => unreadable(path, reason, error),
        why => unreadable(path, reason, io::Error::other(why.to_string())),
    }
}

/// For an error in reading an archive. Only those of the system have an error number.
pub(crate) fn unreadable(path: &Path, reason: Reason, error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::Io { path: path.to_owned(), source: error },
        None => Error::refuse(reason, path, format!("the archive is cut or damaged: {error}")),
    }
}

impl Content {
    /// Bytes that lie in a file as they are.
    pub(crate) fn stored(start: u64, size: u64, crc: u32) -> Self {
        Self { start, packed_size: size, size, crc, packing: Packing::Stored }
    }

    /// `path` names the member in messages. Reading fails unless it ends at the declared size and checksum.
    pub(crate) fn open(self, archive: &Span, path: &Path) -> Result<Box<dyn Read>> {
        let packed = archive.within(self.start, self.packed_size);
        let refuse =
            |why| Err(Error::refuse(Reason::UnsupportedFormat, path, format!("{why}: unpack the archive first")));
        let bytes: Box<dyn Read> = match self.packing {
            Packing::Stored => Box::new(packed),
            Packing::Deflated => Box::new(DeflateDecoder::new(BufReader::with_capacity(1 << 16, packed))),
            Packing::Encrypted => return refuse("this member has a password"),
            Packing::Other => return refuse("this member is not compressed with Deflate"),
        };
        Ok(Box::new(Checked { bytes: CrcReader::new(bytes), left: self.size, crc: self.crc }))
    }
}

struct Checked {
    bytes: CrcReader<Box<dyn Read>>,
    left: u64,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        let too_long = || io::Error::other("a member is larger than it says");
        self.left = self.left.checked_sub(count as u64).ok_or_else(too_long)?;
        let is_at_end = self.left == 0 || count == 0 && !buffer.is_empty();
        if is_at_end && (self.left > 0 || self.bytes.crc().sum() != self.crc) {
            return Err(io::Error::other("a member does not have its size or checksum"));
        }
        Ok(count)
    }
}
