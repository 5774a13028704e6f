//! From a window's samples to the Fourier bins of its live channels.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use crate::compute::condition::condition;
use crate::compute::fft::{Buffers, Planners, RealFft};
use crate::compute::simd::{load, room, sums};
use crate::compute::stats::mean;
use crate::compute::{Quality, Window};

/// A channel is dead if it misses more than this share of the window.
const MOST_MISSING: f64 = 0.5;
/// It is also dead if it is missing or stuck for this much more of the window than the others are, since its entry in
/// each shape would be too small.
const MOST_EXTRA_IDLE: f64 = 0.05;
/// A channel is stuck in those of these parts of the window in which it never changes.
const PARTS: usize = 64;
const SHORTEST_PART: usize = 32;
/// After decimation, the rate is at least this many times the highest frequency used. Aliases are then 90 dB down.
const OVERSAMPLING: usize = 16;
const LEAST_DECIMATION: usize = 8;

pub struct Transform {
    samples: usize,
    /// The bins that are kept, from 0 Hz.
    bins: usize,
    /// The filter before decimation, which is four steps long; empty if there is no decimation.
    taps: Vec<f32>,
    step: usize,
    fft: RealFft,
}

#[derive(Default)]
pub struct Spectrum {
    /// The bins of one live channel after another.
    pub bins: Vec<Complex32>,
    /// Each live channel's place in the window, and the size of its unit.
    pub live: Vec<(usize, f64)>,
    /// The share of the window that the live channels have samples for.
    pub present: f64,
    /// Of every channel.
    pub quality: Vec<Quality>,
    samples: Vec<f32>,
    decimated: Vec<f32>,
    all_bins: Vec<Complex32>,
    buffers: Buffers,
}

impl Transform {
    /// Decimation drops the last few samples, so the bins are then those of [`Self::samples_used`].
    pub fn new(samples: usize, bins: usize) -> Self {
        let step = Some(samples / (OVERSAMPLING * bins)).filter(|&step| step >= LEAST_DECIMATION).unwrap_or(1);
        let (length, taps) = if step > 1 { (samples / step - 3, cubic_spline(step)) } else { (samples, Vec::new()) };
        Self { samples, bins, taps, step, fft: RealFft::new(length, &Planners::new()) }
    }

    pub fn samples_used(&self) -> usize {
        self.fft.length * self.step
    }

    pub fn bins(&self) -> usize {
        self.bins
    }

    pub fn run(&self, channels: &[Window], out: &mut Spectrum) {
        let level = Level::new();
        let mut found = Vec::new();
        out.bins.clear();
        out.quality.clear();
        for (place, &window) in channels.iter().enumerate() {
            let samples = room(&mut out.samples, self.samples);
            let (quality, live) = conditioned(level, window, samples);
            out.quality.push(quality);
            let Some((unit, missing)) = live else { continue };
            let idle = missing + stuck_share(&samples[..self.samples]);
            let samples = if self.step > 1 {
                let decimated = &mut room(&mut out.decimated, self.fft.length)[..self.fft.length];
                dispatch!(level, simd => decimate(simd, samples, &self.taps, self.step, decimated));
                decimated
            } else {
                &mut samples[..self.samples]
            };
            dispatch!(level, simd => remove_drift(simd, samples));
            let bins = &mut room(&mut out.all_bins, samples.len() / 2 + 1)[..samples.len() / 2 + 1];
            let scale = (samples.len() as f32).recip();
            dispatch!(level, simd => self.fft.transform(simd, samples, scale, bins, &mut out.buffers));
            out.bins.extend_from_slice(&bins[..self.bins]);
            found.push((place, unit, idle));
        }
        let mut shares: Vec<_> = found.iter().map(|channel| channel.2).collect();
        shares.sort_by(f64::total_cmp);
        let usual = shares.get(shares.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
        for at in (0..found.len()).rev() {
            if found[at].2 > usual + MOST_EXTRA_IDLE {
                let quality = &mut out.quality[found.remove(at).0];
                quality.constant = quality.missing_samples == 0;
                out.bins.drain(at * self.bins..(at + 1) * self.bins);
            }
        }
        out.live = found.into_iter().map(|(place, unit, _)| (place, unit)).collect();
        out.present = (1.0 - usual).max(0.01);
    }
}

/// Writes the samples at a size near 1, with straight lines across the gaps. Unless the channel is dead, it also returns
/// the size of their unit and the share that was missing.
fn conditioned(level: Level, window: Window, out: &mut [f32]) -> (Quality, Option<(f64, f64)>) {
    let mut found = condition(level, window, false, out);
    let missing_samples = found.quality.missing_samples;
    let missing = missing_samples as f64 / window.len() as f64;
    if missing > 0.0 && missing <= MOST_MISSING {
        found = condition(level, filled(window)[..].into(), false, out);
    }
    let is_live = missing <= MOST_MISSING && !found.quality.constant;
    (Quality { missing_samples, ..found.quality }, is_live.then_some((found.scale.recip(), missing)))
}

/// The nearest sample stands in for those that are missing at either end.
pub fn filled(window: Window) -> Vec<f64> {
    let mut values: Vec<f64> = Vec::with_capacity(window.len());
    for (at, value) in (0..window.len()).map(|at| (at, window.at(at))).filter(|sample| sample.1.abs() <= 1e300) {
        let (before, steps) = (values.last().copied().unwrap_or(value), at + 1 - values.len());
        values.extend((1..steps).map(|step| before + (value - before) * (step as f64 / steps as f64)));
        values.push(value);
    }
    values.resize(window.len(), values.last().copied().unwrap_or(0.0));
    values
}

fn stuck_share(samples: &[f32]) -> f64 {
    let parts = samples.chunks_exact((samples.len() / PARTS).max(SHORTEST_PART));
    mean(parts.map(|part| f64::from(u8::from(part.iter().all(|&sample| sample == part[0])))))
}

/// Four running means of `step` samples, one after another. Its gain is zero at every frequency that aliases to 0 Hz.
fn cubic_spline(step: usize) -> Vec<f32> {
    let tap = |at: usize| {
        let distance = ((at as f64 + 0.5) / step as f64 - 2.0).abs();
        ((2.0 - distance).powi(3) - 4.0 * (1.0 - distance).max(0.0).powi(3)) / (6.0 * step as f64)
    };
    let mut taps: Vec<_> = (0..4 * step).map(|at| tap(at) as f32).collect();
    taps.resize(4 * step + crate::compute::simd::WIDEST, 0.0);
    taps
}

#[simd]
fn decimate<S: Simd>(simd: S, samples: &[f32], taps: &[f32], step: usize, out: &mut [f32]) {
    for (number, out) in out.iter_mut().enumerate() {
        let samples = &samples[number * step..];
        *out = sums(
            simd,
            4 * step,
            #[inline(always)]
            |at| [load(simd, samples, at) * load(simd, taps, at)],
        )[0] as f32;
    }
}

/// Takes out the line between the ends, since the jump from the last sample to the first would leak into every bin.
#[simd]
fn remove_drift<S: Simd>(_: S, samples: &mut [f32]) {
    let ends = (samples.len() / 100).max(1);
    let [first, last] =
        [&samples[..ends], &samples[samples.len() - ends..]].map(|end| mean(end.iter().map(|&sample| sample.into())));
    let (slope, first) = (((last - first) / (samples.len() - ends) as f64) as f32, first as f32);
    for (at, sample) in (0..samples.len() as i32).zip(samples) {
        *sample -= first + slope * at as f32;
    }
}
