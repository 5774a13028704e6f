//! The analyses of tables, and their results.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Deserialize, Serialize};
use spanwise::{Conventions, Data, DetectOptions, Run};

use crate::calls::{KEYWORDS, exception, options, parsed, released, table};

#[derive(FromPyObject)]
pub enum Source {
    Path(PathBuf),
    Memory(PyArrowType<RecordBatch>),
}

/// The options that every analysis has.
#[derive(Deserialize)]
struct Common {
    #[serde(default)]
    columns: Vec<String>,
    threads: Option<usize>,
    device: Option<String>,
    #[serde(default)]
    seed: u64,
    #[serde(flatten)]
    conventions: Conventions,
}

fn prepare(source: Source, json: &str) -> PyResult<(Data, Run)> {
    let Common { columns, threads, device, seed, conventions } = options(json)?;
    let mut data = match source {
        Source::Path(path) => Data::file(path),
        Source::Memory(table) => Data::arrow(table.0),
    };
    (data.columns, data.conventions) = (columns, conventions);
    Ok((data, Run { threads, device: parsed(device)?.unwrap_or_default(), seed, spelling: KEYWORDS, ..Run::default() }))
}

/// A fitted classifier, regression or detector.
#[pyclass(frozen, module = "spanwise._native")]
pub struct Model(spanwise::Model);

#[pymethods]
impl Model {
    /// From the content of a `model` file.
    #[new]
    fn new(content: &[u8]) -> PyResult<Self> {
        spanwise::Model::from_bytes(content).map(Self).map_err(exception)
    }

    /// Reads a `model` file, or the one in a result's folder.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        spanwise::Model::open(path).map(Self).map_err(exception)
    }

    /// Writes it as the file that the command saves.
    #[pyo3(signature = (path, *, overwrite = false))]
    fn save(&self, path: PathBuf, overwrite: bool) -> PyResult<()> {
        self.0.save(path, overwrite).map_err(exception)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &self.0.to_bytes()),)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

#[pyclass(frozen)]
pub struct Outcome(spanwise::Outcome<String>);

#[pymethods]
impl Outcome {
    fn summary(&self) -> &str {
        &self.0.summary
    }

    fn tables(&self, py: Python) -> PyResult<Vec<(&'static str, Py<PyAny>)>> {
        self.0.tables.iter().map(|(name, batch)| Ok((*name, table(py, vec![batch.clone()])?))).collect()
    }

    fn features(&self) -> Option<Vec<String>> {
        self.0.features.clone()
    }

    fn model(&self) -> Option<Model> {
        self.0.model.clone().map(Model)
    }

    fn report(&self) -> String {
        self.0.report()
    }

    fn save(&self, py: Python, folder: PathBuf, overwrite: bool) -> PyResult<()> {
        released(py, None, || self.0.save(folder, overwrite))
    }
}

type Analysis<O, S> = fn(&Data, &O, &Run) -> spanwise::Result<spanwise::Outcome<S>>;

fn outcome<O: Sync, S: Serialize + Send>(
    py: Python,
    analysis: Analysis<O, S>,
    options: O,
    (data, run): (Data, Run),
) -> PyResult<Outcome> {
    let found = released(py, Some(run.watch.clone()), || analysis(&data, &options, &run))?;
    Ok(Outcome(found.map(|summary| serde_json::json!(summary).to_string())))
}

/// Runs the command `name`. `resume` is the model that `detect` goes on from. `output` is the folder that the
/// result is meant for, and whether it may be overwritten.
#[pyfunction]
pub fn analyse(
    py: Python,
    name: &str,
    source: Source,
    common: &str,
    own: &str,
    resume: Option<PyRef<Model>>,
    output: Option<(PathBuf, bool)>,
) -> PyResult<Outcome> {
    let input = prepare(source, common)?;
    output
        .into_iter()
        .try_for_each(|(folder, overwrite)| input.0.check_output(&folder, overwrite))
        .map_err(exception)?;
    match name {
        "classify" => outcome(py, spanwise::classify, options(own)?, input),
        "select" => outcome(py, spanwise::select, options(own)?, input),
        "detect" => outcome(
            py,
            spanwise::detect,
            DetectOptions { from: resume.map(|model| model.0.clone()), ..options(own)? },
            input,
        ),
        "complete" => outcome(py, spanwise::complete, options(own)?, input),
        "regress" => outcome(py, spanwise::regress, options(own)?, input),
        _ => Err(PyValueError::new_err(format!("there is no analysis `{name}`"))),
    }
}

#[pyfunction]
pub fn predict(py: Python, model: &Model, source: Source, common: &str) -> PyResult<Py<PyAny>> {
    let (data, run) = prepare(source, common)?;
    table(py, vec![released(py, Some(run.watch.clone()), || spanwise::predict(&model.0, &data, &run))?])
}
