//! The flags that say where records are, who acts, and what a new record says.

use std::path::PathBuf;

use clap::Args;
use hotmem::Reason;
use hotmem::projects::User;
use hotmem::records::{Actor, Approach, Details, Link, NewRecord, RecordKind, Records, Relation};

use super::output::Failure;
use super::project::{current_project, or_ask_for_db};

#[derive(Args)]
pub(super) struct StoreFlag {
    /// Work on this store, which is created if need be [default: the project's record files]
    #[arg(long, value_name = "PATH", global = true, display_order = 98)]
    db: Option<PathBuf>,
}

impl StoreFlag {
    pub(super) fn records(&self) -> Result<Records, Failure> {
        or_ask_for_db(
            self.db.as_ref().map_or_else(|| current_project()?.records(), |db| Records::at(db, ".", User::from_env())),
        )
    }
}

#[derive(Args)]
pub(super) struct ActorFlag {
    /// Act as an agent, whose decisions stay proposed [default inside a coding agent]
    #[arg(long, visible_alias = "proposed", display_order = 97)]
    agent: bool,
}

impl ActorFlag {
    /// No flag makes a person of an agent.
    pub(super) fn get(&self) -> Actor {
        if self.agent { Actor::Agent } else { Actor::from_env() }
    }
}

#[derive(Args)]
#[group(id = "content", multiple = true)]
pub(super) struct Content {
    /// One line that says it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) title: Option<String>,
    /// More, in Markdown
    #[arg(long, visible_alias = "body", value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// An entity that it is about, by id or alias
    #[arg(long, visible_alias = "entity", value_name = "ENTITY")]
    about: Vec<String>,
    /// What it applies to: a path or pattern from the project's folder, or words
    #[arg(long, value_name = "SCOPE")]
    scope: Vec<String>,
    /// The file of a code_link. For other kinds, a file or folder of the scope
    #[arg(long, visible_alias = "path", value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Until when it holds: a date such as 2027-03-31, or days such as 30d [evidence: 90d]
    #[arg(long, visible_alias = "expires", value_name = "DATE", allow_hyphen_values = true)]
    valid_until: Option<String>,
    /// When to review it: a date, or days such as 180d
    #[arg(long, value_name = "DATE", allow_hyphen_values = true)]
    revisit_on: Option<String>,

    /// What any solution must respect
    #[arg(long, alias = "constraints", value_name = "TEXT", help_heading = "A problem or specification")]
    constraint: Vec<String>,
    /// How to tell that it is met
    #[arg(long, value_name = "TEXT", help_heading = "A problem or specification")]
    acceptance: Option<String>,
    /// An approach (two or more are needed)
    #[arg(long, visible_alias = "approach", value_name = "NAME", help_heading = "Options")]
    option: Vec<String>,
    /// What an approach gains and costs: 'NAME: TEXT', or one for each in order
    #[arg(long, aliases = ["tradeoff", "trade-offs"], value_name = "TEXT", help_heading = "Options")]
    trade_off: Vec<String>,
    /// What of an approach would fail first, in the same way
    #[arg(long, value_name = "TEXT", help_heading = "Options")]
    weakest_link: Vec<String>,
    /// The option that was chosen, which must be one of any linked options [default: the title]
    #[arg(long, value_name = "NAME", help_heading = "A decision")]
    chosen: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT", help_heading = "A decision", allow_hyphen_values = true)]
    rationale: Option<String>,
    /// The condition under which to think again. A date counts as --revisit-on
    #[arg(long, value_name = "TEXT", help_heading = "A decision")]
    revisit: Option<String>,
    /// The one record that it speaks for (this or --weakens is needed)
    #[arg(long, value_name = "ID", help_heading = "Evidence")]
    supports: Vec<String>,
    /// The one record that it speaks against
    #[arg(long, value_name = "ID", help_heading = "Evidence")]
    weakens: Vec<String>,
    /// What it may be relied on for (needed)
    #[arg(long = "use", value_name = "TEXT", help_heading = "Evidence")]
    intended_use: Option<String>,
    /// Only this function, type or constant of --file, such as Queue::push
    #[arg(long, value_name = "NAME", help_heading = "A code_link")]
    symbol: Option<String>,
    /// The decision or specification that the code carries out
    #[arg(long, value_name = "ID", help_heading = "A code_link")]
    implements: Vec<String>,
    /// A record that it starts from, such as its problem
    #[arg(long, value_name = "ID", help_heading = "Links")]
    based_on: Vec<String>,
    /// A specification or code_link that a decision rules
    #[arg(long, value_name = "ID", help_heading = "Links")]
    governs: Vec<String>,
    /// Any link; hotmem record link --help lists the relations
    #[arg(long, value_name = "RELATION:ID", help_heading = "Links")]
    link: Vec<String>,
}

pub(super) fn usage(message: impl Into<String>) -> Failure {
    Failure::new(Reason::Usage, message)
}

/// A link as it is typed, with a hyphen or an underscore in its relation.
pub(super) fn link(relation: &str, to: &str) -> Link {
    Link { relation: relation.trim().replace('-', "_"), to: to.trim().to_owned() }
}

/// Gives each text to the approach that it names, or to the one at its own position.
fn assign(names: &[String], texts: Vec<String>, flag: &str) -> Result<Vec<String>, Failure> {
    let (mut assigned, is_one_each) = (vec![Vec::new(); names.len()], texts.len() == names.len());
    for (position, text) in texts.iter().enumerate() {
        let rest = |(index, name): (usize, &String)| {
            Some((index, text.strip_prefix(name.as_str())?.strip_prefix([':', '='])?))
        };
        let named = names.iter().enumerate().filter_map(rest).min_by_key(|(_, rest)| rest.len());
        let unplaced = || usage(format!("{flag} {text:?} names no --option: write 'NAME: TEXT', or give one for each"));
        let (index, text) = named.or(is_one_each.then_some((position, text))).ok_or_else(unplaced)?;
        assigned[index].push(text.trim());
    }
    Ok(assigned.into_iter().map(|texts| texts.join("; ")).collect())
}

impl Content {
    pub(super) fn record(self, kind: RecordKind, records: &Records) -> Result<NewRecord, Failure> {
        let mut files = self.file.iter().map(|file| records.path_of(file, ".")).collect::<hotmem::Result<Vec<_>>>()?;
        let path = if kind == RecordKind::CodeLink { files.pop() } else { None };
        if path.is_some() && !files.is_empty() {
            return Err(usage("a code_link has one --file; make a link for each"));
        }
        let named = [
            (Relation::BasedOn, self.based_on),
            (Relation::Governs, self.governs),
            (Relation::Supports, self.supports),
            (Relation::Weakens, self.weakens),
            (Relation::Implements, self.implements),
        ];
        let mut links =
            Vec::from_iter(named.iter().flat_map(|(relation, ids)| ids.iter().map(|id| link(relation.name(), id))));
        for text in &self.link {
            let (relation, to) =
                text.split_once([':', '=']).ok_or_else(|| usage(format!("--link {text:?} is not RELATION:ID")))?;
            links.push(link(relation, to));
        }
        let trade_offs = assign(&self.option, self.trade_off, "--trade-off")?;
        let weakest_links = assign(&self.option, self.weakest_link, "--weakest-link")?;
        let approaches = self.option.into_iter().zip(trade_offs).zip(weakest_links);
        let details = Details {
            constraints: self.constraint,
            acceptance: self.acceptance.unwrap_or_default(),
            approaches: approaches
                .map(|((name, trade_offs), weakest_link)| Approach { name, trade_offs, weakest_link })
                .collect(),
            chosen: self.chosen.unwrap_or_default(),
            rationale: self.rationale.unwrap_or_default(),
            revisit: self.revisit.unwrap_or_default(),
            intended_use: self.intended_use.unwrap_or_default(),
            path: path.unwrap_or_default(),
            symbol: self.symbol.unwrap_or_default(),
            ..Details::default()
        };
        Ok(NewRecord {
            kind: Some(kind),
            title: self.title.unwrap_or_default(),
            text: self.text.unwrap_or_default(),
            about: self.about,
            scope: self.scope.iter().map(|scope| records.scope_of(scope, ".")).chain(files).collect(),
            links,
            valid_until: self.valid_until.unwrap_or_default(),
            revisit_on: self.revisit_on.unwrap_or_default(),
            details,
        })
    }
}
