//! Features of single channels keep each file's own rows. Their summary still says which files are one station,
//! and names each sensor that has a fault as its station does.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::discover::Source;
use super::file::FileSummary;
use super::report::{FlagReport, StationReport};
use crate::io::table::Flags;
use crate::signal::{Stations, Trace, duration};

/// A dated file's name, channels, nominal span and labels.
type Seen = (String, Arc<[String]>, [i64; 2], u64);

/// Windows, by channel and by the bit of a flag.
pub type FlagCounts = BTreeMap<(String, u32), u64>;

#[derive(Default)]
pub struct SeenTraces {
    files: Vec<Seen>,
    lists: HashSet<Arc<[String]>>,
    /// Of the sources that have any, each with its place among the files.
    flags: Vec<(String, Option<usize>, FlagCounts)>,
}

impl SeenTraces {
    /// Returns the file's place, if it is dated.
    pub fn add(
        &mut self,
        source: &Source,
        FileSummary { names, fingerprint, recordings, .. }: &FileSummary,
    ) -> Option<usize> {
        let ([start, _], (lengths, counts)) = fingerprint.content.dates.zip(recordings.first())?;
        let channels = self.lists.get(&names.channels[..]).cloned().unwrap_or_else(|| names.channels[..].into());
        self.lists.insert(channels.clone());
        let span = [start, start.saturating_add(duration(counts.rows as f64, lengths.file_rate))];
        self.files.push((source.name.clone(), channels, span, names.labels.class()));
        Some(self.files.len() - 1)
    }

    pub fn add_flags(&mut self, source: &str, place: Option<usize>, flags: FlagCounts) {
        self.flags.extend((!flags.is_empty()).then(|| (source.into(), place, flags)));
    }

    /// The most frequent first.
    fn flags(&self, stations: &Stations) -> Vec<FlagReport> {
        let mut all = BTreeMap::new();
        for (source, place, counts) in &self.flags {
            let renamed =
                place.map(|at| self.files[at].1.iter().zip(&stations.sensors[stations.sensor_of[at]].channels));
            let renamed: HashMap<_, _> = renamed.into_iter().flatten().collect();
            for ((channel, bit), windows) in counts {
                let channel = renamed.get(channel).copied().unwrap_or(channel);
                let first = || {
                    let flag = Flags::from_bits_retain(*bit).names();
                    FlagReport { channel: channel.clone(), flag, windows: 0, first_source: source.clone() }
                };
                all.entry((channel, *bit)).or_insert_with(first).windows += windows;
            }
        }
        let mut all = Vec::from_iter(all.into_values());
        all.sort_by_key(|own| std::cmp::Reverse(own.windows));
        all
    }

    pub fn finish(&self) -> (Vec<StationReport>, Vec<FlagReport>) {
        let traces =
            self.files.iter().map(|(path, channels, span, group)| Trace { path, channels, span: *span, group: *group });
        let (found, mut counts) = (Stations::find(&Vec::from_iter(traces)), BTreeMap::<_, usize>::new());
        found.sensor_of.iter().for_each(|&sensor| *counts.entry(found.sensors[sensor].station).or_default() += 1);
        let joined = counts
            .into_iter()
            .map(|(station, files)| (&found.stations[station], files))
            .filter(|(own, _)| own.sensors.len() > 1);
        (
            joined.map(|(station, files)| StationReport { channels: station.channels.clone(), files }).collect(),
            self.flags(&found),
        )
    }
}
