//! Chooses the settings and the warning band by predicting each of the last training years from the years before it.

use rayon::prelude::*;

use crate::Result;
use crate::compute::stats::{argmax, mean};
use crate::learn::boost::{BoostSetting, Booster};
use crate::learn::prepare::Scaler;
use crate::learn::{Compute, parameters};
use crate::monitor::YEAR;

const PERIODS: usize = 5;
/// From this many training rows, trees are deeper and learn faster.
const MANY_ROWS: usize = 5000;
/// Trials are fitted to at most this many rows, evenly spread.
const MOST_TRIAL_ROWS: usize = 40_000;
/// The band is this many root-mean-square errors wide, each way.
const BAND: f64 = 2.0;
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
}

pub struct Tuned {
    pub setting: BoostSetting,
    /// The elapsed time is among the columns. Trees cannot extrapolate it, so it often harms.
    pub elapsed: bool,
    /// Half its width.
    pub band: f64,
    /// The periods were whole years.
    pub by_year: bool,
}

impl Fixed {
    pub fn new(texts: &[String]) -> Result<Self> {
        let mut fixed = Self::default();
        parameters(texts, &["trees", "rate", "depth", "leaf", "subsample", "elapsed"], |name, value| {
            match name {
                "trees" => fixed.trees = value.number(1..=100_000)?,
                "rate" => fixed.rate = value.number(1e-6..=1.0)?,
                "depth" => fixed.depth = value.number(1..=10)?,
                "leaf" => fixed.leaf = value.number(1..=1_000_000)?,
                "subsample" => fixed.subsample = value.number(0.01..=1.0)?,
                _ => fixed.elapsed = value.number(0..=1)?,
            }
            Ok(())
        })?;
        Ok(fixed)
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

/// `rows` are those with a target, earliest first. If there are `dates`, the last column is the elapsed time.
pub fn tune(
    fixed: &Fixed,
    columns: &[&[f64]],
    targets: &[f64],
    rows: &[usize],
    dates: Option<&[i64]>,
    compute: &Compute,
) -> Result<Tuned> {
    let largest = fixed.largest(rows.len());
    let counts: Vec<_> =
        (if fixed.trees.is_some() { 10 } else { 1 }..=10).map(|tenth| largest.trees * tenth / 10).collect();
    let (starts, by_year) = periods(dates.map(|dates| rows.iter().map(|&row| dates[row]).collect()), rows.len());
    let choices = fixed.elapsed.map_or(vec![false, true], |elapsed| vec![elapsed == 1]);
    let choices = if dates.is_some() { choices } else { vec![false] };
    let trials: Vec<_> =
        choices.iter().flat_map(|&elapsed| starts.windows(2).map(move |period| (elapsed, period))).collect();
    compute.watch.plan(trials.len() + 1);
    let errors_by_count = |&(elapsed, period): &(bool, &[usize])| {
        let columns = &columns[..columns.len() - usize::from(dates.is_some() && !elapsed)];
        let [train, test] = [&rows[..period[0]], &rows[period[0]..period[1]]]
            .map(|rows| rows.iter().copied().step_by(rows.len().div_ceil(MOST_TRIAL_ROWS)).collect::<Vec<_>>());
        let (scaler, booster) = fit(largest, columns, targets, &train, compute)?;
        let errors = |predicted: Vec<f64>| {
            predicted.iter().zip(&test).map(|(predicted, &row)| predicted - targets[row]).collect::<Vec<_>>()
        };
        compute.watch.step().map(|()| {
            booster.predict_by_stage(&scaler.apply(columns, &test), &counts).into_iter().map(errors).collect::<Vec<_>>()
        })
    };
    let errors = trials.par_iter().with_max_len(1).map(errors_by_count).collect::<Result<Vec<_>>>()?;

    let mut candidates = Vec::new();
    for (&elapsed, periods) in choices.iter().zip(errors.chunks(starts.len() - 1)) {
        for (stage, &trees) in counts.iter().enumerate() {
            let errors = || periods.iter().flat_map(|by_count| &by_count[stage]);
            let band = BAND * mean(errors().map(|error| error * error)).sqrt();
            candidates.push((
                mean(errors().map(|error| error.abs())),
                Tuned { setting: BoostSetting { trees, ..largest }, elapsed, band, by_year },
            ));
        }
    }
    Ok(candidates.swap_remove(argmax(candidates.iter().map(|candidate| -candidate.0))).1)
}
