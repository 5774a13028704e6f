//! The summary and the tables of a detection.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use serde::Serialize;

use super::alarms::Record;
use super::arrivals::Plan;
use super::detector::{Fitted, Table};
use super::health::Outage;
use super::input::{Condition, Moment};
use super::state::{Context, Scored, State};
use super::{Alarm, DetectMethod, DetectOptions, Reading};
use crate::Spelling;
use crate::dataset::{FlaggedWindows, time_array};
use crate::io::read::calendar;
use crate::io::table::columns::{floats, integers, table, texts, truths};

/// What can be said of the structure, as of the latest row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It behaves as it did in the baseline.
    Ok,
    /// It does not.
    Alarm,
    /// No row is new, or the latest has no values to judge.
    NoData,
}

crate::options::words!(Status { Ok: "ok", Alarm: "alarm", NoData: "no_data" });

/// The summary of [`detect`](crate::detect).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Detection {
    /// As of the latest row.
    pub status: Status,
    /// The result in words.
    pub finding: String,
    /// The date of the latest row that could be judged, in ISO 8601.
    pub last_data: Option<String>,
    /// How rows were scored.
    pub method: DetectMethod,
    /// The columns that are monitored.
    pub columns: Vec<String>,
    /// The columns of weather.
    pub weather: Vec<String>,
    /// Of the run that learned it.
    pub baseline_rows: usize,
    /// In this run.
    pub monitored_rows: usize,
    /// Those of them in alarm.
    pub alarm_rows: usize,
    /// Those of them that came after later rows.
    pub late_rows: usize,
    /// Rows that are not scored, for a date over a year from all others.
    pub set_aside_rows: usize,
    /// Earliest first, with those of earlier runs.
    pub alarms: Vec<Alarm>,
    /// Those that go on, and those that ended in this run's rows.
    pub sensor_faults: Vec<SensorFault>,
    /// Monitored rows in weather that the baseline never had.
    pub unseen_weather_rows: usize,
    /// The baseline's windows whose faulty channels were left out of it.
    pub flagged_windows: FlaggedWindows,
    /// Monitored windows with a faulty channel.
    pub flagged_monitored_windows: FlaggedWindows,
    /// Steps of NLRMC's solver.
    pub iterations: usize,
    /// What limits the result.
    pub notes: Vec<String>,
}

/// A sensor's latest run of rows without a sound value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SensorFault {
    /// The sensor, or the column of a plain table.
    pub channel: String,
    /// `missing`, `stuck`, or `dead` where it shows hardly any vibration.
    pub fault: &'static str,
    /// Its first row in this table. `None` if only an earlier one had it.
    pub start_row: Option<usize>,
    /// In ISO 8601, if the table has dates.
    pub start: Option<String>,
    /// Likewise.
    pub end: Option<String>,
    /// It lasts to the latest row.
    pub ongoing: bool,
    /// Those of earlier tables too.
    pub rows: usize,
}

/// All that a run has found.
pub struct Results<'a> {
    pub fitted: &'a Fitted,
    pub state: &'a State,
    pub table: &'a Table,
    pub plan: &'a Plan,
    pub context: &'a Context<'a>,
    /// The rows in order, and the late ones.
    pub scored: [Scored; 2],
    /// Earliest first. One that is on comes last.
    pub records: Vec<Record>,
}

fn rows_column(rows: impl Iterator<Item = Option<usize>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(rows.map(|row| row.map(|row| row as i64))))
}

impl<'a> Results<'a> {
    pub fn new(
        fitted: &'a Fitted,
        state: &'a State,
        table: &'a Table,
        plan: &'a Plan,
        context: &'a Context,
        scored: [Scored; 2],
    ) -> Self {
        let open = state.open.iter().map(|open| open.explained(&context.explainer, context.locator.as_ref()));
        let records = state.ended.iter().cloned().chain(open).collect();
        Self { fitted, state, table, plan, context, scored, records }
    }

    fn row_of(&self, moment: Moment) -> Option<usize> {
        let input = &self.table.input;
        let find = |time: i64| {
            let at = input.times.partition_point(|&own| own < time);
            input.rows.get(at).copied().filter(|_| input.date(at) == Some(time))?
        };
        moment.row.or_else(|| find(moment.time?))
    }

    fn readings(&self) -> impl Iterator<Item = &Reading> + Clone {
        self.scored.iter().flat_map(|scored| &scored.readings)
    }

    fn unseen_weather(&self) -> impl Iterator<Item = bool> {
        self.scored.iter().flat_map(|scored| scored.unseen_weather.iter().copied())
    }

    fn status(&self) -> Status {
        match self.state {
            State { open: Some(_), .. } => Status::Alarm,
            State { latest: Some(latest), latest_data: Some(data), .. }
                if self.plan.has_news && latest.count == data.count =>
            {
                Status::Ok
            }
            _ => Status::NoData,
        }
    }

    fn sensor_faults(&self) -> Vec<SensorFault> {
        let sensors = &self.state.screen.health.sensors;
        let mut latest: Vec<Option<(&Outage, bool)>> = vec![None; sensors.len()];
        self.scored[0].faults.iter().for_each(|(place, outage)| latest[*place] = Some((outage, false)));
        let describe = |(sensor, ended): (&super::health::Sensor, _)| {
            let (outage, ongoing): (&Outage, _) = sensor.fault().map(|outage| (outage, true)).or(ended)?;
            Some(SensorFault {
                channel: sensor.name.clone(),
                fault: match outage.condition {
                    Condition::Dead => "dead",
                    Condition::Stuck => "stuck",
                    Condition::Missing | Condition::Sound => "missing",
                },
                start_row: self.row_of(outage.start),
                start: outage.start.time.map(calendar::format),
                end: outage.end.time.map(calendar::format),
                ongoing,
                rows: outage.rows,
            })
        };
        sensors.iter().zip(latest).filter_map(describe).collect()
    }

    /// `seen_until` is the last date that the model had before this run.
    pub fn summary(&self, options: &DetectOptions, seen_until: Option<i64>, spelling: Spelling) -> Detection {
        let alarm = |(place, record): (usize, &Record)| {
            record.describe(place == self.state.ended.len(), |moment| self.row_of(moment))
        };
        let mut summary = Detection {
            status: self.status(),
            finding: String::new(),
            last_data: self.state.latest_data.and_then(|moment| moment.time).map(calendar::format),
            method: self.fitted.method,
            columns: self.fitted.channels.names.clone(),
            weather: self.state.screen.weather.names(),
            baseline_rows: self.fitted.baseline_rows,
            monitored_rows: self.readings().count(),
            alarm_rows: self.readings().filter(|reading| reading.alarm).count(),
            late_rows: self.plan.late.len() + self.plan.reordered,
            set_aside_rows: self.table.strays.len(),
            alarms: self.records.iter().enumerate().map(alarm).collect(),
            sensor_faults: self.sensor_faults(),
            unseen_weather_rows: self.unseen_weather().filter(|&unseen| unseen).count(),
            flagged_windows: self.fitted.flagged_in_baseline.clone(),
            flagged_monitored_windows: self.table.flagged.clone(),
            iterations: self.state.scorer.work().iterations,
            notes: Vec::new(),
        };
        summary.finding = spelling.apply(&super::finding::finding(self, &summary, options.from.is_some()));
        summary.notes = super::notes::notes(self, &summary, options.from.is_some(), seen_until)
            .iter()
            .map(|note| spelling.apply(note))
            .collect();
        summary
    }

    pub fn tables(&self, summary: &Detection) -> Vec<(&'static str, RecordBatch)> {
        let locations = self.context.locator.as_ref().map(|_| ("locations", self.locations()));
        [("novelty", self.novelty()), ("alarms", self.alarms(&summary.alarms))].into_iter().chain(locations).collect()
    }

    fn novelty(&self) -> RecordBatch {
        let (input, places) = (&self.table.input, || self.plan.rows.iter().chain(&self.plan.late).copied());
        let numbers = |of: fn(&Reading) -> f64| floats(self.readings().map(of));
        let columns = [
            ("row", rows_column(places().map(|at| input.rows[at]))),
            ("time", time_array(places().map(|at| input.times.get(at).copied()), input.dated)),
            ("indicator", numbers(|reading| reading.indicator)),
            ("lower", numbers(|reading| reading.lower)),
            ("upper", numbers(|reading| reading.upper)),
            ("alarm", truths(self.readings().map(|reading| reading.alarm))),
            ("no_data", truths(self.readings().map(|reading| !reading.is_judged))),
            ("late", truths(places().enumerate().map(|(count, _)| count >= self.plan.rows.len()))),
        ];
        let has_weather = !self.state.screen.weather.columns.is_empty();
        table(columns.into_iter().chain(has_weather.then(|| ("unseen_weather", truths(self.unseen_weather())))))
    }

    fn alarms(&self, alarms: &[Alarm]) -> RecordBatch {
        let times = |of: fn(&Record) -> Moment| time_array(self.records.iter().map(|record| of(record).time), true);
        table([
            ("start_row", rows_column(alarms.iter().map(|alarm| alarm.start_row))),
            ("end_row", rows_column(alarms.iter().map(|alarm| alarm.end_row))),
            ("start", times(|record| record.start)),
            ("end", times(|record| record.end)),
            ("ongoing", truths(alarms.iter().map(|alarm| alarm.ongoing))),
            ("rows", integers(alarms.iter().map(|alarm| alarm.rows))),
            ("peak", floats(alarms.iter().map(|alarm| alarm.peak))),
            ("channels", texts(alarms.iter().map(|alarm| alarm.channels.join(",")))),
            ("unseen_weather", floats(alarms.iter().map(|alarm| alarm.unseen_weather))),
            ("late", truths(alarms.iter().map(|alarm| alarm.late))),
            ("finding", texts(alarms.iter().map(super::finding::of_alarm))),
        ])
    }

    fn locations(&self) -> RecordBatch {
        let rows = || {
            self.records
                .iter()
                .enumerate()
                .flat_map(|(alarm, record)| record.locations.iter().map(move |own| (alarm, own)))
        };
        table([
            ("alarm", integers(rows().map(|row| row.0))),
            ("channel", texts(rows().map(|row| &row.1.channel))),
            ("score", floats(rows().map(|row| row.1.score))),
            ("located", truths(rows().map(|row| row.1.located))),
        ])
    }
}
