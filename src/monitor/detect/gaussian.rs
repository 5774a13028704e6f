//! A normal distribution of rows that have gaps: its fit by expectation-maximisation (EM), and what the other values
//! of a row predict of each.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, MatRef, Side};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::compute::matrix::gram;
use crate::{Error, Result, Watch};

const RIDGE: f64 = 1e-6;
const TOLERANCE: f64 = 1e-5;
/// Of Student's t, whose tails let a few odd rows belong to either of two distributions.
const DEGREES_OF_FREEDOM: f64 = 8.0;
/// Rows that a thread takes at a time.
const PIECE_ROWS: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Gaussian {
    mean: Vec<f64>,
    /// The inverse of the covariance.
    precision: Vec<f64>,
}

/// Of a symmetric positive definite matrix, flat.
pub fn inverse(matrix: &Mat<f64>) -> Result<Vec<f64>> {
    let inverse = matrix
        .llt(Side::Lower)
        .map_err(|_| Error::Failed("the baseline's values are too extreme to model".into()))?
        .inverse();
    Ok(inverse.col_iter().flat_map(|column| column.iter().copied()).collect())
}

/// What follows from one pattern of gaps.
#[derive(Default)]
struct Gaps {
    channels: Vec<usize>,
    /// Their covariance given the other channels.
    covariance: Vec<f64>,
    /// That of their precision, if there are any.
    determinant: f64,
    pulls: Vec<f64>,
}

/// What one distribution uses again from row to row.
#[derive(Default)]
pub struct Scratch {
    gaps: Gaps,
    filled: Vec<f64>,
    pull: Vec<f64>,
}

/// A row with gaps, and its weight in a fit.
pub type Weighted<'a> = (&'a [f64], f64);

impl Gaps {
    fn set(&mut self, row: &[f64], precision: &[f64]) {
        let missing = || (0..row.len()).filter(|&channel| row[channel].is_nan());
        if self.channels.iter().copied().eq(missing()) {
            return;
        }
        self.channels.clear();
        self.channels.extend(missing());
        self.covariance.clear();
        self.covariance.extend(
            self.channels.iter().flat_map(|&a| self.channels.iter().map(move |&b| precision[a * row.len() + b])),
        );
        // Gauss-Jordan in place: for a handful of channels, a library call costs more than the work.
        let (size, matrix) = (self.channels.len(), &mut self.covariance);
        let mut determinant = 1.0;
        for pivot in 0..size {
            let scale = std::mem::replace(&mut matrix[pivot * size + pivot], 1.0).recip();
            determinant /= scale;
            self.pulls.clear();
            self.pulls.extend(matrix[pivot * size..][..size].iter().map(|value| value * scale));
            for line in matrix.chunks_exact_mut(size) {
                let factor = std::mem::take(&mut line[pivot]);
                line.iter_mut().zip(&self.pulls).for_each(|(value, pull)| *value -= factor * pull);
            }
            matrix[pivot * size..][..size].copy_from_slice(&self.pulls);
        }
        self.determinant = determinant;
    }

    /// Writes the row less the mean, with what is to be expected in its gaps.
    fn fill(&mut self, row: &[f64], model: &Gaussian, filled: &mut [f64]) {
        self.set(row, &model.precision);
        filled
            .iter_mut()
            .zip(row)
            .zip(&model.mean)
            .for_each(|((out, value), mean)| *out = if value.is_nan() { 0.0 } else { value - mean });
        self.pulls.clear();
        self.pulls.extend(self.channels.iter().map(|&channel| dot(model.line(channel), filled)));
        for (&channel, line) in self.channels.iter().zip(self.covariance.chunks_exact(self.channels.len().max(1))) {
            filled[channel] = -dot(line, &self.pulls);
        }
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A symmetric `matrix` times `vector`.
pub fn apply(matrix: &[f64], vector: &[f64], out: &mut [f64]) {
    out.fill(0.0);
    for (line, value) in matrix.chunks_exact(vector.len()).zip(vector) {
        out.iter_mut().zip(line).for_each(|(out, weight)| *out += weight * value);
    }
}

impl Gaussian {
    /// Mean zero and unit variances.
    pub fn standard(channels: usize) -> Self {
        Self {
            mean: vec![0.0; channels],
            precision: (0..channels * channels).map(|cell| f64::from(cell % (channels + 1) == 0)).collect(),
        }
    }

    /// `precision` is the inverse of the covariance, flat.
    pub fn new(mean: Vec<f64>, precision: Vec<f64>) -> Self {
        Self { mean, precision }
    }

    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    fn line(&self, channel: usize) -> &[f64] {
        &self.precision[channel * self.mean.len()..][..self.mean.len()]
    }

    fn precision_matrix(&self) -> Mat<f64> {
        MatRef::from_row_major_slice(&self.precision, self.mean.len(), self.mean.len()).to_owned()
    }

    pub fn variance_along(&self, direction: &[f64]) -> Result<f64> {
        let mut product = vec![0.0; direction.len()];
        apply(&inverse(&self.precision_matrix())?, direction, &mut product);
        Ok(dot(direction, &product))
    }

    /// Adds variance along a direction, by the formula of Sherman and Morrison.
    pub fn widened(mut self, direction: &[f64], variance: f64) -> Self {
        let mut pull = vec![0.0; direction.len()];
        apply(&self.precision, direction, &mut pull);
        let scale = variance / (1.0 + variance * dot(direction, &pull));
        for (line, own) in self.precision.chunks_exact_mut(pull.len()).zip(&pull) {
            line.iter_mut().zip(&pull).for_each(|(value, other)| *value -= scale * own * other);
        }
        self
    }

    /// Takes up to `steps` from this distribution to the likeliest for `rows`. Rows with the same gaps should be
    /// neighbours.
    pub fn fit(mut self, rows: &[Weighted], steps: usize, watch: &Watch) -> Result<Self> {
        let (size, count) = (self.mean.len(), rows.iter().map(|row| row.1).sum::<f64>());
        let (whole, gapped): (Vec<Weighted>, Vec<_>) =
            rows.iter().partition(|row| row.0.iter().all(|value| !value.is_nan()));
        // A last column of ones makes the sums come with the products.
        let cell = |row: usize, column| whole[row].0.get(column).unwrap_or(&1.0) * whole[row].1.sqrt();
        let of_whole = gram(Mat::from_fn(whole.len(), size + 1, cell).as_ref());
        let mut last = Mat::zeros(size, size);
        for _ in 0..steps {
            watch.check()?;
            let pieces: Vec<_> =
                gapped.par_chunks(PIECE_ROWS.max(gapped.len() / 64)).map(|rows| self.expected_products(rows)).collect();
            let products = pieces.into_iter().fold(of_whole.clone(), |sum, piece| sum + piece);
            let mean: Vec<_> = (0..size).map(|channel| products[(size, channel)] / count).collect();
            let covariance = Mat::from_fn(size, size, |a, b| {
                products[(a, b)] / count - mean[a] * mean[b] + if a == b { RIDGE } else { 0.0 }
            });
            let change = mean
                .iter()
                .zip(&self.mean)
                .map(|(new, old)| (new - old).abs())
                .fold((&covariance - &last).norm_max(), f64::max);
            (self, last) = (Self { mean, precision: inverse(&covariance)? }, covariance);
            if change < TOLERANCE * last.norm_max() || gapped.is_empty() {
                break;
            }
        }
        Ok(self)
    }

    fn expected_products(&self, rows: &[Weighted]) -> Mat<f64> {
        let (size, mut gaps) = (self.mean.len(), Gaps::default());
        let (mut filled, mut conditional_covariance) =
            (vec![0.0; rows.len() * (size + 1)], Mat::<f64>::zeros(size + 1, size + 1));
        for (&(row, weight), filled) in rows.iter().zip(filled.chunks_exact_mut(size + 1)) {
            gaps.fill(row, self, &mut filled[..size]);
            filled[size] = weight.sqrt();
            filled.iter_mut().zip(&self.mean).for_each(|(value, mean)| *value = (*value + mean) * weight.sqrt());
            for (&a, line) in gaps.channels.iter().zip(gaps.covariance.chunks_exact(gaps.channels.len())) {
                let column = conditional_covariance.col_as_slice_mut(a);
                gaps.channels.iter().zip(line).for_each(|(&b, value)| column[b] += weight * value);
            }
        }
        let filled = MatRef::from_row_major_slice(&filled, rows.len(), size + 1);
        filled.transpose() * filled + conditional_covariance
    }

    /// Replaces each gap by what the row's other values predict.
    pub fn fill(&self, rows: &mut [f64]) {
        let size = self.mean.len();
        rows.par_chunks_mut(PIECE_ROWS * size).for_each(|rows| {
            let (mut gaps, mut filled) = (Gaps::default(), vec![0.0; size]);
            for row in rows.chunks_exact_mut(size).filter(|row| row.iter().any(|value| value.is_nan())) {
                gaps.fill(row, self, &mut filled);
                gaps.channels.iter().for_each(|&channel| row[channel] = filled[channel] + self.mean[channel]);
            }
        });
    }

    /// The squared Mahalanobis distance of the values that a row has.
    pub fn squared_distance(&self, row: &[f64], scratch: &mut Scratch) -> f64 {
        let Scratch { gaps, filled, pull } = scratch;
        [&mut *filled, &mut *pull].into_iter().for_each(|values| values.resize(row.len(), 0.0));
        gaps.fill(row, self, filled);
        apply(&self.precision, filled, pull);
        dot(filled, pull).max(0.0)
    }

    /// Of each row under Student's t with this centre and scale, less a constant of the row.
    pub fn log_densities(&self, rows: &[&[f64]]) -> Vec<f64> {
        let factor = self.precision_matrix().llt(Side::Lower).ok();
        let diagonal = factor.iter().flat_map(|factor| factor.L().diagonal().column_vector().iter());
        let (half_log_determinant, mut scratch) = (diagonal.map(|value| value.ln()).sum::<f64>(), Scratch::default());
        let density = |row: &&[f64]| {
            let distance = self.squared_distance(row, &mut scratch);
            let Gaps { channels, determinant, .. } = &scratch.gaps;
            let power = 0.5 * (DEGREES_OF_FREEDOM + (row.len() - channels.len()) as f64);
            let of_gaps = if channels.is_empty() { 0.0 } else { 0.5 * determinant.ln() };
            half_log_determinant - of_gaps - power * (distance / DEGREES_OF_FREEDOM).ln_1p()
        };
        rows.iter().map(density).collect()
    }

    /// Replaces each value by its distance, in standard deviations, from what the row's other values predict.
    pub fn standardised_residuals(&self, rows: &mut [f64]) {
        let size = self.mean.len();
        rows.par_chunks_mut(PIECE_ROWS * size).for_each(|rows| {
            let (mut gaps, [mut filled, mut pull, mut diagonal, mut shared]) =
                (Gaps::default(), std::array::from_fn(|_| vec![0.0; size]));
            for row in rows.chunks_exact_mut(size) {
                gaps.fill(row, self, &mut filled);
                apply(&self.precision, &filled, &mut pull);
                diagonal.iter_mut().zip(self.precision.iter().step_by(size + 1)).for_each(|(out, &value)| *out = value);
                for (&a, weights) in gaps.channels.iter().zip(gaps.covariance.chunks_exact(gaps.channels.len().max(1)))
                {
                    shared.fill(0.0);
                    for (&b, weight) in gaps.channels.iter().zip(weights) {
                        shared.iter_mut().zip(self.line(b)).for_each(|(shared, value)| *shared += weight * value);
                    }
                    diagonal
                        .iter_mut()
                        .zip(&shared)
                        .zip(self.line(a))
                        .for_each(|((out, shared), value)| *out -= shared * value);
                }
                for ((value, pull), precision) in row.iter_mut().zip(&pull).zip(&diagonal) {
                    *value = if value.is_nan() { f64::NAN } else { pull / precision.sqrt() };
                }
            }
        });
    }
}
