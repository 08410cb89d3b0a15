//! The OpenAPI document, made from the table of verbs.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::routes::{Input, LIVENESS, Route};
use crate::server::verbs::VERBS;

/// The OpenAPI 3.1 document of the HTTP API.
pub fn openapi() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut requests, mut replies) = (settings.clone().into_generator(), settings.for_serialize().into_generator());
    let mut paths = json!({});
    for route in &VERBS.routes {
        let method = &route.method.as_str().to_lowercase();
        paths[route.path][method] = operation(route, method, &mut requests, &mut replies);
    }
    let mut schemas =
        Value::from_iter(requests.take_definitions(true).into_iter().chain(replies.take_definitions(true)));
    schemas["Refusal"] = json!({
        "type": "object",
        "required": ["error", "message", "detail"],
        "properties": {
            "error": {"type": "string", "description": "A stable code."},
            "message": {"type": "string"},
            "detail": {"type": ["string", "array"], "description": "The message, or with 422 a list of {type, loc, msg}."},
            "reason": {"type": "string", "description": "The library's code, where `error` is that of HotMem 0.2.6."},
            "remedy": {"type": "string", "description": "What the client can do about it."},
            "findings": {"type": "array", "items": {"type": "object"}, "description": "The first faults, if there are several."},
        },
    });
    json!({
        "openapi": "3.1.0",
        "info": {"title": "HotMem", "description": env!("CARGO_PKG_DESCRIPTION"), "version": crate::VERSION},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{}, {"token": []}],
    })
}

fn operation(route: &Route, method: &str, requests: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
    let content = |schema: Value| json!({"application/json": {"schema": schema}});
    let words = route.path.split(['/', '-', '.']).filter(|word| !matches!(*word, "" | "v1" | "{memory_id}"));
    let name = Vec::from_iter([method].into_iter().chain(words)).join("_");
    let mut operation = json!({
        "operationId": name,
        "summary": route.summary,
        "responses": {
            "200": {"description": "Done", "content": content((route.reply)(replies).into())},
            "default": {"description": "Refused", "content": content(json!({"$ref": "#/components/schemas/Refusal"}))},
        },
    });
    let mut parameters = Vec::new();
    if route.path.contains("{memory_id}") {
        parameters.push(json!({"name": "memory_id", "in": "path", "required": true, "schema": {"type": "string"}}));
    }
    if route.input == Input::Query {
        let schema = (route.arguments)(requests).to_value();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let mut parameter = json!({"name": name, "in": "query", "required": required});
            // An object is sent as JSON, where the default style would spread its keys over the query.
            if property["type"].as_array().is_some_and(|types| types.contains(&json!("object"))) {
                parameter["content"] = content(property.clone());
            } else {
                parameter["schema"] = property.clone();
            }
            parameters.push(parameter);
        }
    } else {
        let body = content((route.named_arguments)(requests).into());
        operation["requestBody"] = json!({"required": route.input == Input::Json, "content": body});
    }
    if route.input == Input::JsonOrNothing {
        operation["responses"]["200"]["content"]["application/octet-stream"] = json!({});
    }
    if operation["responses"]["200"]["content"]["application/json"]["schema"]["type"] == "string" {
        operation["responses"]["200"]["content"] = json!({"text/plain": {"schema": {"type": "string"}}});
    }
    if route.path == LIVENESS {
        operation["security"] = json!([]);
    }
    if !parameters.is_empty() {
        operation["parameters"] = parameters.into();
    }
    operation
}
