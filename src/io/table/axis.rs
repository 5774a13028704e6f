use serde::{Deserialize, Serialize};

/// An even axis with more points than this is not listed.
const MOST_LISTED: usize = (1 << 14) + 1;

/// One axis of the lists in a table of spectra.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Axis {
    /// `time`, `frequency` or `coefficient`.
    pub name: String,
    /// `s`, from the window's first sample; `Hz`; or empty.
    pub unit: String,
    /// The number of points; `None` if that depends on the length of the recording.
    pub length: Option<usize>,
    /// Where the points are evenly spaced, and do not depend on the length of the recording: the first.
    pub first: Option<f64>,
    /// The step from one such point to the next.
    pub step: Option<f64>,
    /// The points, unless they are unknown, or evenly spaced and very many.
    pub values: Option<Vec<f64>>,
}

impl Axis {
    pub(crate) fn even(name: &str, unit: &str, length: Option<usize>, spacing: Option<[f64; 2]>) -> Self {
        let (first, step) = spacing.map(|[first, step]| (first, step)).unzip();
        let axis = Self { name: name.into(), unit: unit.into(), length, first, step, values: None };
        let is_listed = spacing.is_some() && length.is_some_and(|length| length <= MOST_LISTED);
        Self { values: is_listed.then(|| axis.points()), ..axis }
    }

    pub(crate) fn listed(name: &str, unit: &str, values: Vec<f64>) -> Self {
        Self { length: Some(values.len()), values: Some(values), ..Self::even(name, unit, None, None) }
    }

    /// All points. It is empty if they depend on the length of the recording.
    pub fn points(&self) -> Vec<f64> {
        let even = || {
            let (first, step) = self.first.zip(self.step)?;
            Some((0..self.length?).map(|at| first + at as f64 * step).collect())
        };
        self.values.clone().or_else(even).unwrap_or_default()
    }
}
