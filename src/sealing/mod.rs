//! Sign and encrypt a package, and say whose signature to accept.
//!
//! Whatever writes a package takes a [`Seal`], and whatever reads one takes a [`Trust`].
//!
//! ```no_run
//! use hotmem::sealing::{Seal, Trust};
//! use hotmem::{Control, SnapshotOptions, VerifyOptions};
//!
//! # fn main() -> hotmem::Result<()> {
//! let control = Control::default();
//! let seal = Seal { sign_key: Some("my_key".into()), recipients: vec!["friend.pub".into()], ..Default::default() };
//! hotmem::snapshot("brain.db", "brain.tar.age", &SnapshotOptions { seal, ..Default::default() }, &control)?;
//!
//! let trust = Trust { signers: Some("my_key.pub".into()), identities: vec!["friend".into()], ..Default::default() };
//! hotmem::verify("brain.tar.age", &VerifyOptions { trust, ..Default::default() }, &control)?;
//! # Ok(())
//! # }
//! ```

pub(crate) mod decrypt;
pub(crate) mod encrypt;
mod key_file;
pub(crate) mod options;
pub(crate) mod signers;
pub(crate) mod signing;

pub(crate) use self::decrypt::Encrypted;
pub(crate) use self::options::PIPE;
pub use self::options::{Prompt, Seal, Signature, SignatureState, Trust};
pub(crate) use self::signing::SIGNATURE;
