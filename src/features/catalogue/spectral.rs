//! TSFEL's features of the whole spectrum. Most keep the mean, as bin 0.

use super::shape::{self, Distribution};
use super::{Feature, Measured, Stages, one};
use crate::features::measured::ratio_or_zero;
use crate::features::summary::AMPLITUDE_SHARES;

/// TSFEL's own limit.
const SHORTEST: usize = 12;

const fn whole(name: &'static str, meaning: &'static str, formula: fn(&Measured) -> f64) -> Feature {
    one(name, meaning, formula).needs(Stages::WHOLE_SHAPE).at_least(SHORTEST)
}

pub const FEATURES: &[Feature] = &[
    whole("spectral_centroid", "Mean frequency, weighted by amplitude", |w| w.hertz(distribution(w).centroid))
        .in_unit("Hz")
        .within(|e| 5e-5 * e.size),
    whole("spectral_spread", "Standard deviation of frequency, weighted by amplitude", |w| {
        w.hertz(distribution(w).spread())
    })
    .in_unit("Hz")
    .within(|e| 5e-5 * e.size),
    whole("spectral_skewness", "Skewness of frequency, weighted by amplitude", |w| distribution(w).skewness())
        .within(|e| 5e-5 * e.size.max(1.0)),
    whole("spectral_kurtosis", "Kurtosis of frequency, weighted by amplitude", |w| distribution(w).kurtosis())
        .within(|e| 5e-5 * e.size.max(1.0)),
    // It passes through zero for a flat spectrum, where the tolerance is that of a fiftieth of its usual size.
    whole("spectral_slope", "Slope of each bin's share of the amplitude, per Hz", |w| {
        distribution(w).slope() / w.hertz(1.0)
    })
    .in_unit("1/Hz")
    .within(|e| 5e-5 * e.size.max(0.12 / (e.bins * e.bins * e.bin))),
    whole("spectral_decrease", "Fall of the amplitude from bin 0, with most weight on low bins", |w| {
        ratio_or_zero(shape::decrease(&w.summary.whole, w.plan.bins(), lead(w)), w.summary.whole.sum)
    })
    .within(|e| 2e-4 * e.size.max(0.1 / e.bins)),
    whole("spectral_distance", "Summed gap between a straight line and the cumulative amplitude", |w| {
        distribution(w).distance() * w.n() * w.unit()
    })
    .in_unit("{}")
    .within(|e| 5e-5 * e.size.max(0.006 * e.sigma * e.n * e.bins.powf(1.5))),
    whole("spectral_variation", "One less the correlation of neighbouring bins", variation).within(|e| 2e-4 * e.size),
    whole("spectral_entropy", "Entropy of the power, mean removed, from 0 to 1", |w| {
        shape::relative_entropy(&w.summary.whole, w.plan.bins())
    })
    .within(|e| 1e-5 + 1.1 / (e.bins * e.bins.ln())),
    whole("spectral_positive_turning_points", "Bins above both neighbours", turning_points).within(|e| 3.0 * e.ties),
    whole("spectral_roll_on", "Frequency below which 5% of the amplitude lies", |w| crossing(w, 0))
        .in_unit("Hz")
        .within(|e| e.ties * e.bin),
    whole("median_frequency", "Frequency below which half of the amplitude lies", |w| crossing(w, 1))
        .in_unit("Hz")
        .within(|e| e.ties * e.bin),
    whole("spectral_roll_off", "Frequency below which 95% of the amplitude lies", |w| crossing(w, 2))
        .in_unit("Hz")
        .within(|e| e.ties * e.bin),
    whole("maximum_frequency", "The same as spectral_roll_off", |w| crossing(w, 2))
        .in_unit("Hz")
        .within(|e| e.ties * e.bin),
    whole("fundamental_frequency", "Lowest peak with 30% of the highest amplitude, mean removed; 0 if none", |w| {
        let bin = w.summary.whole.strong_index;
        if bin < w.plan.bins() as f64 { w.hertz(bin) } else { 0.0 }
    })
    .in_unit("Hz")
    .within(|_| 0.0),
    whole("human_range_energy", "Share of the power between 0.6 and 2.5 Hz", human_range_energy)
        .needs(Stages::HUMAN_RANGE)
        .within(|e| 5e-5 * e.size),
    one("max_power_spectrum", "Highest Hann-tapered power density of the standardised window", |w| {
        let taper_power = 3.0 / 8.0;
        ratio_or_zero(w.summary.welch.peak.powi(2) * w.n(), w.plan.rate * taper_power * w.spread())
    })
    .needs(Stages::WELCH.union(Stages::MOMENTS))
    .at_least(SHORTEST)
    .in_unit("1/Hz")
    .within(|e| 1e-5 * e.size),
    one("power_bandwidth", "Width in Hz of the middle 90% of the Hann-tapered power", |w| {
        let [low, high] = w.summary.welch.power_crossings;
        if w.summary.welch.power > 0.0 { w.hertz(high - low) } else { 0.0 }
    })
    .needs(Stages::WELCH)
    .at_least(SHORTEST)
    .in_unit("Hz")
    .within(|e| 2.0 * e.ties * e.bin),
];

/// The amplitude of bin 0, which back ends leave out because it would swamp the rest in f32.
fn lead(w: &Measured) -> f64 {
    w.dc().abs()
}

fn distribution(w: &Measured) -> Distribution {
    Distribution::new(&w.summary.whole, w.plan.bins(), lead(w))
}

fn crossing(w: &Measured, which: usize) -> f64 {
    let whole = &w.summary.whole;
    let within_bin_0 = lead(w) >= AMPLITUDE_SHARES[which] * (lead(w) + whole.sum);
    if within_bin_0 { 0.0 } else { w.hertz(whole.amplitude_crossings[which].max(1.0)) }
}

fn variation(w: &Measured) -> f64 {
    let whole = &w.summary.whole;
    let without_last = (whole.power - whole.last.powi(2)).max(0.0) + lead(w).powi(2);
    1.0 - ratio_or_zero(whole.neighbour_product + lead(w) * whole.head[1], (whole.power * without_last).sqrt())
}

fn turning_points(w: &Measured) -> f64 {
    let [_, first, second] = w.summary.whole.head;
    let hidden_by_the_mean = first > second && first <= lead(w);
    w.summary.whole.turning_points - f64::from(hidden_by_the_mean)
}

fn human_range_energy(w: &Measured) -> f64 {
    let mean_inside = f64::from(w.plan.human_range[0].contains(&0));
    let lead_power = lead(w).powi(2);
    ratio_or_zero(w.summary.human_range[0].total() + mean_inside * lead_power, w.summary.whole.power + lead_power)
}
