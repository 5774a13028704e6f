use std::path::PathBuf;

use clap::Args;

use super::file_options::Ambiguities;
use super::options::Common;
use super::{Done, console};
use crate::io::destination::{self, Kind};
use crate::io::table::write_table;
use crate::prose::{count, percent, rounded};
use crate::{Assessment, Data, Error, Labels, Length, Model, PredictOptions, Result, Verdict, predict_with};

/// Verdicts that are printed.
const MOST_LINES: usize = 40;

#[derive(Args)]
pub struct Arguments {
    /// The `model` that classify, select or regress has saved, or its folder
    model: PathBuf,
    /// A table, or files, folders and globs of recordings, which are extracted with the model's own settings
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A .parquet or .csv file, with a row for each row or window
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Also write one class for each whole recording to this .parquet or .csv file
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    overwrite: bool,
    /// A table's column of true classes, to score against; by default the one that the model learned from
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// The true classes of recordings: a table of start, end and label, or of source and label
    #[arg(long, value_name = "FILE", conflicts_with = "label_from")]
    labels: Option<PathBuf>,
    /// Take the true classes from the paths: the first folder below the input, the file's name, or the first group of a
    /// regular expression
    #[arg(long, value_name = "folder|file|REGEX")]
    label_from: Option<String>,
    /// The sampling rate of recordings that state none; by default as for the model's table
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// The step from the start of one window to the next; by default as for the model's table
    #[arg(long, value_name = "LENGTH")]
    hop: Option<Length>,
    /// The channels to read, as names or patterns such as 'acc*'; by default as for the model's table
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    channels: Vec<String>,
    #[command(flatten)]
    conventions: Ambiguities,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let Arguments {
        model,
        inputs,
        output,
        verdicts,
        overwrite,
        label,
        labels,
        label_from,
        rate,
        hop,
        channels,
        conventions,
    } = arguments;
    let read = Vec::from_iter(inputs.iter().chain([&model]).chain(&labels).cloned());
    [&output]
        .into_iter()
        .chain(&verdicts)
        .try_for_each(|path| destination::check_file(path, Kind::Predictions, overwrite, &read))?;
    if verdicts.as_ref().is_some_and(|path| std::path::absolute(path).ok() == std::path::absolute(&output).ok()) {
        return Err(Error::Settings("--verdicts needs another file than --output".into()));
    }
    let mut data = if let [only] = &inputs[..] { Data::file(only) } else { Data::recordings(inputs) };
    data.conventions = conventions.into();
    let labels = Labels::choose(labels, label_from.as_deref());
    let options = PredictOptions { label, labels, rate, hop, channels, ..PredictOptions::default() };
    let found = predict_with(&Model::open(model)?, &data, &options, &common.run())?;
    write_table(&output, &found.predictions, overwrite)?;
    verdicts.iter().try_for_each(|path| write_table(path, &found.verdict_table(), overwrite))?;

    found.notes.iter().for_each(|note| console::warn(format_args!("note: {note}")));
    let mut summary = serde_json::json!(found);
    summary["output"] = output.to_string_lossy().into();
    console::summary(common, &summary, || {
        format!(
            "{}\n\n{}Wrote {} to {}",
            found.finding,
            verdict_lines(&found) + &target_lines(&found),
            count(found.rows, "row"),
            output.display()
        )
    });
    Ok(console::skipped(&found.skipped))
}

fn target_lines(Assessment { targets, .. }: &Assessment) -> String {
    if targets.values().all(|errors| errors.rows == 0) {
        return String::new();
    }
    let header = ["target", "measurements after training", "warnings", "mean absolute error"].map(String::from);
    let lines = targets
        .iter()
        .map(|(name, own)| [name.clone(), own.rows.to_string(), own.warnings.to_string(), rounded(own.mae)]);
    console::table([header].into_iter().chain(lines)) + "\n"
}

fn verdict_lines(Assessment { verdicts, verdict_accuracy, .. }: &Assessment) -> String {
    if verdicts.is_empty() {
        return String::new();
    }
    let line = |own: &Verdict| {
        let flagged =
            if own.flags.is_empty() { String::new() } else { format!(" ({} {})", own.flagged_windows, own.flags) };
        [
            own.source.clone(),
            own.verdict.clone().unwrap_or("no verdict".into()),
            percent(own.probability.unwrap_or(f64::NAN)),
            format!("{}{flagged}", own.windows),
            own.label.clone().unwrap_or_default(),
        ]
    };
    let header = ["recording", "verdict", "probability", "windows", verdict_accuracy.map_or("", |_| "label")];
    let lines =
        console::table([header.map(String::from)].into_iter().chain(verdicts.iter().take(MOST_LINES).map(line)));
    match verdicts.len().saturating_sub(MOST_LINES) {
        0 => lines + "\n",
        more => format!("{lines}and {more} more; --verdicts writes them all\n\n"),
    }
}
