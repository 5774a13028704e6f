//! Features of arrays, tables and files.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use serde::Deserialize;
use spanwise::{FeatureSet, Job, Report, Selection, Settings};

use crate::calls::{KEYWORDS, exception, options, parsed, released, table};

/// Work on up to this many samples ends before Ctrl-C would be noticed.
const QUICK_SAMPLES: usize = 1 << 14;

#[derive(Deserialize)]
struct SettingOptions {
    set: Option<String>,
    #[serde(default)]
    features: Vec<String>,
    #[serde(default)]
    reference: Vec<String>,
    band: Option<String>,
    device: Option<String>,
    threads: Option<usize>,
}

pub fn job(inputs: Vec<PathBuf>, output: PathBuf, json: &str) -> PyResult<Job> {
    let mut job: Job = options(json)?;
    (job.inputs, job.output, job.spelling) = (inputs, output, KEYWORDS);
    Ok(job)
}

fn as_json(report: &Report) -> String {
    serde_json::json!(report).to_string()
}

/// Keeps its threads, its device and its plans between calls.
#[pyclass]
pub struct Extractor(std::sync::Mutex<spanwise::Extractor>);

impl Extractor {
    fn inner(&mut self) -> &mut spanwise::Extractor {
        self.0.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

#[derive(FromPyObject)]
enum Windows<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
    SingleChannels(PyReadonlyArray3<'py, f32>),
    DoubleChannels(PyReadonlyArray3<'py, f64>),
}

#[pymethods]
impl Extractor {
    #[new]
    fn new(py: Python, json: &str) -> PyResult<Self> {
        let given: SettingOptions = options(json)?;
        let set: FeatureSet = parsed(given.set)?.unwrap_or_default();
        let (band, device, threads) = (parsed(given.band)?, parsed(given.device)?.unwrap_or_default(), given.threads);
        let open = || {
            spanwise::Extractor::new(Settings {
                features: Selection::choose(set, &given.features, band)?.with_references(given.reference),
                band,
                device,
                threads,
                ..Settings::default()
            })
        };
        released(py, None, open).map(|extractor| Self(extractor.into()))
    }

    /// Those of windows with so many `channels`, or with no axis of channels.
    fn columns(&mut self, channels: Option<usize>) -> PyResult<Vec<String>> {
        let extractor = self.inner();
        channels.map_or(Ok(extractor.columns().to_vec()), |count| extractor.channel_columns(count)).map_err(exception)
    }

    /// The features of each window.
    fn windows<'py>(&mut self, py: Python<'py>, windows: Windows, rate: f64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let extractor = self.inner();
        let watch = extractor.watch();
        macro_rules! extracted {
            ($array:ident, $method:ident) => {{
                let view = $array.as_array();
                released(py, (view.len() > QUICK_SAMPLES).then_some(watch), || extractor.$method(view, rate))
            }};
        }
        let features = match &windows {
            Windows::Single(array) => extracted!(array, extract),
            Windows::Double(array) => extracted!(array, extract),
            Windows::SingleChannels(array) => extracted!(array, extract_channels),
            Windows::DoubleChannels(array) => extracted!(array, extract_channels),
        };
        Ok(features?.values.into_pyarray(py))
    }

    /// The table of `signals` or else of the `inputs`, and the report if it has anything to tell.
    fn table(
        &mut self,
        py: Python,
        signals: Option<PyArrowType<RecordBatch>>,
        inputs: Vec<PathBuf>,
        json: &str,
    ) -> PyResult<(Py<PyAny>, Option<String>)> {
        let (extractor, job, signals) =
            (self.inner(), job(inputs, PathBuf::new(), json)?, signals.map(|signals| signals.0));
        let is_quick = signals.as_ref().is_some_and(|signals| signals.get_array_memory_size() <= 8 * QUICK_SAMPLES);
        let watch = (!is_quick).then(|| extractor.watch());
        let (batches, report) = released(py, watch, || spanwise::sweep_to_memory(extractor, &job, signals))?;
        Ok((table(py, batches)?, (!report.skipped.is_empty() || !report.notices.is_empty()).then(|| as_json(&report))))
    }

    fn sweep(&mut self, py: Python, inputs: Vec<PathBuf>, output: PathBuf, json: &str) -> PyResult<String> {
        let (extractor, job) = (self.inner(), job(inputs, output, json)?);
        released(py, Some(extractor.watch()), || spanwise::sweep(extractor, &job, |_| {}))
            .map(|report| as_json(&report))
    }
}

/// The bytes of input in each of `count` shards.
#[pyfunction]
pub fn shard_sizes(py: Python, inputs: Vec<PathBuf>, output: PathBuf, json: &str, count: u32) -> PyResult<Vec<u64>> {
    let job = job(inputs, output, json)?;
    py.detach(|| spanwise::shard_sizes(&job, count)).map_err(exception)
}
