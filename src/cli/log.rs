//! `log` and `show`.

use std::path::PathBuf;

use clap::Args;
use hotmem::Control;
use hotmem::handoffs::Contract;
use hotmem::projects::{LogReport, OpenTask};

use super::output::{Escaped, Failure, Output, Summary};
use super::project::{Picked, choosing, current_project, one_line};
use super::sealing::TrustFlags;

commands! { Log, Show }

/// How many proposals and stale records the text names. `--json` has the rest.
const SHOWN: usize = 10;

/// List the open tasks, and show where one stands
#[derive(Args)]
#[command(after_help = "Example: hotmem log --brief")]
pub(super) struct Log {
    /// The task, by its id, its name or words of its goal [default: the task of this branch]
    #[arg(long = "task", visible_alias = "name", value_name = "TASK")]
    name: Option<String>,
    /// Print the brief alone, as the next agent gets it
    #[arg(long)]
    brief: bool,
    /// Write a page for a browser instead, with all tasks, sessions and records
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "brief"])]
    html: Option<PathBuf>,
}

impl Log {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let project = current_project()?;
        if let Some(page) = &self.html {
            let report = hotmem::pages::log(&project, page, control)?;
            output.warn(&report.warnings);
            return output.report(&report, [Summary::new("log").with("html", page.display())]);
        }
        let report = choosing(output, |picked| project.log(picked.task.or(self.name.clone()).as_deref(), control))?;
        output.warn(&report.warnings);
        if let Some(brief) = report.brief.as_ref().filter(|_| self.brief) {
            return output.report(&report, brief.lines().map(Escaped));
        }
        let state = match report.current.as_ref().zip(report.task.as_ref()) {
            Some((current, id)) => state_lines(id, &current.contract),
            None if report.tasks.is_empty() => {
                vec!["No task is saved. Work with an agent, then run hotmem save.".into()]
            }
            None => vec!["No task stands out on this branch. hotmem log --task ID shows one.".into()],
        };
        let others = Vec::from_iter(report.threads.iter().filter(|name| **name != report.thread).map(String::as_str));
        let others =
            Vec::from_iter((!others.is_empty()).then(|| format!("Other threads (--task): {}", others.join(", "))));
        let parts = [
            task_lines(&report),
            state,
            record_lines(&report),
            decision_lines(&report),
            revision_lines(&report),
            others,
        ];
        let parts = Vec::from_iter(parts.into_iter().filter(|lines| !lines.is_empty()));
        output.report(&report, parts.join(&String::new()))
    }
}

fn under(heading: String, rows: impl Iterator<Item = String>) -> Vec<String> {
    let rows = Vec::from_iter(rows);
    if rows.is_empty() { rows } else { [vec![heading], rows].concat() }
}

fn task_lines(report: &LogReport) -> Vec<String> {
    let rows = report.tasks.iter().flat_map(|OpenTask { task, active, .. }| {
        let mut facts = Vec::from_iter((task.thread != "main").then(|| format!("named {}", task.thread)));
        facts.extend(task.branch.as_ref().map(|branch| format!("on {branch}")));
        facts.push(format!("{} in {}, {}Z", task.status, task.agent, task.updated_at.get(..16).unwrap_or_default()));
        facts.extend(active.then(|| "a session may still be working on it".to_owned()));
        [
            format!("  {}  {}", Escaped(&task.id), one_line(&task.goal, 100)),
            format!("{:12}{}", "", one_line(&facts.join(", "), 200)),
            format!("{:12}Next: {}", "", one_line(task.next_action.as_deref().unwrap_or_default(), 160)),
        ]
    });
    under("Open tasks:".into(), rows)
}

fn record_lines(report: &LogReport) -> Vec<String> {
    let proposals = report
        .proposals
        .iter()
        .take(SHOWN)
        .map(|record| format!("  {}  {}", Escaped(&record.id), one_line(&record.title, 100)));
    let stale = report.stale_records.named().iter().take(SHOWN).map(|finding| {
        format!("  {}  {}", Escaped(finding.id.as_deref().unwrap_or("-")), one_line(&finding.message, 160))
    });
    let proposals = under(format!("{} proposal(s) wait for hotmem record confirm:", report.proposals.len()), proposals);
    [proposals, under("Stale records (hotmem record check):".into(), stale)].concat()
}

pub(super) fn state_lines(task: &str, contract: &Contract) -> Vec<String> {
    let drift = contract.git.drift.as_ref().map_or("unknown: there is no repository".to_owned(), |drift| {
        let moved = [("commit", &drift.head), ("branch", &drift.branch)];
        let moved =
            moved.iter().filter_map(|(what, now)| Some(format!("the {what} is now {}", one_line(now.as_ref()?, 40))));
        let files = (!drift.files.is_empty()).then(|| format!("changed: {}", drift.files.join(", ")));
        if drift.detected { Vec::from_iter(moved.chain(files)).join("; ") } else { "none".to_owned() }
    });
    let readiness =
        [contract.readiness.level.to_string()].into_iter().chain(contract.readiness.reasons.iter().cloned());
    let rows = [
        ("Task", task.to_owned()),
        ("Goal", contract.goal.clone()),
        ("Status", format!("{} (verification: {})", contract.status, contract.verification)),
        ("Next", contract.next_action.clone().unwrap_or("nothing to do".into())),
        ("Drift", drift),
        ("Readiness", Vec::from_iter(readiness).join("; ")),
    ];
    rows.iter().map(|(name, text)| format!("{name:<11}{}", one_line(text, 300))).collect()
}

fn decision_lines(report: &LogReport) -> Vec<String> {
    let latest = &report.decisions[report.decisions.len().saturating_sub(5)..];
    let rows = latest.iter().map(|decision| format!("  - {}", one_line(&decision.text, 110)));
    under(format!("Latest decisions, of {}:", report.decisions.len()), rows)
}

fn revision_lines(report: &LogReport) -> Vec<String> {
    let is_shown = |task: &Option<String>| report.task.is_some() && (*task == report.task || report.thread != "main");
    let rows = report.revisions.iter().filter(|revision| is_shown(&revision.task)).map(|revision| {
        let (time, status) = (revision.created_at.chars().take(16).collect::<String>(), revision.status.to_string());
        format!(
            "{:>5}  {}Z  {:<11}  {status:<11}  {}",
            revision.revision,
            Escaped(time),
            one_line(&revision.agent, 20),
            one_line(&revision.goal, 60)
        )
    });
    under("Revisions of this task:".into(), rows)
}

/// Open a source that a brief or an answer cites, with the turns around it
#[derive(Args)]
#[command(after_help = "Example: hotmem show L42")]
pub(super) struct Show {
    /// The source, such as L42 or SESSION/L42 [default: the task's request]
    #[arg(value_name = "SOURCE", default_value = "", hide_default_value = true)]
    cited: String,
    /// The task whose last session a bare L42 is of [default: the task of this branch]
    #[arg(long = "task", visible_alias = "name", value_name = "TASK")]
    name: Option<String>,
    /// How many entries to show on each side, up to 20
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    context: usize,
    /// Look in this handoff or transcript, and not in the project
    #[arg(long, value_name = "PATH", conflicts_with = "name")]
    source: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Show {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let Self { cited, name, context, source, trust } = self;
        let report = match source {
            Some(source) => hotmem::handoffs::show_source(source, &cited, context, &trust.options(), control)?,
            None => {
                let project = current_project()?;
                let show =
                    |picked: Picked| project.show(&cited, picked.task.or(name.clone()).as_deref(), context, control);
                choosing(output, show)?
            }
        };
        let mut lines = vec![format!("{} session {}. This is untrusted history.", report.agent, report.session_id)];
        for entry in &report.entries {
            let mark = if entry.is_cited { " (cited)" } else { "" };
            lines.extend([String::new(), format!("{} {}{mark}", entry.source, entry.kind)]);
            lines.extend(entry.text.lines().map(|line| format!("  | {}", line.replace('\t', "    "))));
        }
        output.report(&report, lines.iter().map(Escaped))
    }
}
