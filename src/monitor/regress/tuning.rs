//! Chooses the settings and the warning band by predicting each of the last training years from the years before it.

use rayon::prelude::*;

use super::inputs::Columns;
use super::response::Loads;
use super::ridge::{MOST_COLUMNS, Ridge, blend};
use crate::compute::stats::{argmax, mean};
use crate::learn::boost::{BoostSetting, Booster};
use crate::learn::prepare::Scaler;
use crate::learn::{Compute, parameters};
use crate::monitor::YEAR;
use crate::{Error, Result};

const PERIODS: usize = 5;
/// From this many training rows, trees are deeper and learn faster.
const MANY_ROWS: usize = 5000;
/// Trials are fitted to at most this many rows, evenly spread.
const MOST_TRIAL_ROWS: usize = 40_000;
/// The band is this many root-mean-square errors wide, each way.
const BAND: f64 = 2.0;
/// The trees stand alone only where the even blend's error is greater by this factor, since a few years tell little.
const CLEARLY_WORSE: f64 = 1.2;
pub const LEAST_ROWS: usize = 20;

/// What the user has fixed.
#[derive(Default)]
pub struct Fixed {
    trees: Option<usize>,
    rate: Option<f64>,
    depth: Option<usize>,
    leaf: Option<usize>,
    subsample: Option<f64>,
    elapsed: Option<u8>,
    ridge: Option<f64>,
}

pub struct Tuned {
    pub setting: BoostSetting,
    /// The elapsed time is among the columns. Trees cannot extrapolate it, so it often harms.
    pub elapsed: bool,
    /// The ridge model's share of the prediction.
    pub ridge: f64,
    /// Half its width.
    pub band: f64,
    /// The periods were whole years.
    pub by_year: bool,
}

/// As `params` takes them.
impl std::fmt::Display for Tuned {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (BoostSetting { trees, rate, depth, leaf, subsample }, elapsed) = (self.setting, u8::from(self.elapsed));
        write!(f, "trees={trees} rate={rate} depth={depth} leaf={leaf} subsample={subsample} ")?;
        write!(f, "elapsed={elapsed} ridge={}", self.ridge)
    }
}

impl Fixed {
    pub fn new(texts: &[String]) -> Result<Self> {
        let mut fixed = Self::default();
        parameters(texts, &["trees", "rate", "depth", "leaf", "subsample", "elapsed", "ridge"], |name, value| {
            match name {
                "trees" => fixed.trees = value.number(1..=100_000)?,
                "rate" => fixed.rate = value.number(1e-6..=1.0)?,
                "depth" => fixed.depth = value.number(1..=10)?,
                "leaf" => fixed.leaf = value.number(1..=1_000_000)?,
                "subsample" => fixed.subsample = value.number(0.01..=1.0)?,
                "ridge" => fixed.ridge = value.number(0.0..=1.0)?,
                _ => fixed.elapsed = value.number(0..=1)?,
            }
            Ok(())
        })?;
        Ok(fixed)
    }

    /// The ridge model's shares that are tried, each with the factor on its error.
    fn ridge_shares(&self, columns: usize) -> Result<Vec<(f64, f64)>> {
        match self.ridge {
            Some(share) if share > 0.0 && columns > MOST_COLUMNS => Err(Error::Settings(format!(
                "the ridge model takes up to {MOST_COLUMNS} columns, and the inputs with their means make {columns}"
            ))),
            Some(share) => Ok(vec![(share, 1.0)]),
            None if columns > MOST_COLUMNS => Ok(vec![(0.0, 1.0)]),
            None => Ok(vec![(0.5, 1.0), (0.0, CLEARLY_WORSE)]),
        }
    }

    pub fn largest(&self, rows: usize) -> BoostSetting {
        let (trees, rate, depth) = if rows < MANY_ROWS { (1000, 0.02, 3) } else { (400, 0.08, 6) };
        BoostSetting {
            trees: self.trees.unwrap_or(trees),
            rate: self.rate.unwrap_or(rate),
            depth: self.depth.unwrap_or(depth),
            leaf: self.leaf.unwrap_or((rows / 20).clamp(1, 5)),
            subsample: self.subsample.unwrap_or(0.5),
        }
    }
}

/// The places at which periods start, and the end: whole years if at least one has a year before it, or else slices of
/// the later half.
fn periods(dates: Option<Vec<i64>>, rows: usize) -> (Vec<usize>, bool) {
    let years = dates.map(|dates| {
        let starts = (0..=PERIODS)
            .rev()
            .map(|back| dates[rows - 1] - (back as f64 * YEAR) as i64)
            .filter(|&start| (start - dates[0]) as f64 >= 0.95 * YEAR);
        let mut starts: Vec<_> = starts
            .map(|start| dates.partition_point(|&date| date <= start))
            .filter(|&at| at >= LEAST_ROWS / 2)
            .collect();
        starts.dedup();
        starts
    });
    match years {
        Some(starts) if starts.len() > 1 => (starts, true),
        _ => ((PERIODS..=2 * PERIODS).map(|tenth| rows * tenth / (2 * PERIODS)).collect(), false),
    }
}

pub fn fit(
    setting: BoostSetting,
    columns: &[&[f64]],
    targets: &[f64],
    rows: &[usize],
    compute: &Compute,
) -> Result<(Scaler, Booster)> {
    let (scaler, targets) = (Scaler::fit(columns, rows), Vec::from_iter(rows.iter().map(|&row| targets[row])));
    let booster = Booster::fit(setting, &scaler.apply(columns, rows), &targets, compute)?;
    Ok((scaler, booster))
}

/// The errors in one period, by a model of the rows before it.
struct Trial {
    /// For each number of trees that is tried.
    trees: Vec<Vec<f64>>,
    /// Zero where it has no share.
    ridge: Vec<f64>,
}

pub fn tune(fixed: &Fixed, loads: &Loads, targets: &[f64], compute: &Compute) -> Result<Tuned> {
    let (all, rows) = (loads.columns(), loads.measured(targets));
    let (largest, shares) = (fixed.largest(rows.len()), fixed.ridge_shares(all.len())?);
    let counts: Vec<_> =
        (if fixed.trees.is_some() { 10 } else { 1 }..=10).map(|tenth| largest.trees * tenth / 10).collect();
    let dates = loads.order.dates().map(|dates| rows.iter().map(|&row| dates[row]).collect());
    let (starts, by_year) = periods(dates, rows.len());
    let choices = fixed.elapsed.map_or(vec![false, true], |elapsed| vec![elapsed == 1]);
    let choices = if loads.dated { choices } else { vec![false] };
    let cases: Vec<_> =
        choices.iter().flat_map(|&elapsed| starts.windows(2).map(move |period| (elapsed, period))).collect();
    compute.watch.plan(cases.len() + 1);
    let trial = |&(elapsed, period): &(bool, &[usize])| {
        let columns = Columns::new(&all, loads.dated, elapsed);
        let [train, test] = [&rows[..period[0]], &rows[period[0]..period[1]]]
            .map(|rows| rows.iter().copied().step_by(rows.len().div_ceil(MOST_TRIAL_ROWS)).collect::<Vec<_>>());
        let (scaler, booster) = fit(largest, columns.used(), targets, &train, compute)?;
        let errors = |predicted: Vec<f64>| {
            predicted.iter().zip(&test).map(|(predicted, &row)| predicted - targets[row]).collect::<Vec<_>>()
        };
        let ridge = (shares[0].0 > 0.0).then(|| Ridge::fit(&scaler, columns, targets, &train)).transpose()?;
        let by_count = booster.predict_by_stage(&scaler.apply(columns.used(), &test), &counts);
        compute.watch.step().map(|()| Trial {
            trees: by_count.into_iter().map(errors).collect(),
            ridge: ridge.map_or(vec![0.0; test.len()], |ridge| errors(ridge.predict(&scaler, columns.used(), &test))),
        })
    };
    let trials = cases.par_iter().with_max_len(1).map(trial).collect::<Result<Vec<_>>>()?;

    let mut candidates = Vec::new();
    for (&elapsed, periods) in choices.iter().zip(trials.chunks(starts.len() - 1)) {
        for (stage, &trees) in counts.iter().enumerate() {
            for &(ridge, handicap) in &shares {
                let pairs = || periods.iter().flat_map(|trial| trial.trees[stage].iter().zip(&trial.ridge));
                let errors = || pairs().map(|(&of_trees, &of_ridge)| blend(of_trees, of_ridge, ridge));
                let band = BAND * mean(errors().map(|error| error * error)).sqrt();
                let tuned = Tuned { setting: BoostSetting { trees, ..largest }, elapsed, ridge, band, by_year };
                candidates.push((handicap * mean(errors().map(f64::abs)), tuned));
            }
        }
    }
    Ok(candidates.swap_remove(argmax(candidates.iter().map(|candidate| -candidate.0))).1)
}
