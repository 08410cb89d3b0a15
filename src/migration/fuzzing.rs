//! Fuzzes the readers of YAML and pickles, and the importers.

use std::path::Path;

use super::read::page;
use super::systems::mem0;
use super::{ImportOptions, Item, Source, System};
use crate::Control;
use crate::format::record::Layout;
use crate::format::{Field, Schema, Style, json, yaml};
use crate::fuzzing::{Scratch, files_of, readable_line, unless_refused, value_of};

pub(crate) fn front_matter(text: &str) {
    let read = |yaml: &str, schema| unless_refused(page::front_matter(yaml, schema, Path::new("input")));
    let (yaml, body) = page::split(text).unwrap_or((text, ""));
    assert!(text.ends_with(body));
    for schema in [Schema::Json, Schema::Yaml11] {
        let Some(Ok(object)) = read(yaml, schema) else { continue };
        assert_eq!(json::check_text(&object), Ok(()), "{object}");
        yaml::python_text(&object);
    }
    // JSON is YAML.
    if value_of(text).is_some_and(|value| value.is_object())
        && let Some(Ok(object)) = read(&json::reformat(text, Style::SPACED), Schema::Json)
    {
        assert!(json::same_value(&object, text), "{object}");
    }
}

/// Reads a point, and the same opcodes as the items of a point's payload.
pub(crate) fn pickle(input: &[u8]) {
    let wrapped = [b"cm\nP\n)\x81}(\x8c\x02idK\x01\x8c\x07payload](", input, b"eub."].concat();
    for payload in [input, &wrapped].into_iter().filter_map(mem0::pickled_payload) {
        assert_ne!(json::check_text(&payload), Err(json::Flaw::Syntax), "{payload}");
    }
}

/// The first byte chooses the system. Whatever is imported must make a record that can be restored.
pub(crate) fn importer(input: &[u8]) {
    let Some((&choice, input)) = input.split_first() else { return };
    let (system, control) = (System::ALL[usize::from(choice) % System::ALL.len()], &Control::default());
    let scratch = Scratch::new();
    let Some(path) = scratch.source(&files_of(input)) else { return };
    let options = ImportOptions { include_history: true, conversations: true, ..ImportOptions::default() };
    let Some(source) = unless_refused(Source::locate(system, &path, &options, control)) else { return };
    let mut check = |item| {
        if let Item::Memory(draft, key, digest) = item {
            let record = draft.to_record(&source, "source", key, digest);
            assert!(!record.content().is_empty());
            assert_eq!(json::check_text(record.text(Field::Provenance)), Ok(()));
            readable_line(&record, Layout::Loose);
        }
        Ok(())
    };
    unless_refused(source.read(control, &mut check));
}
