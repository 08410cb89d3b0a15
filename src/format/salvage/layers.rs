//! Decrypts and unpacks all that can be, and goes on after each damaged stretch.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use flate2::bufread::{DeflateDecoder, GzDecoder};

use super::bytes::{Bytes, Spool};
use crate::format::container::tar_gz::{STAMP_BYTES, Stamp};
use crate::format::jsonl::gzip::{self, EMPTY_BLOCK};
use crate::sealing::decrypt::Encrypted;
use crate::sealing::options::Trust;
use crate::{Control, Error, Reason, Result, limits};

/// age authenticates each chunk of this size on its own.
const AGE_CHUNK: u64 = 64 << 10;
/// The start of any gzip member.
const MEMBER_START: [u8; 3] = [0x1f, 0x8b, 8];
const PLAIN_HEADER: u64 = 10;
const MOST_PADDING: usize = 10 << 10;
/// How often a damaged stretch is unpacked: to check it, with each size of header, and to keep it.
const PASSES: u64 = 6;

pub(super) fn decrypt(bytes: &Bytes, trust: &Trust, control: &Control) -> Result<Bytes> {
    let mut plaintext = Encrypted::open_seekable(bytes.span(), &bytes.path)?.plaintext(trust, control)?;
    let (mut spool, mut chunk, mut is_in_gap) = (Spool::new()?, Vec::new(), false);
    for start in (0..bytes.len()).step_by(AGE_CHUNK as usize) {
        // A seek to the very start of a chunk would also demand a sound end of the file.
        let mut seek = |to| plaintext.seek(SeekFrom::Start(to)).is_ok();
        let is_sound = seek(start + 1) && seek(start);
        chunk.clear();
        if is_sound {
            // An error here is about the end of the file, and what was read before it is authentic.
            let _ = plaintext.by_ref().take(AGE_CHUNK).read_to_end(&mut chunk);
            if std::mem::take(&mut is_in_gap) {
                spool.write_gap()?;
            }
            spool.write(&chunk)?;
        }
        is_in_gap |= !is_sound;
        control.check()?;
    }
    spool.finish(&bytes.path)
}

/// The text of a payload, which is gzip if it starts so or has a member of ours anywhere.
pub(super) fn text_of(payload: Bytes, control: &Control) -> Result<Bytes> {
    let is_gzip = payload.read(0, 2)? == gzip::MAGIC || !payload.find_all(&gzip::HEADER_START, control)?.is_empty();
    if is_gzip { unpack(&payload, control) } else { Ok(payload) }
}

pub(super) fn unpack(packed: &Bytes, control: &Control) -> Result<Bytes> {
    let limit = limits::EXPANSION_ALLOWANCE + limits::EXPANSION_RATIO * packed.len();
    let mut unpacker = Unpacker { packed, control, room: PASSES * limit, spool: Spool::new()? };
    let mut position = 0;
    // A member or a piece can be unpacked without what came before it.
    let stamps = packed.find_all(&EMPTY_BLOCK[1..], control)?.into_iter().map(|at| at.saturating_sub(1));
    let mut starts = packed.find_all(&MEMBER_START, control)?;
    starts.extend(stamps.chain([packed.len()]));
    starts.sort_unstable();
    let mut damaged_from = 0;
    for start in starts {
        if start < position {
            continue;
        }
        let head = packed.read(start, STAMP_BYTES)?;
        let stamp = Stamp::read(&head);
        let sound_end = unpacker.end_if_sound(start, &head)?;
        // The same few bytes also turn up by chance.
        if sound_end.is_none() && stamp.is_none() && !head.starts_with(&gzip::HEADER_START) && !head.is_empty() {
            continue;
        }
        unpacker.write_damaged(damaged_from..start)?;
        if let Some(end) = sound_end {
            let data = if stamp.is_some() { Data::Deflate } else { Data::Member };
            unpacker.inflate(start..end, data, true)?;
        }
        if unpacker.spool.length > limit {
            return Err(too_large(packed));
        }
        (position, damaged_from) = (sound_end.unwrap_or(start + 1), sound_end.unwrap_or(start));
    }
    unpacker.spool.finish(&packed.path)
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
    is_sound: bool,
}

struct Unpacker<'a> {
    packed: &'a Bytes,
    control: &'a Control,
    /// How much more text may be unpacked, trials included.
    room: u64,
    spool: Spool,
}

impl Unpacker<'_> {
    /// The end of the member or piece at `start`, if it fits its checksum.
    fn end_if_sound(&mut self, start: u64, head: &[u8]) -> Result<Option<u64>> {
        if let Some(stamp) = Stamp::read(head) {
            let data = self.packed.read(start + STAMP_BYTES as u64, stamp.size as usize)?;
            return Ok(stamp.unpack(&data, &mut Vec::new()).map(|()| start + (STAMP_BYTES + data.len()) as u64));
        }
        if !head.starts_with(&MEMBER_START) {
            return Ok(None);
        }
        let member = self.inflate(start..self.packed.len(), Data::Member, false)?;
        Ok(member.is_sound.then_some(member.end))
    }

    /// Writes what a stretch still unpacks to. Its header may be the damaged part, so each size of one is tried.
    fn write_damaged(&mut self, stretch: Range<u64>) -> Result<()> {
        // So short a stretch is only the header or the trailer of a file in pieces.
        if stretch.end - stretch.start <= PLAIN_HEADER {
            return Ok(());
        }
        // Tapes and archives pad a file with zeros.
        let is_last = stretch.end == self.packed.len() && stretch.end - stretch.start <= MOST_PADDING as u64;
        if is_last && self.packed.read(stretch.start, MOST_PADDING)?.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        let headers = [PLAIN_HEADER, gzip::HEADER_BYTES as u64, STAMP_BYTES as u64];
        let mut best = (self.inflate(stretch.clone(), Data::Member, false)?, stretch.start, Data::Member);
        for start in headers.map(|header| stretch.start + header) {
            let trial = self.inflate(start..stretch.end, Data::Deflate, false)?;
            if trial.text_bytes > best.0.text_bytes {
                best = (trial, start, Data::Deflate);
            }
        }
        let (before, (_, start, data)) = (self.spool.length, best);
        let inflated = self.inflate(start..stretch.end, data, true)?;
        self.spool.doubted.push(before..self.spool.length);
        if inflated.end + PLAIN_HEADER < stretch.end { self.spool.write_gap() } else { Ok(()) }
    }

    fn inflate(&mut self, range: Range<u64>, data: Data, keeps: bool) -> Result<Inflated> {
        let mut input = BufReader::new(self.packed.slice(range.clone()));
        let mut decoder: Box<dyn Read> = match data {
            Data::Member => Box::new(GzDecoder::new(&mut input)),
            Data::Deflate => Box::new(DeflateDecoder::new(&mut input)),
        };
        // Small, because a read that fails returns nothing of what it had unpacked.
        let (mut buffer, mut text_bytes) = ([0; 128], 0);
        let is_sound = loop {
            match decoder.read(&mut buffer) {
                Ok(0) => break true,
                Ok(count) => {
                    text_bytes += count as u64;
                    self.room = self.room.checked_sub(count as u64).ok_or_else(|| too_large(self.packed))?;
                    if keeps {
                        self.spool.write(&buffer[..count])?;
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
        Ok(Inflated { text_bytes, end: range.end - unread, is_sound })
    }
}

fn too_large(packed: &Bytes) -> Error {
    Error::refuse(Reason::LimitExceeded, &packed.path, "the gzip data expands to too many times its size")
}
