//! How a table's values were made. A model keeps this, to refuse values that mean something else.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ColumnInfo, Dataset};
use crate::io::read::frame::{Column, Values};
use crate::io::read::name_and_unit;
use crate::io::read::units::{Units, same_unit};
use crate::io::table::{ColumnName, Metadata, Pair, TableSettings};
use crate::prose::listed;
use crate::{Conventions, Result, Selection};

/// Settings in which a table may differ from a model's, or that are compared by what they come to. Those of
/// [`Conventions`] are too. Any other must be the same, so that a new one cannot be forgotten.
const NOT_COMPARED: [&str; 8] = ["window", "hop", "rate", "channels", "labels", "band", "fill_gaps", "wide"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Extraction {
    /// The rate and, if all windows have the same, the samples of each channel.
    /// The name is empty where the table has none.
    pub channels: BTreeMap<String, (f64, Option<u64>)>,
    pub whole_recordings: bool,
    /// `band` and `fill_gaps`, if the table has kept its metadata.
    pub flags: Option<[Option<String>; 2]>,
    /// Of the channels of a table of features, and of any other columns.
    #[serde(default)]
    pub units: Units,
    /// That from which its times were turned into UTC.
    #[serde(default)]
    pub time_zone: Option<String>,
    /// Every setting, as the table's metadata has them. Models of version 0.1.0 have only the fields above.
    #[serde(default)]
    pub settings: Option<Map<String, Value>>,
    /// Clipped and constant windows were learned from.
    #[serde(default)]
    pub keep_flagged: bool,
    /// Those for which a constant window is no fault.
    #[serde(default)]
    pub slow_channels: BTreeSet<String>,
}

impl Extraction {
    /// With no channels yet.
    pub(super) fn of(metadata: Option<&Metadata>, keep_flagged: bool) -> Self {
        let settings = metadata.map(|metadata| &metadata.settings);
        Self {
            channels: BTreeMap::new(),
            whole_recordings: settings.is_some_and(|settings| settings.text("window") == Some("all")),
            flags: settings.map(|settings| ["band", "fill_gaps"].map(|name| settings.text(name).map(Into::into))),
            units: metadata.map_or_else(Units::new, |metadata| metadata.units.clone()),
            time_zone: settings.and_then(|settings| settings.text("time_zone")).map(Into::into),
            settings: settings.map(|settings| {
                settings.others.clone().into_iter().chain([("wide".into(), settings.wide.is_some().into())]).collect()
            }),
            keep_flagged,
            slow_channels: BTreeSet::new(),
        }
    }

    /// Loggers' clocks differ by this much.
    pub fn same_rate(a: f64, b: f64) -> bool {
        (a - b).abs() <= 0.0025 * a
    }

    /// The first of the `columns`, or of their channels, that now has another unit.
    fn other_unit(&self, now: &Self, columns: &[String]) -> Option<String> {
        let used: HashSet<_> =
            columns.iter().flat_map(|column| [column.as_str(), ColumnName::parse(column).channel]).collect();
        let bare: HashMap<_, _> =
            now.units.iter().map(|(name, unit)| (name_and_unit(name).0.to_lowercase(), unit)).collect();
        // A table of one channel needs no channel in its names.
        let has_one = |table: &Self| table.channels.len() == 1;
        let only = now.channels.keys().next().filter(|_| has_one(now)).and_then(|channel| now.units.get(channel));
        self.units.iter().filter(|(name, _)| used.contains(name.as_str())).find_map(|(name, before)| {
            let short = name_and_unit(name).0;
            let after =
                now.units.get(name).or(bare.get(&short.to_lowercase()).copied()).or(only.filter(|_| name.is_empty()))?;
            let subject = if short.is_empty() { "the channel".into() } else { format!("`{short}`") };
            (!same_unit(before, after))
                .then(|| format!("{subject} is in {after}, but the model learned it in {before}"))
        })
    }

    fn differences(&self, now: &Self, columns: &[String]) -> Vec<String> {
        let mut found = Vec::new();
        let used: HashSet<_> = columns.iter().map(|column| ColumnName::parse(column).channel).collect();
        let is_used = |channel: &str| channel.is_empty() || used.contains(channel);
        for (channel, before) in &self.channels {
            let same = |name: &str| name == channel || name.is_empty() || channel.is_empty();
            let compared = now
                .channels
                .iter()
                .filter(|(name, _)| same(name) && is_used(channel) && (is_used(name) || now.channels.len() == 1));
            for (_, after) in compared {
                if !Self::same_rate(before.0, after.0) {
                    found.push(format!("the rate was {} Hz and is now {} Hz", before.0, after.0));
                } else if let Some((before, after)) =
                    before.1.zip(after.1).filter(|&(a, b)| !Self::same_rate(a as f64, b as f64))
                {
                    found.push(format!("‹window› was {before} samples and is now {after}"));
                }
            }
        }
        if let Some(([band, fill], [new_band, new_fill])) = self.flags.as_ref().zip(now.flags.as_ref()) {
            if self.whole_recordings != now.whole_recordings {
                let window = |whole| if whole { "all" } else { "of a fixed length" };
                found.push(format!(
                    "‹window› was {} and is now {}",
                    window(self.whole_recordings),
                    window(now.whole_recordings)
                ));
            }
            let uses_band =
                columns.iter().any(|column| Selection::named([column]).is_ok_and(|feature| feature.uses_band()));
            for (flag, before, after, matters) in
                [("‹band›", band, new_band, uses_band), ("‹fill_gaps›", fill, new_fill, true)]
            {
                if matters && before != after {
                    let [before, after] = [before, after].map(|value| value.as_deref().unwrap_or("not set"));
                    found.push(format!("{flag} was {before} and is now {after}"));
                }
            }
        }
        found.extend(self.other_settings(now));
        // A sensor's level is relative to all the others.
        let [before, after] = [self, now].map(Self::sensors_with_levels);
        if after.iter().any(|sensor| !before.contains(sensor))
            && before.iter().any(|sensor| is_used(&Pair(sensor, sensor).to_string()))
        {
            found.push(format!("the ‹channels› were {} and are now {}", listed(&before), listed(&after)));
        }
        found.dedup();
        found
    }

    /// A setting that only one of the two knows is not set in the other.
    fn other_settings(&self, now: &Self) -> Vec<String> {
        // Version 0.1.0 had none of them.
        let none = Map::new();
        let before = self.settings.as_ref().or(self.flags.as_ref().map(|_| &none));
        let Some((before, after)) = before.zip(now.settings.as_ref()) else { return Vec::new() };
        let conventions = serde_json::json!(Conventions::default());
        let is_compared = |name: &&String| !NOT_COMPARED.contains(&name.as_str()) && conventions.get(name).is_none();
        let is_set = |value: &&Value| **value != false && value.as_array().is_none_or(|items| !items.is_empty());
        let [before, after] = [before, after].map(|own| {
            let value = |name: &String| (name.clone(), own.get(name).filter(is_set).cloned().unwrap_or_default());
            let others = before.keys().chain(after.keys()).filter(is_compared).map(value).collect();
            TableSettings { others, ..TableSettings::default() }
        });
        before.differences(&after)
    }

    fn sensors_with_levels(&self) -> Vec<String> {
        let pairs = self.channels.keys().filter_map(|channel| Pair::parse(channel, |_| false));
        pairs.filter(|Pair(first, second)| first == second).map(|pair| pair.0.to_owned()).collect()
    }
}

impl Dataset {
    pub fn extraction(&self) -> Option<Extraction> {
        Some(self.extraction.clone())
    }

    /// Fails if the `columns` of a model were made with other settings than this table's, or have other units.
    /// The table takes on what the model counts as a fault, and gets empty columns for its absent channels.
    pub fn check_extraction(&mut self, of_model: Option<&Extraction>, columns: &[String]) -> Result<()> {
        let Some(before) = of_model else { return Ok(()) };
        self.faults.allow_constant(&before.slow_channels);
        self.extraction.keep_flagged |= before.keep_flagged;
        self.add_absent_channels(before, columns);
        if let Some(conflict) = before.other_unit(&self.extraction, columns) {
            return Err(self.error(conflict));
        }
        if before.flags.is_some() && self.extraction.flags.is_none() {
            self.remarks.push("The table has lost its metadata, so its band, gap filling and units cannot be checked against the model's.".into());
        }
        match before.differences(&self.extraction, columns) {
            list if list.is_empty() => Ok(()),
            list => {
                Err(self
                    .error(format!("it was extracted with other settings than the model's table: {}", list.join("; "))))
            }
        }
    }

    /// One sensor that has stopped must not stop the work on the others.
    fn add_absent_channels(&mut self, of_model: &Extraction, columns: &[String]) {
        let names = columns.iter().map(|column| ColumnName::parse(column)).filter(|name| !name.channel.is_empty());
        let (held, absent): (Vec<_>, Vec<_>) = names
            .filter(|name| of_model.channels.contains_key(name.channel))
            .partition(|name| self.extraction.channels.contains_key(name.channel));
        for ColumnName { channel, feature } in absent.into_iter().filter(|_| !held.is_empty()) {
            let (info, values) =
                (ColumnInfo::of_channel(channel, feature, None), Values::Numbers(vec![f64::NAN; self.rows]));
            self.columns.push(Column { name: info.name.clone(), values, measured: true, unit: None });
            self.infos.push(info);
            self.faults.add_missing(channel, self.rows);
        }
    }

    /// A detector tells new rows by their time, so that must mean the same as before.
    pub fn check_time_zone(&self, of_model: Option<&Extraction>) -> Result<()> {
        let is_local = self.clock.as_ref().is_some_and(|clock| clock.dated && !clock.utc);
        let [before, now] = [of_model, Some(&self.extraction)]
            .map(|table| table.and_then(|table| table.time_zone.as_deref()).filter(|&zone| zone != "UTC"));
        match [before, now].map(|zone| zone.unwrap_or("not set")) {
            [before, now] if is_local && before != now => {
                Err(self.error(format!("‹time_zone› was {before} for the model, and is now {now}")))
            }
            _ => Ok(()),
        }
    }
}
