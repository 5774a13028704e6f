//! The octaves that a spectrum is cut into. Each gets a small model, with lags that suit its frequencies.
//!
//! Frequencies are counted in Fourier bins, which are cycles in the window.

use std::f64::consts::TAU;
use std::sync::Arc;

use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use crate::compute::fft::smooth_length;

/// The lowest frequency that is sought.
pub const FEWEST_CYCLES: f64 = 20.0;
/// The highest frequency must be at least this, or there are too few bins for a model.
pub const LEAST_TOP: f64 = 5.0 * FEWEST_CYCLES;
/// The bins reach this far below and above the octave, so that its modes keep their tails.
pub const MARGINS: [f64; 2] = [0.6, 1.25];
/// Octaves are split off while each keeps this many bins. The lowest takes all the rest.
const FEWEST_BINS: f64 = 600.0;
/// Cross-spectra are summed into one to two times this many cells.
const CELLS: usize = 512;

pub struct Octave {
    pub low: f64,
    pub high: f64,
    /// The first of its bins, margin included.
    pub first: usize,
    pub cells: usize,
    /// The bins in a cell.
    pub width: usize,
    pub forward: Arc<dyn Fft<f32>>,
    pub inverse: Arc<dyn Fft<f32>>,
}

/// From `top` down, those that reach above `bottom`.
pub fn octaves(bottom: f64, top: f64) -> Vec<Octave> {
    let (mut planner, mut octaves, mut high) = (FftPlanner::new(), Vec::new(), top);
    while high > bottom.max(FEWEST_CYCLES) {
        let is_lowest = high * (MARGINS[1] - MARGINS[0] / 2.0) < 2.0 * FEWEST_BINS;
        let low = if is_lowest { FEWEST_CYCLES } else { high / 2.0 };
        let first = (low * MARGINS[0]) as usize;
        let available = (high * MARGINS[1]) as usize - first;
        let width = 1 << (available / CELLS).max(1).ilog2();
        let cells = (1..=available / width).rfind(|&cells| smooth_length(cells) == cells).unwrap_or(1);
        let (forward, inverse) = (planner.plan_fft_forward(cells * width), planner.plan_fft_inverse(cells * width));
        octaves.push(Octave { low, high, first, cells, width, forward, inverse });
        high = low;
    }
    octaves
}

impl Octave {
    /// Also the samples of the slow complex signal that these bins make.
    pub fn bins(&self) -> usize {
        self.cells * self.width
    }

    /// The middle of a cell, in bins from the first.
    pub fn middle(&self, cell: usize) -> f64 {
        (cell * self.width) as f64 + (self.width - 1) as f64 / 2.0
    }

    /// The undamped frequency and the damping ratio of a pole of the slow signal.
    pub fn frequency_and_damping(&self, pole: Complex64) -> (f64, f64) {
        let exponent = Complex64::new(pole.norm().ln(), pole.arg().rem_euclid(TAU)) * (self.bins() as f64 / TAU);
        let frequency = exponent.re.hypot(exponent.im + self.first as f64);
        (frequency, -exponent.re / frequency)
    }
}
