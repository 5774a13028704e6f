//! One step of the solver, on a block of rows at a time.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{BLOCK, Piece};
use crate::compute::matrix::add_lower_gram;

const RELAXATION: f64 = 1.6;
/// Up to this many channels, plain loops are quicker than general matrix products.
const FEW_CHANNELS: usize = 16;

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f64], at: usize) -> S::f64s {
    S::f64s::from_slice(simd, &values[at..at + S::f64s::LEN])
}

#[simd]
pub fn pass<S: Simd>(
    simd: S,
    piece: &mut Piece,
    observed: &[f64],
    state: [&mut [f64]; 2],
    shrinker: Option<&Mat<f64>>,
    bound: impl Fn(usize) -> f64,
) {
    let ([fitted, lifted], channels, cells) = (state, piece.gram.nrows(), piece.low_rank.len());
    let mut residuals = [S::f64s::splat(simd, 0.0); 2];
    piece.gram.fill(0.0);
    for ((observed, fitted), lifted) in
        observed.chunks_exact(cells).zip(fitted.chunks_exact_mut(cells)).zip(lifted.chunks_exact_mut(cells))
    {
        if let Some(shrinker) = shrinker {
            shrink(simd, lifted, shrinker, &mut piece.low_rank);
            for channel in 0..channels {
                let own = channel * BLOCK..(channel + 1) * BLOCK;
                let state = [&mut fitted[own.clone()], &mut lifted[own.clone()]];
                constrain(simd, &observed[own.clone()], &piece.low_rank[own], state, bound(channel), &mut residuals);
            }
        }
        if channels > FEW_CHANNELS {
            add_lower_gram(&mut piece.gram, MatRef::from_column_major_slice(lifted, BLOCK, channels));
        } else {
            add_products(simd, lifted, &mut piece.gram);
        }
    }
    piece.residuals = residuals.map(|sums| sums.reduce_sum());
}

/// Moves the whole state on from a given L, and returns the squared residuals.
#[simd]
pub fn constrain_all<S: Simd>(
    simd: S,
    observed: &[f64],
    low_rank: &Mat<f64>,
    state: [&mut [f64]; 2],
    bound: impl Fn(usize) -> f64,
) -> [f64; 2] {
    let ([fitted, lifted], mut residuals) = (state, [S::f64s::splat(simd, 0.0); 2]);
    let states = fitted.as_chunks_mut::<BLOCK>().0.iter_mut().zip(lifted.as_chunks_mut::<BLOCK>().0);
    for (at, (observed, (fitted, lifted))) in observed.as_chunks::<BLOCK>().0.iter().zip(states).enumerate() {
        let (block, channel) = (at / low_rank.ncols(), at % low_rank.ncols());
        let own = &low_rank.col_as_slice(channel)[block * BLOCK..][..BLOCK];
        constrain(simd, observed, own, [fitted, lifted], bound(channel), &mut residuals);
    }
    residuals.map(|sums| sums.reduce_sum())
}

/// Moves `fitted` and `lifted` on from the new L, and adds to the squared `residuals`.
#[inline(always)]
fn constrain<S: Simd>(
    simd: S,
    observed: &[f64],
    low_rank: &[f64],
    [fitted, lifted]: [&mut [f64]; 2],
    bound: f64,
    residuals: &mut [S::f64s; 2],
) {
    let lanes = S::f64s::LEN;
    let given = observed.chunks_exact(lanes).zip(low_rank.chunks_exact(lanes));
    for ((observed, low_rank), (fitted, lifted)) in
        given.zip(fitted.chunks_exact_mut(lanes).zip(lifted.chunks_exact_mut(lanes)))
    {
        let [x, low_rank, old] = [observed, low_rank, fitted].map(|values| vector(simd, values, 0));
        let free = (low_rank - old).mul_add(RELAXATION, old) - (vector(simd, lifted, 0) - old);
        let dual = x.is_nan().select(S::f64s::splat(simd, 0.0), (x - free).max(-bound).min(bound));
        let new = free + dual;
        *residuals =
            [(low_rank - new).mul_add(low_rank - new, residuals[0]), (new - old).mul_add(new - old, residuals[1])];
        new.store_slice(fitted);
        (new + dual).store_slice(lifted);
    }
}

#[inline(always)]
fn shrink<S: Simd>(simd: S, block: &[f64], shrinker: &Mat<f64>, low_rank: &mut [f64]) {
    let (channels, lanes) = (shrinker.nrows(), S::f64s::LEN);
    if channels > FEW_CHANNELS {
        let (block, out) = (
            MatRef::from_column_major_slice(block, BLOCK, channels),
            MatMut::from_column_major_slice_mut(low_rank, BLOCK, channels),
        );
        return matmul(out, Accum::Replace, block, shrinker, 1.0, Par::Seq);
    }
    for (channel, out) in low_rank.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        for first in (0..BLOCK).step_by(8 * lanes) {
            let mut sums = [S::f64s::splat(simd, 0.0); 8];
            for (column, &weight) in block.as_chunks::<BLOCK>().0.iter().zip(shrinker.col_as_slice(channel)) {
                let values = &column[first..first + 8 * lanes];
                (0..8).for_each(|at| sums[at] = vector(simd, values, at * lanes).mul_add(weight, sums[at]));
            }
            (0..8).for_each(|at| sums[at].store_slice(&mut out[first + at * lanes..][..lanes]));
        }
    }
}

/// In tiles of three channels by three, so that each value that is loaded serves three products.
#[inline(always)]
fn add_products<S: Simd>(simd: S, block: &[f64], gram: &mut Mat<f64>) {
    let (columns, channels) = (block.as_chunks::<BLOCK>().0, gram.nrows());
    let three = |first: usize| [0, 1, 2].map(|at| &columns[(first + at).min(channels - 1)]);
    for (down, across) in
        (0..channels).step_by(3).flat_map(|down| (0..=down).step_by(3).map(move |across| (down, across)))
    {
        let (left, right, mut sums) = (three(down), three(across), [[S::f64s::splat(simd, 0.0); 3]; 3]);
        for at in (0..BLOCK / S::f64s::LEN).map(|index| index * S::f64s::LEN) {
            for row in 0..3 {
                for column in 0..3 {
                    sums[row][column] =
                        vector(simd, left[row], at).mul_add(vector(simd, right[column], at), sums[row][column]);
                }
            }
        }
        for row in 0..3 {
            for column in 0..3 {
                if across + column <= down + row && down + row < channels {
                    gram[(down + row, across + column)] += sums[row][column].reduce_sum();
                }
            }
        }
    }
}
