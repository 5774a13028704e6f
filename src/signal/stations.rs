//! Which recordings are sensors of one station: those that overlap in time and hold different channels.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::sensor_names::{self, words};
use crate::io::read::natural_key;

/// Two traces are simultaneous if they share this much of the shorter one. Files of one logger overlap by less.
const LEAST_OVERLAP: f64 = 0.4;
/// Each trace is compared with this many that start just before it, and with the one that ends last.
const NEIGHBOURS: usize = 4;

/// Channels of one file that share a clock. Copies must be left out, or they would pass for sensors.
#[derive(Clone, Copy)]
pub struct Trace<'a> {
    /// The file's path below the input.
    pub path: &'a str,
    pub channels: &'a [String],
    /// Its start, and its start plus its length. Its last stamp would let one wild date overlap everything.
    pub span: [i64; 2],
    /// Traces that differ in this, as by their labels, never join.
    pub group: u64,
}

/// The files of one logger, with one or more channels.
pub struct Sensor {
    pub station: usize,
    /// Its traces' channels, under names that are distinct within the station.
    pub channels: Vec<String>,
}

#[derive(Default)]
pub struct Station {
    /// In the natural order of their paths. A sensor that never overlaps another is a station of its own.
    pub sensors: Vec<usize>,
    pub channels: Vec<String>,
}

pub struct Stations {
    /// For each trace.
    pub sensor_of: Vec<usize>,
    pub sensors: Vec<Sensor>,
    pub stations: Vec<Station>,
}

impl Trace<'_> {
    pub fn is_simultaneous_with(&self, other: &Self) -> bool {
        let length = |from: i64, to: i64| to as f64 - from as f64;
        let shared = length(self.span[0].max(other.span[0]), self.span[1].min(other.span[1]));
        let shorter = length(self.span[0], self.span[1]).min(length(other.span[0], other.span[1]));
        self.group == other.group && shared > 0.0 && shared >= LEAST_OVERLAP * shorter
    }
}

/// Enough pairs of simultaneous traces to link all that are. `order` is sorted by group and start.
pub(super) fn simultaneous_pairs(traces: &[Trace], order: &[usize]) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    for order in order.chunk_by(|&a, &b| traces[a].group == traces[b].group) {
        let mut longest = order[0];
        for (place, &own) in order.iter().enumerate().skip(1) {
            let near = &order[place.saturating_sub(NEIGHBOURS)..place];
            let earlier = near.iter().copied().chain((!near.contains(&longest)).then_some(longest));
            pairs.extend(earlier.filter(|&at| traces[at].is_simultaneous_with(&traces[own])).map(|at| [at, own]));
            longest = if traces[own].span[1] > traces[longest].span[1] { own } else { longest };
        }
    }
    pairs
}

/// For each of `count` things, the first of those that the `links` connect it with.
fn connected(count: usize, links: impl IntoIterator<Item = [usize; 2]>) -> Vec<usize> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            (parents[at], at) = (parents[parents[at]], parents[at]);
        }
        at
    }
    let mut parents = Vec::from_iter(0..count);
    for link in links {
        let [a, b] = link.map(|at| root(&mut parents, at));
        parents[a.max(b)] = a.min(b);
    }
    (0..count).map(|at| root(&mut parents, at)).collect()
}

/// Numbers equal things alike, from 0 in the order of their first occurrence.
pub(super) fn numbered<T: Eq + std::hash::Hash>(things: impl IntoIterator<Item = T>) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let number = |thing| {
        let next = numbers.len();
        *numbers.entry(thing).or_insert(next)
    };
    things.into_iter().map(number).collect()
}

impl Stations {
    pub fn find(traces: &[Trace]) -> Self {
        let mut order = Vec::from_iter(0..traces.len());
        order.sort_by_key(|&at| (traces[at].group, traces[at].span[0]));
        let names = path_names(traces, &order);
        let sensor_of = numbered(traces.iter().zip(&names).map(|(trace, name)| (trace.channels, name)));
        let mut traces_of = Vec::<Vec<usize>>::new();
        for (trace, &sensor) in sensor_of.iter().enumerate() {
            traces_of.resize_with(traces_of.len().max(sensor + 1), Vec::new);
            traces_of[sensor].push(trace);
        }
        // Files that share a channel and that no part of their paths tells apart are one logger's.
        let joins = |&[a, b]: &[usize; 2]| names[a] != names[b] || !share_a_channel(&traces[a], &traces[b]);
        let links = simultaneous_pairs(traces, &order).into_iter().filter(joins);
        let station_of = numbered(connected(traces_of.len(), links.map(|pair| pair.map(|at| sensor_of[at]))));

        let mut found = Self { sensor_of, sensors: Vec::new(), stations: Vec::new() };
        for (sensor, &station) in station_of.iter().enumerate() {
            found.stations.resize_with(found.stations.len().max(station + 1), Station::default);
            found.stations[station].sensors.push(sensor);
            found.sensors.push(Sensor { station, channels: traces[traces_of[sensor][0]].channels.to_vec() });
        }
        for station in &mut found.stations {
            sort_by_path(&mut station.sensors, |sensor| traces_of[sensor].iter().map(|&at| traces[at].path));
            station.name_channels(&mut found.sensors, |sensor| names[traces_of[sensor][0]].as_deref());
        }
        found
    }

    pub fn station_of(&self, trace: usize) -> &Station {
        &self.stations[self.sensors[self.sensor_of[trace]].station]
    }
}

pub(super) fn share_a_channel(a: &Trace, b: &Trace) -> bool {
    a.channels == b.channels || a.channels.iter().any(|name| b.channels.contains(name))
}

/// For each trace, the part of its path that names its sensor, where the channels' names do not.
fn path_names(traces: &[Trace], order: &[usize]) -> Vec<Option<String>> {
    let (mut lists, mut channels) = (HashMap::new(), HashMap::new());
    let mut links = Vec::new();
    for (at, trace) in traces.iter().enumerate() {
        match *lists.entry(trace.channels).or_insert(at) {
            first if first < at => links.push([first, at]),
            _ => links.extend(trace.channels.iter().map(|name| [*channels.entry(name).or_insert(at), at])),
        }
    }
    let (family_of, mut families) = (connected(traces.len(), links), BTreeMap::<_, Vec<_>>::new());
    order.iter().for_each(|&at| families.entry(family_of[at]).or_default().push(at));
    let mut names = vec![None; traces.len()];
    for family in families.values() {
        for (&at, name) in family.iter().zip(sensor_names::of(traces, family).unwrap_or_default()) {
            names[at] = Some(name).filter(|name| !name.is_empty());
        }
    }
    names
}

/// Words that change from file to file, such as dates, play no part, so a sensor that starts late keeps its place.
fn sort_by_path<'a, P: Iterator<Item = &'a str>>(sensors: &mut [usize], paths: impl Fn(usize) -> P) {
    if sensors.len() == 1 {
        return;
    }
    let first = |sensor| paths(sensor).min_by_key(|path| natural_key(path)).unwrap_or_default();
    let mut changing = HashSet::new();
    for &sensor in sensors.iter() {
        let first = first(sensor);
        for path in paths(sensor) {
            let pairs = words(first).zip(words(path)).map(|(a, b)| first[a] != path[b]);
            changing.extend(pairs.enumerate().filter_map(|(place, differs)| differs.then_some(place)));
        }
    }
    sensors.sort_by_cached_key(|&sensor| {
        let path = first(sensor);
        let steady = words(path).enumerate().filter(|(place, _)| !changing.contains(place));
        (Vec::from_iter(steady.map(|(_, word)| natural_key(&path[word]))), natural_key(path))
    });
}

impl Station {
    /// A sensor's only channel takes the sensor's name, as in `deck`. Of several, each follows it, as in `deck.x`.
    fn name_channels<'a>(&mut self, sensors: &mut [Sensor], name: impl Fn(usize) -> Option<&'a str>) {
        let mut owners = HashMap::<String, HashSet<_>>::new();
        for &sensor in &self.sensors {
            for channel in &sensors[sensor].channels {
                owners.entry(channel.clone()).or_default().insert(name(sensor));
            }
        }
        let shared = owners.values().filter(|owners| owners.len() > 1).count();
        let mut known = HashSet::new();
        for &sensor in &self.sensors {
            let channels = &mut sensors[sensor].channels;
            let is_only = channels.len() == 1 && shared == 1;
            for channel in channels {
                match name(sensor).filter(|_| owners[channel].len() > 1) {
                    Some(name) if is_only && !owners.contains_key(name) => *channel = name.into(),
                    Some(name) => *channel = format!("{name}.{channel}"),
                    None => {}
                }
                self.channels.extend(known.insert(channel.clone()).then(|| channel.clone()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Of files of 100 s, each given by its path, channels and start: the channels of the stations of several sensors.
    fn joined(files: &[(String, &str, i64)]) -> Vec<String> {
        let lists = Vec::from_iter(files.iter().map(|file| Vec::from_iter(file.1.split(' ').map(String::from))));
        let trace = |((path, _, start), channels): (&'_ (String, &str, i64), _)| (path.clone(), channels, *start);
        let files = Vec::from_iter(files.iter().zip(&lists).map(trace));
        let traces = files.iter().map(|(path, channels, start)| Trace {
            path,
            channels,
            span: [*start, start + 100],
            group: path.starts_with("cracked").into(),
        });
        let stations = Stations::find(&Vec::from_iter(traces)).stations.into_iter();
        stations.filter(|station| station.sensors.len() > 1).map(|station| station.channels.join(" ")).collect()
    }

    /// `#` in a path is the day.
    fn daily<'a>(days: std::ops::Range<i64>, sensors: &[(&str, &'a str)]) -> Vec<(String, &'a str, i64)> {
        let of_day = |day: i64| {
            let file = move |(&(path, channels), late): (&(&str, &'a str), i64)| {
                (path.replace('#', &day.to_string()), channels, 1000 * day + late % 3)
            };
            sensors.iter().zip(0..).map(file)
        };
        days.flat_map(of_day).collect()
    }

    #[test]
    fn sensors_are_named_alike_after_one_day_and_after_many() {
        let layouts: [(&[(&str, &str)], &str); 10] = [
            (&[("b/#.csv", "deck"), ("a/#.csv", "pier")], "pier deck"),
            (&[("pier/#.csv", "acc"), ("deck/#.csv", "acc")], "deck pier"),
            (&[("#/deck.csv", "0"), ("#/pier.csv", "0")], "deck pier"),
            (&[("deck_2024-#_0.csv.gz", "acc"), ("pier_2024-#_2.csv", "acc")], "deck pier"),
            (&[("log_#_ch10.csv", "acc"), ("log_#_ch2.csv", "acc")], "ch2 ch10"),
            (&[("north deck/#.csv", "x y"), ("pier/#.csv", "x y")], "north deck.x north deck.y pier.x pier.y"),
            (&[("a/#.csv", "deck temp"), ("b/#.csv", "pier temp")], "deck a.temp pier b.temp"),
            (&[("A1_#.csv", "0"), ("A2_#.csv", "0"), ("B1_#.csv", "0")], "A1 A2 B1"),
            (&[("east/#/a.csv", "0"), ("east/#/b.csv", "0"), ("west/#/a.csv", "0")], "east/a east/b west/a"),
            (&[("deck/#.csv", "acc"), ("pier/#.csv", "acc"), ("mast/#.csv", "wind")], "deck wind pier"),
        ];
        for ((sensors, channels), days) in layouts.into_iter().flat_map(|layout| [(layout, 1), (layout, 40)]) {
            assert_eq!(joined(&daily(0..days, sensors)), [channels], "{sensors:?} over {days}");
        }
    }

    #[test]
    fn files_of_one_logger_and_files_with_different_labels_do_not_join() {
        let mut one_logger = [daily(0..30, &[("2023/#.csv", "acc")]), daily(30..60, &[("2024/#.csv", "acc")])].concat();
        one_logger.push(("2024/again.csv".into(), "acc", 29_000));
        let chained = Vec::from_iter((0..5).map(|file| (format!("{file}.csv"), "acc", 90 * file)));
        for files in [one_logger, chained, daily(0..9, &[("cracked/#.csv", "a"), ("healthy/#.csv", "b")])] {
            assert_eq!(joined(&files), [""; 0], "{files:?}");
        }
    }

    #[test]
    fn a_repeated_hour_does_not_hide_the_sensors() {
        let mut files = daily(0..50, &[("deck/#.csv", "acc"), ("pier/#.csv", "acc")]);
        files.extend(daily(7..8, &[("deck/99#.csv", "acc"), ("pier/99#.csv", "acc")]));
        assert_eq!(joined(&files), ["deck pier"]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(64))]

        #[test]
        fn lost_files_and_the_order_of_the_list_change_nothing(
            order in Just(Vec::from_iter(0..120usize)).prop_shuffle(), kept in 80..120usize, named: bool
        ) {
            let paths = ["#/deck.csv", "#/mast.csv", "#/pier.csv"];
            let sensors = Vec::from_iter(paths.map(|path| (path, if named { &path[2..6] } else { "acc" })));
            let all = daily(0..40, &sensors);
            prop_assert_eq!(joined(&Vec::from_iter(order[..kept].iter().map(|&at| all[at].clone()))), ["deck mast pier"]);
        }
    }
}
