//! Mel and linear-prediction cepstra.

use std::f64::consts::{LOG10_E, PI, TAU};
use std::sync::LazyLock;

use super::{Feature, Measured, Stages, fill, several};
use crate::compute::condition::power_of_two_below;
use crate::features::plan::HEAD_SAMPLES;
use crate::features::summary::{LAGS, MEL_FILTERS};

const COEFFICIENTS: usize = 12;

pub const FEATURES: &[Feature] = &[
    several("mfcc", COEFFICIENTS, "Liftered mel cepstrum of the first 512 samples, pre-emphasised", mfcc)
        .needs(Stages::HEAD_MEL)
        .at_least(12)
        .within(|_| 2e-3),
    several("lpcc", COEFFICIENTS, "Real cepstrum of the 12 coefficients of a linear predictor, mean kept", lpcc)
        .needs(Stages::LAGS)
        .at_least(COEFFICIENTS)
        .within(|_| 1e-3),
    several(
        "mel_cepstrum",
        COEFFICIENTS,
        "MFCC 1 to 12 of the whole window, from 40 filters in the band",
        mel_cepstrum,
    )
    .needs(Stages::MEL)
    .within(|_| 2e-4),
    several(
        "lpc_cepstrum",
        COEFFICIENTS,
        "Cepstrum of an order-12 linear predictor, over a -40 dB floor",
        lpc_cepstrum,
    )
    .needs(Stages::LAGS)
    .at_least(LAGS)
    .within(|_| 2e-3),
];

/// Terms 1 to 12 of the orthonormal DCT-II.
fn cosine_transform(levels: [f64; MEL_FILTERS]) -> [f64; COEFFICIENTS] {
    static BASIS: LazyLock<[[f64; COEFFICIENTS]; MEL_FILTERS]> = LazyLock::new(|| {
        let filters = MEL_FILTERS as f64;
        let term = |m: usize, i: usize| (PI * (i + 1) as f64 * (m as f64 + 0.5) / filters).cos();
        std::array::from_fn(|m| std::array::from_fn(|i| (2.0 / filters).sqrt() * term(m, i)))
    });
    let mut terms = [0.0; COEFFICIENTS];
    for (level, basis) in levels.iter().zip(BASIS.iter()) {
        for (term, weight) in terms.iter_mut().zip(basis) {
            *term += level * weight;
        }
    }
    terms
}

fn mfcc(w: &Measured, out: &mut [f64]) {
    static LIFTER: LazyLock<[f64; COEFFICIENTS]> =
        LazyLock::new(|| std::array::from_fn(|i| 1.0 + 11.0 * (PI * i as f64 / 22.0).sin()));
    let head = &w.plan.head;
    let energies = head.filters.energies(&w.summary.head_mel);
    let units = 2.0 * w.unit().ln() - (HEAD_SAMPLES as f64).ln();
    let cepstrum = cosine_transform(std::array::from_fn(|m| {
        let level = if energies[m] == 0.0 { f64::EPSILON.ln() } else { (energies[m] * head.heights[m]).ln() + units };
        20.0 * LOG10_E * level
    }));
    let mean = cepstrum.iter().sum::<f64>() / COEFFICIENTS as f64;
    fill(out, |i| (cepstrum[i] - mean - 1e-8) * LIFTER[i]);
}

fn mel_cepstrum(w: &Measured, out: &mut [f64]) {
    let total: f64 = w.summary.mel.iter().map(|power| power.total()).sum();
    let levels = w.plan.mel.energies(&w.summary.mel).map(|energy| (energy / total + 1e-10).ln());
    out.copy_from_slice(&cosine_transform(levels));
}

/// The weights that best predict a sample from the `ORDER` before it, by Levinson and Durbin.
fn predictor<const ORDER: usize>(lags: &[f64]) -> [f64; ORDER] {
    let mut weights = [0.0; ORDER];
    let mut error = lags[0];
    for order in 0..ORDER {
        let predicted: f64 = (0..order).map(|j| weights[j] * lags[order - j]).sum();
        let reflection = (lags[order + 1] - predicted) / error;
        let before = weights;
        for j in 0..order {
            weights[j] -= reflection * before[order - 1 - j];
        }
        weights[order] = reflection;
        error *= 1.0 - reflection * reflection;
    }
    weights
}

fn lpc_cepstrum(w: &Measured, out: &mut [f64]) {
    let mut lags = w.summary.lags;
    lags[0] *= 1.0 + 1e-4;
    let weights = predictor::<COEFFICIENTS>(&lags);
    for m in 0..COEFFICIENTS {
        let earlier: f64 = (0..m).map(|j| (j + 1) as f64 * out[j] * weights[m - j - 1]).sum();
        out[m] = weights[m] + earlier / (m + 1) as f64;
    }
}

/// The lag sums with the mean put back.
fn uncentred_lags(w: &Measured) -> [f64; COEFFICIENTS] {
    let centred = |i| (w.window.at(i) - w.conditioned.mean) * w.conditioned.scale;
    let mut ends = 0.0;
    std::array::from_fn(|lag| {
        let sum = w.summary.lags[lag] - w.dc() * ends + (w.n() - lag as f64) * w.dc().powi(2);
        ends += centred(lag) + centred(w.plan.samples - 1 - lag);
        sum
    })
}

fn lpcc(w: &Measured, out: &mut [f64]) {
    static ROOTS: LazyLock<[(f64, f64); COEFFICIENTS]> =
        LazyLock::new(|| std::array::from_fn(|i| (TAU * i as f64 / COEFFICIENTS as f64).sin_cos()));
    const HALF: usize = COEFFICIENTS / 2;
    let lags = uncentred_lags(w);
    if lags[0] == 0.0 {
        return out.fill(0.0);
    }
    // TSFEL rounds the sums to f32, which moves the result by up to 0.01.
    let size = power_of_two_below(lags[0]);
    let weights = predictor::<{ COEFFICIENTS - 1 }>(&lags.map(|sum| f64::from((sum / size) as f32)));
    let roots = &*ROOTS;
    let levels: [f64; HALF + 1] = std::array::from_fn(|k| {
        let (mut real, mut imaginary) = (1.0, 0.0);
        for (j, weight) in weights.iter().enumerate() {
            let (sin, cos) = roots[(j + 1) * k % COEFFICIENTS];
            (real, imaginary) = (real - weight * cos, imaginary + weight * sin);
        }
        (real * real + imaginary * imaginary).ln()
    });
    for i in 0..=HALF {
        let sum: f64 = (0..COEFFICIENTS).map(|k| levels[k.min(COEFFICIENTS - k)] * roots[i * k % COEFFICIENTS].1).sum();
        out[i] = sum.abs() / COEFFICIENTS as f64;
        out[(COEFFICIENTS - i) % COEFFICIENTS] = out[i];
    }
}
