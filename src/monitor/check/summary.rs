//! The summary of a check, and its table of faults.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use serde::Serialize;

use super::archive::Archive;
use super::history::Usual;
use super::rules::FaultKind;
use super::timeline::Timeline;
use crate::dataset::time_array;
use crate::io::read::calendar::{self, SECOND};
use crate::io::table::columns::{floats, integers, table, texts};
use crate::options::Words;
use crate::prose::{count, duration, listed, percent};
use crate::{Report, Skipped};

/// The summary of [`check`](crate::check).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SensorCheck {
    /// The result in words.
    pub finding: String,
    /// In the order in which the files have them.
    pub sensors: Vec<SensorHealth>,
    /// Files that were read.
    pub files: usize,
    /// Of single sensors.
    pub windows: u64,
    /// Those with a fault.
    pub faulty_windows: u64,
    /// The start of the first window in ISO 8601, if the files have dates.
    pub start: Option<String>,
    /// The end of the last.
    pub end: Option<String>,
    /// Files that could not be used.
    pub skipped: Vec<Skipped>,
    /// What limits the result.
    pub notes: Vec<String>,
}

/// How one sensor has done.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SensorHealth {
    /// Its channel. Where simultaneous files use one name, a part of their paths.
    pub channel: String,
    /// If the files state one.
    pub unit: Option<String>,
    /// The share of its expected samples that are there, from its first window on.
    pub availability: f64,
    /// The standard deviation of a usual window. NaN if it has none that is sound.
    pub level: f64,
    /// Those that it has recorded.
    pub windows: u64,
    /// Those of them with a fault.
    pub faulty_windows: u64,
    /// The seconds for which it had each fault.
    pub faults: BTreeMap<FaultKind, f64>,
    /// Its fault at the end of the archive.
    pub latest_fault: Option<FaultKind>,
}

impl SensorHealth {
    /// `dead for 3 hours, spikes for 60 seconds`
    pub(super) fn faults_in_words(&self) -> String {
        let each = self
            .faults
            .iter()
            .map(|(fault, seconds)| format!("{fault} for {}", duration(seconds.max(1.0) * SECOND as f64)));
        Vec::from_iter(each).join(", ")
    }
}

impl SensorCheck {
    pub(super) fn new(
        archive: &Archive,
        timeline: &Timeline,
        usual: &[Usual],
        sweep: Report,
        is_a_shard: bool,
    ) -> Self {
        let health =
            archive.sensors.iter().zip(&timeline.sensors).zip(usual).map(|((sensor, recorded), usual)| SensorHealth {
                channel: sensor.name.clone(),
                unit: sensor.unit.clone(),
                availability: (recorded.present / recorded.expected).max(0.0),
                level: usual.level,
                windows: recorded.windows,
                faulty_windows: 0,
                faults: BTreeMap::new(),
                latest_fault: None,
            });
        let mut sensors = Vec::from_iter(health);
        for run in &timeline.runs {
            let own = &mut sensors[run.sensor as usize];
            own.faulty_windows += u64::from(run.windows);
            *own.faults.entry(run.fault).or_default() += run.seconds();
            own.latest_fault = (run.span[1] >= timeline.sensors[run.sensor as usize].end()).then_some(run.fault);
        }
        let dates = || archive.files.iter().filter(|file| file.dated).flat_map(|file| file.span);
        let [start, end] = [dates().min(), dates().max()];
        Self {
            finding: finding(&sensors, end.filter(|_| archive.dated), sweep.skipped.len()),
            files: sweep.files,
            windows: archive.windows,
            faulty_windows: sensors.iter().map(|own| own.faulty_windows).sum(),
            start: start.map(calendar::format),
            end: end.map(calendar::format),
            notes: notes(archive, &sweep, is_a_shard),
            sensors,
            skipped: sweep.skipped,
        }
    }
}

fn finding(sensors: &[SensorHealth], end: Option<i64>, skipped: usize) -> String {
    let mut faulty = Vec::from_iter(sensors.iter().filter(|own| !own.faults.is_empty()));
    faulty.sort_by(|a, b| b.faults.values().sum::<f64>().total_cmp(&a.faults.values().sum()));
    let (all, until) = (
        count(sensors.len(), "sensor"),
        end.map_or(String::new(), |end| format!(" up to {}", crate::monitor::day_and_time(end))),
    );
    let mut text = if faulty.is_empty() {
        format!("No fault was found in {all}{until}.")
    } else {
        let named = faulty.iter().map(|own| {
            format!("{} ({})", own.channel, Vec::from_iter(own.faults.keys().map(|fault| fault.word())).join(", "))
        });
        format!("Faults were found in {} of {all}{until}: {}.", faulty.len(), listed(&Vec::from_iter(named)))
    };
    let lasting = Vec::from_iter(faulty.iter().filter(|own| own.latest_fault.is_some()).map(|own| own.channel.clone()));
    if !lasting.is_empty() {
        text += &format!(" Still faulty at the end: {}.", listed(&lasting));
    }
    if skipped > 0 {
        text += &format!(" {} could not be checked.", count(skipped, "file"));
    }
    text
}

fn notes(archive: &Archive, sweep: &Report, is_a_shard: bool) -> Vec<String> {
    const MOST_NAMED: usize = 5;
    let skipped =
        sweep.skipped.iter().take(MOST_NAMED).map(|file| format!("Skipped {}: {}.", file.path.display(), file.cause));
    let dropped = sweep.dropped_samples as f64 / sweep.samples as f64;
    let undated = archive.files.iter().filter(|file| !file.dated).count();
    let own = [
        (dropped > 0.05)
            .then(|| format!("{} of the samples lie in no window, and were not checked.", percent(dropped))),
        (undated > 0 && archive.files.len() > 1).then(|| {
            format!(
                "No dates in {}, which are drawn one after another in the order of their names.",
                count(undated, "file")
            )
        }),
        (!archive.dated && sweep.breaks > 0)
            .then(|| format!("The clock has {}, which cannot be placed without dates.", count(sweep.breaks, "break"))),
        is_a_shard.then(|| "This is one shard, so no file counts as missing.".into()),
        (archive.sensors.len() == 1).then(|| {
            "There is only one sensor, so a fault can be told from a heavy load only by that sensor's own history."
                .into()
        }),
    ];
    let notices = sweep.notices.iter().map(|notice| format!("From reading: {notice}."));
    skipped.chain(own.into_iter().flatten()).chain(notices).collect()
}

pub fn faults_table(archive: &Archive, timeline: &Timeline) -> RecordBatch {
    let (runs, file) = (|| timeline.runs.iter(), |file: u32| &archive.files[file as usize]);
    table([
        ("source", texts(runs().map(|run| &file(run.file).source))),
        ("channel", texts(runs().map(|run| &archive.sensors[run.sensor as usize].name))),
        ("start_sample", integers(runs().map(|run| run.start_sample as usize))),
        ("start_time", time_array(runs().map(|run| file(run.file).dated.then_some(run.span[0])), true)),
        ("seconds", floats(runs().map(|run| run.seconds()))),
        ("fault", texts(runs().map(|run| run.fault.word()))),
        ("windows", integers(runs().map(|run| run.windows as usize))),
    ])
}
