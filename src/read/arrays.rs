//! Named arrays to recordings. Arrays of one length and rate are taken to share a clock.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::columns::{TimeChoice, TimeScale, looks_like_time, names_time};
use super::{Block, Blocks, Channel, Conventions, LeftOut, Opened, Reading, Recording, Samples, Times, fault};

/// Rows looked at to tell a time from a signal.
const SAMPLE_ROWS: u64 = 1024;

/// Why an array is no channel.
pub const NO_SAMPLES: &str = "it has no samples";
pub const NOT_REAL: &str = "it holds no real numbers";
pub const THREE_AXES: &str = "it has more than two axes";

/// Samples by channels, readable in any order.
pub trait Matrix: Send + Sync {
    /// `wanted` and `rows` are not empty.
    fn read(&self, wanted: &[usize], rows: Range<u64>) -> Reading<Vec<Samples>>;

    /// The memory that it needs, however few rows are read.
    fn working_bytes(&self, _wanted: &[usize]) -> u64 {
        0
    }
}

pub struct Variable {
    pub channels: Vec<Channel>,
    pub rows: u64,
    pub rate: Option<f64>,
    /// In nanoseconds since 1970.
    pub start: Option<i64>,
    /// The start is in UTC.
    pub utc: bool,
    /// The channel that the format marks as times.
    pub time: Option<usize>,
    pub matrix: Box<dyn Matrix>,
}

impl Variable {
    /// A vector is one channel, called `path`.
    /// Those of a matrix are `path.0`, `path.1` and so on, or only their numbers.
    pub fn new(
        path: Option<&str>,
        unit: Option<&str>,
        rows: u64,
        channels: usize,
        matrix: impl Matrix + 'static,
    ) -> Self {
        let name = |index: usize| match path {
            Some(path) if channels == 1 => path.to_owned(),
            Some(path) => format!("{path}.{index}"),
            None => index.to_string(),
        };
        let channels = (0..channels).map(|index| Channel::new(name(index), unit)).collect();
        Self { channels, rows, rate: None, start: None, utc: false, time: None, matrix: Box::new(matrix) }
    }
}

/// The rate that the scalars or attributes of one place state, if any.
#[derive(Clone, Copy, Default)]
pub struct StatedRate {
    definite: Option<f64>,
    /// A plain `rate` may be a shaft's or a load's.
    vague: Option<f64>,
}

impl StatedRate {
    pub fn of(name: &str, value: Option<f64>) -> Self {
        let plain: String = name.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect();
        let value = value.filter(|value| value.is_normal() && *value > 0.0);
        let (definite, vague) = match plain.strip_suffix("hz").unwrap_or(&plain) {
            "fs" | "sr" | "srate" | "fsamp" | "samplerate" | "samplingrate" | "samplefreq" | "samplingfreq" => {
                (value, None)
            }
            "samplefrequency" | "samplingfrequency" => (value, None),
            "dt" | "deltat" | "samplinginterval" | "sampleinterval" => (value.map(f64::recip), None),
            "rate" => (None, value),
            _ => (None, None),
        };
        Self { definite, vague }
    }

    pub fn or(self, other: Self) -> Self {
        Self { definite: self.definite.or(other.definite), vague: self.vague.or(other.vague) }
    }

    /// Gives the rate to those of a place's `variables` that have none. A place with no variables
    /// holds settings: its rate is returned, for the arrays beside it.
    pub fn settle(self, variables: &mut [Variable]) -> Self {
        variables.iter_mut().for_each(|variable| variable.rate = variable.rate.or(self.definite).or(self.vague));
        if variables.is_empty() { self } else { Self::default() }
    }
}

/// `left_out` are the arrays that the format's reader cannot use.
pub fn recordings(variables: Vec<Variable>, mut left_out: Vec<LeftOut>, conventions: &Conventions) -> Reading<Opened> {
    let empty = variables.iter().filter(|variable| variable.rows == 0).filter_map(|variable| variable.channels.first());
    left_out.extend(empty.map(|channel| LeftOut::new(&channel.name, NO_SAMPLES)));
    let (mut groups, mut places) = (Vec::<Vec<Variable>>::new(), HashMap::new());
    for variable in variables.into_iter().filter(|variable| variable.rows > 0) {
        let place =
            *places.entry((variable.rows, variable.rate.map(f64::to_bits), variable.start)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(variable);
    }
    let recordings = groups.into_iter().map(|variables| Joined::recording(variables, conventions));
    Ok(Opened { recordings: recordings.collect::<Reading<_>>()?, left_out })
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
    fn recording(variables: Vec<Variable>, conventions: &Conventions) -> Reading<Recording> {
        let Variable { rows, rate, start, utc, .. } = variables[0];
        let places = variables
            .iter()
            .enumerate()
            .flat_map(|(at, variable)| (0..variable.channels.len()).map(move |channel| (at, channel)));
        let mut joined = Self { signals: places.collect(), variables, time: None, next_row: 0 };
        let names: Vec<_> =
            joined.signals.iter().map(|&(at, channel)| joined.variables[at].channels[channel].name.clone()).collect();
        // The named column may be another group's.
        let choice = TimeChoice::among(&names, conventions).unwrap_or(TimeChoice::Find);
        for (index, &place) in joined.signals.iter().enumerate().filter(|_| !matches!(choice, TimeChoice::None)) {
            let (variable, name) = (&joined.variables[place.0], names[index].rsplit('.').next().unwrap_or_default());
            let certain =
                variable.time == Some(place.1) || matches!(choice, TimeChoice::Column(chosen) if chosen == index);
            let date_number = ["sdn", "datenum", "date", "dates"].iter().any(|known| name.eq_ignore_ascii_case(known));
            if !certain && (matches!(choice, TimeChoice::Column(_)) || !(names_time(name) || date_number)) {
                continue;
            }
            let values = variable.matrix.read(&[place.1], 0..rows.min(SAMPLE_ROWS))?[0].to_f64();
            let in_days = TimeScale::matlab(values[0]).filter(|_| variable.channels[place.1].unit.is_none());
            if certain || looks_like_time(name, &values) || (date_number && in_days.is_some()) {
                let scale =
                    in_days.unwrap_or(TimeScale::of(name, variable.channels[place.1].unit.as_deref(), values[0]));
                joined.time = Some((place, scale));
                break;
            }
        }
        joined.signals.retain(|&place| joined.time.is_none_or(|(time, _)| time != place));
        let channels =
            joined.signals.iter().map(|&(at, channel)| joined.variables[at].channels[channel].clone()).collect();
        let (epoch, utc) =
            joined.time.filter(|(_, scale)| scale.dated).map_or((start, utc), |(_, scale)| (Some(0), scale.is_utc()));
        let stamped = joined.time.is_some();
        Ok(Recording { channels, rate, stamped, epoch, utc, length: rows, note: None, blocks: Box::new(joined) })
    }
}

impl Blocks for Joined {
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>> {
        let rows = self.next_row..self.variables[0].rows.min(self.next_row + rows_in(bytes, wanted.len()) as u64);
        if rows.is_empty() {
            return Ok(None);
        }
        let places: Vec<_> = wanted.iter().map(|&index| self.signals[index]).collect();
        let read = |same: &[Place]| {
            self.variables[same[0].0].matrix.read(&same.iter().map(|place| place.1).collect::<Vec<_>>(), rows.clone())
        };
        let columns = places.par_chunk_by(|a, b| a.0 == b.0).map(read).collect::<Reading<Vec<_>>>()?.concat();
        let times = match self.time {
            None => Times::Following,
            Some((place, scale)) => {
                let time = |(value, row)| match scale.convert(value) {
                    Some(time) => Ok(time),
                    None => fault!("row {row} has no time"),
                };
                Times::Each(
                    read(&[place])?[0]
                        .to_f64()
                        .into_iter()
                        .zip(rows.start + 1..)
                        .map(time)
                        .collect::<Reading<Vec<_>>>()?
                        .into(),
                )
            }
        };
        self.next_row = rows.end;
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
