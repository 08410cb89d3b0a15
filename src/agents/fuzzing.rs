//! Fuzzes the readers of transcripts.

use super::codex::script::Script;
use super::node::{self, Node};
use super::{injected, tools};
use crate::Control;
use crate::format::json;
use crate::fuzzing::{Scratch, files_of, unless_refused, value_of};
use crate::handoffs::{HandoffMode, PrepareOptions, inspect_handoff, prepare_handoff};
use crate::sealing::Trust;

/// Whatever is prepared must pass the verifier.
pub(crate) fn transcript(input: &[u8]) {
    let (scratch, control) = (Scratch::new(), &Control::default());
    let Some(source) = scratch.source(&files_of(input)) else { return };
    let mut options = PrepareOptions::new("yes");
    options.mode = if input.len().is_multiple_of(2) { HandoffMode::Resume } else { HandoffMode::Archive };
    // Without this, the transcript would choose a folder to look into.
    options.project = Some(scratch.path(""));
    if let Some(report) = unless_refused(prepare_handoff(source, scratch.path("out"), &options, control)) {
        let read = inspect_handoff(scratch.path("out"), None, &Trust::default(), control).unwrap();
        assert_eq!(read.contract.map(|contract| contract.status), Some(report.status));
    }
}

pub(crate) fn text(text: &str) {
    Script::read(text);
    injected::typed(&injected::strip(text));
    tools::patched_files(text);
    if !text.contains(tools::PATCH) {
        // A JSON string is a JavaScript string.
        assert_eq!(Script::read(&format!("run({{cmd: {}}})", json::quote(text))).commands, [text]);
    }
    let line = node::parse_line(text.as_bytes(), node::everything);
    if let Some(serde_json::Value::Object(members)) = value_of(text) {
        assert!(!line.is_torn && line.records.len() == 1);
        assert!(members.iter().all(|(key, value)| line.records[0][key].text() == value.as_str().unwrap_or_default()));
    }
    tools::command_line(&Node::parse(text));
}
