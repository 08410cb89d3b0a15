//! Fuzzes redaction, and the reading of commands, their output and prose.

use super::checks::{Runs, shell};
use super::task::{closing, wording};
use super::terms;
use crate::agents::{Ending, Place};
use crate::redact::{Redactor, cut, format_scan, redact};

pub(crate) fn text(text: &str) {
    redaction(text);

    let (command, output) = text.split_once("\n\n").unwrap_or((text, text));
    let mut runs = Runs::default();
    runs.started("call", command, &Place::default());
    runs.ran("call", output, Ending::Exit(0));
    runs.verification();
    if !text.is_empty() {
        let commands = shell::split(&format!("echo '{}'", text.replace('\'', r"'\''")));
        assert!(matches!(&commands[..], [only] if only.words == ["echo", text]), "{commands:?}");
    }

    closing::read(text, text.len().is_multiple_of(2), wording::seeks_answer(text));
    wording::intent(text, text.len().is_multiple_of(3));
    wording::unqualified_claim(text);
    wording::task_in_summary(text);
    assert!(wording::standing_rules(text).chain(wording::user_choices(text)).all(|part| text.contains(part)));
    terms::of(text);
    assert!(wording::choices(text).all(|choice| text.contains(choice)));
}

fn redaction(text: &str) {
    let clean = redact(text);
    assert_eq!(redact(&clean), clean);
    // What is written must pass the format's own scan, wherever it was cut.
    for shown in [clean.clone(), cut(&clean, clean.len() / 2)] {
        let masked = Redactor::default().mask_lookalikes(&shown, &"");
        assert_eq!(format_scan::in_any_string(&shown).or(format_scan::in_scanned_field(&masked)), None, "{shown}");
    }
    // No text hides a credential that stands in it as a word.
    let credential = ["ghp", "_", &"Zq7".repeat(12)].concat();
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    assert!(!redact(&format!("{before} {credential} {after}")).contains(&credential));
}
