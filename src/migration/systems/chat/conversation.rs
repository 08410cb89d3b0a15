//! A conversation is one memory, so that a later export replaces it whole, whatever was edited or retried since.

use std::collections::HashMap;
use std::path::Path;

use crate::format::json;
use crate::migration::reimport::Absence;
use crate::migration::{Draft, Out, System};
use crate::{Finding, Reason, Result};

/// A longer conversation goes on in further memories, which a model can still read in full.
const PART_BYTES: usize = 512 << 10;

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) id: String,
    pub(super) title: Option<String>,
    pub(super) owner: Option<String>,
    pub(super) project: Option<String>,
    pub(super) created_at: Option<String>,
    pub(super) updated_at: Option<String>,
    pub(super) turns: Vec<Turn>,
}

pub(super) struct Turn {
    pub(super) is_users: bool,
    pub(super) text: String,
}

/// The messages from the first to `last`, given the parent of each. Other branches are edits and retries.
pub(super) fn branch<'a>(last: &'a str, parents: &'a HashMap<String, Option<String>>) -> Result<Vec<&'a str>, String> {
    let (mut ids, mut next) = (Vec::new(), Some(last));
    while let Some((id, parent)) = next.and_then(|id| parents.get_key_value(id)) {
        if ids.len() == parents.len() {
            return Err("its messages answer each other in a circle".into());
        }
        ids.push(id.as_str());
        next = parent.as_deref();
    }
    ids.reverse();
    Ok(ids)
}

impl Conversation {
    fn parts(&self) -> Vec<String> {
        let mut parts = Vec::<String>::new();
        for turn in self.turns.iter().filter(|turn| !turn.text.trim().is_empty()) {
            let text = format!("{}: {}", if turn.is_users { "User" } else { "Assistant" }, turn.text.trim());
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
                match parts.last_mut().filter(|part| part.len() + piece.len() <= PART_BYTES) {
                    Some(part) => part.extend(["\n\n", piece]),
                    None => parts.push(piece.to_owned()),
                }
            }
        }
        parts
    }

    fn drafts(&self, system: System) -> impl Iterator<Item = Draft> {
        (1..).zip(self.parts()).map(move |(number, text)| {
            let suffix = if number > 1 { format!("/{number}") } else { String::new() };
            let mut draft = memory(system, format!("conversations/{}{suffix}", self.id), "conversation", text);
            draft.is_global = uuid::Uuid::try_parse(&self.id).is_ok();
            draft.summary = self.title.clone().filter(|title| !title.is_empty());
            (draft.created_at, draft.updated_at) = (self.created_at.clone(), self.updated_at.clone());
            set_owner(&mut draft, self.owner.as_deref());
            set_project(&mut draft, self.project.as_deref());
            draft
        })
    }
}

/// A memory of an export. `kind` goes into its metadata, where a search can select by it.
pub(super) fn memory(system: System, id: String, kind: &str, text: String) -> Draft {
    Draft { metadata: format!(r#"{{"kind":"{kind}"}}"#), ..Draft::new(system, id, text) }
}

pub(super) fn set_owner(draft: &mut Draft, owner: Option<&str>) {
    if let Some(owner) = owner {
        draft.keep_text("user_id", owner);
        owner.clone_into(&mut draft.namespace);
    }
}

pub(super) fn set_project(draft: &mut Draft, project: Option<&str>) {
    if let Some(project) = project {
        draft.metadata = json::with_member(&draft.metadata, "project", &json::quote(project));
    }
}

/// Sends conversations if the user has asked for them, and else counts them.
pub(super) struct Conversations {
    system: System,
    are_wanted: bool,
    left_out: u64,
}

impl Conversations {
    pub(super) fn new(system: System, are_wanted: bool) -> Self {
        Self { system, are_wanted, left_out: 0 }
    }

    pub(super) fn add(
        &mut self,
        file: &Path,
        line: u64,
        read: Result<Conversation, String>,
        out: &mut Out<'_>,
    ) -> Result<()> {
        out.control.check()?;
        if !self.are_wanted {
            self.left_out += 1;
            // Those that an earlier import brought are not gone.
            let mut drafts = read.iter().flat_map(|conversation| conversation.drafts(self.system));
            return drafts.try_for_each(|draft| out.absent(out.key(&draft.id), Absence::Hidden));
        }
        match read {
            Ok(conversation) => conversation.drafts(self.system).try_for_each(|draft| out.entry(file, line, Ok(draft))),
            Err(why) => {
                let message = format!("a conversation cannot be read: {why}");
                out.invalid(Finding::new(Reason::InvalidRecord, message).in_file(file).at_line(line))
            }
        }
    }

    pub(super) fn finish(self, path: &Path, out: &mut Out<'_>) -> Result<()> {
        match self.left_out {
            0 => Ok(()),
            count => out.leave_out(path, format!("{count} conversations are imported only with --conversations")),
        }
    }
}
