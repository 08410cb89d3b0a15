//! Reads and writes a pipe without missing a cancellation while its other end is stalled.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Duration;

use crate::{Control, Error, platform};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A file that may be a pipe. Once cancelled it fails with an error that [`explain`] knows.
pub(crate) struct CancellableFile {
    pub(crate) file: File,
    pub(crate) is_regular: bool,
    control: Control,
}

impl CancellableFile {
    pub(crate) fn new(file: File, control: &Control) -> io::Result<Self> {
        Ok(Self { is_regular: platform::is_regular(&file)?, file, control: control.clone() })
    }

    fn wait(&self, to_write: bool) -> io::Result<()> {
        while !self.is_regular && !platform::is_ready(&self.file, to_write, POLL_INTERVAL) {
            self.control.check().map_err(io::Error::other)?;
        }
        Ok(())
    }
}

/// After a cancellation, any error is only its consequence.
pub(crate) fn explain(control: &Control) -> impl Fn(Error) -> Error {
    |error| control.check().err().unwrap_or(error)
}

impl Read for CancellableFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(false)?;
        self.file.read(buffer)
    }
}

impl Write for CancellableFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A pipe that is ready has room for one page, and more could block.
        const PAGE: usize = 4096;
        self.wait(true)?;
        self.file.write(if self.is_regular { bytes } else { &bytes[..bytes.len().min(PAGE)] })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
