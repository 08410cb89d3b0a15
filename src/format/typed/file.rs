//! A record as a Markdown file, and an act as a YAML file.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::path::Path;

use serde_json::{Map, Value};

use super::entities::composed;
use super::entry::{AUTHOR, check_id, listed};
use super::header::{LineError, Pair};
use super::{Act, Approach, Author, Details, Entry, Head, Item, Link, RecordKind, RecordStatus, header, model};
use crate::io::files::has_extension;

const KEYS: [&str; 15] = [
    "id",
    "kind",
    "title",
    "status",
    "by",
    "created_at",
    "model",
    "origin",
    "about",
    "scope",
    "links",
    "valid_until",
    "revisit_on",
    "constraints",
    "approaches",
];

const APPROACH_KEYS: [&str; 3] = ["name", "trade_offs", "weakest_link"];

pub(crate) fn is_act(name: &str) -> bool {
    has_extension(Path::new(name), &["yaml", "yml"])
}

/// Whether a file of this name is meant to hold an item.
pub(crate) fn is_item(name: &str) -> bool {
    has_extension(Path::new(name), &["md", "markdown", "yaml", "yml"]) && !name.eq_ignore_ascii_case("README.md")
}

pub(crate) fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A text without the blank lines before it and the space after it.
pub(crate) fn as_body(text: &str) -> String {
    let text = with_lf(text);
    let blank = text.len() - text.trim_start().len();
    text[text[..blank].rfind('\n').map_or(0, |end| end + 1)..].trim_end().to_owned()
}

/// The item in the file `name`, and the line of its id.
pub(crate) fn read(name: &str, text: &str) -> Result<(Item, u64), LineError> {
    let text = with_lf(text);
    header::refuse_conflicts(&text)?;
    let is_act = is_act(name);
    let (lines, first, body) = match text.strip_prefix("---\n") {
        Some(rest) if is_act => (rest.strip_suffix("...\n").unwrap_or(rest), 2, ""),
        None if is_act => (text.as_str(), 1, ""),
        _ => header::split(&text)?,
    };
    let (pairs, mistakes) = header::pairs(lines, first);
    if let Some(first) = mistakes.into_iter().next() {
        return Err(first);
    }
    let line_of =
        |key: &str| pairs.iter().find(|pair| pair.key.eq_ignore_ascii_case(key)).map_or(first, |pair| pair.line);
    if is_act {
        return Ok((read_act(&pairs).map_err(|(key, why)| (line_of(key), why))?.into(), line_of("id")));
    }
    refuse_repeats(&pairs)?;
    let mut entry = Entry { head: read_identity(&pairs, first)?, details: Details::default(), body: as_body(body) };
    pairs.iter().try_for_each(|pair| read_pair(&mut entry, pair))?;
    if entry.head.title.is_empty() {
        entry.head.title =
            entry.body.lines().find_map(|line| line.strip_prefix("# ")).unwrap_or_default().trim().into();
    }
    entry.check_shape().map_err(|(key, why)| (line_of(key), why))?;
    Ok((entry.into(), line_of("id")))
}

/// A record's own keys count in any case, so `Status` repeats `status`.
fn refuse_repeats(pairs: &[Pair<'_>]) -> Result<(), LineError> {
    let mut seen = HashSet::new();
    let mut own = pairs.iter().map(|pair| (pair.line, pair.key.to_lowercase())).filter(|(_, key)| is_own_key(key));
    own.find(|(_, key)| !seen.insert(key.clone()))
        .map_or(Ok(()), |(line, key)| Err((line, format!("{key} is given twice"))))
}

fn read_act<'a>(pairs: &[Pair<'a>]) -> Result<Act, (&'a str, String)> {
    let members = Map::from_iter(pairs.iter().map(|pair| (pair.key.to_owned(), pair.without_comment().text().into())));
    let act: Act = serde_json::from_value(members.into()).map_err(|error| {
        let why = error.to_string();
        (pairs.iter().find(|pair| why.contains(&format!("variant `{}`", pair.text()))).map_or("", |pair| pair.key), why)
    })?;
    check_id(&act.id).map_err(|why| ("id", why))?;
    Ok(act)
}

fn one_of<T: Copy + ToString>(pair: &Pair<'_>, all: &[T]) -> Result<T, LineError> {
    let word = pair.without_comment().word()?;
    let name = word.to_lowercase().replace(['-', ' '], "_");
    let found = all.iter().copied().find(|each| each.to_string() == name);
    found.ok_or_else(|| {
        (pair.line, format!("{} is {word:?}, and must be one of {}", pair.key, listed(all.iter().copied())))
    })
}

/// A file that does not say who wrote it cannot be taken for a person's.
fn read_identity(pairs: &[Pair<'_>], first: u64) -> Result<Head, LineError> {
    let find = |key: &str| pairs.iter().find(|pair| pair.key.eq_ignore_ascii_case(key));
    let require = |key: &str| find(key).ok_or_else(|| (first, format!("the header has no {key}")));
    let edition = |pair: &Pair<'_>| match pair.without_comment().word()?.parse() {
        Ok(edition @ 1..=model::NEWEST) => Ok(edition),
        Ok(edition @ 1..) => Err((pair.line, model::too_new(edition))),
        _ => Err((pair.line, "model is not the number of an edition".to_owned())),
    };
    let model = find("model").map_or(Ok(1), edition)?;
    Ok(Head::new(
        require("id")?.without_comment().word()?,
        one_of(require("kind")?, RecordKind::ALL)?,
        Author::Agent,
        model,
    ))
}

fn read_pair(Entry { head, details, .. }: &mut Entry, pair: &Pair<'_>) -> Result<(), LineError> {
    let optional = || pair.without_comment().word().map(|word| Some(word).filter(|word| !word.is_empty()));
    let key = pair.key.to_lowercase();
    // What other tools nest under a key of their own is theirs.
    if is_own_key(&key) {
        pair.refuse_indented_keys(is_own_key)?;
    }
    match key.as_str() {
        "id" | "kind" | "model" => {}
        "origin" | "valid_until" | "revisit_on" | "about" | "scope" | "links" if pair.is_null() => {}
        "title" => head.title = pair.text(),
        "status" => head.stated = one_of(pair, RecordStatus::ALL)?,
        "by" => head.by = one_of(pair, Author::ALL)?,
        "created_at" => head.created_at = optional()?.unwrap_or_default(),
        "origin" => head.origin = optional()?,
        "valid_until" => head.valid_until = optional()?,
        "revisit_on" => head.revisit_on = optional()?,
        "about" => head.about = pair.names()?.iter().map(|name| composed(name)).collect(),
        "scope" => head.scope = pair.names()?,
        "constraints" => details.constraints = pair.list()?,
        "links" => head.links = pair.maps(|_| true)?.into_iter().map(read_link).collect::<Result<_, _>>()?,
        "approaches" => {
            let maps = pair.maps(|key| APPROACH_KEYS.contains(&key))?;
            details.approaches = maps.into_iter().map(|(_, members)| read_approach(members)).collect();
        }
        key if let Some(index) = Details::KEYS.iter().position(|known| *known == key) => {
            *details.texts_mut()[index] = pair.text();
        }
        // Ignoring a mistyped key would silently drop an expiry or a link.
        key if let Some(meant) = resembled_key(key) => {
            return Err((pair.line, format!("{} is no key of a record; {meant} is", pair.key)));
        }
        // As with a record's own keys, an empty one is absent.
        _ if pair.text().is_empty() => {}
        _ => drop(details.extra.insert(pair.key.to_owned(), pair.text())),
    }
    Ok(())
}

fn is_own_key(key: &str) -> bool {
    KEYS.contains(&key) || Details::KEYS.contains(&key)
}

/// The key of a record that `key` is, or seems meant for.
pub(crate) fn resembled_key(key: &str) -> Option<&'static str> {
    let key = key.to_lowercase();
    if key == "supersedes" {
        return Some("links");
    }
    let is_near = |known: &&str| strsim::damerau_levenshtein(known, &key) <= usize::from(known.len() > 4);
    KEYS.into_iter().chain(Details::KEYS).find(is_near)
}

/// `- based_on: ID`, or Haft's `- ref: ID` with `type: based_on` under it.
pub(crate) fn read_link((line, members): header::Map<'_>) -> Result<Link, LineError> {
    let find = |keys: [&str; 2]| members.iter().find(|(key, _)| keys.contains(key)).map(|(_, value)| value.clone());
    let link = |relation: &str, to: &str| Link { relation: header::word(relation), to: header::word(to) };
    match (find(["type", "relation"]), find(["ref", "to"]), &members[..]) {
        (Some(relation), Some(to), _) => Ok(link(&relation, &to)),
        (None, None, [(relation, to)]) if !relation.is_empty() && !to.is_empty() => Ok(link(relation, to)),
        _ => Err((line, "a link is written as \"- relation: id\"".into())),
    }
}

fn read_approach(members: Vec<(&str, String)>) -> Approach {
    let (mut parts, mut last) = (<[Vec<String>; 3]>::default(), 0);
    for (key, text) in members {
        last = APPROACH_KEYS.iter().position(|known| *known == key).unwrap_or(last);
        parts[last].push(text);
    }
    let [name, trade_offs, weakest_link] = parts.map(|lines| lines.join(" "));
    Approach { name, trade_offs, weakest_link }
}

pub(crate) fn write(item: &Item) -> String {
    match item {
        Item::Record(entry) => write_record(entry),
        Item::Act(act) => {
            let (mut out, members) = (String::new(), serde_json::json!(act));
            let mut members = Vec::from_iter(members.as_object().into_iter().flatten());
            members.sort_by_key(|(key, _)| {
                let last = ["by", AUTHOR, "created_at", "reason"].iter().position(|last| last == key);
                (*key != "id", *key != "act", last)
            });
            for (key, value) in members {
                header::write(&mut out, key, Value::as_str(value).unwrap_or_default());
            }
            out
        }
    }
}

fn write_record(Entry { head, details, body }: &Entry) -> String {
    let mut out = "---\n".to_owned();
    for (key, text) in [("id", &*head.id), ("kind", head.kind.name()), ("title", &head.title)] {
        header::write(&mut out, key, text);
    }
    let _ = writeln!(out, "status: {} # when it was made; see hotmem record show\nby: {}", head.own_status(), head.by);
    header::write(&mut out, AUTHOR, details.extra.get(AUTHOR).map_or("", String::as_str));
    header::write(&mut out, "created_at", &head.created_at);
    let _ = writeln!(out, "model: {}", head.model);
    for (key, text) in [("origin", &head.origin), ("valid_until", &head.valid_until), ("revisit_on", &head.revisit_on)]
    {
        header::write(&mut out, key, text.as_deref().unwrap_or_default());
    }
    details.texts().into_iter().for_each(|(key, text)| header::write(&mut out, key, text));

    let scalars = |texts: &[String]| Vec::from_iter(texts.iter().map(|text| header::scalar(text)));
    let link = |Link { relation, to }: &Link| {
        if header::is_key(relation) && !["type", "relation", "ref", "to"].contains(&&**relation) {
            format!("{relation}: {}", header::scalar(to))
        } else {
            format!("ref: {}\n    type: {}", header::scalar(to), header::scalar(relation))
        }
    };
    let approach = |Approach { name, trade_offs, weakest_link }: &Approach| {
        let parts = [("name", name), ("trade_offs", trade_offs), ("weakest_link", weakest_link)];
        let given = parts.into_iter().filter(|(_, text)| !text.is_empty());
        Vec::from_iter(given.map(|(key, text)| format!("{key}: {}", header::scalar(text)))).join("\n    ")
    };
    let lists = [
        ("constraints", scalars(&details.constraints)),
        ("approaches", details.approaches.iter().map(approach).collect()),
        ("about", scalars(&head.about)),
        ("scope", scalars(&head.scope)),
        ("links", head.links.iter().map(link).collect()),
    ];
    for (key, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
        let _ = writeln!(out, "{key}:\n  - {}", items.join("\n  - "));
    }
    details.others().for_each(|(key, text)| header::write(&mut out, key, text));
    out + "---\n" + &if body.is_empty() { String::new() } else { format!("\n{body}\n") }
}
