//! A multivariate control chart: standardised residuals are smoothed with an exponentially weighted moving average
//! (EWMA), and the indicator is the Mahalanobis length of that average.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::baseline::has_values;
use super::gaussian::{Gaussian, Scratch, dot, inverse};
use super::regimes::weight_of;
use crate::Result;
use crate::compute::matrix::gram;
use crate::compute::stats::{deviation, mean, median, present};

/// The weight of the newest residual, and the most that it may differ from the average.
const SMOOTHING: f64 = 0.1;
const CLIP: f64 = 2.0;
/// In features of windows, damage is faint against the noise.
/// They are smoothed over up to this share of the baseline, and with no less weight than this.
const REDUCED_SMOOTHING: [f64; 2] = [1.0 / 20.0, 0.03];
const RIDGE: f64 = 0.01;
/// The baseline's averages are trimmed at so many robust standard deviations.
const TRIM: f64 = 2.5;
/// A baseline holds too few swings of slow noise to show the largest. So the median square of the means of so many
/// periods is added to the variance: this many times, and more by the square of the share of the noise that is slow.
const PERIODS: usize = 10;
const WANDER: f64 = 2.0;
/// Without measured weather, and with it. Its regression takes in some of the baseline's slow noise, which then looks smaller.
const WANDER_OF_SLOW_NOISE: [f64; 2] = [12.0, 30.0];
/// Of a chi-squared variable with one degree of freedom.
const MEDIAN_OF_A_SQUARE: f64 = 0.455;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ewma {
    /// The distribution of the average in each regime.
    usual: Vec<Gaussian>,
    smoothing: f64,
    /// NaN for a channel that is left out until it has values again.
    average: Vec<f64>,
    /// The weight of the second regime, smoothed like the residuals.
    #[serde(default)]
    recent_weight: f64,
}

/// A gap leaves the average unchanged.
fn smooth(average: &mut [f64], smoothing: f64, residuals: &[f64]) {
    for (average, residual) in average.iter_mut().zip(residuals) {
        let before = if average.is_nan() { 0.0 } else { *average };
        *average =
            if residual.is_nan() { *average } else { before + smoothing * (residual - before).clamp(-CLIP, CLIP) };
    }
}

/// A baseline has too few independent smoothed rows for the covariance of many channels. Half of it is replaced by
/// that of the single steps, which is well known, scaled to match.
fn steadied(smoothed: &[f64], size: usize) -> Result<Mat<f64>> {
    let count = smoothed.len() / size;
    let covariance = gram(MatRef::from_row_major_slice(smoothed, count, size)) / count as f64;
    let steps: Vec<_> = smoothed[size..].iter().zip(smoothed).map(|(after, before)| after - before).collect();
    let mut shape = gram(MatRef::from_row_major_slice(&steps, count - 1, size));
    shape += Mat::<f64>::identity(size, size) * (1e-9 * shape.norm_max());
    let flat: Vec<_> = covariance.col_iter().flat_map(|column| column.iter().copied()).collect();
    let scale = dot(&inverse(&shape)?, &flat) / size as f64;
    Ok((covariance + shape * scale) * 0.5)
}

fn column(rows: &[f64], size: usize, channel: usize) -> impl Iterator<Item = f64> {
    rows[channel..].iter().copied().step_by(size)
}

/// The median over the periods of the squared mean, and of the variance.
fn by_periods(values: &[f64]) -> [f64; 2] {
    let periods = || values.chunks(values.len().div_ceil(PERIODS).max(2));
    let squares = periods().map(|period| mean(period.iter().copied()).powi(2));
    [
        median(&mut Vec::from_iter(squares)),
        median(&mut present(&Vec::from_iter(periods().map(|own| deviation(own).powi(2))))),
    ]
}

/// The share of the variance of the `residuals` that lies between periods, beyond what chance puts there.
pub fn slow_share(residuals: &[f64], size: usize) -> f64 {
    let of_channel = |channel: usize| {
        let values = Vec::from_iter(column(residuals, size, channel).filter(|value| !value.is_nan()));
        let [square, within] = by_periods(&values);
        let between = (square / MEDIAN_OF_A_SQUARE - within * PERIODS as f64 / values.len() as f64).max(0.0);
        (between / (between + within)).max(0.0)
    };
    mean((0..size).map(of_channel))
}

/// The covariance of the rows that have `weights`, without their extremes, and widened by the `wander`.
fn trimmed(smoothed: &[f64], size: usize, weights: &[f64], wander: f64) -> Mat<f64> {
    let (mut limits, mut squares, total) = (Vec::new(), Vec::new(), weights.iter().sum::<f64>());
    for channel in 0..size {
        let own =
            Vec::from_iter(column(smoothed, size, channel).zip(weights).filter(|row| *row.1 >= 0.5).map(|row| row.0));
        let limit = TRIM * 1.4826 * median(&mut Vec::from_iter(own.iter().map(|value| value.abs())));
        squares.push(by_periods(&Vec::from_iter(own.iter().map(|value| value.min(limit).max(-limit))))[0]);
        limits.push(limit);
    }
    // A channel may have been quiet by chance.
    let usual = median(&mut squares.clone());
    let floors = Vec::from_iter(squares.iter().map(|square| wander * square.max(usual) + RIDGE));
    let cell = |row: usize, channel: usize| {
        smoothed[row * size + channel].min(limits[channel]).max(-limits[channel]) * (weights[row] / total).sqrt()
    };
    let mut covariance = gram(Mat::from_fn(weights.len(), size, cell).as_ref());
    floors.iter().enumerate().for_each(|(channel, floor)| covariance[(channel, channel)] += floor);
    covariance
}

impl Ewma {
    /// From the baseline's residuals, each judged by a fit that has not seen it, and the weights of its second regime.
    /// `reduced` channels were picked from many.
    pub fn calibrate(
        mut residuals: Vec<f64>,
        weights: &[f64],
        regimes: usize,
        reduced: bool,
        with_weather: bool,
    ) -> Result<Self> {
        let size = residuals.len() / weights.len();
        let smoothing = match reduced {
            true => (weights.len() as f64 * REDUCED_SMOOTHING[0]).recip().clamp(REDUCED_SMOOTHING[1], SMOOTHING),
            false => SMOOTHING,
        };
        let wander = WANDER + WANDER_OF_SLOW_NOISE[usize::from(with_weather)] * slow_share(&residuals, size).powi(2);
        let mut average = vec![0.0; size];
        for row in residuals.chunks_exact_mut(size) {
            smooth(&mut average, smoothing, row);
            row.copy_from_slice(&average);
        }
        let metric = |regime| {
            let own = weights.iter().map(|&weight| if regimes > 1 { weight_of(regime, weight) } else { 1.0 });
            // A regime that only ever shares its rows is judged with all of them.
            let own = Some(Vec::from_iter(own)).filter(|own| own.iter().any(|&weight| weight >= 0.5));
            let own = own.unwrap_or_else(|| vec![1.0; weights.len()]);
            inverse(&if reduced { steadied(&residuals, size)? } else { trimmed(&residuals, size, &own, wander) })
        };
        Ok(Self::new((0..regimes).map(metric).collect::<Result<_>>()?, smoothing, vec![0.0; size]))
    }

    /// `metrics` are the inverse covariances of the average.
    pub fn new(metrics: Vec<Vec<f64>>, smoothing: f64, average: Vec<f64>) -> Self {
        let usual = metrics.into_iter().map(|metric| Gaussian::new(vec![0.0; average.len()], metric)).collect();
        Self { usual, smoothing, average, recent_weight: 0.0 }
    }

    /// `weight` is that of the second regime.
    pub fn add(&mut self, residuals: &[f64], weight: f64) {
        smooth(&mut self.average, self.smoothing, residuals);
        if has_values(residuals) {
            self.recent_weight += self.smoothing * (weight - self.recent_weight);
        }
    }

    pub fn reset(&mut self) {
        self.average.fill(0.0);
        self.recent_weight = 0.0;
    }

    /// Sets a channel's average to `residual` at once, up to the limit of a step.
    pub fn catch_up(&mut self, channel: usize, residual: f64) {
        if self.average[channel].abs() < CLIP && !residual.is_nan() {
            self.average[channel] = residual.clamp(-CLIP, CLIP);
        }
    }

    pub fn leave_out(&mut self, channel: usize) {
        self.average[channel] = f64::NAN;
    }

    /// `weight` is that of the second regime. Damage can put single rows in the wider regime, so an alarm that `is_on`
    /// is also judged by the regime of the recent rows.
    pub fn indicator(&self, weight: f64, is_on: bool, scratch: &mut [Scratch; 2]) -> f64 {
        let mut square = |weight: f64| {
            let weight = if self.usual.len() > 1 { weight } else { 0.0 };
            let part = |(regime, (usual, scratch)): (usize, (&Gaussian, _))| match weight_of(regime, weight) {
                0.0 => 0.0,
                weight => weight * usual.squared_distance(&self.average, scratch),
            };
            self.usual.iter().zip(scratch.iter_mut()).enumerate().map(part).sum::<f64>()
        };
        if is_on { square(weight).max(square(self.recent_weight)) } else { square(weight) }.sqrt()
    }
}
