//! `record`: typed records.

use clap::{Args, Subcommand};
use hotmem::Control;
use hotmem::records::{
    Actor, Author, CheckRecordsReport, Link, ModelReport, RecordFilter, RecordKind, RecordReport, RecordStatus,
    Records, Relation,
};

use super::output::{Escaped, Failure, Output, Summary};
use super::project::one_line;
use super::record_flags::{ActorFlag, Content, StoreFlag, link, usage};

commands! { Record }

const ADD: &str = "Examples:
  hotmem record add problem 'Jobs are lost on deploy' --constraint 'No new servers' --acceptance 'None is lost'
  hotmem record add options 'Which queue' --based-on PROBLEM --option SQS --option Redis --weakest-link 'SQS: latency'
  hotmem record add decision 'Queue jobs in SQS' --based-on OPTIONS --chosen SQS --rationale 'Managed' --scope src/queue
  hotmem record add specification 'A job runs at least once' --based-on DECISION
  hotmem record add evidence 'None lost in 50 deploys' --supports DECISION --use 'release 2.0' --valid-until 2027-03-31
  hotmem record add note 'The queue may be the bottleneck'
  hotmem record add code_link --file src/queue/mod.rs --symbol push --implements DECISION";

const LINK: &str = "Relations:
  based_on    options -> problem; decision -> problem, options, evidence, specification;
              specification -> problem, decision; problem -> evidence, note
  selects     decision -> options
  governs     decision -> specification, code_link
  supports    evidence -> one record of any other kind
  weakens     the same
  implements  code_link -> decision, specification
  revisits    problem -> decision
  refines     problem, options, decision, specification -> the same kind
  depends_on  problem, decision, specification -> the same kind
  supersedes  any -> the same kind
  about       note -> any
  relates_to  any -> any

Example: hotmem record link DECISION based_on PROBLEM";

/// Keep typed records: problems, options, decisions, specifications, evidence, notes and code links
#[derive(Args)]
#[command(
    after_help = "An id can be cut short, to its start or to the first four or more of its random digits, if that fits one record.\n\n\
    Example: hotmem record add decision 'Queue jobs in SQS' --rationale 'It is managed' --scope src/queue"
)]
pub(super) struct Record {
    #[command(flatten)]
    store: StoreFlag,
    #[command(subcommand)]
    verb: Box<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Make a record
    #[command(after_help = ADD)]
    Add {
        /// problem, options, decision, specification, evidence, note or code_link
        #[arg(value_name = "KIND", required_unless_present = "kind")]
        first: Option<String>,
        /// One line that says it, as an alternative to --title
        #[arg(value_name = "TITLE", conflicts_with_all = ["title", "kind"])]
        second: Option<String>,
        /// The kind, as an alternative to KIND
        #[arg(long)]
        kind: Option<String>,
        #[command(flatten)]
        actor: ActorFlag,
        #[command(flatten)]
        content: Content,
    },
    /// Show a record, its links and whether it holds
    #[command(after_help = "Example: hotmem record show dec-20270102-4e5f6a7b8c9d")]
    Show {
        /// The record's id, or the start of it
        id: String,
    },
    /// List the records, newest first
    #[command(after_help = "Example: hotmem record list --kind decision --all")]
    List(RecordFilter),
    /// Link one record to another, if their kinds allow it
    #[command(after_help = LINK, override_usage = "hotmem record link [OPTIONS] <FROM> <RELATION> <TO>")]
    Link {
        /// The id of a record, a relation, and the id of another record
        #[arg(value_name = "WORDS", num_args = 2..=3, required = true)]
        words: Vec<String>,
        /// The relation, after FROM and TO alone
        #[arg(long, visible_alias = "type", value_name = "RELATION")]
        relation: Option<String>,
        #[command(flatten)]
        actor: ActorFlag,
    },
    /// Put a new record, or one that exists, in the place of another. The old one is kept
    #[command(
        after_help = "A new record keeps the old one's entities, scope and links unless it has its own. Without a \
        title, text or choice it says the same as the old one, with new dates and a new digest of the code.\n\n\
        Examples:\n  hotmem record supersede DECISION --title 'Queue jobs in Postgres' --rationale 'One system less'\n  \
        hotmem record supersede OLD NEW"
    )]
    Supersede {
        /// The record that no longer holds
        old: String,
        /// The id of a record that takes its place
        #[arg(conflicts_with_all = ["content", "with"])]
        new: Option<String>,
        /// The same, as an alternative to NEW
        #[arg(long, visible_alias = "by", value_name = "ID", conflicts_with = "content")]
        with: Option<String>,
        #[command(flatten)]
        actor: ActorFlag,
        #[command(flatten)]
        content: Content,
    },
    /// Make a proposed decision your own. An agent cannot
    #[command(after_help = "Example: hotmem record confirm dec-20270102-4e5f6a7b8c9d")]
    Confirm {
        /// The decision's id, or the start of it
        id: String,
        /// A few words for the record
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// End a record without a successor, reject a proposal, or take back a link
    #[command(after_help = "Example: hotmem record retire dec-20270102-4e5f6a7b8c9d --reason 'We dropped the feature'")]
    Retire {
        /// The id of a record, or of the act that linked or confirmed one
        id: String,
        /// Why
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        reason: String,
        #[command(flatten)]
        actor: ActorFlag,
    },
    /// Report expired evidence, due revisits, weakened decisions, changed or outdated code, dangling links and broken files, and exit 1 if there are any
    #[command(after_help = "Example: hotmem record check --as-of 30d")]
    Check {
        /// Judge dates as of this date, or in this many days, such as 30d
        #[arg(long, value_name = "DATE")]
        as_of: Option<String>,
    },
    /// Show which edition of the record model is active and why, or go back to an earlier one
    #[command(after_help = "Example: hotmem record model --use 1")]
    Model {
        /// Keep to this edition. The newest lets the model advance by itself again
        #[arg(long = "use", value_name = "EDITION")]
        edition: Option<u32>,
    },
}

impl Record {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let records = self.store.records()?;
        let (label, report) = match *self.verb {
            Verb::Add { first, second, kind, actor, mut content } => {
                let mut words = [kind, first, second, content.title.take()].into_iter().flatten();
                let (name, title) = (words.next().unwrap_or_default(), words.next());
                let kinds = Vec::from_iter(RecordKind::ALL.iter().map(|kind| kind.name())).join(", ");
                let kind = RecordKind::named(&name.replace('-', "_"))
                    .ok_or_else(|| usage(format!("{name:?} is no kind; there are {kinds}")))?;
                if words.next().is_some() {
                    return Err(usage("the title is given twice"));
                }
                content.title = title;
                let record = content.record(kind, &records)?;
                ("record-add", records.add(&record, actor.get(), control)?)
            }
            Verb::Supersede { old, new, with, actor, content } => (
                "record-supersede",
                match new.or(with) {
                    Some(new) => records.link(&new, &Link::new(Relation::Supersedes, old), actor.get(), control)?,
                    None => {
                        let successor = content.record(records.show(&old, control)?.summary.standing.kind, &records)?;
                        records.supersede(&old, &successor, actor.get(), control)?
                    }
                },
            ),
            Verb::Link { words, relation, actor } => match (&words[..], &relation) {
                ([from, relation, to], None) | ([from, to], Some(relation)) => {
                    ("record-link", records.link(from, &link(relation, to), actor.get(), control)?)
                }
                _ => return Err(usage("a link is FROM RELATION TO, or FROM TO with --relation")),
            },
            Verb::Confirm { id, reason } => {
                ("record-confirm", records.confirm(&id, &reason, Actor::from_env(), control)?)
            }
            Verb::Retire { id, reason, actor } => {
                ("record-retire", records.retire(&id, &reason, actor.get(), control)?)
            }
            Verb::Show { id } => {
                let report = records.show(&id, control)?;
                output.warn(&report.warnings);
                return output.report(&report, record_lines(&report));
            }
            Verb::List(filter) => return list(&records, &filter, control, output),
            Verb::Check { as_of } => return check(&records.check(as_of.as_deref(), control)?, output),
            Verb::Model { edition } => {
                let switch = |edition| records.use_model(edition, Actor::from_env(), control);
                let report = edition.map_or_else(|| records.model(control), switch)?;
                return output.report(&report, model_lines(&report));
            }
        };
        output.warn(&report.warnings);
        output.report(&report, change_lines(label, &report))
    }
}

fn change_lines(label: &str, report: &RecordReport) -> Vec<String> {
    let (id, standing) = (&report.summary.id, report.summary.standing);
    let summary = Summary::new(label).with("id", id).with("kind", standing.kind).with("status", standing.status);
    let mut lines = vec![summary.with_some("file", report.file.as_ref()).to_string()];
    for old in report.related.iter().filter(|other| other.outgoing && other.relation == Relation::Supersedes.name()) {
        lines.push(format!("{} is {}: {}", Escaped(&old.id), old.standing.word(), one_line(&old.title, 100)));
    }
    if standing.status == RecordStatus::Proposed {
        lines.push(format!("It binds nobody until a person runs: hotmem record confirm {}", Escaped(id)));
    }
    lines
}

fn who(by: Author, name: &str) -> String {
    match by {
        _ if name.is_empty() => by.to_string(),
        Author::Agent => format!("{by} (for {name})"),
        _ => format!("{by} ({name})"),
    }
}

fn record_lines(report: &RecordReport) -> Vec<String> {
    let record = &report.summary;
    let current = if record.standing.current { "current" } else { "not current" };
    let due = if record.revisit_due { ", revisit due" } else { "" };
    let mut rows = vec![
        ("id", record.id.clone()),
        ("kind", record.standing.kind.to_string()),
        ("status", format!("{} ({current}{due})", record.standing.status)),
        ("by", format!("{}, {}", who(record.by, &record.author), record.created_at)),
    ];
    for (name, act) in [("confirmed", &report.confirmed), ("retired", &report.retired)] {
        rows.extend(
            act.iter()
                .map(|act| (name, format!("by {}, {} ({}) {}", who(act.by, &act.author), act.at, act.act, act.reason))),
        );
    }
    rows.extend([("about", record.about.join(", ")), ("scope", record.scope.join(", "))]);
    for (name, text) in
        [("valid until", &record.valid_until), ("revisit on", &record.revisit_on), ("file", &report.file)]
    {
        rows.extend(text.iter().map(|text| (name, text.clone())));
    }
    rows.extend(report.details.lines());
    for other in &report.related {
        let (name, words) = if other.outgoing {
            ("link", [&other.relation, &other.id])
        } else {
            ("linked by", [&other.id, &other.relation])
        };
        rows.push((
            name,
            format!("{} {} ({}, {}): {}", words[0], words[1], other.standing.kind, other.standing.word(), other.title),
        ));
    }
    let dangling = record.links.iter().filter(|link| !report.related.iter().any(|other| other.id == link.to));
    rows.extend(dangling.map(|link| ("link", format!("{} {} (missing)", link.relation, link.to))));
    rows.extend(report.added_links.iter().map(|added| {
        let by = who(added.act.by, &added.act.author);
        ("added", format!("{} {} by {by} ({})", added.link.relation, added.link.to, added.act.act))
    }));
    let rows = rows
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("{:<12} {}", Escaped(name).to_string(), one_line(text, usize::MAX)));
    let mut lines = vec![one_line(&record.title, usize::MAX)];
    lines.extend(rows);
    if !report.text.is_empty() {
        lines.push(String::new());
        lines.extend(report.text.lines().map(|line| Escaped(line.replace('\t', "    ")).to_string()));
    }
    lines
}

fn list(records: &Records, filter: &RecordFilter, control: &Control, output: &Output) -> Result<(), Failure> {
    let list = records.list(filter, control)?;
    output.warn_always(&list.warnings);
    let lines = list.records.iter().map(|record| {
        format!(
            "{:<26}  {:<13}  {:<10}  {}",
            Escaped(&record.id).to_string(),
            record.standing.kind,
            record.standing.word(),
            one_line(&record.title, 100)
        )
    });
    output.page(("records", &list.records), lines, filter.cursor.is_some(), &|| list.next_cursor.clone())
}

fn model_lines(model: &ModelReport) -> Vec<String> {
    let summary = Summary::new("record-model")
        .with("active", model.active)
        .with("newest", model.newest)
        .with_flag("held", model.held);
    let blockers = model.blocked_by.named().iter().map(|finding| format!("Blocked: {}", Escaped(finding)));
    [summary.to_string()].into_iter().chain(blockers).collect()
}

fn check(report: &CheckRecordsReport, output: &Output) -> Result<(), Failure> {
    let mut findings = Vec::from_iter(report.findings.named());
    findings.sort_by_key(|finding| finding.reason);
    let mut lines = Vec::new();
    for alike in findings.chunk_by(|a, b| a.reason == b.reason) {
        lines.extend(alike.iter().map(|finding| format!("{}: {}", finding.reason, Escaped(finding))));
        lines.push(format!("  {}", alike[0].reason.remedy_for(output)));
    }
    if report.model.active < report.model.newest {
        lines.extend(model_lines(&report.model));
    }
    let summary = Summary::new("record-check").with_flag("ok", report.ok).with("checked", report.checked);
    lines.push(
        summary
            .with("findings", report.findings.total())
            .with_any(&[("proposed", report.proposed.len() as u64)])
            .to_string(),
    );
    output.report(report, lines)?;
    if report.ok { Ok(()) } else { Err(Failure::reported()) }
}
