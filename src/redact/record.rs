//! The secrets and the personal data in the fields of a memory.

use std::borrow::Cow;
use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_128;

use super::{MASK, Redactor, Secret, find, merged, named, personal};
use crate::format::record::Kind;
use crate::format::{Field, Record, Style, json};

/// What a memory holds. It has no value, only names.
#[derive(Default)]
pub(crate) struct Sensitive {
    pub(crate) secrets: BTreeSet<Cow<'static, str>>,
    pub(crate) personal_data: BTreeSet<&'static str>,
    pub(crate) fields: Vec<&'static str>,
}

/// Remembers the fields that were clean, since sources, tags and metadata repeat.
#[derive(Default)]
pub(crate) struct Scanner {
    clean: hashbrown::HashSet<u128, foldhash::fast::FixedState>,
}

impl Scanner {
    const MOST_REMEMBERED: usize = 1 << 16;

    pub(crate) fn scan(&mut self, record: &Record<'_>) -> Sensitive {
        let mut all = Sensitive::default();
        let named = named_by_identifier(record);
        all.secrets.extend(named.map(Cow::from));
        for field in free_fields(record) {
            self.unless_clean(&record.own_text(field), |text| {
                let mut redactor = Redactor::default();
                let mut personal = personal::kinds(&readable(field, &redactor.field(field, text)));
                personal.extend(redactor.found.contains_key("card_number").then_some("card_number"));
                let is_clean = redactor.found.is_empty() && personal.is_empty();
                all.fields.extend((!is_clean).then_some(field.key()));
                all.secrets.extend(redactor.found.into_keys());
                all.personal_data.extend(personal);
                is_clean
            });
        }
        let text = Field::FactText.key();
        all.fields.extend((named.is_some() && !all.fields.contains(&text)).then_some(text));
        all
    }

    /// Masks the secrets of a record, and returns the fields that it has changed.
    pub(crate) fn redact(&mut self, record: &mut Record<'_>) -> Vec<Field> {
        let mut changes = Vec::new();
        for field in free_fields(record) {
            self.unless_clean(&record.own_text(field), |text| {
                let mut redactor = Redactor::default();
                let masked = redactor.field(field, text);
                if !redactor.found.is_empty() {
                    changes.push((field, masked.into_owned()));
                }
                redactor.found.is_empty()
            });
        }
        changes.extend(named_by_identifier(record).map(|kind| (Field::FactText, format!("{MASK}{kind}]"))));
        let fields = Vec::from_iter(changes.iter().map(|(field, _)| *field));
        // The hashes of an import would confirm a guess at the secret.
        if !changes.is_empty() && !record.get(Field::Provenance).is_null() {
            record.set(Field::Provenance, record.own_text(Field::Provenance).into_owned());
        }
        changes.into_iter().for_each(|(field, masked)| record.set(field, masked));
        fields
    }

    fn unless_clean(&mut self, text: &str, is_clean: impl FnOnce(&str) -> bool) {
        let hash = xxh3_128(text.as_bytes());
        if !self.clean.contains(&hash) && is_clean(text) {
            if self.clean.len() == Self::MOST_REMEMBERED {
                self.clean.clear();
            }
            self.clean.insert(hash);
        }
    }
}

/// The fields of a record that may hold any text.
fn free_fields(record: &Record<'_>) -> impl Iterator<Item = Field> {
    let is_uuid = |id: &str| id.len() >= 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    Field::ALL.into_iter().filter(move |&field| match field {
        Field::Id => !is_uuid(record.id()),
        Field::ContentHash | Field::SourceChecksum | Field::EmbeddingModel | Field::SnapshotId => false,
        Field::CreatedAt | Field::UpdatedAt => false,
        _ => (field.kind() == Kind::Text || field.holds_json()) && record.text(field).len() > "{}".len(),
    })
}

/// The kind of a text that is nothing but the value of its identifier, as under `wifi/password`.
fn named_by_identifier(record: &Record<'_>) -> Option<&'static str> {
    kind_under(record.text(Field::Identifier), record.text(Field::FactText).trim())
}

/// The kind of secret that one word is, if it stands under this name.
fn kind_under(name: &str, word: &str) -> Option<&'static str> {
    let name = name.rsplit('/').next()?.replace(' ', "_");
    let name = name.strip_suffix('s').filter(|_| !name.ends_with("ss")).unwrap_or(&name);
    if word.contains(char::is_whitespace) || word.starts_with(MASK) || named::classify(name).is_none() {
        return None;
    }
    find(&format!("{name}: {}", json::quote(word))).first().map(|secret| secret.kind)
}

/// Adds the secrets in `part` of some JSON that lie in a list or an object whose key gives them away.
fn find_nested(whole: &str, part: &str, keys: &mut Vec<String>, found: &mut Vec<Secret>) {
    if let Some(word) = json::string(part) {
        let (start, kind) = (offset(whole, part), keys.iter().find_map(|key| kind_under(key, &word)));
        found.extend(kind.map(|kind| Secret { range: start..start + part.len(), kind }));
    }
    json::items(part).for_each(|item| find_nested(whole, item, keys, found));
    for (key, value) in json::members(part) {
        let is_container = value.starts_with(['{', '[']);
        keys.extend(is_container.then(|| key.into_owned()));
        find_nested(whole, value, keys, found);
        keys.truncate(keys.len() - usize::from(is_container));
    }
}

fn find_in_json(text: &str) -> Vec<Secret> {
    let mut found = find(text);
    if text.get(1..).is_some_and(|inside| inside.contains(['{', '['])) {
        find_nested(text, text, &mut Vec::new(), &mut found);
    }
    merged(found)
}

fn offset(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// JSON without its escapes.
fn readable(field: Field, text: &str) -> Cow<'_, str> {
    if field.holds_json() && text.contains('\\') {
        Vec::from_iter(json::tokens(text).map(|token| json::string(token).unwrap_or(token.into()))).join(" ").into()
    } else {
        text.into()
    }
}

impl Redactor {
    fn field<'t>(&mut self, field: Field, text: &'t str) -> Cow<'t, str> {
        if field.holds_json() { self.json(text) } else { self.redact(text, &"") }
    }

    /// It stays JSON. Each string is redacted by itself, and a value that only its neighbours show to be secret goes whole.
    fn json<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        if !text.contains('\\') && find_in_json(text).is_empty() {
            return text.into();
        }
        let alone = map_tokens(text, |token, _| Some(json::quote(&self.redact(&json::string(token)?, &""))));
        let secrets = find_in_json(&alone);
        let masked = map_tokens(&alone, |token, start| {
            let end = start + token.len();
            let secret = secrets.get(secrets.partition_point(|secret| secret.range.end <= start))?;
            let is_value = !token.starts_with(['{', '}', '[', ']']) && !alone[end..].trim_start().starts_with(':');
            if secret.range.start >= end || !is_value {
                return None;
            }
            self.found.entry(secret.kind.into()).or_default().add(&"");
            Some(format!("\"{MASK}{}]\"", secret.kind))
        });
        // Two masked keys could be equal.
        json::reformat(&masked, Style::CANONICAL).into()
    }
}

/// `change` gets each token of some JSON and its offset, and may return another.
fn map_tokens(text: &str, mut change: impl FnMut(&str, usize) -> Option<String>) -> String {
    let (mut changed, mut from) = (String::new(), 0);
    for token in json::tokens(text) {
        let start = offset(text, token);
        if let Some(new) = change(token, start) {
            changed.extend([&text[from..start], &new]);
            from = start + token.len();
        }
    }
    changed + &text[from..]
}
