//! Measured weather, joined to the rows by time: its latest values, and the moving averages that stand for thermal lag.

use serde::{Deserialize, Serialize};

use super::repeats::Repeats;
use crate::compute::stats::{centre_and_spread, extent, median, present};
use crate::io::read::calendar::SECOND;

const HOUR: i64 = 3600 * SECOND;
/// The time constants of the moving averages. Rows with no times count as an hour apart.
const LAGS: [i64; 4] = [2 * HOUR, 6 * HOUR, 24 * HOUR, 96 * HOUR];
/// A value holds for so many of its column's usual steps.
const STEPS_HELD: f64 = 2.5;
/// An average is used once this share of its weight lies on measurements.
const LEAST_WEIGHT: f64 = 0.5;
/// Frost may start at zero, or where these shares of the baseline are colder.
const KNOT_SHARES: [f64; 2] = [0.07, 0.2];

/// A column of weather, earliest first.
#[derive(Clone, Copy)]
pub struct Series<'a> {
    pub times: &'a [i64],
    pub values: &'a [f64],
    /// It has a sample for each row that it is joined to.
    pub is_of_the_rows: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Weather {
    pub columns: Vec<Column>,
    predictors: Vec<Predictor>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// In the baseline.
    pub range: [f64; 2],
    /// Values beyond these are a logger's codes for a fault.
    plausible: [f64; 2],
    /// In nanoseconds.
    step: i64,
    repeats: Repeats,
    /// Of the latest sample that was taken in.
    time: Option<i64>,
    /// The latest that was sound, and its time.
    latest: Option<(i64, f64)>,
    /// The rows that were joined since its value last changed, and whether that value has come too often to be trusted.
    rows_unchanged: usize,
    is_suspect: bool,
}

/// A column, or how far it is below a knot, averaged over a lag.
#[derive(Clone, Serialize, Deserialize)]
struct Predictor {
    column: usize,
    knot: Option<f64>,
    lag: i64,
    sum: f64,
    weight: f64,
}

/// The weather of some rows, a row after another.
#[derive(Default)]
pub struct Joined {
    pub values: Vec<f64>,
    pub predictors: Vec<f64>,
    /// Each row at which a column is stuck, and the rows before it that were joined with that value.
    pub stuck: Vec<[usize; 2]>,
}

/// Times for rows that have none.
pub fn hourly(rows: std::ops::Range<usize>) -> Vec<i64> {
    // They wrap after 290 years, which costs one gap.
    rows.map(|row| (row as i64).wrapping_mul(HOUR)).collect()
}

impl Column {
    fn fit(name: &str, times: &[i64], values: &[f64]) -> Self {
        let times = Vec::from_iter(times.iter().zip(values).filter(|own| !own.1.is_nan()).map(|own| *own.0));
        let steps = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0]) as f64).filter(|&step| step > 0.0);
        let mut sorted = present(values);
        sorted.sort_unstable_by(f64::total_cmp);
        let (centre, spread) = centre_and_spread(&sorted);
        // Rain is mostly zero, and so has no spread to judge by.
        let plausible =
            if spread > 0.0 { [centre - 20.0 * spread, centre + 20.0 * spread] } else { [f64::MIN, f64::MAX] };
        let range = extent(sorted.into_iter().filter(|value| (plausible[0]..=plausible[1]).contains(value)));
        let step = (median(&mut Vec::from_iter(steps)) as i64).max(1);
        Self {
            name: name.into(),
            range,
            plausible,
            step,
            repeats: Repeats::fit(values),
            time: None,
            latest: None,
            rows_unchanged: 0,
            is_suspect: false,
        }
    }

    /// One that is only compared with its range.
    pub fn of_range(name: String, range: [f64; 2]) -> Self {
        Self { range, repeats: Repeats::never(), ..Self::fit(&name, &[], &[]) }
    }

    fn knots(&self, values: &[f64]) -> Vec<f64> {
        let mut sorted = Vec::from_iter(values.iter().copied().filter(|&value| value >= self.range[0]));
        sorted.sort_unstable_by(f64::total_cmp);
        let quantiles =
            KNOT_SHARES.iter().filter_map(|share| sorted.get((share * sorted.len() as f64) as usize).copied());
        quantiles.chain([0.0]).filter(|&knot| self.range[0] < knot && knot < self.range[1]).collect()
    }

    fn at(&self, time: i64) -> f64 {
        let is_fresh = |&(since, _): &(i64, f64)| time.abs_diff(since) as f64 <= STEPS_HELD * self.step as f64;
        self.latest.filter(|latest| is_fresh(latest) && !self.is_suspect).map_or(f64::NAN, |latest| latest.1)
    }
}

impl Predictor {
    /// `elapsed` is the time since the last value, and `step` the usual one.
    fn add(&mut self, value: f64, elapsed: f64, step: f64) {
        let kept = |time: f64| if self.lag == 0 { 0.0 } else { (-time / self.lag as f64).exp() };
        let old = kept(elapsed);
        let new = 1.0 - if elapsed <= STEPS_HELD * step { old } else { kept(step) };
        self.sum = old * self.sum + new * self.knot.map_or(value, |knot| (knot - value).max(0.0));
        self.weight = old * self.weight + new;
    }
}

impl Weather {
    /// With every predictor that the `baseline` could support.
    pub fn fit(names: &[String], baseline: &[Series]) -> Self {
        let mut weather = Self::default();
        for (place, (name, series)) in names.iter().zip(baseline).enumerate() {
            let column = Column::fit(name, series.times, series.values);
            for knot in [None].into_iter().chain(column.knots(series.values).into_iter().map(Some)) {
                let lags = [0].into_iter().chain(LAGS.into_iter().filter(|&lag| lag > column.step));
                weather.predictors.extend(lags.map(|lag| Predictor {
                    column: place,
                    knot,
                    lag,
                    sum: 0.0,
                    weight: 0.0,
                }));
            }
            weather.columns.push(column);
        }
        weather
    }

    pub fn of_columns(columns: Vec<Column>) -> Self {
        Self { columns, predictors: Vec::new() }
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    pub fn keep_predictors(&mut self, places: &[usize]) {
        self.predictors = places.iter().map(|&place| self.predictors[place].clone()).collect();
    }

    pub fn predictors(&self) -> usize {
        self.predictors.len()
    }

    /// The places of the columns that predict, the best first.
    pub fn used(&self) -> Vec<usize> {
        let mut used = Vec::new();
        self.predictors.iter().for_each(|own| used.extend(Some(own.column).filter(|column| !used.contains(column))));
        used
    }

    /// Forgets the samples that it has taken in.
    pub fn reset(&mut self) {
        for column in &mut self.columns {
            (column.time, column.latest, column.rows_unchanged, column.is_suspect) = (None, None, 0, false);
            column.repeats.reset();
        }
        self.predictors.iter_mut().for_each(|predictor| (predictor.sum, predictor.weight) = (0.0, 0.0));
    }

    /// Returns whether the column is stuck.
    fn take(&mut self, place: usize, time: i64, value: f64) -> bool {
        let column = &mut self.columns[place];
        column.time = Some(time);
        if !(column.plausible[0]..=column.plausible[1]).contains(&value) {
            return false;
        }
        let verdict = column.repeats.add(value);
        column.is_suspect = verdict.is_suspect;
        column.rows_unchanged *= usize::from(verdict.rows > 1);
        if !verdict.is_suspect {
            let elapsed = column.latest.map_or(f64::INFINITY, |latest| time.abs_diff(latest.0) as f64);
            let own = self.predictors.iter_mut().filter(|predictor| predictor.column == place);
            own.for_each(|predictor| predictor.add(value, elapsed, column.step as f64));
            column.latest = Some((time, value));
        }
        verdict.is_stuck
    }

    /// Each row gets the latest samples up to its time, so that later weather never changes its score.
    pub fn join(&mut self, times: &[i64], series: &[Series]) -> Joined {
        let (mut joined, used) = (Joined::default(), self.used());
        let first_new = |(series, column): (&Series, &Column)| match series.is_of_the_rows {
            true => 0,
            false => series.times.partition_point(|&time| Some(time) <= column.time),
        };
        let mut next = Vec::from_iter(series.iter().zip(&self.columns).map(first_new));
        for (row, &time) in times.iter().enumerate().filter(|_| !series.is_empty()) {
            for (place, (series, next)) in series.iter().zip(&mut next).enumerate() {
                let is_due = |at: usize| if series.is_of_the_rows { at <= row } else { series.times[at] <= time };
                while *next < series.values.len() && is_due(*next) {
                    if self.take(place, series.times[*next], series.values[*next]) && used.contains(&place) {
                        joined.stuck.push([row, self.columns[place].rows_unchanged]);
                    }
                    *next += 1;
                }
                self.columns[place].rows_unchanged += 1;
            }
            let first = joined.values.len();
            joined.values.extend(self.columns.iter().map(|column| column.at(time)));
            joined.predictors.extend(self.predictors.iter().map(|own| {
                let is_known = own.weight >= LEAST_WEIGHT && !joined.values[first + own.column].is_nan();
                if is_known { own.sum / own.weight } else { f64::NAN }
            }));
        }
        joined
    }

    pub fn is_unseen(&self, values: &[f64]) -> bool {
        self.columns.iter().zip(values).any(|(column, &value)| {
            let [low, high] = column.range;
            low <= high && (value < low || value > high)
        })
    }
}
