//! The `hotmem-hash-v1` embedding, and which supplied vectors are kept.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use md5::{Digest, Md5};

use super::embedder::{Embedder, HashEmbedder};
use super::{Field, Record, Value};

pub(crate) const HASH_MODEL: &str = "hotmem-hash-v1";
pub(crate) const HASH_DIM: usize = 64;

/// Embeds text: each window of three characters adds or subtracts 1 in one of 64 buckets.
pub(super) fn hash_vector(text: &str) -> [f32; HASH_DIM] {
    let lowered = text.to_lowercase();
    let mut votes = [0_u32; 2 * HASH_DIM];
    let mut characters = lowered.chars();
    let mut window = characters.by_ref().take(2).fold(0, |window, character| window << 21 | u64::from(character));
    if characters.as_str().is_empty() {
        votes[vote(&lowered)] += 1;
    }
    for character in characters {
        window = (window << 21 | u64::from(character)) & u64::MAX >> 1;
        votes[cached_vote(window)] += 1;
    }
    let sums: [f64; HASH_DIM] = std::array::from_fn(|i| f64::from(votes[2 * i]) - f64::from(votes[2 * i + 1]));
    // A zero vector stays zero.
    let norm = sums.iter().map(|sum| sum * sum).sum::<f64>().sqrt().max(1.0);
    sums.map(|sum| (sum / norm) as f32)
}

/// Twice the window's bucket, plus 1 if it subtracts.
fn vote(window: &str) -> usize {
    let digest = Md5::digest(window);
    usize::from(digest[15] & 63) << 1 | usize::from(digest[7] & 1)
}

/// [`vote`] for three characters packed into 21 bits each. MD5 costs 50 times a lookup, and
/// text reuses few windows.
fn cached_vote(window: u64) -> usize {
    const SLOT_BITS: u32 = 17;
    static CACHE: [AtomicU64; 1 << SLOT_BITS] = [const { AtomicU64::new(0) }; 1 << SLOT_BITS];

    // Multiplying by an odd number permutes u64, so the slot and the tag together identify the window.
    let mixed = window.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let slot = &CACHE[(mixed >> (64 - SLOT_BITS)) as usize];
    let tag = mixed << SLOT_BITS | 0x80;
    let entry = slot.load(Ordering::Relaxed);
    if entry & !0x7F == tag {
        return (entry & 0x7F) as usize;
    }
    let characters = [42, 21, 0].map(|shift| char::from_u32((window >> shift) as u32 & 0x1F_FFFF).unwrap_or_default());
    let vote = vote(&String::from_iter(characters));
    slot.store(tag | vote as u64, Ordering::Relaxed);
    vote
}

/// Text that is not base64 stays text, which [`health`] calls broken.
pub(super) fn from_base64(text: Cow<'_, str>) -> Value<'_> {
    match base64_simd::STANDARD.decode_to_vec(text.as_bytes()) {
        Ok(bytes) => Value::Bytes(Cow::Owned(bytes)),
        Err(_) => Value::Text(text),
    }
}

pub(super) fn from_floats(floats: &[f32]) -> Value<'static> {
    Value::Bytes(floats.iter().flat_map(|float| float.to_le_bytes()).collect())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Sound,
    Missing,
    Broken(&'static str),
}

/// Whether the vector claims to be `hotmem-hash-v1`. Old stores leave the model empty.
fn claims_hash_model(record: &Record<'_>) -> bool {
    match record.text(Field::EmbeddingModel) {
        "" => record
            .integer(Field::EmbeddingDim)
            .map_or_else(|| dimensions(record) == HASH_DIM, |dim| dim == HASH_DIM as i64),
        model => model == HASH_MODEL,
    }
}

/// How many values the vector has.
pub(crate) fn dimensions(record: &Record<'_>) -> usize {
    match record.get(Field::Embedding) {
        Value::Bytes(bytes) => bytes.len() / 4,
        _ => 0,
    }
}

/// The `embedding_model` of a record that holds a vector of `model` for each of its passages, one after the other.
pub(crate) fn label(model: &str, passages: usize) -> String {
    if passages > 1 { format!("{model}#{passages}") } else { model.to_owned() }
}

/// The parts of a [`label`].
pub(crate) fn model_and_passages(label: &str) -> (&str, usize) {
    let parts = label.rsplit_once('#').and_then(|(model, count)| Some((model, count.parse().ok()?)));
    parts.filter(|&(model, count)| count > 1 && is_sentence_model(model)).unwrap_or((label, 1))
}

/// Whether this is a name that `embed` gives a model: with a revision, or as HotMem 0.2.6 names one of model2vec.
pub(crate) fn is_sentence_model(name: &str) -> bool {
    let is_revision = |text: &str| text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.rsplit_once('@').is_some_and(|(_, revision)| is_revision(revision)) || name.starts_with("local-m2v/")
}

/// The model and size of the record's vectors, if it has any.
pub(crate) fn space<'r>(record: &'r Record<'_>) -> Option<(&'r str, usize)> {
    let label = if claims_hash_model(record) { HASH_MODEL } else { record.text(Field::EmbeddingModel) };
    let (model, passages) = model_and_passages(label);
    match dimensions(record) {
        0 => None,
        values if values.is_multiple_of(passages) => Some((model, values / passages)),
        values => Some((label, values)),
    }
}

pub(crate) fn has_vectors_of(record: &Record<'_>, model: &str, dimensions: usize) -> bool {
    space(record) == Some((model, dimensions)) && health(record) == Health::Sound
}

/// Whether a store has put its own model's vectors in place of those that `incoming` has.
pub(super) fn was_embedded_since(incoming: &Record<'_>, stored_label: &str) -> bool {
    let (model, _) = model_and_passages(stored_label);
    is_sentence_model(model) && space(incoming).is_none_or(|(own, _)| own != model)
}

pub(crate) fn health(record: &Record<'_>) -> Health {
    let (floats, rest) = match record.get(Field::Embedding) {
        Value::Bytes(bytes) if !bytes.is_empty() => bytes.as_chunks::<4>(),
        Value::Text(_) => return Health::Broken("is not base64"),
        _ => return Health::Missing,
    };
    if !rest.is_empty() || record.integer(Field::EmbeddingDim).is_some_and(|dim| dim != floats.len() as i64) {
        return Health::Broken("does not have embedding_dim values of 4 bytes");
    }
    // Separate lanes, so that the sum vectorises.
    let mut lanes = [0.0; 8];
    let mut add = |group: &[[u8; 4]]| {
        lanes.iter_mut().zip(group).for_each(|(lane, bytes)| *lane += f64::from(f32::from_le_bytes(*bytes)).powi(2));
    };
    let (groups, last) = floats.as_chunks::<8>();
    groups.iter().for_each(|group| add(group));
    add(last);
    match lanes.iter().sum::<f64>().sqrt() {
        norm if !norm.is_finite() => Health::Broken("holds NaN or an infinity"),
        _ if !claims_hash_model(record) => Health::Sound,
        _ if floats.len() != HASH_DIM => Health::Broken("does not have the 64 values of hotmem-hash-v1"),
        // The votes of an honest text can cancel out.
        0.0 => Health::Missing,
        norm if (norm - 1.0).abs() > 0.001 => Health::Broken("is not of unit length"),
        _ => Health::Sound,
    }
}

/// Where a stored record's vector came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Reused,
    Rebuilt,
    Missing,
}

/// The field whose text a vector is made from.
pub(crate) fn text_field(record: &Record<'_>) -> Field {
    if record.is_file_backed() || record.text(Field::FactText).is_empty() {
        Field::FactSummary
    } else {
        Field::FactText
    }
}

/// Keeps the record's vector if it can be stored. Otherwise it empties the vector, and labels it for `embedder` to
/// make. A foreign vector that cannot be rebuilt, for want of text, is kept even with `rebuild_foreign`.
pub(crate) fn keep_or_clear(record: &mut Record<'_>, embedder: &dyn Embedder, rebuild_foreign: bool) -> Origin {
    let has_text = !record.text(text_field(record)).is_empty();
    let is_own = space(record).is_some_and(|(model, _)| model == embedder.model());
    if health(record) == Health::Sound && (is_own || !rebuild_foreign || !has_text) {
        if record.get(Field::EmbeddingModel).is_null() {
            record.set(Field::EmbeddingModel, if claims_hash_model(record) { HASH_MODEL } else { "" });
        }
        record.set(Field::EmbeddingDim, dimensions(record) as i64);
        return Origin::Reused;
    }
    record.set(Field::Embedding, Value::Bytes(Cow::Borrowed(&[])));
    record.set(Field::EmbeddingModel, if has_text { embedder.model().to_owned() } else { String::new() });
    record.set(Field::EmbeddingDim, embedder.dimensions() as i64);
    if has_text { Origin::Rebuilt } else { Origin::Missing }
}

/// Whether the record has the vector that `hotmem-hash-v1` makes of its text.
pub(crate) fn is_hash_of_text(record: &Record<'_>) -> bool {
    *record.get(Field::Embedding) == from_floats(&hash_vector(record.text(text_field(record))))
}

/// Gives a record that has no sound vector that of `hotmem-hash-v1`, so that it compares with a restored one.
pub(crate) fn fill_in(record: &mut Record<'_>, rebuild_foreign: bool) {
    if keep_or_clear(record, &HashEmbedder, rebuild_foreign) == Origin::Rebuilt {
        let vector = hash_vector(record.text(text_field(record)));
        record.set(Field::Embedding, from_floats(&vector));
    }
}
