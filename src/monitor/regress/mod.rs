//! Predicts a structure's response from its loads by boosted regression trees, with a warning band.

mod inputs;
mod linear;
mod results;
mod timing;
mod tuning;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::compute::stats::extent;
use crate::dataset::{Chronology, Data, Dataset, Extraction, FlaggedWindows, Until};
use crate::io::model::Stored;
use crate::io::table::columns::{floats, integers, table, truths};
use crate::learn::boost::{Booster, MOST_ROWS};
use crate::learn::prepare::Scaler;
use crate::{Error, Outcome, Result, Run};
use inputs::{Derived, Inputs};
use linear::Linear;
pub use results::{Errors, Regression};
pub use timing::time_boosting;
use tuning::{Fixed, LEAST_ROWS, fit, tune};

/// Rows that are prepared at once.
const BLOCK_ROWS: usize = 1 << 16;

/// What to predict, and from what.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegressOptions {
    /// The column to predict; it may have far fewer values than the inputs.
    pub target: String,
    /// The loads, such as the water level and the air temperature; the linear model takes the first for the level.
    pub inputs: Vec<String>,
    /// The last date or year of training, or for a table with no dates a count of rows; by default all rows.
    pub train_until: Option<Until>,
    /// Fix a setting: trees, rate, depth, leaf, subsample, or elapsed (1 to learn from the elapsed time, 0 not to).
    pub params: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// A regression as it is saved and applied.
#[derive(Serialize, Deserialize)]
pub struct Regressor {
    target: String,
    inputs: Inputs,
    extraction: Option<Extraction>,
    /// Of each input in training.
    ranges: Vec<[f64; 2]>,
    /// The trees take this many of the derived columns.
    width: usize,
    scaler: Scaler,
    booster: Booster,
    linear: Linear,
    /// Half its width.
    band: f64,
    last_training_date: Option<i64>,
}

impl Stored for Regressor {
    const KIND: &str = "regression";
}

/// A table's rows, earliest first, with what the model makes of them.
struct Predicted {
    order: Chronology,
    derived: Derived,
    observed: Vec<f64>,
    values: Vec<f64>,
    linear: Vec<f64>,
    /// So many of the first rows lie in the training period.
    training: usize,
    outside: Vec<bool>,
}

/// Learns the target from the inputs up to a date, and predicts all rows.
///
/// The tables are `predictions`, `influence` and `dependence`.
pub fn regress(data: &Data, options: &RegressOptions, run: &Run) -> Result<Outcome<Regression>> {
    let fixed = Fixed::new(&options.params)?;
    if !data.columns.is_empty() || options.inputs.is_empty() {
        return Err(Error::Settings("name the columns to learn from with ‹inputs›".into()));
    }
    run.install(|compute| {
        let mut input = Dataset::open(data, &[], &options.inputs)?;
        let (mut order, mut target) = (input.chronology()?, input.take_named(std::slice::from_ref(&options.target))?);
        order.notes.extend(input.notes(compute.spelling));
        let mut loads = input.take_matching(&options.inputs)?;
        [&mut target, &mut loads].into_iter().for_each(|columns| columns.pick_rows(&order.rows));
        let training = training_rows(&input, &order, options.train_until.as_ref())?;
        let used = [&target.infos[..], &loads.infos].concat();
        let faulty = [&mut target, &mut loads].map(|columns| input.leave_out_faults(columns, &order.rows[..training]));
        let mut flagged = input.faults.count(&used, &order.rows[..training]);
        if faulty.iter().all(|own| own.windows == 0) {
            flagged = FlaggedWindows::default();
        }
        order.notes.extend(flagged.note("training"));
        let later = input.faults.count(&used, &order.rows[training..]).in_words();
        order.notes.extend(
            later.map(|windows| format!("After training there are faults in {windows}, which were used as they are.")),
        );
        let (target, observed) = (target.names.swap_remove(0), target.columns.swap_remove(0));
        let rows: Vec<_> = (0..training).filter(|&row| !observed[row].is_nan()).collect();
        if !(LEAST_ROWS..=MOST_ROWS).contains(&rows.len()) {
            return Err(input.error(format!(
                "`{target}` has {} values in the training period, and it takes from {LEAST_ROWS} to {MOST_ROWS}",
                rows.len()
            )));
        }
        if let Some(empty) =
            loads.columns.iter().position(|column| column[..training].iter().all(|value| value.is_nan()))
        {
            return Err(input.error(format!("`{}` has no values in the training period", loads.names[empty])));
        }

        let mut inputs = Inputs::new(loads.names, order.dates(), training);
        let derived = inputs.derive(loads.columns, order.dates());
        inputs.remember(&derived, order.dates());
        let columns: Vec<_> = derived.columns.iter().map(Vec::as_slice).collect();
        let tuned = tune(&fixed, &columns, &observed, &rows, order.dates(), compute)?;
        let width = columns.len() - usize::from(inputs.is_dated() && !tuned.elapsed);
        let (scaler, booster) = fit(tuned.setting, &columns[..width], &observed, &rows, compute)?;
        let targets = Vec::from_iter(rows.iter().map(|&row| observed[row]));
        let regressor = Regressor {
            target,
            extraction: input.extraction(),
            ranges: columns
                .iter()
                .step_by(inputs.per_input())
                .take(inputs.names.len())
                .map(|column| extent(rows.iter().map(|&row| column[row])))
                .collect(),
            width,
            booster,
            scaler,
            linear: Linear::fit(&rows.iter().map(|&row| place(&inputs, &derived, row)).collect::<Vec<_>>(), &targets)?,
            band: tuned.band,
            last_training_date: order.date(training - 1),
            inputs,
        };
        let predicted = regressor.predict(order, derived, observed, training);
        Ok(results::outcome(&regressor, &input.path, &predicted, &tuned, &rows, flagged).of(data))
    })
}

fn training_rows(table: &Dataset, order: &Chronology, until: Option<&Until>) -> Result<usize> {
    match until.map(|until| (until, until.year().filter(|_| order.dated))) {
        None => Ok(order.rows.len()),
        Some((_, Some(year))) => table.rows_until(order, &Until::Date(format!("{year}-12-31"))),
        Some((until, None)) => table.rows_until(order, until),
    }
}

fn place(inputs: &Inputs, derived: &Derived, row: usize) -> linear::Place {
    (derived.columns[0][row], derived.columns.last().filter(|_| inputs.is_dated()).map(|days| days[row]))
}

impl Regressor {
    pub(crate) fn columns(&self) -> &[String] {
        &self.inputs.names
    }

    pub(crate) fn target(&self) -> &String {
        &self.target
    }

    pub(crate) fn extraction(&self) -> Option<&Extraction> {
        self.extraction.as_ref()
    }

    fn predict(&self, order: Chronology, derived: Derived, observed: Vec<f64>, training: usize) -> Predicted {
        let (columns, rows) = (
            Vec::from_iter(derived.columns[..self.width].iter().map(Vec::as_slice)),
            Vec::from_iter(0..observed.len()),
        );
        let values =
            rows.chunks(BLOCK_ROWS).flat_map(|rows| self.booster.predict(&self.scaler.apply(&columns, rows))).collect();
        let linear = rows.iter().map(|&row| self.linear.predict(place(&self.inputs, &derived, row))).collect();
        let loads = || columns.iter().step_by(self.inputs.per_input()).zip(&self.ranges);
        let outside = rows
            .iter()
            .map(|&row| loads().any(|(column, [low, high])| column[row] < *low || column[row] > *high))
            .collect();
        Predicted { order, derived, observed, values, linear, training, outside }
    }

    /// The same columns as its own `predictions`.
    pub(crate) fn apply(&self, input: &mut Dataset) -> Result<RecordBatch> {
        input.check_extraction(
            self.extraction.as_ref(),
            &[&self.inputs.names[..], std::slice::from_ref(&self.target)].concat(),
        )?;
        let (order, mut loads) = (input.chronology()?, input.take_named(&self.inputs.names)?);
        if self.inputs.is_dated() && !order.dated {
            return Err(input.error("it has no dates, and the model needs them"));
        }
        if let Some(empty) = loads.columns.iter().position(|column| column.iter().all(|value| value.is_nan())) {
            return Err(input.error(format!("`{}` has no values", loads.names[empty])));
        }
        let mut target = input.take_named(std::slice::from_ref(&self.target)).unwrap_or_default();
        [&mut target, &mut loads].into_iter().for_each(|columns| columns.pick_rows(&order.rows));
        let observed = target.columns.pop().unwrap_or_else(|| vec![f64::NAN; input.rows]);
        let training = order
            .dates()
            .zip(self.last_training_date)
            .map_or(0, |(dates, last)| dates.partition_point(|&date| date <= last));
        let derived = self.inputs.derive(loads.columns, order.dates());
        Ok(self.predict(order, derived, observed, training).table(self.band))
    }
}

impl Predicted {
    fn is_warning(&self, row: usize, band: f64) -> bool {
        (self.observed[row] - self.values[row]).abs() > band
    }

    fn table(&self, band: f64) -> RecordBatch {
        let rows = || 0..self.values.len();
        table([
            ("row", integers(self.order.rows.iter().copied())),
            ("time", self.order.time_column(rows())),
            ("observed", floats(self.observed.iter().copied())),
            ("predicted", floats(self.values.iter().copied())),
            ("lower", floats(self.values.iter().map(|value| value - band))),
            ("upper", floats(self.values.iter().map(|value| value + band))),
            ("training", truths(rows().map(|row| row < self.training))),
            ("warning", truths(rows().map(|row| self.is_warning(row, band)))),
            ("outside_training_range", truths(self.outside.iter().copied())),
            ("incomplete_inputs", truths(self.derived.incomplete.iter().copied())),
            ("hst", floats(self.linear.iter().copied())),
        ])
    }
}
