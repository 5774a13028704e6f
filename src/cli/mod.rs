//! The `spanwise` command: arguments in, a library call, text out.

mod analyse;
mod bench;
mod check;
mod console;
mod demo;
mod detect;
mod devices;
mod extract;
mod features;
mod file_options;
mod info;
mod modes;
mod options;
mod predict;
mod simulate;
mod spectra;
mod table_options;
mod track;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use crate::{ErrorKind, Result};
use options::{Common, FLAGS};
use table_options::{Classify, Complete, Regress, Select};

#[derive(Parser)]
#[command(name = "spanwise", version, about, after_help = AFTER_HELP, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

const AFTER_HELP: &str = "Start with `spanwise demo`.\n\
    Exit status: 0 done, 1 failed, 2 bad usage, 3 done but some inputs were skipped, 4 an alarm or no data under `detect --fail-on-alarm`.";

#[derive(Subcommand)]
enum Command {
    /// Simulate a bridge, and run the whole chain on it
    Demo(demo::Arguments),
    /// Check the health of each sensor, and draw a whole archive on one page
    #[command(after_help = check::EXAMPLES)]
    Check(Box<check::Arguments>),
    /// Cut recordings into windows and write their features
    #[command(after_help = extract::EXAMPLES)]
    Extract(Box<extract::Arguments>),
    /// Write whole power spectra, spectrograms, scalograms or cepstral frames
    #[command(after_help = spectra::EXAMPLES)]
    Spectra(Box<spectra::Arguments>),
    /// Find the natural frequencies, damping and mode shapes of each window
    #[command(after_help = modes::EXAMPLES)]
    Modes(Box<modes::Arguments>),
    /// Link the modes of many windows over time, and give each a name
    #[command(after_help = track::EXAMPLES)]
    Track(track::Arguments),
    /// Compare classifiers of the structure's states by cross-validation, and save the best
    Classify(analyse::Arguments<Classify>),
    /// Find the smallest set of features that classifies as well as all of them
    Select(analyse::Arguments<Select>),
    /// Apply a saved classifier or regression
    Predict(predict::Arguments),
    /// Learn how the healthy structure behaves, and raise an alarm when that changes
    #[command(after_help = detect::EXAMPLES)]
    Detect(analyse::Arguments<detect::Detect>),
    /// Fill a table's gaps and take out its outliers, by low-rank completion
    Complete(analyse::Arguments<Complete>),
    /// Predict a response from its loads, with a warning band
    Regress(analyse::Arguments<Regress>),
    /// Show the channels, units, rate, span and gaps of each file
    Info(info::Arguments),
    /// List the features that `extract` computes, and what they mean
    Features(features::Arguments),
    /// List the GPU adapters, and which `auto` would take
    Devices,
    /// Write a labelled synthetic archive of any size
    Simulate(simulate::Arguments),
    /// Time the GPU against the CPU on this machine
    Bench(bench::Arguments),
}

/// How a command that did not fail ended.
#[derive(Clone, Copy)]
enum Done {
    Wholly = 0,
    WithSkips = 3,
    /// The structure's status is not `ok`, and the caller has asked to be told.
    NotOk = 4,
}

/// Runs the command line, whose first item is the program's name, and returns the exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    // A decoder or a driver that panics is reported where that is caught, with the file or device at fault.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let (cause, status) = match std::panic::catch_unwind(|| dispatch(arguments)) {
        Ok(Ok(done)) => return done as u8,
        Ok(Err(error)) => (error.message(FLAGS), if error.kind() == ErrorKind::Settings { 2 } else { 1 }),
        Err(_) => ("spanwise met an internal error, which is a bug; RUST_BACKTRACE=1 shows where".into(), 1),
    };
    console::warn(format_args!("error: {cause}"));
    status
}

fn dispatch(Arguments { command, common }: Arguments) -> Result<Done> {
    match command {
        Command::Demo(arguments) => demo::run(arguments, &common),
        Command::Check(arguments) => check::run(*arguments, &common),
        Command::Extract(arguments) => extract::run(*arguments, &common),
        Command::Spectra(arguments) => spectra::run(*arguments, &common),
        Command::Modes(arguments) => modes::run(*arguments, &common),
        Command::Track(arguments) => track::run(arguments, &common),
        Command::Classify(arguments) => {
            analyse::run(arguments, |data, flags, run| crate::classify(data, &flags.into(), run), &common)
        }
        Command::Select(arguments) => {
            analyse::run(arguments, |data, flags, run| crate::select(data, &flags.into(), run), &common)
        }
        Command::Predict(arguments) => predict::run(arguments, &common),
        Command::Detect(arguments) => detect::run(arguments, &common),
        Command::Complete(arguments) => {
            analyse::run(arguments, |data, flags, run| crate::complete(data, &flags.into(), run), &common)
        }
        Command::Regress(arguments) => {
            analyse::run(arguments, |data, flags, run| crate::regress(data, &flags.into(), run), &common)
        }
        Command::Info(arguments) => info::run(arguments, &common),
        Command::Features(arguments) => features::run(arguments, &common),
        Command::Devices => devices::run(&common),
        Command::Simulate(arguments) => simulate::run(arguments, &common),
        Command::Bench(arguments) => bench::run(arguments, &common),
    }
}
