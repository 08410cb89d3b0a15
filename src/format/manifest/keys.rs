//! Reads the keys of a manifest one by one, so that a fault in one hides no other.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Deserializer;

use super::{FileEntry, Files, Manifest};
use crate::finding::excerpt;
use crate::format::record::json;
use crate::{Finding, Findings, Reason, limits};

/// A value in a manifest.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    /// The key of the manifest that it lies under.
    top: &'static str,
    /// The path of its object, such as `files["a"].`, and its name there.
    place: (&'a str, &'a str),
    /// `None` if it is absent or null.
    json: Option<&'a str>,
}

/// What is wrong with the keys that were read.
pub(crate) struct Keys {
    reason: Reason,
    pub(crate) faults: Findings,
    /// The keys of the manifest that have a fault in or below them.
    pub(crate) faulty: BTreeSet<&'static str>,
}

impl Keys {
    pub(crate) fn new(reason: Reason) -> Self {
        Self { reason, faults: Findings::default(), faulty: BTreeSet::new() }
    }

    /// The manifest, or the first fault in its keys.
    pub(crate) fn accept((manifest, keys): (Manifest, Self)) -> Result<Manifest, Box<Finding>> {
        keys.faults.named().first().map_or(Ok(manifest), |fault| Err(fault.clone().into()))
    }

    fn fault(&mut self, Key { top, place: (path, name), .. }: Key<'_>, problem: impl fmt::Display) {
        self.faults.push(Finding::new(self.reason, format!("{path}{name} {problem}")));
        self.faulty.insert(top);
    }

    fn typed<'a, T>(&mut self, key: Key<'a>, wanted: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let json = key.json?;
        let value = read(json);
        if value.is_none() {
            self.fault(key, format_args!("must be {wanted}, not {}", excerpt(json)));
        }
        value
    }

    pub(crate) fn required<'a>(&mut self, key: Key<'a>) -> Key<'a> {
        if key.json.is_none() {
            self.fault(key, "is missing");
        }
        key
    }

    pub(crate) fn string(&mut self, key: Key<'_>) -> Option<String> {
        let reason = self.reason;
        self.typed(key, "a string", |json| super::parse(json, reason).ok())
    }

    pub(crate) fn count(&mut self, key: Key<'_>) -> Option<u64> {
        self.typed(key, "a whole number from 0 to 2^64 - 1", whole)
    }

    pub(crate) fn integer(&mut self, key: Key<'_>) -> Option<i64> {
        self.typed(key, "an integer of at most 64 bits", whole)
    }

    /// These keys of the manifest itself.
    pub(crate) fn of_manifest<'a, const N: usize>(&mut self, text: &'a str, names: [&'static str; N]) -> [Key<'a>; N] {
        let mut keys = names.map(|name| Key { top: name, place: ("", name), json: None });
        self.find(Key { top: "", place: ("", "the manifest"), json: Some(text) }, &mut keys);
        keys
    }

    /// These keys of an object that is at `path`, which ends in a dot. `None` if it is no object.
    fn of_object<'a, const N: usize>(
        &mut self,
        top: &'static str,
        path: &'a str,
        json: &'a str,
        names: [&'static str; N],
    ) -> Option<[Key<'a>; N]> {
        let mut keys = names.map(|name| Key { top, place: (path, name), json: None });
        self.find(Key { top, place: (path.trim_end_matches('.'), ""), json: Some(json) }, &mut keys).map(|()| keys)
    }

    fn find<'a>(&mut self, object: Key<'a>, keys: &mut [Key<'a>]) -> Option<()> {
        let found = self.members(object, |this, name, json| {
            if let Some(key) = keys.iter_mut().find(|key| key.place.1 == name)
                && key.json.replace(json).is_some()
            {
                this.fault(*key, "is repeated");
            }
        });
        keys.iter_mut().for_each(|key| key.json = key.json.filter(|&json| json != "null"));
        found
    }

    fn members<'a>(&mut self, object: Key<'a>, mut each: impl FnMut(&mut Self, String, &'a str)) -> Option<()> {
        let json = self.typed(object, "an object", |json| json.trim_start().starts_with('{').then_some(json))?;
        for (name, value) in json::quoted_members(json) {
            let Some(name) = json::string(name) else {
                self.fault(object, "has a key with half of a surrogate pair");
                return None;
            };
            each(self, name.into_owned(), value);
        }
        Some(())
    }

    /// The valid entries of `files`.
    pub(crate) fn files(&mut self, key: Key<'_>) -> Files {
        let (key, mut files) = (self.required(key), Files::new());
        self.members(key, |this, name, json| {
            let path = format!("{}[{:?}].", key.top, excerpt(&name));
            let keys = this.of_object(key.top, &path, json, ["size", "sha256", "decompressed_sha256"]);
            let Some([size, sha256, unpacked]) = keys else { return };
            let [size, sha256] = [size, sha256].map(|key| this.required(key));
            if let (Some(size), Some(sha256), decompressed_sha256) =
                (this.count(size), this.string(sha256), this.string(unpacked))
            {
                files.insert(name, FileEntry { size, sha256, decompressed_sha256 });
            }
        });
        files
    }

    /// What `read` makes of these keys of each object in an array.
    pub(crate) fn objects<T, const N: usize>(
        &mut self,
        key: Key<'_>,
        names: [&'static str; N],
        read: impl Fn(&mut Self, [Key<'_>; N]) -> Option<T>,
    ) -> Option<Vec<T>> {
        let array = self.typed(key, "an array", |json| json.starts_with('[').then_some(json))?;
        let items = json::items(array).enumerate().filter_map(|(index, json)| {
            let path = format!("{}[{index}].", key.top);
            let keys = self.of_object(key.top, &path, json, names)?;
            read(self, keys)
        });
        Some(items.collect())
    }
}

fn whole<T: DeserializeOwned>(json: &str) -> Option<T> {
    super::whole(&mut Deserializer::from_str(json)).ok()
}

/// Refuses lists that are short as text, but would not fit in memory.
pub(super) fn check_lengths(text: &str) -> Result<(), Box<Finding>> {
    json::members(text).try_for_each(|(key, value)| {
        let (length, limit) = match &*key {
            "files" => (json::members(value).count(), limits::LISTED_FILES),
            "file_backed_references" | "file_references" => (json::items(value).count(), limits::FILE_REFERENCES),
            _ => return Ok(()),
        };
        let message = || format!("{key} has {length} entries, and the limit is {limit}");
        if length > limit { Err(Finding::new(Reason::LimitExceeded, message()).into()) } else { Ok(()) }
    })
}
