//! The model of one target, and what it makes of a table's rows.

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::inputs::{Columns, Derived, Inputs};
use super::linear::{Linear, Place};
use super::ridge::{Ridge, blend};
use super::tuning::{Tuned, fit};
use crate::Result;
use crate::compute::stats::extent;
use crate::dataset::{Chronology, time_array};
use crate::io::table::columns::{floats, integers, table, texts, truths};
use crate::learn::Compute;
use crate::learn::boost::Booster;
use crate::learn::prepare::Scaler;

/// Rows that are prepared at once.
const BLOCK_ROWS: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub target: String,
    /// Of each input in training.
    ranges: Vec<[f64; 2]>,
    /// It takes this many of the derived columns.
    pub width: usize,
    scaler: Scaler,
    pub booster: Booster,
    /// With its share of the prediction. Models of version 0.1.0 lack it.
    #[serde(default)]
    ridge: Option<(Ridge, f64)>,
    pub linear: Linear,
    /// Half its width.
    pub band: f64,
}

/// A table's rows, earliest first, with the inputs that all targets share.
pub struct Loads {
    pub order: Chronology,
    pub derived: Derived,
    /// The inputs have a season and an elapsed time.
    pub dated: bool,
    /// So many of the first rows lie in the training period.
    pub training: usize,
}

/// One target on those rows.
pub struct Predicted<'a> {
    pub model: &'a Response,
    pub loads: &'a Loads,
    pub observed: Vec<f64>,
    pub values: Vec<f64>,
    /// Of the hydrostatic-season-time model.
    pub linear: Vec<f64>,
    /// An input is outside its training range.
    pub outside: Vec<bool>,
}

impl Loads {
    pub fn columns(&self) -> Vec<&[f64]> {
        self.derived.columns.iter().map(Vec::as_slice).collect()
    }

    pub fn place(&self, row: usize) -> Place {
        (self.derived.columns[0][row], self.derived.columns.last().filter(|_| self.dated).map(|days| days[row]))
    }

    /// The training rows in which a target was measured.
    pub fn measured(&self, observed: &[f64]) -> Vec<usize> {
        (0..self.training).filter(|&row| !observed[row].is_nan()).collect()
    }
}

impl Response {
    pub fn fit(
        (target, observed): (&str, &[f64]),
        (inputs, loads): (&Inputs, &Loads),
        tuned: &Tuned,
        compute: &Compute,
    ) -> Result<Self> {
        let (all, rows) = (loads.columns(), loads.measured(observed));
        let columns = Columns::new(&all, loads.dated, tuned.elapsed);
        let (scaler, booster) = fit(tuned.setting, columns.used(), observed, &rows, compute)?;
        let ridge = (tuned.ridge > 0.0).then(|| Ridge::fit(&scaler, columns, observed, &rows)).transpose()?;
        let (places, targets): (Vec<_>, Vec<_>) = rows.iter().map(|&row| (loads.place(row), observed[row])).unzip();
        let ranges = all.iter().step_by(inputs.per_input()).take(inputs.names.len());
        compute.watch.step()?;
        Ok(Self {
            target: target.into(),
            ranges: ranges.map(|column| extent(rows.iter().map(|&row| column[row]))).collect(),
            width: columns.used().len(),
            scaler,
            booster,
            ridge: ridge.map(|ridge| (ridge, tuned.ridge)),
            linear: Linear::fit(&places, &targets)?,
            band: tuned.band,
        })
    }

    /// Of each row of the derived `columns`.
    pub fn values(&self, columns: &[&[f64]]) -> Vec<f64> {
        let (columns, rows) = (&columns[..self.width], Vec::from_iter(0..columns[0].len()));
        let of_block = |rows: &[usize]| {
            let mut values = self.booster.predict(&self.scaler.apply(columns, rows));
            if let Some((ridge, share)) = &self.ridge {
                let smooth = ridge.predict(&self.scaler, columns, rows);
                values.iter_mut().zip(smooth).for_each(|(value, smooth)| *value = blend(*value, smooth, *share));
            }
            values
        };
        rows.chunks(BLOCK_ROWS).flat_map(of_block).collect()
    }

    pub fn predict<'a>(&'a self, inputs: &Inputs, loads: &'a Loads, observed: Vec<f64>) -> Predicted<'a> {
        let (columns, rows) = (loads.columns(), 0..observed.len());
        let ranged = || columns.iter().step_by(inputs.per_input()).zip(&self.ranges);
        let is_outside = |row: usize| ranged().any(|(column, [low, high])| column[row] < *low || column[row] > *high);
        Predicted {
            model: self,
            loads,
            observed,
            values: self.values(&columns),
            linear: rows.clone().map(|row| self.linear.predict(loads.place(row))).collect(),
            outside: rows.map(is_outside).collect(),
        }
    }
}

impl Predicted<'_> {
    pub fn residual(&self, row: usize) -> f64 {
        self.observed[row] - self.values[row]
    }

    pub fn is_warning(&self, row: usize) -> bool {
        self.residual(row).abs() > self.model.band
    }

    /// The rows after training in which the target was measured.
    pub fn later(&self) -> impl DoubleEndedIterator<Item = usize> {
        (self.loads.training..self.values.len()).filter(|&row| !self.observed[row].is_nan())
    }
}

/// Every row for the first target, then for the second, and so on.
pub fn predictions(targets: &[Predicted]) -> RecordBatch {
    let Loads { order, derived, training, .. } = targets[0].loads;
    let rows = || targets.iter().flat_map(|own| (0..own.values.len()).map(move |row| (own, row)));
    table([
        ("row", integers(rows().map(|(_, row)| order.rows[row]))),
        ("time", time_array(rows().map(|(_, row)| order.times.as_ref().map(|times| times[row])), order.dated)),
        ("observed", floats(rows().map(|(own, row)| own.observed[row]))),
        ("predicted", floats(rows().map(|(own, row)| own.values[row]))),
        ("lower", floats(rows().map(|(own, row)| own.values[row] - own.model.band))),
        ("upper", floats(rows().map(|(own, row)| own.values[row] + own.model.band))),
        ("training", truths(rows().map(|(_, row)| row < *training))),
        ("warning", truths(rows().map(|(own, row)| own.is_warning(row)))),
        ("outside_training_range", truths(rows().map(|(own, row)| own.outside[row]))),
        ("incomplete_inputs", truths(rows().map(|(_, row)| derived.incomplete[row]))),
        ("hst", floats(rows().map(|(own, row)| own.linear[row]))),
        ("residual", floats(rows().map(|(own, row)| own.residual(row)))),
        ("target", texts(rows().map(|(own, _)| &own.model.target))),
    ])
}
