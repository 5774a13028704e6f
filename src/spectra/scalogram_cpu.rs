//! Scalograms on the CPU: a block and a wavelet at a time, in the nearest cache.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;
use realfft::RealToComplex;

use super::scalogram::{MARGIN, Octave, Scalogram, TAPS, Wavelet};
use crate::compute::condition::{Levels, condition};
use crate::compute::fft::Planners;
use crate::compute::kernel::{CpuKernel, Thread};
use crate::compute::simd::{WIDEST, aligned, lane_numbers, load, only, room, store, sums};
use crate::compute::{Quality, Window};

/// Wavelets that a thread takes, where threads share a window.
const SHARED_WAVELETS: usize = 4;
/// Longer frames are added in f64.
const LONGEST_SHORT_SUM: usize = 1024;
/// The taps before the point that a sample follows.
const LEAD: usize = TAPS / 2 - 1;

pub struct CpuScalogram {
    plan: Arc<Scalogram>,
    level: Level,
    /// For each octave.
    ffts: Vec<Ffts>,
}

struct Ffts {
    block: Arc<dyn RealToComplex<f32>>,
    envelope: Arc<dyn rustfft::Fft<f32>>,
}

#[derive(Default)]
struct Memory {
    samples: Vec<f32>,
    sums: Vec<f64>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    /// A block's samples, and later its magnitudes.
    block: Vec<f32>,
    spectrum: Vec<Complex32>,
    band: Vec<Complex32>,
    envelope: Vec<Complex32>,
    scratch: Vec<Complex32>,
    parts: [Vec<f32>; 2],
}

/// Some wavelets of an octave, and their sums by frame.
struct Task<'a> {
    octave: &'a Octave,
    ffts: &'a Ffts,
    wavelets: &'a [Wavelet],
    sums: &'a mut [f64],
}

impl CpuScalogram {
    pub fn new(plan: Arc<Scalogram>, level: Level, planners: &Planners) -> Self {
        let ffts = |own: &Octave| Ffts { block: planners.real(own.length()), envelope: planners.in_order(own.points) };
        Self { ffts: plan.octaves.iter().map(ffts).collect(), plan, level }
    }
}

impl CpuKernel for CpuScalogram {
    fn run(&self, channels: &[Window], row: &mut [f64], quality: &mut [Quality], thread: &mut Thread) {
        let (plan, Memory { samples, sums, buffers }) = (&*self.plan, thread.scratch.get());
        let samples = &mut room(samples, plan.samples)[..plan.samples];
        let conditioned = condition(self.level, channels[0], false, samples);
        let Levels { centre, residual, .. } = conditioned.levels;
        samples.iter_mut().for_each(|sample| *sample = *sample - centre - residual);
        quality[0] = conditioned.quality;
        thread.stopwatch.lap("condition");

        sums.clear();
        sums.resize(plan.scales * plan.frames(), 0.0);
        let (mut tasks, mut rest) = (Vec::new(), &mut sums[..]);
        for (octave, ffts) in plan.octaves.iter().zip(&self.ffts).filter(|_| quality[0].missing_samples == 0) {
            for wavelets in octave.wavelets.chunks(if thread.shared { SHARED_WAVELETS } else { plan.scales }) {
                let sums = rest.split_off_mut(..wavelets.len() * plan.frames()).expect("each scale has its sums");
                tasks.push(Task { octave, ffts, wavelets, sums });
            }
        }
        let add = |buffers: &mut Buffers, task| dispatch!(self.level, simd => add(simd, plan, samples, task, buffers));
        if thread.shared {
            tasks.into_par_iter().for_each_init(Buffers::default, add);
        } else {
            tasks.into_iter().for_each(|task| add(buffers, task));
        }
        thread.stopwatch.lap("wavelets");
        plan.finish_sums(&conditioned, sums, row);
        thread.stopwatch.lap("finish");
    }
}

#[simd]
fn add<S: Simd>(simd: S, plan: &Scalogram, samples: &[f32], task: Task, buffers: &mut Buffers) {
    let Task { octave, ffts, wavelets, sums } = task;
    let Buffers { block, spectrum, band, envelope, scratch, parts: [real, imaginary] } = buffers;
    let (length, points, step) = (octave.length(), octave.points, octave.step);
    let (block, spectrum) = (aligned(block, length), aligned(spectrum, points.max(length / 2 + 1)));
    let (band, envelope) = (&mut aligned(band, points)[..points], aligned(envelope, points));
    let scratch = aligned(scratch, ffts.block.get_scratch_len().max(ffts.envelope.get_outofplace_scratch_len()));
    let (real, imaginary) = (aligned(real, points), aligned(imaginary, points));
    let mut pieces = Vec::<Range<usize>>::new();
    for first in (0..plan.samples).step_by(octave.hop()) {
        let (lead, end) = (MARGIN * step, plan.samples.min(first + octave.hop()));
        let (before, own) =
            (lead.saturating_sub(first), first.saturating_sub(lead)..plan.samples.min(first + length - lead));
        block[..before].fill(0.0);
        block[before..][..own.len()].copy_from_slice(&samples[own.clone()]);
        block[before + own.len()..].fill(0.0);
        (ffts.block.process_with_scratch(&mut block[..length], &mut spectrum[..=length / 2], scratch))
            .expect("the buffers have the transform's sizes");
        for bin in length / 2 + 1..points {
            spectrum[bin] = spectrum[length - bin].conj();
        }

        let first_frame = plan.starts.partition_point(|&start| start as usize <= first) - 1;
        let frames = (first_frame..plan.frames()).map(|frame| plan.frame(frame)).take_while(|frame| frame.start < end);
        pieces.clear();
        pieces.extend(frames.map(|frame| frame.start.max(first) - first..frame.end.min(end) - first));
        for (Wavelet { centre, weights }, sums) in wavelets.iter().zip(sums.chunks_exact_mut(plan.frames())) {
            let ((below, above), (front, back)) = (weights.split_at(*centre), band.split_at_mut(points - centre));
            weigh(simd, &spectrum[*centre..], above, &mut front[..above.len()]);
            front[above.len()..].fill(Complex32::ZERO);
            weigh(simd, spectrum, below, back);
            ffts.envelope.process_outofplace_with_scratch(band, &mut envelope[..points], scratch);
            magnitudes(simd, octave, cast_slice(envelope), (end - first).div_ceil(step), [real, imaginary], block);
            for (sum, piece) in sums[first_frame..].iter_mut().zip(&pieces) {
                *sum += total(simd, &block[piece.start..], piece.len());
            }
        }
    }
}

/// The conjugates of the `bins`, times the `weights`.
#[inline(always)]
fn weigh<S: Simd>(simd: S, bins: &[Complex32], weights: &[Complex32], out: &mut [Complex32]) {
    let (lanes, signs) = (S::f32s::LEN, S::f32s::from_fn(simd, |lane| if lane % 2 == 0 { 1.0 } else { -1.0 }));
    let whole = out.len() - out.len() % (lanes / 2);
    let inputs = cast_slice(bins).chunks_exact(lanes).zip(cast_slice(weights).chunks_exact(lanes));
    for ((bins, weights), out) in inputs.zip(cast_slice_mut(out).chunks_exact_mut(lanes)) {
        let bins: S::u64s = S::f32s::from_slice(simd, bins).bitcast();
        let weights = S::f32s::from_slice(simd, weights);
        let pairs: S::u64s = weights.bitcast();
        let swapped: S::f32s = ((pairs << 32) | (pairs >> 32)).bitcast();
        let (real, imaginary) = (bins << 32, bins >> 32);
        let (real, imaginary): (S::f32s, S::f32s) =
            ((real | (real >> 32)).bitcast(), (imaginary | (imaginary << 32)).bitcast());
        real.mul_add(weights, imaginary * swapped * signs).store_slice(out);
    }
    for at in whole..out.len() {
        out[at] = bins[at].conj() * weights[at];
    }
}

/// Those of the samples that follow the first `count` points after the margin.
#[inline(always)]
fn magnitudes<S: Simd>(
    simd: S,
    octave: &Octave,
    envelope: &[f32],
    count: usize,
    [real, imaginary]: [&mut [f32]; 2],
    out: &mut [f32],
) {
    let lanes = S::f32s::LEN;
    if octave.step == 1 {
        let points = envelope[2 * MARGIN..][..2 * count.next_multiple_of(lanes)].chunks_exact(2 * lanes);
        for (points, out) in points.zip(out.chunks_exact_mut(lanes)) {
            let (x, y) = load(simd, points, 0).deinterleave(load(simd, points, lanes));
            x.mul_add(x, y * y).sqrt().store_slice(out);
        }
        return;
    }
    let points = envelope[2 * (MARGIN - LEAD)..][..2 * (count + TAPS).next_multiple_of(lanes)].chunks_exact(2 * lanes);
    for (points, (real, imaginary)) in points.zip(real.chunks_exact_mut(lanes).zip(imaginary.chunks_exact_mut(lanes))) {
        let (x, y) = load(simd, points, 0).deinterleave(load(simd, points, lanes));
        x.store_slice(real);
        y.store_slice(imaginary);
    }
    match octave.step {
        2 => along_points::<S, 2>(simd, &octave.taps, [real, imaginary], count, out),
        4 => along_points::<S, 4>(simd, &octave.taps, [real, imaginary], count, out),
        8 if lanes > 8 => along_points::<S, 8>(simd, &octave.taps, [real, imaginary], count, out),
        _ => between_points(simd, &octave.taps, [real, imaginary], count, out),
    }
}

/// For a step below the lanes: each lane follows a point of its own, and the results are shuffled into order.
#[inline(always)]
fn along_points<S: Simd, const STEP: usize>(simd: S, taps: &[f32], parts: [&[f32]; 2], count: usize, out: &mut [f32]) {
    let (lanes, taps, zero) = (S::f32s::LEN, &taps[..TAPS * STEP], S::f32s::splat(simd, 0.0));
    for (at, out) in (0..count).step_by(lanes).zip(out.chunks_exact_mut(STEP * lanes)) {
        let (real, imaginary) = (&parts[0][at..][..lanes + TAPS], &parts[1][at..][..lanes + TAPS]);
        let mut found = [zero; STEP];
        for place in 0..STEP {
            let (mut x, mut y) = (load(simd, real, LEAD), load(simd, imaginary, LEAD));
            if place > 0 {
                (x, y) = (zero, zero);
                for tap in 0..TAPS {
                    x = load(simd, real, tap).mul_add(taps[tap * STEP + place], x);
                    y = load(simd, imaginary, tap).mul_add(taps[tap * STEP + place], y);
                }
            }
            found[place] = x.mul_add(x, y * y).sqrt();
        }
        for _ in 0..STEP.ilog2() {
            let before = found;
            for pair in 0..STEP / 2 {
                (found[2 * pair], found[2 * pair + 1]) = before[pair].interleave(before[pair + STEP / 2]);
            }
        }
        for (vector, found) in found.into_iter().enumerate() {
            store::<S>(found, out, vector * lanes);
        }
    }
}

/// For a step of whole vectors: the lanes are neighbouring samples.
#[inline(always)]
fn between_points<S: Simd>(simd: S, taps: &[f32], parts: [&[f32]; 2], count: usize, out: &mut [f32]) {
    let (lanes, step, zero) = (S::f32s::LEN, taps.len() / TAPS, S::f32s::splat(simd, 0.0));
    for place in (0..step).step_by(lanes) {
        let mut weights = [zero; TAPS];
        for (tap, weights) in weights.iter_mut().enumerate() {
            *weights = load(simd, taps, tap * step + place);
        }
        let points = parts[0].windows(TAPS).zip(parts[1].windows(TAPS));
        for ((real, imaginary), out) in points.zip(out[place..][..count * step + WIDEST].chunks_mut(step)).take(count) {
            let (mut x, mut y) = (weights[0] * real[0], weights[0] * imaginary[0]);
            for tap in 1..TAPS {
                (x, y) = (weights[tap].mul_add(real[tap], x), weights[tap].mul_add(imaginary[tap], y));
            }
            store::<S>(x.mul_add(x, y * y).sqrt(), out, 0);
        }
    }
}

/// Of the first `count` values.
#[inline(always)]
fn total<S: Simd>(simd: S, values: &[f32], count: usize) -> f64 {
    if count > LONGEST_SHORT_SUM {
        return sums::<S, 1>(
            simd,
            count,
            #[inline(always)]
            |at| [load(simd, values, at)],
        )[0];
    }
    let whole = count - count % S::f32s::LEN;
    let mut sum = only(simd, lane_numbers(simd).simd_lt((count - whole) as i32 as f32), load(simd, values, whole));
    for vector in values[..whole].chunks_exact(S::f32s::LEN) {
        sum += load(simd, vector, 0);
    }
    sum.reduce_sum().into()
}
