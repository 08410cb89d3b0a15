//! Opens an age file, binary or armored, with identities or a passphrase.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use age::armor::ArmoredReader;
use age::stream::StreamReader;
use age::{DecryptError, Decryptor, Identity, IdentityFile};

use super::key_file;
use super::options::{Prompt, Trust};
use crate::io::limited::LimitedReader;
use crate::io::{Append, Span, relay};
use crate::{At, Control, Error, Finding, Reason, Result, limits};

const MAGIC: &[u8] = b"age-encryption.org/";
const ARMOR: &[u8] = b"-----BEGIN AGE ENCRYPTED FILE-----";
/// The most that a file may ask for: 2^22 rounds of scrypt and 4 GiB, as the age command has it.
const MOST_WORK: u8 = 22;

pub(crate) fn is_encrypted(head: &[u8]) -> bool {
    head.starts_with(MAGIC) || head.starts_with(ARMOR)
}

/// An age file whose header has been read.
pub(crate) struct Encrypted<'a, R = Box<dyn BufRead + Send + 'a>> {
    path: &'a Path,
    decryptor: Decryptor<R>,
}

impl<'a> Encrypted<'a> {
    pub(crate) fn open(bytes: impl Read + Send + 'a, path: &'a Path) -> Result<Self> {
        let (bytes, set_limit) = LimitedReader::new(bytes, limits::HEADER_BYTES);
        let mut bytes = BufReader::new(bytes);
        let is_armored = bytes.fill_buf().at(path)?.starts_with(b"-");
        let bytes: Box<dyn BufRead + Send> =
            if is_armored { Box::new(ArmoredReader::new(bytes)) } else { Box::new(bytes) };
        let decryptor = Decryptor::new_buffered(bytes).map_err(|error| refusal(error, path))?;
        set_limit(u64::MAX);
        Ok(Self { path, decryptor })
    }
}

impl<'a> Encrypted<'a, ArmoredReader<BufReader<Span>>> {
    /// For a reader that seeks in the plaintext.
    pub(crate) fn open_seekable(bytes: Span, path: &'a Path) -> Result<Self> {
        // Only `open` limits the size of the header.
        Encrypted::open(bytes.clone(), path)?;
        let decryptor = Decryptor::new_buffered(ArmoredReader::new(bytes)).map_err(|error| refusal(error, path))?;
        Ok(Self { path, decryptor })
    }
}

impl<R: BufRead + Send> Encrypted<'_, R> {
    pub(crate) fn has_mark(&self, mark: &str) -> bool {
        self.decryptor.has_recipient_stanza_tag(mark) == Some(true)
    }

    /// Hands the plaintext to `write`. Only success says that it was whole.
    pub(crate) fn decrypt(self, trust: &Trust, write: Append<'_>, control: &Control) -> Result<()> {
        let path = self.path;
        relay::copy(self.plaintext(trust, control)?, path, write, control).map_err(|error| match error {
            Error::Io { path: file, source } if file == path => refusal(DecryptError::Io(source), path),
            error => error,
        })
    }

    pub(crate) fn plaintext(self, trust: &Trust, control: &Control) -> Result<StreamReader<R>> {
        let (path, needs_passphrase) = (self.path, self.decryptor.is_scrypt());
        let keys = if needs_passphrase {
            let mut identity = age::scrypt::Identity::new(Prompt::unlock(trust.prompt.as_ref(), path)?);
            identity.set_max_work_factor(MOST_WORK);
            vec![Key::Ready(Box::new(identity))]
        } else if trust.identities.is_empty() {
            return Err(Error::refuse(Reason::IdentityRequired, path, "the file is encrypted"));
        } else {
            let files = trust.identities.iter().map(|file| read_identities(file, trust, control));
            files.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
        };
        let ring = KeyRing { keys, prompt: trust.prompt.as_ref(), failure: Cell::new(None) };
        self.decryptor.decrypt([&ring as _].into_iter()).map_err(|error| match error {
            DecryptError::DecryptionFailed if needs_passphrase => {
                Error::refuse(Reason::WrongKey, path, "the passphrase is wrong")
            }
            error => ring.failure.take().unwrap_or_else(|| refusal(error, path)),
        })
    }
}

fn refusal(error: DecryptError, path: &Path) -> Error {
    let (reason, message) = match error {
        DecryptError::Io(source) if source.raw_os_error().is_some() => {
            return Error::Io { path: path.to_owned(), source };
        }
        DecryptError::NoMatchingKeys => (Reason::WrongKey, "it is not encrypted to any of the given identities"),
        DecryptError::ExcessiveWork { .. } => (Reason::LimitExceeded, "its passphrase would take too much work to try"),
        DecryptError::UnknownFormat => (Reason::CorruptEncryption, "the age header is damaged, or of a newer version"),
        DecryptError::Io(_) => (Reason::CorruptEncryption, "the encrypted data is cut or damaged"),
        _ => (Reason::CorruptEncryption, "the age header is cut or damaged"),
    };
    Error::refuse(reason, path, message)
}

enum Key<'a> {
    Ready(Box<dyn Identity>),
    Locked(age::ssh::EncryptedKey, &'a Path),
}

/// Tries the keys that are ready, and only then asks for the passphrase of each other one.
struct KeyRing<'a> {
    keys: Vec<Key<'a>>,
    prompt: Option<&'a Prompt>,
    /// Why a key could not be unlocked, which age's own errors have no room for.
    failure: Cell<Option<Error>>,
}

type Unwrapped = Option<Result<age_core::format::FileKey, DecryptError>>;

impl KeyRing<'_> {
    fn unlock(&self, key: &age::ssh::EncryptedKey, path: &Path) -> Result<age::ssh::Identity> {
        let wrong = |_| Error::refuse(Reason::WrongKey, path, "the passphrase does not unlock this key");
        Ok(key.decrypt(Prompt::unlock(self.prompt, path)?).map_err(wrong)?.into())
    }
}

impl Identity for KeyRing<'_> {
    fn unwrap_stanza(&self, stanza: &age_core::format::Stanza) -> Unwrapped {
        self.unwrap_stanzas(std::slice::from_ref(stanza))
    }

    fn unwrap_stanzas(&self, stanzas: &[age_core::format::Stanza]) -> Unwrapped {
        let ready = |key: &Key<'_>| if let Key::Ready(key) = key { key.unwrap_stanzas(stanzas) } else { None };
        let is_for_ssh = stanzas.iter().any(|stanza| stanza.tag.starts_with("ssh-"));
        let locked = |key: &Key<'_>| match key {
            Key::Locked(key, path) if is_for_ssh => match self.unlock(key, path) {
                Ok(key) => key.unwrap_stanzas(stanzas),
                Err(error) => {
                    self.failure.set(Some(error));
                    None
                }
            },
            _ => None,
        };
        self.keys.iter().find_map(ready).or_else(|| self.keys.iter().find_map(locked))
    }
}

/// The keys of an age identity file, which may itself have a passphrase, or an SSH private key.
fn read_identities<'a>(path: &'a Path, trust: &Trust, control: &Control) -> Result<Vec<Key<'a>>> {
    let mut bytes = key_file::bytes(path)?;
    if is_encrypted(&bytes) {
        let (ciphertext, with_prompt) =
            (std::mem::take(&mut bytes), Trust { prompt: trust.prompt.clone(), ..Trust::default() });
        let mut keep = |block: &[u8]| {
            bytes.extend_from_slice(block);
            Ok(())
        };
        Encrypted::open(ciphertext.as_slice(), path)?.decrypt(&with_prompt, &mut keep, control)?;
    }
    let text = key_file::decode(&bytes);
    let invalid = |line, why: &str| Error::from(Finding::new(Reason::InvalidKey, why).in_file(path).at_line(line));
    if text.contains("PRIVATE KEY-----") {
        return match age::ssh::Identity::from_buffer(key_file::normalize(&text).as_bytes(), None) {
            Ok(age::ssh::Identity::Encrypted(key)) => Ok(vec![Key::Locked(key, path)]),
            Ok(key @ age::ssh::Identity::Unencrypted(_)) => Ok(vec![Key::Ready(Box::new(key))]),
            Ok(_) => Err(invalid(0, "age cannot use this SSH key; it takes ssh-ed25519 and ssh-rsa")),
            Err(_) => Err(invalid(0, "the SSH private key is damaged, or not in OpenSSH's format")),
        };
    }
    let mut keys = Vec::new();
    for (number, line) in key_file::lines(&text) {
        let is_public = ["age1", "ssh-"].iter().any(|start| line.starts_with(start));
        let why = if is_public { "this is a public key; name the private one" } else { "this is not an age identity" };
        let parsed = IdentityFile::from_buffer(line.as_bytes()).ok().and_then(|file| file.into_identities().ok());
        keys.extend(parsed.ok_or_else(|| invalid(number, why))?.into_iter().map(|key| Key::Ready(key)));
    }
    if keys.is_empty() { Err(invalid(0, "the file holds no identity")) } else { Ok(keys) }
}
