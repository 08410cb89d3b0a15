//! The OpenAPI document, made from the table of routes.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::routes::{self, Input, Route};

/// The OpenAPI 3.1 document of the HTTP API.
pub fn openapi() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut generator, mut paths) = (settings.into_generator(), json!({}));
    for route in routes::table() {
        paths[route.path][if route.is_post() { "post" } else { "get" }] = operation(&route, &mut generator);
    }
    let mut schemas = Value::Object(generator.take_definitions(true));
    schemas["Refusal"] = json!({
        "type": "object",
        "required": ["error", "message", "detail"],
        "properties": {
            "error": {"type": "string", "description": "A stable code."},
            "message": {"type": "string"},
            "detail": {"type": ["string", "array"], "description": "The message, or with 422 a list of {type, loc, msg}."},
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

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let content = |schema: Value| json!({"application/json": {"schema": schema}});
    let words = route.path.split(['/', '-', '.']).filter(|word| !matches!(*word, "" | "v1" | "{memory_id}"));
    let name = Vec::from_iter([if route.is_post() { "post" } else { "get" }].into_iter().chain(words)).join("_");
    let mut operation = json!({
        "operationId": name,
        "summary": route.summary,
        "responses": {
            "200": {"description": "Done", "content": content(json!({"type": "object"}))},
            "default": {"description": "Refused", "content": content(json!({"$ref": "#/components/schemas/Refusal"}))},
        },
    });
    let id = json!({"name": "memory_id", "in": "path", "required": true, "schema": {"type": "string"}});
    let mut parameters = Vec::from_iter(route.path.contains("{memory_id}").then_some(id));
    match route.input {
        Input::Nothing => {}
        Input::Query(schema) => {
            let schema = schema(generator).to_value();
            parameters.extend(schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
                let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
                json!({"name": name, "in": "query", "required": required, "schema": property})
            }));
        }
        Input::Json(schema) => {
            operation["requestBody"] = json!({"required": true, "content": content(schema(generator).into())})
        }
        Input::JsonOrNothing(schema) => {
            operation["requestBody"] = json!({"required": false, "content": content(schema(generator).into())});
            operation["responses"]["200"]["content"]["application/octet-stream"] = json!({});
        }
    }
    if !parameters.is_empty() {
        operation["parameters"] = parameters.into();
    }
    operation
}
