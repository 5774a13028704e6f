use clap::Args;
use indicatif::HumanCount;

use super::Done;
use super::console::{self, count};
use super::file_options::Sweep;
use super::options::Common;
use crate::prose::listed;
use crate::{Band, Extractor, FeatureSet, Job, Length, Report, Result, Selection, Settings, sweep};

pub const EXAMPLES: &str = "Examples:
  spanwise extract bridge.csv --window 60s -o features.parquet
  spanwise extract signal.npy --rate 500 --window 30000 --set tsfel -o features.parquet
  spanwise extract archive/ --window 10min --band 0.5:30 --label-from folder -o features/";

#[derive(Args)]
pub struct Arguments {
    /// The features: `shm` is made for structures, `tsfel` gives the columns of the Python library TSFEL, `coupling`
    /// describes pairs of channels
    #[arg(long, default_value = "shm", value_name = "shm|tsfel|coupling")]
    set: FeatureSet,
    /// Only these features or columns, of any set; @FILE reads one name a line
    #[arg(long, value_name = "A,B|@FILE", value_delimiter = ',')]
    features: Vec<String>,
    /// The frequencies in Hz that the sets shm and coupling look at [default: up to half the rate]
    #[arg(long, value_name = "LOW:HIGH")]
    band: Option<Band>,
    /// For coupling: the reference channels that every channel is paired with [default: all pairs; beyond 16 channels,
    /// each with its next 4]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    reference: Vec<String>,
    /// The length of a window: a duration (60s, 10min), a count of samples, or `all` for each whole recording
    #[arg(long, default_value = "60s", value_name = "LENGTH")]
    window: Length,
    /// One row per window, with the columns CHANNEL__FEATURE
    #[arg(long)]
    wide: bool,
    #[command(flatten)]
    sweep: Sweep,
}

pub fn run(
    Arguments { set, features, band, reference, window, wide, sweep }: Arguments,
    common: &Common,
) -> Result<Done> {
    let job = Job { wide, ..sweep.job(window) };
    let features = Selection::choose(set, &features, band)?.with_references(reference);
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

fn causes_of_flags(report: &Report) -> impl Iterator<Item = String> {
    const MOST_NAMED: usize = 8;
    let named = report.flags.iter().take(MOST_NAMED).map(|own| {
        let place = if report.files > 1 { format!(", first in {}", own.first_source) } else { String::new() };
        format!("{}: {} in {}{place}", own.channel, own.flag, count(own.windows, "window"))
    });
    let others = report.flags.len().saturating_sub(MOST_NAMED);
    let others = (others > 0).then(|| format!("{}, which --json lists", count(others, "more fault")));
    let mixed = report.mixed_label_rows;
    named.chain(others).chain((mixed > 0).then(|| format!("the label changes within {}", count(mixed, "row"))))
}

pub fn describe(report: &Report) -> String {
    let others = [
        (report.unchanged_files, "unchanged"),
        (report.duplicate_files, "counted once as copies"),
        (report.skipped.len(), "skipped"),
        (report.stray_files, "ignored as not being recordings"),
    ];
    let others: String =
        others.iter().filter(|other| other.0 > 0).map(|(number, what)| format!(", {number} {what}")).collect();
    let shapes = report.shapes.iter().map(|shape| match shape.window.zip(shape.hop) {
        Some((window, hop)) if report.takes_short_stretches => {
            format!("{window} samples every {hop}, or the whole of a shorter recording, at {} Hz", shape.rate as f32)
        }
        Some((window, hop)) => format!("{window} samples every {hop}, at {} Hz", shape.rate as f32),
        None => format!("whole recordings, at {} Hz", shape.rate as f32),
    });
    let mut lines = vec![("Files", format!("{} read{others}", report.files))];
    lines.extend(report.stations.iter().take(5).map(|station| {
        ("Station", format!("{}, joined from {}", listed(&station.channels), count(station.files, "file")))
    }));
    lines.push(("Windows", HumanCount(report.windows).to_string()));
    lines.extend(shapes.take(5).map(|shape| ("", shape)));
    lines.push(("Flagged", count(report.flagged_windows, "row")));
    lines.extend(causes_of_flags(report).map(|cause| ("", cause)));
    lines.extend([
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
                "{}{} to {}",
                count(report.rows, "row"),
                if report.columns > 0 { format!(" of {}", count(report.columns, "feature")) } else { String::new() },
                report.output.display()
            ),
        ),
    ]);
    let earlier = [
        ("Replaced", report.replaced_rows, "of files that have changed or moved"),
        ("Kept", report.kept_rows, "of files that were skipped this time"),
        ("Dropped", report.dropped_rows, "of recordings that are not among the inputs"),
    ];
    let earlier = earlier.into_iter().filter(|(_, rows, _)| *rows > 0);
    lines.extend(earlier.map(|(name, rows, whose)| (name, format!("{} {whose}", count(rows, "earlier row")))));
    lines.extend(report.skipped_list.as_ref().map(|path| ("Skipped", format!("listed in {}", path.display()))));
    console::table(lines.into_iter().map(|(name, value)| [name.into(), value]))
}
