//! A Markdown bundle: one body, with optional metadata, facts, events and attachments.
//!
//! Each part is put into the form of a loose JSONL line, so that one parser reads them all.

mod folder;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::folder::Folder;
use super::container::{Container, archive};
use super::files::reference::{Attachment, FileReference};
use super::jsonl::values;
use super::pipeline::{Batch, Intake, Sink, Verified};
use super::record::{Layout, Record, json, syntax};
use super::typed::file::with_lf;
use super::yaml::{self, RepeatedKey, Schema};
use crate::io::files;
use crate::platform::Access;
use crate::{At, Error, Finding, Findings, Reason, Result, platform};

const BODIES: [&str; 3] = ["memory.md", "index.md", "readme.md"];
const METADATA: [&str; 3] = ["metadata.json", "metadata.yaml", "metadata.yml"];
const FACTS: &str = "facts.json";
const EVENTS: &str = "events.jsonl";
/// The files of further items, each with the keys that an item's text may be under, and its `source`.
const LISTS: [(&str, &[&str], &str); 2] =
    [(FACTS, &["fact"], "bundle:facts"), (EVENTS, &["event", "text"], "bundle:events")];
const ATTACHMENTS: &str = "attachments";
/// The keys of the bundle's metadata that its items take over.
const INHERITED: [&str; 5] = ["identifier", "namespace", "tier", "tags", "provenance"];

/// Whether a file of this name makes its folder a bundle.
pub(super) fn is_body(name: &str) -> bool {
    BODIES.contains(&name.to_lowercase().as_str())
}

pub(crate) struct Bundle {
    folder: Folder,
    /// The name of the folder.
    name: String,
    body: PathBuf,
    /// The entries of the folder by lowercase name.
    entries: BTreeMap<String, PathBuf>,
}

impl Bundle {
    /// `None` if the folder has no body.
    pub(crate) fn open(path: &Path) -> Result<Option<Self>> {
        let name = name_of(&platform::real_path(path).at(path)?);
        Ok(Self::of(Folder::OnDisk.entries(path)?, Folder::OnDisk, name))
    }

    /// The same for the folder `name`, of which an archive was made.
    pub(crate) fn in_archive(archive: &Container, name: String) -> Option<Self> {
        let folder = Folder::InArchive(archive.clone());
        Self::of(folder.entries(archive.path()).ok()?, folder, name)
    }

    fn of(entries: Vec<PathBuf>, folder: Folder, name: String) -> Option<Self> {
        let entries = BTreeMap::from_iter(entries.into_iter().map(|path| (name_of(&path).to_lowercase(), path)));
        let body = BODIES.iter().find_map(|name| entries.get(*name))?.clone();
        Some(Self { folder, name, body, entries })
    }

    /// Who may read a bundle that is in no archive.
    pub(crate) fn access(&self) -> Result<Access> {
        let parts = METADATA.iter().chain(&[FACTS, EVENTS]).filter_map(|name| self.entries.get(*name));
        let attachments =
            self.entries.get(ATTACHMENTS).and_then(|folder| self.folder.entries(folder).ok()).unwrap_or_default();
        let others = parts.chain(&attachments).filter_map(|path| Access::to(path).ok());
        Ok(others.fold(Access::to(&self.body).at(&self.body)?, Access::and))
    }

    pub(crate) fn read<S: Sink>(self, intake: Intake<'_, S>) -> Result<Verified> {
        // Every record depends on the metadata, so a fault in it cannot be skipped.
        let folder_name = json::quote(&self.name);
        let metadata = self.metadata()?;
        let given = json::members(&metadata).filter(|(_, value)| *value != "null");
        let metadata = json::object([("identifier".into(), folder_name.as_str())].into_iter().chain(given));
        let mut reader = Reader {
            intake: &intake,
            folder: &self.folder,
            batch: Batch::default(),
            metadata: &metadata,
            attachments: Vec::new(),
        };

        if let Some(text) = reader.text(&self.body)? {
            reader.item(
                &self.body,
                0,
                &json::with_member(&metadata, "fact_text", &json::quote(&text)),
                &[],
                "bundle",
            )?;
        }
        for (name, text_keys, source) in LISTS {
            if let Some(path) = self.entries.get(name)
                && let Some(text) = reader.text(path)?
            {
                reader.items(path, &text, text_keys, source)?;
            }
        }
        if let Some(folder) = self.entries.get(ATTACHMENTS) {
            reader.attachments(folder)?;
        }
        let Reader { mut batch, attachments, .. } = reader;
        intake.commit(&mut batch)?;
        intake.note(self.unread().map(|path| Finding::new(Reason::NotInBundle, "it was not read").in_file(path)));
        intake.finish(Findings::default(), Findings::default(), attachments)
    }

    /// What lies in the folder besides the bundle: other notes, or a part under a wrong name.
    fn unread(&self) -> impl Iterator<Item = &PathBuf> {
        let parts = [FACTS, EVENTS, ATTACHMENTS].map(|name| self.entries.get(name));
        let read = [Some(&self.body), self.metadata_file().map(|(_, path)| path), parts[0], parts[1], parts[2]];
        let is_plain = |name: &str| !name.starts_with('.') && !files::is_desktop_metadata(name);
        self.entries.values().filter(move |path| is_plain(&name_of(path)) && !read.contains(&Some(path)))
    }

    fn metadata_file(&self) -> Option<(&String, &PathBuf)> {
        METADATA.iter().find_map(|name| self.entries.get_key_value(*name))
    }

    fn metadata(&self) -> Result<String> {
        let Some((name, path)) = self.metadata_file() else { return Ok("{}".into()) };
        let text = self.folder.text(path)?;
        let malformed = |message: String| Error::refuse(Reason::MalformedBundle, path, message);
        let json = if name.ends_with(".json") {
            checked_json(&text).map_err(malformed)?.trim().to_owned()
        } else {
            yaml_as_json(&text).map_err(|problem| malformed(format!("the metadata {problem}")))?
        };
        if json.starts_with('{') { Ok(json) } else { Err(malformed("the metadata is not an object".into())) }
    }
}

/// The identifier and the namespace stay text, though YAML takes `1.10` for a number.
fn yaml_as_json(text: &str) -> Result<String, yaml::Problem> {
    let typed = yaml::to_json(text, Schema::Json, RepeatedKey::Refused)?;
    if typed != "null" && !typed.starts_with('{') {
        return Ok(typed);
    }
    let as_text = yaml::to_json(text, Schema::Text, RepeatedKey::Refused)?;
    let names = json::members(&as_text).filter(|(key, _)| matches!(&**key, "identifier" | "namespace"));
    Ok(json::reformat(&json::object(json::members(&typed).chain(names)), json::Style::CANONICAL))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn checked_json(text: &str) -> Result<&str, String> {
    syntax::check(text)?;
    json::check(text).map_err(|flaw| flaw.in_field("the JSON").message)?;
    Ok(text)
}

struct Reader<'a, S: Sink> {
    intake: &'a Intake<'a, S>,
    folder: &'a Folder,
    batch: Batch<S::Batch>,
    metadata: &'a str,
    attachments: Vec<Attachment>,
}

impl<S: Sink> Reader<'_, S> {
    fn reject(&mut self, path: &Path, line: u64, finding: Finding) {
        self.intake.reject(&mut self.batch, 0, finding.in_file(path).at_line(line));
    }

    /// A part that cannot be read is an invalid record, which `--skip-invalid` passes over.
    fn text(&mut self, path: &Path) -> Result<Option<String>> {
        let text = if path.is_symlink() {
            Err(Error::refuse(Reason::PathEscape, path, "the file is a symbolic link"))
        } else {
            self.folder.text(path)
        };
        match text {
            Ok(text) if !text.trim().is_empty() => return Ok(Some(with_lf(&text))),
            Ok(_) => self.intake.note([Finding::new(Reason::EmptyFile, "the file is empty").in_file(path)]),
            Err(Error::Refused { first, .. }) => self.reject(path, 0, *first),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    fn items(&mut self, path: &Path, text: &str, text_keys: &[&str], source: &str) -> Result<()> {
        let items = values::of_text(text).unwrap_or_else(|fault| {
            self.reject(path, fault.line.unwrap_or(0), Finding::new(Reason::InvalidRecord, fault.message));
            Vec::new()
        });
        for (line, item) in items {
            match checked_json(item) {
                Ok(item) => drop(self.item(path, line, item, text_keys, source)?),
                Err(message) => self.reject(path, line, Finding::new(Reason::MalformedRecord, message)),
            }
        }
        Ok(())
    }

    fn attachments(&mut self, folder: &Path) -> Result<()> {
        let entries =
            if self.folder.is_folder(folder) { self.folder.entries(folder)? } else { vec![folder.to_owned()] };
        for path in entries.into_iter().filter(|path| !archive::is_desktop_member(&name_of(path))) {
            let Some(bytes) = self.folder.plain_file(&path)?.filter(|_| path != folder) else {
                let skipped =
                    Finding::new(Reason::AttachmentSkipped, "only plain files directly in attachments/ are read");
                self.intake.note([skipped.in_file(path)]);
                continue;
            };
            let digest = files::copy_hashing(bytes.clone(), &path, files::discard, self.intake.control)?;
            let name = name_of(&path);
            let identifier = json::member(self.metadata, "identifier").unwrap_or_default();
            let item = serde_json::json!({
                "identifier": format!("{}:{name}", json::string(identifier).unwrap_or(identifier.into())),
                "memory_type": "file",
                "content_hash": digest.to_string(),
                "source_uri": format!("{}/{name}", name_of(folder)),
                "source_format": path.extension().map_or("bin".into(), |extension| extension.to_string_lossy()),
                "byte_offset": 0,
                "byte_length": bytes.len(),
                "fact_summary": name,
            });
            let reference = self.item(&path, 0, &item.to_string(), &[], "bundle:attachments")?;
            let member = self.folder.member(&path);
            self.attachments.extend(reference.map(|reference| Attachment { reference, path, digest, member }));
        }
        Ok(())
    }

    /// Offers one item, whose text may also be under one of `text_keys`.
    fn item(
        &mut self,
        path: &Path,
        line: u64,
        item: &str,
        text_keys: &[&str],
        source: &str,
    ) -> Result<Option<FileReference>> {
        let item: Cow<'_, str> =
            if item.starts_with('"') { json::object([("fact_text", item)]).into() } else { item.into() };
        let has = |key: &str| json::member(&item, key).is_some_and(|value| !matches!(value, "null" | "\"\""));
        let text_key = text_keys.iter().find(|key| has(key) && !has("fact_text"));
        let own = json::members(&item).filter(|(_, value)| *value != "null").map(|(key, value)| match &*key {
            key if text_key == Some(&key) => ("fact_text".into(), value),
            "summary" if !has("fact_summary") => ("fact_summary".into(), value),
            _ => (key, value),
        });
        let inherited = json::members(self.metadata).filter(|(key, _)| INHERITED.contains(&key.as_ref()));
        let line_text = json::object(inherited.chain(own));
        match Record::parse(&line_text, Layout::Loose, source) {
            Ok(mut record) => self.intake.offer(&mut self.batch, 0, &mut record).map(|()| FileReference::of(&record)),
            Err(fault) => {
                self.reject(path, line, *fault);
                Ok(None)
            }
        }
    }
}
