//! Iterates over the records of a package or a JSONL file.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Seek, Write};
use std::path::{Path, PathBuf};

use super::pipeline::{Intake, Rules, Sink};
use super::record::{Layout, Record};
use super::{Container, Input, MemoryRecord, Package};
use crate::io::files;
use crate::sealing::Trust;
use crate::{At, Control, Findings, Result};

/// The records of a snapshot in any container, or of a JSONL file, in the order of their lines.
///
/// All of the source is verified before the first record is returned. The records wait in a temporary file.
pub struct RecordReader {
    lines: Lines<BufReader<File>>,
    temp_folder: PathBuf,
    warnings: Findings,
}

impl RecordReader {
    /// Reads and checks the source as [`verify`](crate::verify) does, and fails where that would.
    pub fn open(path: impl AsRef<Path>, trust: &Trust, control: &Control) -> Result<Self> {
        let (path, rules) = (path.as_ref(), Rules::default());
        let (mut file, temp_folder) = files::nameless()?;
        let sink = LineSink(&file, &temp_folder);
        let read_package = |container| {
            let package = Package::open(container)?;
            let payload = package.payload_path();
            package.read(Intake::new(&payload, &sink, &rules, control)).map(|(verified, _)| verified)
        };
        let verified = match Input::open(path, trust, control)? {
            Input::Package(container) => read_package(container)?,
            Input::Folder => read_package(Container::in_folder(path)?)?,
            Input::Archive { container, .. } => read_package(container.with_manifest()?)?,
            Input::File(jsonl) | Input::Stream(jsonl) => jsonl.read(path, Intake::new(path, &sink, &rules, control))?,
        };
        file.rewind().at(&temp_folder)?;
        Ok(Self { lines: BufReader::new(file).lines(), temp_folder, warnings: verified.into_log().warnings })
    }

    /// What is odd about the source, but does not make it invalid.
    pub fn warnings(&self) -> &Findings {
        &self.warnings
    }
}

impl Iterator for RecordReader {
    type Item = Result<MemoryRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.lines.next()?.map(|line| MemoryRecord::from_line(&line)).at(&self.temp_folder))
    }
}

/// Appends canonical lines to a file in a folder.
struct LineSink<'a>(&'a File, &'a Path);

impl Sink for LineSink<'_> {
    type Batch = Vec<u8>;

    fn stage(&self, lines: &mut Vec<u8>, _: u64, record: &mut Record<'_>) -> Result<()> {
        record.write_line(lines, Layout::Interchange);
        Ok(())
    }

    fn commit(&self, lines: &mut Vec<u8>) -> Result<()> {
        let Self(mut file, folder) = *self;
        file.write_all(lines).at(folder).map(|()| lines.clear())
    }
}
