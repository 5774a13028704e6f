//! What a feature table says about itself, as JSON under one key of the Parquet footer.

use std::collections::{BTreeMap, HashSet};

use arrow_schema::{Schema, SchemaRef};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Axis;
use super::stamp::{Stamp, digest};

const KEY: &str = "spanwise";
/// pandas drops other keys, but keeps what these two hold in a DataFrame's `attrs`. pyarrow reads the first.
const PYARROW_KEY: &str = "pandas";
const PANDAS_KEY: &str = "PANDAS_ATTRS";
/// Raised when a table of this version would be misread by an earlier release.
const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Metadata {
    pub format_version: u32,
    pub written_by: String,
    /// `cpu` or `gpu`. A run whose GPU was lost has both.
    pub device: String,
    pub adapter: Option<String>,
    pub settings: TableSettings,
    /// By channel, for those that state one.
    #[serde(default)]
    pub units: BTreeMap<String, String>,
    /// Whether any `start_time` is in UTC, and whether any is a local time as it was written.
    #[serde(default)]
    pub utc_times: bool,
    #[serde(default)]
    pub local_times: bool,
    /// One for each rate that occurs, up to 256.
    pub shapes: Vec<WindowShape>,
    /// The files behind a part of a folder. Empty in a single file.
    pub sources: Vec<Stamp>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub channel_lists: BTreeMap<u64, Vec<String>>,
}

/// Every setting that affects a value. Each is named as its option is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableSettings {
    pub features: Vec<String>,
    /// The channels that stand side by side.
    pub wide: Option<Vec<String>>,
    /// The band, and all that the job says of itself, so that no setting can be forgotten here.
    #[serde(flatten)]
    pub others: serde_json::Map<String, Value>,
}

/// What the lengths come to at one rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WindowShape {
    /// In Hz.
    pub rate: f64,
    /// In samples; `None` for whole recordings.
    pub window: Option<usize>,
    /// In samples; `None` for whole recordings.
    pub hop: Option<usize>,
    /// In Hz, for each column of the features whose columns stand for frequencies.
    pub frequencies: BTreeMap<String, Vec<f64>>,
    /// Those of the lists in a table of spectra. The last is the one along which neighbouring values lie.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub axes: Vec<Axis>,
}

fn entry<'a>(footer: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    footer.file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

/// The copy that has been through pandas.
fn in_attributes<'a>(entry: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    [(PANDAS_KEY, "/spanwise"), (PYARROW_KEY, "/attributes/spanwise")].into_iter().find_map(|(key, pointer)| {
        let json: Value = serde_json::from_str(entry(key).filter(|text| text.contains(KEY))?).ok()?;
        json.pointer(pointer)?.as_str().map(Into::into)
    })
}

impl Metadata {
    pub fn new(settings: TableSettings) -> Self {
        let written_by = concat!("spanwise ", env!("CARGO_PKG_VERSION")).into();
        Self { format_version: FORMAT_VERSION, written_by, settings, ..Self::default() }
    }

    /// Takes on what an earlier part of the same table has settled.
    pub fn follow(&mut self, earlier: &Self) {
        self.settings.wide.clone_from(&earlier.settings.wide);
        self.device.clone_from(&earlier.device);
        self.units.extend(earlier.units.clone());
        self.utc_times |= earlier.utc_times;
        self.local_times |= earlier.local_times;
    }

    pub fn is_in(footer: &ParquetMetaData) -> bool {
        entry(footer, KEY).is_some() || in_attributes(|key| entry(footer, key)).is_some()
    }

    pub fn of(footer: &ParquetMetaData) -> Result<Option<Self>, String> {
        Self::find(|key| entry(footer, key))
    }

    /// Of a table in memory, which has the footer's entries in its schema.
    pub fn of_schema(schema: &Schema) -> Result<Option<Self>, String> {
        Self::find(|key| schema.metadata().get(key).map(String::as_str))
    }

    fn find<'a>(entry: impl Fn(&str) -> Option<&'a str>) -> Result<Option<Self>, String> {
        entry(KEY).map(Self::parse).or_else(|| in_attributes(entry).map(|copy| Self::parse(&copy))).transpose()
    }

    fn parse(entry: &str) -> Result<Self, String> {
        let parsed = serde_json::from_str::<Self>(entry);
        let version = match &parsed {
            Ok(metadata) => Some(metadata.format_version.into()),
            Err(_) => serde_json::from_str::<Value>(entry).ok().and_then(|json| json["format_version"].as_u64()),
        };
        if let Some(version) = version.filter(|&version| version > FORMAT_VERSION.into()) {
            return Err(format!("its format, version {version}, needs a newer spanwise"));
        }
        let mut metadata = parsed.map_err(|cause| format!("its metadata is damaged: {cause}"))?;
        for (name, unset) in [("filter", Value::Null), ("resample", Value::Null), ("detrend", false.into())] {
            // A table from before there were filters has had none.
            metadata.settings.others.entry(name).or_insert(unset);
        }
        if metadata.format_version == 1 {
            // Its `decimal` and `date_order` stay unknown.
            metadata.settings.others.insert("time_zone".into(), Value::Null);
            metadata.sources.iter_mut().for_each(|stamp| stamp.id = digest(0, stamp.source.as_bytes()));
            metadata.format_version = FORMAT_VERSION;
        }
        Ok(metadata)
    }

    fn entries(&self) -> [(String, String); 3] {
        let text = |metadata: &Self| serde_json::to_string(metadata).expect("its keys are text or numbers");
        // pandas copies `attrs` at every step, so it gets only what a model checks.
        let brief = Self {
            settings: TableSettings { others: self.settings.others.clone(), ..TableSettings::default() },
            units: self.units.clone(),
            format_version: self.format_version,
            utc_times: self.utc_times,
            local_times: self.local_times,
            ..Self::default()
        };
        let attributes = json!({ KEY: text(&brief) });
        let of_pyarrow = json!({ "index_columns": [], "column_indexes": [], "columns": [], "attributes": attributes });
        [(KEY, text(self)), (PYARROW_KEY, of_pyarrow.to_string()), (PANDAS_KEY, attributes.to_string())]
            .map(|(key, value)| (key.to_owned(), value))
    }

    pub fn added_to(&self, schema: &Schema) -> SchemaRef {
        Schema::new_with_metadata(schema.fields().clone(), self.entries()).into()
    }

    pub fn to_entries(&self) -> [KeyValue; 3] {
        self.entries().map(|(key, value)| KeyValue::new(key, value))
    }

    /// The stamps of a folder whose replacements have been written.
    pub fn replaced<'a>(parts: impl Iterator<Item = &'a Self>) -> HashSet<u64> {
        parts.flat_map(|part| &part.sources).flat_map(|stamp| &stamp.replaces).copied().collect()
    }

    /// The sources whose rows in this part belong to these stamps.
    pub fn sources_of(&self, stamps: &HashSet<u64>) -> HashSet<String> {
        let with_rows = self.sources.iter().filter(|stamp| stamps.contains(&stamp.id) && stamp.counted_in.is_none());
        with_rows.map(|stamp| stamp.source.clone()).collect()
    }

    /// Keeps a list of channels, and returns its key.
    pub fn add_channels(&mut self, channels: &[String]) -> u64 {
        let key = channels.iter().fold(0, |seed, name| digest(seed, name.as_bytes()));
        self.channel_lists.entry(key).or_insert_with(|| channels.to_vec());
        key
    }
}

impl TableSettings {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.others.get(name)?.as_str()
    }

    /// Each setting that is known in both and is not the same, with its value here and in `other`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let show = |value: &Value| match value {
            Value::Null | Value::Bool(false) => "not set".to_owned(),
            Value::Bool(true) => "set".to_owned(),
            Value::String(text) => text.clone(),
            Value::Array(items) if items.len() > 6 => {
                format!("a list of {} that ends with {}", items.len(), items[items.len() - 1])
            }
            other => other.to_string(),
        };
        // Times that stay as they are written are the same as times in UTC.
        let is_unconverted = |zone: &Value| zone.is_null() || zone == "UTC";
        let option = |name: &str| {
            if name == "features" { "‹set› or ‹features›".into() } else { format!("‹{name}›") }
        };
        let (ours, theirs) = (json!(self), json!(other));
        let pairs =
            ours.as_object().into_iter().flatten().filter_map(|(name, was)| Some((name, was, theirs.get(name)?)));
        pairs
            .filter(|(name, was, now)| {
                was != now && !(*name == "time_zone" && is_unconverted(was) && is_unconverted(now))
            })
            .map(|(name, was, now)| format!("{} was {} and is now {}", option(name), show(was), show(now)))
            .collect()
    }
}
