//! An octave of all channels as a slow complex signal: whitened, evened out, and correlated.

use std::f64::consts::TAU;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};

use super::octave::Octave;
use crate::compute::fft::rounded;
use crate::compute::simd::room;

/// The principal directions of the channels that an octave keeps.
const MOST_DIRECTIONS: usize = 16;
/// A direction with less of the strongest one's power is rounding error, as when a channel is a copy of another.
const LEAST_POWER: f64 = 3e-6;
/// Samples are near 1, so an octave with less power than this holds only the FFT's rounding error.
const ROUNDING_POWER: f64 = 1e-14;
/// Moments with much less than this share of the mean power are turned up no further.
const GAIN_FLOOR: f32 = 0.3;
/// Rows in a piece of a sum of products, after which the total moves to f64.
const PIECE_ROWS: usize = 2048;

#[derive(Default)]
pub struct Scratch {
    white: Vec<Complex32>,
    even: Vec<Complex32>,
    fft: Vec<Complex32>,
    planes: Vec<f32>,
    cross: Vec<Complex32>,
}

pub struct Signal<'a> {
    pub octave: &'a Octave,
    /// Samples by directions, which are uncorrelated and of equal power.
    pub white: MatRef<'a, Complex32>,
    /// Channels by directions: what each direction adds to each channel.
    pub to_channels: Mat<Complex64>,
    /// For each sample, the factor that turns bursts down.
    pub gain: Vec<f32>,
    /// The cross-spectra of the evened signal: a row for each cell, which holds a matrix by columns.
    pub cross: MatRef<'a, Complex32>,
}

pub fn widened(value: Complex32) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

pub fn single(matrix: MatRef<Complex64>) -> Mat<Complex32> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| rounded(matrix[(row, column)]))
}

impl<'a> Signal<'a> {
    /// `spectrum` is bins by channels. There is no signal if the octave is empty.
    pub fn new(octave: &'a Octave, spectrum: MatRef<Complex32>, scratch: &'a mut Scratch) -> Option<Self> {
        let (bins, level) = (octave.bins(), Level::new());
        let part = spectrum.subrows(octave.first, bins);
        let total = covariance(part);
        let mix = whitener(total.as_ref(), ROUNDING_POWER)?;
        let directions = mix.nrows();
        let white = &mut room(&mut scratch.white, bins * directions)[..bins * directions];
        let out = MatMut::from_column_major_slice_mut(white, bins, directions);
        matmul(out, Accum::Replace, part, single(mix.transpose()), Complex32::ONE, Par::Seq);
        let needed = octave.inverse.get_inplace_scratch_len().max(octave.forward.get_inplace_scratch_len());
        let fft = room(&mut scratch.fft, needed);
        octave.inverse.process_with_scratch(white, fft);

        let gain = dispatch!(level, simd => gain(simd, white, bins));
        let even = &mut room(&mut scratch.even, bins)[..bins];
        let planes = &mut room(&mut scratch.planes, 2 * bins * directions)[..2 * bins * directions];
        for (direction, planes) in white.chunks_exact(bins).zip(planes.chunks_exact_mut(2 * bins)) {
            dispatch!(level, simd => amplify(simd, direction, &gain, even));
            octave.forward.process_with_scratch(even, fft);
            split(even, octave.cells, planes);
        }
        let cross = room(&mut scratch.cross, octave.cells * directions * directions);
        dispatch!(level, simd => pool(simd, planes, [octave.cells, bins], cross));
        Some(Self {
            octave,
            white: MatRef::from_column_major_slice(white, bins, directions),
            to_channels: &total * mix.adjoint(),
            gain,
            cross: MatRef::from_column_major_slice(
                &cross[..octave.cells * directions.pow(2)],
                octave.cells,
                directions.pow(2),
            ),
        })
    }

    pub fn directions(&self) -> usize {
        self.white.ncols()
    }

    /// For each column of `weights`, the weighted sum of the cells' matrices.
    pub fn sums(&self, weights: MatRef<Complex32>) -> Vec<Mat<Complex64>> {
        let (sums, size) = (self.cross.transpose() * weights, self.directions());
        sums.col_iter().map(|sum| Mat::from_fn(size, size, |row, column| widened(sum[column * size + row]))).collect()
    }

    /// Cells by lags from 0: the weights that make correlations of cross-spectra.
    pub fn lag_weights(&self, lags: usize) -> Mat<Complex32> {
        let octave = self.octave;
        let mut weights = Mat::zeros(octave.cells, lags);
        for lag in 0..lags {
            let angle = TAU * lag as f64 / octave.bins() as f64;
            let (mut weight, step) =
                (Complex64::cis(angle * octave.middle(0)), Complex64::cis(angle * octave.width as f64));
            for out in weights.col_as_slice_mut(lag) {
                *out = rounded(weight);
                weight *= step;
            }
        }
        weights
    }
}

fn covariance(part: MatRef<Complex32>) -> Mat<Complex64> {
    let mut total = Mat::<Complex64>::zeros(part.ncols(), part.ncols());
    for first in (0..part.nrows()).step_by(PIECE_ROWS) {
        let piece = part.subrows(first, PIECE_ROWS.min(part.nrows() - first));
        let sum = piece.transpose() * piece.conjugate();
        faer::zip!(&mut total, &sum).for_each(|faer::unzip!(total, sum)| *total += widened(*sum));
    }
    total
}

/// Its rows are mixes of the channels that are uncorrelated and of unit power, so that units and copied channels drop
/// out. Channels with no more power than `floor` are left out.
pub fn whitener(covariance: MatRef<Complex64>, floor: f64) -> Option<Mat<Complex64>> {
    let size = covariance.nrows();
    let powers = (0..size).map(|at| covariance[(at, at)].re);
    let scales: Vec<_> = powers.map(|power| if power > floor { power.sqrt().recip() } else { 0.0 }).collect();
    let correlation = Mat::from_fn(size, size, |row, column| covariance[(row, column)] * scales[row] * scales[column]);
    let eigen = correlation.self_adjoint_eigen(Side::Lower).ok()?;
    let power = |rank: usize| eigen.S()[size - 1 - rank].re;
    let kept = (0..size.min(MOST_DIRECTIONS)).take_while(|&rank| power(rank) > LEAST_POWER * power(0)).count();
    let entry = |rank, channel| eigen.U()[(channel, size - 1 - rank)].conj() * (scales[channel] / power(rank).sqrt());
    (kept > 0).then(|| Mat::from_fn(kept, size, entry))
}

/// A triangular moving average, as two running means of `length` samples would give. The ends are held.
#[inline(always)]
pub fn smoothed(values: &[f32], length: usize) -> Vec<f32> {
    let [before, after] = [values[0], values[values.len() - 1]].map(|end| vec![end; length - 1]);
    let (padded, mut out) = ([&before, values, &after].concat(), vec![0.0; values.len()]);
    for shift in 0..2 * length - 1 {
        let weight = (length - shift.abs_diff(length - 1)) as f32 / length.pow(2) as f32;
        out.iter_mut().zip(&padded[shift..]).for_each(|(out, value)| *out += weight * value);
    }
    out
}

#[inline(always)]
pub fn average(values: &[f32]) -> f32 {
    let (runs, rest) = values.as_chunks::<16>();
    let mut sums = [0.0; 16];
    runs.iter().for_each(|run| sums.iter_mut().zip(run).for_each(|(sum, value)| *sum += value));
    sums.iter().chain(rest).sum::<f32>() / values.len() as f32
}

/// Without it, a few heavy vehicles would be the whole sample.
#[simd]
fn gain<S: Simd>(_: S, white: &[Complex32], samples: usize) -> Vec<f32> {
    let mut power = vec![0.0; samples];
    for direction in white.chunks_exact(samples) {
        power.iter_mut().zip(direction).for_each(|(power, sample)| *power += sample.norm_sqr());
    }
    let mut gain = smoothed(&power, 5);
    let scale = average(&gain).recip();
    for gain in &mut gain {
        // To the power of -3/4.
        let root = (*gain * scale + GAIN_FLOOR).sqrt();
        *gain = (root * root.sqrt()).recip();
    }
    gain
}

#[simd]
fn amplify<S: Simd>(_: S, samples: &[Complex32], gain: &[f32], out: &mut [Complex32]) {
    let scale = (samples.len() as f32).recip();
    out.iter_mut().zip(samples).zip(gain).for_each(|((out, sample), gain)| *out = sample * (gain * scale));
}

/// Real parts, then imaginary ones; in each, the first bin of every cell, then the second, and so on.
fn split(bins: &[Complex32], cells: usize, planes: &mut [f32]) {
    let (width, (real, imaginary)) = (bins.len() / cells, planes.split_at_mut(bins.len()));
    for (offset, (real, imaginary)) in real.chunks_exact_mut(cells).zip(imaginary.chunks_exact_mut(cells)).enumerate() {
        for ((real, imaginary), cell) in real.iter_mut().zip(imaginary).zip(bins.chunks_exact(width)) {
            (*real, *imaginary) = (cell[offset].re, cell[offset].im);
        }
    }
}

/// Sums the products of every two directions over each cell.
#[simd]
fn pool<S: Simd>(_: S, planes: &[f32], [cells, bins]: [usize; 2], cross: &mut [Complex32]) {
    let directions = planes.len() / (2 * bins);
    let (mut real, mut imaginary) = (vec![0.0; cells], vec![0.0; cells]);
    let (real, imaginary) = (&mut real[..cells], &mut imaginary[..cells]);
    for row in 0..directions {
        for column in 0..=row {
            real.fill(0.0);
            imaginary.fill(0.0);
            for first in (0..bins).step_by(cells) {
                let plane = |number: usize| &planes[number * bins + first..][..cells];
                let (a, b, c, d) = (plane(2 * row), plane(2 * row + 1), plane(2 * column), plane(2 * column + 1));
                for cell in 0..cells {
                    real[cell] += a[cell] * c[cell] + b[cell] * d[cell];
                    imaginary[cell] += b[cell] * c[cell] - a[cell] * d[cell];
                }
            }
            for (place, sign) in [(column * directions + row, 1.0), (row * directions + column, -1.0)] {
                let out = &mut cross[place * cells..][..cells];
                for cell in 0..cells {
                    out[cell] = Complex32::new(real[cell], sign * imaginary[cell]);
                }
            }
        }
    }
}
