//! Reads a file, plain or gzip, as a series of blocks of its text.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;
use sha2::{Digest as _, Sha256};

use super::gzip;
use crate::io::Digest;
use crate::{At, Error, Reason, Result, limits};

/// Small enough to stay in a core's cache from reading to loading.
const BLOCK_BYTES: usize = 256 << 10;

/// A piece of the text, which may start and end anywhere.
#[derive(Default)]
pub(crate) struct Block {
    buffer: Vec<u8>,
    length: usize,
    /// A gzip member that has yet to be unpacked, unless empty.
    member: Vec<u8>,
    /// How many bytes of the file this block stands for.
    pub(super) file_bytes: u64,
    pub(crate) is_last: bool,
}

impl Block {
    /// The text. Unpacking happens here, outside the reader's lock.
    pub(crate) fn text(&mut self, path: &Path) -> Result<&[u8]> {
        if !self.member.is_empty() {
            gzip::unpack(&self.member, &mut self.buffer).ok_or_else(|| corrupt(path, "a member does not unpack"))?;
            self.length = self.buffer.len();
            self.member.clear();
        }
        Ok(&self.buffer[..self.length])
    }

    fn fill(&mut self, from: &mut impl Read) -> io::Result<()> {
        self.buffer.resize(BLOCK_BYTES, 0);
        while self.length < BLOCK_BYTES {
            match from.read(&mut self.buffer[self.length..]) {
                Ok(0) => break,
                Ok(count) => self.length += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn corrupt(path: &Path, detail: impl std::fmt::Display) -> Error {
    Error::refuse(Reason::CorruptCompression, path, format!("the gzip data is damaged: {detail}"))
}

/// Counts the bytes of a file as they are read, and hashes them if asked.
struct CountingReader {
    file: Box<dyn Read + Send>,
    count: u64,
    hasher: Option<Sha256>,
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.count += count as u64;
        if let Some(hasher) = &mut self.hasher {
            hasher.update(&buffer[..count]);
        }
        Ok(count)
    }
}

/// The file, behind bytes that were read ahead and put back.
type Input = io::Chain<Cursor<Vec<u8>>, BufReader<CountingReader>>;

enum State {
    Plain(Input),
    /// At the start of a member, after only members that state their size.
    Sized(Input),
    /// Inside gzip data from another writer.
    Streaming(Box<GzDecoder<Input>>),
    Ended(Input),
}

pub(crate) struct Blocks<'a> {
    path: &'a Path,
    /// Taken while a block is read, and gone after an error.
    state: Option<State>,
    /// Without a manifest, only an empty last member shows that a gzip file is whole.
    needs_end_mark: bool,
    reported: u64,
    expanded: u64,
}

impl<'a> Blocks<'a> {
    /// With `hash_packed`, [`Blocks::packed_digest`] has the digest of a gzip file as it is.
    pub(crate) fn new(path: &'a Path, file: Box<dyn Read + Send>, is_gzip: bool, hash_packed: bool) -> Self {
        let counter = CountingReader { file, count: 0, hasher: (is_gzip && hash_packed).then(Sha256::new) };
        let input = Cursor::new(Vec::new()).chain(BufReader::with_capacity(64 << 10, counter));
        let state = if is_gzip { State::Sized(input) } else { State::Plain(input) };
        Self { path, state: Some(state), needs_end_mark: !hash_packed, reported: 0, expanded: 0 }
    }

    /// For a reader that does not ask whether the file is whole.
    pub(crate) fn without_end_mark(self) -> Self {
        Self { needs_end_mark: false, ..self }
    }

    pub(crate) fn path(&self) -> &'a Path {
        self.path
    }

    fn counter(&self) -> Option<&CountingReader> {
        let input = match self.state.as_ref()? {
            State::Plain(input) | State::Sized(input) | State::Ended(input) => input,
            State::Streaming(decoder) => decoder.get_ref(),
        };
        Some(input.get_ref().1.get_ref())
    }

    pub(crate) fn packed_digest(&self) -> Option<Digest> {
        self.counter()?.hasher.clone().map(Digest::from)
    }

    /// Reads the next block. False once the last has been handed out.
    pub(crate) fn read(&mut self, block: &mut Block) -> Result<bool> {
        let Some(state) = self.state.take_if(|state| !matches!(state, State::Ended(_))) else { return Ok(false) };
        block.length = 0;
        let state = match self.advance(state, block) {
            // Errors of the decoder, unlike those of the system, have no error number.
            Err(error) if error.raw_os_error().is_none() => return Err(corrupt(self.path, error)),
            state => state.at(self.path)?,
        };
        block.is_last = matches!(state, State::Ended(_));
        self.state = Some(state);

        let read = self.counter().map_or(0, |counter| counter.count);
        block.file_bytes = read - std::mem::replace(&mut self.reported, read);
        self.expanded += gzip::text_size(&block.member).unwrap_or(block.length) as u64;
        if self.expanded > limits::expansion_budget(read) {
            let message = format!("the gzip data expands to more than {} times its size", limits::EXPANSION_RATIO);
            return Err(Error::refuse(Reason::LimitExceeded, self.path, message));
        }
        Ok(true)
    }

    fn advance(&self, state: State, block: &mut Block) -> io::Result<State> {
        match state {
            State::Plain(mut input) | State::Ended(mut input) => {
                block.fill(&mut input)?;
                Ok(if block.length < BLOCK_BYTES { State::Ended(input) } else { State::Plain(input) })
            }
            State::Sized(mut input) => {
                let member = &mut block.member;
                input.by_ref().take(gzip::HEADER_BYTES as u64).read_to_end(member)?;
                if let Some(size) = gzip::stated_size(member) {
                    input.by_ref().take((size - gzip::HEADER_BYTES) as u64).read_to_end(member)?;
                    if let Some(text) = gzip::text_size(member).filter(|_| member.len() == size) {
                        let is_last = input.fill_buf()?.is_empty();
                        if is_last && text > 0 && self.needs_end_mark {
                            return Err(io::Error::other("it ends before its last member"));
                        }
                        return Ok(if is_last { State::Ended(input) } else { State::Sized(input) });
                    }
                }
                let input = Cursor::new(std::mem::take(member)).chain(input.into_inner().1);
                let is_first = self.reported == 0;
                if is_first { Ok(State::Streaming(Box::new(GzDecoder::new(input)))) } else { next_member(input) }
            }
            State::Streaming(mut decoder) => {
                block.fill(&mut decoder)?;
                if block.length < BLOCK_BYTES {
                    next_member(decoder.into_inner())
                } else {
                    Ok(State::Streaming(decoder))
                }
            }
        }
    }
}

/// Skips the zeros that tapes and some archivers pad a member with.
fn next_member(mut input: Input) -> io::Result<State> {
    loop {
        let ahead = input.fill_buf()?;
        match ahead.iter().take_while(|&&byte| byte == 0).count() {
            _ if ahead.is_empty() => return Ok(State::Ended(input)),
            0 => return Ok(State::Streaming(Box::new(GzDecoder::new(input)))),
            zeros => input.consume(zeros),
        }
    }
}
