//! Decrypts and unpacks all that can be, and goes on after each damaged extent.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use flate2::bufread::{DeflateDecoder, GzDecoder};

use super::bytes::{Bytes, BytesWriter};
use crate::format::container::tar_gz::{PIECE_HEADER_BYTES, PieceHeader};
use crate::format::jsonl::gzip;
use crate::format::jsonl::gzip::EMPTY_BLOCK;
use crate::io::files::is_zero;
use crate::sealing::{Encrypted, Trust};
use crate::{Control, Error, Reason, Result, limits};

/// age authenticates each chunk of this size on its own.
const AGE_CHUNK: u64 = 64 << 10;
/// The start of any gzip member.
const MEMBER_START: [u8; 3] = [0x1f, 0x8b, 8];
const PLAIN_HEADER: u64 = 10;
const MOST_PADDING: usize = 10 << 10;
/// How often a damaged extent is unpacked: to check it, with each size of header, and to keep it.
const PASSES: u64 = 6;

pub(super) fn decrypt(bytes: &Bytes, trust: &Trust, control: &Control) -> Result<Bytes> {
    let mut plaintext = Encrypted::open_seekable(bytes.span(), &bytes.path)?.plaintext(trust, control)?;
    let (mut output, mut chunk, mut is_in_gap) = (BytesWriter::new()?, Vec::new(), false);
    for start in (0..bytes.len()).step_by(AGE_CHUNK as usize) {
        // A seek to the very start of a chunk would also demand an intact end of the file.
        let mut seek = |to| plaintext.seek(SeekFrom::Start(to)).is_ok();
        let is_intact = seek(start + 1) && seek(start);
        chunk.clear();
        if is_intact {
            // An error here is about the end of the file, and what was read before it is authentic.
            let _ = plaintext.by_ref().take(AGE_CHUNK).read_to_end(&mut chunk);
            if std::mem::take(&mut is_in_gap) {
                output.write_gap()?;
            }
            output.write(&chunk)?;
        }
        is_in_gap |= !is_intact;
        control.check()?;
    }
    output.finish(&bytes.path)
}

/// The text of a payload, which is gzip if it starts so or has a member of ours anywhere.
pub(super) fn text_of(payload: Bytes, control: &Control) -> Result<Bytes> {
    let is_gzip = payload.read(0, 2)? == gzip::MAGIC || !payload.find_all(&gzip::HEADER_START, control)?.is_empty();
    if is_gzip { unpack(&payload, control) } else { Ok(payload) }
}

pub(super) fn unpack(packed: &Bytes, control: &Control) -> Result<Bytes> {
    let limit = limits::expansion_budget(packed.len());
    let mut unpacker = Unpacker { packed, control, budget: PASSES * limit, output: BytesWriter::new()? };
    let mut position = 0;
    // A member or a piece can be unpacked without what came before it.
    let pieces = packed.find_all(&EMPTY_BLOCK[1..], control)?.into_iter().map(|at| at.saturating_sub(1));
    let mut starts = packed.find_all(&MEMBER_START, control)?;
    starts.extend(pieces.chain([packed.len()]));
    starts.sort_unstable();
    let mut damaged_from = 0;
    for start in starts {
        if start < position {
            continue;
        }
        let head = packed.read(start, PIECE_HEADER_BYTES)?;
        let piece = PieceHeader::read(&head);
        let intact_end = unpacker.end_if_intact(start, &head)?;
        // The same few bytes also turn up by chance.
        if intact_end.is_none() && piece.is_none() && !head.starts_with(&gzip::HEADER_START) && !head.is_empty() {
            continue;
        }
        unpacker.write_damaged(damaged_from..start)?;
        if let Some(end) = intact_end {
            let data = if piece.is_some() { Data::Deflate } else { Data::Member };
            unpacker.inflate(start..end, data, true)?;
        }
        if unpacker.output.length > limit {
            return Err(too_large(packed));
        }
        (position, damaged_from) = (intact_end.unwrap_or(start + 1), intact_end.unwrap_or(start));
    }
    unpacker.output.finish(&packed.path)
}

#[derive(Clone, Copy)]
enum Data {
    Member,
    Deflate,
}

struct Inflated {
    text_bytes: u64,
    /// Where the decoder stopped.
    end: u64,
    is_intact: bool,
}

struct Unpacker<'a> {
    packed: &'a Bytes,
    control: &'a Control,
    /// How much more text may be unpacked, trials included.
    budget: u64,
    output: BytesWriter,
}

impl Unpacker<'_> {
    /// The end of the member or piece at `start`, if it fits its checksum.
    fn end_if_intact(&mut self, start: u64, head: &[u8]) -> Result<Option<u64>> {
        if let Some(piece) = PieceHeader::read(head) {
            let data = self.packed.read(start + PIECE_HEADER_BYTES as u64, piece.size as usize)?;
            return Ok(piece.unpack(&data, &mut Vec::new()).map(|()| start + (PIECE_HEADER_BYTES + data.len()) as u64));
        }
        if !head.starts_with(&MEMBER_START) {
            return Ok(None);
        }
        let member = self.inflate(start..self.packed.len(), Data::Member, false)?;
        Ok(member.is_intact.then_some(member.end))
    }

    /// Writes what an extent still unpacks to. Its header may be the damaged part, so each size of one is tried.
    fn write_damaged(&mut self, extent: Range<u64>) -> Result<()> {
        // Anything this short is only the header or the trailer of a file in pieces.
        if extent.end - extent.start <= PLAIN_HEADER {
            return Ok(());
        }
        // Tapes and archives pad a file with zeros.
        let is_last = extent.end == self.packed.len() && extent.end - extent.start <= MOST_PADDING as u64;
        if is_last && is_zero(&self.packed.read(extent.start, MOST_PADDING)?) {
            return Ok(());
        }
        let headers = [PLAIN_HEADER, gzip::HEADER_BYTES as u64, PIECE_HEADER_BYTES as u64];
        let mut best = (self.inflate(extent.clone(), Data::Member, false)?, extent.start, Data::Member);
        for start in headers.map(|header| extent.start + header) {
            let trial = self.inflate(start..extent.end, Data::Deflate, false)?;
            if trial.text_bytes > best.0.text_bytes {
                best = (trial, start, Data::Deflate);
            }
        }
        let (before, (_, start, data)) = (self.output.length, best);
        let inflated = self.inflate(start..extent.end, data, true)?;
        self.output.unverified.push(before..self.output.length);
        if inflated.end + PLAIN_HEADER < extent.end { self.output.write_gap() } else { Ok(()) }
    }

    fn inflate(&mut self, range: Range<u64>, data: Data, keeps: bool) -> Result<Inflated> {
        let mut input = BufReader::new(self.packed.slice(range.clone()));
        let mut decoder: Box<dyn Read> = match data {
            Data::Member => Box::new(GzDecoder::new(&mut input)),
            Data::Deflate => Box::new(DeflateDecoder::new(&mut input)),
        };
        // Small, because a read that fails returns nothing of what it had unpacked.
        let (mut buffer, mut text_bytes) = ([0; 128], 0);
        let is_intact = loop {
            match decoder.read(&mut buffer) {
                Ok(0) => break true,
                Ok(count) => {
                    text_bytes += count as u64;
                    self.budget = self.budget.checked_sub(count as u64).ok_or_else(|| too_large(self.packed))?;
                    if keeps {
                        self.output.write(&buffer[..count])?;
                    }
                }
                Err(source) if source.raw_os_error().is_some() => {
                    return Err(Error::Io { path: self.packed.path.clone(), source });
                }
                Err(_) => break false,
            }
            self.control.check()?;
        };
        drop(decoder);
        let unread = input.buffer().len() as u64 + input.get_ref().len();
        Ok(Inflated { text_bytes, end: range.end - unread, is_intact })
    }
}

fn too_large(packed: &Bytes) -> Error {
    Error::refuse(Reason::LimitExceeded, &packed.path, "the gzip data expands to too many times its size")
}
