//! `entity` and `memory`: naming things, and asking what is recorded about them.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, Subcommand};
use hotmem::Control;
use hotmem::records::{AliasChange, EntityRef, MemoryAction, MemoryRequest, NewEntity};

use super::output::{Escaped, Failure, Output, Summary};
use super::paging::PageFlags;
use super::record_flags::{ActorFlag, StoreFlag};

commands! { Entity, Memory }

/// Name the things that records are about
#[derive(Args)]
#[command(after_help = "Example: hotmem entity add billing --alias invoicing")]
pub(super) struct Entity {
    #[command(flatten)]
    store: StoreFlag,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Declare an entity
    #[command(after_help = "Example: hotmem entity add billing --label 'Billing service' --alias invoicing")]
    Add {
        /// Its id, such as billing
        id: String,
        /// Another name that resolves to it
        #[arg(long, value_name = "NAME")]
        alias: Vec<String>,
        /// What people call it. A label never resolves
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
        /// The bounded context that it belongs to [default: all]
        #[arg(long, value_name = "NAME")]
        context: Option<String>,
        #[command(flatten)]
        why: ReasonFlags,
    },
    /// Admit an alias of an entity, or supersede one
    #[command(
        after_help = "Example: hotmem entity alias billing payments --supersedes invoicing --reason 'Renamed in Q1'"
    )]
    Alias {
        /// The entity's id
        id: String,
        /// The aliases to admit
        names: Vec<String>,
        /// The same, as an alternative to NAMES
        #[arg(long, value_name = "NAME")]
        alias: Vec<String>,
        /// An alias that no longer resolves to it
        #[arg(long, visible_alias = "remove", alias = "supersede", value_name = "NAME")]
        supersedes: Vec<String>,
        #[command(flatten)]
        why: ReasonFlags,
    },
    /// List the entities and their aliases
    #[command(after_help = "Example: hotmem entity list --json")]
    List(PageFlags),
}

#[derive(Args)]
struct ReasonFlags {
    /// Why, or on whose word
    #[arg(long, visible_alias = "provenance", value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    actor: ActorFlag,
}

fn aliases(entity: &hotmem::records::Entity) -> String {
    Vec::from_iter(entity.aliases.iter().map(String::as_str)).join("; ")
}

impl Entity {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let records = self.store.records()?;
        let (label, report) = match self.verb {
            Verb::Add { id, alias, label, context, why: ReasonFlags { reason, actor } } => {
                let entity = NewEntity {
                    id,
                    label: label.unwrap_or_default(),
                    context: context.unwrap_or_default(),
                    aliases: alias,
                    reason,
                };
                ("entity-add", records.add_entity(&entity, actor.get(), control)?)
            }
            Verb::Alias { id, names, alias, supersedes, why: ReasonFlags { reason, actor } } => {
                let change = AliasChange { entity: id, admit: [names, alias].concat(), supersede: supersedes, reason };
                ("entity-alias", records.change_aliases(&change, actor.get(), control)?)
            }
            Verb::List(page) => {
                let ((mut entities, warnings), paging) = (records.entities(control)?, page.paging(output));
                let next_cursor = paging.cut(&mut entities, |entity| &entity.id)?;
                output.warn_always(&warnings);
                let lines = entities.iter().map(|entity| {
                    format!("{}\t{}\t{}", Escaped(&entity.id), Escaped(&entity.label), Escaped(aliases(entity)))
                });
                return output.page(("entities", &entities), lines, paging.cursor.is_some(), &|| next_cursor.clone());
            }
        };
        output.warn(&report.warnings);
        output.report(
            &report,
            [Summary::new(label).with("id", &report.entity.id).with("aliases", aliases(&report.entity))],
        )
    }
}

/// Ask about entities and their records, and get JSON with a result_kind
#[derive(Args)]
#[command(after_help = "Example: echo '{\"query\": \"billing\"}' | hotmem memory resolve --input-file -")]
pub(super) struct Memory {
    #[command(flatten)]
    store: StoreFlag,
    #[command(subcommand)]
    question: Question,
}

#[derive(Subcommand)]
enum Question {
    /// Find the entity that has exactly this id or alias, or else candidates
    #[command(after_help = "Request: {\"query\": \"billing\", \"max_candidates\": 5}\n\
        Answers: exact_entity, entity_candidates, known_absent, resolution_unsettled, retry_required\n\n\
        Example: hotmem memory resolve --input-file request.json")]
    Resolve(Input),
    /// Show the records about an entity, by kind and within a budget
    #[command(after_help = "Request: {\"entity_ref\": \"billing\", \"read_budget\": {\"max_items_per_facet\": 5}}\n\
        The entity may also be a record's id, or \"project\" for all records.\n\
        Answers: exact_neighborhood, abstained, retry_required\n\n\
        Example: hotmem memory neighborhood --input-file request.json")]
    Neighborhood(Input),
    /// Find the records of an entity, or of the project, that have these words
    #[command(
        after_help = "Request: {\"entity_ref\": \"billing\", \"query\": \"refund window\", \"max_candidates\": 5}\n\
        Answers: scoped_memory_candidate_set, abstained, retry_required\n\n\
        Example: hotmem memory recall --input-file request.json"
    )]
    Recall(Input),
}

#[derive(Args)]
#[command(group = ArgGroup::new("request").required(true))]
struct Input {
    /// The request as JSON, or - for stdin. Haft's requests are accepted
    #[arg(long, value_name = "PATH", group = "request")]
    input_file: Option<PathBuf>,
    /// The query alone, instead of a request
    #[arg(group = "request")]
    query: Option<String>,
    /// With QUERY: the entity to start from
    #[arg(long, value_name = "ENTITY", conflicts_with = "input_file")]
    entity: Option<String>,
}

impl Memory {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (action, Input { input_file, query, entity }) = match self.question {
            Question::Resolve(input) => (MemoryAction::Resolve, input),
            Question::Neighborhood(input) => (MemoryAction::Neighborhood, input),
            Question::Recall(input) => (MemoryAction::Recall, input),
        };
        let request = match input_file {
            Some(path) if path == Path::new("-") => MemoryRequest::read(std::io::stdin(), Path::new("stdin"))?,
            Some(path) => {
                let file =
                    std::fs::File::open(&path).map_err(|source| hotmem::Error::Io { path: path.clone(), source })?;
                MemoryRequest::read(file, &path)?
            }
            None => MemoryRequest { query, entity_ref: entity.map(EntityRef::Name), ..MemoryRequest::default() },
        };
        let reply = self.store.records()?.memory(action, &request, control)?;
        output.warn(&reply.warnings);
        output.report(&reply, std::iter::once_with(|| serde_json::to_string_pretty(&reply).unwrap_or_default()))
    }
}
