//! The two regimes of a structure, such as frost and warmth, each with a normal distribution of its own.
//!
//! Frost moves the frequencies along another line than warmth does. One distribution would take that for noise.

use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use super::gaussian::{Gaussian, Weighted, dot};
use crate::compute::stats::mean;
use crate::{Error, Result, Watch};

/// A regime's variance along its slow direction is raised so many times, so that a hotter summer raises no alarm.
const FREEDOM: f64 = 30.0;
/// The fewest rows of a regime, for each column.
const ROWS_PER_COLUMN: f64 = 20.0;
/// The rounds of fitting the two regimes and sharing the rows between them, and the steps of EM in each.
const ROUNDS: usize = 8;
const STEPS_PER_ROUND: usize = 3;
const MOST_STEPS: usize = 200;
/// A regime with less weight than this is left out of a row.
const NEGLIGIBLE: f64 = 1e-3;

/// Rows of the baseline, in the order of time and evenly spread over it.
pub struct Sample<'a> {
    pub rows: Vec<&'a [f64]>,
    /// The rows of the baseline that each stands for.
    pub step: usize,
}

/// Tells the regimes apart by the weather alone. If they were weighted by how well they fit, damage would hide in the
/// wider one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Split {
    overall: Gaussian,
    /// The direction with the most lag-one autocovariance, which is the one that the weather moves the columns along.
    axis: Vec<f64>,
    /// Each regime's mean and standard deviation along it, and its share of the baseline.
    centres: [f64; 2],
    widths: [f64; 2],
    priors: [f64; 2],
}

/// One distribution or two. Its methods take the weight of the second in each row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mixture(pub Vec<Gaussian>);

impl Sample<'_> {
    fn size(&self) -> usize {
        self.rows.first().map_or(1, |row| row.len())
    }

    /// The places of the rows, with those that have the same gaps together.
    fn by_gaps(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.rows.len());
        order.sort_by_cached_key(|&at| Vec::from_iter(self.rows[at].iter().map(|value| value.is_nan())));
        order
    }

    fn weighted(&self, order: &[usize], weight: impl Fn(usize) -> f64) -> Vec<Weighted<'_>> {
        order.iter().map(|&at| (self.rows[at], weight(at))).filter(|row| row.1 > NEGLIGIBLE).collect()
    }

    pub fn fit(&self, start: Gaussian, watch: &Watch) -> Result<Gaussian> {
        start.fit(&self.weighted(&self.by_gaps(), |_| 1.0), MOST_STEPS, watch)
    }

    fn holds_two(&self, weights: &[f64]) -> bool {
        let second = weights.iter().sum::<f64>();
        let fewer = second.min(weights.len() as f64 - second) / self.size() as f64;
        fewer >= (ROWS_PER_COLUMN / self.step as f64).max(ROWS_PER_COLUMN / 4.0)
    }

    /// A distribution for each regime, or only `overall` if either has too few rows.
    pub fn fit_regimes(&self, overall: Gaussian, weights: &[f64], watch: &Watch) -> Result<Mixture> {
        if !self.holds_two(weights) {
            return Ok(Mixture(vec![overall]));
        }
        let order = self.by_gaps();
        let fit = |regime| {
            let rows = self.weighted(&order, |at| weight_of(regime, weights[at]));
            overall.clone().fit(&rows, ROUNDS * STEPS_PER_ROUND, watch)
        };
        Ok(Mixture(vec![fit(0)?, fit(1)?]))
    }

    /// The rows less the mean, with their gaps filled.
    fn centred(&self, gaussian: &Gaussian) -> Vec<f64> {
        let mut rows = self.rows.concat();
        gaussian.fill(&mut rows);
        rows.iter_mut().zip(gaussian.mean().iter().cycle()).for_each(|(value, mean)| *value -= mean);
        rows
    }

    /// The direction with the most variance that lasts from one row to the next, and that variance. It is zero where
    /// chance would give as much.
    fn slowest(&self, gaussian: &Gaussian, weight: impl Fn(usize) -> f64) -> Result<(Vec<f64>, f64)> {
        let (size, rows, pairs) = (self.size(), self.centred(gaussian), self.rows.len() - 1);
        let weights = Vec::from_iter((0..pairs).map(|at| weight(at).min(weight(at + 1))));
        let total = weights.iter().sum::<f64>().max(1.0);
        let earlier = Mat::from_fn(size, pairs, |column, at| rows[at * size + column] * weights[at] / total);
        let lagged = earlier * faer::MatRef::from_row_major_slice(&rows[size..], pairs, size);
        let eigen = ((&lagged + lagged.transpose()) * 0.5).self_adjoint_eigen(Side::Lower);
        let eigen = eigen.map_err(|_| Error::Failed("the baseline's values are too extreme to model".into()))?;
        let (direction, variance) = (Vec::from_iter(eigen.U().col(size - 1).iter().copied()), eigen.S()[size - 1]);
        let chance = (3.0 * (size as f64 / total).sqrt()).min(0.7) * gaussian.variance_along(&direction)?;
        Ok((direction, if variance > chance { variance } else { 0.0 }))
    }

    /// The regimes of columns that are scaled by their noise. `overall` is the distribution of all rows.
    pub fn find_regimes(&self, overall: Gaussian, watch: &Watch) -> Result<(Option<Split>, Mixture)> {
        let (axis, variance) = self.slowest(&overall, |_| 1.0)?;
        let found = if variance > 1.0 { self.divide(&overall, &axis, watch)? } else { None };
        let Some((fits, weights)) = found else {
            return Ok((None, Mixture(vec![overall.widened(&axis, FREEDOM * variance)])));
        };
        let origin = dot(overall.mean(), &axis);
        let centres = fits.each_ref().map(|fit| dot(fit.mean(), &axis) - origin);
        let widths = [fits[0].variance_along(&axis)?.sqrt(), fits[1].variance_along(&axis)?.sqrt()];
        let priors = [0, 1].map(|regime| weight_of(regime, mean(weights.iter().copied())));
        let free = |(regime, fit): (usize, Gaussian)| {
            let (direction, variance) = self.slowest(&fit, |at| weight_of(regime, weights[at]))?;
            Ok(fit.widened(&direction, FREEDOM * variance))
        };
        let mixture = Mixture(fits.into_iter().enumerate().map(free).collect::<Result<_>>()?);
        Ok((Some(Split { overall, axis, centres, widths, priors }), mixture))
    }

    /// Two distributions and each row's weight in the second, by k-means along the axis and then by EM.
    fn divide(&self, overall: &Gaussian, axis: &[f64], watch: &Watch) -> Result<Option<([Gaussian; 2], Vec<f64>)>> {
        let scores = Vec::from_iter(self.centred(overall).chunks_exact(self.size()).map(|row| dot(row, axis)));
        let mut sorted = scores.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut boundary = sorted[sorted.len() / 20].midpoint(sorted[sorted.len() * 19 / 20]);
        for _ in 0..20 {
            let (below, above) = sorted.split_at(sorted.partition_point(|&score| score < boundary));
            boundary = mean(below.iter().copied()).midpoint(mean(above.iter().copied()));
        }
        let mut weights = Vec::from_iter(scores.iter().map(|&score| f64::from(score >= boundary)));
        let (order, mut fits) = (self.by_gaps(), [overall.clone(), overall.clone()]);
        let rows = Vec::from_iter(order.iter().map(|&at| self.rows[at]));
        for _ in 0..ROUNDS {
            if !self.holds_two(&weights) {
                return Ok(None);
            }
            for (regime, fit) in fits.iter_mut().enumerate() {
                let own = self.weighted(&order, |at| weight_of(regime, weights[at]));
                *fit = fit.clone().fit(&own, STEPS_PER_ROUND, watch)?;
            }
            let prior = mean(weights.iter().copied());
            let [first, second] = fits.each_ref().map(|fit| fit.log_densities(&rows));
            for ((&at, first), second) in order.iter().zip(first).zip(second) {
                weights[at] = logistic(second - first + (prior / (1.0 - prior)).ln());
            }
        }
        Ok(weights.iter().all(|weight| weight.is_finite()).then_some((fits, weights)))
    }
}

impl Split {
    pub fn overall(&self) -> Gaussian {
        self.overall.clone()
    }
}

pub fn weight_of(regime: usize, of_second: f64) -> f64 {
    if regime == 0 { 1.0 - of_second } else { of_second }
}

fn logistic(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// The weight of the second regime in each of the rows of so many columns. With no split it is zero.
pub fn weights(split: Option<&Split>, rows: &[f64], size: usize) -> Vec<f64> {
    let Some(Split { overall, axis, centres, widths, priors }) = split else { return vec![0.0; rows.len() / size] };
    let (mut rows, origin) = (rows.to_vec(), dot(overall.mean(), axis));
    overall.fill(&mut rows);
    let prior = (priors[1] * widths[0] / (priors[0] * widths[1])).ln();
    let weight = |row: &[f64]| {
        let score = (dot(row, axis) - origin).clamp(centres[0].min(centres[1]), centres[0].max(centres[1]));
        let [first, second] = [0, 1].map(|regime| ((score - centres[regime]) / widths[regime]).powi(2));
        match logistic(0.5 * (first - second) + prior) {
            weight if weight.min(1.0 - weight) < NEGLIGIBLE => weight.round(),
            weight => weight,
        }
    };
    rows.chunks_exact(size).map(weight).collect()
}

impl Mixture {
    /// Replaces each value by its distance, in standard deviations, from what the row's other values predict.
    pub fn standardised_residuals(&self, rows: &mut [f64], weights: &[f64]) {
        self.blend(rows, weights, Gaussian::standardised_residuals);
    }

    /// Replaces each gap by what the row's other values predict.
    pub fn fill(&self, rows: &mut [f64], weights: &[f64]) {
        self.blend(rows, weights, Gaussian::fill);
    }

    fn blend(&self, rows: &mut [f64], weights: &[f64], change: fn(&Gaussian, &mut [f64])) {
        let [first, second] = &self.0[..] else { return change(&self.0[0], rows) };
        let size = first.mean().len();
        let results = [(0, first), (1, second)].map(|(regime, gaussian)| {
            let mut own = Vec::with_capacity(rows.len());
            let has_weight = |&(_, &weight): &(&[f64], &f64)| weight_of(regime, weight) > 0.0;
            rows.chunks_exact(size).zip(weights).filter(has_weight).for_each(|(row, _)| own.extend_from_slice(row));
            change(gaussian, &mut own);
            own
        });
        rows.fill(0.0);
        for (regime, own) in results.iter().enumerate() {
            let weighted = rows.chunks_exact_mut(size).zip(weights.iter().map(|&weight| weight_of(regime, weight)));
            for ((row, weight), own) in weighted.filter(|row| row.1 > 0.0).zip(own.chunks_exact(size)) {
                row.iter_mut().zip(own).for_each(|(sum, value)| *sum += weight * value);
            }
        }
    }
}
