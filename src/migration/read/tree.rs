//! The files of a folder, or of a tar or zip archive. Nothing is unpacked under a name, and no link is followed.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use flate2::CrcReader;
use flate2::bufread::MultiGzDecoder;

use super::file::{Bytes, unreadable};
use super::sqlite::head;
use super::{DiskMap, SourceFile, damaged};
use crate::format::container::archive;
use crate::format::jsonl::gzip;
use crate::io::zip::{self, Content, Kind, Zip};
use crate::io::{Span, files};
use crate::migration::export::folder::RECEIPT;
use crate::{At, Control, Error, Reason, Result, limits, platform};

pub(crate) struct Tree {
    root: PathBuf,
    /// The name of the folder.
    pub(crate) name: String,
    /// The wanted files by relative path. In an archive, each has its [`Content`] as JSON.
    files: DiskMap,
    /// A zip archive, or the wanted files of a tar archive.
    archive: Option<Span>,
    /// The one folder that holds all files of an archive, with a `/` after it. Names leave it out.
    top: String,
    /// How many bytes the archives inside this one may still unpack to.
    budget: u64,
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

pub(crate) fn is_zip(path: &Path) -> bool {
    zip::is_zip(&head(path, 4))
}

fn open_tar(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = BufReader::new(File::open(path)?);
    Ok(if is_gzip(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

pub(crate) fn is_archive(path: &Path) -> bool {
    is_zip(path) || is_tar(path)
}

fn is_tar(path: &Path) -> bool {
    let mut header = [0; 262];
    path.is_file()
        && open_tar(path).and_then(|mut bytes| bytes.read_exact(&mut header)).is_ok()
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

/// Narrows `top`, the folder that all names so far lie in, to what it shares with `name`.
fn share_top(top: &mut Option<String>, name: &str) {
    let own = &name[..name.find('/').map_or(0, |end| end + 1)];
    if top.get_or_insert_with(|| own.to_owned()) != own {
        *top = Some(String::new());
    }
}

impl Tree {
    fn empty(root: &Path) -> Self {
        let (name, files, top, others) = Default::default();
        Self { root: root.to_owned(), name, files, archive: None, top, budget: 0, others }
    }

    /// `None` if `path` is neither a folder nor an archive.
    pub(crate) fn open(path: &Path, wanted: Wanted, control: &Control) -> Result<Option<Self>> {
        Self::open_first(path, wanted, usize::MAX, control)
    }

    /// Enough of a tree to guess what it is, quickly even if the user has named a whole disk.
    pub(crate) fn sample(path: &Path, wanted: Wanted) -> Result<Option<Self>> {
        Self::open_first(path, wanted, 20_000, &Control::default())
    }

    /// Looks at no more than `most` entries of a folder.
    fn open_first(path: &Path, wanted: Wanted, most: usize, control: &Control) -> Result<Option<Self>> {
        let (real, mut tree) = (platform::real_path(path).at(path)?, Self::empty(path));
        if real.is_dir() {
            tree.name = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
            tree.walk(wanted, most, control)?;
        } else if is_archive(&real) {
            tree.budget = limits::expansion_budget(fs::metadata(&real).at(path)?.len());
            if is_zip(&real) {
                tree.list_zip(SourceFile::at(path)?.span()?, wanted, control)?;
            } else {
                tree.unpack_tar(wanted, control)?;
            }
            tree.name = archive::folder_name(&tree.top, &real);
        } else {
            return Ok(None);
        }
        tree.others.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Some(tree))
    }

    /// One of its files that is a zip archive. Those in an archive share its limit.
    pub(crate) fn open_zip(&mut self, name: &str, wanted: Wanted, control: &Control) -> Result<Self> {
        let (file, mut inner) = (self.file(name)?, Self::empty(&self.path(name)));
        let whole = file.span()?;
        inner.budget = if self.archive.is_some() { self.budget } else { limits::expansion_budget(whole.len()) };
        inner.list_zip(whole, wanted, control)?;
        (inner.name, self.budget) = (archive::folder_name(&inner.top, &file.path), inner.budget);
        Ok(inner)
    }

    /// A tree of one file.
    pub(crate) fn of_file(path: &Path) -> Result<Self> {
        let real = platform::real_path(path).at(path)?;
        let mut tree = Self::empty(files::folder_of(&real));
        tree.files.add(&real.file_name().unwrap_or_default().to_string_lossy(), "")?;
        Ok(tree)
    }

    fn walk(&mut self, wanted: Wanted, most: usize, control: &Control) -> Result<()> {
        let mut entries = walkdir::WalkDir::new(&self.root).min_depth(1).into_iter();
        for _ in 0..most {
            let Some(entry) = entries.next() else { break };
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
                    self.files.add(&name, "")?;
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

    /// The name of a member of an archive, if it is wanted. Any other is noted.
    fn select(&mut self, inner: &Path, is_file: bool, wanted: Wanted) -> Option<String> {
        let own = inner.file_name().unwrap_or_default().to_string_lossy();
        let is_entered =
            |name: &str| name.strip_prefix(&self.top).unwrap_or(name).rsplit('/').skip(1).all(wanted.folder);
        let other = match plain_name(inner) {
            _ if is_ignored(&own) => return None,
            Some(name) if is_file && (wanted.file)(&own) && is_entered(&name) => return Some(name),
            Some(name) if is_file => (self.root.join(name), Other::Unwanted),
            _ => (format!("{}/{}", self.root.display(), inner.display()).into(), Other::Irregular),
        };
        self.others.push(other);
        None
    }

    fn add_member(&mut self, name: &str, content: Content) -> Result<()> {
        self.files.add(name, &serde_json::to_string(&content).map_err(io::Error::from).at(&self.root)?)
    }

    fn list_zip(&mut self, whole: Span, wanted: Wanted, control: &Control) -> Result<()> {
        let (path, mut top) = (self.root.clone(), None);
        let zip = Zip::open(whole.clone(), &path, Reason::DamagedSource, &mut self.budget)?;
        zip.each_member(control, |member| {
            let name = plain_name(Path::new(&member.name)).filter(|name| !archive::is_desktop_member(name));
            name.filter(|_| member.kind == Kind::File).inspect(|name| share_top(&mut top, name));
            Ok(())
        })?;
        (self.top, self.archive) = (top.unwrap_or_default(), Some(whole));
        zip.each_member(control, |member| match member.kind {
            Kind::Folder => Ok(()),
            kind => {
                let name = self.select(Path::new(&member.name), kind == Kind::File, wanted);
                name.map_or(Ok(()), |name| self.add_member(&name, member.content))
            }
        })
    }

    fn unpack_tar(&mut self, wanted: Wanted, control: &Control) -> Result<()> {
        let (path, budget) = (self.root.clone(), self.budget);
        let broken = |error| unreadable(&path, error);
        let too_large =
            || Error::refuse(Reason::LimitExceeded, &path, format!("the archive unpacks to more than {budget} bytes"));
        let mut archive = tar::Archive::new(open_tar(&path).at(&path)?.take(budget));
        let ((mut unpacked, folder), mut end, mut top) = (files::nameless()?, 0, None);
        let mut read_entries = || {
            for entry in archive.entries().map_err(broken)? {
                control.check()?;
                let entry = entry.map_err(broken)?;
                if entry.raw_file_position().max(end).saturating_add(entry.size()) > budget {
                    return Err(too_large());
                }
                let (inner, kind) = (entry.path().map_err(broken)?.into_owned(), entry.header().entry_type());
                if !kind.is_dir()
                    && !kind.is_pax_global_extensions()
                    && let Some(name) = self.select(&inner, kind.is_file(), wanted)
                {
                    let mut bytes = CrcReader::new(entry);
                    let size = io::copy(&mut bytes, &mut unpacked).map_err(broken)?;
                    self.add_member(&name, Content::stored(end, size, bytes.crc().sum()))?;
                    share_top(&mut top, &name);
                    end += size;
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
        (self.top, self.budget) = (top.unwrap_or_default(), rest.limit());
        self.archive = Some(Span::of(unpacked).at(&folder)?);
        Ok(())
    }

    /// The wanted files, in order.
    pub(crate) fn names(&self) -> impl Iterator<Item = Result<String>> {
        self.files.keys().map(|name| Ok(name?.split_off(self.top.len())))
    }

    /// Whether it has no wanted file.
    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The names of the links and other entries that are there, but are not read.
    pub(crate) fn irregular_names(&self) -> impl Iterator<Item = String> {
        let paths = self.others.iter().filter(|(_, other)| *other == Other::Irregular);
        let names = paths.filter_map(|(path, _)| path.strip_prefix(&self.root).ok()?.to_str());
        let names = names.map(|name| name.replace(std::path::MAIN_SEPARATOR, "/"));
        names.map(|name| name.strip_prefix(&self.top).unwrap_or(&name).to_owned())
    }

    pub(crate) fn has(&self, name: &str) -> Result<bool> {
        Ok(self.files.last(&format!("{}{name}", self.top))?.is_some())
    }

    /// The path that messages show.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn text(&self, name: &str) -> Result<String> {
        files::decode(&self.bytes(name)?).map(Cow::into_owned).ok_or_else(|| damaged(&self.path(name), files::NOT_TEXT))
    }

    pub(crate) fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        self.file(name)?.read()
    }

    pub(crate) fn file(&self, name: &str) -> Result<SourceFile> {
        let path = self.path(name);
        let Some(archive) = &self.archive else { return Ok(SourceFile { bytes: Bytes::OnDisk(path.clone()), path }) };
        let content =
            self.files.last(&format!("{}{name}", self.top))?.and_then(|json| serde_json::from_str(&json).ok());
        let content = content.ok_or_else(|| damaged(&path, "the archive lacks this file"))?;
        Ok(SourceFile { bytes: Bytes::InArchive(archive.clone(), content), path })
    }
}
