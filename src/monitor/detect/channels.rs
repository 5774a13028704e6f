//! Which columns are monitored, and on what scale. Only the baseline decides.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{DetectMethod, least_rows};
use crate::dataset::{Numbers, listed};
use crate::learn::clusters::{Clusters, Distance};
use crate::monitor::scales::common_units;
use crate::stats::{centre_and_spread, falling, first_best, matrix, mean, present, ranks};

/// Up to this many columns are always taken as they are.
const FEW: usize = 16;
/// The default method takes no more than this as they are.
const MANY: usize = 64;
/// What many columns are reduced to, and the baseline rows that each of those needs. More would bring in features
/// that bend with the weather, and alarm in a heat wave.
const MOST_KEPT: usize = 40;
const ROWS_FOR_EACH: usize = 10;
/// Columns count as one from this correlation. A lower one would join the modes, and damage shows in their differences.
const ALIKE: f64 = 0.98;
/// The baseline is cut into this many periods to see which columns move slowly.
const PERIODS: usize = 20;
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
        let seen = (0..rows).filter(|&row| numbers.columns.iter().any(|column| !column[row].is_nan())).count();
        let too_short = |channels: usize| {
            format!(
                "the baseline has {seen} rows with values, and {channels} columns need at least {}",
                least_rows(channels)
            )
        };
        if seen < least_rows(1) {
            return Err(too_short(given.min(FEW)));
        }
        let unwieldy = if method == DetectMethod::Conditional {
            given > MANY.min(seen / ROWS_FOR_EACH)
        } else {
            seen < least_rows(given)
        };
        let reduced = given > FEW && (extracted || unwieldy);
        let sample = |column: &[f64]| column[..rows].iter().copied().step_by(step).collect::<Vec<_>>();
        let empty = numbers
            .retain(|column| column[..rows].iter().filter(|value| !value.is_nan()).nth(least_rows(1) / 2).is_some());
        let mut scales: Vec<_> = numbers.columns.par_iter().map(|column| Scale::of(&sample(column), reduced)).collect();
        let mut each = scales.iter();
        let constant = numbers.retain(|_| each.next().is_some_and(|scale| scale.unit > 1e-13 * scale.centre.abs()));
        scales.retain(|scale| scale.unit > 1e-13 * scale.centre.abs());
        let lists = [(empty, "having hardly any values"), (constant, "being constant, or mostly so,")];
        let mut notes: Vec<_> = lists
            .iter()
            .filter(|list| !list.0.is_empty())
            .map(|(names, why)| format!("Not monitored, for {why} in the baseline: {}.", listed(names)))
            .collect();
        match scales.len() {
            0 => return Err(format!("no column is left to monitor. {}", notes.join(" "))),
            _ if reduced && seen < 4 * ROWS_FOR_EACH => {
                return Err(format!(
                    "the baseline has {seen} rows, and choosing among {given} columns needs at least {}",
                    4 * ROWS_FOR_EACH
                ));
            }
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
            let (kept, mut places) = (reduce(&scaled, MOST_KEPT.min(seen / ROWS_FOR_EACH)), 0..);
            numbers.retain(|_| places.next().is_some_and(|place| kept.contains(&place)));
            scales = kept.iter().map(|&place| scales[place]).collect();
            notes.push(format!("Of the {given} columns, {} are monitored: those that follow slow changes best, and one from each family of the rest.", kept.len()));
        }
        let mut spreads = vec![1.0; scales.len()];
        if method != DetectMethod::Conditional && !reduced {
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
    pub fn rows(&self, numbers: &Numbers, range: Range<usize>) -> Vec<f64> {
        const PIECE: usize = 1024;
        let size = self.scales.len();
        let mut rows = vec![0.0; range.len() * size];
        rows.par_chunks_mut(PIECE * size).enumerate().for_each(|(piece, rows)| {
            for (channel, (column, scale)) in numbers.columns.iter().zip(&self.scales).enumerate() {
                let values = &column[range.start + piece * PIECE..];
                rows.chunks_exact_mut(size).zip(values).for_each(|(row, &value)| row[channel] = scale.apply(value));
            }
        });
        rows
    }
}

/// The places of up to `most` columns, rising.
///
/// The weather changes a structure's stiffness, as damage does. So the columns that follow it show damage best, and they
/// are those whose variance is slow. The rest are clustered, so that a change in any family is seen too.
fn reduce(columns: &[Vec<f64>], most: usize) -> Vec<usize> {
    let is_steady = |column: &Vec<f64>| {
        let share = |test: fn(&f64) -> bool| mean(column.iter().map(|value| f64::from(test(value))));
        share(|value| value.abs() > 4.0) <= 0.02 && share(|value| value.is_nan()) <= 0.5
    };
    let mut usable: Vec<_> = (0..columns.len()).filter(|&place| is_steady(&columns[place])).collect();
    if usable.len() < most.min(columns.len() / 4 + 1) {
        usable = (0..columns.len()).collect();
    }
    let filled = |places: &[usize]| {
        matrix(columns[0].len(), places.len(), |at, out| {
            out.iter_mut()
                .zip(&columns[places[at]])
                .for_each(|(out, value)| *out = if value.is_nan() { 0.0 } else { *value })
        })
    };
    let slowness: Vec<_> = columns.par_iter().map(|column| slow_share(&present(column))).collect();
    let slowest = |places: Vec<usize>| places[first_best(places.iter().map(|&place| slowness[place]))];
    let leaders = |places: &[usize], count: &dyn Fn(&Clusters) -> usize| {
        let clusters = Clusters::new(&filled(places), Distance::Correlation);
        clusters
            .members(count(&clusters))
            .into_iter()
            .map(|members| slowest(members.into_iter().map(|at| places[at]).collect()))
            .collect::<Vec<_>>()
    };
    let distinct = leaders(&usable, &|clusters| clusters.count_below((2.0 - 2.0 * ALIKE).sqrt()));
    let mut kept: Vec<_> = falling(&distinct.iter().map(|&place| slowness[place]).collect::<Vec<_>>())
        .into_iter()
        .map(|at| distinct[at])
        .collect();
    if kept.len() > most {
        let rest = kept.split_off(most * 4 / 5);
        kept.extend(leaders(&rest, &|_| most - most * 4 / 5));
    }
    kept.sort_unstable();
    kept
}

/// The share of the variance of the ranks that lies between periods.
fn slow_share(values: &[f64]) -> f64 {
    let (ranks, middle) = (ranks(values), (values.len() - 1) as f64 / 2.0);
    let between = mean(
        ranks
            .chunks_exact((values.len() / PERIODS).max(2))
            .map(|period| (mean(period.iter().copied()) - middle).powi(2)),
    );
    between / mean(ranks.iter().map(|rank| (rank - middle).powi(2)))
}
