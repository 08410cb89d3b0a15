//! Promotion and the event log.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Service, is_descending, page_size};
use crate::format::record::Field::{CreatedAt, Identifier, MemoryType, Namespace, UpdatedAt};
use crate::format::{Field, Record};
use crate::memories::events::events;
use crate::memories::promotion::{PromoteReport, Promotion, candidates, stored_name};
use crate::server::refusal::{Answer, Refusal};
use crate::server::reply::{Candidates, Columns, Events, Memories, set};
use crate::server::{ByStateRequest, CandidateRequest, CandidatesRequest, EventsRequest, PromoteRequest};
use crate::store::lookup::Lookup;
use crate::store::{Event, EventFilter, PromotionState};
use crate::{Error, Reason};

/// A memory, and its promotion state.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Candidate {
    memory_id: String,
    #[serde(flatten)]
    columns: Columns<{ set(&[Identifier, Namespace, Field::PromotionState, MemoryType, CreatedAt]) }>,
}

impl Candidate {
    fn of(record: &Record<'_>) -> Self {
        Self { memory_id: record.id().to_owned(), columns: Columns::of(record) }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct MemoryInState {
    #[serde(flatten)]
    memory: Candidate,
    promotion_candidate: bool,
    #[serde(flatten)]
    updated_at: Columns<{ set(&[UpdatedAt]) }>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CandidateFlag {
    memory_id: String,
    /// 1 or 0.
    promotion_candidate: u8,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PromotionStates {
    states: Vec<PromotionState>,
    valid_transitions: Vec<(PromotionState, PromotionState)>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct EventPage {
    #[serde(flatten)]
    events: Events<Event>,
    /// The seq of the last event.
    next_seq: Option<i64>,
}

impl Service {
    /// Moves a memory to its next state.
    pub(crate) fn promote(&self, id: &str, request: PromoteRequest) -> Answer<PromoteReport> {
        let unknown = |error: Error| Refusal::invalid("value_error", &["body", "to_state"], &error.to_string());
        let to = request.to_state.parse().map_err(unknown)?;
        let (promotion, mut from) = (Promotion { to, reason: request.reason, actor: request.actor }, String::new());
        let moved = self.committer()?.change(|change| {
            from = change.state_of(id)?;
            promotion.apply(change, id)
        });
        match moved {
            Err(error) if error.reason() == Reason::InvalidTransition => Err(Refusal::from(error)
                .with("memory_id", id)
                .with("valid", from.parse().ok().and_then(PromotionState::next).as_slice())
                .with("from_state", from)
                .with("to_state", to)),
            moved => moved.map_err(|error| refuse_memory(id, error)),
        }
    }

    /// Sets or clears a memory's flag as a candidate for promotion.
    pub(crate) fn mark_candidate(&self, id: &str, request: CandidateRequest) -> Answer<CandidateFlag> {
        let candidate = request.candidate.unwrap_or(true);
        let marked = self.committer()?.change(|change| change.mark_candidate(id, candidate, request.reason.as_deref()));
        marked.map_err(|error| refuse_memory(id, error))?;
        Ok(CandidateFlag { memory_id: id.to_owned(), promotion_candidate: candidate.into() })
    }

    /// The `candidates` for promotion, oldest first.
    pub(crate) fn candidates(&self, request: CandidatesRequest) -> Answer<Candidates<Candidate>> {
        let found = candidates(&self.db, request.namespace.as_deref(), request.state.as_deref(), &self.control)?;
        Ok(Vec::from_iter(found.iter().map(|row| Candidate::of(&row.0))).into())
    }

    /// The `memories` in one state, oldest first.
    pub(crate) fn by_state(&self, request: ByStateRequest) -> Answer<Memories<MemoryInState>> {
        let state = Some(stored_name(&request.state));
        let equal = &[(Field::PromotionState, state), (Field::Namespace, request.namespace.as_deref())];
        let shown = self.rows(&Lookup { equal, ..Lookup::default() }, usize::MAX, |record| {
            let promotion_candidate = record.integer(Field::PromotionCandidate).is_some_and(|flag| flag != 0);
            Some(MemoryInState { memory: Candidate::of(record), promotion_candidate, updated_at: Columns::of(record) })
        })?;
        Ok(shown.into())
    }

    pub(crate) fn promotion_states(&self) -> PromotionStates {
        let mut steps =
            Vec::from_iter(PromotionState::ALL.into_iter().filter_map(|state| Some((state, state.next()?))));
        steps.sort_by_key(|(from, _)| from.name());
        PromotionStates { states: PromotionState::ALL.into(), valid_transitions: steps }
    }

    pub(crate) fn events(&self, request: EventsRequest) -> Answer<EventPage> {
        let EventsRequest { memory_id, namespace, event_type, since, until, after_seq, before_seq, limit, order } =
            request;
        let (limit, newest_first) = (Some(page_size(limit)?), is_descending(order.as_deref())?);
        let filter =
            EventFilter { memory_id, namespace, event_type, since, until, after_seq, before_seq, limit, newest_first };
        let events = events(&self.db, &filter, &self.control)?;
        Ok(EventPage { next_seq: events.last().map(|event| event.seq), events: events.into() })
    }
}

fn refuse_memory(id: &str, error: Error) -> Refusal {
    if error.reason() == Reason::UnknownMemory { Refusal::unknown_memory(id) } else { error.into() }
}
