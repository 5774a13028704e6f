//! The tables and the summary of `track`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use num_complex::Complex64;
use rayon::prelude::*;
use serde::Serialize;

use super::input::{Input, StoredMode};
use super::shape::MeanShape;
use super::tracker::{Track, Tracker};
use crate::Spelling;
use crate::compute::stats::{median, present};
use crate::io::table::columns::{floats, integers, lists, table, texts};
use crate::modal::mode::{DEAD, normalise, products};
use crate::prose::{count, listed, percent, rounded};

/// A track that is left out is listed if it is seen twice, and in this share of the windows.
const LEAST_LISTED: f64 = 0.01;
/// Tones that are further apart than this share are listed separately.
const TONE_GAP: f64 = 0.01;
/// A note names the modes that are missing from so many of the latest windows, if that is no matter of chance.
const LONG_ABSENCE: usize = 6;

/// The summary of [`track`](crate::track).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tracking {
    /// The result in words.
    pub finding: String,
    /// The rows of `frequencies`.
    pub windows: usize,
    /// Those in which no mode was found.
    pub empty_windows: usize,
    /// The order of the entries of each shape.
    pub channels: Vec<String>,
    /// The columns of `frequencies`.
    pub modes: Vec<TrackedMode>,
    /// The tracks that have no column, by rising frequency.
    pub left_out: Vec<LeftOutTrack>,
    /// What limits the result.
    pub notes: Vec<String>,
}

/// A track that has a name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TrackedMode {
    /// Such as `mode_1`.
    pub mode: String,
    /// The median, in Hz.
    pub frequency: f64,
    /// The median ratio.
    pub damping: f64,
    /// The share of the windows in which it was seen.
    pub presence: f64,
}

/// A track that has none.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOutTrack {
    /// The median, in Hz.
    pub frequency: f64,
    /// The median ratio.
    pub damping: f64,
    /// The share of the windows in which it was seen.
    pub presence: f64,
    /// Why it is left out.
    pub reason: Reason,
}

/// Why a track has no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reason {
    /// It is seen in too few windows.
    Rare,
    /// Its frequency jumps about from one window to the next.
    Unsteady,
    /// It is a machine's tone.
    Tone,
}

crate::options::words!(Reason { Rare: "rare", Unsteady: "unsteady", Tone: "tone" });

pub struct Tracks {
    pub input: Input,
    pub named: Vec<Named>,
    left_out: Vec<LeftOutTrack>,
}

pub struct Named {
    pub summary: TrackedMode,
    /// For each window, the place of its mode.
    pub modes: Vec<Option<u32>>,
    pub shape: Vec<Complex64>,
}

/// The median frequency and damping.
fn medians<'a>(modes: impl Iterator<Item = &'a StoredMode>) -> [f64; 2] {
    let (frequencies, damping): (Vec<_>, Vec<_>) = modes.map(|mode| (mode.frequency, mode.damping)).unzip();
    [frequencies, damping].map(|values| median(&mut present(&values)))
}

impl Named {
    fn new(input: &Input, track: &Track, modes: Vec<Option<u32>>) -> Self {
        let seen = || modes.iter().flatten().map(|&mode| &input.modes[mode as usize]);
        let (mut mean, mut shape) = (MeanShape::default(), vec![DEAD; input.channels.len()]);
        for mode in seen() {
            input.shape(mode, &mut shape);
            mean.add(&shape, 0.0);
        }
        let entries = if mean.entries().is_empty() { track.shapes[0].entries() } else { mean.entries() };
        shape[..entries.len()].copy_from_slice(entries);
        normalise(&mut shape);
        let ([frequency, damping], presence) = (medians(seen()), seen().count() as f64 / modes.len() as f64);
        let mode = format!("mode_{}", track.number.unwrap_or(0));
        Self { summary: TrackedMode { mode, frequency, damping, presence }, modes, shape }
    }

    /// NaN where it was not seen.
    pub fn series<'a>(&'a self, input: &'a Input, value: fn(&StoredMode) -> f64) -> impl Iterator<Item = f64> + 'a {
        self.modes.iter().map(move |mode| mode.map_or(f64::NAN, |mode| value(&input.modes[mode as usize])))
    }

    /// The number of latest windows without it, if it was regular enough before them for that to be odd.
    fn absence(&self) -> Option<usize> {
        let absence = self.modes.iter().rev().take_while(|mode| mode.is_none()).count();
        let before = (self.modes.len() - absence) as f64;
        let presence = if before > 0.0 { self.summary.presence * self.modes.len() as f64 / before } else { 1.0 };
        (absence >= LONG_ABSENCE.min(self.modes.len()) && (1.0 - presence).powf(absence as f64) < 1e-3)
            .then_some(absence)
    }
}

impl Tracks {
    /// `ids` has the track of each of the input's modes.
    pub fn new(input: Input, ids: Vec<Option<u32>>, tracker: &Tracker, reasons: &[(u32, Reason)]) -> Self {
        let mut tracks: Vec<_> = tracker.tracks.iter().filter(|track| track.number.is_some()).collect();
        tracks.sort_by_key(|track| track.number);
        let columns: HashMap<_, _> = tracks.iter().map(|track| track.id).zip(0_usize..).collect();
        let mut named = vec![vec![None; input.windows.len()]; tracks.len()];
        let (mut others, mut tones) = (Vec::new(), Vec::new());
        for (row, window) in input.windows.iter().enumerate() {
            for place in window.modes.clone() {
                let (mode, column) = (&input.modes[place], ids[place].and_then(|id| columns.get(&id)));
                match (column, ids[place]) {
                    (Some(&column), _) => {
                        // Twins may have shared a window, and the more certain estimate then counts.
                        let error = |place: &u32| input.modes[*place as usize].frequency_error;
                        let kept = named[column][row].filter(|kept| error(kept) <= mode.frequency_error);
                        named[column][row] = kept.or(Some(place as u32));
                    }
                    (None, Some(id)) => others.push((id, mode)),
                    (None, None) => tones.push((0, mode)),
                }
            }
        }
        others.sort_by_key(|&(id, _)| id);
        tones.sort_by(|a, b| a.1.frequency.total_cmp(&b.1.frequency));
        let reason = |id: u32| reasons.iter().find(|reason| reason.0 == id).map_or(Reason::Rare, |reason| reason.1);
        let others = others.chunk_by(|a, b| a.0 == b.0).map(|modes| (modes, reason(modes[0].0)));
        let tones = tones.chunk_by(|a, b| b.1.frequency < a.1.frequency * (1.0 + TONE_GAP));
        let least = (LEAST_LISTED * input.windows.len() as f64).max(2.0);
        let mut left_out: Vec<_> = others
            .chain(tones.map(|modes| (modes, Reason::Tone)))
            .filter(|(modes, _)| modes.len() as f64 >= least)
            .map(|(modes, reason)| {
                let [frequency, damping] = medians(modes.iter().map(|mode| mode.1));
                let presence = (modes.len() as f64 / input.windows.len() as f64).min(1.0);
                LeftOutTrack { frequency, damping, presence, reason }
            })
            .collect();
        left_out.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
        let named = tracks.into_par_iter().zip(named).map(|(track, modes)| Named::new(&input, track, modes)).collect();
        Self { input, named, left_out }
    }

    pub fn summary(&self, spelling: Spelling) -> Tracking {
        let windows = self.input.windows.len();
        let empty_windows = self.input.windows.iter().filter(|window| window.modes.is_empty()).count();
        let modes: Vec<_> = self.named.iter().map(|named| named.summary.clone()).collect();
        let seen = modes.iter().filter(|mode| mode.presence > 0.0);
        let frequencies: Vec<_> = seen.map(|mode| rounded(mode.frequency)).collect();
        let finding = match frequencies.len() {
            0 => format!("No mode was seen regularly in {}.", count(windows, "window")),
            seen => format!(
                "Tracked {} through {}, at {} Hz.",
                count(seen, "mode"),
                count(windows, "window"),
                listed(&frequencies)
            ),
        };
        let mut notes = Vec::new();
        if empty_windows > 0 {
            let share = percent(empty_windows as f64 / windows as f64);
            notes.push(format!("No mode was found in {} ({share}).", count(empty_windows, "window")));
        }
        for named in &self.named {
            notes.extend(named.absence().map(|absence| {
                format!("{} has not been seen in the last {}.", named.summary.mode, count(absence, "window"))
            }));
        }
        if !self.input.is_dated() && windows > 1 {
            notes.push("Windows have no times, so they are taken in the order of their files' names.".into());
        }
        if self.left_out.iter().any(|track| track.reason == Reason::Rare && track.presence >= 0.1) {
            notes.push(spelling.apply("A lower ‹presence› would name more of the rare tracks."));
        }
        let (channels, left_out) = (self.input.channels.clone(), self.left_out.clone());
        Tracking { finding, windows, empty_windows, channels, modes, left_out, notes }
    }

    pub fn into_tables(self) -> Vec<(&'static str, RecordBatch)> {
        let (input, windows) = (&self.input, || self.input.windows.iter());
        let times = TimestampMicrosecondArray::from_iter(windows().map(|window| window.time));
        let keys: [(&str, ArrayRef); 4] = [
            ("source", texts(windows().map(|window| input.source(window)))),
            ("start_sample", Arc::new(Int64Array::from_iter_values(windows().map(|window| window.start_sample)))),
            ("start_time", Arc::new(if input.utc { times.with_timezone_utc() } else { times })),
            ("label", Arc::new(StringArray::from_iter(windows().map(|window| input.labels.get(window.place))))),
        ];
        let by_window = |value: fn(&StoredMode) -> f64| {
            let modes =
                self.named.iter().map(|named| (named.summary.mode.as_str(), floats(named.series(input, value))));
            table(keys.clone().into_iter().chain(modes))
        };
        let (named, width) = (|| self.named.iter(), input.channels.len());
        let widths = || std::iter::repeat_n(width, self.named.len());
        let parts =
            |part: fn(&Complex64) -> f64| lists(widths(), floats(named().flat_map(|named| &named.shape).map(part)));
        let tracks = table([
            ("mode", texts(named().map(|named| &named.summary.mode))),
            ("frequency", floats(named().map(|named| named.summary.frequency))),
            ("damping", floats(named().map(|named| named.summary.damping))),
            ("presence", floats(named().map(|named| named.summary.presence))),
            ("channels", lists(widths(), texts(named().flat_map(|_| &input.channels)))),
            ("shape_real", parts(|entry| entry.re)),
            ("shape_imaginary", parts(|entry| entry.im)),
        ]);
        let (frequencies, damping) = (by_window(|mode| mode.frequency), by_window(|mode| mode.damping));
        vec![("frequencies", frequencies), ("damping", damping), ("tracks", tracks), ("shapes", self.into_shapes())]
    }

    /// In single precision, since it is by far the largest table. Each shape has the sign of its track's mean.
    fn into_shapes(self) -> RecordBatch {
        let Self { mut input, named, .. } = self;
        let (windows, width) = (input.windows.len(), input.channels.len());
        let of_window =
            |row: usize| named.iter().filter_map(move |named| Some((row, named, named.modes[row]? as usize)));
        let seen = || (0..windows).flat_map(of_window);
        let rows = seen().count();
        let (mut real, mut imaginary) = (Vec::with_capacity(rows * width), Vec::with_capacity(rows * width));
        let (mut live, mut shape) = (BooleanBufferBuilder::new(rows * width), vec![DEAD; width]);
        for row in 0..windows {
            for (_, named, mode) in of_window(row) {
                input.shape(&input.modes[mode], &mut shape);
                let sign = products(&named.shape, &shape).0.re.signum();
                real.extend(shape.iter().map(|entry| (sign * entry.re) as f32));
                imaginary.extend(shape.iter().map(|entry| (sign * entry.im) as f32));
                shape.iter().for_each(|entry| live.append(!entry.re.is_nan()));
            }
            input.release_shapes(row);
        }
        let live = NullBuffer::new(live.finish());
        let parts = |values: Vec<f32>| {
            lists(std::iter::repeat_n(width, rows), Arc::new(Float32Array::new(values.into(), Some(live.clone()))))
        };
        table([
            ("row", integers(seen().map(|(row, ..)| row))),
            ("mode", texts(seen().map(|(_, named, _)| &named.summary.mode))),
            ("frequency_error", floats(seen().map(|(_, _, mode)| input.modes[mode].frequency_error.into()))),
            ("shape_real", parts(real)),
            ("shape_imaginary", parts(imaginary)),
        ])
    }
}
