//! Reads a session for a project's history alone, without making a package of it.

use super::contract::Contract;
use super::masked::Masked;
use super::task::Task;
use super::task::conclude::conclude;
use super::task::log::SessionLog;
use crate::agents::{self, Event, Listener, Place, Session, Transcript};
use crate::redact::Redactor;
use crate::redact::forgotten::ForgottenTexts;
use crate::{Control, Result};

pub(crate) struct PastSession {
    pub(crate) session: Session,
    pub(crate) log: SessionLog,
    pub(crate) contract: Contract,
}

struct Logger(Task, SessionLog);

impl Listener for Logger {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        SessionLog::follow(Some(&mut self.1), &mut self.0, place, event);
    }
}

impl PastSession {
    pub(crate) fn read(transcript: &Transcript, forgotten: &ForgottenTexts, control: &Control) -> Result<Self> {
        let (session, Logger(task, mut log)) = agents::read(transcript, control, |feed| {
            let mut logger = Logger(Task::default().in_session(&transcript.session.id), SessionLog::default());
            feed(&mut Masked(&mut logger, forgotten)).map(|()| logger)
        })?;
        log.end_exchange();
        log.resolve_paths(&session);
        Ok(Self { contract: conclude(&task, &session, &mut Redactor::default()), session, log })
    }
}
