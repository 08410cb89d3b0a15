//! A project's memory: `init`, `save`, `switch`, `ask`, `done`, `log`, `setup`, `hook` and `doctor`.

mod asking;
mod consent;
mod continuity;
mod forgetting;
mod history;
mod hooks;
mod meaning;
mod mishaps;
mod more_agents;
mod saving;
mod setup;
mod sharing;
pub mod shop;
mod skipped_hooks;
mod switching;
mod tasks;
mod tools;
mod upgrade;
mod worktrees;

use serde_json::Value;

/// One key of every item of a list.
fn each<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}
