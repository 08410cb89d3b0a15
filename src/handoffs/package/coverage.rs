//! The report of everything that was left out or redacted.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::agents::Omission;
use crate::redact::occurrences::Occurrences;
use crate::redact::{Redactor, redact};

/// One item for each place if there are few, else one for them all.
fn items(places: &Occurrences, common: Value) -> Vec<Value> {
    let at = |place: &str| {
        let mut item = common.clone();
        item["where"] = json!(redact(place));
        item
    };
    if places.count == places.first.len() as u64 {
        return places.first.iter().map(|place| at(place)).collect();
    }
    let mut group = at(&places.first[0]);
    (group["count"], group["last"]) = (json!(places.count), json!(redact(&places.last)));
    vec![group]
}

pub(super) fn report(transferred: u64, omissions: &BTreeMap<Omission, Occurrences>, redactor: &Redactor) -> Value {
    let omitted = Vec::from_iter(omissions.iter().flat_map(|(why, places)| {
        items(places, json!({"field": null, "reason": why.reason(), "recoverable": why.is_recoverable()}))
    }));
    let redacted = Vec::from_iter(redactor.found.iter().flat_map(|(kind, places)| {
        let kind = &**kind;
        let reason = match kind {
            "lookalike" => "the format forbids text that looks like a credential",
            "image" => Omission::Image.reason(),
            _ => "a credential",
        };
        items(places, json!({"field": null, "kind": kind, "reason": reason, "recoverable": true}))
    }));
    json!({
        "transferred": transferred,
        "omitted_count": omitted.len(),
        "redacted_count": redacted.len(),
        "recoverable_count": omitted.iter().chain(&redacted).filter(|item| item["recoverable"] == true).count(),
        "omitted": omitted,
        "redacted": redacted,
    })
}

/// How many occurrences a list of a coverage report stands for.
pub(crate) fn total(items: &Value) -> u64 {
    let counts = items.as_array().into_iter().flatten().map(|item| item["count"].as_u64().unwrap_or(1));
    counts.fold(0, u64::saturating_add)
}
