//! `sync conflicts` and `sync resolve`: the fields that two stores have changed without knowing of each other.

use std::cmp::Reverse;
use std::path::Path;

use rusqlite::Connection;
use serde::Serialize;
use serde_json::value::RawValue;

use super::journal::{Action, Change};
use super::log::Author;
use super::replica::{Replica, Shared, fill_in, read_state};
use super::run;
use super::settings::{Keys, Settings};
use super::state::Written;
use crate::finding::excerpt;
use crate::format::{Field, Record};
use crate::io::publish;
use crate::store::Store;
use crate::store::sql::collect;
use crate::{At, Control, Error, Reason, Result};

/// A field of a memory that has several values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Conflict {
    /// The memory's id.
    pub memory_id: String,
    /// Its identifier.
    pub identifier: String,
    /// Its namespace.
    pub namespace: String,
    /// The key of the field, such as `fact_text`.
    pub field: &'static str,
    /// The first is the one that every store shows.
    pub values: Vec<ConflictValue>,
}

/// One side of a conflict.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ConflictValue {
    /// JSON. `null` is the field's default.
    pub value: Box<RawValue>,
    /// Who wrote it, and when.
    #[serde(flatten)]
    pub by: Author,
}

/// Options of [`resolve`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ResolveOptions {
    /// Which value stays, by its number in `sync conflicts`. 1 is the one that is shown.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub keep: usize,
    /// The field, if the memory has conflicts in several.
    #[cfg_attr(feature = "cli", arg(long, value_name = "FIELD"))]
    pub field: Option<String>,
}

/// The open conflicts of the store at `db`.
pub fn conflicts(db: impl AsRef<Path>, control: &Control) -> Result<Vec<Conflict>> {
    let db = db.as_ref();
    Store::reading(db, control, |Store { connection, shape, .. }| {
        Settings::require(&connection, db)?;
        let list = || {
            let sql = "SELECT DISTINCT memory_id FROM shared_values WHERE is_listed ORDER BY 1";
            let mut all = Vec::new();
            for id in collect::<String, Vec<_>>(&connection, sql, |row| row.get(0))? {
                let Some(row) = shape.find(&connection, &shape.select("WHERE id = ?"), [&id])? else { continue };
                let mut shared = read_state(&connection, &id)?;
                fill_in(&connection, &id, &mut shared.state, Some(&row.record))?;
                for field in fields_in_conflict(&shared) {
                    all.push(describe(&connection, &shared, &row.record, field)?);
                }
            }
            Ok::<_, rusqlite::Error>(all)
        };
        list().at(db)
    })
}

/// One for each content, the winner first.
fn sides(shared: &Shared, field: Field) -> Vec<&Written> {
    let mut values = Vec::from_iter(shared.state.of_field(field));
    values.sort_by_key(|value| Reverse(value.rank()));
    let mut sides = Vec::<&Written>::new();
    for value in values {
        if sides.is_empty() || value.is_worth_listing() && sides.iter().all(|side| side.hash != value.hash) {
            sides.push(value);
        }
    }
    sides
}

fn fields_in_conflict(shared: &Shared) -> Vec<Field> {
    super::field::merged().filter(|&field| sides(shared, field).len() > 1).collect()
}

fn describe(connection: &Connection, shared: &Shared, row: &Record<'_>, field: Field) -> rusqlite::Result<Conflict> {
    let mut values = Vec::new();
    for side in sides(shared, field) {
        // The row has been edited since the last sync.
        let is_outdated = side.content.is_empty();
        let content = if is_outdated { super::field::content(row, field) } else { side.content.clone() };
        let change = Change::read(connection, side.change)?.filter(|_| !is_outdated);
        let sql = "SELECT 1 FROM shared_log WHERE memory_id = ? AND change = ? AND NOT is_hearsay";
        let mut query = connection.prepare_cached(sql)?;
        let is_vouched = shared.ids.iter().any(|id| query.exists((id, side.change)).unwrap_or_default());
        let by = change.map(|(change, signer)| {
            Author::of(Change { time: change.time.min(side.clock), ..change }, signer.filter(|_| is_vouched))
        });
        values.push(ConflictValue {
            value: RawValue::from_string(content).unwrap_or_default(),
            by: by.unwrap_or_default(),
        });
    }
    let [memory_id, identifier, namespace] =
        [Field::Id, Field::Identifier, Field::Namespace].map(|it| row.text(it).to_owned());
    Ok(Conflict { memory_id, identifier, namespace, field: field.key(), values })
}

/// Settles a conflict of the memory whose id starts with `id`, and returns it with the value that stays.
/// The next sync tells the others.
pub fn resolve(db: impl AsRef<Path>, id: &str, options: &ResolveOptions, control: &Control) -> Result<Conflict> {
    let db = &publish::resolve(db.as_ref())?;
    let _turn = run::lock(db, control)?;
    let settings = Settings::require(&Store::open(db, control)?.connection, db)?;
    let signer = Keys::read(&settings, None).ok().and_then(|keys| keys.own_name());
    let mut replica = Replica::begin(db, settings, control)?;
    let sql = "SELECT DISTINCT memory_id FROM shared_values
               WHERE is_listed AND substr(memory_id, 1, length(?1)) = ?1 AND ?1 != '' ORDER BY 1 LIMIT 2";
    let none =
        || Error::refuse(Reason::NoConflict, db, format!("no memory with the id {:?} has a conflict", excerpt(id)));
    let shared = match &replica.column::<String>(sql, [id.trim()])?[..] {
        [first, _] if first != id.trim() => {
            return Err(Error::refuse(
                Reason::AmbiguousId,
                db,
                "several memories with a conflict have an id that starts so",
            ));
        }
        [first, ..] => replica.open(first)?,
        [] => None,
    };
    let mut shared = shared.ok_or_else(none)?;
    let fields = fields_in_conflict(&shared);
    let keys = Vec::from_iter(fields.iter().map(|field| field.key())).join(", ");
    let field = match (&fields[..], options.field.as_deref()) {
        ([], _) => return Err(none()),
        (&[only], None) => only,
        (_, key) => *fields
            .iter()
            .find(|field| Some(field.key()) == key)
            .ok_or_else(|| Error::usage(format!("name the field whose conflict to resolve: {keys}")))?,
    };
    let sides = sides(&shared, field);
    let kept = options.keep.checked_sub(1).and_then(|at| sides.get(at));
    let kept = kept.ok_or_else(|| Error::usage(format!("the values of this conflict are 1 to {}", sides.len())))?;
    let value = Written::new(field, kept.content.clone(), replica.change.id, replica.change.time, false);
    shared.state.version += u64::from(options.keep > 1);
    shared.write(value, Action::Resolved, true);
    replica.sql(|connection| replica.change.write(connection, signer.as_deref()))?;
    let record = shared.state.record(shared.id()).ok_or_else(none)?;
    let mut resolved = replica.sql(|connection| describe(connection, &shared, &record, field))?;
    resolved.values.iter_mut().for_each(|side| side.by.signer.clone_from(&signer));
    replica.save(shared)?;
    replica.commit().map(|_| resolved)
}

impl Replica {
    pub(super) fn count_conflicts(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM (SELECT DISTINCT memory_id, field FROM shared_values WHERE is_listed)";
        Ok(self.column::<i64>(sql, [])?.iter().sum::<i64>().unsigned_abs())
    }
}
