//! Letta's Agent File. Only memory blocks are read: never secrets, tools or messages.

use std::collections::HashMap;
use std::path::Path;

use crate::format::json;
use crate::migration::read::{DiskMap, Guess, Object, Sample, SourceFile, damaged, object, sniff};
use crate::migration::{Draft, Out, Source, System};
use crate::{Reason, Result};

fn fits(top: &Object<'_>) -> bool {
    top.has_list("core_memory") || top.has_list("agents") && top.has_list("blocks")
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    matches!(sample, Sample::Json(json) if fits(&Object::of(json))).then_some(Guess::Source("a Letta Agent File"))
}

/// The file and its outline. Some files are a JSON string that holds the JSON.
fn open(path: &Path) -> Result<(SourceFile, String)> {
    let file = SourceFile::named(path, System::Letta)?;
    let outline = file.outline(System::Letta)?;
    let Some(inner) = json::string(&outline).filter(|inner| inner.trim_start().starts_with('{')) else {
        return Ok((file, outline));
    };
    let file = SourceFile::inside(path, &inner);
    let outline = file.outline(System::Letta);
    Ok((file, outline.map_err(|_| damaged(path, "the JSON inside the file's string is cut or damaged"))?))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let (file, outline) = open(path)?;
    let top = Object::of(&outline);
    if !fits(&top) {
        return Err(sniff::mismatch(path, System::Letta));
    }
    // The agents of each block, and the blocks that lie inside an agent.
    let (mut owners, mut inner_blocks) = (DiskMap::default(), DiskMap::default());
    let mut read_agent = |_, agent: &str| {
        let agent = Object::of(agent);
        let owner = json::object(["id", "name"].map(|key| (key, agent.get(key).unwrap_or("null"))));
        agent.items("block_ids").filter_map(object::text).try_for_each(|id| owners.add(&id, &owner))?;
        let mut blocks = agent.items("core_memory").chain(agent.items("memory_blocks"));
        blocks.try_for_each(|block| inner_blocks.add("", &format!(r#"{{"owner":{owner},"block":{block}}}"#)))
    };
    if top.has_list("agents") {
        file.json()?.list("agents", read_agent)?;
    } else {
        // An older file is itself the one agent.
        read_agent(0, file.json()?.value()?.1)?;
    }
    let owners_of = |block: &str| Object::of(block).text("id").map_or(Ok(Vec::new()), |id| owners.all(&id));
    let (mut repeats, mut attached) = (HashMap::new(), Vec::new());
    let mut json = file.json()?;
    json.members(|json, key| match key {
        "blocks" => json.values(|_, block| {
            let draft = to_draft(block, &owners_of(block)?, &mut repeats, out);
            out.entry(path, 0, draft)
        }),
        "files" => json.items(|json| json.value().map(|(_, file)| attached.push(Object::of(file).text("file_name")))),
        _ => json.skip(),
    })?;
    json.finish()?;
    for index in 0..inner_blocks.len() as u32 {
        let entry = inner_blocks.nth(index)?.unwrap_or_default();
        let [owner, block] = ["owner", "block"].map(|key| json::member(&entry, key).unwrap_or_default());
        if owners_of(block)?.is_empty() {
            let draft = to_draft(block, &[owner.to_owned()], &mut repeats, out);
            out.entry(path, 0, draft)?;
        }
    }
    for name in attached {
        out.leave_out(path, format!("the attached file {} is not a memory block", name.unwrap_or_default()))?;
    }
    out.warn(Reason::IncompleteSource, path, "an Agent File holds no archival memory, so only core memory is imported")
}

/// `key`, with a number if a block has had it before. `repeats` counts the keys that `out` cannot tell of.
fn free_key(mut key: String, has_text: bool, repeats: &mut HashMap<String, u64>, out: &Out<'_>) -> String {
    loop {
        let turn = repeats.get(&key).copied().unwrap_or_else(|| out.has_sent(out.key(&key)).into()) + 1;
        if turn > 1 || !has_text {
            repeats.insert(key.clone(), turn);
        }
        if turn == 1 {
            return key;
        }
        key = format!("{key}#{turn}");
    }
}

/// Ids such as `block-0` change from one export to the next, so a block is known by agent and label.
fn to_draft(
    block: &str,
    owners: &[String],
    repeats: &mut HashMap<String, u64>,
    out: &Out<'_>,
) -> Result<Draft, String> {
    let (mut block, owners) = (Object::checked(block)?, Vec::from_iter(owners.iter().map(|agent| Object::of(agent))));
    let (label, text) = (block.take_text("label").unwrap_or_default(), block.require("value")?);
    let names = Vec::from_iter(owners.iter().map(|agent| agent.text("name").unwrap_or_default()));
    let owner = names.first().cloned().unwrap_or_default();
    let key = if owner.is_empty() { label.clone() } else { format!("{owner}/{label}") };
    let key = free_key(key, !text.is_empty(), repeats, out);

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
