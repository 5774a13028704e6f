use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::analysis::Analysis;
use crate::io::read::{Channel, Conventions, LeftOut, Reading, channel_matcher, fault};
use crate::io::rows::Rows;
use crate::io::table::{TableSettings, has_extension};
use crate::signal::{Filters, Labels, Length, Lengths, Passband};
use crate::{Error, Result, Spelling};

/// The least memory that the buffers can be sized for.
const LEAST_MEMORY: usize = 32 << 20;

/// Which files to read, how to cut them, and where the table goes.
// The command line and Python both fill this type. What serde writes of it is stored with the table and compared
// by later runs, so a setting that affects no value has to say so.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default = "Job::without_files")]
#[non_exhaustive]
pub struct Job {
    /// The recordings: files, folders (searched recursively) or patterns such as '*.csv'.
    #[serde(skip)]
    pub inputs: Vec<PathBuf>,
    /// A .parquet or .csv file; any other name is a folder of Parquet parts, which a later run extends.
    #[serde(skip)]
    pub output: PathBuf,
    /// The length of a window: a duration (60s, 10min), a count of samples, or `all` for each whole recording.
    pub window: Length,
    /// The step from the start of one window to the next; by default one window, so that none overlap.
    pub hop: Option<Length>,
    /// The sampling rate. Needed where a file has none, and an error where it differs from a file's by over 1%.
    pub rate: Option<f64>,
    /// The channels to read, as names or patterns such as 'acc*'; by default every numeric channel.
    pub channels: Vec<String>,
    /// Bridge gaps and missing samples up to this long with a straight line, and flag their windows.
    pub fill_gaps: Option<Length>,
    /// Keep only these frequencies, with a Butterworth filter of order 4 that runs forwards and backwards.
    pub filter: Option<Passband>,
    /// Lower the rate to this. A window's or a hop's count of samples is then at this rate.
    pub resample: Option<f64>,
    /// Remove the linear trend from each window.
    pub detrend: bool,
    /// Where labels come from.
    #[serde(flatten)]
    pub labels: Labels,
    /// One row per window, with the columns CHANNEL__FEATURE.
    pub wide: bool,
    /// Process only part I of N of the files, counting from 0; several machines may then fill one folder at the same time.
    #[serde(skip_serializing)]
    pub shard: Option<Shard>,
    /// The memory to stay under, such as 500MB; buffers are sized to it.
    #[serde(skip_serializing)]
    pub memory: usize,
    /// Replace an existing result, once the new one is complete.
    #[serde(skip_serializing)]
    pub overwrite: bool,
    /// Answers for what the files leave ambiguous.
    #[serde(flatten)]
    pub conventions: Conventions,
    /// How the report names options.
    #[serde(skip)]
    pub spelling: Spelling,
}

impl Job {
    /// With everything else at its default.
    pub fn new<P: Into<PathBuf>>(
        inputs: impl IntoIterator<Item = P>,
        window: Length,
        output: impl Into<PathBuf>,
    ) -> Self {
        Self {
            inputs: inputs.into_iter().map(Into::into).collect(),
            output: output.into(),
            window,
            hop: None,
            rate: None,
            channels: Vec::new(),
            conventions: Conventions::default(),
            fill_gaps: None,
            filter: None,
            resample: None,
            detrend: false,
            labels: Labels::None,
            wide: false,
            shard: None,
            memory: 1_000_000_000,
            overwrite: false,
            spelling: Spelling::default(),
        }
    }

    fn without_files() -> Self {
        Self::new([""; 0], Length::All, "")
    }

    pub(super) fn label_file(&self) -> Option<&Path> {
        if let Labels::Table(path) = &self.labels { Some(path) } else { None }
    }

    pub(super) fn writes_folder(&self) -> bool {
        !has_extension(&self.output, "parquet") && !has_extension(&self.output, "csv")
    }

    fn filters(&self) -> Filters {
        Filters { passband: self.filter, resample: self.resample, detrend: self.detrend }
    }

    /// Those that a window spans in a file at `rate`.
    pub(super) fn file_samples(&self, rate: f64) -> Option<usize> {
        let window = self.window.samples(self.resample.unwrap_or(rate))?;
        Some((window as f64 * self.filters().ratio(rate)).round() as usize)
    }

    /// Refuses what no file could make work.
    pub(super) fn check(&self, analysis: &dyn Analysis) -> Result<()> {
        let refuse = |message: &str| Err(Error::Settings(message.into()));
        match (self.window, self.hop) {
            (Length::All, Some(Length::Samples(_) | Length::Seconds(_))) => {
                return refuse("‹hop› has no meaning with ‹window› all");
            }
            (Length::Samples(_) | Length::Seconds(_), Some(Length::All)) => {
                return refuse("‹hop› all needs ‹window› all");
            }
            _ if self.fill_gaps == Some(Length::All) => {
                return refuse("‹fill_gaps› needs a duration or a count of samples");
            }
            _ if self.memory < LEAST_MEMORY => return refuse("‹memory› must be at least 34MB"),
            _ if self.shard.is_some() && !self.writes_folder() => {
                return refuse("‹shard› needs a folder as the output");
            }
            _ if self.shard.is_some() && self.overwrite => {
                return refuse("shards cannot ‹overwrite› a folder together; use a new one");
            }
            _ if self.wide && (analysis.rows() != Rows::OfChannels || analysis.has_large_rows()) => {
                return refuse("‹wide› needs features of single channels");
            }
            _ => {}
        }
        self.filters().check(None)?;
        match (self.rate.or(self.resample), self.window) {
            (Some(rate), _) => self.shape(analysis, rate).map(drop),
            (None, Length::Samples(samples)) => analysis.check(samples, None),
            (None, _) => Ok(()),
        }
    }

    pub(super) fn shape(&self, analysis: &dyn Analysis, file_rate: f64) -> Result<Lengths> {
        let (filters, rate) = (self.filters(), self.resample.unwrap_or(file_rate));
        let window = self.window.samples(rate);
        analysis.check(window.unwrap_or(crate::LONGEST_WINDOW), Some(rate))?;
        if !(file_rate.is_finite() && file_rate > 0.0) {
            return Err(Error::Settings(format!("‹rate› must be positive, not {file_rate}")));
        }
        filters.check(Some(file_rate))?;
        if window.is_some_and(|window| window as f64 * filters.ratio(file_rate) > crate::LONGEST_WINDOW as f64) {
            let limit = crate::LONGEST_WINDOW;
            return Err(Error::Settings(format!("‹window› is over the limit of {limit} samples before resampling")));
        }
        let hop = self.hop.unwrap_or(self.window).samples(rate);
        if hop == Some(0) {
            return Err(Error::Settings(format!("‹hop› is less than one sample at {rate} Hz")));
        }
        let fill = self.fill_gaps.and_then(|longest| longest.samples(file_rate)).unwrap_or(0);
        if fill > crate::LONGEST_WINDOW / 16 {
            return Err(Error::Settings(format!(
                "‹fill_gaps› is over the limit of {} samples",
                crate::LONGEST_WINDOW / 16
            )));
        }
        let shortest_whole =
            (window.is_none() || analysis.takes_short_stretches()).then(|| analysis.shortest_window(rate));
        Ok(Lengths { rate, file_rate, filters, sliding: window.zip(hop), fill, shortest_whole })
    }

    /// For each list of channels, the indices of the wanted ones. Of those `left_out`, only the wanted ones stay.
    pub(super) fn choose(&self, lists: &[&[Channel]], left_out: &mut Vec<LeftOut>) -> Reading<Vec<Vec<usize>>> {
        let all = || lists.iter().copied().flatten();
        let names = || all().map(|channel| channel.name.as_str());
        let matchers = Vec::from_iter(self.channels.iter().map(|wanted| channel_matcher(wanted, names())));
        let matches = |index: usize, channel: &Channel| matchers[index](&channel.name);
        let is_meant = |index: usize, other: &LeftOut| {
            let is_column = self.channels[index].strip_prefix(&other.name).is_some_and(|rest| rest.starts_with('.'));
            channel_matcher(&self.channels[index], [&*other.name].into_iter())(&other.name) || is_column
        };
        left_out
            .retain(|other| self.channels.is_empty() || (0..self.channels.len()).any(|index| is_meant(index, other)));
        if let Some(absent) = (0..self.channels.len()).find(|&index| !all().any(|channel| matches(index, channel))) {
            if let Some(meant) = left_out.iter().find(|other| is_meant(absent, other)) {
                fault!("{meant}");
            }
            let names: Vec<_> = all().take(20).map(|channel| channel.name.as_str()).collect();
            fault!("it has no channel `{}`; it has {}", self.channels[absent], names.join(", "));
        }
        let wanted =
            |channel| self.channels.is_empty() || (0..self.channels.len()).any(|index| matches(index, channel));
        Ok(lists.iter().map(|list| (0..list.len()).filter(|&index| wanted(&list[index])).collect()).collect())
    }

    /// With no channels yet in `wide`.
    pub(super) fn table_settings(&self, analysis: &dyn Analysis) -> TableSettings {
        let mut settings = TableSettings { wide: self.wide.then(Vec::new), ..analysis.settings() };
        settings.others.extend(serde_json::from_value::<serde_json::Map<_, _>>(json!(self)).expect("a job is a map"));
        settings.others.insert("hop".into(), json!(self.hop.unwrap_or(self.window)));
        settings.others.remove("wide");
        settings
    }
}

/// One of several equal shares of the files. A file's share follows from its `source` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub(super) index: u32,
    pub(super) count: u32,
}

impl Shard {
    pub(super) const WHOLE: Self = Self { index: 0, count: 1 };

    /// `index` counts from 0.
    pub fn new(index: u32, count: u32) -> Result<Self> {
        if index < count {
            Ok(Self { index, count })
        } else {
            Err(Error::Settings(format!("shard {index}/{count} does not exist: I runs from 0 to N - 1")))
        }
    }

    pub(super) fn holds(self, source: &str) -> bool {
        Self::index_of(source, self.count) == self.index
    }

    pub(super) fn index_of(source: &str, count: u32) -> u32 {
        // The product spreads a checksum's bits, whose low ones follow patterns in the names.
        let mixed = u64::from(crc32fast::hash(source.as_bytes())).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        ((mixed * u64::from(count)) >> 32) as u32
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) => Self::new(index, count),
            _ => Err(Error::Settings(format!("`{text}` is not a shard: write I/N, as in 0/8"))),
        }
    }
}

crate::options::serde_as_text!(Shard);

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-of-{}", self.index, self.count)
    }
}
