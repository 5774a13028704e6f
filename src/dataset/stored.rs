//! The values of a table of `extract` by channel and quantity, whether it has a row for each channel or is wide.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::column::feature_called;
use super::keys::Keys;
use crate::compute::stats::extent;
use crate::io::read::frame::{Column, Values};
use crate::io::table::{ColumnName, Flags};

/// Features that are zero in a constant window, and in no other.
const SPREADS: [&str; 4] = ["standard_deviation", "variance", "peak_to_peak_distance", "mean_absolute_deviation"];

pub struct StoredValues {
    /// As the table names them. A table that names none has one, with an empty name.
    pub channels: Vec<String>,
    pub quantities: Vec<Quantity>,
    /// The distinct sets of channels that rows hold, and each row's.
    lists: Vec<Vec<usize>>,
    list_of: Vec<u32>,
    is_wide: bool,
}

/// A feature, or a column that the user has added.
pub struct Quantity {
    pub name: String,
    pub measured: bool,
    pub unit: Option<String>,
    /// In a wide table there is one for each channel. Otherwise one holds all channels.
    columns: Vec<(Option<usize>, Vec<f64>)>,
}

impl Quantity {
    /// For each of so many channels that has it, the column with its values.
    pub fn by_channel(&self, channels: usize) -> impl Iterator<Item = (usize, &[f64])> {
        self.columns.iter().flat_map(move |(own, values)| {
            own.map_or(0..channels, |own| own..own + 1).map(move |channel| (channel, &values[..]))
        })
    }

    /// Its column, if the user has added it for whole windows, as the temperature.
    pub fn of_whole_windows(&self, groups: &[Vec<usize>]) -> Option<Column> {
        let [(None, values)] = &self.columns[..] else { return None };
        let agrees = |rows: &Vec<usize>| rows.iter().all(|&row| values[row].to_bits() == values[rows[0]].to_bits());
        (feature_called(&self.name).is_none() && groups.iter().all(agrees)).then(|| Column {
            name: self.name.clone(),
            values: Values::Numbers(groups.iter().map(|rows| values[rows[0]]).collect()),
            measured: self.measured,
            unit: self.unit.clone(),
        })
    }
}

impl StoredValues {
    /// Also returns the columns that belong to no channel.
    pub fn new(columns: Vec<Column>, keys: &Keys) -> (Self, Vec<Column>) {
        let wide = if keys.channels.is_none() { channels_in_names(&columns) } else { Vec::new() };
        let places: HashMap<_, _> = wide.iter().map(String::as_str).zip(0..).collect();
        let (mut quantities, mut known, mut others) = (Vec::new(), HashMap::new(), Vec::new());
        for column in columns {
            let parsed = ColumnName::parse(&column.name);
            let channel = places.get(parsed.channel).copied();
            match column.values {
                Values::Numbers(values) if wide.is_empty() || channel.is_some() => {
                    let name = channel.map_or(column.name.as_str(), |_| parsed.feature).to_owned();
                    let place = *known.entry(name.clone()).or_insert(quantities.len());
                    if place == quantities.len() {
                        let Column { measured, unit, .. } = column;
                        quantities.push(Quantity { name, measured, unit, columns: Vec::new() });
                    }
                    quantities[place].measured |= column.measured;
                    quantities[place].columns.push((channel, values));
                }
                _ => others.push(column),
            }
        }
        let named = keys.channels.as_ref().filter(|channels| !channels.names.is_empty());
        let is_wide = !wide.is_empty();
        let channels = if is_wide { wide } else { named.map_or(vec![String::new()], |named| named.names.clone()) };
        let lists = (0..channels.len()).map(|channel| vec![channel]).collect();
        let list_of = keys.rows().map(|row| named.and_then(|named| named.codes[row]).unwrap_or(0)).collect();
        let mut stored = Self { channels, quantities, lists, list_of, is_wide };
        if is_wide {
            stored.list_channels_with_values(keys);
        }
        (stored, others)
    }

    pub fn of_row(&self, row: usize) -> &[usize] {
        &self.lists[self.list_of[row] as usize]
    }

    /// For each channel, its quantities and their columns.
    fn by_channel(&self) -> Vec<Vec<(&str, &[f64])>> {
        let mut columns = vec![Vec::new(); self.channels.len()];
        for quantity in &self.quantities {
            quantity
                .by_channel(self.channels.len())
                .for_each(|(at, values)| columns[at].push((&*quantity.name, values)));
        }
        columns
    }

    /// A wide row holds the channels that have values in it. With no values it holds those of its source's other rows.
    fn list_channels_with_values(&mut self, keys: &Keys) {
        let columns = self.by_channel();
        let with_values =
            |row: usize| (0..columns.len()).filter(|&at| columns[at].iter().any(|own| !own.1[row].is_nan())).collect();
        let (mut lists, mut list_of) = (HashMap::<Vec<usize>, u32>::new(), Vec::new());
        for first in keys.rows().step_by(1 << 12) {
            let some: Vec<_> =
                (first..keys.rows().end.min(first + (1 << 12))).into_par_iter().map(with_values).collect();
            for list in some {
                let next = lists.len() as u32;
                list_of.push(*lists.entry(list).or_insert(next));
            }
        }
        let empty = lists.get(&Vec::new()).copied();
        let others = keys.rows().filter(|&row| Some(list_of[row]) != empty);
        let of_source: HashMap<_, _> = others.map(|row| (keys.sources.codes[row], list_of[row])).collect();
        for (list, source) in list_of.iter_mut().zip(&keys.sources.codes).filter(|(list, _)| Some(**list) == empty) {
            *list = of_source.get(source).copied().unwrap_or(*list);
        }
        self.lists = vec![Vec::new(); lists.len()];
        lists.into_iter().for_each(|(list, place)| self.lists[place as usize] = list);
        self.list_of = list_of;
    }

    /// Gives the flags of a row's channel. A wide row has those of all its channels together, so each flag goes to
    /// the channels whose values show it, or else to all. Where that would cost most rows, it goes to none.
    pub fn flags<'a>(&'a self, keys: &'a Keys, notes: &mut Vec<String>) -> impl Fn(usize, usize) -> Flags + use<'a> {
        let columns = if self.is_wide { self.by_channel() } else { Vec::new() };
        let signs: Vec<_> = columns.into_iter().map(Signs::new).collect();
        let mut blamed = HashSet::new();
        for flag in [Flags::CONSTANT, Flags::CLIPPED].into_iter().filter(|_| self.is_wide) {
            let mut unclear = Vec::new();
            for row in keys.rows().filter(|&row| keys.flags[row].contains(flag)) {
                let (own, before) = (self.of_row(row), blamed.len());
                let shown = own.iter().filter(|&&channel| own.len() == 1 || signs[channel].shows(flag, row));
                blamed.extend(shown.map(|&channel| (row, channel, flag.bits())));
                unclear.extend((blamed.len() == before).then_some(row));
            }
            if 2 * unclear.len() > keys.rows().len() {
                notes.push(format!(
                    "most windows are flagged {}, but were used, since a wide table does not say for which channel; extract without ‹wide›",
                    flag.names()
                ));
                continue;
            }
            blamed.extend(
                unclear.into_iter().flat_map(|row| self.of_row(row).iter().map(move |&at| (row, at, flag.bits()))),
            );
        }
        move |row, channel| match signs.get(channel) {
            None => keys.flags[row],
            Some(signs) if signs.columns.iter().all(|own| own.1[row].is_nan()) => Flags::MISSING,
            Some(_) => keys.flags[row].iter().filter(|flag| blamed.contains(&(row, channel, flag.bits()))).collect(),
        }
    }
}

/// What shows a fault in one channel of a wide table.
struct Signs<'a> {
    columns: Vec<(&'a str, &'a [f64])>,
    /// The columns `min` and `max`, each with its most extreme value. A sensor clips at the end of its range.
    limits: Vec<(&'a [f64], f64)>,
}

impl<'a> Signs<'a> {
    fn new(columns: Vec<(&'a str, &'a [f64])>) -> Self {
        let limit = |&(name, values): &(&str, &'a [f64])| {
            let end = ["min", "max"].iter().position(|own| *own == name)?;
            Some((values, extent(values.iter().copied())[end]))
        };
        Self { limits: columns.iter().filter_map(limit).collect(), columns }
    }

    fn shows(&self, flag: Flags, row: usize) -> bool {
        if flag == Flags::CLIPPED {
            return self.limits.iter().any(|(values, limit)| values[row] == *limit);
        }
        let repeats = |other: usize| {
            self.columns
                .iter()
                .all(|(_, values)| values.get(other).map(|own| own.to_bits()) == Some(values[row].to_bits()))
        };
        match self.columns.iter().find(|(name, _)| SPREADS.contains(name)) {
            Some((_, spread)) => spread[row] == 0.0,
            None => repeats(row.wrapping_sub(1)) || repeats(row + 1),
        }
    }
}

/// Those that stand before a feature of the catalogue, in the order of the columns.
fn channels_in_names(columns: &[Column]) -> Vec<String> {
    let (mut seen, mut is_feature) = (HashSet::new(), HashMap::new());
    let names = columns.iter().map(|column| ColumnName::parse(&column.name)).filter(|name| {
        !name.channel.is_empty()
            && *is_feature.entry(name.feature).or_insert_with(|| feature_called(name.feature).is_some())
            && seen.insert(name.channel)
    });
    names.map(|name| name.channel.to_owned()).collect()
}
