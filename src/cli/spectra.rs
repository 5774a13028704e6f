use clap::Args;

use super::file_options::Sweep;
use super::options::{Common, words};
use super::{Done, console, extract};
use crate::prose::{bytes, count, rounded};
use crate::{Axis, Band, Length, Report, Result, SpectraKind, SpectraOptions, spectra};

pub const EXAMPLES: &str = "Examples:
  spanwise spectra archive/ --kind psd --window 10min --segment 4096 -o spectra/
  spanwise spectra bridge.csv --kind stft --segment 256 -o spectrograms.parquet
  spanwise spectra bridge.csv --kind cwt --band 0.5:30 --scales 64 --frames 128 -o scalograms.parquet";

#[derive(Args)]
pub struct Arguments {
    /// Welch's power spectral density, a spectrogram, a Morlet scalogram, or mel-frequency cepstral coefficients
    #[arg(long, default_value = "psd", value_parser = words::<SpectraKind>())]
    kind: SpectraKind,
    /// The length of a window: a duration (60s, 10min), a count of samples, or `all` for each whole recording
    #[arg(long, default_value = "60s", value_name = "LENGTH")]
    window: Length,
    /// The samples in a segment; segments overlap by half [default: 1024 for psd, 256 for stft and mfcc]
    #[arg(long, value_name = "N")]
    segment: Option<usize>,
    /// Only these frequencies in Hz [default: all; for cwt, from 0.004 to 0.4 of the rate]
    #[arg(long, value_name = "LOW:HIGH")]
    band: Option<Band>,
    /// For cwt: the number of frequencies, spaced logarithmically [default: 64]
    #[arg(long, value_name = "N")]
    scales: Option<usize>,
    /// For cwt: the number of time steps in each window; the magnitudes are averaged within each step [default: 128]
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
    /// For mfcc: the number of mel filters [default: 40]
    #[arg(long, value_name = "N")]
    mels: Option<usize>,
    /// For mfcc: the number of coefficients [default: 13]
    #[arg(long, value_name = "N")]
    coefficients: Option<usize>,
    #[command(flatten)]
    sweep: Sweep,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let Arguments { kind, window, segment, band, scales, frames, mels, coefficients, sweep } = arguments;
    let options = SpectraOptions { kind, segment, band, scales, frames, mels, coefficients, ..Default::default() };
    let bar = console::progress_bar(common, "Transforming", "{decimal_bytes} of {decimal_total_bytes}");
    let mut is_told = common.quiet;
    let report = spectra(&sweep.job(window), &options, &common.run(), |progress| {
        if let Some(size) = progress.expected_bytes.filter(|&size| !std::mem::replace(&mut is_told, true) && size > 0) {
            bar.suspend(|| console::warn(format_args!("The output will take about {}.", bytes(size))));
        }
        bar.set_length(progress.total_bytes);
        bar.set_position(progress.bytes);
    })?;
    bar.finish_and_clear();
    report.notices.iter().for_each(|notice| console::warn(format_args!("note: {notice}")));
    console::summary(common, &report, || describe(&report, kind));
    Ok(console::skipped(&report.skipped))
}

fn describe(report: &Report, kind: SpectraKind) -> String {
    let rows = report.shapes.iter().take(5).map(|shape| {
        let axes = Vec::from_iter(shape.axes.iter().map(axis)).join(" by ");
        format!("At {} Hz, the {kind} of a row has {axes}.\n", shape.rate as f32)
    });
    extract::describe(report) + &String::from_iter(rows)
}

fn axis(axis: &Axis) -> String {
    let counted = match (&*axis.name, axis.length) {
        (_, None) => return format!("a time every {} s", rounded(axis.step.unwrap_or(f64::NAN))),
        ("frequency", Some(length @ 2..)) => count(length, "frequencie"),
        (name, Some(length)) => count(length, name),
    };
    match axis.points()[..] {
        [first, .., last] if !axis.unit.is_empty() => {
            format!("{counted} ({} to {} {})", rounded(first), rounded(last), axis.unit)
        }
        _ => counted,
    }
}
