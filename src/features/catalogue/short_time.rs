//! Features of short-time spectra, averaged over Tukey-tapered frames that overlap by an eighth.

use super::{Feature, Measured, Stages, fill, one, several};
use crate::features::plan::{FrameBank, SPECTROGRAM_FRAME, band_frame};
use crate::features::summary::{BAND_BINS, FRAME_BINS};

pub const FEATURES: &[Feature] = &[
    several(
        "spectrogram_mean_coefficient",
        FRAME_BINS,
        "Mean power density of 62-sample frames, at 0, 1/62, ... 31/62 of the rate",
        |w, out| {
            fill(out, |bin| {
                let sides = if bin == 0 || bin == FRAME_BINS - 1 { 1.0 } else { 2.0 };
                sides * density(w, &w.plan.spectrogram, w.summary.spectrogram.power[bin])
            });
        },
    )
    .needs(Stages::SPECTROGRAM)
    .at_least(SPECTROGRAM_FRAME)
    .in_unit("{}²/Hz")
    .along(|rate, _| hertz(rate, (SPECTROGRAM_FRAME, 0..FRAME_BINS)))
    .within(|e| 2e-4 * e.size),
    one("stft_power", "Power in the band", |w| {
        2.0 * density(w, &w.plan.stft, band_power(w)) * w.plan.rate / w.plan.stft.length as f64
    })
    .needs(Stages::STFT)
    .in_unit("{}²")
    .within(|e| 1e-5 * e.size),
    several("stft_level", BAND_BINS, "Level of each of 30 bins, in dB relative to the band's power", |w, out| {
        let total = band_power(w);
        fill(out, |bin| 10.0 * std::f64::consts::LOG10_E * (w.summary.stft.power[bin] / total + 1e-10).ln());
    })
    .needs(Stages::STFT)
    .in_unit("dB")
    .along(|rate, band| hertz(rate, band_frame(rate, band)))
    .within(|_| 1e-3),
    one("stft_variation", "One less the mean cosine between the spectra of successive frames", |w| {
        1.0 - w.summary.stft.cosines / w.summary.stft.pairs
    })
    .needs(Stages::STFT)
    .within(|_| 1e-5),
];

fn hertz(rate: f64, (length, bins): (usize, std::ops::Range<usize>)) -> Vec<f64> {
    bins.map(|bin| bin as f64 * rate / length as f64).collect()
}

fn band_power(w: &Measured) -> f64 {
    w.summary.stft.power[..BAND_BINS].iter().sum()
}

/// The two-sided density, from power summed over the frames.
fn density(w: &Measured, bank: &FrameBank, power: f64) -> f64 {
    w.squared_units(power / (bank.frames as f64 * w.plan.rate * bank.taper_energy))
}
