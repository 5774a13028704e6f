//! Where the sensors stand on the structure.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::compute::stats::{argmax, extent};
use crate::dataset::Dataset;
use crate::io::read::frame::is_called;
use crate::prose::{listed, rounded};
use crate::{Data, Error, Result};

pub const AXES: [&str; 3] = ["x", "y", "z"];
/// A line of sensors may step aside by so many metres, or by this share of the way to the next sensor.
const SIDESTEP: f64 = 0.5;
const SLOPE: f64 = 0.1;
/// More lines of sensors than this get no legend.
const MOST_NAMED_LINES: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Sensors {
    #[serde(skip)]
    path: PathBuf,
    sensors: Vec<Sensor>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sensor {
    channel: String,
    /// In metres.
    pub position: [f64; 3],
    /// As the user has written it, or empty.
    pub direction: String,
}

/// The sensors of some channels.
pub struct Places {
    /// One for each channel.
    pub sensors: Vec<Option<Sensor>>,
    /// The axis along which they are spread furthest.
    pub along: usize,
    /// The channels that follow each other along it, and measure in one direction.
    pub lines: Vec<Vec<usize>>,
    unplaced: Vec<String>,
}

impl Sensors {
    /// A table of `channel` and `x`, and optionally `y`, `z` and `direction`.
    pub fn read(path: &Path) -> Result<Self> {
        let mut data = Data::file(path);
        // Positions rise like times.
        data.conventions.time_column = Some("none".into());
        let mut table = Dataset::open(&data, &["channel", "direction"], &[])?;
        let mut axis = |name: &str| match name == AXES[0] || table.has(name) {
            true => table.take_named(&[name.into()]).map(|mut numbers| numbers.columns.remove(0)),
            false => Ok(vec![0.0; table.rows]),
        };
        let (x, y, z) = (axis(AXES[0])?, axis(AXES[1])?, axis(AXES[2])?);
        let (channels, directions) = (table.text("channel")?, table.text("direction").ok());
        let mut sensors: Vec<Sensor> = Vec::new();
        for (row, channel) in (0..table.rows).filter_map(|row| Some((row, channels.get(row)?))) {
            if x[row].is_nan() {
                return Err(table.error(format!("`{channel}` has no number for `x`")));
            }
            if sensors.iter().any(|sensor| sensor.channel == channel) {
                return Err(table.error(format!("it lists `{channel}` twice")));
            }
            let position = [x[row], y[row], z[row]].map(|metres| if metres.is_nan() { 0.0 } else { metres });
            let direction = directions.and_then(|directions| directions.get(row)).unwrap_or_default().into();
            sensors.push(Sensor { channel: channel.into(), position, direction });
        }
        Ok(Self { path: path.into(), sensors })
    }

    /// Fails if there are channels, and it lists none of them.
    pub fn places(&self, channels: &[String]) -> Result<Places> {
        let find = |channel: &String| {
            let exact = self.sensors.iter().find(|sensor| sensor.channel == *channel);
            exact.or_else(|| self.sensors.iter().find(|sensor| is_called(channel, &sensor.channel))).cloned()
        };
        let sensors: Vec<_> = channels.iter().map(find).collect();
        let unplaced = channels.iter().zip(&sensors).filter(|(_, sensor)| sensor.is_none());
        let unplaced: Vec<_> = unplaced.map(|(channel, _)| channel.clone()).collect();
        if !channels.is_empty() && unplaced.len() == channels.len() {
            return Err(Error::input(&self.path, format!("it lists none of the channels {}", listed(channels))));
        }
        let spread = |axis: usize| {
            let [low, high] = extent(sensors.iter().flatten().map(|sensor| sensor.position[axis]));
            high - low
        };
        let along = argmax((0..AXES.len()).map(spread));
        Ok(Places { along, lines: lines(&sensors, along), sensors, unplaced })
    }
}

/// Each sensor goes on the line that it continues with the least step aside.
fn lines(sensors: &[Option<Sensor>], along: usize) -> Vec<Vec<usize>> {
    let mut placed = Vec::from_iter(sensors.iter().enumerate().filter_map(|(at, sensor)| Some((at, sensor.as_ref()?))));
    placed.sort_by(|a, b| a.1.position[along].total_cmp(&b.1.position[along]));
    let mut lines: Vec<(Vec<usize>, &Sensor)> = Vec::new();
    for (channel, sensor) in placed {
        let sidestep = |last: &Sensor| {
            let steps = [0, 1, 2].map(|axis| sensor.position[axis] - last.position[axis]);
            let aside = steps[(along + 1) % 3].hypot(steps[(along + 2) % 3]);
            let continues = steps[along] > 0.0 && sensor.direction.eq_ignore_ascii_case(&last.direction);
            (continues && aside <= SIDESTEP.max(SLOPE * steps[along])).then_some(aside)
        };
        match lines.iter_mut().filter_map(|line| Some((sidestep(line.1)?, line))).min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, line)) => {
                line.0.push(channel);
                line.1 = sensor;
            }
            None => lines.push((vec![channel], sensor)),
        }
    }
    lines.into_iter().map(|line| line.0).collect()
}

impl Places {
    /// How far along the structure a channel is. NaN if it has no place.
    pub fn metres(&self, channel: usize) -> f64 {
        self.sensors[channel].as_ref().map_or(f64::NAN, |sensor| sensor.position[self.along])
    }

    /// What tells a line from the others, if they are few.
    pub fn legend(&self, line: &[usize]) -> String {
        let first = self.sensors[line[0]].as_ref().filter(|_| (2..=MOST_NAMED_LINES).contains(&self.lines.len()));
        let Some(first) = first else { return String::new() };
        let varies =
            |&axis: &usize| self.sensors.iter().flatten().any(|own| own.position[axis] != first.position[axis]);
        let across = (0..AXES.len()).filter(|&axis| axis != self.along).filter(varies);
        let offsets = across.map(|axis| format!("{} = {} m", AXES[axis], rounded(first.position[axis])));
        Vec::from_iter(Some(first.direction.clone()).filter(|text| !text.is_empty()).into_iter().chain(offsets))
            .join(", ")
    }

    pub fn note(&self) -> Option<String> {
        (!self.unplaced.is_empty()).then(|| {
            format!("The table of sensors does not list {}, so the drawings leave them out.", listed(&self.unplaced))
        })
    }
}
