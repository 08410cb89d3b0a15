//! What one caller may do: which namespaces it has, and whether it writes.

use super::refusal::{Answer, Refusal};
use crate::finding::excerpt;
use crate::{Finding, Reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    /// That of its token, for the access log.
    pub(super) name: Option<String>,
    /// The caller is *bound* to these. If there is none, it has the whole store.
    pub(super) namespaces: Vec<String>,
    pub(super) may_write: bool,
}

impl Access {
    pub(super) fn is_bound(&self) -> bool {
        !self.namespaces.is_empty()
    }

    pub(super) fn has(&self, namespace: &str) -> bool {
        !self.is_bound() || self.namespaces.iter().any(|own| own == namespace)
    }

    /// The namespaces that a call reads: those that it names, or else all of the caller's.
    /// The refusal is the same whether or not another namespace exists.
    pub(super) fn narrow(&self, named: impl IntoIterator<Item = String>) -> Answer<Vec<String>> {
        let named = Vec::from_iter(named);
        match named.iter().find(|name| !self.has(name)) {
            Some(other) => Err(forbidden(format!("the namespace {:?} is not this caller's", excerpt(other)))),
            None if named.is_empty() => Ok(self.namespaces.clone()),
            None => Ok(named),
        }
    }

    /// The namespace of a new memory.
    pub(super) fn target(&self, named: Option<String>) -> Answer<String> {
        let mut possible = self.narrow(named)?;
        if possible.len() > 1 {
            let message = format!("name one of this caller's: {}", excerpt(&possible.join(", ")));
            return Err(Refusal::invalid("missing", &["body", "namespace"], &message));
        }
        Ok(possible.pop().unwrap_or_default())
    }

    /// For a call that sees the whole store or the server's files.
    pub(super) fn check_unbound(&self, what: &str) -> Answer<()> {
        if self.is_bound() {
            Err(forbidden(format!("{what} is not for a caller that is bound to namespaces")))
        } else {
            Ok(())
        }
    }
}

pub(super) fn forbidden(message: String) -> Refusal {
    Finding::new(Reason::Forbidden, message).into()
}

/// A name that a caller may be bound to. A variable that is not set must not open the memories that have no namespace.
pub(super) fn check_namespace(name: &str) -> Result<(), &'static str> {
    match name.trim() {
        "" => Err("a caller cannot be bound to the empty namespace"),
        "*" => Err("* is not a pattern for namespaces"),
        trimmed if trimmed != name => Err("a namespace starts or ends with a space"),
        _ => Ok(()),
    }
}
