//! What each column of a table means.

use std::collections::HashSet;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::{TableOptions, write};
use crate::migration::read::Row;
use crate::{Error, Finding, Reason, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Text,
    Key,
    Summary,
    Tags,
    Namespace,
    Created,
    Identifier,
    Updated,
    Expires,
    Archived,
    Metadata,
}

/// A name in lower case, with `_` between its words.
pub(super) fn plain_name(cell: &str) -> String {
    let lower = String::from_iter(cell.nfkc()).to_lowercase();
    let is_gap = |character: char| character.is_whitespace() || "_-\u{feff}".contains(character);
    Vec::from_iter(lower.split(is_gap).filter(|word| !word.is_empty())).join("_")
}

impl Role {
    const ALL: [Self; 11] = {
        use Role::*;
        [Text, Key, Summary, Tags, Namespace, Created, Identifier, Updated, Expires, Archived, Metadata]
    };

    /// The names that plainly mean it, and those that do where the table has none of the first.
    fn names(self) -> [&'static [&'static str]; 2] {
        match self {
            Self::Text => {
                [&["text", "fact_text", "fact", "content", "memory", "body"], &["note", "notes", "description"]]
            }
            Self::Key => [&["id", "key"], &["identifier", "uuid"]],
            Self::Summary => [&["summary", "fact_summary"], &["title"]],
            Self::Tags => [&["tags", "tag"], &["labels", "categories"]],
            Self::Namespace => [&["namespace"], &["user_id"]],
            Self::Created => [&["created_at", "createdat"], &["created", "created_time"]],
            Self::Identifier => [&["identifier"], &[]],
            Self::Updated => [&["updated_at", "updatedat"], &[]],
            Self::Expires => [&["expires_at"], &[]],
            Self::Archived => [&["archived"], &[]],
            Self::Metadata => [&["metadata"], &[]],
        }
    }

    /// Its flag, and what the user has passed for it.
    fn option(self, options: &TableOptions) -> Option<(&'static str, Option<&str>)> {
        let (flag, given) = match self {
            Self::Text => ("--text-column", &options.text_column),
            Self::Key => ("--key-column", &options.key_column),
            Self::Summary => ("--summary-column", &options.summary_column),
            Self::Tags => ("--tags-column", &options.tags_column),
            Self::Namespace => ("--namespace-column", &options.namespace_column),
            Self::Created => ("--created-column", &options.created_column),
            _ => return None,
        };
        Some((flag, given.as_deref()))
    }

    fn given(self, options: &TableOptions) -> Option<String> {
        self.option(options)?.1.map(plain_name)
    }

    pub(super) fn may_be(self, name: &str, options: &TableOptions) -> bool {
        match self.given(options) {
            Some(given) => given == name && !name.is_empty(),
            None => self.names().iter().any(|names| names.contains(&name)),
        }
    }
}

pub(super) struct Columns<'a> {
    /// As the header has them, up to the last that has a name.
    pub(super) header: Vec<String>,
    /// The same as keys of the metadata, no two alike.
    pub(super) keys: Vec<String>,
    roles: [Option<usize>; Role::ALL.len()],
    /// Whether `export` wrote the table, so that its cells are exact but for their guards.
    pub(super) is_exported: bool,
    pub(super) has_every_cell: bool,
    pub(super) date_format: Option<&'a str>,
}

impl<'a> Columns<'a> {
    pub(super) fn of(row: &Row, options: &'a TableOptions, has_every_cell: bool, path: &Path) -> Result<Self> {
        let mut header = Vec::from_iter(row.cells.iter().map(|cell| cell.trim().to_owned()));
        while header.pop_if(|name| name.is_empty()).is_some() {}
        let names = Vec::from_iter(header.iter().map(|name| plain_name(name)));
        let mut roles = [None; Role::ALL.len()];
        for role in Role::ALL {
            roles[role as usize] = find(role, &names, &header, options).map_err(|message| {
                Error::from(Finding::new(Reason::UnknownColumn, message).in_file(path).at_line(row.line))
            })?;
        }
        let mut taken = HashSet::new();
        let key = |(number, name): (usize, &String)| match name.as_str() {
            "" => format!("column_{number}"),
            _ if taken.insert(name.clone()) => name.clone(),
            _ => format!("{name}_{number}"),
        };
        let keys = (1..).zip(&names).map(key).collect();
        let is_exported = write::COLUMNS.iter().all(|ours| names.iter().any(|name| name == ours));
        Ok(Self { header, keys, roles, is_exported, has_every_cell, date_format: options.date_format.as_deref() })
    }

    pub(super) fn with(&self, role: Role) -> Option<usize> {
        self.roles[role as usize]
    }

    pub(super) fn has_role(&self, column: usize) -> bool {
        self.roles.contains(&Some(column))
    }
}

/// The column that the user named for a role, or else the only one whose name means it.
fn find(role: Role, names: &[String], header: &[String], options: &TableOptions) -> Result<Option<usize>, String> {
    let those = |fits: &dyn Fn(&str) -> bool| Vec::from_iter((0..names.len()).filter(|&column| fits(&names[column])));
    let found = match role.given(options) {
        Some(given) if given.is_empty() => return Ok(None),
        Some(given) => those(&|name| name == given),
        None => {
            let claimed = Vec::from_iter(Role::ALL.iter().filter_map(|other| other.given(options)));
            let is_free = |name: &str| !claimed.iter().any(|given| given == name);
            let mut tiers = role.names().into_iter().map(|usual| those(&|name| usual.contains(&name) && is_free(name)));
            tiers.find(|found| !found.is_empty()).unwrap_or_default()
        }
    };
    match (&found[..], role.option(options)) {
        ([only], _) => Ok(Some(*only)),
        ([], Some((_, Some(given)))) => Err(format!("there is no column {given:?} among {header:?}")),
        ([], Some((flag, _))) if role == Role::Text => Err(format!("name the column of the text with {flag}")),
        ([], _) => Ok(None),
        ([first, second, ..], Some((flag, _))) if names[*first] != names[*second] => {
            Err(format!("both {:?} and {:?} could be meant: name one with {flag}", header[*first], header[*second]))
        }
        ([first, ..], _) => Err(format!("two columns have the name {:?}: rename one", header[*first])),
    }
}
