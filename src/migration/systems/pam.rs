//! Portable AI Memory 1.x. Content hashes and the checksum are checked; a signature is not.

use std::collections::BTreeMap;
use std::path::Path;

use sha2::{Digest as _, Sha256};
use unicode_normalization::UnicodeNormalization;

use crate::finding::excerpt;
use crate::format::json;
use crate::io::Digest;
use crate::migration::draft::is_random_uuid;
use crate::migration::read::{DiskMap, Guess, Object, Sample, SourceFile, damaged, sniff};
use crate::migration::{Draft, Out, Source, System};
use crate::{Error, Finding, Reason, Result};

const SCHEMA: &str = "portable-ai-memory";

pub(super) fn fits(top: &Object<'_>) -> bool {
    top.text("schema").as_deref() == Some(SCHEMA) && top.has_list("memories")
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    let Sample::Json(json) = sample else { return None };
    let top = Object::of(json);
    if fits(&top) {
        return Some(Guess::Source("a Portable AI Memory store"));
    }
    let side_file = "a side file of a Portable AI Memory export: name its memory store, with --from pam";
    top.text("schema")?.starts_with(SCHEMA).then_some(Guess::Unreadable(side_file))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let file = SourceFile::named(path, System::Pam)?;
    let outline = file.outline(System::Pam)?;
    let top = Object::of(&outline);
    if !fits(&top) {
        return Err(sniff::mismatch(path, System::Pam));
    }
    if let Some(version) = top.text("schema_version").filter(|version| version.split('.').next() != Some("1")) {
        return Err(Error::refuse(Reason::UnsupportedSchema, path, format!("PAM {} is not 1.x", excerpt(&version))));
    }
    let (mut relations, mut conversations) = (DiskMap::default(), 0);
    if ["relations", "conversations_index"].iter().any(|key| top.items(key).next().is_some()) {
        file.json()?.members(|json, key| match key {
            "relations" => {
                json.values(|_, link| relations.add(&Object::of(link).text("from").unwrap_or_default(), link))
            }
            "conversations_index" => json.count().map(|count| conversations = count),
            _ => json.skip(),
        })?;
    }
    let owner = top.object("owner").text("id").unwrap_or_default();
    let (mut integrity, mut unattached) = (Integrity::new(top.object("integrity")), relations.len().unsigned_abs());
    file.json()?.list("memories", |line, memory| {
        let fields = Object::of(memory);
        let id = fields.text("id").unwrap_or_default();
        integrity.add(&id, memory, path)?;
        let exportable = fields.object("access").get("exportable");
        if exportable.is_some_and(|flag| flag.trim_matches('"').eq_ignore_ascii_case("false")) {
            return out.leave_out(path, format!("the memory {} is marked as not exportable", excerpt(&id)));
        }
        let own_relations = relations.all(&id)?;
        unattached = unattached.saturating_sub(own_relations.len() as u64);
        out.entry(path, line, to_draft(memory, &owner, &own_relations))
    })?;
    integrity.check(path)?;
    for (count, what) in
        [(unattached, "relations start at no imported memory"), (conversations, "conversations are not memories")]
    {
        if count > 0 {
            out.leave_out(path, format!("{count} {what}"))?;
        }
    }
    if top.get("signature").is_some() {
        out.warn(Reason::IrregularSource, path, "the export is signed, but hotmem does not check the signature")?;
    }
    match top.text("export_type").as_deref() {
        Some("incremental") => out.incomplete(path, "it is an incremental export, with only what changed"),
        _ => Ok(()),
    }
}

fn to_draft(memory: &str, owner: &str, relations: &[String]) -> Result<Draft, String> {
    let mut fields = Object::checked(memory)?;
    let (id, text) = (fields.require("id")?, fields.require("content")?);
    if fields.take_text("content_hash").is_some_and(|declared| !declared.eq_ignore_ascii_case(&content_hash(&text))) {
        return Err(format!("the content_hash of {} is not that of its content", excerpt(&id)));
    }
    let mut draft = Draft { is_global: is_random_uuid(&id), ..Draft::new(System::Pam, id, text) };
    draft.key = Some(json::object([(owner, json::quote(&draft.id))]));
    owner.clone_into(&mut draft.namespace);
    draft.keep_text("user_id", owner);
    draft.take_common(&mut fields);
    draft.summary = fields.take_text("summary");
    let times = fields.object("temporal");
    (draft.created_at, draft.updated_at) = (times.text("created_at"), times.text("updated_at"));
    draft.expire(times.text("valid_until"));
    draft.is_retired = fields
        .text("status")
        .map_or(times.get("superseded_by").is_some(), |status| !status.trim().eq_ignore_ascii_case("active"));
    if !relations.is_empty() {
        draft.keep("relations", &format!("[{}]", relations.join(",")));
    }
    draft.keep_rest(fields);
    Ok(draft)
}

fn content_hash(text: &str) -> String {
    let composed: String = text.to_lowercase().nfc().collect();
    let is_space = |character: char| character.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&character);
    let words = Vec::from_iter(composed.split(is_space).filter(|word| !word.is_empty()));
    format!("sha256:{}", Digest::of(words.join(" ")))
}

/// What an export declares of its memories, and what they turn out to be.
struct Integrity<'a> {
    declared: Object<'a>,
    count: u64,
    /// The checksum covers them in the order of their ids.
    by_id: DiskMap,
}

impl<'a> Integrity<'a> {
    fn new(declared: Object<'a>) -> Self {
        Self { declared, count: 0, by_id: DiskMap::default() }
    }

    fn add(&mut self, id: &str, memory: &str, path: &Path) -> Result<()> {
        self.count += 1;
        if self.declared.get("checksum").is_none() {
            return Ok(());
        }
        json::check(memory).map_err(|flaw| damaged(path, flaw.in_field("a memory").message))?;
        self.by_id.add(id, &rfc_8785(memory))
    }

    fn check(self, path: &Path) -> Result<()> {
        let compare = |what: &str, actual: String| match self.declared.text(what) {
            Some(declared) if !declared.eq_ignore_ascii_case(&actual) => {
                let finding =
                    Finding::new(Reason::DamagedSource, format!("integrity.{what} does not fit the memories"));
                Err(Error::from(finding.in_file(path).values(declared, actual)))
            }
            _ => Ok(()),
        };
        compare("total_memories", self.count.to_string())?;
        let mut hasher = Sha256::new_with_prefix("[");
        for (index, id) in self.by_id.keys().enumerate() {
            hasher.update(if index > 0 { "," } else { "" });
            hasher.update(self.by_id.all(&id?)?.join(","));
        }
        compare("checksum", format!("sha256:{}", Digest::from(hasher.chain_update("]"))))
    }
}

/// Checked JSON in the form of RFC 8785: keys in the order of UTF-16, and numbers as JavaScript writes them.
fn rfc_8785(value: &str) -> String {
    match value.as_bytes().first() {
        Some(b'{') => {
            let member = |(key, value): (std::borrow::Cow<'_, str>, _)| {
                (Vec::from_iter(key.encode_utf16()), format!("{}:{}", json::quote(&key), rfc_8785(value)))
            };
            let members = BTreeMap::from_iter(json::members(value).map(member));
            format!("{{{}}}", Vec::from_iter(members.into_values()).join(","))
        }
        Some(b'[') => format!("[{}]", Vec::from_iter(json::items(value).map(rfc_8785)).join(",")),
        Some(b'-' | b'0'..=b'9') => match value.parse::<f64>().unwrap_or_default() {
            0.0 => "0".into(),
            number if (1e-6..1e21).contains(&number.abs()) => number.to_string(),
            number if number.abs() < 1.0 => format!("{number:e}"),
            number => format!("{number:e}").replace('e', "e+"),
        },
        _ => json::reformat(value, json::Style::CANONICAL),
    }
}
