//! The analyses of tables, and their results.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Deserialize, Serialize};
use spanwise::{Conventions, Data, DetectOptions, ResultFiles, Run, TrackOptions};

use crate::calls::{KEYWORDS, exception, options, parsed, released, table};

#[derive(FromPyObject)]
pub enum Source {
    Path(PathBuf),
    Recordings(Vec<PathBuf>),
    Memory(PyArrowType<RecordBatch>),
}

/// The options that every analysis has.
#[derive(Deserialize)]
struct Common {
    #[serde(default)]
    columns: Vec<String>,
    #[serde(default)]
    keep_flagged: bool,
    threads: Option<usize>,
    device: Option<String>,
    #[serde(default)]
    seed: u64,
    #[serde(flatten)]
    conventions: Conventions,
}

fn prepare(source: Source, json: &str) -> PyResult<(Data, Run)> {
    let Common { columns, keep_flagged, threads, device, seed, conventions } = options(json)?;
    let mut data = match source {
        Source::Path(path) => Data::file(path),
        Source::Recordings(paths) => Data::recordings(paths),
        Source::Memory(table) => Data::arrow(table.0),
    };
    (data.columns, data.keep_flagged, data.conventions) = (columns, keep_flagged, conventions);
    Ok((data, Run { threads, device: parsed(device)?.unwrap_or_default(), seed, spelling: KEYWORDS, ..Run::default() }))
}

/// A fitted classifier, regression, detector or tracker.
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

    /// Whether it has learned from features of `extract`, so that `predict` can compute those from recordings.
    #[getter]
    fn takes_recordings(&self) -> bool {
        self.0.takes_recordings()
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &self.0.to_bytes()),)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// The parts of a result, as a dict.
#[derive(IntoPyObject)]
pub struct Outcome {
    summary: String,
    tables: Vec<(String, Py<PyAny>)>,
    features: Option<Vec<String>>,
    model: Option<Model>,
    report: String,
    inputs: Vec<PathBuf>,
}

/// Those that are saved, as the attributes of a `Result`.
#[derive(FromPyObject)]
pub struct Files<'py> {
    features: Option<Vec<String>>,
    model: Option<PyRef<'py, Model>>,
    report: String,
    #[pyo3(attribute("_inputs"))]
    inputs: Vec<PathBuf>,
}

#[pyfunction]
pub fn save(
    py: Python,
    result: Files,
    tables: Vec<(String, PyArrowType<RecordBatch>)>,
    folder: PathBuf,
    overwrite: bool,
) -> PyResult<()> {
    let Files { features, model, report, inputs } = result;
    let tables = tables.into_iter().map(|(name, table)| (name, table.0)).collect();
    let files = ResultFiles {
        tables,
        features,
        model: model.map(|model| model.0.clone()),
        report,
        inputs,
        ..Default::default()
    };
    released(py, None, || files.save(folder, overwrite))
}

type Analysis<O, S> = fn(&Data, &O, &Run) -> spanwise::Result<spanwise::Outcome<S>>;

fn outcome<O: Sync, S: Serialize + Send>(
    py: Python,
    analysis: Analysis<O, S>,
    options: O,
    (data, run): (Data, Run),
) -> PyResult<Outcome> {
    Outcome::of(py, &released(py, Some(run.watch.clone()), || analysis(&data, &options, &run))?)
}

impl Outcome {
    pub fn of(py: Python, found: &spanwise::Outcome<impl Serialize>) -> PyResult<Self> {
        let ResultFiles { tables, features, model, report, inputs, .. } = found.files();
        let tables =
            tables.into_iter().map(|(name, batch)| Ok((name, table(py, vec![batch])?))).collect::<PyResult<_>>()?;
        let summary = serde_json::json!(found.summary).to_string();
        Ok(Self { summary, tables, features, model: model.map(Model), report, inputs })
    }
}

/// Runs the command `name`. `resume` is the model that `detect` or `track` goes on from. `output` is the folder that the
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
    let from = resume.map(|model| model.0.clone());
    match name {
        "classify" => outcome(py, spanwise::classify, options(own)?, input),
        "select" => outcome(py, spanwise::select, options(own)?, input),
        "detect" => outcome(py, spanwise::detect, DetectOptions { from, ..options(own)? }, input),
        "track" => outcome(py, spanwise::track, TrackOptions { from, ..options(own)? }, input),
        "complete" => outcome(py, spanwise::complete, options(own)?, input),
        "regress" => outcome(py, spanwise::regress, options(own)?, input),
        _ => Err(PyValueError::new_err(format!("there is no analysis `{name}`"))),
    }
}

/// The predictions, the verdicts and the summary.
#[pyfunction]
pub fn predict(py: Python, model: &Model, source: Source, json: &str) -> PyResult<(Py<PyAny>, Py<PyAny>, String)> {
    let ((data, run), own) = (prepare(source, json)?, options(json)?);
    let found = released(py, Some(run.watch.clone()), || spanwise::predict_with(&model.0, &data, &own, &run))?;
    let (verdicts, summary) = (table(py, vec![found.verdict_table()])?, serde_json::json!(found).to_string());
    Ok((table(py, vec![found.predictions])?, verdicts, summary))
}
