//! Finds the smallest set of features that keeps the score.

mod curves;
mod paths;
mod plan;
mod results;
mod sensors;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::study::Study;
use super::{Chance, Classifier, ClassifyOptions, Family, Run, StudyFacts};
use crate::compute::stats::{extent, mean};
use crate::dataset::{ColumnInfo, Data, Numbers, feature_called};
use crate::{Error, Model, Outcome, Result};
use curves::{curves, smallest_good};
pub(super) use paths::anova;
use plan::Plan;
pub use sensors::SensorRank;

/// Lower than for `classify`, since each model is fitted hundreds of times.
const MOST_VALUES_FOR_SLOW_MODELS: usize = 2_000_000;

/// A way to reduce the features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The features with the highest ANOVA F.
    Anova,
    /// Recursive elimination by a model's own importances.
    Rfe,
    /// One feature for each cluster of correlated ones.
    Cluster,
    /// Recursive elimination by permutation importance, after clustering.
    Permutation,
    /// Principal components, as a benchmark.
    Pca,
}

crate::options::words!(Method {
    Anova: "anova",
    Rfe: "rfe",
    Cluster: "cluster",
    Permutation: "permutation",
    Pca: "pca"
});

/// What to select features for, and how.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SelectOptions {
    /// As for `classify`. `pca` is the share of the method `pca`, by default 0.9.
    #[serde(flatten)]
    pub study: ClassifyOptions,
    /// The ways to reduce the features; by default all.
    pub methods: Vec<Method>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// A method and a model with a number of features.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// `None` for all features.
    pub method: Option<Method>,
    /// The classifier.
    pub model: Family,
    /// Their number, or that of the principal components.
    pub features: usize,
    /// The mean over the folds.
    pub f1: f64,
    /// Of that mean.
    pub standard_error: f64,
}

/// The summary of [`select`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Selected {
    /// The result in words.
    pub finding: String,
    /// The chosen columns.
    pub features: Vec<String>,
    /// What each of them measures.
    pub descriptions: Vec<ColumnInfo>,
    /// The most telling first. Empty for a table of fewer than two sensors.
    pub sensors: Vec<SensorRank>,
    /// What to expect of the chosen columns. Under the nested protocol, each fold made the whole choice on its training rows.
    pub f1: f64,
    /// The smallest set within one standard error of the best.
    pub choice: Choice,
    /// The settings of the saved model.
    pub settings: String,
    /// The best point of each method, and that of all features.
    pub comparison: Vec<Choice>,
    /// For each chosen column, the share of the folds that chose it too.
    pub chosen_in_folds: Vec<f64>,
    /// The mean overlap of two folds' sets: what they share, over what either has.
    pub stability: f64,
    /// Columns that were set aside for having one value.
    pub constant_columns: Vec<String>,
    /// Columns that were set aside, each with the earlier one that it repeats.
    pub duplicate_columns: BTreeMap<String, String>,
    /// What guessing would give.
    pub chance: Chance,
    /// What was studied.
    #[serde(flatten)]
    pub study: StudyFacts,
}

/// Compares ways to reduce the features of a labelled table, and fits a classifier on the smallest set that keeps
/// the score.
///
/// The tables are `curves`, `importance` and, with several sensors, `sensors`.
pub fn select(data: &Data, options: &SelectOptions, run: &Run) -> Result<Outcome<Selected>> {
    run.install(|compute| {
        let mut study = Study::new(data, &options.study, compute)?;
        let (constant_columns, duplicate_columns) = set_aside(&mut study.numbers);
        if study.numbers.names.is_empty() {
            return Err(Error::input(&study.path, "every column is constant"));
        }
        study.leave_out_slow_models(&options.study, MOST_VALUES_FOR_SLOW_MODELS);
        let plan = Plan::new(&study, options)?;
        let (folds, own_choices) = plan.explore()?;
        let curves = curves(&folds);
        let point @ (method, family, _) = smallest_good(&curves).expect("every fold has a set of one feature");
        let ((features, tuned), pca) = (plan.finally(point)?, plan.pca.filter(|_| method == Method::Pca));
        let setting = study.grid.in_full(study.for_features(tuned, features.len()));
        let sensors = sensors::rank(&study, &plan.folds(), tuned, &features)?;
        let drift = study.drift(setting, pca, pca.is_none().then_some(&features))?;
        let notes = plan.notes();
        study.notes.extend(notes);

        let scored: Vec<_> =
            folds.iter().zip(own_choices).map(|(fold, own)| &fold.trials[&own.unwrap_or(point)]).collect();
        let predicted = study.by_row(scored.iter().map(|trial| &trial.predicted[..]));
        let (f1, chance) = (mean(scored.iter().map(|trial| trial.f1)), study.chance(&[&predicted]));
        let sets: Vec<_> = folds.iter().map(|fold| &fold.trials[&point].features[..]).collect();
        let share_of_folds = |feature| mean(sets.iter().map(|set| f64::from(set.binary_search(feature).is_ok())));
        let (results, names) = (results::Results::new(&study, &folds, &curves), &study.numbers.names);
        let subject =
            format!("With {} of the {} features, the model ({})", features.len(), names.len(), family.title());
        let summary = Selected {
            finding: sensors::finding(&sensors, study.finding(&subject, f1, &chance, drift)),
            descriptions: features.iter().map(|&feature| study.numbers.infos[feature].clone()).collect(),
            sensors,
            features: features.iter().map(|&feature| names[feature].clone()).collect(),
            f1,
            choice: results.choice(point),
            settings: setting.to_string(),
            comparison: results.comparison(),
            chosen_in_folds: features.iter().map(share_of_folds).collect(),
            stability: stability(&sets),
            constant_columns,
            duplicate_columns,
            chance,
            study: study.facts(drift),
        };
        let (mut tables, page) = (results.tables(), results.page(&summary, &features, &predicted));
        tables.extend(sensors::table_of(&summary.sensors).map(|table| ("sensors", table)));

        study.numbers.retain(|feature, _| features.binary_search(&feature).is_ok());
        let model = Model::of(&Classifier::fit(&study, setting, pca)?);
        let lines = Some(names_for_extract(&summary.descriptions));
        Ok(Outcome { features: lines, ..Outcome::new(summary, tables, Some(model), page).of(data) })
    })
}

/// Removes the constant columns and the repeats of earlier ones, and returns their names.
fn set_aside(numbers: &mut Numbers) -> (Vec<String>, BTreeMap<String, String>) {
    let constant = numbers.retain(|_, column| extent(column.iter().copied()).is_sorted_by(|low, high| low < high));
    let mut firsts = HashMap::<&[u8], usize>::new();
    let originals: Vec<_> = numbers
        .columns
        .iter()
        .enumerate()
        .map(|(at, column)| *firsts.entry(bytemuck::cast_slice(column)).or_insert(at))
        .collect();
    let repeats = originals.iter().enumerate().filter(|(at, first)| at != *first);
    let duplicates = repeats.map(|(at, &first)| (numbers.names[at].clone(), numbers.names[first].clone())).collect();
    numbers.retain(|at, _| originals[at] == at);
    (constant, duplicates)
}

/// `extract` computes a feature for every channel, so it takes names without one.
fn names_for_extract(columns: &[ColumnInfo]) -> Vec<String> {
    let mut names = Vec::new();
    for column in columns {
        let name = if feature_called(&column.quantity).is_some() { &column.quantity } else { &column.name }.clone();
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn stability(sets: &[&[usize]]) -> f64 {
    let overlap = |a: &[usize], b: &[usize]| {
        let shared = a.iter().filter(|feature| b.binary_search(feature).is_ok()).count();
        shared as f64 / (a.len() + b.len() - shared) as f64
    };
    mean(sets.iter().enumerate().flat_map(|(at, a)| sets[..at].iter().map(|b| overlap(a, b))))
}
