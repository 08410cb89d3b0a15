//! Kinds, statuses and relations, and which kinds each relation may join.

use crate::named::named;

named! {
    /// What kind of statement a record is.
    #[non_exhaustive]
    RecordKind {
        /// What is to be solved: its scope, constraints and acceptance.
        Problem "problem",
        /// Approaches to a problem, with their trade-offs and weakest links.
        Options "options",
        /// The option that a person chose, and why.
        Decision "decision",
        /// What must hold.
        Specification "specification",
        /// An observation that supports or weakens one claim, for a stated use and time.
        Evidence "evidence",
        /// Anything else worth keeping. It binds nobody.
        Note "note",
        /// A file or symbol, with the digest that it had.
        CodeLink "code_link",
    }
}

named! {
    /// The state of a record.
    #[non_exhaustive]
    RecordStatus {
        /// A decision that no person has confirmed.
        Proposed "proposed",
        /// Not yet meant to hold.
        Draft "draft",
        /// It holds.
        Active "active",
        /// It holds, and is marked for review.
        RefreshDue "refresh_due",
        /// A problem that is solved.
        Addressed "addressed",
        /// Ended in some other way.
        Closed "closed",
        /// Another record has taken its place.
        Superseded "superseded",
        /// Retired without a successor.
        Deprecated "deprecated",
    }
}

named! {
    /// How one record bears on another.
    #[non_exhaustive]
    Relation {
        /// It starts from the other.
        BasedOn "based_on",
        /// A decision chooses among these options.
        Selects "selects",
        /// A decision rules this specification or code.
        Governs "governs",
        /// Evidence speaks for this claim.
        Supports "supports",
        /// Evidence speaks against this claim.
        Weakens "weakens",
        /// Code is meant to carry this out. That proves nothing.
        Implements "implements",
        /// A problem reopens this decision.
        Revisits "revisits",
        /// It says the same in more detail.
        Refines "refines",
        /// It holds only while the other does.
        DependsOn "depends_on",
        /// It takes the other's place.
        Supersedes "supersedes",
        /// A note remarks on this record.
        About "about",
        /// Any other connection.
        RelatesTo "relates_to",
    }
}

named! {
    /// Who made a record.
    #[non_exhaustive]
    Author {
        /// A person.
        Person "person",
        /// An agent, or somebody unknown.
        Agent "agent",
        /// Another system, whose statuses are kept.
        Import "import",
    }
}

/// Who asks for a change. Whatever comes by MCP, over HTTP or from a transcript is an agent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// A person, whose decisions bind.
    Person,
    /// An agent, whose decisions are proposals.
    Agent,
}

impl From<Actor> for Author {
    fn from(actor: Actor) -> Self {
        match actor {
            Actor::Person => Self::Person,
            Actor::Agent => Self::Agent,
        }
    }
}

impl RecordKind {
    /// What its ids start with.
    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::Problem => "prob",
            Self::Options => "opt",
            Self::Decision => "dec",
            Self::Specification => "spec",
            Self::Evidence => "evid",
            Self::Note => "note",
            Self::CodeLink => "code",
        }
    }
}

impl RecordStatus {
    /// Whether it was superseded or deprecated.
    pub fn is_retired(self) -> bool {
        matches!(self, Self::Superseded | Self::Deprecated)
    }

    pub(crate) fn holds(self) -> bool {
        matches!(self, Self::Active | Self::RefreshDue)
    }
}

impl Relation {
    /// Whether a record of the kind `from` may bear on one of the kind `to` in this way.
    pub fn joins(self, from: RecordKind, to: RecordKind) -> bool {
        use RecordKind::*;
        match self {
            Self::BasedOn => matches!(
                (from, to),
                (Options, Problem)
                    | (Decision, Problem | Options | Evidence | Specification)
                    | (Specification, Problem | Decision)
                    | (Problem, Evidence | Note)
            ),
            Self::Selects => (from, to) == (Decision, Options),
            Self::Governs => matches!((from, to), (Decision, Specification | CodeLink)),
            Self::Supports | Self::Weakens => from == Evidence && to != Evidence,
            Self::Implements => matches!((from, to), (CodeLink, Decision | Specification)),
            Self::Revisits => (from, to) == (Problem, Decision),
            Self::Refines => from == to && matches!(from, Problem | Options | Decision | Specification),
            Self::DependsOn => from == to && matches!(from, Problem | Decision | Specification),
            Self::Supersedes => from == to,
            Self::About => from == Note,
            Self::RelatesTo => true,
        }
    }

    pub(crate) fn is_verdict(self) -> bool {
        matches!(self, Self::Supports | Self::Weakens)
    }

    /// Why the relation cannot join these kinds, and what can.
    pub(crate) fn objection(self, from: RecordKind, to: RecordKind) -> Option<String> {
        if self.joins(from, to) {
            return None;
        }
        let principle = match (from, self) {
            (RecordKind::Decision, Self::Supports | Self::Weakens | Self::Implements) => {
                ": a decision does not prove an implementation"
            }
            (RecordKind::Evidence, Self::Selects | Self::Governs | Self::Supersedes) => ": evidence does not choose",
            (_, Self::Supports | Self::Weakens) => ": only evidence does that, and to a claim",
            (_, Self::Supersedes) => ": a successor is of the same kind",
            _ => "",
        };
        let legal = Vec::from_iter(Self::ALL.iter().filter(|other| other.joins(from, to)).map(|other| other.name()));
        Some(format!("\"{from} {self} {to}\" is no legal relation{principle}. These kinds allow {}", legal.join(", ")))
    }
}
