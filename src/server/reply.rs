//! What a call gives back, in the shapes of HotMem 0.2.6.

use std::fmt;
use std::path::Path;
use std::time::Instant;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::clock::milliseconds_since;
use crate::format::record::json;
use crate::{Error, Finding, Reason};

/// The result of a call.
pub(crate) type Answer<T = Reply> = Result<T, Refusal>;

/// A JSON object, kept as text so that no number in a memory is rounded.
#[derive(Clone, Debug)]
pub(crate) struct Reply(String);

impl Reply {
    pub(super) fn empty() -> Self {
        Self("{}".into())
    }

    /// `object` serialises as a JSON object.
    pub(super) fn of(object: &impl Serialize) -> Self {
        Self(serde_json::to_string(object).unwrap_or_else(|_| "{}".into()))
    }

    /// `{NAME: items, "count": N}`
    pub(super) fn listing(name: &str, items: &[impl Serialize]) -> Self {
        Self::empty().with(name, &items).with("count", &items.len())
    }

    /// Adds a key that the object does not have yet.
    pub(super) fn with(self, key: &str, value: &impl Serialize) -> Self {
        self.with_json(key, &serde_json::to_string(value).unwrap_or_else(|_| "null".into()))
    }

    /// The same for a value that is JSON text.
    pub(super) fn with_json(self, key: &str, value: &str) -> Self {
        let mut text = self.0;
        text.pop();
        let comma = if text.len() > 1 { "," } else { "" };
        text.extend([comma, &json::quote(key), ":", value, "}"]);
        Self(text)
    }

    pub(super) fn timed(self, started: Instant) -> Self {
        self.with("trace_ms", &milliseconds_since(started))
    }
}

impl From<Reply> for String {
    fn from(reply: Reply) -> Self {
        reply.0
    }
}

impl Serialize for Reply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// Why a call failed. It displays as a sentence, and serialises as an object with at least
/// `error`, `message` and `detail`.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    status: u16,
    body: Value,
}

impl Refusal {
    /// The HTTP status that fits it.
    pub(crate) fn status(&self) -> u16 {
        self.status
    }

    pub(super) fn new(status: u16, error: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, body: json!({"error": error, "message": message, "detail": message}) }
    }

    /// A request that breaks its schema. `place` leads to the value, as in `["body", "top_k"]`.
    pub(super) fn invalid(kind: &str, place: &[&str], message: &str) -> Self {
        let sentence = match place {
            [_, field @ ..] if !field.is_empty() => format!("{}: {message}", field.join(".")),
            _ => message.to_owned(),
        };
        Self::new(422, "invalid_request", sentence)
            .with("detail", json!([{"type": kind, "loc": place, "msg": message}]))
    }

    /// A package that failed its checks.
    pub(super) fn unverified(name: &str, package: &Path, error: Error) -> Self {
        let failure = failure(package, &error);
        let refusal = Self { status: 409, ..error.into() }.with("error", name);
        ["file", "expected", "actual"].into_iter().fold(refusal, |refusal, key| refusal.with(key, &failure[key]))
    }

    pub(super) fn read_only() -> Self {
        Finding::new(Reason::ReadOnly, "this server is read-only").into()
    }

    pub(super) fn unknown_memory(id: &str) -> Self {
        Self::from(crate::memories::promotion::unknown_memory(id)).with("error", "not_found").with("memory_id", id)
    }

    pub(super) fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.body[key] = json!(value);
        self
    }
}

/// The first finding of an error, with every key that HotMem 0.2.6 has. A file is named from within `package`.
pub(super) fn failure(package: &Path, error: &Error) -> Value {
    let findings = error.findings();
    let first = findings.named().first();
    let file = first.and_then(|first| first.file.as_deref()).map(Path::new);
    let inside = file.and_then(|file| file.strip_prefix(package).ok()).filter(|name| !name.as_os_str().is_empty());
    json!({
        "reason": error.reason(),
        "file": inside.or(file),
        "expected": first.map(|first| &first.expected),
        "actual": first.map(|first| &first.actual),
        "message": error.to_string(),
    })
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        const SHOWN: usize = 100;
        let reason = error.reason();
        let status = match reason {
            Reason::PathNotAllowed | Reason::ReadOnly | Reason::NoConsent => 403,
            Reason::NotFound | Reason::UnknownMemory => 404,
            Reason::IdConflict | Reason::InvalidTransition | Reason::OutputOccupied | Reason::WorseBackup => 409,
            Reason::StoreBusy | Reason::Interrupted => 503,
            Reason::Io | Reason::CorruptStore => 500,
            _ => 400,
        };
        let refusal = Self::new(status, reason.code(), error.to_string());
        let refusal = refusal.with("reason", reason).with("remedy", reason.remedy());
        match error.findings().named() {
            [] | [_] => refusal,
            all => refusal.with("findings", &all[..all.len().min(SHOWN)]),
        }
    }
}

impl From<Finding> for Refusal {
    fn from(finding: Finding) -> Self {
        Error::from(finding).into()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.body["message"].as_str().unwrap_or_default())
    }
}

impl Serialize for Refusal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.body.serialize(serializer)
    }
}
