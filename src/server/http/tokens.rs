//! The file of tokens, each bound to namespaces and to reading or writing. It is read again when it changes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use toml_edit::{Document, Item};

use crate::finding::excerpt;
use crate::io::{Digest, Stamp, files};
use crate::server::access::{Access, check_namespace};
use crate::{Error, Finding, Reason, Result};

const LARGEST_FILE: usize = 64 << 20;
const KEYS: [&str; 5] = ["token", "sha256", "namespaces", "all_namespaces", "access"];
pub(super) const TOKEN_FORM: &str = "a token is one word of ASCII letters, digits and punctuation";

/// Digests are looked up, so the time that takes tells nothing of a token.
type Grants = HashMap<[u8; 32], Arc<Access>>;

pub(super) fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub(super) struct TokenFile {
    pub(super) path: PathBuf,
    state: Mutex<State>,
}

struct State {
    grants: Grants,
    /// Of the file as it was last read. `None` if it was missing.
    stamp: Option<Stamp>,
    /// Whether a further write could have left that stamp as it is.
    is_unsettled: bool,
    is_valid: bool,
}

impl TokenFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let stamp = Stamp::of(path).ok();
        let mut state = State { grants: Grants::new(), stamp, is_unsettled: true, is_valid: true };
        read_into(&mut state.grants, path)?;
        Ok(Self { path: path.to_owned(), state: state.into() })
    }

    /// A file that has become invalid is passed to `warn` once.
    pub(super) fn find(&self, token: Digest, warn: impl FnOnce(&Error)) -> Option<Arc<Access>> {
        let (mut state, stamp) = (self.state.lock(), Stamp::of(&self.path).ok());
        let is_settled = stamp.is_none_or(|stamp| stamp.unsettled_for().is_zero());
        if stamp != state.stamp || state.is_unsettled && is_settled {
            let read = read_into(&mut state.grants, &self.path);
            if let Some(error) = read.as_ref().err().filter(|_| stamp != state.stamp || state.is_valid) {
                warn(error);
            }
            (state.stamp, state.is_unsettled, state.is_valid) = (stamp, !is_settled, read.is_ok());
        }
        state.grants.get(&token.0).cloned()
    }

    pub(super) fn is_valid(&self) -> bool {
        self.state.lock().is_valid
    }
}

/// `grants` stay as they are if the file is not TOML. A faulty table grants nothing, so that a token which is struck out
/// stops working. No message quotes a value, since any may be a token in the wrong place.
fn read_into(grants: &mut Grants, path: &Path) -> Result<()> {
    let text = files::read_named_text(path, LARGEST_FILE, Reason::InvalidTokens)?;
    let refuse = |span: Option<std::ops::Range<usize>>, message: &str| {
        let line = text.bytes().take(span.map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count();
        Error::from(Finding::new(Reason::InvalidTokens, message).in_file(path).at_line(line as u64 + 1))
    };
    let document = Document::parse(text.as_str())
        .map_err(|error| refuse(error.span(), &format!("not TOML: {}", error.message())))?;
    grants.clear();
    let (mut faults, mut ambiguous) = (Vec::new(), Vec::new());
    for (name, entry) in document.iter() {
        let span = || document.key(name).and_then(|key| key.span());
        match grant(name, entry).map(|(Digest(token), access)| (token, grants.insert(token, access.into()))) {
            Ok((_, None)) => {}
            Ok((token, Some(other))) => {
                let other = excerpt(other.name.as_deref().unwrap_or_default());
                faults.push(refuse(span(), &format!("[{}] has the same token as [{other}]", excerpt(name))));
                ambiguous.push(token);
            }
            Err(message) => faults.push(refuse(span(), &message)),
        }
    }
    grants.retain(|token, _| !ambiguous.contains(token));
    faults.into_iter().next().map_or(Ok(()), Err)
}

fn grant(name: &str, entry: &Item) -> Result<(Digest, Access), String> {
    let table = entry.as_table_like().ok_or("each token needs a heading of its own, such as [acme]")?;
    let wrong = |what: &str| format!("[{}]: {what}", excerpt(name));
    if let Some((key, value)) = table.iter().find(|(key, _)| !KEYS.contains(key)) {
        return Err(wrong(&if value.is_table() {
            "a name with a dot in it needs quotes".into()
        } else {
            format!("unknown key {:?}; the keys are {}", excerpt(key), KEYS.join(", "))
        }));
    }
    let text = |key: &str| {
        let unquoted = || wrong(&format!("{key} must be a text in quotes"));
        table.get(key).map(|value| value.as_str().map(str::trim).ok_or_else(unquoted)).transpose()
    };
    let token = match (text("token")?, text("sha256")?) {
        (Some(token), None) => is_token(token).then(|| Digest::of(token)).ok_or_else(|| wrong(TOKEN_FORM))?,
        (None, Some(hex)) => Digest::from_hex(&hex.to_lowercase())
            .filter(|digest| *digest != Digest::of("") && *digest != Digest::of("\n"))
            .ok_or_else(|| wrong("sha256 is the 64 hex digits of a token's digest"))?,
        _ => return Err(wrong("give either token or sha256")),
    };
    let may_write = match text("access")?.map(str::to_lowercase).as_deref() {
        Some("read") => false,
        Some("write") => true,
        _ => return Err(wrong("access must be \"read\" or \"write\"")),
    };
    let named = |value: &Item| match value.as_array() {
        Some(list) => list.iter().map(|name| name.as_str().map(String::from)).collect(),
        None => value.as_str().map(|name| vec![name.to_owned()]),
    };
    let mut namespaces = match (table.get("namespaces"), table.get("all_namespaces").map(Item::as_bool)) {
        (None, Some(Some(true))) => Vec::new(),
        (Some(value), None | Some(Some(false))) => named(value)
            .filter(|names: &Vec<String>| !names.is_empty())
            .ok_or_else(|| wrong("namespaces is a list of one or more names in quotes"))?,
        _ => return Err(wrong("give either namespaces, or all_namespaces = true")),
    };
    let checked = namespaces.iter().try_for_each(|name| check_namespace(name));
    checked.map_err(|why| wrong(&format!("{why}; for the whole store, write all_namespaces = true")))?;
    namespaces.sort();
    namespaces.dedup();
    Ok((token, Access { name: Some(name.to_owned()), namespaces, may_write }))
}
