//! A window's spectrum by Welch's method, and the noise floor of each of its segments.

use std::f64::consts::TAU;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

use crate::Band;
use crate::compute::fft::{Buffers, Planners, RealFft};
use crate::compute::simd::{fill, load, log2, room, sums};

/// The most that are kept of a window.
pub const BINS: usize = 512;
const DECIBELS_PER_CODE: f32 = 0.5;
/// The floor is taken over this share of the bins. Below it lie slow movements, and above it the logger's filter.
const FLOOR_BAND: [f64; 2] = [0.01, 0.8];
/// For Gaussian noise, the mean of a periodogram is this many times its geometric mean.
const GEOMETRIC_BIAS: f64 = 1.781_072;
/// A spectrum counts as white from this ratio of its floor to its level. A structure's peaks bring that far lower.
const WHITE: f64 = 0.7;

/// Each is given as the standard deviation of white noise with that power.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Noise {
    /// The geometric mean of the spectrum, which peaks hardly raise, in the segment where it is lowest.
    pub floor: f64,
    /// The plain mean in that segment: the level between the vehicles.
    pub quiet_level: f64,
    /// The highest floor of any segment, and of one that is white.
    pub highest_floor: f64,
    pub highest_white_floor: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Spectrum {
    /// In Hz.
    pub first: f64,
    pub step: f64,
    /// The highest density, in dB re 1 unit²/Hz.
    pub peak: f32,
    /// Zero for a window that has no spectrum.
    pub bins: u32,
    /// Steps below the peak.
    pub codes: [u8; BINS],
}

pub struct Welch {
    fft: RealFft,
    /// Hann's, padded.
    taper: Vec<f32>,
    samples: usize,
    rate: f64,
    kept: Range<usize>,
}

#[derive(Default)]
pub struct Scratch {
    tapered: Vec<f32>,
    bins: Vec<Complex32>,
    power: Vec<f32>,
    total: Vec<f32>,
    buffers: Buffers,
}

impl Noise {
    /// Of the quietest segment.
    pub fn is_white(&self) -> bool {
        self.floor > WHITE * self.quiet_level
    }
}

impl Spectrum {
    pub fn decibels(&self, bin: usize) -> f32 {
        self.peak - DECIBELS_PER_CODE * f32::from(self.codes[bin])
    }

    /// The same for all bins in turn.
    pub fn densities(&self) -> impl Iterator<Item = f32> {
        self.codes.iter().map(|&code| self.peak - DECIBELS_PER_CODE * f32::from(code))
    }
}

impl Welch {
    /// Segments are as long as gives the `band` up to [`BINS`] bins, and do not overlap.
    pub fn new(samples: usize, rate: f64, band: Option<Band>, planners: &Planners) -> Self {
        let band = band.filter(|band| band.low < rate / 2.0).unwrap_or(Band::whole(rate));
        let high = band.high.min(rate / 2.0);
        let length = 1_usize << ((BINS as f64 * rate / (high - band.low) + 0.5) as usize).min(samples).ilog2();
        let [first, last] = [band.low, high].map(|edge| (edge / rate * length as f64 + 1e-9) as usize);
        let first = (first + 1).min(length / 2);
        let mut taper = Vec::new();
        for (at, weight) in room(&mut taper, length)[..length].iter_mut().enumerate() {
            *weight = (0.5 - 0.5 * (TAU * at as f64 / length as f64).cos()) as f32;
        }
        let kept = first..last.clamp(first, first + BINS - 1) + 1;
        Self { fft: RealFft::new(length, planners), taper, samples, rate, kept }
    }

    /// The `padded` samples times `unit` are in the channel's unit.
    #[inline(always)]
    pub fn measure<S: Simd>(
        &self,
        simd: S,
        (padded, unit): (&[f32], f64),
        out: &mut Spectrum,
        scratch: &mut Scratch,
    ) -> Noise {
        let (length, half) = (self.fft.length, self.fft.length / 2);
        let (segments, taper_power) = (self.samples / length, 0.375 * length as f64);
        room(&mut scratch.total, half + 1).fill(0.0);
        let mut noise = Noise { floor: f64::INFINITY, ..Noise::default() };
        for segment in 0..segments {
            let start = segment * (self.samples - length) / (segments - 1).max(1);
            let [mean, geometric] = add_segment(simd, self, &padded[start..], scratch);
            let [level, floor] = [mean, GEOMETRIC_BIAS * geometric].map(|power| (power / taper_power).sqrt() * unit);
            if floor < noise.floor {
                (noise.floor, noise.quiet_level) = (floor, level);
            }
            noise.highest_floor = noise.highest_floor.max(floor);
            if floor > WHITE * level {
                noise.highest_white_floor = noise.highest_white_floor.max(floor);
            }
        }
        let highest = encode(simd, &mut scratch.total[self.kept.start..], &mut out.codes[..self.kept.len()]);
        let density = 2.0 * f64::from(highest) / (segments as f64 * taper_power * self.rate);
        out.step = self.rate / length as f64;
        (out.first, out.bins) = (self.kept.start as f64 * out.step, self.kept.len() as u32);
        out.peak = (10.0 * density.log10() + 20.0 * unit.log10()) as f32;
        noise
    }
}

/// Adds a segment's periodogram to the total, and returns its plain and its geometric mean.
#[simd]
fn add_segment<S: Simd>(simd: S, welch: &Welch, samples: &[f32], scratch: &mut Scratch) -> [f64; 2] {
    let (length, half) = (welch.fft.length, welch.fft.length / 2);
    let centre = (sums(
        simd,
        length,
        #[inline(always)]
        |at| [load(simd, samples, at)],
    )[0] / length as f64) as f32;
    let (tapered, bins) = (room(&mut scratch.tapered, length), &mut room(&mut scratch.bins, half + 1)[..=half]);
    fill::<S>(
        tapered,
        length,
        #[inline(always)]
        |at| (load(simd, samples, at) - centre) * load(simd, &welch.taper, at),
    );
    welch.fft.transform(simd, &tapered[..length], 1.0, bins, &mut scratch.buffers);
    let power = room(&mut scratch.power, half + 1);
    for ((power, total), bin) in power.iter_mut().zip(&mut scratch.total).zip(&*bins) {
        *power = bin.norm_sqr() + f32::MIN_POSITIVE;
        *total += *power;
    }
    let [from, to] = FLOOR_BAND.map(|share| ((share * half as f64) as usize).max(2));
    let [sum, logarithms] = sums(
        simd,
        to - from,
        #[inline(always)]
        |at| {
            let power = load(simd, power, from + at);
            [power, log2(simd, power)]
        },
    );
    [sum / (to - from) as f64, (logarithms / (to - from) as f64).exp2()]
}

/// Writes how far each of the `padded` powers lies below the highest, and returns that.
#[simd]
fn encode<S: Simd>(simd: S, padded: &mut [f32], codes: &mut [u8]) -> f32 {
    // Positive numbers order like their bits.
    let highest = f32::from_bits(padded[..codes.len()].iter().map(|power| power.to_bits()).max().unwrap_or(0));
    let per_octave = 10.0 * std::f32::consts::LOG10_2 / DECIBELS_PER_CODE;
    for vector in padded[..codes.len().next_multiple_of(S::f32s::LEN)].chunks_exact_mut(S::f32s::LEN) {
        let below = (log2(simd, S::f32s::from_slice(simd, vector)) - highest.log2()) * -per_octave;
        // Adding 2²³ rounds to a whole number, which is then the lowest byte.
        (below.max(S::f32s::splat(simd, 0.0)).min(S::f32s::splat(simd, 255.0)) + 8_388_608.0).store_slice(vector);
    }
    codes.iter_mut().zip(&*padded).for_each(|(code, rounded)| *code = rounded.to_bits() as u8);
    highest
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand::RngExt;

    use super::*;

    /// White noise of variance σ² has the density 2σ²/rate, and a sine of amplitude A the power A²/2.
    #[test]
    fn noise_and_a_sine_have_their_known_densities() {
        let (mut random, mut out) = (crate::compute::stats::random(1), Spectrum::zeroed());
        let mut sample =
            |at: usize| random.sample::<f64, _>(rand_distr::StandardNormal) + 4.0 * (TAU * at as f64 / 8.0).sin();
        let padded = Vec::from_iter((0..102_432).map(|at| sample(at) as f32));
        let welch = Welch::new(102_400, 100.0, None, &Planners::new());
        let noise =
            dispatch!(Level::new(), simd => welch.measure(simd, (&padded, 3.0), &mut out, &mut Scratch::default()));
        let power = |bins: Range<usize>| {
            bins.map(|bin| 10_f64.powf(f64::from(out.decibels(bin)) / 10.0) * out.step).sum::<f64>()
        };
        assert_eq!((out.bins, out.first + 127.0 * out.step, out.codes[127]), (512, 12.5, 0));
        assert!((power(256..512) / 4.5 - 1.0).abs() < 0.03 && (power(125..130) / 72.0 - 1.0).abs() < 0.05);
        assert!((2.6..3.0).contains(&noise.floor) && (3.0..3.5).contains(&noise.highest_floor) && !noise.is_white());
    }
}
