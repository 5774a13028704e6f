//! The dense matrices that learning and monitoring share.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::traits::RealField;
use faer::{Accum, Mat, MatRef, Par, Side};
use rayon::prelude::*;

use crate::{Error, Result};

/// Rows in a piece of a product. It is fixed, so that sums do not depend on the threads.
const PIECE_ROWS: usize = 2048;
/// From this many columns, it pays to compute half of their products and copy the rest.
const MIRRORED_FROM: usize = 128;

/// Fills a matrix a column to a thread.
pub fn matrix<T: RealField>(rows: usize, columns: usize, fill: impl Fn(usize, &mut [T]) + Sync) -> Mat<T> {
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
    product_in_pieces(left, right, PIECE_ROWS)
}

pub fn product_in_pieces<T: RealField>(left: MatRef<T>, right: MatRef<T>, piece_rows: usize) -> Mat<T> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    let (mut pieces, mut rest) = (Vec::new(), result.as_mut());
    while rest.nrows() > 0 {
        let rows = rest.nrows().min(piece_rows);
        let (piece, after) = rest.split_at_row_mut(rows);
        pieces.push(piece);
        rest = after;
    }
    pieces.into_par_iter().enumerate().for_each(|(index, piece)| {
        let rows = left.subrows(index * piece_rows, piece.nrows());
        matmul(piece, Accum::Replace, rows, right, T::one_impl(), Par::Seq);
    });
    result
}

/// The products of every two columns, on all threads.
pub fn gram(columns: MatRef<f64>) -> Mat<f64> {
    if columns.nrows() <= 4 * PIECE_ROWS.max(columns.ncols()) {
        return if columns.ncols() < MIRRORED_FROM { columns.transpose() * columns } else { mirrored_gram(columns) };
    }
    let (upper, lower) = columns.split_at_row(columns.nrows() / 2);
    let (upper, lower) = rayon::join(|| gram(upper), || gram(lower));
    upper + lower
}

fn mirrored_gram(columns: MatRef<f64>) -> Mat<f64> {
    let mut products = Mat::zeros(columns.ncols(), columns.ncols());
    add_lower_gram(&mut products, columns);
    for column in 1..columns.ncols() {
        (0..column).for_each(|row| products[(row, column)] = products[(column, row)]);
    }
    products
}

/// Adds the products of every two columns to the lower half of `sums`.
pub fn add_lower_gram(sums: &mut Mat<f64>, columns: MatRef<f64>) {
    use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
    let (left, multiply) = (columns.transpose(), faer::linalg::matmul::triangular::matmul);
    multiply(sums, TriangularLower, Accum::Add, left, Rectangular, columns, Rectangular, 1.0, Par::Seq);
}

pub fn centred(x: &Mat<f64>, centres: &[f64]) -> Mat<f64> {
    matrix(x.nrows(), x.ncols(), |column, out| {
        out.iter_mut().zip(x.col_as_slice(column)).for_each(|(out, value)| *out = value - centres[column]);
    })
}

/// The power of four that brings the largest entry near 1, which changes no digit. From 128 columns, faer's decompositions
/// divide and conquer, with a tolerance that holds only at that scale.
pub fn unit_factor(x: &Mat<f64>) -> f64 {
    let largest = x.norm_max();
    if largest.is_normal() { 0.25_f64.powi(largest.log2() as i32 / 2) } else { 1.0 }
}

/// The eigenvalues of a symmetric matrix, falling, and its eigenvectors.
pub fn eigenvectors(x: &Mat<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let factor = unit_factor(x);
    let eigen = (x * factor).self_adjoint_eigen(Side::Lower);
    let eigen = eigen.map_err(|_| Error::Failed("the eigenvalue decomposition did not converge".into()))?;
    Ok((
        eigen.S().column_vector().iter().rev().map(|value| value / factor).collect(),
        eigen.U().reverse_cols().to_owned(),
    ))
}

fn no_svd(_: impl Sized) -> Error {
    Error::Failed("the singular value decomposition did not converge".into())
}

/// Falling.
pub fn singular_values(x: &Mat<f64>) -> Result<Vec<f64>> {
    let factor = unit_factor(x);
    Ok((x * factor).singular_values().map_err(no_svd)?.into_iter().map(|value| value / factor).collect())
}

/// The singular values, falling, and the right singular vectors.
pub fn singular_axes(x: &Mat<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let (size, factor) = (x.nrows().min(x.ncols()), unit_factor(x));
    let (mut values, mut axes) = (Diag::zeros(size), Mat::zeros(x.ncols(), size));
    let scratch = svd_scratch::<f64>(
        x.nrows(),
        x.ncols(),
        ComputeSvdVectors::No,
        ComputeSvdVectors::Thin,
        Par::Seq,
        Default::default(),
    );
    svd(
        (x * factor).as_ref(),
        values.as_mut(),
        None,
        Some(axes.as_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(no_svd)?;
    Ok((values.column_vector().iter().map(|value| value / factor).collect(), axes))
}

/// The `rows` of some columns, a row after another. `convert` takes a column's place and a value.
pub fn by_rows<T: Copy + Default + Send>(
    columns: &[impl AsRef<[f64]> + Sync],
    rows: std::ops::Range<usize>,
    convert: impl Fn(usize, f64) -> T + Sync,
) -> Vec<T> {
    const BLOCK_ROWS: usize = 256;
    let (width, mut values) = (columns.len(), vec![T::default(); rows.len() * columns.len()]);
    values.par_chunks_mut(BLOCK_ROWS * width).enumerate().for_each(|(block, lines)| {
        for (place, column) in columns.iter().enumerate() {
            let own = &column.as_ref()[rows.start + block * BLOCK_ROWS..];
            lines.chunks_exact_mut(width).zip(own).for_each(|(line, &value)| line[place] = convert(place, value));
        }
    });
    values
}

fn columns_of(x: &Mat<f64>) -> Vec<&[f64]> {
    (0..x.ncols()).map(|column| x.col_as_slice(column)).collect()
}

pub fn double_rows(x: &Mat<f64>) -> Vec<f64> {
    by_rows(&columns_of(x), 0..x.nrows(), |_, value| value)
}

pub fn single_rows(x: &Mat<f64>) -> Vec<f32> {
    by_rows(&columns_of(x), 0..x.nrows(), |_, value| value as f32)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// By their definition, XᵀX v = σ² v.
    #[test]
    fn decompositions_hold_in_any_unit() {
        let mut random = crate::compute::stats::random(5);
        for unit in [1e-40, 1e-9, 1.0, 1e9, 1e40] {
            let x = Mat::from_fn(200, 150, |_, _| unit * random.random_range(-1.0..1.0));
            let (products, (values, axes)) = (gram(x.as_ref()), singular_axes(&x).unwrap());
            let squares = |values: Vec<f64>| Vec::from_iter(values.iter().map(|value| value * value));
            let alone = (squares(singular_values(&x).unwrap()), axes.clone());
            for (squares, axes) in [eigenvectors(&products).unwrap(), (squares(values), axes), alone] {
                let scaled = Mat::from_fn(150, 150, |row, axis| axes[(row, axis)] * squares[axis]);
                assert!((&products * &axes - scaled).norm_max() < 1e-10 * unit * unit, "{unit}");
            }
        }
    }
}
