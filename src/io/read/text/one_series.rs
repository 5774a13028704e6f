//! Tells one series that is wrapped over several columns from a table of channels.

use super::cell::{self, Cells};
use super::roles::Sample;

/// Under this many columns, a header's count of samples proves little.
const LEAST_COLUMNS: usize = 3;
const LEAST_ROWS: usize = 24;

/// Fixed-width fields leave no space before a minus sign.
pub fn has_fused_numbers(lines: &[&[u8]]) -> bool {
    let is_fused = |word: &[u8]| {
        let (first, used) = fast_float2::parse_partial::<f64, _>(word).unwrap_or((f64::NAN, 0));
        first.is_finite()
            && word[..used].contains(&b'.')
            && word.get(used) == Some(&b'-')
            && word[used..].contains(&b'.')
            && word.iter().all(|byte| b"0123456789.+-eE".contains(byte))
    };
    lines.iter().rev().take(200).filter(|line| line.split(u8::is_ascii_whitespace).any(is_fused)).count() > 2
}

impl Sample<'_> {
    /// For a table with no clock, of about `rows` rows in all.
    pub fn is_one_series(&self, preamble: &[&[u8]], rows: u64) -> bool {
        let (separator, width) = (self.layout.separator, self.layout.kinds.len());
        if width < LEAST_COLUMNS || (separator != b' ' && !self.layout.names.is_empty()) {
            return false;
        }
        let numbers = |line: &[u8]| {
            Cells::new(line, separator).map(|cell| cell::number(cell, self.mark)).collect::<Option<Vec<_>>>()
        };
        let Some(table) = self.rows.iter().take(400).map(|line| numbers(line)).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let words = preamble.iter().flat_map(|line| line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'.'));
        let counts: Vec<f64> =
            words.filter_map(|word| str::from_utf8(word).ok()?.parse::<u32>().ok()).map(Into::into).collect();
        let (lines, is_whole) = (rows as f64, rows == self.rows.len() as u64);
        let states = |count: f64| {
            counts.iter().any(|stated| (stated - count).abs() < if is_whole { width as f64 } else { 0.002 * count })
        };
        let counts_values =
            separator == b' ' && self.layout.names.is_empty() && states(lines * width as f64) && !states(lines);

        // In one series, a line's last value lies nearer to the next line's first than values a line apart do.
        let pairs = || table.windows(2).filter(|pair| pair.iter().all(|row| row.len() == width));
        let sum = |distance: &dyn Fn(&[f64], &[f64]) -> f64| {
            pairs().map(|pair| distance(&pair[0], &pair[1]).abs()).sum::<f64>()
        };
        let over_the_end = sum(&|a, b| b[0] - a[width - 1]);
        let along = (1..width).map(|column| sum(&|a, _| a[column] - a[column - 1])).fold(0.0, f64::max);
        let down = sum(&|a, b| b[0] - a[0]).min(sum(&|a, b| b[width - 1] - a[width - 1]));
        counts_values || pairs().count() >= LEAST_ROWS && over_the_end.max(along) < 0.7 * down
    }
}
