//! Exports a text file as a package, with one memory for each paragraph.
//!
//! Run it with `cargo run --example export_notes -- notes.txt notes.tar.gz`.

use hotmem::Control;
use hotmem::format::{MemoryRecord, RecordWriter, WriteOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [notes, package] = &arguments[..] else { return Err("usage: export_notes NOTES PACKAGE".into()) };
    let text = std::fs::read_to_string(notes)?.replace("\r\n", "\n");
    let paragraphs = text.split("\n\n").map(str::trim).filter(|paragraph| !paragraph.is_empty());

    let mut writer = RecordWriter::create(package, &WriteOptions::default(), &Control::default())?;
    for (number, paragraph) in (1..).zip(paragraphs) {
        writer.add(&MemoryRecord::new(&format!("notes/{number}"), paragraph).with("source", "export_notes"))?;
    }
    for warning in writer.finish()?.named() {
        eprintln!("warning: {warning}");
    }
    Ok(())
}
