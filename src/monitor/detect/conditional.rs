//! The default detector. Each channel is predicted from the others, which takes out whatever moves them together, such
//! as the weather. The standardised residuals are smoothed, and the indicator is their Mahalanobis length.

use faer::{Mat, MatRef};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Reading;
use super::gaussian::{Gaussian, apply, dot, inverse};
use crate::compute::matrix::gram;
use crate::compute::stats::median;
use crate::{Result, Watch};

/// The share of a surprise that the smoothed value takes, and the most that a surprise counts for.
const SMOOTHING: f64 = 0.1;
const CLIP: f64 = 2.0;
/// In features of windows, damage is faint against the noise.
/// They are smoothed over up to this share of the baseline, and no less than this.
const REDUCED_SMOOTHING: [f64; 2] = [1.0 / 20.0, 0.03];
/// Their baseline values are held within this many standard deviations for the fit.
const REDUCED_REACH: f64 = 5.0;
/// The baseline is cut into this many blocks, each judged by a fit on the others.
const BLOCKS: usize = 5;
const RIDGE: f64 = 0.01;
/// Above the root of the channels: the levels at which an alarm starts and ends.
const MARGINS: [f64; 2] = [3.5, 1.0];
/// A spike is this many noise deviations from the median of so many neighbours.
const SPIKE: f64 = 4.0;
const NEIGHBOURS: usize = 11;
/// The distribution is fitted to at most this many rows, evenly spread.
const MOST_FITTED_ROWS: usize = 1 << 15;

#[derive(Clone, Serialize, Deserialize)]
pub struct Conditional {
    gaussian: Gaussian,
    /// The inverse of the smoothed standardised residuals' covariance.
    metric: Vec<f64>,
    /// The indicator at which an alarm starts, and that at which it ends.
    levels: [f64; 2],
    smoothing: f64,
    smoothed: Vec<f64>,
    alarm: bool,
}

/// A gap holds the smoothed value.
fn smooth(smoothed: &mut [f64], smoothing: f64, rows: &mut [f64]) {
    for row in rows.chunks_exact_mut(smoothed.len()) {
        for (smoothed, surprise) in smoothed.iter_mut().zip(row) {
            *smoothed += if surprise.is_nan() { 0.0 } else { smoothing * (*surprise - *smoothed).clamp(-CLIP, CLIP) };
            *surprise = *smoothed;
        }
    }
}

/// Every `step`th value of a channel, with NaN for spikes.
fn without_spikes(channel: impl Iterator<Item = f64> + Clone, step: usize) -> Vec<f64> {
    let seen: Vec<_> = channel.clone().filter(|value| !value.is_nan()).collect();
    let noise = 1.4826 / 2_f64.sqrt()
        * median(&mut seen.windows(2).step_by(step).map(|pair| (pair[1] - pair[0]).abs()).collect::<Vec<_>>());
    let is_spike = |at: usize| {
        let mirrored =
            |offset: usize| (seen.len() - 1) - (at + offset).abs_diff(NEIGHBOURS / 2).abs_diff(seen.len() - 1);
        (seen[at] - median(&mut std::array::from_fn::<_, NEIGHBOURS, _>(|offset| seen[mirrored(offset)]))).abs()
            > SPIKE * noise
    };
    let placed = channel.scan(0, |count, value| {
        *count += usize::from(!value.is_nan());
        Some((*count, value))
    });
    let looks = noise > 0.0 && seen.len() >= NEIGHBOURS;
    placed
        .step_by(step)
        .map(|(count, value)| if looks && !value.is_nan() && is_spike(count - 1) { f64::NAN } else { value })
        .collect()
}

/// A baseline has too few independent smoothed rows for the covariance of many channels. Half of it is replaced by
/// that of the single steps, which is well known, scaled to match.
fn steadied(covariance: Mat<f64>, smoothed: &[f64]) -> Result<Mat<f64>> {
    let size = covariance.nrows();
    let steps: Vec<_> = smoothed[size..].iter().zip(smoothed).map(|(after, before)| after - before).collect();
    let mut shape = gram(MatRef::from_row_major_slice(&steps, steps.len() / size, size));
    shape += Mat::<f64>::identity(size, size) * (1e-9 * shape.norm_max());
    let flat: Vec<_> = covariance.col_iter().flat_map(|column| column.iter().copied()).collect();
    let scale = dot(&inverse(&shape)?, &flat) / size as f64;
    Ok((covariance + shape * scale) * 0.5)
}

impl Conditional {
    /// `baseline` is a row after another, each with some value. `reduced` channels were picked from many.
    pub fn fit(mut baseline: Vec<f64>, size: usize, reduced: bool, watch: &Watch) -> Result<Self> {
        let count = baseline.len() / size;
        let step = count.div_ceil(MOST_FITTED_ROWS) | 1;
        let clean = |channel| {
            let values = baseline.iter().copied().skip(channel).step_by(size);
            if reduced {
                values.step_by(step).map(|value| value.clamp(-REDUCED_REACH, REDUCED_REACH)).collect()
            } else {
                without_spikes(values, step)
            }
        };
        let channels: Vec<_> = (0..size).into_par_iter().map(clean).collect();
        let cleaned: Vec<_> =
            (0..channels[0].len()).flat_map(|row| channels.iter().map(move |channel| channel[row])).collect();
        let mut rows: Vec<_> = cleaned
            .chunks_exact(size)
            .zip((0..).step_by(step))
            .filter(|(row, _)| row.iter().any(|value| !value.is_nan()))
            .collect();
        rows.sort_by_cached_key(|(row, _)| row.iter().map(|value| value.is_nan()).collect::<Vec<_>>());
        let without = |block: std::ops::Range<usize>| {
            rows.iter().filter(|(_, at)| !block.contains(at)).map(|&(row, _)| row).collect::<Vec<_>>()
        };

        let gaussian = Gaussian::standard(size).fit(&without(0..0), watch)?;
        for block in (0..BLOCKS).map(|block| block * count / BLOCKS..(block + 1) * count / BLOCKS) {
            gaussian
                .clone()
                .fit(&without(block.clone()), watch)?
                .standardised_residuals(&mut baseline[block.start * size..block.end * size]);
        }
        let smoothing = if reduced {
            (count as f64 * REDUCED_SMOOTHING[0]).recip().clamp(REDUCED_SMOOTHING[1], SMOOTHING)
        } else {
            SMOOTHING
        };
        smooth(&mut vec![0.0; size], smoothing, &mut baseline);
        let mut covariance = gram(MatRef::from_row_major_slice(&baseline, count, size)) / count as f64;
        if reduced {
            covariance = steadied(covariance, &baseline)?;
        } else {
            covariance += Mat::<f64>::identity(size, size) * RIDGE;
        }
        let levels = MARGINS.map(|margin| (size as f64).sqrt() + margin);
        Ok(Self { gaussian, metric: inverse(&covariance)?, levels, smoothing, smoothed: vec![0.0; size], alarm: false })
    }

    /// Replaces each value of `rows` by its channel's part of the squared indicator.
    pub fn score(&mut self, rows: &mut [f64]) -> Vec<Reading> {
        let size = self.smoothed.len();
        self.gaussian.standardised_residuals(rows);
        smooth(&mut self.smoothed, self.smoothing, rows);
        let length = |pull: &mut Vec<f64>, row: &mut [f64]| {
            apply(&self.metric, row, pull);
            let length = dot(row, pull).max(0.0).sqrt();
            row.iter_mut().zip(pull).for_each(|(value, pull)| *value *= *pull);
            length
        };
        let indicators: Vec<_> =
            rows.par_chunks_mut(size).with_min_len(1024).map_init(|| vec![0.0; size], length).collect();
        let read = |indicator: f64| {
            let upper = self.levels[usize::from(self.alarm)];
            self.alarm = indicator > upper;
            Reading { indicator, lower: 0.0, upper, alarm: self.alarm }
        };
        indicators.into_iter().map(read).collect()
    }
}
