//! What the summaries and reports of `classify` and `select` both say about a study.

use std::collections::BTreeMap;

use serde::Serialize;

use super::clusters::{Clusters, Distance};
use super::drift::Drift;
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
    /// If the states follow each other in time: how well the model tells early from late rows of one state.
    /// Near 0.5, nothing that it sees has drifted; near its score for the states, that score may be the weather's.
    pub drift_f1: Option<f64>,
    /// That state: of the four longest, the one that has drifted most.
    pub drift_state: Option<String>,
    /// Those whose faulty channels were left out.
    pub flagged_windows: FlaggedWindows,
    /// The GPU, if one was used.
    pub adapter: Option<String>,
    /// What limits the result.
    pub notes: Vec<String>,
}

/// A score and its standard error, which is what ± means in every command.
pub(super) fn with_error(f1: f64, standard_error: f64) -> String {
    format!("{}\u{a0}±\u{a0}{:.1}", percent(f1), 100.0 * standard_error)
}

/// What a study's score shows.
pub(super) struct Finding {
    pub text: String,
    /// Neither luck nor drift explains it.
    pub is_skill: bool,
}

impl Study<'_> {
    pub(super) fn distance(&self) -> Distance {
        if self.protocol == Protocol::Paper { Distance::Profiles } else { Distance::Correlation }
    }

    pub(super) fn chance(&self, predictions: &[&[u32]]) -> Chance {
        Chance::of(&self.labels, self.class_names.len(), &self.units, predictions, self.compute.seed)
    }

    pub(super) fn finding(&self, subject: &str, f1: f64, chance: &Chance, drift: Option<Drift>) -> Finding {
        let (states, score, guess) = (self.class_names.len(), percent(f1), percent(chance.f1));
        let figures = format!("an F1 score of {score} on held-out rows, where guessing gives {guess}");
        let control = drift.map_or(String::new(), |Drift { state, f1 }| {
            format!(
                " The states follow each other in time. Early and late recordings of the one state `{}` score {} against each other, where guessing gives 50%",
                self.class_names[state],
                percent(f1)
            )
        });
        let is_doubtful = drift.is_some_and(|drift| drift.could_explain(f1));
        let text = match (chance.is_beaten(), drift) {
            (false, _) => format!(
                "The {states} states were not told apart better than by chance. {subject} has an F1 score of {score} and guessing gives {guess}; luck can explain the difference.{control}{}",
                if drift.is_some() { "." } else { "" }
            ),
            _ if is_doubtful => format!(
                "The score may come from the weather and not from the states. {subject} has {figures}.{control}. That much drift could separate the {states} states with no change in the structure."
            ),
            (_, Some(_)) => format!(
                "{subject} tells the {states} states apart with {figures}.{control}. So a steady drift does not explain the score, but a change of weather that came with a change of state still could."
            ),
            _ if self.periods.is_some() => format!(
                "{subject} has {figures}. The {states} states follow each other in time and have too few rows to test for drift, so the score may come from the weather."
            ),
            _ => format!("{subject} tells the {states} states apart with {figures}."),
        };
        Finding { text, is_skill: chance.is_beaten() && !is_doubtful }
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

    pub(super) fn facts(&self, drift: Option<Drift>) -> StudyFacts {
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
            drift_f1: drift.map(|drift| drift.f1),
            drift_state: drift.map(|drift| self.class_names[drift.state].clone()),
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
