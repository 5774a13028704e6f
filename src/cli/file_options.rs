//! The flags that say how files are read and cut.

use std::path::PathBuf;

use clap::Args;

use super::options::{FLAGS, amount};
use crate::signal::Passband;
use crate::{Conventions, DateOrder, DecimalMark, Format, Job, Labels, Length, Shard, TimeUnit, TimeZone};

/// Each command that takes these adds a `--window` with a default of its own.
#[derive(Args)]
pub struct Sweep {
    /// The recordings: files, folders (searched recursively) or patterns such as '*.csv'
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A .parquet or .csv file; any other name is a folder of Parquet parts, which a later run extends
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The step from the start of one window to the next; by default one window, so that none overlap
    #[arg(long, value_name = "LENGTH")]
    hop: Option<Length>,
    /// The sampling rate. Needed where a file has none, and an error where it differs from a file's by over 1%
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// The channels to read, as names or patterns such as 'acc*'; by default every numeric channel
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    channels: Vec<String>,
    /// Bridge gaps and missing samples up to this long with a straight line, and flag their windows
    #[arg(long, value_name = "LENGTH")]
    fill_gaps: Option<Length>,
    /// A zero-phase band-pass filter, in Hz; leave one side empty for a high-pass or a low-pass
    #[arg(long, value_name = "LOW:HIGH")]
    filter: Option<Passband>,
    /// Downsample to this rate, with no phase shift; frequencies up to 0.4 of it stay as they are
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    resample: Option<f64>,
    /// Remove the linear trend from each window
    #[arg(long)]
    detrend: bool,
    /// The state of the structure in each window: a table of start, end and label, or of source and label
    #[arg(long, value_name = "FILE", conflicts_with = "label_from")]
    labels: Option<PathBuf>,
    /// Take the label from the path: the first folder below the input, the file's name, or the first group of a regular
    /// expression
    #[arg(long, value_name = "folder|file|REGEX")]
    label_from: Option<String>,
    /// Process only part I of N of the files, counting from 0; several machines may then fill one folder at the same time
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The memory to stay under, such as 500MB; buffers are sized to it
    #[arg(long, default_value = "1GB", value_name = "BYTES", value_parser = amount)]
    memory: usize,
    /// Replace an existing result, once the new one is complete
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    conventions: Ambiguities,
}

impl Sweep {
    pub fn job(self, window: Length) -> Job {
        let Self {
            inputs,
            output,
            hop,
            rate,
            channels,
            fill_gaps,
            filter,
            resample,
            detrend,
            labels,
            label_from,
            shard,
            memory,
            overwrite,
            conventions,
        } = self;
        let (labels, conventions) = (Labels::choose(labels, label_from.as_deref()), conventions.into());
        let job = Job { filter, resample, detrend, ..Job::new(inputs, window, output) };
        Job { hop, rate, channels, fill_gaps, labels, shard, memory, overwrite, conventions, spelling: FLAGS, ..job }
    }
}

#[derive(Args)]
#[command(next_help_heading = "For files that are ambiguous")]
pub struct Ambiguities {
    /// The format of files whose extension does not tell it, such as text, tdms, miniseed, sac or uff
    #[arg(long, value_name = "NAME")]
    format: Option<Format>,
    /// The column that holds the time, or `none`; by default it is found by its name or content
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The unit of the numbers in the time column: s, ms, us, ns, min, h, d, 's since DATE', or the dates of excel,
    /// matlab or labview
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<TimeUnit>,
    /// The time zone of timestamps that have no offset, such as Europe/Berlin, UTC or +01:00; they become UTC
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<TimeZone>,
    /// How to read dates such as 01/02/2024
    #[arg(long, value_name = "dmy|mdy|ymd")]
    date_order: Option<DateOrder>,
    /// The decimal mark of numbers such as 1,234
    #[arg(long = "decimal", value_name = "point|comma")]
    decimal_mark: Option<DecimalMark>,
}

impl From<Ambiguities> for Conventions {
    fn from(Ambiguities { format, time_column, time_unit, time_zone, date_order, decimal_mark }: Ambiguities) -> Self {
        Self { format, time_column, time_unit, time_zone, date_order, decimal_mark, ..Self::default() }
    }
}
