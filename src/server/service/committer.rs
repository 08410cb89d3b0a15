//! The store's one writer. A thread commits all adds that wait as a group, with one sync before their replies.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::erasing::{Eraser, Signals};
use super::start_up::StartUp;
use super::writing::StoreWriter;
use crate::memories::add::AddReport;
use crate::memories::writer::{Addition, Change};
use crate::search::searcher::Searcher;
use crate::server::refusal::{Answer, Refusal};
use crate::{At, Error, Reason, Result};

/// The most adds in one transaction.
const GROUP: usize = 512;
/// How long a group waits to grow as large as recent ones, since most of a commit's cost is fixed.
const LINGER: Duration = Duration::from_millis(1);
/// How often an idle server looks after its store.
const IDLE_INTERVAL: Duration = Duration::from_millis(200);

/// An add that waits for its commit.
pub(super) struct Pending {
    pub(super) addition: Addition,
    pub(super) done: Box<dyn FnOnce(Answer<AddReport>) + Send>,
}

/// Dropping it finishes every add that waits.
pub(super) struct Committer {
    // The thread ends once this is gone, so it is declared first.
    adds: Sender<Pending>,
    _thread: Joined,
    writing: Arc<Mutex<StoreWriter>>,
    signals: Arc<Signals>,
}

/// A thread that is waited for when this is dropped.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

impl Committer {
    /// Starts the thread for the store at the real path `db`. `deferred` is run before the first write.
    pub(super) fn start(db: &Path, searcher: Arc<Searcher>, deferred: Option<StartUp>) -> Result<Self> {
        let (adds, waiting) = mpsc::channel();
        let writing = Arc::new(Mutex::new(StoreWriter::start(db, searcher, deferred)?));
        let signals = Arc::<Signals>::default();
        let shared = (writing.clone(), signals.clone());
        let work = move || commit_all(&shared.0, &shared.1, &waiting);
        let thread = thread::Builder::new().name("commit".into()).spawn(work).at(db)?;
        Ok(Self { adds, _thread: Joined(Some(thread)), writing, signals })
    }

    pub(super) fn queue(&self, add: Pending) -> Result<()> {
        self.signals.note_write();
        self.adds.send(add).map_err(|_| Error::Interrupted)
    }

    fn writer(&self) -> MutexGuard<'_, StoreWriter> {
        self.signals.note_write();
        self.writing.lock()
    }

    pub(super) fn change<T>(&self, steps: impl FnMut(&mut Change<'_>) -> Result<T>) -> Result<T> {
        self.writer().change_with_repair(steps)
    }

    /// Has the bytes of a deleted memory erased soon.
    pub(super) fn note_delete(&self) {
        self.signals.note_delete();
    }

    /// Runs the start-up, if it was deferred.
    pub(super) fn run_start_up(&self) -> Result<()> {
        self.writer().run_start_up()
    }

    /// Runs work that writes through a connection of its own. Other writes wait, however long it takes.
    pub(super) fn pause<T>(&self, work: impl FnOnce() -> T) -> T {
        let _writer = self.writer();
        work()
    }
}

fn commit_all(writing: &Mutex<StoreWriter>, signals: &Signals, waiting: &Receiver<Pending>) {
    // How many adds recent groups had. With one client it is 1, so nothing is waited for.
    let mut usual = 0_usize;
    let mut eraser = Eraser::new();
    loop {
        if eraser.due_in(signals) == Some(Duration::ZERO) {
            eraser.step(&mut writing.lock(), signals);
        }
        match waiting.recv_timeout(eraser.due_in(signals).map_or(IDLE_INTERVAL, |due| due.min(IDLE_INTERVAL))) {
            Ok(first) => {
                let (deadline, mut count) = (Instant::now() + LINGER, 1);
                let next = || {
                    let wait =
                        if count < usual { deadline.saturating_duration_since(Instant::now()) } else { Duration::ZERO };
                    waiting.recv_timeout(wait).ok().inspect(|_| count += 1)
                };
                commit(writing, first, &mut std::iter::from_fn(next).take(GROUP));
                usual = count.max(usual.saturating_sub(1));
            }
            Err(RecvTimeoutError::Timeout) => writing.lock().maintain(),
            Err(RecvTimeoutError::Disconnected) => return eraser.finish(&mut writing.lock(), signals),
        }
    }
}

/// Commits an add, and all of `more` that arrive while the transaction is open.
fn commit(writing: &Mutex<StoreWriter>, first: Pending, more: &mut dyn Iterator<Item = Pending>) {
    let mut group = vec![first];
    let outcomes = writing.lock().change_with_repair(|change| {
        let mut outcomes = Vec::new();
        while let Some(pending) = group.get(outcomes.len()) {
            outcomes.push(change.add(&pending.addition)?);
            group.extend(more.next());
        }
        Ok(outcomes)
    });
    match outcomes {
        Ok(outcomes) => {
            for (Pending { addition, done }, outcome) in group.into_iter().zip(outcomes) {
                done(Ok(AddReport::new(&addition, outcome)));
            }
        }
        // One add that the store refuses must not fail its neighbours.
        Err(_) if group.len() > 1 => group.into_iter().for_each(|add| commit(writing, add, &mut std::iter::empty())),
        Err(error) => {
            // The queued adds fail with it, or each would wait for the lock as long again.
            if error.reason() == Reason::StoreBusy {
                group.extend(more);
            }
            let refusal = Refusal::from(error);
            group.into_iter().for_each(|pending| (pending.done)(Err(refusal.clone())));
        }
    }
}
