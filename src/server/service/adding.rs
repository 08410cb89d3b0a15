//! Adds. Each caller checks its own memory, and then waits for its commit.

use std::sync::mpsc;

use super::Service;
use super::committer::Pending;
use crate::format::files::reference::Problem;
use crate::memories::add::{AddReport, Content, NewMemory, prepare};
use crate::server::AddRequest;
use crate::server::refusal::{Answer, Refusal};
use crate::{Error, Finding, Findings};

impl Service {
    /// Stores a memory. Once this returns, it is on disk.
    pub(crate) fn add(&self, request: AddRequest) -> Answer<AddReport> {
        let (sender, answer) = mpsc::sync_channel(1);
        self.begin_add(request, move |answer| drop(sender.send(answer)))?;
        answer.recv().unwrap_or_else(|_| Err(Error::Interrupted.into()))
    }

    /// Checks a memory and queues it. `done` is called after its commit, and must not block.
    pub(crate) fn begin_add(
        &self,
        request: AddRequest,
        done: impl FnOnce(Answer<AddReport>) + Send + 'static,
    ) -> Answer<()> {
        let (committer, is_bound) = (self.committer()?, self.access.is_bound());
        let done = move |answer: Answer<AddReport>| {
            done(answer.map(|report| AddReport { warnings: without_paths(report.warnings, is_bound), ..report }));
        };
        let addition = prepare(&self.db, &self.new_memory(request)?, &self.control)?;
        Ok(committer.queue(Pending { addition, done: Box::new(done) })?)
    }

    fn new_memory(&self, request: AddRequest) -> Answer<NewMemory> {
        let invalid = |message| Refusal::invalid("value_error", &["body"], message);
        let namespace = self.access.target(request.namespace)?;
        // Any file beside the store could be named, and a snapshot among them.
        request.file_uri.as_ref().map_or(Ok(()), |_| self.access.check_unbound("file_uri"))?;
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
        memory.namespace = namespace;
        memory.source = request.source.unwrap_or_default();
        memory.importance = request.importance.unwrap_or(memory.importance);
        memory.ttl_seconds = request.ttl_seconds;
        memory.tags = request.tags;
        memory.metadata = request.metadata.map(|metadata| metadata.get().to_owned());
        memory.check().map_err(|(field, message)| Refusal::invalid("value_error", &["body", field], message))?;
        Ok(memory)
    }

    /// Refuses a file that cannot be referred to, with the error code of HotMem 0.2.6.
    fn check_backing_file(&self, uri: &str) -> Answer<()> {
        let Err(problem) = self.confinement.resolve(uri) else { return Ok(()) };
        let refusal = match problem {
            Problem::Unreadable(_) => Refusal::new(400, "backing_file_not_found", format!("{uri} {problem}")),
            _ => super::bounds::out_of_bounds(uri, &problem),
        };
        Err(refusal.with("source_uri", uri))
    }
}

/// A bound caller is not told where the store lies.
fn without_paths(warnings: Findings, is_bound: bool) -> Findings {
    if !is_bound {
        return warnings;
    }
    warnings.named().iter().map(|warning| Finding::new(warning.reason, warning.message.clone())).collect()
}
