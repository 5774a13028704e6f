//! The summary, tables and report of a regression.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::tuning::Tuned;
use super::{Predicted, Regressor};
use crate::compute::stats::{argsort_descending, extent, mean};
use crate::dataset::FlaggedWindows;
use crate::io::table::columns::{floats, table, texts};
use crate::learn::boost::BoostSetting;
use crate::monitor::day_and_time;
use crate::prose::{count, percent, rounded};
use crate::report::{Axis, Chart, Page, bars};
use crate::{Model, Outcome};

/// Partial dependence is the mean over this many training rows, at this many values.
const BACKGROUND_ROWS: usize = 128;
const GRID: usize = 25;
const SHOWN_INPUTS: usize = 6;

/// The summary of [`regress`](crate::regress).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Regression {
    /// The result in words.
    pub finding: String,
    /// The column that is predicted.
    pub target: String,
    /// The columns that it is predicted from.
    pub inputs: Vec<String>,
    /// As `params` takes them.
    pub settings: String,
    /// Half the width of the warning band.
    pub band: f64,
    /// Of the trees, in the training period.
    pub training: Errors,
    /// Of the trees, after it.
    pub test: Errors,
    /// Of the linear hydrostatic-season-time model, after it.
    pub hst_test: Errors,
    /// Each input's share of what the trees have learned, its trailing means included.
    pub influence: BTreeMap<String, f64>,
    /// Measured rows after training with an input outside its training range.
    pub outside_training_range: usize,
    /// The training windows whose faulty channels were left out.
    pub flagged_windows: FlaggedWindows,
    /// What limits the result.
    pub notes: Vec<String>,
}

/// How far predictions are from the measurements. With no rows the figures are NaN.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Errors {
    /// Those that were measured.
    pub rows: usize,
    /// The mean absolute error.
    pub mae: f64,
    /// The root of the mean squared error.
    pub rmse: f64,
    /// The share of errors within the band.
    pub coverage: f64,
}

impl Errors {
    fn of(observed: &[f64], predicted: &[f64], band: f64) -> Self {
        let sizes = || {
            observed
                .iter()
                .zip(predicted)
                .map(|(observed, predicted)| (observed - predicted).abs())
                .filter(|size| !size.is_nan())
        };
        Self {
            rows: sizes().count(),
            mae: mean(sizes()),
            rmse: mean(sizes().map(|size| size * size)).sqrt(),
            coverage: mean(sizes().map(|size| f64::from(size <= band))),
        }
    }
}

/// An input's share of the gains, and the mean prediction while it is held at each of some values.
struct Effect<'a> {
    name: &'a str,
    influence: f64,
    curve: Vec<[f64; 2]>,
}

/// The most influential first. An input's trailing means are held with it, as if it had stood at that value for long.
fn effects<'a>(model: &'a Regressor, predicted: &Predicted, rows: &[usize]) -> Vec<Effect<'a>> {
    let columns: Vec<_> = predicted.derived.columns[..model.width].iter().map(Vec::as_slice).collect();
    let background = model
        .scaler
        .apply(&columns, &rows.iter().copied().step_by(rows.len().div_ceil(BACKGROUND_ROWS)).collect::<Vec<_>>());
    let effect = |(name, own): (&'a str, std::ops::Range<usize>)| {
        let [low, high] = extent(rows.iter().map(|&row| columns[own.start][row]));
        let at = |step: usize| {
            let (value, mut held) = (low + (high - low) * step as f64 / (GRID - 1) as f64, background.clone());
            own.clone().for_each(|column| held.col_mut(column).fill(model.scaler.scale(column, value)));
            [value, mean(model.booster.predict(&held))]
        };
        Effect {
            name,
            influence: model.booster.influences[own.clone()].iter().sum(),
            curve: (0..GRID).into_par_iter().map(at).collect(),
        }
    };
    let mut effects: Vec<_> = model
        .inputs
        .groups()
        .into_iter()
        .filter(|(_, own)| own.start < model.width)
        .map(|group| Some(effect(group)))
        .collect();
    argsort_descending(&effects.iter().flatten().map(|effect| effect.influence).collect::<Vec<_>>())
        .into_iter()
        .filter_map(|at| effects[at].take())
        .collect()
}

pub fn outcome(
    model: &Regressor,
    path: &Path,
    predicted: &Predicted,
    tuned: &Tuned,
    rows: &[usize],
    flagged_windows: FlaggedWindows,
) -> Outcome<Regression> {
    let (Predicted { observed, values, linear, training, order, .. }, band) = (predicted, model.band);
    let later = || (*training..values.len()).filter(|&row| !observed[row].is_nan());
    let (effects, outside) = (effects(model, predicted, rows), later().filter(|&row| predicted.outside[row]).count());
    let mut notes = order.notes.clone();
    notes.extend(
        (!order.dated)
            .then(|| "The table has no dates, so no trailing means, season or elapsed time were derived.".into()),
    );
    notes.extend((!tuned.by_year).then(|| "There are not two years to train on, so the band comes from errors over shorter periods ahead, and may be too narrow.".into()));
    notes.extend((outside > 0).then(|| format!("An input is outside its training range in {} after training. Trees cannot extrapolate, so a warning there may be false.", count(outside, "measured row"))));
    let test = Errors::of(&observed[*training..], &values[*training..], band);
    let hst_test = Errors::of(&observed[*training..], &linear[*training..], band);
    let (target, width) = (&model.target, rounded(band));
    let finding = match later().filter(|&row| predicted.is_warning(row, band)).collect::<Vec<_>>()[..] {
        _ if test.rows == 0 => format!(
            "{target} has no measurements after training. Later ones should lie within ±{width} of the prediction."
        ),
        [] => format!(
            "{target} behaves as it did in training: all {} since lie within the warning band of ±{width}.",
            count(test.rows, "measurement")
        ),
        ref warnings @ [first, ..] => {
            let when = order
                .date(first)
                .map_or(format!("in row {}", order.rows[first]), |date| format!("on {}", day_and_time(date)));
            format!(
                "{target} left the warning band of ±{width} in {} of its {} since training, first {when}. About one in twenty is to be expected.",
                warnings.len(),
                count(test.rows, "measurement")
            )
        }
    };
    let BoostSetting { trees, rate, depth, leaf, subsample } = tuned.setting;
    let summary = Regression {
        finding,
        target: target.clone(),
        inputs: model.inputs.names.clone(),
        settings: format!(
            "trees={trees} rate={rate} depth={depth} leaf={leaf} subsample={subsample} elapsed={}",
            u8::from(tuned.elapsed)
        ),
        band,
        training: Errors::of(&observed[..*training], &values[..*training], band),
        test,
        hst_test,
        influence: effects.iter().map(|effect| (effect.name.into(), effect.influence)).collect(),
        outside_training_range: outside,
        flagged_windows,
        notes,
    };
    let points = || effects.iter().flat_map(|effect| effect.curve.iter().map(|point| (effect.name, point)));
    let tables = vec![
        ("predictions", predicted.table(band)),
        (
            "influence",
            table([
                ("input", texts(effects.iter().map(|effect| effect.name))),
                ("influence", floats(effects.iter().map(|effect| effect.influence))),
            ]),
        ),
        (
            "dependence",
            table([
                ("input", texts(points().map(|point| point.0))),
                ("value", floats(points().map(|point| point.1[0]))),
                ("predicted", floats(points().map(|point| point.1[1]))),
            ]),
        ),
    ];
    let page = page(&summary, path, predicted, &effects);
    Outcome::new(summary, tables, Some(Model::of(model)), page)
}

fn page(summary: &Regression, path: &Path, predicted: &Predicted, effects: &[Effect]) -> Page {
    let (Predicted { observed, values, training, order, .. }, band) = (predicted, summary.band);
    let mut page = Page::new("Response against loads", path, &summary.finding, &summary.notes);
    let first = observed.iter().position(|value| !value.is_nan()).unwrap_or(0);
    let shown = first
        ..observed
            .iter()
            .rposition(|value| !value.is_nan())
            .filter(|&last| last >= *training)
            .map_or(values.len(), |last| last + 1);
    let chart = |rows: std::ops::Range<usize>| {
        let measured = |warning: bool| {
            let chosen = rows.clone().filter(move |&row| {
                !observed[row].is_nan() && warning == (row >= *training && predicted.is_warning(row, band))
            });
            chosen.map(|row| [order.place(row), observed[row]])
        };
        Chart::new(order.axis(), Axis::Linear(summary.target.clone()), 300.0)
            .band(
                "warning band",
                (rows.start.max(*training)..rows.end)
                    .map(|row| [order.place(row), values[row] - band, values[row] + band]),
            )
            .line("predicted", 0, rows.clone().map(|row| [order.place(row), values[row]]))
            .dots("measured", 5, measured(false))
            .dots("outside the band", 1, measured(true))
            .draw("Measured against predicted")
    };
    let text = "The band starts where training ends. Its width is twice the typical error made when a training year was predicted from the years before it.";
    let section = page.section("Measured against predicted", text).figure(chart(shown.clone()));
    if *training < shown.end {
        section.figure(chart(*training..shown.end));
    }

    let row = |(model, period, errors, banded): (&str, &str, Errors, bool)| {
        [
            model.into(),
            period.into(),
            errors.rows.to_string(),
            rounded(errors.mae),
            rounded(errors.rmse),
            if banded { percent(errors.coverage) } else { String::new() },
        ]
    };
    let rows = [
        ("boosted trees", "after training", summary.test, true),
        ("linear (HST)", "after training", summary.hst_test, false),
        ("boosted trees", "training", summary.training, false),
    ];
    let text = format!(
        "The linear model is the usual hydrostatic-season-time one, with {} as the level. The settings of the trees are {}.",
        summary.inputs[0], summary.settings
    );
    page.section("Errors", text)
        .table(["model", "period", "rows", "mean absolute error", "RMS error", "inside the band"], rows.map(row));
    let influences: Vec<_> =
        effects.iter().take(25).map(|effect| (effect.name, effect.influence, percent(effect.influence))).collect();
    page.section("What drives it", "Each input's share of what the trees have learned, its trailing means included.")
        .figure(bars("Influences", &influences));
    let section =
        page.section("How it responds", "The mean prediction while one input is held at a value (partial dependence).");
    for Effect { name, curve, .. } in effects.iter().take(SHOWN_INPUTS) {
        section.figure(
            Chart::new(Axis::Linear((*name).into()), Axis::Linear(summary.target.clone()), 220.0)
                .line("", 0, curve.iter().copied())
                .draw(name),
        );
    }
    page
}
