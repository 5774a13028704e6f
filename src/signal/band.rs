use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The frequencies above `low` and up to `high`, in Hz, that the `shm` set's spectral features see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Band {
    /// Fails unless `0 <= low < high`.
    pub fn new(low: f64, high: f64) -> Result<Self> {
        if 0.0 <= low && low < high && high.is_finite() {
            Ok(Self { low, high })
        } else {
            Err(Error::Settings(format!("the band {low}:{high} needs 0 <= LOW < HIGH")))
        }
    }

    /// The lower edge in Hz, itself outside the band.
    pub fn low(self) -> f64 {
        self.low
    }

    /// The upper edge in Hz.
    pub fn high(self) -> f64 {
        self.high
    }

    /// Everything that a recording at `rate` can hold.
    pub(crate) fn whole(rate: f64) -> Self {
        Self { low: 0.0, high: rate / 2.0 }
    }
}

impl FromStr for Band {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':').map(|(low, high)| (low.trim().parse(), high.trim().parse())) {
            Some((Ok(low), Ok(high))) => Self::new(low, high),
            _ => Err(Error::Settings(format!("`{text}` is not a frequency band: write LOW:HIGH in Hz, as in 0.5:30"))),
        }
    }
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.low, self.high)
    }
}

crate::options::serde_as_text!(Band);
