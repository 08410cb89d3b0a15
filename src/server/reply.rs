//! The replies that wrap a report of the library or have none, in the shapes of HotMem 0.2.6.

use std::borrow::Cow;
use std::time::Instant;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::refusal::{Answer, Refusal};
use crate::clock::milliseconds_since;
use crate::format::record::Kind;
use crate::format::{Field, Record, Style, json};
use crate::search::hit::{Hit, SearchReport};
use crate::store::lookup;
use crate::{Finding, Findings};

/// A reply goes straight to text, so that no number in a memory is rounded.
pub(super) fn to_json(reply: &impl Serialize) -> Answer<String> {
    serde_json::to_string(reply).map_err(|error| Refusal::new(500, "internal_error", error.to_string()))
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Timed<T> {
    #[serde(flatten)]
    reply: T,
    /// How many milliseconds the call took.
    trace_ms: f64,
}

impl<T> Timed<T> {
    pub(super) fn since(started: Instant, reply: T) -> Self {
        Self { reply, trace_ms: milliseconds_since(started) }
    }
}

pub(super) fn timed<T>(call: impl FnOnce() -> Answer<T>) -> Answer<Timed<T>> {
    let started = Instant::now();
    Ok(Timed::since(started, call()?))
}

/// Declares replies of the shape `{KEY: [...], "count": N}`.
macro_rules! lists {
    ($($type:ident $key:ident),*) => {$(
        #[derive(Serialize, JsonSchema)]
        #[schemars(inline)]
        pub(crate) struct $type<T> {
            $key: Vec<T>,
            count: usize,
        }

        impl<T> From<Vec<T>> for $type<T> {
            fn from($key: Vec<T>) -> Self {
                Self { count: $key.len(), $key }
            }
        }
    )*};
}

lists!(Memories memories, Results results, Files files, Candidates candidates, Events events, Passages passages, Entities entities);

/// What a search has found.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Searched<T> {
    #[serde(flatten)]
    found: T,
    /// That no hit clearly answers, say, or that the store's model is missing.
    #[serde(default, skip_serializing_if = "Findings::is_empty")]
    warnings: Findings,
}

impl<T> Searched<T> {
    /// A caller cannot run a command, but can tell its user which.
    pub(crate) fn new(found: impl Into<T>, warnings: &Findings) -> Self {
        let with_remedy = |warning: &Finding| {
            Finding::new(warning.reason, format!("{}. {}", warning.message, warning.reason.remedy()))
        };
        Self { found: found.into(), warnings: warnings.named().iter().map(with_remedy).collect() }
    }
}

pub(crate) type Hits = Searched<Memories<Hit>>;

impl From<SearchReport> for Hits {
    fn from(report: SearchReport) -> Self {
        Self::new(report.hits, &report.warnings)
    }
}

/// A part of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Page<L> {
    #[serde(flatten)]
    pub(super) items: L,
    /// Pass it as `cursor` for the next page. It is null on the last one.
    pub(super) next_cursor: Option<String>,
}

/// The value that a JSON column holds.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Json(#[schemars(with = "Value")] Option<Box<RawValue>>);

impl Json {
    pub(super) fn of(record: &Record<'_>, field: Field) -> Self {
        let text = Some(record.text(field)).filter(|text| !text.is_empty());
        Self(text.and_then(|text| RawValue::from_string(json::reformat(text, Style::CANONICAL)).ok()))
    }
}

/// Some columns of a row, under their own names. `SET` is made by [`set`].
pub(crate) struct Columns<const SET: u64>(Vec<Value>);

/// A set of fields as bits, since only an integer can be the parameter of a type.
pub(super) const fn set(fields: &[Field]) -> u64 {
    match fields {
        [] => 0,
        [first, rest @ ..] => (1 << *first as u32) | set(rest),
    }
}

impl<const SET: u64> Columns<SET> {
    pub(super) fn of(record: &Record<'_>) -> Self {
        Self(Self::fields().map(|field| lookup::column(record, field)).collect())
    }

    fn fields() -> impl Iterator<Item = Field> {
        Field::ALL.into_iter().filter(|&field| SET & set(&[field]) != 0)
    }
}

impl<const SET: u64> Serialize for Columns<SET> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Self::fields().map(Field::column).zip(&self.0))
    }
}

impl<const SET: u64> JsonSchema for Columns<SET> {
    fn schema_name() -> Cow<'static, str> {
        format!("Columns{SET}").into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let properties = Map::from_iter(Self::fields().map(|field| {
            let kind = match field.kind() {
                Kind::Integer => "integer",
                Kind::Real => "number",
                _ => "string",
            };
            (field.column().to_owned(), json!({"type": [kind, "null"]}))
        }));
        json_schema!({"type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties})
    }
}
