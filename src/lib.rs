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
//!
//! [`read`] gives a recording of any format as an array, and [`Data::array`] lets the analyses take one.
//! [`predict_with`] applies a saved [`Model`] to a table, an array or recordings.
//!
//! [`check`] finds faulty sensors, and [`spectra()`] writes whole spectra.
//! [`modes`] finds the natural frequencies, damping and mode shapes in files, [`identify_modes`] in an array, and
//! [`track`] links them over time.
//!
//! For sweeps of large files, make `mimalloc::MiMalloc` your program's `#[global_allocator]`, as the command does. The
//! allocator of GNU/Linux gives each block of samples back to the system, which can nearly double a light sweep's time.
#![warn(missing_docs)]

mod bench;
#[doc(hidden)]
pub mod cli;
mod compute;
mod dataset;
mod error;
mod features;
mod io;
mod learn;
mod limits;
mod modal;
mod monitor;
mod options;
mod predict;
mod prose;
mod report;
mod signal;
mod simulate;
mod spectra;
mod spelling;
mod sweep;
mod watch;

pub use compute::device::Device;
pub use compute::gpu::{Adapter, AdapterKind, adapters};
pub use compute::{LONGEST_WINDOW, Quality, Run, Window};
pub use dataset::{ColumnInfo, Data, FlaggedWindows, ReadOptions, Signals, Until, info, read, read_all};
pub use error::{Cause, Error, ErrorKind, Result};
pub use features::{Extractor, Feature, FeatureSet, Features, Selection, Settings, Tolerance, sweep, sweep_to_memory};
pub use io::model::Model;
pub use io::read::{Channel, Conventions, DateOrder, DecimalMark, Format, TimeUnit, TimeZone};
pub use io::table::{Axis, WindowShape};
pub use learn::{
    Chance, Choice, Classification, ClassifyOptions, Family, Method, ModelScores, Protocol, Scores, SelectOptions,
    Selected, SensorRank, StudyFacts, classify, select,
};
pub use modal::{
    Complex64, LeftOutTrack, Mode, ModesOptions, ModesSummary, Reason, TrackOptions, TrackedMode, Tracking,
    WindowModes, identify_modes, mac, modes, modes_to_memory, track,
};
pub use monitor::check::{CheckOptions, FaultKind, SensorCheck, SensorHealth, check, check_signals};
pub use monitor::{
    Alarm, Change, CompleteOptions, Completion, DetectMethod, DetectOptions, Detection, Errors, RegressOptions,
    Regression, SensorFault, Status, complete, detect, regress,
};
pub use predict::{Assessment, PredictOptions, Verdict, predict, predict_with};
pub use report::{Outcome, ResultFiles, check_output};
pub use signal::{Band, Labels, Length, Passband};
pub use simulate::{FileFormat, Simulation, State, Truth};
pub use spectra::{Spectra, SpectraKind, SpectraOptions, spectra, spectra_of_windows, spectra_to_memory};
pub use spelling::Spelling;
pub use sweep::{
    FileInfo, FlagReport, Gap, Inventory, Job, Progress, RecordingInfo, Report, Shard, Skipped, StationReport,
    describe, describe_with, shard_sizes,
};
pub use watch::Watch;

/// For `benches/fits.rs`, which times parts that no call of the library runs alone.
#[doc(hidden)]
pub mod timing {
    pub use crate::learn::timing::{Sample, time_kernels};
    pub use crate::monitor::time_boosting;
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
