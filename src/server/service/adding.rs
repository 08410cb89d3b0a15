//! Adds. Each caller checks its own memory; one thread then commits all that wait, as a group.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Service;
use crate::files::Problem;
use crate::ops::add::prepare;
use crate::server::{AddRequest, Answer, Refusal, Reply};
use crate::store::writer::{Addition, Writer};
use crate::{AddReport, Content, Error, NewMemory, Reason};

/// The most adds in one transaction.
const GROUP: usize = 512;
/// How long a commit may wait for its sync.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// An add that waits for its commit.
struct Pending {
    addition: Addition,
    started: Instant,
    done: Box<dyn FnOnce(Answer) + Send>,
}

/// The thread that commits. Dropping it finishes every add that waits, and syncs.
pub(super) struct Committer {
    queue: Option<Sender<Pending>>,
    thread: Option<JoinHandle<()>>,
}

impl Committer {
    pub(super) fn start(writer: Arc<Mutex<Writer>>) -> io::Result<Self> {
        let (queue, waiting) = mpsc::channel();
        let thread = thread::Builder::new().name("commit".into()).spawn(move || commit_all(&writer, &waiting))?;
        Ok(Self { queue: Some(queue), thread: Some(thread) })
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.queue = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn commit_all(writer: &Mutex<Writer>, waiting: &Receiver<Pending>) {
    let mut synced = Instant::now();
    loop {
        let next = waiting.recv_timeout(SYNC_EVERY.saturating_sub(synced.elapsed()));
        let is_over = matches!(next, Err(RecvTimeoutError::Disconnected));
        let mut writer = writer.lock();
        if let Ok(first) = next {
            commit(&mut writer, [first].into_iter().chain(waiting.try_iter()).take(GROUP).collect());
        }
        if is_over || synced.elapsed() >= SYNC_EVERY {
            // A sync that fails is tried again, and a disk that stays broken fails the next commit.
            let _ = writer.sync();
            synced = Instant::now();
        }
        if is_over {
            return;
        }
    }
}

fn commit(writer: &mut Writer, group: Vec<Pending>) {
    let outcomes: Result<Vec<_>, _> =
        writer.change(|change| group.iter().map(|pending| change.add(&pending.addition)).collect());
    match outcomes {
        Ok(outcomes) => {
            for (Pending { addition, started, done }, outcome) in group.into_iter().zip(outcomes) {
                done(Ok(Reply::of(&AddReport::new(&addition, outcome)).timed(started)));
            }
        }
        // One add that the store refuses must not fail its neighbours.
        Err(error) if group.len() > 1 && error.reason() != Reason::StoreBusy => {
            group.into_iter().for_each(|pending| commit(writer, vec![pending]));
        }
        Err(error) => {
            let refusal = Refusal::from(error);
            group.into_iter().for_each(|pending| (pending.done)(Err(refusal.clone())));
        }
    }
}

impl Service {
    /// Stores a memory: `memory_id`, `content_hash`, and `created`, which is false for a known one.
    /// Once this returns, the memory outlives the process.
    pub fn add(&self, request: AddRequest) -> Answer {
        let (sender, answer) = mpsc::sync_channel(1);
        self.begin_add(request, move |answer| drop(sender.send(answer)))?;
        answer.recv().unwrap_or_else(|_| Err(Error::Interrupted.into()))
    }

    /// Checks a memory and queues it. `done` is called after its commit, and must not block.
    pub(in crate::server) fn begin_add(
        &self,
        request: AddRequest,
        done: impl FnOnce(Answer) + Send + 'static,
    ) -> Answer<()> {
        let (started, (_, committer)) = (Instant::now(), self.writing()?);
        let addition = prepare(&self.db, &self.new_memory(request)?, &self.control)?;
        let pending = Pending { addition, started, done: Box::new(done) };
        committer.queue.as_ref().and_then(|queue| queue.send(pending).ok()).ok_or_else(|| Error::Interrupted.into())
    }

    fn new_memory(&self, request: AddRequest) -> Answer<NewMemory> {
        let invalid = |message| Refusal::invalid("value_error", &["body"], message);
        let content = match (request.fact, request.file_uri, request.byte_offset.zip(request.byte_length)) {
            (Some(fact), None, _) => Content::Fact(fact),
            (None, Some(uri), Some((offset, length))) => {
                self.check_backing_file(&uri)?;
                Content::Reference {
                    uri,
                    offset,
                    length,
                    format: request.source_format.unwrap_or_default(),
                    checksum: request.source_checksum.unwrap_or_default(),
                    allow_paths: self.options.allow_paths.clone(),
                }
            }
            (None, Some(_), None) => return Err(invalid("byte_offset and byte_length are required with file_uri")),
            _ => return Err(invalid("provide exactly one of fact and file_uri")),
        };
        let mut memory = NewMemory::new(request.identifier, content);
        memory.summary = request.summary;
        memory.namespace = request.namespace.unwrap_or_default();
        memory.source = request.source.unwrap_or_default();
        memory.importance = request.importance.unwrap_or(memory.importance);
        memory.ttl_seconds = request.ttl_seconds;
        memory.tags = request.tags;
        memory.metadata = request.metadata.map(|metadata| metadata.get().to_owned());
        memory.check().map_err(|(field, message)| Refusal::invalid("value_error", &["body", field], message))?;
        Ok(memory)
    }

    /// Gives the ways in which a reference can fail the names that clients know.
    fn check_backing_file(&self, uri: &str) -> Answer<()> {
        let Err(problem) = self.confinement.resolve(uri) else { return Ok(()) };
        let refusal = match problem {
            Problem::Unreadable(_) => Refusal::new(400, "backing_file_not_found", format!("{uri} {problem}")),
            _ => super::bounds::out_of_bounds(uri, &problem),
        };
        Err(refusal.with("source_uri", uri))
    }
}
