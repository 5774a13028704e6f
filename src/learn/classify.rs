//! Cross-validates classifiers, and fits the best.

use serde::Serialize;

use super::findings::with_error;
use super::model::{Setting, search};
use super::select::anova;
use super::study::{Stage, Study};
use super::{Chance, Classifier, ClassifyOptions, Family, Prediction, Protocol, Run, Scores, StudyFacts};
use crate::compute::stats::{argmax, argsort_descending, deviation, mean};
use crate::dataset::Data;
use crate::io::table::columns::{floats, integers, table, texts};
use crate::prose::{percent, rounded};
use crate::report::Page;
use crate::{Model, Outcome, Result};

const MOST_VALUES_FOR_SLOW_MODELS: usize = 20_000_000;

/// The summary of [`classify`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Classification {
    /// The result in words.
    pub finding: String,
    /// The model with the highest mean F1; the first among equals.
    pub best: Family,
    /// Its settings in the saved model.
    pub settings: String,
    /// Each model that was tried.
    pub models: Vec<ModelScores>,
    /// What guessing would give.
    pub chance: Chance,
    /// What was studied.
    #[serde(flatten)]
    pub study: StudyFacts,
}

/// How one model did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelScores {
    /// Its kind.
    pub model: Family,
    /// The means over the folds.
    #[serde(flatten)]
    pub scores: Scores,
    /// The standard deviation of F1 over the folds.
    pub f1_deviation: f64,
    /// The standard error of its mean.
    pub standard_error: f64,
    /// Those of each fold.
    pub settings: Vec<String>,
}

/// One model in one fold.
#[derive(Clone)]
struct Trial {
    setting: Setting,
    scores: Scores,
    predicted: Vec<u32>,
}

/// Cross-validates classifiers on a labelled table, and fits the best on all of it.
///
/// The tables are `scores` and `predictions`.
pub fn classify(data: &Data, options: &ClassifyOptions, run: &Run) -> Result<Outcome<Classification>> {
    run.install(|compute| {
        let mut study = Study::new(data, options, compute)?;
        study.leave_out_slow_models(options, MOST_VALUES_FOR_SLOW_MODELS);
        compute.watch.plan(study.folds.len() * (study.families.len() + 1) + 1);
        let trials = cross_validate(&study, options.pca)?;
        let models: Vec<_> =
            study.families.iter().zip(&trials).map(|(&model, folds)| ModelScores::of(model, folds)).collect();
        let best = argmax(models.iter().map(|model| model.scores.f1));
        let setting = match study.protocol {
            Protocol::Paper => trials[best][0].setting,
            Protocol::Nested => {
                study.grid.in_full(study.tune(&study.all_rows(), &[models[best].model], options.pca)?[0])
            }
        };
        let classifier = Classifier::fit(&study, setting, options.pca)?;
        let drift = study.drift(setting, options.pca, None)?;
        compute.watch.step()?;

        let predicted: Vec<_> =
            trials.iter().map(|folds| study.by_row(folds.iter().map(|trial| &trial.predicted[..]))).collect();
        let chance = study.chance(&predicted.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let subject = format!("The best model ({})", models[best].model.title());
        let finding = study.finding(&subject, models[best].scores.f1, &chance, drift).text;
        let summary = Classification {
            finding,
            best: models[best].model,
            settings: setting.to_string(),
            models,
            chance,
            study: study.facts(drift),
        };
        let page = page(&study, &summary, &predicted[best], classifier.importances());
        let tables =
            vec![("scores", scores_table(&study, &trials)), ("predictions", predictions_table(&study, &predicted))];
        Ok(Outcome::new(summary, tables, Some(Model::of(&classifier)), page).of(data))
    })
}

/// By family and fold.
fn cross_validate(study: &Study, pca: Option<f64>) -> Result<Vec<Vec<Trial>>> {
    let by_fold = study.each(&study.folds, |fold| {
        let grids: Vec<Vec<Setting>> = match study.protocol {
            Protocol::Paper => study.families.iter().map(|&family| study.grid.settings(family)).collect(),
            Protocol::Nested => study
                .tune(&fold.train, &study.families, pca)?
                .into_iter()
                .map(|setting| vec![study.grid.in_full(setting)])
                .collect(),
        };
        study.compute.watch.step()?;
        let Stage { train, test } = study.stage(fold, pca)?;
        study.each(&grids, |grid| {
            let judge = |found: Prediction| (Scores::of(&test.labels, &found, test.classes), found.classes);
            let judged = search(grid, (&train, &test.x), study.compute, judge)?;
            study.compute.watch.step()?;
            Ok(grid
                .iter()
                .zip(judged)
                .map(|(&setting, (scores, predicted))| Trial { setting, scores, predicted })
                .collect::<Vec<_>>())
        })
    })?;
    let best_of = |family: usize| {
        let f1 = |setting: usize| mean(by_fold.iter().map(|fold| fold[family][setting].scores.f1));
        let best = argmax((0..by_fold[0][family].len()).map(f1));
        by_fold.iter().map(|fold| fold[family][best].clone()).collect()
    };
    Ok((0..study.families.len()).map(best_of).collect())
}

impl ModelScores {
    fn of(model: Family, folds: &[Trial]) -> Self {
        let scores: Vec<_> = folds.iter().map(|trial| trial.scores).collect();
        let f1_deviation = deviation(&scores.iter().map(|scores| scores.f1).collect::<Vec<_>>());
        Self {
            model,
            scores: Scores::mean(&scores),
            f1_deviation,
            standard_error: f1_deviation / (folds.len() as f64).sqrt(),
            settings: folds.iter().map(|trial| trial.setting.to_string()).collect(),
        }
    }
}

fn scores_table(study: &Study, trials: &[Vec<Trial>]) -> arrow_array::RecordBatch {
    let rows = || {
        study
            .families
            .iter()
            .zip(trials)
            .flat_map(|(family, folds)| folds.iter().enumerate().map(move |(fold, trial)| (family, fold, trial)))
    };
    let keys = [("model", texts(rows().map(|row| row.0.to_string()))), ("fold", integers(rows().map(|row| row.1)))];
    let scores = Scores::NAMES
        .into_iter()
        .enumerate()
        .map(|(index, name)| (name, floats(rows().map(|row| row.2.scores.values()[index]))));
    table(keys.into_iter().chain(scores).chain([("settings", texts(rows().map(|row| row.2.setting.to_string())))]))
}

fn predictions_table(study: &Study, predicted: &[Vec<u32>]) -> arrow_array::RecordBatch {
    let numbers: Vec<_> = study.folds.iter().enumerate().map(|(number, fold)| vec![number; fold.test.len()]).collect();
    let (folds, models) = (study.by_row(numbers.iter().map(Vec::as_slice)), study.families.len());
    let names = |classes: &[u32]| texts(classes.iter().map(|&class| &study.class_names[class as usize]));
    table([
        ("model", texts(study.families.iter().flat_map(|family| std::iter::repeat_n(family.to_string(), folds.len())))),
        ("row", integers(study.table_rows.repeat(models))),
        ("fold", integers(folds.repeat(models))),
        ("label", names(&study.labels.repeat(models))),
        ("predicted", names(&predicted.concat())),
    ])
}

fn page(study: &Study, summary: &Classification, predicted: &[u32], importances: Option<&[f64]>) -> Page {
    let mut page = Page::new("Classification of states", &study.path, &summary.finding, &summary.study.notes);
    let row = |model: &ModelScores| {
        let Scores { accuracy, balanced_accuracy, f1, mcc, roc_auc, .. } = model.scores;
        let usual = &model.settings
            [argmax(model.settings.iter().map(|own| model.settings.iter().filter(|other| *other == own).count()))];
        let f1 = with_error(f1, model.standard_error);
        [
            model.model.to_string(),
            f1,
            percent(accuracy),
            percent(balanced_accuracy),
            format!("{mcc:.3}"),
            rounded(roc_auc),
            usual.clone(),
        ]
    };
    let balanced = percent(1.0 / study.class_names.len() as f64);
    let guess = ["chance", &percent(summary.chance.f1), &percent(summary.chance.accuracy), &balanced, "0", "0.5", ""]
        .map(String::from);
    let order = argsort_descending(&summary.models.iter().map(|model| model.scores.f1).collect::<Vec<_>>());
    let text = format!(
        "{} The F1 score is 100% when every row is classified correctly; ± is its standard error over the folds.",
        summary.study.method()
    );
    page.section("The models", text).table(
        ["model", "F1", "accuracy", "balanced", "MCC", "ROC-AUC", "usual settings"],
        order.iter().map(|&at| row(&summary.models[at])).chain([guess]),
    );
    study.report_confusion(predicted, &mut page);

    let all = study.scaled(&study.all_rows());
    let (values, text) = match importances {
        Some(values) => {
            (values.to_vec(), "Each feature's importance in the saved trees: its share of the decrease in impurity.")
        }
        None => (
            anova(&all),
            "How well each feature separates the states on its own: the F statistic of an analysis of variance (ANOVA).",
        ),
    };
    let label = if importances.is_some() { percent } else { rounded };
    study.report_importances(
        &values,
        &format!("{text} The command `select` finds how few features are enough."),
        label,
        &mut page,
    );
    study.report_likeness(&all, &argsort_descending(&values), &mut page);
    page
}
