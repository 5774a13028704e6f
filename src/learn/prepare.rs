//! What is done to columns before a model sees them: imputing, scaling and PCA. All is fitted on training rows alone.

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::matrix::{centred, matrix, product, singular_axes};
use crate::compute::stats::{extent, mean, median};

/// Scaled values are held within this, so that their squares fit in an f32.
const FARTHEST: f64 = 1e9;

/// Puts the training rows' median in gaps, and their least and greatest values at 0 and 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scaler {
    /// For each column: the median, the least and the range.
    columns: Vec<[f64; 3]>,
}

impl Scaler {
    pub fn fit(columns: &[&[f64]], rows: &[usize]) -> Self {
        let fit = |column: &&[f64]| {
            let mut values: Vec<_> = rows.iter().map(|&row| column[row]).filter(|value| !value.is_nan()).collect();
            let [low, high] = extent(values.iter().copied());
            match high - low {
                // With no value to learn from, the column is zero in every row.
                _ if values.is_empty() => [0.0, 0.0, f64::INFINITY],
                range => [median(&mut values), low, if range > 0.0 { range } else { 1.0 }],
            }
        };
        Self { columns: columns.par_iter().map(fit).collect() }
    }

    pub fn scale(&self, column: usize, value: f64) -> f64 {
        let [median, low, range] = self.columns[column];
        ((if value.is_nan() { median } else { value } - low) / range).clamp(-FARTHEST, FARTHEST)
    }

    pub fn apply(&self, columns: &[&[f64]], rows: &[usize]) -> Mat<f64> {
        matrix(rows.len(), columns.len(), |column, scaled| {
            scaled.iter_mut().zip(rows).for_each(|(scaled, &row)| *scaled = self.scale(column, columns[column][row]));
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
        let (values, axes) = singular_axes(&centred(x, &means))?;
        let total: f64 = values.iter().map(|value| value * value).sum();
        let held = values.iter().scan(0.0, |sum, value| {
            *sum += value * value;
            Some(*sum)
        });
        let count = (1 + held.take_while(|&held| held <= share * total).count()).min(values.len());
        let component = |index| {
            let axis = axes.col_as_slice(index);
            let sign = axis[crate::compute::stats::argmax(axis.iter().map(|weight| weight.abs()))].signum();
            axis.iter().map(|weight| sign * weight).collect()
        };
        Ok(Self { means, components: (0..count).map(component).collect() })
    }

    pub fn apply(&self, x: &Mat<f64>) -> Mat<f64> {
        let axes = Mat::from_fn(self.means.len(), self.components.len(), |row, column| self.components[column][row]);
        product(centred(x, &self.means).as_ref(), axes.as_ref())
    }
}
