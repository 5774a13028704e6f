//! Files to recordings: channels that share a clock, read as a stream of blocks.

mod arrays;
mod arrow;
mod block;
mod bytes;
pub mod calendar;
mod categories;
mod columns;
mod conventions;
pub mod frame;
mod grid;
mod hdf5;
mod mat;
pub mod memory;
mod mseed;
mod npy;
mod number;
mod parquet;
mod store;
mod stored;
mod tdms;
pub mod text;
pub mod units;
mod wav;
mod xlsx;
mod zone;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub use block::{Block, Samples, Times};
pub use calendar::DateOrder;
pub use columns::{TimeScale, name_and_unit, natural_key};
pub use conventions::Conventions;
pub use grid::Grid;
pub use text::DecimalMark;
pub use zone::TimeZone;

/// Why a file cannot be read: the place in it and the cause. The caller adds the file's name.
#[derive(Debug)]
pub struct Fault(pub String);

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub type Reading<T> = Result<T, Fault>;

/// Returns a [`Fault`] with a formatted message.
macro_rules! fault {
    ($($message:tt)+) => {
        return Err($crate::read::Fault(format!($($message)+)))
    };
}
pub(crate) use fault;

/// One signal of a file.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Channel {
    /// Unique within its file.
    pub name: String,
    /// As the file gives it.
    pub unit: Option<String>,
}

impl Channel {
    pub(crate) fn new(name: impl Into<String>, unit: Option<&str>) -> Self {
        Self { name: name.into(), unit: unit.map(str::trim).filter(|unit| !unit.is_empty()).map(Into::into) }
    }
}

pub struct Recording {
    pub channels: Vec<Channel>,
    /// In Hz, if the file states it.
    pub rate: Option<f64>,
    /// Each row has a time.
    pub stamped: bool,
    /// The date at which the blocks' times are zero, in nanoseconds since 1970. `None` if they are only elapsed times.
    pub epoch: Option<i64>,
    /// The dates are in UTC, as opposed to some local time.
    pub utc: bool,
    /// Samples in each channel: exact for binary formats, a guess for text.
    pub length: u64,
    /// Something odd about the file that the user should know.
    pub note: Option<String>,
    pub blocks: Box<dyn Blocks>,
}

pub trait Blocks: Send {
    /// The next rows of the channels with the rising indices `wanted`, in about `bytes` of memory.
    /// A block has at least one row.
    fn next(&mut self, wanted: &[usize], bytes: usize) -> Reading<Option<Block>>;

    /// What the user should know of the rows read so far.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// The memory that it needs beside the blocks, however small those are.
    fn working_bytes(&self, _wanted: &[usize]) -> u64 {
        0
    }
}

/// What a file holds.
#[derive(Default)]
pub struct Opened {
    pub recordings: Vec<Recording>,
    pub left_out: Vec<LeftOut>,
}

/// A column or an array that could be meant as a channel, and is not read as one.
pub struct LeftOut {
    pub name: String,
    pub cause: String,
}

impl LeftOut {
    pub fn new(name: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { name: name.into(), cause: cause.into() }
    }
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` is not read as a channel, because {}", self.name, self.cause)
    }
}

impl Opened {
    fn append(&mut self, mut other: Self) {
        self.recordings.append(&mut other.recordings);
        self.left_out.append(&mut other.left_out);
    }

    /// Gives the channels names of their own, and turns local times into UTC if their zone is known.
    fn new(
        open: impl Fn(&Conventions) -> Reading<Self> + Send + Sync + 'static,
        conventions: &Conventions,
    ) -> Reading<Self> {
        let Self { mut recordings, left_out } = open(conventions)?;
        if let Some(zone) = &conventions.time_zone {
            let conventions = conventions.clone();
            let reopen: zone::Reopen = std::sync::Arc::new(move || Ok(open(&conventions)?.recordings));
            let convert = |(index, recording)| zone::convert(recording, index, zone, &reopen);
            recordings = recordings.into_iter().enumerate().map(convert).collect::<Reading<_>>()?;
        }
        recordings.retain(|recording| !recording.channels.is_empty());
        if recordings.is_empty() {
            fault!(
                "it holds no numeric channel{}",
                String::from_iter(left_out.first().map(|first| format!("; {first}")))
            );
        }
        columns::make_unique(
            recordings.iter_mut().flat_map(|recording| &mut recording.channels).map(|channel| &mut channel.name),
        );
        Ok(Self { recordings, left_out })
    }
}

type Open = fn(&Path, &Conventions, u64) -> Reading<Opened>;

/// A kind of file, known by its extensions.
pub struct Format {
    pub name: &'static str,
    extensions: &'static [&'static str],
    open: Open,
}

const FORMATS: &[Format] = &[
    Format {
        name: "text",
        extensions: &["csv", "tsv", "lvm", "txt", "dat", "asc"],
        open: |path, conventions, _| text::open(path, conventions),
    },
    Format {
        name: "Parquet",
        extensions: &["parquet", "pq"],
        open: |path, conventions, _| parquet::open(path, conventions),
    },
    Format { name: "NPY", extensions: &["npy"], open: |path, conventions, _| npy::open(path, conventions) },
    Format { name: "MAT", extensions: &["mat"], open: mat::open },
    Format { name: "HDF5", extensions: &["h5", "hdf5", "hdf", "he5"], open: hdf5::open },
    Format { name: "TDMS", extensions: &["tdms"], open: |path, conventions, _| tdms::open(path, conventions) },
    Format {
        name: "miniSEED",
        extensions: &["mseed", "mseed2", "mseed3", "miniseed", "msd", "ms"],
        open: |path, conventions, _| mseed::open(path, conventions),
    },
    Format { name: "WAV", extensions: &["wav", "wave"], open: |path, conventions, _| wav::open(path, conventions) },
    Format { name: "XLSX", extensions: &["xlsx", "xlsm"], open: |path, conventions, _| xlsx::open(path, conventions) },
];

impl Format {
    pub fn of(path: &Path) -> Option<&'static Self> {
        // Seismic archives end each name with the day of the year.
        let extension = Some(extension(path)).filter(|_| !is_seismic_day(path)).unwrap_or("mseed".into());
        let known = |format: &&Self| format.extensions.contains(&extension.as_str());
        FORMATS.iter().find(known).filter(|format| format.name == "text" || !is_gzip(path))
    }

    /// For a file that the user has named, whatever its extension.
    pub fn of_named(path: &Path) -> &'static Self {
        Self::of(path).unwrap_or(&FORMATS[0])
    }

    /// Whether a file with a recording's extension is meant as one, as opposed to a note or a result.
    pub fn is_recording(path: &Path) -> bool {
        match extension(path).as_str() {
            "txt" | "dat" | "asc" => !text::Source::open(path).is_ok_and(|mut source| source.is_prose()),
            "parquet" | "csv" => !crate::destination::is_table_of_results(path),
            _ => true,
        }
    }

    /// What cannot be unpacked within `memory` bytes is refused.
    pub fn open(&self, path: &Path, conventions: &Conventions, memory: u64) -> Reading<Opened> {
        let (open, path) = (self.open, path.to_owned());
        Opened::new(move |conventions| open(&path, conventions, memory), conventions)
    }
}

/// `NET.STA.LOC.CHA.D.2024.123`
fn is_seismic_day(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_number = |part: &str, digits| part.len() == digits && part.bytes().all(|byte| byte.is_ascii_digit());
    matches!(name.split('.').collect::<Vec<_>>()[..], [_, _, _, _, "D", year, day] if is_number(year, 4) && is_number(day, 3))
}

fn is_gzip(path: &Path) -> bool {
    crate::table::has_extension(path, "gz")
}

/// In lower case, and from before any `.gz`.
fn extension(path: &Path) -> String {
    let inner = if is_gzip(path) { Path::new(path.file_stem().unwrap_or_default()) } else { path };
    inner.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The file and its size, which is not zero.
fn open_file(path: &Path) -> Reading<(File, u64)> {
    let file = File::open(path)?;
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Sequential);
    match file.metadata()?.len() {
        0 => fault!("the file is empty"),
        size => Ok((file, size)),
    }
}

/// The libraries that decode some formats panic on some damage. That must cost one file and no more.
pub fn contain_panics<T>(read: impl FnOnce() -> Reading<T>) -> Reading<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        fault!("it is damaged in a way that its decoder does not expect ({})", message.unwrap_or("no detail"))
    })
}
