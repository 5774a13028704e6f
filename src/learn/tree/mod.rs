//! The one builder of decision trees. A [`Criterion`] says what a good split is.

mod bins;
mod classes;
mod residuals;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::compute::stats::derived_seed;
pub use bins::{Binned, BinnedColumn, bin};
pub use classes::{Classes, Impurity, VOTE, Vote};
pub use residuals::{Residuals, RowBins};

/// Rows whose value is at most `threshold` go to the node `left`, and the others to the next one.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable, Serialize, Deserialize)]
#[serde(from = "(u32, f32, u32)", into = "(u32, f32, u32)")]
#[repr(C)]
pub struct Node {
    pub feature: u32,
    pub threshold: f32,
    /// Zero in a leaf.
    pub left: u32,
}

impl From<(u32, f32, u32)> for Node {
    fn from((feature, threshold, left): (u32, f32, u32)) -> Self {
        Self { feature, threshold, left }
    }
}

impl From<Node> for (u32, f32, u32) {
    fn from(node: Node) -> Self {
        (node.feature, node.threshold, node.left)
    }
}

impl Node {
    #[inline]
    pub fn child(self, value: f32) -> usize {
        self.left as usize + usize::from(value > self.threshold)
    }
}

/// The root is the first node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree<V> {
    pub nodes: Vec<Node>,
    /// What each node predicts, inner ones too.
    pub values: Vec<V>,
}

pub struct Split {
    pub feature: usize,
    /// The last bin that goes left.
    pub bin: u8,
    /// The fall in impurity, times the weight of the node.
    pub gain: f64,
}

pub trait Criterion {
    /// What is known of a node's rows.
    type State;
    type Value: Clone;

    fn value(&mut self, state: &Self::State) -> Self::Value;
    /// `None` makes the node a leaf.
    fn split(&mut self, state: &Self::State, rows: &[u32], seed: u64) -> Option<Split>;
    /// The states of the two sides. If they are `leaves`, only their values will be asked for.
    fn divide(&mut self, state: Self::State, split: &Split, sides: [&[u32]; 2], leaves: bool) -> [Self::State; 2];
}

/// Grows a tree on `rows`, and adds each split's gain to its feature's in `gains`.
///
/// A node's seed follows from its path alone, so a shallower tree is the top of a deeper one.
pub fn grow<C: Criterion>(
    data: &Binned,
    criterion: &mut C,
    (rows, root): (&mut [u32], C::State),
    depth: usize,
    seed: u64,
    gains: &mut [f64],
) -> Tree<C::Value> {
    let mut tree = Tree { nodes: vec![Node::default()], values: vec![criterion.value(&root)] };
    let mut spare = vec![0; rows.len()];
    let mut open: Vec<(usize, Range<usize>, _, _, _)> = vec![(0, 0..rows.len(), root, depth, seed)];
    while let Some((index, range, state, depth, seed)) = open.pop() {
        let own = &mut rows[range.clone()];
        let Some(split) = criterion.split(&state, own, seed) else { continue };
        let (count, [below, above]) = partition(own, &mut spare, &data.columns[split.feature], split.bin);
        let (left, middle) = (tree.nodes.len(), range.start + count);
        tree.nodes[index] = Node {
            feature: split.feature as u32,
            threshold: data.threshold(split.feature, below, above),
            left: left as u32,
        };
        gains[split.feature] += split.gain;
        let states = criterion.divide(state, &split, own.split_at(count).into(), depth == 1);
        for ((side, state), range) in states.into_iter().enumerate().zip([range.start..middle, middle..range.end]) {
            tree.nodes.push(Node::default());
            tree.values.push(criterion.value(&state));
            if depth > 1 {
                open.push((left + side, range, state, depth - 1, derived_seed(seed, side as u64)));
            }
        }
    }
    tree
}

/// Moves the rows up to `bin` to the front, in their order. Returns their number, and the bins next to the split.
fn partition(rows: &mut [u32], spare: &mut [u32], column: &[u8], bin: u8) -> (usize, [u8; 2]) {
    let (mut lefts, mut rights) = (0, 0);
    // With wrapping, the bins of the other side come out larger.
    let (mut under, mut over) = (u8::MAX, u8::MAX);
    for at in 0..rows.len() {
        let (row, own) = (rows[at], column[rows[at] as usize]);
        (rows[lefts], spare[rights]) = (row, row);
        lefts += usize::from(own <= bin);
        rights += usize::from(own > bin);
        (under, over) = (under.min(bin.wrapping_sub(own)), over.min(own.wrapping_sub(bin + 1)));
    }
    rows[lefts..].copy_from_slice(&spare[..rights]);
    (lefts, [bin - under, bin + 1 + over])
}

impl<V> Tree<V> {
    /// The leaf that a row reaches from the node `from`.
    #[inline]
    pub fn leaf(&self, mut from: usize, value: impl Fn(usize) -> f32) -> usize {
        while let node @ Node { left: 1.., .. } = self.nodes[from] {
            from = node.child(value(node.feature as usize));
        }
        from
    }

    /// Moves each row, whose node is in `at`, down by up to `levels`.
    /// Rows take turns, which hides the wait for each node.
    #[inline]
    pub fn descend(&self, rows: &[f32], at: &mut [u32], levels: usize) {
        let width = rows.len() / at.len();
        for _ in 0..levels {
            let mut moving = 0;
            for (at, row) in at.iter_mut().zip(rows.chunks_exact(width)) {
                let node = self.nodes[*at as usize];
                let child = node.child(row[node.feature as usize]) as u32;
                *at = std::hint::select_unpredictable(node.left == 0, *at, child);
                moving |= node.left;
            }
            if moving == 0 {
                break;
            }
        }
    }
}

/// Rows that go down a tree together.
pub const BLOCK_ROWS: usize = 128;
