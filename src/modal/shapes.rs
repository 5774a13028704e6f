//! The real shapes that the modes had in a baseline. A window's shapes are one mode after another, with NaN for what
//! was not measured.

use serde::{Deserialize, Serialize};

use crate::compute::stats::median;

/// The baseline is cut into so many periods, whose differences show what chance and the seasons do to the shapes.
const PERIODS: usize = 10;
/// The windows that a median is taken over, at most.
const MOST_WINDOWS: usize = 4096;
/// A sensor is dead below this share of its usual squared motion.
const DEAD: f64 = 0.02;
/// It cannot be judged by modes that move it by under this share of the mean sensor.
const NEAR_A_NODE: f64 = 0.2;

#[derive(Serialize, Deserialize)]
pub struct UsualShapes {
    pub channels: Vec<String>,
    /// Each has a length of about one.
    pub(super) shapes: Vec<f64>,
    /// The median shapes of each period, and the windows in one.
    pub(super) periods: Vec<Vec<f64>>,
    pub(super) windows_per_period: usize,
}

/// Of each entry, once each shape is scaled to fit its `reference` best.
fn medians(windows: &[&[f32]], width: usize, reference: Option<&[f64]>) -> Vec<f64> {
    let size = reference.map_or_else(|| windows.iter().map(|shapes| shapes.len()).max().unwrap_or(0), <[f64]>::len);
    let mut entries = vec![Vec::new(); size];
    for shapes in windows.iter().step_by(windows.len().div_ceil(MOST_WINDOWS).max(1)) {
        for (mode, (shape, entries)) in shapes.chunks_exact(width).zip(entries.chunks_exact_mut(width)).enumerate() {
            let shape = || shape.iter().map(|&entry| f64::from(entry));
            let scale = reference.map_or(1.0, |reference| {
                let pairs = shape().zip(&reference[mode * width..]).filter(|(own, other)| !(own + *other).is_nan());
                let [product, square] =
                    pairs.fold([0.0; 2], |sums, (own, other)| [sums[0] + own * other, sums[1] + other * other]);
                square / product
            });
            for (values, entry) in entries.iter_mut().zip(shape()) {
                values.extend(Some(entry * scale).filter(|entry| entry.is_finite()));
            }
        }
    }
    entries.iter_mut().map(|values| median(values)).collect()
}

impl UsualShapes {
    pub fn fit(channels: &[String], baseline: &[Box<[f32]>]) -> Self {
        let (windows, width) =
            (Vec::from_iter(baseline.iter().map(|own| &own[..]).filter(|own| !own.is_empty())), channels.len().max(1));
        let shapes = medians(&windows, width, Some(&medians(&windows, width, None)));
        let windows_per_period = windows.len().div_ceil(PERIODS).max(1);
        let periods = windows.chunks(windows_per_period).map(|period| medians(period, width, Some(&shapes))).collect();
        Self { channels: channels.into(), shapes, periods, windows_per_period }
    }

    /// The median shapes of some windows, on the scale of the usual ones.
    pub(super) fn median_of(&self, windows: &[&[f32]]) -> Vec<f64> {
        medians(windows, self.channels.len(), Some(&self.shapes))
    }

    /// The share of a mode's squared shape that lies at the sensors that are `available`.
    pub fn coverage(&self, mode: usize, available: &[bool]) -> f64 {
        let entries = self.shapes.iter().skip(mode * self.channels.len()).zip(available).filter(|own| !own.0.is_nan());
        let [covered, all] = entries
            .fold([0.0; 2], |sums, (entry, &own)| [sums[0] + f64::from(own) * entry * entry, sums[1] + entry * entry]);
        covered / all
    }

    /// Whether a sensor moves with the others in a window, as opposed to giving only noise. `None` if it is not there.
    pub fn moves(&self, shapes: &[f32], sensor: usize) -> Option<bool> {
        let pairs =
            shapes.iter().zip(&self.shapes).skip(sensor).step_by(self.channels.len()).filter(|own| !own.0.is_nan());
        let squares = pairs.map(|(&own, usual)| [f64::from(own).powi(2), usual * usual, 1.0]);
        let [own, usual, modes] = squares.reduce(|a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]])?;
        Some(!(own < DEAD * usual && usual > NEAR_A_NODE * modes / self.channels.len() as f64))
    }
}
