//! Cursor: its profile, and the reader of its transcripts. They have no results, so no check has a verdict.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::discovery::walk;
use super::node::{Keep, Node};
use super::profile::{Home, Injected, Layout, Profile};
use super::project_folder::{self, loosely_dashed};
use super::tools::{Action, Call, Calls};
use super::{Adapter, Agent, Ending, Event, Omission, Out, Session, Tool, injected};
use crate::Finding;
use crate::io::folder_of;

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::Cursor,
    title: "Cursor",
    home: Home { variable: "CURSOR_DATA_DIR", below: None, folder: ".cursor" },
    own_folders: &["/.cursor/plans/", "/.cursor/projects/"],
    session_variable: None,
    other_variables: &["CURSOR_AGENT"],
    find,
    find_subagents: |file| walk(&file.with_file_name(SUBAGENTS), 0),
    session_files: &[],
    other_files: &[],
    storage: None,
    layouts: &[Layout {
        recognises,
        read_header: |_, _| true,
        read_path,
        reader: |pass, out| pass.run_with::<Cursor>(out),
    }],
    tools: &[
        (Tool::Shell, "Shell"),
        (Tool::Editor, "Write StrReplace Delete"),
        (Tool::Patch, "ApplyPatch"),
        (Tool::PlanMerge, "TodoWrite"),
        (Tool::Subagent, "Task Subagent"),
    ],
    injected: Injected::NONE,
    hooks: None,
    mcp: None,
    launcher: None,
};

const TRANSCRIPTS: &str = "agent-transcripts";
const SUBAGENTS: &str = "subagents";

fn find(home: &Path, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
    let folders = project_folder::matching(&home.join("projects"), checkouts, loosely_dashed);
    folders.iter().flat_map(|folder| walk(&folder.join(TRANSCRIPTS), 1)).collect()
}

fn recognises(record: &Node<'_>) -> bool {
    matches!(record["role"].text(), "user" | "assistant")
        && record["message"]["content"].exists()
        && !record["type"].exists()
}

fn read_path(session: &mut Session, path: &Path) {
    let name = |folder: &Path| folder.file_name().map(|name| name.to_string_lossy().into_owned());
    session.is_subagent = folder_of(path).ends_with(SUBAGENTS);
    session.started_by = name(folder_of(folder_of(path))).filter(|_| session.is_subagent);
    if let Some(key) = path.ancestors().find(|folder| folder.ends_with(TRANSCRIPTS)).and_then(|it| name(folder_of(it)))
    {
        let key = loosely_dashed(&key);
        session.project = project_folder::recover(path, |folder| loosely_dashed(folder) == key);
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    calls: Calls,
}

impl Adapter for Cursor {
    fn keep(key: &str) -> Keep {
        match key {
            "input" => Keep::Everything,
            "role" | "type" | "status" | "message" | "content" | "text" | "name" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let content = &record["message"]["content"];
        let text = injected::text_of(content, out);
        match record["role"].text() {
            "user" => _ = injected::user_message(&text, false, out),
            "assistant" => {
                let calls = Vec::from_iter(content.items().iter().filter(|block| block["type"].text() == "tool_use"));
                // This word stands where the reasoning was.
                out.reply(text.trim_end().trim_end_matches("[REDACTED]"), calls.is_empty());
                calls.into_iter().for_each(|call| self.call(call, out));
            }
            _ => {
                if record["type"].text() == "turn_ended" && record["status"].text() != "success" {
                    out.emit(Event::Interrupted);
                }
                out.omit(Omission::Bookkeeping);
            }
        }
        Ok(())
    }
}

impl Cursor {
    /// An edit or a plan is taken to have worked.
    fn call(&mut self, call: &Node<'_>, out: &mut Out<'_>) {
        let id = out.place.to_string();
        self.calls.call(&id, call["name"].text(), &call["input"], out);
        match self.calls.open.take(&id) {
            Some(Call { action: Action::Edit(paths), .. }) => {
                paths.iter().for_each(|path| out.emit(Event::Edited(path)))
            }
            Some(Call { action: Action::Command(_), .. }) => {
                out.emit(Event::Ran { run: &id, output: "", ending: Ending::Unrecorded })
            }
            Some(Call { action: Action::Plan(change), .. }) => out.emit(Event::Planned(&change)),
            _ => {}
        }
    }
}
