//! Recognises a transcript by its content, and opens its files.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::injected::element;
use super::node::{self, Keep, Node};
use super::{Session, discovery, export};
use crate::error::At;
use crate::format::jsonl::blocks::Blocks;
use crate::io::files::{self, folder_of};
use crate::named::named;
use crate::{Error, Reason, Result, limits};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const EXPORT_HEADER: &str = "export.json";
/// The files by which a folder is one session, best first.
const SESSION_FILES: [&str; 3] = [EXPORT_HEADER, "updates.jsonl", "chat_history.jsonl"];
/// How many lines may come before one that tells the format and the project.
const OPENING_LINES: usize = 2000;
const MOST_FORKS: usize = 200;

named! {
    /// The program that wrote a transcript. Its name is that of its adapter in a package.
    #[non_exhaustive]
    Agent {
        /// Claude Code.
        ClaudeCode "claude-code",
        /// Codex.
        Codex "codex",
        /// xAI's Grok CLI.
        Grok "grok",
        /// Any program that writes `codex-export-v1`.
        CodexExport "codex-export",
    }
}

impl Agent {
    /// The command that starts it.
    pub(crate) fn program(self) -> Option<&'static str> {
        match self {
            Agent::ClaudeCode => Some("claude"),
            Agent::Codex | Agent::Grok => Some(self.name()),
            Agent::CodexExport => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Claude,
    Codex,
    GrokUpdates,
    GrokChat,
    Export,
}

/// A transcript of which only the opening has been read.
#[derive(Debug)]
pub(crate) struct Transcript {
    pub(crate) path: PathBuf,
    pub(crate) session: Session,
    pub(super) layout: Layout,
    /// The thread that a Codex fork continues, and how many bytes of it.
    base: Option<(String, u64)>,
}

/// One file of a transcript. Its length is fixed, because its agent may still be writing.
pub(crate) struct Part {
    pub(super) path: PathBuf,
    pub(super) file_bytes: u64,
    /// Where to begin, in a plain file.
    pub(crate) start: u64,
    /// How much of the unpacked text to read.
    text_bytes: u64,
    pub(super) lacks_ancestor: bool,
}

impl Part {
    fn whole(path: &Path) -> Result<Self> {
        let file_bytes = fs::metadata(path).at(path)?.len();
        Ok(Self { path: path.to_owned(), file_bytes, start: 0, text_bytes: u64::MAX, lacks_ancestor: false })
    }

    pub(super) fn progress_bytes(&self) -> u64 {
        self.file_bytes.min(self.text_bytes)
    }

    fn text(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        let mut file = BufReader::new(file.take(self.file_bytes.saturating_sub(self.start)));
        Ok(match file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
            true => Box::new(zstd::Decoder::with_buffer(file)?.take(self.text_bytes)),
            false => Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(file).take(self.text_bytes)),
        })
    }

    pub(super) fn blocks(&self) -> Result<Blocks<'_>> {
        Ok(Blocks::new(&self.path, self.text().at(&self.path)?, false, false))
    }
}

impl Transcript {
    pub(crate) fn agent(&self) -> Agent {
        match self.layout {
            Layout::Claude => Agent::ClaudeCode,
            Layout::Codex => Agent::Codex,
            Layout::GrokUpdates | Layout::GrokChat => Agent::Grok,
            Layout::Export => Agent::CodexExport,
        }
    }

    /// The file that stands for `folder`, if the folder is one session.
    pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
        SESSION_FILES
            .iter()
            .map(|name| folder.join(name))
            .find(|file| fs::metadata(file).is_ok_and(|file| file.is_file() && file.len() > 0))
    }

    /// `None` if the file is no transcript.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let header = folder_of(path).join(EXPORT_HEADER);
        if path.ends_with(EXPORT_HEADER) || path.ends_with("session.jsonl") && header.is_file() {
            return Self::open_export(&header).map(Some);
        }
        let mut text = BufReader::new(Part::whole(path)?.text().at(path)?);
        let (mut found, mut line) = (None::<Self>, Vec::new());
        for _ in 0..OPENING_LINES {
            line.clear();
            match text.by_ref().take(limits::LINE_BYTES as u64).read_until(b'\n', &mut line) {
                Ok(0 | limits::LINE_BYTES) => break,
                Err(error) if error.raw_os_error().is_none() => {
                    return Err(Error::refuse(Reason::InvalidSource, path, "the file does not unpack"));
                }
                read => read.at(path)?,
            };
            let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line).trim_ascii();
            for record in node::parse_line(line, opening_keys).records {
                let new = |layout| Self { path: path.to_owned(), session: Session::default(), layout, base: None };
                found = found.or_else(|| layout_of(&record).map(new));
                if let Some(found) = &mut found {
                    found.learn(&record);
                }
            }
            let is_grok = |found: &Self| found.agent() == Agent::Grok;
            if found.as_ref().is_some_and(|found| found.session.project.is_some() || is_grok(found)) {
                break;
            }
        }
        Ok(found.map(Self::complete))
    }

    fn learn(&mut self, record: &Node<'_>) {
        let session = &mut self.session;
        let header = if record["payload"].exists() { &record["payload"] } else { record };
        let is_header = self.layout == Layout::Codex && matches!(record["type"].text(), "session_meta" | "");
        if is_header && session.id.is_empty() {
            session.id = header["id"].text().to_owned();
            session.started_at = header["timestamp"].owned();
            session.client_version = header["cli_version"].owned();
            (session.head, session.branch) = (header["git"]["commit_hash"].owned(), header["git"]["branch"].owned());
            session.is_subagent = header["thread_source"].text() == "subagent" || header["source"]["subagent"].exists();
            let bytes = header["history_base"]["end_byte_offset"].integer().and_then(|bytes| bytes.try_into().ok());
            self.base = header["history_base"]["thread_id"].owned().zip(bytes);
        } else if session.id.is_empty() {
            session.id = record["params"]["sessionId"].owned().or(record["sessionId"].owned()).unwrap_or_default();
        }
        session.is_subagent |= record["isSidechain"].is_true() && record["agentId"].exists();
        let parts = header["content"].items().iter().map(|part| part["text"].text());
        let mut contexts = parts.filter(|text| text.starts_with("<environment_context>"));
        session.project = header["cwd"].owned().or_else(|| element(contexts.next()?, "cwd").map(str::to_owned));
    }

    /// Adds what the file's name and neighbours tell.
    fn complete(mut self) -> Self {
        let absolute = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        let (folder, is_grok, session) = (folder_of(&absolute), self.agent() == Agent::Grok, &mut self.session);
        let name =
            if is_grok { folder.file_name() } else { absolute.file_stem() }.unwrap_or_default().to_string_lossy();
        // A Claude Code file can begin with lines of the session that it was forked from.
        if session.id.is_empty() || self.layout == Layout::Claude && uuid::Uuid::try_parse(&name).is_ok() {
            session.id = name.into_owned();
        }
        if is_grok {
            let read = |path: PathBuf| files::read_text(&path, limits::MANIFEST_BYTES, Reason::InvalidSource).ok();
            let text = read(folder.join("summary.json")).unwrap_or_default();
            let summary = Node::parse(&text);
            let key = folder_of(folder).file_name().unwrap_or_default().to_string_lossy();
            let decoded = percent_encoding::percent_decode_str(&key).decode_utf8_lossy();
            session.project = (summary["info"]["cwd"].owned())
                .or_else(|| read(folder_of(folder).join(".cwd")).map(|path| path.trim().to_owned()))
                .or_else(|| (decoded != key).then(|| decoded.into_owned()));
            session.id = summary["info"]["id"].owned().unwrap_or(session.id.clone());
            (session.head, session.branch) = (summary["head_commit"].owned(), summary["head_branch"].owned());
            (session.started_at, session.ended_at) = (summary["created_at"].owned(), summary["updated_at"].owned());
            session.is_subagent = summary["session_kind"].text().starts_with("subagent");
        }
        self
    }

    fn open_export(header: &Path) -> Result<Self> {
        let text = files::read_named_text(header, limits::MANIFEST_BYTES, Reason::InvalidSource)?;
        let export = Node::parse(&text);
        let about = &export["session"];
        let path = folder_of(header).join("session.jsonl");
        let refuse = |why: &str| Err(Error::refuse(Reason::InvalidSource, header, why));
        if !export.exists() {
            return refuse(
                &crate::format::record::syntax::check(&text).err().unwrap_or("it is not a JSON object".into()),
            );
        } else if export["format"].text() != export::FORMAT {
            return refuse(&format!("its format is not {}", export::FORMAT));
        } else if about["id"].id().trim().is_empty() {
            return refuse("session.id is missing");
        } else if !path.is_file() {
            return refuse("there is no session.jsonl beside it");
        }
        let session = Session {
            id: about["id"].id(),
            label: about["label"].owned(),
            client_version: about["codex_version"].owned(),
            started_at: about["started_at"].owned(),
            ended_at: about["ended_at"].owned(),
            ..Session::default()
        };
        Ok(Self { path, session, layout: Layout::Export, base: None })
    }

    pub(crate) fn start(&self, bytes: u64) -> Part {
        Part { path: self.path.clone(), file_bytes: u64::MAX, start: 0, text_bytes: bytes, lacks_ancestor: false }
    }

    /// The files to read, oldest ancestor first.
    pub(super) fn parts(&self) -> Result<Vec<Part>> {
        let (mut parts, mut base) = (vec![Part::whole(&self.path)?], self.base.clone());
        while let Some((thread, text_bytes)) = base.take() {
            let mut files = discovery::rollouts_of(&thread, &self.path).into_iter();
            let file =
                files.find(|file| parts.iter().all(|part| part.path != *file)).filter(|_| parts.len() < MOST_FORKS);
            match file.as_deref().map(Self::open).transpose()?.flatten() {
                Some(parent) => {
                    parts.insert(0, Part { text_bytes, ..Part::whole(&parent.path)? });
                    base = parent.base;
                }
                None => parts[0].lacks_ancestor = true,
            }
        }
        Ok(parts)
    }
}

fn opening_keys(key: &str) -> Keep {
    match key {
        "base_instructions" | "instructions" | "message" | "attachment" | "toolUseResult" | "update" => Keep::Nothing,
        _ => Keep::Chosen,
    }
}

fn layout_of(record: &Node<'_>) -> Option<Layout> {
    Some(match record["type"].text() {
        _ if record["method"].text().ends_with("session/update") => Layout::GrokUpdates,
        "session_meta" | "response_item" | "event_msg" | "turn_context" if record["payload"].exists() => Layout::Codex,
        "" if record["record_type"].exists() => Layout::Codex,
        "message" if record["role"].exists() && record["content"].exists() => Layout::Codex,
        "" if record["id"].exists() && record["timestamp"].exists() && record.members().len() <= 3 => Layout::Codex,
        "user" | "assistant" | "system" | "attachment" if record.any(&["uuid", "sessionId"]).exists() => Layout::Claude,
        "system" | "user" if record["content"].exists() => Layout::GrokChat,
        _ => return None,
    })
}
