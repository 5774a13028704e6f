//! Features of single channels keep each file's own rows. Their summary still says which files are one station.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::discover::Source;
use super::file::FileSummary;
use super::report::StationReport;
use crate::signal::{Stations, Trace, duration};

/// A dated file's name, channels, nominal span and labels.
type Seen = (String, Arc<[String]>, [i64; 2], u64);

#[derive(Default)]
pub struct SeenTraces {
    files: Vec<Seen>,
    lists: HashSet<Arc<[String]>>,
}

impl SeenTraces {
    pub fn add(&mut self, source: &Source, FileSummary { names, fingerprint, recordings, .. }: &FileSummary) {
        let (Some([start, _]), Some((lengths, counts))) = (fingerprint.content.dates, recordings.first()) else {
            return;
        };
        let channels = self.lists.get(&names.channels[..]).cloned().unwrap_or_else(|| names.channels[..].into());
        self.lists.insert(channels.clone());
        let span = [start, start.saturating_add(duration(counts.rows as f64, lengths.rate))];
        self.files.push((source.name.clone(), channels, span, names.labels.class()));
    }

    pub fn stations(&self) -> Vec<StationReport> {
        let traces =
            self.files.iter().map(|(path, channels, span, group)| Trace { path, channels, span: *span, group: *group });
        let (found, mut counts) = (Stations::find(&Vec::from_iter(traces)), BTreeMap::<_, usize>::new());
        found.sensor_of.iter().for_each(|&sensor| *counts.entry(found.sensors[sensor].station).or_default() += 1);
        let joined = counts
            .into_iter()
            .map(|(station, files)| (&found.stations[station], files))
            .filter(|(own, _)| own.sensors.len() > 1);
        joined.map(|(station, files)| StationReport { channels: station.channels.clone(), files }).collect()
    }
}
