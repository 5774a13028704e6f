//! Boosted regression trees, with the squared loss.

use faer::Mat;
use rand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Compute;
use super::forest::shares;
use super::tree::{self, BLOCK_ROWS, Binned, Residuals, RowBins, Tree};
use crate::Result;
use crate::compute::matrix::single_rows;
use crate::compute::stats::{derived_seed, mean, random};

/// With more, too few bits of a histogram's cell are left for the residuals.
pub const MOST_ROWS: usize = (1 << 24) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoostSetting {
    pub trees: usize,
    /// The share of each tree's prediction that is added.
    pub rate: f64,
    pub depth: usize,
    /// The fewest rows in a leaf.
    pub leaf: usize,
    /// The share of the rows that each tree is grown on.
    pub subsample: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Booster {
    start: f64,
    trees: Vec<Tree<f64>>,
    /// Each feature's share of the fall in squared error.
    pub influences: Vec<f64>,
}

impl Booster {
    pub fn fit(setting: BoostSetting, x: &Mat<f64>, targets: &[f64], compute: &Compute) -> Result<Self> {
        let (data, start) = (Binned::new(x), mean(targets.iter().copied()));
        let row_bins = RowBins::new(&data);
        let mut criterion = Residuals::new(&data, &row_bins, setting.leaf);
        let mut residuals: Vec<_> = targets.iter().map(|target| target - start).collect();
        let (mut trees, mut gains, mut drawn) = (Vec::new(), vec![0.0; x.ncols()], Vec::new());
        let mut largest = residuals.iter().fold(0.0, |largest, residual| residual.abs().max(largest));
        for number in 0..setting.trees {
            compute.watch.check()?;
            draw(data.rows, setting.subsample, derived_seed(compute.seed, number as u64), &mut drawn);
            let root = criterion.root(&residuals, largest, &drawn);
            let mut tree = tree::grow(&data, &mut criterion, (&mut drawn, root), setting.depth, 0, &mut gains);
            tree.values.iter_mut().for_each(|value| *value *= setting.rate);
            largest = subtract(&tree, &data, &mut residuals);
            trees.push(tree);
        }
        Ok(Self { start, trees, influences: shares(gains) })
    }

    /// For each of the rising `counts`, the predictions of that many trees.
    pub fn predict_by_stage(&self, x: &Mat<f64>, counts: &[usize]) -> Vec<Vec<f64>> {
        let (rows, mut sums, mut used) = (single_rows(x), vec![self.start; x.nrows()], 0);
        let stage = |&count: &usize| {
            sums.par_chunks_mut(BLOCK_ROWS).zip(rows.par_chunks(BLOCK_ROWS * x.ncols())).for_each(|(sums, rows)| {
                for tree in &self.trees[used..count] {
                    let at = &mut [0; BLOCK_ROWS][..sums.len()];
                    tree.descend(rows, at, usize::MAX);
                    sums.iter_mut().zip(at).for_each(|(sum, leaf)| *sum += tree.values[*leaf as usize]);
                }
            });
            used = count;
            sums.clone()
        };
        counts.iter().map(stage).collect()
    }

    pub fn predict(&self, x: &Mat<f64>) -> Vec<f64> {
        self.predict_by_stage(x, &[self.trees.len()]).swap_remove(0)
    }
}

/// Each row with the chance `share`, in rising order; at least one.
fn draw(rows: usize, share: f64, seed: u64, drawn: &mut Vec<u32>) {
    let (mut random, limit, mut count, mut bits) = (random(seed), (share * 65_536.0) as u64, 0, 0);
    drawn.resize(rows, 0);
    for row in 0..rows {
        bits = if row % 4 == 0 { random.next_u64() } else { bits >> 16 };
        drawn[count] = row as u32;
        count += usize::from(bits & 0xFFFF < limit);
    }
    drawn.truncate(count.max(1));
}

/// Takes a tree's predictions from the training rows' residuals, and returns the largest that is left.
///
/// Each split is applied to a whole block of bins at once, which for small trees is quicker than walking each row.
fn subtract(tree: &Tree<f64>, data: &Binned, residuals: &mut [f64]) -> f64 {
    const ROWS: usize = 2048;
    let last_left_bin = |node: &tree::Node| {
        data.bounds[node.feature as usize].partition_point(|bin| bin[0].midpoint(bin[1]) <= node.threshold) as u8 - 1
    };
    let splits: Vec<_> = tree
        .nodes
        .iter()
        .zip(0_u16..)
        .filter(|(node, _)| node.left > 0)
        .map(|(node, index)| (index, node, last_left_bin(node)))
        .collect();
    let block = |(block, residuals): (usize, &mut [f64])| {
        let at = &mut [0_u16; ROWS][..residuals.len()];
        fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => {
            for &(index, node, last) in &splits {
                for (at, &bin) in at.iter_mut().zip(&data.columns[node.feature as usize][block * ROWS..]) {
                    *at = if *at == index { node.left as u16 + u16::from(bin > last) } else { *at };
                }
            }
        });
        let mut largest = 0;
        for (residual, &mut leaf) in residuals.iter_mut().zip(at) {
            *residual -= tree.values[usize::from(leaf)];
            largest = largest.max(residual.abs().to_bits());
        }
        largest
    };
    f64::from_bits(residuals.par_chunks_mut(ROWS).enumerate().with_min_len(8).map(block).max().unwrap_or(0))
}
