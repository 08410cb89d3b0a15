//! Runs jobs on all cores, with steps that still happen in job order.
//!
//! A job stays on one thread from start to end, so it can borrow from that thread's buffers.

use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::{Error, Result};

/// Waits for a thread. Its panic becomes the caller's.
pub(crate) fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Does `work` on this thread and `aside` on another. Fails if no thread can be started.
pub(crate) fn beside<A: Send, W>(
    aside: impl FnOnce() -> A + Send,
    work: impl FnOnce() -> W,
) -> std::io::Result<(A, W)> {
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, aside)?;
        let done = work();
        Ok((join(helper), done))
    })
}

/// How many threads are worth running. Past 8 the ordered steps are the limit.
pub(crate) fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(8))
}

#[derive(Default)]
struct Progress {
    /// How many jobs have done their [`Ticket::in_order`] step.
    stepped: u64,
    /// How many jobs have ended.
    ended: u64,
    /// The earliest job that failed, and how.
    failure: Option<(u64, Error)>,
}

#[derive(Default)]
struct Queue {
    progress: Mutex<Progress>,
    moved: Condvar,
}

/// A job's place in the order.
pub(crate) struct Ticket<'a> {
    queue: &'a Queue,
    number: u64,
}

impl Ticket<'_> {
    /// Runs `step` after that of every earlier job. At most once per job.
    pub(crate) fn in_order<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        self.wait_for(|progress| progress.stepped)?;
        let value = step()?;
        self.update(|progress| progress.stepped = self.number + 1);
        Ok(value)
    }

    /// Waits until every earlier job has ended. The rest of this job then runs in order.
    pub(crate) fn take_turn(&self) -> Result<()> {
        self.wait_for(|progress| progress.ended)
    }

    fn wait_for(&self, done: impl Fn(&Progress) -> u64) -> Result<()> {
        let mut progress = self.queue.progress.lock();
        while done(&progress) < self.number {
            if progress.failure.as_ref().is_some_and(|(failed, _)| *failed < self.number) {
                return Err(Error::Interrupted);
            }
            self.queue.moved.wait(&mut progress);
        }
        Ok(())
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.queue.progress.lock());
        self.queue.moved.notify_all();
    }

    fn end(&self, outcome: Result<()>) {
        let outcome = outcome.and_then(|()| self.take_turn());
        self.update(|progress| match outcome {
            Ok(()) => progress.ended = self.number + 1,
            Err(_) if progress.failure.as_ref().is_some_and(|(failed, _)| *failed < self.number) => {}
            Err(error) => progress.failure = Some((self.number, error)),
        });
    }
}

impl Drop for Ticket<'_> {
    /// A panic must not leave later jobs waiting.
    fn drop(&mut self) {
        if thread::panicking() {
            self.end(Err(Error::Interrupted));
        }
    }
}

/// Calls `fetch`, one thread at a time, until it returns false, and `work` after each fetch.
/// `W` is what a thread keeps between jobs. The error is that of the earliest job that failed.
pub(crate) fn run<W: Default>(
    threads: usize,
    fetch: impl FnMut(&mut W) -> Result<bool> + Send,
    work: impl Fn(&mut W, &Ticket<'_>) -> Result<()> + Sync,
) -> Result<()> {
    let queue = Queue::default();
    let source = Mutex::new((0, Some(fetch)));
    let next_job = |worker: &mut W| {
        let (issued, fetch) = &mut *source.lock();
        if queue.progress.lock().failure.is_some() {
            return None;
        }
        let ticket = Ticket { queue: &queue, number: *issued };
        *issued += 1;
        match fetch.as_mut()?(worker) {
            Ok(true) => return Some(ticket),
            Ok(false) => {}
            Err(error) => ticket.end(Err(error)),
        }
        *fetch = None;
        None
    };
    let help = || {
        let mut worker = W::default();
        while let Some(ticket) = next_job(&mut worker) {
            ticket.end(work(&mut worker, &ticket));
        }
    };
    thread::scope(|scope| {
        let mut worker = W::default();
        while let Some(ticket) = next_job(&mut worker) {
            // Helpers start with the second job, so that a small input needs no thread.
            if ticket.number == 1 {
                for _ in 1..threads {
                    // Without a helper the work is only slower.
                    let _ = thread::Builder::new().spawn_scoped(scope, help);
                }
            }
            ticket.end(work(&mut worker, &ticket));
        }
    });
    queue.progress.lock().failure.take().map_or(Ok(()), |(_, error)| Err(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_to(limit: u64, work: impl Fn(u64, &Ticket<'_>) -> Result<()> + Sync) -> Result<()> {
        let mut numbers = 0..limit;
        run(4, |job: &mut u64| Ok(numbers.next().map(|n| *job = n).is_some()), |job, ticket| work(*job, ticket))
    }

    #[test]
    fn both_steps_happen_in_job_order() {
        let (first, second) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
        count_to(500, |job, ticket| {
            ticket.in_order(|| {
                first.lock().push(job);
                Ok(())
            })?;
            thread::yield_now();
            ticket.take_turn().map(|()| second.lock().push(job))
        })
        .unwrap();
        assert_eq!(first.into_inner(), Vec::from_iter(0..500));
        assert_eq!(second.into_inner(), Vec::from_iter(0..500));
    }

    #[test]
    fn the_earliest_failure_is_reported() {
        let failed = count_to(500, |job, _| if job < 77 { Ok(()) } else { Err(Error::usage(job.to_string())) });
        assert_eq!(failed.unwrap_err().to_string(), "77");
    }
}
