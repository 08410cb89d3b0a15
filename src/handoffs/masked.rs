//! A listener that never hears a text that the user has had erased.

use crate::agents::{Bookmark, Event, Listener, Place};
use crate::redact::forgotten::ForgottenTexts;

pub(super) struct Masked<'a>(pub(super) &'a mut dyn Listener, pub(super) &'a ForgottenTexts);

impl Listener for Masked<'_> {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        let Self(listener, forgotten) = self;
        if forgotten.is_empty() {
            return listener.on_event(place, event);
        }
        let (masked, mut plan, mut memory);
        let mut event = event;
        if let Some(text) = event.text_mut() {
            masked = forgotten.mask(text);
            *text = &masked;
        } else if let Event::Planned(change) = &mut event {
            plan = (*change).clone();
            plan.steps.iter_mut().for_each(|step| step.text = forgotten.mask(&step.text).into_owned());
            *change = &plan;
        } else if let Event::Memory(known) = &mut event {
            memory = (*known).clone();
            let texts = [&mut memory.identifier, &mut memory.fact].into_iter().chain(&mut memory.tags);
            texts.for_each(|text| *text = forgotten.mask(text).into_owned());
            *known = &memory;
        }
        listener.on_event(place, event);
    }

    fn pause(&mut self, bookmark: &dyn Fn() -> Option<Bookmark>) {
        self.0.pause(bookmark);
    }
}
