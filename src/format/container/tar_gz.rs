//! A `.tar.gz` as one plain gzip member, which is all that some readers take (Python's `r|gz`).
//!
//! The member is made of pieces that are compressed apart, so that both directions run in parallel
//! and damage costs one piece. Each starts with a header that has its sizes and CRC-32. That is
//! a run of empty deflate blocks, and keeps its values in their padding bits, which readers skip.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::{Compress, Compression, Crc, FlushCompress};
use parking_lot::Mutex;

use crate::format::jsonl::gzip;
use crate::format::jsonl::gzip::EMPTY_BLOCK;
use crate::io::{Append, files, parallel, relay};
use crate::{At, Control, Error, Reason, Result, limits};

/// Deflate, no optional field, no time, unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// The empty block that ends deflate data.
const LAST_BLOCK: [u8; 2] = [3, 0];
/// Three numbers of 32 bits, with four bits in each block.
pub(crate) const PIECE_HEADER_BYTES: usize = 24 * EMPTY_BLOCK.len();
/// The padding bit that every block of a header has set.
const MARKER_BIT: u8 = 0b1000;
const LEVEL: u32 = 3;

#[derive(Clone, Copy)]
pub(crate) struct PieceHeader {
    /// How many bytes of deflate data follow.
    pub(crate) size: u32,
    pub(crate) text_size: u32,
    crc: u32,
}

impl PieceHeader {
    fn encode(self) -> Vec<u8> {
        let bytes = [self.size, self.text_size, self.crc].map(u32::to_le_bytes);
        let nibbles = bytes.as_flattened().iter().flat_map(|byte| [byte << 4, byte & 0xf0]);
        nibbles.flat_map(|nibble| [nibble | MARKER_BIT, 0, 0, 0xff, 0xff]).collect()
    }

    /// The header at the start of `bytes`, if its piece is within the limits.
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let mut all = 0_u128;
        for (index, block) in bytes.get(..PIECE_HEADER_BYTES)?.chunks(EMPTY_BLOCK.len()).enumerate() {
            if block[0] & 0x0f != MARKER_BIT || block[1..] != EMPTY_BLOCK[1..] {
                return None;
            }
            all |= u128::from(block[0] >> 4) << (4 * index);
        }
        let header = Self { size: all as u32, text_size: (all >> 32) as u32, crc: (all >> 64) as u32 };
        let is_bomb = u64::from(header.text_size) / limits::EXPANSION_RATIO > u64::from(header.size);
        (!is_bomb && header.size.max(header.text_size) as usize <= gzip::LARGEST_MEMBER).then_some(header)
    }

    /// Unpacks the piece's `data` into `text`. `None` if it is damaged.
    pub(crate) fn unpack(self, data: &[u8], text: &mut Vec<u8>) -> Option<()> {
        gzip::unpack(&[&GZIP_HEADER, data, &trailer(self.crc, self.text_size)].concat(), text)
    }
}

fn trailer(crc: u32, text_size: u32) -> Vec<u8> {
    [&LAST_BLOCK[..], &crc.to_le_bytes(), &text_size.to_le_bytes()].concat()
}

/// Whether a file that starts with `head` is made of pieces.
pub(super) fn has_pieces(head: &[u8]) -> bool {
    head.strip_prefix(&GZIP_HEADER).and_then(PieceHeader::read).is_some()
}

pub(super) fn compress(mut from: &File, shown: &Path, write: Append<'_>, control: &Control) -> Result<()> {
    write(&GZIP_HEADER)?;
    let output = Mutex::new((write, Crc::new()));
    parallel::run(
        parallel::threads(),
        |text: &mut Vec<u8>| relay::read_block(&mut from, text, shown),
        |text, ticket| {
            let mut crc = Crc::new();
            crc.update(text);
            let data = deflate(text).at(shown)?;
            let header = PieceHeader { size: data.len() as u32, text_size: text.len() as u32, crc: crc.sum() };
            text.clear();
            ticket.take_turn()?;
            let (write, whole) = &mut *output.lock();
            whole.combine(&crc);
            write(&header.encode())?;
            write(&data).and_then(|()| control.check())
        },
    )?;
    let (write, whole) = output.into_inner();
    write(&trailer(whole.sum(), whole.amount()))
}

/// Blocks that end at a byte, and of which none is the last.
fn deflate(text: &[u8]) -> io::Result<Vec<u8>> {
    // With room for the worst case, one call does it all.
    let mut data = Vec::with_capacity(2 * text.len() + 1024);
    Compress::new(Compression::new(LEVEL), false).compress_vec(text, &mut data, FlushCompress::Sync)?;
    // Text that packs past the expansion limit would be refused as a bomb.
    while data.len() < text.len() / limits::EXPANSION_RATIO as usize {
        data.extend_from_slice(&EMPTY_BLOCK);
    }
    Ok(data)
}

#[derive(Default)]
struct Piece {
    header: Option<PieceHeader>,
    data: Vec<u8>,
    text: Vec<u8>,
}

/// Unpacks a file that [`has_pieces`].
pub(super) fn unpack(mut from: impl Read + Send, path: &Path, write: Append<'_>, control: &Control) -> Result<()> {
    let damaged = |why| Error::refuse(Reason::CorruptCompression, path, format!("the gzip data is damaged: {why}"));
    let mut read = |count: usize, bytes: &mut Vec<u8>| {
        bytes.clear();
        from.by_ref().take(count as u64).read_to_end(bytes).at(path)
    };
    let mut ahead = Vec::new();
    read(GZIP_HEADER.len(), &mut ahead)?;
    let output = Mutex::new((write, Crc::new()));
    parallel::run(
        parallel::threads(),
        |piece: &mut Piece| {
            read(PIECE_HEADER_BYTES, &mut ahead)?;
            piece.header = PieceHeader::read(&ahead);
            piece.header.map_or(Ok(false), |header| read(header.size as usize, &mut piece.data).map(|_| true))
        },
        |Piece { header, data, text }, ticket| {
            header.and_then(|header| header.unpack(data, text)).ok_or_else(|| damaged("a piece does not unpack"))?;
            let mut crc = Crc::new();
            crc.update(text);
            ticket.take_turn()?;
            let (write, whole) = &mut *output.lock();
            whole.combine(&crc);
            write(text).and_then(|()| control.check())
        },
    )?;
    let (_, whole) = output.into_inner();
    let padding = ahead.strip_prefix(trailer(whole.sum(), whole.amount()).as_slice());
    // Tapes and some archivers pad a file with zeros.
    let check = |bytes: &[u8]| if files::is_zero(bytes) { Ok(()) } else { Err(damaged("something follows it")) };
    let padding = padding.ok_or_else(|| damaged("it does not end in its checksum"))?;
    files::copy_blocks(padding.chain(from), path, check, control)
}
