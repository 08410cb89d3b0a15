//! A ChatGPT data export. All that it knows of memory lies inside its conversations.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;

use super::conversation::{Conversation, Conversations, Turn, branch};
use super::files::{Export, USER};
use super::instructions::Instructions;
use super::saved::Saved;
use crate::Result;

use crate::migration::read::object::lossy_string;
use crate::migration::read::{Guess, Object, Sample, time};
use crate::migration::{Out, Source, System};

fn fits(item: &Object<'_>) -> bool {
    item.get("mapping").is_some_and(|mapping| mapping.starts_with('{'))
}

pub(in crate::migration::systems) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    let is_export = match sample {
        Sample::Path(path) => Export::is_in(path, fits),
        Sample::Json(json) => fits(&Object::first_of(json)),
        _ => false,
    };
    is_export.then_some(Guess::Source("a ChatGPT export"))
}

pub(in crate::migration::systems) fn read(Source { path, options, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let export = Export::open(path, System::ChatGpt, out.control)?;
    export.check(path, System::ChatGpt, fits, out)?;
    let mut conversations = Conversations::new(System::ChatGpt, options.conversations);
    let (mut saved, mut instructions) = (Saved::default(), Instructions::default());
    export.each_item(System::ChatGpt, fits, |file, line, item| {
        let fields = Object::of(item);
        let nodes = Vec::from_iter(fields.object("mapping").rest().map(|(id, node)| Node::of(&id, node)));
        let started = fields.text("create_time").and_then(|text| time::parse(&text)).unwrap_or_default();
        // What was saved on a branch stays saved when the user leaves it.
        for node in &nodes {
            let time = node.time.unwrap_or(started);
            instructions.note(&node.message, &node.content, time);
            saved.note_list(&node.content.text("model_set_context").unwrap_or_default(), time)?;
            if node.role == "assistant" && node.message.text("recipient").as_deref() == Some("bio") {
                saved.note(&node.text().or_else(|| node.content.text("text")).unwrap_or_default(), time)?;
            }
        }
        conversations.add(file, line, conversation(&fields, &nodes), out)
    })?;
    instructions.send(account(&export, path)?.as_deref(), path, out)?;
    saved.send(path, out)?;
    conversations.finish(path, out)
}

fn account(export: &Export, path: &Path) -> Result<Option<String>> {
    let user = export.files.iter().find(|file| file.path.ends_with(USER) && file.path != path);
    Ok(user.map(|file| file.outline(System::ChatGpt)).transpose()?.and_then(|user| Object::of(&user).text("id")))
}

/// A place in the tree of a conversation. The root has no message.
struct Node<'a> {
    id: String,
    parent: Option<String>,
    role: String,
    time: Option<Timestamp>,
    message: Object<'a>,
    content: Object<'a>,
}

impl<'a> Node<'a> {
    fn of(id: &str, json: &'a str) -> Self {
        let node = Object::of(json);
        let message = node.object("message");
        Self {
            id: id.to_owned(),
            parent: node.text("parent"),
            role: message.object("author").text("role").unwrap_or_default(),
            time: message.text("create_time").and_then(|text| time::parse(&text)),
            content: message.object("content"),
            message,
        }
    }

    /// Its words, typed or spoken. Pictures and reasoning have none here.
    fn text(&self) -> Option<String> {
        let words = |part| lossy_string(part).or_else(|| lossy_string(Object::of(part).get("text")?));
        let parts = Vec::from_iter(self.content.items("parts").filter_map(words).filter(|part| !part.is_empty()));
        (!parts.is_empty()).then(|| parts.join("\n"))
    }

    /// `None` unless the user saw it as a message.
    fn turn(&self) -> Option<Turn> {
        let is_hidden = self.message.object("metadata").get("is_visually_hidden_from_conversation") == Some("true");
        let is_for_tool = self.message.text("recipient").is_some_and(|recipient| recipient != "all");
        let is_shown = matches!(self.role.as_str(), "user" | "assistant") && !is_hidden && !is_for_tool;
        Some(Turn { is_users: self.role == "user", text: without_citations(&self.text().filter(|_| is_shown)?) })
    }
}

/// ChatGPT marks its sources inside a text, between two private characters.
fn without_citations(text: &str) -> String {
    const CITATION: &str = "\u{e200}cite";
    let mut pieces = text.split(CITATION);
    let first = pieces.next();
    first.into_iter().chain(pieces.map(|piece| piece.split_once('\u{e201}').map_or(piece, |(_, rest)| rest))).collect()
}

fn conversation(fields: &Object<'_>, nodes: &[Node<'_>]) -> Result<Conversation, String> {
    let id = fields.text("conversation_id").or_else(|| fields.text("id")).ok_or("it has no id")?;
    let parents = HashMap::from_iter(nodes.iter().map(|node| (node.id.clone(), node.parent.clone())));
    let by_id = HashMap::<&str, _>::from_iter(nodes.iter().map(|node| (node.id.as_str(), node)));
    let current = fields.text("current_node").and_then(|id| by_id.get(id.as_str()).copied());
    let last = current.or_else(|| nodes.iter().max_by_key(|node| node.time)).map_or("", |node| &node.id);
    Ok(Conversation {
        id,
        title: fields.text("title"),
        owner: None,
        project: fields.text("gizmo_id").filter(|id| id.starts_with("g-p-")),
        created_at: fields.text("create_time"),
        updated_at: fields.text("update_time"),
        turns: branch(last, &parents)?.into_iter().filter_map(|id| by_id.get(id)?.turn()).collect(),
    })
}
