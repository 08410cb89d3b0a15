//! The Memory Interchange Format, version 2: one JSON document.

use std::collections::HashMap;

use crate::finding::excerpt;
use crate::format::{LineNumbers, json};
use crate::migration::draft::is_random_uuid;
use crate::migration::read::{Guess, Object, Sample, object, sniff};
use crate::migration::{Draft, Out, Source, System};
use crate::{Error, Reason, Result};

pub(super) fn fits(top: &Object<'_>) -> bool {
    top.has("mif_version") && top.has_list("memories")
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    matches!(sample, Sample::Json(json) if fits(&Object::of(json))).then_some(Guess::Source("a MIF document"))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let text = object::read_document(path, System::Mif)?;
    let top = Object::of(&text);
    if !fits(&top) {
        return Err(sniff::mismatch(path, System::Mif));
    }
    let version = top.text("mif_version").unwrap_or_default();
    if !matches!(version.split('.').next(), Some("1" | "2")) {
        return Err(Error::refuse(Reason::UnsupportedSchema, path, format!("MIF {} is not 2.x", excerpt(&version))));
    }
    // Vendors keep their own facts about a memory apart from it, by its id.
    let mut extensions = HashMap::<String, Vec<(String, &str)>>::new();
    for (vendor, facts) in top.object("vendor_extensions").rest() {
        for (id, value) in Object::of(facts).object("memory_metadata").rest() {
            extensions.entry(id.into_owned()).or_default().push((vendor.to_string(), value));
        }
        if Object::of(facts).rest().any(|(key, _)| key != "memory_metadata") {
            out.leave_out(path, format!("the extension {} has settings that belong to no memory", excerpt(&vendor)))?;
        }
    }
    let (owner, mut lines) = (top.object("export_meta").text("user_id"), LineNumbers::new(&text));
    for memory in top.items("memories") {
        out.entry(path, lines.of(memory), to_draft(memory, owner.as_deref(), &extensions))?;
    }
    for part in ["entities", "relationships"] {
        match top.object("knowledge_graph").items(part).count() {
            0 => {}
            count => out.leave_out(path, format!("the {count} {part} of the knowledge graph are not memories"))?,
        }
    }
    Ok(())
}

fn to_draft(
    memory: &str,
    owner: Option<&str>,
    extensions: &HashMap<String, Vec<(String, &str)>>,
) -> Result<Draft, String> {
    let mut fields = Object::checked(memory)?;
    let id = fields.require("id")?;
    let mut draft = Draft { is_global: is_random_uuid(&id), ..Draft::new(System::Mif, id, fields.require("content")?) };
    if let Some(owner) = fields.take_text("user_id").or(owner.map(str::to_owned)) {
        draft.keep_text("user_id", &owner);
        draft.namespace = owner;
    }
    draft.key = Some(json::object([(&draft.namespace, json::quote(&draft.id))]));
    draft.take_common(&mut fields);
    // Vectors follow from the text.
    fields.take("embeddings");
    if let Some(extensions) = extensions.get(&draft.id) {
        draft.keep("vendor_extensions", &json::object(extensions.iter().cloned()));
    }
    draft.keep_rest(fields);
    Ok(draft)
}
