//! Promotion and the event log.

use std::time::Instant;

use serde_json::json;

use super::reading::{columns, renamed_id};
use super::{Service, is_descending, page_size};
use crate::format::record::Field;
use crate::memories::events::events;
use crate::memories::promotion::{Promotion, candidates, stored_name};
use crate::server::reply::{Answer, Refusal, Reply};
use crate::server::{ByStateRequest, CandidateRequest, CandidatesRequest, EventsRequest, PromoteRequest};
use crate::store::lookup::Lookup;
use crate::store::{EventFilter, PromotionState};
use crate::{Error, Reason};

const STANDING: [Field; 5] =
    [Field::Identifier, Field::Namespace, Field::PromotionState, Field::MemoryType, Field::CreatedAt];

impl Service {
    /// Moves a memory to its next state.
    pub(crate) fn promote(&self, id: &str, request: PromoteRequest) -> Answer {
        let started = Instant::now();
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
            moved => Ok(Reply::of(&moved.map_err(|error| about(id, error))?).timed(started)),
        }
    }

    /// Sets or clears a memory's flag as a candidate for promotion.
    pub(crate) fn mark_candidate(&self, id: &str, request: CandidateRequest) -> Answer {
        let (started, candidate) = (Instant::now(), request.candidate.unwrap_or(true));
        let marked = self.committer()?.change(|change| change.mark_candidate(id, candidate, request.reason.as_deref()));
        marked.map_err(|error| about(id, error))?;
        Ok(Reply::of(&json!({"memory_id": id, "promotion_candidate": u8::from(candidate)})).timed(started))
    }

    /// The `candidates` for promotion, oldest first.
    pub(crate) fn candidates(&self, request: CandidatesRequest) -> Answer {
        let started = Instant::now();
        let found = candidates(&self.db, request.namespace.as_deref(), request.state.as_deref(), &self.control)?;
        let shown = Vec::from_iter(found.iter().map(|row| columns(renamed_id(&row.0), &row.0, &STANDING)));
        Ok(Reply::listing("candidates", &shown).timed(started))
    }

    /// The `memories` in one state, oldest first.
    pub(crate) fn by_state(&self, request: ByStateRequest) -> Answer {
        let started = Instant::now();
        let state = Some(stored_name(&request.state));
        let equal = &[(Field::PromotionState, state), (Field::Namespace, request.namespace.as_deref())];
        let shown = self.rows(&Lookup { equal, ..Lookup::default() }, usize::MAX, |record| {
            let is_candidate = record.integer(Field::PromotionCandidate).is_some_and(|flag| flag != 0);
            let standing = columns(renamed_id(record), record, &STANDING).with("promotion_candidate", &is_candidate);
            Some(columns(standing, record, &[Field::UpdatedAt]))
        })?;
        Ok(Reply::listing("memories", &shown).timed(started))
    }

    /// The `states`, and the `valid_transitions` between them.
    pub(crate) fn promotion_states(&self) -> Answer {
        let mut steps =
            Vec::from_iter(PromotionState::ALL.into_iter().filter_map(|state| Some((state, state.next()?))));
        steps.sort_by_key(|(from, _)| from.name());
        Ok(Reply::of(&json!({"states": PromotionState::ALL, "valid_transitions": steps})))
    }

    /// A page of `events`. `next_seq` is the `seq` of its last one.
    pub(crate) fn events(&self, request: EventsRequest) -> Answer {
        let started = Instant::now();
        let EventsRequest { memory_id, namespace, event_type, since, until, after_seq, before_seq, limit, order } =
            request;
        let (limit, newest_first) = (Some(page_size(limit)?), is_descending(order.as_deref())?);
        let filter =
            EventFilter { memory_id, namespace, event_type, since, until, after_seq, before_seq, limit, newest_first };
        let events = events(&self.db, &filter, &self.control)?;
        Ok(Reply::listing("events", &events).with("next_seq", &events.last().map(|event| event.seq)).timed(started))
    }
}

fn about(id: &str, error: Error) -> Refusal {
    if error.reason() == Reason::UnknownMemory { Refusal::unknown_memory(id) } else { error.into() }
}
