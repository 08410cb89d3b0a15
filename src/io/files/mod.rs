//! Opens, reads and copies plain files, within limits.

pub(crate) mod checkout;
pub(crate) mod local;
mod paths;
mod span;
mod stamp;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

pub use self::local::check_local_path;
pub(crate) use self::paths::{
    are_same, folder_of, has_extension, in_lower_case, is_desktop_metadata, serialize_path, with_slashes, with_suffix,
};
pub(crate) use self::span::Span;
pub(crate) use self::stamp::{FINE_TICK, Stamp, unsettled_for};
use super::digest::Digest;
use crate::{At, Control, Error, Reason, Result, platform};

/// Opens a plain file: no link, folder, pipe or device.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let file = platform::open_no_follow(path)?;
    if platform::is_regular(&file)? { Ok(file) } else { Err(io::Error::other("not a plain file")) }
}

/// A private file without a name, which no kill can leave behind, and the folder whose disk it is on.
pub(crate) fn nameless() -> Result<(File, PathBuf)> {
    let folder = std::env::temp_dir();
    Ok((tempfile::tempfile_in(&folder).at(&folder)?, folder))
}

/// A temporary folder for its owner alone.
pub(crate) fn private_folder() -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("hotmem-").tempdir().at(&std::env::temp_dir())?;
    platform::Access::OWNER_ONLY.restrict(folder.path()).at(folder.path()).map(|()| folder)
}

/// Hands all of `from` to `write`.
pub(crate) fn copy_blocks(
    mut from: impl Read,
    path: &Path,
    mut write: impl FnMut(&[u8]) -> Result<()>,
    control: &Control,
) -> Result<()> {
    let mut buffer = Vec::new();
    while from.by_ref().take(1 << 18).read_to_end(&mut buffer).at(path)? > 0 {
        write(&buffer)?;
        buffer.clear();
        control.check()?;
    }
    Ok(())
}

/// The same, and returns the digest.
pub(crate) fn copy_hashing(
    from: impl Read,
    path: &Path,
    mut write: impl FnMut(&[u8]) -> Result<()>,
    control: &Control,
) -> Result<Digest> {
    let mut hasher = Sha256::new();
    let hash_and_write = |block: &[u8]| {
        hasher.update(block);
        write(block)
    };
    copy_blocks(from, path, hash_and_write, control)?;
    Ok(hasher.into())
}

/// A `write` for [`copy_hashing`] that keeps nothing.
pub(crate) fn discard(_: &[u8]) -> Result<()> {
    Ok(())
}

pub(crate) fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// Writes a whole small file and syncs it.
pub(crate) fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    platform::sync(&file)
}

/// Reads a whole plain file of at most `limit` bytes.
pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let file = open_regular(path).at(path)?;
    let size = file.metadata().at(path)?.len();
    if size > limit as u64 {
        return Err(too_large(path, limit));
    }
    read_into(Vec::with_capacity(size as usize), file, path, limit)
}

/// The same as text.
pub(crate) fn read_text(path: &Path, limit: usize, undecodable: Reason) -> Result<String> {
    decode_text(&read_bytes(path, limit)?, path, undecodable)
}

/// The same for a file that the user named, which may be a link.
pub(crate) fn read_named_text(path: &Path, limit: usize, undecodable: Reason) -> Result<String> {
    check_local_path(path)?;
    read_text(&platform::real_path(path).at(path)?, limit, undecodable)
}

/// At most the first `count` bytes of a file.
pub(crate) fn read_start(path: &Path, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// All of `from`, which may hold at most `limit` bytes.
pub(crate) fn read_limited(from: impl Read, path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_into(Vec::new(), from, path, limit)
}

fn read_into(mut bytes: Vec<u8>, from: impl Read, path: &Path, limit: usize) -> Result<Vec<u8>> {
    from.take(limit as u64 + 1).read_to_end(&mut bytes).at(path)?;
    if bytes.len() > limit { Err(too_large(path, limit)) } else { Ok(bytes) }
}

pub(crate) fn too_large(path: &Path, limit: usize) -> Error {
    Error::refuse(Reason::LimitExceeded, path, format!("the file is larger than {limit} bytes"))
}

/// The byte order mark of UTF-8.
pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";

pub(crate) const NOT_TEXT: &str = "the file is not UTF-8 text";

/// The text of a file, in UTF-8 or in what its byte order mark says.
pub(crate) fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}

pub(crate) fn decode_text(bytes: &[u8], path: &Path, undecodable: Reason) -> Result<String> {
    decode(bytes).map(Cow::into_owned).ok_or_else(|| Error::refuse(undecodable, path, NOT_TEXT))
}

/// `None` if the file or folder is not there.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// The entries of a folder that may not exist yet.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = if_present(fs::read_dir(folder)).at(folder)?;
    listing.into_iter().flatten().map(|entry| Ok(entry.at(folder)?.path())).collect()
}
