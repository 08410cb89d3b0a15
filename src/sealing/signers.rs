//! OpenSSH's `allowed_signers`: which keys may sign, for what, and when.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use ssh_key::public::KeyData;
use ssh_key::{Certificate, HashAlg, PublicKey};
use wildmatch::WildMatch;

use super::key_file;
use super::options::{Signature, SignatureState};
use super::signing::NAMESPACE;
use crate::finding::excerpt;
use crate::{Error, Finding, Reason, Result};

pub(crate) struct Signers {
    path: PathBuf,
    entries: Vec<(u64, Entry)>,
    /// A line that cannot be read allows nobody, and may be why a signer is not found.
    first_bad_line: Option<(u64, String)>,
}

struct Entry {
    principals: String,
    options: Options,
    key: KeyData,
}

#[derive(Default)]
struct Options {
    is_authority: bool,
    namespaces: Option<String>,
    valid_after: Option<Timestamp>,
    valid_before: Option<Timestamp>,
}

impl Signers {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(&key_file::text(path)?, path)
    }

    pub(crate) fn parse(text: &str, path: &Path) -> Result<Self> {
        if key_file::is_secret(text) {
            return Err(Error::refuse(Reason::InvalidSigners, path, "this is a private key, not a list of signers"));
        }
        let mut signers = Self { path: path.to_owned(), entries: Vec::new(), first_bad_line: None };
        for (number, line) in key_file::lines(text) {
            match Entry::parse(line) {
                Ok(entry) => signers.entries.push((number, entry)),
                Err(why) => drop(signers.first_bad_line.get_or_insert((number, why))),
            }
        }
        if signers.entries.is_empty() {
            let (number, why) = signers.first_bad_line.unwrap_or((0, "the file lists no signer".into()));
            return Err(Finding::new(Reason::InvalidSigners, why).in_file(path).at_line(number).into());
        }
        Ok(signers)
    }

    /// The keys that may sign now, as in `.pub` files. The holders of an authority's certificates are not known.
    pub(crate) fn keys(&self) -> Vec<String> {
        let now = Timestamp::now();
        let admitted = |entry: &&Entry| !entry.options.is_authority && entry.admit(&entry.key, now).is_ok();
        let entries = self.entries.iter().map(|(_, entry)| entry).filter(admitted);
        entries.map(|entry| PublicKey::from(entry.key.clone()).to_string()).collect()
    }

    /// Who has the key that this line of a `.pub` file gives.
    pub(crate) fn name_of(&self, key: &str) -> Option<String> {
        self.identify(&parse_key(key)?, &self.path).ok()?.signer
    }

    /// Who `key` is, if it may sign packages now. `signature` is the file that names it.
    pub(crate) fn identify(&self, key: &KeyData, signature: &Path) -> Result<Signature> {
        let fingerprint = key.certificate().map_or(key, Certificate::public_key).fingerprint(HashAlg::Sha256);
        let (now, mut objection) = (Timestamp::now(), None);
        for (number, entry) in self.entries.iter().filter(|(_, entry)| entry.is_about(key)) {
            match entry.admit(key, now) {
                Ok(signer) => {
                    let signer_key = Some(fingerprint.to_string());
                    return Ok(Signature { signature: SignatureState::Verified, signer: Some(signer), signer_key });
                }
                Err(why) => drop(objection.get_or_insert(format!("lists on line {number}, but {why}"))),
            }
        }
        let verdict = objection.unwrap_or_else(|| match &self.first_bad_line {
            Some((number, why)) => format!("does not list; its line {number} was left out, because {why}"),
            None => "does not list".into(),
        });
        let message = format!("signed by the key {fingerprint}, which {} {verdict}", self.path.display());
        Err(Error::refuse(Reason::UnknownSigner, signature, message))
    }
}

impl Entry {
    /// `PRINCIPALS [OPTIONS] KEYTYPE KEY [COMMENT]`
    fn parse(line: &str) -> Result<Self, String> {
        if parse_key(line).is_some() {
            return Err("a line starts with a name for the signer, such as alice@example.com, and then the key".into());
        }
        let (principals, rest) = split_unquoted(line, char::is_whitespace)?;
        let principals = principals.replace('"', "");
        if let Some(key) = parse_key(rest) {
            return Ok(Self { principals, options: Options::default(), key });
        }
        let (options, rest) = split_unquoted(rest.trim_start(), char::is_whitespace)?;
        let key = parse_key(rest).ok_or("there is no whole public key after the name and the options")?;
        Ok(Self { principals, options: Options::parse(options)?, key })
    }

    fn is_about(&self, key: &KeyData) -> bool {
        if self.options.is_authority {
            key.certificate().is_some_and(|certificate| *certificate.signature_key() == self.key)
        } else {
            *key == self.key
        }
    }

    /// The signer's names, or why this line does not let the key sign.
    fn admit(&self, key: &KeyData, now: Timestamp) -> Result<String, String> {
        let Options { is_authority, namespaces, valid_after, valid_before } = &self.options;
        if let Some(list) = namespaces.as_ref().filter(|list| !matches(list, NAMESPACE)) {
            return Err(format!("only for the namespaces {:?}", excerpt(list)));
        }
        if let Some(start) = valid_after.filter(|&start| now < start) {
            return Err(format!("only from {start}"));
        }
        if let Some(end) = valid_before.filter(|&end| now.as_second() > end.as_second()) {
            return Err(format!("only until {end}"));
        }
        let mut names = match key.certificate().filter(|_| *is_authority) {
            None => Vec::from_iter(self.principals.split(',').filter(|name| !name.starts_with('!'))),
            Some(certificate) => {
                let (time, authority) = (now.as_second().unsigned_abs(), self.key.fingerprint(HashAlg::Sha256));
                if !certificate.cert_type().is_user() || certificate.validate_at(time, [&authority]).is_err() {
                    return Err("its certificate is not a user's, or is not valid now".into());
                }
                certificate.valid_principals().iter().map(String::as_str).collect()
            }
        };
        names.retain(|name| !name.is_empty() && matches(&self.principals, name));
        if names.is_empty() { Err("under no name that the line allows".into()) } else { Ok(names.join(",")) }
    }
}

impl Options {
    fn parse(mut text: &str) -> Result<Self, String> {
        let mut options = Self::default();
        while !text.is_empty() {
            let (option, rest) = split_unquoted(text, |character| character == ',')?;
            let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            let unquoted = || {
                let inner = value.and_then(|value| value.strip_prefix('"')?.strip_suffix('"'));
                inner.map(|inner| inner.replace("\\\"", "\"")).ok_or(format!("{name} needs a value in double quotes"))
            };
            let is_repeated = match name.to_ascii_lowercase().as_str() {
                "cert-authority" if value.is_none() => std::mem::replace(&mut options.is_authority, true),
                "namespaces" => options.namespaces.replace(unquoted()?).is_some(),
                "valid-after" => options.valid_after.replace(parse_time(&unquoted()?)?).is_some(),
                "valid-before" => options.valid_before.replace(parse_time(&unquoted()?)?).is_some(),
                _ => return Err(format!("{:?} is not an option of allowed_signers", excerpt(option))),
            };
            if is_repeated {
                return Err(format!("{name} is given twice"));
            }
            text = rest;
        }
        Ok(options)
    }
}

/// A key or a certificate, without its comment.
fn parse_key(text: &str) -> Option<KeyData> {
    let text = Vec::from_iter(text.split_whitespace().take(2)).join(" ");
    let certificate = Certificate::from_openssh(&text).map(KeyData::from);
    certificate.or_else(|_| PublicKey::from_openssh(&text).map(KeyData::from)).ok()
}

/// What comes before and after the first separator outside double quotes.
fn split_unquoted(text: &str, is_separator: impl Fn(char) -> bool) -> Result<(&str, &str), String> {
    let mut is_quoted = false;
    for (index, character) in text.char_indices() {
        if character == '"' && !text[..index].ends_with('\\') {
            is_quoted = !is_quoted;
        } else if !is_quoted && is_separator(character) {
            return Ok((&text[..index], &text[index + character.len_utf8()..]));
        }
    }
    if is_quoted { Err("a double quote is not closed".into()) } else { Ok((text, "")) }
}

/// A pattern list of `ssh_config(5)`: some pattern matches, and none that is negated.
fn matches(list: &str, name: &str) -> bool {
    let (negated, plain): (Vec<_>, Vec<_>) = list.split(',').partition(|pattern| pattern.starts_with('!'));
    let fits = |pattern: &str| WildMatch::new(pattern).matches(name);
    plain.into_iter().any(fits) && !negated.into_iter().any(|pattern| fits(&pattern[1..]))
}

/// `YYYYMMDD[HHMM[SS]]`, in the system's time zone unless `Z` or `UTC` follows.
fn parse_time(text: &str) -> Result<Timestamp, String> {
    let upper = text.to_ascii_uppercase();
    let (digits, zone) = match upper.strip_suffix('Z').or(upper.strip_suffix("UTC")) {
        Some(digits) => (digits, TimeZone::UTC),
        None => (upper.as_str(), TimeZone::system()),
    };
    let is_well_formed = matches!(digits.len(), 8 | 12 | 14) && digits.bytes().all(|byte| byte.is_ascii_digit());
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok().filter(|_| is_well_formed);
    // The last days of the year 9999, a common way to say never, are past the last timestamp.
    time.map(|time| zone.to_timestamp(time).unwrap_or(Timestamp::MAX))
        .ok_or_else(|| format!("{:?} is not a time of the form YYYYMMDD[HHMM[SS]][Z]", excerpt(text)))
}
