use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;

use super::Done;
use super::console::{self, count};
use super::options::{Common, ConventionArguments, amount};
use crate::{Band, Extractor, FeatureSet, Job, Labels, Length, Report, Result, Selection, Settings, Shard, sweep};

pub const EXAMPLES: &str = "Examples:
  spanwise extract bridge.csv --window 60s -o features.parquet
  spanwise extract signal.npy --rate 500 --window 30000 --set tsfel -o features.parquet
  spanwise extract archive/ --window 10min --band 0.5:30 --label-from folder -o features/";

#[derive(Args)]
pub struct Arguments {
    /// Files, folders (searched recursively) or globs
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A .parquet or .csv file; any other name is a folder of Parquet parts, which a later run extends
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// A duration (60s, 10min), a count of samples, or `all` for each whole recording
    #[arg(long, default_value = "60s", value_name = "LENGTH")]
    window: Length,
    /// From the start of one window to that of the next [default: the window]
    #[arg(long, value_name = "LENGTH")]
    hop: Option<Length>,
    /// The sampling rate. Needed where a file has none, and an error where it differs from a file's by over 1%
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// Names or globs [default: every numeric channel]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    channels: Vec<String>,
    /// The features: `shm` is made for structures, `tsfel` gives TSFEL's columns
    #[arg(long, default_value = "shm", value_name = "shm|tsfel")]
    set: FeatureSet,
    /// Only these features or columns, of either set; @FILE reads one name a line
    #[arg(long, value_name = "A,B|@FILE", value_delimiter = ',')]
    features: Vec<String>,
    /// The frequencies in Hz that the shm set looks at [default: up to half the rate]
    #[arg(long, value_name = "LOW:HIGH")]
    band: Option<Band>,
    /// Bridge gaps and missing samples up to this long with a straight line, and flag their windows
    #[arg(long, value_name = "LENGTH")]
    fill_gaps: Option<Length>,
    /// A table of start, end and label, or of source and label
    #[arg(long, value_name = "FILE", conflicts_with = "label_from")]
    labels: Option<PathBuf>,
    /// The label from the path: the first folder below the input, the file's name, or a pattern's first group
    #[arg(long, value_name = "folder|file|REGEX")]
    label_from: Option<String>,
    /// One row per window, with the columns CHANNEL__FEATURE
    #[arg(long)]
    wide: bool,
    /// Only this share of the files, with I from 0; the shares may fill one folder at the same time
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The memory that buffers are sized to stay under
    #[arg(long, default_value = "1GB", value_name = "BYTES", value_parser = amount)]
    memory: usize,
    /// Replace an existing result, once the new one is complete
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    conventions: ConventionArguments,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let Arguments {
        inputs, output, window, hop, rate, channels, band, fill_gaps, wide, shard, memory, overwrite, ..
    } = arguments;
    let features = Selection::choose(arguments.set, &arguments.features, band)?;
    let labels = Labels::choose(arguments.labels, arguments.label_from.as_deref());
    let conventions = arguments.conventions.into();
    let job = Job {
        inputs,
        output,
        window,
        hop,
        rate,
        channels,
        conventions,
        fill_gaps,
        labels,
        wide,
        shard,
        memory,
        overwrite,
    };
    let report = with_progress(Settings { band, ..common.settings(features) }, &job, common)?;
    console::summary(common, &report, || describe(&report));
    Ok(console::skipped(&report.skipped))
}

pub fn with_progress(settings: Settings, job: &Job, common: &Common) -> Result<Report> {
    let bar = console::progress_bar(
        common,
        "Extracting",
        "{decimal_bytes} of {decimal_total_bytes} at {decimal_bytes_per_sec}",
    );
    let report = sweep(&mut Extractor::new(settings)?, job, |progress| {
        bar.set_length(progress.total_bytes);
        bar.set_position(progress.bytes);
    })?;
    bar.finish_and_clear();
    report.notices.iter().for_each(|notice| console::warn(format_args!("note: {notice}")));
    Ok(report)
}

pub fn describe(report: &Report) -> String {
    let others = [
        (report.unchanged_files, "unchanged"),
        (report.skipped.len(), "skipped"),
        (report.stray_files, "passed over as no recordings"),
    ];
    let others: String =
        others.iter().filter(|other| other.0 > 0).map(|(number, what)| format!(", {number} {what}")).collect();
    let shapes = report.shapes.iter().map(|shape| match shape.window.zip(shape.hop) {
        Some((window, hop)) => format!("{window} samples every {hop}, at {} Hz", shape.rate as f32),
        None => format!("whole recordings, at {} Hz", shape.rate as f32),
    });
    let mut lines =
        vec![("Files", format!("{} read{others}", report.files)), ("Windows", HumanCount(report.windows).to_string())];
    lines.extend(shapes.take(5).map(|shape| ("", shape)));
    lines.extend([
        ("Flagged", count(report.flagged_windows, "row")),
        (
            "Left out",
            format!(
                "{} in no window, {} in time",
                count(report.dropped_samples, "sample"),
                count(report.breaks, "break")
            ),
        ),
        (
            "Device",
            report.adapter.as_ref().map_or(report.device.clone(), |adapter| format!("{} ({adapter})", report.device)),
        ),
        (
            "Speed",
            format!(
                "{} in {:.2} s, {}",
                count(report.samples, "sample"),
                report.seconds,
                console::speed(report.samples_per_second)
            ),
        ),
        (
            "Wrote",
            format!(
                "{} of {} to {}",
                count(report.rows, "row"),
                count(report.columns, "feature"),
                report.output.display()
            ),
        ),
    ]);
    lines.extend(report.skipped_list.as_ref().map(|path| ("Skipped", format!("listed in {}", path.display()))));
    console::table(lines.into_iter().map(|(name, value)| [name.into(), value]))
}
