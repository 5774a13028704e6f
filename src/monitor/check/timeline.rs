//! Follows the sensors through time: their runs of faulty windows, their gaps, and what the overview shows.

use super::archive::Archive;
use super::history::Usual;
use super::rules::{FaultKind, judge};
use super::sorter::Record;
use crate::Length;
use crate::io::read::calendar::SECOND;
use crate::signal::duration;

/// Across the page.
pub const MOST_COLUMNS: usize = 380;
/// A shorter trend of a strain gauge or the like may be a load that is being put on.
const SHORTEST_TREND: i64 = 60 * SECOND;

/// Consecutive windows of one file with one fault, or a time with no windows.
#[derive(Clone, Copy)]
pub struct FaultRun {
    pub sensor: u32,
    pub file: u32,
    pub start_sample: i64,
    pub span: [i64; 2],
    pub windows: u32,
    pub fault: FaultKind,
}

/// What a sensor has recorded.
#[derive(Clone, Default)]
pub struct Recorded {
    pub windows: u64,
    /// In nanoseconds: in windows that have all their samples, and in all that were expected.
    pub present: f64,
    pub expected: f64,
    /// For each column: the sum of the logarithms of its windows' levels, their number, and that of all its windows.
    pub columns: Vec<[f32; 3]>,
    /// The start of the window with no fault whose level is nearest the usual, and how far it is from that.
    pub typical: Option<(i64, f64)>,
    last: Option<Record>,
    open: Option<FaultRun>,
}

impl FaultRun {
    pub fn seconds(&self) -> f64 {
        self.span[1].saturating_sub(self.span[0]) as f64 / SECOND as f64
    }
}

impl Recorded {
    /// Of its last window.
    pub fn end(&self) -> i64 {
        self.last.map_or(i64::MIN, |last| last.end())
    }
}

pub struct Timeline<'a> {
    archive: &'a Archive,
    usual: &'a [Usual],
    hop: Option<Length>,
    /// The time between two files tells whether one is missing.
    has_all_files: bool,
    simultaneous: Vec<Record>,
    pub sensors: Vec<Recorded>,
    pub runs: Vec<FaultRun>,
}

impl<'a> Timeline<'a> {
    pub fn new(archive: &'a Archive, usual: &'a [Usual], hop: Option<Length>, is_a_shard: bool) -> Self {
        let steps = archive.sensors.iter().filter_map(|sensor| step(hop, sensor.rate));
        let columns = vec![[0.0; 3]; archive.columns(steps.max().unwrap_or(0), MOST_COLUMNS)];
        let sensors = vec![Recorded { columns, ..Recorded::default() }; archive.sensors.len()];
        let has_all_files = !is_a_shard && archive.is_one_series();
        Self { archive, usual, hop, has_all_files, simultaneous: Vec::new(), sensors, runs: Vec::new() }
    }

    /// Records come earliest first.
    pub fn add(&mut self, record: Record) {
        if let Some(first) = self.simultaneous.first() {
            let step = step(self.hop, self.archive.sensors[first.sensor as usize].rate).unwrap_or(first.length);
            if record.time.saturating_sub(first.time) > step.min(first.length) / 2 {
                self.judge_simultaneous();
            }
        }
        self.simultaneous.push(record);
    }

    fn judge_simultaneous(&mut self) {
        let windows = std::mem::take(&mut self.simultaneous);
        for (record, fault) in windows.iter().zip(judge(&windows, self.usual)) {
            self.add_gap(record.sensor as usize, Some(record));
            self.count(record, fault);
            self.extend_run(record, fault);
        }
    }

    /// That between a sensor's last window and its `next`, or else the end of the archive.
    fn add_gap(&mut self, sensor: usize, next: Option<&Record>) {
        let (Some(last), about) = (self.sensors[sensor].last, &self.archive.sensors[sensor]) else { return };
        let (rate, until) = (
            f64::from(last.measures.samples) / last.length as f64 * SECOND as f64,
            next.map_or(self.archive.span[1], |next| next.time),
        );
        let skipped = step(self.hop, rate).map_or(0, |step| (step - last.length).max(0));
        let (pause, longest) = match next {
            Some(next) if next.file == last.file => (0, duration(2.5, rate).max(last.length / 200)),
            _ if self.has_all_files => (about.pause, about.longest_pause),
            _ => return,
        };
        // Without dates, a file is missing as soon as the next one is not the sensor's.
        if until.saturating_sub(last.end())
            > if self.archive.dated { longest.saturating_add(skipped) } else { last.length / 2 }
        {
            let span = [last.end().saturating_add(pause), until];
            let start_sample = last.start_sample + i64::from(last.measures.samples);
            self.close_run(sensor);
            self.runs.push(FaultRun {
                sensor: last.sensor,
                file: last.file,
                start_sample,
                span,
                windows: 0,
                fault: FaultKind::Missing,
            });
            let recording_share = if pause > 0 && self.archive.period > pause {
                1.0 - pause as f64 / self.archive.period as f64
            } else {
                1.0
            };
            self.sensors[sensor].expected += span[1].saturating_sub(span[0]) as f64 * recording_share;
        }
    }

    fn count(&mut self, record: &Record, fault: Option<FaultKind>) {
        let (own, level) = (&mut self.sensors[record.sensor as usize], record.measures.level);
        own.windows += 1;
        own.expected += record.length as f64;
        own.present +=
            record.length as f64 * (1.0 - f64::from(record.missing_samples) / f64::from(record.measures.samples));
        if own.last.is_none_or(|last| last.end() < record.end()) {
            own.last = Some(*record);
        }
        let column = self.archive.column(record.time.saturating_add(record.length / 2), own.columns.len());
        let [sum, levels, windows] = &mut own.columns[column];
        *windows += 1.0;
        if level > 0.0 {
            (*sum, *levels) = (*sum + level.log10() as f32, *levels + 1.0);
        }
        let distance = (level / self.usual[record.sensor as usize].level).ln().abs().min(f64::MAX);
        if fault.is_none() && own.typical.is_none_or(|(_, least)| distance < least) {
            own.typical = Some((record.time, distance));
        }
    }

    fn extend_run(&mut self, record: &Record, fault: Option<FaultKind>) {
        let &Record { sensor, file, start_sample, time, .. } = record;
        match &mut self.sensors[sensor as usize].open {
            Some(run) if Some(run.fault) == fault && run.file == file => {
                (run.span[1], run.windows) = (run.span[1].max(record.end()), run.windows + 1);
            }
            _ => {
                self.close_run(sensor as usize);
                let span = [time, record.end()];
                self.sensors[sensor as usize].open =
                    fault.map(|fault| FaultRun { sensor, file, start_sample, span, windows: 1, fault });
            }
        }
    }

    fn close_run(&mut self, sensor: usize) {
        let may_be_a_load = |run: &FaultRun| {
            run.fault == FaultKind::Drift
                && self.usual[sensor].rest.is_none()
                && run.span[1] - run.span[0] < SHORTEST_TREND - SECOND
        };
        self.runs.extend(self.sensors[sensor].open.take().filter(|run| !may_be_a_load(run)));
    }

    /// Puts the runs in the order of their starts.
    pub fn finish(&mut self) {
        self.judge_simultaneous();
        for sensor in 0..self.sensors.len() {
            self.add_gap(sensor, None);
            self.close_run(sensor);
        }
        self.runs.sort_by_key(|run| (run.span[0], run.sensor));
    }
}

/// From the start of one window to that of the next, if the user has set it.
fn step(hop: Option<Length>, rate: f64) -> Option<i64> {
    Some(duration(hop?.samples(rate)? as f64, rate))
}
