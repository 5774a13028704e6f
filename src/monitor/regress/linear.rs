//! The hydrostatic-season-time model, which dam engineers know: a quartic in the level, two harmonics of the year, and
//! a drift.

use std::f64::consts::TAU;

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::matrix::{gram, singular_axes};
use crate::compute::stats::extent;

pub const DAYS_IN_A_YEAR: f64 = 365.25;

/// The sine and cosine of the yearly wave, and of the half-yearly one.
pub fn harmonics(years: f64) -> [f64; 4] {
    let ((sine, cosine), (sine_2, cosine_2)) = ((TAU * years).sin_cos(), (2.0 * TAU * years).sin_cos());
    [sine, cosine, sine_2, cosine_2]
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Linear {
    /// The middle and half the range of the level.
    level: [f64; 2],
    first_day: f64,
    weights: Vec<f64>,
}

/// A row's level, and the days since the table's start if it has dates.
pub type Place = (f64, Option<f64>);

impl Linear {
    pub fn fit(places: &[Place], targets: &[f64]) -> Result<Self> {
        let [low, high] = extent(places.iter().map(|place| place.0));
        let level = [low.midpoint(high), if high > low { (high - low) / 2.0 } else { 1.0 }];
        let model = Self { level, first_day: places[0].1.unwrap_or(0.0), weights: Vec::new() };
        let terms: Vec<_> = places.iter().map(|&place| model.terms(place)).collect();
        let design = Mat::from_fn(terms.len(), terms[0].len(), |row, term| terms[row][term]);
        let pulls = design.transpose() * faer::ColRef::from_slice(targets);
        // Directions that the rows do not determine get no weight.
        let (values, axes) = singular_axes(&gram(design.as_ref()))?;
        let along = |axis: usize| {
            if values[axis] > 1e-13 * values[0] { axes.col(axis).transpose() * &pulls / values[axis] } else { 0.0 }
        };
        Ok(Self { weights: (&axes * faer::Col::from_fn(values.len(), along)).iter().copied().collect(), ..model })
    }

    fn terms(&self, (level, day): Place) -> [f64; 11] {
        let level = (if level.is_nan() { 0.0 } else { level - self.level[0] }) / self.level[1];
        let years = day.map_or(0.0, |day| (day - self.first_day) / DAYS_IN_A_YEAR);
        let [sine, cosine, sine_2, cosine_2] = harmonics(years);
        // Before the first measurement, the settling term would grow without bound.
        [
            1.0,
            level,
            level.powi(2),
            level.powi(3),
            level.powi(4),
            sine,
            cosine,
            sine_2,
            cosine_2,
            years,
            (-years.max(0.0)).exp(),
        ]
    }

    /// The effects of the level, the season and the time.
    pub fn parts(&self, place: Place) -> [f64; 3] {
        let terms = self.terms(place);
        [1..5, 5..9, 9..11].map(|own| own.map(|term| terms[term] * self.weights[term]).sum())
    }

    pub fn predict(&self, place: Place) -> f64 {
        self.terms(place).iter().zip(&self.weights).map(|(term, weight)| term * weight).sum()
    }
}
