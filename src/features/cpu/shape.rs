//! Sums and searches over a padded power spectrum.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::room;
use crate::compute::simd::{count, counting_from, fill, load, log2, sums};
use crate::features::summary::{AMPLITUDE_SHARES, POWER_SHARES, Ramps, STRONG_PEAK, Shape};

/// `lead` is amplitude before the first bin that counts towards the amplitude crossings.
#[simd]
pub fn describe<S: Simd>(simd: S, power: &[f32], bins: Range<usize>, lead: f32, scratch: &mut Vec<f32>) -> Shape {
    let (m, power) = (bins.len(), &power[bins.start..]);
    let mut shape = describe_power(simd, power, m);
    if shape.power == 0.0 {
        return Shape { strong_index: m as f64, ..shape };
    }
    let a = room(scratch, m);
    fill::<S>(
        a,
        m,
        #[inline(always)]
        |i| load(simd, power, i).sqrt(),
    );
    a[m..].fill(0.0);
    let a = &*a;

    let [sum, weighted, harmonic, neighbour_product] = sums(
        simd,
        m,
        #[inline(always)]
        |i| {
            let (here, next, index) = (load(simd, a, i), load(simd, a, i + 1), counting_from(simd, i));
            [here, here * index, next / (index + 1.0), here * next]
        },
    );
    let centre = (weighted / sum) as f32;
    let (per_bin, per_power) = (1.0 / m as f32, (1.0 / shape.power).min(1e38) as f32);
    let [m1, m2, m3, m4, information] = sums(
        simd,
        m,
        #[inline(always)]
        |i| {
            let offset = (counting_from(simd, i) - centre) * per_bin;
            let (first, square) = (load(simd, a, i) * offset, offset * offset);
            let share = load(simd, power, i) * per_power;
            [first, first * offset, first * square, first * offset * square, share * log2(simd, share)]
        },
    );
    [shape.turning_points] = sums(
        simd,
        m - 2,
        #[inline(always)]
        |i| [count(simd, is_peak(simd, a, i))],
    );

    let peak = shape.peak as f32;
    let peak_index = first(
        simd,
        m,
        #[inline(always)]
        |i| load(simd, a, i).simd_ge(peak),
    );
    let before_strong = first(
        simd,
        m - 2,
        #[inline(always)]
        |i| is_peak(simd, a, i) & load(simd, a, i + 1).simd_ge(STRONG_PEAK * peak),
    );
    let lead = f64::from(lead);
    Shape {
        sum,
        harmonic,
        neighbour_product,
        peak_index: peak_index.unwrap_or(0) as f64,
        strong_index: before_strong.map_or(m, |index| index + 1) as f64,
        centre: centre.into(),
        moments: [m1, m2, m3, m4],
        information,
        amplitude_crossings: crossings(simd, &a[..m], AMPLITUDE_SHARES.map(|share| share * (sum + lead) - lead)),
        head: [a[0].into(), a[1].into(), a[2].into()],
        last: a[m - 1].into(),
        ..shape
    }
}

/// Only `power`, `peak` and `power_crossings`.
#[simd]
pub fn describe_power<S: Simd>(simd: S, power: &[f32], m: usize) -> Shape {
    let [total] = sums(
        simd,
        m,
        #[inline(always)]
        |i| [load(simd, power, i)],
    );
    // Floats that are not negative order like their bits, and an integer maximum vectorises by itself.
    let highest = power[..m].iter().fold(0, |highest, power| power.to_bits().max(highest));
    Shape {
        power: total,
        peak: f32::from_bits(highest).sqrt().into(),
        power_crossings: crossings(simd, &power[..m], POWER_SHARES.map(|share| share * total)),
        ..Shape::zeroed()
    }
}

#[simd]
pub fn ramps<S: Simd>(simd: S, power: &[f32], runs: &[Range<usize>], out: &mut [Ramps]) {
    for (run, out) in runs.iter().zip(out) {
        let (power, span) = (&power[run.start..], run.len().max(2) - 1);
        let [falling, rising] = sums(
            simd,
            run.len(),
            #[inline(always)]
            |i| {
                let (power, index) = (load(simd, power, i), counting_from(simd, i));
                [power * (-index + span as f32), power * index]
            },
        );
        let per_bin = 1.0 / span as f64;
        *out = Ramps { falling: falling * per_bin, rising: rising * per_bin };
    }
}

/// Whether the bins from `at + 1` stand above both neighbours.
#[inline(always)]
fn is_peak<S: Simd>(simd: S, a: &[f32], at: usize) -> S::mask32s {
    load(simd, a, at + 1).simd_gt(load(simd, a, at).max(load(simd, a, at + 2)))
}

/// The first position under `len` at which `holds`.
#[inline(always)]
fn first<S: Simd>(_: S, len: usize, holds: impl Fn(usize) -> S::mask32s) -> Option<usize> {
    for at in (0..len).step_by(S::f32s::LEN) {
        let lanes = holds(at).to_bitmask();
        if lanes != 0 {
            return Some(at + lanes.trailing_zeros() as usize).filter(|&position| position < len);
        }
    }
    None
}

/// The first index at which the running sum reaches each of the rising `targets`.
#[inline(always)]
fn crossings<S: Simd, const K: usize>(simd: S, values: &[f32], targets: [f64; K]) -> [f64; K] {
    const STRIDE: usize = 32;
    let (mut at, mut sum) = (0, 0.0);
    let mut found = [0.0; K];
    for (found, target) in found.iter_mut().zip(targets) {
        while let Some(stride) = values.get(at..at + STRIDE).filter(|_| at + STRIDE < values.len()) {
            let mut lanes = load(simd, stride, 0);
            for offset in (S::f32s::LEN..STRIDE).step_by(S::f32s::LEN) {
                lanes += load(simd, stride, offset);
            }
            let ahead = sum + f64::from(lanes.reduce_sum());
            if ahead >= target {
                break;
            }
            (at, sum) = (at + STRIDE, ahead);
        }
        while at + 1 < values.len() && sum + f64::from(values[at]) < target {
            (at, sum) = (at + 1, sum + f64::from(values[at]));
        }
        *found = at as f64;
    }
    found
}
