//! Gzip in independent members that state their size, so that both directions run in parallel.
//!
//! Any gzip reader takes such a file. The size is in an extra subfield, `HM`, which others skip.

use libdeflater::{CompressionLvl, Compressor, Decompressor};

use crate::limits;

pub(crate) const MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Deflate, FEXTRA, no time, unknown system, and one subfield of 4 bytes: the member's size.
pub(crate) const HEADER_START: [u8; 16] = [0x1f, 0x8b, 8, 4, 0, 0, 0, 0, 0, 0xff, 8, 0, b'H', b'M', 4, 0];
pub(crate) const HEADER_BYTES: usize = HEADER_START.len() + 4;
const TRAILER_BYTES: usize = 8;
/// A stored deflate block without text.
pub(crate) const EMPTY_BLOCK: [u8; 5] = [0, 0, 0, 0xff, 0xff];

/// How much text goes into one member.
const MEMBER_TEXT: usize = 1 << 20;
/// The largest member, packed or not, that is read in one piece.
pub(crate) const LARGEST_MEMBER: usize = 8 << 20;
/// Within 5% of the size of `gzip -9`. The next level saves 2% more, and takes a sixth longer.
const LEVEL: i32 = 4;

pub(crate) struct Packer {
    compressor: Compressor,
}

impl Default for Packer {
    fn default() -> Self {
        Self { compressor: Compressor::new(CompressionLvl::new(LEVEL).unwrap_or_default()) }
    }
}

impl Packer {
    /// Appends `text` as whole members.
    pub(crate) fn pack(&mut self, text: &[u8], out: &mut Vec<u8>) {
        text.chunks(MEMBER_TEXT).for_each(|piece| self.pack_member(piece, out));
    }

    pub(crate) fn pack_member(&mut self, text: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&HEADER_START);
        out.resize(start + HEADER_BYTES, 0);
        // Text that packs past the expansion limit would be refused as a bomb. Empty stored
        // blocks pad it.
        let body = out.len();
        out.resize(body + self.compressor.deflate_compress_bound(text.len()), 0);
        let packed = self.compressor.deflate_compress(text, &mut out[body..]).expect("the bound is large enough");
        out.truncate(body + packed);
        let shortfall = (text.len() / limits::EXPANSION_RATIO as usize).saturating_sub(packed);
        if shortfall > 0 {
            out.splice(body..body, EMPTY_BLOCK.repeat(shortfall.div_ceil(EMPTY_BLOCK.len())));
        }
        out.extend_from_slice(&libdeflater::crc32(text).to_le_bytes());
        out.extend_from_slice(&(text.len() as u32).to_le_bytes());
        let size = (out.len() - start) as u32;
        out[start + HEADER_START.len()..body].copy_from_slice(&size.to_le_bytes());
    }
}

/// The size of the member that starts with `header`, if it states one.
pub(super) fn stated_size(header: &[u8]) -> Option<usize> {
    let size = u32::from_le_bytes(header.strip_prefix(&HEADER_START)?.try_into().ok()?) as usize;
    Some(size).filter(|size| (HEADER_BYTES + TRAILER_BYTES..=LARGEST_MEMBER).contains(size))
}

/// How much text a whole member says that it holds, if that can be unpacked in one piece.
pub(crate) fn text_size(member: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*member.last_chunk()?) as usize).filter(|&size| size <= LARGEST_MEMBER)
}

/// Unpacks one whole member into `text`. `None` if it is damaged.
pub(crate) fn unpack(member: &[u8], text: &mut Vec<u8>) -> Option<()> {
    text.resize(text_size(member)?, 0);
    let mut decompressor = Decompressor::new();
    let mut unpacks = |member: &[u8]| decompressor.gzip_decompress(member, text).is_ok_and(|size| size == text.len());
    // libdeflate ignores what follows a member, which other readers would not. A member that ends
    // early has its length, the last four bytes of its trailer, somewhere before the end.
    let (shorter, length) = (&member[..member.len() - 1], member.last_chunk::<4>()?);
    let may_end_early = memchr::memmem::find(shorter.get(HEADER_BYTES..)?, length).is_some();
    (!(may_end_early && unpacks(shorter)) && unpacks(member)).then_some(())
}
