use std::path::PathBuf;

use clap::Args;

use super::options::Common;
use super::{Done, analyse, console};
use crate::{Data, Model, Result, TrackOptions};

pub const EXAMPLES: &str = "Examples:\n  \
    spanwise track modes/ --sensors sensors.csv -o tracks/\n  \
    spanwise track modes/ --from tracks/model -o tracks/ --overwrite";

#[derive(Args)]
pub struct Arguments {
    /// What `spanwise modes` wrote: a Parquet or CSV file, or a folder
    modes: PathBuf,
    /// The folder for the results and report.html
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Keep the modes' names from an earlier run, given by the `model` that it saved
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// A table of `channel` and `x` in metres, and optionally `y`, `z` and `direction`, to draw the shapes along
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    /// The fraction of the windows in which a mode must be seen to get a name [default: 0.2]
    #[arg(long, value_name = "SHARE")]
    presence: Option<f64>,
    /// Replace earlier results, once the new ones are complete
    #[arg(long)]
    overwrite: bool,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let Arguments { modes, output, from, sensors, presence, overwrite } = arguments;
    let options =
        TrackOptions { from: from.map(Model::open).transpose()?, sensors, presence, ..TrackOptions::default() };
    let outcome =
        analyse::saved(&Data::file(modes), &output, overwrite, common, |data, run| crate::track(data, &options, run))?;
    console::summary(common, &outcome.summary, || analyse::describe(&outcome, &output));
    Ok(Done::Wholly)
}
