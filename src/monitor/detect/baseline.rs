//! How the channels behave when the structure is healthy: alone, and given the measured weather.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::channels::noise;
use super::gaussian::Gaussian;
use super::regimes::{Mixture, Sample, Split, weights};
use super::weather_effect::WeatherEffect;
use crate::compute::stats::{extent, median, present};
use crate::{Result, Watch};

/// The baseline is cut into this many blocks, each judged by a fit on the others.
const BLOCKS: usize = 5;
/// A spike is this many noise deviations from the median of so many neighbours.
const SPIKE: f64 = 4.0;
const LARGEST_SHARED_SPIKE: f64 = 40.0;
const NEIGHBOURS: usize = 11;
/// Channels that were picked from many are held within this many standard deviations for the fit.
const REDUCED_REACH: f64 = 5.0;
/// Distributions are fitted to at most so many rows, evenly spread, or to so many for each channel.
const MOST_FITTED_ROWS: usize = 4096;
const FITTED_ROWS_PER_CHANNEL: usize = 256;

/// Scaled values and their predictors from the weather, a row after another.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f64],
    pub predictors: &'a [f64],
    /// The channels.
    pub size: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Baseline {
    split: Option<Split>,
    alone: Behaviour,
    given_weather: Option<(WeatherEffect, Behaviour)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Behaviour {
    mixture: Mixture,
    /// For each channel, the values beyond which it is a whole range outside the baseline's range. It may be empty.
    bounds: Vec<[f64; 2]>,
}

/// Of some rows, against one behaviour. They are NaN where that needs weather and there is none.
#[derive(Default)]
pub struct Residuals {
    pub standardised: Vec<f64>,
    /// Whether each value is beyond its bounds.
    pub gross: Vec<bool>,
    /// Of the second regime, in each row.
    pub weights: Vec<f64>,
    size: usize,
}

/// The rows of a baseline, and a sample of them without spikes.
pub struct Training<'a> {
    rows: Rows<'a>,
    cleaned: Vec<f64>,
    step: usize,
    reduced: bool,
}

impl<'a> Rows<'a> {
    pub fn count(self) -> usize {
        self.values.len() / self.size
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        let width = self.predictors.len() / self.count().max(1);
        let predictors = &self.predictors[rows.start * width..rows.end * width];
        Self { values: &self.values[rows.start * self.size..rows.end * self.size], predictors, ..self }
    }
}

impl Residuals {
    pub fn row(&self, row: usize) -> &[f64] {
        &self.standardised[row * self.size..][..self.size]
    }

    pub fn gross_in(&self, row: usize) -> &[bool] {
        &self.gross[row * self.size..][..self.size]
    }

    pub fn has_values(&self, row: usize) -> bool {
        has_values(self.row(row))
    }
}

pub fn has_values(row: &[f64]) -> bool {
    row.iter().any(|value| !value.is_nan())
}

fn less(values: &[f64], effects: &[f64]) -> Vec<f64> {
    values.iter().zip(effects).map(|(value, effect)| value - effect).collect()
}

impl Behaviour {
    fn residuals(&self, mut standardised: Vec<f64>, weights: Vec<f64>, size: usize) -> Residuals {
        let mut gross = vec![false; standardised.len()];
        for (gross, row) in gross.chunks_exact_mut(size).zip(standardised.chunks_exact(size)) {
            for ((gross, value), [low, high]) in gross.iter_mut().zip(row).zip(&self.bounds) {
                *gross = value < low || value > high;
            }
        }
        self.mixture.standardised_residuals(&mut standardised, &weights);
        Residuals { standardised, gross, weights, size }
    }
}

impl Baseline {
    /// One regime, with no bounds and no weather.
    pub fn of(gaussian: Gaussian) -> Self {
        Self {
            split: None,
            alone: Behaviour { mixture: Mixture(vec![gaussian]), bounds: Vec::new() },
            given_weather: None,
        }
    }

    pub fn size(&self) -> usize {
        self.alone.mixture.0[0].mean().len()
    }

    /// How many there are alone, and given the weather.
    pub fn regimes(&self) -> Vec<usize> {
        let behaviours = [&self.alone].into_iter().chain(self.given_weather.iter().map(|own| &own.1));
        behaviours.map(|behaviour| behaviour.mixture.0.len()).collect()
    }

    pub fn uses_weather(&self) -> bool {
        self.given_weather.is_some()
    }

    /// Moves the bounds on what the weather leaves `factor` times as far from their middle.
    pub fn widen_bounds(&mut self, factor: f64) {
        for [low, high] in self.given_weather.iter_mut().flat_map(|own| &mut own.1.bounds) {
            let more = (factor - 1.0) * (*high / 2.0 - *low / 2.0);
            (*low, *high) = ((*low - more).max(f64::MIN), (*high + more).min(f64::MAX));
        }
    }

    /// Whether a row with these predictors is judged against its weather.
    pub fn covers(&self, predictors: &[f64]) -> bool {
        self.given_weather.as_ref().is_some_and(|(effect, _)| effect.covers(predictors))
    }

    fn weights(&self, rows: &[f64]) -> Vec<f64> {
        weights(self.split.as_ref(), rows, self.size())
    }

    /// Alone, and then given the weather.
    pub fn residuals(&self, rows: Rows) -> Vec<Residuals> {
        let given_weather = self.given_weather.iter().map(|(effect, behaviour)| {
            let effects = effect.of(rows.predictors);
            behaviour.residuals(less(rows.values, &effects), self.weights(&effects), rows.size)
        });
        let alone = self.alone.residuals(rows.values.into(), self.weights(rows.values), rows.size);
        [alone].into_iter().chain(given_weather).collect()
    }

    /// The rows, with each gap filled by what the weather and the other values predict.
    pub fn expected(&self, rows: Rows) -> Vec<f64> {
        let mut filled = rows.values.to_vec();
        self.alone.mixture.fill(&mut filled, &self.weights(rows.values));
        if let Some((effect, behaviour)) = &self.given_weather {
            let effects = effect.of(rows.predictors);
            let mut rest = less(rows.values, &effects);
            behaviour.mixture.fill(&mut rest, &self.weights(&effects));
            for ((value, rest), effect) in filled.iter_mut().zip(rest).zip(effects).filter(|own| !own.1.is_nan()) {
                *value = effect + rest;
            }
        }
        filled
    }

    /// The least and the greatest value of a channel in the baseline, if they are known.
    pub fn range(&self, channel: usize) -> Option<[f64; 2]> {
        self.alone.bounds.get(channel).map(|[low, high]| [(2.0 * low + high) / 3.0, (low + 2.0 * high) / 3.0])
    }
}

/// Every `step`th value of a channel, with its distance in noise deviations from the median of its neighbours.
fn with_distances(channel: &[f64], step: usize) -> Vec<[f64; 2]> {
    let seen = present(channel);
    let noise = noise(&seen);
    let distance = |at: usize| {
        let mirrored =
            |offset: usize| (seen.len() - 1) - (at + offset).abs_diff(NEIGHBOURS / 2).abs_diff(seen.len() - 1);
        (seen[at] - median(&mut std::array::from_fn::<_, NEIGHBOURS, _>(|offset| seen[mirrored(offset)]))) / noise
    };
    let placed = channel.iter().scan(0, |count, &value| {
        *count += usize::from(!value.is_nan());
        Some((*count, value))
    });
    let looks = noise > 0.0 && seen.len() >= NEIGHBOURS;
    let own = |(count, value): (usize, f64)| [value, if looks && !value.is_nan() { distance(count - 1) } else { 0.0 }];
    placed.step_by(step).map(own).collect()
}

/// A row's values, with NaN for spikes. One that most channels share is a short frost, and stays.
fn without_spikes(row: Vec<[f64; 2]>) -> impl Iterator<Item = f64> {
    let count = row.iter().filter(|own| !own[0].is_nan()).count();
    let share =
        |sign: f64| row.iter().filter(|own| (SPIKE / 2.0..LARGEST_SHARED_SPIKE).contains(&(sign * own[1]))).count();
    let is_shared = count > 1 && 2 * share(1.0).max(share(-1.0)) > count;
    let limit = if is_shared { LARGEST_SHARED_SPIKE } else { SPIKE };
    row.into_iter().map(move |[value, distance]| if distance.abs() > limit { f64::NAN } else { value })
}

impl<'a> Training<'a> {
    /// Each row has some value.
    pub fn new(rows: Rows<'a>, reduced: bool) -> Self {
        let step = rows.count().div_ceil(MOST_FITTED_ROWS.max(FITTED_ROWS_PER_CHANNEL * rows.size)) | 1;
        let clean = |channel| {
            let values = rows.values[channel..].iter().copied().step_by(rows.size);
            if reduced {
                values.step_by(step).map(|value: f64| [value.clamp(-REDUCED_REACH, REDUCED_REACH), 0.0]).collect()
            } else {
                with_distances(&Vec::from_iter(values), step)
            }
        };
        let channels: Vec<Vec<_>> = (0..rows.size).into_par_iter().map(clean).collect();
        let cleaned = (0..channels[0].len())
            .flat_map(|row| without_spikes(channels.iter().map(|channel| channel[row]).collect()))
            .collect();
        Self { rows, cleaned, step, reduced }
    }

    /// The sample's values, and how many rows each stands for.
    pub fn into_sample(self) -> (Vec<f64>, usize) {
        (self.cleaned, self.step)
    }

    /// The sample's values and predictors, but for those of a block.
    fn sample_without(&self, block: Range<usize>) -> (Vec<&[f64]>, Vec<f64>) {
        let rows = self.cleaned.chunks_exact(self.rows.size).zip((0..).step_by(self.step));
        let (rows, places): (_, Vec<usize>) = rows.filter(|(row, at)| has_values(row) && !block.contains(at)).unzip();
        (rows, places.into_iter().flat_map(|at| self.rows.slice(at..at + 1).predictors).copied().collect())
    }

    pub fn fit(&self, watch: &Watch) -> Result<Baseline> {
        self.fit_without(0..0, None, watch)
    }

    /// `whole` is the fit to all rows, which this one starts from.
    fn fit_without(&self, block: Range<usize>, whole: Option<&Baseline>, watch: &Watch) -> Result<Baseline> {
        let ((rows, predictors), size) = (self.sample_without(block), self.rows.size);
        let sample = Sample { rows, step: self.step };
        let start = whole.and_then(|whole| whole.split.as_ref()).map_or(Gaussian::standard(size), Split::overall);
        let overall = sample.fit(start, watch)?;
        let (split, mixture) = match self.reduced || size == 1 {
            true => (None, Mixture(vec![overall])),
            false => sample.find_regimes(overall, watch)?,
        };
        let mut baseline = Baseline { split, alone: self.behaviour(mixture, &sample), given_weather: None };
        let values = sample.rows.concat();
        if let Some(effect) = WeatherEffect::fit(Rows { values: &values, predictors: &predictors, size }) {
            let effects = effect.of(&predictors);
            let (rest, weights) = (less(&values, &effects), baseline.weights(&effects));
            let (rows, weights): (_, Vec<_>) =
                rest.chunks_exact(size).zip(weights).filter(|own| has_values(own.0)).unzip();
            let sample = Sample { rows, step: self.step };
            let mixture = sample.fit_regimes(sample.fit(Gaussian::standard(size), watch)?, &weights, watch)?;
            baseline.given_weather = Some((effect, self.behaviour(mixture, &sample)));
        }
        Ok(baseline)
    }

    /// Features have heavy tails, and so get no bounds.
    fn behaviour(&self, mixture: Mixture, sample: &Sample) -> Behaviour {
        let bounds = (0..self.rows.size).filter(|_| !self.reduced).map(|channel| {
            let [low, high] = extent(sample.rows.iter().map(|row| row[channel]));
            if low < high { [2.0 * low - high, 2.0 * high - low] } else { [f64::MIN, f64::MAX] }
        });
        Behaviour { mixture, bounds: bounds.collect() }
    }

    /// For each behaviour of the `whole` fit, the residuals of the rows that it can judge.
    pub fn held_out(&self, whole: &Baseline, watch: &Watch) -> Result<Vec<Residuals>> {
        let count = self.rows.count();
        let judge = |block: usize| {
            let block = block * count / BLOCKS..(block + 1) * count / BLOCKS;
            let (fit, rows) = (self.fit_without(block.clone(), Some(whole), watch)?, self.rows.slice(block));
            // The regimes are the whole fit's, and so is any behaviour that the other blocks are too few for.
            let (mut own, mut of_whole) = (fit.residuals(rows).into_iter(), whole.residuals(rows));
            for (of_whole, own) in of_whole.iter_mut().zip(&mut own) {
                of_whole.standardised = own.standardised;
            }
            Ok(of_whole)
        };
        let blocks: Vec<_> = (0..BLOCKS).into_par_iter().map(judge).collect::<Result<_>>()?;
        let joined = |behaviour: usize| {
            let mut all = Residuals::default();
            for own in blocks.iter().map(|block| &block[behaviour]) {
                for row in (0..own.weights.len()).filter(|&row| own.has_values(row)) {
                    all.standardised.extend_from_slice(own.row(row));
                    all.weights.push(own.weights[row]);
                }
            }
            // Each block may lie in weather that the others do not cover.
            if all.weights.len() > NEIGHBOURS { all } else { whole.residuals(self.rows).swap_remove(behaviour) }
        };
        Ok((0..blocks[0].len()).map(joined).collect())
    }
}
