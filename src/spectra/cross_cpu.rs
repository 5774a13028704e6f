//! Cross-spectra on the CPU: a few frames of all channels are transformed, and then multiplied while in the cache.
//!
//! Two frames of a channel are transformed as one complex signal. They need not be separated again: the sum of their
//! products at a bin is the mean of the complex signals' product there and its conjugate at the mirrored bin.

use std::sync::Arc;

use bytemuck::cast_slice;
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;
use rayon::prelude::*;

use super::cross::{CrossSpectra, FRAMES_IN_A_SUM};
use crate::compute::Window;
use crate::compute::condition::{Conditioned, condition};
use crate::compute::fft::Planners;
use crate::compute::kernel::Thread;
use crate::compute::simd::room;

/// Transforms of each channel, of two frames each.
const AT_ONCE: usize = 12;
/// Real and imaginary parts whose sums stay in registers.
const TILE: usize = 64;

type Tile = [f32; TILE];

pub struct CpuCrossSpectra {
    level: Level,
    fft: Arc<dyn rustfft::Fft<f32>>,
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
    points: Vec<Complex32>,
    scratch: Vec<Complex32>,
    /// By tile, spectrum and transform. The tiles of the wanted bins come first, then those of their mirror images.
    spectra: Vec<Tile>,
    /// By product and tile.
    products: Vec<Tile>,
}

impl CpuCrossSpectra {
    pub fn new(plan: &CrossSpectra, level: Level, planners: &Planners) -> Self {
        let parts = |&[a, b]: &[usize; 2]| [[a, b]].into_iter().chain(plan.imaginary.then_some([a, plan.channels + b]));
        let factors = plan.pairs.iter().flat_map(parts).collect();
        Self { level, fft: planners.in_order(plan.segment), taper: plan.taper(), factors }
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
        Frames { points, scratch, spectra, products }: &mut Frames,
        sums: &mut [f64],
    ) {
        let (half, count) = ((2 * plan.bins.len()).div_ceil(TILE), plan.channels << usize::from(plan.imaginary));
        let (n, tiles, stride) = (plan.segment, 2 * half, count * AT_ONCE);
        let (points, scratch) = (room(points, n + 1), room(scratch, self.fft.get_inplace_scratch_len()));
        spectra.resize(tiles * stride, [0.0; TILE]);
        products.clear();
        products.resize(self.factors.len() * tiles, [0.0; TILE]);
        let end = plan.frames().min(first + FRAMES_IN_A_SUM);
        for first in (first..end).step_by(2 * AT_ONCE) {
            let transforms = AT_ONCE.min((end - first).div_ceil(2));
            for (channel, (samples, own)) in samples.chunks(plan.samples).zip(conditioned).enumerate() {
                for (at, frame) in (first..).step_by(2).take(transforms).enumerate() {
                    let (earlier, mean) = (&samples[frame * n / 2..], [own.levels.centre, own.levels.residual]);
                    let later = (frame + 1 < end).then(|| &earlier[n / 2..]);
                    taper(simd, earlier, later, mean, &self.taper, &mut points[..n]);
                    self.fft.process_with_scratch(&mut points[..n], scratch);
                    points[n] = points[0];
                    let mut keep = |points: &[Complex32], spectrum: usize| {
                        let (spectra, mirrored) = (&mut spectra[spectrum * AT_ONCE + at..], n + 1 - plan.bins.end);
                        scatter(simd, cast_slice(&points[plan.bins.clone()]), spectra, stride);
                        scatter(
                            simd,
                            cast_slice(&points[mirrored..][..plan.bins.len()]),
                            &mut spectra[half * stride..],
                            stride,
                        );
                    };
                    keep(points, channel);
                    if plan.imaginary {
                        points.iter_mut().for_each(|bin| *bin *= Complex32::I);
                        keep(points, plan.channels + channel);
                    }
                }
            }
            for (tile, spectra) in spectra.chunks(stride).enumerate() {
                for (factors, products) in self.factors.iter().zip(products.chunks_mut(tiles)) {
                    let [a, b] = factors.map(|spectrum| &spectra[spectrum * AT_ONCE..][..transforms]);
                    multiply(simd, a, b, &mut products[tile]);
                }
            }
        }
        for ((sums, products), factors) in
            sums.chunks_mut(plan.bands()).zip(products.chunks_mut(tiles)).zip(&self.factors)
        {
            let (direct, mirrored) = products.split_at_mut(half);
            let sign = if factors[1] < plan.channels { 1.0 } else { -1.0 };
            fold(simd, direct.as_flattened_mut(), &mirrored.as_flattened()[..2 * plan.bins.len()], sign);
            let bands = direct.as_flattened()[..plan.bins.len()].chunks_exact(plan.bins_in_a_band);
            sums.iter_mut().zip(bands).for_each(|(sum, band)| *sum += f64::from(band.iter().sum::<f32>()));
        }
    }
}

/// The `earlier` frame becomes the real parts, and the `later` the imaginary ones.
#[simd]
fn taper<S: Simd>(
    _: S,
    earlier: &[f32],
    later: Option<&[f32]>,
    mean: [f32; 2],
    weights: &[f32],
    out: &mut [Complex32],
) {
    let (later, share) = later.map_or((earlier, 0.0), |later| (later, 1.0));
    for (((out, earlier), later), weight) in out.iter_mut().zip(earlier).zip(later).zip(weights) {
        *out = Complex32::new((earlier - mean[0] - mean[1]) * weight, (later - mean[0] - mean[1]) * weight * share);
    }
}

/// Leaves each bin's sum at the start of `direct`, from its two terms there and the two of its mirror image.
#[simd]
fn fold<S: Simd>(_: S, direct: &mut [f32], mirrored: &[f32], sign: f32) {
    let mut sums = [0.0; TILE / 2];
    for (tile, mirrored) in mirrored.rchunks(TILE).enumerate() {
        let terms = direct[tile * TILE..].as_chunks::<2>().0.iter().zip(mirrored.as_chunks::<2>().0.iter().rev());
        sums.iter_mut().zip(terms).for_each(|(sum, (a, b))| *sum = 0.5 * (a[0] + a[1] + sign * (b[0] + b[1])));
        direct[tile * sums.len()..][..sums.len()].copy_from_slice(&sums);
    }
}

/// What a last, partial tile keeps past the `parts` is multiplied, but never read.
#[simd]
fn scatter<S: Simd>(_: S, parts: &[f32], spectra: &mut [Tile], stride: usize) {
    let (whole, rest) = parts.as_chunks::<TILE>();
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
