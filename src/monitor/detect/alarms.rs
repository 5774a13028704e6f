//! Runs of rows in alarm, and the channels behind each.

use serde::{Deserialize, Serialize};

use crate::compute::stats::argsort_descending;
use crate::dataset::Chronology;
use crate::io::read::calendar;

/// The channels that are named make up this share of the indicator, or are this many.
const EXPLAINED: f64 = 0.8;
const MOST_NAMED: usize = 5;

/// A run of rows in alarm.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alarm {
    /// Its first row in this table. `None` if it began in an earlier one.
    pub start_row: Option<usize>,
    /// Its last row.
    pub end_row: usize,
    /// In ISO 8601, if the table has dates.
    pub start: Option<String>,
    /// Likewise.
    pub end: Option<String>,
    /// It lasts to the end of the table.
    pub ongoing: bool,
    /// Those of earlier tables too.
    pub rows: usize,
    /// The highest indicator.
    pub peak: f64,
    /// Those that contribute most, in falling order.
    pub channels: Vec<String>,
    /// The share of its rows in weather that the baseline never had.
    pub unseen_weather: f64,
}

/// An alarm that has not ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Open {
    #[serde(skip)]
    start_row: Option<usize>,
    start: Option<i64>,
    rows: usize,
    unseen_rows: usize,
    peak: f64,
    blame: Vec<f64>,
}

impl Open {
    pub fn new(order: &Chronology, at: usize, channels: usize) -> Self {
        Self {
            start_row: Some(order.rows[at]),
            start: order.date(at),
            rows: 0,
            unseen_rows: 0,
            peak: 0.0,
            blame: vec![0.0; channels],
        }
    }

    pub fn add(&mut self, indicator: f64, blame: &[f64], unseen_weather: bool) {
        (self.rows, self.unseen_rows, self.peak) =
            (self.rows + 1, self.unseen_rows + usize::from(unseen_weather), self.peak.max(indicator));
        self.blame.iter_mut().zip(blame).for_each(|(sum, part)| *sum += part);
    }

    /// `last` is the place of its last row.
    pub fn describe(&self, order: &Chronology, last: usize, ongoing: bool, names: &[String]) -> Alarm {
        let mut left = EXPLAINED * self.blame.iter().map(|part| part.max(0.0)).sum::<f64>();
        let is_needed = |&channel: &usize| {
            let needed = left > 0.0;
            left -= self.blame[channel];
            needed
        };
        Alarm {
            start_row: self.start_row,
            end_row: order.rows[last],
            start: self.start.map(calendar::format),
            end: order.date(last).map(calendar::format),
            ongoing,
            rows: self.rows,
            peak: self.peak,
            channels: argsort_descending(&self.blame)
                .into_iter()
                .take_while(is_needed)
                .take(MOST_NAMED)
                .map(|channel| names[channel].clone())
                .collect(),
            unseen_weather: self.unseen_rows as f64 / self.rows as f64,
        }
    }
}
