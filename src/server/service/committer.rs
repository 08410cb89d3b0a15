//! The store's one writer. A thread commits all adds that wait as a group, and another syncs behind it.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::At;
use crate::memories::Searcher;
use crate::server::{Answer, Refusal, Reply};
use crate::store::wal;
use crate::store::writer::{Addition, Change, Pace, Writer};
use crate::{AddReport, Control, Error, Reason, Result};

/// The most adds in one transaction.
const GROUP: usize = 512;
/// How long a group waits to reach the size of those before it. Much of what a commit costs is the same for any size.
const LINGER: Duration = Duration::from_millis(1);
/// How long a commit waits for others to share its sync.
const SYNC_DELAY: Duration = Duration::from_millis(100);
/// The log goes into the store after this much quiet, this much time, or this many pages.
const CHECKPOINT_QUIET: Duration = Duration::from_secs(1);
const CHECKPOINT_TIME: Duration = Duration::from_secs(10);
const CHECKPOINT_PAGES: i64 = 16_000;

/// An add that waits for its commit.
pub(super) struct Pending {
    pub(super) addition: Addition,
    pub(super) started: Instant,
    pub(super) done: Box<dyn FnOnce(Answer) + Send>,
}

/// Dropping it finishes every add that waits, and syncs.
pub(super) struct Committer {
    // The threads end once these two are gone, so they are declared first.
    adds: Sender<Pending>,
    pen: Pen,
    _threads: [Joined; 2],
}

/// The writer, and the way to say that it has written.
#[derive(Clone)]
struct Pen {
    writer: Arc<Mutex<Writer>>,
    wrote: SyncSender<()>,
}

/// A thread that is waited for when this is dropped.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

impl Committer {
    /// Brings the store at the real path `db` up to date, and starts the threads.
    pub(super) fn start(db: &Path, searcher: Arc<Searcher>) -> Result<Self> {
        let ((adds, waiting), (wrote, writes)) = (mpsc::channel(), mpsc::sync_channel(1));
        let writer = Arc::new(Mutex::new(Writer::new(db, Pace::Stream, &Control::default()).beside(searcher)));
        let pen = Pen { writer: writer.clone(), wrote };
        pen.change(|_| Ok(()))?;
        let (own_pen, path) = (pen.clone(), db.to_owned());
        let spawn = |name: &str| thread::Builder::new().name(name.into());
        let syncing = spawn("sync").spawn(move || sync_all(&writer, &path, &writes)).at(db)?;
        let committing = spawn("commit").spawn(move || own_pen.commit_all(&waiting)).at(db)?;
        Ok(Self { adds, pen, _threads: [committing, syncing].map(|thread| Joined(Some(thread))) })
    }

    pub(super) fn queue(&self, add: Pending) -> Result<()> {
        self.adds.send(add).map_err(|_| Error::Interrupted)
    }

    pub(super) fn change<T>(&self, steps: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        self.pen.change(steps)
    }

    /// Runs work that writes through a connection of its own. Other writes wait, however long it takes.
    pub(super) fn pause<T>(&self, work: impl FnOnce() -> T) -> T {
        let _writer = self.pen.writer.lock();
        work()
    }
}

impl Pen {
    fn change<T>(&self, steps: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        let outcome = self.writer.lock().change(steps);
        // If the channel is full, a sync is due already.
        let _ = self.wrote.try_send(());
        outcome
    }

    fn commit_all(&self, waiting: &Receiver<Pending>) {
        // How many adds recent groups had. A client that is alone waits for nobody.
        let mut usual = 0_usize;
        for first in waiting {
            let (deadline, mut count) = (Instant::now() + LINGER, 1);
            let next = || {
                let patience = deadline.saturating_duration_since(Instant::now()) * u32::from(count < usual);
                waiting.recv_timeout(patience).ok().inspect(|_| count += 1)
            };
            self.commit(first, &mut std::iter::from_fn(next).take(GROUP));
            usual = count.max(usual.saturating_sub(1));
        }
    }

    /// Commits an add, and all of `more` that arrive while the transaction is open.
    fn commit(&self, first: Pending, more: &mut dyn Iterator<Item = Pending>) {
        let mut group = vec![first];
        let outcomes = self.change(|change| {
            let mut outcomes = Vec::new();
            while let Some(pending) = group.get(outcomes.len()) {
                outcomes.push(change.add(&pending.addition)?);
                group.extend(more.next());
            }
            Ok(outcomes)
        });
        match outcomes {
            Ok(outcomes) => {
                for (Pending { addition, started, done }, outcome) in group.into_iter().zip(outcomes) {
                    done(Ok(Reply::of(&AddReport::new(&addition, outcome)).timed(started)));
                }
            }
            // One add that the store refuses must not fail its neighbours.
            Err(_) if group.len() > 1 => group.into_iter().for_each(|add| self.commit(add, &mut std::iter::empty())),
            Err(error) => {
                // Those behind it would each wait as long again.
                if error.reason() == Reason::StoreBusy {
                    group.extend(more);
                }
                let refusal = Refusal::from(error);
                group.into_iter().for_each(|pending| (pending.done)(Err(refusal.clone())));
            }
        }
    }
}

/// What fails here is tried again after the next write, and a disk that stays broken fails that write.
fn sync_all(writer: &Mutex<Writer>, db: &Path, writes: &Receiver<()>) {
    // What a long reader kept in the log at the last checkpoint.
    let mut left = 0;
    let mut is_busy = false;
    while is_busy || writes.recv().is_ok() {
        let started = Instant::now();
        loop {
            thread::sleep(SYNC_DELAY);
            let is_due =
                wal::sync(db).is_ok_and(|pages| pages > left + CHECKPOINT_PAGES) || started.elapsed() > CHECKPOINT_TIME;
            is_busy = writes.recv_timeout(CHECKPOINT_QUIET).is_ok();
            if is_due || !is_busy {
                break;
            }
        }
        let _writer = writer.lock();
        left = wal::empty(db, is_busy).unwrap_or(0);
    }
}
