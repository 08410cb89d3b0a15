//! The files of a package, in a folder or an archive. Every reader gets them from here.

pub(crate) mod archive;
pub(super) mod input;
pub(crate) mod names;
pub(super) mod output;
pub(crate) mod replace;
pub(super) mod tar_gz;
pub(super) mod writer;
mod zip;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::input::Input;
use super::MANIFEST;
use crate::io::{Span, files};
use crate::platform::Access;
use crate::sealing::signers::Signers;
use crate::sealing::{SIGNATURE, Signature, SignatureState, Trust, signing};
use crate::{At, Control, Error, Reason, Result, limits};

/// A package whose manifest has been read, once: what is signed is what is parsed.
#[derive(Clone)]
pub(crate) struct Container {
    path: PathBuf,
    /// The members, and who may read them, unless `path` is a folder.
    archive: Option<Arc<(BTreeMap<String, Span>, Access)>>,
    manifest: Arc<[u8]>,
    signature: Signature,
}

impl Container {
    /// Opens a package in any container, and checks its signature if `trust` has signers.
    pub(crate) fn open(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        Self::of(Input::open(path, trust, control)?, path)
    }

    pub(crate) fn of(input: Input, path: &Path) -> Result<Self> {
        match input {
            Input::Package(container) => Ok(container),
            Input::Folder => Self::in_folder(path),
            Input::Archive { container, .. } => container.with_manifest(),
            Input::File(_) | Input::Stream(_) => {
                let message = "a package is a folder or an archive, and this is another kind of file";
                Err(Error::refuse(Reason::MissingManifest, path, message))
            }
        }
    }

    pub(crate) fn in_folder(path: &Path) -> Result<Self> {
        Self::without_manifest(path, None).with_manifest()
    }

    /// A folder, or the members of an archive and who may read it. Only a salvage goes on without the manifest.
    pub(super) fn without_manifest(path: &Path, archive: Option<(BTreeMap<String, Span>, Access)>) -> Self {
        let is_signed = match &archive {
            Some((members, _)) => members.contains_key(SIGNATURE),
            None => fs::symlink_metadata(path.join(SIGNATURE)).is_ok(),
        };
        let state = if is_signed { SignatureState::NotChecked } else { SignatureState::Unsigned };
        let signature = Signature { signature: state, ..Signature::default() };
        Self { path: path.to_owned(), archive: archive.map(Arc::new), manifest: Arc::default(), signature }
    }

    pub(crate) fn with_manifest(self) -> Result<Self> {
        let missing = match self.archive {
            Some(_) => "the archive has no manifest.json, at its top or in one folder that holds everything",
            None => "the folder has no manifest.json",
        };
        let manifest = self.read(MANIFEST, limits::MANIFEST_BYTES);
        Ok(Self { manifest: self.explain_missing(manifest, Reason::MissingManifest, missing)?.into(), ..self })
    }

    pub(crate) fn signed_by(self, signers: &Signers) -> Result<Self> {
        let (file, path) = (self.read(SIGNATURE, limits::KEY_FILE_BYTES), self.path.join(SIGNATURE));
        let file = self.explain_missing(file, Reason::MissingSignature, "the package has no manifest.json.sig")?;
        let signature = signers.identify(signing::check(&file, &self.manifest, &path)?.public_key(), &path)?;
        Ok(Self { signature, ..self })
    }

    fn explain_missing(&self, read: Result<Vec<u8>>, reason: Reason, message: &str) -> Result<Vec<u8>> {
        match read {
            Err(error) if error.reason() == Reason::MissingFile => Err(Error::refuse(reason, &self.path, message)),
            read => read,
        }
    }

    /// A whole file of at most `limit` bytes.
    pub(super) fn read(&self, name: &str, limit: usize) -> Result<Vec<u8>> {
        let (file, path) = (self.file(name)?, self.path.join(name));
        if file.len() > limit as u64 {
            return Err(files::too_large(&path, limit));
        }
        files::read_limited(file, &path, limit)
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
        let Some(members) = self.members() else {
            return Span::of(names::open_listed(&self.path, name)?).at(&self.path.join(name));
        };
        names::confine(&self.path, name)?;
        let missing = || Error::refuse(Reason::MissingFile, &self.path.join(name), "the file is missing");
        members.get(&names::plain(name)).cloned().ok_or_else(missing)
    }

    /// The files of an archive, or `None` for a folder.
    pub(crate) fn members(&self) -> Option<&BTreeMap<String, Span>> {
        self.archive.as_deref().map(|(members, _)| members)
    }

    /// Who may read one of its files.
    pub(crate) fn access_to(&self, file: &Path) -> Result<Access> {
        self.archive.as_deref().map_or_else(|| Access::to(file).at(file), |&(_, access)| Ok(access))
    }
}
