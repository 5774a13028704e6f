use std::f64::consts::PI;
use std::sync::LazyLock;

use super::bins_between;
use crate::features::Band;
use crate::features::summary::SCALES;

/// How far the widest Mexican-hat filter reads to either side.
pub const RICKER_REACH: usize = ricker_reach(SCALES);

/// Beyond six scales the taps are under f32's precision. The GPU takes four taps at a time.
const fn ricker_reach(scale: usize) -> usize {
    (6 * scale).next_multiple_of(4)
}

/// A Mexican hat at one scale, sampled the way PyWavelets 1.9 does it: by its integral.
#[derive(Debug)]
pub struct RickerFilter {
    /// Output `i` weighs the samples from `i - taps.len() / 2`. The taps add up to zero.
    pub taps: Vec<f32>,
    /// The running sum of the uncut taps.
    pub integral: Vec<f64>,
}

/// The filters at scales 1 to 9.
pub fn ricker_filters() -> &'static [RickerFilter; SCALES] {
    const POINTS: usize = 4096;
    static FILTERS: LazyLock<[RickerFilter; SCALES]> = LazyLock::new(|| {
        let step = 16.0 / (POINTS - 1) as f64;
        let hat = |u: f64| 2.0 * (1.0 - u * u) * (-u * u / 2.0).exp() / (3f64.sqrt() * PI.powf(0.25));
        let mut sum = 0.0;
        let fine: [f64; POINTS] = std::array::from_fn(|i| {
            sum += hat(-8.0 + i as f64 * step);
            sum * step
        });
        std::array::from_fn(|index| {
            let scale = index + 1;
            let integral: Vec<f64> =
                (0..=16 * scale).map(|j| (scale as f64).sqrt() * fine[j * (POINTS - 1) / (16 * scale)]).collect();
            let reach = ricker_reach(scale);
            let kept = &integral[8 * scale + 1 - reach..8 * scale + reach];
            let taps = kept.iter().chain(&[0.0]).zip([0.0].iter().chain(kept)).map(|(next, last)| (next - last) as f32);
            RickerFilter { taps: taps.collect(), integral }
        })
    });
    &FILTERS
}

/// An analytic Morlet wavelet (omega 6), as weights on a run of the spectrum's bins.
#[derive(Debug)]
pub struct Morlet {
    pub first_bin: usize,
    pub weights: Vec<f32>,
}

impl Morlet {
    /// Nine falling centre frequencies, evenly spaced over the band or its top five octaves.
    pub fn centres(band: Band) -> impl Iterator<Item = f64> {
        let fall = band.low.max(band.high / 32.0) / band.high;
        (1..=SCALES).map(move |i| band.high * fall.powf(i as f64 / (SCALES + 1) as f64))
    }

    pub(super) fn bank(band: Band, samples: usize, rate: f64) -> Vec<Self> {
        Self::centres(band)
            .map(|centre| {
                let bins = bins_between(centre / 3.0, 5.0 * centre / 3.0, samples, rate);
                Self { first_bin: bins.start, weights: bell(bins, rate / samples as f64 / centre) }
            })
            .collect()
    }

    /// The points at which the envelope is sampled.
    pub fn points(&self) -> usize {
        self.weights.len().next_power_of_two()
    }
}

/// 2 exp(-18 (bin · step - 1)²). The ratio between evenly spaced bins falls by a fixed factor, so each of a run's
/// independent chains needs only two exponentials.
fn bell(bins: std::ops::Range<usize>, step: f64) -> Vec<f32> {
    const RUN: usize = 1024;
    const CHAINS: usize = 4;
    let (mut weights, stride) = (vec![0.0; bins.len().next_multiple_of(CHAINS)], CHAINS as f64 * step);
    let fall = (-36.0 * stride * stride).exp();
    for (run, first) in weights.chunks_mut(RUN).zip(bins.clone().step_by(RUN)) {
        let offsets: [_; CHAINS] = std::array::from_fn(|chain| (first + chain) as f64 * step - 1.0);
        let mut latest = offsets.map(|offset| 2.0 * (-18.0 * offset * offset).exp());
        let mut ratios = offsets.map(|offset| (-18.0 * stride * (2.0 * offset + stride)).exp());
        for slots in run.as_chunks_mut::<CHAINS>().0 {
            *slots = latest.map(|weight| weight as f32);
            latest = std::array::from_fn(|chain| latest[chain] * ratios[chain]);
            ratios = ratios.map(|ratio| ratio * fall);
        }
    }
    weights.truncate(bins.len());
    weights
}
