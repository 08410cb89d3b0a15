//! What `memory resolve`, `neighborhood` and `recall` are asked, in the words of Haft's contract.

use std::num::NonZeroUsize;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::format::syntax;
use crate::io::files;
use crate::named::named;
use crate::{Error, Finding, Findings, Reason, Result, limits};

pub(super) const CONTRACT: &str = "haft.memory.v1";
const LONGEST_QUERY: usize = 4096;
/// How many words of a query count.
pub(super) const MOST_WORDS: usize = 64;

named! {
    /// A question to the records.
    #[non_exhaustive]
    MemoryAction {
        /// Which entity has this name?
        Resolve "resolve",
        /// What is recorded about this entity?
        Neighborhood "neighborhood",
        /// Which of its records have these words?
        Recall "recall",
    }
}

named! {
    /// A part of a neighborhood.
    #[non_exhaustive]
    Facet {
        /// Problems.
        Problems "problems",
        /// Options.
        Alternatives "alternatives",
        /// Decisions that a person made or confirmed.
        Decisions "decisions",
        /// Specifications.
        Specifications "specifications",
        /// Evidence.
        Evidence "evidence",
        /// Code links.
        Implementation "implementation",
        /// Notes.
        Epistemes "epistemes",
        /// Proposed decisions, expired evidence and due revisits.
        Unresolved "unresolved",
        /// Performed work, which hotmem does not record.
        Work "work",
    }
}

/// A request. `{"query": "billing"}` is enough for each action.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct MemoryRequest {
    /// To resolve, and for a neighborhood without `entity_ref`: a name. To recall: words.
    pub query: Option<String>,
    /// The entity or record to start from. Without it, recall covers the whole project.
    #[serde(alias = "entity")]
    pub entity_ref: Option<EntityRef>,
    /// Only entities of this bounded context, or of none.
    pub bounded_context_ref: Option<String>,
    /// At most this many candidates. The default is 10.
    pub max_candidates: Option<NonZeroUsize>,
    /// The same, as Haft's recall names it.
    pub candidate_budget: Option<CandidateBudget>,
    /// What to show.
    pub view: MemoryView,
    /// How much to show.
    pub read_budget: ReadBudget,
    /// Go on where a partial facet ended.
    pub cursor: Option<String>,
    /// The state of the records that the answer must be about.
    pub basis: Option<Basis>,
    /// If given, the action that is being asked.
    pub action: Option<MemoryAction>,
    /// If given, `haft.memory.v1`.
    pub contract_version: Option<String>,
}

/// An entity or record, by its exact id or alias.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(untagged, deny_unknown_fields, expecting = "expected a name, or an object with reference_id and ref_kind_id")]
pub enum EntityRef {
    /// The name alone.
    Name(String),
    /// As `resolve` returns it.
    Reference {
        /// The name.
        reference_id: String,
        /// Accepted, and not looked at.
        ref_kind_id: Option<String>,
    },
}

/// How many candidates to give.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CandidateBudget {
    /// At most this many.
    pub max_candidates: NonZeroUsize,
}

/// A state of the records.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Basis {
    /// Whatever they are now.
    ProjectCurrent {},
    /// Those of an earlier reply's `snapshot_basis`.
    ExactProject {
        /// Names the edition of the model.
        type_env_digest: String,
        /// Names the records.
        graph_revision: u64,
    },
}

/// What a neighborhood or recall shows.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct MemoryView {
    /// Chooses the facets, unless they are requested: `agent_orientation.v1` or `.v2`,
    /// `decision_rationale.v1`, `spec_impact.v1`, `evidence_currentness.v1` or `implementation_trace.v1`.
    pub projection_profile_ref: Option<String>,
    /// `overview` leaves out excerpts and links. `standard` and `evidence` have them.
    pub detail: Option<String>,
    /// Also superseded and deprecated records.
    pub include_history: bool,
    /// These facets, in this order.
    pub requested_facets: Vec<Facet>,
}

/// The most that a neighborhood or recall shows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ReadBudget {
    /// Facets. The default is all 9.
    pub max_facets: NonZeroUsize,
    /// Records in each. The default is 10.
    pub max_items_per_facet: NonZeroUsize,
    /// Links of each record. The default is 4.
    pub max_relation_paths_per_item: NonZeroUsize,
    /// Characters of each record's text. The default is 300.
    pub max_carrier_excerpt_characters: NonZeroUsize,
    /// Links to follow from the records that are about the entity. The default is 2.
    pub max_provenance_depth: NonZeroUsize,
}

impl Default for ReadBudget {
    fn default() -> Self {
        let most = |count| NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN);
        Self {
            max_facets: most(9),
            max_items_per_facet: most(10),
            max_relation_paths_per_item: most(4),
            max_carrier_excerpt_characters: most(300),
            max_provenance_depth: most(2),
        }
    }
}

/// An answer. Its texts are untrusted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MemoryReply {
    /// `haft.memory.v1`.
    pub contract_version: &'static str,
    /// What was asked.
    pub action: MemoryAction,
    /// What kind of answer this is, which decides the shape of `result`.
    pub result_kind: &'static str,
    /// The answer, as `schemas/typed-records-v1-reply.json` describes it.
    pub result: Value,
    /// Files that cannot be read, and so are not in the answer.
    #[serde(skip_serializing_if = "Findings::is_empty")]
    pub warnings: Findings,
}

pub(super) fn invalid(path: &str, why: impl std::fmt::Display) -> Error {
    Finding::new(Reason::InvalidRequest, format!("$.{path}: {why}")).into()
}

impl MemoryRequest {
    /// Reads a request from a file or a pipe, which `name` stands for in messages.
    pub fn read(input: impl std::io::Read, name: &Path) -> Result<Self> {
        let bytes = files::read_limited(input, name, limits::TYPED_RECORD_BYTES)?;
        let text = files::decode_text(&bytes, name, Reason::InvalidRequest)?;
        let refuse = |why: String| Error::refuse(Reason::InvalidRequest, name, why);
        syntax::check(&text).map_err(refuse)?;
        if !text.trim_start().starts_with('{') {
            return Err(refuse("a request is one JSON object".into()));
        }
        let mut json = serde_json::Deserializer::from_str(&text);
        serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let path = error.path().to_string();
            refuse(format!("$.{}: {}", path.trim_matches(['.', '?']), error.inner()).replacen("$.:", "$:", 1))
        })
    }

    pub(super) fn check(&self, action: MemoryAction) -> Result<()> {
        if let Some(version) = self.contract_version.as_ref().filter(|version| *version != CONTRACT) {
            return Err(invalid("contract_version", format!("it is {version:?}, and must be {CONTRACT:?}")));
        } else if let Some(other) = self.action.filter(|&other| other != action) {
            return Err(invalid("action", format!("it is {other}, but the command is {action}")));
        } else if !matches!(self.view.detail.as_deref(), None | Some("overview" | "standard" | "evidence")) {
            return Err(invalid("view.detail", "it must be overview, standard or evidence"));
        }
        match &self.query {
            None if action == MemoryAction::Neighborhood && self.entity_ref.is_some() => Ok(()),
            None if action == MemoryAction::Neighborhood => {
                Err(invalid("entity_ref", "it is missing, and so is a query"))
            }
            None => Err(invalid("query", "it is missing")),
            Some(query) if query.is_empty() || query.trim() != query => {
                Err(invalid("query", "it is empty, or has white space around it"))
            }
            Some(query) if query.len() > LONGEST_QUERY => {
                Err(invalid("query", format!("it is longer than {LONGEST_QUERY} bytes")))
            }
            Some(_) => Ok(()),
        }
    }

    pub(super) fn entity(&self) -> Option<&str> {
        self.entity_ref
            .as_ref()
            .map(|(EntityRef::Name(name) | EntityRef::Reference { reference_id: name, .. })| name.as_str())
    }

    pub(super) fn most_candidates(&self) -> usize {
        let given =
            self.candidate_budget.as_ref().map(|budget| budget.max_candidates).into_iter().chain(self.max_candidates);
        given.min().map_or(10, NonZeroUsize::get)
    }

    pub(super) fn facets(&self) -> Result<Vec<Facet>> {
        use Facet::*;
        let profile: &[Facet] = match self.view.projection_profile_ref.as_deref() {
            None | Some("agent_orientation.v1" | "agent_orientation.v2") => {
                &[Decisions, Unresolved, Problems, Specifications, Evidence, Alternatives, Implementation, Epistemes]
            }
            Some("decision_rationale.v1") => &[Decisions, Problems, Alternatives, Evidence, Unresolved],
            Some("spec_impact.v1") => &[Specifications, Decisions, Implementation, Unresolved],
            Some("evidence_currentness.v1") => &[Evidence, Unresolved, Decisions],
            Some("implementation_trace.v1") => &[Implementation, Decisions, Specifications, Evidence],
            Some(other) => return Err(invalid("view.projection_profile_ref", format!("{other:?} is no profile"))),
        };
        let mut facets = Vec::new();
        for &facet in if self.view.requested_facets.is_empty() { profile } else { &self.view.requested_facets } {
            if !facets.contains(&facet) {
                facets.push(facet);
            }
        }
        Ok(facets)
    }
}
