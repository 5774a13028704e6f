//! All printing. A closed pipe is no error.

use std::fmt::Display;
use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Done;
use super::options::Common;
use crate::Skipped;
pub use crate::prose::count;

/// Skipped files that are named on the screen.
const MOST_NAMED: usize = 20;

pub fn warn(message: impl Display) {
    _ = writeln!(std::io::stderr(), "{message}");
}

/// Prints what a command was asked for: `data` as JSON, or else `text`.
pub fn answer(common: &Common, data: &impl Serialize, text: impl FnOnce() -> String) {
    let output = if common.json {
        serde_json::to_string_pretty(data)
            .unwrap_or_else(|cause| serde_json::json!({ "error": cause.to_string() }).to_string())
    } else {
        text()
    };
    say(output.trim_end());
}

pub fn say(text: impl Display) {
    _ = writeln!(std::io::stdout(), "{text}");
}

/// The same for an account of work done, which `--quiet` leaves out.
pub fn summary(common: &Common, data: &impl Serialize, text: impl FnOnce() -> String) {
    if common.json || !common.quiet {
        answer(common, data, text);
    }
}

pub fn skipped(files: &[Skipped]) -> Done {
    for file in files.iter().take(MOST_NAMED) {
        warn(format_args!("skipped {}: {}", file.path.display(), file.cause));
    }
    if files.len() > MOST_NAMED {
        warn(format_args!("skipped {} more files", files.len() - MOST_NAMED));
    }
    if files.is_empty() { Done::Wholly } else { Done::WithSkips }
}

/// On standard error, and only if that is a terminal. `counts` is an indicatif template.
pub fn progress_bar(common: &Common, verb: &str, counts: &str) -> ProgressBar {
    let bar = if common.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    let style = ProgressStyle::with_template(&format!("{verb} {{wide_bar}} {counts}, {{eta}} left"));
    bar.with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear)
}

/// Left-aligned columns.
pub fn table<Row: AsRef<[String]>>(rows: impl IntoIterator<Item = Row>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row.as_ref()[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, |row| row.as_ref().len())).map(width).collect();
    let line = |row: &Row| {
        row.as_ref().iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect()
}

pub fn speed(samples_per_second: f64) -> String {
    match samples_per_second {
        speed if speed >= 1e9 => format!("{:.2} G samples/s", speed / 1e9),
        speed => format!("{:.1} M samples/s", speed / 1e6),
    }
}
