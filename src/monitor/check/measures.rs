//! What is measured in one window of one channel, for the rules and for the pictures.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;

use super::spectrum::{self, Spectrum, Welch};
use super::spikes;
use crate::compute::condition::condition;
use crate::compute::kernel::{CpuKernel, Thread};
use crate::compute::simd::{self, load, room, sums};
use crate::compute::{Quality, Window};

/// Pieces of a window whose extremes are kept for its trace.
pub const TRACE_POINTS: usize = 128;
/// Pieces whose means give its trend.
const TREND_PIECES: usize = 8;
/// Shorter runs of equal samples are not looked for.
pub const LEAST_RUN: usize = 16;

/// In the channel's unit. All are zero for a window with missing samples.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Measures {
    pub mean: f64,
    /// The standard deviation.
    pub level: f64,
    /// The change over the window at its median slope, which a step leaves alone.
    pub trend: f64,
    /// The size of that at a slope that nearly all of the window has, which passing loads leave alone too.
    pub steady_trend: f64,
    /// The least change from one sample to the next: one count of the converter, if it is coarse.
    pub resolution: f64,
    pub noise: spectrum::Noise,
    /// Of equal samples, if it reaches [`LEAST_RUN`].
    pub longest_run: u32,
    /// Samples that equal the one before.
    pub repeats: u32,
    pub spikes: u32,
    pub samples: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Picture {
    /// The least and the greatest sample.
    pub range: [f64; 2],
    /// The same of each piece, from 0 to 255 within that range.
    pub trace: [[u8; 2]; TRACE_POINTS],
    pub spectrum: Spectrum,
}

/// A row of the kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Measured {
    pub measures: Measures,
    pub picture: Picture,
}

impl Picture {
    pub fn extremes(&self, point: usize) -> [f64; 2] {
        let [low, high] = self.range;
        self.trace[point].map(|code| low + (high - low) * f64::from(code) / 255.0)
    }
}

pub struct Meter {
    pub level: Level,
    pub welch: Welch,
}

#[derive(Default)]
struct Scratch {
    values: Vec<f32>,
    blocks: Vec<[f32; 2]>,
    spectrum: spectrum::Scratch,
}

impl CpuKernel for Meter {
    fn run(&self, channels: &[Window], values: &mut [f64], quality: &mut [Quality], thread: &mut Thread) {
        let (scratch, samples): (&mut Scratch, _) = (thread.scratch.get(), channels[0].len());
        let (padded, row) = (room(&mut scratch.values, samples), &mut bytemuck::cast_slice_mut(values)[0]);
        let found = condition(self.level, channels[0], false, padded);
        (quality[0], *row) = (found.quality, Measured::zeroed());
        let Measured { measures, picture } = row;
        (measures.mean, measures.samples, picture.range) = (found.mean, samples as u32, [found.min, found.max]);
        if found.quality.missing_samples > 0 || found.quality.constant {
            return;
        }
        let (unit, own) = (found.scale.recip(), &padded[..samples]);
        let extremes = [found.min, found.max].map(|extreme| found.moved(extreme) as f32);
        dispatch!(self.level, simd => {
            let (variance, repeats, resolution) = changes(simd, padded, samples, found.levels.centre);
            (measures.level, measures.resolution) = (variance.sqrt() * unit, f64::from(resolution) * unit);
            [measures.trend, measures.steady_trend] = trends(simd, padded, samples).map(|trend| trend * unit);
            measures.repeats = repeats as u32;
            measures.longest_run = if repeats + 1 >= LEAST_RUN { longest_run(own) as u32 } else { 0 };
            measures.spikes = spikes::count(simd, own, resolution, &mut scratch.blocks);
            measures.noise = self.welch.measure(simd, (padded, unit), &mut picture.spectrum, &mut scratch.spectrum);
            trace(simd, own, extremes, &mut picture.trace);
        });
    }
}

/// The variance about `centre`, the samples that equal the one before, and the least change that is not zero.
#[simd]
fn changes<S: Simd>(simd: S, padded: &[f32], samples: usize, centre: f32) -> (f64, usize, f32) {
    let [squares] = sums(
        simd,
        samples,
        #[inline(always)]
        |at| {
            let deviation = load(simd, padded, at) - centre;
            [deviation * deviation]
        },
    );
    let (mut repeats, mut least) = (0_u32, u32::MAX);
    for (&before, &after) in padded[..samples - 1].iter().zip(&padded[1..samples]) {
        repeats += u32::from(before == after);
        // Sizes order like their bits, and zero wraps around to the end.
        least = least.min((after - before).abs().to_bits().wrapping_sub(1));
    }
    (squares / samples as f64, repeats as usize, f32::from_bits(least.wrapping_add(1)))
}

#[simd]
fn trends<S: Simd>(simd: S, padded: &[f32], samples: usize) -> [f64; 2] {
    let (length, mut means) = (samples / TREND_PIECES, [0.0; TREND_PIECES]);
    for (piece, mean) in means.iter_mut().enumerate() {
        *mean = sums(
            simd,
            length,
            #[inline(always)]
            |at| [load(simd, padded, piece * length + at)],
        )[0] / length as f64;
    }
    let mut slopes: [_; TREND_PIECES - 1] = std::array::from_fn(|piece| means[piece + 1] - means[piece]);
    slopes.sort_unstable_by(f64::total_cmp);
    let steady = slopes[1].max(-slopes[slopes.len() - 2]).max(0.0);
    [slopes[slopes.len() / 2], steady].map(|slope| slope * TREND_PIECES as f64)
}

/// A run that counts holds two neighbours of a coarse grid, so only those are compared.
fn longest_run(values: &[f32]) -> usize {
    const GRID: usize = LEAST_RUN / 2;
    let (mut longest, mut at) = (0, 0);
    while at + GRID < values.len() {
        let is_same = |value: &&f32| **value == values[at];
        let after = if values[at + GRID] == values[at] { values[at..].iter().take_while(is_same).count() } else { 0 };
        if after > GRID {
            longest = longest.max(after + values[..at].iter().rev().take_while(is_same).count());
        }
        at = (at + after.max(1)).next_multiple_of(GRID);
    }
    if longest >= LEAST_RUN { longest } else { 0 }
}

#[simd]
fn trace<S: Simd>(simd: S, values: &[f32], [low, high]: [f32; 2], out: &mut [[u8; 2]; TRACE_POINTS]) {
    let (lanes, scale) = (S::f32s::LEN, 255.0 / (high - low));
    for (point, out) in out.iter_mut().enumerate() {
        let from = point * values.len() / TRACE_POINTS;
        let piece = &values[from..((point + 1) * values.len() / TRACE_POINTS).max(from + 1)];
        let extremes = if piece.len() < lanes {
            piece.iter().fold([high, low], |[least, most], &value| [least.min(value), most.max(value)])
        } else {
            let last = simd::load(simd, piece, piece.len() - lanes);
            let (mut least, mut most) = (last, last);
            for vector in piece.chunks_exact(lanes) {
                let vector = S::f32s::from_slice(simd, vector);
                (least, most) = (least.min(vector), most.max(vector));
            }
            [least.reduce_min(), most.reduce_max()]
        };
        *out = [((extremes[0] - low) * scale + 0.5) as u8, ((extremes[1] - low) * scale + 0.5) as u8];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]

        #[test]
        fn the_longest_run_is_that_of_a_plain_count(runs in prop::collection::vec((0..3_u8, 1..24_usize), 1..12)) {
            let values = Vec::from_iter(runs.iter().flat_map(|&(value, length)| vec![f32::from(value); length]));
            let plain = values.chunk_by(f32::eq).map(<[_]>::len).filter(|&length| length >= LEAST_RUN).max();
            prop_assert_eq!(longest_run(&values), plain.unwrap_or(0));
        }
    }
}
