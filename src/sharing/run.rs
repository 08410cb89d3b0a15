//! `sync`: sends this store's changes, and takes everyone else's.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::file::Received;
use super::inbox;
use super::journal::KnownFile;
use super::replica::Replica;
use super::settings::{Keys, Settings, not_shared};
use crate::backup::repository::ChangeFile;
use crate::backup::repository::keys::{SETTINGS, readers_of};
use crate::format::identity;
use crate::io::{Append, Staging, Storage, publish, with_suffix};
use crate::platform::{self, Access};
use crate::sealing::{Seal, Trust};
use crate::store::{self, Store};
use crate::{At, Control, Error, Finding, Findings, Phase, Reason, Result, memories};

/// Options of [`sync`]. The store remembers its repository, name, namespaces and keys.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct SyncOptions {
    /// A folder, or the URL of a bucket.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub repo: Option<PathBuf>,
    /// What the log calls you where no signature does [default: your login name]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub name: Option<String>,
    /// Send and take only this namespace.
    #[cfg_attr(feature = "cli", arg(long = "namespace", value_name = "NAME"))]
    pub namespaces: Vec<String>,
    /// Share all namespaces again.
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "namespaces"))]
    pub all_namespaces: bool,
    /// Do not encrypt, in a bucket or with --signers.
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "encrypt_to"))]
    pub allow_unencrypted: bool,
    /// Send deletes that are being held.
    #[cfg_attr(feature = "cli", arg(long))]
    pub allow_mass_delete: bool,
    /// Take back the deletes that have not been sent, and fetch those memories again.
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "allow_mass_delete"))]
    pub undo_deletes: bool,
    /// Write this store's files anew, with every memory that it has.
    #[cfg_attr(feature = "cli", arg(long))]
    pub resend: bool,
    /// Take over what a store that is gone has sent, and delete its files. Name it by the start of its id.
    #[cfg_attr(feature = "cli", arg(long, value_name = "STORE"))]
    pub retire: Option<String>,
    /// How to sign and encrypt. Without recipients, changes are encrypted to the signers.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seal: Seal,
    /// Whose changes to take, and what to decrypt them with, which by default is the signing key.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
}

/// What a sync did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SyncReport {
    /// The store's id in the repository.
    pub store: String,
    /// How many memories it has sent changes of.
    pub sent: u64,
    /// The size of the files that it wrote.
    pub bytes_sent: u64,
    /// Rows that it gained.
    pub added: u64,
    /// Rows that changed.
    pub changed: u64,
    /// Rows that others have removed or forgotten.
    pub deleted: u64,
    /// How many conflicts are open, old ones included.
    pub conflicts: u64,
    /// Files that have not arrived whole, and are left for the next run.
    pub waiting: u64,
    /// Whether what it sends is encrypted.
    pub encrypted: bool,
    /// Whether that is signed.
    pub signed: bool,
    /// The files that it did not take. All else was done.
    pub refused: Findings,
    /// All else that a user should know of.
    pub warnings: Findings,
}

/// Syncs the store at `db`, which is made if need be. The store changes in one transaction, and whatever cuts the
/// run short, the next one sends what this one has not.
pub fn sync(db: impl AsRef<Path>, options: &SyncOptions, control: &Control) -> Result<SyncReport> {
    sync_as(db.as_ref(), Settings::default(), options, control)
}

/// A store that has no settings starts from `first`.
pub(crate) fn sync_as(db: &Path, first: Settings, options: &SyncOptions, control: &Control) -> Result<SyncReport> {
    let db = &publish::resolve(db)?;
    let mut report = sync_once(db, first, options, control)?;
    if let Some(settings) = Settings::of_store(db, control)?.filter(|settings| settings.is_behind) {
        let options = SyncOptions { undo_deletes: false, resend: false, retire: None, ..options.clone() };
        let again = sync_once(db, settings, &options, control)?;
        (report.added, report.changed) = (report.added + again.added, report.changed + again.changed);
        (report.deleted, report.conflicts) = (report.deleted + again.deleted, again.conflicts);
    }
    Ok(report)
}

fn sync_once(db: &Path, first: Settings, options: &SyncOptions, control: &Control) -> Result<SyncReport> {
    if options.repo.is_none() && first.repo.as_os_str().is_empty() && Settings::of_store(db, control)?.is_none() {
        return Err(not_shared(db));
    }
    let staging = lock(db, control)?;
    let old = Settings::of_store(db, control)?;
    let mut settings = old.clone().unwrap_or(first).with(options)?;
    if settings.author.is_empty() {
        let login = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        settings.author = login.unwrap_or_else(|| db.file_name().unwrap_or_default().to_string_lossy().into_owned());
    }
    let keys = Keys::read(&settings, options.seal.prompt.as_ref())?;
    let repository = Repository::list(&settings, options.repo.is_some(), control)?;
    if let Some(old) = old.as_ref().filter(|old| old.repo != settings.repo && old.count > 0)
        && repository.files.is_empty()
        && !options.resend
    {
        let message = format!("nobody has synced there, and this store's repository is {}", old.repo.display());
        return Err(Error::refuse(Reason::OtherRepository, repository.storage.location(), message));
    }
    if !repository.storage.is_bucket() {
        store::check_not_store_file(db, repository.storage.location())?;
    }
    store::load::create_store(db, control)?;
    Run { db, options, keys, repository, staging, report: SyncReport::default(), control }.finish(old, settings)
}

/// Syncs of one store take turns.
pub(super) fn lock(db: &Path, control: &Control) -> Result<Staging> {
    Staging::acquire(&with_suffix(db, "-sync"), control)
}

/// Has the next sync write the store's files anew, since they hold what has been erased from its rows.
pub(crate) fn ask_for_resend(db: &Path, control: &Control) -> Result<()> {
    change_settings(db, |settings| settings.keys.clear(), control)
}

pub(crate) fn pause(db: &Path, control: &Control) -> Result<()> {
    change_settings(db, |settings| settings.is_paused = true, control)
}

fn change_settings(db: &Path, change: impl FnOnce(&mut Settings), control: &Control) -> Result<()> {
    if Settings::of_store(db, control)?.is_none() {
        return Ok(());
    }
    let (_turn, connection) = (lock(db, control)?, store::open_writer(db, control)?);
    let mut settings = Settings::require(&connection, db)?;
    change(&mut settings);
    settings.write(&connection, db)
}

/// A repository as it was when it was listed.
pub(super) struct Repository {
    pub(super) storage: Storage,
    /// Those of the store's channel, oldest first.
    pub(super) files: Vec<ChangeFile>,
    has_encrypted_file: bool,
}

impl Repository {
    pub(super) fn list(settings: &Settings, may_be_new: bool, control: &Control) -> Result<Self> {
        let storage = Storage::at(&settings.repo)?;
        if !may_be_new && !storage.is_bucket() && !storage.location().exists() {
            return Err(Error::refuse(Reason::NotARepository, storage.location(), "the folder is not there"));
        }
        let objects = storage.list(control)?;
        let mut files =
            Vec::from_iter(objects.iter().filter_map(|object| ChangeFile::parse(&object.name, object.size)));
        if let Some(other) = objects.first().filter(|_| files.is_empty() && settings.store.is_empty())
            && objects.iter().all(|object| object.name != SETTINGS)
        {
            let message = format!("it holds other files, such as {}", other.name);
            return Err(Error::refuse(Reason::NotARepository, storage.location(), message));
        }
        files.retain(|file| file.kind == settings.channel.name());
        files.sort_by_cached_key(|file| file.name.split_once('/').map(|(_, rest)| rest.to_owned()));
        Ok(Self { has_encrypted_file: objects.iter().any(|object| object.name.ends_with(".age")), storage, files })
    }
}

struct Run<'a> {
    db: &'a Path,
    options: &'a SyncOptions,
    keys: Keys,
    repository: Repository,
    staging: Staging,
    report: SyncReport,
    control: &'a Control,
}

impl Run<'_> {
    fn finish(mut self, old: Option<Settings>, mut settings: Settings) -> Result<SyncReport> {
        let (db, control) = (self.db, self.control);
        let known =
            if old.is_some() { KnownFile::all(&Store::open(db, control)?.connection).at(db)? } else { Vec::new() };
        let numbers = HashMap::<&str, i64>::from_iter(known.iter().map(|file| (file.name.as_str(), file.number)));
        let has_new_scope = old.as_ref().is_some_and(|old| old.namespaces != settings.namespaces);
        let reads_all = has_new_scope || settings.is_behind || self.options.undo_deletes;
        let fetched = self.fetch(|file| reads_all || !numbers.contains_key(file.name.as_str()))?;
        self.report.waiting = fetched.iter().filter(|(_, copy)| matches!(copy, Ok(None))).count() as u64;

        let (file, former) = (platform::lasting_id(db).at(db)?, settings.store.clone());
        let is_copy = settings.file != file;
        let is_unknown_own = |file: &ChangeFile| file.store == former && !numbers.contains_key(file.name.as_str());
        let path = db.to_string_lossy().into_owned();
        let was_set_back =
            if is_copy { settings.path == path } else { self.repository.files.iter().any(is_unknown_own) };
        let retired = self.options.retire.as_deref().map(|name| self.store_named(name, &former)).transpose()?;
        if is_copy || was_set_back {
            (settings.store, settings.file) = (identity::random_id(), file);
        }
        let has_new_keys = old.as_ref().is_some_and(|old| old.keys != self.keys.digest());
        (settings.keys, settings.path) = (self.keys.digest(), path);
        // What has not arrived whole is still to be read again.
        settings.is_behind = reads_all && self.report.waiting > 0;

        let mut replica = Replica::begin(db, settings, control)?;
        let count = replica.settings.count;
        self.review_files(&replica, &known, is_copy)?;
        let undone = if self.options.undo_deletes { replica.undo_deletes()? } else { Vec::new() };
        replica.capture(has_new_scope)?;
        self.merge(&mut replica, fetched, &numbers)?;
        if let Some(incomplete) = replica.not_undone(&undone)? {
            let is_listed = |known: &KnownFile| self.repository.files.iter().any(|file| file.name == known.name);
            if self.report.waiting > 0 || known.iter().any(|file| !file.is_stale && !is_listed(file)) {
                return Err(incomplete.in_file(self.repository.storage.location()).into());
            }
            self.report.warnings.push(incomplete);
        }
        if !self.options.allow_mass_delete {
            replica.held_deletes(count).map_or(Ok(()), |held| Err(Error::from(held.in_file(db))))?;
        }
        self.report.sent = replica.count_unsent()?;
        // Nobody else would erase what is forgotten from their files.
        for gone in retired.iter().chain(was_set_back.then_some(&former)) {
            replica.execute("UPDATE shared_files SET is_own = true WHERE instr(name, ? || '/') = 1", [gone])?;
        }
        if was_set_back || retired.is_some() || has_new_keys || self.options.resend {
            replica.resend()?;
        }
        replica.unfile_stale()?;
        let is_as_before = old.as_ref() == Some(&replica.settings);
        if has_new_scope || old.is_none() {
            self.report.warnings.extend(replica.empty_namespaces()?);
        }
        self.send(replica, is_as_before)?;

        // What was forgotten elsewhere leaves this file's bytes too.
        memories::erase_deleted(db, control)?;
        (self.report.encrypted, self.report.signed) = (self.keys.encrypts(), self.keys.sign_key.is_some());
        Ok(self.report)
    }

    /// The id of the other store that has files, and whose id starts so.
    fn store_named(&self, start: &str, own: &str) -> Result<String> {
        let stores = BTreeSet::from_iter(self.repository.files.iter().map(|file| file.store.as_str()));
        match Vec::from_iter(stores.into_iter().filter(|&id| id != own && id.starts_with(start)))[..] {
            [only] if !start.is_empty() => Ok(only.to_owned()),
            _ => Err(Error::usage(format!("{start:?} does not name exactly one other store of the repository"))),
        }
    }

    fn fetch(&self, is_wanted: impl Fn(&ChangeFile) -> bool) -> Result<Vec<(ChangeFile, Result<Option<PathBuf>>)>> {
        let (Repository { storage, files, .. }, mut fetched) = (&self.repository, Vec::new());
        let wanted = Vec::from_iter(files.iter().filter(|file| is_wanted(file)));
        self.control.begin(Phase::Reading, wanted.iter().map(|file| file.size).sum());
        for file in wanted {
            match inbox::fetch(storage, file, &self.staging, self.control) {
                // One member's file that this user may not read is no reason to take nothing.
                Err(Error::Io { path, source }) if path == storage.path(&file.name) => {
                    fetched.push((file.clone(), Err(Error::Io { path, source })));
                }
                copy => fetched.push((file.clone(), Ok(copy?))),
            }
        }
        Ok(fetched)
    }

    /// Finds the store's files that never got to the repository, or were lost there. A copy leaves the others to its original.
    fn review_files(&self, replica: &Replica, known: &[KnownFile], is_copy: bool) -> Result<()> {
        let listed = HashMap::<&str, u64>::from_iter(self.repository.files.iter().map(|file| (&*file.name, file.size)));
        for file in known {
            let sql = match listed.get(file.name.as_str()) {
                size if file.is_own && !file.is_stale && size != Some(&file.size) => {
                    for table in ["shared_log", "shared_tombstones"] {
                        replica.execute(&format!("UPDATE {table} SET file = 0 WHERE file = ?"), [file.number])?;
                    }
                    if is_copy { "DELETE FROM shared_files" } else { "UPDATE shared_files SET is_stale = true" }
                }
                None => "DELETE FROM shared_files",
                Some(_) if file.is_own && is_copy => "UPDATE shared_files SET (is_own, is_stale) = (false, false)",
                Some(_) => continue,
            };
            replica.execute(&format!("{sql} WHERE number = ?"), [file.number])?;
        }
        Ok(())
    }

    fn merge(
        &mut self,
        replica: &mut Replica,
        fetched: Vec<(ChangeFile, Result<Option<PathBuf>>)>,
        numbers: &HashMap<&str, i64>,
    ) -> Result<()> {
        let (quiet, mut has_new_tombstone) = (self.control.unobserved(), false);
        self.control.begin(Phase::Writing, fetched.iter().map(|(file, _)| file.size).sum());
        for (file, copy) in fetched {
            let shown = self.repository.storage.path(&file.name);
            let read = |path: PathBuf| Received::read(File::open(&path).at(&path)?, &file, &shown, &self.keys, &quiet);
            match copy.and_then(|copy| copy.map(read).transpose()) {
                Ok(Some(received)) => {
                    has_new_tombstone |= replica.merge(&file, numbers.get(file.name.as_str()).copied(), received)?;
                }
                Ok(None) => {}
                Err(Error::Refused { first, .. })
                    if !matches!(first.reason, Reason::InvalidKey | Reason::PassphraseRequired) =>
                {
                    self.report.refused.push(as_refusal_of_member(*first));
                }
                Err(Error::Io { path, source }) if path == shown => {
                    self.report.refused.push(Finding::new(Reason::Io, source.to_string()).in_file(path));
                }
                Err(error) => return Err(error),
            }
            self.control.advance(file.size)?;
        }
        replica.save_postponed()?;
        let mut suspects = std::mem::take(&mut replica.suspects);
        if has_new_tombstone {
            suspects.extend(replica.covered()?);
        }
        replica.forget_covered(suspects)?;
        replica.clear_noted()
    }

    /// Commits first, so that the write lock is never held over the network.
    fn send(&mut self, mut replica: Replica, is_as_before: bool) -> Result<()> {
        let (storage, control) = (&self.repository.storage, self.control);
        let mut files = Vec::new();
        if replica.has_unsent()? {
            self.report.warnings.extend(self.check_keys(&replica.settings)?);
            replica.sql(|connection| replica.change.write(connection, self.keys.own_name().as_deref()))?;
            files = replica.write_files(&self.keys, &self.staging)?;
        }
        let stale: Vec<String> = replica.column("SELECT name FROM shared_files WHERE is_own AND is_stale", [])?;
        let counts = replica.counts;
        (self.report.added, self.report.changed, self.report.deleted) = (counts.added, counts.changed, counts.deleted);
        (self.report.store, self.report.conflicts) = (replica.settings.store.clone(), replica.count_conflicts()?);
        if replica.transaction().has_changes() || !is_as_before {
            self.report.warnings.append(&mut replica.commit()?);
        } else {
            drop(replica);
        }

        control.begin(Phase::Finishing, 0);
        let open = readers_of(storage)?;
        let access = if self.keys.encrypts() { open } else { Access::to(self.db).at(self.db)? };
        for (file, path) in &files {
            let fill = |write: Append<'_>| write(&fs::read(path).at(path)?).map(|()| file.name.clone());
            storage.put(&file.store, access, fill, control)?;
            self.report.bytes_sent += file.size;
        }
        let new = HashSet::<&String>::from_iter(files.iter().map(|(file, _)| &file.name));
        let is_listed = |name: &&String| self.repository.files.iter().any(|file| file.name == **name);
        stale
            .iter()
            .filter(|name| !new.contains(name))
            .filter(is_listed)
            .try_for_each(|name| storage.delete(name, control))
    }

    /// Fails if what is sent would give more away than the team has so far, or would be refused by all.
    fn check_keys(&self, settings: &Settings) -> Result<Option<Finding>> {
        let (Repository { storage, has_encrypted_file, .. }, keys) = (&self.repository, &self.keys);
        let refuse = |reason, message| Err(Error::refuse(reason, storage.location(), message));
        if !keys.encrypts() && *has_encrypted_file {
            refuse(Reason::TeamRequired, "it is encrypted, and this store knows nobody to encrypt to")
        } else if !keys.encrypts() && storage.is_bucket() && !settings.is_unencrypted {
            refuse(Reason::TeamRequired, "changes in a bucket need someone to be encrypted to")
        } else if keys.signers.is_some() && keys.sign_key.is_none() {
            refuse(Reason::SignatureRequired, "only signed changes are taken there, and this store has no key")
        } else {
            let unlisted = settings.signers.as_ref().filter(|_| keys.own_name().is_none());
            let message = "it does not list this store's key, so whoever goes by it refuses this store's changes";
            Ok(unlisted.map(|path| Finding::new(Reason::UnknownSigner, message).in_file(path)))
        }
    }
}

/// The remedies for a package do not fit a team.
fn as_refusal_of_member(mut finding: Finding) -> Finding {
    if finding.reason == Reason::WrongKey {
        (finding.reason, finding.message) = (Reason::NotARecipient, "it is not encrypted to this store's key".into());
    }
    finding
}
