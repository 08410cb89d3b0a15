//! `add`, `list` and `search`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hotmem::memories::{Listing, Readable, SearchReport};
use hotmem::{Content, Control, Memory, NewMemory, Selection};

use super::embed::RerankerFlags;
use super::output::{Escaped, Failure, Output, Summary};
use super::paging::PageFlags;
use super::project::store;
use super::sealing::TrustFlags;
use super::service::TokenFlags;

commands! { Add, List, Search }

/// A text from a flag. `-` stands for stdin, without the line break at its end.
pub(super) fn text_or_stdin(text: String) -> Result<String, Failure> {
    if text != "-" {
        return Ok(text);
    }
    Ok(hotmem::memories::read_text(std::io::stdin())?)
}

#[derive(Args)]
struct Source {
    /// The store, or a package, JSONL file or REPO@TIME [default: the project's store]
    #[arg(long, value_name = "PATH", visible_alias = "file")]
    db: Option<OsString>,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Source {
    fn open(self, control: &Control) -> Result<Readable, Failure> {
        Ok(Readable::open(store(self.db.map(PathBuf::from))?, &self.trust.options(), control)?)
    }
}

/// Add one memory to a store
#[derive(Args)]
#[command(
    group = ArgGroup::new("content").required(true),
    after_help = "Example: hotmem add --db brain.db --identifier billing/refunds --fact 'Refunds take five days.'"
)]
pub(super) struct Add {
    /// The store, which is created if need be [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// What the memory is about, such as billing/refunds
    #[arg(long, value_name = "NAME")]
    identifier: String,
    /// The text, as an alternative to --fact
    #[arg(group = "content")]
    text: Option<String>,
    /// The text, or - to read it from stdin
    #[arg(long, value_name = "TEXT", group = "content", allow_hyphen_values = true)]
    fact: Option<String>,
    /// Refer to a file instead: absolute, or relative to the store's folder
    #[arg(long, value_name = "PATH", group = "content")]
    file_uri: Option<String>,
    /// Where the range of --file-uri starts [default: 0]
    #[arg(long, value_name = "BYTES", conflicts_with_all = ["text", "fact"])]
    byte_offset: Option<u64>,
    /// How long that range is [default: the rest of the file]
    #[arg(long, value_name = "BYTES", conflicts_with_all = ["text", "fact"])]
    byte_length: Option<u64>,
    /// Also follow file references into this folder
    #[arg(long, value_name = "DIR")]
    allow_path: Vec<PathBuf>,
    /// A short description
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// Whose memory it is
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    namespace: String,
    /// Where it came from
    #[arg(long, value_name = "NAME", default_value = "cli")]
    source: String,
    /// From 0 to 1
    #[arg(long, value_name = "NUMBER", default_value_t = 0.5)]
    importance: f64,
    /// After how many seconds search stops finding it
    #[arg(long, value_name = "SECONDS")]
    ttl_seconds: Option<u64>,
    /// A label
    #[arg(long, value_name = "NAME")]
    tag: Vec<String>,
    /// A JSON object
    #[arg(long, value_name = "JSON")]
    metadata: Option<String>,
}

impl Add {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let content = match self.file_uri {
            Some(uri) => Content::File {
                uri,
                offset: self.byte_offset.unwrap_or(0),
                length: self.byte_length,
                allow_paths: self.allow_path,
            },
            None => Content::Fact(text_or_stdin(self.fact.or(self.text).unwrap_or_default())?),
        };
        let mut memory = NewMemory::new(self.identifier, content);
        (memory.summary, memory.namespace, memory.source) = (self.summary, self.namespace, self.source);
        (memory.importance, memory.ttl_seconds) = (self.importance, self.ttl_seconds);
        (memory.tags, memory.metadata) = (self.tag, self.metadata);
        let report = hotmem::add(store(self.db)?, &memory, control)?;
        output.warn(&report.warnings);
        let summary =
            Summary::new("add").with("memory_id", &report.memory_id).with("content_hash", &report.content_hash);
        output.report(&report, [summary.with_flag("created", report.created)])
    }
}

/// List the memories of a store or a package, newest first
#[derive(Args)]
#[command(after_help = "Example: hotmem list --db brain.db --namespace eng --limit 20")]
pub(super) struct List {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    page: PageFlags,
}

impl List {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (store, paging) = (self.source.open(control)?, self.page.paging(output));
        let memories = Listing::of(&store, &self.selection, &paging, control)?;
        let line = |memory: &Memory| {
            let text = [&memory.fact_text, &memory.fact_summary].into_iter().find(|text| !text.is_empty());
            let columns = [
                &memory.id,
                &memory.created_at,
                &memory.namespace,
                &memory.identifier,
                text.unwrap_or(&memory.source_uri),
            ];
            columns.map(|column| Escaped(column).to_string()).join("\t")
        };
        output.listing(("memories", memories), line, &paging)
    }
}

/// Find the memories that best answer a question
#[derive(Args)]
#[command(after_help = "Example: hotmem search 'how long do refunds take' --db brain.db")]
pub(super) struct Search {
    /// Words or a question
    query: String,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    selection: Selection,
    /// At most this many
    #[arg(long, value_name = "COUNT", default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    top_k: u64,
    /// At most this many characters of text in all hits together
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    max_chars: Option<u64>,
    #[command(flatten)]
    reranker: RerankerFlags,
    /// Give each hit its tags and metadata too
    #[arg(long)]
    details: bool,
    /// Ask a running server instead, such as http://127.0.0.1:8711
    #[arg(long, value_name = "URL", conflicts_with_all = ["db", "reranker"])]
    url: Option<String>,
    #[command(flatten)]
    token: TokenFlags,
}

impl Search {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (max_chars, reranker) = (self.max_chars, self.reranker.reranker()?);
        let selection =
            Selection { limit: Some(self.top_k), max_chars, reranker, with_details: self.details, ..self.selection };
        let SearchReport { hits, warnings, .. } = match &self.url {
            Some(url) => self.token.client(url)?.find(&self.query, &selection, control)?,
            None => hotmem::memories::find(self.source.open(control)?, &self.query, &selection, control)?,
        };
        let lines = (1..).zip(&hits).map(|(rank, hit)| {
            let place =
                if hit.namespace.is_empty() { String::new() } else { format!(" [{}]", Escaped(&hit.namespace)) };
            let text = hit.passage.as_ref().map_or_else(|| hit.content.clone(), |passage| format!("…{passage}…"));
            let details =
                String::from_iter(hit.tags.iter().chain(&hit.metadata).map(|json| format!(" {}", Escaped(json))));
            format!("{rank}. [{:.4}] {}{place}: {}{details}", hit.score, Escaped(&hit.identifier), Escaped(text))
        });
        output.list(&hits, lines, "No memories found.").map(|()| output.warn_of_search(&warnings))
    }
}
