//! Small statistics and matrix products that learning and monitoring share.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

/// Rows in a piece of a product. It is fixed, so that sums do not depend on the threads.
const PIECE_ROWS: usize = 2048;

/// NaN for nothing.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Of a sample, with one degree of freedom less.
pub fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt()
}

/// Those that are not NaN.
pub fn present(values: &[f64]) -> Vec<f64> {
    values.iter().copied().filter(|value| !value.is_nan()).collect()
}

/// It reorders the values. NaN for nothing.
pub fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return f64::NAN;
    }
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { upper } else { upper.midpoint(below.iter().copied().fold(f64::NEG_INFINITY, f64::max)) }
}

/// The median, and the median absolute deviation scaled to a normal's standard deviation. NaN is passed over.
pub fn centre_and_spread(values: &[f64]) -> (f64, f64) {
    let mut values = present(values);
    let centre = median(&mut values);
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    (centre, 1.4826 * median(&mut values))
}

/// The least and the greatest, passing over NaN. For nothing, the least is the greater.
pub fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
}

/// From 0, with the mean of their ranks for equal values.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<_> = values.iter().map(|value| value + 0.0).zip(0..).collect();
    sorted.sort_unstable_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
        equal.iter().for_each(|&(_, row)| ranks[row] = below as f64 + (equal.len() - 1) as f64 / 2.0);
        below += equal.len();
    }
    ranks
}

/// The place of the greatest; the first among equals.
pub fn first_best<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> usize {
    values
        .into_iter()
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map_or(0, |best| best.0)
}

/// The places from the greatest value down; the earlier first among equals, and NaN last.
pub fn falling(values: &[f64]) -> Vec<usize> {
    let key = |at: usize| if values[at].is_nan() { f64::NEG_INFINITY } else { values[at] + 0.0 };
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| key(b).total_cmp(&key(a)));
    order
}

/// Fills a matrix a column to a thread.
pub fn matrix(rows: usize, columns: usize, fill: impl Fn(usize, &mut [f64]) + Sync) -> Mat<f64> {
    let mut matrix = Mat::zeros(rows, columns);
    let slices: Vec<_> = matrix
        .col_iter_mut()
        .filter_map(|column| column.try_as_col_major_mut())
        .map(|column| column.as_slice_mut())
        .collect();
    slices.into_par_iter().enumerate().for_each(|(index, column)| fill(index, column));
    matrix
}

/// `left` times `right`, on all threads.
pub fn product(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    let (mut pieces, mut rest) = (Vec::new(), result.as_mut());
    while rest.nrows() > 0 {
        let rows = rest.nrows().min(PIECE_ROWS);
        let (piece, after) = rest.split_at_row_mut(rows);
        pieces.push(piece);
        rest = after;
    }
    pieces.into_par_iter().enumerate().for_each(|(index, piece)| {
        let rows = left.subrows(index * PIECE_ROWS, piece.nrows());
        matmul(piece, Accum::Replace, rows, right, 1.0, Par::Seq);
    });
    result
}

/// The products of every two columns, on all threads.
pub fn gram(columns: MatRef<f64>) -> Mat<f64> {
    if columns.nrows() <= 4 * PIECE_ROWS.max(columns.ncols()) {
        return columns.transpose() * columns;
    }
    let (upper, lower) = columns.split_at_row(columns.nrows() / 2);
    let (upper, lower) = rayon::join(|| gram(upper), || gram(lower));
    upper + lower
}

/// A seed for the `index`th thing that is drawn from `seed`.
pub fn derived_seed(seed: u64, index: u64) -> u64 {
    use rand::{RngCore, SeedableRng};
    rand_xoshiro::SplitMix64::seed_from_u64(seed ^ index.wrapping_add(1).wrapping_mul(0xD1B5_4A32_D192_ED03)).next_u64()
}

pub fn random(seed: u64) -> rand_xoshiro::Xoshiro256PlusPlus {
    rand::SeedableRng::seed_from_u64(seed)
}
