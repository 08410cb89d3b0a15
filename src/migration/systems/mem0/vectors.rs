//! The vector stores that Mem0 keeps in local files: Qdrant, Chroma and the Node SDK's own.

use std::path::{Path, PathBuf};

use rusqlite::Row;
use rusqlite::types::ValueRef;

use super::{memory, pickle};
use crate::finding::excerpt;
use crate::format::json;
use crate::io::files;
use crate::migration::Out;
use crate::migration::read::sqlite::{cell, text};
use crate::migration::read::{Database, Object, damaged};
use crate::migration::reimport::Key;
use crate::{At, Control, Error, Finding, Reason, Result, limits, platform};

const DEFAULT_COLLECTION: &str = "mem0";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Qdrant,
    Chroma,
    Node,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct VectorStore {
    pub(super) path: PathBuf,
    kind: Kind,
    /// Each database, with the name of its collection unless it names its own.
    databases: Vec<(PathBuf, String)>,
}

pub(super) fn kind(database: &Database) -> Result<Option<Kind>> {
    let tables = [
        (Kind::Qdrant, "points", ["id", "point"]),
        (Kind::Chroma, "embedding_metadata", ["key", "string_value"]),
        (Kind::Node, "vectors", ["id", "payload"]),
    ];
    for (kind, table, columns) in tables {
        if database.has(table, &columns)? {
            return Ok(Some(kind));
        }
    }
    Ok(None)
}

/// Mem0's telemetry, and the index of entities beside a collection, look like memories but are none.
fn is_internal(collection: &str, exists: impl Fn(&str) -> bool) -> bool {
    collection.strip_suffix("_entities").is_some_and(exists)
        || matches!(collection, "mem0migrations" | "mem0_migrations")
}

impl VectorStore {
    /// `None` if `path` is anything else.
    pub(super) fn find(path: &Path, control: &Control) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let path = platform::real_path(path).at(path)?;
        let name = |name: Option<&std::ffi::OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
        if path.join("meta.json").is_file() {
            return Self::find_qdrant(path);
        }
        let mut collections = std::fs::read_dir(path.join("collection")).into_iter().flatten().flatten();
        if collections.any(|collection| collection.path().join("storage.sqlite").exists()) {
            return Err(damaged(&path, "this Qdrant folder has no meta.json"));
        }
        let file = if path.is_dir() { path.join("chroma.sqlite3") } else { path };
        let Some(database) = Database::open(&file, control)? else {
            if ["chroma.sqlite3", "vector_store.db"].contains(&name(file.file_name()).as_str()) && file.exists() {
                return Err(damaged(&file, "not a SQLite database"));
            }
            return Ok(None);
        };
        Ok(kind(&database)?.map(|kind| {
            let collection = match kind {
                Kind::Qdrant => name(files::folder_of(&file).file_name()),
                _ if is_internal(&name(file.file_stem()), |_| true) => name(file.file_stem()),
                _ => DEFAULT_COLLECTION.to_owned(),
            };
            Self { path: file.clone(), kind, databases: vec![(file, collection)] }
        }))
    }

    fn find_qdrant(path: PathBuf) -> Result<Option<Self>> {
        let meta = path.join("meta.json");
        let text = files::read_text(&meta, limits::MANIFEST_BYTES, Reason::DamagedSource)?;
        let Some(collections) = json::check_text(&text).ok().and_then(|()| json::member(&text, "collections")) else {
            if path.join("collection").is_dir() {
                return Err(damaged(&meta, "it lists no collections"));
            }
            return Ok(None);
        };
        let mut databases = Vec::new();
        for (name, _) in json::members(collections) {
            if Path::new(&*name).file_name().is_none_or(|own| own != &*name) {
                return Err(damaged(&meta, format!("{:?} is no name of a collection", excerpt(&name))));
            }
            databases.push((path.join("collection").join(&*name).join("storage.sqlite"), name.into_owned()));
        }
        Ok(Some(Self { path, kind: Kind::Qdrant, databases }))
    }

    pub(super) fn is_node(&self) -> bool {
        self.kind == Kind::Node
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.databases.iter().map(|(file, _)| file.clone()).chain([self.path.clone()]).collect()
    }

    pub(super) fn read(&self, out: &mut Out<'_>) -> Result<()> {
        let mut foreign = 0;
        for (file, name) in &self.databases {
            let exists = |other: &str| self.is_node() || files::folder_of(file).with_file_name(other).is_dir();
            if is_internal(name, exists) {
                out.leave_out(file, format!("the collection {name} is Mem0's own bookkeeping"))?;
                continue;
            }
            let missing =
                || damaged(file, format!("the database of the collection {name} is missing, or is no database"));
            let database = &Database::open(file, out.control)?.ok_or_else(missing)?;
            let mut points = Points { database, out, collection: name.clone(), kind: self.kind, foreign: &mut foreign };
            match self.kind {
                Kind::Qdrant => points.read_qdrant()?,
                Kind::Chroma => points.read_chroma()?,
                Kind::Node => points.read_node()?,
            }
        }
        if foreign > 0 && out.count() == 0 {
            let message =
                format!("none of its {foreign} points is a Mem0 memory: this vector store is another program's");
            return Err(Error::refuse(Reason::WrongSource, &self.path, message));
        }
        Ok(())
    }
}

/// Reads the points of one database.
struct Points<'a, 'o> {
    database: &'a Database,
    out: &'a mut Out<'o>,
    collection: String,
    kind: Kind,
    /// How many points were not Mem0's.
    foreign: &'a mut u64,
}

impl Points<'_, '_> {
    fn send(&mut self, id: String, payload: &str) -> Result<()> {
        let (path, payload) = (&self.database.path, Object::checked(payload));
        if payload.as_ref().is_ok_and(|payload| !payload.has("data")) {
            *self.foreign += 1;
            let why = format!("the point {} in {} has no text of Mem0's", excerpt(&id), self.collection);
            return self.out.leave_out(path, why);
        }
        let in_point = |problem| format!("point {}: {problem}", excerpt(&id));
        let mut draft = payload.and_then(|payload| memory::from_payload(id.clone(), payload, self.kind == Kind::Node));
        if let Ok(draft) = &mut draft {
            if self.collection != DEFAULT_COLLECTION {
                draft.keep_text("collection", &self.collection);
            }
            // A collection that was copied has the ids of the first.
            if self.out.has_sent(self.out.key(&id)) {
                draft.key = Some(format!("{}/{id}", self.collection));
                draft.identifier += &format!("@{}", self.collection);
            }
        }
        self.out.entry(path, 0, draft.map_err(in_point))
    }

    fn unreadable(&mut self, row: &Row<'_>, reason: Reason, problem: &str) -> Result<()> {
        let message = format!("row {}: {problem}", cell(row, 0).as_i64().unwrap_or_default());
        self.out.invalid(Finding::new(reason, message).in_file(&self.database.path))
    }

    /// One point can fill several rows, of which the last counts.
    fn read_qdrant(&mut self) -> Result<()> {
        // The points of this collection that were not sent under their own key.
        let (start, mut others) = (self.out.count(), std::collections::HashSet::<Key>::new());
        self.database.each("SELECT rowid, point FROM points ORDER BY rowid DESC", [], |row| {
            match pickle::point(cell(row, 1).as_bytes().unwrap_or_default()) {
                Ok((id, payload)) => {
                    let key = self.out.key(&id);
                    if !self.out.has_sent_since(start, key) && !others.contains(&key) {
                        self.send(id, &payload)?;
                        others.extend(Some(key).filter(|&key| !self.out.has_sent_since(start, key)));
                    }
                    Ok(())
                }
                Err(problem) => self.unreadable(row, problem.reason(), &format!("the pickle {problem}")),
            }
        })
    }

    fn read_node(&mut self) -> Result<()> {
        self.database.each("SELECT rowid, CAST(id AS TEXT), payload FROM vectors ORDER BY rowid", [], |row| {
            let payload = text(row, 2).filter(|json| serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok());
            match (text(row, 1), payload) {
                (Some(id), Some(payload)) => self.send(id.to_owned(), payload.trim()),
                _ => self.unreadable(row, Reason::InvalidRecord, "it has no id, or its payload is not JSON"),
            }
        })
    }

    /// `embeddings_queue` is not read: it still holds deleted text.
    fn read_chroma(&mut self) -> Result<()> {
        let database = self.database;
        let values = |table: &str| {
            let truth = if database.has(table, &["bool_value"])? { "bool_value" } else { "NULL" };
            let value = format!("coalesce(string_value, int_value, float_value), {truth}");
            let sql = format!("SELECT key, {value} FROM {table} WHERE id = ?1 ORDER BY rowid");
            Ok::<_, Error>(database.has(table, &["id", "key"])?.then_some(sql))
        };
        let (scalars, lists) = (values("embedding_metadata")?, values("embedding_metadata_array")?);
        let mut collections = Vec::new();
        database.each("SELECT id, name FROM collections ORDER BY name != 'mem0', name", [], |row| {
            collections.push([0, 1].map(|index| text(row, index).unwrap_or_default().to_owned()));
            Ok(())
        })?;
        collections.iter().try_for_each(|[id, name]| {
            name.clone_into(&mut self.collection);
            if is_internal(name, |other| collections.iter().any(|[_, name]| name == other)) {
                return self.out.leave_out(&database.path, format!("the collection {name} is Mem0's own bookkeeping"));
            }
            let points = "SELECT e.id, e.embedding_id FROM embeddings e JOIN segments s ON s.id = e.segment_id
                          WHERE s.collection = ?1 ORDER BY e.id";
            database.each(points, [id], |point| {
                let mut members = chroma_values(database, scalars.as_deref(), point)?;
                let mut items = chroma_values(database, lists.as_deref(), point)?;
                items.sort_by(|a, b| a.0.cmp(&b.0));
                for list in items.chunk_by(|a, b| a.0 == b.0) {
                    let values = Vec::from_iter(list.iter().map(|(_, value)| value.as_str()));
                    members.push((list[0].0.clone(), format!("[{}]", values.join(","))));
                }
                members.retain(|(key, _)| !key.starts_with("chroma:"));
                self.send(text(point, 1).unwrap_or_default().to_owned(), &json::object(members))
            })
        })
    }
}

/// The keys of a point in one of Chroma's tables, with their values as JSON.
fn chroma_values(database: &Database, sql: Option<&str>, point: &Row<'_>) -> Result<Vec<(String, String)>> {
    let mut members = Vec::new();
    let Some(sql) = sql else { return Ok(members) };
    database.each(sql, [cell(point, 0).as_i64().unwrap_or_default()], |row| {
        let value = match (cell(row, 1), cell(row, 2)) {
            (_, ValueRef::Integer(truth)) => Some((truth != 0).to_string()),
            (ValueRef::Null, _) => Some("null".to_owned()),
            (ValueRef::Integer(number), _) => Some(number.to_string()),
            (ValueRef::Real(number), _) => Some(json::float(number)),
            _ => text(row, 1).map(json::quote),
        };
        let member = text(row, 0).map(str::to_owned).zip(value);
        members.push(member.ok_or_else(|| damaged(&database.path, "a value in the metadata is not UTF-8"))?);
        Ok(())
    })?;
    Ok(members)
}
