use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use clap::Args;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::options::Common;
use super::{Done, console, extract, simulate};
use crate::{Error, Job, Labels, Length, Result, Selection, Simulation, Truth};

/// The sub-band from 5 to 6.7 Hz, and the mode that lies in it.
const SHOWN_COLUMN: &str = "subband_frequency_3";
const SHOWN_MODE: usize = 1;

#[derive(Args)]
pub struct Arguments {
    /// Where the recordings and their features go [default: a new temporary folder]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace an earlier demo in the folder
    #[arg(long)]
    overwrite: bool,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let temporary = || tempfile::Builder::new().prefix("spanwise-demo-").tempdir().map(tempfile::TempDir::keep);
    let folder =
        arguments.output.map_or_else(temporary, Ok).map_err(|cause| Error::output(&std::env::temp_dir(), cause))?;
    let (recordings, table) = (folder.join("recordings"), folder.join("features.parquet"));
    let simulation = Simulation { seed: common.seed, ..Simulation::default() };
    let truths = simulate::with_progress(&simulation, &recordings, arguments.overwrite, common)?;
    let job = Job {
        labels: Labels::Folder,
        overwrite: arguments.overwrite,
        ..Job::new([&recordings], Length::Seconds(60.0), &table)
    };
    let report = extract::with_progress(common.settings(Selection::default()), &job, common)?;
    let finding = finding(&simulation, &truths, &table).map_err(|cause| Error::input(&table, cause))?;
    console::summary(common, &report, || {
        let command = format!(
            "spanwise extract {} --window 60s --label-from folder -o {}",
            recordings.display(),
            table.display()
        );
        format!(
            "{}\n\n$ {command}\n{}\n{finding}",
            simulate::describe(&simulation, &recordings),
            extract::describe(&report)
        )
    });
    Ok(Done::Wholly)
}

/// One feature beside the frequency that it follows, as medians for each state.
fn finding(simulation: &Simulation, truths: &[Truth], table: &Path) -> Result<String, Box<dyn std::error::Error>> {
    let mut found = Vec::new();
    for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(table)?)?.build()? {
        let batch = batch?;
        let rows = batch["label"].as_string::<i32>().iter().zip(batch[SHOWN_COLUMN].as_primitive::<Float64Type>());
        found.extend(rows.filter_map(|(label, value)| Some((label?.to_owned(), value?))));
    }
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).map_or(String::new(), |hertz| format!("{hertz:.3} Hz"))
    };
    let rows = simulation.states.iter().map(|&state| {
        let (label, own) = (state.to_string(), truths.iter().filter(|truth| truth.label == state));
        let measured = median(found.iter().filter(|row| row.0 == label).map(|row| row.1).collect());
        [label, median(own.map(|truth| truth.frequencies[SHOWN_MODE]).collect()), measured]
    });
    let header = ["state", "true second mode", SHOWN_COLUMN].map(String::from);
    Ok(format!("The features follow the damage:\n{}", console::table(std::iter::once(header).chain(rows))))
}
