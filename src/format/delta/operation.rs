//! One line of a delta's payload.

use std::io::Write;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Reason;
use crate::finding::excerpt;
use crate::format::record::json::Style;
use crate::format::record::{Fault, Layout, Record, fault, json};
use crate::io::Digest;

/// What an operation does to its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    /// Adds or changes it. HotMem 0.2.6 knows only this one.
    Upsert,
    /// Changes it in a way that the fingerprint does not show in full.
    Amend,
    Delete,
}

impl Verb {
    fn name(self) -> &'static str {
        match self {
            Verb::Upsert => "upsert",
            Verb::Amend => "amend",
            Verb::Delete => "delete",
        }
    }
}

/// An operation without its record.
#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) verb: Verb,
    pub(crate) record_id: String,
    /// The fingerprint of the base's record. `None` if the base has no such id.
    pub(crate) expected: Option<Digest>,
    /// The extra columns of the base's record. `None` if all have their defaults.
    pub(crate) expected_columns: Option<Box<str>>,
    /// The fingerprint of the record that it carries.
    pub(crate) resulting: Option<Digest>,
}

#[derive(Deserialize)]
struct Line<'a> {
    op: String,
    op_id: Option<String>,
    record_id: Option<String>,
    expected_pre_fingerprint: Option<String>,
    resulting_fingerprint: Option<String>,
    #[serde(borrow)]
    expected_pre_columns: Option<&'a RawValue>,
    #[serde(borrow)]
    record: Option<&'a RawValue>,
    #[serde(borrow)]
    raw_columns: Option<&'a RawValue>,
}

fn malformed(message: impl Into<String>) -> Fault {
    fault(Reason::MalformedOperation, message)
}

fn digest(key: &str, hex: Option<&str>) -> Result<Option<Digest>, Fault> {
    let read = |hex| Digest::from_hex(hex).ok_or_else(|| malformed(format!("{key} must be 64 lowercase hex digits")));
    hex.map(read).transpose()
}

fn columns(json: &str) -> Result<Box<str>, Fault> {
    if !json.starts_with('{') || json::check(json).is_err() {
        return Err(malformed("expected_pre_columns must be an object"));
    }
    Ok(json::reformat(json, Style::CANONICAL).into())
}

impl Operation {
    pub(crate) fn id(&self) -> Digest {
        let fingerprint = self.resulting.or(self.expected).map(|digest| digest.to_string()).unwrap_or_default();
        Digest::of_joined(&[self.verb.name(), &self.record_id, &fingerprint])
    }

    /// Appends the canonical line, with its LF.
    pub(crate) fn write_line(&self, record: Option<&Record<'_>>, out: &mut Vec<u8>) {
        let quoted = |digest: Option<Digest>| digest.map_or_else(|| "null".into(), |digest| format!("\"{digest}\""));
        let member = |out: &mut Vec<u8>, key: &str, json: &str| {
            write!(out, "\"{key}\":{json},").expect("a Vec takes every write");
        };
        out.push(b'{');
        if let Some(columns) = &self.expected_columns {
            member(out, "expected_pre_columns", columns);
        }
        member(out, "expected_pre_fingerprint", &quoted(self.expected));
        member(out, "op", &json::quote(self.verb.name()));
        member(out, "op_id", &quoted(Some(self.id())));
        if let Some(record) = record {
            if record.has_raw_columns() {
                member(out, "raw_columns", &json::reformat(&record.raw_columns_json(), Style::CANONICAL));
            }
            out.extend_from_slice(b"\"record\":");
            record.write_all_fields(out);
            out.push(b',');
        }
        member(out, "record_id", &json::quote(&self.record_id));
        member(out, "resulting_fingerprint", &quoted(self.resulting));
        out.pop();
        out.extend_from_slice(b"}\n");
    }

    /// Reads a line, and checks that its parts are about one record.
    pub(super) fn parse(text: &str) -> Result<(Self, Option<Record<'_>>), Fault> {
        // serde would also read an array as the struct.
        if !text.starts_with('{') {
            return Err(malformed("the line is not a JSON object"));
        }
        let line: Line<'_> = serde_json::from_str(text).map_err(|error| malformed(excerpt(&error.to_string())))?;
        let about = |fault: Fault| Box::new(fault.about(line.record_id.as_deref().unwrap_or_default()));
        let operation = Self::without_record(&line).map_err(about)?;
        let record = line.record.map(|json| operation.read_record(json.get(), line.raw_columns)).transpose();
        let (record, id) = (record.map_err(about)?, operation.id());
        match line.op_id.as_deref().filter(|declared| !id.is(declared)) {
            Some(declared) => Err(about(mismatch("op_id does not follow from the operation", declared, id))),
            None => Ok((operation, record)),
        }
    }

    fn without_record(line: &Line<'_>) -> Result<Self, Fault> {
        let Some(verb) = [Verb::Upsert, Verb::Amend, Verb::Delete].into_iter().find(|verb| verb.name() == line.op)
        else {
            return Err(fault(Reason::UnsupportedOperation, format!("the op {:?} is unknown", excerpt(&line.op))));
        };
        let operation = Self {
            verb,
            record_id: line.record_id.clone().unwrap_or_default(),
            expected: digest("expected_pre_fingerprint", line.expected_pre_fingerprint.as_deref())?,
            expected_columns: line.expected_pre_columns.map(|json| columns(json.get())).transpose()?,
            resulting: digest("resulting_fingerprint", line.resulting_fingerprint.as_deref())?,
        };
        let writes = verb != Verb::Delete;
        let faults = [
            ("needs a record_id", operation.record_id.is_empty()),
            ("needs an op_id", line.op_id.as_deref().is_none_or(str::is_empty)),
            ("needs an expected_pre_fingerprint", verb != Verb::Upsert && operation.expected.is_none()),
            ("needs a record", writes && !line.record.is_some_and(|json| json.get().starts_with('{'))),
            ("needs a resulting_fingerprint", writes && operation.resulting.is_none()),
            ("has no record and no result", !writes && (line.record.is_some() || operation.resulting.is_some())),
        ];
        match faults.into_iter().find(|&(_, is_broken)| is_broken) {
            Some((rule, _)) => Err(malformed(format!("the op {} {rule}", verb.name()))),
            None => Ok(operation),
        }
    }

    fn read_record<'a>(&self, json: &'a str, raw_columns: Option<&'a RawValue>) -> Result<Record<'a>, Fault> {
        // HotMem 0.2.6 sends the row's own version, which is 2 after it has restored a Snapshot v2.
        let mut record = Record::parse(json, Layout::SnapshotV2, "delta")?;
        if record.id() != self.record_id {
            return Err(mismatch("record_id is not the id of the record", &self.record_id, record.id()));
        }
        if let Some(declared) = self.resulting.filter(|&declared| declared != record.fingerprint()) {
            let actual = record.fingerprint_as_written(json);
            if actual != declared {
                return Err(mismatch("resulting_fingerprint is not that of the record", declared, actual));
            }
        }
        if let Some(json) = raw_columns {
            record.read_raw_columns(json.get())?;
        }
        Ok(record)
    }
}

fn mismatch(message: &str, declared: impl ToString, actual: impl ToString) -> Fault {
    Box::new(fault(Reason::OperationMismatch, message).values(declared, actual))
}
