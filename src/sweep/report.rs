use std::path::{Path, PathBuf};

use serde::Serialize;

use super::job::Shard;
use crate::io::destination::{self, Kind};
use crate::io::table::columns::{table, texts};
use crate::io::table::{WindowShape, write_table};
use crate::{Error, Result};

pub(super) const SKIPPED_SUFFIX: &str = ".skipped.csv";

/// What a sweep did. Counts of samples are summed over the channels.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The table.
    #[serde(serialize_with = "lossy_path")]
    pub output: PathBuf,
    /// A recording that is shorter than the window is taken whole.
    #[serde(skip)]
    pub(crate) takes_short_stretches: bool,
    /// Files that were read in this run.
    pub files: usize,
    /// Files that the folder already held.
    pub unchanged_files: usize,
    /// Links, copies and files that were cut short, whose recordings the table has from other files.
    pub duplicate_files: usize,
    /// Files that are not recordings, and were ignored.
    pub stray_files: usize,
    /// Files that are a station together with others: they overlap in time, and hold different channels.
    pub joined_files: usize,
    /// Those stations.
    pub stations: Vec<StationReport>,
    /// Files that could not be used.
    pub skipped: Vec<Skipped>,
    /// Where the list of those is kept.
    pub skipped_list: Option<PathBuf>,
    /// Windows, each counted once for all the channels that share it.
    pub windows: u64,
    /// Rows that were written.
    pub rows: u64,
    /// Earlier rows whose place they took.
    pub replaced_rows: u64,
    /// Earlier rows that stay, because their files were skipped this time.
    pub kept_rows: u64,
    /// Earlier rows that overwriting dropped, because their recordings are not among the inputs.
    pub dropped_rows: u64,
    /// Rows that have a flag.
    pub flagged_windows: u64,
    /// The channels and faults behind those, the most frequent first.
    pub flags: Vec<FlagReport>,
    /// Those of them in which the label changes.
    pub mixed_label_rows: u64,
    /// About the size of those rows, as it was forecast before any was written. Only spectra have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_bytes: Option<u64>,
    /// Columns of features.
    pub columns: usize,
    /// Gaps, repeats and backward steps in time.
    pub breaks: u64,
    /// Samples that were read.
    pub samples: u64,
    /// Samples that lie in no window.
    pub dropped_samples: u64,
    /// The lengths in samples, at each rate that occurs.
    pub shapes: Vec<WindowShape>,
    /// `cpu`, `gpu`, or `gpu+cpu` if the CPU took over.
    pub device: String,
    /// The GPU's name.
    pub adapter: Option<String>,
    /// Wall-clock time.
    pub seconds: f64,
    /// Samples read, over that time.
    pub samples_per_second: f64,
    /// What else the user should know.
    pub notices: Vec<String>,
}

/// Sensors whose files overlap in time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StationReport {
    /// In their order, and under the names that analyses give them.
    pub channels: Vec<String>,
    /// Their number.
    pub files: usize,
}

/// One fault of one channel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FlagReport {
    /// Under the name that its station gives it.
    pub channel: String,
    /// `missing`, `constant`, `clipped` or `filled`.
    pub flag: String,
    /// Those that have it.
    pub windows: u64,
    /// The first source that has it.
    pub first_source: String,
}

/// A file that could not be used.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The file.
    #[serde(serialize_with = "lossy_path")]
    pub path: PathBuf,
    /// The place in it, and what is wrong there.
    pub cause: String,
}

pub(super) fn lossy_path<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Report {
    /// Beside the output and not in it, since Polars refuses a folder with any file that is not Parquet.
    pub(super) fn keep_skipped_list(&mut self, shard: Option<Shard>) -> Result<()> {
        let output = std::path::absolute(&self.output).map_err(|cause| Error::output(&self.output, cause))?;
        let mut name = output.file_name().unwrap_or_default().to_owned();
        name.push(shard.map_or(String::new(), |shard| format!(".{shard}")) + SKIPPED_SUFFIX);
        let path = if self.output.file_name().is_some() { &self.output } else { &output }.with_file_name(name);
        if shard.is_none() {
            // This run has tried the shards' files again.
            let stem = glob::Pattern::escape(&output.to_string_lossy());
            let lists = glob::glob(&format!("{}.[0-9]*-of-[0-9]*{SKIPPED_SUFFIX}", stem.trim_end_matches('/')));
            lists.into_iter().flatten().flatten().for_each(|list| remove_list(&list));
        }
        if self.skipped.is_empty() {
            // An earlier run's list is out of date.
            remove_list(&path);
            return Ok(());
        }
        let paths = texts(self.skipped.iter().map(|file| file.path.to_string_lossy()));
        let causes = texts(self.skipped.iter().map(|file| &file.cause));
        destination::check_file(&path, Kind::SkippedFiles, true, &[])?;
        write_table(&path, &table([("path", paths), ("cause", causes)]), true)?;
        self.skipped_list = Some(path);
        Ok(())
    }
}

fn remove_list(path: &Path) {
    if Kind::SkippedFiles.is_at(path) {
        _ = std::fs::remove_file(path);
    }
}
