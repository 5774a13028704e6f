use std::path::{Path, PathBuf};

use clap::Args;

use super::Done;
use super::console::{self, count};
use super::options::{Common, amount, words};
use crate::{Error, FileFormat, Length, Result, Simulation, State, Truth};

#[derive(Args)]
pub struct Arguments {
    /// A new or empty folder. It gets a folder for each state, truth.json, sensors.csv and weather.csv
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The states, in their order in time
    #[arg(long, value_delimiter = ',', default_values_t = Simulation::default().states, value_parser = words::<State>())]
    states: Vec<State>,
    /// The fraction of the stiffness that is lost where there is damage
    #[arg(long, value_name = "SHARE", default_value_t = Simulation::default().loss)]
    loss: f64,
    /// Files for each state
    #[arg(long, value_name = "N", default_value_t = Simulation::default().files)]
    files: usize,
    /// The size of the whole archive, such as 10GB, at 4 bytes a sample; it sets the number of files
    #[arg(long, value_name = "BYTES", value_parser = amount, conflicts_with = "files")]
    size: Option<usize>,
    /// The length of each file
    #[arg(long, value_name = "LENGTH", default_value_t = Length::Seconds(Simulation::default().seconds))]
    duration: Length,
    /// The time from the start of one file to the next
    #[arg(long, value_name = "LENGTH", default_value_t = Length::Seconds(Simulation::default().interval))]
    interval: Length,
    /// Accelerometers along the span
    #[arg(long, value_name = "N", default_value_t = Simulation::default().sensors)]
    sensors: usize,
    /// The sampling rate
    #[arg(long, value_name = "HZ", default_value_t = Simulation::default().rate)]
    rate: f64,
    /// The kind of file
    #[arg(long, default_value = "parquet", value_parser = words::<FileFormat>())]
    format: FileFormat,
    /// Replace an earlier simulation in the folder
    #[arg(long)]
    overwrite: bool,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let Arguments { output, states, loss, files, sensors, rate, format, .. } = arguments;
    let in_seconds = |length: Length| match length {
        Length::Seconds(seconds) => Ok(seconds),
        Length::Samples(samples) => Ok(samples as f64 / rate),
        Length::All => Err(Error::Settings("--duration and --interval need a duration or a count of samples".into())),
    };
    let (seconds, interval) = (in_seconds(arguments.duration)?, in_seconds(arguments.interval)?);
    let mut simulation =
        Simulation { states, loss, files, seconds, interval, sensors, rate, format, seed: common.seed };
    if let Some(bytes) = arguments.size {
        simulation.files = (bytes / size_of::<f32>())
            .div_ceil(simulation.samples_per_file().saturating_mul(simulation.states.len()).max(1));
    }
    let files = with_progress(&simulation, &output, arguments.overwrite, common)?.len();
    let data = serde_json::json!({
        "output": output.to_string_lossy(), "files": files, "samples": files * simulation.samples_per_file(), "rate": rate, "states": simulation.states,
    });
    console::summary(common, &data, || {
        let needs_rate = if format == FileFormat::Npy { format!(" --rate {rate}") } else { String::new() };
        let next = format!("spanwise check {}{needs_rate} -o health/", output.display());
        format!("{}\nNext: {next}", describe(&simulation, &output))
    });
    Ok(Done::Wholly)
}

pub fn with_progress(simulation: &Simulation, folder: &Path, overwrite: bool, common: &Common) -> Result<Vec<Truth>> {
    let bar = console::progress_bar(common, "Simulating", "{pos} of {len} files");
    bar.set_length(simulation.files.saturating_mul(simulation.states.len()) as u64);
    simulation.write(folder, overwrite, common.threads, || bar.inc(1))
}

pub fn describe(simulation: &Simulation, folder: &Path) -> String {
    let Simulation { states, files, sensors, seconds, rate, .. } = simulation;
    let (states, files, sensors) = (count(states.len(), "state"), count(*files, "file"), count(*sensors, "sensor"));
    format!(
        "Simulated a bridge in {states}, each with {files} of {seconds} s from {sensors} at {rate} Hz, in {}",
        folder.display()
    )
}
