//! The search for near rows.
//!
//! A device only shortlists, in f32. The host ranks the shortlist in f64 and proves from a bound on the rounding that
//! no row was missed, or else looks at every row.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::tree::KdTree;
use super::{Knn, Neighbour, Weights, cpu, distance, offer};
use crate::Result;
use crate::compute::stats::{argmax, mean};
use crate::learn::Compute;
use crate::learn::compute::{Batch, Task};
use crate::learn::gpu::{Accelerator, Candidate, LONGEST_LIST, References, Tiles, Trials};

/// Shortlisted beyond the neighbours that are needed.
const SPARE: usize = 4;
/// Ties, or the rounding of thousands of terms, can leave a doubt. A list this many times as long is then tried.
const LONGER: usize = 8;
/// Queries that share a pass over all rows.
const SCANNED_AT_ONCE: usize = 8;
/// Queries whose shortlists are in memory at once.
const QUERIES_AT_ONCE: usize = 1 << 16;
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

/// A query, and the place for its neighbours.
type Open<'q> = (&'q [f64], &'q mut [Neighbour]);

/// A model's rows, ready to be searched.
pub struct Index<'a> {
    knn: &'a Knn,
    /// Taken from every row before it becomes f32.
    centres: Vec<f64>,
    tiles: Tiles,
    tree: Option<KdTree>,
    compute: &'a Compute,
    uploaded: OnceLock<References>,
}

impl<'a> Index<'a> {
    pub fn new(knn: &'a Knn, compute: &'a Compute) -> Self {
        let (count, width) = (knn.labels.len(), knn.rows.len() / knn.labels.len());
        let sample = || knn.rows.chunks_exact(width).step_by(count.div_ceil(1024));
        let centres: Vec<_> = (0..width).map(|feature| mean(sample().map(|row| row[feature]))).collect();
        let tree = (KdTree::pays(count, width) && !compute.insists_on_gpu()).then(|| KdTree::new(&knn.rows, width));
        Self { knn, tiles: Tiles::new(&knn.rows, &centres), tree, centres, compute, uploaded: OnceLock::new() }
    }

    pub fn single(&self, rows: &[f64]) -> Vec<f32> {
        let rows = rows.par_chunks(self.centres.len()).with_min_len(1024);
        rows.flat_map_iter(|row| row.iter().zip(&self.centres).map(|(value, centre)| (value - centre) as f32)).collect()
    }

    /// The `k` nearest rows of each query, the nearest first.
    pub fn neighbours(&self, queries: &[f64], k: usize) -> Result<Vec<Neighbour>> {
        let (width, length) = (self.centres.len(), k + SPARE);
        let mut found = vec![(0.0, 0); queries.len() / width * k];
        if let Some(tree) = &self.tree {
            return tree.nearest(queries, &mut found, k, &self.compute.watch).map(|()| found);
        }
        let (mut waiting, mut places) = (queries, &mut found[..]);
        while !waiting.is_empty() {
            self.compute.watch.check()?;
            // On the CPU, smaller batches let the work be stopped sooner.
            let on_gpu = self.compute.gpu_for(Task::Neighbours).is_some();
            let count =
                (waiting.len() / width).min(if on_gpu { QUERIES_AT_ONCE } else { 768 * rayon::current_num_threads() });
            let (queries, found);
            ((queries, waiting), (found, places)) = (waiting.split_at(count * width), places.split_at_mut(count * k));
            let single = self.single(queries);
            let lists = self.shortlists(
                Batch {
                    task: Task::Neighbours,
                    rows: 0..count,
                    rows_left: waiting.len() / width,
                    work_per_row: self.knn.rows.len(),
                },
                length,
                |references, gpu, rows| {
                    references.shortlists(gpu, &single[rows.start * width..rows.end * width], length)
                },
                || Ok(cpu::shortlists(&self.tiles, &single, length)),
            )?;
            let mut doubtful = self.settle(queries.chunks(width).zip(found.chunks_mut(k)).collect(), &lists);
            if !doubtful.is_empty() && 4 * LONGER * length < self.knn.labels.len() {
                let queries: Vec<_> = doubtful.iter().flat_map(|(query, _)| *query).copied().collect();
                doubtful =
                    self.settle(doubtful, &cpu::shortlists(&self.tiles, &self.single(&queries), LONGER * length));
            }
            doubtful.par_chunks_mut(SCANNED_AT_ONCE).for_each(|open| self.scan(open));
        }
        Ok(found)
    }

    /// Lists of this `length`, from either device.
    fn shortlists(
        &self,
        batch: Batch,
        length: usize,
        on_gpu: impl Fn(&References, &Accelerator, Range<usize>) -> Result<Vec<Candidate>>,
        on_cpu: impl FnOnce() -> Result<Vec<Candidate>>,
    ) -> Result<Vec<Candidate>> {
        if length > LONGEST_LIST {
            return on_cpu();
        }
        let references = |gpu: &_| self.uploaded.get_or_init(|| References::upload(gpu, &self.tiles));
        self.compute.on_either(batch, |gpu, rows| on_gpu(references(gpu), gpu, rows), on_cpu)
    }

    /// Ranks each query's list, and returns the queries for which a nearer row may have been missed.
    fn settle<'q>(&self, open: Vec<Open<'q>>, lists: &[Candidate]) -> Vec<Open<'q>> {
        let (width, lists) = (self.centres.len(), lists.par_chunks(lists.len() / open.len()));
        let rank = |((query, found), list): (Open<'q>, &[Candidate])| {
            found.fill((f64::INFINITY, 0));
            for row in list.iter().map(|candidate| candidate.row).filter(|&row| row < self.knn.labels.len() as u32) {
                offer(found, (distance(query, &self.knn.rows[row as usize * width..][..width]), row));
            }
            // A row as near as the last neighbour has at most the query's length plus that distance.
            let (norm, last) = (distance(query, &self.centres), found[found.len() - 1].0);
            let error = (width + 8) as f64 * ROUNDING * (2.0 * norm.sqrt() + last.sqrt()).powi(2) + 1e-30;
            (last + error >= f64::from(list[list.len() - 1].distance) + norm).then_some((query, found))
        };
        open.into_par_iter().zip(lists).filter_map(rank).collect()
    }

    /// Looks at every row.
    fn scan(&self, open: &mut [Open]) {
        open.iter_mut().for_each(|(_, found)| found.fill((f64::INFINITY, 0)));
        for (values, row) in self.knn.rows.chunks_exact(self.centres.len()).zip(0..) {
            open.iter_mut().for_each(|(query, found)| offer(found, (distance(query, values), row)));
        }
    }

    /// The class of each of `queries` in each trial. `exact` is the rows of which `trials` has the f32 form.
    pub fn trials(&self, trials: &Trials, exact: &[f64], queries: Range<usize>) -> Result<Vec<u32>> {
        let (width, length, per_query) = (self.centres.len(), self.knn.k() + 1, self.centres.len() * trials.repeats);
        let on_cpu = || {
            if length > self.knn.labels.len() {
                return Ok(vec![Candidate::NONE; queries.len() * per_query * length]);
            }
            let own = self.neighbours(&exact[queries.start * width..queries.end * width], length)?;
            let own = Vec::from_iter(own.iter().map(|&(_, row)| row));
            Ok(cpu::trial_shortlists(&self.tiles, trials, queries.clone(), &own))
        };
        let (rows_left, work_per_row) = (exact.len() / width - queries.end, per_query * self.knn.labels.len());
        let batch = Batch { task: Task::NeighbourTrials, rows: queries.clone(), rows_left, work_per_row };
        let lists = self.shortlists(
            batch,
            length,
            |references, gpu, rows| references.trial_shortlists(gpu, trials, rows, length),
            on_cpu,
        )?;
        let judge = |(query, lists): (usize, &[Candidate])| {
            let (row, donated) = (trials.row(query), trials.donated(query));
            let (norm, mut bounds) =
                (row.iter().map(|value| value * value).sum::<f32>().sqrt(), vec![[0.0; 2]; self.knn.classes]);
            lists
                .chunks_exact(length)
                .enumerate()
                .map(|(trial, list)| {
                    // The old term was taken from a sum that held it, and every value was rounded to f32.
                    let (feature, beyond) = (trial / trials.repeats, list[length - 1].distance.max(0.0));
                    let (old, longest) =
                        (row[feature].abs() + self.tiles.reach[feature], norm + donated[trial].abs() + beyond.sqrt());
                    let error = ROUNDING as f32
                        * ((width + 8) as f32 * (beyond + old * old) + 8.0 * beyond.sqrt() * longest)
                        + 1e-30;
                    self.sure_class(list, error, &mut bounds)
                })
                .collect::<Vec<_>>()
        };
        let mut classes: Vec<_> =
            queries.clone().into_par_iter().zip(lists.par_chunks(per_query * length)).flat_map_iter(judge).collect();

        let doubtful: Vec<_> = (0..classes.len()).filter(|&at| classes[at].is_none()).collect();
        for doubtful in doubtful.chunks(4096) {
            let mut rows = Vec::new();
            for &at in doubtful {
                let (query, feature) = (queries.start + at / per_query, at % per_query / trials.repeats);
                let from = |column| if column == feature { trials.donor(query, at % trials.repeats) } else { query };
                rows.extend((0..width).map(|column| exact[from(column) * width + column]));
            }
            let settled = self.knn.vote(&self.neighbours(&rows, self.knn.k())?, self.knn.setting).classes;
            doubtful.iter().zip(settled).for_each(|(&at, class)| classes[at] = Some(class));
        }
        Ok(classes.into_iter().flatten().collect())
    }

    /// The class that wins whatever the true distances are, if each may be off by `error`.
    /// The list has one row more than votes.
    fn sure_class(&self, list: &[Candidate], error: f32, bounds: &mut [[f32; 2]]) -> Option<u32> {
        let ((beyond, voters), uniform) = (list.split_last()?, self.knn.setting.weights == Weights::Uniform);
        let mut unsure = 0.0;
        bounds.fill([0.0; 2]);
        for voter in voters {
            let weight = |distance: f32, slack: f32| if uniform { 1.0 } else { slack / distance.max(0.0).sqrt() };
            let (least, most) =
                (weight(voter.distance + error, 1.0 - 1e-5), weight(voter.distance - error, 1.0 + 1e-5));
            let own = &mut bounds[*self.knn.labels.get(voter.row as usize)? as usize];
            if voter.distance + 2.0 * error < beyond.distance {
                *own = [own[0] + least, own[1] + most];
            } else {
                unsure += most;
            }
        }
        let winner = argmax(bounds.iter().map(|bound| bound[0]));
        let rival = bounds
            .iter()
            .enumerate()
            .filter(|&(class, _)| class != winner)
            .map(|(_, bound)| bound[1])
            .fold(0.0, f32::max);
        (bounds[winner][0] > rival + unsure || (uniform && unsure == 0.0)).then_some(winner as u32)
    }
}
