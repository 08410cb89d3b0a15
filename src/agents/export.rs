//! `codex-export-v1`, the documented format. Unlike an agent's own file, it can be invalid.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::node::{self, Keep, Node};
use super::tools::{Action, Recent};
use super::{Adapter, Agent, Ending, Event, Memory, Note, Omission, Out, Session, Tool, Transcript};
use crate::format::syntax;
use crate::io::{files, folder_of};
use crate::{Error, Finding, Reason, Result, limits};

const FORMAT: &str = "codex-export-v1";
pub(super) const HEADER: &str = "export.json";
const LINES: &str = "session.jsonl";

/// The header of the export that `file` is part of, if it is part of one.
pub(super) fn header_of(file: &Path) -> Option<PathBuf> {
    let header = folder_of(file).join(HEADER);
    (file.ends_with(HEADER) || file.ends_with(LINES) && header.is_file()).then_some(header)
}

pub(super) fn open(header: &Path) -> Result<Transcript> {
    let text = files::read_named_text(header, limits::MANIFEST_BYTES, Reason::InvalidSource)?;
    let export = Node::parse(&text);
    let about = &export["session"];
    let path = folder_of(header).join(LINES);
    let refuse = |why: &str| Err(Error::refuse(Reason::InvalidSource, header, why));
    if !export.exists() {
        return refuse(&syntax::check(&text).err().unwrap_or("it is not a JSON object".into()));
    } else if export["format"].text() != FORMAT {
        return refuse(&format!("its format is not {FORMAT}"));
    } else if about["id"].id().trim().is_empty() {
        return refuse("session.id is missing");
    } else if !path.is_file() {
        return refuse("there is no session.jsonl beside it");
    }
    let session = Session {
        id: about["id"].id(),
        label: about["label"].owned(),
        client_version: about["codex_version"].owned(),
        started_at: about["started_at"].owned(),
        ended_at: about["ended_at"].owned(),
        ..Session::default()
    };
    Ok(Transcript {
        path,
        agent: Agent::CodexExport,
        session,
        reader: |pass, out| pass.run_with::<Export>(out),
        records: None,
        parent: None,
    })
}

#[derive(Default, Serialize, Deserialize)]
struct Export {
    ids: HashSet<u64>,
    seq: i64,
    /// Calls by tool. The format joins a result to its call by nothing else.
    open: Recent<(String, Action)>,
    last_tool: String,
}

fn invalid(message: impl Into<String>) -> Box<Finding> {
    Box::new(Finding::new(Reason::InvalidSource, message))
}

impl Adapter for Export {
    fn keep(key: &str) -> Keep {
        node::everything(key)
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let needed = |key: &str| match record[key].text() {
            text if text.trim().is_empty() => Err(invalid(format!("{key} must be a string that is not blank"))),
            text => Ok(text),
        };
        let (id, kind) = (needed("id")?, needed("type")?);
        if !self.ids.insert(xxh3_64(id.as_bytes())) {
            return Err(invalid("the id is already used on an earlier line"));
        }
        let seq = record["seq"].integer().filter(|&seq| seq > self.seq && seq < 1 << 53);
        self.seq = seq.ok_or_else(|| invalid(format!("seq must be an integer above {}", self.seq)))?;
        out.place.given = Some((id.to_owned(), self.seq.unsigned_abs()));
        record["timestamp"].text().clone_into(&mut out.place.time);
        match kind {
            "turn" => match (needed("role")?.trim().to_lowercase().as_str(), needed("text")?) {
                ("user" | "human", text) => out.emit(Event::Prompt { text, mid_turn: false }),
                ("system" | "developer", _) => out.omit(Omission::Instructions),
                (_, text) => out.emit(Event::Reply { text, closes: true }),
            },
            "decision" => out.emit(Event::Note(Note::Decision, needed("text")?)),
            "commitment" => out.emit(Event::Note(Note::Commitment, needed("text")?)),
            "unresolved_question" => out.emit(Event::Note(Note::Question, needed("text")?)),
            "next_action" => out.emit(Event::Note(Note::NextAction, needed("text")?)),
            "file_reference" => out.emit(Event::File { path: needed("path")?, note: record["note"].text() }),
            "tool_call" => {
                let (tool, text) = (needed("tool")?, needed("args_summary")?);
                let action = Action::of(Tool::named(tool), &record["args_summary"]);
                if let Action::Command(command) = &action {
                    out.emit(Event::Started { run: id, command });
                }
                out.emit(Event::Call { tool, text });
                self.open.put(tool, (id.to_owned(), action));
                tool.clone_into(&mut self.last_tool);
            }
            "tool_result" => self.result(record, needed("result_summary")?, out),
            "memory_item" => {
                let importance = match &record["importance"] {
                    Node::Null => Some(0.5),
                    Node::Number(number) => Some(*number),
                    other => other.text().trim().parse().ok().filter(|number: &f64| number.is_finite()),
                };
                let tags = record["tags"].items().iter().map(Node::id).chain(record["tags"].owned());
                out.emit(Event::Memory(&Memory {
                    identifier: needed("identifier")?.to_owned(),
                    fact: needed("fact")?.to_owned(),
                    importance: importance.ok_or_else(|| invalid("importance must be a number"))?,
                    tags: tags.collect(),
                }));
            }
            "hidden_prompt" => out.omit(Omission::Instructions),
            _ => out.omit(Omission::Bookkeeping),
        }
        Ok(())
    }
}

impl Export {
    fn result(&mut self, record: &Node<'_>, text: &str, out: &mut Out<'_>) {
        let tool = record["tool"].text();
        let ending = match record["status"].text().to_lowercase().as_str() {
            "error" | "failed" | "failure" | "fail" => Ending::Failed,
            "cancelled" | "canceled" | "denied" | "timeout" => Ending::Cancelled,
            _ => Ending::Returned,
        };
        match self.open.take(if tool.is_empty() { &self.last_tool } else { tool }) {
            Some((run, Action::Command(_))) => out.emit(Event::Ran { run: &run, output: text, ending }),
            Some((_, Action::Edit(paths))) if ending.is_success() => {
                paths.iter().for_each(|path| out.emit(Event::Edited(path)));
            }
            _ => {}
        }
        out.emit(Event::Result { tool, text, ending });
    }
}
