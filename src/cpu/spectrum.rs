//! Everything that takes an FFT.

use std::sync::{Arc, OnceLock};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::room;
use crate::features::plan::{Chirp, HEAD_SAMPLES, Head, Morlet, PRE_EMPHASIS};
use crate::features::{Plan, Stages};

/// A plan's FFTs, shared by all threads. Real ones are made on first use.
pub struct Transforms {
    window: RealTransform,
    head: RealTransform,
    correlation: RealTransform,
    pub morlet: Vec<Arc<dyn Fft<f32>>>,
}

impl Transforms {
    pub fn new(plan: &Plan) -> Self {
        let mut planner = FftPlanner::new();
        let correlation = if plan.has(Stages::DECORRELATION) { plan.correlation_length() } else { 0 };
        Self {
            window: RealTransform::new(plan.samples),
            head: RealTransform::new(HEAD_SAMPLES),
            correlation: RealTransform::new(correlation),
            morlet: plan.morlet.iter().map(|morlet| planner.plan_fft_inverse(morlet.points())).collect(),
        }
    }
}

struct RealTransform {
    length: usize,
    method: OnceLock<Method>,
}

enum Method {
    Direct(Arc<dyn RealToComplex<f32>>),
    /// For an odd length with a large prime factor. Only half the bins are needed, which makes it shorter than RustFFT's own.
    Chirped(Chirp, Arc<dyn Fft<f32>>),
}

impl Method {
    fn new(length: usize) -> Self {
        const LARGE_PRIME: usize = 100;
        let rest = (2..LARGE_PRIME).fold(length, |rest, factor| {
            std::iter::successors(Some(rest), |rest| rest.is_multiple_of(factor).then(|| rest / factor))
                .last()
                .unwrap_or(rest)
        });
        if length.is_multiple_of(2) || rest == 1 {
            return Self::Direct(RealFftPlanner::new().plan_fft_forward(length));
        }
        let chirp = Chirp::new(length, length / 2 + 1);
        let fft = FftPlanner::new().plan_fft_forward(chirp.factors.len());
        Self::Chirped(chirp, fft)
    }
}

impl RealTransform {
    fn new(length: usize) -> Self {
        Self { length, method: OnceLock::new() }
    }
}

/// The latest spectrum, and room to make the next.
#[derive(Default)]
pub struct Spectrum {
    input: Vec<f32>,
    bins: Vec<Complex32>,
    pub power: Vec<f32>,
    analytic: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Spectrum {
    /// Transforms what `write` puts in the input, and returns the bins.
    fn transform<S: Simd>(
        &mut self,
        simd: S,
        transform: &RealTransform,
        write: impl FnOnce(&mut [f32]),
    ) -> &mut [Complex32] {
        let (length, count) = (transform.length, transform.length / 2 + 1);
        let (input, bins) = (&mut room(&mut self.input, length)[..length], &mut room(&mut self.bins, count)[..count]);
        write(input);
        match transform.method.get_or_init(|| Method::new(length)) {
            Method::Direct(fft) => {
                let scratch = room(&mut self.scratch, fft.get_scratch_len());
                fft.process_with_scratch(input, bins, scratch).expect("the buffers have the transform's sizes");
            }
            Method::Chirped(Chirp { chirp, factors }, fft) => {
                let (points, scratch) = (
                    &mut room(&mut self.analytic, fft.len())[..fft.len()],
                    room(&mut self.scratch, fft.get_inplace_scratch_len()),
                );
                weighted(simd, chirp, input, points);
                for factors in [&factors[..], &chirp[..count]] {
                    fft.process_with_scratch(points, scratch);
                    conjugate_products(simd, points, factors);
                }
                bins.copy_from_slice(&points[..count]);
            }
        }
        bins
    }

    fn square<S: Simd>(&mut self, simd: S, bins: usize) {
        squared_magnitudes(simd, &self.bins[..bins], room(&mut self.power, bins));
    }

    pub fn of_window<S: Simd>(&mut self, simd: S, transforms: &Transforms, y: &[f32]) {
        let bins = self.transform(simd, &transforms.window, |input| scaled(simd, y, 1.0 / y.len() as f32, input));
        bins[0] = Complex32::ZERO;
        self.square(simd, y.len() / 2 + 1);
    }

    pub fn of_head<S: Simd>(&mut self, simd: S, transforms: &Transforms, head: &Head, y: &[f32], mean: f32) {
        let bins = self.transform(simd, &transforms.head, |input| {
            input[0] = y[0];
            for ((slot, here), before) in input[1..head.samples].iter_mut().zip(&y[1..]).zip(y) {
                *slot = (here - before) + (1.0 - PRE_EMPHASIS) as f32 * before;
            }
            input[head.samples..].fill(0.0);
        });
        for (bin, ones) in bins.iter_mut().zip(&head.spectrum_of_ones) {
            *bin += ones * mean;
        }
        self.square(simd, head.spectrum_of_ones.len());
    }

    /// The one-sided power of the latest window under a Hann taper, which mixes neighbouring bins.
    pub fn tapered_power<S: Simd>(&self, simd: S, n: usize, out: &mut [f32]) {
        let (bins, last) = (&self.bins, n / 2);
        taper_inner_bins(simd, &bins[..=last], &mut out[1..last]);
        out[0] = hann(bins[1].conj(), bins[0], bins[1]);
        let sides = if n.is_multiple_of(2) { 1.0 } else { 2.0 };
        out[last] = sides * hann(bins[last - 1], bins[last], bins[n - last - 1].conj());
    }

    /// The magnitudes of the latest window's response to one wavelet.
    pub fn envelope<S: Simd>(&mut self, simd: S, fft: &Arc<dyn Fft<f32>>, morlet: &Morlet, out: &mut [f32]) {
        let analytic = &mut room(&mut self.analytic, fft.len())[..fft.len()];
        weighted(simd, &self.bins[morlet.first_bin..], &morlet.weights, analytic);
        fft.process_with_scratch(analytic, room(&mut self.scratch, fft.get_inplace_scratch_len()));
        magnitudes(simd, analytic, out);
    }

    /// The lag sums of `y`, from lag 0. This replaces the latest spectrum.
    pub fn correlate<'a, S: Simd>(
        &mut self,
        simd: S,
        transforms: &Transforms,
        y: &[f32],
        out: &'a mut Vec<f32>,
    ) -> &'a [f32] {
        let length = transforms.correlation.length;
        let (half, out) = (length / 2, room(out, length / 2 + 1));
        let bins = self.transform(simd, &transforms.correlation, |input| {
            input[..y.len()].copy_from_slice(y);
            input[y.len()..].fill(0.0);
        });
        squared_magnitudes(simd, bins, out);
        // The power is real and even, so the forward transform is also the inverse.
        let sums = self.transform(simd, &transforms.correlation, |input| {
            input[..=half].copy_from_slice(&out[..=half]);
            input[half..].iter_mut().zip(out[..=half].iter().rev()).for_each(|(slot, power)| *slot = *power);
        });
        out.iter_mut().zip(sums).for_each(|(slot, sum)| *slot = sum.re / length as f32);
        out
    }
}

#[inline(always)]
fn hann(before: Complex32, here: Complex32, after: Complex32) -> f32 {
    (here * 0.5 - (before + after) * 0.25).norm_sqr()
}

#[simd]
fn taper_inner_bins<S: Simd>(_: S, bins: &[Complex32], out: &mut [f32]) {
    for (((out, &before), &here), &after) in out.iter_mut().zip(bins).zip(&bins[1..]).zip(&bins[2..]) {
        *out = 2.0 * hann(before, here, after);
    }
}

#[simd]
fn scaled<S: Simd>(_: S, values: &[f32], factor: f32, out: &mut [f32]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out = value * factor);
}

#[simd]
fn squared_magnitudes<S: Simd>(_: S, bins: &[Complex32], out: &mut [f32]) {
    for (out, bin) in out.iter_mut().zip(bins) {
        *out = bin.norm_sqr();
    }
}

#[simd]
fn magnitudes<S: Simd>(_: S, bins: &[Complex32], out: &mut [f32]) {
    for (out, bin) in out.iter_mut().zip(bins) {
        *out = bin.norm_sqr().sqrt();
    }
}

#[simd]
fn conjugate_products<S: Simd>(_: S, points: &mut [Complex32], factors: &[Complex32]) {
    points.iter_mut().zip(factors).for_each(|(point, factor)| *point = point.conj() * factor);
}

#[simd]
fn weighted<S: Simd>(_: S, bins: &[Complex32], weights: &[f32], out: &mut [Complex32]) {
    for ((out, bin), weight) in out.iter_mut().zip(bins).zip(weights) {
        *out = bin * weight;
    }
    out[weights.len()..].fill(Complex32::ZERO);
}
