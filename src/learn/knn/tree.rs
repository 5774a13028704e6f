//! A k-d tree: with few columns, it finds the same neighbours while it looks at a small share of the rows.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::{Neighbour, offer};
use crate::compute::stats::{argmax, extent};
use crate::{Result, Watch};

/// Up to this width, [`super::distance`] adds its terms in turn, so that the leaves' sums are the same to the last bit.
const WIDEST: usize = 8;
const LEAF_ROWS: usize = 64;
const LANES: usize = 8;
/// Rows from which a node's widest feature is judged.
const SAMPLED_ROWS: usize = 64;

#[derive(Clone, Copy, Default)]
struct Node {
    feature: usize,
    /// The greatest value of the lower half, and the least of the upper.
    edges: [f64; 2],
    /// The earliest row of each half. With it, a crowd of equally near rows is not searched.
    earliest: [u32; 2],
}

/// Each node halves its rows, and stands between the nodes of its halves.
pub struct KdTree {
    nodes: Vec<Node>,
    /// By leaf.
    rows: Vec<u32>,
    /// By leaf, feature and row, with room for a last vector.
    values: Vec<f64>,
}

/// One node's share of a tree.
#[derive(Clone, Copy)]
struct Branch<'a> {
    nodes: &'a [Node],
    rows: &'a [u32],
    /// From its first to the tree's last.
    values: &'a [f64],
}

impl KdTree {
    /// Whether it is quicker than comparing every pair.
    pub fn pays(rows: usize, width: usize) -> bool {
        width <= WIDEST && rows >= 128 << width
    }

    /// `table` has a row after another.
    pub fn new(table: &[f64], width: usize) -> Self {
        let count = table.len() / width;
        let nodes = vec![Node::default(); count.div_ceil(LEAF_ROWS).next_power_of_two() - 1];
        let mut tree = Self { nodes, rows: (0..count as u32).collect(), values: vec![0.0; table.len() + LANES] };
        build(table, &mut tree.nodes, &mut tree.rows, &mut tree.values[..table.len()]);
        tree
    }

    /// Fills `found` with the `k` nearest rows of each query.
    pub fn nearest(&self, queries: &[f64], found: &mut [Neighbour], k: usize, watch: &Watch) -> Result<()> {
        let (width, level) = ((self.values.len() - LANES) / self.rows.len(), Level::new());
        let open = queries.par_chunks(width).zip(found.par_chunks_mut(k));
        let mut open: Vec<_> = open.map(|(query, found)| (self.home(query), query, found)).collect();
        // Queries from one leaf look at the same rows, which then stay in the cache.
        open.par_sort_unstable_by_key(|query| query.0);
        open.into_par_iter().try_for_each(|(_, query, found)| {
            found.fill((f64::INFINITY, 0));
            let root = Branch { nodes: &self.nodes, rows: &self.rows, values: &self.values };
            dispatch!(level, simd => search(simd, root, query, &mut [0.0; WIDEST], found));
            watch.check()
        })
    }

    /// The number of the leaf in which a query would lie.
    fn home(&self, query: &[f64]) -> usize {
        let (mut first, mut leaves) = (0, self.nodes.len() + 1);
        while leaves > 1 {
            leaves /= 2;
            let node = &self.nodes[first + leaves - 1];
            first += leaves * usize::from(query[node.feature] > node.edges[0]);
        }
        first
    }
}

fn build(table: &[f64], nodes: &mut [Node], rows: &mut [u32], values: &mut [f64]) {
    let (width, half) = (values.len() / rows.len(), rows.len() / 2);
    let value = |row: u32, feature: usize| table[row as usize * width + feature];
    let (lower_nodes, [node, upper_nodes @ ..]) = nodes.split_at_mut(nodes.len() / 2) else {
        for (feature, column) in values.chunks_exact_mut(rows.len()).enumerate() {
            column.iter_mut().zip(&*rows).for_each(|(cell, &row)| *cell = value(row, feature));
        }
        return;
    };
    let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLED_ROWS));
    let extents = (0..width).map(|feature| extent(sample.clone().map(|&row| value(row, feature))));
    let feature = argmax(extents.map(|[low, high]| high - low));
    rows.select_nth_unstable_by(half, |&a, &b| value(a, feature).total_cmp(&value(b, feature)).then(a.cmp(&b)));
    let ((lower, upper), (lower_values, upper_values)) = (rows.split_at_mut(half), values.split_at_mut(half * width));
    let edges = [extent(lower.iter().map(|&row| value(row, feature)))[1], value(upper[0], feature)];
    let earliest = [&lower, &upper].map(|rows| rows.iter().copied().fold(u32::MAX, u32::min));
    *node = Node { feature, edges, earliest };
    rayon::join(|| build(table, lower_nodes, lower, lower_values), || build(table, upper_nodes, upper, upper_values));
}

/// `gaps` has the squared distance from the query to the branch's box along each feature.
#[simd]
fn search<S: Simd>(simd: S, branch: Branch, query: &[f64], gaps: &mut [f64; WIDEST], found: &mut [Neighbour]) {
    let (lower_nodes, [node, upper_nodes @ ..]) = branch.nodes.split_at(branch.nodes.len() / 2) else {
        return scan(simd, branch, query, found);
    };
    let (half, own) = (branch.rows.len() / 2, query[node.feature]);
    let (lower_rows, upper_rows) = branch.rows.split_at(half);
    let halves = [
        (Branch { nodes: lower_nodes, rows: lower_rows, values: branch.values }, own - node.edges[0]),
        (
            Branch { nodes: upper_nodes, rows: upper_rows, values: &branch.values[half * query.len()..] },
            node.edges[1] - own,
        ),
    ];
    let (nearer, gap) = (usize::from(halves[0].1 > halves[1].1), gaps[node.feature]);
    for side in [nearer, 1 - nearer] {
        gaps[node.feature] = gap.max(halves[side].1.max(0.0).powi(2));
        if (gaps.iter().sum(), node.earliest[side]) < found[found.len() - 1] {
            search(simd, halves[side].0, query, gaps, found);
        }
    }
    gaps[node.feature] = gap;
}

#[inline(always)]
fn scan<S: Simd>(simd: S, leaf: Branch, query: &[f64], found: &mut [Neighbour]) {
    let (count, farthest) = (leaf.rows.len(), found[found.len() - 1].0);
    let (mut distances, mut near) = ([0.0; LEAF_ROWS], 0);
    for first in (0..count).step_by(LANES) {
        let mut sums = f64x8::splat(simd, 0.0);
        for (feature, &own) in query.iter().enumerate() {
            let apart = f64x8::from_slice(simd, &leaf.values[feature * count + first..][..LANES]) - own;
            sums += apart * apart;
        }
        sums.store_slice(&mut distances[first..first + LANES]);
        near |= sums.simd_le(farthest).to_bitmask() << first;
    }
    near &= u64::MAX >> (LEAF_ROWS - count);
    while near != 0 {
        let at = near.trailing_zeros() as usize;
        offer(found, (distances[at], leaf.rows[at]));
        near &= near - 1;
    }
}
