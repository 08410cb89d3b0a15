//! The files of a folder or of a tar archive. Nothing is unpacked to disk, and no link is followed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;

use super::damaged;
use super::sqlite::head;
use crate::format::container::archive;
use crate::format::jsonl::gzip;
use crate::io::files;
use crate::migration::export::folder::RECEIPT;
use crate::{At, Control, Error, Reason, Result, limits, platform};

pub(crate) struct Tree {
    root: PathBuf,
    /// The name of the folder.
    pub(crate) name: String,
    /// The wanted files by relative path, with their bytes if they come from an archive.
    files: BTreeMap<String, Option<Vec<u8>>>,
    /// The other entries, each with what it is.
    pub(crate) others: Vec<(PathBuf, Other)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Other {
    Unwanted,
    /// A link, a device, or something whose name is not Unicode or leaves the archive.
    Irregular,
    /// A folder that was not entered.
    Folder,
}

impl Other {
    /// `unwanted` is what to say of a plain file.
    pub(crate) fn why(self, unwanted: &'static str) -> &'static str {
        match self {
            Other::Unwanted => unwanted,
            Other::Irregular => "it is a link, or otherwise no plain file with a plain name",
            Other::Folder => "this folder is not searched",
        }
    }
}

/// Which entries a reader wants, by their own names.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub(crate) file: fn(&str) -> bool,
    pub(crate) folder: fn(&str) -> bool,
}

pub(crate) fn is_gzip(path: &Path) -> bool {
    head(path, 2) == gzip::MAGIC
}

fn open_archive(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = BufReader::new(File::open(path)?);
    Ok(if is_gzip(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

pub(crate) fn is_archive(path: &Path) -> bool {
    let mut header = [0; 262];
    path.is_file()
        && open_archive(path).and_then(|mut bytes| bytes.read_exact(&mut header)).is_ok()
        && header.ends_with(b"ustar")
}

/// What desktops and hotmem itself leave in a folder.
fn is_ignored(name: &str) -> bool {
    archive::is_desktop_member(name) || name.ends_with(".hotmem-tmp") || name == RECEIPT
}

/// A relative path with `/` between its parts, unless it has any but plain parts.
fn plain_name(path: &Path) -> Option<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
}

impl Tree {
    /// `None` if `path` is neither a folder nor an archive.
    pub(crate) fn open(path: &Path, wanted: Wanted, control: &Control) -> Result<Option<Self>> {
        let real = platform::real_path(path).at(path)?;
        let name = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut tree = Self { root: path.to_owned(), name, files: BTreeMap::new(), others: Vec::new() };
        if real.is_dir() {
            tree.walk(wanted, control)?;
        } else if is_archive(&real) {
            tree.unpack(wanted, control)?;
        } else {
            return Ok(None);
        }
        Ok(Some(tree))
    }

    /// A tree of one file.
    pub(crate) fn of_file(path: &Path) -> Result<Self> {
        let real = platform::real_path(path).at(path)?;
        let name = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let root = files::folder_of(&real).to_owned();
        Ok(Self { root, name: String::new(), files: [(name, None)].into(), others: Vec::new() })
    }

    fn walk(&mut self, wanted: Wanted, control: &Control) -> Result<()> {
        let mut entries = walkdir::WalkDir::new(&self.root).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            control.check()?;
            let entry = entry.map_err(|error| Error::Io {
                path: error.path().unwrap_or(&self.root).to_owned(),
                source: error.into(),
            })?;
            let (own, kind) = (entry.file_name().to_string_lossy(), entry.file_type());
            let other = match entry.path().strip_prefix(&self.root).ok().and_then(plain_name) {
                _ if is_ignored(&own) => None,
                Some(_) if kind.is_dir() && (wanted.folder)(&own) => continue,
                Some(_) if kind.is_dir() => Some(Other::Folder),
                Some(name) if kind.is_file() && (wanted.file)(&own) => {
                    self.files.insert(name, None);
                    None
                }
                Some(_) if kind.is_file() => Some(Other::Unwanted),
                _ => Some(Other::Irregular),
            };
            self.others.extend(other.map(|other| (entry.path().to_owned(), other)));
            if kind.is_dir() {
                entries.skip_current_dir();
            }
        }
        Ok(())
    }

    fn unpack(&mut self, wanted: Wanted, control: &Control) -> Result<()> {
        let path = self.root.clone();
        let broken = |error: io::Error| damaged(&path, format!("the archive is cut or damaged: {error}"));
        let size = fs::metadata(&path).at(&path)?.len();
        let budget = (limits::EXPANSION_ALLOWANCE + limits::EXPANSION_RATIO * size).min(limits::DOCUMENT_BYTES as u64);
        let too_large =
            || Error::refuse(Reason::LimitExceeded, &path, format!("the archive unpacks to more than {budget} bytes"));
        let mut archive = tar::Archive::new(open_archive(&path).at(&path)?.take(budget));
        let mut read_entries = || {
            for entry in archive.entries().map_err(broken)? {
                control.check()?;
                let mut entry = entry.map_err(broken)?;
                if entry.raw_file_position().saturating_add(entry.size()) > budget {
                    return Err(too_large());
                }
                let (inner, kind) = (entry.path().map_err(broken)?.into_owned(), entry.header().entry_type());
                let own = inner.file_name().unwrap_or_default().to_string_lossy();
                let is_entered = |name: &str| name.rsplit('/').skip(1).all(wanted.folder);
                match plain_name(&inner) {
                    _ if kind.is_dir() || kind.is_pax_global_extensions() || is_ignored(&own) => {}
                    Some(name) if kind.is_file() && (wanted.file)(&own) && is_entered(&name) => {
                        let mut bytes = Vec::new();
                        entry.read_to_end(&mut bytes).map_err(broken)?;
                        self.files.insert(name, Some(bytes));
                    }
                    Some(name) if kind.is_file() => self.others.push((path.join(name), Other::Unwanted)),
                    _ => self.others.push((format!("{}/{}", path.display(), inner.display()).into(), Other::Irregular)),
                }
            }
            Ok(())
        };
        let outcome = read_entries();
        let mut rest = archive.into_inner();
        // Only the end of a gzip stream has its checksum, and only the end of an archive has its second empty block.
        let outcome = outcome.and_then(|()| io::copy(&mut rest, &mut io::sink()).map_err(broken));
        match outcome {
            _ if rest.limit() == 0 => return Err(too_large()),
            Ok(0) => return Err(broken(io::ErrorKind::UnexpectedEof.into())),
            outcome => outcome?,
        };
        self.enter_only_folder();
        Ok(())
    }

    /// Makes an archive of a folder the same as the folder.
    fn enter_only_folder(&mut self) {
        let top = self.files.keys().next().and_then(|name| name.split_once('/')).map(|(top, _)| format!("{top}/"));
        match top.filter(|top| self.files.keys().all(|name| name.starts_with(top))) {
            Some(top) => {
                let files = std::mem::take(&mut self.files).into_iter();
                self.files = files.map(|(name, bytes)| (name[top.len()..].to_owned(), bytes)).collect();
                top.trim_end_matches('/').clone_into(&mut self.name);
            }
            None => {
                let stem = [".tar.gz", ".tgz", ".tar"].iter().find_map(|suffix| self.name.strip_suffix(suffix));
                self.name = stem.unwrap_or(&self.name).to_owned();
            }
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// The names of the links and other entries that are there, but are not read.
    pub(crate) fn irregular_names(&self) -> impl Iterator<Item = String> {
        let paths = self.others.iter().filter(|(_, other)| *other == Other::Irregular);
        let names = paths.filter_map(|(path, _)| path.strip_prefix(&self.root).ok()?.to_str());
        names.map(|name| name.replace(std::path::MAIN_SEPARATOR, "/"))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// The path that messages show.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn text(&self, name: &str) -> Result<String> {
        files::decode(&self.bytes(name)?).map(Cow::into_owned).ok_or_else(|| damaged(&self.path(name), files::NOT_TEXT))
    }

    pub(crate) fn bytes(&self, name: &str) -> Result<Cow<'_, [u8]>> {
        match self.files.get(name) {
            Some(Some(bytes)) => Ok(bytes.into()),
            _ => files::read_bytes(&self.path(name), limits::DOCUMENT_BYTES).map(Cow::from),
        }
    }
}
