//! What is done to columns before a model sees them: imputing, scaling and PCA. All is fitted on training rows alone.

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::matrix::{centred, eigenvectors, gram, matrix, product};
use crate::compute::stats::{extent, mean, median};

/// Scaled values are held within this, so that their squares fit in an f32.
const FARTHEST: f64 = 1e9;

/// Puts the training rows' median in gaps, and their least and greatest values at 0 and 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scaler {
    /// For each column: the median, the least and the range.
    columns: Vec<[f64; 3]>,
}

fn fit_column(column: &[f64], rows: &[usize], needs_median: bool) -> [f64; 3] {
    // Several running extremes do not wait for each other. A comparison with NaN is false, so gaps are skipped.
    let (mut lows, mut highs) = ([f64::INFINITY; 4], [f64::NEG_INFINITY; 4]);
    let mut see = |lane: usize, value: f64| {
        lows[lane] = if value < lows[lane] { value } else { lows[lane] };
        highs[lane] = if value > highs[lane] { value } else { highs[lane] };
    };
    let (fours, rest) = rows.as_chunks::<4>();
    fours.iter().for_each(|rows| (0..4).for_each(|lane| see(lane, column[rows[lane]])));
    rest.iter().for_each(|&row| see(0, column[row]));
    let ([low, _], [_, high]) = (extent(lows), extent(highs));
    if low > high {
        // With no value to learn from, the column is zero in every row.
        return [0.0, 0.0, f64::INFINITY];
    }
    let present = || Vec::from_iter(rows.iter().map(|&row| column[row]).filter(|value| !value.is_nan()));
    [if needs_median { median(&mut present()) } else { low }, low, if high > low { high - low } else { 1.0 }]
}

fn scaled([median, low, range]: [f64; 3], value: f64) -> f64 {
    ((if value.is_nan() { median } else { value } - low) / range).clamp(-FARTHEST, FARTHEST)
}

impl Scaler {
    pub fn fit(columns: &[&[f64]], rows: &[usize]) -> Self {
        Self { columns: columns.par_iter().map(|column| fit_column(column, rows, true)).collect() }
    }

    /// For other rows of the same columns alone. Medians take most of the time, and only columns with gaps need one.
    pub fn fit_within(columns: &[&[f64]], rows: &[usize]) -> Self {
        let has_gaps = |column: &[f64]| column.iter().fold(false, |any, value| any | value.is_nan());
        Self { columns: columns.par_iter().map(|column| fit_column(column, rows, has_gaps(column))).collect() }
    }

    pub fn scale(&self, column: usize, value: f64) -> f64 {
        scaled(self.columns[column], value)
    }

    pub fn apply(&self, columns: &[&[f64]], rows: &[usize]) -> Mat<f64> {
        matrix(rows.len(), columns.len(), |column, out| {
            let (scale, values) = (self.columns[column], columns[column]);
            // Apart, the second loop takes several values at once.
            out.iter_mut().zip(rows).for_each(|(out, &row)| *out = values[row]);
            out.iter_mut().for_each(|value| *value = scaled(scale, *value));
        })
    }
}

/// The fewest principal components that hold more than a share of the variance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pca {
    means: Vec<f64>,
    components: Vec<Vec<f64>>,
}

impl Pca {
    pub fn fit(x: &Mat<f64>, share: f64) -> Result<Self> {
        let means: Vec<_> = (0..x.ncols()).map(|column| mean(x.col_as_slice(column).iter().copied())).collect();
        // The products of the shorter side have the same leading components, and are quicker to decompose than the table.
        let (table, is_wide) = (centred(x, &means), x.ncols() > x.nrows());
        let (variances, vectors) = eigenvectors(&gram(if is_wide { table.transpose() } else { table.as_ref() }))?;
        let total: f64 = variances.iter().sum();
        let held = variances.iter().scan(0.0, |sum, variance| {
            *sum += variance;
            Some(*sum)
        });
        let rank = variances.iter().filter(|&&variance| variance > 1e-12 * total).count().max(1);
        let count = (1 + held.take_while(|&held| held <= share * total).count()).min(rank);
        let axes = if is_wide { product(table.transpose(), vectors.subcols(0, count)) } else { vectors };
        let component = |index| {
            let axis = axes.col_as_slice(index);
            let sign = axis[crate::compute::stats::argmax(axis.iter().map(|weight| weight.abs()))].signum();
            let factor = sign / axes.col(index).norm_l2().max(f64::MIN_POSITIVE);
            axis.iter().map(|weight| factor * weight).collect()
        };
        Ok(Self { means, components: (0..count).map(component).collect() })
    }

    pub fn apply(&self, x: &Mat<f64>) -> Mat<f64> {
        let axes = Mat::from_fn(self.means.len(), self.components.len(), |row, column| self.components[column][row]);
        product(centred(x, &self.means).as_ref(), axes.as_ref())
    }
}
