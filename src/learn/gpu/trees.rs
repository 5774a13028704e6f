//! Permutation trials of a forest. Votes are integers, so their sums are exactly the CPU's.

use std::ops::Range;

use super::{Accelerator, Trials, dispatch};
use crate::Result;
use crate::compute::gpu::recipe::Dispatch;

const THREADS: usize = 64;
/// Words of nodes in one buffer: half of what every adapter allows.
const BLOCK_WORDS: usize = 16 << 20;

pub struct Trees {
    /// The number of trees in each block; their roots, nodes and votes.
    blocks: Vec<(usize, [wgpu::Buffer; 3])>,
    /// The unchanged rows' votes, by row and class.
    tallies: wgpu::Buffer,
    classes: usize,
}

pub(super) fn dispatches() -> [Dispatch; 2] {
    [
        dispatch(
            "learning/tree_trials.wgsl",
            THREADS,
            &[],
            &["roots", "nodes", "votes", "queries", "donors", "changes"],
        ),
        dispatch("learning/tree_winners.wgsl", THREADS, &[], &["tallies", "changes", "winners"]),
    ]
}

impl Trees {
    /// A tree is its nodes (feature, threshold and left child), each node's range of votes, and the votes.
    pub fn upload<'a>(
        gpu: &Accelerator,
        trees: impl Iterator<Item = (&'a [[u32; 3]], &'a [[u32; 2]], &'a [u32])>,
        tallies: &[u32],
        classes: usize,
    ) -> Self {
        let (mut trees, mut blocks) = (trees.peekable(), Vec::new());
        while trees.peek().is_some() {
            let (mut roots, mut all_nodes, mut all_votes) = (Vec::new(), Vec::<[u32; 4]>::new(), Vec::<u32>::new());
            while let Some((nodes, ranges, votes)) =
                trees.next_if(|_| (4 * all_nodes.len()).max(all_votes.len()) < BLOCK_WORDS)
            {
                let (root, first_vote) = (all_nodes.len() as u32, all_votes.len() as u32);
                let node = |(&[feature, threshold, left], &[start, end]): (&[u32; 3], &[u32; 2])| match left {
                    0 => [first_vote + start, first_vote + end, 0, 0],
                    _ => [feature, threshold, root + left, 0],
                };
                all_nodes.extend(nodes.iter().zip(ranges).map(node));
                all_votes.extend(votes);
                roots.push(root);
            }
            blocks.push((roots.len(), [gpu.upload(&roots), gpu.upload(&all_nodes), gpu.upload(&all_votes)]));
        }
        Self { blocks, tallies: gpu.upload(tallies), classes }
    }

    /// The class of each of `queries` in each trial.
    pub fn trials(&self, gpu: &Accelerator, trials: &Trials, queries: Range<usize>) -> Result<Vec<u32>> {
        let ([rows, donors], per_query, mut found) =
            (gpu.trial_buffers(trials), trials.width * trials.repeats, Vec::new());
        let [walk, count] = dispatches().map(|mut dispatch| {
            dispatch.constants.extend([("CLASSES", self.classes), ("REPEATS", trials.repeats)]);
            dispatch
        });
        for first in queries.clone().step_by(u16::MAX.into()) {
            let rows_now = (queries.end - first).min(u16::MAX.into());
            let (changes, winners) =
                (gpu.zeros(4 * rows_now * per_query * self.classes), gpu.zeros(4 * rows_now * per_query));
            for (trees, [roots, nodes, votes]) in &self.blocks {
                let groups = [(trees * trials.repeats).div_ceil(THREADS), rows_now];
                gpu.run(
                    &walk,
                    [trials.width, *trees, first, 0],
                    &[roots, nodes, votes, rows, donors, &changes],
                    groups,
                )?;
            }
            gpu.run(
                &count,
                [trials.width, 0, first, 0],
                &[&self.tallies, &changes, &winners],
                [per_query.div_ceil(THREADS), rows_now],
            )?;
            found.extend(gpu.download::<u32>(&winners, rows_now * per_query)?);
        }
        Ok(found)
    }
}
