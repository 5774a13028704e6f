//! Cross-spectra on the CPU: a few frames of all channels are transformed, and then multiplied while in the cache.

use bytemuck::cast_slice;
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;

use super::cross::{CrossSpectra, FRAMES_IN_A_SUM};
use crate::compute::Window;
use crate::compute::condition::{Conditioned, condition};
use crate::compute::fft::{Buffers, Planners, RealFft};
use crate::compute::kernel::Thread;
use crate::compute::simd::room;

const FRAMES_AT_ONCE: usize = 12;
/// Real and imaginary parts whose sums stay in registers.
const TILE: usize = 64;

type Tile = [f32; TILE];

pub struct CpuCrossSpectra {
    level: Level,
    fft: RealFft,
    taper: Vec<f32>,
    /// The two spectra of each product. From the number of channels on, they are the channels' times i.
    factors: Vec<[usize; 2]>,
}

#[derive(Default)]
struct Memory {
    samples: Vec<f32>,
    conditioned: Vec<Conditioned>,
    sums: Vec<f64>,
    frames: Frames,
}

#[derive(Default)]
struct Frames {
    tapered: Vec<f32>,
    bins: Vec<Complex32>,
    buffers: Buffers,
    /// By tile, spectrum and frame.
    spectra: Vec<Tile>,
    /// By product and tile.
    products: Vec<Tile>,
}

impl CpuCrossSpectra {
    pub fn new(plan: &CrossSpectra, level: Level, planners: &Planners) -> Self {
        let parts = |&[a, b]: &[usize; 2]| [[a, b]].into_iter().chain(plan.imaginary.then_some([a, plan.channels + b]));
        let factors = plan.pairs.iter().flat_map(parts).collect();
        Self { level, fft: RealFft::new(plan.segment, planners), taper: plan.taper(), factors }
    }

    /// How each channel was conditioned, and the sums.
    pub fn run<'a>(
        &self,
        plan: &CrossSpectra,
        channels: &[Window],
        thread: &'a mut Thread,
    ) -> (&'a [Conditioned], &'a [f64]) {
        let Memory { samples, conditioned, sums, frames } = thread.scratch.get();
        let samples = &mut room(samples, plan.channels * plan.samples)[..plan.channels * plan.samples];
        let convert = |(out, &window): (&mut [f32], &Window)| condition(self.level, window, false, out);
        conditioned.clear();
        if thread.shared {
            conditioned.par_extend(samples.par_chunks_mut(plan.samples).zip(channels).map(convert));
        } else {
            conditioned.extend(samples.chunks_mut(plan.samples).zip(channels).map(convert));
        }
        thread.stopwatch.lap("condition");

        let add = |frames: &mut Frames, first: usize, sums: &mut [f64]| dispatch!(self.level, simd => self.add_frames(simd, plan, (samples, conditioned), first, frames, sums));
        let firsts = Vec::from_iter((0..plan.frames()).step_by(FRAMES_IN_A_SUM));
        sums.clear();
        sums.resize(plan.values(), 0.0);
        if thread.shared && firsts.len() > 1 {
            let part = |frames: &mut Frames, &first: &usize| {
                let mut own = vec![0.0; plan.values()];
                add(frames, first, &mut own);
                own
            };
            // They are added in order, so that the threads change nothing.
            for own in firsts.par_iter().map_init(Frames::default, part).collect::<Vec<_>>() {
                sums.iter_mut().zip(own).for_each(|(sum, part)| *sum += part);
            }
        } else {
            firsts.into_iter().for_each(|first| add(frames, first, sums));
        }
        thread.stopwatch.lap("cross-spectra");
        (conditioned, sums)
    }

    /// Adds the frames of one f32 sum, from `first` on.
    fn add_frames<S: Simd>(
        &self,
        simd: S,
        plan: &CrossSpectra,
        (samples, conditioned): (&[f32], &[Conditioned]),
        first: usize,
        Frames { tapered, bins, buffers, spectra, products }: &mut Frames,
        sums: &mut [f64],
    ) {
        let (tiles, count) = ((2 * plan.bins.len()).div_ceil(TILE), plan.channels << usize::from(plan.imaginary));
        let (tapered, bins) = (&mut room(tapered, plan.segment)[..plan.segment], room(bins, plan.segment / 2 + 1));
        let bins = &mut bins[..plan.segment / 2 + 1];
        spectra.resize(tiles * count * FRAMES_AT_ONCE, [0.0; TILE]);
        products.clear();
        products.resize(self.factors.len() * tiles, [0.0; TILE]);
        let end = plan.frames().min(first + FRAMES_IN_A_SUM);
        for first in (first..end).step_by(FRAMES_AT_ONCE) {
            let frames = FRAMES_AT_ONCE.min(end - first);
            for (channel, (samples, own)) in samples.chunks(plan.samples).zip(conditioned).enumerate() {
                for frame in 0..frames {
                    let mean = [own.levels.centre, own.levels.residual];
                    taper(simd, &samples[(first + frame) * plan.segment / 2..], mean, &self.taper, tapered);
                    self.fft.transform(simd, tapered, 1.0, bins, buffers);
                    let wanted = &mut bins[plan.bins.clone()];
                    scatter(simd, cast_slice(wanted), &mut spectra[channel * FRAMES_AT_ONCE + frame..], count);
                    if plan.imaginary {
                        wanted.iter_mut().for_each(|bin| *bin *= Complex32::I);
                        let turned = &mut spectra[(plan.channels + channel) * FRAMES_AT_ONCE + frame..];
                        scatter(simd, cast_slice(wanted), turned, count);
                    }
                }
            }
            for (tile, spectra) in spectra.chunks(count * FRAMES_AT_ONCE).enumerate() {
                for (factors, products) in self.factors.iter().zip(products.chunks_mut(tiles)) {
                    let [a, b] = factors.map(|spectrum| &spectra[spectrum * FRAMES_AT_ONCE..][..frames]);
                    multiply(simd, a, b, &mut products[tile]);
                }
            }
        }
        for (sums, products) in sums.chunks_mut(plan.bands()).zip(products.chunks(tiles)) {
            let bands = products.as_flattened().chunks_exact(2 * plan.bins_in_a_band);
            sums.iter_mut().zip(bands).for_each(|(sum, band)| *sum += f64::from(band.iter().sum::<f32>()));
        }
    }
}

#[simd]
fn taper<S: Simd>(_: S, samples: &[f32], [centre, residual]: [f32; 2], weights: &[f32], out: &mut [f32]) {
    out.iter_mut().zip(samples).zip(weights).for_each(|((out, x), weight)| *out = (x - centre - residual) * weight);
}

/// What a last, partial tile keeps past the `parts` is multiplied, but never read.
#[simd]
fn scatter<S: Simd>(_: S, parts: &[f32], spectra: &mut [Tile], count: usize) {
    let ((whole, rest), stride) = (parts.as_chunks::<TILE>(), count * FRAMES_AT_ONCE);
    whole.iter().enumerate().for_each(|(index, tile)| spectra[index * stride] = *tile);
    if !rest.is_empty() {
        spectra[whole.len() * stride][..rest.len()].copy_from_slice(rest);
    }
}

#[simd]
fn multiply<S: Simd>(simd: S, a: &[Tile], b: &[Tile], sums: &mut Tile) {
    const VECTORS: usize = 4;
    let lanes = S::f32s::LEN;
    for first in (0..TILE).step_by(VECTORS * lanes) {
        let load = |tile: &Tile, vector: usize| crate::compute::simd::load(simd, tile, first + vector * lanes);
        let mut own = [load(sums, 0), load(sums, 1), load(sums, 2), load(sums, 3)];
        for (a, b) in a.iter().zip(b) {
            for (vector, own) in own.iter_mut().enumerate() {
                *own = load(a, vector).mul_add(load(b, vector), *own);
            }
        }
        for (vector, own) in own.into_iter().enumerate() {
            crate::compute::simd::store::<S>(own, sums, first + vector * lanes);
        }
    }
}
