//! A k-d tree: with few columns, it finds the same neighbours while it looks at a small share of the rows.

use super::{Neighbour, distance, offer};
use crate::stats::{extent, first_best};

/// Up to this width, [`distance`] adds its terms in turn, so that the leaves' sums are the same to the last bit.
const WIDEST: usize = 8;
const LEAF_ROWS: usize = 64;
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
    /// By leaf, feature and row.
    values: Vec<f64>,
}

/// One node's share of a tree.
#[derive(Clone, Copy)]
struct Branch<'a> {
    nodes: &'a [Node],
    rows: &'a [u32],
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
        let mut tree = Self { nodes, rows: (0..count as u32).collect(), values: vec![0.0; table.len()] };
        build(table, &mut tree.nodes, &mut tree.rows, &mut tree.values);
        tree
    }

    pub fn nearest(&self, query: &[f64], found: &mut [Neighbour]) {
        let closest = &mut [0.0; WIDEST][..query.len()];
        closest.copy_from_slice(query);
        found.fill((f64::INFINITY, 0));
        Branch { nodes: &self.nodes, rows: &self.rows, values: &self.values }.search(query, closest, found);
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
    let feature = first_best(extents.map(|[low, high]| high - low));
    rows.select_nth_unstable_by(half, |&a, &b| value(a, feature).total_cmp(&value(b, feature)).then(a.cmp(&b)));
    let ((lower, upper), (lower_values, upper_values)) = (rows.split_at_mut(half), values.split_at_mut(half * width));
    let edges = [extent(lower.iter().map(|&row| value(row, feature)))[1], value(upper[0], feature)];
    let earliest = [&lower, &upper].map(|rows| rows.iter().copied().fold(u32::MAX, u32::min));
    *node = Node { feature, edges, earliest };
    rayon::join(|| build(table, lower_nodes, lower, lower_values), || build(table, upper_nodes, upper, upper_values));
}

impl Branch<'_> {
    /// `closest` is the point of the branch's box that is nearest to the query.
    fn search(self, query: &[f64], closest: &mut [f64], found: &mut [Neighbour]) {
        let (lower_nodes, [node, upper_nodes @ ..]) = self.nodes.split_at(self.nodes.len() / 2) else {
            return self.scan(query, found);
        };
        let (half, own) = (self.rows.len() / 2, closest[node.feature]);
        let (rows, values) = (self.rows.split_at(half), self.values.split_at(half * query.len()));
        let halves = [
            (Branch { nodes: lower_nodes, rows: rows.0, values: values.0 }, own.min(node.edges[0])),
            (Branch { nodes: upper_nodes, rows: rows.1, values: values.1 }, own.max(node.edges[1])),
        ];
        let nearer = usize::from(own - halves[0].1 > halves[1].1 - own);
        for side in [nearer, 1 - nearer] {
            closest[node.feature] = halves[side].1;
            if (distance(query, closest), node.earliest[side]) < found[found.len() - 1] {
                halves[side].0.search(query, closest, found);
            }
        }
        closest[node.feature] = own;
    }

    fn scan(self, query: &[f64], found: &mut [Neighbour]) {
        let distances = &mut [0.0; LEAF_ROWS][..self.rows.len()];
        for (column, own) in self.values.chunks_exact(self.rows.len()).zip(query) {
            distances.iter_mut().zip(column).for_each(|(sum, value)| *sum += (own - value).powi(2));
        }
        let farthest = found[found.len() - 1].0;
        let mut near = distances.iter().rev().fold(0_u64, |bits, &own| bits << 1 | u64::from(own <= farthest));
        while near != 0 {
            let at = near.trailing_zeros() as usize;
            offer(found, (distances[at], self.rows[at]));
            near &= near - 1;
        }
    }
}
