//! Where labels come from: a table, or the path of each file.

use std::path::PathBuf;

use regex::Regex;
use serde::{Deserialize, Serialize, Serializer};

use super::intervals::{ALWAYS, Intervals, SourceLabels};
use super::label_table::{LabelTable, stem};
use crate::io::read::{Conventions, Reading};
use crate::{Error, Result};

/// Where each window's label comes from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "LabelOptions")]
pub enum Labels {
    /// Nowhere: every label is null.
    #[default]
    None,
    /// A CSV or XLSX table of `start`, `end` and `label`, of `source` and `label`, or of all four.
    Table(PathBuf),
    /// The first folder below the input.
    Folder,
    /// The file's name without its extension.
    File,
    /// The first group of this regular expression in the source, or else its whole match.
    Pattern(String),
}

impl Labels {
    /// As the options `labels` and `label_from` choose.
    pub fn choose(table: Option<PathBuf>, from: Option<&str>) -> Self {
        match (table, from) {
            (Some(path), _) => Self::Table(path),
            (None, Some("folder")) => Self::Folder,
            (None, Some("file")) => Self::File,
            (None, pattern) => pattern.map_or(Self::None, |pattern| Self::Pattern(pattern.into())),
        }
    }
}

#[derive(Deserialize)]
struct LabelOptions {
    labels: Option<PathBuf>,
    label_from: Option<String>,
}

impl From<LabelOptions> for Labels {
    fn from(options: LabelOptions) -> Self {
        Self::choose(options.labels, options.label_from.as_deref())
    }
}

/// Only the kind of a table is stored. Its path may change, and its content is compared file by file.
impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kind = match self {
            Self::None => None,
            Self::Table(_) => Some("table".to_owned()),
            Self::Folder => Some("folder".into()),
            Self::File => Some("file".into()),
            Self::Pattern(pattern) => Some(format!("pattern {pattern}")),
        };
        serializer.collect_map([("labels", kind)])
    }
}

pub enum Labeller {
    None,
    Table(LabelTable),
    Folder,
    File,
    Pattern(Regex),
}

impl Labeller {
    pub fn new(labels: &Labels, conventions: &Conventions) -> Result<Self> {
        Ok(match labels {
            Labels::None => Self::None,
            Labels::Table(path) => {
                Self::Table(LabelTable::read(path, conventions).map_err(|fault| Error::input(path, fault.0))?)
            }
            Labels::Folder => Self::Folder,
            Labels::File => Self::File,
            Labels::Pattern(pattern) => {
                Self::Pattern(Regex::new(pattern).map_err(|cause| Error::Settings(format!("‹label_from›: {cause}")))?)
            }
        })
    }

    pub fn of(&self, source: &str, folder: Option<&str>) -> Reading<SourceLabels> {
        let name = match self {
            Self::None => None,
            Self::Table(table) => return table.of(source),
            Self::Folder => folder,
            Self::File => Some(stem(source)),
            Self::Pattern(pattern) => {
                pattern.captures(source).and_then(|found| found.get(1).or(found.get(0))).map(|found| found.as_str())
            }
        };
        let intervals = Intervals::new(Vec::from_iter(name.map(|_| ALWAYS))).unwrap_or_default();
        Ok(SourceLabels { names: Vec::from_iter(name.map(Into::into)), intervals, ..SourceLabels::default() })
    }
}
