//! Times the engine on a simulated bridge, and compares the devices' results.

use std::path::Path;
use std::time::Instant;

use ndarray::ArrayView2;
use serde::Serialize;

use crate::compute::engine::Engine;
use crate::compute::stats::median;
use crate::features::FeatureAnalysis;
use crate::io::rows::ListColumn;
use crate::io::table::columns::{floats, integers, table, texts};
use crate::io::table::write_table;
use crate::learn::timing::Timing;
use crate::spectra::analysis::SpectraAnalysis;
use crate::spectra::{SpectraKind, SpectraOptions};
use crate::sweep::{Analysis, to_files};
use crate::{AdapterKind, Error, FeatureSet, Job, Length, Result, Selection, Simulation, Tolerance, Window};

const RATE: f64 = 100.0;
/// Simulated samples. A longer signal repeats them, which is no quicker to compute.
const DISTINCT_SAMPLES: usize = 1 << 22;
/// Of a window of `coupling`.
const CHANNELS: usize = 8;
const FILES: usize = 8;
/// Each figure is the median of this many runs, after one to warm up.
const RUNS: usize = 5;
/// Rows that are kept to compare the devices.
const COMPARED_ROWS: usize = 256;

/// The spectra of a run are held in memory, and written to a file.
const MOST_SPECTRA_BYTES: u64 = 1 << 28;
/// Of a spectrum's peak, for both devices together.
const SPECTRA_TOLERANCE: f32 = 2e-4;

/// What is timed.
#[derive(Clone, Copy)]
pub enum Workload {
    Features(FeatureSet),
    Spectra(SpectraKind),
}

/// The speed of one workload at one window length.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    pub device: String,
    /// The adapter is an emulator, so this is not a GPU's speed.
    pub software: bool,
    pub set: String,
    pub window: usize,
    pub samples: usize,
    pub threads: usize,
    /// In samples per second.
    pub from_memory: f64,
    pub from_files: f64,
    /// In nanoseconds per sample; on the CPU, of one thread.
    pub stages: Vec<(&'static str, f64)>,
    #[serde(skip)]
    first_rows: Vec<Vec<f64>>,
}

/// How two devices' results compare.
#[derive(Clone, Debug, Serialize)]
pub struct Agreement {
    pub set: String,
    pub window: usize,
    pub values: usize,
    /// Values that differ by more than both devices' tolerances together.
    pub outside: usize,
    /// Columns in which over 2% of the rows do. Fewer are near ties, such as between two peaks.
    pub disagreeing: Vec<String>,
}

impl Workload {
    fn name(self) -> String {
        match self {
            Self::Features(set) => set.to_string(),
            Self::Spectra(kind) => kind.to_string(),
        }
    }

    /// Those of a row.
    pub fn channels(self) -> usize {
        if matches!(self, Self::Features(set) if Selection::from(set).is_coupling()) { CHANNELS } else { 1 }
    }

    fn analysis(self) -> Result<Box<dyn Analysis>> {
        Ok(match self {
            Self::Features(set) => Box::new(FeatureAnalysis::new(set.into(), None)?),
            Self::Spectra(kind) => Box::new(SpectraAnalysis::new(&SpectraOptions { kind, ..Default::default() })?),
        })
    }

    pub fn check(self, window: usize) -> Result<()> {
        self.analysis()?.check(window, Some(RATE))
    }
}

pub struct Signal(Vec<f32>);

impl Signal {
    pub fn new(samples: usize, seed: u64) -> Self {
        let simulation = Simulation {
            sensors: 1,
            seconds: samples.min(DISTINCT_SAMPLES) as f64 / RATE,
            rate: RATE,
            seed,
            ..Simulation::default()
        };
        Self(simulation.in_memory()[0].iter().copied().cycle().take(samples).collect())
    }

    /// About `samples` of it, in at least one window.
    pub fn measure(&self, engine: &mut Engine, work: Workload, window: usize, samples: usize) -> Result<Measurement> {
        let (analysis, channels) = (&*work.analysis()?, work.channels());
        let most =
            if analysis.has_large_rows() { MOST_SPECTRA_BYTES / analysis.row_bytes(window, RATE) } else { u64::MAX };
        let rows = ((samples / (channels * window)) as u64).min(most).max(1) as usize;
        let signal = &self.0[..rows * channels * window];
        let kernel = analysis.kernel(window, RATE, &Vec::from_iter((0..channels).map(|number| number.to_string())))?;
        let windows: Vec<Window> = signal.chunks(window).map(Into::into).collect();
        let values = engine.compute(kernel.clone(), &windows)?.values;
        let profiled = if engine.adapter().is_some() {
            windows.len()
        } else {
            DISTINCT_SAMPLES.div_ceil(window).next_multiple_of(channels).min(windows.len())
        };
        let (profiled, stages) = engine.profile(kernel.clone(), &windows[..profiled])?;

        let folder = tempfile::tempdir().map_err(|cause| Error::output(&std::env::temp_dir(), cause))?;
        for (part, number) in signal.chunks(windows.len().div_ceil(FILES * channels) * channels * window).zip(0..) {
            let path = folder.path().join(format!("{number}.npy"));
            let by_channel =
                ArrayView2::from_shape((channels, part.len() / channels), part).expect("it has whole rows");
            ndarray_npy::write_npy(&path, &by_channel)
                .map_err(|cause| Error::output(&path, crate::Cause::of(cause)))?;
        }
        let job = Job::new([folder.path()], Length::Samples(window), folder.path().join("features.parquet"));
        let job = Job { rate: Some(RATE), overwrite: true, ..job };
        to_files(engine, analysis, &job, |_| {})?;
        // They take turns, so that a slow spell of the machine slows both.
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            times[0].push(timed(|| engine.compute(kernel.clone(), &windows))?);
            times[1].push(timed(|| to_files(engine, analysis, &job, |_| {}))?);
        }
        let [seconds, file_seconds] = times.map(|mut times| median(&mut times));

        Ok(Measurement {
            device: engine.adapter().map_or("cpu".into(), |adapter| adapter.name.clone()),
            software: engine.adapter().is_some_and(|adapter| adapter.kind == AdapterKind::Software),
            set: work.name(),
            window,
            samples: signal.len(),
            threads: engine.pool.current_num_threads(),
            from_memory: signal.len() as f64 / seconds,
            from_files: signal.len() as f64 / file_seconds,
            stages: stages
                .iter()
                .map(|stage| (stage.stage, stage.time.as_secs_f64() * 1e9 / (profiled * channels * window) as f64))
                .collect(),
            first_rows: values.chunks(kernel.size().values).take(COMPARED_ROWS).map(|row| row.to_vec()).collect(),
        })
    }

    pub fn compare(&self, work: Workload, first: &Measurement, second: &Measurement) -> Agreement {
        if let Workload::Features(set) = work {
            return self.compare_features(Selection::from(set).columns(), first, second);
        }
        let (mut values, mut outside) = (0, 0);
        for rows in first.first_rows.iter().zip(&second.first_rows) {
            let [ours, theirs] = [rows.0, rows.1].map(|row| ListColumn::items(row));
            let allowed = SPECTRA_TOLERANCE * theirs.iter().fold(0.0, |peak: f32, value| peak.max(value.abs()));
            let agreeing = ours.iter().zip(theirs).filter(|(ours, theirs)| (*ours - *theirs).abs() <= allowed).count();
            (values, outside) = (values + theirs.len(), outside + ours.len().max(theirs.len()) - agreeing);
        }
        let disagreeing = Vec::from_iter((outside > 0).then(|| work.name()));
        Agreement { set: work.name(), window: first.window, values, outside, disagreeing }
    }

    fn compare_features(&self, columns: &[String], first: &Measurement, second: &Measurement) -> Agreement {
        let (mut outside, mut rows) = (vec![0; columns.len()], 0);
        for ((ours, theirs), window) in first.first_rows.iter().zip(&second.first_rows).zip(self.0.chunks(first.window))
        {
            let tolerance = Tolerance::of(&window.iter().map(|&sample| sample.into()).collect::<Vec<_>>(), RATE);
            for (ours, theirs) in ours.chunks(columns.len()).zip(theirs.chunks(columns.len())) {
                for (((outside, column), ours), theirs) in outside.iter_mut().zip(columns).zip(ours).zip(theirs) {
                    *outside += usize::from(
                        ours.is_nan() != theirs.is_nan() || !tolerance.allows(column, *ours, ours.midpoint(*theirs)),
                    );
                }
                rows += 1;
            }
        }
        let disagreeing =
            columns.iter().zip(&outside).filter(|&(_, &count)| 50 * count > rows).map(|(column, _)| column.clone());
        Agreement {
            set: first.set.clone(),
            window: first.window,
            values: rows * columns.len(),
            outside: outside.iter().sum(),
            disagreeing: disagreeing.collect(),
        }
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    work().map(|_| started.elapsed().as_secs_f64())
}

/// A row for each measurement and each of `memory`, `files` and the stages, and one for each kernel of learning.
pub fn write(path: &Path, measurements: &[Measurement], timings: &[Timing], overwrite: bool) -> Result<()> {
    let mut rows = Vec::new();
    for m in measurements {
        let parts = [("memory", 1e9 / m.from_memory), ("files", 1e9 / m.from_files)]
            .into_iter()
            .chain(m.stages.iter().copied());
        rows.extend(
            parts.map(|(part, nanoseconds)| (&m.device, m.threads, m.set.as_str(), m.window, part, nanoseconds)),
        );
    }
    rows.extend(timings.iter().map(|t| (&t.device, t.threads, "learning", t.rows[0], t.kernel, 1e9 / t.per_second)));
    let columns = [
        ("device", texts(rows.iter().map(|row| row.0))),
        ("threads", integers(rows.iter().map(|row| row.1))),
        ("set", texts(rows.iter().map(|row| row.2))),
        ("window", integers(rows.iter().map(|row| row.3))),
        ("part", texts(rows.iter().map(|row| row.4))),
        ("nanoseconds_per_sample", floats(rows.iter().map(|row| row.5))),
        ("samples_per_second", floats(rows.iter().map(|row| 1e9 / row.5))),
    ];
    write_table(path, &table(columns), overwrite)
}
