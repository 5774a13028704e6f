//! Files to recordings: channels that share a clock, read as a stream of blocks.

mod arrays;
mod arrow;
mod axes;
mod block;
mod bytes;
pub mod calendar;
mod categories;
mod columns;
mod conventions;
mod format;
pub mod frame;
mod grid;
mod hdf5;
mod input;
mod mat;
pub mod memory;
mod mseed;
mod npy;
mod number;
mod parquet;
mod rate;
mod sac;
mod stated_rate;
mod store;
mod stored;
mod tables;
mod tdms;
pub mod text;
mod time_column;
mod time_scale;
mod uff;
pub mod units;
mod wav;
mod wrapped;
mod xlsx;
mod zip;
mod zone;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Cause;
pub use block::{Block, Samples, Times};
pub use calendar::DateOrder;
pub use columns::{channel_matcher, name_and_unit, natural_key};
pub use conventions::Conventions;
pub use format::{Format, proprietary};
pub use grid::Grid;
pub use input::Input;
pub use parquet::ParquetFile;
pub use rate::{CLOCK_DRIFT, nominal as nominal_rate};
pub use text::DecimalMark;
pub use time_scale::{TimeScale, TimeUnit};
pub use zip::Archive;
pub use zone::TimeZone;

/// Why a file cannot be read: the place in it and the cause. The caller adds the file's name.
#[derive(Debug)]
pub struct Fault(pub Cause);

impl Fault {
    pub fn new(cause: impl Into<Cause>) -> Self {
        Self(cause.into())
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(Cause::of(error))
    }
}

pub type Reading<T> = Result<T, Fault>;

/// Returns a [`Fault`] with a formatted message.
macro_rules! fault {
    ($($message:tt)+) => {
        return Err($crate::io::read::Fault::new(format!($($message)+)))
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
    /// On the file as a whole.
    pub notes: Vec<String>,
}

impl From<Recording> for Opened {
    fn from(recording: Recording) -> Self {
        Self { recordings: vec![recording], ..Self::default() }
    }
}

/// What a reader needs to know beside the file's bytes.
#[derive(Clone)]
pub struct Request {
    pub conventions: Conventions,
    /// What cannot be unpacked within so many bytes is refused.
    pub memory: u64,
    /// The rows are samples, as opposed to those of a table to analyse.
    pub series: bool,
}

impl Request {
    pub fn of_samples(conventions: &Conventions, memory: u64) -> Self {
        Self { conventions: conventions.clone(), memory, series: true }
    }
}

/// A column or an array that could be meant as a channel, and is not read as one.
pub struct LeftOut {
    pub name: String,
    pub cause: String,
    /// It is meant as a channel, so the file cannot be used if it is wanted.
    pub is_damaged: bool,
}

impl LeftOut {
    pub fn new(name: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { name: name.into(), cause: cause.into(), is_damaged: false }
    }

    pub fn damaged(name: impl Into<String>, fault: Fault) -> Self {
        Self { is_damaged: true, ..Self::new(name, &*fault.0) }
    }

    /// Fails with the first that is damaged.
    pub fn check(all: &[Self]) -> Reading<()> {
        all.iter().find(|one| one.is_damaged).map_or(Ok(()), |one| fault!("{one}"))
    }
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verb = if self.is_damaged { "cannot be read:" } else { "is not read as a channel, because" };
        write!(f, "`{}` {verb} {}", self.name, self.cause)
    }
}

impl Opened {
    fn append(&mut self, mut other: Self) {
        self.recordings.append(&mut other.recordings);
        self.left_out.append(&mut other.left_out);
        self.notes.append(&mut other.notes);
    }

    /// Gives the channels names of their own, and turns local times into UTC if their zone is known.
    fn new(open: impl Fn(&Request) -> Reading<Self> + Send + Sync + 'static, request: &Request) -> Reading<Self> {
        let Self { mut recordings, left_out, mut notes } = open(request)?;
        notes.dedup();
        if let Some(zone) = &request.conventions.time_zone {
            let request = request.clone();
            let reopen: zone::Reopen = std::sync::Arc::new(move || Ok(open(&request)?.recordings));
            let convert = |(index, recording)| zone::convert(recording, index, zone, &reopen);
            recordings = recordings.into_iter().enumerate().map(convert).collect::<Reading<_>>()?;
        }
        recordings.retain(|recording| !recording.channels.is_empty());
        if recordings.is_empty() {
            LeftOut::check(&left_out)?;
            return Err(Fault::new(left_out.first().map_or("it holds no numeric channel".into(), ToString::to_string)));
        }
        columns::make_unique(
            recordings.iter_mut().flat_map(|recording| &mut recording.channels).map(|channel| &mut channel.name),
        );
        Ok(Self { recordings, left_out, notes })
    }
}

/// The libraries that decode some formats panic on some damage. That must cost one file and no more.
pub fn contain_panics<T>(read: impl FnOnce() -> Reading<T>) -> Reading<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        fault!("it is damaged in a way that its decoder does not expect ({})", message.unwrap_or("no detail"))
    })
}
