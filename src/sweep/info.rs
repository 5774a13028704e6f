//! What files hold, without computing anything.

use std::collections::HashMap;
use std::path::PathBuf;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use serde::Serialize;

use super::discover::{Known, Listing, Source};
use super::report::{Skipped, lossy_path};
use crate::compute::{Window, thread_pool};
use crate::io::read::calendar::{self, SECOND};
use crate::io::read::contain_panics;
use crate::io::read::{Channel, Conventions, Format, Opened, Reading, Recording, Request};
use crate::signal::Timeline;
use crate::{Result, Spelling};

const BLOCK_BYTES: usize = 4 << 20;
/// Breaks listed for one recording. All are counted.
const MOST_LISTED: usize = 100;

/// What [`describe`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// The files that can be read.
    pub files: Vec<FileInfo>,
    /// Of all of them.
    pub totals: FileTotals,
    /// Those of one format with the same channels and rates, in the order of their first files.
    pub groups: Vec<FileGroup>,
    /// The files that cannot be read.
    pub skipped: Vec<Skipped>,
    /// Files that are not recordings.
    pub stray_files: usize,
    /// Their paths.
    pub strays: Vec<String>,
}

/// Of some files together.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct FileTotals {
    /// Their number.
    pub files: usize,
    /// Over all channels.
    pub samples: u64,
    /// Those of them that have no value.
    pub empty_cells: u64,
    /// The sum of the files' lengths, if any has a rate.
    pub seconds: Option<f64>,
    /// The earliest date, in ISO 8601.
    pub start: Option<String>,
    /// The latest.
    pub end: Option<String>,
    /// Gaps, repeats and backward steps in time, within the files.
    pub breaks: u64,
}

/// Files that are alike.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileGroup {
    /// Their places among the inventory's files.
    pub members: Vec<usize>,
    /// Of them all.
    #[serde(flatten)]
    pub totals: FileTotals,
}

/// One file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileInfo {
    /// Where it is.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// Its name in a table.
    pub source: String,
    /// The kind of file.
    pub format: &'static str,
    /// One for each group of channels that share a clock.
    pub recordings: Vec<RecordingInfo>,
    /// What is left out of it, or odd in it.
    pub notes: Vec<String>,
}

/// Channels that share a clock.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecordingInfo {
    /// Their names and units.
    pub channels: Vec<Channel>,
    /// In Hz, if the file gives it.
    pub rate: Option<f64>,
    /// In each channel.
    pub samples: u64,
    /// For each channel, the samples that have no value.
    pub empty_cells: Vec<u64>,
    /// The date of the first sample, in ISO 8601.
    pub start: Option<String>,
    /// That of the last.
    pub end: Option<String>,
    /// From the first sample to the last.
    pub seconds: Option<f64>,
    /// Gaps, repeats and backward steps in time.
    pub breaks: u64,
    /// The first hundred of those.
    pub gaps: Vec<Gap>,
}

/// A break in a recording's time.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The first sample after it, from 0.
    pub sample: u64,
    /// From the sample before; zero for a repeat and negative for a step back.
    pub seconds: f64,
}

/// Reads through files, folders and globs.
pub fn describe(inputs: &[PathBuf], conventions: &Conventions, threads: Option<usize>) -> Result<Inventory> {
    describe_with(inputs, conventions, threads, Spelling::default())
}

/// As [`describe`], with a spelling of its own for the options that notes name.
pub fn describe_with(
    inputs: &[PathBuf],
    conventions: &Conventions,
    threads: Option<usize>,
    spelling: Spelling,
) -> Result<Inventory> {
    thread_pool(threads)?.install(|| {
        let found = Listing::new(inputs, &[], conventions)?.recordings(&Known::default())?;
        let request = Request::of_samples(conventions, crate::limits::memory() / rayon::current_num_threads() as u64);
        let described = found.sources.into_par_iter().map(|source| {
            contain_panics(|| file(&source, &request))
                .map_err(|fault| Skipped { path: source.path, cause: fault.0.to_string() })
        });
        let (mut files, mut skipped): (Vec<FileInfo>, Vec<Skipped>) =
            described.partition_map(|result| result.map_or_else(rayon::iter::Either::Right, rayon::iter::Either::Left));
        let notes = files.iter_mut().flat_map(|file| &mut file.notes);
        spelling.apply_to(notes.chain(skipped.iter_mut().map(|file| &mut file.cause)));
        let mut strays: Vec<_> = found.strays.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        strays.sort();
        Ok(Inventory {
            totals: FileTotals::of(files.iter()),
            groups: groups(&files),
            files,
            skipped: [found.unreachable, found.proprietary, skipped].concat(),
            stray_files: strays.len(),
            strays,
        })
    })
}

impl FileTotals {
    fn of<'a>(files: impl Iterator<Item = &'a FileInfo> + Clone) -> Self {
        let recordings = || files.clone().flat_map(|file| &file.recordings);
        // Several recordings of a file are mostly simultaneous.
        let length = |file: &FileInfo| {
            file.recordings.iter().filter_map(|own| Some(own.seconds? + 1.0 / own.rate?)).reduce(f64::max)
        };
        Self {
            files: files.clone().count(),
            samples: recordings().map(|own| own.samples * own.channels.len() as u64).sum(),
            empty_cells: recordings().flat_map(|own| &own.empty_cells).sum(),
            seconds: files.clone().filter_map(length).reduce(|sum, next| sum + next),
            start: recordings().filter_map(|own| own.start.as_ref()).min().cloned(),
            end: recordings().filter_map(|own| own.end.as_ref()).max().cloned(),
            breaks: recordings().map(|own| own.breaks).sum(),
        }
    }
}

fn groups(files: &[FileInfo]) -> Vec<FileGroup> {
    // A logger's clock may give each file a rate of its own.
    let same_rates = |a: &FileInfo, b: &FileInfo| {
        a.recordings
            .iter()
            .zip(&b.recordings)
            .all(|(a, b)| a.rate == b.rate || a.rate.zip(b.rate).is_some_and(|(a, b)| (a / b - 1.0).abs() < 0.01))
    };
    let (mut groups, mut by_channels) = (Vec::<Vec<usize>>::new(), HashMap::<_, Vec<usize>>::new());
    for (at, file) in files.iter().enumerate() {
        let channels =
            file.recordings.iter().map(|own| Vec::from_iter(own.channels.iter().map(|own| (&own.name, &own.unit))));
        let alike = by_channels.entry((file.format, Vec::from_iter(channels))).or_default();
        match alike.iter().find(|&&group| same_rates(&files[groups[group][0]], file)) {
            Some(&group) => groups[group].push(at),
            None => {
                alike.push(groups.len());
                groups.push(vec![at]);
            }
        }
    }
    let group =
        |members: Vec<usize>| FileGroup { totals: FileTotals::of(members.iter().map(|&at| &files[at])), members };
    groups.into_iter().map(group).collect()
}

fn empty_cells(level: Level, samples: Window) -> u64 {
    dispatch!(level, _simd => match samples {
        Window::F32(samples) => samples.iter().map(|sample| u32::from(sample.is_nan())).sum::<u32>().into(),
        Window::F64(samples) => samples.iter().map(|sample| u64::from(sample.is_nan())).sum(),
    })
}

fn file(source: &Source, request: &Request) -> Reading<FileInfo> {
    let format = Format::of(&source.input, &request.conventions);
    let Opened { recordings, left_out, mut notes } = format.open(&source.input, request)?;
    notes.extend(left_out.iter().map(ToString::to_string));
    let recordings = recordings.into_iter().map(|one| recording(one, &mut notes)).collect::<Reading<_>>()?;
    Ok(FileInfo { path: source.path.clone(), source: source.name.clone(), format: format.name(), recordings, notes })
}

fn recording(mut recording: Recording, notes: &mut Vec<String>) -> Reading<RecordingInfo> {
    notes.extend(recording.note.take());
    let (channels, epoch) = (recording.channels.clone(), recording.epoch);
    let mut timeline = Timeline::open(recording, (0..channels.len()).collect(), BLOCK_BYTES, None)?;
    let (mut samples, mut breaks, mut gaps, mut span) = (0, 0, Vec::new(), None::<[i64; 2]>);
    let seconds = |nanoseconds: i64| nanoseconds as f64 / SECOND as f64;
    let (level, mut empty) = (Level::new(), vec![0; channels.len()]);
    while let Some(piece) = timeline.next()? {
        for (empty, column) in empty.iter_mut().zip(&piece.block.columns) {
            *empty += empty_cells(level, column.window(0..column.len()));
        }
        samples += piece.block.rows() as u64;
        span = Some([span.map_or(piece.span[0], |[first, _]| first), piece.span[1]]);
        if let Some(step) = piece.step_before {
            breaks += 1;
            gaps.extend((gaps.len() < MOST_LISTED).then(|| Gap { sample: piece.first_row, seconds: seconds(step) }));
        }
    }
    notes.extend(timeline.notes());
    let date = |which: usize| Some(calendar::format(epoch?.saturating_add(span?[which])));
    let seconds = timeline.rate.and(span).map(|[first, last]| seconds(last.saturating_sub(first)));
    Ok(RecordingInfo {
        channels,
        rate: timeline.rate,
        samples,
        empty_cells: empty,
        start: date(0),
        end: timeline.rate.and(date(1)),
        seconds,
        breaks,
        gaps,
    })
}
