//! What every call needs: its options, its errors, and Ctrl-C.

use std::str::FromStr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_pyarrow::ToPyArrow;
use arrow_schema::SchemaRef;
use pyo3::exceptions::{
    PyFileExistsError, PyFileNotFoundError, PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError,
};
use pyo3::intern;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use spanwise::{Error, ErrorKind, Spelling, Watch};

const SIGNAL_CHECKS: Duration = Duration::from_millis(50);

/// Two of the library's names are reserved words in Python.
pub const KEYWORDS: Spelling = Spelling(|name| match name {
    "from" => "`resume`".into(),
    "lambda" => "`lambda_`".into(),
    _ => format!("`{name}`"),
});

pub fn exception(error: Error) -> PyErr {
    let message = error.message(KEYWORDS);
    match error.kind() {
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::AlreadyExists => PyFileExistsError::new_err(message),
        ErrorKind::Io => PyOSError::new_err(message),
        ErrorKind::Gpu => PyRuntimeError::new_err(message),
        ErrorKind::Stopped => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

pub fn options<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let without_place =
        |cause: serde_json::Error| cause.to_string().split(" at line ").next().unwrap_or_default().to_owned();
    serde_json::from_str(json).map_err(|cause| PyValueError::new_err(without_place(cause)))
}

pub fn parsed<T: FromStr<Err = Error>>(text: Option<String>) -> PyResult<Option<T>> {
    text.map(|text| text.parse()).transpose().map_err(exception)
}

/// A `pyarrow.Table`. There is at least one batch.
pub fn table(py: Python, batches: Vec<RecordBatch>) -> PyResult<Py<PyAny>> {
    // With hundreds of columns, converting the schema is much of a small call's time.
    static LATEST: Mutex<Option<(SchemaRef, Py<PyAny>)>> = Mutex::new(None);
    let (own, latest) = (batches[0].schema(), || LATEST.lock().unwrap_or_else(PoisonError::into_inner));
    let known = latest().as_ref().filter(|known| known.0 == own).map(|known| known.1.clone_ref(py));
    let schema = known.map_or_else(|| own.to_pyarrow(py).map(Bound::unbind), Ok)?;
    let _earlier = latest().replace((own, schema.clone_ref(py)));
    let pyarrow = py.import(intern!(py, "pyarrow"))?;
    let import = |batch: RecordBatch| {
        let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
        pyarrow
            .getattr(intern!(py, "RecordBatch"))?
            .call_method1(intern!(py, "_import_from_c"), (&raw mut array as usize, &schema))
    };
    let batches = batches.into_iter().map(import).collect::<PyResult<Vec<_>>>()?;
    Ok(pyarrow.getattr(intern!(py, "Table"))?.call_method1(intern!(py, "from_batches"), (batches,))?.unbind())
}

/// Runs `work` without the GIL. With a `watch`, it gets a thread of its own, since only this one can notice Ctrl-C.
pub fn released<T: Send>(
    py: Python,
    watch: Option<Watch>,
    work: impl FnOnce() -> spanwise::Result<T> + Send,
) -> PyResult<T> {
    let Some(watch) = watch else { return py.detach(work).map_err(exception) };
    py.detach(|| {
        std::thread::scope(|scope| {
            let (finished, ended) = mpsc::channel::<()>();
            let worker = scope.spawn(move || (work(), drop(finished)).0);
            while ended.recv_timeout(SIGNAL_CHECKS) == Err(RecvTimeoutError::Timeout) {
                Python::attach(|py| py.check_signals()).inspect_err(|_| watch.stop())?;
            }
            worker.join().map_err(|_| PyRuntimeError::new_err("spanwise has a fault of its own"))?.map_err(exception)
        })
    })
}
