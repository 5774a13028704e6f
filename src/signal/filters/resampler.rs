//! Lowers the rate by any ratio, with a Kaiser-tapered sinc that is centred on each output.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{Operation, ROUNDING, Work};
use crate::compute::backend::KernelCache;
use crate::compute::condition::Conditioned;
use crate::compute::simd::{WIDEST, load};
use crate::signal::interpolation::tapered_sinc;

pub const MOST_RATIO: f64 = 100_000.0;
/// In outputs. With this taper, the gain falls from 1 at 0.4 of the new rate to under -83 dB from 0.6 of it on.
const REACH: f64 = 14.0;
const KAISER_BETA: f64 = 8.5;
/// The taps are kept for so many places between two outputs, and blended in between.
const PHASES: f64 = 512.0;
/// Up to so many taps are kept if every output then has its own, as when the ratio is a simple fraction.
const MOST_EXACT_TAPS: usize = 1 << 17;
/// A tile has about so many inputs, and at least so many outputs.
const TILE: [usize; 2] = [1 << 15, 128];
/// Outputs that are computed together.
const AT_ONCE: usize = 4;

pub struct Resampler {
    ratio: f64,
    /// In inputs.
    reach: usize,
    /// The places from one input to the next, and the taps of each, padded to whole vectors.
    phases: usize,
    width: usize,
    /// With a last row for the next input.
    taps: Vec<f32>,
}

impl Resampler {
    pub fn shared(ratio: f64) -> Arc<Self> {
        static LATEST: LazyLock<KernelCache<f64, Resampler>> = LazyLock::new(KernelCache::default);
        LATEST.get(ratio, |_| Ok(Self::new(ratio))).expect("it cannot fail")
    }

    fn new(ratio: f64) -> Self {
        let reach = (REACH * ratio).ceil() as usize;
        let width = (2 * reach).next_multiple_of(WIDEST);
        let is_exact = |&phases: &usize| {
            let step = ratio * phases as f64;
            (step - step.round()).abs() < 1e-14 * step
        };
        let phases = (1..=MOST_EXACT_TAPS / width).find(is_exact).unwrap_or((PHASES / ratio).ceil() as usize);
        let row = |phase: usize| {
            let distance = |tap: usize| (tap + 1) as f64 - reach as f64 - phase as f64 / phases as f64;
            let taps = Vec::from_iter((0..width).map(|tap| tapered_sinc(distance(tap) / ratio, REACH, KAISER_BETA)));
            let sum: f64 = taps.iter().sum();
            taps.into_iter().map(move |tap| (tap / sum) as f32)
        };
        Self { ratio, reach, phases, width, taps: (0..=phases).flat_map(row).collect() }
    }

    /// The input at or before an output, the row of taps, and the share of the next row.
    #[inline(always)]
    fn place(&self, output: u64) -> (i64, usize, f32) {
        let position = output as i64 as f64 * self.ratio;
        let before = (position + ROUNDING) as i64;
        let phase = (position - before as f64).max(0.0) * self.phases as f64;
        let row = ((phase + ROUNDING) as i32 as usize).min(self.phases - 1);
        (before, row, (phase - row as i32 as f64) as f32)
    }
}

impl Operation for Resampler {
    fn ratio(&self) -> f64 {
        self.ratio
    }

    fn tile(&self) -> u64 {
        ((TILE[0] as f64 / self.ratio) as usize).max(TILE[1]) as u64
    }

    fn inputs(&self, outputs: &Range<u64>) -> Range<i64> {
        let [first, last] = [outputs.start, outputs.end - 1].map(|output| self.place(output).0 + 1 - self.reach as i64);
        first..last + self.width as i64
    }

    fn apply(&self, outputs: &Range<u64>, samples: &[f32], conditioned: &Conditioned, _: &mut Work, out: &mut [f64]) {
        dispatch!(Level::new(), simd => resample(simd, self, outputs, samples, conditioned, out));
    }
}

#[simd]
fn resample<S: Simd>(
    simd: S,
    plan: &Resampler,
    outputs: &Range<u64>,
    samples: &[f32],
    conditioned: &Conditioned,
    out: &mut [f64],
) {
    let (origin, width, factor) = (plan.place(outputs.start).0, plan.width, 1.0 / conditioned.scale);
    for (out, first) in out.chunks_mut(AT_ONCE).zip(outputs.clone().step_by(AT_ONCE)) {
        let (mut inputs, mut rows, mut shares) = ([samples; AT_ONCE], [0; AT_ONCE], [0.0; AT_ONCE]);
        for at in 0..AT_ONCE {
            let before;
            (before, rows[at], shares[at]) = plan.place((first + at as u64).min(outputs.end - 1));
            inputs[at] = &samples[(before - origin) as usize..];
        }
        let mut sums = products(simd, inputs, &plan.taps, rows, width);
        if shares.iter().any(|&share| share > ROUNDING as f32) {
            let next = products(simd, inputs, &plan.taps[width..], rows, width);
            for at in 0..AT_ONCE {
                sums[at] += shares[at] * (next[at] - sums[at]);
            }
        }
        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = f64::from(sum) * factor + conditioned.offset);
    }
}

#[inline(always)]
fn products<S: Simd>(
    simd: S,
    inputs: [&[f32]; AT_ONCE],
    taps: &[f32],
    rows: [usize; AT_ONCE],
    width: usize,
) -> [f32; AT_ONCE] {
    let (lanes, mut sums) = (S::f32s::LEN, [S::f32s::splat(simd, 0.0); AT_ONCE]);
    let pairs =
        |at: usize| inputs[at][..width].chunks_exact(lanes).zip(taps[rows[at] * width..][..width].chunks_exact(lanes));
    for ((a, b), (c, d)) in pairs(0).zip(pairs(1)).zip(pairs(2).zip(pairs(3))) {
        for (sum, (samples, taps)) in sums.iter_mut().zip([a, b, c, d]) {
            *sum = load(simd, samples, 0).mul_add(load(simd, taps, 0), *sum);
        }
    }
    [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum(), sums[3].reduce_sum()]
}
