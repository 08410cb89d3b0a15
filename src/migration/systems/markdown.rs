//! Folders of notes: those of Claude Code, Hermes and OpenClaw, or anybody's.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::format::typed::file::{as_body, with_lf};
use crate::format::{Field, Schema, json};
use crate::io::{Digest, files};
use crate::migration::export::memory::Memory;
use crate::migration::export::page::Page;
use crate::migration::read::page::OUR_KEY;
use crate::migration::read::{Guess, Object, Sample, Tree, Wanted, object, page, sniff};
use crate::migration::reimport::Absence;
use crate::migration::{Draft, Out, Source, System};
use crate::{Finding, Reason, Result};

pub(crate) const INDEX: &str = "MEMORY.md";

/// What a person tells an agent to do. It is imported only if it is named itself.
pub(crate) const INSTRUCTIONS: [&str; 2] = ["CLAUDE.md", "CLAUDE.local.md"];

/// The files in which Hermes keeps entries, with a line of `§` between them.
pub(crate) const HERMES_FILES: [&str; 2] = [INDEX, "USER.md"];

fn stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["md", "markdown"].iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

pub(crate) fn is_note(name: &str) -> bool {
    stem(name).is_some()
}

fn is_one_of(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| name.rsplit('/').next().is_some_and(|own| own.eq_ignore_ascii_case(known)))
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    match sample {
        Sample::Tree(tree) if tree.names().any(is_note) => Some(Guess::Source("a folder of notes")),
        Sample::Text(path) if is_note(&path.to_string_lossy()) => Some(Guess::Source("a Markdown note")),
        _ => None,
    }
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let wanted = Wanted { file: is_note, folder: |name| !name.starts_with('.') && name != "node_modules" };
    let (tree, is_named) = match Tree::open(path, wanted, out.control)? {
        Some(tree) if tree.names().next().is_some() || tree.others.is_empty() => (tree, false),
        None if is_note(&path.to_string_lossy()) => (Tree::of_file(path)?, true),
        _ => return Err(sniff::mismatch(path, System::Markdown)),
    };
    // An index comes before the notes that it has hints for.
    let (indexes, notes): (Vec<_>, Vec<_>) = tree.names().partition(|name| is_one_of(name, &[INDEX]));
    let mut hints = HashMap::new();
    for name in indexes.into_iter().chain(notes) {
        let file = tree.path(name);
        if is_one_of(name, &INSTRUCTIONS) && !is_named {
            out.absent(out.key(name), Absence::Unreadable)?;
            out.leave_out(&file, "it holds instructions, not memories; name it as --db to import it")?;
            continue;
        }
        let bytes = tree.bytes(name)?;
        let Some(text) = files::decode(&bytes).map(|text| with_lf(&text)) else {
            out.invalid(Finding::new(Reason::InvalidRecord, files::NOT_TEXT).in_file(&file))?;
            continue;
        };
        let identifier = stem(name).unwrap_or(name);
        let draft = |text| Draft { id: name.to_owned(), identifier: identifier.to_owned(), text, ..Draft::default() };
        if is_one_of(name, &HERMES_FILES) && text.lines().any(is_separator) {
            let lines = Vec::from_iter(text.lines());
            let entries = lines.split(|line| is_separator(line)).map(|lines| as_body(&lines.join("\n")));
            for entry in entries.filter(|entry| !entry.is_empty()) {
                out.memory(&file, Draft { key: Some(format!("{name}\0{entry}")), ..draft(entry) })?;
            }
        } else if is_one_of(name, &[INDEX])
            && let Some(links) = links_of_index(name, &text, &tree)
        {
            hints.extend(links);
            out.leave_out(&file, "it is only an index of the other notes, which keep its hints")?;
        } else {
            let mut note =
                Draft { file: Some((name.to_owned(), Digest::of(&bytes).to_string())), ..draft(as_body(&text)) };
            read_front_matter(&mut note, &text, &file, out)?;
            if let Some(hint) = hints.get(name).filter(|hint| !hint.is_empty()) {
                note.keep_text("hint", hint);
            }
            out.memory(&file, note)?;
        }
    }
    tree.irregular_names().try_for_each(|name| out.absent(out.key(&name), Absence::Unreadable))?;
    out.leave_out_others(&tree, "it is not Markdown")
}

fn is_separator(line: &str) -> bool {
    line.trim() == "§"
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with([' ', '\t'])
}

/// The note and hint of each link, if the text has nothing else but headings.
fn links_of_index(name: &str, text: &str, tree: &Tree) -> Option<Vec<(String, String)>> {
    let folder = &name[..name.rfind('/').map_or(0, |end| end + 1)];
    let link = |line: &str| {
        let (_, rest) = line.strip_prefix(['-', '*', '+'])?.trim_start().strip_prefix('[')?.split_once("](")?;
        let (target, hint) = rest.split_once(')')?;
        let target = target.trim_matches(['<', '>']).trim_start_matches("./");
        let target = format!("{folder}{}", percent_encoding::percent_decode_str(target).decode_utf8_lossy());
        let is_note = tree.has(&target) && target != name && !is_one_of(&target, &INSTRUCTIONS);
        is_note.then(|| (target, hint.trim_start_matches([' ', '—', '–', '-', ':']).to_owned()))
    };
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_heading(line));
    let links: Vec<_> = lines.map(link).collect::<Option<_>>()?;
    // A note keeps one hint.
    let is_each_once = HashSet::<&String>::from_iter(links.iter().map(|(target, _)| target)).len() == links.len();
    (!links.is_empty() && is_each_once || text.trim() == INDEX_TITLE).then_some(links)
}

/// The first line of an exported index.
pub(crate) const INDEX_TITLE: &str = "# Memory index";

fn read_front_matter(note: &mut Draft, text: &str, file: &Path, out: &mut Out<'_>) -> Result<()> {
    let Some((yaml, mut body)) = page::split(text) else { return Ok(()) };
    let mut json = match page::front_matter(yaml, Schema::Json, file)? {
        // To YAML, a heading between two rules is only a comment.
        Ok(json) if json == "{}" && !yaml.trim().is_empty() => return Ok(()),
        Ok(json) => json,
        Err(why) => return out.warn(Reason::IrregularSource, file, format!("{why}; it stays part of the text")),
    };
    // Sync tools put their own front matter before a note's. After ours, everything is text.
    if json::member(&json, OUR_KEY).is_none()
        && let Some((second, rest)) = page::split(body)
        && let Ok(second) = page::front_matter(second, Schema::Json, file)?
        && find(&second, &["name", "title", "description", "type", "tags"]).is_some()
    {
        (json, body) = (json::object(json::members(&json).chain(json::members(&second))), rest);
    }
    let mut front = Object::of(&json);
    let nested = front.get("metadata").unwrap_or_default();
    let time = |keys| find(nested, keys).or_else(|| find(&json, keys)).and_then(object::text);
    note.summary = find(&json, &["description"]).and_then(object::text);
    note.text = match page::exact_text(&json, as_body(body), as_body) {
        // A note that is nothing but front matter still says something.
        body if body.is_empty() => note.summary.clone().unwrap_or_else(|| as_body(yaml)),
        body => body,
    };
    note.created_at = time(&["created", "created_at"]);
    note.updated_at = time(&["modified", "updated", "updated_at"]);
    note.tags = find(&json, &["tags"]).or_else(|| find(nested, &["tags"])).map(tags).unwrap_or_default();
    if let Some(mut ours) = front.get(OUR_KEY).filter(|ours| ours.starts_with('{')).map(Object::of) {
        front.take(OUR_KEY);
        note.identifier = ours.take_text("identifier").unwrap_or_else(|| note.identifier.clone());
        if let Some(namespace) = ours.take_text("namespace") {
            note.keep_text("user_id", &namespace);
            note.namespace = namespace;
        }
        note.created_at = ours.take_text("created_at").or(note.created_at.take());
        note.updated_at = ours.take_text("updated_at").or(note.updated_at.take());
        note.take_state(&ours);
        if let Some(metadata) = ours.get("metadata") {
            metadata.clone_into(&mut note.metadata);
            return Ok(());
        }
    }
    note.metadata = json::object(front.rest());
    Ok(())
}

/// The value of the first of `keys` that an object has, in any case.
fn find<'a>(object: &'a str, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| {
        let in_other_case =
            || json::members(object).find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value);
        json::member(object, key).or_else(in_other_case).filter(|&value| value != "null")
    })
}

/// A list, or a text such as `a, b`, `["a", "b"]` or `#a #b`.
fn tags(value: &str) -> Vec<String> {
    let Some(text) = object::text(value) else { return json::items(value).filter_map(object::text).collect() };
    let text = text.trim();
    if text.starts_with('[') && json::check_text(text).is_ok() {
        return tags(text);
    }
    let (is_list, has_hashes) = (text.starts_with('['), text.trim_start_matches('[').starts_with('#'));
    let is_mark = |character: char| is_list && "[]'\"".contains(character) || has_hashes && character == '#';
    let parts = text.split(|character: char| character == ',' || has_hashes && character.is_whitespace());
    parts.map(|tag| tag.trim().trim_matches(is_mark).to_owned()).filter(|tag| !tag.is_empty()).collect()
}

/// A memory as a note. One that was a note gets its own front matter back.
pub(crate) fn to_page(memory: &Memory<'_>) -> Page {
    let (record, origin) = (&memory.record, memory.origin());
    let mut page = Page::new(memory, as_body);
    if memory.is_from(System::Markdown)
        && let Some(stem) = origin.text("id").as_deref().and_then(stem)
    {
        stem.clone_into(&mut page.name);
        let front = json::members(record.text(Field::Metadata));
        page.front.extend(front.map(|(key, value)| (key.into(), value.to_owned())));
        page.hint = origin.text("hint").unwrap_or(page.hint);
    } else {
        page.front.push(("name".into(), json::quote(record.text(Field::Identifier))));
        page.note_metadata(memory);
    }
    page.describe(memory);
    page
}
