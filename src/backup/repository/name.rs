//! The name of a backup's file, which says all that can be known of it without a key.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::io::Digest;

pub(super) const TIME: &str = "%Y%m%dT%H%M%SZ";
const ID_DIGITS: usize = 16;

/// What both the name and the manifest say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Label {
    pub(super) store: String,
    /// Orders the backups of a store, whatever its clock said.
    pub(super) number: u64,
    /// In whole seconds.
    pub(super) time: Timestamp,
    /// The id of the backup that a delta starts from.
    pub(super) parent: Option<String>,
    /// Of a base: the first of the stores that this one was restored from.
    pub(super) origin: Option<String>,
    /// Whether it holds what a restore has overwritten.
    pub(super) replaced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Backup {
    pub(super) label: Label,
    /// The start of the file's SHA-256.
    pub(super) id: String,
    pub(super) is_encrypted: bool,
    pub(super) size: u64,
}

pub(super) fn id_of(digest: Digest) -> String {
    digest.short(ID_DIGITS)
}

pub(crate) fn is_store_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

pub(super) fn is_id(text: &str) -> bool {
    text.len() == ID_DIGITS && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl Backup {
    pub(super) fn name(&self) -> String {
        let Label { store, number, time, parent, origin, replaced } = &self.label;
        let kind = match (parent, origin) {
            (Some(parent), _) => format!("after-{parent}"),
            (None, Some(origin)) => format!("base-from-{origin}"),
            (None, None) => "base".to_owned(),
        };
        let (replaced, age) = (if *replaced { ".replaced" } else { "" }, if self.is_encrypted { ".age" } else { "" });
        format!("{store}/{number:06}-{}-{}.{kind}{replaced}.tar{age}", time.strftime(TIME), self.id)
    }

    pub(super) fn parse(name: &str, size: u64) -> Option<Self> {
        let (store, file) = name.split_once('/')?;
        let mut parts = file.split('.');
        let (start, kind) = (parts.next()?, parts.next()?);
        let [number, time, id] = Vec::from_iter(start.split('-'))[..] else { return None };
        let time = jiff::tz::Offset::UTC.to_timestamp(jiff::civil::DateTime::strptime(TIME, time).ok()?).ok()?;
        let parent = kind.strip_prefix("after-").filter(|id| is_id(id)).map(str::to_owned);
        let origin = kind.strip_prefix("base-from-").filter(|store| is_store_name(store)).map(str::to_owned);
        let (number, replaced) = (number.parse::<u32>().ok()?.into(), parts.next() == Some("replaced"));
        let label = Label { store: store.to_owned(), number, time, parent, origin, replaced };
        let backup = Self { label, id: id.to_owned(), is_encrypted: name.ends_with(".age"), size };
        (is_store_name(store) && is_id(id) && backup.name() == name).then_some(backup)
    }

    /// Whether both are one backup, of which one is a rewrite.
    pub(super) fn is_twin_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.label, &other.label);
        (&own.store, own.number, own.time, own.replaced) == (&other.store, other.number, other.time, other.replaced)
    }
}
