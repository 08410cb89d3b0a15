//! Builds transcripts in the agents' own shapes.

use serde_json::{Value, json};

use crate::support::{Sandbox, with};

/// A Claude Code session in which each line is the child of the one before.
#[derive(Clone)]
pub struct Claude {
    pub lines: Vec<Value>,
    pub parent: Value,
    pub project: String,
}

impl Claude {
    pub fn asked(prompt: &str) -> Self {
        Self::at("/srv/shop").user(prompt)
    }

    pub fn at(project: &str) -> Self {
        Self { lines: Vec::new(), parent: Value::Null, project: project.into() }
    }

    pub fn line(mut self, line: Value) -> Self {
        let uuid = json!(format!("u{}", self.lines.len()));
        let parent = std::mem::replace(&mut self.parent, uuid.clone());
        self.lines
            .push(with(json!({"uuid": uuid, "parentUuid": parent, "sessionId": "s1", "cwd": self.project}), line));
        self
    }

    pub fn user(self, text: &str) -> Self {
        self.line(json!({"type": "user", "message": {"content": text}}))
    }

    pub fn block(self, block: Value) -> Self {
        self.line(json!({"type": "assistant", "message": {"content": [block]}}))
    }

    pub fn says(self, text: &str) -> Self {
        self.block(json!({"type": "text", "text": text}))
    }

    pub fn tool(self, name: &str, input: Value, output: &str, is_error: bool, details: Value) -> Self {
        let id = format!("t{}", self.lines.len());
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error});
        self.block(json!({"type": "tool_use", "id": id, "name": name, "input": input}))
            .line(json!({"type": "user", "message": {"content": [result]}, "toolUseResult": details}))
    }

    pub fn runs(self, command: &str, code: u8, output: &str) -> Self {
        let output = if code == 0 { output.to_owned() } else { format!("Exit code {code}\n{output}") };
        self.tool("Bash", json!({"command": command}), &output, code != 0, json!({}))
    }

    pub fn edits(self, file: &str) -> Self {
        let path = if file.starts_with('/') { file.to_owned() } else { format!("{}/{file}", self.project) };
        self.tool("Edit", json!({"file_path": path}), "Updated.", false, json!({}))
    }
}

pub mod codex {
    use super::*;

    pub fn header(id: &str, more: Value) -> Value {
        json!({"type": "session_meta", "payload": with(json!({"id": id, "cwd": "/srv/shop"}), more)})
    }

    pub fn item(payload: Value) -> Value {
        json!({"type": "response_item", "payload": payload})
    }

    pub fn event(payload: Value) -> Value {
        json!({"type": "event_msg", "payload": payload})
    }

    pub fn message(role: &str, text: &str) -> Value {
        json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})
    }

    /// A prompt and its answer, each recorded twice.
    pub fn turn(prompt: &str, answer: &str) -> Vec<Value> {
        vec![
            event(json!({"type": "task_started"})),
            item(message("user", prompt)),
            event(json!({"type": "user_message", "message": prompt})),
            event(json!({"type": "agent_message", "message": answer})),
            item(message("assistant", answer)),
            event(json!({"type": "task_complete"})),
        ]
    }

    pub fn call(id: &str, name: &str, arguments: Value, output: &str) -> [Value; 2] {
        [
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()}),
            json!({"type": "function_call_output", "call_id": id, "output": output}),
        ]
    }
}

pub fn grok_update(kind: &str, more: Value) -> Value {
    let update = with(json!({"sessionUpdate": kind}), more);
    json!({"timestamp": 1_780_000_000, "method": "session/update", "params": {"sessionId": "g1", "update": update}})
}

pub fn turn(role: &str, text: &str) -> Value {
    json!({"type": "turn", "role": role, "text": text})
}

/// Writes a `codex-export-v1` as the folder `export`, and numbers its lines.
pub fn export(sandbox: &Sandbox, label: &str, lines: &[Value]) {
    let header = json!({"format": "codex-export-v1", "session": {"id": "s1", "label": label}});
    sandbox.write("export/export.json", header.to_string());
    let numbered =
        lines.iter().zip(1..).map(|(line, seq)| with(json!({"id": format!("e{seq}"), "seq": seq}), line.clone()));
    sandbox.write_lines("export/session.jsonl", &Vec::from_iter(numbered));
}
