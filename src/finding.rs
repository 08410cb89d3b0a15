//! What a check found, and where.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::{Reason, limits};

/// One fault or warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Finding {
    /// The stable code.
    pub reason: Reason,
    /// What is wrong. It may quote untrusted text.
    pub message: String,
    /// The file that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The record's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The `op_id` of a delta's operation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    /// The value that was declared. For a line that is not canonical, or an exporter's record, the right one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// The value that was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
    /// Whether `expected` is only what the package says, and may be the wrong one of the two.
    #[serde(skip)]
    is_claim: bool,
    /// Where the part of `message` starts that is only for users of the command line.
    #[serde(skip)]
    hint_at: Option<usize>,
}

impl Finding {
    /// A finding with no place.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let (file, line, id, op, expected, actual) = Default::default();
        Self { reason, message: message.into(), file, line, id, op, expected, actual, is_claim: false, hint_at: None }
    }

    pub(crate) fn in_file(mut self, file: impl AsRef<Path>) -> Self {
        self.file = Some(file.as_ref().display().to_string());
        self
    }

    /// Line 0 stands for a source without lines.
    pub(crate) fn at_line(mut self, line: u64) -> Self {
        self.line = (line > 0).then_some(line);
        self
    }

    pub(crate) fn about(mut self, id: &str) -> Self {
        self.id = Some(excerpt(id)).filter(|id| !id.is_empty());
        self
    }

    /// Ends the message with advice that names a flag or a command. Servers leave it out.
    pub(crate) fn with_hint(mut self, hint: &str) -> Self {
        self.hint_at = Some(self.message.len());
        self.message.extend([": ", hint]);
        self
    }

    #[cfg(feature = "server")]
    pub(crate) fn without_hint(mut self) -> Self {
        self.message.truncate(self.hint_at.take().unwrap_or(self.message.len()));
        self
    }

    /// What a package declares, and what is really so.
    pub(crate) fn values(self, declared: impl ToString, actual: impl ToString) -> Self {
        Self { is_claim: true, ..self.instead_of(declared, actual) }
    }

    /// The right value, and what stands in its place.
    pub(crate) fn instead_of(mut self, expected: impl ToString, actual: impl ToString) -> Self {
        self.expected = Some(excerpt(&expected.to_string()));
        self.actual = Some(excerpt(&actual.to_string()));
        self
    }
}

/// The start of a value, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 160;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        if let Some(id) = &self.id {
            let is_choice = matches!(self.reason, Reason::AmbiguousTask | Reason::AmbiguousSession);
            write!(f, "{}{id}: ", if is_choice { "" } else { "record " })?;
        }
        f.write_str(&self.message)?;
        match (&self.expected, &self.actual) {
            (Some(expected), Some(actual)) if self.is_claim => {
                write!(f, " (declared as {expected}, but it is {actual})")
            }
            (Some(expected), Some(actual)) => write!(f, " (expected {expected}, found {actual})"),
            _ => Ok(()),
        }
    }
}

/// Findings in the order met. All are counted, and [`limits::NAMED_FINDINGS`] of each reason kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    named: Vec<Finding>,
    counts: BTreeMap<Reason, u64>,
}

impl Findings {
    pub(crate) fn push(&mut self, finding: Finding) {
        let count = self.counts.entry(finding.reason).or_default();
        *count += 1;
        if *count <= limits::NAMED_FINDINGS {
            self.named.push(finding);
        }
    }

    /// Moves everything out of `other`.
    pub(crate) fn append(&mut self, other: &mut Findings) {
        let Findings { named, counts } = std::mem::take(other);
        named.into_iter().for_each(|finding| self.push(finding));
        for (reason, count) in counts {
            *self.counts.entry(reason).or_default() += count.saturating_sub(limits::NAMED_FINDINGS);
        }
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { named: self.named.into_iter().map(|finding| finding.in_file(file)).collect(), ..self }
    }

    pub(crate) fn retain(&mut self, wanted: impl Fn(Reason) -> bool) {
        self.named.retain(|finding| wanted(finding.reason));
        self.counts.retain(|&reason, _| wanted(reason));
    }

    /// The findings that were kept.
    pub fn named(&self) -> &[Finding] {
        &self.named
    }

    /// How many findings had this reason, kept or not.
    pub fn count(&self, reason: Reason) -> u64 {
        self.counts.get(&reason).copied().unwrap_or(0)
    }

    /// How many findings there were, kept or not.
    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    /// Whether there was none.
    pub fn is_empty(&self) -> bool {
        self.named.is_empty()
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(items: I) -> Self {
        let mut findings = Self::default();
        findings.extend(items);
        findings
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, items: I) {
        items.into_iter().for_each(|finding| self.push(finding));
    }
}

impl Serialize for Findings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.named.serialize(serializer)
    }
}
