//! Random forests and bagged trees.

use faer::Mat;
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::tree::{self, BLOCK_ROWS, Binned, Classes, Impurity, Node, Tree, Vote};
use super::{Compute, Labelled, Prediction};
use crate::Result;
use crate::compute::matrix::single_rows;
use crate::compute::stats::{argmax, derived_seed, random};

/// Trees that are in memory at once while a grid is searched.
const TREES_AT_ONCE: usize = 64;
/// The values and tallies of the rows that a thread takes through all trees.
const CACHED_WORDS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForestSetting {
    /// Every node sees all features, not the square root of their number.
    pub bagging: bool,
    pub criterion: Impurity,
    pub depth: usize,
    pub trees: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub tree: Tree<[u32; 2]>,
    pub votes: Vec<Vote>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forest {
    pub members: Vec<Member>,
    pub classes: usize,
    /// Each feature's mean share of the fall in impurity.
    pub importances: Vec<f64>,
}

struct Nursery<'a> {
    /// Both in the order of the classes.
    data: Binned,
    labels: Vec<u32>,
    compute: &'a Compute,
}

impl<'a> Nursery<'a> {
    fn new(train: &Labelled, compute: &'a Compute) -> Self {
        let mut by_class: Vec<_> = (0..train.labels.len() as u32).collect();
        by_class.sort_by_key(|&row| train.labels[row as usize]);
        let labels = by_class.iter().map(|&row| train.labels[row as usize]).collect();
        let column = |column: usize| {
            let in_order = || {
                let (bins, bounds) = tree::bin(train.x.col_as_slice(column));
                (by_class.iter().map(|&row| bins[row as usize]).collect(), bounds)
            };
            train.bins[column].get_or_init(in_order).clone()
        };
        Self { data: Binned::of_columns(by_class.len(), train.x.ncols(), column), labels, compute }
    }

    /// The trees with these numbers, each with its features' gains.
    fn grow(&self, setting: ForestSetting, numbers: std::ops::Range<usize>) -> Result<Vec<(Member, Vec<f64>)>> {
        let (rows, features) = (self.data.rows, self.data.columns.len());
        let member = |number: usize| {
            self.compute.watch.check()?;
            let seed = derived_seed(self.compute.seed, number as u64);
            let (mut random, mut weights) = (random(seed), vec![0_u8; rows]);
            for _ in 0..rows {
                let weight = &mut weights[random.random_range(0..rows as u32) as usize];
                *weight = weight.saturating_add(1);
            }
            let mut drawn: Vec<_> = (0..rows as u32).filter(|&row| weights[row as usize] > 0).collect();
            let tries = if setting.bagging { features } else { features.isqrt() };
            let mut criterion = Classes::new(&self.data, &self.labels, weights, setting.criterion, tries);
            let (root, mut gains) = (criterion.state(&drawn), vec![0.0; features]);
            let tree =
                tree::grow(&self.data, &mut criterion, (&mut drawn, root), setting.depth, random.random(), &mut gains);
            Ok((Member { tree, votes: criterion.votes }, gains))
        };
        numbers.into_par_iter().with_max_len(1).map(member).collect()
    }
}

impl Member {
    fn votes_of(&self, node: usize) -> impl Iterator<Item = (usize, u32)> {
        let [start, end] = self.tree.values[node];
        self.votes[start as usize..end as usize].iter().map(|vote| ((vote >> 16) as usize, vote & tree::VOTE))
    }

    /// Adds the votes of the nodes at each of the rising `depths`. `tallies` is by row, depth and class.
    fn vote(&self, rows: &[f32], depths: &[usize], classes: usize, tallies: &mut [u32]) {
        let (at, mut reached) = (&mut [0; BLOCK_ROWS][..tallies.len() / depths.len() / classes], 0);
        for (level, &depth) in depths.iter().enumerate() {
            self.tree.descend(rows, at, depth - reached);
            for (&node, tallies) in at.iter().zip(tallies.chunks_exact_mut(depths.len() * classes)) {
                self.votes_of(node as usize).for_each(|(class, share)| tallies[level * classes + class] += share);
            }
            reached = depth;
        }
    }

    /// Leaves out the votes of inner nodes.
    fn for_leaves_only(mut self) -> Self {
        let all = std::mem::take(&mut self.votes);
        for (node, range) in self.tree.nodes.iter().zip(&mut self.tree.values) {
            let start = self.votes.len() as u32;
            self.votes.extend(if node.left == 0 { &all[range[0] as usize..range[1] as usize] } else { &[] });
            *range = [start, self.votes.len() as u32];
        }
        self
    }
}

fn vote<'a>(
    members: impl Iterator<Item = &'a Member> + Clone + Sync,
    rows: &[f32],
    width: usize,
    depths: &[usize],
    tallies: &mut [u32],
) {
    let count = rows.len() / width;
    let Some(per_row) = tallies.len().checked_div(count) else { return };
    // A large forest is not in the cache, so each tree that is fetched serves as many rows as are.
    let share = count.div_ceil(2 * rayon::current_num_threads());
    let step = CACHED_WORDS.div_ceil(width + per_row).min(share).next_multiple_of(BLOCK_ROWS);
    rows.par_chunks(step * width).zip(tallies.par_chunks_mut(step * per_row)).for_each(|(rows, tallies)| {
        for member in members.clone() {
            let blocks = rows.chunks(BLOCK_ROWS * width).zip(tallies.chunks_mut(BLOCK_ROWS * per_row));
            blocks.for_each(|(rows, tallies)| member.vote(rows, depths, per_row / depths.len(), tallies));
        }
    });
}

fn prediction<'a>(tallies: impl Iterator<Item = &'a [u32]>, classes: usize) -> Prediction {
    Prediction::of_weights(tallies.flatten().map(|&tally| tally.into()).collect(), classes)
}

/// Each setting's prediction. Fewer trees are the first of more, and shallower ones the tops of deeper ones, so only
/// the largest forest of each kind is grown.
pub fn search(
    settings: &[ForestSetting],
    train: &Labelled,
    test: &Mat<f64>,
    compute: &Compute,
    mut found: impl FnMut(usize, Prediction),
) -> Result<()> {
    let (nursery, rows, classes) = (Nursery::new(train, compute), single_rows(test), train.classes);
    let mut first = 0;
    for kind in settings.chunk_by(|a, b| (a.bagging, a.criterion) == (b.bagging, b.criterion)) {
        let distinct = |of: fn(&ForestSetting) -> usize| {
            Vec::from_iter(kind.iter().map(of).collect::<std::collections::BTreeSet<_>>())
        };
        let (depths, mut grown) = (distinct(|setting| setting.depth), 0);
        let mut tallies = vec![0; test.nrows() * depths.len() * classes];
        for trees in distinct(|setting| setting.trees) {
            while grown < trees {
                let next = grown..trees.min(grown + TREES_AT_ONCE.max(4 * rayon::current_num_threads()));
                let members = nursery.grow(ForestSetting { depth: depths[depths.len() - 1], ..kind[0] }, next)?;
                vote(members.iter().map(|member| &member.0), &rows, test.ncols(), &depths, &mut tallies);
                grown += members.len();
            }
            for (index, setting) in kind.iter().enumerate().filter(|(_, setting)| setting.trees == trees) {
                let level = depths.partition_point(|&depth| depth < setting.depth);
                found(
                    first + index,
                    prediction(tallies.chunks_exact(classes).skip(level).step_by(depths.len()), classes),
                );
            }
        }
        first += kind.len();
    }
    Ok(())
}

impl Forest {
    pub fn fit(setting: ForestSetting, train: &Labelled, compute: &Compute) -> Result<Self> {
        let (nursery, mut members, mut importances) =
            (Nursery::new(train, compute), Vec::new(), vec![0.0; train.x.ncols()]);
        for first in (0..setting.trees).step_by(4 * TREES_AT_ONCE) {
            for (member, gains) in nursery.grow(setting, first..setting.trees.min(first + 4 * TREES_AT_ONCE))? {
                importances.iter_mut().zip(shares(gains)).for_each(|(importance, share)| *importance += share);
                members.push(member.for_leaves_only());
            }
        }
        Ok(Self { members, classes: train.classes, importances: shares(importances) })
    }

    /// By row and class.
    pub fn tallies(&self, rows: &[f32], width: usize) -> Vec<u32> {
        let mut tallies = vec![0; rows.len() / width * self.classes];
        vote(self.members.iter(), rows, width, &[usize::MAX], &mut tallies);
        tallies
    }

    pub fn predict(&self, x: &Mat<f64>) -> Prediction {
        prediction(self.tallies(&single_rows(x), x.ncols()).chunks_exact(self.classes), self.classes)
    }

    /// The class of `row` in each trial, by feature and repeat.
    /// In a trial, one feature has the value of that repeat's donor.
    ///
    /// A tree is walked again only from the node at which the donor's value leaves the row's own path.
    pub fn trials(&self, row: &[f32], tallies: &[u32], donors: &[&[f32]]) -> Vec<u32> {
        let mut changed = tallies.repeat(row.len() * donors.len());
        let mut last_diverged_in = vec![usize::MAX; row.len() * donors.len()];
        for (number, member) in self.members.iter().enumerate() {
            let (own_leaf, mut at) = (member.tree.leaf(0, |feature| row[feature]), 0);
            while let node @ Node { left: 1.., .. } = member.tree.nodes[at] {
                let feature = node.feature as usize;
                at = node.child(row[feature]);
                for (trial, donor) in (feature * donors.len()..).zip(donors) {
                    let side = node.child(donor[feature]);
                    if side != at && std::mem::replace(&mut last_diverged_in[trial], number) != number {
                        let leaf =
                            member.tree.leaf(side, |other| if other == feature { donor[other] } else { row[other] });
                        let tallies = &mut changed[trial * self.classes..];
                        member.votes_of(own_leaf).for_each(|(class, share)| tallies[class] -= share);
                        member.votes_of(leaf).for_each(|(class, share)| tallies[class] += share);
                    }
                }
            }
        }
        changed.chunks_exact(self.classes).map(|tallies| argmax(tallies) as u32).collect()
    }
}

/// Scaled to a sum of one, unless all are zero.
pub fn shares(mut values: Vec<f64>) -> Vec<f64> {
    let total = values.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value /= total);
    values
}
