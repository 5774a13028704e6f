//! Spectra of arrays, tables and files.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use serde::Deserialize;
use spanwise::{Run, SpectraOptions};

use crate::calls::{KEYWORDS, options, parsed, released, table};
use crate::extraction::job;

#[derive(Deserialize)]
struct Settings {
    options: SpectraOptions,
    device: Option<String>,
    threads: Option<usize>,
}

fn settings(json: &str) -> PyResult<(SpectraOptions, Run)> {
    let Settings { options, device, threads } = options(json)?;
    Ok((options, Run { threads, device: parsed(device)?.unwrap_or_default(), spelling: KEYWORDS, ..Run::default() }))
}

/// The table of `signals` or else of the `inputs`, and the report.
#[pyfunction]
pub fn spectra(
    py: Python,
    signals: Option<PyArrowType<RecordBatch>>,
    inputs: Vec<PathBuf>,
    work: &str,
    own: &str,
) -> PyResult<(Py<PyAny>, String)> {
    let (job, (options, run), signals) =
        (job(inputs, PathBuf::new(), work)?, settings(own)?, signals.map(|table| table.0));
    let (batches, report) =
        released(py, Some(run.watch.clone()), || spanwise::spectra_to_memory(&job, &options, &run, signals))?;
    Ok((table(py, batches)?, serde_json::json!(report).to_string()))
}

/// Returns the report.
#[pyfunction]
pub fn sweep_spectra(py: Python, inputs: Vec<PathBuf>, output: PathBuf, work: &str, own: &str) -> PyResult<String> {
    let (job, (options, run)) = (job(inputs, output, work)?, settings(own)?);
    released(py, Some(run.watch.clone()), || spanwise::spectra(&job, &options, &run, |_| {}))
        .map(|report| serde_json::json!(report).to_string())
}
