//! Runs of rows in alarm, and the evidence for each.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::baseline::Rows;
use super::explain::{Change, Explainer};
use super::input::Moment;
use crate::io::read::calendar;
use crate::modal::{Location, Locator};

const MOST_NAMED: usize = 5;
/// An alarm is explained from so many rows. They end with the latest whose indicator was this near the peak, since the
/// indicator takes a while to fall after the structure has recovered.
const EVIDENCE_ROWS: usize = 120;
const NEAR_THE_PEAK: f64 = 0.9;

/// A run of rows in alarm.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alarm {
    /// Its first row in this table. `None` if only an earlier one had it.
    pub start_row: Option<usize>,
    /// Its last row, likewise.
    pub end_row: Option<usize>,
    /// In ISO 8601, if the table has dates.
    pub start: Option<String>,
    /// Likewise.
    pub end: Option<String>,
    /// It lasts to the latest row.
    pub ongoing: bool,
    /// Its rows came after later ones, and were scored apart.
    pub late: bool,
    /// Those of earlier tables too.
    pub rows: usize,
    /// The highest indicator.
    pub peak: f64,
    /// The columns of the first five changes.
    pub channels: Vec<String>,
    /// Largest first.
    pub changes: Vec<Change>,
    /// The changes are against measured weather. Otherwise they are relative to the other columns.
    pub weather_measured: bool,
    /// The sensors near which the mode shapes changed most, if any stand out.
    pub located: Vec<String>,
    /// The share of its rows in weather that the baseline never had.
    pub unseen_weather: f64,
}

/// An alarm with its explanation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub start: Moment,
    pub end: Moment,
    pub late: bool,
    pub rows: usize,
    pub unseen_rows: usize,
    pub peak: f64,
    pub channels: Vec<String>,
    pub changes: Vec<Change>,
    pub weather_measured: bool,
    pub locations: Vec<Location>,
}

/// An alarm that has not ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Open {
    record: Record,
    evidence: VecDeque<Evidence>,
    /// The rows since the indicator was last near its peak.
    since: VecDeque<Evidence>,
    absent: BTreeSet<usize>,
}

/// One row.
#[derive(Clone, Serialize, Deserialize)]
pub struct Evidence {
    pub values: Box<[f64]>,
    pub predictors: Box<[f64]>,
    pub shapes: Box<[f32]>,
    pub has_weather: bool,
}

impl Open {
    pub fn new(record: Record) -> Self {
        Self { record, evidence: VecDeque::new(), since: VecDeque::new(), absent: BTreeSet::new() }
    }

    pub fn rows(&self) -> usize {
        self.record.rows
    }

    pub fn add(&mut self, moment: Moment, indicator: f64, unseen_weather: bool, absent: impl Iterator<Item = usize>) {
        let record = &mut self.record;
        (record.end, record.rows, record.peak) = (moment, record.rows + 1, record.peak.max(indicator));
        record.unseen_rows += usize::from(unseen_weather);
        self.absent.extend(absent);
    }

    /// A row that `lacks_a_sensor` or its weather does not replace rows that had them.
    pub fn add_evidence(&mut self, row: Evidence, indicator: f64, lacks_a_sensor: bool) {
        if self.evidence.back().is_some_and(|last| lacks_a_sensor || (last.has_weather && !row.has_weather)) {
            return;
        }
        self.since.push_back(row);
        if indicator >= NEAR_THE_PEAK * self.record.peak || self.evidence.is_empty() || !self.absent.is_empty() {
            self.evidence.append(&mut self.since);
        }
        [&mut self.evidence, &mut self.since]
            .into_iter()
            .for_each(|rows| _ = rows.drain(..rows.len().saturating_sub(EVIDENCE_ROWS)));
    }

    pub fn explained(&self, explainer: &Explainer, locator: Option<&Locator>) -> Record {
        let Some(last) = self.evidence.back() else { return self.record.clone() };
        let evidence = || self.evidence.iter().filter(|row| row.has_weather == last.has_weather);
        let values = Vec::from_iter(evidence().flat_map(|row| row.values.iter().copied()));
        let predictors = Vec::from_iter(evidence().flat_map(|row| row.predictors.iter().copied()));
        let rows = Rows { values: &values, predictors: &predictors, size: last.values.len() };
        let changes = explainer.changes(rows, &Vec::from_iter(self.absent.iter().copied()), last.has_weather);
        let shapes = Vec::from_iter(self.evidence.iter().map(|row| &row.shapes[..]));
        Record {
            channels: changes.iter().take(MOST_NAMED).map(|change| change.column.clone()).collect(),
            changes,
            weather_measured: last.has_weather,
            locations: locator.map_or(Vec::new(), |locator| locator.locate(&shapes)),
            ..self.record.clone()
        }
    }
}

impl Record {
    /// `row_of` finds a moment in this run's table.
    pub fn describe(&self, ongoing: bool, row_of: impl Fn(Moment) -> Option<usize>) -> Alarm {
        let mut located = Vec::from_iter(self.locations.iter().filter(|location| location.located));
        located.sort_by(|a, b| b.score.total_cmp(&a.score));
        Alarm {
            start_row: row_of(self.start),
            end_row: row_of(self.end),
            start: self.start.time.map(calendar::format),
            end: self.end.time.map(calendar::format),
            ongoing,
            late: self.late,
            rows: self.rows,
            peak: self.peak,
            channels: self.channels.clone(),
            changes: self.changes.clone(),
            weather_measured: self.weather_measured,
            located: located.into_iter().map(|location| location.channel.clone()).collect(),
            unseen_weather: self.unseen_rows as f64 / self.rows as f64,
        }
    }
}
