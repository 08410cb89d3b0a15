//! Haft's specifications: Markdown with a fenced YAML block for each section, and one for the term map.

use std::path::Path;

use serde_json::Value;

use super::artifact::{link, text, texts};
use super::{Found, Term, keep, new_entry, set_status, set_validity};
use crate::format::Schema;
use crate::format::typed::{LineError, RecordKind, Relation};
use crate::migration::read::page;

struct Block {
    /// The line of the heading that it stands under, or of its own fence.
    start: usize,
    fence: usize,
    is_term_map: bool,
    value: Value,
}

fn blocks(lines: &[&str]) -> Result<Vec<Block>, LineError> {
    let (mut blocks, mut heading, mut at) = (Vec::new(), None, 0);
    while let Some(line) = lines.get(at) {
        if let Some(info) = line.trim().strip_prefix("```") {
            let length = lines[at + 1..].iter().position(|line| line.trim() == "```");
            let has = |tag| info.split_whitespace().any(|word| word == tag);
            if has("spec-section") || has("term-map") {
                let mistake = |why: String| (at as u64 + 1, why.replace("the front matter", "the block"));
                let yaml =
                    lines[at + 1..][..length.ok_or_else(|| mistake("the block is not closed".into()))?].join("\n");
                let json = page::front_matter(&yaml, Schema::Json, Path::new("")).map_err(|error| error.to_string());
                let json = json.flatten().map_err(mistake)?;
                let value = serde_json::from_str(&json).map_err(|error| mistake(error.to_string()))?;
                let start = heading.take().unwrap_or(at);
                blocks.push(Block { start, fence: at, is_term_map: has("term-map"), value });
            }
            at += length.map_or(0, |length| length + 1);
        } else if line.starts_with("##") {
            heading = Some(at);
        }
        at += 1;
    }
    Ok(blocks)
}

pub(super) fn read(source: &str) -> Result<Found, LineError> {
    let (lines, mut found) = (Vec::from_iter(source.lines()), Found::default());
    let blocks = blocks(&lines)?;
    for (index, Block { start, fence, is_term_map, value }) in blocks.iter().enumerate() {
        if *is_term_map {
            found.terms.extend(value["entries"].as_array().into_iter().flatten().filter_map(term));
            continue;
        }
        // Prose before the first section goes with it. The file's title and comments do not.
        let has_prose = || lines[..*start].iter().any(|line| !line.trim().is_empty() && !line.starts_with(['#', '<']));
        let start = if index == 0 && has_prose() { 0 } else { *start };
        let body = lines[start..blocks.get(index + 1).map_or(lines.len(), |next| next.start)].join("\n");
        let id = text(&value["id"]);
        if id.is_empty() {
            return Err((*fence as u64 + 1, "the section has no id".into()));
        }
        let mut entry = new_entry(&id, RecordKind::Specification, &body, &body);
        entry.head.title = Some(text(&value["title"])).filter(|title| !title.is_empty()).unwrap_or(id);
        (entry.head.about, entry.head.scope) = (texts(&value["terms"]), texts(&value["target_refs"]));
        set_status(&mut entry, &text(&value["status"]));
        set_validity(&mut entry, text(&value["valid_until"]));
        keep(&mut entry, "kind", text(&value["kind"]));
        for relation in [Relation::DependsOn, Relation::Supersedes] {
            texts(&value[relation.name()]).iter().for_each(|id| link(&mut entry, relation.name(), id));
        }
        found.entries.push(entry);
    }
    Ok(found)
}

fn term(entry: &Value) -> Option<Term> {
    let (name, mut definition, not) = (text(&entry["term"]), text(&entry["definition"]), texts(&entry["not"]));
    if !not.is_empty() {
        definition += &format!(" Not: {}.", not.join("; "));
    }
    let (definition, aliases) = (definition.trim().to_owned(), texts(&entry["aliases"]));
    (!name.is_empty()).then_some(Term { name, definition, aliases })
}
