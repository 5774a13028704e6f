//! Structural health monitoring on the GPU and the CPU: features, classifiers and alarms.
//!
//! An [`Extractor`] turns windows of samples into rows of features:
//!
//! ```
//! use ndarray::Array2;
//! use spanwise::{Extractor, Selection, Settings};
//!
//! // Two windows of ten seconds at 100 Hz: sines of 4 and of 5 Hz.
//! let windows = Array2::from_shape_fn((2, 1000), |(row, i)| {
//!     (std::f64::consts::TAU * (4 + row) as f64 * i as f64 / 100.0).sin()
//! });
//! let features = Selection::named(["band_peak_frequency", "root_mean_square"])?;
//! let mut extractor = Extractor::new(Settings { features, ..Settings::default() })?;
//! let table = extractor.extract(windows.view(), 100.0)?.values;
//! assert_eq!(table.column(0).to_vec(), [4.0, 5.0]);
//! assert!((table[(0, 1)] - 0.5_f64.sqrt()).abs() < 1e-6);
//! # Ok::<(), spanwise::Error>(())
//! ```
//!
//! [`sweep`] does the same for files, and writes Parquet. [`classify`], [`select`], [`detect`], [`complete`] and
//! [`regress`] take such a table, or any other:
//!
//! ```
//! use spanwise::{Extractor, Job, Labels, Length, Settings, Simulation, sweep};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (archive, table) = (folder.path().join("archive"), folder.path().join("features.parquet"));
//! let mut simulation = Simulation::default();
//! simulation.files = 1;
//! simulation.write(&archive, false, None, || {})?;
//!
//! let mut job = Job::new([&archive], Length::Seconds(60.0), &table);
//! job.labels = Labels::Folder;
//! let report = sweep(&mut Extractor::new(Settings::default())?, &job, |_progress| {})?;
//! assert_eq!((report.files, report.rows, report.columns), (4, 160, 183));
//!
//! let options = spanwise::ClassifyOptions { models: vec![spanwise::Family::Knn], ..Default::default() };
//! let outcome = spanwise::classify(&spanwise::Data::file(&table), &options, &spanwise::Run::default())?;
//! assert_eq!(outcome.summary.study.classes["healthy"], 10);
//! outcome.save(folder.path().join("states"), false)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![warn(missing_docs)]

mod backend;
mod bench;
#[doc(hidden)]
pub mod cli;
mod cpu;
mod dataset;
mod destination;
mod engine;
mod error;
mod features;
mod gpu;
mod learn;
mod limits;
mod matrix;
mod monitor;
mod outcome;
mod predict;
mod prose;
mod read;
mod report;
mod simd;
mod simulate;
mod stats;
mod stored;
mod sweep;
mod table;
mod transpose;
mod watch;
mod window;

pub use dataset::{Data, Until};
pub use engine::{Device, Extractor, Features, Settings};
pub use error::{Error, Result};
pub use features::{Band, Feature, FeatureSet, LONGEST_WINDOW, Quality, Selection, Tolerance, Window};
pub use gpu::{Adapter, AdapterKind, adapters};
pub use learn::{
    Chance, Choice, Classification, ClassifyOptions, Family, Method, ModelScores, Protocol, Run, Scores, SelectOptions,
    Selected, StudyFacts, classify, select,
};
pub use monitor::{
    Alarm, CompleteOptions, Completion, DetectMethod, DetectOptions, Detection, Errors, RegressOptions, Regression,
    complete, detect, regress,
};
pub use outcome::{Outcome, check_output};
pub use predict::predict;
pub use read::{Channel, Conventions, DateOrder, DecimalMark, Format, TimeUnit, TimeZone};
pub use simulate::{FileFormat, Simulation, State, Truth};
pub use stored::Model;
pub use sweep::{
    FileInfo, Gap, Inventory, Job, Progress, RecordingInfo, Report, Shard, Skipped, describe, shard_sizes, sweep,
    sweep_to_memory,
};
pub use table::WindowShape;
pub use watch::Watch;
pub use window::{Labels, Length};

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
