//! Columns reduced to at most 256 ordered bins, which is all that the search for a split needs.

use faer::Mat;
use rayon::prelude::*;

pub const BINS: usize = 256;
/// Rows that the edges are found from.
const SAMPLE_ROWS: usize = 1 << 15;

/// Each row's bin, and each bin's least and greatest value.
pub type BinnedColumn = (Vec<u8>, Vec<[f32; 2]>);

pub struct Binned {
    pub rows: usize,
    pub columns: Vec<Vec<u8>>,
    /// The least and greatest value in each bin of each column.
    pub bounds: Vec<Vec<[f32; 2]>>,
}

impl Binned {
    pub fn new(x: &Mat<f64>) -> Self {
        Self::of_columns(x.nrows(), x.ncols(), |column| bin(x.col_as_slice(column)))
    }

    pub fn of_columns(rows: usize, count: usize, column: impl Fn(usize) -> BinnedColumn + Sync + Send) -> Self {
        let (columns, bounds) = (0..count).into_par_iter().map(column).unzip();
        Self { rows, columns, bounds }
    }

    /// Halfway between two bins, so that a split leaves the widest margin.
    pub fn threshold(&self, column: usize, below: u8, above: u8) -> f32 {
        let (low, high) = (self.bounds[column][usize::from(below)][1], self.bounds[column][usize::from(above)][0]);
        Some(low.midpoint(high)).filter(|&middle| middle < high).unwrap_or(low)
    }
}

pub fn bin(values: &[f64]) -> BinnedColumn {
    let (edges, count) = edges(values);
    let mut bounds = vec![[f32::INFINITY, f32::NEG_INFINITY]; count + 1];
    let bin_of = |&value: &f64| {
        let (value, mut bin) = (value as f32, 0);
        for step in [128, 64, 32, 16, 8, 4, 2, 1] {
            bin += step * usize::from(edges[bin + step - 1] < value);
        }
        let [low, high] = &mut bounds[bin];
        (*low, *high) = (if value < *low { value } else { *low }, if value > *high { value } else { *high });
        bin as u8
    };
    (values.iter().map(bin_of).collect(), bounds)
}

/// The greatest value of each bin but the last, and how many there are. Of each stretch of equally
/// many values the widest gap is taken, so that classes that lie apart stay apart.
fn edges(values: &[f64]) -> ([f32; BINS], usize) {
    // The extremes and rare values of a long column must not be lost to the sample.
    let sample = values
        .iter()
        .step_by(values.len().div_ceil(SAMPLE_ROWS).max(1) | 1)
        .copied()
        .chain(crate::compute::stats::extent(values.iter().copied()));
    // Integers in the floats' order are quicker to sort. The flip is its own inverse.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let mut keys = Vec::from_iter(sample.map(|value| flip((value as f32).to_bits().cast_signed())));
    keys.sort_unstable();
    let sorted = Vec::from_iter(keys.into_iter().map(|key| f32::from_bits(flip(key).cast_unsigned())));
    let gaps: Vec<_> = (1..sorted.len()).filter(|&at| sorted[at - 1] < sorted[at]).collect();
    let stretch = |gap: usize| if gaps.len() < BINS { gap } else { (gap - 1) * (BINS - 1) / sorted.len() };
    let widest =
        |gaps: &[usize]| gaps[crate::compute::stats::argmax(gaps.iter().map(|&at| sorted[at] - sorted[at - 1]))];
    let (mut edges, mut count) = ([f32::INFINITY; BINS], 0);
    for gaps in gaps.chunk_by(|&a, &b| stretch(a) == stretch(b)) {
        edges[count] = sorted[widest(gaps) - 1];
        count += 1;
    }
    (edges, count)
}
