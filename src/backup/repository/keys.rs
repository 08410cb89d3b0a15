//! `hotmem-repository.json`, in which a repository remembers that it is encrypted and signed, and the keys of a run.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::format::{Destination, Format};
use crate::io::{Append, Digest, Storage, files};
use crate::platform::Access;
use crate::sealing::Seal;
use crate::sealing::encrypt::{self, Encryption};
use crate::sealing::signers::Signers;
use crate::sealing::signing::SigningKey;
use crate::{At, Control, Error, Finding, Reason, Result, limits};

pub(crate) const SETTINGS: &str = "hotmem-repository.json";
const FORMAT: &str = "hotmem-repository-v1";

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    format: String,
    /// The public keys that new files are encrypted to.
    pub(crate) recipients: Vec<String>,
    /// The public keys that have signed.
    pub(crate) signers: Vec<String>,
    /// The ids of the files from before the first signature.
    pub(crate) unsigned: Vec<String>,
}

impl Settings {
    pub(crate) fn read(storage: &Storage, control: &Control) -> Result<Option<Self>> {
        let (Some(file), path) = (storage.open(SETTINGS, control)?, storage.path(SETTINGS)) else { return Ok(None) };
        let bytes = files::read_limited(file, &path, limits::KEY_FILE_BYTES)?;
        let damaged = |why| Error::refuse(Reason::NotARepository, &path, format!("the file is damaged: {why}"));
        let text = files::decode_text(&bytes, &path, Reason::NotARepository)?;
        let settings: Self = serde_json::from_str(&text).map_err(damaged)?;
        if settings.format != FORMAT {
            return Err(Error::refuse(Reason::UnsupportedSchema, &path, format!("its format is not {FORMAT}")));
        }
        Ok(Some(settings))
    }

    fn write(&self, storage: &Storage, control: &Control) -> Result<()> {
        let text = format!("{:#}\n", serde_json::json!(self));
        storage.put("", readers_of(storage)?, |write| write(text.as_bytes()).map(|()| SETTINGS.to_owned()), control)
    }

    /// Whoever can write to the repository can change them, so they catch only mistakes.
    pub(crate) fn signers(&self, storage: &Storage) -> Result<Option<Signers>> {
        let lines = String::from_iter(self.signers.iter().map(|key| format!("repository {key}\n")));
        (!lines.is_empty()).then(|| Signers::parse(&lines, &storage.path(SETTINGS))).transpose()
    }
}

/// Who may read a file that gives nothing away.
pub(crate) fn readers_of(storage: &Storage) -> Result<Access> {
    if storage.is_bucket() {
        return Ok(Access::OWNER_ONLY);
    }
    let folder = storage.location();
    std::fs::create_dir_all(folder).and_then(|()| Access::to(folder)).at(folder)
}

/// The keys that this machine last used with a repository. Others may be able to change what that says.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pins {
    recipients: Vec<String>,
    sign_key: Option<PathBuf>,
}

/// What a run finds of keys.
pub(crate) struct Found<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) settings: Option<&'a Settings>,
    /// The id of each file, and whether it is encrypted.
    pub(crate) files: Vec<(&'a str, bool)>,
    pub(crate) pins: Pins,
}

/// How a run signs and encrypts what it writes.
pub(crate) struct Keys {
    pub(crate) pins: Pins,
    /// As the repository now has them.
    pub(crate) settings: Settings,
    key: Option<SigningKey>,
}

impl Keys {
    /// Takes those of `seal`, or else those of the last run, and has the repository remember them.
    pub(crate) fn settle(
        Found { storage, settings, files, mut pins }: Found<'_>,
        seal: &Seal,
        allow_unencrypted: bool,
        control: &Control,
    ) -> Result<(Self, Vec<Finding>)> {
        let (path, is_new) = (storage.location(), settings.is_none() && files.is_empty());
        if seal.passphrase {
            return Err(Error::usage("a repository is encrypted to public keys, and not with a passphrase"));
        } else if is_new && allow_unencrypted {
            pins.recipients.clear();
        }
        let old = settings.cloned().unwrap_or_default();
        let mut recipients = encrypt::public_keys(&seal.recipients)?;
        recipients.sort();
        recipients.dedup();
        if recipients.is_empty() {
            if settings.is_some() && !pins.recipients.is_empty() && pins.recipients != old.recipients {
                let message = "its recipients are not those that this machine last encrypted to";
                return Err(Error::refuse(Reason::RepositoryChanged, &storage.path(SETTINGS), message));
            }
            recipients = if pins.recipients.is_empty() { old.recipients.clone() } else { pins.recipients };
        }
        if !recipients.is_empty() {
            Encryption::to_keys(&recipients)?;
        } else if files.iter().any(|&(_, is_encrypted)| is_encrypted) {
            return Err(Error::refuse(Reason::EncryptionRequired, path, "it is encrypted, and no longer says to whom"));
        } else if is_new && storage.is_bucket() && !allow_unencrypted {
            return Err(Error::refuse(
                Reason::EncryptionRequired,
                path,
                "a new repository in a bucket needs a recipient",
            ));
        }

        let sign_key =
            seal.sign_key.as_deref().map(|key| std::path::absolute(key).at(key)).transpose()?.or(pins.sign_key);
        let key = sign_key.as_deref().map(|key| SigningKey::read(key, seal.prompt.as_ref())).transpose()?;
        let mut new = Settings { format: FORMAT.into(), recipients: recipients.clone(), ..old.clone() };
        match key.as_ref().map(SigningKey::public_key) {
            None if !old.signers.is_empty() => {
                return Err(Error::refuse(Reason::SignatureRequired, path, "it is signed"));
            }
            Some(public) if !old.signers.contains(&public) => new.signers.push(public),
            _ => {}
        }
        if old.signers.is_empty() && key.is_some() {
            new.unsigned = files.iter().map(|&(id, _)| id.to_owned()).collect();
        }
        if new != old {
            new.write(storage, control)?;
        }
        let mut warnings = Vec::new();
        if !files.is_empty() && settings.is_some() && new.recipients != old.recipients {
            let earlier = if old.recipients.is_empty() { "stay unencrypted" } else { "still need the earlier keys" };
            let message = format!("it has new recipients from now on; its earlier files {earlier}");
            warnings.push(Finding::new(Reason::NewRecipients, message).in_file(path));
        }
        Ok((Self { pins: Pins { recipients, sign_key }, settings: new, key }, warnings))
    }

    pub(crate) fn encrypts(&self) -> bool {
        !self.pins.recipients.is_empty()
    }

    pub(crate) fn signs(&self) -> bool {
        self.key.is_some()
    }

    /// Differs for other keys.
    pub(super) fn digest(&self) -> Digest {
        Digest::of(format!("{:?} {:?}", self.pins.recipients, self.key.as_ref().map(SigningKey::public_key)))
    }

    /// For a file that [`Keys::store`] adds to the repository.
    pub(crate) fn destination(&self, storage: &Storage, format: Format) -> Result<Destination> {
        let encryption = self.encrypts().then(|| Encryption::to_keys(&self.pins.recipients)).transpose()?;
        Destination::unnamed(storage.location(), format, self.key.clone(), encryption)
    }

    /// Adds a file to `folder`, for at most `access` to read unless it is encrypted. `name` gets its digest and size.
    pub(crate) fn store(
        &self,
        destination: Destination,
        (storage, folder): (&Storage, &str),
        access: Access,
        name: impl FnOnce(Digest, u64) -> String,
        control: &Control,
    ) -> Result<Digest> {
        let (mut hasher, mut size) = (Sha256::new(), 0);
        let fill = |write: Append<'_>| {
            let mut count_and_write = |bytes: &[u8]| {
                hasher.update(bytes);
                size += bytes.len() as u64;
                write(bytes)
            };
            destination.write_to(&mut count_and_write, control).map(|()| name(hasher.clone().into(), size))
        };
        storage.put(folder, if self.encrypts() { readers_of(storage)? } else { access }, fill, control)?;
        Ok(hasher.into())
    }
}

/// The digest of a file, which is then at its start again.
pub(crate) fn digest_of(file: &mut (impl Read + Seek), path: &Path, control: &Control) -> Result<Digest> {
    let digest = files::copy_hashing(&mut *file, path, files::discard, control)?;
    file.rewind().at(path).map(|()| digest)
}
