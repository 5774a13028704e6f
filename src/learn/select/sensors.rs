//! Ranks the sensors by how well the chosen model tells the states apart from each one's columns.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use serde::Serialize;

use super::anova;
use super::curves::predict;
use crate::Result;
use crate::compute::stats::{deviation, highest, mean};
use crate::io::table::columns::{floats, integers, table, texts};
use crate::learn::findings::{Finding, with_error};
use crate::learn::folds::Fold;
use crate::learn::forest::shares;
use crate::learn::metrics::ClassCounts;
use crate::learn::model::Setting;
use crate::learn::study::Study;
use crate::prose::percent;
use crate::report::Page;

/// A sensor is scored on its columns of the highest ANOVA F: as many as were chosen in all, and at least this many.
const LEAST_FEATURES: usize = 10;
const SHOWN_SENSORS: usize = 40;

/// What one sensor says about the states. The columns of a pair count for both of its sensors.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SensorRank {
    /// Its channel.
    pub sensor: String,
    /// Of the chosen model on its columns alone: the mean over the folds.
    pub f1: f64,
    /// Of that mean.
    pub standard_error: f64,
    /// Its share of the variance that the states explain (ω²), summed over the columns.
    pub importance: f64,
    /// How many of the chosen columns are its own.
    pub chosen_features: usize,
}

/// By F1. Scores within one standard error of each other cannot be told apart, and go by importance.
pub fn rank(study: &Study, folds: &[Fold], tuned: Setting, chosen: &[usize]) -> Result<Vec<SensorRank>> {
    let mut columns_of = BTreeMap::<_, Vec<_>>::new();
    for (place, info) in study.numbers.infos.iter().enumerate() {
        info.sensors.iter().for_each(|sensor| columns_of.entry(sensor).or_default().push(place));
    }
    if columns_of.len() < 2 {
        return Ok(Vec::new());
    }
    let sensors = Vec::from_iter(columns_of);
    study.compute.watch.plan(folds.len());
    let scores = study.each(folds, |fold| {
        let stage = study.stage(fold, None)?;
        let ratios = anova(&stage.train);
        let scores = study.each(&sensors, |(_, columns)| {
            let own = Vec::from_iter(columns.iter().map(|&column| ratios[column]));
            let best = highest(columns, &own, chosen.len().max(LEAST_FEATURES));
            let predicted = predict(study, study.for_features(tuned, best.len()), &stage, Some(&best))?;
            Ok(ClassCounts::of(&stage.test.labels, &predicted, stage.test.classes).f1())
        });
        study.compute.watch.step().and(scores)
    })?;

    let ratios = anova(&study.scaled(&study.all_rows()));
    let rows_per_degree = study.labels.len() as f64 / (study.class_names.len() - 1) as f64;
    let explained = |&column: &usize| 1.0 - 1.0 / (1.0 + (ratios[column] - 1.0).max(0.0) / rows_per_degree);
    let importances = shares(sensors.iter().map(|(_, columns)| columns.iter().map(explained).sum()).collect());
    let mut ranks = Vec::from_iter(sensors.iter().enumerate().map(|(at, (sensor, columns))| {
        let own = Vec::from_iter(scores.iter().map(|fold| fold[at]));
        SensorRank {
            sensor: sensor.to_string(),
            f1: mean(own.iter().copied()),
            standard_error: deviation(&own) / (own.len() as f64).sqrt(),
            importance: importances[at],
            chosen_features: columns.iter().filter(|column| chosen.binary_search(column).is_ok()).count(),
        }
    }));
    ranks.sort_by(|a, b| b.f1.total_cmp(&a.f1));
    let mut rest = &mut ranks[..];
    while let Some(least) = rest.first().map(|best| best.f1 - best.standard_error) {
        let equal;
        (equal, rest) = rest.split_at_mut(rest.partition_point(|rank| rank.f1 >= least).max(1));
        equal.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    }
    Ok(ranks)
}

/// The study's own, and the best sensor if the score means something.
pub fn finding(ranks: &[SensorRank], study: Finding) -> String {
    let best = ranks.first().filter(|_| study.is_skill);
    study.text
        + &best.map_or(String::new(), |best| {
            format!(
                " Of the {} sensors, {} is the most informative, with {} from its columns alone.",
                ranks.len(),
                best.sensor,
                percent(best.f1)
            )
        })
}

pub fn table_of(ranks: &[SensorRank]) -> Option<RecordBatch> {
    (!ranks.is_empty()).then(|| {
        table([
            ("sensor", texts(ranks.iter().map(|rank| &rank.sensor))),
            ("rank", integers(1..=ranks.len())),
            ("f1", floats(ranks.iter().map(|rank| rank.f1))),
            ("standard_error", floats(ranks.iter().map(|rank| rank.standard_error))),
            ("importance", floats(ranks.iter().map(|rank| rank.importance))),
            ("chosen_features", integers(ranks.iter().map(|rank| rank.chosen_features))),
        ])
    })
}

pub fn report(ranks: &[SensorRank], page: &mut Page) {
    let row = |rank: &SensorRank| {
        let f1 = with_error(rank.f1, rank.standard_error);
        [rank.sensor.clone(), f1, percent(rank.importance), rank.chosen_features.to_string()]
    };
    let text = "The most informative sensor is first. Its F1 score is that of the chosen model on one sensor's best columns, with its standard error. Importance is the sensor's share of the variance that the states explain. The columns of a pair count for both of its sensors.";
    if !ranks.is_empty() {
        let rows = ranks.iter().take(SHOWN_SENSORS).map(row);
        page.section("The sensors", text).table(["sensor", "F1", "importance", "chosen features"], rows);
    }
}
