//! The knowledge graph of the MCP reference memory server: entities with observations, and relations.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use crate::Result;
use crate::finding::excerpt;
use crate::format::{Field, json};
use crate::migration::export::memory::Memory;
use crate::migration::read::{Guess, Object, Sample, SourceFile, object, sniff};
use crate::migration::{Draft, Item, Out, Source, System};

/// The type of an entity that stands for memories from anywhere else.
const OUR_TYPE: &str = "memory";

/// What a line is. Some servers write no `type`.
fn kind(line: &Object<'_>) -> Option<String> {
    let by_keys = [("observations", "entity"), ("entityType", "entity"), ("relationType", "relation")];
    line.text("type").or_else(|| by_keys.iter().find(|(key, _)| line.has(key)).map(|(_, kind)| (*kind).to_owned()))
}

/// Whether a value is a whole graph, as the tool `read_graph` returns it.
fn is_graph(value: &Object<'_>) -> bool {
    value.has_list("entities") && value.has_list("relations")
}

fn fits(value: &Object<'_>) -> bool {
    is_graph(value) || matches!(kind(value).as_deref(), Some("entity" | "relation"))
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    let Sample::Json(json) = sample else { return None };
    fits(&Object::first_of(json)).then_some(Guess::Source("the graph of the MCP memory server"))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let mut json = SourceFile::named(path, System::McpMemory)?.json()?;
    let (first, mut is_ours, mut values) = (json.peek()?, false, 0_u64);
    json.entries(&["entities", "relations"], |line, value| {
        let value = match value {
            Ok(value) => value,
            Err(fault) => return out.invalid(fault),
        };
        let object = Object::of(value);
        (is_ours, values) = (is_ours || fits(&object), values + 1);
        if !is_graph(&object) {
            return read_line(value, path, line, out);
        }
        object.items("entities").chain(object.items("relations")).try_for_each(|item| read_line(item, path, line, out))
    })?;
    let is_empty_or_cut = values == 0 && matches!(first, None | Some(b'{' | b'['));
    if is_ours || is_empty_or_cut { Ok(()) } else { Err(sniff::mismatch(path, System::McpMemory)) }
}

fn read_line(value: &str, path: &Path, line: u64, out: &mut Out<'_>) -> Result<()> {
    let drafts = match kind(&Object::of(value)).as_deref() {
        Some("entity") => entity(value),
        Some("relation") => relation(value).map(|draft| vec![draft]),
        Some(other) => {
            return out
                .leave_out(path, format!("line {line} has the type {:?}, which the server ignores", excerpt(other)));
        }
        None => Err("the line is neither an entity nor a relation".into()),
    };
    match drafts {
        Ok(drafts) => drafts.into_iter().try_for_each(|draft| {
            // An entity may be there in several versions, each with its observations so far.
            let is_repeat = draft.key.as_ref().is_some_and(|key| out.has_sent(out.key(key)));
            if is_repeat { (out.send)(Item::Repeat) } else { out.entry(path, line, Ok(draft)) }
        }),
        Err(problem) => out.entry(path, line, Err(problem)),
    }
}

/// There are no ids, so the key of a memory is its whole content.
fn draft(kind: &str, id: &str, parts: &[(&str, &str)], text: String, extra: &str) -> Draft {
    let mut draft = Draft::new(System::McpMemory, id.to_owned(), text);
    draft.keep_text("kind", kind);
    parts.iter().for_each(|(key, value)| draft.keep_text(key, value));
    draft.key = Some(json::object([("origin", json::quote(&draft.origin)), ("text", json::quote(&draft.text))]));
    extra.clone_into(&mut draft.metadata);
    draft
}

fn entity(value: &str) -> Result<Vec<Draft>, String> {
    let mut line = Object::checked(value)?;
    let (name, kind) = (line.require("name")?, line.take_text("entityType").unwrap_or_default());
    let observations = line.take("observations").unwrap_or("[]");
    if !observations.starts_with('[') {
        return Err("observations is not a list".into());
    }
    line.take("type");
    let (parts, extra) = ([("name", name.as_str()), ("entityType", kind.as_str())], json::object(line.rest()));
    let observation = |item: &str| {
        // Forks of the server give each observation a time and more.
        let mut fields = Object::of(item).in_snake_case();
        let mut take = |keys: &[&str]| keys.iter().find_map(|key| fields.take_text(key));
        let text = object::text(item).or_else(|| take(&["text", "content", "observation"]));
        let mut draft = draft("observation", &name, &parts, text.ok_or("an observation has no text")?, &extra);
        draft.created_at = take(&["timestamp", "created_at"]);
        if let details @ [_, ..] = Vec::from_iter(fields.rest()).as_slice() {
            draft.keep("observation", &json::object(details.iter().cloned()));
        }
        Ok(draft)
    };
    let mut drafts = json::items(observations).map(observation).collect::<Result<Vec<_>, String>>()?;
    if drafts.iter().all(|draft| draft.text.is_empty()) {
        drafts.push(draft("entity", &name, &parts, entity_text(&name, &kind), &extra));
    }
    Ok(drafts)
}

fn entity_text(name: &str, kind: &str) -> String {
    if kind.is_empty() { name.to_owned() } else { format!("{name} ({kind})") }
}

fn relation(value: &str) -> Result<Draft, String> {
    let mut line = Object::checked(value)?;
    let (from, kind, to) = (line.require("from")?, line.require("relationType")?, line.require("to")?);
    line.take("type");
    let parts = [("from", from.as_str()), ("relationType", kind.as_str()), ("to", to.as_str())];
    Ok(draft("relation", &from, &parts, format!("{from} {kind} {to}"), &json::object(line.rest())))
}

/// A graph that is being exported.
#[derive(Default)]
pub(crate) struct Graph {
    /// By name and type, each observation with its time.
    entities: BTreeMap<(String, String), Vec<(String, String)>>,
    relations: BTreeSet<[String; 3]>,
}

impl Graph {
    pub(crate) fn add(&mut self, memory: &Memory<'_>) {
        let (record, text) = (&memory.record, memory.text());
        let origin = if memory.is_from(System::McpMemory) { memory.origin() } else { Object::default() };
        let part = |key| origin.text(key).unwrap_or_default();
        let relation = ["from", "relationType", "to"].map(part);
        let entity = match (part("kind").as_str(), record.text(Field::Namespace)) {
            // Whatever was edited since is an observation, so that its words go out.
            ("relation", _) if relation.join(" ") == text => {
                self.relations.insert(relation);
                return;
            }
            ("entity" | "observation", _) => (part("name"), part("entityType")),
            (_, "") => (record.text(Field::Identifier).to_owned(), OUR_TYPE.to_owned()),
            (_, namespace) => (format!("{namespace}/{}", record.text(Field::Identifier)), OUR_TYPE.to_owned()),
        };
        let is_bare = part("kind") == "entity" && entity_text(&entity.0, &entity.1) == text;
        let observations = self.entities.entry(entity).or_default();
        if !is_bare {
            observations.push((record.text(Field::CreatedAt).to_owned(), text.to_owned()));
        }
    }

    pub(crate) fn write(self, out: &mut impl Write) -> io::Result<()> {
        for ((name, kind), mut observations) in self.entities {
            observations.sort();
            let list = Vec::from_iter(observations.iter().map(|(_, text)| json::quote(text))).join(",");
            let (name, kind) = (json::quote(&name), json::quote(&kind));
            writeln!(out, r#"{{"type":"entity","name":{name},"entityType":{kind},"observations":[{list}]}}"#)?;
        }
        self.relations.into_iter().try_for_each(|relation| {
            let [from, kind, to] = relation.map(|part| json::quote(&part));
            writeln!(out, r#"{{"type":"relation","from":{from},"to":{to},"relationType":{kind}}}"#)
        })
    }
}
