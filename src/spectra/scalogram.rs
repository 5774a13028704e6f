//! The magnitudes of a Morlet wavelet transform, averaged over frames.
//!
//! A wavelet passes a narrow band, so its complex envelope changes slowly. Each octave is therefore computed at points
//! some samples apart, by short inverse FFTs of overlapping blocks. The magnitude has sharp dips, so it is taken at
//! every sample, from the interpolated envelope.

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
use num_complex::{Complex32, Complex64};

use super::scalogram_cpu::CpuScalogram;
use crate::Band;
use crate::compute::Window;
use crate::compute::condition::Conditioned;
use crate::compute::fft::{Planners, rounded};
use crate::compute::gpu::recipe::{Limits, Recipe};
use crate::compute::kernel::{CpuKernel, GpuKernel, Kernel, RowSize};
use crate::io::rows::ListColumn;

/// Radians of the wave in one standard deviation of the wavelet's Gaussian.
const OMEGA: f64 = 6.0;
/// In samples. It bounds the length of a block.
pub const LONGEST_PERIOD: usize = 1 << 20;
/// With so many points in a period, and so many taps, interpolation errs by under 2e-5 of the wavelet's gain.
const POINTS_IN_A_PERIOD: f64 = 4.0;
pub const TAPS: usize = 6;
/// Points at each end of a block that are not kept: five standard deviations of an octave's longest wavelet, and the taps.
pub const MARGIN: usize = 44;
/// Each is quick, and fits in a workgroup's memory.
const BLOCK_POINTS: [usize; 8] = [128, 192, 256, 384, 512, 768, 1024, 1536];

pub struct Scalogram {
    pub samples: usize,
    pub scales: usize,
    /// The first sample of each frame, and the end of the last.
    pub starts: Vec<u32>,
    pub octaves: Vec<Octave>,
}

/// Wavelets whose envelopes are computed at the same points.
pub struct Octave {
    pub first_scale: usize,
    pub wavelets: Vec<Wavelet>,
    /// The samples from one point to the next: a power of two.
    pub step: usize,
    /// Of a block, with its margins.
    pub points: usize,
    pub blocks: usize,
    /// Lagrange's weights: by tap, and then by a sample's place between two points.
    pub taps: Vec<f32>,
}

pub struct Wavelet {
    /// The bin that is moved to 0 Hz, so that the envelope does not turn.
    pub centre: usize,
    /// For the conjugates of a block's bins, from 0 on. A forward FFT then does for the inverse.
    pub weights: Vec<Complex32>,
}

/// Above it, a sine's mirror image would ripple the magnitude by over 1%.
pub fn usual_band(rate: f64) -> Band {
    Band { low: 0.004 * rate, high: 0.4 * rate }
}

/// Rising by equal ratios, from edge to edge.
pub fn frequencies(Band { low, high }: Band, scales: usize) -> impl Iterator<Item = f64> {
    let last = (scales - 1).max(1);
    (0..scales).map(move |at| if at == last { high } else { low * (high / low).powf(at as f64 / last as f64) })
}

impl Wavelet {
    /// It is sampled as PyWavelets does it: by its integral over each sample, on a grid that starts eight standard
    /// deviations before its middle. Its gain is such that a sine at its frequency gives the sine's amplitude.
    fn new(cycles: f64, length: usize, points: usize) -> Self {
        let (scale, sinc) = (OMEGA / TAU / cycles, |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) });
        let (shift, gain) = (0.5 - (8.0 * scale).fract(), 2.0 / sinc(cycles) / length as f64);
        let weight = |bin: usize| {
            let own = bin as f64 / length as f64;
            let size = gain * sinc(own) * (-0.5 * (OMEGA * (own / cycles - 1.0)).powi(2)).exp();
            rounded(Complex64::cis(TAU * own * shift) * size)
        };
        let centre = (cycles * length as f64).round() as usize;
        Self { centre, weights: (0..(2 * centre + 1).min(points)).map(weight).collect() }
    }
}

impl Octave {
    fn new(samples: usize, first_scale: usize, cycles: &[f64]) -> Self {
        let step = step(cycles[0]);
        let blocks = |points: usize| samples.div_ceil(step * (points - 2 * MARGIN));
        let cost = |&points: &usize| (blocks(points) as f64 * points as f64 * (points as f64).log2()) as u64;
        let points = BLOCK_POINTS.into_iter().min_by_key(cost).expect("there are some");
        let weight = |at: usize| {
            let (tap, place) = (at / step, (TAPS / 2 - 1) as f64 + (at % step) as f64 / step as f64);
            let others = (0..TAPS).filter(|&other| other != tap).map(|other| other as f64);
            others.map(|other| (place - other) / (tap as f64 - other)).product::<f64>() as f32
        };
        let wavelets = cycles.iter().map(|&cycles| Wavelet::new(cycles, step * points, points)).collect();
        Self {
            first_scale,
            wavelets,
            step,
            points,
            blocks: blocks(points),
            taps: (0..TAPS * step).map(weight).collect(),
        }
    }

    /// Of a block, in samples.
    pub fn length(&self) -> usize {
        self.step * self.points
    }

    /// The samples from one block to the next.
    pub fn hop(&self) -> usize {
        self.step * (self.points - 2 * MARGIN)
    }
}

fn step(cycles: f64) -> usize {
    1 << ((1.0 / POINTS_IN_A_PERIOD / cycles) as usize).max(1).ilog2()
}

impl Scalogram {
    /// The frequencies are in `cycles` per sample, and rise.
    pub fn new(samples: usize, cycles: &[f64], frames: usize) -> Self {
        let mut done = 0;
        let octave = |cycles: &[f64]| {
            done += cycles.len();
            Octave::new(samples, done - cycles.len(), cycles)
        };
        Self {
            samples,
            scales: cycles.len(),
            starts: (0..=frames as u64).map(|frame| (frame * samples as u64 / frames as u64) as u32).collect(),
            octaves: cycles.chunk_by(|&a, &b| step(a) == step(b)).map(octave).collect(),
        }
    }

    pub fn frames(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn frame(&self, number: usize) -> Range<usize> {
        self.starts[number] as usize..self.starts[number + 1] as usize
    }

    /// The `sums` of magnitudes are by scale, and then by frame.
    pub fn finish_sums(&self, conditioned: &Conditioned, sums: &[f64], row: &mut [f64]) {
        if conditioned.quality.missing_samples > 0 {
            return ListColumn::set_null(row);
        }
        for (frame, out) in ListColumn::begin(row, sums.len()).chunks_exact_mut(self.scales).enumerate() {
            let factor = 1.0 / conditioned.scale / self.frame(frame).len() as f64;
            let sums = sums.chunks_exact(self.frames());
            out.iter_mut().zip(sums).for_each(|(out, sums)| *out = (sums[frame] * factor) as f32);
        }
    }
}

impl Kernel for Scalogram {
    fn size(&self) -> RowSize {
        RowSize { channels: 1, samples: self.samples, values: ListColumn::words(self.frames() * self.scales) }
    }

    fn on_cpu(self: Arc<Self>, level: Level, planners: &Arc<Planners>) -> Box<dyn CpuKernel> {
        Box::new(CpuScalogram::new(self, level, planners))
    }

    fn on_gpu(&self) -> Option<&dyn GpuKernel> {
        Some(self)
    }
}

impl GpuKernel for Scalogram {
    fn recipe(&self, limits: Limits) -> Recipe {
        super::scalogram_gpu::recipe(self, limits)
    }

    fn finish(&self, _: &[Window], conditioned: &[Conditioned], summary: &[f64], row: &mut [f64]) {
        self.finish_sums(&conditioned[0], summary, row);
    }
}
