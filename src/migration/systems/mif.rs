//! The Memory Interchange Format, version 2: one JSON document.

use std::path::Path;

use crate::finding::excerpt;
use crate::format::json;
use crate::migration::draft::is_random_uuid;
use crate::migration::read::{DiskMap, Guess, JsonStream, Object, Sample, SourceFile, sniff};
use crate::migration::{Draft, Out, Source, System};
use crate::{Error, Reason, Result};

pub(super) fn fits(top: &Object<'_>) -> bool {
    top.has("mif_version") && top.has_list("memories")
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    matches!(sample, Sample::Json(json) if fits(&Object::of(json))).then_some(Guess::Source("a MIF document"))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let file = SourceFile::named(path, System::Mif)?;
    let outline = file.outline(System::Mif)?;
    let top = Object::of(&outline);
    if !fits(&top) {
        return Err(sniff::mismatch(path, System::Mif));
    }
    let version = top.text("mif_version").unwrap_or_default();
    if !matches!(version.split('.').next(), Some("1" | "2")) {
        return Err(Error::refuse(Reason::UnsupportedSchema, path, format!("MIF {} is not 2.x", excerpt(&version))));
    }
    let mut extensions = DiskMap::default();
    if top.has("vendor_extensions") || top.has("knowledge_graph") {
        file.json()?.members(|json, key| match key {
            "vendor_extensions" => {
                json.members(|json, vendor| read_extension(json, vendor, &mut extensions, path, out))
            }
            "knowledge_graph" => json.members(|json, part| leave_out_graph(json, part, path, out)),
            _ => json.skip(),
        })?;
    }
    let owner = top.object("export_meta").text("user_id");
    file.json()?.list("memories", |line, memory| {
        let mut draft = to_draft(memory, owner.as_deref());
        if let Ok(draft) = &mut draft
            && let members @ [_, ..] = extensions.all(&draft.id)?.as_slice()
        {
            draft.keep("vendor_extensions", &format!("{{{}}}", members.join(",")));
        }
        out.entry(path, line, draft)
    })
}

/// Vendors keep their own facts about a memory apart from it, by its id.
fn read_extension(
    json: &mut JsonStream,
    vendor: &str,
    by_id: &mut DiskMap,
    path: &Path,
    out: &mut Out<'_>,
) -> Result<()> {
    let mut has_settings = false;
    json.members(|json, key| {
        if key != "memory_metadata" {
            has_settings = true;
            return json.skip();
        }
        json.members(|json, id| by_id.add(id, &format!("{}:{}", json::quote(vendor), json.value()?.1)))
    })?;
    if has_settings {
        out.leave_out(path, format!("the extension {} has settings that belong to no memory", excerpt(vendor)))?;
    }
    Ok(())
}

fn leave_out_graph(json: &mut JsonStream, part: &str, path: &Path, out: &mut Out<'_>) -> Result<()> {
    let count = json.count()?;
    if count > 0 && ["entities", "relationships"].contains(&part) {
        out.leave_out(path, format!("the {count} {part} of the knowledge graph are not memories"))?;
    }
    Ok(())
}

fn to_draft(memory: &str, owner: Option<&str>) -> Result<Draft, String> {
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
    draft.keep_rest(fields);
    Ok(draft)
}
