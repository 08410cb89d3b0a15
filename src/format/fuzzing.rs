//! Fuzzes what a package comes in, and the verifiers of what it holds.

use std::io::{Cursor, Read};
use std::path::Path;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::container::{archive, names};
use super::jsonl::blocks::Blocks;
use super::jsonl::gzip;
use super::jsonl::lines::{self, Producer};
use super::{Format, MANIFEST};
use crate::fuzzing::{Scratch, files_of, is_one_in, unless_refused};
use crate::io::Digest;
use crate::sealing::encrypt::Encryption;
use crate::sealing::signers::Signers;
use crate::sealing::signing::SigningKey;
use crate::sealing::{Seal, Trust};
use crate::{Control, Error, Finding, Reason, Result, VerifyOptions};

pub(crate) fn container(input: &[u8]) {
    match input {
        [0x1f, 0x8b, ..] => gzip_file(input),
        _ if archive::is_archive(input) => tar_file(input),
        _ => {
            split_lines(input);
            split_values(input);
            key_file(input);
        }
    }
}

fn read_lines(file: &[u8], is_gzip: bool, producer: Producer) -> Result<Vec<(u64, Vec<u8>)>> {
    let mut blocks = Blocks::new(Path::new("input"), Box::new(Cursor::new(file.to_vec())), is_gzip, true);
    let found = Mutex::new(Vec::new());
    lines::read(&mut blocks, producer, &Control::default(), |(): &mut (), lines, ticket| {
        ticket.take_turn()?;
        found.lock().extend(lines.map(|(number, line)| (number, line.to_vec())));
        Ok(())
    })?;
    Ok(found.into_inner())
}

/// The lines of a text, found in the plainest way.
fn plain_lines(text: &[u8]) -> Vec<(u64, Vec<u8>)> {
    let lines = text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let lines = lines.flat_map(|line| line.split(|&byte| byte == b'\r'));
    let lines = lines.map(|line| line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line).trim_ascii());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty()).map(|(number, line)| (number, line.to_vec())).collect()
}

/// Each gzip member is one block, so members let blocks end anywhere.
fn in_blocks(text: &[u8]) -> Vec<u8> {
    let (mut packer, mut packed) = (gzip::Packer::default(), Vec::new());
    text.chunks(1 + text.len() / 3).for_each(|piece| packer.pack_member(piece, &mut packed));
    packer.pack_member(b"", &mut packed);
    packed
}

fn split_lines(text: &[u8]) {
    assert_eq!(read_lines(&in_blocks(text), true, Producer::Log).unwrap(), plain_lines(text));
}

/// An array of objects gives its items, however it is laid out.
fn split_values(text: &[u8]) {
    let found = unless_refused(read_lines(text, false, Producer::Person));
    unless_refused(read_lines(&in_blocks(text), true, Producer::Person));
    let Ok(items) = serde_json::from_slice::<Vec<&RawValue>>(text) else { return };
    if items.iter().all(|item| item.get().starts_with('{')) {
        assert!(found.unwrap().iter().map(|(_, value)| value).eq(items.iter().map(|item| item.get().as_bytes())));
    }
}

fn gzip_file(input: &[u8]) {
    for file in [input.to_vec(), with_valid_trailer(input)] {
        let mut text = Vec::new();
        let theirs = flate2::read::MultiGzDecoder::new(&file[..]).read_to_end(&mut text);
        if let (Some(ours), Ok(_)) = (unless_refused(read_lines(&file, true, Producer::Log)), theirs) {
            assert_eq!(ours, plain_lines(&text));
        }
    }
}

/// One member that states its size, with the checksum and length that its data calls for.
fn with_valid_trailer(input: &[u8]) -> Vec<u8> {
    let (mut member, mut text) = (Vec::new(), Vec::new());
    let data = input.get(gzip::HEADER_BYTES..input.len().saturating_sub(8)).unwrap_or_default();
    let _ = flate2::read::DeflateDecoder::new(data).read_to_end(&mut text);
    gzip::Packer::default().pack_member(b"", &mut member);
    member.truncate(gzip::HEADER_BYTES - 4);
    member.extend(((gzip::HEADER_BYTES + data.len() + 8) as u32).to_le_bytes());
    member.extend(data);
    member.extend([libdeflater::crc32(&text), text.len() as u32].map(u32::to_le_bytes).concat());
    member
}

fn tar_file(input: &[u8]) {
    let mut file = input.to_vec();
    for block in file.as_chunks_mut::<512>().0.iter_mut().filter(|block| archive::is_archive(*block)) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    let scratch = Scratch::new();
    let path = scratch.write("input.tar", &file);
    let index = archive::index(std::fs::File::open(&path).unwrap(), &path, &Control::default());
    for (name, mut span) in unless_refused(index).unwrap_or_default().members {
        assert!(names::is_confined(&format!("./{name}")) && names::plain(&name) == name, "{name:?}");
        assert_eq!(span.len(), span.read_to_end(&mut Vec::new()).unwrap() as u64);
    }
}

/// Reads a file as each kind of file with keys.
fn key_file(input: &[u8]) {
    let (scratch, cases) = (Scratch::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance/cases"));
    let path = scratch.write("keys", input);
    let verify = |package: &str, trust| {
        crate::verify(cases.join(package), &VerifyOptions { strict: false, trust }, &Control::default())
    };
    if unless_refused(Signers::read(&path)).is_some() {
        let trust = Trust { signers: Some(path.clone()), ..Trust::default() };
        let report = unless_refused(verify("signed-v1/valid/certificate/package", trust));
        assert!(report.is_none_or(|report| report.signature.signer.is_some_and(|signer| !signer.is_empty())));
    }
    unless_refused(SigningKey::read(&path, None));
    unless_refused(Encryption::of(&Seal { recipients: vec![path.display().to_string()], ..Seal::default() }, &path));
    // This takes longest, and most input is refused on its first line.
    if is_one_in(4, input) {
        let trust = Trust { identities: vec![path], ..Trust::default() };
        unless_refused(verify("encrypted-v1/valid/armored/package", trust));
    }
}

/// A folder: a package of any format, or a bundle. It is checked as it is, and then with its digests corrected.
pub(crate) fn package(input: &[u8]) {
    let (scratch, mut files) = (Scratch::new(), files_of(input));
    for _ in 0..6 {
        let folder = scratch.folder(&files);
        let Err(error) = check(&folder, is_one_in(4, input).then(|| scratch.path("store.db")).as_deref()) else {
            return;
        };
        let before = files.clone();
        error.findings().named().iter().for_each(|finding| take_actual_digest(&mut files, finding));
        list_as_they_are(&mut files);
        unless_refused(Err::<(), Error>(error));
        if files == before {
            return;
        }
    }
}

/// What is valid can be inspected, and restored into `db`.
fn check(folder: &Path, db: Option<&Path>) -> Result<()> {
    let (control, trust) = (&Control::default(), &Trust::default());
    let verify = |path: &Path, strict| crate::verify(path, &VerifyOptions { strict, ..Default::default() }, control);
    let report = match verify(folder, false) {
        Err(error) if error.reason() == Reason::MissingManifest => {
            return crate::inspect(folder, &Default::default(), control).map(drop);
        }
        Err(error) if error.reason() == Reason::UnsupportedFormat => {
            crate::handoffs::inspect_handoff(folder, None, trust, control)?;
            if let Some(db) = db {
                unless_refused(crate::handoffs::hydrate_handoff(folder, db, false, trust, control));
            }
            return Ok(());
        }
        report => report?,
    };
    unless_refused(verify(folder, true));
    let Some(db) = db else { return Ok(()) };
    assert_eq!(crate::inspect(folder, &Default::default(), control).unwrap().record_count, report.record_count);
    if report.format != Format::Delta {
        let restored = crate::hydrate(folder, db, &Default::default(), control).unwrap();
        assert_eq!(restored.loaded + restored.skipped_dupes, report.record_count);
        let copy = db.with_file_name("copy");
        assert_eq!(crate::snapshot(db, &copy, &Default::default(), control).unwrap().exported, restored.loaded);
        verify(&copy, false).unwrap();
    }
    Ok(())
}

/// Puts the digest that the verifier has worked out in the place of the one that was declared.
fn take_actual_digest(files: &mut [(String, Vec<u8>)], finding: &Finding) {
    let values = finding.expected.as_ref().zip(finding.actual.as_ref());
    let Some((declared, actual)) = values.filter(|(declared, actual)| [declared.len(), actual.len()] == [64; 2]) else {
        return;
    };
    for (_, content) in files {
        for start in Vec::from_iter(memchr::memmem::find_iter(content, declared)) {
            content[start..start + 64].copy_from_slice(actual.as_bytes());
        }
    }
}

/// Gives each file that the manifest lists its true size and digest.
fn list_as_they_are(files: &mut [(String, Vec<u8>)]) -> Option<()> {
    let place = files.iter().position(|(name, _)| name == MANIFEST)?;
    let mut manifest: Value = serde_json::from_slice(&files[place].1).ok()?;
    for (name, content) in &*files {
        if let Some(Value::Object(entry)) = manifest.get_mut("files")?.get_mut(name) {
            entry.insert("size".into(), json!(content.len()));
            entry.insert("sha256".into(), json!(Digest::from(Sha256::new_with_prefix(content))));
        }
    }
    files[place].1 = manifest.to_string().into();
    Some(())
}
