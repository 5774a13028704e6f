//! Singular value thresholding to first order, so that most steps on a large square table need no decomposition.
//!
//! Near Z = U Σ Vᵀ, a change D in Z changes L by U (a ∘ sym(UᵀDV) + b ∘ skew(UᵀDV)) Vᵀ, plus the part of D outside U times
//! each axis's kept share. The entries of a are the divided differences of the thresholded values, and those of b their
//! divided sums. Only the change is taken in f32, so its rounding shrinks with it.

use faer::Mat;

use super::{BLOCK, Window, Workspace};
use crate::compute::matrix::{matrix, product_in_pieces};

/// Rows of a product that are worth a thread.
const PIECE_ROWS: usize = 2 * BLOCK;
/// A left singular vector is Z v / σ, which is only rounding error where σ is under this share of the threshold.
const NEGLIGIBLE: f64 = 1e-3;

pub struct Linearised {
    /// Z.
    lifted: Mat<f64>,
    /// The exact L at Z.
    pub low_rank: Mat<f64>,
    left: Mat<f32>,
    right: Mat<f32>,
    values: Vec<f32>,
}

fn product<T: faer::traits::RealField>(left: faer::MatRef<T>, right: faer::MatRef<T>) -> Mat<T> {
    product_in_pieces(left, right, PIECE_ROWS)
}

/// A channel of the window's Z, with the rows that fill its last block.
fn column(window: &Window, channel: usize) -> impl Iterator<Item = &[f64; BLOCK]> {
    window.lifted.as_chunks().0.iter().skip(channel).step_by(window.channels)
}

fn mapped<T: faer::traits::RealField>(x: &Mat<f64>, convert: impl Fn(usize, f64) -> T + Sync) -> Mat<T> {
    matrix(x.nrows(), x.ncols(), |axis, out| {
        out.iter_mut().zip(x.col_as_slice(axis)).for_each(|(out, &value)| *out = convert(axis, value));
    })
}

impl Linearised {
    /// At the window's Z, whose decomposition is in `work`.
    pub fn new(window: &Window, work: &Workspace) -> Self {
        let lifted = matrix(window.lifted.len() / window.channels, window.channels, |channel, out| {
            out.as_chunks_mut().0.iter_mut().zip(column(window, channel)).for_each(|(out, block)| *out = *block);
        });
        let (scores, values) = (product(lifted.as_ref(), work.axes.as_ref()), work.values.column_vector());
        let shares = Vec::from_iter(values.iter().map(|&value| window.kept_share(value)));
        let low_rank = product(mapped(&scores, |axis, score| score * shares[axis]).as_ref(), work.axes.transpose());
        // In units of the threshold, so that the table's own unit cannot overflow an f32.
        let values = Vec::from_iter(values.iter().map(|value| (value / window.tau).max(NEGLIGIBLE)));
        let left = mapped(&scores, |axis, score| (score / (values[axis] * window.tau)) as f32);
        let right = mapped(&work.axes, |_, weight| weight as f32);
        Self { lifted, low_rank, left, right, values: values.iter().map(|&value| value as f32).collect() }
    }

    /// L at the window's Z, unless that has moved further than `reach`.
    pub fn estimate(&self, window: &Window, reach: f64) -> Option<Mat<f64>> {
        let (rows, channels, per_step) = (self.lifted.nrows(), window.channels, window.tau.recip());
        let change = matrix(rows, channels, |channel, out| {
            let pairs = column(window, channel).zip(self.lifted.col_as_slice(channel).as_chunks::<BLOCK>().0);
            for (out, (now, then)) in out.as_chunks_mut::<BLOCK>().0.iter_mut().zip(pairs) {
                *out = std::array::from_fn(|row| ((now[row] - then[row]) * per_step) as f32);
            }
        });
        if f64::from(change.norm_l2()) * window.tau > reach {
            return None;
        }
        let turned = product(change.as_ref(), self.right.as_ref());
        let core = product(self.left.transpose(), turned.as_ref());
        let (mirrored, kept) = (core.transpose().to_owned(), |value: f32| (value - 1.0).max(0.0));
        let weighted = matrix(channels, channels, |axis, out| {
            let (own, pairs) = (self.values[axis], core.col_as_slice(axis).iter().zip(mirrored.col_as_slice(axis)));
            for ((out, &other), (entry, mirror)) in out.iter_mut().zip(&self.values).zip(pairs) {
                let (low, high) = (own.min(other), own.max(other));
                let difference = if low >= 1.0 { 1.0 } else { kept(high) / (high - low).max(f32::MIN_POSITIVE) };
                let sum = (kept(own) + kept(other)) / (own + other);
                *out = 0.5 * (difference * (entry + mirror) + sum * (entry - mirror)) - entry * (kept(own) / own);
            }
        });
        let mut scores = product(self.left.as_ref(), weighted.as_ref());
        for (axis, &value) in self.values.iter().enumerate() {
            let pairs = scores.col_as_slice_mut(axis).iter_mut().zip(turned.col_as_slice(axis));
            pairs.for_each(|(score, turned)| *score += turned * (kept(value) / value));
        }
        let change = product(scores.as_ref(), self.right.transpose());
        Some(matrix(rows, channels, |channel, out| {
            let pairs = self.low_rank.col_as_slice(channel).iter().zip(change.col_as_slice(channel));
            out.iter_mut().zip(pairs).for_each(|(out, (exact, &change))| *out = exact + f64::from(change) * window.tau);
        }))
    }
}
