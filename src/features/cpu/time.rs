//! Sums and counts over padded samples.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::compute::condition::Levels;
use crate::compute::simd::{count, counting_from, fill, load, sums};
use crate::features::summary::{Envelope, INNER_EDGES, Moments, NEIGHBOURHOOD};

#[inline(always)]
pub fn step<S: Simd>(simd: S, x: &[f32], at: usize) -> S::f32s {
    load(simd, x, at + 1) - load(simd, x, at)
}

#[simd]
pub fn moments<S: Simd>(simd: S, y: &[f32], n: usize) -> Moments {
    let middle = (n - 1) as f32 / 2.0;
    let [square, cube, fourth, absolute, trend, energy_trend] = sums(
        simd,
        n,
        #[inline(always)]
        |i| {
            let (y, t) = (load(simd, y, i), counting_from(simd, i) - middle);
            let square = y * y;
            [square, square * y, square * square, y.abs(), t * y, t * square]
        },
    );
    Moments { square, cube, fourth, absolute, trend: trend / n as f64, energy_trend: energy_trend / n as f64 }
}

#[simd]
pub fn absolute_steps<S: Simd>(simd: S, x: &[f32], n: usize) -> f64 {
    sums(
        simd,
        n - 1,
        #[inline(always)]
        |i| [step(simd, x, i).abs()],
    )[0]
}

/// The excess length of the curve, and the area under it.
#[simd]
pub fn path<S: Simd>(simd: S, x: &[f32], n: usize, levels: &Levels) -> [f64; 2] {
    let Levels { unit_step: width, zero, .. } = *levels;
    let [excess, correction, area] = sums(
        simd,
        n - 1,
        #[inline(always)]
        |i| {
            let (here, next) = (load(simd, x, i), load(simd, x, i + 1));
            let rise = (next - here).abs();
            // The hypotenuse is the longer side plus a correction, which one sum would round away.
            let (longer, shorter) = (rise.max(width), rise.min(width));
            let correction = shorter * shorter / (rise.mul_add(rise, width * width).sqrt() + longer);
            [longer - width, correction, (here + next - 2.0 * zero).abs()]
        },
    );
    [excess + correction, area]
}

/// Of zero, and of the mean.
#[simd]
pub fn crossings<S: Simd>(simd: S, x: &[f32], n: usize, levels: &Levels) -> [f64; 2] {
    let Levels { zero, above_mean, .. } = *levels;
    sums(
        simd,
        n - 1,
        #[inline(always)]
        |i| {
            let (here, next) = (load(simd, x, i), load(simd, x, i + 1));
            let sign_changes = (here.simd_gt(zero) ^ next.simd_gt(zero)) | (here.simd_lt(zero) ^ next.simd_lt(zero));
            [count(simd, sign_changes), count(simd, here.simd_ge(above_mean) ^ next.simd_ge(above_mean))]
        },
    )
}

/// Maxima and minima.
#[simd]
pub fn turns<S: Simd>(simd: S, x: &[f32], n: usize) -> [f64; 2] {
    sums(
        simd,
        n - 2,
        #[inline(always)]
        |i| {
            let (before, here, after) = (load(simd, x, i), load(simd, x, i + 1), load(simd, x, i + 2));
            [count(simd, here.simd_gt(before.max(after))), count(simd, here.simd_lt(before.min(after)))]
        },
    )
}

#[simd]
pub fn peaks<S: Simd>(simd: S, x: &[f32], n: usize, tops: &mut [f32]) -> f64 {
    const HALF: usize = NEIGHBOURHOOD / 2;
    fill::<S>(
        tops,
        n,
        #[inline(always)]
        |i| {
            let x = &x[i..i + HALF + S::f32s::LEN];
            let mut top = load(simd, x, 0);
            for shift in 1..HALF {
                top = top.max(load(simd, x, shift));
            }
            top
        },
    );
    sums(
        simd,
        n - 2 * NEIGHBOURHOOD,
        #[inline(always)]
        |i| {
            let tops = &tops[i..i + 2 * NEIGHBOURHOOD + S::f32s::LEN];
            let before = load(simd, tops, 0).max(load(simd, tops, HALF));
            let after = load(simd, tops, NEIGHBOURHOOD + 1).max(load(simd, tops, NEIGHBOURHOOD + 1 + HALF));
            [count(simd, load(simd, x, i + NEIGHBOURHOOD).simd_gt(before.max(after)))]
        },
    )[0]
}

#[simd]
pub fn at_least<S: Simd>(simd: S, x: &[f32], n: usize, edges: &[f32; INNER_EDGES]) -> [f64; INNER_EDGES] {
    sums(
        simd,
        n,
        #[inline(always)]
        |i| {
            let x = load(simd, x, i);
            let mut counts = [x; INNER_EDGES];
            for (slot, &edge) in counts.iter_mut().zip(edges) {
                *slot = count(simd, x.simd_ge(edge));
            }
            counts
        },
    )
}

#[simd]
pub fn envelope<S: Simd>(simd: S, magnitudes: &[f32], len: usize) -> Envelope {
    let mean = sums(
        simd,
        len,
        #[inline(always)]
        |i| [load(simd, magnitudes, i)],
    )[0] / len as f64;
    let [squares] = sums(
        simd,
        len,
        #[inline(always)]
        |i| {
            let deviation = load(simd, magnitudes, i) - mean as f32;
            [deviation * deviation]
        },
    );
    Envelope { mean, variance: squares / len as f64 }
}
