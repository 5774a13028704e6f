//! Where labels come from: a table, or the path of each file.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use regex::Regex;
use serde::{Deserialize, Serialize, Serializer};

use super::intervals::{ALWAYS, Intervals, SourceLabels};
use super::label_table::{LabelTable, stem};
use crate::io::read::{Conventions, Reading};
use crate::{Error, Result};

/// Where each window's label comes from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "LabelFlags")]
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
    /// As the flags `--labels` and `--label-from` choose.
    pub fn choose(table: Option<PathBuf>, from: Option<&str>) -> Self {
        match (table, from) {
            (Some(path), _) => Self::Table(path),
            (None, Some("folder")) => Self::Folder,
            (None, Some("file")) => Self::File,
            (None, pattern) => pattern.map_or(Self::None, |pattern| Self::Pattern(pattern.into())),
        }
    }
}

/// The two flags that choose among [`Labels`].
#[derive(Args, Deserialize)]
struct LabelFlags {
    /// A table of start, end and label, or of source and label
    #[arg(long, value_name = "FILE", conflicts_with = "label_from")]
    labels: Option<PathBuf>,
    /// The label from the path: the first folder below the input, the file's name, or a pattern's first group
    #[arg(long, value_name = "folder|file|REGEX")]
    label_from: Option<String>,
}

impl From<LabelFlags> for Labels {
    fn from(flags: LabelFlags) -> Self {
        Self::choose(flags.labels, flags.label_from.as_deref())
    }
}

impl FromArgMatches for Labels {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        LabelFlags::from_arg_matches(matches).map(Into::into)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|labels| *self = labels)
    }
}

impl Args for Labels {
    fn augment_args(command: Command) -> Command {
        LabelFlags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        LabelFlags::augment_args_for_update(command)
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
                Self::Pattern(Regex::new(pattern).map_err(|cause| Error::Settings(format!("--label-from: {cause}")))?)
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
