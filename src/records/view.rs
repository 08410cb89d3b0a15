//! One consistent reading of all records.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::Records;
use super::code::Code;
use super::rows::Indexed;
use crate::format::Tombstones;
use crate::format::typed::row::Stored;
use crate::format::typed::{Entry, Graph, Node, composed, row};
use crate::store::Store;
use crate::workspace::record_files::RECORDS;
use crate::{Control, Finding, Findings, Reason, Result};

pub(crate) struct View {
    /// `None` before there is one.
    pub(super) store: Option<Store>,
    pub(crate) graph: Graph,
    /// A number that changes with any record or act. JSON can hold it exactly.
    pub(super) revision: i64,
    /// The files and rows that cannot be read.
    pub(crate) warnings: Findings,
    pub(super) now: Timestamp,
    pub(super) code: Code,
    /// The folder of `store`, if that is a temporary copy. It is dropped last.
    pub(super) copy: Option<tempfile::TempDir>,
}

/// How much of the records a reader needs.
#[derive(Clone, Copy)]
pub(crate) enum Need<'a> {
    All,
    /// Enough to resolve this name: only the acts, unless the id of a record starts with it.
    Name(&'a str),
}

impl View {
    /// Empty if there is no store.
    pub(crate) fn open(need: Need<'_>, records: &Records, control: &Control) -> Result<Self> {
        let store = Store::open_if_present(&records.db, control)?;
        let (mut nodes, mut acts, mut sum, mut warnings) = (Vec::new(), Vec::new(), 0_u64, Findings::default());
        if let Some(store) = &store {
            let needs_records = match need {
                Need::All => true,
                Need::Name(name) => store.has_id_with_prefix(&composed(name))?,
            };
            store.each_typed(|rowid, identifier, id, metadata| {
                sum = sum.wrapping_add(xxh3_64(metadata.as_bytes()));
                if !needs_records && !identifier.starts_with(row::ACT_PREFIX) {
                    return;
                }
                match row::read_head(id, metadata) {
                    Ok(Some(Stored::Record(head))) => nodes.push(Node::new(head, rowid)),
                    Ok(Some(Stored::Act(act))) => acts.push(*act),
                    Ok(None) => {}
                    Err(why) => warnings.push(Finding::new(Reason::BrokenRecord, why).about(id)),
                }
            })?;
            store.confirm()?;
        }
        let revision = (sum >> 16).cast_signed();
        let (graph, code) = (Graph::new(nodes, acts), Code::at(&records.root));
        Ok(Self { store, graph, revision, warnings, now: Timestamp::now(), code, copy: None })
    }

    pub(super) fn has_rows(&self) -> Result<bool> {
        self.store.as_ref().map_or(Ok(false), Store::has_typed_rows)
    }

    pub(crate) fn tombstones(&self) -> Result<Tombstones> {
        self.store.as_ref().map_or(Ok(Tombstones::default()), Store::tombstones)
    }

    pub(super) fn indexed(&self) -> Result<Option<Indexed>> {
        self.store.as_ref().map_or(Ok(None), Store::indexed)
    }

    pub(super) fn node(&self, index: usize) -> &Node {
        &self.graph.nodes[index]
    }

    pub(super) fn ids(&self, indexes: impl IntoIterator<Item = usize>) -> Vec<String> {
        indexes.into_iter().map(|index| self.node(index).head.id.clone()).collect()
    }

    pub(crate) fn entry(&self, index: usize) -> Result<Entry> {
        let Node { head, row, .. } = self.node(index);
        let (metadata, text) = self.store.as_ref().map(|store| store.typed_row(*row)).transpose()?.unwrap_or_default();
        row::read_entry(head.clone(), &metadata, &text)
            .map_err(|why| Finding::new(Reason::BrokenRecord, why).about(&head.id).into())
    }

    /// The file of a record or act, from the project's folder.
    pub(crate) fn file_of(&self, id: &str) -> Result<Option<String>> {
        let name = self.store.as_ref().map_or(Ok(None), |store| store.file_of(id))?;
        Ok(name.map(|name| format!("{RECORDS}/{name}")))
    }

    /// A finding about a record or act, which names its file.
    pub(super) fn finding(&self, reason: Reason, id: &str, message: String) -> Result<Finding> {
        let finding = Finding::new(reason, message).about(id);
        Ok(if let Some(file) = self.file_of(id)? { finding.in_file(file) } else { finding })
    }
}
