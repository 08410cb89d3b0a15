//! Our MCP server in an agent's settings.

use std::path::Path;

use toml_edit::{DocumentMut, Item, Table, value};

use super::settings::Step::Key;
use super::settings::{Edit, SettingsFile};
use crate::Result;
use crate::format::json;

const NAME: &str = "hotmem";

/// Registers `program`, or with `None` removes our entry. An entry that is there keeps its arguments.
pub(crate) fn edit(path: &Path, program: Option<&str>) -> Result<Option<Edit>> {
    let file = SettingsFile::read(path)?;
    if program.is_none() && !file.text().is_some_and(|text| text.contains(NAME)) {
        return Ok(None);
    }
    let is_toml = path.extension().is_some_and(|ending| ending == "toml");
    let after = if is_toml { in_toml(&file, program) } else { in_json(&file, program) }?;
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

fn in_json(file: &SettingsFile, program: Option<&str>) -> Result<String> {
    let path = [Key("mcpServers"), Key(NAME), Key("command")];
    let mut document = file.json(&[(&path[..1], '{')], "whose mcpServers is an object")?;
    let command = document.get(&path).and_then(json::string).map(String::from);
    match (program, document.get(&path[..2])) {
        (Some(program), None) => {
            if document.get(&path[..1]).is_none() {
                document.append(&[], Some("mcpServers"), "{}");
            }
            let entry = format!(r#"{{"type": "stdio", "command": {}, "args": ["mcp"]}}"#, json::quote(program));
            document.append(&path[..1], Some(NAME), &entry);
        }
        (Some(_), Some(_)) if !is_ours(command.as_deref()) => return Err(taken(file)),
        (Some(program), Some(_)) if command.as_deref() != Some(program) => {
            document.replace(&path, &json::quote(program))
        }
        (None, Some(_)) if is_ours(command.as_deref()) => {
            document.remove(&path[..if document.len(&path[..1]) == 1 { 1 } else { 2 }]);
        }
        _ => {}
    }
    Ok(document.0)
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
