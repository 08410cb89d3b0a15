//! `inspect`: what a package, JSONL file, bundle or store holds.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use super::sensitive::SensitiveData;
use super::source::{Kind, Source};
use crate::format::files::reference::Problem;
use crate::format::{
    Attachment, Confinement, DeltaFacts, Field, FileReference, Format, Record, Rules, Sink, embedding,
};
use crate::io::{files, folder_of, publish, storage};
use crate::platform::Access;
use crate::redact::record::{Scanner, Sensitive};
use crate::sealing::{Signature, SignatureState, Trust};
use crate::store::{PromotionState, Store};
use crate::{Control, Findings, Reason, Result, clock, redact};

/// Options of [`inspect`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct InspectOptions {
    /// Folders besides the source's own in which file references may be followed.
    #[cfg_attr(feature = "cli", arg(long = "allow-path", value_name = "DIR"))]
    pub allow_paths: Vec<PathBuf>,
    /// Look only at these namespaces, or at all if there is none. Each must match a record.
    #[cfg_attr(feature = "cli", arg(long = "namespace", value_name = "NAME"))]
    pub namespaces: Vec<String>,
    /// List the records that hold secrets or personal data, without the values.
    #[cfg_attr(feature = "cli", arg(long))]
    pub list_sensitive: bool,
    /// Whose signature to demand, and what to decrypt with.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
}

/// What a source holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InspectReport {
    /// The path as given.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// What it is.
    pub format: Format,
    /// Always true: a damaged source is an error.
    pub valid: bool,
    /// How many records there are.
    pub record_count: u64,
    /// How many of them hold their text.
    pub inline_count: u64,
    /// How many of them refer to a file.
    pub file_backed_count: u64,
    /// How many are archived.
    pub archived_count: u64,
    /// How many have outlived their TTL.
    pub expired_count: u64,
    /// The number of records in each namespace. A secret in a name is masked.
    pub namespaces: BTreeMap<String, u64>,
    /// The earliest `created_at`.
    pub oldest: Option<String>,
    /// The latest `created_at`.
    pub newest: Option<String>,
    /// The models that the vectors come from.
    pub embedding_spaces: Vec<EmbeddingSpace>,
    /// How many records have no vector.
    pub without_embedding: u64,
    /// Whether the bytes of file-backed records are still there.
    pub file_references: FileReferences,
    /// The records that hold secrets or personal data.
    pub sensitive: SensitiveData,
    /// Whether it is marked as a copy without secrets.
    pub redacted: bool,
    /// A package's `logical_id` or `snapshot_id`.
    pub logical_id: Option<String>,
    /// When a package was written.
    pub created_at: Option<String>,
    /// Who signed it.
    #[serde(flatten)]
    pub signature: Signature,
    /// What only a store has.
    pub store: Option<StoreFacts>,
    /// What a delta does. The other counts are of the records which it adds or changes.
    #[serde(flatten)]
    pub delta: Option<DeltaFacts>,
    /// Each file reference that does not match, and each other oddity.
    pub warnings: Findings,
}

/// The vectors of one model and size.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EmbeddingSpace {
    /// The model's name.
    pub model: String,
    /// The number of values in a vector.
    pub dim: usize,
    /// How many records have such a vector.
    pub count: u64,
}

/// File references by state.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct FileReferences {
    /// The bytes are there and match their checksum or attachment.
    pub matching: u64,
    /// The bytes are there, but there is no checksum to compare them with.
    pub unchecked: u64,
    /// The file is too short, or its bytes are others.
    pub changed: u64,
    /// The file cannot be read.
    pub missing: u64,
    /// The file is remote or outside the allowed folders, and was not opened.
    pub not_followed: u64,
}

/// The state of a store itself.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoreFacts {
    /// SQLite's `user_version`.
    pub schema_version: i64,
    /// Whether the full-text index covers every row. Search is right either way.
    pub fulltext_complete: bool,
}

/// Reads and checks all of a source, and describes it. Nothing is changed.
pub fn inspect(path: impl AsRef<Path>, options: &InspectOptions, control: &Control) -> Result<InspectReport> {
    inspect_each(path.as_ref(), options, &|_, _| Ok(()), control).map(|(report, _)| report)
}

/// Sees each record, from any thread and before the source is known to be valid.
pub(crate) type Visitor<'a> = &'a (dyn Fn(&Record<'_>, &Sensitive) -> Result<()> + Sync);

/// Also returns who may read the source.
pub(crate) fn inspect_each(
    path: &Path,
    options: &InspectOptions,
    visit: Visitor<'_>,
    control: &Control,
) -> Result<(InspectReport, Access)> {
    let source = Source::open_or_delta(path, &options.trust, control)?;
    let (access, redacted) = (source.access, source.is_redacted());
    let (format, signature, delta) = (source.format(), source.signature.clone(), source.delta_facts());
    let confinement = confinement(&source, path, &options.allow_paths)?;
    let created_at = match &source.kind {
        Kind::Backup(chain) => Some(chain.time().to_string()),
        _ => source.package().and_then(|package| package.created_at()).map(str::to_owned),
    };
    let (mut facts, mut warnings) = (None, Findings::default());
    if let Kind::Store(store) = &source.kind {
        let schema_version = store.schema_version()?;
        facts = Some(StoreFacts { schema_version, fulltext_complete: store.has_complete_fulltext()? });
        warnings = Store::reading(path, control, |store| store.check())?;
    }
    let sink = CountingSink { total: Mutex::default(), lists_sensitive: options.list_sensitive, visit };
    let rules = Rules { namespaces: options.namespaces.clone(), ..Rules::default() };
    let (verified, logical_id) = source.read(&sink, &rules, control)?;
    let mut counts = sink.total.into_inner();
    if options.list_sensitive {
        counts.sensitive.records.get_or_insert_default();
    }
    let file_references =
        check_references(&counts.files, verified.attachments(), &confinement, &mut warnings, control)?;
    let mut log = verified.into_log();
    warnings.append(&mut log.warnings);

    let spaces = counts.spaces.into_iter().flat_map(|(model, sizes)| {
        sizes.into_iter().map(move |(dim, count)| EmbeddingSpace { model: model.clone(), dim, count })
    });
    let embedding_spaces: Vec<_> = spaces.collect();
    let (oldest, newest) = counts.dates.map(|[oldest, newest]| (oldest.1, newest.1)).unzip();
    let mut namespaces = BTreeMap::new();
    counts.namespaces.iter().for_each(|(name, count)| *slot(&mut namespaces, &redact::redact(name)) += count);
    let report = InspectReport {
        path: path.to_owned(),
        format,
        valid: true,
        record_count: log.accepted,
        inline_count: log.accepted - counts.files.len() as u64,
        file_backed_count: counts.files.len() as u64,
        archived_count: counts.archived,
        expired_count: counts.expired,
        namespaces,
        oldest,
        newest,
        without_embedding: log.accepted - embedding_spaces.iter().map(|space| space.count).sum::<u64>(),
        embedding_spaces,
        file_references,
        sensitive: counts.sensitive,
        redacted,
        logical_id: logical_id.map(|id| id.to_string()),
        created_at,
        signature,
        store: facts,
        delta,
        warnings,
    };
    Ok((report, access))
}

/// Where a source's file references are followed. What lies beside an archive is no part of it,
/// and nobody signed the unlisted files of a signed folder.
fn confinement(source: &Source, path: &Path, allowed: &[PathBuf]) -> Result<Confinement> {
    let is_archive = source.package().is_some_and(|package| package.container().members().is_some())
        || source.format() == Format::Backup
        || storage::is_bucket(path);
    let base = match publish::resolve(if is_archive { path } else { &source.file }) {
        Ok(folder) if folder.is_dir() => folder,
        file => file.map_or(".".into(), |file| folder_of(&file).to_owned()),
    };
    let confinement = Confinement::new(&base, allowed)?;
    let is_signed = source.signature.signature == SignatureState::Verified;
    Ok(if is_archive || is_signed { confinement.without_base() } else { confinement })
}

fn check_references(
    references: &[FileReference],
    attachments: &[Attachment],
    confinement: &Confinement,
    warnings: &mut Findings,
    control: &Control,
) -> Result<FileReferences> {
    // A bundle's records have no id yet, so the whole reference is the key.
    let attachments: HashMap<_, _> = attachments.iter().map(|attachment| (&attachment.reference, attachment)).collect();
    let mut states = FileReferences::default();
    for reference in references {
        let attachment = attachments.get(reference).copied();
        let is_checkable = attachment.is_some() || !reference.checksum.is_empty();
        let outcome = match confinement.open(reference, attachment) {
            Ok(range) if is_checkable => range.copy_to(reference, files::discard, control)?.map(drop),
            opened => opened.map(drop),
        };
        let Err(problem) = outcome else {
            let count = if is_checkable { &mut states.matching } else { &mut states.unchecked };
            *count += 1;
            continue;
        };
        let (count, reason) = match problem {
            Problem::Changed | Problem::Short => (&mut states.changed, Reason::FileChanged),
            Problem::Unreadable(_) => (&mut states.missing, Reason::FileUnreadable),
            Problem::Remote | Problem::Outside => (&mut states.not_followed, Reason::FileUnreadable),
        };
        *count += 1;
        warnings.push(reference.finding(reason, &problem));
    }
    Ok(states)
}

struct CountingSink<'a> {
    lists_sensitive: bool,
    visit: Visitor<'a>,
    total: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    namespaces: BTreeMap<String, u64>,
    spaces: BTreeMap<String, BTreeMap<usize, u64>>,
    /// The oldest and the newest time, each with its text.
    dates: Option<[(Timestamp, String); 2]>,
    archived: u64,
    expired: u64,
    files: Vec<FileReference>,
    sensitive: SensitiveData,
}

/// Like `entry`, without a copy of a key that is already there.
fn slot<'m, V: Default>(map: &'m mut BTreeMap<String, V>, key: &str) -> &'m mut V {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), V::default());
    }
    map.get_mut(key).expect("the key was just inserted")
}

impl Counts {
    fn add_date(&mut self, time: Timestamp, text: &str) {
        let [oldest, newest] = self.dates.get_or_insert_with(|| [0, 1].map(|_| (time, text.to_owned())));
        if time < oldest.0 {
            *oldest = (time, text.to_owned());
        } else if time > newest.0 {
            *newest = (time, text.to_owned());
        }
    }
}

impl Sink for CountingSink<'_> {
    type Batch = (Counts, Scanner);

    fn stage(&self, (counts, scanner): &mut Self::Batch, line: u64, record: &mut Record<'_>) -> Result<()> {
        let sensitive = scanner.scan(record);
        counts.sensitive.add(line, record, &sensitive, self.lists_sensitive);
        *slot(&mut counts.namespaces, record.text(Field::Namespace)) += 1;
        if let Some((model, dim)) = embedding::space(record) {
            *slot(&mut counts.spaces, model).entry(dim).or_default() += 1;
        }
        if let Some(time) = clock::parse(record.text(Field::CreatedAt)) {
            counts.add_date(time, record.text(Field::CreatedAt));
        }
        counts.expired +=
            u64::from(clock::has_expired(record.text(Field::CreatedAt), record.integer(Field::TtlSeconds)));
        counts.archived += u64::from(record.text(Field::PromotionState) == PromotionState::Archived.name());
        counts.files.extend(FileReference::of(record));
        (self.visit)(record, &sensitive)
    }

    fn commit(&self, (counts, _): &mut Self::Batch) -> Result<()> {
        let (total, mut counts) = (&mut *self.total.lock(), std::mem::take(counts));
        counts.namespaces.iter().for_each(|(name, count)| *slot(&mut total.namespaces, name) += count);
        for (model, sizes) in &counts.spaces {
            sizes.iter().for_each(|(&dim, count)| *slot(&mut total.spaces, model).entry(dim).or_default() += count);
        }
        for (time, text) in counts.dates.iter().flatten() {
            total.add_date(*time, text);
        }
        total.archived += counts.archived;
        total.expired += counts.expired;
        total.sensitive.absorb(counts.sensitive);
        total.files.append(&mut counts.files);
        Ok(())
    }
}
