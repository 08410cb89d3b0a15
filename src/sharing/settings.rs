//! What a store remembers of its repository and its keys, and the keys of a run.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::run::SyncOptions;
use crate::format::typed::row::PREFIX;
use crate::format::{Field, Record, ShortHash};
use crate::io::files::check_local_path;
use crate::io::{Digest, storage};
use crate::sealing::encrypt::{self, Encryption};
use crate::sealing::signers::Signers;
use crate::sealing::signing::SigningKey;
use crate::sealing::{Prompt, Trust};
use crate::store::Store;
use crate::{At, Control, Error, Reason, Result};

const TABLE: &str = "shared_settings";

/// What a store holds. Stores of two kinds share a repository, and do not meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Channel {
    #[default]
    Memories,
    /// A project's history, which only hotmem writes.
    Tasks,
}

impl Channel {
    /// In the name of a file.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Memories => "sync",
            Self::Tasks => "tasks",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub(super) channel: Channel,
    pub(super) repo: PathBuf,
    pub(super) author: String,
    /// All are shared if there is none.
    pub(super) namespaces: Vec<String>,
    pub(super) sign_key: Option<PathBuf>,
    /// Keys and the paths of files of them. If there is none, the signers are the recipients.
    pub(super) recipients: Vec<String>,
    pub(super) is_unencrypted: bool,
    pub(super) signers: Option<PathBuf>,
    pub(super) identities: Vec<PathBuf>,
    /// The name of the store's folder in the repository.
    pub(super) store: String,
    /// Tells the store's file from a copy of it.
    pub(super) file: String,
    /// Where that file was. A copy in the same place has been put there to set the store back.
    pub(super) path: String,
    /// Whether a memory has come back into the shared namespaces, so that all files have to be read again.
    pub(super) is_behind: bool,
    /// [`Keys::digest`] at the last sync. If it differs, the store sends everything again.
    pub(super) keys: String,
    /// How many shared memories there were then.
    pub(super) count: u64,
    /// Whether the user has stopped sharing it.
    pub(crate) is_paused: bool,
}

impl Settings {
    /// `None` if there is no store at `db`, or it has never been synced.
    pub(crate) fn of_store(db: &Path, control: &Control) -> Result<Option<Self>> {
        Store::open_if_present(db, control)?.map_or(Ok(None), |store| Self::read(&store.connection, db))
    }

    pub(super) fn read(connection: &Connection, db: &Path) -> Result<Option<Self>> {
        if !connection.table_exists(None, TABLE).at(db)? {
            return Ok(None);
        }
        let text = connection.query_row("SELECT json FROM shared_settings", [], |row| row.get::<_, String>(0));
        let damaged = |_| Error::refuse(Reason::CorruptStore, db, "its table shared_settings is damaged");
        text.optional().at(db)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
    }

    pub(super) fn require(connection: &Connection, db: &Path) -> Result<Self> {
        Self::read(connection, db)?.ok_or_else(|| not_shared(db))
    }

    pub(super) fn write(&self, connection: &Connection, db: &Path) -> Result<()> {
        let text = serde_json::to_string(self)
            .map_err(|_| Error::usage("the paths of a repository and its keys must be UTF-8"))?;
        connection
            .execute("INSERT OR REPLACE INTO shared_settings (rowid, json) VALUES (1, ?)", [text])
            .map(drop)
            .at(db)
    }

    /// For another store that is to use the same repository and keys.
    pub(crate) fn lend(self, channel: Channel) -> Self {
        let (store, file, keys) = Default::default();
        let namespaces = if channel == self.channel { self.namespaces.clone() } else { Vec::new() };
        Self { channel, namespaces, store, file, keys, count: 0, is_paused: false, ..self }
    }

    /// With what the options say in the place of what was remembered.
    pub(super) fn with(mut self, options: &SyncOptions) -> Result<Self> {
        let SyncOptions { repo, name, namespaces, all_namespaces, allow_unencrypted, seal, trust, .. } = options;
        let absolute = |path: &PathBuf| std::path::absolute(path).at(path);
        if seal.passphrase {
            return Err(Error::usage("changes are encrypted to public keys, and not with a passphrase"));
        } else if repo.as_ref().is_some_and(|repo| repo.as_os_str().is_empty()) {
            return Err(Error::usage("the path of the repository is empty"));
        } else if let Some(repo) = repo {
            self.repo =
                if storage::is_bucket(repo) { repo.clone() } else { check_local_path(repo).and(absolute(repo))? };
        }
        self.author = name.clone().unwrap_or(self.author);
        if (*all_namespaces || !namespaces.is_empty()) && self.channel == Channel::Memories {
            self.namespaces = Vec::from_iter(std::collections::BTreeSet::from_iter(namespaces.clone()));
        }
        if *allow_unencrypted || !seal.recipients.is_empty() {
            let remember = |given: &String| match encrypt::recipient_file(given) {
                Some(path) => absolute(&path).map(|path| path.display().to_string()),
                None => Ok(given.clone()),
            };
            self.recipients = seal.recipients.iter().map(remember).collect::<Result<_>>()?;
            self.is_unencrypted = self.recipients.is_empty();
        }
        self.sign_key = seal.sign_key.as_ref().map(absolute).transpose()?.or(self.sign_key);
        self.signers = trust.signers.as_ref().map(absolute).transpose()?.or(self.signers);
        if !trust.identities.is_empty() {
            self.identities = trust.identities.iter().map(absolute).collect::<Result<_>>()?;
        }
        Ok(Self { is_paused: false, ..self })
    }
}

pub(super) fn not_shared(db: &Path) -> Error {
    Error::refuse(Reason::NotShared, db, "this store has no repository yet")
}

/// Which memories are shared.
pub(super) struct Scope {
    pub(super) namespaces: Vec<String>,
    /// A project's typed records are files, which git shares.
    pub(super) skips_typed: bool,
}

impl Scope {
    pub(super) fn covers(&self, record: &Record<'_>) -> bool {
        (self.namespaces.is_empty() || self.namespaces.iter().any(|name| name == record.text(Field::Namespace)))
            && !(self.skips_typed && record.text(Field::Identifier).starts_with(PREFIX))
    }

    pub(super) fn covers_namespace(&self, hash: ShortHash) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|name| ShortHash::of_namespace(name) == hash)
    }

    pub(super) fn count_rows(&self, connection: &Connection) -> rusqlite::Result<u64> {
        let mut sql = "SELECT count(*) FROM memories".to_owned();
        let mut conditions =
            Vec::from_iter(self.skips_typed.then(|| format!("NOT ({})", crate::store::statuses::is_typed())));
        let names = (!self.namespaces.is_empty()).then(|| serde_json::json!(self.namespaces).to_string());
        conditions
            .extend(names.is_some().then(|| "coalesce(namespace, '') IN (SELECT value FROM json_each(?))".into()));
        if !conditions.is_empty() {
            sql = format!("{sql} WHERE {}", conditions.join(" AND "));
        }
        connection.query_one(&sql, rusqlite::params_from_iter(names), |row| row.get(0)).map(i64::unsigned_abs)
    }
}

/// How a run signs, encrypts and opens files. Key files are read on each run, so an edit of one changes the team.
pub(super) struct Keys {
    pub(super) sign_key: Option<SigningKey>,
    pub(super) signers: Option<Signers>,
    pub(super) trust: Trust,
    recipients: Vec<String>,
}

impl Keys {
    pub(super) fn read(settings: &Settings, prompt: Option<&Prompt>) -> Result<Self> {
        let prompt = prompt.map(Prompt::remembering);
        let sign_key = settings.sign_key.as_deref().map(|path| SigningKey::read(path, prompt.as_ref())).transpose()?;
        let signers = settings.signers.as_deref().map(Signers::read).transpose()?;
        let mut recipients = encrypt::public_keys(&settings.recipients)?;
        if let Some(signers) = signers.as_ref().filter(|_| recipients.is_empty() && !settings.is_unencrypted) {
            recipients = signers.keys();
            recipients.extend(sign_key.as_ref().map(SigningKey::public_key));
        }
        recipients.sort();
        recipients.dedup();
        let identities = if settings.identities.is_empty() {
            Vec::from_iter(settings.sign_key.clone())
        } else {
            settings.identities.clone()
        };
        let keys = Self { sign_key, signers, trust: Trust { identities, prompt, ..Trust::default() }, recipients };
        keys.encryption().map(|_| keys)
    }

    pub(super) fn encrypts(&self) -> bool {
        !self.recipients.is_empty()
    }

    pub(super) fn encryption(&self) -> Result<Option<Encryption>> {
        self.encrypts().then(|| Encryption::to_keys(&self.recipients)).transpose()
    }

    /// What the signers call this store's key.
    pub(super) fn own_name(&self) -> Option<String> {
        self.signers.as_ref()?.name_of(&self.sign_key.as_ref()?.public_key())
    }

    /// Differs for another team.
    pub(super) fn digest(&self) -> String {
        let mut signers = self.signers.as_ref().map(Signers::keys).unwrap_or_default();
        signers.sort();
        let own = self.sign_key.as_ref().map(SigningKey::public_key);
        Digest::of(serde_json::json!([self.recipients, signers, own]).to_string()).short(32)
    }
}
