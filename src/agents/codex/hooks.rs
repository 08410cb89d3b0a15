//! Whether Codex runs the hooks in a user's `hooks.json`. Where it does not, `codex exec` says nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item};

use super::{CONFIG, PROFILE};
use crate::agents::hook_settings::{Checkout, InstalledHook, Obstacle, read};
use crate::io::{Digest, files, folder_of};
use crate::{limits, platform};

/// Codex refuses the whole file for a bad hook under one of these events, and ignores other events.
const EVENTS: &str = "SessionStart SessionEnd UserPromptSubmit PreToolUse PostToolUse PermissionRequest \
    PreCompact PostCompact SubagentStart SubagentStop Stop Interrupt";

const REVIEW: &str = "Start codex, and trust the hooks when it asks.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HooksFile {
    hooks: BTreeMap<String, Value>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    #[serde(default)]
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Handler {
    Command(CommandHook),
    McpTool {},
    Prompt {},
    Agent {},
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommandHook {
    command: String,
    timeout: Option<u64>,
    #[serde(default, rename = "async")]
    is_async: bool,
    status_message: Option<String>,
    additional_context_limit: Option<u64>,
}

struct Config {
    path: PathBuf,
    document: DocumentMut,
}

impl Config {
    fn read(path: PathBuf) -> Result<Self, Obstacle> {
        match read(&path).unwrap_or_default().parse::<DocumentMut>() {
            Ok(document) => Ok(Self { path, document }),
            Err(error) => Err(unreadable(&path, error.message())),
        }
    }

    fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |table, key| table.get(key))
    }
}

fn unreadable(file: &Path, why: impl std::fmt::Display) -> Obstacle {
    Obstacle::new(format!("it cannot read {}: {why}", file.display()), "Correct that file.")
}

pub(super) fn check(file: &Path, installed: &[InstalledHook], folder: &Path) -> Result<(), Obstacle> {
    let user = Config::read(file.with_file_name(CONFIG))?;
    check_feature(&user, folder)?;
    let (events, file_name) = (read_events(file)?, name_in_config(file));
    for InstalledHook { event, group, handler, .. } in installed {
        let key = format!("{}:{}:{group}:{handler}", file_name.display(), snake_case(event));
        let state = |name| user.get(&["hooks", "state", &key, name]);
        if state("enabled").and_then(Item::as_bool) == Some(false) {
            let why = format!("its {event} hook is turned off in {}", user.path.display());
            return Err(Obstacle::new(why, format!("Remove enabled = false under [hooks.state.{key:?}].")));
        }
        let Some(trusted) = state("trusted_hash").and_then(Item::as_str) else {
            return Err(Obstacle::new("it skips its hooks until they are trusted", REVIEW));
        };
        let group = events.get(event).and_then(|groups| groups.get(*group));
        if group.and_then(|group| trust_hash(event, group, *handler)).as_deref() != Some(trusted) {
            return Err(Obstacle::new(
                format!("it skips its {event} hook, which changed after it was trusted"),
                REVIEW,
            ));
        }
    }
    Ok(())
}

/// The innermost folder of a trusted project that sets the feature decides, and else the user's own file.
fn check_feature(user: &Config, folder: &Path) -> Result<(), Obstacle> {
    let (checkout, mut project) = (Checkout::around(folder), Vec::new());
    let trust = |folder: &Path| user.get(&["projects", folder.to_str()?, "trust_level"])?.as_str();
    for folder in folder.ancestors().take_while(|folder| folder.starts_with(checkout.root)) {
        if [folder, checkout.root, &checkout.main].into_iter().find_map(trust) == Some("trusted") {
            project.push(Config::read(folder.join(".codex").join(CONFIG))?);
        }
    }
    // The second is the feature's earlier name.
    let setting = ["hooks", "codex_hooks"].into_iter().find_map(|name| {
        project
            .iter()
            .chain([user])
            .find_map(|config| Some((config, name, config.get(&["features", name])?.as_bool()?)))
    });
    match setting {
        Some((config, name, false)) => Err(Obstacle::new(
            format!("{} turns all hooks off", config.path.display()),
            format!("Remove {name} = false under [features] in that file."),
        )),
        _ => Ok(()),
    }
}

/// The groups of each event. This is as strict as Codex, which takes no byte-order mark.
fn read_events(file: &Path) -> Result<BTreeMap<&'static str, Vec<Group>>, Obstacle> {
    let bytes = files::read_start(file, limits::MANIFEST_BYTES as u64).map_err(|error| unreadable(file, error))?;
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(unreadable(file, "it must be UTF-8, without a byte-order mark"));
    }
    let mut all = serde_json::from_slice::<HooksFile>(&bytes).map_err(|error| unreadable(file, error))?.hooks;
    let mut events = BTreeMap::new();
    for (event, groups) in EVENTS.split_whitespace().filter_map(|event| Some((event, all.remove(event)?))) {
        let groups = serde_json::from_value(groups);
        events.insert(event, groups.map_err(|error| unreadable(file, format!("under {event}: {error}")))?);
    }
    Ok(events)
}

/// Codex follows the links in a home that its variable names, and not those in the default one.
fn name_in_config(file: &Path) -> PathBuf {
    let home = folder_of(file);
    let is_given = std::env::var_os(PROFILE.home.variable).is_some_and(|given| Path::new(&given) == home);
    match (platform::real_path(home), file.file_name()) {
        (Ok(real), Some(name)) if is_given => real.join(name),
        _ => file.components().collect(),
    }
}

fn snake_case(event: &str) -> String {
    let mut name = String::new();
    for letter in event.chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

/// What Codex notes when a user trusts a hook: the SHA-256 of the values that take effect, as compact
/// JSON with sorted keys. It is right for the events that hotmem uses.
fn trust_hash(event: &str, group: &Group, handler: usize) -> Option<String> {
    const DEFAULT_CONTEXT_LIMIT: u64 = 2500;
    let Handler::Command(hook) = group.hooks.get(handler)? else { return None };
    let timeout = match event {
        "SessionEnd" => hook.timeout.unwrap_or(1).clamp(1, 3),
        _ => hook.timeout.unwrap_or(600).max(1),
    };
    let limit =
        hook.additional_context_limit.filter(|&limit| event == "SessionStart" && limit != DEFAULT_CONTEXT_LIMIT);
    let hook = present([
        ("additionalContextLimit", json!(limit)),
        ("async", json!(hook.is_async)),
        ("command", json!(hook.command)),
        ("statusMessage", json!(hook.status_message)),
        ("timeout", json!(timeout)),
        ("type", json!("command")),
    ]);
    let matcher = group.matcher.as_ref().filter(|_| event != "Stop");
    let whole =
        present([("event_name", json!(snake_case(event))), ("hooks", json!([hook])), ("matcher", json!(matcher))]);
    Some(format!("sha256:{}", Digest::of(whole.to_string())))
}

/// An object of the members that have a value.
fn present<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::from_iter(members.into_iter().filter(|(_, value)| !value.is_null()))
}
