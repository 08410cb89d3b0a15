//! Recognises a transcript by its content, and opens its files.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::node::{self, Keep, Node};
use super::profile::Layout;
use super::reader::Reader;
use super::{Agent, PROFILES, Session, export};
use crate::format::jsonl::blocks::Blocks;
use crate::{At, Error, Reason, Result, limits};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// How many lines may come before one that tells the format and the project.
const OPENING_LINES: usize = 2000;
const MOST_FORKS: usize = 200;

/// A transcript of which only the opening has been read.
#[derive(Debug)]
pub(crate) struct Transcript {
    pub(crate) path: PathBuf,
    pub(crate) agent: Agent,
    pub(crate) session: Session,
    pub(super) reader: Reader,
    pub(super) parent: Option<Parent>,
}

/// The session that a fork continues.
#[derive(Clone, Debug)]
pub(super) struct Parent {
    pub(super) id: String,
    /// How much of its text belongs to the fork.
    pub(super) bytes: u64,
    /// The files that may hold it.
    pub(super) find: fn(id: &str, fork: &Path) -> Vec<PathBuf>,
}

/// One file of a transcript. Its length is fixed, because its agent may still be writing.
pub(super) struct Part {
    pub(super) path: PathBuf,
    pub(super) file_bytes: u64,
    /// Where to begin, in a plain file.
    pub(super) start: u64,
    /// How much of the unpacked text to read.
    pub(super) text_bytes: u64,
    pub(super) lacks_ancestor: bool,
}

impl Part {
    fn whole(path: &Path) -> Result<Self> {
        let file_bytes = fs::metadata(path).at(path)?.len();
        Ok(Self { path: path.to_owned(), file_bytes, start: 0, text_bytes: u64::MAX, lacks_ancestor: false })
    }

    fn text(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        let mut file = BufReader::new(file.take(self.file_bytes.saturating_sub(self.start)));
        if file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
            return Ok(Box::new(zstd::Decoder::with_buffer(file)?.take(self.text_bytes)));
        }
        Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(file).take(self.text_bytes)))
    }

    pub(super) fn blocks(&self) -> Result<Blocks<'_>> {
        Ok(Blocks::new(&self.path, self.text().at(&self.path)?, false, false))
    }
}

impl Transcript {
    /// The file that stands for `folder`, if the folder is one session.
    pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
        let names = [&export::HEADER].into_iter().chain(PROFILES.iter().flat_map(|profile| profile.session_files));
        let has_content = |file: &PathBuf| fs::metadata(file).is_ok_and(|file| file.is_file() && file.len() > 0);
        names.map(|name| folder.join(name)).find(has_content)
    }

    /// `None` if the file is no transcript.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        if let Some(header) = export::header_of(path) {
            return export::open(&header).map(Some);
        }
        let mut text = BufReader::new(Part::whole(path)?.text().at(path)?);
        let (mut found, mut is_known, mut line) = (None, false, Vec::new());
        for _ in 0..OPENING_LINES {
            line.clear();
            match text.by_ref().take(limits::LINE_BYTES as u64).read_until(b'\n', &mut line) {
                Ok(0 | limits::LINE_BYTES) => break,
                Err(error) if error.raw_os_error().is_none() => {
                    return Err(Error::refuse(Reason::InvalidSource, path, "the file does not unpack"));
                }
                read => read.at(path)?,
            };
            let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line).trim_ascii();
            for record in node::parse_line(line, opening_keys).records {
                found = found.or_else(|| Self::recognise(path, &record));
                if let Some((transcript, layout)) = &mut found {
                    is_known = (layout.read_header)(transcript, &record);
                }
            }
            if is_known {
                break;
            }
        }
        let Some((mut transcript, layout)) = found else { return Ok(None) };
        (layout.read_path)(&mut transcript.session, &std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        if transcript.session.id.is_empty() {
            transcript.session.id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(Some(transcript))
    }

    fn recognise(path: &Path, record: &Node<'_>) -> Option<(Self, &'static Layout)> {
        PROFILES.iter().find_map(|profile| {
            let layout = profile.layouts.iter().find(|layout| (layout.recognises)(record))?;
            let (path, agent, reader) = (path.to_owned(), profile.agent, layout.reader);
            Some((Self { path, agent, session: Session::default(), reader, parent: None }, layout))
        })
    }

    pub(super) fn start(&self, bytes: u64) -> Part {
        Part { path: self.path.clone(), file_bytes: u64::MAX, start: 0, text_bytes: bytes, lacks_ancestor: false }
    }

    /// The files to read, oldest ancestor first.
    pub(super) fn parts(&self) -> Result<Vec<Part>> {
        let (mut parts, mut next) = (vec![Part::whole(&self.path)?], self.parent.clone());
        while let Some(Parent { id, bytes: text_bytes, find }) = next.take() {
            let mut files = find(&id, &self.path).into_iter();
            let file =
                files.find(|file| parts.iter().all(|part| part.path != *file)).filter(|_| parts.len() < MOST_FORKS);
            match file.as_deref().map(Self::open).transpose()?.flatten() {
                Some(parent) => {
                    parts.insert(0, Part { text_bytes, ..Part::whole(&parent.path)? });
                    next = parent.parent;
                }
                None => parts[0].lacks_ancestor = true,
            }
        }
        Ok(parts)
    }
}

/// Large values that no header needs are skipped.
fn opening_keys(key: &str) -> Keep {
    match key {
        "base_instructions" | "instructions" | "message" | "attachment" | "toolUseResult" | "update" => Keep::Nothing,
        _ => Keep::Chosen,
    }
}
