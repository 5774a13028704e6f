//! Finds the smallest set of features that keeps the score.

mod curves;
mod paths;
mod results;

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::folds::{Fold, thinned};
use super::metrics::Tally;
use super::model::{Setting, search};
use super::study::{Stage, Study};
use super::{Chance, Classifier, ClassifyOptions, Family, Prediction, Protocol, Run, StudyFacts};
use crate::dataset::{Data, Numbers, feature_of};
use crate::report::count;
use crate::stats::{extent, first_best, mean};
use crate::{Error, Model, Outcome, Result, Selection};
use curves::{Explored, Point, Settings, curves, explore, smallest_good};
use paths::Finder;
pub(super) use paths::anova;

const USUAL_VARIANCE_SHARE: f64 = 0.9;
/// Within a fold, the choice of a set is judged on about this many held-out rows.
const CHOOSING_ROWS: usize = 800;

/// Hundreds of sets are compared, each on up to this many training rows. The saved model learns from all.
const COMPARING_ROWS: usize = 5000;

/// A way to reduce the features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The features with the highest ANOVA F
    Anova,
    /// Recursive elimination by a model's own importances
    Rfe,
    /// One feature for each cluster of correlated ones
    Cluster,
    /// Recursive elimination by permutation importance, after clustering
    Permutation,
    /// Principal components, as a benchmark
    Pca,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What to select features for, and how.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default)]
pub struct SelectOptions {
    /// As for `classify`. `pca` is the share of the method `pca`, by default 0.9
    #[command(flatten)]
    #[serde(flatten)]
    pub study: ClassifyOptions,
    /// The ways to reduce the features; by default all
    #[arg(long = "method", alias = "methods", value_name = "A,B", value_delimiter = ',', ignore_case = true)]
    pub methods: Vec<Method>,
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
    /// What to expect of them. Under the nested protocol, each fold made the whole choice on its training rows.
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

/// Compares ways to reduce the features of a labelled table, and fits a classifier on the smallest set that keeps the score.
///
/// The tables are `curves` and `importance`.
pub fn select(data: &Data, options: &SelectOptions, run: &Run) -> Result<Outcome<Selected>> {
    run.install(|compute| {
        let mut study = Study::new(data, &options.study, compute)?;
        let (constant_columns, duplicate_columns) = set_aside(&mut study.numbers);
        if study.numbers.names.is_empty() {
            return Err(Error::input(&study.path, "every column is constant"));
        }
        let comparing = if study.protocol == Protocol::Nested { COMPARING_ROWS } else { study.labels.len() };
        let thin_folds = study
            .folds
            .iter()
            .map(|fold| Fold { train: thinned(&fold.train, &study.labels, comparing), test: fold.test.clone() });
        let thin_folds: Vec<_> = thin_folds.collect();
        if study.folds.iter().any(|fold| fold.train.len() > comparing) {
            study.notes.push(format!(
                "Sets were compared on {} each. The saved model has learned from all, and should do at least as well.",
                count(comparing, "training row")
            ));
        }
        let is_asked = |method: &Method| options.methods.is_empty() || options.methods.contains(method);
        let methods: Vec<_> = Method::value_variants().iter().copied().filter(is_asked).collect();
        let plan = Plan::new(&study, &methods, options.study.pca.unwrap_or(USUAL_VARIANCE_SHARE))?;
        let (folds, honest): (Vec<_>, Vec<_>) = study.each(&thin_folds, |fold| plan.fold(fold))?.into_iter().unzip();
        let curves = curves(&folds);
        let point = smallest_good(&curves).expect("every fold has a set of one feature");
        let (features, setting) = plan.finally(point, thinned(&study.all_rows(), &study.labels, comparing))?;

        let scored: Vec<_> = folds.iter().zip(honest).map(|(fold, own)| &fold.trials[&own.unwrap_or(point)]).collect();
        let predicted = study.by_row(scored.iter().map(|trial| &trial.predicted[..]));
        let (f1, chance) = (mean(scored.iter().map(|trial| trial.f1)), study.chance(&[&predicted]));
        let sets: Vec<_> = folds.iter().map(|fold| &fold.trials[&point].features[..]).collect();
        let results = results::Results::new(&study, &folds, &curves);
        let subject = format!(
            "With {} of the {} features, the model ({})",
            features.len(),
            study.numbers.names.len(),
            point.1.title()
        );
        let summary = Selected {
            finding: study.finding(&subject, f1, &chance),
            features: features.iter().map(|&feature| study.numbers.names[feature].clone()).collect(),
            f1,
            choice: results.choice(point),
            settings: setting.to_string(),
            comparison: results.comparison(),
            chosen_in_folds: features
                .iter()
                .map(|feature| mean(sets.iter().map(|set| f64::from(set.contains(feature)))))
                .collect(),
            stability: stability(&sets),
            constant_columns,
            duplicate_columns,
            chance,
            study: study.facts(),
        };
        let (tables, page) = (results.tables(), results.page(&summary, &features, &predicted));

        let (pca, mut place) = ((point.0 == Method::Pca).then_some(plan.share), 0..);
        study.numbers.retain(|_| place.next().is_some_and(|feature| features.contains(&feature)));
        let model = Model::of(&Classifier::fit(&study, setting, pca)?);
        let lines = Some(names_for_extract(&summary.features, study.extraction.is_some()));
        Ok(Outcome { features: lines, ..Outcome::new(summary, tables, Some(model), page) })
    })
}

/// Removes the constant columns and the repeats of earlier ones, and returns their names.
fn set_aside(numbers: &mut Numbers) -> (Vec<String>, BTreeMap<String, String>) {
    let constant = numbers.retain(|column| extent(column.iter().copied()).is_sorted_by(|low, high| low < high));
    let mut firsts = HashMap::<&[u8], usize>::new();
    let originals: Vec<_> = numbers
        .columns
        .iter()
        .enumerate()
        .map(|(at, column)| *firsts.entry(bytemuck::cast_slice(column)).or_insert(at))
        .collect();
    let repeats = originals.iter().enumerate().filter(|(at, first)| at != *first);
    let duplicates = repeats.map(|(at, &first)| (numbers.names[at].clone(), numbers.names[first].clone())).collect();
    let mut places = originals.iter().enumerate();
    numbers.retain(|_| places.next().is_some_and(|(at, &first)| at == first));
    (constant, duplicates)
}

/// `extract` computes a feature for every channel, so it takes names without one.
fn names_for_extract(columns: &[String], extracted: bool) -> Vec<String> {
    let mut names = Vec::new();
    for column in columns {
        let name = if extracted && Selection::named([column]).is_ok() { feature_of(column) } else { column }.to_owned();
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

struct Plan<'a> {
    study: &'a Study<'a>,
    /// Those that keep features.
    methods: Vec<Method>,
    with_pca: bool,
    share: f64,
    /// The study's, and the forest if it ranks for them.
    families: Vec<Family>,
    /// The paper tunes once, with all features and on the rows that it scores.
    tuned_once: Option<Settings>,
}

impl<'a> Plan<'a> {
    fn new(study: &'a Study, methods: &[Method], share: f64) -> Result<Self> {
        let (with_pca, methods) = (
            methods.contains(&Method::Pca),
            Vec::from_iter(methods.iter().copied().filter(|&method| method != Method::Pca)),
        );
        let rankers =
            methods.iter().flat_map(|method| study.families.iter().filter_map(|&family| method.ranker(family)));
        let families =
            Vec::from_iter(rankers.chain(study.families.iter().copied()).collect::<std::collections::BTreeSet<_>>());
        let mut plan = Self { study, methods, with_pca, share, families, tuned_once: None };
        if study.protocol == Protocol::Paper && !plan.methods.is_empty() {
            plan.tuned_once = Some(plan.tune_on_test_rows()?);
        }
        let inner = |fold: &Fold| if plan.methods.is_empty() { 0 } else { 1 + plan.choosing_folds(fold).len() };
        study.compute.watch.plan(study.folds.iter().map(|fold| inner(fold) + usize::from(with_pca)).sum());
        Ok(plan)
    }

    fn tune_on_test_rows(&self) -> Result<Settings> {
        let study = self.study;
        let tune = |&family: &Family| {
            let grid = study.grid.settings(family);
            let scores = study.each(if grid.len() > 1 { &study.folds[..] } else { &[] }, |fold| {
                let Stage { train, test } = study.stage(fold, None)?;
                search(&grid, (&train, &test.x), study.compute, |found: Prediction| {
                    Tally::of(&test.labels, &found.classes, test.classes).f1()
                })
            })?;
            Ok((family, grid[first_best((0..grid.len()).map(|at| scores.iter().map(|fold| fold[at]).sum::<f64>()))]))
        };
        self.families.iter().map(tune).collect()
    }

    fn settings(&self, rows: &[usize], families: &[Family]) -> Result<Settings> {
        match &self.tuned_once {
            Some(settings) => Ok(settings.clone()),
            None => Ok(families.iter().copied().zip(self.study.tune(rows, families, None)?).collect()),
        }
    }

    fn choosing_folds(&self, fold: &Fold) -> Vec<Fold> {
        if self.study.protocol == Protocol::Paper {
            Vec::new()
        } else {
            self.study.inner_folds(&fold.train, CHOOSING_ROWS)
        }
    }

    /// Every point of a fold, and the one that its training rows alone would choose. The best of hundreds of points
    /// flatters, and the score of that choice does not.
    fn fold(&self, fold: &Fold) -> Result<(Explored, Option<Point>)> {
        let (study, mut explored, mut choice) = (self.study, Explored::default(), None);
        if !self.methods.is_empty() {
            let settings = self.settings(&fold.train, &self.families)?;
            explored = explore(study, fold, &self.methods, &settings)?;
            let mut inner = curves(
                &study.each(&self.choosing_folds(fold), |inner| explore(study, inner, &self.methods, &settings))?,
            );
            inner.retain(|point, _| explored.trials.contains_key(point));
            choice = smallest_good(&inner);
        }
        if self.with_pca {
            explored.add_pca(study, fold, self.share)?;
        }
        Ok((explored, choice))
    }

    /// The features of a point when rows of all folds choose them, and the setting of the model on those.
    fn finally(&self, (method, family, size): Point, rows: Vec<usize>) -> Result<(Vec<usize>, Setting)> {
        let (study, whole) = (self.study, Fold { train: rows, test: Vec::new() });
        if method == Method::Pca {
            let setting = study.tune(&whole.train, &[family], Some(self.share))?[0];
            return Ok(((0..study.numbers.names.len()).collect(), study.grid.in_full(setting)));
        }
        let ranker = method.ranker(family).unwrap_or(family);
        let settings = self.settings(&whole.train, &[family, ranker][..1 + usize::from(ranker != family)])?;
        let stage = study.stage(&whole, None)?;
        let finder = Finder::new(study, &whole, &stage, &[method]);
        let steps = finder.path(method, settings[&ranker])?.steps;
        let features =
            steps.into_iter().map(|step| step.features).find(|features| features.len() <= size).unwrap_or_default();
        let setting = study.grid.in_full(finder.adjusted(settings[&family], &features));
        Ok((features, setting))
    }
}
