//! Rows and trials as the shaders take them. The CPU's kernels take the same.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

/// Rows in a tile.
pub const TILE: usize = 256;
/// The rows that fill the last tile are this far out in every direction.
const FAR: f32 = 1e15;

/// A row that may be among the nearest.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    pub distance: f32,
    pub row: u32,
}

impl Candidate {
    pub const NONE: Self = Self { distance: 3e38, row: u32::MAX };
}

/// Rows less their centre, by tile, feature and row.
pub struct Tiles {
    pub width: usize,
    pub values: Vec<f32>,
    /// The squared length of each row.
    pub norms: Vec<f32>,
    /// The largest size of each feature.
    pub reach: Vec<f32>,
}

impl Tiles {
    pub fn new(rows: &[f64], centres: &[f64]) -> Self {
        let (width, padded) = (centres.len(), (rows.len() / centres.len()).next_multiple_of(TILE));
        let (mut values, mut norms) = (vec![FAR; padded * width], vec![FAR * FAR * width as f32; padded]);
        let tiles =
            values.par_chunks_mut(TILE * width).zip(norms.par_chunks_mut(TILE)).zip(rows.par_chunks(TILE * width));
        let fill = |mut reach: Vec<f32>, ((values, norms), rows): ((&mut [f32], &mut [f32]), &[f64])| {
            for (at, (row, norm)) in rows.chunks_exact(width).zip(norms).enumerate() {
                let mut sum = 0.0;
                for (((column, value), centre), reach) in
                    values.as_chunks_mut::<TILE>().0.iter_mut().zip(row).zip(centres).zip(&mut reach)
                {
                    column[at] = (value - centre) as f32;
                    (sum, *reach) = (sum + (value - centre).powi(2), column[at].abs().max(*reach));
                }
                *norm = sum as f32;
            }
            reach
        };
        let wider = |a: Vec<f32>, b: Vec<f32>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
        let reach = tiles.fold(|| vec![0.0; width], fill).reduce(|| vec![0.0; width], wider);
        Self { width, values, norms, reach }
    }

    pub fn value(&self, row: usize, feature: usize) -> f32 {
        self.values[(row / TILE * self.width + feature) * TILE + row % TILE]
    }
}

/// A trial is a row with one feature's value taken from a donor. Each row has one for each feature and repeat.
pub struct Trials {
    /// A row after another.
    pub rows: Vec<f32>,
    pub width: usize,
    pub repeats: usize,
    /// By row and repeat.
    pub(super) donors: Vec<u32>,
    pub(super) uploaded: OnceLock<[wgpu::Buffer; 2]>,
}

impl Trials {
    pub fn new(rows: Vec<f32>, width: usize, donors: Vec<u32>) -> Self {
        Self { repeats: donors.len() / (rows.len() / width), rows, width, donors, uploaded: OnceLock::new() }
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.rows[row * self.width..][..self.width]
    }

    pub fn donor(&self, row: usize, repeat: usize) -> usize {
        self.donors[row * self.repeats + repeat] as usize
    }

    /// The value that each of a row's trials takes.
    pub fn donated(&self, row: usize) -> Vec<f32> {
        (0..self.width)
            .flat_map(|feature| (0..self.repeats).map(move |repeat| self.row(self.donor(row, repeat))[feature]))
            .collect()
    }
}
