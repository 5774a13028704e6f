//! The recordings of all sensors: those of this run's files, and those that the folder has from files that are gone.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::discover::Source;
use super::manifest::{Entry, Manifest};
use crate::io::table::stamp::{StationStamp, TraceStamp, digest};
use crate::signal::{Station, Stations, Trace};

/// Clocks whose rates differ by less can be put on one grid.
const SAME_RATE: f64 = 1.01;

pub struct File<'a> {
    pub name: &'a str,
    pub bytes: u64,
    pub channels: Vec<String>,
    pub traces: Vec<TraceStamp>,
    /// Of its samples, once all of it has been read.
    pub digest: Option<u64>,
    /// The folder's record of it, if it is untouched or gone.
    pub entry: Option<&'a Entry>,
}

/// A file, and which of its recordings.
pub type TraceId = (usize, usize);

pub struct Roster<'a> {
    /// This run's in their order, then those that are gone.
    pub files: Vec<File<'a>>,
    pub present: usize,
    pub stations: Stations,
    /// A copy has the sensor of its original, but is not among that sensor's traces.
    sensors: HashMap<TraceId, usize>,
    pub copies: HashSet<usize>,
    groups: HashMap<TraceId, u64>,
    /// By sensor and group, in the order of their starts.
    traces: HashMap<(usize, u64), Vec<TraceId>>,
    /// For each of this run's files, what the folder says of its recording, which may have grown or moved since.
    pub earlier: HashMap<usize, &'a StationStamp>,
    /// The channels that overlap in time but differ in rate.
    pub unjoined: Vec<String>,
}

impl<'a> File<'a> {
    pub fn of_entry(entry: &'a Entry, manifest: &Manifest) -> Option<Self> {
        let stamp = &entry.stamp;
        let channels = manifest.channel_lists.get(&stamp.content.as_ref()?.channels)?.clone();
        let traces = stamp.station.as_ref()?.traces.clone();
        let is_whole = traces.iter().all(|trace| channels.get(trace.channels.clone()).is_some());
        is_whole.then(|| Self {
            name: stamp.name(),
            bytes: stamp.bytes,
            channels,
            traces,
            digest: stamp.digest(),
            entry: Some(entry),
        })
    }

    pub fn unopened(source: &'a Source) -> Self {
        Self {
            name: &source.name,
            bytes: source.state.bytes,
            channels: Vec::new(),
            traces: Vec::new(),
            digest: None,
            entry: None,
        }
    }

    /// The same for a recording that has been copied or moved, or has grown.
    fn identity(&self) -> Option<(i64, Option<u64>, &[String])> {
        self.traces
            .first()
            .filter(|trace| trace.dated)
            .map(|trace| (trace.nominal_span[0], trace.head, &self.channels[..]))
    }
}

impl<'a> Roster<'a> {
    pub fn new(mut files: Vec<File<'a>>, manifest: &'a Manifest) -> Self {
        let present = files.len();
        let (earlier, gone) = recognise(&files, manifest);
        files.extend(gone);
        let originals = originals(&files);
        let all = files.iter().enumerate().flat_map(|(at, file)| (0..file.traces.len()).map(move |trace| (at, trace)));
        let ids = Vec::from_iter(all.clone().filter(|id| !originals.contains_key(&id.0)));

        let mut rates = Vec::from_iter(ids.iter().map(|&(file, trace)| files[file].traces[trace].rate));
        rates.sort_by(f64::total_cmp);
        rates.dedup_by(|rate, lowest| *rate <= *lowest * SAME_RATE);
        let trace = |&(file, at): &TraceId, by_rate: bool| {
            let (File { name, channels, .. }, own) = (&files[file], &files[file].traces[at]);
            let rate = if by_rate { rates.partition_point(|&lowest| lowest <= own.rate) } else { 0 };
            // Undated recordings are known to be simultaneous only within a file.
            let group = digest(own.labels.wrapping_add(rate as u64), if own.dated { &[] } else { name.as_bytes() });
            Trace { path: name, channels: &channels[own.channels.clone()], span: own.nominal_span, group }
        };
        let listed = Vec::from_iter(ids.iter().map(|id| trace(id, true)));
        let stations = Stations::find(&listed);
        let mut unjoined = Vec::new();
        if rates.len() > 1 {
            let at_any_rate = Stations::find(&Vec::from_iter(ids.iter().map(|id| trace(id, false))));
            let is_split =
                |&at: &usize| at_any_rate.station_of(at).sensors.len() > stations.station_of(at).sensors.len();
            unjoined.extend(
                (0..ids.len()).find(is_split).into_iter().flat_map(|at| at_any_rate.station_of(at).channels.clone()),
            );
        }

        let mut sensors = HashMap::from_iter(ids.iter().copied().zip(stations.sensor_of.iter().copied()));
        let groups: HashMap<_, _> = ids.iter().copied().zip(listed.iter().map(|trace| trace.group)).collect();
        let mut traces = HashMap::<_, Vec<_>>::new();
        ids.iter().for_each(|id| traces.entry((sensors[id], groups[id])).or_default().push(*id));
        traces.values_mut().for_each(|own| own.sort_by_key(|&(file, trace)| files[file].traces[trace].nominal_span[0]));
        let of_copy = |(file, trace): TraceId| Some(((file, trace), *sensors.get(&(*originals.get(&file)?, trace))?));
        sensors.extend(Vec::from_iter(all.filter_map(of_copy)));
        let copies = originals.into_keys().collect();
        Self { files, present, stations, sensors, copies, groups, traces, earlier, unjoined }
    }

    pub fn trace(&self, (file, trace): TraceId) -> &TraceStamp {
        &self.files[file].traces[trace]
    }

    pub fn ids(&self, file: usize) -> impl Iterator<Item = TraceId> + Clone + use<'_, 'a> {
        (0..self.files[file].traces.len()).map(move |trace| (file, trace)).filter(|id| self.sensors.contains_key(id))
    }

    pub fn sensor(&self, id: TraceId) -> usize {
        self.sensors[&id]
    }

    pub fn station(&self, id: TraceId) -> &Station {
        &self.stations.stations[self.stations.sensors[self.sensor(id)].station]
    }

    pub fn is_joined(&self, file: usize) -> bool {
        self.ids(file).any(|id| self.station(id).sensors.len() > 1)
    }

    /// A sensor's traces that may have samples within the `span` of `id`: those that start in it, and the last before.
    pub fn near(&self, id: TraceId, span: [i64; 2], sensor: usize) -> &[TraceId] {
        let all =
            self.groups.get(&id).and_then(|&group| self.traces.get(&(sensor, group))).map_or(&[][..], Vec::as_slice);
        let starting_by = |time: i64| all.partition_point(|&other| self.trace(other).nominal_span[0] <= time);
        let mut first = starting_by(span[0]).saturating_sub(1);
        // A sensor's own files may overlap.
        while first > 0 && self.trace(all[first - 1]).span()[1] >= span[0] {
            first -= 1;
        }
        &all[first..starting_by(span[1]).max(first)]
    }

    /// The file whose shard this one shares: that of the first sensor at its middle.
    pub fn leader(&self, file: usize) -> &'a str {
        let first_at_its_middle = |id: TraceId| {
            let middle = self.trace(id).nominal_span[0].midpoint(self.trace(id).nominal_span[1]);
            let near = self.station(id).sensors.iter().flat_map(|&sensor| self.near(id, [middle; 2], sensor));
            let is_on = |other: &TraceId| {
                (self.trace(*other).nominal_span[0]..=self.trace(*other).nominal_span[1]).contains(&middle)
            };
            near.copied().find(|other| other.0 < self.present && is_on(other))
        };
        self.files[self.ids(file).next().and_then(first_at_its_middle).map_or(file, |id| id.0)].name
    }

    /// For each station of several sensors, its number of this run's files.
    pub fn joined_files(&self) -> BTreeMap<usize, usize> {
        let mut counts = BTreeMap::new();
        for file in (0..self.present).filter(|file| !self.copies.contains(file)) {
            let joined = self.ids(file).filter(|&id| self.station(id).sensors.len() > 1);
            let stations: HashSet<_> = joined.map(|id| self.stations.sensors[self.sensor(id)].station).collect();
            stations.into_iter().for_each(|station| *counts.entry(station).or_default() += 1);
        }
        counts
    }
}

/// The folder's records of the `files`, and the files that only the folder still knows.
fn recognise<'a>(files: &[File<'a>], manifest: &'a Manifest) -> (HashMap<usize, &'a StationStamp>, Vec<File<'a>>) {
    let by_identity: HashMap<_, _> =
        files.iter().enumerate().filter_map(|(at, file)| Some((file.identity()?, at))).collect();
    let by_name: HashMap<_, _> = files.iter().enumerate().map(|(at, file)| (file.name, at)).collect();
    let station = |entry: &'a Entry| entry.stamp.station.as_ref();
    let mut earlier =
        HashMap::from_iter(files.iter().enumerate().filter_map(|(at, file)| Some((at, station(file.entry?)?))));
    let mut gone = Vec::new();
    for entry in manifest.entries.iter().filter(|entry| !entry.unchanged && entry.stamp.counted_in.is_none()) {
        let Some(old) = File::of_entry(entry, manifest).filter(|old| old.identity().is_some()) else { continue };
        let [first, last] = old.traces[0].nominal_span;
        let overlaps = |at: &&usize| {
            files[**at].traces.iter().any(|now| now.nominal_span[0] < last && now.nominal_span[1] > first)
        };
        match by_name.get(old.name).filter(overlaps).or_else(|| by_identity.get(&old.identity()?)) {
            // A file that was cut short counts as a copy of what it was.
            Some(&at)
                if files[at].name == old.name
                    && files[at].bytes < old.bytes
                    && files[at].identity() == old.identity()
                    && files[at].traces[0].nominal_span[1] < last =>
            {
                gone.push(old)
            }
            Some(&at) => earlier.extend(station(entry).filter(|_| !earlier.contains_key(&at)).map(|stamp| (at, stamp))),
            None => gone.push(old),
        }
    }
    (earlier, gone)
}

/// For each copy, its original: the longest, or else the one that the folder counts, or else the first.
fn originals(files: &[File]) -> HashMap<usize, usize> {
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (at, file) in files.iter().enumerate() {
        file.identity()
            .filter(|identity| identity.1.is_some())
            .into_iter()
            .for_each(|own| alike.entry(own).or_default().push(at));
    }
    let rank = |&at: &usize| {
        let is_counted = files[at].entry.is_some_and(|entry| entry.stamp.counted_in.is_none());
        (files[at].traces[0].nominal_span[1], is_counted, std::cmp::Reverse(at))
    };
    let copies = |files: Vec<usize>| {
        let original = files.iter().copied().max_by_key(rank).unwrap_or_default();
        files.into_iter().filter(move |&at| at != original).map(move |at| (at, original))
    };
    alike.into_values().flat_map(copies).collect()
}
