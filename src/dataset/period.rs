//! The rows of a table in the order of time, and where its first period ends.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, TimestampMicrosecondArray};

use super::Dataset;
use crate::read::calendar::{self, DAY, DateOrder};
use crate::{Error, Result};

/// The end of a baseline or of training: a count of rows, or the last date that belongs to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Until {
    /// This many of the earliest rows.
    Rows(usize),
    /// A date, which counts to its end, or a date and a time.
    Date(String),
}

impl FromStr for Until {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse() {
            Ok(rows) => Ok(Self::Rows(rows)),
            Err(_) if DateOrder::any_reads(text.trim().as_bytes()) => Ok(Self::Date(text.trim().into())),
            Err(_) => {
                Err(Error::Settings(format!("`{text}` is neither a count of rows nor a date such as 2024-03-31")))
            }
        }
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
}

impl Chronology {
    /// How many rows lie in the period.
    pub fn count(&self, until: &Until, order: Option<DateOrder>) -> Result<usize, String> {
        match (until, &self.times) {
            (Until::Rows(rows), _) if *rows > self.rows.len() => {
                Err(format!("it has only {} rows, not {rows}", self.rows.len()))
            }
            (Until::Rows(rows), _) => Ok(*rows),
            (Until::Date(date), Some(times)) if self.dated => {
                let order = DateOrder::of(&[date.as_bytes()], order, false).map_err(|fault| fault.0)?;
                let last = calendar::date_time(date.as_bytes(), order).ok_or(format!("`{date}` is no date"))?;
                let last = if date.contains(':') { last } else { last + DAY - 1 };
                match times.partition_point(|&time| time <= last) {
                    0 => Err(format!("its first row, of {}, is later than {date}", calendar::format(times[0]))),
                    rows => Ok(rows),
                }
            }
            (Until::Date(_), _) => Err("it has no dates; give a count of rows".into()),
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
