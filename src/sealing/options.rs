//! What a caller says about keys and pipes, and what a report says about a signature.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use age::secrecy::{ExposeSecret, SecretString};
use parking_lot::Mutex;
use serde::Serialize;

use crate::{Error, Reason, Result};

/// The path that stands for a pipe, where the caller allows one.
pub(crate) const PIPE: &str = "-";

/// How a package is opened. The default checks no signer, decrypts nothing and never waits for a person.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// An OpenSSH `allowed_signers` file. With it, only a package that one of them signed is read.
    pub signers: Option<PathBuf>,
    /// Files of age identities or SSH private keys, for an encrypted package.
    pub identities: Vec<PathBuf>,
    /// Asks for the passphrase of a package or an identity.
    pub prompt: Option<Prompt>,
    /// Whether the path `-` means standard input.
    pub stdin: bool,
    /// Whether a path may be the URL of something in a bucket.
    pub buckets: bool,
}

/// How a package is written. The default neither signs nor encrypts.
#[derive(Clone, Debug, Default)]
pub struct Seal {
    /// An OpenSSH private key to sign the manifest with.
    pub sign_key: Option<PathBuf>,
    /// Who may decrypt: each an age or SSH public key, or the path of a file of them.
    pub recipients: Vec<String>,
    /// Encrypt with a passphrase from `prompt`. A `.tar.age` path without recipients implies it.
    pub passphrase: bool,
    /// Asks for the passphrase of the package or the signing key.
    pub prompt: Option<Prompt>,
    /// Whether the path `-` means standard output.
    pub stdout: bool,
    /// Whether the path of a snapshot may be a URL in a bucket.
    pub buckets: bool,
}

/// A way to ask for a passphrase.
#[derive(Clone)]
pub struct Prompt(Arc<Ask>);

type Ask = dyn Fn(&str) -> io::Result<String> + Send + Sync;

impl Prompt {
    /// `ask` gets the question to show, and returns the answer.
    pub fn new(ask: impl Fn(&str) -> io::Result<String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(ask))
    }

    /// One that asks each question once, for a run that opens many files with one key.
    pub(crate) fn remembering(&self) -> Self {
        let (ask, answers) = (self.0.clone(), Mutex::new(HashMap::<String, SecretString>::new()));
        Self::new(move |question| match answers.lock().entry(question.to_owned()) {
            Entry::Occupied(known) => Ok(known.get().expose_secret().to_owned()),
            Entry::Vacant(slot) => ask(question).inspect(|answer| _ = slot.insert(answer.clone().into())),
        })
    }

    /// Asks about the file at `path`.
    pub(crate) fn ask(prompt: Option<&Self>, question: &str, path: &Path) -> Result<SecretString> {
        let refuse =
            |why: &str| Error::refuse(Reason::PassphraseRequired, path, format!("it needs a passphrase, and {why}"));
        match prompt.ok_or_else(|| refuse("nobody can be asked for one"))?.0(question) {
            Ok(answer) if answer.is_empty() => Err(refuse("none was given")),
            Ok(answer) => Ok(answer.into()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(Error::Interrupted),
            Err(error) => Err(refuse(&format!("none could be read from a terminal: {error}"))),
        }
    }

    /// Asks for the passphrase that opens the file at `path`.
    pub(super) fn unlock(prompt: Option<&Self>, path: &Path) -> Result<SecretString> {
        Self::ask(prompt, &format!("Passphrase for {}: ", path.display()), path)
    }
}

impl fmt::Debug for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prompt")
    }
}

/// What is known of who made a package.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Signature {
    /// Whether there is a signature, and whether it was checked.
    pub signature: SignatureState,
    /// The principals that the signers' file gives the key, once verified.
    pub signer: Option<String>,
    /// The key's fingerprint, as `ssh-keygen -l` prints it, once verified.
    pub signer_key: Option<String>,
}

/// How far a signature is known to be good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub enum SignatureState {
    /// There is no signature.
    #[default]
    Unsigned,
    /// There is one, but no signers were given to check it against.
    NotChecked,
    /// One of the given signers made it.
    Verified,
}
