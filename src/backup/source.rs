//! Tells by content what a path holds, and streams its records.

use std::path::{Path, PathBuf};

use super::repository::{self, Chain};
use crate::format::bundle::Bundle;
use crate::format::delta::Delta;
use crate::format::jsonl::loose::LooseFile;
use crate::format::salvage::DamagedSource;
use crate::format::{Container, DeltaFacts, Format, Input, Intake, Package, Rules, Sink, Verified};
use crate::io::{Digest, files};
use crate::platform::Access;
use crate::sealing::{Signature, Trust};
use crate::store::Store;
use crate::{At, Control, Error, Reason, Result, store};

pub(crate) enum Kind {
    Package(Box<Package>),
    Delta(Box<Delta>),
    Loose(LooseFile),
    Store(Box<Store>),
    Bundle(Bundle),
    Backup(Box<Chain>),
    /// What is left of a package or a JSONL file.
    Damaged(Box<DamagedSource>),
}

pub(crate) struct Source {
    pub(crate) kind: Kind,
    /// The file that line numbers refer to.
    pub(crate) file: PathBuf,
    pub(crate) access: Access,
    pub(crate) signature: Signature,
}

impl Source {
    pub(crate) fn open(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        match repository::open_named(path, trust, control)? {
            Some(chain) => Ok(Self::of_backup(chain)),
            None => Self::of(Input::open(path, trust, control)?, path, control),
        }
    }

    pub(super) fn of_backup(chain: Chain) -> Self {
        let (file, signature) = (chain.path().to_owned(), chain.signature().clone());
        Self { kind: Kind::Backup(Box::new(chain)), file, access: Access::OWNER_ONLY, signature }
    }

    /// Also takes a delta, whose records can be looked at but are no snapshot.
    pub(crate) fn open_or_delta(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        if let Some(chain) = repository::open_named(path, trust, control)? {
            return Ok(Self::of_backup(chain));
        }
        match Input::open(path, trust, control)? {
            Input::Package(container) if Delta::is_in(&container) => {
                let (signature, delta) = (container.signature().clone(), Box::new(Delta::open(container)?));
                let (file, access) = (delta.package.payload_path(), Access::OWNER_ONLY);
                Ok(Self { kind: Kind::Delta(delta), file, access, signature })
            }
            input => Self::of(input, path, control),
        }
    }

    /// For a salvage: opens whatever is left.
    pub(super) fn open_damaged(path: &Path, trust: &Trust, control: &Control) -> Result<Self> {
        if trust.signers.is_some() {
            return Err(Error::usage("what is salvaged is not verified, so --salvage cannot go with --signers"));
        }
        if path.is_file() && files::read_start(path, store::MAGIC.len() as u64).at(path)? == store::MAGIC {
            let kind = Kind::Store(Box::new(Store::open_damaged(path, control)?));
            let access = Access::to(path).at(path)?;
            return Ok(Self { kind, file: path.to_owned(), access, signature: Signature::default() });
        }
        let Some(damaged) = DamagedSource::open(path, trust, control)? else { return Self::open(path, trust, control) };
        let (file, signature) = (damaged.file.clone(), damaged.container.signature().clone());
        let access = damaged.container.access_to(&file)?;
        Ok(Self { kind: Kind::Damaged(Box::new(damaged)), file, access, signature })
    }

    /// The files of a snapshot or a delta.
    pub(super) fn package(&self) -> Option<&Package> {
        match &self.kind {
            Kind::Package(package) => Some(package),
            Kind::Delta(delta) => Some(&delta.package),
            _ => None,
        }
    }

    pub(super) fn is_redacted(&self) -> bool {
        self.package().is_some_and(Package::is_redacted)
    }

    pub(super) fn delta_facts(&self) -> Option<DeltaFacts> {
        if let Kind::Delta(delta) = &self.kind { Some(DeltaFacts::of(&delta.claims)) } else { None }
    }

    /// For a caller that has looked at what `path` holds.
    pub(crate) fn of(input: Input, path: &Path, control: &Control) -> Result<Self> {
        let (kind, access) = match input {
            Input::Package(container) => return Self::of_package(container),
            Input::Folder => match Bundle::open(path)? {
                Some(bundle) => bundle.access().map(|access| (Kind::Bundle(bundle), access))?,
                None => return Self::of_package(Container::in_folder(path)?),
            },
            Input::Archive { container, name } => match Bundle::in_archive(&container, name) {
                Some(bundle) => (Kind::Bundle(bundle), container.access_to(path)?),
                None => return Self::of_package(container.with_manifest()?),
            },
            Input::File(file) if is_store(&file, path) => {
                drop(file);
                return Self::of_store(path, control);
            }
            Input::File(file) => (Kind::Loose(file), Access::to(path).at(path)?),
            Input::Stream(file) if is_store(&file, path) => {
                let message = "a store is read from its own file, and not from a pipe or through age";
                return Err(Error::refuse(Reason::UnsupportedFormat, path, message));
            }
            Input::Stream(file) => (Kind::Loose(file), Access::OWNER_ONLY),
        };
        Ok(Self { kind, file: path.to_owned(), access, signature: Signature::default() })
    }

    pub(super) fn of_store(path: &Path, control: &Control) -> Result<Self> {
        let (kind, access) = (Kind::Store(Box::new(Store::open(path, control)?)), Access::to(path).at(path)?);
        Ok(Self { kind, file: path.to_owned(), access, signature: Signature::default() })
    }

    fn of_package(container: Container) -> Result<Self> {
        let signature = container.signature().clone();
        let package = Package::open(container)?;
        let file = package.payload_path();
        Ok(Self {
            access: package.container().access_to(&file)?,
            file,
            kind: Kind::Package(Box::new(package)),
            signature,
        })
    }

    pub(crate) fn format(&self) -> Format {
        match &self.kind {
            Kind::Package(package) => package.format(),
            Kind::Delta(_) => Format::Delta,
            Kind::Loose(_) => Format::Jsonl,
            Kind::Store(_) => Format::Store,
            Kind::Bundle(_) => Format::Bundle,
            Kind::Backup(_) => Format::Backup,
            Kind::Damaged(damaged) => damaged.format(),
        }
    }

    /// Streams every record through the checks into `sink`. A package also has a `logical_id`.
    pub(crate) fn read(self, sink: &impl Sink, rules: &Rules, control: &Control) -> Result<(Verified, Option<Digest>)> {
        let intake = Intake::new(&self.file, sink, rules, control);
        let verified = match self.kind {
            Kind::Package(package) => return package.read(intake).map(|(verified, id)| (verified, Some(id))),
            Kind::Delta(delta) => delta.read(intake)?.0,
            Kind::Loose(file) => file.read(&self.file, intake)?,
            Kind::Store(store) => store.read(intake)?,
            Kind::Bundle(bundle) => bundle.read(intake)?,
            Kind::Backup(chain) => chain.read(intake)?.0,
            Kind::Damaged(damaged) => damaged.read(intake)?,
        };
        Ok((verified, None))
    }
}

fn is_store(file: &LooseFile, path: &Path) -> bool {
    let is_named_as_store = files::has_extension(path, &["db", "sqlite", "sqlite3"]);
    // A store that was cut to nothing must not pass as an empty JSONL file.
    file.head.starts_with(store::MAGIC) || file.head.is_empty() && is_named_as_store
}
