//! The rows that are monitored, as they were measured, in the order of time.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::weather::Series;
use crate::compute::stats::derived_seed;
use crate::dataset::{Chronology, Dataset};

/// What a sensor gave in one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    Sound,
    Missing,
    /// It shows no vibration, or hardly any.
    Dead,
    Stuck,
}

/// Each vector has an entry for each row, or none where the table has no such thing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Input {
    /// In nanoseconds, since 1970 if it is `dated`.
    pub times: Vec<i64>,
    pub dated: bool,
    /// The place in this run's table. A row that an earlier run has set aside has none.
    pub rows: Vec<Option<usize>>,
    /// A digest of the name of the recording.
    pub sources: Vec<u64>,
    pub values: Vec<Vec<f64>>,
    /// For each column of weather, its values if they stand in these rows.
    pub weather: Vec<Vec<f64>>,
    /// For each sensor that is not a column itself.
    pub conditions: Vec<Vec<Condition>>,
    /// Of the monitored modes.
    pub shapes: Vec<Box<[f32]>>,
}

/// The columns of weather that come from a table of their own.
#[derive(Default)]
pub struct Station {
    pub times: Vec<i64>,
    /// For each column of weather, its values if they are here.
    pub columns: Vec<Vec<f64>>,
}

/// When a row was.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    /// If it has a date.
    pub time: Option<i64>,
    /// The rows before it, from the start of the baseline.
    pub count: usize,
    /// In this run's table.
    #[serde(skip)]
    pub row: Option<usize>,
}

impl Moment {
    /// On the axis of a chart.
    pub fn place(self) -> f64 {
        self.time.map_or(self.count as f64, |time| time as f64)
    }
}

fn picked<T: Clone>(column: &[T], places: &[usize]) -> Vec<T> {
    if column.is_empty() { Vec::new() } else { places.iter().map(|&at| column[at].clone()).collect() }
}

/// Where only one of the two has the column, the other's rows get `blank`.
fn append<T: Clone>(column: &mut Vec<T>, mut more: Vec<T>, rows: [usize; 2], blank: T) {
    if !(column.is_empty() && more.is_empty()) {
        column.resize(rows[0], blank.clone());
        more.resize(rows[1], blank);
        column.append(&mut more);
    }
}

impl Input {
    /// With no columns yet.
    pub fn keys(table: &Dataset, order: &Chronology) -> Self {
        let digest = |row: usize| {
            let name = table.windows.as_ref()?.sources.get(row).unwrap_or_default();
            Some(twox_hash::XxHash64::oneshot(0, name.as_bytes()))
        };
        Self {
            times: order.times.clone().unwrap_or_default(),
            dated: order.dated,
            rows: order.rows.iter().copied().map(Some).collect(),
            sources: order.rows.iter().filter_map(|&row| digest(row)).collect(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn date(&self, at: usize) -> Option<i64> {
        self.dated.then(|| self.times[at])
    }

    pub fn has_values(&self, at: usize) -> bool {
        self.values.iter().any(|column| !column[at].is_nan())
    }

    pub fn picked(&self, places: &[usize]) -> Self {
        Self {
            times: picked(&self.times, places),
            dated: self.dated,
            rows: picked(&self.rows, places),
            sources: picked(&self.sources, places),
            values: self.values.iter().map(|column| picked(column, places)).collect(),
            weather: self.weather.iter().map(|column| picked(column, places)).collect(),
            conditions: self.conditions.iter().map(|column| picked(column, places)).collect(),
            shapes: picked(&self.shapes, places),
        }
    }

    /// Keeps the rows of a range, and returns the others.
    pub fn keep(&mut self, kept: Range<usize>) -> Self {
        let others = self.picked(&Vec::from_iter((0..kept.start).chain(kept.end..self.len())));
        if others.len() > 0 {
            *self = self.picked(&Vec::from_iter(kept));
        }
        others
    }

    /// Adds those rows of an earlier run whose dates it does not have.
    pub fn merge(&mut self, earlier: &Self) {
        let is_new = |at: &usize| self.dated && self.times.binary_search(&earlier.times[*at]).is_err();
        let more = earlier.picked(&Vec::from_iter((0..earlier.len()).filter(is_new)));
        let rows = [self.len(), more.len()];
        if rows[1] == 0 {
            return;
        }
        self.times.extend(more.times);
        self.rows.resize(rows[0] + rows[1], None);
        append(&mut self.sources, more.sources, rows, 0);
        append(&mut self.shapes, more.shapes, rows, Box::default());
        let columns = self.values.iter_mut().chain(&mut self.weather).zip(more.values.into_iter().chain(more.weather));
        columns.for_each(|(column, more)| append(column, more, rows, f64::NAN));
        let conditions = self.conditions.iter_mut().zip(more.conditions);
        conditions.for_each(|(column, more)| append(column, more, rows, Condition::Sound));
        let mut order = Vec::from_iter(0..self.len());
        order.sort_by_key(|&at| self.times[at]);
        *self = self.picked(&order);
    }

    fn cells(&self, at: usize) -> impl Iterator<Item = f64> {
        self.values.iter().chain(&self.weather).filter_map(move |column| column.get(at).copied())
    }

    pub fn count_values(&self, at: usize) -> usize {
        self.cells(at).filter(|value| !value.is_nan()).count()
    }

    /// Of a row's time and values.
    pub fn digest(&self, at: usize) -> u64 {
        let mix = |digest: u64, value: f64| {
            (digest.rotate_left(29) ^ if value.is_nan() { 1 } else { value.to_bits() })
                .wrapping_mul(0x9E37_79B9_7F4A_7C15)
        };
        derived_seed(self.cells(at).fold(0, mix), self.times.get(at).map_or(0, |&time| time as u64))
    }

    /// The weather of the `rows`, which have these `times`.
    pub fn series<'a>(&'a self, rows: Range<usize>, times: &'a [i64], station: &'a Station) -> Vec<Series<'a>> {
        let series = |(place, own): (usize, &'a Vec<f64>)| match station.columns.get(place) {
            Some(values) if !values.is_empty() => Series { times: &station.times, values, is_of_the_rows: false },
            _ => Series { times, values: own.get(rows.clone()).unwrap_or_default(), is_of_the_rows: true },
        };
        self.weather.iter().enumerate().map(series).collect()
    }
}

impl Station {
    /// The values from after one time up to another.
    pub fn count_values(&self, after: i64, until: i64) -> usize {
        let [first, end] = [after, until.max(after)].map(|limit| self.times.partition_point(|&time| time <= limit));
        self.columns
            .iter()
            .filter_map(|column| column.get(first..end))
            .flatten()
            .filter(|value| !value.is_nan())
            .count()
    }
}
