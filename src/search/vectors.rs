//! The vectors of a store's passages in 8 bits, and their likeness to a question. Every one is compared.

use std::ops::Range;

use crate::models::Space;
use crate::models::simd::{dot, length, quantise, vectorised};

pub(super) struct Vectors {
    model: String,
    dimensions: usize,
    codes: Vec<i8>,
    /// For each vector, what 1 stands for once the vector has unit length.
    steps: Vec<f32>,
    values: Vec<f32>,
}

impl Vectors {
    pub(super) fn new(space: &Space) -> Self {
        Self::of(&space.model, space.dimensions)
    }

    fn of(model: &str, dimensions: usize) -> Self {
        Self {
            model: model.to_owned(),
            dimensions,
            codes: Vec::new(),
            steps: Vec::new(),
            values: vec![0.0; dimensions],
        }
    }

    pub(super) fn are_of(&self, space: &Space) -> bool {
        self.model == space.model && self.dimensions == space.dimensions
    }

    /// Adds a row's vectors, and returns their numbers. Those of another model are left out, as are broken ones.
    pub(super) fn add(&mut self, (model, passages): (&str, usize), bytes: &[u8]) -> Range<u32> {
        let start = self.steps.len();
        if model == self.model && Some(bytes.len()) == passages.checked_mul(4 * self.dimensions) {
            for vector in bytes.chunks(4 * self.dimensions) {
                self.values
                    .iter_mut()
                    .zip(vector.as_chunks().0)
                    .for_each(|(value, bytes)| *value = f32::from_le_bytes(*bytes));
                let length = length(&self.values);
                if !length.is_finite() {
                    self.codes.truncate(start * self.dimensions);
                    self.steps.truncate(start);
                    break;
                }
                let step = quantise(&self.values, &mut self.codes);
                self.steps.push(if length > 0.0 { step / length } else { 0.0 });
            }
        }
        start as u32..self.steps.len() as u32
    }

    fn codes(&self, number: u32) -> &[i8] {
        &self.codes[number as usize * self.dimensions..][..self.dimensions]
    }

    /// The mean of some of the vectors, and of `others`.
    pub(super) fn mean(&self, numbers: impl Iterator<Item = u32>, others: &[Vec<f32>]) -> Vec<f32> {
        // In 64 bits, so that the order of the rows does not show.
        let (mut sums, mut count) = (vec![0.0; self.dimensions], others.len());
        for number in numbers {
            let step = f64::from(self.steps[number as usize]);
            sums.iter_mut().zip(self.codes(number)).for_each(|(sum, &code)| *sum += step * f64::from(code));
            count += 1;
        }
        for other in others {
            sums.iter_mut().zip(other).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        sums.into_iter().map(|sum| (sum / count.max(1) as f64) as f32).collect()
    }
}

/// How like a question a passage is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Likeness {
    pub(super) cosine: f32,
    /// The cosine around the mean of the store, up to a factor. What all its memories share says nothing of any one, and
    /// would let a bland memory be near every question.
    pub(super) centred: f32,
}

/// A question's vector, ready to be compared.
pub(super) struct Probe {
    /// The question less the mean.
    offset: Factor,
    mean: Factor,
    mean_by_offset: f32,
    mean_squared: f32,
}

/// A vector also as small whole numbers, whose products with codes cannot overflow.
struct Factor {
    values: Vec<f32>,
    codes: Vec<i16>,
    step: f32,
}

impl Factor {
    fn new(values: Vec<f32>) -> Self {
        let step = values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs() / 2047.0));
        Self { codes: values.iter().map(|value| (value / step).round() as i16).collect(), values, step }
    }
}

impl Probe {
    pub(super) fn new(question: &[f32], mean: Vec<f32>) -> Self {
        let offset = Vec::from_iter(question.iter().zip(&mean).map(|(value, mean)| value - mean));
        let (mean_by_offset, mean_squared) = (dot(&mean, &offset), dot(&mean, &mean));
        Self { offset: Factor::new(offset), mean: Factor::new(mean), mean_by_offset, mean_squared }
    }

    #[inline(always)]
    fn likeness(&self, by_offset: f32, by_mean: f32) -> Likeness {
        // A memory that is the mean itself has no direction.
        const LEAST_DISTANCE: f32 = 0.1;
        let distance = (1.0 - 2.0 * by_mean + self.mean_squared).max(LEAST_DISTANCE * LEAST_DISTANCE).sqrt();
        Likeness { cosine: by_offset + by_mean, centred: (by_offset - self.mean_by_offset) / distance }
    }

    /// `vector` has unit length.
    pub(super) fn compare(&self, vector: &[f32]) -> Likeness {
        self.likeness(dot(vector, &self.offset.values), dot(vector, &self.mean.values))
    }

    #[inline(always)]
    pub(super) fn compare_stored(&self, vectors: &Vectors, number: u32) -> Likeness {
        let (mut by_offset, mut by_mean) = (0_i32, 0_i32);
        for ((&code, &offset), &mean) in vectors.codes(number).iter().zip(&self.offset.codes).zip(&self.mean.codes) {
            by_offset = by_offset.wrapping_add(i32::from(code) * i32::from(offset));
            by_mean = by_mean.wrapping_add(i32::from(code) * i32::from(mean));
        }
        let step = vectors.steps[number as usize];
        self.likeness(by_offset as f32 * step * self.offset.step, by_mean as f32 * step * self.mean.step)
    }

    /// Sets each of `best` to the centred likeness of a row's best passage, or to minus infinity if it has no vector.
    pub(super) fn scan(&self, vectors: &Vectors, rows: impl Iterator<Item = Range<u32>>, best: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || {
                for (best, numbers) in best.iter_mut().zip(rows) {
                    *best = f32::NEG_INFINITY;
                    for number in numbers {
                        *best = best.max(self.compare_stored(vectors, number).centred);
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(vector: &[f32]) -> Vec<u8> {
        vector.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    #[test]
    fn only_sound_vectors_of_the_model_are_kept() {
        let mut vectors = Vectors::of("ours", 2);
        assert_eq!(vectors.add(("ours", 2), &bytes(&[1.0, 0.0, 0.0, 1.0])), 0..2);
        assert!(vectors.add(("theirs", 1), &bytes(&[1.0, 0.0])).is_empty());
        assert!(vectors.add(("ours", 1), &bytes(&[1.0, 0.0, 0.0])).is_empty());
        assert!(vectors.add(("ours", 2), &bytes(&[1.0, 0.0, f32::NAN, 1.0])).is_empty());
        assert_eq!(vectors.add(("ours", 1), &bytes(&[0.0, 5.0])), 2..3);
        let cosine = Probe::new(&[0.6, 0.8], vec![0.1, 0.2]).compare_stored(&vectors, 2).cosine;
        assert!((cosine - 0.8).abs() < 0.001, "{cosine}");
    }

    #[test]
    fn eight_bits_find_the_exact_top_ten() {
        // As with a real model, the vectors share most of their length.
        let noise = |seed: u64, at: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&at.to_le_bytes(), seed) as i16 as f32;
        let unit = |seed| {
            let vector = Vec::from_iter((0..384).map(|at| 2.0 * noise(0, at) + noise(seed, at)));
            let length = length(&vector);
            Vec::from_iter(vector.iter().map(|value| value / length))
        };
        let (all, mut vectors) = (Vec::from_iter((1..=500).map(unit)), Vectors::of("model", 384));
        let numbers = Vec::from_iter(all.iter().map(|vector| vectors.add(("model", 1), &bytes(vector))));
        let top_ten = |scores: Vec<f32>| {
            let mut order = Vec::from_iter(0..scores.len());
            order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
            order[..10].to_vec()
        };
        let mut found = 0;
        for seed in 1000..1010 {
            let (probe, mut scores) = (Probe::new(&unit(seed), vectors.mean(0..500, &[])), vec![0.0; 500]);
            probe.scan(&vectors, numbers.iter().cloned(), &mut scores);
            let exact = top_ten(all.iter().map(|vector| probe.compare(vector).centred).collect());
            found += top_ten(scores).iter().filter(|number| exact.contains(number)).count();
        }
        assert!(found >= 95, "{found}");
    }
}
