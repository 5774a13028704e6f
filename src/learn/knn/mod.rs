//! Nearest neighbours.
//!
//! A device only shortlists, in f32. The host ranks the shortlist in f64 and proves from a bound on the rounding that no row
//! was missed, or else looks at every row. So all devices give the same answer: among equally near rows the earlier counts,
//! and among equal votes the first class.

mod cpu;

use std::ops::Range;

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Compute, Labelled, Prediction};
use crate::Result;
use crate::gpu::learning::{Candidate, LONGEST_LIST, References, Tiles, Trials};
use crate::stats::{first_best, mean};

/// Shortlisted beyond the neighbours that are needed.
const SPARE: usize = 4;
/// Queries whose shortlists are in memory at once.
const QUERIES_AT_ONCE: usize = 1 << 16;
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Weights {
    Uniform,
    /// By the inverse distance. If any neighbour is at no distance, only those count.
    Distance,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnnSetting {
    pub k: usize,
    pub weights: Weights,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Knn {
    setting: KnnSetting,
    /// A row after another.
    rows: Vec<f64>,
    labels: Vec<u32>,
    classes: usize,
}

/// A squared distance, and the row.
pub type Neighbour = (f64, u32);

pub fn double_rows(x: &Mat<f64>) -> Vec<f64> {
    let mut rows = vec![0.0; x.nrows() * x.ncols()];
    rows.par_chunks_mut(256 * x.ncols()).enumerate().for_each(|(block, rows)| {
        let count = rows.len() / x.ncols();
        faer::MatMut::from_row_major_slice_mut(rows, count, x.ncols()).copy_from(x.subrows(256 * block, count));
    });
    rows
}

/// Each setting's prediction, from one list of neighbours.
pub fn search(
    settings: &[KnnSetting],
    train: &Labelled,
    test: &Mat<f64>,
    compute: &Compute,
    mut found: impl FnMut(usize, Prediction),
) -> Result<()> {
    let knn = Knn::fit(settings[first_best(settings.iter().map(|setting| setting.k))], train);
    let neighbours = knn.index(compute).neighbours(&double_rows(test), knn.k())?;
    settings.iter().enumerate().for_each(|(index, &setting)| found(index, knn.vote(&neighbours, setting)));
    Ok(())
}

impl Knn {
    pub fn fit(setting: KnnSetting, train: &Labelled) -> Self {
        Self { setting, rows: double_rows(&train.x), labels: train.labels.clone(), classes: train.classes }
    }

    fn k(&self) -> usize {
        self.setting.k.min(self.labels.len())
    }

    pub fn index<'a>(&'a self, compute: &'a Compute) -> Index<'a> {
        let width = self.rows.len() / self.labels.len();
        let sample = || self.rows.chunks_exact(width).step_by(self.labels.len().div_ceil(1024));
        let centres: Vec<_> = (0..width).map(|feature| mean(sample().map(|row| row[feature]))).collect();
        Index { knn: self, tiles: Tiles::new(&self.rows, &centres), centres, compute, uploaded: Default::default() }
    }

    pub fn predict(&self, x: &Mat<f64>, compute: &Compute) -> Result<Prediction> {
        Ok(self.vote(&self.index(compute).neighbours(&double_rows(x), self.k())?, self.setting))
    }

    /// `neighbours` has the model's own number for each query, of which `setting` may take fewer.
    fn vote(&self, neighbours: &[Neighbour], setting: KnnSetting) -> Prediction {
        let mut weights = vec![0.0; neighbours.len() / self.k() * self.classes];
        for (neighbours, weights) in neighbours.chunks_exact(self.k()).zip(weights.chunks_exact_mut(self.classes)) {
            for &(distance, row) in neighbours.iter().take(setting.k) {
                weights[self.labels[row as usize] as usize] += match setting.weights {
                    Weights::Uniform => 1.0,
                    Weights::Distance if neighbours[0].0 == 0.0 => f64::from(distance == 0.0),
                    Weights::Distance => distance.sqrt().recip(),
                };
            }
        }
        Prediction::of_weights(weights, self.classes)
    }
}

/// A model's rows, ready to be searched.
pub struct Index<'a> {
    knn: &'a Knn,
    /// Taken from every row before it becomes f32.
    centres: Vec<f64>,
    tiles: Tiles,
    compute: &'a Compute,
    uploaded: std::sync::OnceLock<References>,
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += (a[lane] - b[lane]).powi(2));
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2)).sum();
    if a.is_empty() { rest } else { rest + sums.iter().sum::<f64>() }
}

impl Index<'_> {
    pub fn single(&self, rows: &[f64]) -> Vec<f32> {
        let rows = rows.par_chunks(self.centres.len()).with_min_len(1024);
        rows.flat_map_iter(|row| row.iter().zip(&self.centres).map(|(value, centre)| (value - centre) as f32)).collect()
    }

    /// The `k` nearest rows of each query, the nearest first.
    pub fn neighbours(&self, queries: &[f64], k: usize) -> Result<Vec<Neighbour>> {
        let (width, length) = (self.centres.len(), k + SPARE);
        let work = (queries.len() * self.knn.labels.len()) as u64;
        let mut found = vec![(0.0, 0); queries.len() / width * k];
        // On the CPU, smaller batches let the work be stopped sooner.
        let batch =
            if self.compute.gpu_for(work).is_some() { QUERIES_AT_ONCE } else { 768 * rayon::current_num_threads() };
        for (queries, found) in queries.chunks(batch * width).zip(found.chunks_mut(batch * k)) {
            self.compute.watch.check()?;
            let single = self.single(queries);
            let on_gpu = |gpu: &_| {
                self.uploaded.get_or_init(|| References::upload(gpu, &self.tiles)).shortlists(gpu, &single, length)
            };
            let lists = if length <= LONGEST_LIST { self.compute.on_gpu(work, on_gpu)? } else { None };
            let lists = lists.unwrap_or_else(|| cpu::shortlists(&self.tiles, &single, length));
            let rows = queries.par_chunks(width).zip(lists.par_chunks(length)).zip(found.par_chunks_mut(k));
            rows.for_each(|((query, list), found)| self.rank(query, list, found));
        }
        Ok(found)
    }

    fn rank(&self, query: &[f64], list: &[Candidate], found: &mut [Neighbour]) {
        let (width, rows) = (query.len(), self.knn.labels.len() as u32);
        let fill = |found: &mut [Neighbour], candidates: &mut dyn Iterator<Item = u32>| {
            found.fill((f64::INFINITY, 0));
            for row in candidates {
                let own = (distance(query, &self.knn.rows[row as usize * width..][..width]), row);
                if own < found[found.len() - 1] {
                    let place = found.partition_point(|&other| other < own);
                    found[place..].rotate_right(1);
                    found[place] = own;
                }
            }
        };
        fill(found, &mut list.iter().map(|candidate| candidate.row).filter(|&row| row < rows));
        // A row as near as the last neighbour has at most the query's length plus that distance.
        let (norm, last) = (distance(query, &self.centres), found[found.len() - 1].0);
        let error = (width + 8) as f64 * ROUNDING * (2.0 * norm.sqrt() + last.sqrt()).powi(2) + 1e-30;
        if last + error >= f64::from(list[list.len() - 1].distance) + norm {
            fill(found, &mut (0..rows));
        }
    }

    /// The class of each of `queries` in each trial. `exact` is the rows of which `trials` has the f32 form.
    pub fn trials(&self, trials: &Trials, exact: &[f64], queries: Range<usize>) -> Result<Vec<u32>> {
        let (width, length, per_query) = (self.centres.len(), self.knn.k() + 1, self.centres.len() * trials.repeats);
        let work = (trials.rows.len() * self.knn.labels.len()) as u64;
        let on_gpu = |gpu: &_| {
            self.uploaded.get_or_init(|| References::upload(gpu, &self.tiles)).trial_shortlists(
                gpu,
                trials,
                queries.clone(),
                length,
            )
        };
        let lists = match if length <= LONGEST_LIST { self.compute.on_gpu(work, on_gpu)? } else { None } {
            Some(lists) => lists,
            None if length > self.knn.labels.len() => vec![Candidate::NONE; queries.len() * per_query * length],
            None => {
                let own = self.neighbours(&exact[queries.start * width..queries.end * width], length)?;
                cpu::trial_shortlists(
                    &self.tiles,
                    trials,
                    queries.clone(),
                    &own.iter().map(|&(_, row)| row).collect::<Vec<_>>(),
                )
            }
        };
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

    /// The class that wins whatever the true distances are, if each may be off by `error`. The list has one row more than votes.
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
        let winner = first_best(bounds.iter().map(|bound| bound[0]));
        let rival = bounds
            .iter()
            .enumerate()
            .filter(|&(class, _)| class != winner)
            .map(|(_, bound)| bound[1])
            .fold(0.0, f32::max);
        (bounds[winner][0] > rival + unsure || (uniform && unsure == 0.0)).then_some(winner as u32)
    }
}
