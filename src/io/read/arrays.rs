//! Named arrays to recordings. Arrays of one length and rate are taken to share a clock.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::axes::Axes;
use super::time_column::{self, Choice, Kind, SAMPLE_ROWS, Search, could_be_time};
use super::time_scale::{Origin, TimeScale};
use super::{Block, Blocks, Channel, LeftOut, Opened, Reading, Recording, Request, Samples, Times, fault};

/// Why an array is no channel.
pub const NO_SAMPLES: &str = "it has no samples";
pub const NOT_REAL: &str = "it holds no real numbers";
pub const TOO_MANY_AXES: &str = "it has more than three axes";
pub const ENDS_EARLY: &str = "it ends before the last sample that its header promises, and the whole ones were read";

/// Why a MATLAB variable of this class is no channel.
pub fn is_object(class: &str) -> String {
    format!(
        "it is a MATLAB {class} object, which only MATLAB opens; save plain arrays, or export it with `writetable` or `writetimetable`"
    )
}

/// Samples by channels, readable in any order. The rows of an array with three axes are those of each slice in turn.
pub trait Matrix: Send + Sync {
    /// `wanted` and `rows` are not empty, and the rows lie in one slice.
    fn read(&self, wanted: &[usize], rows: Range<u64>) -> Reading<Vec<Samples>>;

    /// The memory that it needs, however few rows are read.
    fn working_bytes(&self, _wanted: &[usize]) -> u64 {
        0
    }
}

#[derive(Clone)]
pub struct Variable {
    pub path: String,
    pub channels: Vec<Channel>,
    /// In each of its slices, which are recordings of the same channels.
    pub rows: u64,
    pub slices: u64,
    pub rate: Option<f64>,
    /// In nanoseconds since 1970.
    pub start: Option<i64>,
    /// The start is in UTC.
    pub utc: bool,
    /// If it counts from a date, that is in some local time.
    pub is_local: bool,
    pub origin: Origin,
    pub matrix: Arc<dyn Matrix>,
}

impl Variable {
    /// A vector is one channel, called `path`.
    /// Those of a matrix are `path.0`, `path.1` and so on, or only their numbers.
    pub fn new(path: Option<&str>, unit: Option<&str>, axes: &Axes, matrix: impl Matrix + 'static) -> Self {
        let name = |index: usize| match path {
            Some(path) if axes.channels() == 1 => path.to_owned(),
            Some(path) => format!("{path}.{index}"),
            None => index.to_string(),
        };
        let channels = (0..axes.channels()).map(|index| Channel::new(name(index), unit)).collect();
        Self {
            path: path.unwrap_or_default().into(),
            slices: axes.slices(),
            ..Self::of_channels(channels, axes.rows(), matrix)
        }
    }

    pub fn single(channel: Channel, rows: u64, matrix: impl Matrix + 'static) -> Self {
        Self::of_channels(vec![channel], rows, matrix)
    }

    pub fn of_channels(channels: Vec<Channel>, rows: u64, matrix: impl Matrix + 'static) -> Self {
        let (path, origin, matrix) = (String::new(), Origin::Unknown, Arc::new(matrix));
        Self { path, channels, rows, slices: 1, rate: None, start: None, utc: false, is_local: false, origin, matrix }
    }

    fn may_be_time(&self) -> bool {
        let [only] = &self.channels[..] else { return false };
        self.slices == 1 && could_be_time(only.name.rsplit('.').next().unwrap_or_default(), only.unit.as_deref())
    }
}

/// `left_out` are the arrays that the format's reader cannot use.
pub fn recordings(variables: Vec<Variable>, mut left_out: Vec<LeftOut>, request: &Request) -> Reading<Opened> {
    let (variables, empty): (Vec<_>, _) = variables.into_iter().partition(|variable| variable.rows > 0);
    left_out.extend(
        empty
            .iter()
            .filter_map(|variable| variable.channels.first())
            .map(|channel| LeftOut::new(&channel.name, NO_SAMPLES)),
    );
    let (times, mut opened) = (
        Vec::from_iter(variables.iter().filter(|variable| variable.may_be_time()).cloned()),
        Opened { left_out, ..Opened::default() },
    );
    let (mut groups, mut places) = (Vec::<Vec<Variable>>::new(), HashMap::new());
    for variable in variables {
        let key = (variable.rows, variable.slices, variable.rate.map(f64::to_bits), variable.start);
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(variable);
    }
    for mut group in groups {
        let Variable { rows, slices, .. } = group[0];
        if slices > 1 {
            let channels = group[0].channels.len();
            let array = if group[0].path.is_empty() { "the array".into() } else { format!("`{}`", group[0].path) };
            opened
                .notes
                .push(format!("{array} is read as {slices} recordings of {rows} samples by {channels} channels"));
            // One vector of times serves every slice.
            group.extend(times.iter().find(|time| time.rows == rows).cloned());
        }
        let names: Vec<_> =
            group.iter().flat_map(|variable| &variable.channels).map(|channel| channel.name.clone()).collect();
        match Joined::recording(group, request, &mut opened.left_out) {
            Ok(recording) => opened.recordings.push(recording),
            Err(fault) => opened
                .left_out
                .extend(names.into_iter().map(|name| LeftOut::damaged(name, super::Fault(fault.0.clone())))),
        }
    }
    Ok(opened)
}

/// A variable, and one of its channels.
type Place = (usize, usize);

struct Joined {
    variables: Vec<Variable>,
    signals: Vec<Place>,
    time: Option<(Place, TimeScale)>,
    next_row: u64,
}

impl Joined {
    fn recording(variables: Vec<Variable>, request: &Request, left_out: &mut Vec<LeftOut>) -> Reading<Recording> {
        let Variable { rows, slices, rate, start, utc, origin, .. } = variables[0];
        let places: Vec<Place> = variables
            .iter()
            .enumerate()
            .flat_map(|(at, variable)| (0..variable.channels.len()).map(move |channel| (at, channel)))
            .collect();
        let channel = |&(at, channel): &Place| &variables[at].channels[channel];
        let describe = |place| time_column::Column {
            name: &channel(place).name,
            unit: channel(place).unit.as_deref(),
            kind: Kind::Number,
        };
        let columns: Vec<_> = places.iter().map(describe).collect();
        let first_values = |column: usize| {
            let (at, channel) = places[column];
            let mut values = variables[at].matrix.read(&[channel], 0..rows.min(SAMPLE_ROWS as u64))?[0].to_f64();
            values.retain(|value| value.is_finite());
            Ok(values)
        };
        let Request { conventions, series, .. } = request;
        // The named column may be another group's.
        let choice = Choice::among(columns.iter().map(|column| column.name), conventions).unwrap_or(Choice::Find);
        let mut found = Search { columns: &columns, first_values: &first_values, conventions, origin, series: *series }
            .run(choice)?;
        left_out.append(&mut found.left_out);
        let time = found.time.first().and_then(|&(column, scale)| Some((places[column], scale?)));
        let is_signal =
            |&column: &usize| !found.ignored.contains(&column) && time.is_none_or(|(place, _)| place != places[column]);
        let signals: Vec<_> = (0..places.len()).filter(is_signal).map(|column| places[column]).collect();
        let channels = signals.iter().map(|place| channel(place).clone()).collect();
        let dates = time
            .filter(|(_, scale)| scale.dated)
            .map(|((at, _), scale)| (Some(0), scale.utc && !variables[at].is_local));
        let (epoch, utc) = dates.unwrap_or((start, utc));
        let blocks = Box::new(Self { variables, signals, time, next_row: 0 });
        Ok(Recording { channels, rate, stamped: time.is_some(), epoch, utc, length: rows * slices, note: None, blocks })
    }
}

impl Blocks for Joined {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let Variable { rows: length, slices, .. } = self.variables[0];
        let (slice, first) = (self.next_row / length, self.next_row % length);
        if slice == slices {
            return Ok(None);
        }
        let rows = first..length.min(first + rows_in(bytes, wanted.len()) as u64);
        let places: Vec<_> = wanted.iter().map(|&index| self.signals[index]).collect();
        let read = |same: &[Place]| {
            let variable = &self.variables[same[0].0];
            let before = slice % variable.slices * length;
            variable
                .matrix
                .read(&same.iter().map(|place| place.1).collect::<Vec<_>>(), before + rows.start..before + rows.end)
        };
        let columns = places.par_chunk_by(|a, b| a.0 == b.0).map(read).collect::<Reading<Vec<_>>>()?.concat();
        let times = match self.time {
            // Each slice starts afresh, which breaks the recording.
            None if first == 0 && slice > 0 => Times::From(0),
            None => Times::Following,
            Some((place, scale)) => {
                let time = |(value, row)| scale.convert(value).map_or_else(|| fault!("row {row} has no time"), Ok);
                let values = read(&[place])?[0].to_f64();
                Times::Each(values.into_iter().zip(rows.start + 1..).map(time).collect::<Reading<Vec<_>>>()?.into())
            }
        };
        self.next_row += rows.end - rows.start;
        Ok(Some(Block { columns, times }))
    }

    fn working_bytes(&self, wanted: &[usize]) -> u64 {
        let places: Vec<_> =
            wanted.iter().map(|&index| self.signals[index]).chain(self.time.map(|time| time.0)).collect();
        let of_variable = |same: &[Place]| {
            self.variables[same[0].0].matrix.working_bytes(&Vec::from_iter(same.iter().map(|place| place.1)))
        };
        places.chunk_by(|a, b| a.0 == b.0).map(of_variable).fold(0, u64::saturating_add)
    }
}

/// How many rows fit in `bytes`; at least one.
pub fn rows_in(bytes: usize, channels: usize) -> usize {
    (bytes / (channels * size_of::<f64>())).max(1)
}
