//! Permutation importance: how far the score falls when one feature's values are shuffled among the rows.

use faer::Mat;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::compute::{Batch, Task};
use super::knn::Index;
use super::metrics::ClassCounts;
use super::model::Fitted;
use super::{Compute, Labelled};
use crate::Result;
use crate::compute::matrix::{double_rows, single_rows};
use crate::compute::stats::{derived_seed, mean, random};
use crate::learn::gpu::{Trees, Trials};

/// Trials whose results are in memory at once.
const TRIALS_AT_ONCE: usize = 1 << 18;

/// For each row and repeat, the row whose value it takes. Every feature is shuffled in the same ways.
pub fn donors(rows: usize, repeats: usize, seed: u64) -> Vec<u32> {
    let mut donors = vec![0; rows * repeats];
    for repeat in 0..repeats {
        let mut order: Vec<_> = (0..rows as u32).collect();
        order.shuffle(&mut random(derived_seed(seed, repeat as u64)));
        donors.iter_mut().skip(repeat).step_by(repeats).zip(order).for_each(|(donor, row)| *donor = row);
    }
    donors
}

/// The mean fall in weighted F1, for each feature.
pub fn importances(model: &Fitted, test: &Labelled, repeats: usize, compute: &Compute) -> Result<Vec<f64>> {
    let mut tallies = vec![ClassCounts::new(test.classes); test.x.ncols() * repeats];
    run_trials(model, &test.x, donors(test.x.nrows(), repeats, compute.seed), compute, |row, classes| {
        tallies.iter_mut().zip(classes).for_each(|(tally, &class)| tally.add(test.labels[row], class, 1));
    })?;
    let whole = ClassCounts::of(&test.labels, &model.predict(&test.x, compute)?.classes, test.classes).f1();
    Ok(tallies.chunks_exact(repeats).map(|tallies| mean(tallies.iter().map(|tally| whole - tally.f1()))).collect())
}

/// Gives `found` each row's classes, by feature and repeat.
pub fn run_trials(
    model: &Fitted,
    x: &Mat<f64>,
    donors: Vec<u32>,
    compute: &Compute,
    mut found: impl FnMut(usize, &[u32]),
) -> Result<()> {
    let (rows, width, repeats) = (x.nrows(), x.ncols(), donors.len() / x.nrows());
    let mut in_batches = |trials_at_once: usize, classes: &dyn Fn(std::ops::Range<usize>) -> Result<Vec<u32>>| {
        let batch = (trials_at_once / (width * repeats)).max(4 * rayon::current_num_threads());
        (0..rows).step_by(batch).try_for_each(|first| {
            compute.watch.check()?;
            classes(first..rows.min(first + batch))?
                .chunks_exact(width * repeats)
                .zip(first..)
                .for_each(|(classes, row)| found(row, classes));
            Ok(())
        })
    };
    match model {
        Fitted::Knn(knn) => {
            let (index, exact) = (Index::new(knn, compute), double_rows(x));
            let trials = Trials::new(index.single(&exact), width, donors);
            in_batches(TRIALS_AT_ONCE, &|queries| index.trials(&trials, &exact, queries))
        }
        Fitted::Forest(forest) => {
            let trials = Trials::new(single_rows(x), width, donors);
            let (tallies, uploaded) = (forest.tallies(&trials.rows, width), std::cell::OnceCell::new());
            let upload = |gpu: &_| {
                let members = forest.members.iter().map(|member| {
                    (bytemuck::cast_slice(&member.tree.nodes), &member.tree.values[..], &member.votes[..])
                });
                Trees::upload(gpu, members, &tallies, forest.classes)
            };
            let of_row = |row: usize| {
                let donors: Vec<_> = (0..repeats).map(|repeat| trials.row(trials.donor(row, repeat))).collect();
                forest.trials(trials.row(row), &tallies[row * forest.classes..][..forest.classes], &donors)
            };
            in_batches(16 * TRIALS_AT_ONCE / forest.classes.max(16), &|queries| {
                let (rows_left, work_per_row) = (rows - queries.end, repeats * forest.members.len());
                compute.on_either(
                    Batch { task: Task::ForestTrials, rows: queries.clone(), rows_left, work_per_row },
                    |gpu, rows| uploaded.get_or_init(|| upload(gpu)).trials(gpu, &trials, rows),
                    || Ok(queries.into_par_iter().flat_map_iter(of_row).collect()),
                )
            })
        }
        Fitted::Svm(svm) => {
            let (trials, exact) = (svm.trials(), double_rows(x));
            let of = |row: usize| &exact[row * width..][..width];
            let of_row = |row: usize| {
                trials(
                    of(row),
                    &donors[row * repeats..][..repeats].iter().map(|&donor| of(donor as usize)).collect::<Vec<_>>(),
                )
            };
            in_batches(TRIALS_AT_ONCE / 8, &|queries| Ok(queries.into_par_iter().flat_map_iter(of_row).collect()))
        }
        Fitted::Lda(lda) => {
            let trials = lda.trials(x);
            let of_row = |row: usize| trials(row, &donors[row * repeats..][..repeats]);
            in_batches(TRIALS_AT_ONCE, &|queries| Ok(queries.into_par_iter().flat_map_iter(of_row).collect()))
        }
        Fitted::Bayes(bayes) => {
            let of_row = |row: usize| bayes.trials(x, row, &donors[row * repeats..][..repeats]);
            in_batches(TRIALS_AT_ONCE, &|queries| Ok(queries.into_par_iter().flat_map_iter(of_row).collect()))
        }
    }
}
