//! Tells a stuck sensor from a coarse one, whose values repeat by chance.

use serde::{Deserialize, Serialize};

use crate::compute::stats::present;

/// The chance, in any row, that a sound sensor is taken for a faulty one.
const FALSE_FAULTS: f64 = 1e-7;
/// Where values repeat more seldom than this, no repeat is trusted.
const RARE: f64 = 0.01;
/// For a column of which no baseline is at hand.
const CAUTIOUS_LIMIT: usize = 30;
const FEWEST_ROWS: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub struct Repeats {
    /// The repeats in succession from which a value is not used, and from which the sensor is stuck.
    suspect: usize,
    limit: usize,
    /// A column that was always above zero. Loggers write 0 or -999 for no reading.
    is_positive: bool,
    latest: f64,
    count: usize,
}

pub struct Verdict {
    pub is_suspect: bool,
    pub is_stuck: bool,
    /// The rows that have had this value.
    pub rows: usize,
}

/// How often in succession a thing of this `chance` must happen to be no matter of chance.
pub fn too_many_in_succession(chance: f64) -> usize {
    ((FALSE_FAULTS.ln() / chance.min(0.999).ln()).ceil() as usize).max(FEWEST_ROWS)
}

impl Repeats {
    /// It counts runs and not rows, so that a sensor that was stuck for part of the baseline is still found.
    pub fn fit(baseline: &[f64]) -> Self {
        let values = present(baseline);
        let mut runs = Vec::from_iter(values.chunk_by(f64::eq).map(<[f64]>::len));
        let chance = (runs.iter().filter(|&&run| run > 1).count() + 1) as f64 / (runs.len() + 2) as f64;
        let place = runs.len().saturating_sub(2) * 99 / 100;
        let long_run = if runs.is_empty() { 1 } else { *runs.select_nth_unstable(place).1 };
        let limit = too_many_in_succession(chance).max(3 * long_run);
        let is_positive = values.chunk_by(f64::eq).all(|run| run[0] > 0.0 || run.len() > limit);
        Self { suspect: if chance < RARE { 1 } else { limit }, limit, is_positive, ..Self::never() }
    }

    pub fn cautious() -> Self {
        Self { suspect: CAUTIOUS_LIMIT, limit: CAUTIOUS_LIMIT, ..Self::never() }
    }

    pub fn never() -> Self {
        Self { suspect: usize::MAX, limit: usize::MAX, is_positive: false, latest: f64::NAN, count: 0 }
    }

    pub fn reset(&mut self) {
        (self.latest, self.count) = (f64::NAN, 0);
    }

    /// Takes the next value, which is not NaN.
    pub fn add(&mut self, value: f64) -> Verdict {
        self.count = if value == self.latest { self.count + 1 } else { 0 };
        self.latest = value;
        let is_a_code = self.is_positive && (value == 0.0 || (value <= -99.0 && value.fract() == 0.0));
        let [suspect, limit] = if is_a_code { [0, FEWEST_ROWS] } else { [self.suspect, self.limit] };
        Verdict { is_suspect: self.count >= suspect, is_stuck: self.count >= limit, rows: self.count + 1 }
    }
}
