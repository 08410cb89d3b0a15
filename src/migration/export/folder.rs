//! A folder of pages with an index, and a receipt by which a later export recognises it.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::page::Page;
use crate::io::files::write_synced;
use crate::io::{Digest, folder_of, parallel};
use crate::migration::ExportFormat;
use crate::migration::systems::{markdown, okf};
use crate::{At, Control, Finding, Reason, Result, platform};

pub(crate) const RECEIPT: &str = ".hotmem-export.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) format: String,
    /// The SHA-256 of each file.
    pub(super) files: BTreeMap<String, String>,
}

pub(super) struct Folder {
    root: PathBuf,
    format: ExportFormat,
    receipt: Receipt,
    /// How many pages wanted each name, as a file system that ignores case would see it.
    taken: HashMap<String, u64>,
    /// Each folder as it was first written, by the same folded name.
    folders: HashMap<String, String>,
    /// For each page whether it is retired, its name and its hint.
    index: Vec<(bool, String, String)>,
}

impl Folder {
    pub(super) fn create(root: PathBuf, format: ExportFormat) -> io::Result<Self> {
        fs::create_dir(&root)?;
        let receipt = Receipt { format: format.name().to_owned(), files: BTreeMap::new() };
        Ok(Self { root, format, receipt, taken: HashMap::new(), folders: HashMap::new(), index: Vec::new() })
    }

    pub(super) fn add(&mut self, page: &Page) -> io::Result<()> {
        let name = self.free_name(&page.name);
        self.write(&name, &page.render())?;
        self.index.push((page.is_retired, name, Vec::from_iter(page.hint.split_whitespace()).join(" ")));
        Ok(())
    }

    fn write(&mut self, name: &str, text: &str) -> io::Result<()> {
        let path = self.root.join(name);
        let file = File::create_new(&path)
            .or_else(|_| fs::create_dir_all(folder_of(&path)).and_then(|()| File::create_new(&path)));
        file?.write_all(text.as_bytes())?;
        self.receipt.files.insert(name.to_owned(), Digest::of(text).to_string());
        Ok(())
    }

    /// A path inside the folder that no other page has, and that no reader gives a meaning.
    fn free_name(&mut self, wanted: &str) -> String {
        const DEEPEST: usize = 8;
        let parts = Vec::from_iter(wanted.split('/').map(safe_part).filter(|part| !part.is_empty()));
        let (own, folders) = parts.split_last().map_or(("note", &[][..]), |(own, folders)| (own, folders));
        let mut folder = String::new();
        for part in folders.iter().take(DEEPEST) {
            // With no dot, a folder can never have the name of a file.
            let path = format!("{folder}{}/", part.replace('.', "_").replace("node_modules", "node-modules"));
            folder = self.folders.entry(folded(&path)).or_insert(path).clone();
        }
        let reserved = match self.format {
            ExportFormat::Okf => okf::RESERVED.to_vec(),
            _ => [markdown::INSTRUCTIONS, markdown::HERMES_FILES].concat(),
        };
        let is_reserved = reserved.into_iter().any(|name| folded(name) == folded(&format!("{own}.md")));
        let mut stem = format!("{folder}{own}{}", if is_reserved { "-note" } else { "" });
        loop {
            let count = self.taken.entry(folded(&stem)).or_default();
            *count += 1;
            if *count == 1 {
                return stem + ".md";
            }
            stem = format!("{stem}-{count}");
        }
    }

    /// Writes the index and the receipt, and syncs every file.
    pub(super) fn finish(mut self, target: &Path, control: &Control) -> Result<Option<Finding>> {
        /// How much of its index Claude Code loads, in lines and bytes.
        const LINES: usize = 200;
        const BYTES: usize = 25_000;
        /// Syncs that wait together share the work of the disk.
        const SYNCERS: usize = 32;
        let is_okf = self.format == ExportFormat::Okf;
        let (name, index) = if is_okf {
            (okf::INDEX, self.index("---\nokf_version: \"0.2\"\n---\n\n# Concepts", "-"))
        } else {
            (markdown::INDEX, self.index(markdown::INDEX_TITLE, "—"))
        };
        self.write(name, &index).at(target)?;
        let receipt = serde_json::to_vec_pretty(&self.receipt).map_err(io::Error::from).at(target)?;
        write_synced(&self.root.join(RECEIPT), &receipt).at(target)?;
        let mut names = self.receipt.files.keys();
        parallel::run(
            SYNCERS,
            |path: &mut PathBuf| Ok(names.next().map(|name| *path = self.root.join(name)).is_some()),
            |path, _| {
                File::options().write(true).open(path).and_then(|file| platform::sync(&file)).at(target)?;
                control.check()
            },
        )?;
        let (lines, bytes) = (index.lines().count(), index.len());
        let message = format!(
            "it has {lines} lines and {bytes} bytes, and Claude Code loads only {LINES} lines or {BYTES} bytes"
        );
        let overflows = !is_okf && (lines > LINES || bytes > BYTES);
        Ok(overflows.then(|| Finding::new(Reason::IndexOverflow, message).in_file(target.join(name))))
    }

    fn index(&mut self, title: &str, dash: &str) -> String {
        self.index.sort();
        let mut text = format!("{title}\n");
        for section in self.index.chunk_by(|a, b| a.0 == b.0) {
            text += if section[0].0 { "\n## Expired or archived\n\n" } else { "\n" };
            for (_, name, hint) in section {
                let hint = hint.replace(char::is_control, " ");
                text += &format!("- [{}]({}) {dash} {hint}\n", name.trim_end_matches(".md"), name.replace(' ', "%20"));
            }
        }
        text
    }
}

fn folded(name: &str) -> String {
    name.to_uppercase().to_lowercase().nfkc().collect()
}

/// One part of a path, with nothing that a file system, a shell or a link would give a meaning.
fn safe_part(part: &str) -> String {
    const LONGEST: usize = 80;
    let is_safe = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_' | '.' | ' ');
    let safe: String = part.nfc().map(|character| if is_safe(character) { character } else { '-' }).collect();
    let safe =
        safe[..safe.floor_char_boundary(LONGEST)].trim_start_matches(['.', ' ', '-', '_']).trim_end_matches(['.', ' ']);
    let device = safe.split('.').next().unwrap_or_default().trim_end().to_lowercase();
    let is_port = device
        .strip_prefix("com")
        .or(device.strip_prefix("lpt"))
        .is_some_and(|rest| rest.len() == 1 && rest.parse::<u8>().is_ok());
    if is_port || ["con", "prn", "aux", "nul"].contains(&device.as_str()) {
        format!("_{safe}")
    } else {
        safe.to_owned()
    }
}
