//! The sections of a brief that list what a contract has on record.

use super::quote::{cited, one_line, quoted, source};
use crate::handoffs::contract::{Check, CheckOutcome, Contract, Evidence, Statement};

const FILES_BYTES: usize = 1000;

pub(super) struct Section {
    title: &'static str,
    items: Vec<String>,
    /// Whether the last items matter most.
    keeps_end: bool,
    dropped: usize,
}

impl Section {
    pub(super) fn text(&self) -> String {
        let mut text = format!("\n## {}\n", self.title);
        self.items.iter().for_each(|item| text.extend(["- ", item, "\n"]));
        if self.dropped > 0 {
            text += &format!("- and {} more in the package\n", self.dropped);
        }
        text
    }

    fn bytes(&self) -> usize {
        self.items.iter().map(String::len).sum()
    }

    fn drop_one(&mut self) {
        self.items.remove(if self.keeps_end { 0 } else { self.items.len() - 1 });
        self.dropped += 1;
    }
}

/// The sections that have something to say, in about `room` bytes. The longest gives way first.
pub(super) fn sections(contract: &Contract, memories: &[String], room: usize) -> Vec<Section> {
    let is_request = |statement: &Statement| contract.requests.iter().any(|prompt| prompt.source == statement.source);
    let list = |statements: &[Statement], bytes| {
        Vec::from_iter(statements.iter().filter(|said| !is_request(said)).map(|said| cited(said, bytes)))
    };
    let steps = contract.remaining.iter().map(|step| quoted(&step.text, 240));
    // The conversation has the closing reply, and other sections have the files and the checks.
    let is_told = |done: &&Statement| {
        done.evidence == Evidence::Tool || done.text.len() > 240 && done.evidence == Evidence::AgentClaim
    };
    let done = contract.done.iter().filter(|done| !is_told(done)).map(|done| cited(done, 240));
    let is_check = |risk: &&Statement| contract.checks.iter().any(|check| check.source == risk.source);
    let risks = contract.risks.iter().filter(|risk| !is_check(risk)).map(|risk| cited(risk, 240));
    let decisions = "Decisions\nSaid in sessions, and so only proposed. None is a confirmed record.";
    let all = [
        ("Stated for you (claims: the checks decide what passed)", claims(contract), true, 2400),
        ("The user's rules (a later one outranks an earlier)", list(&contract.rules, 300), true, 900),
        ("Remaining", steps.collect(), false, 1200),
        ("Checks (history: do not re-run unread)", checks(contract), true, 1100),
        ("Risks", risks.collect(), false, 600),
        ("Done", done.collect(), false, 600),
        ("Files", files(contract), false, 2 * FILES_BYTES),
        (decisions, list(&contract.decisions, 240), true, 600),
        ("Durable memories", memories.iter().map(|name| quoted(name, 100)).collect(), true, 400),
    ];
    let mut sections = Vec::new();
    for (title, items, keeps_end, most) in all.into_iter().filter(|(_, items, ..)| !items.is_empty()) {
        let mut section = Section { title, items, keeps_end, dropped: 0 };
        while section.bytes() > most && section.items.len() > 1 {
            section.drop_one();
        }
        sections.push(section);
    }
    while sections.iter().map(Section::bytes).sum::<usize>() > room {
        sections.iter_mut().max_by_key(|section| section.bytes()).into_iter().for_each(Section::drop_one);
    }
    sections
}

fn claims(contract: &Contract) -> Vec<String> {
    contract.claims.notes.iter().map(|note| quoted(note, 1000)).collect()
}

/// Each check once, as it last ran. Of those that later edits have outdated, only the last is worth its room.
fn checks(Contract { checks, risks, .. }: &Contract) -> Vec<String> {
    // The same check is often piped in several ways.
    let name =
        |check: &Check| one_line(check.command.split(['|', '>']).next().unwrap_or_default().trim_end_matches('2'), 400);
    let names = Vec::from_iter(checks.iter().map(name));
    let (mut lines, mut has_outdated) = (Vec::new(), false);
    for (_, check) in checks.iter().enumerate().rev().filter(|(at, _)| !names[at + 1..].contains(&names[*at])) {
        let still_fails = check.outcome == CheckOutcome::Failed && risks.iter().any(|risk| risk.source == check.source);
        let is_outdated = check.stale && !still_fails;
        if is_outdated && (std::mem::replace(&mut has_outdated, true) || lines.len() > 1) || lines.len() >= 5 {
            continue;
        }
        let stale = if check.stale { ", before later edits" } else { "" };
        let error =
            check.error.as_ref().filter(|_| !is_outdated).map(|error| format!(" printed {}", quoted(error, 420)));
        let command = quoted(&check.command, 160);
        lines.push(format!(
            "{}{stale}: {command}{} [source: {}]",
            check.outcome,
            error.unwrap_or_default(),
            source(&check.source)
        ));
    }
    lines.reverse();
    lines
}

fn files(contract: &Contract) -> Vec<String> {
    let git = &contract.git;
    let is_listed =
        |file: &&str| contract.files_edited.iter().chain(&contract.other_files).any(|listed| listed == file);
    let uncommitted = git.changed_files.iter().filter_map(|file| file.strip_prefix(&git.prefix));
    let groups = [
        ("Edited", Vec::from_iter(contract.files_edited.iter().map(String::as_str)), FILES_BYTES),
        ("Also changed", contract.other_files.iter().map(String::as_str).collect(), FILES_BYTES / 2),
        ("Also uncommitted", uncommitted.filter(|file| !is_listed(file)).collect(), FILES_BYTES / 4),
    ];
    let line = |(what, files, room): (&str, Vec<&str>, usize)| {
        let mut used = 0;
        let has_room = |file: &&&str| {
            used += file.len() + 2;
            used <= room
        };
        let count = files.iter().take_while(has_room).count().max(1);
        let more = if count < files.len() { format!(" and {} more", files.len() - count) } else { String::new() };
        format!("{what}: {}{more}", quoted(&files[..count].join(", "), room))
    };
    groups.into_iter().filter(|(_, files, _)| !files.is_empty()).map(line).collect()
}
