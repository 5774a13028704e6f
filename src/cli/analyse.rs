//! What the commands on tables share: their input and output, their progress, and their summary.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use clap::Args;
use serde::Serialize;

use super::file_options::Ambiguities;
use super::options::Common;
use super::{Done, console};
use crate::{Data, Outcome, Result, Run};

/// Lines of a report's first table that are printed.
const MOST_LINES: usize = 16;

#[derive(Args)]
pub struct Arguments<Options: Args> {
    /// The table: Parquet (a file or a folder), CSV, XLSX, MAT or NPY
    table: PathBuf,
    /// The folder for the results and report.html
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The columns to use, as names or patterns such as 'f*'; @FILE reads one name from each line of a file [default:
    /// every numeric column with no other role]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Learn from the windows that `extract` has flagged clipped or constant too
    #[arg(long)]
    keep_flagged: bool,
    #[command(flatten)]
    pub options: Options,
    /// Replace earlier results, once the new ones are complete
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    conventions: Ambiguities,
}

pub fn run<Options: Args, Summary: Serialize>(
    arguments: Arguments<Options>,
    analysis: impl FnOnce(&Data, Options, &Run) -> Result<Outcome<Summary>>,
    common: &Common,
) -> Result<Done> {
    printed(arguments, analysis, common).map(|_| Done::Wholly)
}

/// Runs an analysis, saves it, and prints its summary.
pub fn printed<Options: Args, Summary: Serialize>(
    arguments: Arguments<Options>,
    analysis: impl FnOnce(&Data, Options, &Run) -> Result<Outcome<Summary>>,
    common: &Common,
) -> Result<Outcome<Summary>> {
    let Arguments { table, output, columns, keep_flagged, options, overwrite, conventions } = arguments;
    let mut data = Data::file(table);
    (data.columns, data.keep_flagged, data.conventions) = (columns, keep_flagged, conventions.into());
    let outcome = saved(&data, &output, overwrite, common, |data, run| analysis(data, options, run))?;
    console::summary(common, &outcome.summary, || describe(&outcome, &output));
    Ok(outcome)
}

/// Runs an analysis under a progress bar, and saves it.
pub fn saved<S>(
    data: &Data,
    folder: &Path,
    overwrite: bool,
    common: &Common,
    analysis: impl FnOnce(&Data, &Run) -> Result<Outcome<S>>,
) -> Result<Outcome<S>> {
    data.check_output(folder, overwrite)?;
    let (run, bar, (finished, ended)) =
        (common.run(), console::progress_bar(common, "Working", "{percent}%"), mpsc::channel::<()>());
    let watch = run.watch.clone();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(200)) == Err(mpsc::RecvTimeoutError::Timeout) {
                let (done, planned) = watch.steps();
                bar.set_length(planned.max(1));
                bar.set_position(done);
            }
        });
        let _finished = finished;
        analysis(data, &run)
    })?;
    outcome.save(folder, overwrite).map(|()| outcome)
}

pub fn describe<S>(outcome: &Outcome<S>, folder: &Path) -> String {
    let page = &outcome.page;
    let mut parts = vec![page.finding.clone() + "\n"];
    let tables = page.sections.iter().filter(|section| section.table.len() > 1).take(4);
    parts.extend(tables.map(|section| {
        let more = section.table.len().saturating_sub(MOST_LINES);
        console::table(section.table.iter().take(MOST_LINES)).replace('\u{a0}', " ")
            + &if more > 0 { format!("and {more} more\n") } else { String::new() }
    }));
    parts.extend((!page.notes.is_empty()).then(|| page.notes.iter().map(|note| format!("Note: {note}\n")).collect()));
    parts.push(format!("Report: {}\n", folder.join("report.html").display()));
    parts.join("\n")
}
