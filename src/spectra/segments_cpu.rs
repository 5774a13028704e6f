//! The spectra of segments on the CPU. Two at a time pass through all steps while they are in the nearest cache.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;

use super::mel::MelFilter;
use super::segments::{IN_A_SUM, Segments, hop};
use crate::compute::condition::condition;
use crate::compute::fft::Planners;
use crate::compute::kernel::{CpuKernel, Thread};
use crate::compute::simd::{WIDEST, aligned, lane_numbers, load, only, room, store};
use crate::compute::{Quality, Window};
use crate::io::rows::ListColumn;

pub struct CpuSegments {
    plan: Arc<Segments>,
    level: Level,
    fft: Arc<dyn rustfft::Fft<f32>>,
    /// These two are padded to whole vectors.
    taper: Vec<f32>,
    sides: Vec<f32>,
    groups: Vec<MelGroup>,
}

/// Neighbouring filters, one to a lane.
struct MelGroup {
    bins: Range<usize>,
    weights: Vec<[f32; WIDEST]>,
}

#[derive(Default)]
struct Memory {
    samples: Vec<f32>,
    /// Sums of powers, or mel energies.
    reduced: Vec<f32>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    input: Vec<Complex32>,
    points: Vec<Complex32>,
    scratch: Vec<Complex32>,
    powers: [Vec<f32>; 2],
}

impl MelGroup {
    fn new(filters: &[MelFilter]) -> Self {
        let bins = filters[0].bins.start..filters[filters.len() - 1].bins.end;
        let mut weights = vec![[0.0; WIDEST]; bins.len()];
        for (lane, filter) in filters.iter().enumerate() {
            filter.bins.clone().zip(&filter.weights).for_each(|(bin, &own)| weights[bin - bins.start][lane] = own);
        }
        Self { bins, weights }
    }
}

impl CpuSegments {
    pub fn new(plan: Arc<Segments>, level: Level, planners: &Planners) -> Self {
        let [taper, sides] = [&plan.taper, &plan.sides].map(|values| [values, &[0.0; WIDEST][..]].concat());
        let groups = plan.cepstrum.iter().flat_map(|own| own.filters.chunks(WIDEST)).map(MelGroup::new).collect();
        Self { fft: planners.in_order(plan.length), plan, level, taper, sides, groups }
    }

    /// Fills each piece of `out` from its run of segments.
    fn in_runs(&self, samples: &[f32], gain: f32, out: &mut [f32], width: usize, buffers: Option<&mut Buffers>) {
        let run = |buffers: &mut Buffers, (number, out): (usize, &mut [f32])| {
            let segments = number * IN_A_SUM..self.plan.count.min((number + 1) * IN_A_SUM);
            dispatch!(self.level, simd => transform(simd, self, samples, segments, gain, buffers, out));
        };
        match buffers {
            Some(buffers) => out.chunks_mut(width).enumerate().for_each(|piece| run(buffers, piece)),
            None => out.par_chunks_mut(width).enumerate().for_each_init(Buffers::default, run),
        }
    }
}

impl CpuKernel for CpuSegments {
    fn run(&self, channels: &[Window], row: &mut [f64], quality: &mut [Quality], thread: &mut Thread) {
        let (plan, Memory { samples, reduced, buffers }) = (&*self.plan, thread.scratch.get());
        let samples = aligned(samples, plan.samples);
        let conditioned = condition(self.level, channels[0], false, samples);
        quality[0] = conditioned.quality;
        thread.stopwatch.lap("condition");
        let (bins, buffers) = (plan.bins.len(), (!thread.shared || plan.count <= IN_A_SUM).then_some(buffers));
        if conditioned.quality.missing_samples > 0 {
            ListColumn::set_null(row);
        } else if let Some(cepstrum) = &plan.cepstrum {
            let energies = &mut room(reduced, plan.count * cepstrum.stride())[..plan.count * cepstrum.stride()];
            self.in_runs(samples, 1.0, energies, IN_A_SUM * cepstrum.stride(), buffers);
            thread.stopwatch.lap("segments");
            plan.finish_cepstra(cepstrum, &conditioned, energies, row);
            return thread.stopwatch.lap("finish");
        } else if plan.is_averaged {
            let (runs, mut sums) = (plan.count.div_ceil(IN_A_SUM), vec![0.0; bins]);
            let parts = &mut room(reduced, runs * bins)[..runs * bins];
            self.in_runs(samples, 1.0, parts, bins, buffers);
            for part in parts.chunks(bins) {
                sums.iter_mut().zip(part).for_each(|(sum, &power)| *sum += f64::from(power));
            }
            plan.finish_powers(&conditioned, &sums, row);
        } else {
            let (gain, out) = (plan.gain(&conditioned) as f32, ListColumn::begin(row, plan.values()));
            self.in_runs(samples, gain, out, IN_A_SUM * bins, buffers);
        }
        thread.stopwatch.lap("segments");
    }
}

/// Writes the `segments`' sum of powers, their mel energies, or their powers times the square of `gain`.
#[simd]
fn transform<S: Simd>(
    simd: S,
    own: &CpuSegments,
    samples: &[f32],
    segments: Range<usize>,
    gain: f32,
    buffers: &mut Buffers,
    out: &mut [f32],
) {
    let (plan, Buffers { input, points, scratch, powers: [first, second] }) = (&*own.plan, buffers);
    let (n, bins) = (plan.length, plan.bins.len());
    // The points have room before them, for the last vector of mirror images.
    let (input, points) = (aligned(input, n), aligned(points, WIDEST + n));
    let scratch = aligned(scratch, own.fft.get_outofplace_scratch_len());
    let (first, second) = (aligned(first, if plan.is_averaged { 2 * n } else { bins }), aligned(second, bins));
    first.fill(0.0);
    for segment in segments.clone().step_by(2) {
        let (earlier, is_pair) = (&samples[segment * hop(n)..], segment + 1 < segments.end);
        taper(simd, earlier, is_pair.then(|| &earlier[hop(n)..]), &own.taper, n, cast_slice_mut(input));
        own.fft.process_outofplace_with_scratch(&mut input[..n], &mut points[WIDEST..][..n], scratch);
        if plan.is_averaged {
            let parts: &[f32] = cast_slice(&points[WIDEST..][..n]);
            first.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part * part);
            continue;
        }
        points[WIDEST + n] = points[WIDEST];
        separate(simd, own, cast_slice(points), gain, first, second);
        let width = plan.cepstrum.as_ref().map_or(bins, |cepstrum| cepstrum.stride());
        let (earlier, later) = out[(segment - segments.start) * width..].split_at_mut(width);
        if plan.cepstrum.is_some() {
            mel_energies(simd, &own.groups, [first, second], earlier, later);
        } else {
            earlier.copy_from_slice(&first[..bins]);
            later.get_mut(..bins).into_iter().for_each(|later| later.copy_from_slice(&second[..bins]));
        }
    }
    if plan.is_averaged {
        // Two segments' powers add up to the mean of their complex signal's at the bin and at its mirror image.
        let power = |bin: usize| first[2 * bin] + first[2 * bin + 1];
        for ((out, bin), side) in out.iter_mut().zip(plan.bins.clone()).zip(&own.sides) {
            *out = 0.5 * side * (power(bin) + power(if bin == 0 { 0 } else { n - bin }));
        }
    }
}

#[inline(always)]
fn mean<S: Simd>(simd: S, samples: &[f32], n: usize) -> f32 {
    let (lanes, mut sums) = (S::f32s::LEN, [S::f32s::splat(simd, 0.0); 4]);
    let whole = n - n % (4 * lanes);
    for step in samples[..whole].chunks_exact(4 * lanes) {
        for (vector, sum) in sums.iter_mut().enumerate() {
            *sum += load(simd, step, vector * lanes);
        }
    }
    for at in (whole..n).step_by(lanes) {
        sums[0] += only(simd, lane_numbers(simd).simd_lt((n - at) as f32), load(simd, samples, at));
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum() / n as f32
}

/// The `earlier` segment becomes the real parts, and the `later` the imaginary ones.
#[inline(always)]
fn taper<S: Simd>(simd: S, earlier: &[f32], later: Option<&[f32]>, weights: &[f32], n: usize, out: &mut [f32]) {
    let (lanes, (later, share)) = (S::f32s::LEN, later.map_or((earlier, 0.0), |later| (later, 1.0)));
    let (means, end) = ([mean(simd, earlier, n), mean(simd, later, n)], n.next_multiple_of(lanes));
    let inputs = earlier[..end].chunks_exact(lanes).zip(later[..end].chunks_exact(lanes));
    for (((earlier, later), weights), out) in
        inputs.zip(weights.chunks_exact(lanes)).zip(out.chunks_exact_mut(2 * lanes))
    {
        let weights = load(simd, weights, 0);
        let real = (load(simd, earlier, 0) - means[0]) * weights;
        let (low, high) = real.interleave((load(simd, later, 0) - means[1]) * (weights * share));
        store::<S>(low, out, 0);
        store::<S>(high, out, lanes);
    }
}

/// The powers of the real and of the imaginary signal.
#[inline(always)]
fn separate<S: Simd>(simd: S, own: &CpuSegments, points: &[f32], gain: f32, first: &mut [f32], second: &mut [f32]) {
    let (lanes, Segments { length, bins, .. }) = (S::f32s::LEN, &*own.plan);
    let end = bins.len().next_multiple_of(lanes);
    let direct = points[2 * (WIDEST + bins.start)..][..2 * end].chunks_exact(2 * lanes);
    let mirrored = points[..2 * (WIDEST + length + 1 - bins.start)].rchunks_exact(2 * lanes);
    let outputs = first.chunks_exact_mut(lanes).zip(second.chunks_exact_mut(lanes)).zip(own.sides.chunks_exact(lanes));
    for ((direct, mirrored), ((first, second), sides)) in direct.zip(mirrored).zip(outputs) {
        let (a, b) = load(simd, direct, 0).deinterleave(load(simd, direct, lanes));
        let (c, d) = load(simd, mirrored, 0).deinterleave(load(simd, mirrored, lanes));
        let (c, d, factors) = (c.reverse(), d.reverse(), load(simd, sides, 0) * (0.25 * gain));
        ((a + c).mul_add(a + c, (b - d) * (b - d)) * factors * gain).store_slice(first);
        ((a - c).mul_add(a - c, (b + d) * (b + d)) * factors * gain).store_slice(second);
    }
}

/// `later` is empty if there is only one segment.
#[inline(always)]
fn mel_energies<S: Simd>(simd: S, groups: &[MelGroup], powers: [&[f32]; 2], earlier: &mut [f32], later: &mut [f32]) {
    for (MelGroup { bins, weights }, at) in groups.iter().zip((0..).step_by(WIDEST)) {
        let mut sums = [f32x16::splat(simd, 0.0); 2];
        for ((weights, &first), &second) in weights.iter().zip(&powers[0][bins.clone()]).zip(&powers[1][bins.clone()]) {
            let weights = f32x16::load_array_ref(simd, weights);
            sums = [weights.mul_add(first, sums[0]), weights.mul_add(second, sums[1])];
        }
        sums[0].store_slice(&mut earlier[at..at + WIDEST]);
        if let Some(later) = later.get_mut(at..at + WIDEST) {
            sums[1].store_slice(later);
        }
    }
}
