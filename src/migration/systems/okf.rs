//! Open Knowledge Format bundles. A page gives the record that HotMem 0.2.6 makes of it.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::path::Path;

use crate::error::unless_refused;
use crate::format::yaml::python_text;
use crate::format::{Field, Schema, json};
use crate::io::{Digest, files};
use crate::migration::export::memory::Memory;
use crate::migration::export::page::Page;
use crate::migration::read::{Guess, Object, Sample, Tree, Wanted, damaged, page, sniff};
use crate::migration::reimport::Absence;
use crate::migration::{Draft, Out, Source, System};
use crate::store::okf_lapse;
use crate::{Reason, Result, limits};

pub(crate) const INDEX: &str = "index.md";

/// Files that are never concepts, at any depth.
pub(crate) const RESERVED: [&str; 2] = [INDEX, "log.md"];

fn is_page(name: &str) -> bool {
    files::has_extension(Path::new(name), &["md"])
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    let Sample::Tree(tree) = sample else { return None };
    let has_type = |name: &str| {
        tree.text(name).is_ok_and(|text| page::split(&text).is_some_and(|(front, _)| front.contains("type:")))
    };
    let mut notes = tree.names().flatten().filter(|name| super::markdown::is_note(name)).take(20);
    (tree.has(INDEX).ok()? && notes.any(|name| has_type(&name))).then_some(Guess::Source("an OKF bundle"))
}

pub(super) fn read(Source { path, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let wanted = Wanted { file: is_page, folder: |name| name != ".git" };
    let tree = Tree::open(path, wanted, out.control)?.ok_or_else(|| sniff::mismatch(path, System::Okf))?;
    let index = if tree.has(INDEX)? { parse(&start_of_index(&tree)?, &tree.path(INDEX))?.ok() } else { None };
    let version = index.and_then(|(front, _)| Object::of(&front).get("okf_version").map(python_text));
    let (mut concepts, mut foreign, mut undecodable) = (0, tree.others.len(), None);
    for name in tree.names() {
        let name = &name?;
        if RESERVED.contains(&name.rsplit('/').next().unwrap_or(name)) {
            continue;
        }
        let (file, bytes, id) = (tree.path(name), tree.bytes(name)?, &name[..name.len() - ".md".len()]);
        match parse(&bytes, &file)?.and_then(|(front, body)| concept(id, &front, body, version.as_deref())) {
            Ok(draft) => {
                concepts += 1;
                if !draft.is_retired
                    && draft.expires.is_none()
                    && let Some(state) = okf_lapse(&draft.metadata)
                {
                    out.warn(Reason::RetiredPage, &file, format!("the page is {state}, and search will say so"))?;
                }
                let file_facts = Some((name.to_owned(), Digest::of(&bytes).to_string()));
                out.memory(&file, Draft { namespace: tree.name.clone(), file: file_facts, ..draft })?;
            }
            Err(why) => {
                foreign += 1;
                if why == files::NOT_TEXT {
                    undecodable.get_or_insert_with(|| file.clone());
                }
                out.absent(out.key(id), Absence::Unreadable)?;
                out.leave_out(&file, format!("it is no concept: {why}"))?;
            }
        }
    }
    if concepts == 0 && foreign > 0 && !tree.has(INDEX)? {
        return Err(
            undecodable.map_or_else(|| sniff::mismatch(path, System::Okf), |file| damaged(&file, files::NOT_TEXT))
        );
    }
    for name in tree.irregular_names().filter(|name| is_page(name)) {
        out.absent(out.key(&name[..name.len() - ".md".len()]), Absence::Unreadable)?;
    }
    out.leave_out_others(&tree, "it is not a .md file")
}

/// Only its front matter is needed, and the rest has a line for each page.
fn start_of_index(tree: &Tree) -> Result<Vec<u8>> {
    let (mut lines, mut start) = (tree.file(INDEX)?.lines()?, Vec::new());
    while start.len() <= limits::FRONT_MATTER_BYTES
        && let Some(line) = unless_refused(lines.next_line())?.flatten()
    {
        start.extend(line.into_bytes());
    }
    Ok(start)
}

/// Every line break that Python knows, as LF.
fn with_lf(text: &str) -> String {
    let breaks = ['\r', '\u{b}', '\u{c}', '\u{1c}', '\u{1d}', '\u{1e}', '\u{85}', '\u{2028}', '\u{2029}'];
    text.replace("\r\n", "\n").replace(breaks, "\n")
}

/// What follows the front matter, less one line break at each end.
fn trim_body(body: &str) -> String {
    let body = body.strip_suffix('\n').unwrap_or(body);
    body.strip_prefix('\n').unwrap_or(body).to_owned()
}

/// What reading makes of a text that an export wrote.
fn as_body(text: &str) -> String {
    trim_body(&with_lf(&format!("\n{text}\n")))
}

/// The front matter as JSON and the body, or why the page has none.
fn parse(bytes: &[u8], file: &Path) -> Result<Result<(String, String), String>> {
    let Some(text) = files::decode(bytes).map(|text| with_lf(&text)) else { return Ok(Err(files::NOT_TEXT.into())) };
    let Some((yaml, body)) = page::split(&text) else { return Ok(Err("it has no front matter".into())) };
    // The last line break belongs to the fence, and so to no block of text.
    let yaml = yaml.strip_suffix('\n').unwrap_or(yaml);
    Ok(page::front_matter(yaml, Schema::Yaml11, file)?.map(|front| (front, trim_body(body))))
}

/// Whether Python takes a JSON value for true.
fn is_truthy(value: &&str) -> bool {
    !matches!(*value, "false" | "0" | "0.0" | "\"\"" | "[]" | "{}")
}

fn concept(id: &str, front_json: &str, body: String, version: Option<&str>) -> Result<Draft, String> {
    let front = Object::of(front_json);
    let text_of = |key: &str| front.get(key).filter(is_truthy).map(python_text);
    let kind = text_of("type").ok_or("its front matter has no type")?;
    let text = page::exact_text(front_json, body, as_body);

    let is_mapping = |value: &&str| value.starts_with('{');
    let verified =
        front.get("verified").map(|value| Vec::from_iter(json::items(value).chain([value]).filter(is_mapping)));
    let is_human = |check: &&str| Object::of(check).text("by").is_some_and(|by| by.starts_with("human:"));
    let trust = match verified.as_deref() {
        Some(checks) if checks.iter().any(is_human) => "human-reviewed",
        Some([_, ..]) => "machine-confirmed",
        _ => "unverified",
    };
    let status = text_of("status").unwrap_or_else(|| "stable".into());
    let mut okf =
        vec![("type", json::quote(&kind)), ("status", json::quote(&status)), ("trust_tier", json::quote(trust))];
    okf.extend(
        ["title", "resource", "stale_after"].into_iter().filter_map(|key| Some((key, front.get(key)?.to_owned()))),
    );
    okf.extend(version.map(|version| ("okf_version", json::quote(version))));
    let links = Vec::from_iter(links(id, &text).iter().map(|link| json::quote(link)));
    if !links.is_empty() {
        okf.push(("links", format!("[{}]", links.join(","))));
    }
    okf.push(("frontmatter", front_json.to_owned()));

    let from_timestamp = |at| format!(r#"{{"by":"okf:v0.1-timestamp-fallback","at":{at}}}"#);
    let generated = front.get("generated").filter(is_mapping).map(str::to_owned);
    let generated = generated.or_else(|| front.get("timestamp").map(from_timestamp));
    let mut members =
        vec![("generated", generated), ("verified", verified.map(|checks| format!("[{}]", checks.join(","))))];
    members.extend(["sources", "usage_window"].map(|key| (key, front.get(key).map(str::to_owned))));
    let mut provenance = String::new();
    for (key, value) in members {
        if let Some(value) = value {
            let _ = write!(provenance, r#","{key}":{value}"#);
        }
    }

    let hash = Digest::of_joined(&[id, &text]).to_string();
    let mut draft = Draft {
        id: id.to_owned(),
        record_id: Some(Digest::of_joined(&["okf", id, &hash]).to_string()),
        identifier: id.to_owned(),
        summary: text_of("description").or_else(|| text_of("title")),
        tags: front.items("tags").map(python_text).collect(),
        metadata: json::object([("okf", json::object(okf))]),
        text,
        provenance,
        ..Draft::default()
    };
    draft.take_state(&front.object(page::OUR_KEY));
    Ok(draft)
}

/// The concepts that a body links to, by their ids. Nothing is opened.
fn links(id: &str, body: &str) -> BTreeSet<String> {
    let (mut found, mut rest) = (BTreeSet::new(), body);
    while let Some((label, after)) = rest.split_once(']') {
        let opens_a_link = label.match_indices('[').any(|(at, _)| !label[..at].ends_with('!'));
        let link = after.strip_prefix('(').filter(|_| opens_a_link).and_then(link_target);
        found.extend(link.and_then(|(target, _)| resolve(id, target)));
        rest = link.map_or(after, |(_, after)| after);
    }
    found
}

/// Splits `target)` or `target "title")` from the start of a text.
fn link_target(text: &str) -> Option<(&str, &str)> {
    const LONGEST: usize = 4096;
    let (end, _) =
        text.char_indices().take(LONGEST).find(|(_, character)| *character == ')' || character.is_whitespace())?;
    let (target, rest) = text.split_at(end);
    let after_title = || rest.trim_start().strip_prefix('"')?.split_once('"')?.1.strip_prefix(')');
    Some((target, rest.strip_prefix(')').or_else(after_title)?)).filter(|_| !target.is_empty())
}

fn resolve(id: &str, target: &str) -> Option<String> {
    let path = target.split('#').next().filter(|path| !path.is_empty())?;
    if target.contains("://") || target.starts_with("mailto:") {
        return None;
    }
    let mut parts: Vec<_> = if path.starts_with('/') { Vec::new() } else { id.split('/').collect() };
    parts.pop();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    let path = if parts.is_empty() { ".".to_owned() } else { parts.join("/") };
    Some(path.strip_suffix(".md").map_or_else(|| path.clone(), str::to_owned))
}

/// A memory as a concept. One that was a concept gets its own front matter back.
pub(crate) fn to_page(memory: &Memory<'_>) -> Page {
    let (record, mut page) = (&memory.record, Page::new(memory, as_body));
    let front = Object::of(record.text(Field::Metadata)).object("okf").object("frontmatter");
    if front.get("type").is_some_and(|kind| is_truthy(&kind)) {
        record.text(Field::Identifier).clone_into(&mut page.name);
        page.front.extend(front.rest().map(|(key, value)| (key.into(), value.to_owned())));
    } else {
        page.front.push(("type".into(), json::quote("Memory")));
        page.front.push(("title".into(), json::quote(record.text(Field::Identifier))));
        page.note_metadata(memory);
        page.describe(memory);
    }
    page.front.extend(memory.expires().map(|time| ("stale_after".into(), json::quote(&time.to_string()))));
    if memory.is_archived() {
        page.front.push(("status".into(), json::quote("deprecated")));
    }
    page
}
