//! `delta produce`: everything in which a store differs from an earlier snapshot of it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Serialize;
use sha2::{Digest as _, Sha256};

use super::DeltaFacts;
use crate::error::At;
use crate::ops::by_id::{ById, State};
use crate::ops::snapshot::check_not_input;
use crate::ops::source::{Kind, Source};
use crate::package::delta::{Base, Checksum, Claims, Counts, Delta, Operation, Verb, Writer};
use crate::package::{Container, Outlet};
use crate::platform::Access;
use crate::record::fingerprint::set_hash;
use crate::record::identity::Digest;
use crate::record::{Field, Record, json};
use crate::sealing::{Seal, Trust};
use crate::store::Store;
use crate::stream::{Intake, Rules, Sink, parallel};
use crate::{Control, Error, Finding, Findings, Format, Phase, Reason, Result, limits, publish};

/// Options of [`produce_delta`].
#[derive(Clone, Debug, Default)]
pub struct ProduceOptions {
    /// Compress the payload.
    pub gzip: bool,
    /// Only count the records that the store has lost, as HotMem 0.2.6 does.
    pub no_deletes: bool,
    /// Go on even if more than half of the base is to be deleted.
    pub allow_mass_delete: bool,
    /// How the base is opened.
    pub trust: Trust,
    /// How the delta is signed and encrypted.
    pub seal: Seal,
}

/// What a new delta holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProduceReport {
    /// Its counts and its base.
    #[serde(flatten)]
    pub facts: DeltaFacts,
    /// Changes that reach past the fingerprint. With these or with deletes, HotMem 0.2.6 refuses the delta.
    pub amended: u64,
    /// Where it is: an absolute path, or `-`.
    #[serde(serialize_with = "crate::ops::lossy")]
    pub path: PathBuf,
    /// Each record that a user should know of.
    pub warnings: Findings,
}

/// Writes the delta that takes `base`, a snapshot of the store at `db`, to that store's present
/// state. On any error `output` is as it was.
pub fn produce_delta(
    base: impl AsRef<Path>,
    db: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &ProduceOptions,
    control: &Control,
) -> Result<ProduceReport> {
    let (base_path, db, output) = (base.as_ref(), db.as_ref(), output.as_ref());
    drop(Store::open(db, control)?);
    let target = Outlet::target_of(output, &options.seal)?;
    target.as_ref().map_or(Ok(()), |target| check_not_input(&publish::resolve(db)?, target))?;
    let source = Source::open(base_path, &options.trust, control)?;
    let Kind::Package(package) = &source.kind else {
        let message = format!("a base is a snapshot with a manifest, and this has the format {}", source.format());
        return Err(Error::refuse(Reason::UnsupportedFormat, base_path, message));
    };
    let (manifest, access) = (package.container().manifest_text()?, source.access.and(Access::to(db).at(db)?));
    let folder = publish::resolve(package.container().path())?;
    if let Some(target) = target.as_ref().filter(|target| target.starts_with(&folder)) {
        return Err(Error::refuse(Reason::OutputIsInput, target, "the output is the base, or lies in it"));
    }
    let outlet = Outlet::open(output, Format::Delta, &options.seal, &[db, package.container().path()], control)?;
    let namespace_filter = namespace_filter(&manifest).map_err(|fault| fault.in_file(base_path))?;

    let (index, rules) = (Indexer::default(), Rules::default());
    let logical_id = source.read(&index, &rules, control)?.1.ok_or(Error::Interrupted)?;
    let mut index = index.0.into_inner();
    index.sort();
    let base = Base { logical_id, record_count: index.len() as u64, state_fingerprint: None, id: None };
    let mut claims = Claims {
        base,
        counts: Counts::default(),
        created_at: time_after(target.as_deref(), control),
        resulting_state_fingerprint: None,
        unchanged: None,
        namespace_filter,
        allow_mass_delete: None,
    };

    let writer = Writer::create(outlet.parcel(), options.gzip)?;
    let output = Output::new(writer, index.len());
    let differ =
        Differ { base: &index, claims: &claims, sends_deletes: !options.no_deletes, output: Mutex::new(output) };
    let verified = Store::open(db, control)?.read(Intake::new(db, &differ, &rules, control))?;
    control.begin(Phase::Finishing, 0);
    differ.pass(&mut differ.output.lock(), index.len())?;
    let Output { writer, counts, amended, fingerprints, is_named, .. } = differ.output.into_inner();

    claims.counts = counts;
    if let Some(refusal) = claims.mass_delete() {
        claims.allow_mass_delete = Some(options.allow_mass_delete).filter(|&is_allowed| is_allowed);
        claims.allow_mass_delete.ok_or_else(|| refusal.in_file(db))?;
    }
    let unnamed = (0..index.len()).filter(|&position| !is_named[position]);
    claims.unchanged = Some(Checksum::from_iter(unnamed.filter_map(|position| index.value(position).hash)));
    let (resulting, of_base) = parallel::beside(|| set_hash(fingerprints), || identify(&index)).at(db)?;
    (claims.base.state_fingerprint, claims.base.id) = of_base.map(Some).into();
    claims.resulting_state_fingerprint = Some(resulting);
    writer.finish(&verified, &claims, &manifest)?;
    let path = outlet.publish(access, control)?;

    let mut warnings = verified.into_log().warnings;
    if claims.unsent_deletes() > 0 {
        let message = format!("a receiver will keep the {} records that were removed", claims.unsent_deletes());
        warnings.push(Finding::new(Reason::StoresDiffer, message));
    }
    Ok(ProduceReport { facts: DeltaFacts::of(&claims), amended, path, warnings })
}

fn namespace_filter(manifest: &str) -> Result<Option<Vec<String>>, Box<Finding>> {
    let filter = serde_json::from_str::<Option<Vec<_>>>(json::member(manifest, "namespace_filter").unwrap_or("null"));
    let malformed = |_| Finding::new(Reason::MalformedManifest, "namespace_filter must be an array of strings");
    Ok(filter.map_err(malformed)?.filter(|names| !names.is_empty()))
}

/// Now, but later than the delta that this one replaces even if the clock stood still or went back.
fn time_after(target: Option<&Path>, control: &Control) -> Timestamp {
    let open = |path| Container::open(path, &Trust::default(), &control.unobserved()).and_then(Delta::open).ok();
    let next = |old: Delta| old.claims.created_at.checked_add(SignedDuration::from_micros(1)).ok();
    Timestamp::now().max(target.and_then(open).and_then(next).unwrap_or_default())
}

/// The base's state fingerprint, and a digest that also covers its ids and all other columns.
fn identify(base: &ById<Kept>) -> [Digest; 2] {
    let (mut hasher, state) = (Sha256::new(), |position| base.value(position).state);
    for position in 0..base.len() {
        let (id, State { fingerprint, remainder }) = (base.id(position), state(position));
        let length = (id.len() as u64).to_be_bytes();
        [&length[..], id.as_bytes(), &fingerprint.0, &remainder.to_be_bytes()]
            .iter()
            .for_each(|part| hasher.update(part));
    }
    [set_hash((0..base.len()).map(|position| state(position).fingerprint).collect()), hasher.into()]
}

/// What is kept of a record of the base. Its note is [`Record::extra_columns`].
struct Kept {
    state: State,
    /// [`Digest::prefix`] of its content hash.
    hash: Option<u64>,
}

/// The sink of the base.
#[derive(Default)]
struct Indexer(Mutex<ById<Kept>>);

impl Sink for Indexer {
    type Batch = ById<Kept>;

    fn stage(&self, batch: &mut ById<Kept>, _: u64, record: &mut Record<'_>) -> Result<()> {
        let hash = Digest::from_hex(record.text(Field::ContentHash)).map(|hash| hash.prefix());
        let kept = Kept { state: State::of(record), hash };
        batch.push(record.id(), &record.extra_columns(), kept);
        Ok(())
    }

    fn commit(&self, batch: &mut ById<Kept>) -> Result<()> {
        self.0.lock().absorb(batch, |kept| kept);
        Ok(())
    }
}

/// The sink of the store, whose rows come in the order of the base's index.
struct Differ<'a> {
    base: &'a ById<Kept>,
    claims: &'a Claims,
    sends_deletes: bool,
    output: Mutex<Output>,
}

struct Output {
    writer: Writer,
    /// The first record of the base that the store's rows have not reached.
    next: usize,
    /// For each record of the base, whether an operation is about it.
    is_named: Vec<bool>,
    counts: Counts,
    amended: u64,
    fingerprints: Vec<Digest>,
}

impl Output {
    fn new(writer: Writer, records: usize) -> Self {
        let (next, counts, amended) = Default::default();
        Self {
            writer,
            next,
            is_named: vec![false; records],
            counts,
            amended,
            fingerprints: Vec::with_capacity(records),
        }
    }
}

/// A row of the store, compared with the base.
struct Compared {
    position: Result<usize, usize>,
    fingerprint: Digest,
    /// Its operation, if it needs one, and where that is in the batch's text.
    line: Option<(Verb, Range<usize>)>,
}

#[derive(Default)]
struct Changes {
    rows: Vec<Compared>,
    text: Vec<u8>,
    guess: usize,
}

impl Differ<'_> {
    fn operation(&self, verb: Verb, id: &str, position: Option<usize>, resulting: Option<Digest>) -> Operation {
        Operation {
            verb,
            record_id: id.to_owned(),
            expected: position.map(|position| self.base.value(position).state.fingerprint),
            expected_columns: position.map(|at| self.base.note(at)).filter(|&columns| columns != "{}").map(Box::from),
            resulting,
        }
    }

    /// Moves up to `position`, past records of the base that the store has lost.
    fn pass(&self, output: &mut Output, position: usize) -> Result<()> {
        for lost in output.next..position {
            output.counts.removed_since_base += 1;
            if self.sends_deletes {
                let operation = self.operation(Verb::Delete, self.base.id(lost), Some(lost), None);
                output.writer.append(|text| operation.write_line(None, text))?;
                output.counts.total_ops += 1;
                output.is_named[lost] = true;
            }
        }
        output.next = position;
        Ok(())
    }
}

impl Sink for Differ<'_> {
    type Batch = Changes;

    fn stage(&self, changes: &mut Changes, _: u64, record: &mut Record<'_>) -> Result<()> {
        if !self.claims.covers(record.text(Field::Namespace)) {
            return Ok(());
        }
        let (state, position) = (State::of(record), self.base.position(record.id(), changes.guess));
        changes.guess = position.map_or_else(|next| next, |found| found + 1);
        let verb = match position.map(|found| (self.base.value(found).state, self.base.note(found))) {
            Ok((before, _)) if before == state => None,
            Ok((before, columns)) if before.fingerprint == state.fingerprint || columns != record.extra_columns() => {
                Some(Verb::Amend)
            }
            _ => Some(Verb::Upsert),
        };
        let start = changes.text.len();
        if let Some(verb) = verb {
            let operation = self.operation(verb, record.id(), position.ok(), Some(state.fingerprint));
            operation.write_line(Some(record), &mut changes.text);
        }
        if changes.text.len() - start > limits::LINE_BYTES {
            changes.text.truncate(start);
            let message = format!("its operation would be longer than the limit of {} bytes", limits::LINE_BYTES);
            return Err(record.finding(Reason::LimitExceeded, message).into());
        }
        let line = verb.map(|verb| (verb, start..changes.text.len()));
        changes.rows.push(Compared { position, fingerprint: state.fingerprint, line });
        Ok(())
    }

    fn commit(&self, changes: &mut Changes) -> Result<()> {
        let output = &mut *self.output.lock();
        for Compared { position, fingerprint, line } in changes.rows.drain(..) {
            let (Ok(reached) | Err(reached)) = position;
            // Going on would delete rows that are only out of place.
            if reached < output.next {
                return Err(Finding::new(Reason::CorruptStore, "the store does not give its ids in order").into());
            }
            self.pass(output, reached)?;
            output.next += usize::from(position.is_ok());
            output.fingerprints.push(fingerprint);
            let Some((verb, line)) = line else { continue };
            output.writer.append(|text| text.extend_from_slice(&changes.text[line]))?;
            position.iter().for_each(|&found| output.is_named[found] = true);
            *(if position.is_ok() { &mut output.counts.changed } else { &mut output.counts.added }) += 1;
            output.counts.total_ops += 1;
            output.amended += u64::from(verb == Verb::Amend);
        }
        changes.text.clear();
        Ok(())
    }
}
