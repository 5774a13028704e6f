//! What the summaries and reports of `classify` and `select` both say about a study.

use std::collections::BTreeMap;

use serde::Serialize;

use super::clusters::{Clusters, Distance};
use super::study::Study;
use super::{Chance, Labelled, Protocol};
use crate::compute::stats::argsort_descending;
use crate::dataset::FlaggedWindows;
use crate::prose::{count, percent};
use crate::report::{self, Page};

/// Features that a report names.
pub(super) const SHOWN_FEATURES: usize = 20;
/// The correlation map shows the most important features up to this many.
const MAPPED_FEATURES: usize = 40;

/// What was studied.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StudyFacts {
    /// Those with a label.
    pub rows: usize,
    /// The rows of each class.
    pub classes: BTreeMap<String, usize>,
    /// The columns that were used.
    pub columns: Vec<String>,
    /// How models were tuned and tested.
    pub protocol: Protocol,
    /// Their number.
    pub folds: usize,
    /// The column whose equal rows stayed together.
    pub groups: Option<String>,
    /// Those whose faulty channels were left out.
    pub flagged_windows: FlaggedWindows,
    /// The GPU, if one was used.
    pub adapter: Option<String>,
    /// What limits the result.
    pub notes: Vec<String>,
}

impl Study<'_> {
    pub(super) fn distance(&self) -> Distance {
        if self.protocol == Protocol::Paper { Distance::Profiles } else { Distance::Correlation }
    }

    pub(super) fn chance(&self, predictions: &[&[u32]]) -> Chance {
        Chance::of(&self.labels, self.class_names.len(), &self.units, predictions, self.compute.seed)
    }

    pub(super) fn finding(&self, subject: &str, f1: f64, chance: &Chance) -> String {
        let (states, f1, guess) = (self.class_names.len(), percent(f1), percent(chance.f1));
        if chance.is_beaten() {
            format!(
                "{subject} tells the {states} states apart with an F1 score of {f1} on held-out rows, where guessing gives {guess}."
            )
        } else {
            format!(
                "The {states} states were not told apart better than by chance. {subject} has an F1 score of {f1} and guessing gives {guess}; luck can explain the difference."
            )
        }
    }

    /// The features with the highest `values`.
    pub(super) fn report_importances(&self, values: &[f64], text: &str, label: fn(f64) -> String, page: &mut Page) {
        let order = argsort_descending(values).into_iter().take(SHOWN_FEATURES).filter(|&at| !values[at].is_nan());
        let named = Vec::from_iter(order.map(|at| (self.numbers.infos[at].to_string(), values[at])));
        let bars = Vec::from_iter(named.iter().map(|(name, value)| (name.as_str(), *value, label(*value))));
        page.section("The features that matter most", text).figure(report::bars("Importances", &bars));
    }

    /// Of the first features in `order`.
    pub(super) fn report_likeness(&self, rows: &Labelled, order: &[usize], page: &mut Page) {
        let mapped = &order[..order.len().min(MAPPED_FEATURES)];
        let names: Vec<_> = mapped.iter().map(|&at| self.numbers.names[at].clone()).collect();
        Clusters::new(&rows.with_columns(mapped).x, self.distance()).report(&names, page);
    }

    pub(super) fn report_confusion(&self, predicted: &[u32], page: &mut Page) {
        let mut counts = vec![vec![0; self.class_names.len()]; self.class_names.len()];
        self.labels.iter().zip(predicted).for_each(|(&label, &class)| counts[label as usize][class as usize] += 1);
        let text =
            "Held-out rows by their true state and the state that was predicted. Those on the diagonal are right.";
        page.section("Which states are confused", text).figure(report::confusion(&self.class_names, &counts));
    }

    pub fn facts(&self) -> StudyFacts {
        let rows_of = |(class, name): (usize, &String)| {
            (name.clone(), self.labels.iter().filter(|&&label| label as usize == class).count())
        };
        StudyFacts {
            rows: self.labels.len(),
            classes: self.class_names.iter().enumerate().map(rows_of).collect(),
            columns: self.numbers.names.clone(),
            protocol: self.protocol,
            folds: self.folds.len(),
            groups: self.group_column.clone(),
            flagged_windows: self.flagged_windows.clone(),
            adapter: self.compute.adapter().map(|adapter| adapter.name.clone()),
            notes: self.notes.iter().cloned().chain(self.compute.notice()).collect(),
        }
    }
}

impl StudyFacts {
    /// How the scores came about, for a report.
    pub(super) fn method(&self) -> String {
        let held_out = match &self.groups {
            Some(column) => format!("Rows with the same {column} stayed on one side of each split"),
            None => "Each fold tests consecutive rows of each class".into(),
        };
        let tuning = if self.protocol == Protocol::Nested {
            ", and every choice was made on the training rows alone"
        } else {
            ""
        };
        let (rows, columns, classes) =
            (count(self.rows, "row"), count(self.columns.len(), "column"), count(self.classes.len(), "class"));
        format!("{rows} of {classes} and {columns}, in {} folds. {held_out}{tuning}.", self.folds)
    }
}
