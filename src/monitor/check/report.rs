//! The page of a check: all sensors side by side, their faults, and then the pictures of each.

use std::path::Path;

use super::archive::Archive;
use super::figures::{self, State};
use super::measures::TRACE_POINTS;
use super::pictures::{Pictures, TRACE_COLUMNS};
use super::rules::FaultKind;
use super::summary::{SensorCheck, SensorHealth};
use super::timeline::{FaultRun, Timeline};
use crate::io::read::calendar::SECOND;
use crate::monitor::day_and_time;
use crate::prose::{count, duration, percent, rounded};
use crate::report::{Axis, Chart, Page};

/// Those with the longest faults come first.
const MOST_PICTURED: usize = 48;
const MOST_IN_THE_OVERVIEW: usize = 100;
const MOST_LISTED_FAULTS: usize = 60;
/// For all spectrograms together, which keeps the page under 5 MB.
const IMAGE_BYTES: usize = 1_400_000;
/// Up to so many sensors, a spectrogram has a pixel for each bin.
const FEW_SENSORS: usize = 8;

/// Up to `most` of the sensors, in their order.
fn worst(summary: &SensorCheck, most: usize) -> Vec<usize> {
    let seconds = Vec::from_iter(summary.sensors.iter().map(|own| own.faults.values().sum::<f64>()));
    crate::compute::stats::highest(&Vec::from_iter(0..seconds.len()), &seconds, most)
}

/// Of a sensor's faults that have samples to show.
fn longest_run<'a>(timeline: &'a Timeline, sensor: usize) -> Option<&'a FaultRun> {
    let own = timeline.runs.iter().filter(|run| run.sensor as usize == sensor && run.fault != FaultKind::Missing);
    own.min_by_key(|run| std::cmp::Reverse(run.windows))
}

/// The pictures that the page needs, still empty.
pub fn wanted_pictures(summary: &SensorCheck, timeline: &Timeline) -> Vec<Pictures> {
    let empty = |sensor: usize| {
        let recorded = &timeline.sensors[sensor];
        let window = longest_run(timeline, sensor).map(|run| run.span[0]).or(recorded.typical.map(|typical| typical.0));
        Pictures::new(sensor, window, recorded.columns.len())
    };
    worst(summary, MOST_PICTURED).into_iter().map(empty).collect()
}

pub struct Findings<'a> {
    pub summary: &'a SensorCheck,
    pub archive: &'a Archive,
    pub timeline: &'a Timeline<'a>,
}

impl Findings<'_> {
    pub fn page(&self, subject: &Path, pictures: &[Pictures]) -> Page {
        let (summary, shown) = (self.summary, worst(self.summary, MOST_IN_THE_OVERVIEW));
        let mut page = Page::new("Check of the sensors", subject, &summary.finding, &summary.notes);
        let row = |&sensor: &usize| {
            let own = &summary.sensors[sensor];
            let level = format!("{} {}", rounded(own.level), own.unit.as_deref().unwrap_or_default());
            let faulty = percent(own.faulty_windows as f64 / own.windows as f64);
            [own.channel.clone(), percent(own.availability), level.trim_end().into(), faulty, own.faults_in_words()]
        };
        let mut text = format!(
            "{} in {}. A sensor's level is the standard deviation of its typical window. In the strips, a fault is drawn however short it was, and white is a time with no recording.",
            count(summary.windows, "window"),
            count(summary.files, "file")
        );
        for most in [MOST_IN_THE_OVERVIEW, MOST_PICTURED].into_iter().filter(|&most| summary.sensors.len() > most) {
            let place = if most == MOST_PICTURED { "have pictures below" } else { "are listed" };
            text += &format!(" The {most} sensors with the longest faults {place}.");
        }
        let strips =
            Vec::from_iter(shown.iter().map(|&sensor| (&*summary.sensors[sensor].channel, self.states(sensor))));
        page.section("The sensors", text)
            .table(["sensor", "available", "level", "faulty windows", "faults"], shown.iter().map(row))
            .figure(figures::states(self.archive, &strips));
        self.list_faults(&mut page);
        pictures.iter().for_each(|own| self.draw_sensor(own, pictures.len(), &mut page));
        page
    }

    fn states(&self, sensor: usize) -> Vec<State> {
        let columns = &self.timeline.sensors[sensor].columns;
        let mut states =
            Vec::from_iter(columns.iter().map(|own| if own[2] > 0.0 { State::Sound } else { State::Unrecorded }));
        for run in self.timeline.runs.iter().filter(|run| run.sensor as usize == sensor) {
            // As with a window, the middle counts.
            let margin = (run.span[1].saturating_sub(run.span[0])).min(self.archive.longest_window) / 2;
            let [first, last] =
                [run.span[0] + margin, run.span[1] - margin].map(|time| self.archive.column(time, columns.len()));
            states[first..=last].fill(State::Faulty(run.fault));
        }
        states
    }

    fn when(&self, run: &FaultRun) -> String {
        let is_dated = self.archive.files[run.file as usize].dated;
        if is_dated { day_and_time(run.span[0]) } else { format!("sample {}", run.start_sample) }
    }

    fn list_faults(&self, page: &mut Page) {
        let mut runs = Vec::from_iter(&self.timeline.runs);
        let text = match runs.len() {
            0 => return,
            all if all > MOST_LISTED_FAULTS => {
                format!("The {MOST_LISTED_FAULTS} longest of {}; faults.parquet has them all.", count(all, "fault"))
            }
            _ => "Each fault is a run of consecutive windows in one file, or a period with no recording after a file."
                .into(),
        };
        runs.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        runs.truncate(MOST_LISTED_FAULTS);
        runs.sort_by_key(|run| (run.span[0], run.sensor));
        let row = |run: &FaultRun| {
            let (sensor, file) = (&self.archive.sensors[run.sensor as usize], &self.archive.files[run.file as usize]);
            [
                sensor.name.clone(),
                run.fault.to_string(),
                self.when(run),
                duration(run.seconds().max(1.0) * SECOND as f64),
                file.source.clone(),
            ]
        };
        page.section("The faults", text).table(["sensor", "fault", "from", "for", "file"], runs.into_iter().map(row));
    }

    fn draw_sensor(&self, pictures: &Pictures, pictured: usize, page: &mut Page) {
        let SensorHealth { channel, unit, .. } = &self.summary.sensors[pictures.sensor];
        let with_unit = |name: &str| unit.as_ref().map_or(name.into(), |unit| format!("{name}, {unit}"));
        let (archive, (axis, scale)) = (self.archive, self.archive.axis());
        let [start, end] = archive.span.map(|time| time as f64 / scale);
        let place = |column: usize, columns: usize| start + (end - start) * (column as f64 + 0.5) / columns as f64;
        // Points with no value stretch each chart over the whole archive.
        let over_time = |y: Axis, height: f64| {
            Chart::new(axis.clone(), y, height).line("", 0, [[start, f64::NAN], [end, f64::NAN]])
        };

        let shown = match longest_run(self.timeline, pictures.sensor) {
            Some(run) => format!("the first window of its longest fault ({}, from {})", run.fault, self.when(run)),
            None => "a window of the usual level".into(),
        };
        let faults = self.summary.sensors[pictures.sensor].faults_in_words();
        let text = format!(
            "{} From the top: the whole trace, its level, the long-term spectrogram, in which modes are dark lines, the typical spectrum, and {shown}.",
            if faults.is_empty() { "No fault.".into() } else { format!("Faults: {faults}.") }
        );
        let section = page.section(channel, text);
        let trace = pictures
            .trace
            .iter()
            .enumerate()
            .flat_map(|(column, own)| own.map(|value| [place(column, TRACE_COLUMNS), value]));
        section.figure(over_time(Axis::Linear(with_unit("trace")), 170.0).line("", 0, trace).draw("The whole trace"));
        let columns = &self.timeline.sensors[pictures.sensor].columns;
        let levels = columns
            .iter()
            .enumerate()
            .map(|(at, [sum, levels, _])| [place(at, columns.len()), 10_f64.powf(f64::from(sum / levels))]);
        section.figure(
            over_time(Axis::Logarithmic(with_unit("level")), 170.0).line("", 0, levels).draw("The level over time"),
        );
        if pictures.grid.2 > 0 {
            let rows = if pictured <= FEW_SENSORS { 512 } else { 256 };
            section.figure(figures::spectrogram(archive, pictures, rows, IMAGE_BYTES / pictured));
            let spectrum = pictures
                .typical_spectrum()
                .into_iter()
                .enumerate()
                .map(|(bin, density)| [pictures.frequency(bin), 10_f64.powf(density / 20.0)]);
            let density = Axis::Logarithmic(format!("{}/√Hz", unit.as_deref().unwrap_or("1")));
            section.figure(
                Chart::new(Axis::Linear("frequency, Hz".into()), density, 220.0)
                    .line("", 0, spectrum)
                    .draw("The typical spectrum"),
            );
        }
        if let Some((picture, length)) = &pictures.window {
            let seconds = |point: usize| *length as f64 / SECOND as f64 * (point as f64 + 0.5) / TRACE_POINTS as f64;
            let ends = |point: usize| [seconds(point), picture.extremes(point)[0], picture.extremes(point)[1]];
            let edge = |side: usize| (0..TRACE_POINTS).map(move |point| [seconds(point), ends(point)[side]]);
            let chart = Chart::new(Axis::Linear("seconds".into()), Axis::Linear(with_unit("range")), 180.0);
            section.figure(
                chart
                    .band("", (0..TRACE_POINTS).map(ends))
                    .line("", 0, edge(1))
                    .line("", 0, edge(2))
                    .draw("One window"),
            );
        }
    }
}
