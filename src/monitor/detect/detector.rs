//! A detector with all its state: fitted on a baseline, saved, and resumed.

use serde::{Deserialize, Serialize};

use super::alarms::{Alarm, Open};
use super::channels::Channels;
use super::conditional::Conditional;
use super::projection::Projection;
use super::projection::SolverWork;
use super::{DetectMethod, DetectOptions, Reading};
use crate::compute::stats::extent;
use crate::dataset::{Chronology, Dataset, Extraction, FlaggedWindows, Numbers};
use crate::io::model::Stored;
use crate::monitor::{YEAR, day_and_time};
use crate::prose::{count, duration};
use crate::{Result, Watch};

/// Values that are scored at once.
const BLOCK_CELLS: usize = 1 << 18;

#[derive(Serialize, Deserialize)]
enum Scorer {
    Conditional(Conditional),
    Projection(Projection),
}

#[derive(Serialize, Deserialize)]
pub struct Detector {
    pub method: DetectMethod,
    pub channels: Channels,
    pub baseline_rows: usize,
    /// What there is to say about the baseline.
    pub notes: Vec<String>,
    /// Each weather column with its range in the baseline.
    pub weather: Vec<(String, [f64; 2])>,
    #[serde(default)]
    pub flagged_in_baseline: FlaggedWindows,
    extraction: Option<Extraction>,
    scorer: Scorer,
    open: Option<Open>,
    /// The date and the values of the last row that was seen.
    last: Option<(i64, Vec<f64>)>,
}

impl Stored for Detector {
    const KIND: &str = "detector";
}

/// A table's columns in the order of time.
pub struct Input {
    pub numbers: Numbers,
    pub weather: Numbers,
    /// The first row to monitor.
    pub first: usize,
    /// Of the monitored rows. They are scored as they are, since a strong event clips a sensor.
    pub flagged: FlaggedWindows,
    pub notes: Vec<String>,
}

pub struct Scored {
    pub readings: Vec<Reading>,
    pub alarms: Vec<Alarm>,
    /// The places of each alarm's first and last row.
    pub spans: Vec<[usize; 2]>,
    pub unseen_weather: Vec<bool>,
    pub work: SolverWork,
}

impl Detector {
    pub fn fit(
        table: &mut Dataset,
        order: &Chronology,
        rows: usize,
        options: &DetectOptions,
        watch: &Watch,
    ) -> Result<(Self, Input)> {
        let mut weather = table.copy_matching(&options.weather)?;
        let mut numbers = table.take_chosen(&weather.names)?;
        [&mut numbers, &mut weather].into_iter().for_each(|columns| columns.pick_rows(&order.rows));
        table.leave_out_faults(&mut weather, &order.rows[..rows]);
        let flagged_in_baseline = table.leave_out_faults(&mut numbers, &order.rows[..rows]);
        let (flagged, of_flags) =
            (table.faults.count(&numbers.infos, &order.rows[rows..]), flagged_in_baseline.note("the baseline"));
        let (channels, mut notes) = Channels::fit(&mut numbers, rows, options.method(), table.windows.is_some())
            .map_err(|cause| match &of_flags {
                Some(note) => table.error(format!("{}. {note} ‹keep_flagged› uses them", cause.trim_end_matches('.'))),
                None => table.error(cause),
            })?;
        notes.extend(of_flags);
        let size = channels.names.len();
        let mut baseline = channels.rows(&numbers, 0..rows);
        if baseline.iter().any(|value| value.is_nan()) {
            baseline = baseline
                .chunks_exact(size)
                .filter(|row| row.iter().any(|value| !value.is_nan()))
                .flatten()
                .copied()
                .collect();
        }
        let scorer = match options.method() {
            DetectMethod::Conditional => {
                Scorer::Conditional(Conditional::fit(baseline, size, channels.reduced, watch)?)
            }
            _ => Scorer::Projection(
                Projection::fit(&baseline, &channels.spreads, options, watch)?.map_err(|cause| table.error(cause))?,
            ),
        };
        match order.date(0).zip(order.date(rows - 1)).map(|(first, last)| (last - first) as f64 * rows as f64 / (rows - 1) as f64) {
            Some(span) if span < 0.99 * YEAR => notes.push(format!(
                "The baseline spans {}, which is shorter than a year. Weather that it has not seen can raise false alarms.",
                duration(span)
            )),
            None => notes.push("The table has no dates. If the baseline is shorter than a year, weather that it has not seen can raise false alarms.".into()),
            Some(_) => {}
        }
        let ranges = weather
            .names
            .iter()
            .cloned()
            .zip(weather.columns.iter().map(|column| extent(column[..rows].iter().copied())));
        let detector = Self {
            method: options.method(),
            channels,
            baseline_rows: rows,
            notes,
            weather: ranges.collect(),
            flagged_in_baseline,
            extraction: table.extraction(),
            scorer,
            open: None,
            last: None,
        };
        if let Some((name, _)) = detector.weather.iter().find(|(_, [low, high])| low > high) {
            return Err(table.error(format!("the column `{name}` has no values in the baseline")));
        }
        Ok((detector, Input { numbers, weather, first: rows, flagged, notes: Vec::new() }))
    }

    /// Rows that the model has seen are skipped, so a table that has grown can be given whole.
    pub fn resume(self, table: &mut Dataset, order: &Chronology) -> Result<(Self, Input)> {
        let weather_names: Vec<_> = self.weather.iter().map(|(name, _)| name.clone()).collect();
        table.check_extraction(self.extraction.as_ref(), &[&self.channels.names[..], &weather_names].concat())?;
        table.check_time_zone(self.extraction.as_ref())?;
        let mut weather = table.copy_matching(&weather_names)?;
        let mut numbers = table.take_named(&self.channels.names)?;
        [&mut numbers, &mut weather].into_iter().for_each(|columns| columns.pick_rows(&order.rows));
        let (mut first, mut notes) = (0, Vec::new());
        if let Some(((last, values), times)) = self.last.as_ref().zip(order.dates()) {
            let is_last = |at: &usize| {
                numbers
                    .columns
                    .iter()
                    .zip(values)
                    .all(|(column, value)| column[*at] == *value || (column[*at].is_nan() && value.is_nan()))
            };
            let [earlier, until] = [last - 1, *last].map(|limit| times.partition_point(|&time| time <= limit));
            // Rows may share a time, and the pieces may have been cut between those.
            first = (earlier..until).find(is_last).map_or(if earlier > 0 { until } else { 0 }, |at| at + 1);
            notes.extend(
                (first > 0)
                    .then(|| format!("Already processed, up to {}: {}.", day_and_time(*last), count(first, "row"))),
            );
        }
        let flagged = table.faults.count(&numbers.infos, &order.rows[first..]);
        Ok((self, Input { numbers, weather, first, flagged, notes }))
    }

    pub fn monitor(&mut self, input: &Input, order: &Chronology, watch: &Watch) -> Result<Scored> {
        let (size, end) = (self.channels.names.len(), order.rows.len());
        let is_unseen = |at: usize| {
            self.weather
                .iter()
                .zip(&input.weather.columns)
                .any(|((_, [low, high]), column)| column[at] < *low || column[at] > *high)
        };
        let unseen_weather = (input.first..end).map(is_unseen).collect();
        let mut scored = Scored {
            readings: Vec::new(),
            alarms: Vec::new(),
            spans: Vec::new(),
            unseen_weather,
            work: SolverWork::default(),
        };
        let block = if self.method == DetectMethod::Nlrmc { 256 } else { BLOCK_CELLS / size + 1 };
        watch.plan((end - input.first).div_ceil(block));
        let mut began = input.first;
        for first in (input.first..end).step_by(block) {
            let mut rows = self.channels.rows(&input.numbers, first..end.min(first + block));
            let readings = match &mut self.scorer {
                Scorer::Conditional(scorer) => scorer.score(&mut rows),
                Scorer::Projection(scorer) => scorer.score(&mut rows, watch)?,
            };
            for ((reading, blame), at) in readings.iter().zip(rows.chunks_exact(size)).zip(first..) {
                if reading.alarm {
                    began = if self.open.is_none() { at } else { began };
                    let open = self.open.get_or_insert_with(|| Open::new(order, at, size));
                    open.add(reading.indicator, blame, scored.unseen_weather[at - input.first]);
                } else if let Some(open) = self.open.take().filter(|_| at > input.first) {
                    scored.alarms.push(open.describe(order, at - 1, false, &self.channels.names));
                    scored.spans.push([began, at - 1]);
                }
            }
            scored.readings.extend(readings);
            watch.step()?;
        }
        if let Some(open) = self.open.as_ref().filter(|_| end > input.first) {
            scored.alarms.push(open.describe(order, end - 1, true, &self.channels.names));
            scored.spans.push([began, end - 1]);
        }
        if let Scorer::Projection(scorer) = &self.scorer {
            scored.work = scorer.work;
        }
        if self.last.is_none() || end > input.first {
            self.last = order
                .date(end - 1)
                .map(|time| (time, input.numbers.columns.iter().map(|column| column[end - 1]).collect()));
        }
        Ok(scored)
    }
}
