//! What a column of numbers measures.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::Serialize;

use super::Extraction;
use crate::io::read::frame::Column;
use crate::io::read::name_and_unit;
use crate::io::table::{ColumnName, Pair, WindowShape};
use crate::prose::rounded;
use crate::{Feature, Selection};

/// The feature whose channels are pairs of sensors.
pub(super) const OF_PAIRS: &str = "coupling";

/// A column of a table. It shows as its name, with its frequency if it has one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// As options and results have it.
    pub name: String,
    /// `None` if it belongs to no channel, as a temperature that was added to a table of features.
    pub channel: Option<String>,
    /// That channel, or the two of a pair.
    pub sensors: Vec<String>,
    /// The name without the channel, such as `stft_level_3`.
    pub quantity: String,
    /// Of its values, if it is known.
    pub unit: Option<String>,
    /// In Hz, if the column stands for one.
    pub frequency: Option<f64>,
}

/// The feature of the catalogue that has this column, and the column's place among that feature's.
pub(crate) fn feature_called(quantity: &str) -> Option<(&'static Feature, usize)> {
    let feature = Selection::named([quantity]).ok()?.features().next()?;
    Some((feature, feature.columns().position(|column| column.eq_ignore_ascii_case(quantity))?))
}

impl ColumnInfo {
    /// The channel is empty in a table that names none.
    pub(super) fn of_channel(channel: &str, quantity: &str, unit: Option<String>) -> Self {
        Self {
            name: ColumnName { channel, feature: quantity }.to_string(),
            channel: Some(channel.into()),
            sensors: Vec::from_iter((!channel.is_empty()).then(|| channel.into())),
            quantity: quantity.into(),
            unit,
            frequency: None,
        }
    }

    pub(super) fn of_window(Column { name, unit, .. }: &Column) -> Self {
        let unit = unit.as_deref().or(name_and_unit(name).1).map(Into::into);
        Self { name: name.clone(), quantity: name.clone(), unit, ..Self::default() }
    }

    /// Of a plain table, where only the name can tell a channel.
    pub(super) fn of_header(column: &Column) -> Self {
        match ColumnName::parse(&column.name) {
            ColumnName { channel: "", .. } => Self::of_window(column),
            ColumnName { channel, feature } => Self::of_channel(channel, feature, column.unit.clone()),
        }
    }

    /// For the axis of a chart.
    pub(crate) fn with_unit(&self) -> String {
        match &self.unit {
            Some(unit) if name_and_unit(&self.name).1.is_none() => format!("{self}, in {unit}"),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for ColumnInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.frequency.map_or(Ok(()), |hertz| write!(f, " ({} Hz)", rounded(hertz)))
    }
}

/// Adds what the catalogue and the table's metadata know of the features among the columns.
pub fn describe_features(infos: &mut [ColumnInfo], extraction: &Extraction, shapes: &[WindowShape]) {
    let channels: HashSet<_> = infos.iter().filter_map(|info| info.channel.clone()).collect();
    let mut features = HashMap::new();
    for info in infos {
        let Some(channel) = &info.channel else { continue };
        let found = features.entry(info.quantity.clone()).or_insert_with(|| feature_called(&info.quantity));
        let Some((feature, place)) = *found else { continue };
        let is_sensor = |name: &str| channels.contains(&Pair(name, name).to_string());
        if let Some(Pair(first, second)) =
            (feature.name() == OF_PAIRS).then(|| Pair::parse(channel, is_sensor)).flatten()
        {
            info.sensors = vec![first.into(), second.into()];
            info.sensors.dedup();
        }
        info.unit = info.unit.take().or(feature.unit(extraction.units.get(channel).map(String::as_str)));
        let rate = extraction.channels.get(channel).map_or(f64::NAN, |shape| shape.0);
        let shape = shapes.iter().find(|shape| Extraction::same_rate(shape.rate, rate));
        info.frequency = shape.and_then(|shape| shape.frequencies.get(feature.name())?.get(place).copied());
    }
}
