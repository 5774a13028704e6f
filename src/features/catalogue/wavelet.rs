//! Features of the two continuous wavelet transforms.

use super::{Feature, Measured, Stages, fill, one, several};
use crate::features::measured::entropy;
use crate::features::plan::{Morlet, ricker_filters};
use crate::features::summary::SCALES;
use crate::features::{Band, Window};

pub const FEATURES: &[Feature] = &[
    several("wavelet_absolute_mean", SCALES, "Size of the mean Mexican-hat coefficient at scales 1 to 9", |w, out| {
        fill(out, |i| ricker_mean(w, i).abs());
    })
    .in_unit("{}")
    .along(ricker_frequencies)
    .within(|e| 1e-6 * e.size),
    several("wavelet_energy", SCALES, "Root mean square of the Mexican-hat coefficients", |w, out| {
        fill(out, |i| (w.summary.ricker[i].square / w.n()).sqrt() * w.unit());
    })
    .needs(Stages::RICKER)
    .in_unit("{}")
    .along(ricker_frequencies)
    .within(|e| 1e-5 * e.size),
    several("wavelet_standard_deviation", SCALES, "Standard deviation of the Mexican-hat coefficients", |w, out| {
        fill(out, |i| ricker_variance(w, i).sqrt() * w.unit());
    })
    .needs(Stages::RICKER)
    .in_unit("{}")
    .along(ricker_frequencies)
    .within(|e| 1e-5 * e.size),
    several("wavelet_variance", SCALES, "Variance of the Mexican-hat coefficients", |w, out| {
        fill(out, |i| w.squared_units(ricker_variance(w, i)));
    })
    .needs(Stages::RICKER)
    .in_unit("{}²")
    .along(ricker_frequencies)
    .within(|e| 1e-5 * e.size),
    one("wavelet_entropy", "Entropy, in nats, of the nine scales' summed absolute coefficients", |w| {
        entropy(&w.summary.ricker.map(|response| response.absolute))
    })
    .needs(Stages::RICKER)
    .within(|e| 1e-5 * e.size),
    several("morlet_mean", SCALES, "Mean Morlet envelope at nine falling frequencies in the band", |w, out| {
        fill(out, |i| w.summary.morlet[i].mean * w.unit());
    })
    .needs(Stages::MORLET)
    .in_unit("{}")
    .along(morlet_frequencies)
    .within(|e| 2e-5 * e.size),
    several("morlet_std", SCALES, "Standard deviation of each Morlet envelope", |w, out| {
        fill(out, |i| w.summary.morlet[i].variance.sqrt() * w.unit());
    })
    .needs(Stages::MORLET)
    .in_unit("{}")
    .along(morlet_frequencies)
    .within(|e| 2e-5 * e.size),
    several("morlet_energy", SCALES, "Mean square of each Morlet envelope", |w, out| {
        fill(out, |i| w.squared_units(morlet_energy(w, i)));
    })
    .needs(Stages::MORLET)
    .in_unit("{}²")
    .along(morlet_frequencies)
    .within(|e| 2e-5 * e.size),
    one("morlet_entropy", "Entropy, in nats, of the nine Morlet energies", |w| {
        entropy(&std::array::from_fn::<_, SCALES, _>(|i| morlet_energy(w, i)))
    })
    .needs(Stages::MORLET)
    .within(|_| 1e-5),
];

fn ricker_frequencies(rate: f64, _: Band) -> Vec<f64> {
    (1..=SCALES).map(|scale| rate / (4 * scale) as f64).collect()
}

fn morlet_frequencies(_: f64, band: Band) -> Vec<f64> {
    Morlet::centres(band).collect()
}

fn morlet_energy(w: &Measured, scale: usize) -> f64 {
    let envelope = w.summary.morlet[scale];
    envelope.variance + envelope.mean.powi(2)
}

/// The taps add up to zero, so all but the samples at the ends cancel out of the mean.
fn ricker_mean(w: &Measured, scale: usize) -> f64 {
    fn ends<T: Copy + Into<f64>>(samples: &[T], integral: &[f64]) -> f64 {
        let (for_tail, for_head) = integral.split_at(integral.len() / 2 + 1);
        let (tail, head) = (samples.len().min(for_tail.len()), samples.len().min(for_head.len()));
        dot(&samples[..head], &for_head[..head])
            - dot(&samples[samples.len() - tail..], &for_tail[for_tail.len() - tail..])
    }
    let integral = &ricker_filters()[scale].integral;
    let sum = match w.window {
        Window::F32(samples) => ends(samples, integral),
        Window::F64(samples) => ends(samples, integral),
    };
    sum / w.n()
}

fn dot<T: Copy + Into<f64>>(samples: &[T], weights: &[f64]) -> f64 {
    let ((samples, last_samples), (weights, last_weights)) = (samples.as_chunks::<4>(), weights.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (samples, weights) in samples.iter().zip(weights) {
        sums = std::array::from_fn(|lane| sums[lane] + samples[lane].into() * weights[lane]);
    }
    last_samples.iter().zip(last_weights).map(|(&sample, weight)| sample.into() * weight).chain(sums).sum()
}

/// In conditioned units.
fn ricker_variance(w: &Measured, scale: usize) -> f64 {
    (w.summary.ricker[scale].square / w.n() - (ricker_mean(w, scale) * w.conditioned.scale).powi(2)).max(0.0)
}
