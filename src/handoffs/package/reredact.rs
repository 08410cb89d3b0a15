//! Applies today's redaction to a package that was written under older rules.

use std::borrow::Cow;
use std::path::Path;

use serde_json::{Value, json};

use super::entry;
use super::write::brief_file;
use crate::format::{BRIEF, ContainerWriter, ENTRIES, MANIFEST, PAYLOAD, Style, identity, json};
use crate::handoffs::Contract;
use crate::handoffs::brief::Context;
use crate::io::Digest;
use crate::redact::forgotten::ForgottenTexts;
use crate::redact::pattern::among;
use crate::redact::{Redactor, private};
use crate::{At, Error, Reason, Result, redact};

/// A shorter piece of a private passage may occur elsewhere too.
const SHORTEST_SENTENCE: usize = 12;

/// Redacts text that has been stored, and so may have been picked out of a longer one.
#[derive(Default)]
pub(crate) struct Cleaner {
    /// The sentences of private passages, which may have been stored without the tags.
    private: Vec<String>,
    forgotten: ForgottenTexts,
}

/// Keys whose values are ids, places and fixed words, which must stay as they are.
const FIXED: &str = "status evidence outcome verification level source goal_source source_entry_id kind task id thread agent session_id updated_at created_at";

impl Cleaner {
    pub(crate) fn forgetting(texts: &ForgottenTexts) -> Self {
        Self { forgotten: texts.clone(), ..Self::default() }
    }

    pub(crate) fn contract(&self, contract: &Contract) -> Contract {
        let mut value = json!(contract);
        self.strings(&mut value);
        serde_json::from_value(value).unwrap_or_else(|_| Contract::blank())
    }

    pub(crate) fn learn_from(&mut self, text: &str) {
        for passage in private::passages(text) {
            let sentences = text[passage].split(['.', '!', '?', '\n', '<', '>']).map(str::trim);
            self.private.extend(sentences.filter(|sentence| sentence.len() >= SHORTEST_SENTENCE).map(str::to_owned));
        }
    }

    pub(crate) fn text(&self, text: &str) -> String {
        let mask = |text: String, sentence: &String| text.replace(sentence, "[REDACTED:private]");
        self.private.iter().fold(self.forgotten.mask(&redact::redact(text)).into_owned(), mask)
    }

    /// A brief has each quotation on a line of its own, and no secret may take the next line with it.
    pub(crate) fn lines(&self, text: &str) -> String {
        Vec::from_iter(text.split('\n').map(|line| self.text(line))).join("\n")
    }

    /// Cleans every string under the given keys of an object.
    pub(crate) fn members(&self, object: &mut Value, keys: &[&str]) {
        for key in keys {
            if let Some(member) = object.get_mut(key) {
                self.strings(member);
            }
        }
    }

    pub(crate) fn strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strings(item)),
            Value::Object(members) => {
                // Here the keys are the names of files.
                if let Some(Value::Object(files)) = members.get_mut("fingerprints") {
                    files.retain(|name, _| self.text(name) == *name);
                }
                members.iter_mut().filter(|(key, _)| !among(key, FIXED)).for_each(|(_, member)| self.strings(member));
            }
            _ => {}
        }
    }

    /// Writes the verified package in `folder` anew at `output`. Returns false, and writes nothing, if it is clean.
    /// With a `contract`, that takes the place of the package's own, and the brief is made anew from it.
    pub(crate) fn package(&self, folder: &Path, output: &Path, contract: Option<&Contract>) -> Result<bool> {
        let read = |name: &str| {
            let path = folder.join(name);
            let bytes = std::fs::read(&path).at(&path)?;
            let values = serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<Vec<Value>, _>>();
            values.map_err(|_| Error::refuse(Reason::DamagedRevision, &path, "it is not JSON"))
        };
        let object = |name| read(name).map(|mut values| values.pop().unwrap_or_default());
        let before = (object(MANIFEST)?, object(BRIEF)?, read(ENTRIES)?, read(PAYLOAD)?);
        let mut after = before.clone();
        let (manifest, brief, entries, memories) = &mut after;
        if let Some(contract) = contract {
            let rendered = Context::of(manifest).render(contract);
            *brief = brief_file(rendered, contract, &[]);
            let text = Redactor::default().mask_lookalikes(entry::contract_text(contract), &"");
            for entry in entries.iter_mut().filter(|entry| entry.get("contract").is_some()) {
                (entry["contract"], entry["text"]) = (json!(contract), json!(text));
            }
        }
        self.members(manifest, &["consent", "project"]);
        self.members(&mut manifest["source"], &["label"]);
        self.members(brief, &["sections"]);
        self.scanned(brief, Self::lines);
        for entry in entries {
            self.members(entry, &["artifacts", "contract", "summary"]);
            self.scanned(entry, Self::text);
        }
        memories.iter_mut().for_each(|memory| self.memory(memory));
        if after == before {
            return Ok(false);
        }
        let (manifest, brief, entries, memories) = after;
        write_files(manifest, brief, entries, &memories, &ContainerWriter::folder(output)?).map(|()| true)
    }

    /// Cleans a `text`, which must also pass the format's own scan, and its `readable` form.
    fn scanned(&self, object: &mut Value, clean: fn(&Self, &str) -> String) {
        let key = if object["readable"].is_string() { "readable" } else { "text" };
        let old = object[key].as_str().unwrap_or_default();
        let new = clean(self, old);
        if new != old {
            let masked = Redactor::default().mask_lookalikes(&new, &"");
            if key == "readable" || matches!(masked, Cow::Owned(_)) && object.get("executable").is_none() {
                object["readable"] = json!(new);
            }
            object["text"] = json!(masked);
        }
    }

    fn memory(&self, memory: &mut Value) {
        let before = memory.clone();
        self.members(memory, &["identifier", "fact_text", "tags"]);
        if *memory != before {
            let hash =
                Digest::of_joined(&["identifier", "fact_text"].map(|key| memory[key].as_str().unwrap_or_default()));
            // The old id was made from the old text, and could confirm a guess at it.
            (memory["content_hash"], memory["id"]) = (json!(hash.to_string()), json!(identity::random_id()));
        }
    }
}

/// Writes the files, with the counts and digests that follow from what they now say.
fn write_files(
    mut manifest: Value,
    mut brief: Value,
    mut entries: Vec<Value>,
    memories: &[Value],
    container: &ContainerWriter,
) -> Result<()> {
    brief["char_count"] = json!(brief["text"].as_str().unwrap_or_default().chars().count());
    let brief_text = format!("{brief:#}\n");
    for digest in entries.iter_mut().filter_map(|entry| entry.get_mut("brief_sha256")) {
        *digest = json!(Digest::of(&brief_text).to_string());
    }
    let encode = |values: &[Value]| {
        Vec::from_iter(values.iter().map(|value| json::reformat(&value.to_string(), Style::CANONICAL) + "\n"))
    };
    let lines = encode(&entries);
    let hashes = memories.iter().filter_map(|memory| Digest::from_hex(memory["content_hash"].as_str()?));
    let mut digests = Vec::from_iter(lines.iter().map(|line| Digest::of(line.trim_end())).chain(hashes));
    manifest["package_id"] = json!(entry::package_id(&mut digests).to_string());
    manifest["counts"]["brief_chars"] = brief["char_count"].clone();
    manifest["files"] = json!({
        ENTRIES: container.put(ENTRIES, lines.concat().as_bytes())?,
        PAYLOAD: container.put(PAYLOAD, encode(memories).concat().as_bytes())?,
        BRIEF: container.put(BRIEF, brief_text.as_bytes())?,
    });
    container.put_manifest(format!("{manifest:#}\n").as_bytes())
}
