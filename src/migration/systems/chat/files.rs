//! Finds the JSON files of an export: one file, a folder, an archive, or a folder of archives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::io::files::has_extension;
use crate::migration::read::{Object, SourceFile, Tree, Wanted, sniff};
use crate::migration::{Out, System};
use crate::{Control, Result};

/// What the names of an export's files, folders and archives start with.
const PARTS: [&str; 3] = ["conversations", "memories", "projects"];

/// ChatGPT's account.
pub(super) const USER: &str = "user.json";

const WANTED: Wanted =
    Wanted { file: |name| has_extension(Path::new(name), &["json", "zip"]), folder: |name| !name.starts_with('.') };

#[derive(Default)]
pub(super) struct Export {
    pub(super) files: Vec<SourceFile>,
    /// Media, settings and the like.
    others: Vec<PathBuf>,
    /// The numbers of the files and archives that a part is split into.
    numbers: BTreeMap<&'static str, BTreeSet<u32>>,
}

fn part_of(name: &str) -> Option<&'static str> {
    PARTS.into_iter().find(|part| name.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part)))
}

impl Export {
    pub(super) fn open(path: &Path, system: System, control: &Control) -> Result<Self> {
        let mut export = Self::default();
        match Tree::open(path, WANTED, control)? {
            Some(tree) => export.add(tree, true, control)?,
            None => export.files.push(SourceFile::named(path, system)?),
        }
        if export.files.is_empty() { Err(sniff::mismatch(path, system)) } else { Ok(export) }
    }

    /// Whether a folder or an archive has a file whose first item `fits`.
    pub(super) fn is_in(path: &Path, fits: fn(&Object<'_>) -> bool) -> bool {
        let (mut export, control) = (Self::default(), &Control::default());
        let Ok(Some(tree)) = Tree::sample(path, WANTED) else { return false };
        let first_fits = |file: &SourceFile| file.json()?.outline().map(|outline| fits(&Object::first_of(&outline)));
        export.add(tree, true, control).is_ok() && export.files.iter().any(|file| first_fits(file).unwrap_or(false))
    }

    fn add(&mut self, mut tree: Tree, opens_archives: bool, control: &Control) -> Result<()> {
        for name in tree.names().collect::<Result<Vec<_>>>()? {
            let mut names = name.rsplit('/');
            let (own, folder) = (names.next().unwrap_or_default(), names.next().unwrap_or(&tree.name));
            let is_json = has_extension(Path::new(own), &["json"]);
            // Claude.ai names the files in its folders by id.
            let is_part = part_of(own).is_some() || part_of(folder).is_some();
            if is_json && (is_part || own == USER) {
                self.files.push(tree.file(&name)?);
            } else if !is_json && is_part && opens_archives {
                self.add(tree.open_zip(&name, WANTED, control)?, false, control)?;
            } else {
                self.others.push(tree.path(&name));
                continue;
            }
            let number = |part: &str| own[part.len()..].strip_prefix('-')?.split('.').next().filter(|n| n.len() == 3);
            if let Some(part) = part_of(own) {
                self.numbers.entry(part).or_default().extend(number(part).and_then(|n| n.parse::<u32>().ok()));
            }
        }
        self.others.extend(tree.others.into_iter().map(|(path, _)| path));
        Ok(())
    }

    /// Visits each item of the files that `is_wanted`, whether a file is a list or one item.
    pub(super) fn each_item(
        &self,
        system: System,
        is_wanted: impl Fn(&Object<'_>) -> bool,
        mut visit: impl FnMut(&Path, u64, &str) -> Result<()>,
    ) -> Result<()> {
        for file in &self.files {
            if !is_wanted(&Object::first_of(&file.outline(system)?)) {
                continue;
            }
            let mut json = file.json()?;
            while let Some(first) = json.peek()? {
                if first == b'[' {
                    json.values(|line, item| visit(&file.path, line, item))?;
                } else {
                    json.value().and_then(|(line, item)| visit(&file.path, line, item))?;
                }
            }
        }
        Ok(())
    }

    /// Fails unless the export is of `system`, which `fits` tells by an item. Names what will not be read.
    pub(super) fn check(
        &self,
        path: &Path,
        system: System,
        fits: fn(&Object<'_>) -> bool,
        out: &mut Out<'_>,
    ) -> Result<()> {
        let (mut unread, mut is_known, mut has_empty) = (Vec::new(), false, false);
        for file in self.files.iter().filter(|file| !file.path.ends_with(USER)) {
            match file.outline(system)?.as_str() {
                "[]" => has_empty = true,
                outline if fits(&Object::first_of(outline)) => is_known = true,
                _ => unread.push(&file.path),
            }
        }
        if !(is_known || has_empty && unread.is_empty()) {
            return Err(sniff::mismatch(path, system));
        }
        unread.iter().try_for_each(|file| out.leave_out(file, "it holds nothing that this export is known to have"))?;
        if let Some(first) = self.others.first() {
            let (count, name) = (self.others.len(), first.file_name().unwrap_or_default().display());
            out.leave_out(path, format!("{count} other files, such as {name}, were not read"))?;
        }
        for (part, numbers) in &self.numbers {
            if let Some((missing, _)) = (0..).zip(numbers).find(|(wanted, number)| wanted != *number) {
                out.incomplete(path, format!("{part}-{missing:03} is missing from the export"))?;
            }
        }
        Ok(())
    }
}
