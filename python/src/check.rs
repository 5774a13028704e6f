//! The health of sensors, in arrays, tables and files.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use serde::Deserialize;
use spanwise::{CheckOptions, Run};

use crate::analysis::Outcome;
use crate::calls::{KEYWORDS, options, released};
use crate::extraction::job;

#[derive(Deserialize)]
struct Settings {
    options: CheckOptions,
    threads: Option<usize>,
}

/// Of `signals` or else of the `inputs`. `output` is the folder that the result is meant for, and whether it may be
/// overwritten.
#[pyfunction]
pub fn check(
    py: Python,
    signals: Option<PyArrowType<RecordBatch>>,
    inputs: Vec<PathBuf>,
    work: &str,
    own: &str,
    output: Option<(PathBuf, bool)>,
) -> PyResult<Outcome> {
    let (Settings { options, threads }, (folder, overwrite)) = (options(own)?, output.unwrap_or_default());
    let (mut job, run) = (job(inputs, folder, work)?, Run { threads, spelling: KEYWORDS, ..Run::default() });
    job.overwrite = overwrite;
    let found = released(py, Some(run.watch.clone()), || match signals {
        Some(signals) => spanwise::check_signals(signals.0, &job, &options, &run),
        None => spanwise::check(&job, &options, &run, |_| {}),
    })?;
    Outcome::of(py, &found)
}
