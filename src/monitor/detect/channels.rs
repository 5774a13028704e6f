//! Which columns are monitored, and on what scale. Only the baseline decides.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::reduction::reduce;
use super::{DetectMethod, least_rows};
use crate::compute::matrix::by_rows;
use crate::compute::stats::{centre_and_spread, median, present};
use crate::dataset::Numbers;
use crate::monitor::scales::common_units;
use crate::prose::listed;

/// Up to this many columns are always taken as they are.
const FEW: usize = 16;
/// The default method takes no more than this as they are.
const MANY: usize = 64;
/// What many columns are reduced to, and the baseline rows that each of those needs. More would bring in features
/// that bend with the weather, and alarm in a heat wave.
const MOST_KEPT: usize = 40;
const ROWS_FOR_EACH: usize = 10;
/// The baseline rows that its statistics come from, at most.
const MOST_SAMPLED_ROWS: usize = 1 << 16;
/// In robust standard deviations. Any farther value alarms just as much.
const FARTHEST: f64 = 1e12;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Scale {
    /// The logarithm is taken first, of no less than this.
    log_floor: Option<f64>,
    centre: f64,
    unit: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Channels {
    pub names: Vec<String>,
    scales: Vec<Scale>,
    /// The robust standard deviations of the scaled values.
    pub spreads: Vec<f64>,
    /// They were picked from many.
    pub reduced: bool,
}

impl Scale {
    /// With `may_log`, of the logarithms if those are clearly less skewed.
    fn of(baseline: &[f64], may_log: bool) -> Self {
        let mut values = present(baseline);
        let mut log_floor = None;
        if may_log && !values.is_empty() {
            values.sort_unstable_by(f64::total_cmp);
            let quantiles = [1, 10, 19].map(|twentieths| values[values.len() * twentieths / 20]);
            let skew = |[low, middle, high]: [f64; 3]| (high + low - 2.0 * middle).abs() / (high - low);
            log_floor =
                (values[0] > 0.0 && skew(quantiles.map(f64::ln)) < skew(quantiles) - 0.1).then(|| values[0] / 1e3);
            values.iter_mut().filter(|_| log_floor.is_some()).for_each(|value| *value = value.ln());
        }
        let (centre, unit) = centre_and_spread(&values);
        Self { log_floor, centre, unit }
    }

    fn apply(self, value: f64) -> f64 {
        let value = self.log_floor.map_or(value, |floor| value.clamp(floor, f64::MAX).ln());
        ((value - self.centre) / self.unit).clamp(-FARTHEST, FARTHEST)
    }

    fn invert(self, scaled: f64) -> f64 {
        let value = scaled * self.unit + self.centre;
        if self.log_floor.is_some() { value.exp() } else { value }
    }
}

impl Channels {
    /// Leaves only the monitored columns in `numbers`, whose first `rows` are the baseline. Returns notes too.
    pub fn fit(
        numbers: &mut Numbers,
        rows: usize,
        method: DetectMethod,
        extracted: bool,
    ) -> Result<(Self, Vec<String>), String> {
        let (given, step) = (numbers.names.len(), rows.div_ceil(MOST_SAMPLED_ROWS) | 1);
        let seen = (0..rows).filter(|&row| numbers.has_values(row)).count();
        let unwieldy = if method == DetectMethod::Conditional {
            given > MANY.min(seen / ROWS_FOR_EACH)
        } else {
            seen < least_rows(given)
        };
        let reduced = given > FEW && (extracted || unwieldy);
        let too_short = |channels: usize| {
            format!(
                "the baseline has {seen} rows with values, and {channels} columns need at least {}",
                if reduced { 4 * ROWS_FOR_EACH } else { least_rows(channels) }
            )
        };
        if seen < if reduced { 4 * ROWS_FOR_EACH } else { least_rows(1) } {
            return Err(too_short(given));
        }
        let sample = |column: &[f64]| column[..rows].iter().copied().step_by(step).collect::<Vec<_>>();
        let empty = numbers
            .retain(|_, column| column[..rows].iter().filter(|value| !value.is_nan()).nth(least_rows(1) / 2).is_some());
        let mut scales: Vec<_> = numbers.columns.par_iter().map(|column| Scale::of(&sample(column), reduced)).collect();
        let varies = |scale: &Scale| scale.unit > 1e-13 * scale.centre.abs();
        let constant = numbers.retain(|place, _| varies(&scales[place]));
        scales.retain(varies);
        let lists = [(empty, "having hardly any values"), (constant, "being constant, or mostly so,")];
        let mut notes: Vec<_> = lists
            .iter()
            .filter(|list| !list.0.is_empty())
            .map(|(names, why)| format!("Not monitored, for {why} in the baseline: {}.", listed(names)))
            .collect();
        match scales.len() {
            0 => return Err(format!("no column is left to monitor. {}", notes.join(" "))),
            count if !reduced && seen < least_rows(count) => return Err(too_short(count)),
            _ => {}
        }
        if reduced {
            let scaled: Vec<Vec<_>> = numbers
                .columns
                .par_iter()
                .zip(&scales)
                .map(|(column, scale)| sample(column).into_iter().map(|value| scale.apply(value)).collect())
                .collect();
            let kept = reduce(&scaled, MOST_KEPT.min(seen / ROWS_FOR_EACH));
            numbers.retain(|place, _| kept.contains(&place));
            scales = kept.iter().map(|&place| scales[place]).collect();
            notes.push(format!("Of the {given} columns, {} are monitored: those that follow slow changes best, and one from each group of correlated columns among the rest.", kept.len()));
        }
        let mut spreads = vec![1.0; scales.len()];
        if method == DetectMethod::Conditional && !reduced {
            for ((scale, spread), column) in scales.iter_mut().zip(&mut spreads).zip(&numbers.columns) {
                // A column that is logged coarsely has a noise of zero.
                let unit = Some(noise(&present(&column[..rows]))).filter(|&noise| noise > 1e-3 * scale.unit);
                *spread = scale.unit / unit.unwrap_or(scale.unit);
                scale.unit /= *spread;
            }
        } else if !reduced {
            let (units, note) =
                common_units(&scales.iter().map(|scale| scale.unit).collect::<Vec<_>>(), &numbers.names);
            spreads = scales
                .iter_mut()
                .zip(units)
                .map(|(scale, unit)| std::mem::replace(&mut scale.unit, unit) / unit)
                .collect();
            notes.extend(note.filter(|_| method != DetectMethod::Mahalanobis));
        }
        Ok((Self { names: numbers.names.clone(), scales, spreads, reduced }, notes))
    }

    /// The scaled values, a row after another.
    pub fn rows(&self, columns: &[Vec<f64>], range: Range<usize>) -> Vec<f64> {
        by_rows(columns, range, |channel, value| self.scales[channel].apply(value))
    }

    /// Whether a channel stays so far above zero that a change of it can be given in percent.
    pub fn is_positive(&self, channel: usize) -> bool {
        let Scale { log_floor, centre, unit } = self.scales[channel];
        log_floor.is_some() || centre > 3.0 * unit * self.spreads[channel]
    }

    /// A scaled value in its column's own unit.
    pub fn unscaled(&self, channel: usize, value: f64) -> f64 {
        self.scales[channel].invert(value)
    }
}

/// The standard deviation of what changes from one value to the next.
pub fn noise(values: &[f64]) -> f64 {
    let steps = values.windows(2).step_by(values.len().div_ceil(MOST_SAMPLED_ROWS) | 1);
    1.4826 / 2_f64.sqrt() * median(&mut Vec::from_iter(steps.map(|pair| (pair[1] - pair[0]).abs())))
}
