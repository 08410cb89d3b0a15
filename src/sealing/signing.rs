//! `manifest.json.sig`: an OpenSSH signature of the manifest's bytes.

use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;
use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use super::key_file;
use super::options::Prompt;
use crate::io::files::checkout;
use crate::{Error, Reason, Result};

pub(crate) const SIGNATURE: &str = "manifest.json.sig";
/// Keeps a signature that the key made for another purpose from passing as one of ours.
pub(super) const NAMESPACE: &str = "hotmem";

/// A private key that is unlocked.
#[derive(Clone)]
pub(crate) struct SigningKey {
    key: PrivateKey,
    path: PathBuf,
}

impl SigningKey {
    pub(crate) fn read(path: &Path, prompt: Option<&Prompt>) -> Result<Self> {
        let text = key_file::normalize(&key_file::text(path)?);
        let invalid = |message: String| Error::refuse(Reason::InvalidKey, path, message);
        let mut key = PrivateKey::from_openssh(&text).map_err(|error| invalid(explain(&text, &error)))?;
        if !matches!(key.algorithm(), Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. }) {
            let hint = "sign the folder with ssh-keygen -Y sign -n hotmem";
            return Err(invalid(format!("a key of the type {} cannot sign here; {hint}", key.algorithm())));
        }
        if key.is_encrypted() {
            let wrong = |_| Error::refuse(Reason::WrongKey, path, "the passphrase does not unlock this key");
            key = key.decrypt(Prompt::unlock(prompt, path)?.expose_secret()).map_err(wrong)?;
        }
        Ok(Self { key, path: path.to_owned() })
    }

    /// As in a `.pub` file, without the comment.
    pub(crate) fn public_key(&self) -> String {
        PublicKey::from(self.key.public_key().key_data().clone()).to_string()
    }

    /// The text of the signature file. It is checked, so that a damaged key shows now and not at a restore.
    pub(crate) fn sign(&self, manifest: &[u8]) -> Result<String> {
        let sign = || {
            let signature = self.key.sign(NAMESPACE, HashAlg::Sha512, manifest)?;
            self.key.public_key().verify(NAMESPACE, manifest, &signature)?;
            signature.to_pem(LineEnding::LF)
        };
        sign().map_err(|error| Error::refuse(Reason::InvalidKey, &self.path, format!("the key cannot sign: {error}")))
    }
}

/// Why a text is no OpenSSH private key.
fn explain(text: &str, error: &ssh_key::Error) -> String {
    if text.contains("OPENSSH PRIVATE KEY") {
        format!("the OpenSSH private key is damaged, or of a kind that cannot be used: {error}")
    } else if text.contains("PRIVATE KEY-----") {
        "the key is in the old PEM format; ssh-keygen -p -f KEY rewrites it in OpenSSH's".into()
    } else if key_file::is_secret(text) {
        "an age identity cannot sign; make a key with ssh-keygen -t ed25519".into()
    } else if PublicKey::from_openssh(text.trim()).is_ok() {
        "this is the public key; name the private one".into()
    } else {
        "this is not an OpenSSH private key".into()
    }
}

/// The signature in `file`, if it is of `manifest`. Whose key made it is another question.
pub(crate) fn check(file: &[u8], manifest: &[u8], path: &Path) -> Result<SshSig> {
    let bad = |message: String| Error::refuse(Reason::BadSignature, path, message);
    let signature = SshSig::from_pem(key_file::normalize(&key_file::decode(file)))
        .map_err(|error| bad(format!("this is not an SSH signature: {error}")))?;
    if signature.namespace() != NAMESPACE {
        let namespace = crate::finding::excerpt(signature.namespace());
        return Err(bad(format!("the signature was made for the namespace {namespace:?}, not {NAMESPACE:?}")));
    }
    // The key of a certificate signs, but the certificate is what the signature names.
    let key = signature.public_key().certificate().map_or(signature.public_key(), |certified| certified.public_key());
    SshSig::new(key.clone(), NAMESPACE, signature.hash_alg(), signature.signature().clone())
        .and_then(|plain| PublicKey::from(key.clone()).verify(NAMESPACE, manifest, &plain))
        .map_err(|_| bad(checkout::explained("the signature is not that of this manifest", manifest)))?;
    Ok(signature)
}
