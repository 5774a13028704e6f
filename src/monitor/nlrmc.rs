//! Noisy low-rank matrix completion: the least nuclear norm of L plus lambda times the sum of |S|, with L + S = X where
//! X is observed.
//!
//! It is solved by over-relaxed ADMM. The order of the rows plays no part, so a moving window is a ring.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::compute::matrix::singular_axes;
use crate::compute::stats::mean;
use crate::{Error, Result, Watch};

const RELAXATION: f64 = 1.6;
/// Rows that are stored together, a channel after another, and go through a whole step while in the cache.
const BLOCK: usize = 128;
/// Squaring loses the small singular values beyond this ratio, and a true SVD takes over.
const WORST_CONDITION: f64 = 1e5;
/// Up to this many channels, plain loops are quicker than general matrix products.
const FEW_CHANNELS: usize = 16;
/// Multiplications in a step that are worth a thread. The pieces do not depend on the threads, so neither do the sums.
const PIECE_WORK: usize = 1 << 19;
const MOST_PIECES: usize = 32;
/// Iterations from one adapting of the step to the next.
const SETTLING: usize = 3;

/// When to stop.
#[derive(Clone, Copy)]
pub struct Effort {
    /// On the residuals, as a share of the step `tau` that it starts with.
    pub tolerance: f64,
    pub most_iterations: usize,
    /// For this many, the step is adapted. A table with little noise needs one far below its spread.
    pub adapting_iterations: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Convergence {
    pub iterations: usize,
    pub converged: bool,
    /// Singular values of the result up to this size may be only the solver's error.
    pub error: f64,
}

/// The problem and the solver's state. Its three matrices are by block, channel and row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Window {
    rows: usize,
    channels: usize,
    pub lambda: f64,
    /// The factor on `lambda` for each channel; empty for none.
    #[serde(rename = "surcharges", default, skip_serializing_if = "Vec::is_empty")]
    pub penalty_weights: Vec<f64>,
    tau: f64,
    /// NaN in gaps, and in the rows that fill the last block.
    observed: Vec<f64>,
    /// The copy of L that meets the constraint.
    fitted: Vec<f64>,
    /// That plus the scaled dual variable: what the next L is shrunk from.
    lifted: Vec<f64>,
    oldest: usize,
}

/// Memory for the steps, so that none allocates.
pub struct Workspace {
    pieces: Vec<Piece>,
    /// Takes `lifted` to L.
    shrinker: Mat<f64>,
    gram: Mat<f64>,
    axes: Mat<f64>,
    weighted: Mat<f64>,
    values: Diag<f64>,
    scratch: MemBuffer,
}

struct Piece {
    low_rank: Vec<f64>,
    /// The lower half of the products of the channels of `lifted`.
    gram: Mat<f64>,
    /// The squared lengths of L less `fitted`, and of the change in `fitted`.
    residuals: [f64; 2],
}

impl Window {
    /// `cell` gives the value of a row and channel, and what to start from there. `spreads` set the step size, which
    /// changes the speed and not the result.
    pub fn new(
        [rows, channels]: [usize; 2],
        cell: impl Fn(usize, usize) -> [f64; 2],
        spreads: &[f64],
        lambda: Option<f64>,
    ) -> Self {
        let (longer, cells) = (rows.max(channels) as f64, rows.next_multiple_of(BLOCK) * channels);
        let spread = mean(spreads.iter().filter(|&&spread| spread > 0.0).map(|spread| spread.ln())).exp();
        let (lambda, tau) =
            (lambda.unwrap_or(2.0 / longer.sqrt()), longer.sqrt() * if spread.is_nan() { 1.0 } else { spread });
        let mut window = Self {
            rows,
            channels,
            lambda,
            penalty_weights: Vec::new(),
            tau,
            observed: vec![f64::NAN; cells],
            fitted: vec![0.0; cells],
            lifted: Vec::new(),
            oldest: 0,
        };
        for channel in 0..channels {
            for row in 0..rows {
                let at = window.cell(row, channel);
                [window.observed[at], window.fitted[at]] = cell(row, channel);
            }
        }
        window.lifted = window.fitted.clone();
        window
    }

    /// Raises the penalty weight in channels that are mostly gaps, which would otherwise cost less to give up than to keep.
    pub fn protect_gappy_channels(&mut self) {
        let penalty_weight = |channel| {
            let values = (0..self.rows).filter(|&row| !self.observed[self.cell(row, channel)].is_nan()).count();
            if 2 * values < self.rows { (self.rows as f64 / values.max(1) as f64).sqrt() } else { 1.0 }
        };
        let penalty_weights: Vec<_> = (0..self.channels).map(penalty_weight).collect();
        if penalty_weights.iter().any(|&penalty_weight| penalty_weight > 1.0) {
            self.penalty_weights = penalty_weights;
        }
    }

    fn cell(&self, row: usize, channel: usize) -> usize {
        (row / BLOCK * self.channels + channel) * BLOCK + row % BLOCK
    }

    /// X less S where X is observed, so that S is exactly zero for most cells.
    pub fn low_rank(&self, row: usize, channel: usize) -> f64 {
        self.fitted[self.cell(row, channel)]
    }

    pub fn low_rank_matrix(&self) -> Mat<f64> {
        Mat::from_fn(self.rows, self.channels, |row, channel| self.low_rank(row, channel))
    }

    /// Puts a row in the place of the oldest, and returns that place.
    /// It starts from zero, since a huge spike would stall it.
    pub fn push(&mut self, values: &[f64]) -> usize {
        let row = self.oldest;
        for (channel, &value) in values.iter().enumerate() {
            let cell = self.cell(row, channel);
            (self.observed[cell], self.fitted[cell], self.lifted[cell]) = (value, 0.0, 0.0);
        }
        self.oldest = (row + 1) % self.rows;
        row
    }

    pub fn workspace(&self) -> Workspace {
        let (size, blocks) = (self.channels, self.rows.div_ceil(BLOCK));
        // Each piece has a matrix of products, and together those stay smaller than the window.
        let pieces = (self.rows * size * size / PIECE_WORK).clamp(1, (self.rows / size).clamp(2, MOST_PIECES));
        let piece = |_| Piece { low_rank: vec![0.0; BLOCK * size], gram: Mat::zeros(size, size), residuals: [0.0; 2] };
        let [shrinker, gram, axes, weighted] = std::array::from_fn(|_| Mat::zeros(size, size));
        let scratch = MemBuffer::new(self_adjoint_evd_scratch::<f64>(
            size,
            ComputeEigenvectors::Yes,
            Par::Seq,
            Default::default(),
        ));
        Workspace {
            pieces: (0..blocks.div_ceil(blocks.div_ceil(pieces))).map(piece).collect(),
            shrinker,
            gram,
            axes,
            weighted,
            values: Diag::zeros(size),
            scratch,
        }
    }

    /// Goes on from the state that it has.
    pub fn solve(&mut self, work: &mut Workspace, effort: Effort, watch: &Watch) -> Result<Convergence> {
        let (first_tau, error) = (self.tau, effort.tolerance * self.tau);
        self.pass(work, false);
        for iterations in 1..=effort.most_iterations {
            watch.check()?;
            self.find_shrinker(work)?;
            self.pass(work, true);
            let residual = |kind: usize| work.pieces.iter().map(|piece| piece.residuals[kind]).sum::<f64>().sqrt();
            let (primal, dual) = (residual(0), residual(1) * (first_tau / self.tau));
            if primal.max(dual) < error {
                return Ok(Convergence { iterations, converged: true, error });
            }
            let is_balanced = (primal..=4.0 * primal).contains(&dual);
            if !is_balanced && iterations <= effort.adapting_iterations && iterations.is_multiple_of(SETTLING) {
                self.scale_step(if dual < primal { 0.5 } else { 2.0 });
                self.pass(work, false);
            }
        }
        Ok(Convergence { iterations: effort.most_iterations, converged: false, error })
    }

    /// The dual variable is held in units of the step.
    fn scale_step(&mut self, factor: f64) {
        self.tau *= factor;
        self.lifted
            .iter_mut()
            .zip(&self.fitted)
            .for_each(|(lifted, fitted)| *lifted = fitted + factor * (*lifted - fitted));
    }

    /// Each singular value of `lifted` is to lose `tau`.
    fn find_shrinker(&self, work: &mut Workspace) -> Result<()> {
        work.gram.fill(0.0);
        work.pieces.iter().for_each(|piece| work.gram += &piece.gram);
        let stack = MemStack::new(&mut work.scratch);
        self_adjoint_evd(
            work.gram.as_ref(),
            work.values.as_mut(),
            Some(work.axes.as_mut()),
            Par::Seq,
            stack,
            Default::default(),
        )
        .map_err(|_| Error::Failed("the values are too large to be decomposed".into()))?;
        work.values.column_vector_mut().iter_mut().for_each(|value| *value = value.max(0.0).sqrt());
        if work.values[self.channels - 1] > WORST_CONDITION * work.values[0].max(self.tau) {
            let rows = self.rows.next_multiple_of(BLOCK);
            let whole = Mat::from_fn(rows.max(self.channels), self.channels, |row, channel| {
                if row < rows { self.lifted[self.cell(row, channel)] } else { 0.0 }
            });
            let values;
            (values, work.axes) = singular_axes(&whole)?;
            work.values.column_vector_mut().iter_mut().zip(values).for_each(|(own, value)| *own = value);
        }
        for axis in 0..self.channels {
            let kept = (1.0 - self.tau / work.values[axis]).max(0.0);
            work.weighted
                .col_as_slice_mut(axis)
                .iter_mut()
                .zip(work.axes.col_as_slice(axis))
                .for_each(|(out, weight)| *out = kept * weight);
        }
        matmul(&mut work.shrinker, Accum::Replace, &work.weighted, work.axes.transpose(), 1.0, Par::Seq);
        Ok(())
    }

    /// Takes a `step` if asked to, and finds the products of the channels for the next.
    fn pass(&mut self, work: &mut Workspace, step: bool) {
        let (level, shrinker) = (Level::new(), step.then_some(&work.shrinker));
        let bound = |channel: usize| self.lambda * self.tau * self.penalty_weights.get(channel).unwrap_or(&1.0);
        let cells = self.rows.div_ceil(BLOCK).div_ceil(work.pieces.len()) * BLOCK * self.channels;
        let run = |(((piece, observed), fitted), lifted)| dispatch!(level, simd => pass(simd, piece, observed, [fitted, lifted], shrinker, bound));
        match &mut work.pieces[..] {
            [piece] => run((((piece, &self.observed[..]), &mut self.fitted[..]), &mut self.lifted[..])),
            pieces => pieces
                .par_iter_mut()
                .zip(self.observed.par_chunks(cells))
                .zip(self.fitted.par_chunks_mut(cells))
                .zip(self.lifted.par_chunks_mut(cells))
                .for_each(run),
        }
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, values: &[f64], at: usize) -> S::f64s {
    S::f64s::from_slice(simd, &values[at..at + S::f64s::LEN])
}

#[simd]
fn pass<S: Simd>(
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
            let block = MatRef::from_column_major_slice(lifted, BLOCK, channels);
            use faer::linalg::matmul::triangular::{
                BlockStructure::{Rectangular, TriangularLower},
                matmul,
            };
            matmul(
                &mut piece.gram,
                TriangularLower,
                Accum::Add,
                block.transpose(),
                Rectangular,
                block,
                Rectangular,
                1.0,
                Par::Seq,
            );
        } else {
            add_products(simd, lifted, &mut piece.gram);
        }
    }
    piece.residuals = residuals.map(|sums| sums.reduce_sum());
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
