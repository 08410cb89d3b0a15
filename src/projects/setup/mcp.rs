//! Our MCP server in an agent's settings.

use std::path::Path;

use toml_edit::{DocumentMut, Item, Table, value};

use super::document::Step::{Index, Key};
use super::settings::{Edit, SettingsFile};
use crate::Result;
use crate::agents::profile::{Dialect, McpFormat};
use crate::format::json;

const NAME: &str = "hotmem";

/// Registers `program`, or with `None` removes our entry. An entry that is there keeps its arguments.
pub(super) fn edit(file: SettingsFile, format: McpFormat, program: Option<&str>) -> Result<Option<Edit>> {
    if program.is_none() && !file.text().is_some_and(|text| text.contains(NAME)) {
        return Ok(None);
    }
    let after = match format {
        McpFormat::Toml => in_toml(&file, program)?,
        McpFormat::Json { dialect, key, entry } => in_json(&file, dialect, key, entry, program)?,
    };
    Ok(file.edit(after))
}

/// Whether to edit an entry of our name that runs `command`. One that a person has made their own stays.
fn is_ours(command: Option<&str>) -> bool {
    let name = command.and_then(|command| Path::new(command).file_name());
    name.is_some_and(|name| name.to_string_lossy().starts_with(NAME))
}

fn taken(file: &SettingsFile) -> crate::Error {
    file.invalid(format!("it has an MCP server named {NAME} that runs another program; rename or remove it"))
}

fn in_json(file: &SettingsFile, dialect: Dialect, key: &str, entry: &str, program: Option<&str>) -> Result<String> {
    let mut path = vec![Key(key), Key(NAME), Key("command")];
    let mut document = file.json(dialect, &[(&path[..1], '{')], &format!("whose {key} is an object"))?;
    // A command may be a list that starts with the program.
    if document.get(&path).is_some_and(|command| command.starts_with('[')) {
        path.push(Index(0));
    }
    let command = document.get(&path).and_then(json::string).map(String::from);
    match (program, document.get(&path[..2])) {
        (Some(program), None) => {
            if document.get(&path[..1]).is_none() {
                document.append(&[], Some(key), "{}");
            }
            document.append(&path[..1], Some(NAME), &entry.replace("PROGRAM", &json::quote(program)));
        }
        (Some(_), Some(_)) if !is_ours(command.as_deref()) => return Err(taken(file)),
        (Some(program), Some(_)) if command.as_deref() != Some(program) => {
            document.replace(&path, &json::quote(program))
        }
        (None, Some(_)) if is_ours(command.as_deref()) => {
            document.remove(&path[..if document.holds_only_one(&path[..1]) { 1 } else { 2 }]);
        }
        _ => {}
    }
    Ok(document.into_text())
}

fn in_toml(file: &SettingsFile, program: Option<&str>) -> Result<String> {
    let before = file.text().unwrap_or_default();
    let mut document: DocumentMut =
        before.parse().map_err(|error: toml_edit::TomlError| file.invalid(format!("not TOML: {}", error.message())))?;
    let mut unnamed = Table::new();
    unnamed.set_implicit(true);
    let servers = document.entry("mcp_servers").or_insert(Item::Table(unnamed)).as_table_like_mut();
    let servers = servers.ok_or_else(|| file.invalid("its mcp_servers is not a table"))?;
    let command = servers.get(NAME).map(|entry| entry.get("command").and_then(Item::as_str));
    match (program, command) {
        (Some(program), None) => {
            let mut entry = Table::new();
            (entry["command"], entry["args"]) = (value(program), value(toml_edit::Array::from_iter(["mcp"])));
            servers.insert(NAME, Item::Table(entry));
        }
        (Some(_), Some(command)) if !is_ours(command) => return Err(taken(file)),
        (Some(program), Some(command)) if command != Some(program) => {
            document["mcp_servers"][NAME]["command"] = value(program)
        }
        (None, Some(command)) if is_ours(command) => drop(servers.remove(NAME)),
        _ => return Ok(before.to_owned()),
    }
    // The editor ends every line with LF. In a file with both endings, a bare LF may be part of a string.
    let (after, line_count) = (document.to_string(), before.matches('\n').count());
    let is_all_crlf = line_count > 0 && before.matches("\r\n").count() == line_count;
    Ok(if is_all_crlf { after.replace("\r\n", "\n").replace('\n', "\r\n") } else { after })
}
