//! The files of a package, in a folder or an archive. Every reader gets them from here.

pub(crate) mod archive;
pub(crate) mod input;
pub(crate) mod names;
pub(crate) mod output;
pub(crate) mod replace;
pub(crate) mod tar_gz;
pub(crate) mod writer;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::input::Input;
use super::MANIFEST;
use crate::error::At;
use crate::io::files::{self, Span};
use crate::platform::Access;
use crate::sealing::options::{Signature, SignatureState, Trust};
use crate::sealing::signers::Signers;
use crate::sealing::signing::{self, SIGNATURE};
use crate::{Control, Error, Reason, Result, limits};

/// A package whose manifest has been read, once: what is signed is what is parsed.
#[derive(Clone)]
pub(crate) struct Container {
    path: PathBuf,
    /// The members, and who may read them, unless `path` is a folder.
    archive: Option<(Arc<BTreeMap<String, Span>>, Access)>,
    manifest: Arc<[u8]>,
    signature: Signature,
}

impl Container {
    /// Opens a package in any container, and checks its signature if `trust` has signers.
    pub(crate) fn open(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        match Input::open(path, trust, control)? {
            Input::Package(container) => Ok(container),
            Input::Folder => Self::in_folder(path),
            Input::File(_) | Input::Stream(_) => {
                let message = "a package is a folder or a tar archive, and this is another kind of file";
                Err(Error::refuse(Reason::MissingManifest, path, message))
            }
        }
    }

    pub(crate) fn in_folder(path: &Path) -> Result<Self> {
        Self::new(path, None, fs::symlink_metadata(path.join(SIGNATURE)).is_ok())
    }

    pub(super) fn in_archive(path: &Path, members: BTreeMap<String, Span>, access: Access) -> Result<Self> {
        let is_signed = members.contains_key(SIGNATURE);
        Self::new(path, Some((Arc::new(members), access)), is_signed)
    }

    fn new(path: &Path, archive: Option<(Arc<BTreeMap<String, Span>>, Access)>, is_signed: bool) -> Result<Self> {
        let missing = match archive {
            Some(_) => "the archive has no manifest.json, at its top or in one folder that holds everything",
            None => "the folder has no manifest.json",
        };
        let signature = if is_signed { SignatureState::NotChecked } else { SignatureState::Unsigned };
        let signature = Signature { signature, ..Signature::default() };
        let mut container = Self { path: path.to_owned(), archive, manifest: Arc::default(), signature };
        let manifest = container.read(MANIFEST, limits::MANIFEST_BYTES)?;
        container.manifest = manifest.ok_or_else(|| Error::refuse(Reason::MissingManifest, path, missing))?.into();
        Ok(container)
    }

    /// A whole file, if it is there.
    fn read(&self, name: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let path = self.path.join(name);
        match self.file(name) {
            Err(error) if error.reason() == Reason::MissingFile => Ok(None),
            Ok(file) if file.len() > limit as u64 => Err(files::too_large(&path, limit)),
            file => files::read_limited(file?, &path, limit).map(Some),
        }
    }

    pub(super) fn signed_by(self, signers: &Signers) -> Result<Self> {
        let unsigned = || Error::refuse(Reason::MissingSignature, &self.path, "the package has no manifest.json.sig");
        let (file, path) =
            (self.read(SIGNATURE, limits::KEY_FILE_BYTES)?.ok_or_else(unsigned)?, self.path.join(SIGNATURE));
        let signature = signers.identify(signing::check(&file, &self.manifest, &path)?.public_key(), &path)?;
        Ok(Self { signature, ..self })
    }

    /// What to call the package in a message. With a name joined to it, it may be no real path.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.signature
    }

    pub(crate) fn manifest_text(&self) -> Result<String> {
        files::decode_text(&self.manifest, &self.path.join(MANIFEST), Reason::MalformedManifest)
    }

    /// Opens a file by its name in the manifest.
    pub(crate) fn file(&self, name: &str) -> Result<Span> {
        let Some((members, _)) = &self.archive else {
            return Span::of(names::open_listed(&self.path, name)?).at(&self.path.join(name));
        };
        names::confine(&self.path, name)?;
        let missing = || Error::refuse(Reason::MissingFile, &self.path.join(name), "the file is missing");
        members.get(&names::plain(name)).cloned().ok_or_else(missing)
    }

    /// The files of an archive, or `None` for a folder.
    pub(crate) fn members(&self) -> Option<&BTreeMap<String, Span>> {
        self.archive.as_ref().map(|(members, _)| &**members)
    }

    /// Who may read one of its files.
    pub(crate) fn access_to(&self, name: &str) -> Result<Access> {
        let path = self.path.join(name);
        self.archive.as_ref().map_or_else(|| Access::to(&path).at(&path), |&(_, access)| Ok(access))
    }
}
