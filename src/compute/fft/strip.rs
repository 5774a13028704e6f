//! FFTs down the columns of a narrow strip. A vector holds neighbouring columns, so nothing needs transposing.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::Roots;

pub const STRIP: usize = 256;

/// One row of a strip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [Complex32; STRIP]);

/// Which side has its rows in the order of their reversed bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Reversed {
    Input,
    Output,
}

pub struct StripFft {
    /// The first half of the circle.
    roots: Vec<Complex32>,
}

impl StripFft {
    /// `rows` is a power of two, from two on.
    pub fn new(rows: usize) -> Self {
        let roots = Roots::new(rows);
        Self { roots: (0..rows / 2).map(|power| roots.get(power)).collect() }
    }

    pub fn rows(&self) -> usize {
        2 * self.roots.len()
    }

    /// The bin that a row holds on the reversed side.
    pub fn bin(&self, row: usize) -> usize {
        row.reverse_bits() >> (usize::BITS - self.rows().ilog2())
    }

    pub fn transform(&self, strip: &mut [Line], reversed: Reversed) {
        dispatch!(Level::new(), simd => halve(simd, strip, &self.roots, reversed));
    }
}

/// Depth first, so that most passes stay in the nearest cache.
#[simd]
fn halve<S: Simd>(simd: S, strip: &mut [Line], roots: &[Complex32], reversed: Reversed) {
    let (upper, lower) = strip.split_at_mut(strip.len() / 2);
    if reversed == Reversed::Output {
        butterflies::<S, false>(simd, upper, lower, roots);
    }
    if upper.len() > 1 {
        halve(simd, upper, roots, reversed);
        halve(simd, lower, roots, reversed);
    }
    if reversed == Reversed::Input {
        butterflies::<S, true>(simd, upper, lower, roots);
    }
}

#[inline(always)]
fn butterflies<S: Simd, const TURN_FIRST: bool>(simd: S, upper: &mut [Line], lower: &mut [Line], roots: &[Complex32]) {
    let (lanes, step) = (S::f32s::LEN, roots.len() >> upper.len().ilog2());
    let signs = S::f32s::from_fn(simd, |lane| if lane % 2 == 0 { -1.0 } else { 1.0 });
    for ((upper, lower), root) in upper.iter_mut().zip(lower).zip(roots.iter().step_by(step)) {
        let (upper, lower) = (cast_slice_mut(&mut upper.0), cast_slice_mut(&mut lower.0));
        for (upper, lower) in upper.chunks_exact_mut(lanes).zip(lower.chunks_exact_mut(lanes)) {
            let (a, b) = (S::f32s::from_slice(simd, upper), S::f32s::from_slice(simd, lower));
            let turning = if TURN_FIRST { b } else { a - b };
            let pairs: S::u64s = turning.bitcast();
            let swapped: S::f32s = ((pairs << 32) | (pairs >> 32)).bitcast();
            let turned = turning.mul_add(root.re, swapped * (signs * root.im));
            (a + if TURN_FIRST { turned } else { b }).store_slice(upper);
            (if TURN_FIRST { a - turned } else { turned }).store_slice(lower);
        }
    }
}
