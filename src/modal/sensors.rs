//! Where the sensors stand on the structure.

use std::path::{Path, PathBuf};

use crate::compute::stats::{argmax, extent};
use crate::dataset::Dataset;
use crate::io::read::frame::is_called;
use crate::prose::listed;
use crate::{Data, Error, Result};

pub const AXES: [&str; 3] = ["x", "y", "z"];

pub struct Sensors {
    path: PathBuf,
    sensors: Vec<Sensor>,
}

#[derive(Clone)]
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
        Ok(Places { along: argmax((0..AXES.len()).map(spread)), sensors, unplaced })
    }
}

impl Places {
    pub fn note(&self) -> Option<String> {
        (!self.unplaced.is_empty()).then(|| {
            format!("The table of sensors does not list {}, so the drawings leave them out.", listed(&self.unplaced))
        })
    }
}
