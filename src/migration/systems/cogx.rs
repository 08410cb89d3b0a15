//! Cognee's COGX archives. Every record's two hashes and the manifest's counts are checked.

use std::collections::HashSet;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::finding::excerpt;
use crate::format::{MANIFEST, json};
use crate::io::{Digest, files};
use crate::migration::draft::is_random_uuid;
use crate::migration::read::{DiskMap, Guess, Object, Sample, Tree, Wanted, damaged, object, sniff};
use crate::migration::{Draft, Item, Out, Source, System};
use crate::{Error, Finding, Reason, Result};

/// The only files that are opened besides the manifest: `permissions.json` holds password hashes.
/// Entities come before the facts that name them.
const FILES: [(&str, &str); 7] = [
    ("memories.jsonl", "memory"),
    ("documents.jsonl", "document"),
    ("memory_blocks.jsonl", "memory_block"),
    ("episodes.jsonl", "episode"),
    ("entities.jsonl", "entity"),
    ("facts.jsonl", "fact"),
    (NODES, "raw_node"),
];
const NODES: &str = "nodes.jsonl";

/// What the records of an archive need to know of each other.
#[derive(Default)]
struct Graph {
    /// The line of each raw node, by its id.
    nodes: DiskMap,
    /// The names of the entities so far, by id.
    names: DiskMap,
    /// The hashes of the raw nodes that came as documents already.
    chunks: HashSet<u64>,
}

impl Graph {
    fn of(tree: &Tree) -> Result<Self> {
        let mut graph = Self::default();
        each_record(tree, NODES, |_, line| match line.map(|line| (Object::of(line).text("id"), line)) {
            Ok((Some(id), line)) => graph.nodes.add(&id, line),
            _ => Ok(()),
        })?;
        Ok(graph)
    }

    /// What a fact calls one of its ends.
    fn name(&self, id: String) -> Result<String> {
        if let Some(name) = self.names.last(&id)? {
            return Ok(name);
        }
        let of_node = self.nodes.last(&id)?.and_then(|node| Object::of(&node).text("name"));
        Ok(of_node.filter(|name| !name.is_empty()).unwrap_or(id))
    }

    /// Adds to a record what others say of it, and notes what they need.
    fn connect(&mut self, draft: &mut Draft, kind: &str, line: &str) -> Result<()> {
        let field = |key| Object::of(line).text(key).unwrap_or_default();
        match kind {
            "entity" => self.names.add(&draft.id, &field("name"))?,
            "fact" if draft.text.is_empty() => {
                let (subject, object) = (self.name(field("subject_ref"))?, self.name(field("object_ref"))?);
                draft.text = format!("{subject} {} {object}", field("predicate"));
            }
            "document" => self.merge_chunk(draft)?,
            _ => {}
        }
        Ok(())
    }

    /// Cognee writes each chunk of text twice: as a document, and as a raw node with its other properties.
    fn merge_chunk(&mut self, document: &mut Draft) -> Result<()> {
        let Some(line) = self.nodes.last(&document.id)? else { return Ok(()) };
        let Ok(mut properties) = Object::checked(&line) else { return Ok(()) };
        if properties.take_text("text").as_ref() == Some(&document.text) {
            properties.take("id");
            document.keep("node", &json::object(properties.rest()));
            self.chunks.insert(xxh3_64(line.as_bytes()));
        }
        Ok(())
    }
}

/// The names that a file of records may have. One that was saved as an array may end in `.json`.
fn spellings(name: &str) -> [&str; 2] {
    [name, name.trim_end_matches('l')]
}

/// Visits the records of the file `name`. A kind with no records has no file.
fn each_record(tree: &Tree, name: &str, visit: impl FnMut(u64, Result<&str, Finding>) -> Result<()>) -> Result<()> {
    let name = file_name(tree, name)?;
    if tree.has(name)? { tree.file(name)?.json()?.entries(&[], visit) } else { Ok(()) }
}

fn file_name<'a>(tree: &Tree, name: &'a str) -> Result<&'a str> {
    let [usual, other] = spellings(name);
    Ok(if !tree.has(usual)? && tree.has(other)? { other } else { usual })
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    match sample {
        Sample::Manifest(json) if Object::of(json).has("cogx_version") => Some(Guess::Source("a COGX archive")),
        Sample::Json(json) if ["cogx_version", "external_system"].iter().any(|key| Object::first_of(json).has(key)) => {
            Some(Guess::Unreadable("one file of a COGX archive: name its folder, with --from cogx"))
        }
        _ => None,
    }
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let wanted = Wanted {
        file: |name| name == MANIFEST || FILES.iter().any(|(file, _)| spellings(file).contains(&name)),
        folder: |_| true,
    };
    let tree = Tree::open(path, wanted, out.control)?.ok_or_else(|| sniff::mismatch(path, System::Cogx))?;
    let manifest = read_manifest(&tree, path)?;
    let counts = Object::of(&manifest).object("counts");
    let mut graph = Graph::of(&tree)?;
    for (name, kind) in FILES {
        let (file, mut count) = (tree.path(file_name(&tree, name)?), 0_u64);
        each_record(&tree, name, |line, value| {
            count += 1;
            match value {
                Err(fault) => out.invalid(fault),
                Ok(value) if name != NODES => {
                    let mut draft = record(value, kind);
                    draft.iter_mut().try_for_each(|draft| graph.connect(draft, kind, value))?;
                    out.entry(&file, line, draft)
                }
                Ok(value) if graph.chunks.contains(&xxh3_64(value.as_bytes())) => (out.send)(Item::Repeat),
                Ok(value) => out.entry(&file, line, node(value)),
            }
        })?;
        let declared = counts.text(kind).unwrap_or_else(|| "0".into());
        if Object::of(&manifest).has("counts") && declared != count.to_string() {
            let finding =
                Finding::new(Reason::DamagedSource, "the file does not have as many records as the manifest counts");
            return Err(finding.in_file(&file).values(declared, count).into());
        }
    }
    for (kind, count) in
        counts.rest().filter(|(kind, count)| *count != "0" && FILES.iter().all(|(_, known)| kind != known))
    {
        out.leave_out(path, format!("{} records are of the unknown kind {}", excerpt(count), excerpt(&kind)))?;
    }
    for name in tree.names() {
        if let Some(name) = Some(name?).filter(|name| name.contains('/')) {
            out.leave_out(&tree.path(&name), "it is not at the root of the archive")?;
        }
    }
    out.leave_out_others(&tree, "it holds no memories, and was not read")
}

fn read_manifest(tree: &Tree, path: &Path) -> Result<String> {
    if !tree.has(MANIFEST)? {
        let has_records = |name: String| {
            tree.bytes(&name).is_ok_and(|bytes| memchr::memmem::find(&bytes, b"\"external_system\"").is_some())
        };
        if tree.names().flatten().any(has_records) {
            return Err(damaged(path, "there is no manifest.json. It is written last, so the export may have failed"));
        }
        return Err(sniff::mismatch(path, System::Cogx));
    }
    let (file, bytes) = (tree.path(MANIFEST), tree.bytes(MANIFEST)?);
    let text = files::decode(&bytes).filter(|text| json::check_text(text).is_ok());
    let text = text.ok_or_else(|| damaged(&file, "the manifest is not JSON"))?;
    match Object::of(&text).text("cogx_version") {
        None => Err(sniff::mismatch(path, System::Cogx)),
        Some(version) if version.split('.').next() == Some("0") => Ok(text.into_owned()),
        Some(version) => {
            let message = format!("COGX {} is newer than 0.x", excerpt(&version));
            Err(Error::refuse(Reason::UnsupportedSchema, &file, message))
        }
    }
}

fn check_hash(key: &str, declared: Option<String>, covered: &str) -> Result<(), String> {
    let actual = Digest::of(covered).to_string();
    match declared {
        // That of a chunk comes from Cognee's graph, which has no prefix.
        Some(declared) if declared.to_lowercase().trim_start_matches("sha256:") != actual => {
            Err(format!("{key} is {}, but the record hashes to sha256:{actual}", excerpt(&declared)))
        }
        _ => Ok(()),
    }
}

/// The line as it was written, less its own top-level `checksum`, whose value is `value`.
fn without_checksum(line: &str, value: &str) -> String {
    let start = value.as_ptr().addr() - line.as_ptr().addr();
    let (before, after) =
        (line[..start].rsplit_once("\"checksum\"").map_or("", |(before, _)| before), &line[start + value.len()..]);
    match before.trim_end().strip_suffix(',') {
        Some(before) => format!("{before}{after}"),
        None => format!("{before}{}", after.strip_prefix(',').unwrap_or(after)),
    }
}

fn record(line: &str, kind: &str) -> Result<Draft, String> {
    let mut fields = Object::checked(line)?;
    if let Some(value) = fields.take("checksum") {
        let check = |covered: &str| check_hash("checksum", object::text(value), covered);
        let covered = without_checksum(line, value);
        // Saving the lines as an array indents them.
        check(&covered).or_else(|problem| check(&json::reformat(&covered, json::Style::COMPACT)).or(Err(problem)))?;
    }
    let id = fields.require("external_id")?;
    let required = |fields: &Object<'_>, key: &str| fields.text(key).ok_or_else(|| format!("the record has no {key}"));
    let text = match kind {
        "memory_block" => fields.require("value")?,
        "episode" => {
            let turn = |turn| {
                Ok(format!("{}: {}", required(&Object::of(turn), "role")?, required(&Object::of(turn), "content")?))
            };
            fields.items("turns").map(turn).collect::<Result<Vec<_>, String>>()?.join("\n")
        }
        "entity" => {
            let name = required(&fields, "name")?;
            let description = fields.take_text("description").unwrap_or_default();
            if description.is_empty() { name } else { format!("{name}: {description}") }
        }
        "fact" => fields.take_text("fact_text").unwrap_or_default(),
        _ => fields.require("content")?,
    };
    check_hash("content_hash", fields.take_text("content_hash"), &text)?;

    let mut draft = Draft { is_global: is_random_uuid(&id), ..Draft::new(System::Cogx, id, text) };
    if kind == "fact" && draft.text.is_empty() {
        ["subject_ref", "predicate", "object_ref"].iter().try_for_each(|key| required(&fields, key).map(drop))?;
    }
    let scope = Object::of(fields.take("scope").unwrap_or_default());
    draft.namespace = scope.text("user_id").unwrap_or_default();
    // Ids are those of the systems that the records came from, and need not differ between kinds or owners.
    let owners = ["user_id", "agent_id"].map(|key| scope.get(key).unwrap_or_default()).join(",");
    draft.key = Some(format!("{kind},{},{owners},{}", fields.get("external_system").unwrap_or_default(), draft.id));
    draft.keep_rest(scope);
    draft.take_common(&mut fields);
    draft.tags.extend(fields.take_texts("categories"));
    draft.summary = fields.text("title").or_else(|| fields.text("label"));
    draft.expire(["valid_to", "invalid_at"].iter().filter_map(|key| fields.text(key)));
    draft.is_retired = fields.get("invalidated_by").is_some() && draft.expires.is_none();
    draft.keep_rest(fields);
    Ok(draft)
}

/// A node of Cognee's graph, with whatever properties it has.
fn node(line: &str) -> Result<Draft, String> {
    let mut fields = Object::checked(line)?;
    let id =
        fields.take_text("id").unwrap_or_else(|| Digest::of(json::reformat(line, json::Style::CANONICAL)).to_string());
    let keys = ["text", "content", "description", "name"];
    let text = keys.iter().find_map(|key| fields.take_text(key).filter(|text| !text.is_empty()));
    let mut draft = Draft::new(System::Cogx, id, text.unwrap_or_default());
    draft.key = Some(format!("raw_node,{}", draft.id));
    draft.keep_text("kind", "raw_node");
    (draft.created_at, draft.updated_at) = (fields.text("created_at"), fields.text("updated_at"));
    draft.expire(fields.text("valid_to"));
    let has_successor =
        ["invalidated_by", "superseded_by"].iter().filter_map(|key| fields.text(key)).any(|id| !id.is_empty());
    draft.is_retired = has_successor && draft.expires.is_none();
    draft.metadata = json::object(fields.rest());
    Ok(draft)
}
