//! How far the measurements after training lie from the prediction, in figures and in words.

use serde::Serialize;

use super::response::Predicted;
use crate::compute::stats::mean;
use crate::monitor::day_and_time;
use crate::prose::{count, listed, rounded};

/// By chance, one measurement in twenty is outside the band. This many in a row are worth a word.
const NOTABLE_RUN: usize = 3;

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
    /// The measurements outside it.
    pub warnings: usize,
}

impl Errors {
    pub(super) fn of(observed: &[f64], predicted: &[f64], band: f64) -> Self {
        let sizes = || {
            let all = observed.iter().zip(predicted).map(|(observed, predicted)| (observed - predicted).abs());
            all.filter(|size| !size.is_nan())
        };
        Self {
            rows: sizes().count(),
            mae: mean(sizes()),
            rmse: mean(sizes().map(|size| size * size)).sqrt(),
            coverage: mean(sizes().map(|size| f64::from(size <= band))),
            warnings: sizes().filter(|&size| size > band).count(),
        }
    }
}

impl Predicted<'_> {
    /// After training.
    pub fn errors(&self) -> Errors {
        let from = self.loads.training;
        Errors::of(&self.observed[from..], &self.values[from..], self.model.band)
    }

    /// The date of a row, or else its number.
    pub fn when(&self, row: usize) -> String {
        self.loads.order.date(row).map_or(format!("row {}", self.loads.order.rows[row]), day_and_time)
    }

    /// The latest measurements that are all outside the band, the last one first.
    pub fn latest_warnings(&self) -> Vec<usize> {
        self.later().rev().take_while(|&row| self.is_warning(row)).collect()
    }

    pub fn finding(&self) -> String {
        let (target, band, errors) = (&self.model.target, rounded(self.model.band), self.errors());
        let Some(last) = self.later().next_back().map(|row| self.when(row)) else {
            return format!(
                "{target} has no measurements after training, so nothing was checked. Later ones should lie within {band} of the prediction."
            );
        };
        let measurements = count(errors.rows, "measurement");
        let Some(first) = self.later().find(|&row| self.is_warning(row)).map(|row| self.when(row)) else {
            return format!(
                "{target} behaves as it did in training: none of the {measurements} since, up to {last}, is outside the warning band of {band} each way."
            );
        };
        let on = if self.loads.order.dated { "on" } else { "in" };
        let run = match &self.latest_warnings()[..] {
            run @ [.., start] if run.len() >= NOTABLE_RUN => format!(
                " The latest {} are all outside it, from {} on, and differ from the prediction by {} on average.",
                run.len(),
                self.when(*start),
                rounded(mean(run.iter().map(|&row| self.residual(row))))
            ),
            _ => String::new(),
        };
        format!(
            "{target} left the warning band of {band} each way in {} of its {measurements} since training, first {on} {first}. About one in twenty is to be expected.{run} The last measurement is of {last}.",
            errors.warnings
        )
    }

    pub fn range_note(&self) -> Option<String> {
        let outside = self.later().filter(|&row| self.outside[row]).count();
        (outside > 0).then(|| {
            format!(
                "An input is outside its training range in {} of {} after training. The prediction is less certain there, so a warning may be false.",
                count(outside, "measurement"),
                self.model.target
            )
        })
    }

    pub fn gap_note(&self) -> Option<String> {
        let doubtful = self.later().filter(|&row| self.is_warning(row) && self.loads.derived.incomplete[row]).count();
        (doubtful > 0).then(|| {
            format!(
                "An input was missing, or had too little history, at {} of {}.",
                count(doubtful, "warning"),
                self.model.target
            )
        })
    }
}

/// Of several targets, those with warnings come first.
pub fn finding(targets: &[Predicted]) -> String {
    if let [only] = targets {
        return only.finding();
    }
    let (mut warned, mut lasting, mut calm, mut unchecked) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for own in targets {
        let (Errors { rows, warnings, .. }, name) = (own.errors(), own.model.target.clone());
        if let run @ [.., start] = &own.latest_warnings()[..]
            && run.len() >= NOTABLE_RUN
        {
            lasting.push(format!("{name} (since {})", own.when(*start)));
        }
        match (rows, warnings) {
            (0, _) => unchecked.push(name),
            (_, 0) => calm.push(name),
            _ => warned.push(format!("{name} ({warnings} of {})", count(rows, "measurement"))),
        }
    }
    let sentences = [
        (
            warned,
            "Left the warning band since training",
            " About one measurement in twenty is to be expected outside it.",
        ),
        (lasting, "Still outside it", ""),
        (calm, "Stayed within the warning band since training", ""),
        (unchecked, "Not checked, for having no measurements after training", ""),
    ];
    let told = sentences.iter().filter(|sentence| !sentence.0.is_empty());
    Vec::from_iter(told.map(|(names, start, end)| format!("{start}: {}.{end}", listed(names)))).join(" ")
}
