//! The headers of LabVIEW's measurement files, which state the rate and the start of each segment.

use super::cell::{self, Cells, DecimalMark};
use crate::read::calendar::{self, DateOrder, SECOND};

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

    /// LabVIEW rounds the step to its last digit, so a power of two within that rounding is the true rate.
    pub fn rate(&self, column: usize) -> Option<f64> {
        let step = self.number("Delta_X", column).filter(|&step| step > 0.0)?;
        let written = self.value("Delta_X", column)?;
        let decimals = written.split_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len() as i32);
        let binary = (1.0 / step).log2().round().exp2();
        let rounded = !written.contains(['e', 'E'])
            && decimals >= 6
            && (1.0 / binary - step).abs() <= 0.5 * 10f64.powi(-decimals);
        Some(if rounded { binary } else { 1.0 / step })
    }

    /// The date and time of the segment.
    pub fn date(&self, column: usize) -> Option<i64> {
        let day = calendar::date_time(self.value("Date", column)?.as_bytes(), DateOrder::Ymd)?;
        Some(day + calendar::time_of_day(self.value("Time", column)?.as_bytes())?)
    }

    /// Of the segment's first sample.
    pub fn start(&self, column: usize) -> Option<i64> {
        let first = self.number("X0", column).filter(|seconds| seconds.abs() < 1e8).unwrap_or(0.0);
        Some(self.date(column)? + (first * SECOND as f64).round() as i64)
    }
}
