//! A filter with no delay, by overlap-save: its gain is applied to the spectrum of each tile.
//!
//! The gain is real, so a tile's two halves go through one complex FFT as its real and imaginary parts.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{Operation, Passband, Work};
use crate::compute::backend::KernelCache;
use crate::compute::condition::Conditioned;
use crate::compute::fft::Planners;
use crate::compute::simd::{aligned, load, store};

/// After resampling, the gain has a corner at half the new rate, whose response decays more slowly than any pole's.
const LEAST_REACH: usize = 128;
/// An FFT has at least so many reaches: many while it fits in the cache, and then few to save memory.
const REACHES: [usize; 2] = [6, 3];
const LONGEST_IN_CACHE: usize = 1 << 16;

static PLANNERS: LazyLock<Planners> = LazyLock::new(Planners::new);

pub struct ZeroPhase {
    reach: usize,
    fft: Arc<dyn rustfft::Fft<f32>>,
    /// For the real and the imaginary part of each bin, with the signs that conjugate it.
    gains: Vec<[f32; 2]>,
}

impl ZeroPhase {
    /// With its gain at a file's `rate`, for samples that are `ratio` of the file's apart.
    pub fn shared(passband: Passband, rate: f64, ratio: f64) -> Arc<Self> {
        static LATEST: LazyLock<KernelCache<(Passband, f64, f64), ZeroPhase>> = LazyLock::new(KernelCache::default);
        LATEST.get((passband, rate, ratio), |_| Ok(Self::new(passband, rate, ratio))).expect("it cannot fail")
    }

    fn new(passband: Passband, rate: f64, ratio: f64) -> Self {
        let reach = ((passband.reach(rate) / ratio).ceil() as usize).max(LEAST_REACH);
        let length = (REACHES[0] * reach).min(LONGEST_IN_CACHE).max(REACHES[1] * reach).next_power_of_two();
        let gain = passband.gain(rate);
        let gains = (0..length).map(|bin| gain(bin.min(length - bin) as f64 / length as f64 * rate / ratio));
        // Subnormal numbers are slow.
        let gains = gains.map(|gain| if gain > 1e-12 { [gain as f32, -gain as f32] } else { [0.0; 2] }).collect();
        Self { reach, fft: PLANNERS.in_order(length), gains }
    }

    /// That of the FFT. The last tile of a stretch may take a shorter one.
    fn length(&self, outputs: &Range<u64>) -> usize {
        (((outputs.end - outputs.start) as usize).div_ceil(2) + 2 * self.reach).next_power_of_two()
    }
}

impl Operation for ZeroPhase {
    fn ratio(&self) -> f64 {
        1.0
    }

    fn tile(&self) -> u64 {
        2 * (self.gains.len() - 2 * self.reach) as u64
    }

    fn inputs(&self, outputs: &Range<u64>) -> Range<i64> {
        outputs.start as i64 - self.reach as i64..(outputs.end + self.reach as u64) as i64
    }

    fn apply(
        &self,
        outputs: &Range<u64>,
        samples: &[f32],
        conditioned: &Conditioned,
        work: &mut Work,
        out: &mut [f64],
    ) {
        let length = self.length(outputs);
        let fft = if length == self.gains.len() { self.fft.clone() } else { PLANNERS.in_order(length) };
        dispatch!(Level::new(), simd => filter(simd, self, &*fft, samples, conditioned, work, out));
    }
}

#[simd]
fn filter<S: Simd>(
    simd: S,
    plan: &ZeroPhase,
    fft: &dyn rustfft::Fft<f32>,
    samples: &[f32],
    conditioned: &Conditioned,
    work: &mut Work,
    out: &mut [f64],
) {
    let ([points, bins, scratch], length, lanes) = (work, fft.len(), S::f32s::LEN);
    let (points, bins) = (aligned(points, length), &mut aligned(bins, length)[..length]);
    let scratch = aligned(scratch, fft.get_outofplace_scratch_len());
    // With an odd count, the halves share an output.
    let (half, centre) = (out.len().div_ceil(2), conditioned.levels.centre);
    let (used, later) = (half + 2 * plan.reach, &samples[out.len() - half..]);
    let halves = samples[..used.next_multiple_of(lanes)].chunks_exact(lanes).zip(later.chunks_exact(lanes));
    for ((earlier, later), points) in halves.zip(cast_slice_mut(points).chunks_exact_mut(2 * lanes)) {
        let (low, high) = (load(simd, earlier, 0) - centre).interleave(load(simd, later, 0) - centre);
        store::<S>(low, points, 0);
        store::<S>(high, points, lanes);
    }
    let points = &mut points[..length];
    points[used..].fill(Default::default());

    fft.process_outofplace_with_scratch(points, bins, scratch);
    let parts: &mut [f32] = cast_slice_mut(bins);
    if length == plan.gains.len() {
        parts.iter_mut().zip(plan.gains.as_flattened()).for_each(|(part, gain)| *part *= gain);
    } else {
        let gains = plan.gains.iter().step_by(plan.gains.len() / length).flatten();
        parts.iter_mut().zip(gains).for_each(|(part, gain)| *part *= gain);
    }
    fft.process_outofplace_with_scratch(bins, points, scratch);

    let offset = f64::from(plan.gains[0][0]) * conditioned.restored(centre.into());
    let (factor, filtered): (_, &[[f32; 2]]) =
        (1.0 / length as f64 / conditioned.scale, cast_slice(&points[plan.reach..]));
    let second = out.len() - half;
    out[second..].iter_mut().zip(filtered).for_each(|(out, point)| *out = offset - f64::from(point[1]) * factor);
    out[..second].iter_mut().zip(filtered).for_each(|(out, point)| *out = offset + f64::from(point[0]) * factor);
}
