//! The sensors of an archive, and where each window lies on one axis of time.

use std::collections::{BTreeMap, HashMap};

use super::analysis::{StoredWindow, WindowTable};
use crate::Result;
use crate::compute::stats::median;
use crate::io::read::natural_key;
use crate::io::read::units::Units;
use crate::signal::{Stations, Trace};

pub struct Archive {
    pub files: Vec<RecordedFile>,
    pub sensors: Vec<Sensor>,
    /// In nanoseconds. Files with no dates follow each other, after any that have them.
    pub span: [i64; 2],
    pub dated: bool,
    /// The usual time from the start of one recording to that of the next, if the logger pauses between them.
    pub period: i64,
    pub longest_window: i64,
    pub windows: u64,
}

pub struct RecordedFile {
    pub source: String,
    pub dated: bool,
    pub span: [i64; 2],
    /// An index into the distinct lists of channels, and the sensor of each channel.
    list: usize,
    sensors: Box<[u32]>,
}

pub struct Sensor {
    pub name: String,
    pub unit: Option<String>,
    /// That of its first window.
    pub rate: f64,
    /// The usual time between two of its files.
    pub pause: i64,
    /// A longer one means that a recording is missing.
    pub longest_pause: i64,
}

/// Tells the rows of the table, in their order, their file, sensor and time.
pub struct Placer<'a> {
    archive: &'a Archive,
    lists: &'a [HashMap<String, usize>],
    file: usize,
    /// For a file with no dates, how far each of its channels has come.
    elapsed: Vec<i64>,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub file: usize,
    pub sensor: usize,
    pub time: i64,
}

/// An archive, with the place of each channel in each distinct list.
pub struct Layout {
    pub archive: Archive,
    lists: Vec<HashMap<String, usize>>,
}

/// The files as the table has them, before their channels are known as sensors.
#[derive(Default)]
struct Listing {
    files: Vec<RecordedFile>,
    lists: HashMap<Vec<String>, usize>,
    /// The place and the recorded time of each channel of the last file.
    channels: HashMap<String, (usize, i64)>,
    rates: HashMap<String, f64>,
    longest_window: i64,
    windows: u64,
}

impl Listing {
    fn add(&mut self, window: &StoredWindow) {
        if self.files.last().is_none_or(|file| file.source != window.source) {
            self.end_file();
            let (source, span) = (window.source.into(), [i64::MAX, i64::MIN]);
            self.files.push(RecordedFile { source, dated: true, span, list: 0, sensors: Box::default() });
        }
        if !self.channels.contains_key(window.channel) {
            self.channels.insert(window.channel.into(), (self.channels.len(), 0));
            self.rates.entry(window.channel.into()).or_insert(window.rate);
        }
        self.channels.get_mut(window.channel).into_iter().for_each(|own| own.1 = own.1.saturating_add(window.length));
        let file = self.files.last_mut().expect("it was added above");
        match window.time {
            Some(time) => file.span = [file.span[0].min(time), file.span[1].max(time.saturating_add(window.length))],
            None => file.dated = false,
        }
        (self.longest_window, self.windows) = (self.longest_window.max(window.length), self.windows + 1);
    }

    fn end_file(&mut self) {
        let Some(file) = self.files.last_mut() else { return };
        let mut channels = Vec::from_iter(self.channels.drain());
        channels.sort_by_key(|(_, (place, _))| *place);
        if !file.dated {
            file.span = [0, channels.iter().map(|(_, (_, recorded))| *recorded).max().unwrap_or(0)];
        }
        let next = self.lists.len();
        file.list = *self.lists.entry(channels.into_iter().map(|(name, _)| name).collect()).or_insert(next);
    }
}

impl Layout {
    pub fn of(table: &WindowTable) -> Result<Self> {
        let mut listing = Listing::default();
        let units = table.read(None, |window| {
            listing.add(&window);
            Ok(())
        })?;
        listing.end_file();
        let Listing { mut files, lists, rates, longest_window, windows, .. } = listing;
        let lists = Vec::from_iter(BTreeMap::from_iter(lists.into_iter().map(|(list, at)| (at, list))).into_values());
        let sensors = name_sensors(&mut files, &lists, &rates, &units);

        let mut end = files.iter().filter(|file| file.dated).map(|file| file.span[1]).max().unwrap_or(0);
        let mut undated = Vec::from_iter(files.iter_mut().filter(|file| !file.dated));
        undated.sort_by_cached_key(|file| natural_key(&file.source));
        for file in undated {
            file.span = [end, end.saturating_add(file.span[1])];
            end = file.span[1];
        }
        let span = [files.iter().map(|file| file.span[0]).min().unwrap_or(0), end];
        let dated = files.iter().any(|file| file.dated);
        let mut archive = Archive { files, sensors, span, dated, period: 0, longest_window, windows };
        archive.find_schedules();
        Ok(Self { archive, lists: lists.into_iter().map(|list| list.into_iter().zip(0..).collect()).collect() })
    }

    pub fn placer(&self) -> Placer<'_> {
        Placer { archive: &self.archive, lists: &self.lists, file: 0, elapsed: Vec::new() }
    }
}

/// Where simultaneous files use one name for their channels, their paths tell the sensors apart.
fn name_sensors(
    files: &mut [RecordedFile],
    lists: &[Vec<String>],
    rates: &HashMap<String, f64>,
    units: &Units,
) -> Vec<Sensor> {
    let dated = files.iter().filter(|file| file.dated);
    let traces = dated.map(|file| Trace { path: &file.source, channels: &lists[file.list], span: file.span, group: 0 });
    let stations = Stations::find(&Vec::from_iter(traces));
    let (mut loggers, mut places, mut sensors) = (stations.sensor_of.iter(), HashMap::new(), Vec::new());
    for file in files {
        let logger = if file.dated { loggers.next() } else { None };
        let names = logger.map_or(&lists[file.list], |&logger| &stations.sensors[logger].channels);
        let sensor = |(name, stored): (_, &String)| {
            *places.entry(name).or_insert_with(|| {
                let (name, unit) = (String::clone(name), units.get(stored).cloned());
                sensors.push(Sensor { name, unit, rate: rates[stored], pause: 0, longest_pause: 0 });
                sensors.len() as u32 - 1
            })
        };
        file.sensors = names.iter().zip(&lists[file.list]).map(sensor).collect();
    }
    sensors
}

impl Archive {
    /// Sensors of one rate are taken to share a schedule, so that few files are enough to tell it.
    fn find_schedules(&mut self) {
        let mut order = Vec::from_iter(self.files.iter().filter(|file| file.dated));
        order.sort_by_key(|file| file.span);
        let class = |sensor: &Sensor| (20.0 * sensor.rate.ln()).round() as i64;
        let (mut latest, mut pauses, mut periods) =
            (vec![None; self.sensors.len()], HashMap::<_, Vec<_>>::new(), Vec::new());
        for file in order {
            let mut seen = Vec::new();
            for &sensor in &file.sensors {
                let before: Option<[i64; 2]> = latest[sensor as usize].replace(file.span);
                let found = before.map(|before| (class(&self.sensors[sensor as usize]), before));
                seen.extend(found.filter(|found| !seen.contains(found)));
            }
            for (class, [start, end]) in seen {
                let pause = file.span[0].saturating_sub(end).max(0);
                pauses.entry(class).or_default().push(pause);
                periods.push(if pause > self.longest_window { file.span[0].saturating_sub(start) as f64 } else { 0.0 });
            }
        }
        pauses.values_mut().for_each(|own| own.sort_unstable());
        self.period = median(&mut periods) as i64;
        for sensor in &mut self.sensors {
            let own = pauses.get(&class(sensor)).map_or(&[0][..], Vec::as_slice);
            let [low, usual, high] = [1, 2, 3].map(|quarter| own[(own.len() - 1) * quarter / 4] as f64);
            // The end of a file that fills no window adds to its pause. A triggered logger pauses at random.
            let slack = self.longest_window as f64;
            let longest = if usual <= 1.25 * low + slack && (high <= 1.25 * low + slack || usual <= slack) {
                1.5 * usual
            } else {
                10.0 * high
            };
            (sensor.pause, sensor.longest_pause) =
                (if usual > slack { usual as i64 } else { 0 }, (longest + slack) as i64);
        }
    }

    /// Files with no dates may be of different loggers, unless some sensor is in them all.
    pub fn is_one_series(&self) -> bool {
        let undated = || self.files.iter().filter(|file| !file.dated);
        let is_in_all = |sensor: &u32| undated().all(|file| file.sensors.contains(sensor));
        undated().next().is_none_or(|first| !self.dated && first.sensors.iter().any(is_in_all))
    }

    /// The one of `count` equal columns in which a time lies.
    pub fn column(&self, time: i64, count: usize) -> usize {
        let share = time.saturating_sub(self.span[0]) as f64 / self.span[1].saturating_sub(self.span[0]) as f64;
        ((share * count as f64) as usize).min(count - 1)
    }

    /// As many columns as leave none empty between the windows of a healthy archive, up to `most`.
    pub fn columns(&self, step: i64, most: usize) -> usize {
        let steps =
            self.span[1].saturating_sub(self.span[0]) as f64 / step.max(self.period).max(self.longest_window) as f64;
        (if self.period > step { steps.ceil() } else { steps + 1e-6 } as usize).clamp(1, most)
    }
}

impl Placer<'_> {
    pub fn place(&mut self, window: &StoredWindow) -> Place {
        if self.archive.files[self.file].source != window.source {
            self.file += 1;
            self.elapsed.clear();
        }
        let file = &self.archive.files[self.file];
        let channel = self.lists[file.list][window.channel];
        let time = window.time.filter(|_| file.dated).unwrap_or_else(|| {
            self.elapsed.resize(file.sensors.len(), file.span[0]);
            let start = self.elapsed[channel];
            self.elapsed[channel] = start.saturating_add(window.length);
            start
        });
        Place { file: self.file, sensor: file.sensors[channel] as usize, time }
    }
}
