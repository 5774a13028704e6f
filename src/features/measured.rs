use super::condition::Conditioned;
use super::{Plan, Summary, Window};

/// All that a formula may know about one window.
pub struct Measured<'a> {
    pub plan: &'a Plan,
    /// The original samples. Formulas read only a few, at the ends.
    pub window: Window<'a>,
    pub conditioned: &'a Conditioned,
    pub summary: &'a Summary,
}

impl Measured<'_> {
    pub fn n(&self) -> f64 {
        self.plan.samples as f64
    }

    /// The original size of a conditioned 1.
    pub fn unit(&self) -> f64 {
        1.0 / self.conditioned.scale
    }

    /// The mean, in conditioned units from the original zero.
    pub fn dc(&self) -> f64 {
        self.conditioned.mean * self.conditioned.scale
    }

    /// The variance, in conditioned units.
    pub fn spread(&self) -> f64 {
        self.summary.moments.square / self.n()
    }

    /// The mean square, in conditioned units.
    pub fn mean_square(&self) -> f64 {
        self.spread() + self.dc().powi(2)
    }

    /// A square in conditioned units, in the original ones.
    pub fn squared_units(&self, value: f64) -> f64 {
        value * self.unit() * self.unit()
    }

    /// The conditioned sample that sorts to `rank`, which the feature has asked for.
    pub fn ranked(&self, rank: usize) -> f64 {
        self.summary.ranks[self.plan.rank_slot(rank)]
    }

    /// The same in the original units.
    pub fn sorted(&self, rank: usize) -> f64 {
        self.conditioned.restored(self.ranked(rank))
    }

    /// The frequency of a bin of the window's spectrum.
    pub fn hertz(&self, bin: f64) -> f64 {
        bin * self.plan.rate / self.n()
    }
}

/// The quotient, or zero where there is nothing to divide by: TSFEL's rule.
pub fn ratio_or_zero(numerator: f64, denominator: f64) -> f64 {
    if denominator == 0.0 { 0.0 } else { numerator / denominator }
}

/// The entropy, in nats, of the shares of `weights`.
pub fn entropy(weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    weights.iter().filter(|&&weight| weight > 0.0).fold(0.0, |sum, weight| sum - weight / total * (weight / total).ln())
}
