//! Picks a few columns to monitor out of hundreds.

use rayon::prelude::*;

use crate::compute::matrix::matrix;
use crate::compute::stats::{argmax, argsort_descending, mean, present, ranks};
use crate::learn::clusters::{Clusters, Distance, candidates};

/// Columns count as one from this correlation. A lower one would join the modes, and damage shows in their differences.
const ALIKE: f64 = 0.98;
/// The baseline is cut into this many periods to see which columns move slowly.
const PERIODS: usize = 20;

/// The places of up to `most` columns, rising.
///
/// The weather changes a structure's stiffness, as damage does. So the columns that follow it show damage best, and
/// they are those whose variance is slow. The rest are clustered, so that a change in any family is seen too.
pub fn reduce(columns: &[Vec<f64>], most: usize) -> Vec<usize> {
    let is_steady = |column: &Vec<f64>| {
        let share = |test: fn(&f64) -> bool| mean(column.iter().map(|value| f64::from(test(value))));
        share(|value| value.abs() > 4.0) <= 0.02 && share(|value| value.is_nan()) <= 0.5
    };
    let mut usable: Vec<_> = (0..columns.len()).filter(|&place| is_steady(&columns[place])).collect();
    if usable.len() < most.min(columns.len() / 4 + 1) {
        usable = (0..columns.len()).collect();
    }
    let filled = |places: &[usize]| {
        matrix(columns[0].len(), places.len(), |at, out| {
            out.iter_mut()
                .zip(&columns[places[at]])
                .for_each(|(out, value)| *out = if value.is_nan() { 0.0 } else { *value })
        })
    };
    let slowness: Vec<_> = columns.par_iter().map(|column| slow_share(&present(column))).collect();
    let usable = candidates(usable, &slowness);
    let slowest = |places: Vec<usize>| places[argmax(places.iter().map(|&place| slowness[place]))];
    let leaders = |places: &[usize], count: &dyn Fn(&Clusters) -> usize| {
        let clusters = Clusters::new(&filled(places), Distance::Correlation);
        clusters
            .members(count(&clusters))
            .into_iter()
            .map(|members| slowest(members.into_iter().map(|at| places[at]).collect()))
            .collect::<Vec<_>>()
    };
    let distinct = leaders(&usable, &|clusters| clusters.count_below((2.0 - 2.0 * ALIKE).sqrt()));
    let mut kept: Vec<_> = argsort_descending(&distinct.iter().map(|&place| slowness[place]).collect::<Vec<_>>())
        .into_iter()
        .map(|at| distinct[at])
        .collect();
    if kept.len() > most {
        let rest = kept.split_off(most * 4 / 5);
        kept.extend(leaders(&rest, &|_| most - most * 4 / 5));
    }
    kept.sort_unstable();
    kept
}

/// The share of the variance of the ranks that lies between periods.
fn slow_share(values: &[f64]) -> f64 {
    let (ranks, middle) = (ranks(values), (values.len() - 1) as f64 / 2.0);
    let between = mean(
        ranks
            .chunks_exact((values.len() / PERIODS).max(2))
            .map(|period| (mean(period.iter().copied()) - middle).powi(2)),
    );
    between / mean(ranks.iter().map(|rank| (rank - middle).powi(2)))
}
