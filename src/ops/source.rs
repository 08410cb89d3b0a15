//! Tells by content what a path holds, and streams its records.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::At;
use crate::package::bundle::Bundle;
use crate::package::loose::LooseFile;
use crate::package::{MANIFEST, PAYLOAD, PAYLOAD_GZ, Package};
use crate::platform::Access;
use crate::record::identity::Digest;
use crate::store::{self, Store};
use crate::stream::{Intake, Rules, Sink, Verified};
use crate::{Control, Error, Format, Reason, Result, files};

pub(super) enum Kind {
    Package(Box<Package>),
    Loose(LooseFile),
    Store(Box<Store>),
    Bundle(Bundle),
}

pub(super) struct Source {
    pub(super) kind: Kind,
    /// The file that line numbers refer to.
    pub(super) file: PathBuf,
    pub(super) access: Access,
}

impl Source {
    pub(super) fn open(path: &Path, control: &Control) -> Result<Self> {
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Err(Error::refuse(Reason::NotFound, path, "there is no such file or folder"));
            }
            metadata => metadata.at(path)?,
        };
        if metadata.is_dir() {
            return Self::open_folder(path);
        }
        // Whoever names a part of a package means the package, with its checks.
        let folder = files::folder_of(path);
        if [MANIFEST, PAYLOAD, PAYLOAD_GZ].iter().any(|part| path.ends_with(part)) && folder.join(MANIFEST).exists() {
            return Self::open_folder(folder);
        }
        let file = LooseFile::open(path).at(path)?;
        let is_named_as_store = ["db", "sqlite", "sqlite3"]
            .iter()
            .any(|&known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)));
        // A store that was cut to nothing must not pass as an empty JSONL file.
        let kind = if file.head == store::MAGIC || file.head.is_empty() && is_named_as_store {
            drop(file);
            Kind::Store(Box::new(Store::open(path, control)?))
        } else {
            Kind::Loose(file)
        };
        Ok(Self { kind, file: path.to_owned(), access: Access::to(path).at(path)? })
    }

    fn open_folder(path: &Path) -> Result<Self> {
        // A payload without its manifest is a damaged package, whatever else is there.
        let is_package =
            [MANIFEST, PAYLOAD, PAYLOAD_GZ].iter().any(|name| fs::symlink_metadata(path.join(name)).is_ok());
        if !is_package && let Some(bundle) = Bundle::open(path)? {
            return Ok(Self { access: bundle.access()?, file: path.to_owned(), kind: Kind::Bundle(bundle) });
        }
        let package = Package::open(path)?;
        let file = package.payload_path();
        Ok(Self { access: Access::to(&file).at(&file)?, file, kind: Kind::Package(Box::new(package)) })
    }

    pub(super) fn format(&self) -> Format {
        match &self.kind {
            Kind::Package(package) => package.format(),
            Kind::Loose(_) => Format::Jsonl,
            Kind::Store(_) => Format::Store,
            Kind::Bundle(_) => Format::Bundle,
        }
    }

    /// Streams every record through the checks into `sink`. A package also has a `logical_id`.
    pub(super) fn read(self, sink: &impl Sink, rules: &Rules, control: &Control) -> Result<(Verified, Option<Digest>)> {
        let intake = Intake::new(&self.file, sink, rules, control);
        let verified = match self.kind {
            Kind::Package(package) => return package.read(intake).map(|(verified, id)| (verified, Some(id))),
            Kind::Loose(file) => file.read(&self.file, intake)?,
            Kind::Store(store) => store.read(intake)?,
            Kind::Bundle(bundle) => bundle.read(intake)?,
        };
        Ok((verified, None))
    }
}
