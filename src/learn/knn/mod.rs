//! Nearest neighbours.
//!
//! All devices and methods give the same answer: among equally near rows the earlier counts, and among equal votes
//! the first class.

mod cpu;
mod index;
mod tree;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::{Compute, Labelled, Prediction};
use crate::Result;
use crate::compute::matrix::double_rows;
use crate::compute::stats::argmax;
pub use index::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Weights {
    Uniform,
    /// By the inverse distance. If any neighbour is at no distance, only those count.
    Distance,
}

crate::options::words!(Weights { Uniform: "uniform", Distance: "distance" });

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnnSetting {
    pub k: usize,
    pub weights: Weights,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Knn {
    setting: KnnSetting,
    /// A row after another.
    rows: Vec<f64>,
    labels: Vec<u32>,
    classes: usize,
}

/// A squared distance, and the row.
pub type Neighbour = (f64, u32);

/// Each setting's prediction, from one list of neighbours.
pub fn search(
    settings: &[KnnSetting],
    train: &Labelled,
    test: &Mat<f64>,
    compute: &Compute,
    mut found: impl FnMut(usize, Prediction),
) -> Result<()> {
    let knn = Knn::fit(settings[argmax(settings.iter().map(|setting| setting.k))], train);
    let neighbours = Index::new(&knn, compute).neighbours(&double_rows(test), knn.k())?;
    settings.iter().enumerate().for_each(|(index, &setting)| found(index, knn.vote(&neighbours, setting)));
    Ok(())
}

impl Knn {
    pub fn fit(setting: KnnSetting, train: &Labelled) -> Self {
        Self { setting, rows: double_rows(&train.x), labels: train.labels.clone(), classes: train.classes }
    }

    fn k(&self) -> usize {
        self.setting.k.min(self.labels.len())
    }

    pub fn predict(&self, x: &Mat<f64>, compute: &Compute) -> Result<Prediction> {
        Ok(self.vote(&Index::new(self, compute).neighbours(&double_rows(x), self.k())?, self.setting))
    }

    /// `neighbours` has the model's own number for each query, of which `setting` may take fewer.
    fn vote(&self, neighbours: &[Neighbour], setting: KnnSetting) -> Prediction {
        let mut weights = vec![0.0; neighbours.len() / self.k() * self.classes];
        for (neighbours, weights) in neighbours.chunks_exact(self.k()).zip(weights.chunks_exact_mut(self.classes)) {
            for &(distance, row) in neighbours.iter().take(setting.k) {
                weights[self.labels[row as usize] as usize] += match setting.weights {
                    Weights::Uniform => 1.0,
                    Weights::Distance if neighbours[0].0 == 0.0 => f64::from(distance == 0.0),
                    Weights::Distance => distance.sqrt().recip(),
                };
            }
        }
        Prediction::of_weights(weights, self.classes)
    }
}

#[inline]
fn distance(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += (a[lane] - b[lane]).powi(2));
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2)).sum();
    if a.is_empty() { rest } else { rest + sums.iter().sum::<f64>() }
}

/// Keeps the nearest, sorted.
#[inline]
fn offer(found: &mut [Neighbour], own: Neighbour) {
    let mut place = found.len() - 1;
    if own < found[place] {
        while place > 0 && own < found[place - 1] {
            found[place] = found[place - 1];
            place -= 1;
        }
        found[place] = own;
    }
}
