//! The summary and the tables of a regression.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::effects::Effect;
use super::response::{Predicted, predictions};
use super::tuning::Tuned;
use super::warnings::{Errors, finding};
use super::{Regressor, report};
use crate::dataset::{ColumnInfo, FlaggedWindows};
use crate::io::table::columns::{floats, table, texts};
use crate::prose::listed;
use crate::{Model, Outcome};

/// The summary of [`regress`](crate::regress). Its own figures are those of the first target.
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
    /// Of the prediction, in the training period.
    pub training: Errors,
    /// Of the prediction, after it.
    pub test: Errors,
    /// Of the linear hydrostatic-season-time model, after it.
    pub hst_test: Errors,
    /// Each input's share of what the trees have learned, its trailing means included.
    pub influence: BTreeMap<String, f64>,
    /// Of `level`, `season` and `time` in the variance of the hydrostatic-season-time model. Empty without dates.
    pub shares: BTreeMap<String, f64>,
    /// Measured rows after training with an input outside its training range.
    pub outside_training_range: usize,
    /// The training windows whose faulty channels were left out.
    pub flagged_windows: FlaggedWindows,
    /// What limits the result.
    pub notes: Vec<String>,
    /// The summary of each target on its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Regression>,
}

/// All that is known of one target.
pub struct Target<'a> {
    pub info: &'a ColumnInfo,
    pub predicted: &'a Predicted<'a>,
    pub effects: Vec<Effect<'a>>,
    pub summary: Regression,
}

impl<'a> Target<'a> {
    pub fn new(
        model: &'a Regressor,
        (info, predicted, tuned): (&'a ColumnInfo, &'a Predicted, &Tuned),
        flagged_windows: &FlaggedWindows,
    ) -> Self {
        let (Predicted { observed, values, linear, .. }, training) = (predicted, predicted.loads.training);
        let (effects, band, name) = (predicted.effects(&model.inputs), tuned.band, &predicted.model.target);
        let short = (!tuned.by_year).then(|| {
            format!("{name} has less than two years to train on, so its band comes from errors over shorter periods ahead, and may be too narrow.")
        });
        let summary = Regression {
            finding: predicted.finding(),
            target: name.clone(),
            inputs: model.inputs.names.clone(),
            settings: tuned.to_string(),
            band,
            training: Errors::of(&observed[..training], &values[..training], band),
            test: predicted.errors(),
            hst_test: Errors::of(&observed[training..], &linear[training..], band),
            influence: effects.iter().map(|effect| (effect.name.into(), effect.influence)).collect(),
            shares: predicted.shares(),
            outside_training_range: predicted.later().filter(|&row| predicted.outside[row]).count(),
            flagged_windows: flagged_windows.clone(),
            notes: [short, predicted.range_note(), predicted.gap_note()].into_iter().flatten().collect(),
            targets: Vec::new(),
        };
        Self { info, predicted, effects, summary }
    }
}

/// `left_out` are the targets that had too few values to learn from.
pub fn outcome(
    model: &Regressor,
    path: &Path,
    (predicted, targets): (&[Predicted], &[Target]),
    left_out: &[String],
) -> Outcome<Regression> {
    let order = &predicted[0].loads.order;
    let undated = "The table has no dates, so no trailing means, season or elapsed time were derived.";
    let mut notes = Vec::from_iter(order.notes.iter().cloned().chain((!order.dated).then(|| undated.into())));
    notes.extend(targets.iter().flat_map(|own| own.summary.notes.clone()));
    let mut finding = finding(predicted);
    if !left_out.is_empty() {
        finding += &format!(" Not checked, for having too few values in the training period: {}.", listed(left_out));
    }
    let each = targets.iter().map(|own| own.summary.clone()).collect();
    let summary = Regression { finding, notes, targets: each, ..targets[0].summary.clone() };

    let effects = || targets.iter().flat_map(|own| own.effects.iter().map(|effect| (&own.summary.target, effect)));
    let points =
        || effects().flat_map(|(target, effect)| effect.curve.iter().map(move |point| (target, effect.name, point)));
    let influence = table([
        ("input", texts(effects().map(|row| row.1.name))),
        ("influence", floats(effects().map(|row| row.1.influence))),
        ("target", texts(effects().map(|row| row.0))),
    ]);
    let dependence = table([
        ("input", texts(points().map(|point| point.1))),
        ("value", floats(points().map(|point| point.2[0]))),
        ("predicted", floats(points().map(|point| point.2[1]))),
        ("target", texts(points().map(|point| point.0))),
    ]);
    let tables = vec![("predictions", predictions(predicted)), ("influence", influence), ("dependence", dependence)];
    let page = report::page(&summary, path, targets);
    Outcome::new(summary, tables, Some(Model::of(model)), page)
}
