//! The shape of the spectrum inside the band, mean removed.

use super::shape::{self, Distribution};
use super::{Feature, Measured, Stages, fill, one, several};
use crate::features::summary::{BAND_BINS, Shape};

const fn in_band(name: &'static str, meaning: &'static str, formula: fn(&Measured) -> f64) -> Feature {
    one(name, meaning, formula).needs(Stages::BAND_SHAPE)
}

pub const FEATURES: &[Feature] = &[
    in_band("band_centroid", "Mean frequency, weighted by amplitude", |w| frequency(w, distribution(w).centroid))
        .in_unit("Hz")
        .within(|e| 5e-5 * e.size),
    in_band("band_spread", "Standard deviation of frequency, weighted by amplitude", |w| {
        if_audible(w, w.hertz(distribution(w).spread()))
    })
    .in_unit("Hz")
    .within(|e| 5e-5 * e.size),
    in_band("band_skewness", "Skewness of frequency, weighted by amplitude", |w| {
        if_audible(w, distribution(w).skewness())
    })
    .within(|e| 5e-5 * e.size.max(1.0)),
    in_band("band_kurtosis", "Kurtosis of frequency, weighted by amplitude", |w| {
        if_audible(w, distribution(w).kurtosis())
    })
    .within(|e| 5e-5 * e.size.max(1.0)),
    // It passes through zero for a flat spectrum, where the tolerance is that of a fiftieth of its usual size.
    in_band("band_slope", "Slope of each bin's share of the amplitude, per Hz", |w| {
        if_audible(w, distribution(w).slope() / w.hertz(1.0))
    })
    .in_unit("1/Hz")
    .within(|e| 5e-5 * e.size.max(0.12 / (e.bins * e.bins * e.bin))),
    in_band("band_decrease", "Fall of the amplitude from the first bin, with most weight on low bins", |w| {
        shape::decrease(band(w), bins(w), band(w).head[0]) / band(w).sum
    })
    .within(|e| 2e-4 * e.size.max(0.1 / e.bins)),
    in_band("band_distance", "Summed gap between a straight line and the cumulative amplitude", |w| {
        distribution(w).distance() * w.unit()
    })
    .in_unit("{}")
    .within(|e| 5e-5 * e.size.max(0.006 * e.sigma * e.bins.powf(1.5))),
    in_band("band_entropy", "Entropy of the power, from 0 to 1", |w| {
        if_audible(w, shape::relative_entropy(band(w), bins(w)))
    })
    .within(|_| 1e-5),
    in_band("band_turning_points", "Bins above both neighbours", |w| band(w).turning_points).within(|e| 3.0 * e.ties),
    in_band("band_roll_on", "Frequency below which 5% of the power lies", |w| frequency(w, band(w).power_crossings[0]))
        .in_unit("Hz")
        .within(|e| e.ties * e.bin),
    in_band("band_roll_off", "Frequency below which 95% of the power lies", |w| {
        frequency(w, band(w).power_crossings[1])
    })
    .in_unit("Hz")
    .within(|e| e.ties * e.bin),
    in_band("band_power_bandwidth", "Width in Hz of the middle 90% of the power", |w| {
        if_audible(w, w.hertz(band(w).power_crossings[1] - band(w).power_crossings[0]))
    })
    .in_unit("Hz")
    .within(|e| 2.0 * e.ties * e.bin),
    in_band("band_median_frequency", "Frequency below which half of the amplitude lies", |w| {
        frequency(w, band(w).amplitude_crossings[1])
    })
    .in_unit("Hz")
    .within(|e| e.ties * e.bin),
    in_band("band_maximum_frequency", "Frequency below which 95% of the amplitude lies", |w| {
        frequency(w, band(w).amplitude_crossings[2])
    })
    .in_unit("Hz")
    .within(|e| e.ties * e.bin),
    in_band("band_fundamental_frequency", "Lowest peak with 30% of the highest amplitude", |w| {
        if band(w).strong_index < bins(w) as f64 { frequency(w, band(w).strong_index) } else { f64::NAN }
    })
    .in_unit("Hz")
    .within(|_| 0.0),
    in_band("band_peak_frequency", "Frequency of the highest amplitude", |w| frequency(w, band(w).peak_index))
        .in_unit("Hz")
        .within(|_| 0.0),
    in_band("band_peak_power", "Square of the highest amplitude of the DFT over n", |w| {
        w.squared_units(band(w).peak.powi(2))
    })
    .in_unit("{}²")
    .within(|e| 1e-5 * e.size),
    several(
        "subband_frequency",
        BAND_BINS,
        "Mean frequency, weighted by power, of each thirtieth of the band",
        |w, out| {
            fill(out, |i| {
                let (bins, power) = (&w.plan.subbands[i], w.summary.subbands[i]);
                w.hertz(bins.start as f64 + (bins.len() - 1) as f64 * power.rising / power.total())
            });
        },
    )
    .needs(Stages::SUBBANDS)
    .in_unit("Hz")
    .within(|e| 1e-5 * e.size),
];

fn band<'a>(w: &Measured<'a>) -> &'a Shape {
    &w.summary.band
}

fn bins(w: &Measured) -> usize {
    w.plan.band_bins.len()
}

fn distribution(w: &Measured) -> Distribution {
    Distribution::new(band(w), bins(w), 0.0)
}

/// A band with nothing in it has no shape.
fn if_audible(w: &Measured, value: f64) -> f64 {
    if band(w).sum > 0.0 { value } else { f64::NAN }
}

fn frequency(w: &Measured, index: f64) -> f64 {
    if_audible(w, w.hertz(w.plan.band_bins.start as f64 + index))
}
