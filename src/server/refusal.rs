//! Why a call failed, in the shape of HotMem 0.2.6.

use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::access::Access;
use crate::{Error, Finding, Interface, Reason};

/// The result of a call.
pub(crate) type Answer<T> = Result<T, Refusal>;

/// The client of one route or tool.
pub(super) struct Caller<'a> {
    pub(super) arguments: fn(&mut SchemaGenerator) -> Schema,
    /// The tools that it can call. An HTTP client has none.
    pub(super) tools: &'a [&'static str],
}

impl Interface for Caller<'_> {
    fn option(&self, name: &str) -> Option<String> {
        let (key, schema) = (name.replace('-', "_"), (self.arguments)(&mut SchemaGenerator::default()));
        let is_flag = schema.get("properties")?.get(&key)?["type"] == "boolean";
        Some(if is_flag { format!("{key:?}: true") } else { format!("{key:?}") })
    }

    fn command(&self, words: &str) -> Option<String> {
        let tool = words.replace(' ', "_");
        self.tools.contains(&tool.as_str()).then(|| format!("the tool {tool}"))
    }
}

/// Why a call failed.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(super) status: u16,
    /// An object with `error`, `message` and `detail`, and with the keys that HotMem 0.2.6 adds for this error.
    body: Value,
    /// The reason whose remedy goes with it.
    reason: Option<Reason>,
}

impl Refusal {
    pub(super) fn new(status: u16, error: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, reason: None, body: json!({"error": error, "message": message, "detail": message}) }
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
        let Failure { file, expected, actual, .. } = Failure::new(package, &error);
        let refusal = Self { status: 409, ..error.into() }.with("error", name);
        refusal.with("file", file).with("expected", expected).with("actual", actual)
    }

    pub(super) fn read_only() -> Self {
        Finding::new(Reason::ReadOnly, "this server or token is read-only").into()
    }

    pub(super) fn unknown_memory(id: &str) -> Self {
        Self::from(crate::memories::promotion::unknown_memory(id)).with("error", "not_found").with("memory_id", id)
    }

    /// Words the failure of a call on one memory.
    pub(super) fn about_memory(id: &str, error: Error) -> Self {
        match error.reason() {
            Reason::UnknownMemory => Self::unknown_memory(id),
            Reason::VersionConflict => {
                let actual = findings(&error).swap_remove(0).actual.and_then(|actual| actual.parse::<u64>().ok());
                Self::from(error).with("memory_id", id).with("version", actual)
            }
            _ => error.into(),
        }
    }

    /// The stable code.
    pub(super) fn code(&self) -> &str {
        self.body["error"].as_str().unwrap_or_default()
    }

    /// A fault of the store can name its path, or quote any row. So a bound caller is only told its kind.
    pub(super) fn shown_to(self, access: &Access) -> Self {
        match self.reason.filter(|_| self.status >= 500 && access.is_bound()) {
            Some(reason) => Self::new(self.status, reason.code(), "the store cannot answer now").with("reason", reason),
            None => self,
        }
    }

    pub(super) fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.body[key] = json!(value);
        self
    }

    /// The body, with a remedy that `caller` can follow.
    pub(super) fn body_for(mut self, caller: &Caller<'_>) -> Value {
        if let Some(reason) = self.reason {
            self.body["remedy"] = reason.remedy_for(caller).into();
        }
        self.body
    }
}

/// The first finding of an error, with every key that HotMem 0.2.6 has.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Failure {
    reason: Reason,
    /// The file, named from within the package.
    file: Option<PathBuf>,
    expected: Option<String>,
    actual: Option<String>,
    message: String,
}

impl Failure {
    pub(super) fn new(package: &Path, error: &Error) -> Self {
        let first = findings(error).swap_remove(0);
        let file = first.file.as_deref().map(Path::new);
        let inside = file.and_then(|file| file.strip_prefix(package).ok()).filter(|name| !name.as_os_str().is_empty());
        let (file, message) = (inside.or(file).map(Path::to_owned), first.to_string());
        Self { reason: first.reason, file, expected: first.expected, actual: first.actual, message }
    }
}

/// The findings that a client is shown. An error has at least one.
fn findings(error: &Error) -> Vec<Finding> {
    const SHOWN: usize = 100;
    let shown = Vec::from_iter(error.findings().named().iter().take(SHOWN).cloned().map(Finding::without_hint));
    if shown.is_empty() { vec![Finding::new(error.reason(), error.to_string())] } else { shown }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let (reason, findings) = (error.reason(), findings(&error));
        let status = match reason {
            Reason::PathNotAllowed | Reason::ReadOnly | Reason::NoConsent => 403,
            Reason::Forbidden | Reason::NeedsPerson => 403,
            Reason::NotFound | Reason::UnknownMemory => 404,
            Reason::IdConflict | Reason::InvalidTransition | Reason::OutputOccupied | Reason::WorseBackup => 409,
            Reason::VersionConflict | Reason::DuplicateMemory => 409,
            Reason::StoreBusy | Reason::Interrupted => 503,
            Reason::Io | Reason::CorruptStore => 500,
            _ => 400,
        };
        let refusal = Self::new(status, reason.code(), findings[0].to_string()).with("reason", reason);
        let refusal = Self { reason: Some(reason), ..refusal };
        if findings.len() > 1 { refusal.with("findings", findings) } else { refusal }
    }
}

impl From<Finding> for Refusal {
    fn from(finding: Finding) -> Self {
        Error::from(finding).into()
    }
}
