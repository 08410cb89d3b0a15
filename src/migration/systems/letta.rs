//! Letta's Agent File. Only memory blocks are read: never secrets, tools or messages.

use std::collections::HashMap;

use crate::format::json;
use crate::migration::read::{Guess, Object, Sample, damaged, object, sniff};
use crate::migration::{Draft, Out, Source, System};
use crate::{Reason, Result};

fn fits(top: &Object<'_>) -> bool {
    top.has_list("core_memory") || top.has_list("agents") && top.has_list("blocks")
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    matches!(sample, Sample::Json(json) if fits(&Object::of(json))).then_some(Guess::Source("a Letta Agent File"))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let mut text = object::read_document(path, System::Letta)?;
    // Some files are a JSON string that holds the JSON.
    if let Some(inner) = json::string(text.trim()) {
        text = inner.trim().to_owned();
        if text.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_err() {
            return Err(damaged(path, "the JSON inside the file's string is cut or damaged"));
        }
    }
    let top = Object::of(&text);
    if !fits(&top) {
        return Err(sniff::mismatch(path, System::Letta));
    }
    // An older file is itself the one agent.
    let agents: Vec<_> =
        if top.has_list("agents") { top.items("agents").map(Object::of).collect() } else { vec![Object::of(&text)] };
    let mut owners = HashMap::<String, Vec<&Object<'_>>>::new();
    for agent in &agents {
        agent.items("block_ids").filter_map(object::text).for_each(|id| owners.entry(id).or_default().push(agent));
    }
    let mut keys = HashMap::new();
    for block in top.items("blocks") {
        let owners = Object::of(block).text("id").and_then(|id| owners.get(&id));
        out.entry(path, 0, to_draft(block, owners.map_or(&[], Vec::as_slice), &mut keys))?;
    }
    for agent in &agents {
        for block in agent.items("core_memory").chain(agent.items("memory_blocks")) {
            if !Object::of(block).text("id").is_some_and(|id| owners.contains_key(&id)) {
                out.entry(path, 0, to_draft(block, &[agent], &mut keys))?;
            }
        }
    }
    for file in top.items("files").map(Object::of) {
        let name = file.text("file_name").unwrap_or_default();
        out.leave_out(path, format!("the attached file {name} is not a memory block"))?;
    }
    out.warn(Reason::IncompleteSource, path, "an Agent File holds no archival memory, so only core memory is imported")
}

/// Ids such as `block-0` change from one export to the next, so a block is known by agent and label.
fn to_draft(block: &str, owners: &[&Object<'_>], keys: &mut HashMap<String, u64>) -> Result<Draft, String> {
    let mut block = Object::checked(block)?;
    let (label, text) = (block.take_text("label").unwrap_or_default(), block.require("value")?);
    let names = Vec::from_iter(owners.iter().map(|agent| agent.text("name").unwrap_or_default()));
    let owner = names.first().cloned().unwrap_or_default();
    let mut key = if owner.is_empty() { label.clone() } else { format!("{owner}/{label}") };
    while let turn @ 2.. = *keys.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1) {
        key = format!("{key}#{turn}");
    }

    let mut draft = Draft::new(System::Letta, key.clone(), text);
    (draft.id, draft.key) = (block.take_text("id").unwrap_or_else(|| label.clone()), Some(key));
    draft.keep_text("label", &label);
    if let Some(agent) = owners.first() {
        draft.keep("agent_id", agent.get("id").unwrap_or("null"));
        draft.keep("agents", &format!("[{}]", Vec::from_iter(names.iter().map(|name| json::quote(name))).join(",")));
    }
    draft.namespace = owner;
    draft.take_common(&mut block);
    if let Some(metadata) = block.get("metadata_") {
        metadata.clone_into(&mut draft.metadata);
    }
    for key in ["description", "limit", "read_only", "hidden"] {
        draft.keep(key, block.get(key).unwrap_or("null"));
    }
    Ok(draft)
}
