//! Splits that separate classes. Every threshold of a feature is scored at once, one to a SIMD lane.

use fearless_simd::{Level, dispatch, prelude::*, u8x32};
use fearless_simd_macros::simd;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::bins::{BINS, Binned};
use super::{Criterion, Split};
use crate::compute::simd::{load, log2, store};
use crate::compute::stats::random;

/// The whole vote of one tree. Votes are integers, so that their sums are the same in any order and on any device.
pub const VOTE: u32 = u16::MAX as u32;
/// Up to this many rows, comparing each with every other is quicker than a histogram.
const FEW_ROWS: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Impurity {
    Gini,
    Entropy,
}

crate::options::words!(Impurity { Gini: "gini", Entropy: "entropy" });

/// A class in the upper half, and its share of [`VOTE`] in the lower.
pub type Vote = u32;

/// The rows of one class in a node. A node's rows are in the order of their classes.
#[derive(Clone, Copy)]
pub struct Run {
    class: u32,
    end: usize,
    weight: u32,
}

pub struct Classes<'a> {
    data: &'a Binned,
    labels: &'a [u32],
    /// How often each row was drawn.
    weights: Vec<u8>,
    impurity: Impurity,
    /// Features that a node draws.
    tries: usize,
    /// A node's value is its range of these.
    pub votes: Vec<Vote>,
    level: Level,
    features: Vec<u32>,
    node_weights: Vec<u8>,
    /// For each class of the node and each threshold, the weight on the left.
    lefts: Vec<f32>,
}

impl<'a> Classes<'a> {
    pub fn new(data: &'a Binned, labels: &'a [u32], weights: Vec<u8>, impurity: Impurity, tries: usize) -> Self {
        let (votes, features, node_weights, lefts) = Default::default();
        Self { data, labels, weights, impurity, tries, votes, level: Level::new(), features, node_weights, lefts }
    }

    pub fn state(&self, rows: &[u32]) -> Vec<Run> {
        let mut end = 0;
        let run = |rows: &[u32]| {
            end += rows.len();
            let weight = rows.iter().map(|&row| u32::from(self.weights[row as usize])).sum();
            Run { class: self.labels[rows[0] as usize], end, weight }
        };
        rows.chunk_by(|&a, &b| self.labels[a as usize] == self.labels[b as usize]).map(run).collect()
    }
}

impl Criterion for Classes<'_> {
    type State = Vec<Run>;
    type Value = [u32; 2];

    fn value(&mut self, runs: &Vec<Run>) -> [u32; 2] {
        let (start, total) = (self.votes.len(), runs.iter().map(|run| u64::from(run.weight)).sum::<u64>());
        let share = |run: &Run| ((u64::from(run.weight) * u64::from(VOTE) + total / 2) / total) as u32;
        self.votes.extend(runs.iter().map(|run| run.class << 16 | share(run)));
        [start as u32, self.votes.len() as u32]
    }

    fn split(&mut self, runs: &Vec<Run>, rows: &[u32], seed: u64) -> Option<Split> {
        if runs.len() < 2 {
            return None;
        }
        self.node_weights.clear();
        self.node_weights.extend(rows.iter().map(|&row| self.weights[row as usize]));
        self.features.clear();
        self.features.extend(0..self.data.columns.len() as u32);
        self.lefts.resize(self.lefts.len().max(runs.len() * BINS), 0.0);
        dispatch!(self.level, simd => search(simd, self, runs, rows, seed))
    }

    fn divide(&mut self, _: Vec<Run>, _: &Split, sides: [&[u32]; 2], _: bool) -> [Vec<Run>; 2] {
        sides.map(|rows| self.state(rows))
    }
}

/// Features are drawn until enough have been, and one can split. Of equal splits, the first drawn wins.
#[simd]
fn search<S: Simd>(simd: S, node: &mut Classes, runs: &[Run], rows: &[u32], seed: u64) -> Option<Split> {
    let few = rows.len() <= FEW_ROWS && runs.iter().all(|run| run.weight <= u8::MAX.into());
    let (mut random, mut best, mut top) = (random(seed), None, f32::NEG_INFINITY);
    let (mut bins, mut scores) = ([0; BINS], [0.0; BINS]);
    for drawn in 0..node.features.len() {
        if drawn >= node.tries && best.is_some() {
            break;
        }
        let pick = random.random_range(drawn as u32..node.features.len() as u32);
        node.features.swap(drawn, pick as usize);
        let feature = node.features[drawn] as usize;
        let column = &node.data.columns[feature][..];
        let thresholds = if few {
            bins.iter_mut().zip(rows).for_each(|(bin, &row)| *bin = column[row as usize]);
            bins[rows.len()..][..32].fill(u8::MAX);
            count_by_comparing(simd, &bins, &node.node_weights, runs, &mut node.lefts);
            rows.len()
        } else {
            count_by_histogram(simd, column, rows, &node.node_weights, runs, &mut node.lefts);
            BINS
        };
        let scores = &mut scores[..thresholds.next_multiple_of(S::f32s::LEN)];
        let score = match node.impurity {
            Impurity::Gini => score::<S, false>(simd, &node.lefts, runs, scores),
            Impurity::Entropy => score::<S, true>(simd, &node.lefts, runs, scores),
        };
        if score > top {
            let place = scores.iter().position(|&own| own == score).unwrap_or(0);
            top = score;
            best = Some((feature, if few { bins[place] } else { (place as u8).rotate_right(S::f32s::LEN.ilog2()) }));
            // Nothing beats a split that leaves both sides pure.
            let is_whole =
                |(run, lefts): (&Run, &[f32; BINS])| lefts[place] == 0.0 || lefts[place] == run.weight as f32;
            if runs.len() == 2 && runs.iter().zip(node.lefts.as_chunks().0).all(is_whole) {
                break;
            }
        }
    }
    let (total, weights) =
        (runs.iter().map(|run| f64::from(run.weight)).sum::<f64>(), runs.iter().map(|run| f64::from(run.weight)));
    let unsplit: f64 = match node.impurity {
        Impurity::Gini => weights.map(|weight| weight * weight / total).sum(),
        Impurity::Entropy => weights.map(|weight| weight * (weight / total).log2()).sum(),
    };
    best.map(|(feature, bin)| Split { feature, bin, gain: (f64::from(top) - unsplit).max(0.0) })
}

/// The thresholds are the rows' own bins.
#[inline(always)]
fn count_by_comparing<S: Simd>(simd: S, bins: &[u8; BINS], weights: &[u8], runs: &[Run], lefts: &mut [f32]) {
    let zero = u8x32::splat(simd, 0);
    for first in (0..weights.len()).step_by(32) {
        let (thresholds, mut start) = (u8x32::from_slice(simd, &bins[first..first + 32]), 0);
        for (run, lefts) in runs.iter().zip(lefts.as_chunks_mut::<BINS>().0) {
            let mut left = zero;
            for (&bin, &weight) in bins[start..run.end].iter().zip(&weights[start..run.end]) {
                left += u8x32::splat(simd, bin).simd_le(thresholds).select(u8x32::splat(simd, weight), zero);
            }
            for (out, count) in lefts[first..first + 32].iter_mut().zip(left.to_array()) {
                *out = f32::from(count);
            }
            start = run.end;
        }
    }
}

/// The thresholds are all bins. Each lane has a stretch of them, so that running sums go down the vectors.
#[inline(always)]
fn count_by_histogram<S: Simd>(simd: S, column: &[u8], rows: &[u32], weights: &[u8], runs: &[Run], lefts: &mut [f32]) {
    let (lanes, mut start) = (S::f32s::LEN, 0);
    for (run, lefts) in runs.iter().zip(lefts.as_chunks_mut::<BINS>().0) {
        let mut counts = [0_i32; BINS];
        for (&row, &weight) in rows[start..run.end].iter().zip(&weights[start..run.end]) {
            counts[usize::from(column[row as usize].rotate_left(lanes.ilog2()))] += i32::from(weight);
        }
        let mut stretches = S::i32s::splat(simd, 0);
        for vector in counts.chunks_exact(lanes) {
            stretches += S::i32s::from_slice(simd, vector);
        }
        let mut before = 0;
        let mut running = S::i32s::from_fn(simd, |lane| {
            before += stretches[lane];
            before - stretches[lane]
        });
        for (vector, out) in counts.chunks_exact(lanes).zip(lefts.chunks_exact_mut(lanes)) {
            running += S::i32s::from_slice(simd, vector);
            running.to_float::<S::f32s>().store_slice(out);
        }
        start = run.end;
    }
}

/// Writes each threshold's purity, up to a constant, and returns the best.
#[inline(always)]
fn score<S: Simd, const ENTROPY: bool>(simd: S, lefts: &[f32], runs: &[Run], scores: &mut [f32]) -> f32 {
    let (zero, none) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, f32::NEG_INFINITY));
    let (total, mut best) = (runs.iter().map(|run| run.weight).sum::<u32>() as f32, none);
    for at in (0..scores.len()).step_by(S::f32s::LEN) {
        let (mut weight, mut on_left, mut on_right) = (zero, zero, zero);
        for (run, lefts) in runs.iter().zip(lefts.as_chunks::<BINS>().0) {
            let left = load(simd, lefts, at);
            let right = S::f32s::splat(simd, run.weight as i32 as f32) - left;
            weight += left;
            on_left = left.mul_add(if ENTROPY { log2(simd, left) } else { left }, on_left);
            on_right = right.mul_add(if ENTROPY { log2(simd, right) } else { right }, on_right);
        }
        let rest = S::f32s::splat(simd, total) - weight;
        let score = if ENTROPY {
            (on_left - weight * log2(simd, weight)) + (on_right - rest * log2(simd, rest))
        } else {
            on_left / weight + on_right / rest
        };
        let score = (weight * rest).simd_gt(0.0).select(score, none);
        store::<S>(score, scores, at);
        best = best.max(score);
    }
    best.reduce_max()
}
