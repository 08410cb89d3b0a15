//! The recorded decisions that govern the files being worked on, for `ask` and for a session's start.

use std::collections::BTreeSet;

use crate::Control;
use crate::handoffs::brief::quote::{one_line, quoted};
use crate::records::DecisionSummary;
use crate::redact::redact;
use crate::workspace::{Project, git};

/// How many governing decisions an answer brings in, and how many decisions a brief lists.
pub(super) const MOST_DECISIONS: usize = 6;
/// How many a session is given that has no task, and so no files yet.
const MOST_WITHOUT_TASK: usize = 15;
const MOST_FILES: usize = 500;

/// The files that are not committed, and `edited`.
pub(super) fn files_being_edited(project: &Project, edited: &[String], control: &Control) -> Vec<String> {
    let mut files = BTreeSet::from_iter(edited.iter().cloned());
    for path in git::uncommitted(&project.root, control).into_iter().filter(|path| !path.starts_with(".hotmem/")) {
        if !path.ends_with('/') {
            files.insert(path);
            continue;
        }
        let entries = walkdir::WalkDir::new(project.root.join(path)).into_iter().flatten();
        let inside = entries.take(MOST_FILES.saturating_sub(files.len()));
        let name = |entry: walkdir::DirEntry| {
            Some(entry.path().strip_prefix(&project.root).ok()?.to_str()?.replace('\\', "/"))
        };
        files.extend(inside.filter(|entry| !entry.file_type().is_dir()).filter_map(name));
    }
    files.into_iter().collect()
}

/// A section of a brief, with the decisions that govern its files and then the latest others. It is empty if there
/// is none. They are looked up when the brief is read, since a revision never changes.
pub(super) fn section(project: &Project, edited: Option<&[String]>, control: &Control) -> String {
    let lines = || {
        let (most, least) =
            edited.map_or((MOST_WITHOUT_TASK, MOST_WITHOUT_TASK), |_| (MOST_DECISIONS, MOST_DECISIONS / 2));
        let view = project.records()?.view(control)?;
        let (mut listed, omitted) =
            view.governing(|| files_being_edited(project, edited.unwrap_or_default(), control), most)?;
        let mut others = view.latest_decisions(2 * most)?;
        others.retain(|other| listed.iter().all(|known| known.record.id != other.record.id));
        let has_more = edited.is_none() && listed.len() + others.len() > least;
        listed.extend(others.into_iter().take(least.saturating_sub(listed.len())));
        let mut lines = Vec::from_iter(listed.iter().map(line));
        if omitted > 0 {
            lines.push(format!("and {omitted} more that govern these files: hotmem record list"));
        } else if has_more {
            lines.push("and more: `hotmem ask --file PATH` gives those that govern a file".to_owned());
        }
        if !view.warnings.is_empty() {
            lines.push("Some record files cannot be read: hotmem record check".to_owned());
        }
        Ok::<_, crate::Error>(lines)
    };
    let lines = lines().unwrap_or_else(|_| vec!["The records cannot be read: hotmem record check".to_owned()]);
    if lines.is_empty() {
        String::new()
    } else {
        format!("\n## Project records (as of now)\n- {}\n", lines.join("\n- "))
    }
}

/// Its file may have come from anybody.
fn line(DecisionSummary { record, text, files }: &DecisionSummary) -> String {
    let due = if record.revisit_due { ", revisit due" } else { "" };
    let state = if record.standing.current { "current" } else { "proposed: not decided" };
    let files = if files.is_empty() { &record.scope } else { files };
    let governs =
        if files.is_empty() { String::new() } else { format!(", governs {}", quoted(&files.join(", "), 100)) };
    let line =
        format!("{} [decision, {state}{due}, id: {}{governs}]", quoted(&redact(text), 240), one_line(&record.id, 80));
    redact(&line).into_owned()
}
