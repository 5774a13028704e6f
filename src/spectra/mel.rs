//! Mel filters, and the cepstrum of their energies, as librosa defines them.

use std::f64::consts::{LOG10_2, PI};
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::Band;
use crate::compute::simd::{WIDEST, fill, load, log2};

/// Energies are raised to this share of the window's greatest: 80 dB below it.
const FLOOR: f32 = 1e-8;

/// Corner `index` of `filters` overlapping triangles that are evenly spaced on HTK's mel scale, in Hz.
pub fn corner(band: Band, filters: usize, index: usize) -> f64 {
    let (low, high) = ((band.low / 700.0).ln_1p(), (band.high / 700.0).ln_1p());
    700.0 * (low + (high - low) * index as f64 / (filters + 1) as f64).exp_m1()
}

/// A triangle whose area is one bin.
pub struct MelFilter {
    /// Counted from the first that is computed.
    pub bins: Range<usize>,
    pub weights: Vec<f32>,
}

pub struct Cepstrum {
    pub filters: Vec<MelFilter>,
    pub coefficients: usize,
    /// The orthonormal DCT-II: by group of coefficients, and then by filter.
    cosines: Vec<[f32; WIDEST]>,
}

impl Cepstrum {
    pub fn new(band: Band, bins: &Range<usize>, hertz_per_bin: f64, mels: usize, coefficients: usize) -> Self {
        let filter = |index: usize| {
            let [left, top, right] =
                [0, 1, 2].map(|step| corner(band, mels, index + step) / hertz_per_bin - bins.start as f64);
            let own = (left.ceil() as usize).min(bins.len())..(right.ceil() as usize).min(bins.len());
            let height = |bin: f64| ((bin - left) / (top - left)).min((right - bin) / (right - top)).max(0.0);
            let weights = own.clone().map(|bin| (2.0 * height(bin as f64) / (right - left)) as f32).collect();
            MelFilter { bins: own, weights }
        };
        let cosine = |order: usize, mel: usize| {
            let norm = (if order == 0 { 1.0 } else { 2.0 } / mels as f64).sqrt();
            (norm * (PI * order as f64 * (mel as f64 + 0.5) / mels as f64).cos()) as f32
        };
        let group = |first| (0..mels).map(move |mel| std::array::from_fn(|lane| cosine(first + lane, mel)));
        let cosines = (0..coefficients).step_by(WIDEST).flat_map(group).collect();
        Self { filters: (0..mels).map(filter).collect(), coefficients, cosines }
    }

    /// The room of a segment's energies. What lies past the filters is zero.
    pub fn stride(&self) -> usize {
        self.filters.len().next_multiple_of(WIDEST)
    }

    /// Of the `energies` raised by so many `decibels`. Returns false if all are zero, and so have no logarithm.
    pub fn transform(&self, energies: &[f32], decibels: f32, out: &mut [f32]) -> bool {
        dispatch!(Level::new(), simd => transform(simd, self, energies, decibels, out))
    }
}

#[simd]
fn transform<S: Simd>(simd: S, plan: &Cepstrum, energies: &[f32], decibels: f32, out: &mut [f32]) -> bool {
    // Floats that are not negative order like their bits.
    let floor = FLOOR * f32::from_bits(energies.iter().map(|energy| energy.to_bits()).max().unwrap_or(0));
    if floor < f32::MIN_POSITIVE {
        return false;
    }
    let (mut levels, mels) = (vec![0.0; plan.stride()], plan.filters.len());
    for (energies, out) in energies.chunks_exact(plan.stride()).zip(out.chunks_exact_mut(plan.coefficients)) {
        fill::<S>(
            &mut levels,
            mels,
            #[inline(always)]
            |at| log2(simd, load(simd, energies, at).max(floor)).mul_add(10.0 * LOG10_2 as f32, decibels),
        );
        for (cosines, out) in plan.cosines.chunks_exact(mels).zip(out.chunks_mut(WIDEST)) {
            let mut sums = [f32x16::splat(simd, 0.0); 2];
            for (cosines, &level) in cosines.iter().zip(&levels) {
                sums = [sums[1], f32x16::load_array_ref(simd, cosines).mul_add(level, sums[0])];
            }
            out.copy_from_slice(&(sums[0] + sums[1]).as_slice()[..out.len()]);
        }
    }
    true
}
