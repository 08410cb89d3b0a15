//! The record reader and writer of `hotmem::format`.

use hotmem::conformance::{self, CheckOptions};
use hotmem::format::{MemoryRecord, RecordReader, RecordWriter, WriteOptions};
use hotmem::sealing::{Seal, Trust};
use hotmem::{Control, Findings, Reason, Result};
use serde_json::json;

use crate::support::{Sandbox, fact, with};

fn write(sandbox: &Sandbox, name: &str, records: &[MemoryRecord], options: &WriteOptions) -> Result<Findings> {
    let mut writer = RecordWriter::create(sandbox.path(name), options, &Control::default())?;
    records.iter().try_for_each(|record| writer.add(record))?;
    writer.finish()
}

fn read(sandbox: &Sandbox, name: &str, trust: &Trust) -> Result<Vec<MemoryRecord>> {
    RecordReader::open(sandbox.path(name), trust, &Control::default())?.collect()
}

fn notes(count: usize) -> Vec<MemoryRecord> {
    let note = |number| MemoryRecord::new(&format!("notes/{number}"), &format!("Note {number}: {}", "é".repeat(400)));
    (0..count).map(note).collect()
}

#[test]
fn a_written_package_passes_strict_verification_and_the_conformance_check() {
    let (sandbox, mut records) = (Sandbox::new(), notes(1500));
    let metadata = json!({"z": 1, "a": [1.0, null]});
    records.push(MemoryRecord::new("tagged", "A fact.").with("id", "0").with("tags", ["a"]).with("metadata", metadata));
    for (name, gzip) in [("folder", false), ("packed", true), ("one.tar", false), ("one.tar.gz", false)] {
        let warnings = write(&sandbox, name, &records, &WriteOptions { gzip, ..Default::default() }).unwrap();
        assert!(warnings.is_empty(), "{warnings:?}");
        assert_eq!(sandbox.ok(&format!("verify {name} --strict"))["record_count"], 1501);
        let options = CheckOptions { strict: true, ..Default::default() };
        let report = conformance::check(sandbox.path(name), &options, &Control::default()).unwrap();
        assert!(report.passed > 0 && report.passed == report.results.len(), "{report:?}");
        assert_eq!(read(&sandbox, name, &Trust::default()).unwrap()[0].get("tags"), Some(json!(["a"])));
    }
    assert_eq!(sandbox.ok("hydrate --file folder --db brain.db")["loaded"], 1501);
}

#[test]
fn the_payload_does_not_depend_on_the_order_of_the_records() {
    let (sandbox, mut records) = (Sandbox::new(), notes(20));
    write(&sandbox, "forward", &records, &Default::default()).unwrap();
    records.reverse();
    write(&sandbox, "backward", &records, &Default::default()).unwrap();
    assert_eq!(sandbox.read("forward/memories.jsonl"), sandbox.read("backward/memories.jsonl"));
}

#[test]
fn records_that_are_read_and_written_again_are_unchanged() {
    let sandbox = Sandbox::new();
    let file = json!({"id": "c", "identifier": "c", "memory_type": "file", "source_uri": "c.txt", "byte_length": 1});
    sandbox.store("brain.db", &[fact("a", "a", "One."), with(fact("b", "b", "Two."), json!({"tags": ["x"]})), file]);
    let odd = r#"UPDATE memories SET importance = NULL, metadata_json = '{"n": 123456789012345678901234567890}'"#;
    sandbox.sql("brain.db", odd);
    sandbox.ok("snapshot --db brain.db --file original --package");
    write(&sandbox, "copy", &read(&sandbox, "original", &Trust::default()).unwrap(), &Default::default()).unwrap();
    assert_eq!(sandbox.read("copy/memories.jsonl"), sandbox.read("original/memories.jsonl"));
}

#[test]
fn a_new_text_gets_a_new_hash_and_loses_the_old_vector() {
    let sandbox = super::backed_up(1);
    let old = read(&sandbox, "v2", &Trust::default()).unwrap().remove(0);
    let warnings = write(&sandbox, "edited", &[old.clone().with("fact_text", "New.")], &Default::default()).unwrap();
    let new = read(&sandbox, "edited", &Trust::default()).unwrap().remove(0);
    assert!(warnings.is_empty() && old.get("embedding").is_some() && new.get("embedding").is_none());
    assert_eq!(new.text("id"), old.text("id"));
    assert_ne!(new.text("content_hash"), old.text("content_hash"));
}

#[test]
fn nothing_is_published_without_finish() {
    let sandbox = Sandbox::new();
    let mut writer = RecordWriter::create(sandbox.path("out"), &Default::default(), &Control::default()).unwrap();
    writer.add(&notes(1)[0]).unwrap();
    drop(writer);
    assert!(!sandbox.path("out").exists() && !sandbox.path(".out.hotmem-tmp").exists());
}

#[test]
fn a_bad_record_is_refused_alone_and_an_odd_one_is_warned_of() {
    let sandbox = Sandbox::new();
    let mut writer = RecordWriter::create(sandbox.path("out"), &Default::default(), &Control::default()).unwrap();
    let good = MemoryRecord::new("a", "A fact.");
    writer.add(&good).unwrap();
    assert_eq!(writer.add(&good).unwrap_err().reason(), Reason::DuplicateId);
    for bad in [MemoryRecord::new("b", ""), MemoryRecord::new("b", "B.").with("importance", "high")] {
        assert_eq!(writer.add(&bad).unwrap_err().reason(), Reason::InvalidRecord);
    }
    writer.add(&good.with("id", "again").with("tag", "typo")).unwrap();
    let reasons = Vec::from_iter(writer.finish().unwrap().named().iter().map(|warning| warning.reason));
    assert_eq!(reasons, [Reason::PossibleSlip, Reason::DuplicateIdentity]);
    assert_eq!(sandbox.ok("verify out")["record_count"], 2);
}

#[test]
fn a_better_package_is_replaced_only_with_overwrite() {
    let sandbox = Sandbox::new();
    write(&sandbox, "out", &notes(10), &Default::default()).unwrap();
    write(&sandbox, "out", &notes(9), &Default::default()).unwrap();
    assert_eq!(write(&sandbox, "out", &notes(2), &Default::default()).unwrap_err().reason(), Reason::WorseBackup);
    assert_eq!(sandbox.ok("verify out")["record_count"], 9);
    write(&sandbox, "out", &notes(2), &WriteOptions { overwrite: true, ..Default::default() }).unwrap();
    assert_eq!(sandbox.ok("verify out")["record_count"], 2);
}

#[test]
fn a_sealed_package_is_read_only_with_its_identity_and_its_signer() {
    let sandbox = crate::sealing::office();
    let recipients = vec![sandbox.read("bob.pub").trim().to_owned()];
    let seal = Seal { sign_key: Some(sandbox.path("alice")), recipients, ..Default::default() };
    write(&sandbox, "out.tar.age", &notes(3), &WriteOptions { seal, ..Default::default() }).unwrap();
    assert_eq!(read(&sandbox, "out.tar.age", &Trust::default()).unwrap_err().reason(), Reason::IdentityRequired);
    let trust =
        Trust { signers: Some(sandbox.path("signers")), identities: vec![sandbox.path("bob")], ..Default::default() };
    assert_eq!(read(&sandbox, "out.tar.age", &trust).unwrap().len(), 3);
    sandbox.write("signers", format!("eve@example.com {}", sandbox.read("eve.pub")));
    assert_eq!(read(&sandbox, "out.tar.age", &trust).unwrap_err().reason(), Reason::UnknownSigner);
}

#[test]
fn a_damaged_source_yields_no_record() {
    let sandbox = Sandbox::new();
    write(&sandbox, "out", &notes(5), &Default::default()).unwrap();
    sandbox.edit("out/memories.jsonl", "Note 4", "Nope 4");
    let open = |name| RecordReader::open(sandbox.path(name), &Trust::default(), &Control::default());
    assert_eq!(open("out").err().unwrap().reason(), Reason::DigestMismatch);

    let line = r#"{"identifier": "a", "fact_text": "A fact."}"#;
    sandbox.write("whole.jsonl", line);
    assert_eq!(open("whole.jsonl").unwrap().next().unwrap().unwrap().text("fact_text").unwrap(), "A fact.");
    sandbox.write("cut.jsonl", format!("{line}\n{}", &line[..20]));
    assert_eq!(open("cut.jsonl").err().unwrap().reason(), Reason::MalformedRecord);
}
