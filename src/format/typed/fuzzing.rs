//! Fuzzes record files, the finding of symbols and scopes, and requests.

use std::path::Path;

use super::row::Stored;
use super::{Approach, Author, Details, Entry, Head, Item, RecordKind, file, file_name, row, scope, symbol, time};
use crate::Control;
use crate::format::record::Layout;
use crate::fuzzing::{Scratch, readable_line, unless_refused};
use crate::records::{MemoryAction, MemoryRequest, Records};
use crate::workspace::User;

pub(crate) fn typed(text: &str) {
    for name in ["a.md", "retire-a.yaml"] {
        super::salvage::superseded(name, text);
        super::salvage::retirements(name, text);
    }
    for (item, _) in ["record.md", "act.yaml"].into_iter().flat_map(|name| file::read(name, text)) {
        round_trip(item);
    }
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    if !text.trim().is_empty() {
        round_trip(saying(text, RecordKind::Problem));
        round_trip(saying(text, RecordKind::Options));
    }
    if let Some(found) = symbol::definition(rest, line) {
        assert!(found.lines().all(|line| rest.contains(line)));
    }
    assert!(line.is_empty() || scope::covers(line, line));
    scope::covers(line, rest);
    time::has_passed(time::resolve(line, jiff::Timestamp::UNIX_EPOCH).as_deref(), jiff::Timestamp::UNIX_EPOCH);
    if let Some(request) = unless_refused(MemoryRequest::read(text.as_bytes(), Path::new("input"))) {
        answer(&request);
    }
}

/// A record that has `text` wherever a person can write freely.
fn saying(text: &str, kind: RecordKind) -> Item {
    let mut head = Head::new("first".into(), kind, Author::Person, 1);
    (head.title, head.scope) = (Vec::from_iter(text.split_whitespace()).join(" "), vec![text.into()]);
    let mut details = Details { extra: [("remark".into(), text.into())].into(), ..Details::default() };
    match kind {
        RecordKind::Problem => (details.constraints, details.acceptance) = (vec![text.into()], text.into()),
        _ => details.approaches = vec![Approach { name: text.into(), trade_offs: text.into(), ..Approach::default() }],
    }
    Entry { head, details, body: String::new() }.into()
}

/// An item comes back from its file and from its row.
fn round_trip(mut item: Item) {
    if let Item::Record(entry) = &mut item {
        entry.head.stated = entry.head.own_status();
    }
    let written = file::write(&item);
    assert_eq!(file::read(&file_name::name_of(&item), &written).map(|(item, _)| item).as_ref(), Ok(&item), "{written}");

    readable_line(&row::to_record(&item), Layout::Interchange);
    let parts = row::parts(&item);
    let stored: Item = match row::read_head(item.id(), &parts.metadata).unwrap().unwrap() {
        Stored::Record(head) => row::read_entry(head, &parts.metadata, &parts.text).unwrap().into(),
        Stored::Act(act) => Item::Act(act),
    };
    assert_eq!(file::write(&stored), written);
}

fn answer(request: &MemoryRequest) {
    thread_local! {
        static STORE: (std::path::PathBuf, Scratch) = {
            let scratch = Scratch::new();
            (scratch.store([row::to_record(&saying("billing is slow", RecordKind::Problem))]), scratch)
        };
    }
    let records = STORE.with(|(db, scratch)| Records::at(db, scratch.path(""), User::default())).unwrap();
    for &action in MemoryAction::ALL {
        unless_refused(records.memory(action, request, &Control::default()));
    }
}
