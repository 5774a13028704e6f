//! What drives a target: each input's effect on it, and the shares of level, season and time.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use super::inputs::Inputs;
use super::response::Predicted;
use crate::compute::stats::{deviation, extent, mean};

/// Partial dependence is the mean over this many training rows, at this many values.
const BACKGROUND_ROWS: usize = 128;
const GRID: usize = 25;
pub const PARTS: [&str; 3] = ["level", "season", "time"];

/// An input's share of the trees' gains, and the mean prediction while it is held at each of some values.
pub struct Effect<'a> {
    pub name: &'a str,
    pub influence: f64,
    pub curve: Vec<[f64; 2]>,
}

impl Predicted<'_> {
    /// The most influential first. An input's trailing means are held with it, as if it had stood at that value for
    /// long.
    pub fn effects<'a>(&self, inputs: &'a Inputs) -> Vec<Effect<'a>> {
        let (columns, rows) = (self.loads.columns(), self.loads.measured(&self.observed));
        let sample = Vec::from_iter(rows.iter().step_by(rows.len().div_ceil(BACKGROUND_ROWS)));
        let background = Vec::from_iter(columns.iter().map(|own| Vec::from_iter(sample.iter().map(|&&row| own[row]))));
        let effect = |(name, own): (&'a str, Range<usize>)| {
            let [low, high] = extent(rows.iter().map(|&row| columns[own.start][row]));
            let at = |step: usize| {
                let value = low + (high - low) * step as f64 / (GRID - 1) as f64;
                let (constant, mut held) =
                    (vec![value; sample.len()], Vec::from_iter(background.iter().map(Vec::as_slice)));
                held[own.clone()].fill(&constant);
                [value, mean(self.model.values(&held))]
            };
            let curve = (0..GRID).into_par_iter().map(at).collect();
            Effect { name, influence: self.model.booster.influences[own].iter().sum(), curve }
        };
        let used = inputs.groups().into_iter().filter(|(_, own)| own.start < self.model.width);
        let mut effects = Vec::from_iter(used.map(effect));
        effects.sort_by(|a, b| b.influence.total_cmp(&a.influence));
        effects
    }

    /// The [`PARTS`] of the hydrostatic-season-time model in a row.
    pub fn parts(&self, row: usize) -> [f64; 3] {
        self.model.linear.parts(self.loads.place(row))
    }

    /// Each part's variance in training, over the sum of the three. Empty for a table with no dates.
    pub fn shares(&self) -> BTreeMap<String, f64> {
        let parts = Vec::from_iter(self.loads.measured(&self.observed).into_iter().map(|row| self.parts(row)));
        let variances = [0, 1, 2].map(|part| deviation(&Vec::from_iter(parts.iter().map(|row| row[part]))).powi(2));
        let total: f64 = variances.iter().sum();
        let shares = PARTS.iter().zip(variances).map(|(&name, variance)| (name.into(), variance / total));
        shares.filter(|_| self.loads.dated && total > 0.0).collect()
    }
}
