use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The length of a window, or of the hop between two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    /// A duration, rounded to whole samples at each recording's rate.
    Seconds(f64),
    /// A count of samples.
    Samples(usize),
    /// The whole recording, or each unbroken stretch of it.
    All,
}

impl Length {
    /// `None` for [`Length::All`].
    pub fn samples(self, rate: f64) -> Option<usize> {
        match self {
            Self::Seconds(seconds) => Some((seconds * rate).round() as usize),
            Self::Samples(samples) => Some(samples),
            Self::All => None,
        }
    }
}

impl FromStr for Length {
    type Err = Error;

    /// `30000`, `all`, or a number with one of the units `ms`, `s`, `min`, `h` and `d`.
    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let (number, unit) = lower.split_at(lower.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
        let seconds = |factor: f64| {
            number.trim().parse::<f64>().ok().map(|count| count * factor).filter(|s| s.is_finite() && *s > 0.0)
        };
        if text.trim().trim_end_matches(['s', 'S']).ends_with('M') && number.trim().parse::<f64>().is_ok() {
            let (number, short) = (number.trim(), if unit == "m" { "min" } else { "ms" });
            return Err(Error::Settings(format!(
                "`{text}` could be a duration or millions of samples: write {number}{short}, or the count in full"
            )));
        }
        let length = match unit {
            "all" if number.is_empty() => Some(Self::All),
            "" => number.parse().ok().filter(|&samples| samples > 0).map(Self::Samples),
            "ms" => seconds(1.0).map(|milliseconds| Self::Seconds(milliseconds / 1000.0)),
            "s" | "sec" => seconds(1.0).map(Self::Seconds),
            "m" | "min" => seconds(60.0).map(Self::Seconds),
            "h" => seconds(3600.0).map(Self::Seconds),
            "d" => seconds(86_400.0).map(Self::Seconds),
            _ => None,
        };
        length.ok_or_else(|| {
            Error::Settings(format!(
                "`{text}` is not a length: write a duration (500ms, 60s, 10min, 1h), a count of samples or all"
            ))
        })
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seconds(seconds) => write!(f, "{seconds}s"),
            Self::Samples(samples) => write!(f, "{samples}"),
            Self::All => f.write_str("all"),
        }
    }
}

crate::options::serde_as_text!(Length);
