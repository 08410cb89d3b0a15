//! A Claude.ai data export: its memory, its projects and its conversations.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::conversation::{Conversation, Conversations, Turn, branch, memory, set_owner, set_project};
use super::files::Export;
use crate::Result;
use crate::migration::read::object::lossy_string;
use crate::migration::read::{DiskMap, Guess, Object, Sample, time};
use crate::migration::{Draft, Out, Source, System};

fn is_conversation(item: &Object<'_>) -> bool {
    item.has("chat_messages")
}

fn is_project(item: &Object<'_>) -> bool {
    item.has("uuid") && (item.has("prompt_template") || item.has_list("docs"))
}

fn is_memory(item: &Object<'_>) -> bool {
    ["conversations_memory", "project_memories", "memory_files"].iter().any(|key| item.has(key))
}

fn fits(item: &Object<'_>) -> bool {
    is_conversation(item) || is_project(item) || is_memory(item)
}

pub(in crate::migration::systems) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    const EXPORT: Guess = Guess::Source("a Claude.ai export");
    match sample {
        Sample::Path(path) if Export::is_in(path, fits) => Some(EXPORT),
        Sample::Json(json) if fits(&Object::first_of(json)) => Some(EXPORT),
        Sample::Json(json) if Object::of(json).has_list("data_files") => Some(Guess::Unreadable(
            "the manifest of a Claude.ai export: download its zip files into one folder, and name that with --from claude",
        )),
        _ => None,
    }
}

pub(in crate::migration::systems) fn read(Source { path, options, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let export = Export::open(path, System::Claude, out.control)?;
    export.check(path, System::Claude, fits, out)?;
    // Memory knows a project only by its id.
    let mut names = DiskMap::default();
    export.each_item(System::Claude, is_project, |file, line, item| {
        let project = Object::of(item);
        names.add(&project.text("uuid").unwrap_or_default(), &project.text("name").unwrap_or_default())?;
        read_project(&project, file, line, out)
    })?;
    export.each_item(System::Claude, is_memory, |file, line, item| {
        read_memory(&Object::of(item), &names, &mut |draft| out.entry(file, line, draft))
    })?;
    let mut conversations = Conversations::new(System::Claude, options.conversations);
    export.each_item(System::Claude, is_conversation, |file, line, item| {
        conversations.add(file, line, conversation(&Object::of(item)), out)
    })?;
    conversations.finish(path, out)
}

/// The text under `key`, unless it is blank.
fn words(object: &Object<'_>, key: &str) -> Option<String> {
    lossy_string(object.get(key)?).filter(|text| !text.trim().is_empty())
}

fn read_project(project: &Object<'_>, file: &Path, line: u64, out: &mut Out<'_>) -> Result<()> {
    let Some(id) = project.text("uuid") else { return out.entry(file, line, Err("a project has no uuid".into())) };
    let name = project.text("name").unwrap_or_default();
    if project.get("is_starter_project") == Some("true") {
        return out.leave_out(file, format!("the project {name:?} is an example that Claude.ai comes with"));
    }
    let mut send = |suffix: &str, kind: &str, summary: String, text: String, times: &Object<'_>| {
        let mut draft = memory(System::Claude, format!("projects/{id}{suffix}"), kind, text);
        (draft.summary, draft.is_global) = (Some(summary), uuid::Uuid::try_parse(&id).is_ok());
        (draft.created_at, draft.updated_at) = (times.text("created_at"), times.text("updated_at"));
        set_owner(&mut draft, project.object("creator").text("uuid").as_deref());
        set_project(&mut draft, Some(&name));
        out.entry(file, line, Ok(draft))
    };
    for (key, suffix, kind) in [("description", "", "project"), ("prompt_template", "/instructions", "instructions")] {
        words(project, key).map_or(Ok(()), |text| send(suffix, kind, name.clone(), text, project))?;
    }
    for document in project.items("docs").map(Object::of) {
        let file_name = document.text("filename").unwrap_or_default();
        let suffix = format!("/docs/{}", document.text("uuid").as_ref().unwrap_or(&file_name));
        send(&suffix, "document", file_name, words(&document, "content").unwrap_or_default(), &document)?;
    }
    Ok(())
}

fn read_memory(
    account: &Object<'_>,
    project_names: &DiskMap,
    send: &mut dyn FnMut(Result<Draft, String>) -> Result<()>,
) -> Result<()> {
    let owner = account.text("account_uuid");
    let draft = |id: String, text| {
        // The members of a team each have a memory of their own, also of a project that they share.
        let key = Some(format!("{}/{id}", owner.as_deref().unwrap_or_default()));
        let mut draft = Draft { key, is_global: owner.is_some(), ..memory(System::Claude, id, "memory", text) };
        set_owner(&mut draft, owner.as_deref());
        draft
    };
    if let Some(text) = words(account, "conversations_memory") {
        send(Ok(draft("memory".into(), text)))?;
    }
    for (project, text) in account.object("project_memories").rest().filter(|(_, text)| *text != "null") {
        match lossy_string(text) {
            Some(text) if text.trim().is_empty() => {}
            Some(text) => {
                let mut draft = draft(format!("projects/{project}/memory"), text);
                draft.summary = project_names.last(&project)?;
                let name = draft.summary.clone();
                set_project(&mut draft, name.as_deref());
                send(Ok(draft))?;
            }
            None => send(Err("the memory of a project is no text".into()))?,
        }
    }
    account.items("memory_files").map(Object::of).try_for_each(|file| {
        send(file.text("path").ok_or_else(|| "a memory file has no path".to_owned()).map(|path| {
            let draft =
                draft(format!("memory/{}", path.trim_start_matches('/')), words(&file, "content").unwrap_or_default());
            Draft { updated_at: file.text("updated_at"), ..draft }
        }))
    })
}

fn conversation(fields: &Object<'_>) -> Result<Conversation, String> {
    let mut messages = Vec::from_iter(fields.items("chat_messages").map(Object::of));
    // An export has them in any order, and gives a question and its answer one time.
    messages.sort_by_cached_key(|message| {
        (message.text("created_at").and_then(|text| time::parse(&text)), !is_users(message))
    });
    let id = |message: &Object<'_>| message.text("uuid").unwrap_or_default();
    let parents = HashMap::from_iter(messages.iter().map(|message| (id(message), message.text("parent_message_uuid"))));
    // Older conversations name no parents, and have one branch.
    let is_tree = parents.values().flatten().any(|parent| parents.contains_key(parent));
    let turns = if is_tree {
        let by_id = HashMap::<_, _>::from_iter(messages.iter().map(|message| (id(message), message)));
        let last = last_leaf(fields, &messages, &parents);
        branch(&last, &parents)?.into_iter().filter_map(|id| by_id.get(id).copied()).map(turn).collect()
    } else {
        messages.iter().map(turn).collect()
    };
    Ok(Conversation {
        id: fields.text("uuid").ok_or("it has no uuid")?,
        title: fields.text("name"),
        owner: fields.object("account").text("uuid"),
        project: None,
        created_at: fields.text("created_at"),
        updated_at: fields.text("updated_at"),
        turns,
    })
}

/// The end of the final branch. Where the export does not name it, it is the latest message that nothing answers.
fn last_leaf(fields: &Object<'_>, in_order: &[Object<'_>], parents: &HashMap<String, Option<String>>) -> String {
    let answered = HashSet::<&String>::from_iter(parents.values().flatten());
    let named = fields.text("current_leaf_message_uuid").filter(|id| parents.contains_key(id));
    let ids = || in_order.iter().rev().filter_map(|message| message.text("uuid"));
    named.or_else(|| ids().find(|id| !answered.contains(id))).or_else(|| ids().next()).unwrap_or_default()
}

fn is_users(message: &Object<'_>) -> bool {
    message.text("sender").as_deref() == Some("human")
}

/// Where there are blocks, `text` also has the reasoning, and a notice for each use of a tool.
fn turn(message: &Object<'_>) -> Turn {
    let blocks = Vec::from_iter(message.items("content").map(Object::of));
    let said = blocks.iter().filter(|block| block.text("type").as_deref() == Some("text"));
    let text = if blocks.is_empty() {
        words(message, "text").unwrap_or_default()
    } else {
        Vec::from_iter(said.filter_map(|block| words(block, "text"))).join("\n\n")
    };
    Turn { is_users: is_users(message), text }
}
