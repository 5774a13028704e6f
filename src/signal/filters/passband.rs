use std::f64::consts::PI;
use std::fmt;
use std::str::FromStr;

use num_complex::Complex64;

use crate::prose::count;
use crate::{Error, Result};

/// Of the Butterworth filter, which runs forwards and backwards.
const ORDER: i32 = 4;
/// The response to an impulse is followed until it has fallen to this share.
const SETTLED: f64 = 1e-6;
/// In samples. Several times as many of each channel are held at once.
const LONGEST_REACH: usize = 1 << 21;

/// The frequencies that a filter lets through, in Hz. A sine at a cut-off keeps half of its amplitude.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Passband {
    low: Option<f64>,
    high: Option<f64>,
}

impl Passband {
    /// A high-pass has only a `low` cut-off, and a low-pass only a `high` one. A `low` of 0 is none.
    pub fn new(low: Option<f64>, high: Option<f64>) -> Result<Self> {
        let this = Self { low: low.filter(|&low| low != 0.0), high };
        let edges = Vec::from_iter([this.low, high].into_iter().flatten());
        if edges.is_empty() {
            return Err(Error::Settings("a filter needs a cut-off: write LOW:HIGH, LOW: or :HIGH".into()));
        }
        if edges.iter().all(|edge| edge.is_finite() && *edge > 0.0) && edges.is_sorted_by(|low, high| low < high) {
            return Ok(this);
        }
        Err(Error::Settings(format!("the filter {this} needs 0 <= LOW < HIGH")))
    }

    /// The cut-off below which frequencies are taken out.
    pub fn low(self) -> Option<f64> {
        self.low
    }

    /// The cut-off above which frequencies are taken out.
    pub fn high(self) -> Option<f64> {
        self.high
    }

    /// For a file at `rate`, if that is known, whose samples are filtered at the `new` one.
    pub(super) fn check(self, rate: Option<f64>, new: f64) -> Result<(), String> {
        if let Some(edge) = self.high.or(self.low).filter(|&edge| edge >= new / 2.0) {
            return Err(format!("the ‹filter›'s cut-off of {edge} Hz is not below half the rate, {} Hz", new / 2.0));
        }
        if rate.is_some_and(|rate| self.reach(rate) / (rate / new) > LONGEST_REACH as f64) {
            return Err(format!(
                "‹filter› {self} takes over {} to settle; widen it, or lower the rate with ‹resample›",
                count(LONGEST_REACH, "sample")
            ));
        }
        Ok(())
    }

    /// The edges of the analogue filter that the bilinear transform turns into this one.
    fn warped(self, rate: f64) -> [Option<f64>; 2] {
        [self.low, self.high].map(|edge| edge.map(|hertz| (PI * hertz / rate).tan()))
    }

    /// Of both passes together, by frequency in Hz.
    pub(super) fn gain(self, rate: f64) -> impl Fn(f64) -> f64 {
        let edges = self.warped(rate);
        move |hertz| {
            let own = (PI * hertz / rate).tan();
            let of_low_pass = match edges {
                [Some(low), Some(high)] => (own - low * high / own) / (high - low),
                [Some(low), None] => low / own,
                [None, high] => high.map_or(0.0, |high| own / high),
            };
            1.0 / (1.0 + of_low_pass.powi(2 * ORDER))
        }
    }

    /// The samples to either side that an output depends on, from the pole that decays most slowly.
    pub(super) fn reach(self, rate: f64) -> f64 {
        let outermost = Complex64::cis(PI / 2.0 + PI / f64::from(2 * ORDER));
        let poles = match self.warped(rate) {
            [Some(low), Some(high)] => {
                let half = outermost * (high - low) / 2.0;
                [1.0, -1.0].map(|sign| half + sign * (half * half - low * high).sqrt())
            }
            [low, high] => [outermost * low.or(high).unwrap_or(1.0); 2],
        };
        let reach = |pole: Complex64| SETTLED.ln() / -((1.0 + pole) / (1.0 - pole)).norm().ln().abs();
        // A pole that rounds to the unit circle gives infinity, and `min` makes that of NaN too.
        poles.into_iter().map(|pole| reach(pole).min(f64::INFINITY)).fold(0.0, f64::max)
    }
}

impl FromStr for Passband {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let edge = |text: &str| (!text.trim().is_empty()).then(|| text.trim().parse()).transpose();
        match text.split_once(':').map(|(low, high)| (edge(low), edge(high))) {
            Some((Ok(low), Ok(high))) => Self::new(low, high),
            _ => Err(Error::Settings(format!(
                "`{text}` is not a filter: write LOW:HIGH in Hz, as in 0.5:30, or leave one side empty"
            ))),
        }
    }
}

impl fmt::Display for Passband {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] = [self.low, self.high].map(|edge| edge.map_or(String::new(), |hertz| hertz.to_string()));
        write!(f, "{low}:{high}")
    }
}

crate::options::serde_as_text!(Passband);
