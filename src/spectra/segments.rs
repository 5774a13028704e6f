//! The power spectra of Hann-tapered segments that overlap by half, each less its own mean.
//!
//! Both devices transform two segments as one complex signal, which serves odd lengths too.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::mel::Cepstrum;
use super::segments_cpu::CpuSegments;
use crate::Band;
use crate::compute::Window;
use crate::compute::condition::Conditioned;
use crate::compute::fft::Planners;
use crate::compute::gpu::recipe::{Limits, Recipe};
use crate::compute::kernel::{CpuKernel, GpuKernel, Kernel, RowSize};
use crate::io::rows::ListColumn;

/// Segments whose powers are added in f32, before the sum moves to f64.
pub const IN_A_SUM: usize = 256;

/// What becomes of the segments' spectra.
#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    None,
    Mean,
    Cepstrum { mels: usize, coefficients: usize },
}

pub struct Segments {
    pub samples: usize,
    pub length: usize,
    pub count: usize,
    pub bins: Range<usize>,
    pub taper: Vec<f32>,
    /// For each of the bins: 2 if it stands for its mirror image too, or else 1. The devices' powers include it.
    pub sides: Vec<f32>,
    pub is_averaged: bool,
    pub cepstrum: Option<Cepstrum>,
    /// Turns a power into a density.
    density: f64,
    hertz_per_bin: f64,
}

pub fn hop(length: usize) -> usize {
    length.div_ceil(2)
}

pub fn count(samples: usize, length: usize) -> usize {
    (samples - length) / hop(length) + 1
}

/// Those in the band, or on one of its edges.
pub fn bins(length: usize, rate: f64, band: Band) -> Range<usize> {
    const ROUNDING: f64 = 1e-6;
    let [low, high] = [band.low, band.high].map(|hertz| hertz / rate * length as f64);
    (low - ROUNDING).ceil() as usize..((high + ROUNDING) as usize).min(length / 2) + 1
}

impl Segments {
    pub fn new(samples: usize, length: usize, rate: f64, band: Band, reduction: Reduction) -> Self {
        let (bins, taper, hertz_per_bin) = (bins(length, rate, band), super::hann(length), rate / length as f64);
        let cepstrum = match reduction {
            Reduction::Cepstrum { mels, coefficients } => {
                Some(Cepstrum::new(band, &bins, hertz_per_bin, mels, coefficients))
            }
            _ => None,
        };
        Self {
            samples,
            length,
            count: count(samples, length),
            sides: bins.clone().map(|bin| if bin == 0 || 2 * bin == length { 1.0 } else { 2.0 }).collect(),
            density: 1.0 / (rate * taper.iter().map(|&weight| f64::from(weight).powi(2)).sum::<f64>()),
            is_averaged: reduction == Reduction::Mean,
            bins,
            taper,
            cepstrum,
            hertz_per_bin,
        }
    }

    /// Of a row.
    pub fn values(&self) -> usize {
        let each = self.cepstrum.as_ref().map_or(self.bins.len(), |cepstrum| cepstrum.coefficients);
        if self.is_averaged { each } else { self.count * each }
    }

    /// What turns the square root of a power, or of a sum of all, into that of a density. Its square may not fit f32.
    pub fn gain(&self, conditioned: &Conditioned) -> f64 {
        let segments = if self.is_averaged { self.count as f64 } else { 1.0 };
        ((self.density / segments).sqrt() / conditioned.scale).min(f32::MAX.into())
    }

    pub fn finish_powers(&self, conditioned: &Conditioned, powers: &[f64], row: &mut [f64]) {
        let factor = self.gain(conditioned).powi(2);
        let out = ListColumn::begin(row, self.values());
        out.iter_mut().zip(powers).for_each(|(out, power)| *out = (power * factor) as f32);
    }

    pub fn finish_cepstra(&self, cepstrum: &Cepstrum, conditioned: &Conditioned, energies: &[f32], row: &mut [f64]) {
        let decibels = 10.0 * (self.density / self.hertz_per_bin).log10() - 20.0 * conditioned.scale.log10();
        if !cepstrum.transform(energies, decibels as f32, ListColumn::begin(row, self.values())) {
            ListColumn::set_null(row);
        }
    }
}

impl Kernel for Segments {
    fn size(&self) -> RowSize {
        RowSize { channels: 1, samples: self.samples, values: ListColumn::words(self.values()) }
    }

    fn on_cpu(self: Arc<Self>, level: Level, planners: &Arc<Planners>) -> Box<dyn CpuKernel> {
        Box::new(CpuSegments::new(self, level, planners))
    }

    fn on_gpu(&self) -> Option<&dyn GpuKernel> {
        Some(self)
    }
}

impl GpuKernel for Segments {
    fn recipe(&self, limits: Limits) -> Recipe {
        super::segments_gpu::recipe(self, limits)
    }

    fn finish(&self, _: &[Window], conditioned: &[Conditioned], summary: &[f64], row: &mut [f64]) {
        match &self.cepstrum {
            _ if conditioned[0].quality.missing_samples > 0 => ListColumn::set_null(row),
            Some(cepstrum) => {
                let energies = Vec::from_iter(summary.iter().map(|&energy| energy as f32));
                self.finish_cepstra(cepstrum, &conditioned[0], &energies, row);
            }
            None => self.finish_powers(&conditioned[0], summary, row),
        }
    }
}
