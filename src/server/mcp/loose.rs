//! Reads arguments as models and their clients really send them. It works on JSON text, so no number is rounded.

use std::borrow::Cow;

use serde_json::Value;

use crate::format::json;

/// `value` in the form that `schema` asks for, where it has one obvious meaning. What has none is left for the call to refuse.
pub(super) fn tidy(value: &str, schema: &Value) -> String {
    let kind = schema["type"].as_str().unwrap_or_default();
    let value = json::string(value).filter(|inner| is_of_kind(inner.trim(), kind)).unwrap_or(Cow::Borrowed(value));
    let value = value.trim();
    match (kind, value.as_bytes().first()) {
        ("object", Some(b'{')) if schema["properties"].is_object() => {
            let is_required = |key: &str| schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()));
            // Models send null or "" for an argument that they mean to leave out.
            let given =
                json::members(value).filter(|(key, value)| *value != "null" && (*value != "\"\"" || is_required(key)));
            let tidied = given
                .map(|(key, value)| format!("{}:{}", json::quote(&key), tidy(value, &schema["properties"][&*key])));
            format!("{{{}}}", Vec::from_iter(tidied).join(","))
        }
        ("array", Some(b'[')) => {
            format!("[{}]", Vec::from_iter(json::items(value).map(|item| tidy(item, &schema["items"]))).join(","))
        }
        _ => value.to_owned(),
    }
}

/// Whether the content of a string is itself JSON of a schema's type.
fn is_of_kind(text: &str, kind: &str) -> bool {
    let fits = match kind {
        "object" => text.starts_with('{'),
        "array" => text.starts_with('['),
        "boolean" => matches!(text, "true" | "false"),
        "integer" | "number" => text.parse::<f64>().is_ok(),
        _ => false,
    };
    fits && json::check_text(text).is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_what_the_schema_describes_is_changed() {
        let inner = json!({"type": "object", "properties": {"n": {"type": "integer"}, "s": {"type": "string"}}});
        let properties = json!({
            "text": {"type": "string"}, "free": {"type": "object"}, "list": {"type": "array", "items": inner},
        });
        let schema = json!({"type": "object", "properties": properties, "required": ["text"]});
        for (given, read) in [
            (r#"{"text": "", "free": "", "list": null}"#, r#"{"text":""}"#),
            (r#"{"text": "[1]"}"#, r#"{"text":"[1]"}"#),
            (
                r#"{"free": "{\"a\":\"\",\"b\":123456789012345678901234}"}"#,
                r#"{"free":{"a":"","b":123456789012345678901234}}"#,
            ),
            (r#"{"list": "[{\"n\": \"5\", \"s\": \"\"}]"}"#, r#"{"list":[{"n":5}]}"#),
            (r#"{"list": "[broken"}"#, r#"{"list":"[broken"}"#),
        ] {
            assert_eq!(super::tidy(given, &schema), read);
        }
    }
}
