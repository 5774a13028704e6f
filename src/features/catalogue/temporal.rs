//! Features of the samples in their order.

use super::{Feature, Measured, Stages, one};
use crate::features::measured::ratio_or_zero;
use crate::features::summary::NEIGHBOURHOOD;

pub const FEATURES: &[Feature] = &[
    one("area_under_the_curve", "Sum of the absolute trapezoids between samples, in units times seconds", |w| {
        w.summary.area * w.unit() / (2.0 * w.plan.rate)
    })
    .needs(Stages::PATH)
    .in_unit("{}·s"),
    one("signal_distance", "Length of the curve, with one unit of width per sample", |w| {
        w.n() - 1.0 + w.summary.excess_path * w.unit()
    })
    .needs(Stages::PATH)
    .within(|e| 1e-7 * e.size),
    one("autocorrelation", "First lag, in samples and up to n/3, with an autocorrelation under 1/e", autocorrelation)
        .needs(Stages::LAGS.union(Stages::DECORRELATION))
        .at_least(3)
        .in_unit("samples")
        .within(|_| 1.0),
    one("centroid", "Time of the centre of energy, in seconds", centroid).needs(Stages::MOMENTS).in_unit("s"),
    one("slope", "Slope of the least-squares line, per sample", |w| {
        12.0 * w.summary.moments.trend / (w.n() * w.n() - 1.0) * w.unit()
    })
    .needs(Stages::MOMENTS)
    .in_unit("{}/sample")
    .within(|e| 1e-6 * e.sigma / e.n),
    one("mean_diff", "Mean step from one sample to the next", |w| {
        (w.window.at(w.plan.samples - 1) - w.window.at(0)) / (w.n() - 1.0)
    })
    .in_unit("{}")
    .within(|e| 1e-6 * e.sigma / e.n),
    one("median_diff", "Median step", |w| midpoint(w, w.summary.step_median))
        .needs(Stages::STEP_MEDIAN)
        .in_unit("{}")
        .within(|e| 1e-6 * e.size + e.rounding),
    one("mean_absolute_diff", "Mean size of a step", |w| w.summary.absolute_steps * w.unit() / (w.n() - 1.0))
        .needs(Stages::STEPS)
        .in_unit("{}"),
    one("median_absolute_diff", "Median size of a step", |w| midpoint(w, w.summary.absolute_step_median))
        .needs(Stages::ABSOLUTE_STEP_MEDIAN)
        .in_unit("{}")
        .within(|e| 1e-6 * e.size + e.rounding),
    one("sum_absolute_diff", "Summed size of the steps", |w| w.summary.absolute_steps * w.unit())
        .needs(Stages::STEPS)
        .in_unit("{}"),
    one("positive_turning_points", "Samples above both neighbours", |w| w.summary.maxima)
        .needs(Stages::TURNS)
        .at_least(3)
        .within(|e| 2.0 * e.merged),
    one("negative_turning_points", "Samples below both neighbours", |w| w.summary.minima)
        .needs(Stages::TURNS)
        .at_least(3)
        .within(|e| 2.0 * e.merged),
    one("neighbourhood_peaks", "Samples above the ten on each side", |w| w.summary.peaks)
        .needs(Stages::PEAKS)
        .at_least(2 * NEIGHBOURHOOD + 1)
        .within(|e| 2.0 * e.merged),
    one("zero_crossing_rate", "Count of changes of sign, with zero as a third sign", |w| w.summary.zero_crossings)
        .needs(Stages::CROSSINGS)
        .within(|_| 0.0),
    one("mean_crossings", "Count of crossings of the mean", |w| w.summary.mean_crossings)
        .needs(Stages::CROSSINGS)
        .within(|e| 2.0 * e.merged),
];

fn midpoint(w: &Measured, [below, above]: [f64; 2]) -> f64 {
    (below + above) / 2.0 * w.unit()
}

fn autocorrelation(w: &Measured) -> f64 {
    match w.summary.decorrelation_lag {
        _ if w.conditioned.quality.constant => 1.0,
        lag if lag < w.n() => lag,
        _ => f64::NAN,
    }
}

fn centroid(w: &Measured) -> f64 {
    let moments = &w.summary.moments;
    let past_middle = moments.energy_trend + 2.0 * w.dc() * moments.trend;
    ratio_or_zero(past_middle + w.mean_square() * (w.n() - 1.0) / 2.0, w.mean_square()) / w.plan.rate
}
