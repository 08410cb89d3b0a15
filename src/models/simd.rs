//! Loops over numbers, with the widest instructions that the processor has.

use rten_simd::{Isa, SimdOp};
use rten_vecmath::{MinMax, SumSquare};

/// Runs `work`, which is compiled once for each instruction set. It must be `#[inline(always)]`.
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);

    impl<T, F: FnOnce() -> T> SimdOp for Work<F> {
        type Output = T;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Work(work).dispatch()
}

pub(crate) fn length(vector: &[f32]) -> f32 {
    SumSquare::new(vector).dispatch().sqrt()
}

/// Scales a vector to unit length. A zero vector stays zero.
pub(super) fn normalise(vector: &mut [f32]) {
    let length = length(vector).max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
}

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The low byte of the nearest whole number. Adding 1.5 × 2²³ leaves it there, which vectorises where a cast does not.
#[inline(always)]
pub(super) fn low_byte(value: f32) -> u8 {
    (value + 12_582_912.0).to_bits() as u8
}

/// Appends the values as whole numbers from -127 to 127, and returns what 1 stands for.
pub(crate) fn quantise(values: &[f32], codes: &mut Vec<i8>) -> f32 {
    let (least, most) = MinMax::new(values).dispatch();
    let step = (most.max(-least) / 127.0).max(f32::MIN_POSITIVE);
    let (start, factor) = (codes.len(), step.recip());
    codes.resize(start + values.len(), 0);
    let codes = &mut codes[start..];
    vectorised(
        #[inline(always)]
        || {
            for (code, value) in codes.iter_mut().zip(values) {
                *code = low_byte(value * factor).cast_signed();
            }
        },
    );
    step
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantised_values_are_the_nearest_steps() {
        let mut codes = Vec::new();
        assert_eq!(super::quantise(&[-254.0, 254.0, 0.9, 1.1, -3.2, 0.0], &mut codes), 2.0);
        assert_eq!(codes, [-127, 127, 0, 1, -2, 0]);
    }
}
