//! The specification is well formed, and the cases cover it.

use std::collections::BTreeSet;
use std::fs;

use hotmem::conformance::{Expect, Level, exporter_cases, reader_cases, rules};
use hotmem::limits;

use super::{entries, files_below, project, read_json};

fn pages() -> Vec<String> {
    entries("spec").iter().map(|page| fs::read_to_string(page).unwrap().replace("\r\n", "\n")).collect()
}

/// The rule of each case and vector.
fn tested_rules() -> BTreeSet<String> {
    let vectors =
        entries("conformance/vectors").into_iter().flat_map(|file| read_json(&file).as_array().unwrap().clone());
    let hydrations = entries("conformance/hydration").into_iter().map(|folder| read_json(&folder.join("case.json")));
    let in_files = vectors.chain(hydrations).map(|about| about["rule"].as_str().unwrap().to_owned());
    reader_cases().into_iter().chain(exporter_cases()).map(|case| case.rule).chain(in_files).collect()
}

#[test]
fn every_must_has_a_case_and_every_case_a_rule() {
    let mut tested = tested_rules();
    for rule in rules() {
        let has_case = tested.remove(&rule.id);
        assert!(has_case || rule.level == Level::Should && rule.reason.is_none(), "{} has no case", rule.id);
    }
    assert_eq!(tested, BTreeSet::new(), "these are not in the specification");
}

#[test]
fn every_rule_about_packages_has_a_case_that_breaks_it() {
    let cases = reader_cases();
    for rule in rules().iter().filter(|rule| rule.reason.is_some()) {
        let expect = if rule.level == Level::Must { Expect::Invalid } else { Expect::Warning };
        assert!(cases.iter().any(|case| case.rule == rule.id && case.expect == expect), "{}", rule.id);
        assert!(rule.fix.is_some() && !rule.formats.is_empty(), "{} needs a fix and formats", rule.id);
    }
}

#[test]
fn each_must_and_should_is_a_numbered_rule_of_its_own() {
    let keywords = |text: &str| text.matches("MUST").count() + text.matches("SHOULD").count();
    let text = pages().concat();
    for rule in rules() {
        assert_eq!(keywords(&rule.summary), 1, "{}", rule.id);
    }
    assert_eq!(keywords(&text), rules().len());
    assert_eq!(BTreeSet::from_iter(rules().iter().map(|rule| &rule.id)).len(), rules().len());
    assert_eq!(text.matches("Reason: ").count(), rules().iter().filter(|rule| rule.reason.is_some()).count());
}

#[test]
fn a_reason_has_one_rule_in_each_format() {
    let mut met = BTreeSet::new();
    for (rule, reason) in rules().iter().filter_map(|rule| Some((rule, rule.reason?))) {
        assert!(rule.formats.iter().all(|format| met.insert((format, reason))), "{}", rule.id);
    }
}

#[test]
fn the_rules_and_files_that_pages_refer_to_exist() {
    let prefixes = BTreeSet::from_iter(rules().iter().map(|rule| rule.id.split_once('-').unwrap().0));
    for page in pages() {
        for word in page.split(|c: char| !c.is_ascii_alphanumeric() && c != '-') {
            if word.split_once('-').is_some_and(|(prefix, n)| prefixes.contains(prefix) && n.parse::<u8>().is_ok()) {
                assert!(rules().iter().any(|rule| rule.id == word), "{word}");
            }
        }
        for target in page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(target.contains("://") || project("spec").join(target).exists(), "{target}");
        }
    }
}

#[test]
fn the_worked_examples_are_those_of_the_cases() {
    let example = files_below(&project("conformance/cases/interchange-v1/valid/worked-example/package"));
    let read = |file: &std::path::PathBuf| fs::read_to_string(file).unwrap();
    let text = pages().concat();
    assert!(example.iter().all(|file| text.contains(&read(file))));

    let known = String::from_iter(example.iter().chain(&entries("conformance/vectors")).map(read));
    let digests = Vec::from_iter(text.split(|c: char| !c.is_ascii_hexdigit()).filter(|word| word.len() == 64));
    assert!(digests.len() >= 6);
    for digest in digests {
        assert!(known.contains(digest), "{digest} is in no vector");
    }
}

#[test]
fn the_stated_limits_are_the_verifiers() {
    let page = fs::read_to_string(project("spec/verification.md")).unwrap();
    for row in [
        format!("its end | {} MiB", limits::LINE_BYTES >> 20),
        format!("`manifest.json` | {} MiB", limits::MANIFEST_BYTES >> 20),
        format!("`files` | {},000 |", limits::LISTED_FILES / 1000),
        format!("manifest | {},000 |", limits::FILE_REFERENCES / 1000),
        format!("in one field | {} |", limits::NESTING),
        format!("{} MiB, plus {} times", limits::EXPANSION_ALLOWANCE >> 20, limits::EXPANSION_RATIO),
    ] {
        assert!(page.contains(&row), "{row}");
    }
    let page = fs::read_to_string(project("spec/archive.md")).unwrap();
    let members = format!("{},{:03} members", limits::ARCHIVE_MEMBERS / 1000, limits::ARCHIVE_MEMBERS % 1000);
    assert!(page.contains(&members) && page.contains(&format!("take at most {} MiB", limits::HEADER_BYTES >> 20)));
}
