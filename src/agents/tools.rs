//! What tool calls mean, and which result belongs to which call.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::node::Node;
use super::profile::Profile;
use super::{Agent, Ending, Event, Out, PROFILES, PlanChange, Step, StepState, injected};
use crate::redact::pattern::{among, head, pattern};

/// What a tool is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tool {
    Shell,
    Editor,
    Patch,
    /// Replaces the whole plan.
    Plan,
    /// Merges steps into the plan, unless its `merge` is false.
    PlanMerge,
    PlanStep,
    Ask,
    Propose,
    Poll,
    Subagent,
}

impl Tool {
    /// Every agent's names are tried, since an export does not say whose they are.
    pub(crate) fn named(name: &str) -> Option<Self> {
        PROFILES.iter().find_map(|profile| Self::in_profile(profile, name))
    }

    /// Two agents can mean different things by one name, so an agent's own come first.
    pub(super) fn of(agent: Agent, name: &str) -> Option<Self> {
        agent.profile().and_then(|profile| Self::in_profile(profile, name)).or_else(|| Self::named(name))
    }

    fn in_profile(profile: &Profile, name: &str) -> Option<Self> {
        profile.tools.iter().find(|(_, names)| among(name, names)).map(|(tool, _)| *tool)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) enum Action {
    Command(String),
    Edit(Vec<String>),
    Plan(PlanChange),
    Ask,
    /// A plan that the user is asked to accept.
    Propose(String),
    /// A wait for the process with this handle.
    Poll(String),
    #[default]
    Other,
}

impl Action {
    pub(super) fn of(tool: Option<Tool>, input: &Node<'_>) -> Self {
        let or_text = |keys| if input.text().is_empty() { input.any(keys) } else { input };
        match tool {
            Some(Tool::Shell) => match command_line(or_text(&["command", "cmd"])) {
                patch if patch.contains("apply_patch") && patch.contains(PATCH) => Self::Edit(patched_files(&patch)),
                command => Self::Command(command),
            },
            Some(Tool::Editor) => Self::Edit(Vec::from_iter(
                input.any(&["file_path", "notebook_path", "filePath", "path", "target_file"]).owned(),
            )),
            Some(Tool::Patch) => Self::Edit(patched_files(or_text(&["input", "patch", "patchText"]).text())),
            Some(Tool::Plan | Tool::PlanMerge) if input.any(&["todos", "plan"]).exists() => {
                let list = input.any(&["todos", "plan"]);
                let steps =
                    list.items().iter().map(listed_step).chain(list.text().lines().filter_map(ticked_step)).collect();
                let replaces = tool == Some(Tool::Plan) || matches!(input["merge"], Node::Bool(false));
                Self::Plan(PlanChange { replaces, steps })
            }
            Some(Tool::PlanStep) => Self::Plan(PlanChange { replaces: false, steps: vec![step(input)] }),
            Some(Tool::Ask) => Self::Ask,
            Some(Tool::Propose) => Self::Propose(input["plan"].text().to_owned()),
            Some(Tool::Poll) => {
                Self::Poll(input.any(&["session_id", "cell_id", "task_id", "bash_id", "shellId", "sessionId"]).id())
            }
            _ => Self::Other,
        }
    }
}

fn step(item: &Node<'_>) -> Step {
    Step {
        id: item.any(&["id", "taskId"]).id(),
        text: item.any(&["content", "step", "subject"]).text().to_owned(),
        state: StepState::named(item["status"].text()),
    }
}

/// A step of a whole list. Elsewhere a `description` only adds to a step's text.
fn listed_step(item: &Node<'_>) -> Step {
    let step = step(item);
    if step.text.is_empty() { Step { text: item["description"].text().to_owned(), ..step } } else { step }
}

/// A line of a Markdown checklist.
fn ticked_step(line: &str) -> Option<Step> {
    let (tick, text) = line.trim_start().strip_prefix(['-', '*'])?.trim_start().strip_prefix('[')?.split_once(']')?;
    let state = if tick.eq_ignore_ascii_case("x") { StepState::Done } else { StepState::Pending };
    Some(Step { id: String::new(), text: text.trim().to_owned(), state: Some(state) })
}

/// A command as one line, without the shell that an argument list starts it in.
pub(super) fn command_line(command: &Node<'_>) -> String {
    match command.items() {
        [] => command.text().to_owned(),
        [_, .., flag, script] if among(flag.text(), "-c -lc -ic -Command /c") => script.text().to_owned(),
        words => Vec::from_iter(words.iter().map(Node::text)).join(" "),
    }
}

pub(super) const PATCH: &str = "*** Begin Patch";

/// The commands that follow the here-document of a patch.
fn after_patch(command: &str) -> Option<&str> {
    let (_terminator, rest) = command.rsplit_once("*** End Patch")?.1.trim_start().split_once('\n')?;
    Some(rest.trim()).filter(|rest| !rest.is_empty())
}

pub(super) fn patched_files(patch: &str) -> Vec<String> {
    let markers = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let paths = patch.lines().filter_map(|line| markers.iter().find_map(|marker| line.strip_prefix(marker)));
    paths.map(|path| path.trim().to_owned()).collect()
}

/// The latest values under their keys. The oldest are dropped, so that calls without a result do not pile up.
#[derive(Serialize, Deserialize)]
pub(super) struct Recent<T>(VecDeque<(String, T)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Recent<T> {
    pub(super) fn put(&mut self, key: &str, value: T) {
        self.0.push_front((key.to_owned(), value));
        self.0.truncate(256);
    }

    pub(super) fn get(&mut self, key: &str) -> Option<&mut T> {
        self.0.iter_mut().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    pub(super) fn take(&mut self, key: &str) -> Option<T> {
        self.take_if(|known, _| known == key).map(|(_, value)| value)
    }

    pub(super) fn take_if(&mut self, wanted: impl Fn(&str, &T) -> bool) -> Option<(String, T)> {
        self.0.remove(self.0.iter().position(|(key, value)| wanted(key, value))?)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) tool: String,
    pub(super) action: Action,
}

/// The calls that have no result yet.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calls {
    pub(super) open: Recent<Call>,
    /// The run behind the handle of each process that is still going.
    pub(super) running: Recent<String>,
    text: String,
}

impl Calls {
    pub(super) fn call(&mut self, id: &str, tool: &str, input: &Node<'_>, out: &mut Out<'_>) {
        let kind = Tool::of(out.transcript.agent, tool);
        let mut action = Action::of(kind, input);
        self.text.clear();
        match &mut action {
            Action::Command(command) => {
                self.text.push_str(command);
                out.emit(Event::Started { run: id, command });
            }
            Action::Edit(_) if kind == Some(Tool::Shell) => {
                input.describe(&mut self.text);
                if let Some(command) = after_patch(&command_line(input.any(&["command", "cmd"]))) {
                    out.emit(Event::Started { run: id, command });
                }
            }
            _ => input.describe(&mut self.text),
        }
        out.emit(Event::Call { tool, text: &self.text });
        match &mut action {
            Action::Ask => {
                let question = input["questions"].items().first().unwrap_or(input)["question"].text();
                out.emit(Event::Asked(question));
            }
            Action::Propose(plan) => {
                out.emit(Event::Proposed(plan));
                out.emit(Event::Asked("Is the proposed plan accepted?"));
            }
            Action::Edit(paths) if !input["workdir"].text().is_empty() => {
                for path in paths.iter_mut().filter(|path| !path.starts_with('/') && !path.contains(':')) {
                    *path = format!("{}/{path}", input["workdir"].text());
                }
            }
            _ => {}
        }
        self.open.put(id, Call { tool: tool.to_owned(), action });
    }

    pub(super) fn action(&mut self, id: &str) -> Option<&Action> {
        self.open.get(id).map(|call| &call.action)
    }

    pub(super) fn is_command(&mut self, id: &str) -> bool {
        matches!(self.action(id), Some(Action::Command(_)))
    }

    /// How a call ended that the client reports as an error. Without an exit status, a command has no verdict.
    pub(super) fn failure(&mut self, id: &str) -> Ending {
        if self.is_command(id) { Ending::Cancelled } else { Ending::Failed }
    }

    fn ran(&mut self, run: &str, output: &str, ending: Ending, handle: &str, out: &mut Out<'_>) {
        out.emit(Event::Ran { run, output, ending });
        if ending == Ending::Running {
            self.running.put(handle, run.to_owned());
        }
    }

    /// `handle` names the process if it is still running.
    pub(super) fn result(&mut self, id: &str, text: &str, ending: Ending, handle: &str, out: &mut Out<'_>) {
        let Call { tool, action } = self.open.take(id).unwrap_or_default();
        // The client's header is removed, so that it is not mistaken for the command's output.
        let header = pattern!(
            r"\A(?:(?:Chunk ID|Wall time|Process |Original token|Total output|Exit code|exit:).*(?:\r?\n|\z))+(?:Output:\n?)?"
        );
        let text = &text[header.find(head(text, 600)).map_or(0, |header| header.end())..];
        let text = &*if text.contains("<system-reminder>") { injected::strip(text) } else { text.into() };
        let text = &*injected::without_brief(text, out);
        match action {
            Action::Command(_) => self.ran(id, text, ending, handle, out),
            Action::Poll(handle) => {
                if let Some(run) =
                    self.running.get(&handle).filter(|_| !matches!(ending, Ending::Failed | Ending::Cancelled))
                {
                    out.emit(Event::Ran { run, output: text, ending });
                }
            }
            Action::Edit(paths) => {
                // In a shell, the status may be that of a command after the patch.
                let is_applied = ending.is_success() || text.starts_with("Success. Updated");
                for path in &paths {
                    out.emit(if is_applied { Event::Edited(path) } else { Event::EditFailed(path) });
                }
                if Tool::named(&tool) == Some(Tool::Shell) {
                    self.ran(id, text, ending, handle, out);
                }
            }
            _ if !ending.is_success() => {}
            Action::Plan(change) => out.emit(Event::Planned(&change)),
            // The answers are quoted inside the client's advice to the agent.
            Action::Ask if text.contains("\"=\"") || text.contains("\"answers\"") => {
                let quoted = text.find('"').zip(text.rfind('"')).map_or(text, |(start, end)| &text[start..=end]);
                out.emit(Event::Answered(quoted));
            }
            Action::Propose(plan) => {
                let title = plan.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
                out.emit(Event::Answered(&format!("Accepted the plan {}", title.trim_start_matches(['#', ' ']))));
            }
            Action::Ask | Action::Other => {}
        }
        out.emit(Event::Result { tool: &tool, text, ending });
    }
}

/// The whole number that follows `marker` near the start of a text.
pub(super) fn number_after(text: &str, marker: &str) -> Option<i64> {
    let rest = head(text, 2000).split_once(marker)?.1.trim_start();
    rest[..rest.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(rest.len())].parse().ok()
}
