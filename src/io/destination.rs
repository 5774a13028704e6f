//! The one check before anything is written: an output harms no input, and replaces only what spanwise wrote.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use crate::io::table::{Metadata, has_extension};
use crate::{Error, Result};

/// The folder of locks that every sweep folder has.
pub const LOCKS: &str = "_locks";
pub const MODEL_START: &str = "spanwise model";
pub const MODEL: &str = "model";
pub const REPORT: &str = "report.html";
pub const FEATURE_LIST: &str = "features.txt";
pub const RESULT_TABLES: [&str; 18] = [
    "scores",
    "predictions",
    "curves",
    "importance",
    "novelty",
    "alarms",
    "low_rank",
    "sparse",
    "influence",
    "dependence",
    "sensors",
    "frequencies",
    "damping",
    "tracks",
    "shapes",
    "locations",
    "faults",
    "extrapolated",
];
/// The name of each table that `simulate` writes beside its recordings, and how it always starts.
pub const SIMULATED_TABLES: [(&str, &str); 2] =
    [("sensors.csv", "channel,x"), ("weather.csv", "time,temperature\n2024-04-01T00:00:00,")];
/// Pieces of the page's head that every release has written.
const REPORT_MARKS: [&str; 2] = ["content=\"default-src 'none'; style-src 'unsafe-inline'", "\n.finding {"];
/// Enough of a text for the start of its header, or for a report's head.
const HEAD_BYTES: u64 = 1 << 13;

/// What a file that spanwise writes holds. Each is known by its content, so that those of every release are.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Features,
    Predictions,
    Timings,
    SkippedFiles,
    Model,
    Report,
    ResultTable,
    /// A plain list, which is known by the table that `select` writes beside it.
    FeatureList,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Features => "table of features",
            Self::Predictions => "table of predictions",
            Self::Timings => "table of timings",
            Self::SkippedFiles => "list of skipped files",
            Self::Model => "model",
            Self::Report => "report",
            Self::ResultTable => "table of results",
            Self::FeatureList => "list of features",
        }
    }

    /// Whether spanwise wrote the file as one of this kind.
    pub fn is_at(self, path: &Path) -> bool {
        match self {
            // Opening a pipe would wait for ever.
            _ if !path.is_file() => false,
            Self::Model => head(path).starts_with(MODEL_START),
            Self::Report => {
                let head = head(path);
                REPORT_MARKS.iter().all(|mark| head.contains(mark))
            }
            Self::FeatureList => Self::ResultTable.is_at(&path.with_file_name("curves.parquet")),
            _ if has_extension(path, "csv") => self.has_columns(&header(path)),
            _ => footer(path).is_some_and(|footer| self.has_footer(&footer)),
        }
    }

    fn has_columns(self, names: &[String]) -> bool {
        let has = |wanted: &[&str]| wanted.iter().all(|wanted| names.iter().any(|name| name == wanted));
        match self {
            Self::Features => is_feature_header(names),
            Self::Predictions => {
                has(&["row", "predicted", "probability"])
                    || has(&["source", "windows", "verdict"])
                    || has(&["observed", "predicted", "training"])
            }
            Self::Timings => has(&["device", "part", "nanoseconds_per_sample"]),
            Self::SkippedFiles => names == ["path", "cause"],
            _ => self == Self::ResultTable,
        }
    }

    fn has_footer(self, footer: &ParquetMetaData) -> bool {
        let file = footer.file_metadata();
        let names: Vec<_> = file.schema_descr().columns().iter().map(|column| column.name().to_owned()).collect();
        // Other programs on the same library add Arrow's schema to the footer.
        let has_own_entries = match self {
            Self::Features => Metadata::is_in(footer),
            _ => file.key_value_metadata().is_none_or(Vec::is_empty),
        };
        file.created_by().is_some_and(|library| library.starts_with("parquet-rs"))
            && has_own_entries
            && self.has_columns(&names)
    }
}

fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    _ = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

fn header(path: &Path) -> Vec<String> {
    head(path).lines().next().unwrap_or_default().split(',').map(Into::into).collect()
}

fn footer(path: &Path) -> Option<ParquetMetaData> {
    ParquetMetaDataReader::new().parse_and_finish(&File::open(path).ok()?).ok()
}

/// Whether the columns start with the keys that `extract` or `modes` writes.
pub fn is_feature_header(names: &[String]) -> bool {
    const KEYS: [&str; 7] = ["source", "start_sample", "start_time", "samples", "rate", "label", "flags"];
    let mut names = names.iter().filter(|name| *name != "channel");
    names.by_ref().take(KEYS.len()).eq(KEYS)
        && names.next().is_some_and(|name| name == "missing_samples" || name == "frequency")
}

/// Whether a CSV or Parquet file in an archive holds features or results, and so is no recording.
pub fn is_table_of_results(path: &Path) -> bool {
    if has_extension(path, "csv") {
        let names = header(path);
        return Kind::Features.has_columns(&names) || Kind::Predictions.has_columns(&names);
    }
    is_result_table(path)
        || footer(path).is_some_and(|footer| Metadata::is_in(&footer) || Kind::Predictions.has_footer(&footer))
}

/// Whether it is one of the tables that an analysis saves.
pub fn is_result_table(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| RESULT_TABLES.iter().any(|name| stem == *name)) && Kind::ResultTable.is_at(path)
}

fn is_results_folder(folder: &Path) -> bool {
    Kind::Report.is_at(&folder.join(REPORT))
}

/// A copy may have lost its locks, since they are empty files.
fn is_sweep_folder(folder: &Path) -> bool {
    let is_part = |entry: fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(b"part-") && Kind::Features.is_at(&entry.path())
    };
    folder.join(LOCKS).join("turn").exists() || fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_part))
}

/// With its links resolved, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match part {
            std::path::Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}

/// Also through links of either kind.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let can_be_opened = |path: &Path| path.is_file() || path.is_dir();
    can_be_opened(a) && can_be_opened(b) && same_file::is_same_file(a, b).unwrap_or(false)
}

/// Fails if `output` is one of the `inputs`.
fn check_is_no_input(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let real = resolved(output);
    match inputs.iter().find(|input| is_same_file(input, &real)) {
        Some(input) => Err(Error::Settings(format!("{} is an input, and cannot also be an output", input.display()))),
        None => Ok(()),
    }
}

/// Fails if `path` is a sweep's `output` or lies in it, whether or not that exists yet.
pub fn check_beside(path: &Path, output: &Path) -> Result<()> {
    if !output.as_os_str().is_empty() && resolved(path).starts_with(resolved(output)) {
        return Err(Error::output(path, format!("it must lie outside the table {}", output.display())));
    }
    Ok(())
}

/// Readers of Parquet take all that lies in a sweep folder for its rows, but for names that start with `_` or `.`.
fn check_outside_sweeps(output: &Path, from: &Path) -> Result<()> {
    let (real, nearest) = (resolved(output), from.ancestors().find(|folder| folder.is_dir()));
    let is_sweep = |folder: &&Path| {
        if Some(*folder) == nearest { is_sweep_folder(folder) } else { folder.join(LOCKS).join("turn").exists() }
    };
    let is_hidden = |folder: &Path| {
        let below = real.strip_prefix(folder).unwrap_or(&real);
        below.iter().any(|name| matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]))
    };
    match from.ancestors().find(is_sweep).filter(|folder| !is_hidden(folder)) {
        Some(folder) => Err(Error::output(
            output,
            format!("{} is a folder of features, and can hold nothing else; choose another output", folder.display()),
        )),
        None => Ok(()),
    }
}

/// Fails if a file of this kind may not be written at `path`.
pub fn check_file(path: &Path, kind: Kind, overwrite: bool, inputs: &[PathBuf]) -> Result<()> {
    check_is_no_input(path, inputs)?;
    let real = resolved(path);
    check_outside_sweeps(path, real.parent().unwrap_or(&real))?;
    match path.symlink_metadata().or_else(|_| real.symlink_metadata()) {
        Err(_) => Ok(()),
        Ok(_) if real.is_dir() => Err(Error::output(path, "it is a folder")),
        Ok(_) if !overwrite => Err(Error::output(path, "it exists; give ‹overwrite› to replace it")),
        Ok(found) if kind.is_at(&real) || (found.is_file() && found.len() == 0) => Ok(()),
        Ok(_) => Err(not_own(path, kind)),
    }
}

fn not_own(path: &Path, kind: Kind) -> Error {
    let kind = kind.name();
    Error::output(
        path,
        format!(
            "it is not a {kind} that spanwise wrote, so ‹overwrite› leaves it; move it away, or choose another output"
        ),
    )
}

/// Fails if results or recordings may not be written into `folder`.
pub fn check_folder(folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        return Err(Error::output(folder, "it is a file, and this output needs a folder"));
    }
    check_outside_sweeps(folder, &resolved(folder))?;
    check_is_no_input(folder, inputs)
}

/// Fails if `folder` may not be a sweep folder for these recordings. Its content is checked when it is locked.
pub fn check_sweep_folder(folder: &Path, recordings: &[PathBuf]) -> Result<()> {
    check_is_no_input(folder, recordings)?;
    let real = resolved(folder);
    if let Some(input) = recordings.iter().find(|input| real.exists() && resolved(input).starts_with(&real)) {
        return Err(Error::Settings(format!("{} is an input, and cannot lie within the output", input.display())));
    }
    if is_results_folder(&real) && !is_sweep_folder(&real) {
        return Err(Error::output(folder, "it holds the results of an analysis; name a new or an empty folder"));
    }
    check_outside_sweeps(folder, real.parent().unwrap_or(&real))
}
