//! The headers of LabVIEW's measurement files, which state the rate and the start of each segment.

use super::cell::{self, Cells, DecimalMark};
use crate::io::read::calendar::{self, DateOrder, SECOND};
use crate::io::read::rate::{self, CLOCK_DRIFT};

pub fn is_lvm(first_line: &[u8]) -> bool {
    first_line.starts_with(b"LabVIEW Measurement")
}

/// The latest value of each key, for each column.
#[derive(Clone)]
pub struct Header {
    separator: u8,
    lines: Vec<Vec<String>>,
}

impl Header {
    pub fn new(separator: u8) -> Self {
        Self { separator, lines: Vec::new() }
    }

    pub fn read(&mut self, line: &[u8]) {
        let cells: Vec<_> = Cells::new(line, self.separator).map(cell::text).collect();
        self.lines.retain(|earlier| earlier[0] != cells[0]);
        self.lines.push(cells);
    }

    /// A key stands in the first column, above the X values. With an X column for each channel,
    /// the channel's values stand in its own column all the same.
    pub fn value(&self, key: &str, column: usize) -> Option<&str> {
        let line = self.lines.iter().find(|line| line[0] == key)?;
        line.get(column).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn number(&self, key: &str, column: usize) -> Option<f64> {
        cell::number(self.value(key, column)?.replace(',', ".").as_bytes(), DecimalMark::Point)
    }

    /// LabVIEW rounds the step to six decimals, which at 5 kHz leaves three digits.
    pub fn rate(&self, column: usize) -> Option<f64> {
        rate::of_step(self.value("Delta_X", column)?, 1.0)
    }

    /// How far off that may be, relatively.
    pub fn rounding(&self, column: usize) -> f64 {
        self.value("Delta_X", column).map_or(0.0, rate::rounding)
    }

    /// From this header's start to that of the next in `lines`, if the two agree with the step as far as it is rounded.
    pub fn rate_of_segments(&self, column: usize, lines: &[&[u8]]) -> Option<f64> {
        let (mut next, end) = (self.clone(), lines.iter().position(|line| line.starts_with(b"X_Value"))?);
        lines[..end]
            .iter()
            .filter(|line| line.first().is_some_and(u8::is_ascii_alphabetic))
            .for_each(|line| next.read(line));
        let seconds =
            (next.start(column, self.date(column))? - self.start(column, self.date(column))?) as f64 / SECOND as f64;
        let measured = self.number("Samples", column)? / seconds;
        let agrees = (measured * self.number("Delta_X", column)? - 1.0).abs() <= 1.01 * self.rounding(column);
        agrees.then(|| rate::nominal(measured, CLOCK_DRIFT))
    }

    /// The date and time of the segment.
    pub fn date(&self, column: usize) -> Option<i64> {
        let day = calendar::date_time(self.value("Date", column)?.as_bytes(), DateOrder::Ymd)?;
        Some(day + calendar::time_of_day(self.value("Time", column)?.as_bytes())?)
    }

    /// Of the segment's first sample. Where the date stays the file's `first`, X0 counts on from it.
    pub fn start(&self, column: usize, first: Option<i64>) -> Option<i64> {
        let date = self.date(column)?;
        let offset =
            self.number("X0", column).filter(|seconds| seconds.abs() < 1e8 && Some(date) == first).unwrap_or(0.0);
        Some(date + (offset * SECOND as f64).round() as i64)
    }
}
