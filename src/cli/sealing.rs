//! The flags that every command shares for signing, encryption and pipes.

use std::path::{Path, PathBuf};

use clap::Args;
use hotmem::sealing::{Prompt, Seal, Signature, SignatureState, Trust};

use super::output::{Escaped, Output, Summary};

/// Asks on the terminal itself, so that it works in the middle of a pipeline.
fn prompt() -> Option<Prompt> {
    Some(Prompt::new(|question| rpassword::prompt_password(Escaped(question))))
}

#[derive(Args)]
pub(super) struct SealFlags {
    /// Sign the package with this OpenSSH private key
    #[arg(long, value_name = "KEY", display_order = 90)]
    sign_key: Option<PathBuf>,
    /// Encrypt a .tar.age or a pipe to this age or SSH public key, or to a file of them
    #[arg(long, value_name = "RECIPIENT", display_order = 91)]
    encrypt_to: Vec<String>,
    /// Encrypt with a passphrase, which is asked for [default for a .tar.age without --encrypt-to]
    #[arg(long, conflicts_with = "encrypt_to", display_order = 92)]
    passphrase: bool,
}

impl SealFlags {
    /// If the package at `path` takes stdout, reports go to stderr from here on.
    pub(super) fn options(self, path: &Path, output: &Output) -> Seal {
        if path == Path::new("-") {
            output.leave_stdout();
        }
        let Self { sign_key, encrypt_to, passphrase } = self;
        Seal { sign_key, recipients: encrypt_to, passphrase, prompt: prompt(), stdout: true, buckets: true }
    }
}

/// The keys of a repository, which remembers them.
#[derive(Args)]
pub(super) struct KeyFlags {
    /// Sign what is written with this OpenSSH private key [default: the one that this machine last used]
    #[arg(long, value_name = "KEY", display_order = 90)]
    sign_key: Option<PathBuf>,
    /// Encrypt what is written to this age or SSH public key, or to a file of them [default: the repository's]
    #[arg(long, value_name = "RECIPIENT", display_order = 91)]
    encrypt_to: Vec<String>,
}

impl KeyFlags {
    pub(super) fn options(self) -> Seal {
        Seal { sign_key: self.sign_key, recipients: self.encrypt_to, prompt: prompt(), ..Seal::default() }
    }
}

/// The keys of a team, which a shared store remembers.
#[derive(Args)]
pub(super) struct TeamFlags {
    /// Sign changes with this OpenSSH private key
    #[arg(long, value_name = "KEY", display_order = 90)]
    sign_key: Option<PathBuf>,
    /// Take only changes that were signed by a key in this allowed_signers file
    #[arg(long, value_name = "FILE", display_order = 91)]
    signers: Option<PathBuf>,
    /// Encrypt changes to this age or SSH public key, or to a file of them [default: the signers]
    #[arg(long, value_name = "RECIPIENT", display_order = 92)]
    encrypt_to: Vec<String>,
    /// Decrypt with this age identity file or SSH private key [default: the signing key]
    #[arg(long, value_name = "FILE", display_order = 93)]
    identity: Vec<PathBuf>,
}

impl TeamFlags {
    pub(super) fn options(self) -> (Seal, Trust) {
        let seal = KeyFlags { sign_key: self.sign_key, encrypt_to: self.encrypt_to }.options();
        (seal, Trust { signers: self.signers, identities: self.identity, ..Trust::default() })
    }
}

#[derive(Args)]
pub(super) struct TrustFlags {
    /// Accept only a package that was signed by a key in this allowed_signers file
    #[arg(long, value_name = "FILE", display_order = 93)]
    signers: Option<PathBuf>,
    #[command(flatten)]
    identity: IdentityFlags,
}

impl TrustFlags {
    pub(super) fn options(self) -> Trust {
        Trust { signers: self.signers, ..self.identity.options() }
    }
}

#[derive(Args)]
pub(super) struct IdentityFlags {
    /// Decrypt with this age identity file or SSH private key
    #[arg(long, value_name = "FILE", display_order = 94)]
    identity: Vec<PathBuf>,
}

impl IdentityFlags {
    pub(super) fn options(self) -> Trust {
        Trust { signers: None, identities: self.identity, prompt: prompt(), stdin: true, buckets: true }
    }
}

impl Summary {
    /// Says who signed, or that nobody looked. An unsigned package keeps the line of HotMem 0.2.6.
    pub(super) fn with_signature(self, signature: &Signature) -> Self {
        match (signature.signature, &signature.signer, &signature.signer_key) {
            (SignatureState::Unsigned, ..) => self,
            (_, Some(signer), Some(key)) => self.with("signer", signer).with("signer_key", key),
            _ => self.with("signer", "not checked"),
        }
    }
}
