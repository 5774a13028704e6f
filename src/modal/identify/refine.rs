//! Fits each stable pole again, on the signal as it was recorded, and finds its shape and its standard error.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::Solve;
use faer::{Accum, Col, ColRef, Mat, Par, Side};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use num_complex::{Complex32, Complex64};

use super::signal::{Signal, average, single, smoothed, widened};
use super::subspace::{Pole, StateSpace};
use crate::compute::fft::rounded;

/// Of the jackknife.
const BLOCKS: usize = 16;
/// The jackknife misses the error of the filters, so its result is widened by this factor.
const WIDENING: f64 = 1.17;
/// The residual power is smoothed over this many samples. Its floor, against a mean of 1, limits any moment's weight.
const RESIDUAL_SAMPLES: usize = 9;
const LEAST_RESIDUAL: f32 = 0.02;
/// The prior expects a shape's overlap with any other to be that of random vectors with twice as many entries as there
/// are channels, and at most this many: the modes of a structure are closer to orthogonal than chance.
const MOST_PRIOR_ENTRIES: usize = 32;
/// The mean fourth power of a steady envelope is 1 times its squared mean power. A mode's is 2 or more.
const STEADY_KURTOSIS: f32 = 1.2;

pub struct Refined {
    pub pole: Complex64,
    /// The standard error of either part of the pole's logarithm.
    pub error: f64,
    /// Its envelope is steady, as a machine's is.
    pub steady: bool,
    /// In the signal's directions.
    pub shape: Col<Complex64>,
    /// Directions by blocks: times its own adjoint, it is the covariance of the shape's error.
    deviations: Mat<Complex64>,
}

pub fn refine(signal: &Signal, model: &StateSpace, poles: &[Pole]) -> Vec<Refined> {
    let (lags, references) = (model.lags, model.mix.nrows());
    // The samples that have a whole past and, one step on, a whole future.
    let samples = signal.white.nrows() - 2 * lags;
    let mixed = signal.white * single(model.mix.transpose());
    let filters: Vec<_> = poles.iter().map(|pole| model.filters(pole)).collect();
    let filtered = |side: usize, first_row: &dyn Fn(usize) -> usize| {
        let mut out = Mat::zeros(samples + 1, poles.len());
        for lag in 0..lags {
            let weights =
                Mat::from_fn(references, poles.len(), |at, pole| rounded(filters[pole][side][lag * references + at]));
            matmul(&mut out, Accum::Add, mixed.subrows(first_row(lag), samples + 1), weights, Complex32::ONE, Par::Seq);
        }
        out
    };
    let (future, past) = (filtered(0, &|lag| lags + lag), filtered(1, &|lag| lags - 1 - lag));
    let refined = |(number, pole): (usize, &Pole)| {
        let (future, past) = (future.col_as_slice(number), &past.col_as_slice(number)[..samples]);
        dispatch!(Level::new(), simd => fit(simd, signal, lags, pole.value, future, past))
    };
    poles.iter().enumerate().map(refined).collect()
}

/// Fits `future[t + 1] = pole * future[t]` with the past as instrument. Each sample is weighted by the inverse of the
/// residual power around it, so that the free decays between vehicles count most.
#[simd]
fn fit<S: Simd>(
    _: S,
    signal: &Signal,
    first: usize,
    pole: Complex64,
    future: &[Complex32],
    past: &[Complex32],
) -> Refined {
    let (samples, guess) = (past.len(), rounded(pole));
    let (mut residuals, mut power) = (vec![Complex32::ZERO; samples], vec![0.0; samples]);
    let (now, next) = (&future[..samples], &future[1..=samples]);
    for at in 0..samples {
        residuals[at] = next[at] - guess * now[at];
        power[at] = residuals[at].norm_sqr();
    }
    let level = smoothed(&power, RESIDUAL_SAMPLES);
    let scale = average(&level).max(f32::MIN_POSITIVE).recip();
    let (mut weighted, mut evened) = (vec![Complex32::ZERO; samples], vec![Complex32::ZERO; samples]);
    let (gain, level) = (&signal.gain[first..][..samples], &level[..samples]);
    let mut squares = vec![0.0; samples];
    for at in 0..samples {
        // The power of 3/2 makes up for the smoothing, which blurs the contrast.
        let level = level[at] * scale;
        weighted[at] = past[at].conj() * (level * level.sqrt() + LEAST_RESIDUAL).recip();
        evened[at] = past[at].conj() * (gain[at] * gain[at]);
        power[at] = past[at].norm_sqr();
        squares[at] = power[at] * power[at];
    }

    let blocks = (0..BLOCKS).map(|block| block * samples / BLOCKS..(block + 1) * samples / BLOCKS);
    let by_block = |values: ColRef<Complex32>, weights: &[Complex32]| -> Vec<Complex64> {
        let weights = ColRef::from_slice(weights).transpose();
        let dot = |block: std::ops::Range<usize>| weights.get(block.clone()) * values.get(block);
        blocks.clone().map(dot).map(widened).collect()
    };
    let now = ColRef::from_slice(now);
    let (steps, sizes) = (by_block(ColRef::from_slice(&residuals), &weighted), by_block(now, &weighted));
    let (step, size): (Complex64, Complex64) = (steps.iter().sum(), sizes.iter().sum());
    let pole = widened(guess) + step / size;
    let without: Vec<_> = (0..BLOCKS).map(|block| (step - steps[block]) / (size - sizes[block]) / pole).collect();
    let centre = without.iter().sum::<Complex64>() / BLOCKS as f64;
    let scatter: f64 = without.iter().map(|estimate| (estimate - centre).norm_sqr()).sum();
    let error = WIDENING * (scatter * (BLOCKS - 1) as f64 / BLOCKS as f64 / 2.0).sqrt();

    // The shape is each direction's correlation with the mode's past.
    let sizes = by_block(now, &evened);
    let parts: Vec<_> =
        signal.white.subrows(first, samples).col_iter().map(|column| by_block(column, &evened)).collect();
    let size: Complex64 = sizes.iter().sum();
    let shape = Col::from_fn(parts.len(), |direction| parts[direction].iter().sum::<Complex64>() / size);
    let deviations =
        Mat::from_fn(parts.len(), BLOCKS, |at, block| (parts[at][block] - sizes[block] * shape[at]) / size);
    Refined { pole, error, steady: average(&squares) < STEADY_KURTOSIS * average(&power).powi(2), shape, deviations }
}

impl Refined {
    /// The shape at the channels, each in units of its own size in `sizes`.
    ///
    /// A weak mode beside a strong one picks up much of that one's shape, by chance. The jackknife shows that direction
    /// as uncertain, so the shape is shrunk along it, as in ridge regression.
    pub fn shape_at_channels(&self, signal: &Signal, sizes: &[f64]) -> Col<Complex64> {
        let to_channels = &signal.to_channels;
        let scaled =
            Mat::from_fn(sizes.len(), signal.directions(), |row, column| to_channels[(row, column)] / sizes[row]);
        let (measured, deviations) = (&scaled * &self.shape, &scaled * &self.deviations);
        let (scatter, overlap) = (deviations.adjoint() * &deviations, deviations.adjoint() * &measured);
        let mut shape = measured.clone();
        // The prior's size is that of the shape, which the first pass corrects.
        for _ in 0..2 {
            let prior = shape.squared_norm_l2() / (2 * sizes.len()).min(MOST_PRIOR_ENTRIES) as f64;
            let mut total = scatter.clone();
            (0..BLOCKS).for_each(|at| total[(at, at)] += prior);
            let Ok(factor) = total.llt(Side::Lower) else { break };
            shape = &measured - &deviations * factor.solve(&overlap);
        }
        shape
    }
}
