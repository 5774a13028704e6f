//! Boosting alone, for benchmarks.

use std::time::Instant;

use super::tuning::{Fixed, LEAST_ROWS, fit};
use crate::compute::stats::mean;
use crate::dataset::{Data, Dataset};
use crate::learn::boost::MOST_ROWS;
use crate::{Result, Run};

/// The seconds that it takes on the first four fifths of a table with a `target`, and the error on the rest.
pub fn time_boosting(data: &Data, params: &[String], run: &Run) -> Result<[f64; 2]> {
    run.install(|compute| {
        let mut input = Dataset::open(data, &[], &[])?;
        let (targets, numbers) =
            (input.take_named(&["target".into()])?.columns.swap_remove(0), input.take_chosen(&[])?);
        let (rows, columns) = (Vec::from_iter((0..input.rows).filter(|&row| !targets[row].is_nan())), numbers.slices());
        let (train, test) = rows.split_at(rows.len() * 4 / 5);
        if !(LEAST_ROWS..=MOST_ROWS).contains(&train.len()) {
            return Err(input.error("it has too few or too many rows with a target"));
        }
        let (setting, started) = (Fixed::new(params)?.largest(train.len()), Instant::now());
        let (scaler, booster) = fit(setting, &columns, &targets, train, compute)?;
        let seconds = started.elapsed().as_secs_f64();
        let predicted = booster.predict(&scaler.apply(&columns, test)).into_iter().zip(test);
        Ok([seconds, mean(predicted.map(|(predicted, &row)| (predicted - targets[row]).powi(2))).sqrt()])
    })
}
