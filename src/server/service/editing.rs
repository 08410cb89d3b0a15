//! Edits, deletes and earlier versions.

use super::listing::{AGENT_PAGE, PAGE_BYTES, agent_page_bytes, page_size};
use super::{Service, bad_request};
use crate::Result;
use crate::memories::writer::Change;
use crate::memories::{DeleteReport, Edit, EditReport, Expiry, Paging, Versions, versions};
use crate::server::refusal::{Answer, Refusal};
use crate::server::{DeleteRequest, EditRequest, PageRequest};

impl Service {
    /// Changes one memory of the caller's. Once this returns, the change is on disk.
    pub(super) fn change<T>(&self, id: &str, mut steps: impl FnMut(&mut Change<'_>) -> Result<T>) -> Answer<T> {
        let changed = self.committer()?.change(|change| {
            change.namespaces.clone_from(&self.access.namespaces);
            self.control.check().and_then(|()| steps(change))
        });
        changed.map_err(|error| Refusal::about_memory(id, error))
    }

    pub(crate) fn edit(&self, id: &str, request: EditRequest) -> Answer<EditReport> {
        self.check_writable()?;
        let EditRequest { fact, summary, tags, metadata, importance, ttl_seconds, expires_at, clear, expected_version } =
            request;
        if ttl_seconds.is_some() && expires_at.is_some() {
            return Err(bad_request("give ttl_seconds or expires_at, and not both"));
        }
        let expiry = ttl_seconds.map(Expiry::After).or(expires_at.map(Expiry::At));
        let metadata = metadata.map(|metadata| metadata.get().to_owned());
        let mut edit = Edit { fact, summary, tags, metadata, importance, expiry, expected_version };
        let checked = clear.into_iter().try_for_each(|field| edit.clear(field));
        let checked = checked.and_then(|()| edit.check(&self.db, &self.control));
        checked.map_err(|error| Refusal::invalid("value_error", &["body"], &error.to_string()))?;
        self.change(id, |change| change.edit(id, &edit))
    }

    /// No call finds the memory once this returns. Its bytes are erased in the background.
    pub(crate) fn delete(&self, id: &str, request: DeleteRequest) -> Answer<DeleteReport> {
        let report = self.change(id, |change| change.delete(id, request.expected_version))?;
        self.committer()?.note_delete();
        Ok(report)
    }

    pub(crate) fn versions(&self, id: &str, request: PageRequest) -> Answer<Versions> {
        self.versions_within(id, request, |_| PAGE_BYTES)
    }

    pub(crate) fn versions_for_agent(&self, id: &str, request: PageRequest) -> Answer<Versions> {
        self.versions_within(id, request, agent_page_bytes)
    }

    fn versions_within(&self, id: &str, request: PageRequest, most_bytes: fn(usize) -> usize) -> Answer<Versions> {
        let limit = page_size(request.limit, AGENT_PAGE)?;
        let paging = Paging { limit: Some(limit as u64), cursor: request.cursor };
        let found = self.read(|store| versions::read(&store, id, &self.access.namespaces, &paging, most_bytes(limit)));
        found.map_err(|error| Refusal::about_memory(id, error))
    }
}
