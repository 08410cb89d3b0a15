//! Importing another system's typed records: into a bare store as rows, into a project as files.

use std::collections::HashSet;

use super::{CHECKSUM, Taken};
use crate::format::typed::{Item, file_name, row};
use crate::migration::{ImportOptions, ImportReport, Prune};
use crate::records::{Need, Records, View};
use crate::store::Transaction;
use crate::workspace::record_files::RECORDS;
use crate::{Control, Error, Finding, Reason, Result};

impl View {
    fn taken(&self) -> Taken {
        self.graph.nodes.iter().map(|node| (node.head.id.clone(), node.head.origin.clone())).collect()
    }
}

impl Records {
    /// `import` runs the ordinary import. For a project it fills a scratch store, whose records then become files.
    pub(crate) fn import_typed(
        &self,
        options: &ImportOptions,
        control: &Control,
        import: impl FnOnce(&ImportOptions, Taken) -> Result<ImportReport>,
    ) -> Result<ImportReport> {
        let lock = self.lock(control)?;
        let Some(project) = &self.project else {
            let taken = View::open(Need::All, self, control)?.taken();
            let report = import(options, taken)?;
            if !options.dry_run {
                self.view_under(&lock, &Control::default())?;
            }
            return Ok(report);
        };
        if options.prune != Prune::No || options.out.is_some() {
            return Err(Error::usage("an import into a project's record files takes neither --prune nor --out"));
        }
        let (own, scratch) = (self.view_under(&lock, control)?, lock.scratch("import.sqlite"));
        let mut report =
            import(&ImportOptions { target: Some(scratch.clone()), dry_run: false, ..options.clone() }, own.taken())?;
        let theirs = View::open(Need::All, &Records { db: scratch.clone(), ..self.clone() }, control)?;

        let known = HashSet::<&String>::from_iter(own.graph.acts.iter().map(|act| &act.id));
        let mut items =
            Vec::from_iter(theirs.graph.acts.iter().filter(|act| !known.contains(&act.id)).cloned().map(Item::from));
        for index in 0..theirs.graph.nodes.len() {
            let entry = theirs.entry(index)?;
            let old = own.graph.find(&entry.head.id).map(|old| own.entry(old)).transpose()?;
            // A file that was edited here stays, for as long as its source does not change.
            if old.as_ref().is_none_or(|old| old.details.extra.get(CHECKSUM) != entry.details.extra.get(CHECKSUM)) {
                report.updated += u64::from(old.is_some());
                items.push(entry.into());
            }
        }
        let tombstones = own.tombstones()?;
        let forgotten = Vec::from_iter(items.iter().map(row::to_record).filter(|record| tombstones.covers(record)));
        if !options.revive {
            items.retain(|item| !tombstones.covers(&row::to_record(item)));
            report.forgotten = forgotten.len() as u64;
        }
        for item in &items {
            let name = file_name::name_of(item);
            let (path, held) = (format!("{RECORDS}/{name}"), own.file_of(item.id())?);
            if held.as_ref().map_or(project.record_path(&name)?.exists(), |held| *held != path) {
                let message =
                    format!("this file is in the way of importing {}; fix it, or name it after its id", item.id());
                return Err(Error::refuse(Reason::BrokenRecord, held.unwrap_or(path).as_ref(), message));
            }
        }
        let origin = theirs.graph.nodes.first().and_then(|node| node.head.origin.as_ref());
        for node in own.graph.nodes.iter().filter(|node| origin.is_some() && node.head.origin.as_ref() == origin) {
            if report.invalid == 0 && theirs.graph.find(&node.head.id).is_none() {
                report.gone += 1;
                let message = "it is gone from the source, and its file stays";
                report.warnings.push(Finding::new(Reason::IrregularSource, message).about(&node.head.id));
            }
        }
        report.skipped_dupes += report.imported.saturating_sub(items.len() as u64 + report.forgotten);
        (report.imported, report.target, report.dry_run) =
            (items.len() as u64, project.record_path("")?, options.dry_run);
        drop((own, theirs));
        if !options.dry_run {
            if options.revive && !forgotten.is_empty() {
                let mut transaction = Transaction::begin(&self.db, control)?;
                forgotten.iter().try_for_each(|record| transaction.revive(record))?;
                transaction.commit()?;
            }
            report.warnings.append(&mut self.put(items, true, &lock, control)?);
            self.view_under(&lock, &Control::default())?;
        }
        Ok(report)
    }
}
