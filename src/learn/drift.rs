//! A control for states that follow each other in time: how well are early and late recordings of one state told apart?
//! The state is the same in both, so whatever separates them is weather, traffic or drift.

use super::folds::{Fold, Ties};
use super::metrics::ClassCounts;
use super::model::{Setting, search};
use super::study::{Stage, Study};
use super::{Labelled, Prediction};
use crate::Result;
use crate::compute::stats::{argmax, mean};

/// Of more, those with the most rows are tried.
const MOST_STATES: usize = 4;
/// Each half needs rows to train on and rows to test.
const LEAST_ROWS: usize = 4;
/// A run of less than this share of its state's rows is a stray label, and does not break the sequence.
const STRAY_SHARE: f64 = 0.05;

/// The state whose early and late rows are told apart best.
#[derive(Clone, Copy)]
pub struct Drift {
    pub state: usize,
    pub f1: f64,
}

impl Drift {
    /// Whether such a drift could give this score between states. Those lie twice as far apart in time as the halves
    /// of one, which doubles the log-odds of a right answer.
    pub fn could_explain(self, f1: f64) -> bool {
        let log_odds = |f1: f64| (f1.min(0.999) / (1.0 - f1.min(0.999))).ln();
        log_odds(f1) <= 2.0 * log_odds(self.f1)
    }
}

/// The rows of each unbroken period of one state, earliest first, if the states follow each other in time.
/// A state may come back, as after a repair, but they must not all take turns.
pub fn periods(times: &[i64], labels: &[u32], classes: usize) -> Option<Vec<Vec<usize>>> {
    let (mut order, mut sizes) = (Vec::from_iter(0..labels.len()), vec![0.0; classes]);
    order.sort_by_key(|&row| times[row]);
    labels.iter().for_each(|&label| sizes[label as usize] += 1.0);
    let same = |a: &usize, b: &usize| labels[*a] == labels[*b];
    let long = order.chunk_by(same).filter(|run| run.len() as f64 >= STRAY_SHARE * sizes[labels[run[0]] as usize]);
    let kept = Vec::from_iter(long.flatten().copied());
    let periods = Vec::from_iter(kept.chunk_by(same).map(Vec::from));
    let is_sequence = (2..2 * classes).contains(&periods.len())
        && kept.len() as f64 >= (1.0 - 4.0 * STRAY_SHARE) * labels.len() as f64
        && periods.windows(2).all(|pair| times[pair[0][0]] < times[pair[1][0]]);
    is_sequence.then_some(periods)
}

impl Study<'_> {
    /// With the final model's setting, and its `features` if those are not all. `None` if the states do not follow each
    /// other in time, or are all too short to be halved.
    pub(super) fn drift(
        &self,
        setting: Setting,
        pca: Option<f64>,
        features: Option<&[usize]>,
    ) -> Result<Option<Drift>> {
        let mut periods = Vec::from_iter(self.periods.iter().flatten().filter(|rows| rows.len() >= LEAST_ROWS));
        periods.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
        let mut found = Vec::new();
        for rows in periods.into_iter().take(MOST_STATES) {
            let f1 = self.early_against_late(rows, setting, pca, features)?;
            found.extend((!f1.is_nan()).then_some(Drift { state: self.labels[rows[0]] as usize, f1 }));
        }
        Ok(found.get(argmax(found.iter().map(|drift| drift.f1))).copied())
    }

    /// The mean F1 over folds that keep recordings whole, as the study's own do.
    fn early_against_late(
        &self,
        rows: &[usize],
        setting: Setting,
        pca: Option<f64>,
        features: Option<&[usize]>,
    ) -> Result<f64> {
        let (ties, mut halves) = (self.ties(), vec![0; self.labels.len()]);
        let is_boundary = |&at: &usize| ties.groups[rows[at]] != ties.groups[rows[at - 1]];
        let near_the_middle = (rows.len().div_ceil(3)..=2 * rows.len() / 3).filter(is_boundary);
        let middle = near_the_middle.min_by_key(|at| at.abs_diff(rows.len() / 2)).unwrap_or(rows.len() / 2);
        rows[middle..].iter().for_each(|&row| halves[row] = 1);
        let mut folds = Ties { labels: &halves, ..ties }.split(rows, self.folds.len(), 2).folds;
        folds.retain(|fold| !fold.train.is_empty());
        let score = |fold: &Fold| {
            let Stage { train, test } = self.stage(fold, pca)?;
            let [train, test] = [(train, &fold.train), (test, &fold.test)].map(|(own, rows)| {
                let x = features.map(|features| own.with_columns(features).x).unwrap_or(own.x);
                Labelled::new(x, rows.iter().map(|&row| halves[row]).collect(), 2)
            });
            let f1 = |found: Prediction| ClassCounts::of(&test.labels, &found.classes, 2).f1();
            Ok(search(&[setting], (&train, &test.x), self.compute, f1)?[0])
        };
        Ok(mean(self.each(&folds, score)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_are_a_sequence_if_they_do_not_take_turns() {
        let found = |runs: &[(u32, usize)]| {
            let labels = Vec::from_iter(runs.iter().flat_map(|&(label, rows)| vec![label; rows]));
            let periods = periods(&Vec::from_iter(0..labels.len() as i64), &labels, 2)?;
            Some(Vec::from_iter(periods.iter().map(Vec::len)))
        };
        assert_eq!(found(&[(0, 50), (1, 30), (0, 20)]), Some(vec![50, 30, 20]));
        assert_eq!(found(&[(0, 50), (1, 1), (0, 20), (1, 40)]), Some(vec![70, 40]));
        assert_eq!(found(&[(0, 9), (1, 9), (0, 9), (1, 9)]), None);
        assert_eq!(found(&[(0, 1), (1, 1)].repeat(50)), None);
        assert_eq!(periods(&[7; 4], &[0, 0, 1, 1], 2), None);
    }
}
