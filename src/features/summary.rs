//! What a back end reports about one window.
//!
//! `x` is the conditioned window of `n` samples, `y` is `x` less its mean, and `d` holds the steps
//! `x[i + 1] - x[i]`. The spectrum is the DFT of `y` over `n`, with bin 0 exactly zero.

use bytemuck::{Pod, Zeroable};

pub use crate::compute::condition::INNER_EDGES;

/// More ranks than all features together ask for.
pub const MOST_RANKS: usize = 20;
/// Lag sums, from lag 0.
pub const LAGS: usize = 13;
/// Bins of a short-time spectrum, at most.
pub const FRAME_BINS: usize = 32;
/// STFT bins, and sub-bands, in the band.
pub const BAND_BINS: usize = 30;
/// Triangular mel filters.
pub const MEL_FILTERS: usize = 40;
/// Scales of each wavelet transform.
pub const SCALES: usize = 9;
/// The shares of the summed amplitude whose crossings a [`Shape`] reports.
pub const AMPLITUDE_SHARES: [f64; 3] = [0.05, 0.5, 0.95];
/// Likewise of the summed power.
pub const POWER_SHARES: [f64; 2] = [0.05, 0.95];
/// A peak is strong from this share of the highest amplitude.
pub const STRONG_PEAK: f32 = 0.3;
/// A peak stands above this many samples on each side.
pub const NEIGHBOURHOOD: usize = 10;

/// Only f64s, so that the GPU's results can be added in by position.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    pub moments: Moments,
    /// Σ |d|
    pub absolute_steps: f64,
    /// The length of the curve, less the `n - 1` of a flat one.
    pub excess_path: f64,
    /// Σ |x[i] + x[i + 1]|, measured from the original zero.
    pub area: f64,
    pub zero_crossings: f64,
    pub mean_crossings: f64,
    pub maxima: f64,
    pub minima: f64,
    /// Samples above their whole [`NEIGHBOURHOOD`].
    pub peaks: f64,
    /// Samples at or above each inner edge of the histogram.
    pub at_least: [f64; INNER_EDGES],
    /// The samples at the plan's ranks.
    pub ranks: [f64; MOST_RANKS],
    /// The middle two of each sample's distance from the nearer middle sample.
    pub deviation: [f64; 2],
    /// The middle two of d.
    pub step_median: [f64; 2],
    /// The middle two of |d|.
    pub absolute_step_median: [f64; 2],
    /// Σ k log2 k, where k is how often a value occurs.
    pub repeats: f64,
    /// Σ y[i] y[i + lag]
    pub lags: [f64; LAGS],
    /// The first lag up to `n / 3` with an autocorrelation under 1/e, or else `n`.
    pub decorrelation_lag: f64,
    /// Its amplitude crossings count the size of the mean in as bin 0.
    pub whole: Shape,
    pub band: Shape,
    /// Of the Hann-tapered, one-sided spectrum: only `power`, `peak` and `power_crossings`.
    pub welch: Shape,
    pub human_range: [Ramps; 1],
    pub subbands: [Ramps; BAND_BINS],
    pub mel: [Ramps; MEL_FILTERS + 1],
    /// Of the unnormalised spectrum of the pre-emphasised first samples, mean kept.
    pub head_mel: [Ramps; MEL_FILTERS + 1],
    pub spectrogram: Frames,
    pub stft: Frames,
    pub ricker: [Response; SCALES],
    pub morlet: [Envelope; SCALES],
}

impl Summary {
    /// Takes in what other stages have found. Each figure is zero in one of the two.
    pub fn join(&mut self, other: &Self) {
        let own = bytemuck::bytes_of_mut(self).iter_mut();
        own.zip(bytemuck::bytes_of(other)).for_each(|(own, other)| *own |= other);
    }
}

/// Sums over y. `t` is the sample's distance from the middle of the window, over `n`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    pub square: f64,
    pub cube: f64,
    pub fourth: f64,
    pub absolute: f64,
    /// Σ t y
    pub trend: f64,
    /// Σ t y²
    pub energy_trend: f64,
}

/// A description of the amplitudes `a[i]` of `m` consecutive bins.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    /// Σ a
    pub sum: f64,
    /// Σ a²
    pub power: f64,
    /// Σ a[i] / i, from i = 1
    pub harmonic: f64,
    /// Σ a[i] a[i + 1]
    pub neighbour_product: f64,
    /// Bins above both neighbours.
    pub turning_points: f64,
    pub peak: f64,
    pub peak_index: f64,
    /// The first turning point that is a [`STRONG_PEAK`], or else `m`.
    pub strong_index: f64,
    /// An index close to the centroid.
    pub centre: f64,
    /// Σ a ((i - centre) / m)^p for p = 1 to 4
    pub moments: [f64; 4],
    /// Σ q log2 q, where q = a² / power
    pub information: f64,
    /// The first index at which the running sum reaches each of [`AMPLITUDE_SHARES`].
    pub amplitude_crossings: [f64; 3],
    pub power_crossings: [f64; 2],
    /// a[0], a[1], a[2]
    pub head: [f64; 3],
    /// a[m - 1]
    pub last: f64,
}

/// The power of a run of bins under a falling and a rising ramp that add up to one. Any straight
/// weighting is a sum of the two with nothing to cancel. A single bin is all `falling`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Ramps {
    pub falling: f64,
    pub rising: f64,
}

impl Ramps {
    pub fn total(self) -> f64 {
        self.falling + self.rising
    }
}

/// Sums over the frames of a short-time transform.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Frames {
    pub power: [f64; FRAME_BINS],
    /// The summed cosines between the amplitudes of successive frames, neither of them silent.
    pub cosines: f64,
    pub pairs: f64,
}

/// Sums over the output `w` of one filter.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Response {
    pub square: f64,
    pub absolute: f64,
}

/// Of the magnitudes of one analytic wavelet's output.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Envelope {
    pub mean: f64,
    pub variance: f64,
}
