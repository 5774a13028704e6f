//! The windows and expected values that `scripts/make_fixtures.py` writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ndarray::Array1;
use ndarray_npy::read_npy;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Case {
    pub signal: String,
    pub samples: usize,
    pub rate: f64,
    pub gain: f64,
    pub offset: f64,
    pub single: bool,
    pub band: Option<(f64, f64)>,
}

/// By column. NaN stands for undefined.
pub type Expected = BTreeMap<String, f64>;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

pub fn cases() -> Vec<(Case, Expected)> {
    #[derive(Deserialize)]
    struct File {
        columns: Vec<String>,
        cases: Vec<Row>,
    }
    #[derive(Deserialize)]
    struct Row {
        #[serde(flatten)]
        case: Case,
        expected: Vec<Option<f64>>,
    }
    let File { columns, cases } =
        serde_json::from_slice(&std::fs::read(folder().join("features.json")).unwrap()).unwrap();
    let named =
        |values: Vec<Option<f64>>| columns.iter().cloned().zip(values.iter().map(|v| v.unwrap_or(f64::NAN))).collect();
    cases.into_iter().map(|row| (row.case, named(row.expected))).collect()
}

pub fn signal(name: &str) -> Vec<f64> {
    let path = folder().join(format!("signals/{name}.npy"));
    match read_npy::<_, Array1<f32>>(&path) {
        Ok(floats) => floats.iter().map(|&x| x.into()).collect(),
        Err(_) => read_npy::<_, Array1<i16>>(&path).unwrap().iter().map(|&x| x.into()).collect(),
    }
}

impl Case {
    pub fn window(&self) -> Vec<f64> {
        let stored = signal(&self.signal);
        let at = |i: usize| {
            if self.samples <= stored.len() { stored[i] } else { stored[i % stored.len()] + stored[i % 17_389] }
        };
        let scaled = (0..self.samples).map(|i| at(i) * self.gain + self.offset);
        scaled.map(|x| if self.single { f64::from(x as f32) } else { x }).collect()
    }
}
