//! A `.haft/` folder, or a `.quint/` one from before Haft had its name, as typed records.

mod artifact;
mod load;
mod prose;
mod specs;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::format::typed::{
    Act, Author, Details, Effect, Entry, Head, Item, LineError, Link, RecordKind, RecordStatus, composed, file, header,
    row,
};
use crate::io::{Digest, files};
use crate::migration::read::{DiskMap, Guess, Sample, Tree, Wanted, sniff};
use crate::migration::{Draft, Out, Source, System};
use crate::{Finding, Reason, Result, clock, limits, platform};

const PROJECT: &str = "project.yaml";

/// The key in `extra` of a digest of what a record was made from.
const CHECKSUM: &str = "haft_sha256";

/// The ids that the target already has, each with the project that it was imported from.
pub(crate) type Taken = HashMap<String, Option<String>>;

/// The folder itself, or the one in a repository.
pub(crate) fn folder(path: &Path) -> PathBuf {
    [".haft", ".quint"].iter().map(|name| path.join(name)).find(|inner| inner.is_dir()).unwrap_or(path.to_owned())
}

/// What one file gives.
#[derive(Default)]
struct Found {
    entries: Vec<Entry>,
    terms: Vec<Term>,
    /// Lines that were passed over.
    skipped_lines: Vec<LineError>,
}

/// An entry of a term map.
#[derive(Default)]
struct Term {
    name: String,
    definition: String,
    aliases: Vec<String>,
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    let Sample::Path(path) = sample else { return None };
    let has_records = ["decisions", "problems", "notes", "specs"].iter().any(|name| path.join(name).is_dir());
    (path.join(PROJECT).is_file() && has_records).then_some(Guess::Source("a folder of Haft's records"))
}

pub(super) fn read(Source { path, taken, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let wanted = Wanted {
        file: |name| name == PROJECT || super::markdown::is_note(name),
        folder: |name| !name.starts_with('.') && !["plans", "host-installations", "migration-archive"].contains(&name),
    };
    let tree = Tree::open(path, wanted, out.control)?.ok_or_else(|| sniff::mismatch(path, System::Haft))?;
    let project = Origin::of(&tree, path)?;
    // A link may lead to a record that comes later.
    let (mut ids, mut links, mut entities) = (DiskMap::default(), DiskMap::default(), BTreeMap::new());
    let terms = read_files(&tree, path, out, |name, mut entry, out| {
        let (file, id) = (tree.path(name), entry.head.id.clone());
        ids.add(&id, "")?;
        for Link { relation, to } in &entry.head.links {
            links.add(to, &format!("{name}\0the link \"{relation}\" of {id} is kept, but the folder has no {to}"))?;
        }
        entry.head.about.iter_mut().for_each(|name| *name = composed(name));
        for name in &entry.head.about {
            entities.entry(name.clone()).or_insert_with(|| Term { name: name.clone(), ..Term::default() });
        }
        project.qualify_ids(&mut entry.head, taken);
        if entry.head.id != id {
            let message = format!("another project has the id {id}, so here it is {}", entry.head.id);
            out.warn(Reason::IrregularSource, &file, message)?;
        }
        let checksum = entry.details.extra.get(CHECKSUM).cloned().unwrap_or_default();
        out.memory(&file, Draft { file: Some((name.to_owned(), checksum)), ..project.draft(id, &entry.into()) })
    })?;
    for target in links.keys() {
        let target = target?;
        let dangling = if ids.last(&target)?.is_some() { Vec::new() } else { links.all(&target)? };
        for (name, message) in dangling.iter().filter_map(|warning| warning.split_once('\0')) {
            out.warn(Reason::DanglingLink, &tree.path(name), message)?;
        }
    }
    entities.extend(terms.into_iter().map(|term| (term.name.clone(), term)));
    for act in entities.into_values().flat_map(|term| project.declare(term)) {
        out.memory(path, project.draft(act.id.clone(), &act.into()))?;
    }
    out.leave_out_others(&tree, "it holds no record")
}

/// Visits each record with the name of its file, and returns the terms.
fn read_files(
    tree: &Tree,
    path: &Path,
    out: &mut Out<'_>,
    mut visit: impl FnMut(&str, Entry, &mut Out<'_>) -> Result<()>,
) -> Result<Vec<Term>> {
    let (mut terms, mut is_hafts) = (Vec::new(), tree.has(PROJECT)?);
    for name in tree.names().filter(|name| !name.as_ref().is_ok_and(|name| name == PROJECT)) {
        let name = &name?;
        out.control.check()?;
        let file = tree.path(name);
        match read_file(name, &tree.bytes(name)?) {
            Ok(found) if found.entries.is_empty() && found.terms.is_empty() => {
                out.leave_out(&file, "it holds no record")?
            }
            Ok(mut found) => {
                for (line, why) in found.skipped_lines {
                    let message = format!("line {line} of the header is only kept as text: {why}");
                    out.warn(Reason::IrregularSource, &file, message)?;
                }
                is_hafts |= !found.entries.is_empty();
                found.entries.into_iter().try_for_each(|entry| visit(name, entry, out))?;
                terms.append(&mut found.terms);
            }
            Err((line, why)) => {
                is_hafts = true;
                out.invalid(Finding::new(Reason::InvalidRecord, why).in_file(&file).at_line(line))?;
            }
        }
    }
    if is_hafts { Ok(terms) } else { Err(sniff::mismatch(path, System::Haft)) }
}

fn read_file(name: &str, bytes: &[u8]) -> Result<Found, LineError> {
    // Half the limit leaves room for the values that a record repeats from its body.
    if bytes.len() > limits::TYPED_RECORD_BYTES / 2 {
        return Err((0, format!("the file is larger than {} bytes", limits::TYPED_RECORD_BYTES / 2)));
    }
    let text = file::with_lf(&files::decode(bytes).ok_or((0, files::NOT_TEXT.to_owned()))?);
    header::refuse_conflicts(&text)?;
    let found = if name.starts_with("specs/") { specs::read(&text)? } else { artifact::read(name, &text)? };
    found.entries.iter().try_for_each(|entry| entry.check_shape().map_err(|(_, why)| (0, why)))?;
    Ok(found)
}

/// The project that a folder belongs to.
struct Origin {
    id: String,
    /// Whether the id is Haft's own, which a clone has too.
    is_global: bool,
}

impl Origin {
    fn of(tree: &Tree, path: &Path) -> Result<Self> {
        let bytes = if tree.has(PROJECT)? { tree.bytes(PROJECT)? } else { Vec::new() };
        let text = file::with_lf(&files::decode(&bytes).unwrap_or_default());
        let id = header::pairs(&text, 1).0.iter().find(|pair| pair.key == "id").map(|pair| plain_id(&pair.text()));
        let repository = || Some(plain_id(platform::real_path(path).ok()?.parent()?.file_name()?.to_str()?));
        Ok(Self { is_global: id.is_some(), id: id.or_else(repository).unwrap_or("haft".into()) })
    }

    /// Qualifies an id that another project has. Haft's older ids and those of its specifications repeat.
    fn qualify_ids(&self, head: &mut Head, taken: &Taken) {
        for id in head.links.iter_mut().map(|link| &mut link.to).chain([&mut head.id]) {
            let qualified = format!("{id}@{}", self.id);
            if taken.get(id).is_some_and(|holder| holder.as_ref() != Some(&self.id)) || taken.contains_key(&qualified) {
                *id = qualified;
            }
        }
        head.origin = Some(self.id.clone());
    }

    fn declare(&self, Term { name, definition, aliases }: Term) -> Vec<Act> {
        let act = |kind: &str, effect, alias: &str, reason| {
            let id = format!("{kind}-{}", Digest::of_joined(&[&self.id, &name, alias, reason]).short(20));
            Act {
                id,
                effect,
                by: Author::Import,
                author: String::new(),
                created_at: String::new(),
                reason: reason.to_owned(),
            }
        };
        let entity = Effect::Entity { entity: name.clone(), label: String::new(), context: String::new() };
        let aliases = aliases
            .iter()
            .map(|alias| act("alias", Effect::Alias { entity: name.clone(), alias: alias.clone() }, alias, ""));
        [act("entity", entity, "", &definition)].into_iter().chain(aliases).collect()
    }

    /// `id` is Haft's own.
    fn draft(&self, id: String, item: &Item) -> Draft {
        let row::Parts { identifier, text, summary, metadata, created_at, is_archived } = row::parts(item);
        let mut draft = Draft {
            key: Some(format!("{}\0{id}", self.id)),
            record_id: Some(item.id().to_owned()),
            is_global: self.is_global,
            is_retired: is_archived,
            ..Draft::new(System::Haft, id, text)
        };
        (draft.identifier, draft.summary, draft.metadata, draft.created_at) =
            (identifier, summary, metadata, created_at);
        if let Item::Record(entry) = item {
            draft.updated_at = entry.details.extra.get("haft_updated_at").cloned();
        }
        draft.keep_text("project", &self.id);
        draft
    }
}

/// An id that can name a file.
fn plain_id(id: &str) -> String {
    id.trim_matches(|c: char| !c.is_alphanumeric()).replace(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c), "-")
}

/// A record that holds all of `body`, and is made from `source`.
fn new_entry(id: &str, kind: RecordKind, body: &str, source: &str) -> Entry {
    let details = Details { extra: [(CHECKSUM.into(), Digest::of(source).to_string())].into(), ..Details::default() };
    Entry { head: Head::new(plain_id(id), kind, Author::Import, 1), details, body: file::as_body(body) }
}

/// Keeps a value that a record has no place for.
fn keep(entry: &mut Entry, key: &str, value: String) {
    if !value.is_empty() && header::is_key(key) {
        entry.details.extra.insert(format!("haft_{key}"), value);
    }
}

/// A status that hotmem does not know is kept beside one that claims nothing.
fn set_status(entry: &mut Entry, status: &str) {
    let known = RecordStatus::named(&status.to_lowercase()).filter(|&known| known != RecordStatus::Proposed);
    entry.head.stated = match (known, status) {
        (Some(known), _) => known,
        (_, "") => RecordStatus::Active,
        (_, "stale") => RecordStatus::RefreshDue,
        _ if entry.head.kind == RecordKind::Decision => RecordStatus::Proposed,
        _ => RecordStatus::Draft,
    };
    if entry.head.stated.name() != status {
        keep(entry, "status", status.to_owned());
    }
}

/// In Haft, evidence and notes expire, and anything else is then due for review.
fn set_validity(entry: &mut Entry, until: String) {
    match entry.head.kind {
        _ if clock::parse(&until).is_none() => keep(entry, "valid_until", until),
        RecordKind::Evidence | RecordKind::Note => entry.head.valid_until = Some(until),
        _ => entry.head.revisit_on = Some(until),
    }
}
