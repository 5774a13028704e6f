//! The rows of a table in the order of time, and where its first period ends.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, TimestampMicrosecondArray};

use super::Dataset;
use crate::io::read::calendar::{self, DAY, DateOrder};
use crate::io::read::{Reading, fault};
use crate::{Error, Result};

/// The end of a baseline or of training: a count of rows, or the last date that belongs to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Until {
    /// This many of the earliest rows.
    Rows(usize),
    /// A date, which counts to its end, or a date and a time. A bare number such as `2021` is a count of rows, but is
    /// refused where it could be a year of the table.
    Date(String),
}

impl FromStr for Until {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().strip_suffix("rows").unwrap_or(text).trim().parse() {
            Ok(1900..=2100) if !text.trim().ends_with("rows") => Ok(Self::Date(text.trim().into())),
            Ok(rows) => Ok(Self::Rows(rows)),
            Err(_) if DateOrder::any_reads(text.trim().as_bytes()) => Ok(Self::Date(text.trim().into())),
            Err(_) => {
                Err(Error::Settings(format!("`{text}` is neither a count of rows nor a date such as 2024-03-31")))
            }
        }
    }
}

impl Until {
    /// Of a bare number that may be one.
    pub(crate) fn year(&self) -> Option<usize> {
        if let Self::Date(text) = self { text.parse().ok() } else { None }
    }
}

impl<'de> serde::Deserialize<'de> for Until {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The rows of a table, earliest first.
pub struct Chronology {
    pub rows: Vec<usize>,
    /// Of those rows, in nanoseconds.
    pub times: Option<Vec<i64>>,
    pub dated: bool,
    pub notes: Vec<String>,
}

impl Chronology {
    /// With only the rows at these places.
    pub fn picked(&self, places: impl Iterator<Item = usize> + Clone) -> Self {
        let times = self.times.as_ref().map(|times| places.clone().map(|at| times[at]).collect());
        Self { rows: places.map(|at| self.rows[at]).collect(), times, dated: self.dated, notes: self.notes.clone() }
    }
}

impl Dataset {
    pub fn chronology(&self) -> Result<Chronology> {
        let mut order = Chronology { rows: (0..self.rows).collect(), times: None, dated: false, notes: Vec::new() };
        let Some(clock) = &self.clock else { return Ok(order) };
        let time = |row: usize| {
            clock.times[row].ok_or_else(|| self.error(format!("row {} has no time in `{}`", row + 1, clock.name)))
        };
        let mut times = (0..self.rows).map(time).collect::<Result<Vec<_>>>()?;
        // Times of day start again each midnight, and elapsed times with each recording.
        if !times.is_sorted()
            && !clock.dated
            && times.windows(2).filter(|pair| pair[1] >= pair[0]).count() * 10 > 9 * self.rows
        {
            order.notes.push(format!(
                "`{}` has no dates and starts again, so the rows are taken in the file's order.",
                clock.name
            ));
            return Ok(order);
        }
        if !times.is_sorted() {
            order.rows.sort_by_key(|&row| times[row]);
            times.sort_unstable();
            order.notes.push(format!("The rows were not in the order of `{}`, and were sorted by it.", clock.name));
        }
        let repeats = times.windows(2).filter(|pair| pair[0] == pair[1]).count();
        if repeats > 0 {
            order
                .notes
                .push(format!("Rows that repeat the time of another: {repeats}. All are used, in the file's order."));
        }
        Ok(Chronology { times: Some(times), dated: clock.dated, ..order })
    }

    /// How many rows lie in the period.
    pub fn rows_until(&self, order: &Chronology, until: &Until) -> Result<usize> {
        let dates = order.times.as_deref().filter(|_| order.dated);
        let year_of = |time: i64| chrono::Datelike::year(&chrono::DateTime::from_timestamp_nanos(time)) as usize;
        match (until, until.year(), dates) {
            (_, Some(year), Some(&[first, .., last])) if (year_of(first)..=year_of(last)).contains(&year) => {
                Err(Error::Settings(format!(
                    "`{year}` could be a year or a count of rows: write {year}-12-31 or {year}rows"
                )))
            }
            (&Until::Rows(rows), ..) | (_, Some(rows), _) if rows > order.rows.len() => {
                Err(self.error(format!("it has only {} rows, not {rows}", order.rows.len())))
            }
            (&Until::Rows(rows), ..) | (_, Some(rows), _) => Ok(rows),
            (Until::Date(date), _, Some(times)) => self.rows_to_date(times, date).map_err(|fault| self.error(fault.0)),
            (Until::Date(_), ..) => Err(self.error("it has no dates; give a count of rows")),
        }
    }

    fn rows_to_date(&self, times: &[i64], date: &str) -> Reading<usize> {
        let order = DateOrder::of(&[date.as_bytes()], self.conventions.date_order, false)?;
        let Some(written) = calendar::date_time(date.as_bytes(), order) else { fault!("`{date}` is not a date") };
        let (time, after) = if date.contains(':') { (written, 1) } else { (written + DAY, 0) };
        let zone = self.conventions.time_zone.as_ref().filter(|_| !calendar::has_offset(date.as_bytes()));
        let end = zone.map_or(Ok(time), |zone| zone.only_occurrence(time))? + after;
        match times.partition_point(|&time| time < end) {
            0 => fault!("its first row, of {}, is later than {date}", calendar::format(times[0])),
            rows => Ok(rows),
        }
    }
}

/// Timestamps, or seconds where the times are not `dated`.
pub fn time_array(times: impl Iterator<Item = Option<i64>>, dated: bool) -> ArrayRef {
    let times: Vec<_> = times.collect();
    if dated || times.iter().all(Option::is_none) {
        Arc::new(TimestampMicrosecondArray::from_iter(times.into_iter().map(|time| Some(time?.div_euclid(1000)))))
    } else {
        Arc::new(Float64Array::from_iter(times.into_iter().map(|time| Some(time? as f64 / 1e9))))
    }
}
