//! Kernel values for blocks of rows, from one matrix product.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Linear,
    Rbf,
    Sigmoid,
}

crate::options::words!(Shape { Linear: "linear", Rbf: "rbf", Sigmoid: "sigmoid" });

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub shape: Shape,
    pub gamma: f64,
}

/// Rows with their squared lengths.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub x: MatRef<'a, f64>,
    pub norms: &'a [f64],
}

impl Points<'_> {
    pub fn rows(self, range: std::ops::Range<usize>) -> Self {
        Self { x: self.x.subrows(range.start, range.len()), norms: &self.norms[range] }
    }
}

pub fn norms(x: &Mat<f64>) -> Vec<f64> {
    let mut norms = vec![0.0; x.nrows()];
    (0..x.ncols()).for_each(|column| {
        norms.iter_mut().zip(x.col_as_slice(column)).for_each(|(norm, value)| *norm += value * value)
    });
    norms
}

impl Kernel {
    /// A column for each of `columns`, with its value for each of `rows`.
    pub fn block(self, rows: Points, columns: Points) -> Mat<f64> {
        let mut block = Mat::zeros(rows.norms.len(), columns.norms.len());
        matmul(&mut block, Accum::Replace, rows.x, columns.x.transpose(), 1.0, Par::Seq);
        columns
            .norms
            .iter()
            .enumerate()
            .for_each(|(column, &norm)| self.of_products(block.col_as_slice_mut(column), rows.norms, norm));
        block
    }

    /// Turns the products of some rows with one into its values. The others are their squared lengths.
    pub fn of_products(self, products: &mut [f64], norms: &[f64], norm: f64) {
        if self.shape != Shape::Linear {
            dispatch!(Level::new(), simd => finish(simd, self, products, norms, norm));
        }
    }
}

#[simd]
fn finish<S: Simd>(_simd: S, kernel: Kernel, products: &mut [f64], norms: &[f64], norm: f64) {
    if kernel.shape == Shape::Rbf {
        for (value, other) in products.iter_mut().zip(norms) {
            *value = exp(kernel.gamma * (2.0 * *value - norm - other));
        }
    } else {
        for value in products {
            *value = 1.0 - 2.0 / (exp(2.0 * kernel.gamma * *value) + 1.0);
        }
    }
}

/// To 1e-11, with no branch or call, so that loops over it become SIMD. Beyond ±80 it is flat.
#[inline(always)]
fn exp(x: f64) -> f64 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * std::f64::consts::LN_2;
    let mut series = 1.0 / 362_880.0;
    for factorial in [40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * rest + 1.0 / factorial;
    }
    f64::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 52))
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_matches_the_standard_library() {
        for x in (-7900..7900).map(|step| f64::from(step) / 100.0) {
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 2e-11, "{x}");
        }
    }
}
