//! How the channels of a window move together, band by band.
//!
//! For two channels it is the Fisher transform of their correlation. For a channel with itself it is its level in dB,
//! less the mean level of the live channels. Both follow the mode shapes, and neither the loading.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::cross::{CpuCrossSpectra, CrossSpectra};
use crate::compute::condition::Conditioned;
use crate::compute::fft::Planners;
use crate::compute::gpu::recipe::{Limits, Recipe};
use crate::compute::kernel::{CpuKernel, GpuKernel, Kernel, RowSize, Thread};
use crate::compute::{Quality, Window};
use crate::signal::Band;

pub const BANDS: usize = 64;
const BINS_IN_A_BAND: usize = 4;
const BINS: usize = BANDS * BINS_IN_A_BAND;
/// Keeps the Fisher transform finite.
const MOST_CORRELATION: f64 = 0.9999;
/// Up to this many channels, every two are a pair. Beyond, each is paired with so many that follow it.
const MOST_FOR_ALL_PAIRS: usize = 16;
const NEIGHBOURS: usize = 4;

pub struct Coupling {
    cross: CrossSpectra,
    /// For each channel, its pair with itself.
    own_pairs: Vec<usize>,
    /// Those that are wanted, in the order of the columns.
    bands: Vec<usize>,
}

/// The length of a frame, and its bins in the band.
fn frame(rate: f64, band: Band) -> (usize, Range<usize>) {
    let length = ((BINS as f64 * rate / (band.high - band.low) / 2.0).round_ties_even() as usize).saturating_mul(2);
    let first = ((band.low * length as f64 / rate) as usize + 1).min((length / 2 + 1).saturating_sub(BINS));
    (length, first..first + BINS)
}

/// That of three frames.
pub fn shortest_window(rate: f64, band: Band) -> usize {
    frame(rate, band).0.saturating_mul(2)
}

/// The middle of each band, in Hz.
pub fn frequencies(rate: f64, band: Band) -> Vec<f64> {
    let (length, bins) = frame(rate, band);
    bins.step_by(BINS_IN_A_BAND)
        .map(|bin| (bin as f64 + (BINS_IN_A_BAND - 1) as f64 / 2.0) * rate / length as f64)
        .collect()
}

/// In rising order, each channel's with itself included. With `references`, every other pair has one of those.
pub fn pairs(channels: usize, references: &[usize]) -> Vec<[usize; 2]> {
    let reach = if channels <= MOST_FOR_ALL_PAIRS { channels } else { NEIGHBOURS };
    let partners = |a: usize| match references {
        [] => Vec::from_iter(a..channels.min(a + reach + 1)),
        _ if references.contains(&a) => Vec::from_iter(a..channels),
        _ => [a].into_iter().chain(references.iter().copied().filter(|&b| b > a)).collect(),
    };
    (0..channels).flat_map(|a| partners(a).into_iter().map(move |b| [a, b])).collect()
}

impl Coupling {
    /// The window is no shorter than the shortest, and `pairs` are as that function gives them.
    pub fn new(samples: usize, rate: f64, band: Band, pairs: Vec<[usize; 2]>, bands: Vec<usize>) -> Self {
        let own_pairs = Vec::from_iter((0..pairs.len()).filter(|&at| pairs[at][0] == pairs[at][1]));
        let ((segment, bins), channels) = (frame(rate, band), own_pairs.len());
        let cross =
            CrossSpectra { channels, samples, segment, bins, bins_in_a_band: BINS_IN_A_BAND, pairs, imaginary: false };
        Self { cross, own_pairs, bands }
    }

    /// A dead or missing channel has no values, and leaves the others theirs.
    fn finish(&self, conditioned: &[Conditioned], sums: &[f64], values: &mut [f64]) {
        let sums = sums.as_chunks::<BANDS>().0;
        let inverse_root = |(own, &pair): (&Conditioned, &usize)| {
            let is_live = own.quality.missing_samples == 0 && !own.quality.constant;
            sums[pair].map(|power| if is_live && power > 0.0 { 1.0 / power.sqrt() } else { f64::NAN })
        };
        let factors = Vec::from_iter(conditioned.iter().zip(&self.own_pairs).map(inverse_root));
        let level = |(factors, own): (&[f64; BANDS], &Conditioned)| {
            let scale = own.scale.ln();
            factors.map(|factor| -20.0 * std::f64::consts::LOG10_E * (factor.ln() + scale))
        };
        let levels = Vec::from_iter(factors.iter().zip(conditioned).map(level));
        let live = |band: usize| levels.iter().map(move |own| own[band]).filter(|level| !level.is_nan());
        let means: [f64; BANDS] = std::array::from_fn(|band| crate::compute::stats::mean(live(band)));
        for ((&[a, b], sums), row) in self.cross.pairs.iter().zip(sums).zip(values.chunks_mut(self.bands.len())) {
            for (value, &band) in row.iter_mut().zip(&self.bands) {
                let correlation =
                    (sums[band] * factors[a][band] * factors[b][band]).clamp(-MOST_CORRELATION, MOST_CORRELATION);
                *value = if a == b {
                    levels[a][band] - means[band]
                } else {
                    0.5 * ((1.0 + correlation) / (1.0 - correlation)).ln()
                };
            }
        }
    }
}

impl Kernel for Coupling {
    fn size(&self) -> RowSize {
        let CrossSpectra { channels, samples, ref pairs, .. } = self.cross;
        RowSize { channels, samples, values: pairs.len() * self.bands.len() }
    }

    fn on_cpu(self: Arc<Self>, level: Level, planners: &Arc<Planners>) -> Box<dyn CpuKernel> {
        Box::new(Prepared { cross: CpuCrossSpectra::new(&self.cross, level, planners), coupling: self })
    }

    fn on_gpu(&self) -> Option<&dyn GpuKernel> {
        Some(self)
    }
}

struct Prepared {
    cross: CpuCrossSpectra,
    coupling: Arc<Coupling>,
}

impl CpuKernel for Prepared {
    fn run(&self, channels: &[Window], values: &mut [f64], quality: &mut [Quality], thread: &mut Thread) {
        let (conditioned, sums) = self.cross.run(&self.coupling.cross, channels, thread);
        quality.iter_mut().zip(conditioned).for_each(|(quality, own)| *quality = own.quality);
        self.coupling.finish(conditioned, sums, values);
        thread.stopwatch.lap("finish");
    }
}

impl GpuKernel for Coupling {
    fn recipe(&self, limits: Limits) -> Recipe {
        self.cross.recipe(limits)
    }

    fn finish(&self, _: &[Window], conditioned: &[Conditioned], summary: &[f64], values: &mut [f64]) {
        Coupling::finish(self, conditioned, summary, values);
    }
}
