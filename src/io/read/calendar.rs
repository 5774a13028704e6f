//! Dates and times as people and loggers spell them, to nanoseconds since 1970.
//!
//! A time with an offset becomes UTC; one without stays as it is written, for `zone` to convert.

use std::str::FromStr;

use chrono::{DateTime, NaiveDate};

use super::{Reading, fault};
use crate::{Error, Result};

pub const SECOND: i64 = 1_000_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// The order of the parts of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 2024-02-01
    Ymd,
    /// 01/02/2024
    Dmy,
    /// 02/01/2024
    Mdy,
}

impl FromStr for DateOrder {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "ymd" => Ok(Self::Ymd),
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            _ => Err(Error::Settings(format!("`{text}` is not a date order: choose ymd, dmy or mdy"))),
        }
    }
}

impl std::fmt::Display for DateOrder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl DateOrder {
    const ALL: [Self; 3] = [Self::Ymd, Self::Dmy, Self::Mdy];

    pub(crate) fn any_reads(cell: &[u8]) -> bool {
        Self::ALL.into_iter().any(|order| date_time(cell, order).is_some())
    }

    /// The order that reads the most of these dates. Of several, a `series` of samples takes the one
    /// that keeps them closest together.
    pub(crate) fn of(cells: &[&[u8]], stated: Option<Self>, series: bool) -> Reading<Self> {
        if cells.first().is_some_and(|cell| cell.iter().take_while(|byte| byte.is_ascii_digit()).count() == 4) {
            return Ok(Self::Ymd);
        }
        // Dots are never used with the month first.
        let dotted = cells.first().is_some_and(|cell| cell.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'.'));
        let mut readings: Vec<_> = (Self::ALL.into_iter())
            .filter(|&order| !(dotted && order == Self::Mdy) || stated == Some(order))
            .map(|order| (order, cells.iter().filter_map(|cell| date_time(cell, order)).collect::<Vec<_>>()))
            .collect();
        let rank = |(order, times): &(Self, Vec<i64>)| {
            let days = times.windows(2).map(|pair| (pair[1] / DAY - pair[0] / DAY).abs()).sum::<i64>();
            (std::cmp::Reverse(times.len()), stated != Some(*order), if series { days } else { 0 })
        };
        readings.sort_by_key(rank);
        let best = &readings[0];
        if readings.iter().any(|other| rank(other) == rank(best) && other.1 != best.1) {
            let cell = String::from_utf8_lossy(cells.first().copied().unwrap_or_default());
            fault!("the date `{cell}` can be read in more than one way: give ‹date_order› dmy, mdy or ymd");
        }
        Ok(best.0)
    }
}

/// A date, with or without a time of day and an offset.
pub fn date_time(cell: &[u8], order: DateOrder) -> Option<i64> {
    let mut cursor = Cursor(cell);
    let midnight = cursor.date(order)?;
    if cursor.0.is_empty() {
        return Some(midnight);
    }
    cursor.skip(b"T_ ,").then_some(())?;
    Some(midnight + time_of_day(cursor.0)?)
}

/// Of a date or a time of day, for comparing it with the next. An ambiguous date is read in any order.
pub fn rough_seconds(cell: &[u8]) -> Option<f64> {
    let time = DateOrder::ALL.into_iter().find_map(|order| date_time(cell, order)).or_else(|| time_of_day(cell));
    Some(time? as f64 / SECOND as f64)
}

/// Nanoseconds since midnight, less any offset.
pub fn time_of_day(cell: &[u8]) -> Option<i64> {
    time_and_offset(cell).map(|(time, _)| time)
}

/// Whether a time, with or without a date, says how it lies to UTC.
pub fn has_offset(cell: &[u8]) -> bool {
    let Some(colon) = memchr::memchr(b':', cell) else { return false };
    let hours = cell[..colon].iter().rev().take(2).take_while(|byte| byte.is_ascii_digit()).count();
    time_and_offset(&cell[colon - hours..]).is_some_and(|(_, stated)| stated)
}

#[inline]
fn time_and_offset(cell: &[u8]) -> Option<(i64, bool)> {
    let mut cursor = Cursor(cell);
    let mut hours = cursor.number(2)?.0;
    cursor.take(b':').then_some(())?;
    let mut minutes = cursor.number(2)?.0;
    let mut seconds = 0;
    if cursor.take(b':') {
        seconds = cursor.number(2)?.0;
    } else if matches!(cursor.0, [b'.' | b',', ..]) {
        // Only seconds have a fraction, so this is a spreadsheet's mm:ss.0.
        (hours, minutes, seconds) = (0, hours, minutes);
    }
    let mut fraction = 0;
    if cursor.take(b'.') || cursor.take(b',') || cursor.take(b':') {
        let (value, digits) = cursor.number(9)?;
        fraction = value * 10_i64.pow(9 - digits);
        cursor.skip(b"0123456789");
    }
    let (mut offset, mut stated) = (0, false);
    if !cursor.0.is_empty() {
        cursor.skip(b" ");
        for (half, added) in [(b"am", 0), (b"pm", 12)] {
            if cursor.word(half) {
                hours = (1..=12).contains(&hours).then_some(hours % 12 + added)?;
            }
        }
        stated = !matches!(cursor.0.trim_ascii(), [] | [b'[' | b'(', ..]);
        offset = cursor.offset()?;
        // Beside an offset, the zone's name adds nothing.
        if stated && matches!(cursor.0.trim_ascii(), [b'[', .., b']'] | [b'(', .., b')']) {
            cursor.0 = &[];
        }
    }
    let valid = cursor.0.is_empty() && hours <= 24 && minutes < 60 && seconds <= 60;
    valid.then_some((((hours * 60 + minutes - offset) * 60 + seconds) * SECOND + fraction, stated))
}

/// As ISO 8601, with no zone.
pub fn format(nanoseconds: i64) -> String {
    DateTime::from_timestamp_nanos(nanoseconds).naive_utc().format("%Y-%m-%dT%H:%M:%S%.f").to_string()
}

/// Midnight of a date in the years that nanoseconds can span with room to spare.
pub fn midnight(date: NaiveDate) -> Option<i64> {
    let days = i64::from(date.to_epoch_days());
    (days.abs() < 50_000).then(|| days * DAY)
}

struct Cursor<'a>(&'a [u8]);

/// One of the three parts of a date.
#[derive(Clone, Copy)]
enum DateField {
    Number { value: i64, digits: u32 },
    Month(i64),
}

impl Cursor<'_> {
    fn take(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    fn skip(&mut self, bytes: &[u8]) -> bool {
        let count = self.0.iter().take_while(|byte| bytes.contains(byte)).count();
        self.0 = &self.0[count..];
        count > 0
    }

    fn word(&mut self, word: &[u8]) -> bool {
        let split = self.0.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
        split.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Its value and its number of digits.
    fn number(&mut self, most_digits: u32) -> Option<(i64, u32)> {
        let (mut value, mut digits) = (0, 0);
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0
            && digits < most_digits
        {
            (value, digits, self.0) = (10 * value + i64::from(digit - b'0'), digits + 1, rest);
        }
        (digits > 0).then_some((value, digits))
    }

    fn part(&mut self) -> Option<DateField> {
        const MONTHS: [&[u8]; 12] =
            [b"jan", b"feb", b"mar", b"apr", b"may", b"jun", b"jul", b"aug", b"sep", b"oct", b"nov", b"dec"];
        if let Some((value, digits)) = self.number(4) {
            return Some(DateField::Number { value, digits });
        }
        let month = MONTHS.iter().position(|month| self.word(month))?;
        self.0 = &self.0[self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()..];
        Some(DateField::Month(month as i64 + 1))
    }

    fn date(&mut self, order: DateOrder) -> Option<i64> {
        let first = self.part()?;
        let separator = *self.0.first().filter(|byte| b"-/. ".contains(byte))?;
        self.skip(&[separator, b' ']);
        let second = self.part()?;
        let named = matches!(first, DateField::Month(_)) || matches!(second, DateField::Month(_));
        (if named { self.skip(b"-/., ") } else { separator != b' ' && self.take(separator) }).then_some(())?;
        let third = self.part()?;
        let [year, month, day] = match (first, order) {
            (DateField::Number { digits: 4, .. }, _) => [first, second, third],
            (DateField::Month(_), _) => [third, first, second],
            _ if named => [third, second, first],
            (_, DateOrder::Ymd) => [first, second, third],
            (_, DateOrder::Dmy) => [third, second, first],
            (_, DateOrder::Mdy) => [third, first, second],
        };
        let year = match year {
            DateField::Number { value, digits: 4 } => value,
            DateField::Number { value, digits: 2 } => value + if value < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        let (DateField::Number { value: month, .. } | DateField::Month(month)) = month;
        let DateField::Number { value: day, digits: ..=2 } = day else { return None };
        midnight(NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?)
    }

    /// In minutes ahead of UTC.
    fn offset(&mut self) -> Option<i64> {
        self.skip(b" ");
        _ = self.word(b"z") || self.word(b"utc") || self.word(b"gmt");
        let sign = if self.take(b'+') {
            1
        } else if self.take(b'-') {
            -1
        } else {
            return Some(0);
        };
        let hours = self.number(2)?.0;
        self.take(b':');
        Some(sign * (60 * hours + self.number(2).map_or(0, |minutes| minutes.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str]) -> std::result::Result<String, String> {
        let cells: Vec<_> = cells.iter().map(|cell| cell.as_bytes()).collect();
        let order = DateOrder::of(&cells, None, true).map_err(|fault| fault.0.to_string())?;
        date_time(cells[0], order).map(format).ok_or_else(|| "no date".into())
    }

    #[test]
    fn usual_spellings_give_the_same_time() {
        for cell in [
            "2022-11-24 20:36:24.5",
            "2022-11-24T20:36:24.500000000123Z",
            "2022-11-24T21:36:24,5+01:00",
            "2022/11/24 15:06:24.5 -0530",
            "24.11.2022 20:36:24,5",
            "24/11/2022 20:36:24.5",
            "11/24/2022 8:36:24.5 PM",
            "24-Nov-2022 20:36:24.500",
            "November 24, 2022 20:36:24.5 UTC",
        ] {
            assert_eq!(read(&[cell]).as_deref(), Ok("2022-11-24T20:36:24.500"), "{cell}");
        }
    }

    #[test]
    fn ambiguous_dates_are_settled_by_their_neighbours_or_refused() {
        assert!(read(&["01/02/2024 10:00"]).unwrap_err().contains("‹date_order›"));
        assert_eq!(read(&["01/02/2024 23:59", "02/02/2024 00:00"]).unwrap(), "2024-02-01T23:59:00");
        assert_eq!(read(&["24/07/20 23:30", "24/07/21 00:00"]).unwrap(), "2024-07-20T23:30:00");
    }

    #[test]
    fn numbers_and_impossible_dates_are_no_dates() {
        for cell in ["1.5", "2023-02-30", "1 2 2024", "2023-01-01 25:00", "9999-01-01", "1e-05", "-1-2-3"] {
            assert!(!DateOrder::any_reads(cell.as_bytes()), "{cell}");
        }
    }
}
