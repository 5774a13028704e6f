//! Noisy low-rank matrix completion: the least nuclear norm of L plus lambda times the sum of |S|, with L + S = X where
//! X is observed.
//!
//! It is solved by over-relaxed ADMM. The order of the rows plays no part, so a moving window is a ring.

mod linearised;
mod step;

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::compute::matrix::{singular_axes, unit_factor};
use crate::compute::stats::mean;
use crate::{Error, Result, Watch};
use linearised::Linearised;

/// Rows that are stored together, a channel after another, and go through a whole step while in the cache.
const BLOCK: usize = 128;
/// Squaring loses the small singular values beyond this ratio, and a true SVD takes over.
const WORST_CONDITION: f64 = 1e5;
/// Multiplications in a step that are worth a thread. The pieces do not depend on the threads, so neither do the sums.
const PIECE_WORK: usize = 1 << 19;
const MOST_PIECES: usize = 32;
/// Iterations from one adapting of the step to the next.
const SETTLING: usize = 3;
/// With more channels, and up to `TALLEST` times as many rows, most of a step's time is its eigendecomposition.
pub const MANY_CHANNELS: usize = 256;
const TALLEST: usize = 4;
/// A linearisation is made anew once the solver has moved this many of its latest steps away from it.
const MOST_STEPS_AWAY: f64 = 10.0;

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
        let is_square = self.channels > MANY_CHANNELS && self.rows <= TALLEST * self.channels;
        let (mut linearised, mut reach, mut has_gram) = (None::<Linearised>, 0.0, false);
        let mut better_step = None;
        for done in 0..effort.most_iterations {
            watch.check()?;
            // Only exact steps are sure to converge, so they take over in the end.
            let may_estimate = is_square && done < effort.adapting_iterations;
            let estimate = linearised.as_ref().filter(|_| may_estimate).and_then(|own| own.estimate(self, reach));
            let is_exact = estimate.is_none();
            if is_exact {
                linearised = None;
                let has_settled = if may_estimate { done >= SETTLING } else { done.is_multiple_of(SETTLING) };
                if let Some(factor) = better_step.filter(|_| has_settled && done <= effort.adapting_iterations) {
                    self.scale_step(factor);
                    has_gram = false;
                }
                if !has_gram {
                    self.pass(work, false);
                }
                self.decompose(work)?;
            }
            let [primal, change] = match estimate {
                Some(low_rank) => self.step_to(&low_rank),
                None if may_estimate => self.step_to(&linearised.insert(Linearised::new(self, work)).low_rank),
                None => self.step(work),
            }
            .map(f64::sqrt);
            let dual = change * (first_tau / self.tau);
            (reach, has_gram) = (MOST_STEPS_AWAY * primal.hypot(change), !may_estimate);
            better_step = (!(primal..=4.0 * primal).contains(&dual)).then_some(if dual < primal { 0.5 } else { 2.0 });
            if primal.max(dual) < error {
                if is_exact {
                    return Ok(Convergence { iterations: done + 1, converged: true, error });
                }
                (linearised, better_step) = (None, None);
            }
            // The start says nothing of the solution.
            linearised.take_if(|_| done == 0);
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

    /// Finds the singular values and right singular vectors of `lifted`.
    fn decompose(&self, work: &mut Workspace) -> Result<()> {
        work.gram.fill(0.0);
        work.pieces.iter().for_each(|piece| work.gram += &piece.gram);
        let factor = unit_factor(&work.gram);
        work.gram *= factor;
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
        work.values.column_vector_mut().iter_mut().for_each(|value| *value = (value.max(0.0) / factor).sqrt());
        if work.values[self.channels - 1] > WORST_CONDITION * work.values[0].max(self.tau) {
            let rows = self.rows.next_multiple_of(BLOCK);
            let whole = Mat::from_fn(rows.max(self.channels), self.channels, |row, channel| {
                if row < rows { self.lifted[self.cell(row, channel)] } else { 0.0 }
            });
            let values;
            (values, work.axes) = singular_axes(&whole)?;
            work.values.column_vector_mut().iter_mut().zip(values).for_each(|(own, value)| *own = value);
        }
        Ok(())
    }

    /// The share that is left of a singular value when it loses `tau`.
    fn kept_share(&self, value: f64) -> f64 {
        (1.0 - self.tau / value).max(0.0)
    }

    /// How far the dual variable may go in a channel.
    fn bounds(&self) -> impl Fn(usize) -> f64 + Sync + use<> {
        let (bound, weights) = (self.lambda * self.tau, self.penalty_weights.clone());
        move |channel| bound * weights.get(channel).unwrap_or(&1.0)
    }

    /// An exact step. Returns the squared residuals.
    fn step(&mut self, work: &mut Workspace) -> [f64; 2] {
        for axis in 0..self.channels {
            let kept = self.kept_share(work.values[axis]);
            work.weighted
                .col_as_slice_mut(axis)
                .iter_mut()
                .zip(work.axes.col_as_slice(axis))
                .for_each(|(out, weight)| *out = kept * weight);
        }
        matmul(&mut work.shrinker, Accum::Replace, &work.weighted, work.axes.transpose(), 1.0, Par::Seq);
        self.pass(work, true);
        [0, 1].map(|kind| work.pieces.iter().map(|piece| piece.residuals[kind]).sum())
    }

    /// A step with a given L, which has whole blocks of rows. Returns the squared residuals.
    fn step_to(&mut self, low_rank: &Mat<f64>) -> [f64; 2] {
        let bound = self.bounds();
        let state = [&mut self.fitted[..], &mut self.lifted];
        dispatch!(Level::new(), simd => step::constrain_all(simd, &self.observed, low_rank, state, bound))
    }

    /// Takes a `step` if asked to, and finds the products of the channels for the next.
    fn pass(&mut self, work: &mut Workspace, step: bool) {
        let (level, shrinker) = (Level::new(), step.then_some(&work.shrinker));
        let bound = self.bounds();
        let cells = self.rows.div_ceil(BLOCK).div_ceil(work.pieces.len()) * BLOCK * self.channels;
        let run = |(((piece, observed), fitted), lifted)| dispatch!(level, simd => step::pass(simd, piece, observed, [fitted, lifted], shrinker, &bound));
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

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// In any unit. Exact steps alone are the reference; `tests/cli/completion.rs` compares those with a convex solver.
    #[test]
    fn linearised_steps_reach_the_optimum_of_exact_ones() {
        let mut random = crate::compute::stats::random(3);
        for (shape, unit) in [([MANY_CHANNELS + 4; 2], 1.0), ([400, MANY_CHANNELS + 1], 1e60)] {
            let cells = Mat::from_fn(shape[0], shape[1], |row, channel| match random.random_range(0..50) {
                0..5 => f64::NAN,
                turn => {
                    (row as f64).sin() * (channel as f64).cos() + random.random::<f64>() + f64::from(turn / 49 * 20)
                }
            });
            let [exact, linearised] = [0, 300].map(|adapting_iterations| {
                let mut window = Window::new(shape, |row, at| [cells[(row, at)] * unit, 0.0], &[0.1 * unit], None);
                let effort = Effort { tolerance: 1e-4, most_iterations: 299, adapting_iterations };
                assert!(window.solve(&mut window.workspace(), effort, &Watch::default()).unwrap().converged);
                window.low_rank_matrix()
            });
            let apart = (exact - linearised).norm_max() / unit;
            assert!(apart < 2e-4, "{apart}");
        }
    }
}
