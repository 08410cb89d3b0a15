//! Cuts blocks of text into numbered lines, and hands them to all cores.

use std::ops::Range;
use std::path::Path;

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use super::blocks::{Block, Blocks};
use super::values::{self, Values};
use crate::io::{BOM, Digest, Ticket, parallel};
use crate::{Control, Finding, Reason, Result, limits};

/// Who wrote a file, which decides how it is split and whether it is hashed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Producer {
    /// A package, whose manifest has its digest.
    Package,
    /// A program that appends lines.
    Log,
    /// A person or a script, who may have written an array or indented objects instead of lines.
    Person,
}

/// What reading a whole file showed.
pub(crate) struct LineStats {
    /// The digest of the text, if it was asked for.
    pub(crate) digest: Option<Digest>,
    /// How many lines were not blank.
    pub(crate) count: u64,
    /// How many lines there were.
    pub(crate) lines: u64,
    /// The first line that is blank, padded, or not ended by one LF.
    pub(crate) first_irregular: Option<u64>,
}

/// The lines that end in one block, without padding. None is blank.
#[derive(Default)]
pub(crate) struct Lines {
    /// The line that began in an earlier block.
    pub(crate) joined: Vec<u8>,
    pub(super) joined_at: Option<(u64, Range<usize>)>,
    pub(crate) inside: Vec<(u64, Range<usize>)>,
}

impl Lines {
    /// Each with its number. `text` is their block.
    pub(crate) fn of<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (u64, &'a [u8])> {
        let joined = self.joined_at.iter().map(|(number, range)| (*number, &self.joined[range.clone()]));
        joined.chain(self.inside.iter().map(|(number, range)| (*number, &text[range.clone()])))
    }
}

/// The state that runs from block to block.
struct Splitter<'a> {
    path: &'a Path,
    hasher: Option<Sha256>,
    /// The start of a line that has not ended yet.
    open_line: Vec<u8>,
    ended_lines: u64,
    /// Whether the last byte was a CR, so that an LF now ends no further line.
    after_cr: bool,
    count: u64,
    first_irregular: Option<u64>,
    /// Whether the first block has yet to show how the file is laid out.
    is_layout_unknown: bool,
    /// Splits a file that is laid out as an array or as indented objects.
    values: Option<Values>,
}

impl<'a> Splitter<'a> {
    fn new(path: &'a Path, producer: Producer) -> Self {
        Self {
            path,
            hasher: (producer == Producer::Package).then(Sha256::new),
            open_line: Vec::new(),
            ended_lines: 0,
            after_cr: false,
            count: 0,
            first_irregular: None,
            is_layout_unknown: producer == Producer::Person,
            values: None,
        }
    }

    fn split(&mut self, text: &[u8], is_last: bool, lines: &mut Lines) -> Result<()> {
        if let Some(hasher) = &mut self.hasher {
            hasher.update(text);
        }
        lines.joined_at = None;
        lines.joined.clear();
        lines.joined.shrink_to(1 << 20);
        lines.inside.clear();
        if !text.is_empty() && std::mem::take(&mut self.is_layout_unknown) {
            self.values = values::is_laid_out_freely(text).then(Values::default);
        }
        if let Some(values) = &mut self.values {
            values.split(text, is_last, lines).map_err(|fault| fault.in_file(self.path))?;
            (self.ended_lines, self.count) = (values.ended_lines, self.count + lines.of(text).count() as u64);
            return Ok(());
        }
        let mut start = 0;
        while start < text.len() || is_last && !self.open_line.is_empty() {
            if self.open_line.is_empty() {
                start += self.skip_blank_lines(&text[start..]);
            }
            if start == text.len() && self.open_line.is_empty() {
                break;
            }
            let length = memchr::memchr2(b'\n', b'\r', &text[start..]);
            let end = length.map_or(text.len(), |length| start + length);
            if self.open_line.len() + (end - start) > limits::LINE_BYTES {
                let message = format!("the line is longer than {} bytes", limits::LINE_BYTES);
                let finding = Finding::new(Reason::LimitExceeded, message);
                return Err(finding.in_file(self.path).at_line(self.ended_lines + 1).into());
            }
            let ending = text.get(end).copied();
            self.after_cr = ending == Some(b'\r');
            if ending.is_none() && !is_last {
                self.open_line.extend_from_slice(&text[start..]);
            } else if !self.open_line.is_empty() {
                self.open_line.extend_from_slice(&text[start..end]);
                std::mem::swap(&mut self.open_line, &mut lines.joined);
                lines.joined_at = self.end_line(&lines.joined, 0..lines.joined.len(), ending);
            } else {
                lines.inside.extend(self.end_line(text, start..end, ending));
            }
            start = end + 1;
        }
        Ok(())
    }

    /// Counts the blank lines at the start of `text` in one sweep, since a gzip bomb has hundreds of
    /// millions. Returns their length.
    fn skip_blank_lines(&mut self, text: &[u8]) -> usize {
        let blank = &text[..text.iter().take_while(|byte| byte.is_ascii_whitespace()).count()];
        let Some(last) = memchr::memrchr2(b'\n', b'\r', blank) else { return 0 };
        let blank = &blank[..=last];
        let ends_line = |before: u8, byte: u8| u64::from((byte == b'\r') | (byte == b'\n') & (before != b'\r'));
        let first = ends_line(if self.after_cr { b'\r' } else { b' ' }, blank[0]);
        let count = first + blank.iter().zip(&blank[1..]).map(|(&before, &byte)| ends_line(before, byte)).sum::<u64>();
        if count > 0 {
            self.first_irregular.get_or_insert(self.ended_lines + 1);
        }
        self.ended_lines += count;
        self.after_cr = blank[last] == b'\r';
        blank.len()
    }

    fn end_line(&mut self, text: &[u8], range: Range<usize>, ending: Option<u8>) -> Option<(u64, Range<usize>)> {
        self.ended_lines += 1;
        let line = &text[range.clone()];
        // Joining files leaves a byte order mark at the start of each.
        let rest = line.strip_prefix(BOM).unwrap_or(line).trim_ascii_start();
        let (start, length) = (range.end - rest.len(), rest.trim_ascii_end().len());
        if length != line.len() || length == 0 || ending != Some(b'\n') {
            self.first_irregular.get_or_insert(self.ended_lines);
        }
        self.count += u64::from(length > 0);
        (length > 0).then_some((self.ended_lines, start..start + length))
    }
}

/// Calls `handle` with the numbered lines of each block. `W` is what a thread keeps between calls.
pub(crate) fn read<W: Default>(
    blocks: &mut Blocks<'_>,
    producer: Producer,
    control: &Control,
    handle: impl Fn(&mut W, &mut dyn Iterator<Item = (u64, &[u8])>, &Ticket<'_>) -> Result<()> + Sync,
) -> Result<LineStats> {
    let path = blocks.path();
    let splitter = Mutex::new(Splitter::new(path, producer));
    parallel::run(
        parallel::threads(),
        |(block, ..): &mut (Block, Lines, W)| blocks.read(block),
        |(block, lines, worker), ticket| {
            control.advance(block.file_bytes)?;
            let is_last = block.is_last;
            let text = block.text(path)?;
            ticket.in_order(|| splitter.lock().split(text, is_last, lines))?;
            handle(worker, &mut lines.of(text), ticket)
        },
    )?;
    let Splitter { hasher, count, ended_lines: lines, first_irregular, .. } = splitter.into_inner();
    Ok(LineStats { digest: hasher.map(Digest::from), count, lines, first_irregular })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_at_every(size: usize, text: &[u8]) -> Vec<(u64, String)> {
        let mut splitter = Splitter::new(Path::new("test"), Producer::Log);
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        for block in text.chunks(size).chain([&b""[..]]) {
            splitter.split(block, block.is_empty(), &mut lines).unwrap();
            found.extend(lines.of(block).map(|(n, line)| (n, String::from_utf8(line.to_vec()).unwrap())));
        }
        found
    }

    #[test]
    fn lines_and_their_numbers_do_not_depend_on_where_blocks_end() {
        let text = b"\xEF\xBB\xBFone\r\n\r\n  two \rthree\n\n \t\nfour\r\r\nfive";
        let wanted =
            [(1, "one"), (3, "two"), (4, "three"), (7, "four"), (9, "five")].map(|(n, line)| (n, line.to_owned()));
        for size in 1..=text.len() {
            assert_eq!(split_at_every(size, text), wanted, "blocks of {size}");
        }
    }
}
