//! Naive Bayes.

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Labelled, Prediction};
use crate::compute::matrix::matrix;
use crate::compute::stats::{argmax, mean};

/// Of the largest variance, added to every variance.
const SMOOTHING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    Gaussian,
    /// Of whether a value is above zero, which after scaling means above the least.
    Bernoulli,
}

crate::options::words!(Distribution { Gaussian: "gaussian", Bernoulli: "bernoulli" });

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bayes {
    distribution: Distribution,
    /// The part of each class's log-probability that is the same for every row.
    offsets: Vec<f64>,
    /// By class and feature: the mean and the factor of the squared distance from it, or the log-odds of being above
    /// zero.
    terms: Vec<Vec<[f64; 2]>>,
}

/// The mean and variance of one column in each class.
pub fn moments(values: impl Iterator<Item = f64> + Clone, labels: &[u32], counts: &[f64]) -> Vec<[f64; 2]> {
    let mut moments = vec![[0.0; 2]; counts.len()];
    for order in 0..2 {
        for (value, &label) in values.clone().zip(labels) {
            let own = &mut moments[label as usize];
            own[order] += if order == 0 { value } else { (value - own[0]).powi(2) };
        }
        moments.iter_mut().zip(counts).for_each(|(own, count)| own[order] /= count.max(1.0));
    }
    moments
}

impl Bayes {
    pub fn fit(distribution: Distribution, train: &Labelled) -> Self {
        let counts = train.counts();
        let seen = |value: &f64| if distribution == Distribution::Gaussian { *value } else { f64::from(*value > 0.0) };
        let of_column = |column| {
            let values = train.x.col_as_slice(column).iter().map(seen);
            let centre = mean(values.clone());
            (mean(values.clone().map(|value| (value - centre).powi(2))), moments(values, &train.labels, &counts))
        };
        let (variances, columns): (Vec<_>, Vec<_>) = (0..train.x.ncols()).into_par_iter().map(of_column).unzip();
        let floor = SMOOTHING * variances.into_iter().fold(1e-100, f64::max);
        let of_class = |(class, count): (usize, &f64)| {
            let mut offset = count.ln();
            let term = |column: &Vec<[f64; 2]>| {
                let [mean, variance] = column[class];
                if distribution == Distribution::Gaussian {
                    offset -= 0.5 * (variance + floor).ln();
                    return [mean, -0.5 / (variance + floor)];
                }
                let above = (mean * count + 1.0) / (count + 2.0);
                offset += (1.0 - above).ln();
                [0.0, (above / (1.0 - above)).ln()]
            };
            let terms: Vec<_> = columns.iter().map(term).collect();
            (offset, terms)
        };
        let (offsets, terms) = counts.iter().enumerate().map(of_class).unzip();
        Self { distribution, offsets, terms }
    }

    /// What a value adds to a class's log-probability.
    fn term(&self, [mean, factor]: [f64; 2], value: f64) -> f64 {
        match self.distribution {
            Distribution::Gaussian => factor * (value - mean).powi(2),
            Distribution::Bernoulli => factor * f64::from(value > 0.0),
        }
    }

    pub fn predict(&self, x: &Mat<f64>) -> Prediction {
        let logs = matrix(x.nrows(), self.offsets.len(), |class, logs| {
            logs.fill(self.offsets[class]);
            for (column, &terms) in self.terms[class].iter().enumerate() {
                logs.iter_mut().zip(x.col_as_slice(column)).for_each(|(log, &value)| *log += self.term(terms, value));
            }
        });
        Prediction::of_logarithms(logs.row_iter().flat_map(|row| row.iter().copied()).collect(), self.offsets.len())
    }

    /// A row's class in each trial, by feature and repeat. Only one term of each sum changes.
    pub fn trials(&self, x: &Mat<f64>, row: usize, donors: &[u32]) -> Vec<u32> {
        // The other terms are added from both sides. Taking one from the total would lose them if it is huge.
        let without_each = |(terms, &offset): (&Vec<[f64; 2]>, &f64)| {
            let own =
                Vec::from_iter(terms.iter().zip(x.row(row).iter()).map(|(&terms, &value)| self.term(terms, value)));
            let (mut rests, mut before, mut after) = (vec![0.0; own.len()], offset, 0.0);
            for (first, last) in (0..own.len()).zip((0..own.len()).rev()) {
                rests[first] += before;
                rests[last] += after;
                (before, after) = (before + own[first], after + own[last]);
            }
            rests
        };
        let rests = Vec::from_iter(self.terms.iter().zip(&self.offsets).map(without_each));
        let class = |feature: usize, donor: u32| {
            let (value, classes) = (x[(donor as usize, feature)], rests.iter().zip(&self.terms));
            argmax(classes.map(|(rests, terms)| rests[feature] + self.term(terms[feature], value))) as u32
        };
        (0..x.ncols()).flat_map(|feature| donors.iter().map(move |&donor| class(feature, donor))).collect()
    }
}
