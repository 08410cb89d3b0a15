//! Moves a stream on two cores: one makes the next block while the other writes the last.

use std::io::Read;
use std::path::Path;

use parking_lot::Mutex;

use super::parallel;
use crate::{At, Control, Result};

/// Large enough that the threads seldom meet, and small enough to stay in a core's cache.
const BLOCK_BYTES: u64 = 512 << 10;

/// Where the blocks go, in order.
pub(crate) type Append<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

/// Adds the next block of `from` to `block`. False at the end.
pub(crate) fn read_block(from: &mut impl Read, block: &mut Vec<u8>, path: &Path) -> Result<bool> {
    Ok(from.take(BLOCK_BYTES).read_to_end(block).at(path)? > 0)
}

/// Calls `make` with an empty block until it returns false.
pub(crate) fn run(
    mut make: impl FnMut(&mut Vec<u8>) -> Result<bool> + Send,
    write: Append<'_>,
    control: &Control,
) -> Result<()> {
    let write = Mutex::new(write);
    parallel::run(
        parallel::threads().min(2),
        |block: &mut Vec<u8>| {
            block.clear();
            make(block)
        },
        |block, ticket| {
            ticket.take_turn()?;
            write.lock()(block).and_then(|()| control.check())
        },
    )
}

pub(crate) fn copy(mut from: impl Read + Send, path: &Path, write: Append<'_>, control: &Control) -> Result<()> {
    run(|block| read_block(&mut from, block, path), write, control)
}
