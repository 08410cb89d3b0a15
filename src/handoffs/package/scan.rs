//! Looks for secrets in every string of a package's JSON.

use serde_json::Value;

use crate::redact::format_scan;
use crate::{Finding, Reason, redact};

/// What is wrong with some part of a package.
pub(super) struct Flaws {
    pub(super) faults: Vec<Finding>,
    pub(super) warnings: Vec<Finding>,
    wants_warnings: bool,
}

impl Flaws {
    pub(crate) fn new(wants_warnings: bool) -> Self {
        Self { faults: Vec::new(), warnings: Vec::new(), wants_warnings }
    }

    pub(crate) fn fault(&mut self, reason: Reason, message: impl Into<String>) {
        self.faults.push(Finding::new(reason, message));
    }

    /// The format's fixed shapes fail a package. Our own rules will grow, so they only warn.
    /// No message quotes the secret.
    pub(crate) fn scan(&mut self, value: &Value, scanned_fields: &[&str]) {
        let mut fields = scanned_fields.iter().filter_map(|&key| value[key].as_str());
        let forbidden =
            fields.find_map(format_scan::in_scanned_field).or_else(|| find_in(value, &format_scan::in_any_string));
        if let Some(kind) = forbidden {
            self.fault(Reason::SecretContent, format!("a string holds a secret ({kind})"));
        } else if self.wants_warnings
            && let Some(kind) = find_in(value, &|text| redact::find(text).first().map(|secret| secret.kind))
        {
            self.warnings.push(Finding::new(Reason::SecretContent, format!("a string may hold a secret ({kind})")));
        }
    }
}

fn find_in(value: &Value, find: &dyn Fn(&str) -> Option<&'static str>) -> Option<&'static str> {
    match value {
        Value::String(text) => find(text),
        Value::Array(items) => items.iter().find_map(|item| find_in(item, find)),
        Value::Object(members) => members.values().find_map(|item| find_in(item, find)),
        _ => None,
    }
}
