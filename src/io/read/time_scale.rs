//! How the numbers of a time column become times: by the unit that is stated, or else by their size and their step.

use std::fmt;
use std::str::FromStr;

use chrono::NaiveDate;

use super::calendar::{self, DAY, DateOrder, SECOND};
use super::{Reading, fault, rate};
use crate::{Error, Result};

/// Seconds from 1904, LabVIEW's epoch, to 1970.
pub const LABVIEW_EPOCH: i64 = 2_082_844_800;

pub fn nanoseconds_in(unit: &str) -> Option<f64> {
    Some(match unit.trim().to_lowercase().as_str() {
        "ns" | "nsec" | "nanos" | "nanosecond" | "nanoseconds" => 1.0,
        "us" | "µs" | "μs" | "usec" | "micros" | "microsecond" | "microseconds" => 1e3,
        "ms" | "msec" | "millis" | "millisecond" | "milliseconds" => 1e6,
        "s" | "sec" | "secs" | "second" | "seconds" => 1e9,
        "min" | "mins" | "minute" | "minutes" => 60e9,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600e9,
        "d" | "day" | "days" => 86_400e9,
        _ => return None,
    })
}

/// The program that a file comes from, where that tells how it counts dates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Unknown,
    Matlab,
    Spreadsheet,
    Labview,
}

/// What the numbers of a time column count: a unit such as `ms`, a unit since a date such as `hours since 2024-03-01`,
/// or the dates of `excel`, `matlab` or `labview`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeUnit(String);

impl FromStr for TimeUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        TimeScale::of_unit(text, 0.0, Origin::Unknown).ok().flatten().map(|_| Self(text.into())).ok_or_else(|| {
            Error::Settings(format!(
                "`{text}` is not a unit of time: write s, ms, us, ns, min, h, d, excel, matlab, labview, or `s since DATE`"
            ))
        })
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TimeScale {
    nanoseconds: f64,
    /// The number at which the time is `epoch`.
    origin: f64,
    epoch: i64,
    /// Nanoseconds that the numbers are precise to.
    grain: i64,
    /// The numbers are dates such as 20240131.
    spelled_out: bool,
    /// The times count from 1970.
    pub dated: bool,
    pub utc: bool,
}

impl TimeScale {
    pub const SECONDS: Self =
        Self { nanoseconds: 1e9, origin: 0.0, epoch: 0, grain: 1, spelled_out: false, dated: false, utc: false };
    /// An f64 holds such a time to a quarter of a microsecond.
    const UNIX: Self = Self { grain: 1000, dated: true, utc: true, ..Self::SECONDS };
    const LABVIEW: Self = Self { origin: LABVIEW_EPOCH as f64, ..Self::UNIX };
    /// Days from the end of 1899, and from the year 0, in local time. Fifteen digits hold them to ten microseconds.
    const SPREADSHEET: Self =
        Self { nanoseconds: DAY as f64, origin: 25_569.0, grain: 10_000, utc: false, ..Self::UNIX };
    const MATLAB: Self = Self { origin: 719_529.0, ..Self::SPREADSHEET };

    /// If `first` is a spreadsheet's number for a day from 1970 to 2100.
    pub fn spreadsheet(first: f64) -> Option<Self> {
        (25_569.0..73_051.0).contains(&first).then_some(Self::SPREADSHEET)
    }

    /// Or MATLAB's, from 1950.
    fn day_numbers(first: f64) -> Option<(Self, Origin)> {
        let matlab = (712_224.0..767_011.0).contains(&first).then_some((Self::MATLAB, Origin::Matlab));
        matlab.or(Self::spreadsheet(first).map(|scale| (scale, Origin::Spreadsheet)))
    }

    /// For a column that is called a date.
    pub fn of_date_number(first: f64) -> Option<Self> {
        let spelled_out = Self { spelled_out: true, ..Self::SPREADSHEET };
        let spelled_out = spelled_out.convert(first).filter(|_| (1.9e7..2.1e7).contains(&first)).map(|_| spelled_out);
        Self::day_numbers(first).map(|(scale, _)| scale).or(spelled_out)
    }

    /// A Unix time from 1985 to 2061 in the unit that its size implies, or else seconds.
    pub fn unix_or_seconds(first: f64) -> Self {
        // A device that has been on for a week counts as many nanoseconds as 1989 has microseconds.
        let is_date = |&(nanoseconds, earliest): &(f64, f64)| (earliest..2.9e18).contains(&(first * nanoseconds));
        let unit = [(1e9, 0.5e18), (1e6, 0.5e18), (1e3, 1.1e18), (1.0, 0.5e18)].into_iter().find(is_date);
        unit.map_or(Self::SECONDS, |(nanoseconds, _)| Self { nanoseconds, ..Self::UNIX })
    }

    /// `None` if it is not a unit of time.
    pub fn of_unit(unit: &str, first: f64, origin: Origin) -> Reading<Option<Self>> {
        match unit.to_lowercase().as_str() {
            "excel" => return Ok(Some(Self::SPREADSHEET)),
            "matlab" => return Ok(Some(Self::MATLAB)),
            "labview" => return Ok(Some(Self::LABVIEW)),
            _ => {}
        }
        let (step, since) = unit.split_once(" since ").map_or((unit, None), |(step, date)| (step, Some(date.trim())));
        let Some(nanoseconds) = nanoseconds_in(step) else { return Ok(None) };
        Ok(Some(match (since, first * nanoseconds) {
            // As in the CF conventions, a date with no offset is in UTC.
            (Some(date), _) => match calendar::date_time(date.as_bytes(), DateOrder::Ymd) {
                Some(epoch) => Self { nanoseconds, epoch, ..Self::UNIX },
                None => {
                    fault!(
                        "its times count from `{date}`, which is not a date from 1834 to 2106; give ‹time_unit› {step}"
                    )
                }
            },
            (None, 0.5e18..2.9e18) => Self { nanoseconds, ..Self::UNIX },
            (None, 2.9e18..4.3e18) if origin == Origin::Labview && nanoseconds == 1e9 => Self::LABVIEW,
            (None, 2.9e18..4.3e18) => fault!(
                "the time {first} is too late for a Unix time, and may count from LabVIEW's epoch of 1904: give \
                ‹time_unit› labview, or ‹time_unit› '{step} since DATE'"
            ),
            _ => Self { nanoseconds, ..Self::SECONDS },
        }))
    }

    /// For times with no stated unit. In a `series` of samples, the times lie close together.
    pub fn guess(values: &[f64], origin: Origin, series: bool) -> Reading<Self> {
        let first = values.first().copied().unwrap_or(0.0);
        let unix = Self::unix_or_seconds(first);
        let (step, precision) = typical_step(values);
        if let Some((days, counts_days)) = Self::day_numbers(first) {
            let is_usual = |seconds: f64| rate::usual(1.0 / seconds, precision).is_some_and(|rate| rate <= 2e5);
            let minutes = (step * 1440.0).round() as u64;
            let is_round_period = |seconds: f64| {
                (seconds / seconds.round() - 1.0).abs() <= precision
                    && (60_u64.is_multiple_of(seconds.round() as u64)
                        || (seconds.round() as u64).is_multiple_of(60)
                            && (60_u64.is_multiple_of(minutes) || minutes.is_multiple_of(60)))
            };
            let as_days =
                if step * 86_400.0 < 1.0 { is_usual(step * 86_400.0) } else { is_round_period(step * 86_400.0) };
            let (as_seconds, is_native) = (is_usual(step), origin == counts_days);
            // Steps such as 1 and 0.5 are round either way, and 1/24 is an hour or 24 Hz.
            let is_round = (step * 8.0).fract() == 0.0;
            match (as_days, as_seconds) {
                _ if is_native && !series => return Ok(days),
                (true, false) => return Ok(days),
                (false, false) if is_native || step < 5e-6 && step > 0.0 => return Ok(days),
                (true, true) if is_native && !is_round => return Ok(days),
                (true, true) if is_native || !is_round => {
                    let flag = if counts_days == Origin::Matlab { "matlab" } else { "excel" };
                    fault!("the time {first} may be seconds or a date number: give ‹time_unit› s or ‹time_unit› {flag}")
                }
                _ => {}
            }
        }
        if !unix.dated && (first.abs() >= 4.3e9 || series && step >= 1e5) {
            fault!(
                "the times from {first} are too large for seconds: give their unit, such as ‹time_unit› ns for nanoseconds"
            );
        }
        if unix.dated { Ok(unix) } else { Ok(Self::of_unit("s", first, origin)?.unwrap_or(unix)) }
    }

    #[inline]
    pub fn convert(self, value: f64) -> Option<i64> {
        if self.spelled_out {
            let number = (value.fract() == 0.0).then_some(value as u32)?;
            return calendar::midnight(NaiveDate::from_ymd_opt(
                (number / 10_000) as i32,
                number / 100 % 100,
                number % 100,
            )?);
        }
        let grain = self.grain;
        let grains = (value - self.origin) * (self.nanoseconds / grain as f64);
        let time = (grains.abs() < 4.6e18 / grain as f64).then(|| (grains + 0.5f64.copysign(grains)) as i64 * grain)?;
        Some(time + self.epoch).filter(|time| time.abs() < 50_000 * DAY + SECOND)
    }
}

/// The mean step between values that follow each other, and how far off it may be, relatively.
fn typical_step(values: &[f64]) -> (f64, f64) {
    let mut steps: Vec<_> = values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).collect();
    steps.sort_by(f64::total_cmp);
    let Some(&median) = steps.get(steps.len() / 2) else { return (0.0, 0.0) };
    steps.retain(|step| (step - median).abs() <= median / 2.0);
    let (sum, spread) =
        (steps.iter().sum::<f64>(), steps.last().zip(steps.first()).map_or(0.0, |(most, least)| most - least));
    (sum / steps.len().max(1) as f64, rate::CLOCK_DRIFT + spread / sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(first: f64, step: f64, origin: Origin) -> Result<String, String> {
        let values: Vec<_> = (0..200).map(|row| first + f64::from(row) * step).collect();
        let scale = TimeScale::guess(&values, origin, true).map_err(|fault| fault.0.to_string())?;
        Ok(if scale.dated {
            calendar::format(scale.convert(first).unwrap())
        } else {
            format!("{} s", scale.convert(first).unwrap() / SECOND)
        })
    }

    #[test]
    fn a_size_and_a_step_tell_the_unit_or_the_flag_that_does() {
        let noon = Ok("2024-03-15T12:00:00".to_owned());
        for (first, step, origin) in [
            (1_710_504_000.0, 0.01, Origin::Unknown),
            (1_710_504_000e3, 10.0, Origin::Unknown),
            (1_710_504_000e6, 1e4, Origin::Unknown),
            (3_793_348_800.0, 0.01, Origin::Labview),
            (45_366.5, 0.01 / 86_400.0, Origin::Unknown),
            (45_366.5, 1.0 / 24.0, Origin::Spreadsheet),
            (739_326.5, 1.0 / 4096.0 / 86_400.0, Origin::Matlab),
        ] {
            assert_eq!(guess(first, step, origin), noon, "{first} {step}");
        }
        assert_eq!(guess(720_000.0, 0.01, Origin::Matlab).unwrap(), "720000 s");
        assert_eq!(guess(45_000.0, 1.0, Origin::Unknown).unwrap(), "45000 s");
        for (first, step, origin, flag) in [
            (3_793_348_800.0, 0.01, Origin::Unknown, "labview"),
            (578e12, 1e7, Origin::Unknown, "ns"),
            (739_326.0, 1.0, Origin::Matlab, "matlab"),
            (45_366.5, 1.0 / 24.0, Origin::Unknown, "excel"),
        ] {
            assert!(guess(first, step, origin).unwrap_err().contains(&format!("‹time_unit› {flag}")), "{first}");
        }
    }
}
