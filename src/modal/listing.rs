//! The modes in a small table, for the summary of the run that wrote it.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_cast::cast;
use arrow_schema::DataType;
use serde::Serialize;

use super::analysis::NUMBERS;
use super::figures::damping_text;
use super::mode::Mode;
use crate::io::read::{Reading, fault};
use crate::{Data, Report};

const MOST_WINDOWS: usize = 6;
/// A station may have a file for each sensor.
const MOST_FILES: usize = 200;

/// The modes of one window, without their shapes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WindowModes {
    /// Its recording.
    pub source: String,
    /// Where it starts in that.
    pub start_sample: i64,
    /// By rising frequency.
    pub modes: Vec<Mode>,
}

pub const HEADER: [&str; 6] = ["", "frequency (Hz)", "damping", "strength", "collinearity", ""];

/// The lines of a table of modes, below its header.
pub fn lines(modes: &[Mode]) -> impl Iterator<Item = [String; HEADER.len()]> {
    modes.iter().zip(1..).map(|(mode, number): (_, usize)| {
        // Down to the error's second digit.
        let digits = (1.0 - mode.frequency_error.log10().floor()).clamp(0.0, 6.0) as usize;
        [
            number.to_string(),
            format!("{:.digits$} ± {:.digits$}", mode.frequency, mode.frequency_error),
            format!("{} ± {}", damping_text(mode.damping), damping_text(mode.damping_error)),
            format!("{:.1}", mode.strength),
            format!("{:.2}", mode.collinearity),
            if mode.harmonic { "machine tone" } else { "" }.into(),
        ]
    })
}

impl WindowModes {
    /// With its header.
    pub(crate) fn table(&self) -> impl Iterator<Item = [String; HEADER.len()]> {
        std::iter::once(HEADER.map(Into::into)).chain(lines(&self.modes))
    }
}

/// `None` if the table has more, or cannot be read back.
pub fn few_windows(report: &Report) -> Option<Vec<WindowModes>> {
    if report.windows > MOST_WINDOWS as u64 || report.files + report.unchanged_files > MOST_FILES {
        return None;
    }
    let (names, mut windows) = ([&["source", "start_sample", "harmonic"][..], &NUMBERS].concat(), Vec::new());
    Data::file(&report.output).for_each_batch(&names, &mut |batch| add(&batch, &mut windows)).ok()?;
    Some(windows)
}

fn add(batch: &RecordBatch, windows: &mut Vec<WindowModes>) -> Reading<()> {
    let (sources, starts) = (cast(&batch["source"], &DataType::Utf8)?, cast(&batch["start_sample"], &DataType::Int64)?);
    let harmonic = cast(&batch["harmonic"], &DataType::Boolean)?;
    let numbers = NUMBERS.iter().map(|name| cast(&batch[*name], &DataType::Float64)).collect::<Result<Vec<_>, _>>()?;
    for row in 0..batch.num_rows() {
        let (source, start_sample) =
            (sources.as_string::<i32>().value(row), starts.as_primitive::<Int64Type>().value(row));
        if windows.last().is_none_or(|last| (&*last.source, last.start_sample) != (source, start_sample)) {
            if windows.len() == MOST_WINDOWS {
                fault!("there are too many windows to list");
            }
            windows.push(WindowModes { source: source.into(), start_sample, modes: Vec::new() });
        }
        if let Some(window) = windows.last_mut().filter(|_| harmonic.is_valid(row)) {
            let [frequency, frequency_error, damping, damping_error, strength, collinearity] =
                std::array::from_fn(|column| numbers[column].as_primitive::<Float64Type>().value(row));
            let (harmonic, shape) = (harmonic.as_boolean().value(row), Vec::new());
            window.modes.push(Mode {
                frequency,
                frequency_error,
                damping,
                damping_error,
                strength,
                collinearity,
                harmonic,
                shape,
            });
        }
    }
    Ok(())
}
