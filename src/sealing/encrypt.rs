//! Encrypts an archive with age, to recipients or with a passphrase.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use age::secrecy::{ExposeSecret, SecretString};
use age::ssh::ParseRecipientKeyError;
use age::{EncryptError, Encryptor, Recipient};
use age_core::format::{FileKey, Stanza};
use parking_lot::Mutex;

use super::key_file;
use super::options::{Prompt, Seal};
use crate::io::{Append, relay};
use crate::{At, Control, Error, Finding, Reason, Result};

/// The cost of a passphrase: 2^18 rounds of scrypt and 256 MiB, as the age command has it.
const WORK_FACTOR: u8 = 18;

/// The header's mark on a package that holds attachments.
pub(crate) const ATTACHMENTS_MARK: &str = "hotmem-attachments";

/// The header's mark for a format. Whoever encrypts to others cannot look inside the file that
/// the output replaces, so the header says what it is.
pub(crate) fn format_mark(format: &str) -> String {
    format!("hotmem-{format}")
}

/// How an archive is encrypted.
pub(crate) enum Encryption {
    Recipients(Vec<Box<dyn Recipient + Send>>),
    Passphrase(SecretString),
}

impl Encryption {
    /// Reads the recipients, or asks twice for a passphrase for `output`.
    pub(crate) fn of(seal: &Seal, output: &Path) -> Result<Self> {
        if seal.recipients.is_empty() {
            let ask = |question: &str| Prompt::ask(seal.prompt.as_ref(), question, output);
            let passphrase = ask(&format!("New passphrase for {}: ", output.display()))?;
            if ask("The same passphrase again: ")?.expose_secret() != passphrase.expose_secret() {
                return Err(Error::refuse(Reason::PassphraseRequired, output, "the two passphrases differ"));
            }
            return Ok(Self::Passphrase(passphrase));
        }
        Self::to_keys(&public_keys(&seal.recipients)?)
    }

    /// `keys` are like those of [`public_keys`]. None is taken for a path.
    pub(crate) fn to_keys(keys: &[String]) -> Result<Self> {
        let encryption = Self::Recipients(parse(&keys.join("\n"), None)?);
        // Some kinds of recipient cannot be mixed. That shows now, before any work is done.
        encryption.encryptor(Vec::new())?;
        Ok(encryption)
    }

    /// Hands the age file of `plaintext` to `write`. A passphrase leaves no room for `marks`, and needs none.
    pub(crate) fn encrypt(
        &self,
        mut plaintext: impl Read + Send,
        marks: Vec<String>,
        shown: &Path,
        write: Append<'_>,
        control: &Control,
    ) -> Result<()> {
        let ciphertext = Mutex::default();
        let mut stream = Some(self.encryptor(marks)?.wrap_output(SharedBuffer(&ciphertext)).at(shown)?);
        let make = |block: &mut Vec<u8>| {
            let Some(mut open) = stream.take() else { return Ok(false) };
            if relay::read_block(&mut plaintext, block, shown)? {
                open.write_all(block).at(shown)?;
                stream = Some(open);
            } else {
                open.finish().at(shown)?;
            }
            block.clear();
            std::mem::swap(block, &mut ciphertext.lock());
            Ok(true)
        };
        relay::run(make, write, control)
    }

    fn encryptor(&self, marks: Vec<String>) -> Result<Encryptor> {
        let encryptor = match self {
            Self::Passphrase(passphrase) => {
                let mut recipient = age::scrypt::Recipient::new(passphrase.clone());
                recipient.set_work_factor(WORK_FACTOR);
                Encryptor::with_recipients([&recipient as _].into_iter())
            }
            Self::Recipients(recipients) => {
                let mut recipients = recipients.iter().map(Box::as_ref);
                let last = recipients.next_back().map(|recipient| Marked { recipient, marks });
                Encryptor::with_recipients(recipients.map(|other| other as _).chain(last.iter().map(|last| last as _)))
            }
        };
        encryptor.map_err(|error| Finding::new(Reason::InvalidKey, format!("cannot encrypt: {error}")).into())
    }
}

/// Collects what age writes, and lets it be taken away while age holds the writer.
struct SharedBuffer<'a>(&'a Mutex<Vec<u8>>);

impl Write for SharedBuffer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The keys that the arguments are or name, without their comments.
pub(crate) fn public_keys(arguments: &[String]) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for argument in arguments {
        let file = recipient_file(argument);
        let text = file.as_deref().map_or_else(|| Ok(argument.clone()), key_file::text)?;
        parse(&text, file.as_deref())?;
        let key = |(_, line): (u64, &str)| Vec::from_iter(words(line).take(2)).join(" ");
        keys.extend(key_file::lines(&text).map(key));
    }
    Ok(keys)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_whitespace().take_while(|word| !word.starts_with('#'))
}

/// The file that an argument names, unless it looks like a key. A key is never looked up as a
/// path, so that no file in the current folder can take a recipient's place.
pub(crate) fn recipient_file(argument: &str) -> Option<PathBuf> {
    let (text, path) = (argument.trim(), Path::new(argument));
    let is_key = text.starts_with("age1") && text.len() > 50 && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
        || text.contains(" AAAA")
        || key_file::is_secret(text);
    (!is_key && path.exists()).then(|| path.to_owned())
}

/// One recipient a line. None is left out silently: its owner could not open the backup.
fn parse(text: &str, file: Option<&Path>) -> Result<Vec<Box<dyn Recipient + Send>>> {
    let invalid = |line, message: String| {
        let finding = Finding::new(Reason::InvalidKey, message);
        Error::from(if let Some(file) = file { finding.in_file(file).at_line(line) } else { finding })
    };
    if key_file::is_secret(text) {
        let message = "a private key is no recipient; age-keygen -y or ssh-keygen -y prints its public key";
        return Err(invalid(0, message.into()));
    }
    let describe = |line: &str, why| match file {
        Some(_) => format!("the line {why}"),
        None => format!("the recipient {:?} {why}", crate::finding::excerpt(line)),
    };
    let parsed = key_file::lines(text)
        .map(|(number, line)| parse_one(line, file.is_none()).map_err(|why| invalid(number, describe(line, why))));
    let recipients = parsed.collect::<Result<Vec<_>>>()?;
    if recipients.is_empty() { Err(invalid(0, "no recipient is given".into())) } else { Ok(recipients) }
}

#[expect(deprecated, reason = "X25519 and SSH keys are the ones that people have")]
fn parse_one(line: &str, may_be_path: bool) -> Result<Box<dyn Recipient + Send>, &'static str> {
    fn boxed<R: Recipient + Send + FromStr + 'static>(text: &str) -> Option<Box<dyn Recipient + Send>> {
        Some(Box::new(text.parse::<R>().ok()?))
    }
    let words = Vec::from_iter(words(line));
    if words.iter().skip(2).any(|word| word.starts_with("AAAA") || word.starts_with("age1")) {
        return Err("holds more than one key; give each its own line, or its own --encrypt-to");
    }
    if let [word] = words[..]
        && let Some(native) = boxed::<age::x25519::Recipient>(word).or_else(|| boxed::<age::pq::Recipient>(word))
    {
        return Ok(native);
    }
    match words[..words.len().min(2)].join(" ").parse::<age::ssh::Recipient>() {
        Ok(recipient) => Ok(Box::new(recipient)),
        Err(ParseRecipientKeyError::RsaModulusTooSmall) => Err("is an RSA key of fewer than 2048 bits"),
        Err(ParseRecipientKeyError::RsaModulusTooLarge) => Err("is an RSA key that is too large"),
        Err(ParseRecipientKeyError::Unsupported(_) | ParseRecipientKeyError::Ignore) => {
            Err("is an SSH key that age cannot encrypt to; it takes ssh-ed25519 and ssh-rsa")
        }
        Err(_) if may_be_path => Err("is neither an age or SSH public key nor a file"),
        Err(_) => Err("is not one age or SSH public key"),
    }
}

/// A recipient, followed in the header by empty stanzas that every age reader skips.
struct Marked<'a> {
    recipient: &'a dyn Recipient,
    marks: Vec<String>,
}

impl Recipient for Marked<'_> {
    fn wrap_file_key(&self, key: &FileKey) -> Result<(Vec<Stanza>, HashSet<String>), EncryptError> {
        let (mut stanzas, labels) = self.recipient.wrap_file_key(key)?;
        stanzas.extend(self.marks.iter().map(|mark| Stanza { tag: mark.clone(), args: Vec::new(), body: Vec::new() }));
        Ok((stanzas, labels))
    }
}
