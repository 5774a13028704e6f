//! Whether the spectrum has a peak at a pole.
//!
//! A real record is never quite linear or steady, so a model spends spare poles on the flanks of its large peaks and on
//! the edges of filters. Those poles are stable and strong, but have no peak of their own.

use std::ops::RangeInclusive;

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use num_complex::{Complex32, Complex64};

use super::signal::Signal;
use crate::compute::fft::rounded;

/// The spectrum is averaged over the half-power width, and at least this many bins to either side.
const FEWEST_BINS: f64 = 3.0;
/// On both sides of a pole, the spectrum must fall by this factor before it rises by that.
const FALL: f64 = 1.5;
const RISE: f64 = 2.0;
/// Without this noise floor, the beamformer would shut the mode itself out for any error in its shape.
const LOADING: f64 = 0.02;

/// The frequencies, in bins, between which the pole's peak stands.
pub fn extent(signal: &Signal, shape: &Col<Complex64>, frequency: f64, damping: f64) -> Option<RangeInclusive<f64>> {
    let (octave, width) = (signal.octave, signal.octave.width as f64);
    let centre = (((frequency - octave.first as f64 + 0.5) / width) as usize).min(octave.cells - 1);
    let half_width = (damping * frequency).max(FEWEST_BINS);
    let reach = (half_width / width).round() as usize;
    let mut sums = vec![0.0];
    for power in spectrum_along(signal, shape, centre, reach.max(1))? {
        sums.push(sums[sums.len() - 1] + f64::from(power.re));
    }
    let level = |cell: usize| {
        let (from, to) = (cell.saturating_sub(reach), (cell + reach + 1).min(octave.cells));
        (sums[to] - sums[from]) / (to - from) as f64
    };
    let height = (centre.saturating_sub(reach.max(1))..(centre + reach.max(1) + 1).min(octave.cells))
        .map(level)
        .fold(0.0, f64::max);
    let foot = |cells: &mut dyn Iterator<Item = usize>| {
        let cell = cells.skip(reach).find(|&cell| !(height / FALL..height * RISE).contains(&level(cell)))?;
        (level(cell) < height).then(|| octave.first as f64 + octave.middle(cell))
    };
    Some(foot(&mut (0..centre).rev())?..=foot(&mut (centre + 1..octave.cells))?)
}

/// The spectrum of the mix that passes `shape` and shuts out the other modes near it: a minimum-variance beamformer.
fn spectrum_along(signal: &Signal, shape: &Col<Complex64>, centre: usize, reach: usize) -> Option<Vec<Complex32>> {
    let size = signal.directions();
    let near = (8 * reach).max(4 * size / signal.octave.width);
    let weights = Mat::from_fn(signal.octave.cells, 1, |cell, _| {
        if cell.abs_diff(centre) <= near { Complex32::ONE } else { Complex32::ZERO }
    });
    let mut around = signal.sums(weights.as_ref()).pop()?;
    let floor = LOADING * around.diagonal().column_vector().sum().re;
    (0..size).for_each(|at| around[(at, at)] += floor);
    let mix = around.llt(Side::Lower).ok()?.solve(shape);
    let scale = mix.squared_norm_l2().recip();
    let products = Col::from_fn(size * size, |at| rounded(mix[at % size].conj() * mix[at / size] * scale));
    Some((signal.cross * products).iter().copied().collect())
}
