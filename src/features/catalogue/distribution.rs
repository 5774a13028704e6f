//! Features that do not depend on the order of the samples.

use super::{Feature, Measured, Stages, fill, one, several};
use crate::features::plan::middle_ranks;
use crate::features::summary::INNER_EDGES;

pub const FEATURES: &[Feature] = &[
    one("min", "Smallest sample", |w| w.conditioned.min).in_unit("{}").within(|_| 0.0),
    one("max", "Largest sample", |w| w.conditioned.max).in_unit("{}").within(|_| 0.0),
    one("peak_to_peak_distance", "Largest less smallest sample", |w| w.conditioned.max - w.conditioned.min)
        .in_unit("{}")
        .within(|_| 0.0),
    one("mean", "Arithmetic mean", |w| w.conditioned.mean).in_unit("{}").within(|e| 1e-6 * e.sigma),
    one("variance", "Mean squared distance from the mean", |w| w.squared_units(w.spread()))
        .needs(Stages::MOMENTS)
        .in_unit("{}²"),
    one("standard_deviation", "Root of the variance", |w| w.spread().sqrt() * w.unit())
        .needs(Stages::MOMENTS)
        .in_unit("{}"),
    one("root_mean_square", "Root of the mean square, mean included", |w| w.mean_square().sqrt() * w.unit())
        .needs(Stages::MOMENTS)
        .in_unit("{}"),
    one("absolute_energy", "Sum of squares", energy).needs(Stages::MOMENTS).in_unit("{}²"),
    one("average_power", "Sum of squares per second", |w| energy(w) * w.plan.rate / (w.n() - 1.0))
        .needs(Stages::MOMENTS)
        .in_unit("{}²/s"),
    one("skewness", "Third standardised moment", |w| standardised(w, w.summary.moments.cube, 3))
        .needs(Stages::MOMENTS)
        .within(|e| 2e-5 * e.size.max(1.0)),
    one("kurtosis", "Fourth standardised moment, less 3", |w| standardised(w, w.summary.moments.fourth, 4) - 3.0)
        .needs(Stages::MOMENTS)
        .within(|e| 2e-5 * e.size.max(1.0)),
    one("mean_absolute_deviation", "Mean distance from the mean", |w| w.summary.moments.absolute / w.n() * w.unit())
        .needs(Stages::MOMENTS)
        .in_unit("{}"),
    one("median", "Middle sample, or the mean of the middle two", |w| w.conditioned.restored(quantile(w, 2)))
        .reads_ranks(|n| middle_ranks(n).into())
        .in_unit("{}")
        .within(|e| 1e-6 * e.size.min(e.sigma) + e.rounding),
    one("median_absolute_deviation", "Median distance from the median", median_absolute_deviation)
        .reads_ranks(|n| middle_ranks(n).into())
        .needs(Stages::DEVIATION)
        .in_unit("{}")
        .within(|e| 1e-6 * e.size + e.rounding),
    one("interquartile_range", "Upper less lower quartile, both interpolated", |w| {
        (quantile(w, 3) - quantile(w, 1)) * w.unit()
    })
    .reads_ranks(|n| [quantile_ranks(n, 1), quantile_ranks(n, 3)].concat())
    .in_unit("{}")
    .within(|e| 1e-6 * e.size + e.rounding),
    several("decile", 9, "The samples at 10%, 20%, ... 90% of the sorted window", |w, out| {
        fill(out, |i| w.sorted(share_rank(w.plan.samples, i + 1, 10)));
    })
    .reads_ranks(|n| (1..10).map(|tenths| share_rank(n, tenths, 10)).collect())
    .at_least(10)
    .in_unit("{}")
    .within(|e| 1e-6 * e.size.min(e.sigma) + e.rounding),
    one("ecdf_slope", "Slope of the empirical distribution function between 50% and 75%", |w| {
        let [half, three_quarters] = [2, 3].map(|quarters| w.ranked(share_rank(w.plan.samples, quarters, 4)));
        0.25 / ((three_quarters - half) * w.unit())
    })
    .reads_ranks(|n| vec![share_rank(n, 2, 4), share_rank(n, 3, 4)])
    .at_least(4)
    .in_unit("1/{}")
    .within(|e| e.size * (1e-6 + 4.0 * e.size * e.rounding)),
    several("ecdf", 10, "The first ten values of the empirical distribution function: 1/n to 10/n", |w, out| {
        fill(out, |i| (i + 1) as f64 / w.n());
    })
    .at_least(10)
    .within(|_| 0.0),
    several("ecdf_percentile", 2, "The samples at 20% and 80% of the sorted window", |w, out| {
        fill(out, |i| w.sorted(percentile_ranks(w.plan.samples)[i]));
    })
    .reads_ranks(|n| percentile_ranks(n).into())
    .at_least(5)
    .in_unit("{}")
    .within(|e| 1e-6 * e.size.min(e.sigma) + e.rounding),
    several("ecdf_percentile_count", 2, "How many samples make up 20% and 80% of the window", |w, out| {
        let constant = w.conditioned.quality.constant;
        fill(out, |i| if constant { w.conditioned.min } else { (percentile_ranks(w.plan.samples)[i] + 1) as f64 });
    })
    .at_least(5)
    .in_unit("samples")
    .within(|_| 0.0),
    several("histogram", 10, "Share of the samples in each of ten equal bins from min to max", |w, out| {
        fill(out, |bin| bin_count(w, bin) / w.n());
    })
    .needs(Stages::HISTOGRAM)
    .within(|_| 0.0),
    one("histogram_mode", "Middle of the fullest of ten equal bins", histogram_mode)
        .needs(Stages::HISTOGRAM)
        .in_unit("{}")
        .within(|_| 0.0),
    one("entropy", "Entropy of the distinct values, from 0 (all equal) to 1 (all different)", |w| {
        if w.conditioned.quality.constant { 0.0 } else { 1.0 - w.summary.repeats / (w.n() * w.n().log2()) }
    })
    .needs(Stages::DISTINCT)
    .within(|e| 5e-6 + 2e-5 * e.merged),
];

fn energy(w: &Measured) -> f64 {
    w.squared_units(w.mean_square() * w.n())
}

fn standardised(w: &Measured, sum: f64, order: i32) -> f64 {
    let lost_in_rounding = w.spread() <= (f64::EPSILON * w.dc()).powi(2);
    if lost_in_rounding { f64::NAN } else { sum / w.n() / w.spread().sqrt().powi(order) }
}

/// The last rank within the first `parts / whole` of the sorted window.
fn share_rank(n: usize, parts: usize, whole: usize) -> usize {
    parts * n / whole - 1
}

fn percentile_ranks(n: usize) -> [usize; 2] {
    [share_rank(n, 1, 5), share_rank(n, 4, 5)]
}

fn quantile_ranks(n: usize, quarters: usize) -> [usize; 2] {
    [quarters * (n - 1) / 4, (quarters * (n - 1)).div_ceil(4)]
}

/// In conditioned units.
fn quantile(w: &Measured, quarters: usize) -> f64 {
    let n = w.plan.samples;
    let [below, above] = quantile_ranks(n, quarters).map(|rank| w.ranked(rank));
    below + (above - below) * (quarters * (n - 1) % 4) as f64 / 4.0
}

fn median_absolute_deviation(w: &Measured) -> f64 {
    let [below, above] = middle_ranks(w.plan.samples).map(|rank| w.ranked(rank));
    (w.summary.deviation[0] + w.summary.deviation[1] + (above - below)) / 2.0 * w.unit()
}

fn bin_count(w: &Measured, bin: usize) -> f64 {
    let at_least = |edge| match edge {
        0 => w.n(),
        1..=INNER_EDGES => w.summary.at_least[edge - 1],
        _ => 0.0,
    };
    at_least(bin) - at_least(bin + 1)
}

fn histogram_mode(w: &Measured) -> f64 {
    let fullest =
        (1..=INNER_EDGES).fold(0, |best, bin| if bin_count(w, bin) > bin_count(w, best) { bin } else { best });
    (w.conditioned.edge(fullest) + w.conditioned.edge(fullest + 1)) / 2.0
}
