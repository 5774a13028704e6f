//! The columns that a regression learns from: the inputs, their trailing means, the day of the year and the elapsed
//! time.

use chrono::{DateTime, Datelike};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::compute::stats::median;
use crate::io::read::calendar::DAY;

/// In days. A structure follows its loads with a delay.
const LAGS: [i64; 7] = [1, 7, 14, 30, 60, 90, 180];
/// Values that a model keeps beyond those of its longest lag.
const MOST_KEPT_CELLS: usize = 1 << 18;
pub const SEASON: &str = "day_of_year";
pub const ELAPSED: &str = "elapsed_time";

#[derive(Clone, Serialize, Deserialize)]
pub struct Inputs {
    pub names: Vec<String>,
    /// `None` for a table with no dates, from which nothing is derived.
    calendar: Option<Calendar>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Calendar {
    lags: Vec<i64>,
    start: i64,
    /// Earlier rows, so that the means of a new table's first rows are whole.
    times: Vec<i64>,
    values: Vec<Vec<f64>>,
}

pub struct Derived {
    /// For each input, itself and its means; then the day of the year and the elapsed days.
    pub columns: Vec<Vec<f64>>,
    /// An input was missing, or the table starts too late for the longest mean.
    pub incomplete: Vec<bool>,
}

/// The derived columns as a model sees them.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    all: &'a [&'a [f64]],
    dated: bool,
    /// The model learns from the elapsed time.
    elapsed: bool,
}

impl<'a> Columns<'a> {
    pub fn new(all: &'a [&'a [f64]], dated: bool, elapsed: bool) -> Self {
        Self { all, dated, elapsed }
    }

    pub fn used(self) -> &'a [&'a [f64]] {
        &self.all[..self.all.len() - usize::from(self.dated && !self.elapsed)]
    }

    /// The place of the day of the year.
    pub fn season(self) -> Option<usize> {
        self.dated.then(|| self.all.len() - 2)
    }

    pub fn days_between(self, first: usize, last: usize) -> f64 {
        self.all.last().filter(|_| self.dated).map_or(0.0, |days| days[last] - days[first])
    }
}

/// Bridges gaps with straight lines in time, and holds the ends.
fn interpolate(values: &mut [f64], place: impl Fn(usize) -> i64) {
    let known: Vec<_> = (0..values.len()).filter(|&at| !values[at].is_nan()).collect();
    let Some((&first, &last)) = known.first().zip(known.last()) else { return };
    for pair in known.windows(2) {
        let (from, to) = (pair[0], pair[1]);
        let slope = (values[to] - values[from]) / (place(to) - place(from)).max(1) as f64;
        (from + 1..to).for_each(|at| values[at] = values[from] + slope * (place(at) - place(from)) as f64);
    }
    (0..first).for_each(|at| values[at] = values[first]);
    (last + 1..values.len()).for_each(|at| values[at] = values[last]);
}

/// Of the rows in the `length` up to and including each, from the row `skip`.
fn trailing_means(values: &[f64], times: &[i64], length: i64, skip: usize) -> Vec<f64> {
    let (mut oldest, mut sum) = (0, 0.0);
    let mean = |(at, value): (usize, &f64)| {
        sum += value - values[0];
        while times[oldest] <= times[at] - length {
            (sum, oldest) = (sum - (values[oldest] - values[0]), oldest + 1);
        }
        values[0] + sum / (at + 1 - oldest) as f64
    };
    values.iter().enumerate().map(mean).collect::<Vec<_>>().split_off(skip)
}

impl Inputs {
    /// The lags are those that hold several rows and fit several times into the `training` rows.
    pub fn new(names: Vec<String>, dates: Option<&[i64]>, training: usize) -> Self {
        let calendar = dates.map(|dates| {
            let step = median(&mut dates.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect::<Vec<_>>());
            let fits = |&lag: &i64| lag as f64 > step && 4 * lag <= dates[training - 1] - dates[0];
            Calendar {
                lags: LAGS.map(|days| days * DAY).into_iter().filter(fits).collect(),
                start: dates[0],
                times: Vec::new(),
                values: vec![Vec::new(); names.len()],
            }
        });
        Self { names, calendar }
    }

    pub fn is_dated(&self) -> bool {
        self.calendar.is_some()
    }

    /// The derived columns of each input.
    pub fn per_input(&self) -> usize {
        1 + self.calendar.as_ref().map_or(0, |calendar| calendar.lags.len())
    }

    /// Each input, the season and the time, with their columns among the derived ones.
    pub fn groups(&self) -> Vec<(&str, std::ops::Range<usize>)> {
        let (each, end) = (self.per_input(), self.per_input() * self.names.len());
        let inputs = self.names.iter().enumerate().map(|(at, name)| (name.as_str(), at * each..(at + 1) * each));
        inputs
            .chain([(SEASON, end..end + 1), (ELAPSED, end + 1..end + 2)].into_iter().filter(|_| self.is_dated()))
            .collect()
    }

    /// `dates` rise, and are there if the inputs are dated.
    pub fn derive(&self, raw: Vec<Vec<f64>>, dates: Option<&[i64]>) -> Derived {
        let mut incomplete: Vec<_> = (0..raw[0].len()).map(|at| raw.iter().any(|column| column[at].is_nan())).collect();
        let Some((calendar, dates)) = self.calendar.as_ref().zip(dates) else {
            return Derived { columns: raw, incomplete };
        };
        let longest = calendar.lags.last().copied().unwrap_or(0);
        let [from, to] =
            [dates[0] - longest, dates[0]].map(|limit| calendar.times.partition_point(|&time| time < limit));
        let (times, skip) = ([&calendar.times[from..to], dates].concat(), to - from);
        let of_input = |(values, earlier): (Vec<f64>, &Vec<f64>)| {
            let mut values = [&earlier[from..to], &values].concat();
            interpolate(&mut values, |at| times[at]);
            let means: Vec<_> = calendar.lags.iter().map(|&lag| trailing_means(&values, &times, lag, skip)).collect();
            std::iter::once(values.split_off(skip)).chain(means)
        };
        let mut columns: Vec<_> = raw.into_par_iter().zip(&calendar.values).flat_map_iter(of_input).collect();
        columns.push(dates.iter().map(|&time| DateTime::from_timestamp_nanos(time).ordinal().into()).collect());
        columns.push(dates.iter().map(|&time| (time - calendar.start) as f64 / DAY as f64).collect());

        // A gap in the rows leaves the means short as well.
        let mut unbroken_since = times[0];
        for (at, &time) in times.iter().enumerate() {
            unbroken_since = if time - times[at.saturating_sub(1)] > longest / 2 { time } else { unbroken_since };
            if at >= skip && time - unbroken_since < longest * 3 / 4 {
                incomplete[at - skip] = true;
            }
        }
        Derived { columns, incomplete }
    }

    /// Keeps the latest inputs for the tables to come.
    pub fn remember(&mut self, derived: &Derived, dates: Option<&[i64]>) {
        let (each, count) = (self.per_input(), self.names.len());
        if let Some((calendar, dates)) = self.calendar.as_mut().zip(dates) {
            let needed =
                dates.partition_point(|&time| time < dates[dates.len() - 1] - calendar.lags.last().unwrap_or(&0));
            let from = needed.min(dates.len().saturating_sub(MOST_KEPT_CELLS / count));
            calendar.times = dates[from..].to_vec();
            calendar.values = (0..count).map(|input| derived.columns[input * each][from..].to_vec()).collect();
        }
    }
}
