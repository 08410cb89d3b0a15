//! Recognises a transcript by its content, and opens its files.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::node::{self, Keep, Node};
use super::profile::{Layout, Storage};
use super::reader::Reader;
use super::{Agent, PROFILES, Session, database, document, export};
use crate::format::jsonl::blocks::Blocks;
use crate::io::files;
use crate::{At, Error, Reason, Result, limits};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// How many lines may come before one that tells the format and the project.
const OPENING_LINES: usize = 2000;
const MOST_FORKS: usize = 200;

/// The size of a transcript, and when it was last written.
pub(crate) type Stamp = (u64, SystemTime);

/// Takes one JSON record, and returns whether it wants the next.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<bool>;

/// Gives the records of a transcript that is not JSON lines, in order.
pub(super) type Records = fn(&Path, Sink<'_>) -> Result<()>;

pub(super) fn storages() -> impl Iterator<Item = &'static Storage> {
    PROFILES.iter().filter_map(|profile| profile.storage.as_ref())
}

pub(crate) fn stamp(path: &Path) -> Option<Stamp> {
    storages().find_map(|storage| (storage.stamp)(path)).or_else(|| {
        let file = fs::metadata(path).ok()?;
        Some((file.len(), file.modified().ok()?))
    })
}

/// The file that holds a transcript: itself, or its database.
pub(crate) fn file_of(path: &Path) -> &Path {
    database::split(path).map_or(path, |(database, _)| database)
}

/// The text of a file, in UTF-8 and without a byte order mark.
pub(super) fn text(path: &Path) -> Result<impl Read> {
    Part::whole(path)?.text().at(path)
}

/// A transcript of which only the opening has been read.
#[derive(Debug)]
pub(crate) struct Transcript {
    pub(crate) path: PathBuf,
    pub(crate) agent: Agent,
    pub(crate) session: Session,
    pub(super) reader: Reader,
    /// `None` for JSON lines.
    pub(super) records: Option<Records>,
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
        Ok(Self::of_size(path, fs::metadata(path).at(path)?.len()))
    }

    fn of_size(path: &Path, file_bytes: u64) -> Self {
        Self { path: path.to_owned(), file_bytes, start: 0, text_bytes: u64::MAX, lacks_ancestor: false }
    }

    fn text(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        let mut file = BufReader::new(file.take(self.file_bytes.saturating_sub(self.start)));
        if file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
            return Ok(Box::new(zstd::Decoder::with_buffer(file)?.take(self.text_bytes)));
        }
        Ok(Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file).take(self.text_bytes),
        ))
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
        if database::split(path).is_some() {
            return storages().find_map(|storage| (storage.open)(path).transpose()).transpose();
        }
        if database::is_database(path) {
            return Ok(None);
        }
        let Some((mut transcript, layout)) = Self::read_opening(path)? else { return Ok(None) };
        (layout.read_path)(&mut transcript.session, &std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        if transcript.session.id.is_empty() {
            transcript.session.id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(Some(transcript))
    }

    fn read_opening(path: &Path) -> Result<Option<(Self, &'static Layout)>> {
        let mut text = BufReader::new(text(path)?);
        let (mut found, mut is_first, mut is_known, mut line) = (None, true, false, Vec::new());
        for _ in 0..OPENING_LINES {
            line.clear();
            let length = match text.by_ref().take(limits::LINE_BYTES as u64).read_until(b'\n', &mut line) {
                Err(error) if error.raw_os_error().is_none() => {
                    return Err(Error::refuse(Reason::InvalidSource, path, "the file does not unpack"));
                }
                read => read.at(path)?,
            };
            let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line).trim_ascii();
            let parsed = node::parse_line(line, opening_keys);
            // A whole object on a line of its own is the first of many, unless it holds the messages.
            let may_be_document = match parsed.records.first() {
                Some(first) if !parsed.is_torn || layout_of(first).is_some() => first[document::MESSAGES].exists(),
                _ => true,
            };
            if !line.is_empty()
                && std::mem::take(&mut is_first)
                && may_be_document
                && let Some(document) = Self::read_document(path)?
            {
                return Ok(Some(document));
            }
            if matches!(length, 0 | limits::LINE_BYTES) {
                break;
            }
            for record in parsed.records {
                found = found.or_else(|| Self::recognise(path, &record));
                if let Some((transcript, layout)) = &mut found {
                    is_known = (layout.read_header)(transcript, &record);
                }
            }
            if is_known {
                break;
            }
        }
        Ok(found)
    }

    fn read_document(path: &Path) -> Result<Option<(Self, &'static Layout)>> {
        let Some(header) = document::header(path)? else { return Ok(None) };
        Ok(Self::with_header(path, &Node::parse(&header), document::records))
    }

    /// A transcript that is not JSON lines, from the first of its `records`.
    pub(super) fn with_header(path: &Path, header: &Node<'_>, records: Records) -> Option<(Self, &'static Layout)> {
        let (mut transcript, layout) = Self::recognise(path, header)?;
        transcript.records = Some(records);
        (layout.read_header)(&mut transcript, header);
        Some((transcript, layout))
    }

    fn recognise(path: &Path, record: &Node<'_>) -> Option<(Self, &'static Layout)> {
        let (agent, layout) = layout_of(record)?;
        let (path, session, reader) = (path.to_owned(), Session::default(), layout.reader);
        Some((Self { path, agent, session, reader, records: None, parent: None }, layout))
    }

    pub(super) fn start(&self, bytes: u64) -> Part {
        Part { text_bytes: bytes, ..Part::of_size(&self.path, u64::MAX) }
    }

    /// Whether `words` stand in about the first `bytes`. JSON must have no need to escape them.
    pub(crate) fn opens_with(&self, words: &str, bytes: u64) -> bool {
        let has_them = |text: &[u8]| memchr::memmem::find(text, words.as_bytes()).is_some();
        let Some(records) = self.records else {
            return files::read_start(&self.path, bytes).is_ok_and(|opening| has_them(&opening));
        };
        let (mut is_found, mut read) = (false, 0);
        let _ = records(&self.path, &mut |record| {
            (is_found, read) = (has_them(record), read + record.len() as u64);
            Ok(!is_found && read < bytes)
        });
        is_found
    }

    /// The files to read, oldest ancestor first.
    pub(super) fn parts(&self) -> Result<Vec<Part>> {
        if self.records.is_some() {
            return Ok(vec![Part::of_size(&self.path, stamp(&self.path).map_or(0, |(bytes, _)| bytes))]);
        }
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

pub(super) fn layout_of(record: &Node<'_>) -> Option<(Agent, &'static Layout)> {
    PROFILES
        .iter()
        .find_map(|profile| Some((profile.agent, profile.layouts.iter().find(|layout| (layout.recognises)(record))?)))
}

/// Large values that no header needs are skipped.
fn opening_keys(key: &str) -> Keep {
    match key {
        "base_instructions" | "instructions" | "attachment" | "toolUseResult" | "update" => Keep::Nothing,
        "parts" | "systemPayload" | document::MESSAGES => Keep::Source,
        _ => Keep::Chosen,
    }
}
