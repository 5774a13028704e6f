//! A recording read whole, into arrays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndarray::{Array2, ShapeBuilder};
use rayon::prelude::*;
use serde::Deserialize;

use crate::io::read::calendar::SECOND;
use crate::io::read::{
    Archive, Block, Channel, Conventions, Format, Input, LeftOut, Opened, Reading, Recording, Request, Samples, Times,
    channel_matcher, contain_panics, fault,
};
use crate::io::table::has_extension;
use crate::prose::{bytes, listed};
use crate::signal::Timeline;
use crate::{Error, Gap, Inventory, Result, Spelling, describe, limits};

const BLOCK_BYTES: usize = 8 << 20;

/// What [`read`] takes from a file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// The channels to read, as names or patterns such as 'acc*'; by default every numeric channel. They come in the
    /// file's order.
    pub channels: Vec<String>,
    /// In Hz, for a file that states none. It is an error if it differs from the file's by over 1%.
    pub rate: Option<f64>,
    /// Answers for what the file leaves ambiguous.
    #[serde(flatten)]
    pub conventions: Conventions,
    /// How notes name options.
    #[serde(skip)]
    pub spelling: Spelling,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// Channels that share a clock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signals {
    /// A row for each sample and a column for each channel, whose values are adjacent in memory. NaN is missing.
    pub samples: Array2<f64>,
    /// Their names and units.
    pub channels: Vec<Channel>,
    /// In Hz, if the file or the options give it.
    pub rate: Option<f64>,
    /// Of each sample, in nanoseconds: since 1970 if `dated`. `None` if there is neither a rate nor a time.
    pub times: Option<Vec<i64>>,
    /// The times are dates, as opposed to elapsed times.
    pub dated: bool,
    /// The dates are in UTC, as opposed to a local time.
    pub utc: bool,
    /// Each gap, repeat and backward step in time. Nothing is filled in.
    pub breaks: Vec<Gap>,
    /// What is left out of the file, or odd in it.
    pub notes: Vec<String>,
}

/// The channels, units, rate, span and breaks of files, folders and globs. [`describe`] has more options.
pub fn info<P: Into<PathBuf>>(inputs: impl IntoIterator<Item = P>) -> Result<Inventory> {
    describe(&Vec::from_iter(inputs.into_iter().map(Into::into)), &Conventions::default(), None)
}

/// Reads a recording of any format into memory. Fails if its channels are not sampled at the same times.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("bridge.csv");
/// std::fs::write(&path, "time,deck,pier\ns,g,g\n0.0,1,5\n0.1,2,6\n0.2,3,7\n0.3,4,8\n")?;
/// assert_eq!(spanwise::info([&path])?.files[0].recordings[0].samples, 4);
///
/// let signals = spanwise::read(&path, &Default::default())?;
/// assert_eq!((signals.rate, signals.channels[1].unit.as_deref()), (Some(10.0), Some("g")));
/// assert_eq!(signals.samples.column(1).to_vec(), [5.0, 6.0, 7.0, 8.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Signals> {
    <[Signals; 1]>::try_from(read_all(&path, options)?).map(|[only]| only).map_err(|all| {
        let names =
            |own: &Signals| format!("[{}]", listed(&Vec::from_iter(own.channels.iter().map(|own| own.name.clone()))));
        let groups = listed(&Vec::from_iter(all.iter().map(names)));
        let cause =
            format!("its channels are sampled at different times: {groups}; choose with ‹channels›, or use `read_all`");
        Error::input(path.as_ref(), cause)
    })
}

/// As [`read`], with one result for each group of channels that are sampled at the same times.
pub fn read_all(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Vec<Signals>> {
    let path = path.as_ref();
    if options.rate.is_some_and(|rate| !(rate.is_finite() && rate > 0.0)) {
        return Err(Error::Settings("‹rate› must be above zero".into()));
    }
    let file = path.ancestors().find(|file| file.is_file()).filter(|file| has_extension(file, "zip")).unwrap_or(path);
    if !file.metadata().map_err(|cause| Error::input(path, cause))?.is_file() {
        return Err(Error::input(path, "it is not a regular file; `info` lists the recordings of a folder"));
    }
    // A pool of its own works in a forked process too.
    crate::compute::thread_pool(None)?
        .install(|| contain_panics(|| groups(input(file, path, &options.conventions)?, options)))
        .map_err(|fault| Error::input(path, fault.0))
}

/// `path` is `file` itself, or a member of that ZIP archive. An archive of one recording stands for it.
fn input(file: &Path, path: &Path, conventions: &Conventions) -> Reading<Input> {
    if Format::of(&Input::file(file), conventions) != Format::Zip {
        return Ok(Input::file(path));
    }
    let archive = Arc::new(Archive::of_file(file));
    let mut names = archive.members()?;
    names.retain(|name| Format::of_name(Path::new(name)).is_some() && !name.contains("/."));
    match (names.iter().find(|name| file.join(name) == path), &names[..]) {
        (Some(name), _) => Ok(Input::member(archive, name)),
        (None, [only]) if file == path => Ok(Input::member(archive, only)),
        _ => fault!("name a recording of the archive, as in ARCHIVE.zip/NAME; it has {}", listed(&names)),
    }
}

fn groups(input: Input, options: &ReadOptions) -> Reading<Vec<Signals>> {
    let mut memory = limits::memory();
    let Opened { recordings, mut left_out, mut notes } =
        Format::of(&input, &options.conventions).open(&input, &Request::of_samples(&options.conventions, memory))?;
    let names = Vec::from_iter(recordings.iter().flat_map(|own| &own.channels).map(|channel| channel.name.clone()));
    let matchers =
        Vec::from_iter(options.channels.iter().map(|wanted| channel_matcher(wanted, names.iter().map(String::as_str))));
    let is_wanted = |name: &str| matchers.is_empty() || matchers.iter().any(|matches| matches(name));
    left_out.retain(|other| is_wanted(&other.name));
    LeftOut::check(&left_out)?;
    if let Some(absent) = matchers.iter().position(|matches| !names.iter().any(|name| matches(name))) {
        match left_out.iter().find(|other| matchers[absent](&other.name)) {
            Some(meant) => fault!("{meant}"),
            None => fault!("it has no channel `{}`; it has {}", options.channels[absent], listed(&names)),
        }
    }
    notes.extend(left_out.iter().map(ToString::to_string));

    let mut groups = Vec::<(Signals, Vec<Vec<Samples>>)>::new();
    for recording in recordings {
        let wanted =
            Vec::from_iter((0..recording.channels.len()).filter(|&at| is_wanted(&recording.channels[at].name)));
        if wanted.is_empty() {
            continue;
        }
        let (own, columns) = pieces(recording, wanted, options.rate, &mut memory)?;
        let is_alike = |(other, theirs): &&mut (Signals, Vec<Vec<Samples>>)| {
            (other.rate, other.dated, length(&theirs[0])) == (own.rate, own.dated, length(&columns[0]))
                && other.times == own.times
        };
        match groups.iter_mut().find(is_alike) {
            Some((group, theirs)) => {
                group.channels.extend(own.channels);
                group.notes.extend(own.notes);
                theirs.extend(columns);
            }
            None => groups.push((own, columns)),
        }
    }
    let whole = |(mut signals, columns): (Signals, _)| {
        signals.notes.extend(notes.iter().cloned());
        options.spelling.apply_to(&mut signals.notes);
        Signals { samples: joined(columns), ..signals }
    };
    Ok(groups.into_iter().map(whole).collect())
}

fn length(pieces: &[Samples]) -> usize {
    pieces.iter().map(Samples::len).sum()
}

/// All but the samples, and those as the pieces of each channel. `memory` is what is left of it.
fn pieces(
    mut recording: Recording,
    wanted: Vec<usize>,
    rate: Option<f64>,
    memory: &mut u64,
) -> Reading<(Signals, Vec<Vec<Samples>>)> {
    let channels = Vec::from_iter(wanted.iter().map(|&at| recording.channels[at].clone()));
    let (epoch, utc, note) = (recording.epoch, recording.utc, recording.note.take());
    // The pieces, the array and the times.
    let (bytes_per_row, expected) = (16 * channels.len() as u64 + 8, recording.length);
    let mut timeline = Timeline::open(recording, wanted, BLOCK_BYTES, rate)?;
    let (mut columns, mut times, mut breaks) = (vec![Vec::new(); channels.len()], Vec::new(), Vec::new());
    let (origin, mut rows) = (epoch.unwrap_or(0), 0);
    while let Some(piece) = timeline.next()? {
        let Block { columns: samples, times: stamps } = piece.block;
        let count = samples[0].len();
        rows += count as u64;
        if expected.max(rows).saturating_mul(bytes_per_row) > *memory {
            let needed = bytes(expected.max(rows).saturating_mul(bytes_per_row));
            fault!(
                "reading it whole needs about {needed} of memory, over the limit of {}; choose fewer ‹channels›",
                bytes(*memory)
            );
        }
        breaks.extend(
            piece.step_before.map(|step| Gap { sample: piece.first_row, seconds: step as f64 / SECOND as f64 }),
        );
        match (stamps, timeline.rate) {
            (Times::Each(stamps), _) => times.extend(stamps.iter().map(|time| time.saturating_add(origin))),
            (_, Some(rate)) => {
                let (first, period) = (piece.span[0].saturating_add(origin), SECOND as f64 / rate);
                times.extend((0..count).map(|row| first.saturating_add((row as f64 * period + 0.5) as i64)));
            }
            (_, None) => {}
        }
        columns.iter_mut().zip(samples).for_each(|(column, samples)| column.push(samples));
    }
    *memory -= rows * bytes_per_row;
    let signals = Signals {
        samples: Array2::zeros((0, 0)),
        channels,
        rate: timeline.rate,
        times: Some(times).filter(|times| !times.is_empty()),
        dated: epoch.is_some(),
        utc,
        breaks,
        notes: note.into_iter().chain(timeline.notes()).collect(),
    };
    Ok((signals, columns))
}

fn joined(columns: Vec<Vec<Samples>>) -> Array2<f64> {
    let shape = (length(&columns[0]), columns.len());
    let mut values = vec![0.0; shape.0 * shape.1];
    let mut rest = &mut values[..];
    let placed = Vec::from_iter(
        columns.into_iter().flatten().filter_map(|piece| Some((rest.split_off_mut(..piece.len())?, piece))),
    );
    placed.into_par_iter().for_each(|(out, piece)| match piece {
        Samples::F32(samples) => out.iter_mut().zip(samples.iter()).for_each(|(out, &sample)| *out = sample.into()),
        Samples::F64(samples) => out.copy_from_slice(&samples),
    });
    Array2::from_shape_vec(shape.f(), values).expect("the channels are equally long")
}
