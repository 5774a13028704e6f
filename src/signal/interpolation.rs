//! A signal's values between its samples, by a sinc with a Kaiser taper. It is flat to 0.2% up to 0.46 of the rate.

use std::f64::consts::PI;
use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::compute::simd::load;

/// Samples that are read on each side of a position.
pub const REACH: usize = 32;
/// Positions are rounded to so many in a sample.
pub const PHASES: usize = 256;
const KAISER_BETA: f64 = 6.0;

/// A sinc under Kaiser's taper, which ends at `reach`. It is not normalised.
pub fn tapered_sinc(x: f64, reach: f64, beta: f64) -> f64 {
    let bessel = |x: f64| (1..30).rev().fold(1.0, |rest, k| 1.0 + rest * (x / f64::from(2 * k)).powi(2));
    let sinc = if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    if x.abs() <= reach { sinc * bessel(beta * (1.0 - (x / reach).powi(2)).sqrt()) } else { 0.0 }
}

static TAPS: LazyLock<Vec<[f32; 2 * REACH]>> = LazyLock::new(|| {
    let taps = |phase: usize| {
        let taps: [f64; 2 * REACH] = std::array::from_fn(|tap| {
            let x = (tap + 1) as f64 - REACH as f64 - phase as f64 / PHASES as f64;
            tapered_sinc(x, REACH as f64, KAISER_BETA)
        });
        let sum: f64 = taps.iter().sum();
        taps.map(|tap| (tap / sum) as f32)
    };
    (0..PHASES).map(taps).collect()
});

/// The values at `count` evenly spaced positions, none more than a sample outside the `samples`, which are mirrored at
/// their ends. A missing sample makes only the value nearest to it missing.
pub fn interpolate(samples: &[f64], [first, step]: [f64; 2], count: usize) -> Vec<f64> {
    // Taking a sample out first keeps a small signal on a large offset in f32.
    let base = samples.iter().copied().find(|sample| sample.is_finite()).unwrap_or(0.0);
    let (last, margin) = (samples.len() as isize - 1, REACH as isize + 1);
    let mut held = 0.0;
    let mirrored = |at: isize| (samples[(last - (last - at.abs()).abs()).max(0) as usize] - base) as f32;
    let inner = samples.iter().map(|sample| (sample - base) as f32);
    let mut padded =
        Vec::from_iter((-margin..0).map(mirrored).chain(inner).chain((last + 1..=last + margin).map(mirrored)));
    let is_whole = padded.iter().fold(true, |all, sample| all & sample.is_finite());
    for sample in padded.iter_mut().take_while(|_| !is_whole) {
        held = if sample.is_finite() { *sample } else { held };
        *sample = held;
    }
    let mut values = vec![base; count];
    dispatch!(Level::new(), simd => add_filtered(simd, &padded, [first + 2.0, step], &mut values));
    if !is_whole {
        let nearest = nearest(samples, [first, step], count);
        values.iter_mut().zip(nearest).filter(|(_, own)| !own.is_finite()).for_each(|(value, own)| *value = own);
    }
    values
}

/// The samples nearest to those positions.
pub fn nearest(samples: &[f64], [first, step]: [f64; 2], count: usize) -> Vec<f64> {
    (0..count).map(|i| samples[((first + i as f64 * step + 0.5) as usize).min(samples.len() - 1)]).collect()
}

/// A position here is that of the first tap.
#[simd]
fn add_filtered<S: Simd>(simd: S, padded: &[f32], [first, step]: [f64; 2], values: &mut [f64]) {
    let (taps, lanes) = (&*TAPS, S::f32s::LEN);
    for (i, value) in values.iter_mut().enumerate() {
        let position = ((first + i as f64 * step) * PHASES as f64 + 0.5) as usize;
        let (samples, taps) = (&padded[position / PHASES..][..2 * REACH], &taps[position % PHASES]);
        let mut sum = S::f32s::splat(simd, 0.0);
        for at in (0..2 * REACH).step_by(lanes) {
            sum = load(simd, samples, at).mul_add(load(simd, taps, at), sum);
        }
        *value += f64::from(sum.reduce_sum());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(100))]

        #[test]
        fn a_small_sine_on_a_large_offset_is_found_between_its_samples(
            cycles in 0.0..0.46f64, phase in 0..PHASES, offset in -10.0..10.0f64, lost in 150..160usize
        ) {
            let signal = |at: f64| offset + 1e-6 * (2.0 * PI * cycles * at).sin();
            let (mut samples, first) = (Vec::from_iter((0..200).map(|at| signal(f64::from(at)))), 40.0 + phase as f64 / PHASES as f64);
            samples[lost] = f64::NAN;
            let values = interpolate(&samples, [first, 1.0], 150);
            prop_assert_eq!(values.iter().filter(|value| value.is_nan()).count(), 1);
            for (value, at) in values.into_iter().zip(0..70) {
                prop_assert!((value - signal(first + f64::from(at))).abs() < 2e-9);
            }
        }
    }
}
