//! Which cases and rules a run takes.

use wildmatch::WildMatch;

use super::{Case, Rule};
use crate::{Error, Result};

/// Which cases or rules count. A pattern has `*` and `?` as wildcards, and matches a rule's
/// number, a case's name, or any run of the parts of that name.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Filter {
    /// Take only the rules or cases that match one of these, such as `MAN-*` or `*gzip*`. The default is all.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATTERN"))]
    pub only: Vec<String>,
    /// Leave out the rules or cases that match one of these.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATTERN"))]
    pub skip: Vec<String>,
    /// Leave out the rules that HotMem's own contract lacks.
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_additions: bool,
}

/// What a [`Filter`] looks at.
pub(super) struct Labels<'a> {
    name: &'a str,
    rule: &'a str,
    addition: bool,
}

impl<'a> Labels<'a> {
    pub(super) fn of_rule(rule: &'a Rule) -> Self {
        Self { name: &rule.id, rule: &rule.id, addition: rule.addition }
    }

    fn match_pattern(&self, pattern: &str) -> bool {
        let pattern = WildMatch::new(pattern.trim_end_matches('/'));
        let parts = Vec::from_iter(self.name.split('/'));
        let mut runs = (1..=parts.len()).flat_map(|length| parts.windows(length));
        pattern.matches(self.rule) || runs.any(|run| pattern.matches(&run.join("/")))
    }
}

impl Filter {
    /// The wanted cases. It is an error if there is none, or if a pattern matches nothing.
    pub fn cases(&self, cases: Vec<Case>) -> Result<Vec<Case>> {
        self.select(cases, |case| Labels { name: &case.name, rule: &case.rule, addition: case.addition })
    }

    pub(super) fn select<T>(&self, mut items: Vec<T>, labels: impl Fn(&T) -> Labels<'_>) -> Result<Vec<T>> {
        let is_unmatched = |pattern: &&String| !items.iter().any(|item| labels(item).match_pattern(pattern));
        if let Some(unmatched) = self.only.iter().chain(&self.skip).find(is_unmatched) {
            return Err(Error::usage(format!("no case or rule matches {unmatched:?}")));
        }
        items.retain(|item| {
            let labels = labels(item);
            let matches = |patterns: &[String]| patterns.iter().any(|pattern| labels.match_pattern(pattern));
            let is_skipped = matches(&self.skip) || self.skip_additions && labels.addition;
            (self.only.is_empty() || matches(&self.only)) && !is_skipped
        });
        if items.is_empty() { Err(Error::usage("the filters leave nothing to test")) } else { Ok(items) }
    }
}
