//! What the measured weather does to each channel: a linear regression on a few of its predictors.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use super::baseline::Rows;
use super::gaussian::dot;
use crate::compute::matrix::gram;
use crate::compute::stats::{argmax, extent, mean, present};

const MOST_PREDICTORS: usize = 8;
const ROWS_PER_PREDICTOR: usize = 30;
/// A predictor must take this share of a channel's remaining variance, and so many rows' worth of it.
const LEAST_GAIN: f64 = 0.02;
const LEAST_GAIN_IN_ROWS: f64 = 20.0;
/// A predictor is trusted up to this share of its range outside that range.
const EXTRAPOLATION: f64 = 0.5;
const RIDGE: f64 = 1e-6;

#[derive(Clone, Serialize, Deserialize)]
pub struct WeatherEffect {
    /// For each channel, a coefficient for each predictor and then the intercept.
    coefficients: Vec<Vec<f64>>,
    trusted: Vec<[f64; 2]>,
}

fn column(rows: &[f64], width: usize, place: usize) -> Vec<f64> {
    rows[place..].iter().copied().step_by(width).collect()
}

/// Centred and of length one, with zero in its gaps.
fn standardised(values: Vec<f64>) -> Vec<f64> {
    let centre = mean(present(&values));
    let centred = Vec::from_iter(values.iter().map(|value| if value.is_nan() { 0.0 } else { value - centre }));
    let length = dot(&centred, &centred).sqrt();
    centred.iter().map(|value| if length > 1e-9 * centre.abs() { value / length } else { 0.0 }).collect()
}

/// The places of the predictors that are worth having, by forward selection.
pub fn select_predictors(rows: Rows) -> Vec<usize> {
    let (count, width) = (rows.count(), rows.predictors.len() / rows.count());
    let predictors = (0..width).map(|place| column(rows.predictors, width, place));
    let mut predictors = Vec::from_iter(predictors.map(|values| {
        // One that is often missing would cost the others those rows.
        let share = present(&values).len() as f64 / count as f64;
        (standardised(values), share)
    }));
    let best_share = extent(predictors.iter().map(|own| own.1))[1];
    let mut channels = Vec::from_iter((0..rows.size).map(|place| standardised(column(rows.values, rows.size, place))));
    let mut chosen = Vec::new();
    while chosen.len() < MOST_PREDICTORS.min((best_share * count as f64) as usize / ROWS_PER_PREDICTOR) {
        let left = Vec::from_iter(channels.iter().map(|channel| dot(channel, channel).max(1e-12)));
        let gains = Vec::from_iter(predictors.iter().map(|(own, share)| {
            let square = dot(own, own);
            let is_usable = square > 1e-4 && *share >= 0.8 * best_share;
            let gain = |(channel, left): (&Vec<f64>, &f64)| dot(channel, own).powi(2) / (square * left);
            Vec::from_iter(channels.iter().zip(&left).filter(|_| is_usable).map(gain))
        }));
        let least = LEAST_GAIN.max(LEAST_GAIN_IN_ROWS / count as f64).min(0.5);
        let totals = Vec::from_iter(gains.iter().map(|own| own.iter().filter(|&&gain| gain > least).sum::<f64>()));
        let best = argmax(&totals);
        if totals[best] <= 0.0 {
            break;
        }
        let taken = predictors[best].0.clone();
        for other in channels.iter_mut().chain(predictors.iter_mut().map(|own| &mut own.0)) {
            let slope = dot(other, &taken) / dot(&taken, &taken);
            other.iter_mut().zip(&taken).for_each(|(value, own)| *value -= slope * own);
        }
        chosen.push(best);
    }
    chosen
}

impl WeatherEffect {
    /// `None` if there are no predictors, or too few rows that have them.
    pub fn fit(rows: Rows) -> Option<Self> {
        let width = Some(rows.predictors.len() / rows.count().max(1)).filter(|&width| width > 0)?;
        let known = rows.predictors.chunks_exact(width).zip(rows.values.chunks_exact(rows.size));
        let known = Vec::from_iter(known.filter(|(predictors, _)| predictors.iter().all(|value| !value.is_nan())));
        if known.len() < super::least_rows(rows.size + width) {
            return None;
        }
        let ranges = Vec::from_iter((0..width).map(|place| extent(known.iter().map(|row| row.0[place]))));
        let spans = Vec::from_iter(ranges.iter().map(|[low, high]| if high > low { high - low } else { 1.0 }));
        let of_channel = |channel: usize| {
            let own = Vec::from_iter(known.iter().filter(|row| !row.1[channel].is_nan()));
            let cell = |row: usize, place: usize| match place.checked_sub(width) {
                None => (own[row].0[place] - ranges[place][0]) / spans[place],
                Some(0) => 1.0,
                Some(_) => own[row].1[channel],
            };
            let products = gram(Mat::from_fn(own.len(), width + 2, cell).as_ref());
            let ridge = Mat::<f64>::identity(width + 1, width + 1) * (RIDGE * own.len().max(1) as f64);
            let factor = (products.get(..width + 1, ..width + 1) + ridge).llt(Side::Lower).ok()?;
            let solved = factor.solve(products.get(..width + 1, width + 1..));
            let slopes = Vec::from_iter((0..width).map(|place| solved[(place, 0)] / spans[place]));
            let offset = slopes.iter().zip(&ranges).map(|(slope, range)| slope * range[0]).sum::<f64>();
            Some([slopes, vec![solved[(width, 0)] - offset]].concat())
        };
        let trusted =
            |&[low, high]: &[f64; 2]| [low - EXTRAPOLATION * (high - low), high + EXTRAPOLATION * (high - low)];
        let coefficients = (0..rows.size).map(of_channel).collect::<Option<_>>()?;
        Some(Self { coefficients, trusted: ranges.iter().map(trusted).collect() })
    }

    pub fn covers(&self, predictors: &[f64]) -> bool {
        predictors.iter().zip(&self.trusted).all(|(value, [low, high])| (low..=high).contains(&value))
    }

    /// The value of each channel that each row's weather predicts. NaN where that is missing or far from the baseline's.
    pub fn of(&self, predictors: &[f64]) -> Vec<f64> {
        let width = self.trusted.len();
        let mut effects = Vec::with_capacity(predictors.len() / width * self.coefficients.len());
        for row in predictors.chunks_exact(width) {
            let unknown = if self.covers(row) { 0.0 } else { f64::NAN };
            effects.extend(self.coefficients.iter().map(|own| dot(own, row) + own[width] + unknown));
        }
        effects
    }
}
