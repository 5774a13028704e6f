//! Everything that takes an FFT.

use std::sync::{Arc, OnceLock};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use num_complex::Complex32;

use super::fft::{Fft, Planners, quick_length};
use super::{room, time};
use crate::compute::fft::{Buffers, RealFft, padded_products};
use crate::compute::simd::aligned;
use crate::features::plan::{HEAD_SAMPLES, Head, Morlet, PRE_EMPHASIS};
use crate::features::summary::Envelope;
use crate::features::{Plan, Stages};

/// The FFTs of a plan's stages, shared by all threads.
pub struct Transforms {
    window: Option<RealFft>,
    head: Option<RealFft>,
    /// Most signals never need it.
    correlation: OnceLock<RealFft>,
    pub morlet: Vec<Fft>,
    planners: Arc<Planners>,
}

impl Transforms {
    pub fn new(plan: &Plan, planners: &Arc<Planners>) -> Self {
        Self {
            window: plan.has(Stages::ON_SPECTRUM).then(|| RealFft::new(plan.samples, planners)),
            head: plan.has(Stages::HEAD_MEL).then(|| RealFft::new(HEAD_SAMPLES, planners)),
            correlation: OnceLock::new(),
            morlet: plan.morlet.iter().map(|morlet| planners.complex(morlet.points())).collect(),
            planners: planners.clone(),
        }
    }
}

/// The latest spectrum, and room to make the next.
#[derive(Default)]
pub struct Spectrum {
    input: Vec<f32>,
    bins: Vec<Complex32>,
    pub power: Vec<f32>,
    pub buffers: Buffers,
}

impl Spectrum {
    /// Transforms what `write` puts in the input, and returns the bins.
    fn transform<S: Simd>(&mut self, simd: S, fft: &RealFft, write: impl FnOnce(&mut [f32])) -> &mut [Complex32] {
        let (length, count) = (fft.length, fft.length / 2 + 1);
        let (input, bins) = (&mut room(&mut self.input, length)[..length], &mut room(&mut self.bins, count)[..count]);
        write(input);
        fft.transform(simd, input, 1.0, bins, &mut self.buffers);
        bins
    }

    fn square<S: Simd>(&mut self, simd: S, bins: usize) {
        squared_magnitudes(simd, &self.bins[..bins], room(&mut self.power, bins));
    }

    pub fn of_window<S: Simd>(&mut self, simd: S, transforms: &Transforms, y: &[f32]) {
        let fft = transforms.window.as_ref().expect("the stage is planned");
        let count = y.len() / 2 + 1;
        fft.transform(simd, y, 1.0 / y.len() as f32, &mut room(&mut self.bins, count)[..count], &mut self.buffers);
        self.bins[0] = Complex32::ZERO;
        self.square(simd, count);
    }

    pub fn of_head<S: Simd>(&mut self, simd: S, transforms: &Transforms, head: &Head, y: &[f32], mean: f32) {
        let fft = transforms.head.as_ref().expect("the stage is planned");
        let bins = self.transform(simd, fft, |input| {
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

    /// Of the latest window's response to one wavelet.
    pub fn envelope<S: Simd>(&self, simd: S, fft: &Fft, morlet: &Morlet, buffers: &mut Buffers) -> Envelope {
        let (bins, Buffers { points, scratch }) = (&self.bins[morlet.first_bin..], buffers);
        // The forward transform gives the inverse's values, in another order.
        let rows = fft.magnitudes(
            |first, out| padded_products(simd, bins, &morlet.weights, first, out),
            &mut aligned(points, fft.points())[..fft.points()],
            scratch,
            |magnitudes, count| time::envelope(simd, magnitudes, count),
        );
        let (mut count, mut mean, mut squares) = (0.0, 0.0, 0.0);
        for row in rows {
            let apart = row.mean - mean;
            count += 1.0;
            mean += apart / count;
            squares += row.variance + apart * (row.mean - mean);
        }
        Envelope { mean, variance: squares / count }
    }

    /// The lag sums of `y`, right from lag 0 to `last`. This replaces the latest spectrum.
    pub fn correlate<'a, S: Simd>(
        &mut self,
        simd: S,
        transforms: &Transforms,
        y: &[f32],
        last: usize,
        out: &'a mut Vec<f32>,
    ) -> &'a [f32] {
        let length = quick_length(y.len() + last);
        let fft = transforms.correlation.get_or_init(|| RealFft::new(length, &transforms.planners));
        let (half, out) = (length / 2, room(out, length / 2 + 1));
        let bins = self.transform(simd, fft, |input| {
            input[..y.len()].copy_from_slice(y);
            input[y.len()..].fill(0.0);
        });
        squared_magnitudes(simd, bins, out);
        // The power is real and even, so the forward transform is also the inverse.
        let sums = self.transform(simd, fft, |input| {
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
fn squared_magnitudes<S: Simd>(_: S, bins: &[Complex32], out: &mut [f32]) {
    for (out, bin) in out.iter_mut().zip(bins) {
        *out = bin.norm_sqr();
    }
}
