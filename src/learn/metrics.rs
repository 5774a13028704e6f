//! Scores of predictions, by their standard definitions.

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;

use super::Prediction;
use crate::compute::stats::{derived_seed, mean, random, ranks};

const SHUFFLES: usize = 199;
/// Shuffles keep the predictions, so they miss that two similar recordings each help to predict the other.
/// That can double the variance of a cross-validated score.
const DEPENDENCE: f64 = std::f64::consts::SQRT_2;

/// How well the classes were predicted, as shares. Precision, recall and F1 are weighted by support.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The share of rows that are right.
    pub accuracy: f64,
    /// The mean recall of the classes that occur.
    pub balanced_accuracy: f64,
    /// Zero for a class that is never predicted.
    pub precision: f64,
    /// With these weights, the same as the accuracy.
    pub recall: f64,
    /// The harmonic mean of each class's precision and recall.
    pub f1: f64,
    /// Matthews' correlation, from -1 to 1.
    pub mcc: f64,
    /// The mean over the classes that occur, each against the rest.
    pub roc_auc: f64,
}

/// For each class: its rows, the rows that are predicted as it, and those that are both.
#[derive(Clone)]
pub struct ClassCounts(Vec<[u32; 3]>);

impl ClassCounts {
    pub fn new(classes: usize) -> Self {
        Self(vec![[0; 3]; classes])
    }

    pub fn of(labels: &[u32], predicted: &[u32], classes: usize) -> Self {
        let mut tally = Self::new(classes);
        labels.iter().zip(predicted).for_each(|(&label, &predicted)| tally.add(label, predicted, 1));
        tally
    }

    pub fn add(&mut self, label: u32, predicted: u32, rows: u32) {
        self.0[label as usize][0] += rows;
        self.0[predicted as usize][1] += rows;
        self.0[label as usize][2] += if label == predicted { rows } else { 0 };
    }

    fn classes(&self) -> impl Iterator<Item = [f64; 3]> {
        self.0.iter().map(|counts| counts.map(f64::from))
    }

    fn sum(&self, term: impl Fn([f64; 3]) -> f64) -> f64 {
        self.classes().map(term).sum()
    }

    pub fn f1(&self) -> f64 {
        self.sum(|[actual, predicted, right]| actual * 2.0 * right / (actual + predicted).max(1.0))
            / self.sum(|class| class[0])
    }
}

impl Scores {
    pub(crate) const NAMES: [&str; 7] =
        ["accuracy", "balanced_accuracy", "precision", "recall", "f1", "mcc", "roc_auc"];

    pub(crate) fn of(labels: &[u32], prediction: &Prediction, classes: usize) -> Self {
        let tally = ClassCounts::of(labels, &prediction.classes, classes);
        let (rows, right) = (labels.len() as f64, tally.sum(|class| class[2]));
        let spreads = [0, 1].map(|kind| rows * rows - tally.sum(|class| class[kind].powi(2)));
        let area = |class: usize| {
            let scores: Vec<_> = prediction.scores.iter().skip(class).step_by(classes).copied().collect();
            let (ranks, own) = (ranks(&scores), f64::from(tally.0[class][0]));
            let sum: f64 =
                ranks.iter().zip(labels).filter(|&(_, &label)| label as usize == class).map(|(rank, _)| rank).sum();
            (sum - own * (own - 1.0) / 2.0) / (own * (rows - own))
        };
        // With two classes, one's curve is the other's.
        let areas: Vec<_> = (usize::from(classes == 2)..classes).into_par_iter().map(area).collect();
        Self {
            accuracy: right / rows,
            balanced_accuracy: mean(tally.classes().filter(|class| class[0] > 0.0).map(|class| class[2] / class[0])),
            precision: tally.sum(|[actual, predicted, right]| actual * right / predicted.max(1.0)) / rows,
            recall: right / rows,
            f1: tally.f1(),
            mcc: (right * rows - tally.sum(|class| class[0] * class[1])) / (spreads[0] * spreads[1]).sqrt().max(1.0),
            roc_auc: mean(areas.into_iter().filter(|area| area.is_finite())),
        }
    }

    pub(crate) fn values(&self) -> [f64; 7] {
        [self.accuracy, self.balanced_accuracy, self.precision, self.recall, self.f1, self.mcc, self.roc_auc]
    }

    pub(crate) fn mean(folds: &[Self]) -> Self {
        let of = |index| mean(folds.iter().map(|scores| scores.values()[index]).filter(|value: &f64| !value.is_nan()));
        let [accuracy, balanced_accuracy, precision, recall, f1, mcc, roc_auc] = std::array::from_fn(of);
        Self { accuracy, balanced_accuracy, precision, recall, f1, mcc, roc_auc }
    }
}

/// What a score is to be held against.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Chance {
    /// Of guessing each class as often as it occurs.
    pub f1: f64,
    /// Of always naming the commonest class.
    pub accuracy: f64,
    /// How often the best score is matched when the labels are shuffled among the recordings, allowing for the
    /// dependence between folds.
    pub p_value: f64,
}

impl Chance {
    /// The rows of one class in one of `units` are shuffled together.
    /// The best of several `predictions` is held against the best of as many by luck.
    pub(crate) fn of(labels: &[u32], classes: usize, units: &[u32], predictions: &[&[u32]], seed: u64) -> Self {
        let mut order: Vec<_> = (0..labels.len()).collect();
        order.sort_by_key(|&row| (units[row], labels[row]));
        let cells: Vec<_> = order.chunk_by(|&a, &b| (units[a], labels[a]) == (units[b], labels[b])).collect();
        let own: Vec<_> = cells.iter().map(|rows| labels[rows[0]]).collect();
        // A recording's rows are predicted as few classes, so each shuffle takes their counts and not the rows.
        let counted = |predicted: &&[u32]| {
            let mut pairs = Vec::from_iter(
                cells.iter().zip(0..).flat_map(|(rows, cell)| rows.iter().map(move |&row| (cell, predicted[row]))),
            );
            pairs.sort_unstable();
            Vec::from_iter(pairs.chunk_by(|a, b| a == b).map(|equal| [equal[0].0, equal[0].1, equal.len() as u32]))
        };
        let counts: Vec<_> = predictions.iter().map(counted).collect();
        let scores = |given: &[u32]| {
            let score = |counts: &Vec<[u32; 3]>| {
                let mut tally = ClassCounts::new(classes);
                counts.iter().for_each(|&[cell, class, rows]| tally.add(given[cell as usize], class, rows));
                tally.f1()
            };
            Vec::from_iter(counts.iter().map(score))
        };
        let shuffled = |shuffle: usize| {
            let mut given = own.clone();
            given.shuffle(&mut random(derived_seed(seed, shuffle as u64)));
            scores(&given)
        };
        let lucky: Vec<_> = (0..SHUFFLES).into_par_iter().map(shuffled).collect();
        let centres = Vec::from_iter((0..counts.len()).map(|model| mean(lucky.iter().map(|scores| scores[model]))));
        let (found, tally) = (scores(&own).into_iter().fold(0.0, f64::max), ClassCounts::of(labels, labels, classes));
        let matches = |scores: &&Vec<f64>| {
            scores.iter().zip(&centres).any(|(score, centre)| centre + DEPENDENCE * (score - centre) >= found - 1e-12)
        };
        let shares = || tally.classes().map(|class| class[0] / labels.len() as f64);
        Self {
            f1: shares().map(|share| share * share).sum(),
            accuracy: shares().fold(0.0, f64::max),
            p_value: (1 + lucky.iter().filter(matches).count()) as f64 / (1 + SHUFFLES) as f64,
        }
    }

    pub(crate) fn is_beaten(&self) -> bool {
        self.p_value <= 0.02
    }
}
