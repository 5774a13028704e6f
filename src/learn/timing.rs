//! The kernels of learning, one at a time, for benchmarks.

use std::time::Instant;

use rand::RngExt;
use serde::Serialize;

use super::folds::Fold;
use super::grid::Grid;
use super::model::Setting;
use super::permutation::{donors, run_trials};
use super::study::{Stage, Study};
use super::{ClassifyOptions, Compute, Family, Labelled, Protocol, Run};
use crate::compute::matrix::matrix;
use crate::compute::stats::{derived_seed, random};
use crate::{AdapterKind, Data, Result};

const FEATURES: usize = 141;
const CLASSES: usize = 12;
const REPEATS: usize = 10;
/// Rows that trials are trained and run on, at most.
const TRIAL_ROWS: [usize; 2] = [3040, 760];
/// With more rows, the slowest fits are not timed.
const MOST_ROWS_FOR_ALL_FITS: usize = 20_000;

/// What the kernels are timed on.
#[derive(Clone, Copy)]
pub enum Sample<'a> {
    /// This many training and test rows of noisy classes.
    Synthetic([usize; 2]),
    /// The first four fifths of a table with a `label`, and the rest. The fits are timed too.
    Table(&'a Data),
}

/// The speed of one kernel on one device.
#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    pub kernel: &'static str,
    pub device: String,
    pub software: bool,
    pub threads: usize,
    /// To train on, and to test.
    pub rows: [usize; 2],
    pub seconds: f64,
    /// Pairs of rows for kNN, rows with one feature changed for trials, and training rows for fits.
    pub per_second: f64,
    /// A checksum of the predicted classes, which every device must match.
    pub answers: u32,
}

fn synthetic(count: usize, seed: u64, stream: u64) -> Labelled {
    let labels: Vec<_> = (0..count).map(|row| (row % CLASSES) as u32).collect();
    let x = matrix(count, FEATURES, |feature, values| {
        let own = derived_seed(seed, feature as u64);
        let (mut of_classes, mut noise) = (random(own), random(derived_seed(own, stream)));
        let centres: [f64; CLASSES] = std::array::from_fn(|_| of_classes.random());
        values
            .iter_mut()
            .zip(&labels)
            .for_each(|(value, &label)| *value = 0.2 * centres[label as usize] + 0.8 * noise.random::<f64>());
    });
    Labelled::new(x, labels, CLASSES)
}

fn first_rows(rows: &Labelled, most: usize) -> Labelled {
    let count = most.min(rows.labels.len());
    Labelled::new(rows.x.subrows(0, count).to_owned(), rows.labels[..count].to_vec(), rows.classes)
}

/// The benchmark paper's best settings for its S101 bridge, but with ten neighbours.
fn setting(family: Family) -> Result<Setting> {
    let size = if family == Family::Bagging { "trees=300 depth=8" } else { "trees=150 depth=12" };
    let fixed = format!("k=10 weights=distance kernel=rbf c=100 gamma=0.1 criterion=gini {size}");
    Ok(Grid::new(Protocol::Paper, &fixed.split(' ').map(String::from).collect::<Vec<_>>())?.settings(family)[0])
}

/// The better of two runs of each kernel, on the run's device.
pub fn time_kernels(sample: Sample, run: &Run) -> Result<Vec<Timing>> {
    run.install(|compute| {
        let Stage { train, test } = match sample {
            Sample::Synthetic([train, test]) => {
                Stage { train: synthetic(train, run.seed, 0), test: synthetic(test, run.seed, 1) }
            }
            Sample::Table(data) => {
                let study = Study::new(data, &ClassifyOptions::default(), compute)?;
                let (cut, rows) = (study.labels.len() * 4 / 5, study.labels.len());
                study.stage(&Fold { train: (0..cut).collect(), test: (cut..rows).collect() }, None)?
            }
        };
        let rows = [train.labels.len(), test.labels.len()];
        let neighbours = || Ok(setting(Family::Knn)?.fit(&train, compute)?.predict(&test.x, compute)?.classes);
        let mut timings = vec![time("knn", rows, rows[0] * rows[1], compute, neighbours)?];

        let (few, tried) = (first_rows(&train, TRIAL_ROWS[0]), first_rows(&test, TRIAL_ROWS[1]).x);
        for (kernel, family) in [("knn trials", Family::Knn), ("forest trials", Family::Forest)] {
            let (model, count) = (setting(family)?.fit(&few, compute)?, tried.nrows());
            timings.push(time(kernel, [few.labels.len(), count], count * tried.ncols() * REPEATS, compute, || {
                let mut all = Vec::new();
                run_trials(&model, &tried, donors(count, REPEATS, run.seed), compute, |_, classes| all.extend(classes))
                    .map(|()| all)
            })?);
        }
        if matches!(sample, Sample::Table(_)) && compute.adapter().is_none() {
            let fits = [("forest fit", Family::Forest), ("bagging fit", Family::Bagging), ("svm fit", Family::Svm)];
            for &(kernel, family) in &fits[..if rows[0] > MOST_ROWS_FOR_ALL_FITS { 1 } else { 3 }] {
                timings.push(time(kernel, rows, rows[0], compute, || {
                    // A copy, so that no run finds the bins of the one before.
                    setting(family)?.fit(&train.with(train.x.clone()), compute).map(|_| Vec::new())
                })?);
            }
        }
        Ok(timings)
    })
}

/// The better of two runs, since the first compiles shaders.
fn time(
    kernel: &'static str,
    rows: [usize; 2],
    units: usize,
    compute: &Compute,
    work: impl Fn() -> Result<Vec<u32>>,
) -> Result<Timing> {
    let (mut seconds, mut answers) = (f64::INFINITY, 0);
    for _ in 0..2 {
        let started = Instant::now();
        answers = crc32fast::hash(bytemuck::cast_slice(&work()?));
        seconds = seconds.min(started.elapsed().as_secs_f64());
    }
    let device = compute.adapter().map_or("cpu".into(), |adapter| adapter.name.clone());
    let software = compute.adapter().is_some_and(|adapter| adapter.kind == AdapterKind::Software);
    let threads = rayon::current_num_threads();
    Ok(Timing { kernel, device, software, threads, rows, seconds, per_second: units as f64 / seconds, answers })
}
