//! One file of a source, on disk or in an archive. It can be read more than once.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{JsonStream, sniff};
use crate::io::zip::{self, Content};
use crate::io::{Span, files};
use crate::migration::System;
use crate::{At, Error, Finding, Reason, Result, limits, platform};

pub(crate) struct SourceFile {
    /// What messages show.
    pub(crate) path: PathBuf,
    pub(super) bytes: Bytes,
}

pub(super) enum Bytes {
    OnDisk(PathBuf),
    InArchive(Span, Content),
    InMemory(Arc<[u8]>),
}

pub(super) fn unreadable(path: &Path, error: io::Error) -> Error {
    zip::unreadable(path, Reason::DamagedSource, error)
}

impl SourceFile {
    /// The text file that the user named.
    pub(crate) fn named(path: &Path, system: System) -> Result<Self> {
        if sniff::may_be_text(path) { Self::at(path) } else { Err(sniff::mismatch(path, system)) }
    }

    /// `path` may be a link.
    pub(super) fn at(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), bytes: Bytes::OnDisk(platform::real_path(path).at(path)?) })
    }

    /// A text that lay inside the file at `path`.
    pub(crate) fn inside(path: &Path, text: &str) -> Self {
        Self { path: path.to_owned(), bytes: Bytes::InMemory(text.as_bytes().into()) }
    }

    pub(crate) fn open(&self) -> Result<Box<dyn Read>> {
        match &self.bytes {
            Bytes::OnDisk(real) => Ok(Box::new(files::open_regular(real).at(&self.path)?)),
            Bytes::InArchive(archive, content) => content.open(archive, &self.path),
            Bytes::InMemory(bytes) => Ok(Box::new(Cursor::new(bytes.clone()))),
        }
    }

    /// Windows tools save UTF-16 with a byte order mark. Anything else passes through.
    pub(super) fn open_as_utf8(&self) -> Result<Box<dyn Read>> {
        Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.open()?)))
    }

    pub(crate) fn read(&self) -> Result<Vec<u8>> {
        match &self.bytes {
            Bytes::OnDisk(real) => files::read_bytes(real, limits::DOCUMENT_BYTES),
            Bytes::InArchive(_, content) if content.size > limits::DOCUMENT_BYTES as u64 => {
                Err(files::too_large(&self.path, limits::DOCUMENT_BYTES))
            }
            _ => {
                let mut bytes = Vec::new();
                self.open()?.read_to_end(&mut bytes).map_err(|error| unreadable(&self.path, error))?;
                Ok(bytes)
            }
        }
    }

    /// The bytes, for a reader that seeks. A member of an archive is unpacked into a nameless file.
    pub(super) fn span(&self) -> Result<Span> {
        if let Bytes::OnDisk(real) = &self.bytes {
            return files::open_regular(real).and_then(Span::of).at(&self.path);
        }
        let (mut copy, folder) = files::nameless()?;
        self.copy_to(&mut copy)?;
        Span::of(copy).at(&folder)
    }

    pub(crate) fn copy_to(&self, target: &mut impl io::Write) -> Result<()> {
        io::copy(&mut self.open()?, target).map(drop).map_err(|error| unreadable(&self.path, error))
    }

    pub(crate) fn json(&self) -> Result<JsonStream> {
        Ok(JsonStream::new(self.open_as_utf8()?, &self.path))
    }

    /// The [outline](JsonStream::outline) of its first value. If that is no JSON, it says what else the file is.
    pub(crate) fn outline(&self, system: System) -> Result<String> {
        self.json()?.outline().map_err(|error| match error.reason() {
            Reason::DamagedSource if sniff::is_other(&self.path, system) => sniff::mismatch(&self.path, system),
            _ => error,
        })
    }

    pub(crate) fn lines(&self) -> Result<Lines> {
        Ok(Lines { bytes: BufReader::with_capacity(1 << 16, self.open_as_utf8()?), path: self.path.clone(), number: 0 })
    }
}

/// The lines of a text, each with its LF, CRLF or CR.
pub(crate) struct Lines {
    bytes: BufReader<Box<dyn Read>>,
    pub(super) path: PathBuf,
    /// That of the last line.
    pub(super) number: u64,
}

impl Lines {
    pub(crate) fn next_line(&mut self) -> Result<Option<String>> {
        let mut line = Vec::new();
        self.number += 1;
        let fault = |reason, message: String| Finding::new(reason, message).in_file(&self.path).at_line(self.number);
        while line.last() != Some(&b'\n') {
            let ahead = self.bytes.fill_buf().map_err(|error| unreadable(&self.path, error))?;
            if ahead.is_empty() || line.last() == Some(&b'\r') && ahead[0] != b'\n' {
                break;
            }
            let count = memchr::memchr2(b'\n', b'\r', ahead).map_or(ahead.len(), |end| end + 1);
            line.extend_from_slice(&ahead[..count]);
            self.bytes.consume(count);
            if line.len() > limits::LINE_BYTES {
                let message = format!("the line is longer than {} bytes", limits::LINE_BYTES);
                return Err(fault(Reason::LimitExceeded, message).into());
            }
        }
        let not_text = |_| fault(Reason::DamagedSource, format!("{}: save it as UTF-8", files::NOT_TEXT));
        Ok(Some(String::from_utf8(line).map_err(not_text)?).filter(|line| !line.is_empty()))
    }
}
