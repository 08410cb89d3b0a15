//! Folders of notes: those of Claude Code, Hermes and OpenClaw, or anybody's.

use std::collections::HashSet;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::error::unless_refused;
use crate::format::typed::file::{as_body, with_lf};
use crate::format::{Field, Schema, json};
use crate::io::{Digest, files};
use crate::migration::export::memory::Memory;
use crate::migration::export::page::Page;
use crate::migration::read::page::OUR_KEY;
use crate::migration::read::{DiskMap, Guess, Object, Sample, Tree, Wanted, object, page, sniff, tags};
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
        Sample::Tree(tree) if tree.names().flatten().any(|name| is_note(&name)) => {
            Some(Guess::Source("a folder of notes"))
        }
        Sample::Text(path) if is_note(&path.to_string_lossy()) => Some(Guess::Source("a Markdown note")),
        _ => None,
    }
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let wanted = Wanted { file: is_note, folder: |name| !name.starts_with('.') && name != "node_modules" };
    let (tree, is_named) = match Tree::open(path, wanted, out.control)? {
        Some(tree) if !tree.is_empty() || tree.others.is_empty() => (tree, false),
        None if is_note(&path.to_string_lossy()) => (Tree::of_file(path)?, true),
        _ => return Err(sniff::mismatch(path, System::Markdown)),
    };
    // An index comes before the notes that it has hints for.
    let is_index = |name: &Result<String>| name.as_ref().is_ok_and(|name| is_one_of(name, &[INDEX]));
    let mut hints = DiskMap::default();
    for name in tree.names().filter(is_index).chain(tree.names().filter(|name| !is_index(name))) {
        let name = &name?;
        let file = tree.path(name);
        if is_one_of(name, &INSTRUCTIONS) && !is_named {
            out.absent(out.key(name), Absence::Unreadable)?;
            out.leave_out(&file, "it holds instructions, not memories; name it as --db to import it")?;
            continue;
        }
        if is_one_of(name, &[INDEX]) && take_hints(name, &tree, &mut hints)? {
            out.leave_out(&file, "it is only an index of the other notes, which keep its hints")?;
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
        } else {
            let mut note =
                Draft { file: Some((name.to_owned(), Digest::of(&bytes).to_string())), ..draft(as_body(&text)) };
            read_front_matter(&mut note, &text, &file, out)?;
            if let Some(hint) = hints.last(name)?.filter(|hint| !hint.is_empty()) {
                note.keep_text("hint", &hint);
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

/// The note and the hint of a line such as `- [title](note.md) — hint`, in an index in `folder`.
fn link(line: &str, folder: &str) -> Option<(String, String)> {
    let (_, rest) = line.strip_prefix(['-', '*', '+'])?.trim_start().strip_prefix('[')?.split_once("](")?;
    let (target, hint) = rest.split_once(')')?;
    let target = target.trim_matches(['<', '>']).trim_start_matches("./");
    let target = format!("{folder}{}", percent_encoding::percent_decode_str(target).decode_utf8_lossy());
    Some((target, hint.trim_start_matches([' ', '—', '–', '-', ':']).to_owned()))
}

/// Adds the hint of each linked note, if the file has nothing else but headings. Returns whether it is such an index.
fn take_hints(name: &str, tree: &Tree, hints: &mut DiskMap) -> Result<bool> {
    let (folder, before) = (&name[..name.rfind('/').map_or(0, |end| end + 1)], hints.len());
    let mut read = || {
        let (mut lines, mut linked, mut is_only_title) = (tree.file(name)?.lines()?, HashSet::new(), None);
        while let Some(line) = lines.next_line()? {
            let line = line.trim();
            if is_heading(line) {
                is_only_title = Some(is_only_title.is_none() && line == INDEX_TITLE);
            } else if !line.is_empty() {
                let Some((target, hint)) = link(line, folder) else { return Ok(false) };
                let is_note = tree.has(&target)? && target != name && !is_one_of(&target, &INSTRUCTIONS);
                // A note keeps one hint.
                if !is_note || !linked.insert(xxh3_64(target.as_bytes())) {
                    return Ok(false);
                }
                hints.add(&target, &hint)?;
            }
        }
        Ok(!linked.is_empty() || is_only_title == Some(true))
    };
    // A file that cannot be read is reported as a note.
    let is_index = unless_refused(read())? == Some(true);
    if !is_index {
        hints.truncate(before)?;
    }
    Ok(is_index)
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
    note.tags = find(&json, &["tags"]).or_else(|| find(nested, &["tags"])).map(tags::of_json).unwrap_or_default();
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
