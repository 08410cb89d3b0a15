//! `log --html`: a project's open tasks, its sessions and its typed records.

use std::collections::HashMap;
use std::path::Path;

use askama::Template;

use super::frame::{Frame, PageFile, minute, words};
use super::graph::{self, Drawing};
use super::timeline::Timeline;
use crate::handoffs::{Contract, ReadinessLevel};
use crate::platform::Access;
use crate::projects::{LogReport, OpenTask, Project};
use crate::records::{RecordFilter, RecordStatus, RecordSummary};
use crate::{Control, Result, clock};

const MOST_SESSIONS: u32 = 500;

/// [`Project::log`], which also writes the HTML file `page`, for its owner alone to read.
pub fn log(project: &Project, page: impl AsRef<Path>, control: &Control) -> Result<LogReport> {
    let file = PageFile::open(page.as_ref(), control)?;
    let sessions = project.saved_sessions(MOST_SESSIONS, control)?;
    let report = project.log(None, control)?;
    let mut tasks = Vec::new();
    for task in &report.tasks {
        // The report has warned of a task that is damaged.
        let current = crate::error::unless_refused(project.brief(Some(&task.task.id), control))?;
        tasks.push((task, current.map(|current| current.contract)));
    }
    let records = project.records()?.list(&RecordFilter { all: true, ..RecordFilter::default() }, control)?.records;
    let mut faults = HashMap::<&str, Vec<&str>>::new();
    for finding in report.stale_records.named() {
        faults.entry(finding.id.as_deref().unwrap_or_default()).or_default().push(&finding.message);
    }
    let title = project.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let page = Page {
        frame: Frame::new(title, ""),
        tasks,
        timeline: Timeline::of(sessions),
        drawings: graph::draw(&records),
        places: records.iter().map(|record| record.id.as_str()).zip(0..).collect(),
        records: &records,
        faults,
        report: &report,
    };
    file.publish(&page, Access::OWNER_ONLY)?;
    Ok(report)
}

#[derive(Template)]
#[template(path = "project.html")]
struct Page<'a> {
    frame: Frame,
    report: &'a LogReport,
    tasks: Vec<(&'a OpenTask, Option<Contract>)>,
    timeline: Option<Timeline>,
    drawings: Vec<Drawing>,
    records: &'a [RecordSummary],
    places: HashMap<&'a str, usize>,
    /// What `record check` finds, by the id of its record.
    faults: HashMap<&'a str, Vec<&'a str>>,
}

impl Page<'_> {
    fn faults_of(&self, record: &RecordSummary) -> &[&str] {
        self.faults.get(record.id.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The class of a record's colour, and the word for it.
    fn state(&self, record: &RecordSummary) -> (&'static str, &'static str) {
        match record.standing.status {
            RecordStatus::Proposed => ("wait", "waiting"),
            _ if !self.faults_of(record).is_empty() => ("bad", "stale"),
            _ if record.standing.current => ("good", "current"),
            _ => ("past", record.standing.word()),
        }
    }

    fn readiness_class(level: &ReadinessLevel) -> &'static str {
        match level {
            ReadinessLevel::Ready => "good",
            ReadinessLevel::ReviewRecommended => "wait",
            ReadinessLevel::NotReady => "bad",
        }
    }

    fn time(text: &str) -> String {
        clock::parse(text).map(minute).unwrap_or_default()
    }
}
