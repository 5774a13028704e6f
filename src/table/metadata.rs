//! What a feature table says about itself, as JSON under one key of the Parquet footer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_schema::{Schema, SchemaRef};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use serde::{Deserialize, Serialize};

const KEY: &str = "spanwise";
/// Raised when a table of this version would be misread by an earlier release.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metadata {
    pub format_version: u32,
    pub written_by: String,
    /// `cpu` or `gpu`. A run whose GPU was lost has both.
    pub device: String,
    pub adapter: Option<String>,
    pub settings: TableSettings,
    /// One for each rate that occurs, up to 256.
    pub shapes: Vec<WindowShape>,
    /// The files behind a part of a folder. Empty in a single file.
    pub sources: Vec<Stamp>,
}

/// Every setting that affects a value. Each is named as its flag is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableSettings {
    pub window: String,
    pub hop: String,
    pub rate: Option<f64>,
    pub channels: Vec<String>,
    pub features: Vec<String>,
    pub band: Option<String>,
    pub fill_gaps: Option<String>,
    pub labels: Option<String>,
    pub time_column: Option<String>,
    /// The channels that stand side by side.
    pub wide: Option<Vec<String>>,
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
}

/// A file as it was when its rows were made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub source: String,
    /// From the table's folder.
    pub path: PathBuf,
    pub bytes: u64,
    /// In nanoseconds since 1970.
    pub modified: i64,
    /// The times that its windows span, and a digest of the labels within them.
    pub span: [i64; 2],
    pub labels: u32,
}

fn entry(footer: &ParquetMetaData) -> Option<&str> {
    footer.file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == KEY)?.value.as_deref()
}

pub fn is_feature_table(footer: &ParquetMetaData) -> bool {
    entry(footer).is_some()
}

impl Metadata {
    pub fn of(footer: &ParquetMetaData) -> Result<Self, String> {
        Self::parse(entry(footer).ok_or("spanwise did not write it")?)
    }

    /// Of a table in memory, which has the footer's entry in its schema.
    pub fn of_schema(schema: &Schema) -> Result<Option<Self>, String> {
        schema.metadata().get(KEY).map(|entry| Self::parse(entry)).transpose()
    }

    fn parse(entry: &str) -> Result<Self, String> {
        let json: serde_json::Value = serde_json::from_str(entry).map_err(|cause| cause.to_string())?;
        match json["format_version"].as_u64() {
            Some(version) if version > FORMAT_VERSION.into() => {
                Err(format!("its format, version {version}, needs a newer spanwise"))
            }
            _ => serde_json::from_value(json).map_err(|cause| format!("its metadata is damaged: {cause}")),
        }
    }

    pub fn added_to(&self, schema: &Schema) -> SchemaRef {
        let entry = (KEY.to_owned(), serde_json::to_string(self).expect("the paths are text"));
        Schema::new_with_metadata(schema.fields().clone(), [entry]).into()
    }

    pub fn to_entry(&self) -> serde_json::Result<KeyValue> {
        Ok(KeyValue::new(KEY.into(), serde_json::to_string(self)?))
    }
}

impl TableSettings {
    /// Each setting that is not the same, with its value here and in `other`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let (ours, theirs) = (serde_json::json!(self), serde_json::json!(other));
        let show = |value: &serde_json::Value| match value {
            serde_json::Value::Null => "not set".to_owned(),
            serde_json::Value::String(text) => text.clone(),
            serde_json::Value::Array(items) if items.len() > 6 => {
                format!("a list of {} that ends with {}", items.len(), items[items.len() - 1])
            }
            other => other.to_string(),
        };
        let differing = ours.as_object().into_iter().flatten().filter(|(name, value)| theirs[name] != **value);
        let flag = |name: &str| {
            if name == "features" { "--set or --features".into() } else { format!("--{}", name.replace('_', "-")) }
        };
        differing
            .map(|(name, value)| format!("{} was {} and is now {}", flag(name), show(value), show(&theirs[name])))
            .collect()
    }
}
