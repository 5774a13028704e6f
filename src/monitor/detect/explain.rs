//! Which channels are behind an alarm, and by how much each has changed.

use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, Rows};
use super::channels::Channels;
use crate::compute::stats::{argmax, median, present};
use crate::dataset::ColumnInfo;

/// A channel agrees with the others while its median residual is under this many standard deviations, and under so
/// many standard errors.
const LEAST_RESIDUAL: f64 = 0.8;
const STANDARD_ERRORS: f64 = 4.0;

/// How one column differs from what is expected of it during an alarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// Its name in the table.
    pub column: String,
    /// That in words.
    pub description: String,
    /// Measured less expected, in the column's unit. `None` for a mode that is no longer found.
    pub change: Option<f64>,
    /// The change over what is expected, where that has a meaning: -0.069 is 6.9% lower.
    pub relative_change: Option<f64>,
    /// What the weather and the unchanged columns predict.
    pub expected: f64,
    /// If it is known.
    pub unit: Option<String>,
}

pub struct Explainer<'a> {
    pub baseline: &'a Baseline,
    pub channels: &'a Channels,
    pub infos: &'a [ColumnInfo],
}

fn medians(rows: &[f64], size: usize) -> Vec<f64> {
    let column = |channel: usize| Vec::from_iter(rows.iter().copied().skip(channel).step_by(size));
    (0..size).map(|channel| median(&mut present(&column(channel)))).collect()
}

fn without(rows: Rows, channels: &[usize]) -> Vec<f64> {
    let mut values = rows.values.to_vec();
    values.chunks_exact_mut(rows.size).for_each(|row| channels.iter().for_each(|&channel| row[channel] = f64::NAN));
    values
}

impl Explainer<'_> {
    /// The rows, with the `changed` channels as the others and the weather predict them.
    pub fn expected(&self, rows: Rows, changed: &[usize]) -> Vec<f64> {
        self.baseline.expected(Rows { values: &without(rows, changed), ..rows })
    }

    /// Each channel's median residual when the `changed` are left out, over the least that counts. Zero if it has none.
    fn disagreement(&self, rows: Rows, changed: &[usize]) -> Vec<f64> {
        let residuals = self.baseline.residuals(Rows { values: &without(rows, changed), ..rows });
        let best = residuals.iter().rfind(|own| (0..rows.count()).any(|row| own.has_values(row)));
        let least = LEAST_RESIDUAL.max(STANDARD_ERRORS / (rows.count() as f64).sqrt());
        let medians = best.map_or(vec![0.0; rows.size], |best| medians(&best.standardised, rows.size));
        medians.into_iter().map(|median| if median.is_nan() { 0.0 } else { median / least }).collect()
    }

    /// Takes out the channel that the others predict worst, until the rest agree. With `at_least_one`, the first goes
    /// even if they do.
    fn eliminate(&self, rows: Rows, at_least_one: bool) -> Vec<usize> {
        let typical = medians(rows.values, rows.size);
        // Channels that have all gone far together may still agree with each other.
        let is_far = |&channel: &usize| {
            self.baseline
                .range(channel)
                .is_some_and(|[low, high]| (typical[channel] - low.midpoint(high)).abs() > 1.5 * (high - low))
        };
        let mut changed = Vec::from_iter((0..rows.size).filter(is_far));
        loop {
            let sizes = Vec::from_iter(self.disagreement(rows, &changed).into_iter().map(f64::abs));
            let worst = argmax(&sizes);
            if sizes[worst] == 0.0 || (sizes[worst] < 1.0 && !(at_least_one && changed.is_empty())) {
                return changed;
            }
            changed.push(worst);
        }
    }

    /// Without measured weather, some frequencies falling is the same evidence as the others rising. This is the reading
    /// in which none has risen, if the baseline had such weather.
    fn with_stiffness_lost(&self, rows: Rows) -> Option<Vec<usize>> {
        let typical = medians(rows.values, rows.size);
        let all_but =
            |kept: &[usize]| Vec::from_iter((0..rows.size).filter(|at| !kept.contains(at) && !typical[*at].is_nan()));
        let against =
            |kept: &[usize], channel: usize| self.disagreement(rows, &all_but(&[kept, &[channel]].concat()))[channel];
        let highest_rise = |&anchor: &usize| {
            let rises = all_but(&[anchor]).into_iter().map(|channel| against(&[anchor], channel));
            (rises.fold(f64::MIN, f64::max), anchor)
        };
        let (rise, anchor) = all_but(&[]).iter().map(highest_rise).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let [low, high] = self.baseline.range(anchor)?;
        let fallen = all_but(&[anchor]).into_iter().filter(|&channel| against(&[anchor], channel) <= -1.0);
        Some(Vec::from_iter(fallen))
            .filter(|fallen| rise < 1.0 && (low..=high).contains(&typical[anchor]) && !fallen.is_empty())
    }

    fn change(&self, channel: usize, expected: f64, change: Option<f64>) -> Change {
        let info = &self.infos[channel];
        let has_ratio = info.is_frequency()
            || (info.channel.is_some() && self.channels.is_positive(channel) && info.unit.as_deref() != Some("dB"));
        Change {
            column: info.name.clone(),
            description: info.in_words(),
            change,
            relative_change: change.filter(|_| has_ratio && expected > 0.0).map(|change| change / expected),
            expected,
            unit: info.unit.clone(),
        }
    }

    /// Of the `changed` channels, each with its size in standard deviations of the baseline.
    fn sizes(&self, rows: Rows, changed: &[usize]) -> Vec<(f64, Change)> {
        let expected = self.expected(rows, changed);
        let typical = |of: &dyn Fn(usize, f64, f64) -> f64| {
            let pairs = rows.values.iter().zip(&expected).zip((0..rows.size).cycle());
            medians(
                &Vec::from_iter(pairs.map(|((&value, &expected), channel)| of(channel, value, expected))),
                rows.size,
            )
        };
        let unscaled = |channel, value| self.channels.unscaled(channel, value);
        let levels = typical(&|channel, _, expected| unscaled(channel, expected));
        let changes = typical(&|channel, value, expected| unscaled(channel, value) - unscaled(channel, expected));
        let sizes = typical(&|channel, value, expected| (value - expected) / self.channels.spreads[channel]);
        changed.iter().map(|&at| (sizes[at].abs(), self.change(at, levels[at], Some(changes[at])))).collect()
    }

    /// Largest first, after the modes that are `absent`. `has_weather` says that the rows were judged against theirs.
    pub fn changes(&self, rows: Rows, absent: &[usize], has_weather: bool) -> Vec<Change> {
        let are_frequencies = self.infos.iter().all(ColumnInfo::is_frequency);
        let mut changes = self.sizes(rows, &self.eliminate(rows, absent.is_empty()));
        // One frequency that rises among several is a simpler reading than all others falling.
        let is_ambiguous = are_frequencies && !has_weather && (changes.len() > 1 || rows.size <= 3);
        if is_ambiguous && changes.iter().any(|own| own.1.change > Some(0.0)) {
            changes = self.with_stiffness_lost(rows).map_or(changes, |fallen| self.sizes(rows, &fallen));
        }
        let size = |own: &(f64, Change)| if are_frequencies { own.1.change.map_or(0.0, f64::abs) } else { own.0 };
        changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let usual = |&channel: &usize| self.change(channel, self.channels.unscaled(channel, 0.0), None);
        absent.iter().map(usual).chain(changes.into_iter().map(|own| own.1)).collect()
    }
}
