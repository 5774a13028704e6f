use clap::Args;

use super::file_options::Sweep;
use super::options::Common;
use super::{Done, analyse, console};
use crate::{Band, CheckOptions, Length, Result};

pub const EXAMPLES: &str = "Examples:
  spanwise check archive/ -o health/
  spanwise check archive/ --window 10min --band 0:30 -o health/ --overwrite

The faults are: missing, dead, stuck, spikes, clipped, noisy and drift.";

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_name("DIR").help("The folder for report.html and faults.parquet")))]
pub struct Arguments {
    /// The length of a window: a duration (60s, 10min), a count of samples, or `all`; a shorter recording is taken whole
    #[arg(long, default_value = "60s", value_name = "LENGTH")]
    window: Length,
    /// The frequencies in Hz that the spectra show; a narrower band gives a finer resolution [default: all]
    #[arg(long, value_name = "LOW:HIGH")]
    band: Option<Band>,
    #[command(flatten)]
    sweep: Sweep,
}

pub fn run(Arguments { window, band, sweep }: Arguments, common: &Common) -> Result<Done> {
    let (job, options) = (sweep.job(window), CheckOptions { band, ..CheckOptions::default() });
    let bar = console::progress_bar(common, "Checking", "{decimal_bytes} of {decimal_total_bytes}");
    let outcome = crate::check(&job, &options, &common.run(), |progress| {
        bar.set_length(progress.total_bytes);
        bar.set_position(progress.bytes);
    })?;
    bar.finish_and_clear();
    outcome.save(&job.output, job.overwrite)?;
    console::summary(common, &outcome.summary, || analyse::describe(&outcome, &job.output));
    Ok(console::skipped(&outcome.summary.skipped))
}
