//! Predicts a structure's responses from its loads, by boosted trees and ridge regression, with a warning band.

mod effects;
mod inputs;
mod linear;
mod report;
mod response;
mod results;
mod ridge;
mod timing;
mod tuning;
mod warnings;

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::dataset::{Chronology, Data, Dataset, Extraction, FlaggedWindows, Numbers, Until};
use crate::io::model::Stored;
use crate::learn::boost::MOST_ROWS;
use crate::{Error, Outcome, Result, Run};
use inputs::Inputs;
use response::{Loads, Response, predictions};
pub use results::Regression;
use results::Target;
pub use timing::time_boosting;
use tuning::{Fixed, LEAST_ROWS, tune};
pub use warnings::Errors;

/// A row of `predictions`, with what it is made from.
const BYTES_PER_PREDICTION: u64 = 160;

/// What to predict, and from what.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegressOptions {
    /// The column to predict; it may have far fewer values than the inputs.
    pub target: String,
    /// More such columns, as names or globs. Each gets a model of its own.
    pub targets: Vec<String>,
    /// The loads, such as the water level and the air temperature; the linear models take the first as the water level.
    pub inputs: Vec<String>,
    /// The last date or year of training, or for a table with no dates a count of rows; by default all rows.
    pub train_until: Option<Until>,
    /// Fix a setting: trees, rate, depth, leaf, subsample, elapsed (1 to learn from the elapsed time, 0 not to), or
    /// ridge (that model's share of the prediction; 0 for the trees alone).
    pub params: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// A regression as it is saved and applied.
#[derive(Serialize, Deserialize)]
pub struct Regressor {
    inputs: Inputs,
    extraction: Option<Extraction>,
    last_training_date: Option<i64>,
    /// Laid out as the only target of a model of version 0.1.0 is.
    #[serde(flatten)]
    first: Response,
    #[serde(default)]
    others: Vec<Response>,
}

impl Stored for Regressor {
    const KIND: &str = "regression";
}

/// What a saved regression makes of a table.
pub struct Applied {
    /// The same columns as its own `predictions`.
    pub predictions: RecordBatch,
    pub finding: String,
    /// Of each target, after training.
    pub errors: BTreeMap<String, Errors>,
    pub notes: Vec<String>,
}

/// Learns each target from the inputs up to a date, and predicts all rows.
///
/// The tables are `predictions`, `influence` and `dependence`.
pub fn regress(data: &Data, options: &RegressOptions, run: &Run) -> Result<Outcome<Regression>> {
    let fixed = Fixed::new(&options.params)?;
    let asked = Vec::from_iter([&options.target].into_iter().chain(&options.targets).filter(|name| !name.is_empty()));
    if asked.is_empty() {
        return Err(Error::Settings("name the column to predict with ‹target›".into()));
    }
    if !data.columns.is_empty() || options.inputs.is_empty() {
        return Err(Error::Settings("name the columns to learn from with ‹inputs›".into()));
    }
    run.install(|compute| {
        let mut input = Dataset::open(data, &[], &options.inputs)?;
        // A comma separates names, unless it is part of one.
        let names = asked.iter().flat_map(|&name| name.splitn(if input.has(name) { 1 } else { usize::MAX }, ','));
        let names = Vec::from_iter(names.map(String::from));
        let (mut order, mut targets) = (input.chronology()?, input.take_matching(&names)?);
        order.notes.extend(input.notes(compute.spelling));
        let mut raw = input.take_matching(&options.inputs)?;
        input.check_memory(targets.names.len(), BYTES_PER_PREDICTION)?;
        [&mut targets, &mut raw].into_iter().for_each(|columns| columns.pick_rows(&order.rows));
        let training = training_rows(&input, &order, options.train_until.as_ref())?;
        let flagged = leave_out_faults(&mut input, [&mut targets, &mut raw], &mut order, training);
        let left_out = drop_scarce(&input, &mut targets, training)?;
        if let Some(empty) = raw.columns.iter().position(|column| column[..training].iter().all(|value| value.is_nan()))
        {
            return Err(input.error(format!("`{}` has no values in the training period", raw.names[empty])));
        }

        let mut inputs = Inputs::new(raw.names, order.dates(), training);
        let derived = inputs.derive(raw.columns, order.dates());
        inputs.remember(&derived, order.dates());
        let loads = Loads { order, derived, dated: inputs.is_dated(), training };
        let (mut responses, mut settings) = (Vec::new(), Vec::new());
        for (name, observed) in targets.names.iter().zip(&targets.columns) {
            let tuned = tune(&fixed, &loads, observed, compute)?;
            responses.push(Response::fit((name, observed), (&inputs, &loads), &tuned, compute)?);
            settings.push(tuned);
        }
        let (extraction, last_training_date) = (input.extraction(), loads.order.date(training - 1));
        let model = Regressor { inputs, extraction, last_training_date, first: responses.remove(0), others: responses };
        let predicted =
            model.responses().zip(targets.columns).map(|(own, observed)| own.predict(&model.inputs, &loads, observed));
        let predicted = Vec::from_iter(predicted);
        let described = (0..predicted.len())
            .map(|at| Target::new(&model, (&targets.infos[at], &predicted[at], &settings[at]), &flagged));
        Ok(results::outcome(&model, &input.path, (&predicted, &Vec::from_iter(described)), &left_out).of(data))
    })
}

fn training_rows(table: &Dataset, order: &Chronology, until: Option<&Until>) -> Result<usize> {
    match until.map(|until| (until, until.year().filter(|_| order.dated))) {
        None => Ok(order.rows.len()),
        Some((_, Some(year))) => table.rows_until(order, &Until::Date(format!("{year}-12-31"))),
        Some((until, None)) => table.rows_until(order, until),
    }
}

/// Of the training rows alone. The notes tell of the faults before and after.
fn leave_out_faults(
    input: &mut Dataset,
    columns: [&mut Numbers; 2],
    order: &mut Chronology,
    training: usize,
) -> FlaggedWindows {
    let (used, (before, after)) = ([&columns[0].infos[..], &columns[1].infos].concat(), order.rows.split_at(training));
    let faulty = columns.map(|columns| input.leave_out_faults(columns, before).windows);
    let flagged = if faulty == [0, 0] { FlaggedWindows::default() } else { input.faults.count(&used, before) };
    let later = input.faults.count(&used, after).in_words();
    order.notes.extend(flagged.note("training"));
    order.notes.extend(
        later.map(|windows| format!("After training there are faults in {windows}, which were used as they are.")),
    );
    flagged
}

/// Removes the targets with too few values to learn from, and returns their names. Fails if none is left.
fn drop_scarce(input: &Dataset, targets: &mut Numbers, training: usize) -> Result<Vec<String>> {
    let counts = targets.columns.iter().map(|column| column[..training].iter().filter(|value| !value.is_nan()).count());
    let counts = Vec::from_iter(counts);
    let most = crate::compute::stats::argmax(&counts);
    if !(LEAST_ROWS..=MOST_ROWS).contains(&counts[most]) {
        return Err(input.error(format!(
            "`{}` has {} values in the training period, and it takes from {LEAST_ROWS} to {MOST_ROWS}",
            targets.names[most], counts[most]
        )));
    }
    Ok(targets.retain(|at, _| counts[at] >= LEAST_ROWS))
}

impl Regressor {
    pub(crate) fn columns(&self) -> &[String] {
        &self.inputs.names
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &String> {
        self.responses().map(|own| &own.target)
    }

    fn responses(&self) -> impl Iterator<Item = &Response> {
        [&self.first].into_iter().chain(&self.others)
    }

    pub(crate) fn extraction(&self) -> Option<&Extraction> {
        self.extraction.as_ref()
    }

    pub(crate) fn apply(&self, input: &mut Dataset) -> Result<Applied> {
        let used = Vec::from_iter(self.inputs.names.iter().chain(self.targets()).cloned());
        input.check_extraction(self.extraction.as_ref(), &used)?;
        input.check_memory(self.targets().count(), BYTES_PER_PREDICTION)?;
        let (order, mut raw) = (input.chronology()?, input.take_named(&self.inputs.names)?);
        if self.inputs.is_dated() && !order.dated {
            return Err(input.error("it has no dates, and the model needs them"));
        }
        if let Some(empty) = raw.columns.iter().position(|column| column.iter().all(|value| value.is_nan())) {
            return Err(input.error(format!("`{}` has no values", raw.names[empty])));
        }
        raw.pick_rows(&order.rows);
        let training = order
            .dates()
            .zip(self.last_training_date)
            .map_or(0, |(dates, last)| dates.partition_point(|&date| date <= last));
        let derived = self.inputs.derive(raw.columns, order.dates());
        let loads = Loads { order, derived, dated: self.inputs.is_dated(), training };
        let predicted = Vec::from_iter(self.responses().map(|own| {
            let mut target = input.take_named(std::slice::from_ref(&own.target)).unwrap_or_default();
            target.pick_rows(&loads.order.rows);
            own.predict(&self.inputs, &loads, target.columns.pop().unwrap_or_else(|| vec![f64::NAN; input.rows]))
        }));
        Ok(Applied {
            predictions: predictions(&predicted),
            finding: warnings::finding(&predicted),
            errors: predicted.iter().map(|own| (own.model.target.clone(), own.errors())).collect(),
            notes: predicted.iter().flat_map(|own| [own.range_note(), own.gap_note()]).flatten().collect(),
        })
    }
}
