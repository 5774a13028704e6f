//! The windows that are flagged missing, constant or clipped, channel by channel.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ColumnInfo, Dataset, Numbers};
use crate::io::table::{Flags, Pair};
use crate::prose::{count, listed};

pub const FAULTS: Flags = Flags::MISSING.union(Flags::CONSTANT).union(Flags::CLIPPED);
/// A channel that is constant in most windows, yet changes this often between them, is slow and not dead.
const CHANGES_OF_A_SLOW_CHANNEL: usize = 10;

/// For each channel, the faults of each row. A window that lacks the channel has it missing.
#[derive(Default)]
pub struct Faults(HashMap<String, Vec<Flags>>);

/// The windows in which a channel that is used has a fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlaggedWindows {
    /// With any fault.
    pub windows: usize,
    /// With missing samples, or with no recording of a channel.
    pub missing: usize,
    /// With a channel whose samples are all equal.
    pub constant: usize,
    /// With a channel at the end of its range.
    pub clipped: usize,
    /// The faulty windows of each channel that has any.
    pub channels: BTreeMap<String, usize>,
}

impl FlaggedWindows {
    /// `12 windows of deck, pier (10 constant, 2 clipped)`, if there are any.
    pub(crate) fn in_words(&self) -> Option<String> {
        let kinds = [(self.missing, "missing"), (self.constant, "constant"), (self.clipped, "clipped")];
        let kinds = kinds.iter().filter(|kind| kind.0 > 0).map(|(number, kind)| format!("{number} {kind}"));
        let names = listed(&Vec::from_iter(self.channels.keys().cloned()));
        let of = if names.is_empty() { "" } else { " of " };
        (self.windows > 0)
            .then(|| format!("{}{of}{names} ({})", count(self.windows, "window"), Vec::from_iter(kinds).join(", ")))
    }

    /// `period` is what they were left out of.
    pub(crate) fn note(&self, period: &str) -> Option<String> {
        self.in_words()
            .map(|windows| format!("Left out of {period} for their flags, each for its own channel: {windows}."))
    }
}

impl Faults {
    pub(super) fn new(channels: impl Iterator<Item = (String, Vec<Flags>)>) -> Self {
        Self(channels.map(|(name, flags)| (name, flags.into_iter().map(|flags| flags & FAULTS).collect())).collect())
    }

    pub(super) fn add_missing(&mut self, channel: &str, rows: usize) {
        self.0.entry(channel.into()).or_insert_with(|| vec![Flags::MISSING; rows]);
    }

    pub fn of(&self, column: &ColumnInfo) -> Option<&[Flags]> {
        self.0.get(column.channel.as_ref()?).map(Vec::as_slice)
    }

    /// A table of pairs has a sensor's faults in its pair with itself.
    pub fn of_sensor(&self, sensor: &str) -> Option<&[Flags]> {
        self.0.get(sensor).or_else(|| self.0.get(&Pair(sensor, sensor).to_string())).map(Vec::as_slice)
    }

    /// Those of each channel that the columns have.
    pub fn of_channels(&self, columns: &[ColumnInfo]) -> Vec<&[Flags]> {
        let channels = BTreeSet::from_iter(columns.iter().filter_map(|column| column.channel.as_ref()));
        channels.into_iter().filter_map(|channel| Some(self.0.get(channel)?.as_slice())).collect()
    }

    pub fn count(&self, columns: &[ColumnInfo], rows: &[usize]) -> FlaggedWindows {
        let channels = self.of_channels(columns);
        let any = Vec::from_iter(rows.iter().map(|&row| channels.iter().map(|own| own[row]).collect::<Flags>()));
        let with = |kind: Flags| any.iter().filter(|flags| flags.intersects(kind)).count();
        let of_sensor = |sensor: &String| {
            let own = self.of_sensor(sensor)?;
            let faulty = rows.iter().filter(|&&row| !own[row].is_empty()).count();
            (faulty > 0).then(|| (sensor.clone(), faulty))
        };
        let sensors = BTreeSet::from_iter(columns.iter().flat_map(|column| &column.sensors));
        FlaggedWindows {
            windows: with(FAULTS),
            missing: with(Flags::MISSING),
            constant: with(Flags::CONSTANT),
            clipped: with(Flags::CLIPPED),
            channels: sensors.into_iter().filter_map(of_sensor).collect(),
        }
    }

    /// Takes out the values that have one of the faults `kinds`. The first values of `numbers` are those of `rows`.
    pub fn blank(&self, numbers: &mut Numbers, rows: &[usize], kinds: Flags) {
        numbers.columns.par_iter_mut().zip(&numbers.infos).for_each(|(values, info)| {
            let Some(own) = self.of(info) else { return };
            let faulty = values.iter_mut().zip(rows).filter(|&(_, &row)| own[row].intersects(kinds));
            faulty.for_each(|(value, _)| *value = f64::NAN);
        });
    }

    /// Channels such as a thermometer that is logged far more often than it changes.
    fn slow_channels(&self, numbers: &Numbers, rows: &[usize]) -> BTreeSet<String> {
        let is_slow = |(values, info): &(&Vec<f64>, &ColumnInfo)| {
            let Some(own) = self.of(info) else { return false };
            let constant = values.iter().zip(rows).filter(|&(_, &row)| own[row].contains(Flags::CONSTANT));
            let levels = Vec::from_iter(constant.map(|(value, _)| value.to_bits()));
            2 * levels.len() > rows.len() && levels.chunk_by(u64::eq).count() > CHANGES_OF_A_SLOW_CHANNEL
        };
        numbers
            .columns
            .par_iter()
            .zip(&numbers.infos)
            .filter(is_slow)
            .filter_map(|(_, info)| info.channel.clone())
            .collect()
    }

    /// Being constant is no fault of these channels.
    pub(super) fn allow_constant(&mut self, channels: &BTreeSet<String>) {
        let slow = self.0.iter_mut().filter(|(name, _)| channels.contains(*name));
        slow.flat_map(|(_, flags)| flags).for_each(|flags| flags.remove(Flags::CONSTANT));
    }
}

impl Dataset {
    /// Takes the values of faulty windows out of what is learned from. The first values of `numbers` are those of
    /// `rows`. Call it before [`Self::extraction`], which tells the model what counted as a fault.
    pub fn leave_out_faults(&mut self, numbers: &mut Numbers, rows: &[usize]) -> FlaggedWindows {
        let slow = self.faults.slow_channels(numbers, rows);
        self.faults.allow_constant(&slow);
        self.extraction.slow_channels.extend(slow);
        if self.extraction.keep_flagged {
            return FlaggedWindows::default();
        }
        self.faults.blank(numbers, rows, FAULTS);
        self.faults.count(&numbers.infos, rows)
    }
}
