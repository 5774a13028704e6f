//! Recordings as arrays, and what files hold.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use spanwise::{ReadOptions, Signals};

use crate::calls::{KEYWORDS, options, released};

/// The samples, their times in nanoseconds, and all else as JSON.
type Arrays<'py> = (Bound<'py, PyArray2<f64>>, Option<Bound<'py, PyArray1<i64>>>, String);

/// With `all`, there is a result for each group of channels that share their times. Otherwise there must be only one.
#[pyfunction]
pub fn read<'py>(py: Python<'py>, path: PathBuf, json: &str, all: bool) -> PyResult<Vec<Arrays<'py>>> {
    let options = ReadOptions { spelling: KEYWORDS, ..options(json)? };
    let read =
        || if all { spanwise::read_all(path, &options) } else { spanwise::read(path, &options).map(|only| vec![only]) };
    let arrays = |Signals { samples, channels, rate, times, dated, utc, breaks, notes, .. }| {
        let facts = serde_json::json!({
            "channels": channels, "rate": rate, "dated": dated, "utc": utc, "breaks": breaks, "notes": notes
        });
        (samples.into_pyarray(py), times.map(|times| times.into_pyarray(py)), facts.to_string())
    };
    Ok(released(py, None, read)?.into_iter().map(arrays).collect())
}

#[pyfunction]
pub fn info(py: Python, inputs: Vec<PathBuf>, json: &str, threads: Option<usize>) -> PyResult<String> {
    let conventions = options(json)?;
    let found = released(py, None, || spanwise::describe_with(&inputs, &conventions, threads, KEYWORDS))?;
    Ok(serde_json::json!(found).to_string())
}
