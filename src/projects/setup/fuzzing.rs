//! Fuzzes the edits of the agents' settings.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item};

use super::hooks::{self, Settings};
use super::mcp;
use super::settings::{Edit, SettingsFile};
use crate::agents::profile::{COMMON_EVENTS, Dialect, McpFormat};
use crate::fuzzing::{Scratch, unless_refused, value_of};
use crate::projects::shell;
use crate::{Control, Result};

const PROGRAM: &str = "/opt/it's here/hotmem";

pub(crate) fn settings(text: &str) {
    assert_eq!(shell::first_word(&shell::quote(text)), (text.to_owned(), ""));
    let edit_server = |format| move |path: &Path, program| mcp::edit(SettingsFile::read(path)?, format, program);
    if without_comments(text).is_some_and(|value| value.is_object()) {
        keeps_the_rest("settings.json", text, edit_hooks, |text| without_our_hooks(without_comments(text).unwrap()));
        let format = McpFormat::Json { dialect: Dialect::Jsonc, key: "mcpServers", entry: r#"{"command": PROGRAM}"# };
        keeps_the_rest("settings.json", text, edit_server(format), |text| {
            without_our_server(without_comments(text).unwrap(), "mcpServers")
        });
    } else if text.contains('=') && text.parse::<DocumentMut>().is_ok() {
        let value = |text: &str| toml_value(text.parse::<DocumentMut>().unwrap().as_item());
        keeps_the_rest("config.toml", text, edit_server(McpFormat::Toml), |text| {
            without_our_server(value(text), "mcp_servers")
        });
    }
}

fn without_comments(text: &str) -> Option<Value> {
    let mut text = text.to_owned();
    json_strip_comments::strip(&mut text).ok()?;
    value_of(&text)
}

/// Installs and uninstalls. Neither changes what `others` sees, and neither has more to do a second time.
fn keeps_the_rest(
    name: &str,
    text: &str,
    edit: impl Fn(&Path, Option<&'static str>) -> Result<Option<Edit>>,
    others: impl Fn(&str) -> Value,
) {
    let scratch = Scratch::new();
    let (path, before) = (scratch.write(name, text), others(text));
    for program in [Some(PROGRAM), None] {
        let Some(Some(change)) = unless_refused(edit(&path, program)) else { continue };
        change.write(&Control::default()).unwrap();
        assert_eq!(others(&fs::read_to_string(&path).unwrap()), before);
        assert!(edit(&path, program).unwrap().is_none());
    }
}

fn edit_hooks(path: &Path, program: Option<&str>) -> Result<Option<Edit>> {
    let mut settings = Settings::read(path, Dialect::Jsonc, &COMMON_EVENTS)?;
    match program {
        Some(program) => settings.install(&hooks::command(Path::new(program), None)),
        None => settings.uninstall(),
    }
    assert!(COMMON_EVENTS.iter().all(|event| settings.installed(event.name).is_some() == program.is_some()));
    Ok(settings.into_edit())
}

fn without_our_hooks(mut settings: Value) -> Value {
    let is_ours = |handler: &Value| handler["command"].as_str().and_then(hooks::program_of).is_some();
    let keeps = |group: &mut Value| match group.get_mut("hooks") {
        Some(Value::Array(handlers)) if !handlers.is_empty() => {
            handlers.retain(|handler| !is_ours(handler));
            !handlers.is_empty()
        }
        _ => true,
    };
    for event in COMMON_EVENTS {
        if let Some(Value::Array(groups)) = settings.pointer_mut(&format!("/hooks/{}", event.name)) {
            groups.retain_mut(keeps);
        }
    }
    if let Some(Value::Object(events)) = settings.get_mut("hooks") {
        events.retain(|_, groups| *groups != json!([]));
    }
    without_if_empty(settings, "hooks")
}

fn without_our_server(mut settings: Value, key: &str) -> Value {
    if let Some(Value::Object(servers)) = settings.get_mut(key) {
        servers.retain(|name, server| name != "hotmem" || !server["command"].to_string().contains("hotmem"));
    }
    without_if_empty(settings, key)
}

fn without_if_empty(mut settings: Value, key: &str) -> Value {
    settings.as_object_mut().unwrap().retain(|name, value| name != key || *value != json!({}));
    settings
}

fn toml_value(item: &Item) -> Value {
    match (item.as_table_like(), item.as_array_of_tables(), item.as_array(), item.as_str()) {
        (Some(table), ..) => table.iter().map(|(key, item)| (key, toml_value(item))).collect(),
        (_, Some(tables), ..) => tables.iter().map(|table| toml_value(&Item::Table(table.clone()))).collect(),
        (_, _, Some(values), _) => values.iter().map(|value| toml_value(&Item::Value(value.clone()))).collect(),
        (.., Some(text)) => text.into(),
        _ => item.as_value().map(|value| value.clone().decorated("", "").to_string()).into(),
    }
}
