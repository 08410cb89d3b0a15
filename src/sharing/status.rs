//! `sync status`: what the next sync would have to do.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::journal::{Change, KnownFile};
use super::log::Author;
use super::replica::Replica;
use super::run::Repository;
use super::settings::{Keys, Settings};
use crate::io::publish;
use crate::store::Store;
use crate::store::sql::collect;
use crate::{Control, Error, Finding, Findings, Reason, Result};

/// How a store stands with its repository.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The repository.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub repo: PathBuf,
    /// The store's id there.
    pub store: String,
    /// What it shares, or none for all.
    pub namespaces: Vec<String>,
    /// Whether it encrypts what it sends.
    pub encrypted: bool,
    /// Whether it signs that.
    pub signed: bool,
    /// Whether it takes only what its signers have signed.
    pub checks_signers: bool,
    /// How many memories it shares.
    pub memories: u64,
    /// How many of them have changes to send.
    pub unsent: u64,
    /// How many files it has yet to read, unless the repository cannot be reached.
    pub unread_files: Option<u64>,
    /// How many conflicts are open.
    pub conflicts: u64,
    /// The stores that it has heard of, itself included.
    pub members: Vec<Member>,
    /// Deletes that are held, and what keeps the repository or a key from being read.
    pub warnings: Findings,
}

/// A store that has sent changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Its last change.
    #[serde(flatten)]
    pub last: Author,
    /// How many of its files hold a forgotten memory. Its next sync rewrites them.
    pub files_to_erase: u64,
}

/// Looks at the store at `db` and its repository, and changes neither.
pub fn status(db: impl AsRef<Path>, control: &Control) -> Result<Status> {
    let db = &publish::resolve(db.as_ref())?;
    let settings = Settings::require(&Store::open(db, control)?.connection, db)?;
    let mut warnings = Findings::default();
    let files = match Repository::list(&settings, false, control) {
        Ok(repository) => Some(repository.files),
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(error) => {
            warnings.push(Finding::new(Reason::NotARepository, format!("the repository cannot be reached: {error}")));
            None
        }
    };
    if let Err(error) = Keys::read(&settings, None)
        && error.reason() != Reason::PassphraseRequired
    {
        warnings.append(&mut error.findings());
    }
    // The transaction is rolled back.
    let mut replica = Replica::begin(db, settings.clone(), control)?;
    replica.capture(false)?;
    warnings.extend(replica.held_deletes(settings.count));
    let known = replica.sql(KnownFile::all)?;
    let is_listed = |name: &str| files.as_ref().is_none_or(|files| files.iter().any(|file| file.name == name));
    for lost in known.iter().filter(|file| file.is_own && !file.is_stale && !is_listed(&file.name)) {
        replica.execute("UPDATE shared_log SET file = 0 WHERE file = ?", [lost.number])?;
    }
    let sql = "SELECT id, store, author, max(time), signer FROM shared_changes GROUP BY store ORDER BY 4 DESC";
    let member = |row: &rusqlite::Row<'_>| {
        let change = Change { id: row.get(0)?, store: row.get(1)?, author: row.get(2)?, time: row.get(3)? };
        let its = known.iter().filter(|file| file.name.split('/').next() == Some(&change.store));
        let files_to_erase = its.filter(|file| file.is_stale && is_listed(&file.name)).count() as u64;
        Ok(Member { last: Author::of(change, row.get(4)?), files_to_erase })
    };
    let is_unread = |name: &str| known.iter().all(|file| file.name != name);
    Ok(Status {
        encrypted: !settings.recipients.is_empty() || settings.signers.is_some() && !settings.is_unencrypted,
        signed: settings.sign_key.is_some(),
        checks_signers: settings.signers.is_some(),
        memories: replica.settings.count,
        unsent: replica.count_unsent()?,
        unread_files: files.as_ref().map(|files| files.iter().filter(|file| is_unread(&file.name)).count() as u64),
        conflicts: replica.count_conflicts()?,
        members: replica.sql(|connection| collect(connection, sql, member))?,
        repo: settings.repo,
        store: settings.store,
        namespaces: settings.namespaces,
        warnings,
    })
}
