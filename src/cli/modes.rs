use std::path::PathBuf;

use clap::Args;

use super::file_options::Sweep;
use super::options::Common;
use super::{Done, console, extract};
use crate::{Band, Job, Length, ModesOptions, ModesSummary, Result};

pub const EXAMPLES: &str = "Examples:
  spanwise modes bridge.csv --report bridge.html -o modes.parquet
  spanwise modes archive/ --window 10min --band 0.5:30 -o modes/

Without --fill-gaps, gaps of up to 1% of the window and 5 s are bridged.";

#[derive(Args)]
pub struct Arguments {
    /// The length of a window: a duration (10min, 1h), a count of samples, or `all` [default: 10min, or the whole of a
    /// shorter recording]
    #[arg(long, value_name = "LENGTH")]
    window: Option<Length>,
    /// Only the modes between these frequencies in Hz [default: up to 45% of the rate]
    #[arg(long, value_name = "LOW:HIGH")]
    band: Option<Band>,
    /// Draw the first window's singular values, stabilisation diagram, mode shapes and modal assurance criterion (MAC),
    /// as a page of HTML
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// For the report: a table of `channel` and `x` in metres, and optionally `y`, `z` and `direction`
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    #[command(flatten)]
    sweep: Sweep,
}

pub fn run(Arguments { window, band, report, sensors, sweep }: Arguments, common: &Common) -> Result<Done> {
    let job = sweep.job(window.unwrap_or(ModesOptions::WINDOW));
    let options =
        ModesOptions { band, full_windows_only: window.is_some(), report, sensors, ..ModesOptions::default() };
    let summary = with_progress(&job, &options, common)?;
    summary.sweep.notices.iter().for_each(|notice| console::warn(format_args!("note: {notice}")));
    console::summary(common, &summary, || describe(&summary, &options));
    Ok(console::skipped(&summary.sweep.skipped))
}

pub fn with_progress(job: &Job, options: &ModesOptions, common: &Common) -> Result<ModesSummary> {
    let bar = console::progress_bar(common, "Identifying", "{decimal_bytes} of {decimal_total_bytes}");
    crate::modes(job, options, &common.run(), |progress| {
        bar.set_length(progress.total_bytes);
        bar.set_position(progress.bytes);
    })
}

fn describe(summary: &ModesSummary, options: &ModesOptions) -> String {
    let mut parts = Vec::new();
    for window in summary.modes.iter().flatten() {
        let modes = if window.modes.is_empty() {
            "No mode stands out from the noise.\n".into()
        } else {
            console::table(window.table())
        };
        parts.push(format!("{}, from sample {}\n{modes}", window.source, window.start_sample));
    }
    parts.push(extract::describe(&summary.sweep));
    parts
        .extend(options.report.iter().filter(|path| path.exists()).map(|path| format!("Report: {}\n", path.display())));
    if summary.modes.as_ref().is_none_or(|windows| windows.len() > 1) {
        parts.push(format!("Next: spanwise track {} -o tracks/", summary.sweep.output.display()));
    }
    parts.join("\n")
}
