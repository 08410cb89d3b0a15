//! Codex's tool calls, and the several ways in which its versions record how they ended.

use serde::{Deserialize, Serialize};

use super::script::Script;
use crate::agents::node::Node;
use crate::agents::tools::{Action, Call, Calls, Recent, command_line, number_after};
use crate::agents::{Ending, Event, Out, injected};
use crate::redact::pattern::{group, head, pattern, tail};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct RolloutCalls {
    calls: Calls,
    /// Scripts, under their call's id or, while they go on, their cell's.
    scripts: Recent<(Script, Vec<String>)>,
    /// The commands, by run, of which the client has not reported the end.
    unsettled: Recent<String>,
    /// Whether the client reports each patch itself, so that patches need not be inferred from scripts.
    reports_patches: bool,
}

impl RolloutCalls {
    pub(super) fn call(&mut self, item: &Node<'_>, out: &mut Out<'_>) {
        let id = item.any(&["call_id", "id"]).text();
        let tool = if item["action"].exists() { "local_shell" } else { item["name"].text() };
        let decoded = Node::parse(item["arguments"].text());
        let input = if decoded.exists() { &decoded } else { item.any(&["input", "action", "arguments"]) };
        self.calls.call(id, tool, input, out);
        if let Some(Call { action: Action::Command(command), .. }) = self.calls.open.get(id) {
            self.unsettled.put(id, command.clone());
        } else if tool == "exec" {
            let script = Script::read(input.text());
            let runs = Vec::from_iter((0..script.commands.len()).map(|index| format!("{id}#{index}")));
            for (run, command) in runs.iter().zip(&script.commands) {
                out.emit(Event::Started { run, command });
                self.unsettled.put(run, command.clone());
            }
            self.scripts.put(id, (script, runs));
        }
    }

    pub(super) fn output(&mut self, item: &Node<'_>, out: &mut Out<'_>) {
        let (id, output) = (item["call_id"].text(), &item["output"]);
        let text = injected::text_of(if output["content"].exists() { &output["content"] } else { output }, out);
        let call = self.calls.open.get(id);
        let script = match call.as_deref() {
            Some(Call { tool, action: Action::Poll(cell) }) if tool == "wait" => self.scripts.take(cell),
            _ => self.scripts.take(id),
        };
        let is_patch = matches!(call.as_deref(), Some(Call { action: Action::Edit(_), .. }));
        if let Some((script, runs)) = script {
            if let Some(call) = call {
                call.action = Action::Other;
            }
            let ending = self.script_output(script, runs, &text, output.items(), out);
            return self.calls.result(id, &text, ending, "", out);
        }
        let wrapped = if text.starts_with("{\"") { Node::parse(&text) } else { Node::Null };
        let (text, (mut ending, handle)) = match wrapped["metadata"]["exit_code"].integer() {
            Some(code) => (wrapped["output"].text(), (Ending::Exit(code), String::new())),
            None => (&*text, read_header(&text)),
        };
        if is_patch && ending == Ending::Returned && !text.contains("Success") {
            ending = Ending::Failed;
        }
        self.calls.result(id, text, ending, &handle, out);
    }

    fn script_output(
        &mut self,
        script: Script,
        mut runs: Vec<String>,
        text: &str,
        parts: &[Node<'_>],
        out: &mut Out<'_>,
    ) -> Ending {
        if text.starts_with("Script running") {
            runs.iter().for_each(|run| out.emit(Event::Ran { run, output: text, ending: Ending::Running }));
            let cell = number_after(text, "cell ID").unwrap_or_default();
            self.scripts.put(&cell.to_string(), (script, runs));
            return Ending::Running;
        }
        let has_ended = !text.starts_with("Script failed") && read_header(text).0 != Ending::Cancelled;
        if has_ended && !self.reports_patches {
            script.patched.iter().for_each(|path| out.emit(Event::Edited(path)));
        }
        if has_ended && let Some(plan) = &script.plan {
            out.emit(Event::Planned(plan));
        }
        runs.extend(script.polls.iter().filter_map(|handle| self.calls.running.get(handle).cloned()));
        // The first part is the script's own header. One part for each run is in the order of the runs.
        let parts = parts.get(1..).filter(|parts| parts.len() == runs.len());
        let body = text.split_once("Output:\n").map_or(text, |(_, body)| body.trim_start());
        for (index, run) in runs.iter().enumerate() {
            if self.unsettled.get(run).is_none() {
                continue;
            }
            let printed = parts.map_or(body, |parts| parts[index]["text"].text());
            let result = if printed.starts_with('{') { Node::parse(printed) } else { Node::Null };
            let is_own = parts.is_some() || runs.len() == 1;
            let printed_value = |regex| group(regex, tail(printed, 80)).filter(|_| is_own && !result.exists());
            let code =
                printed_value(pattern!(r"(?i)\bexit(?:[_ ]?code)?[=: ]+(\d+)\s*\z")).and_then(|n| n.parse().ok());
            let handle = printed_value(pattern!(r"(?i)\bsession(?:[_ ]?id)?[=: ]+(\d+)\s*\z"));
            let handle = handle.map_or_else(|| result["session_id"].id(), str::to_owned);
            let (ending, handle) = match result["exit_code"].integer().or(code) {
                Some(code) => (Ending::Exit(code), handle),
                None if !handle.is_empty() => (Ending::Running, handle),
                None if !has_ended => (Ending::Cancelled, handle),
                None if is_own => read_header(printed),
                None => (Ending::Returned, handle),
            };
            if ending == Ending::Running {
                self.calls.running.put(&handle, run.clone());
            }
            let output = if result["output"].exists() { result["output"].text() } else { printed };
            out.emit(Event::Ran { run, output, ending });
        }
        if has_ended { Ending::Returned } else { Ending::Failed }
    }

    /// The client's own record of a command's end.
    pub(super) fn command_ended(&mut self, item: &Node<'_>, out: &mut Out<'_>) {
        let (id, command) = (item.any(&["call_id", "id"]).text(), command_line(&item["command"]));
        let known = self.unsettled.take_if(|run, _| run == id);
        let run = match known.or_else(|| self.unsettled.take_if(|_, known| *known == command)) {
            Some((run, _)) => run,
            None => {
                out.emit(Event::Started { run: id, command: &command });
                id.to_owned()
            }
        };
        let ending = match (item["status"].text(), item["exit_code"].integer()) {
            ("declined", _) => Ending::Cancelled,
            (_, Some(code)) => Ending::Exit(code),
            ("failed", None) => Ending::Failed,
            ("in_progress", None) => Ending::Running,
            _ => Ending::Returned,
        };
        // The result of an open call is about to bring the same text.
        let output = if self.calls.open.get(&run).is_some() {
            Node::Null
        } else {
            Node::parse(item["aggregated_output"].text())
        };
        out.emit(Event::Ran { run: &run, output: output.text(), ending });
    }

    /// The client's own record of a patch.
    pub(super) fn patch_ended(&mut self, item: &Node<'_>, out: &mut Out<'_>) {
        self.reports_patches = true;
        if let Some(call) = self.calls.open.get(item.any(&["call_id", "id"]).text())
            && matches!(call.action, Action::Edit(_))
        {
            call.action = Action::Other;
        }
        let is_applied = item["success"].is_true() || item["status"].text() == "completed";
        let changes = &item["changes"];
        let keyed = changes.members().iter().flat_map(|(path, change)| [path, change["move_path"].text()]);
        let paths = keyed.chain(changes.items().iter().map(|change| change["path"].text()));
        for path in paths.filter(|path| !path.is_empty()) {
            out.emit(if is_applied { Event::Edited(path) } else { Event::EditFailed(path) });
        }
    }
}

/// How a command ended, and its handle if it has not. The body can quote the same words.
fn read_header(text: &str) -> (Ending, String) {
    let start = head(text, 600);
    let header = start.split_once("Output:").map_or(start.lines().next().unwrap_or_default(), |(header, _)| header);
    if let Some(code) = number_after(header, "exited with code").or_else(|| number_after(header, "Exit code:")) {
        return (Ending::Exit(code), String::new());
    }
    if let Some(handle) = number_after(header, "running with session ID") {
        return (Ending::Running, handle.to_string());
    }
    let was_stopped = header.contains("aborted") || header.contains("rejected");
    let never_ran =
        header.starts_with("failed") || header.contains("_command failed") || header.contains("_stdin failed");
    let ending = if was_stopped {
        Ending::Cancelled
    } else if never_ran {
        Ending::Failed
    } else {
        Ending::Returned
    };
    (ending, String::new())
}
