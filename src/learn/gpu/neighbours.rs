//! Shortlists of near rows. The references are cut into blocks, and the lists wait on the device between those.

use std::ops::Range;

use super::{Accelerator, Candidate, TILE, Tiles, Trials, dispatch};
use crate::Result;
use crate::compute::gpu::recipe::Dispatch;

/// A list lives in registers.
pub const LONGEST_LIST: usize = 40;
/// Queries of a workgroup.
const QUERIES: usize = 128;
/// Mesa's software driver ends an invocation's loops after twice this many iterations.
const MOST_ITERATIONS: usize = 32_768;
/// Every adapter allows a binding of four times this.
const BLOCK_BYTES: usize = 32 << 20;
/// Queries that fill a large card. Blocks are small enough that a dispatch can take this many.
const ENOUGH_QUERIES: usize = 1 << 15;
/// Workgroups along one side of a grid.
const MOST_GROUPS: usize = 65_535;

pub struct References {
    width: usize,
    /// Of the largest block.
    block_rows: usize,
    /// The rows of each block, and their values and norms.
    blocks: Vec<(Range<usize>, [wgpu::Buffer; 2])>,
}

pub(super) fn products(length: usize) -> Dispatch {
    dispatch(
        "learning/nearest.wgsl",
        256,
        &[("TILE", TILE), ("LENGTH", length)],
        &["references", "norms", "queries", "lists"],
    )
}

pub(super) fn trials(length: usize) -> Dispatch {
    dispatch(
        "learning/nearest_trials.wgsl",
        TILE,
        &[("TILE", TILE), ("LENGTH", length)],
        &["references", "queries", "donors", "lists"],
    )
}

impl References {
    pub fn upload(gpu: &Accelerator, tiles: &Tiles) -> Self {
        let width = tiles.width;
        let most_tiles = (MOST_ITERATIONS / (TILE + 16 + width)).min(BLOCK_BYTES / (4 * TILE * width));
        let rows = TILE * most_tiles.clamp(1, gpu.at_once(ENOUGH_QUERIES * TILE * width));
        let blocks = tiles.values.chunks(rows * width).zip(tiles.norms.chunks(rows)).zip((0..).step_by(rows));
        let upload = |((values, norms), first): ((_, &[f32]), usize)| {
            (first..first + norms.len(), [gpu.upload(values), gpu.upload(norms)])
        };
        Self { width, block_rows: rows.min(tiles.norms.len()), blocks: blocks.map(upload).collect() }
    }

    /// For each query, the `length` references with the least squared distance, less the query's squared length.
    pub fn shortlists(&self, gpu: &Accelerator, queries: &[f32], length: usize) -> Result<Vec<Candidate>> {
        let (dispatch, mut found) = (products(length), Vec::new());
        let at_once = (BLOCK_BYTES * 2 / 4 / self.width).clamp(1, gpu.at_once(self.block_rows * self.width));
        for queries in queries.chunks(at_once * self.width) {
            let count = queries.len() / self.width;
            let (queries, lists) = (gpu.upload(queries), gpu.zeros(count * length * size_of::<Candidate>()));
            for (rows, [values, norms]) in &self.blocks {
                let sizes = [self.width, rows.start, rows.len(), count];
                gpu.run(&dispatch, sizes, &[values, norms, &queries, &lists], [count.div_ceil(QUERIES), 1])?;
            }
            found.extend(gpu.download::<Candidate>(&lists, count * length)?);
        }
        Ok(found)
    }

    /// For each of `queries`, each feature and each repeat, the nearest references once that feature has the donor's
    /// value.
    pub fn trial_shortlists(
        &self,
        gpu: &Accelerator,
        all: &Trials,
        queries: Range<usize>,
        length: usize,
    ) -> Result<Vec<Candidate>> {
        let (mut dispatch, [rows, donors], mut found) = (trials(length), gpu.trial_buffers(all), Vec::new());
        dispatch.constants.insert("REPEATS", all.repeats);
        let per_query = self.width * all.repeats;
        // Each workgroup finds the whole distances anew.
        let at_once = MOST_GROUPS.min(gpu.at_once(self.block_rows * per_query.div_ceil(TILE) * (TILE + self.width)));
        for first in queries.clone().step_by(at_once) {
            let count = at_once.min(queries.end - first);
            let lists = gpu.zeros(count * per_query * length * size_of::<Candidate>());
            for (block, [values, _]) in &self.blocks {
                let sizes = [self.width, block.start, block.len(), first];
                gpu.run(&dispatch, sizes, &[values, rows, donors, &lists], [per_query.div_ceil(TILE), count])?;
            }
            found.extend(gpu.download::<Candidate>(&lists, count * per_query * length)?);
        }
        Ok(found)
    }
}
