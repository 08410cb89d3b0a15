//! Input schemas in the subset of JSON Schema that every model's API takes: no unions, no references, no null.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

pub(super) fn of(arguments: fn(&mut SchemaGenerator) -> Schema) -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = std::mem::take(arguments(&mut settings.into_generator()).ensure_object());
    simplify(&mut schema);
    schema.remove("description");
    // Not every client takes an object without it.
    schema.entry("properties").or_insert(json!({}));
    schema
}

/// An optional value is one that can be left out, so null need not be named.
fn simplify(schema: &mut Map<String, Value>) {
    while let Some(Value::Array(choices)) = schema.remove("anyOf").or_else(|| schema.remove("oneOf")) {
        for (key, value) in one_of(choices) {
            schema.entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        let first = types.iter().find(|kind| *kind != "null").cloned();
        schema.insert("type".into(), first.unwrap_or_default());
    }
    if let Some(Value::Array(names)) = schema.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    // A format such as uint64 is no standard one, and an empty default leads a model to send it.
    schema.retain(|key, value| match key.as_str() {
        "$schema" | "title" | "format" => false,
        "default" | "description" => ![json!(null), json!(""), json!([])].contains(value),
        "additionalProperties" => *value != true,
        _ => true,
    });
    for (key, inner) in schema {
        match (key.as_str(), inner) {
            ("properties", Value::Object(each)) => {
                each.values_mut().filter_map(Value::as_object_mut).for_each(simplify)
            }
            ("items" | "additionalProperties", Value::Object(inner)) => simplify(inner),
            _ => {}
        }
    }
}

/// One schema for several choices. Where some are objects, only those are shown, and the call still takes them all.
fn one_of(mut choices: Vec<Value>) -> Map<String, Value> {
    let has_objects = choices.iter().any(|choice| choice["type"] == "object");
    choices.retain(|choice| choice["type"] != "null" && (choice["type"] == "object" || !has_objects));
    if let Some(Value::Object(joined)) = choices.into_iter().reduce(join) { joined } else { Map::new() }
}

/// A schema with the names or the keys of both, which requires only what both do.
fn join(mut one: Value, other: Value) -> Value {
    let names = |it: &Value| it.get("const").map(|name| vec![name.clone()]).or(it["enum"].as_array().cloned());
    if let Some((ours, theirs)) = names(&one).zip(names(&other)) {
        return json!({"type": "string", "enum": ([ours, theirs].concat())});
    }
    for (key, theirs) in other["properties"].as_object().into_iter().flatten() {
        let ours = one["properties"][key].take();
        one["properties"][key] = if ours.is_null() { theirs.clone() } else { join(ours, theirs.clone()) };
    }
    if let Some(required) = one.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|key| other["required"].as_array().is_some_and(|theirs| theirs.contains(key)));
    }
    one
}
