//! Learning from tables: the models, their evaluation, and the choice of features.

mod bayes;
pub mod boost;
mod classifier;
mod classify;
pub mod clusters;
mod compute;
mod drift;
mod faults;
mod findings;
mod folds;
mod forest;
pub mod gpu;
mod grid;
mod knn;
mod labels;
mod lda;
mod metrics;
mod model;
mod options;
mod permutation;
pub mod prepare;
mod select;
mod study;
mod svm;
#[cfg(test)]
mod tests;
pub mod timing;
mod tree;

use std::sync::{Arc, OnceLock};

use faer::Mat;

use crate::Run;
use crate::compute::matrix::matrix;
use crate::compute::stats::argmax;
pub use classifier::{Classified, Classifier};
pub use classify::{Classification, ModelScores, classify};
pub use compute::Compute;
pub use findings::StudyFacts;
pub use grid::{Family, parameters};
pub use metrics::{Chance, Scores};
pub use options::{ClassifyOptions, Protocol};
pub use select::{Choice, Method, SelectOptions, Selected, SensorRank, select};

/// Rows that are ready for a model, with their classes.
pub struct Labelled {
    pub x: Mat<f64>,
    pub labels: Vec<u32>,
    /// Some of them may have no rows here.
    pub classes: usize,
    /// Each column's bins, once a forest has needed them. Subsets of the columns share them.
    bins: Vec<Arc<OnceLock<tree::BinnedColumn>>>,
}

impl Labelled {
    pub fn new(x: Mat<f64>, labels: Vec<u32>, classes: usize) -> Self {
        Self { bins: (0..x.ncols()).map(|_| Arc::default()).collect(), x, labels, classes }
    }

    fn counts(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.classes];
        self.labels.iter().for_each(|&label| counts[label as usize] += 1.0);
        counts
    }

    fn with_columns(&self, columns: &[usize]) -> Self {
        let x = matrix(self.x.nrows(), columns.len(), |at, out| out.copy_from_slice(self.x.col_as_slice(columns[at])));
        Self { bins: columns.iter().map(|&column| self.bins[column].clone()).collect(), ..self.with(x) }
    }

    fn with(&self, x: Mat<f64>) -> Self {
        Self::new(x, self.labels.clone(), self.classes)
    }
}

pub struct Prediction {
    pub classes: Vec<u32>,
    /// By row and class: probabilities, or an SVM's margins.
    pub scores: Vec<f64>,
}

impl Prediction {
    /// The heaviest class of each row; the first among equals.
    fn of_weights(mut weights: Vec<f64>, classes: usize) -> Self {
        let normalise = |row: &mut [f64]| {
            let (class, total) = (argmax(row.iter().copied()), row.iter().sum::<f64>());
            row.iter_mut().for_each(|weight| *weight /= total);
            class as u32
        };
        Self { classes: weights.chunks_exact_mut(classes).map(normalise).collect(), scores: weights }
    }

    /// The same, of the logarithms of weights.
    fn of_logarithms(mut logarithms: Vec<f64>, classes: usize) -> Self {
        logarithms.chunks_exact_mut(classes).for_each(|row| exponentiate(row, 1.0));
        Self::of_weights(logarithms, classes)
    }
}

/// Turns logarithms, times `factor`, into weights of which the greatest is one.
fn exponentiate(logs: &mut [f64], factor: f64) {
    let greatest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logs.iter_mut().for_each(|log| *log = (factor * (*log - greatest)).exp());
}
