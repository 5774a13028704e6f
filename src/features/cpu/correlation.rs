//! Lag sums, and the search for the lag at which a window has forgotten itself.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::spectrum::{Spectrum, Transforms};
use crate::compute::simd::{load, sums};
use crate::features::Plan;
use crate::features::summary::LAGS;

/// About as many direct lags as cost the same as two transforms.
const DIRECT_LAGS: usize = 7 * LAGS;

/// Σ y[i] y[i + lag] for the lags from `first`. `y` is padded with zeros.
#[simd]
pub fn lag_sums<S: Simd>(simd: S, y: &[f32], n: usize, first: usize) -> [f64; LAGS] {
    sums(
        simd,
        n - first,
        #[inline(always)]
        |i| {
            let (here, ahead) = (load(simd, y, i), &y[i + first..i + first + LAGS + S::f32s::LEN]);
            let mut products = [here; LAGS];
            for (lag, product) in products.iter_mut().enumerate() {
                *product *= load(simd, ahead, lag);
            }
            products
        },
    )
}

/// `first_sums` are the sums from lag 0.
pub fn decorrelation_lag<S: Simd>(
    simd: S,
    plan: &Plan,
    y: &[f32],
    first_sums: [f64; LAGS],
    transforms: &Transforms,
    spectrum: &mut Spectrum,
    scratch: &mut Vec<f32>,
) -> usize {
    let (n, last) = (plan.samples, plan.last_lag());
    let per_pair = first_sums[0] / (n as f64 * std::f64::consts::E);
    if per_pair == 0.0 {
        return n;
    }
    let forgotten = |lag: usize, sum: f64| sum < per_pair * (n - lag) as f64;
    // Where the first lags have hardly fallen, the crossing is far off.
    let far_off = first_sums[1] - first_sums[LAGS - 1] < 0.005 * first_sums[0];
    let direct = if far_off { LAGS } else { DIRECT_LAGS };
    for first in (0..direct.min(last + 1)).step_by(LAGS) {
        let sums = if first == 0 { first_sums } else { lag_sums(simd, y, n, first) };
        if let Some((lag, _)) = (first..=last).zip(sums).find(|&(lag, sum)| forgotten(lag, sum)) {
            return lag;
        }
    }
    if direct > last {
        return n;
    }
    let sums = spectrum.correlate(simd, transforms, &y[..n], last, scratch);
    (direct..=last).find(|&lag| forgotten(lag, sums[lag].into())).unwrap_or(n)
}
