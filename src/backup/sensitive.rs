//! What `inspect` reports of secrets and personal data.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::format::Record;
use crate::redact::record::Sensitive;

/// How many records hold what should not be passed on unawares. It has none of the values.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SensitiveData {
    /// Records with a key, a password, a card number or another secret.
    pub secrets: u64,
    /// Records with an e-mail address, or a card, phone, account or national number.
    pub personal_data: u64,
    /// How many records have each kind.
    pub kinds: BTreeMap<String, u64>,
    /// Those records, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<Vec<SensitiveRecord>>,
}

/// A record with a secret or personal data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SensitiveRecord {
    /// Its id, unless that is one of the `fields`.
    pub id: Option<String>,
    /// Its line, or its place in a store's order of ids.
    pub line: u64,
    /// What it holds.
    pub kinds: Vec<String>,
    /// Where.
    pub fields: Vec<&'static str>,
}

impl SensitiveData {
    pub(super) fn add(&mut self, line: u64, record: &Record<'_>, found: &Sensitive, lists: bool) {
        if found.fields.is_empty() {
            return;
        }
        self.secrets += u64::from(!found.secrets.is_empty());
        self.personal_data += u64::from(!found.personal_data.is_empty());
        let personal = found.personal_data.iter().copied().filter(|&kind| !found.secrets.contains(kind));
        let kinds = Vec::from_iter(found.secrets.iter().map(AsRef::as_ref).chain(personal).map(String::from));
        kinds.iter().for_each(|kind| *self.kinds.entry(kind.clone()).or_default() += 1);
        if lists {
            let id = (!found.fields.contains(&"id")).then(|| record.id().to_owned());
            self.records.get_or_insert_default().push(SensitiveRecord {
                id,
                line,
                kinds,
                fields: found.fields.clone(),
            });
        }
    }

    pub(super) fn absorb(&mut self, later: Self) {
        self.secrets += later.secrets;
        self.personal_data += later.personal_data;
        later.kinds.into_iter().for_each(|(kind, count)| *self.kinds.entry(kind).or_default() += count);
        if let Some(records) = later.records {
            self.records.get_or_insert_default().extend(records);
        }
    }
}
