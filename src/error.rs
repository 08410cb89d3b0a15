//! The error of every operation.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::{Finding, Findings, Reason};

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Its target is as it was before, unless the very last sync failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input or the request was refused.
    #[error("{first}")]
    Refused {
        /// The finding that decides the reason.
        first: Box<Finding>,
        /// Every finding, that one included.
        all: Findings,
    },
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// SQLite could not read or write a store.
    #[error("{}: {message}", path.display())]
    Store {
        /// The store.
        path: PathBuf,
        /// The class of SQLite's error.
        reason: Reason,
        /// What SQLite said.
        message: String,
    },
    /// The caller cancelled the operation.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// The stable code.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Refused { first, .. } => first.reason,
            Self::Io { source, .. } if source.kind() == io::ErrorKind::NotFound => Reason::NotFound,
            Self::Io { .. } => Reason::Io,
            Self::Store { reason, .. } => *reason,
            Self::Interrupted => Reason::Interrupted,
        }
    }

    /// The error as findings. There is at least one, and the first decides the reason.
    pub fn findings(&self) -> Findings {
        let finding = match self {
            Self::Refused { all, .. } => return all.clone(),
            Self::Io { path, source } => Finding::new(self.reason(), source.to_string()).in_file(path),
            Self::Store { path, message, .. } => Finding::new(self.reason(), message).in_file(path),
            Self::Interrupted => Finding::new(self.reason(), self.to_string()),
        };
        Findings::from_iter([finding])
    }

    pub(crate) fn refuse(reason: Reason, path: &Path, message: impl Into<String>) -> Self {
        Finding::new(reason, message).in_file(path).into()
    }

    /// A refusal whose `hint` names a flag or a command.
    pub(crate) fn refuse_with_hint(reason: Reason, path: &Path, message: impl Into<String>, hint: &str) -> Self {
        Finding::new(reason, message).in_file(path).with_hint(hint).into()
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Finding::new(Reason::Usage, message).into()
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self::Refused { first: Box::new(finding.clone()), all: Findings::from_iter([finding]) }
    }
}

impl Findings {
    /// Fails if there is any finding.
    pub(crate) fn refuse_any(self) -> Result<()> {
        match self.named().first() {
            Some(first) => Err(Error::Refused { first: Box::new(first.clone()), all: self }),
            None => Ok(()),
        }
    }
}

/// Turns a refusal into `None`, and passes on any other error.
pub(crate) fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Names the file that a low-level error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source })
    }
}

impl<T> At<T> for rusqlite::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let reason = match error.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => return Error::Interrupted,
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Reason::StoreBusy,
                Some(ErrorCode::NotADatabase) => Reason::NotAStore,
                Some(ErrorCode::DatabaseCorrupt) => Reason::CorruptStore,
                Some(ErrorCode::OutOfMemory) => Reason::LimitExceeded,
                Some(ErrorCode::ConstraintViolation) => Reason::InvalidRecord,
                _ => Reason::Io,
            };
            Error::Store { path: path.to_owned(), reason, message: error.to_string() }
        })
    }
}
