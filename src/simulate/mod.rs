//! A synthetic bridge: a beam under wind and traffic, whose stiffness follows the weather and its damage.

mod beam;
mod files;
mod response;

use std::collections::HashSet;
use std::f64::consts::TAU;
use std::fs;
use std::path::Path;

use chrono::DateTime;
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde::Serialize;

use crate::compute::thread_pool;
use crate::io::destination::{self, SIMULATED_TABLES};
use crate::io::read::calendar::{self, DAY, SECOND};
use crate::io::table::atomic;
use crate::{Error, Result};
use response::Response;

/// The list of what was simulated, in the archive's folder.
const TRUTH: &str = "truth.json";
/// The first of April 2024.
const START: i64 = 19_814 * DAY;

/// The condition of the bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// As built.
    Healthy,
    /// Cracked in the middle, which lowers the odd modes.
    MidspanCrack,
    /// Cracked at a quarter of the span, which lowers the second mode most.
    QuarterCrack,
    /// Weaker all along, which looks like warm weather.
    Softened,
}

crate::options::words!(State {
    Healthy: "healthy",
    MidspanCrack: "midspan_crack",
    QuarterCrack: "quarter_crack",
    Softened: "softened"
});

/// The kind of file to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// With a time column.
    Parquet,
    /// With a time column.
    Csv,
    /// Samples by sensors, with no rate or time.
    Npy,
}

crate::options::words!(FileFormat { Parquet: "parquet", Csv: "csv", Npy: "npy" });

/// An archive to simulate. The states follow each other in time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// Each gets a folder.
    pub states: Vec<State>,
    /// The fraction of the stiffness that is lost where there is damage.
    pub loss: f64,
    /// For each state.
    pub files: usize,
    /// The length of each file.
    pub seconds: f64,
    /// The time from the start of one file to the next, in seconds; at least their length.
    pub interval: f64,
    /// Accelerometers along the span.
    pub sensors: usize,
    /// In Hz.
    pub rate: f64,
    /// The kind of file.
    pub format: FileFormat,
    /// The same seed gives the same archive.
    pub seed: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        let states = vec![State::Healthy, State::MidspanCrack, State::QuarterCrack, State::Softened];
        Self {
            states,
            loss: 0.04,
            files: 12,
            seconds: 600.0,
            interval: 3600.0,
            sensors: 4,
            rate: 100.0,
            format: FileFormat::Parquet,
            seed: 0,
        }
    }
}

/// The facts behind one simulated file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Truth {
    /// Its path in the archive.
    pub source: String,
    /// Its state.
    pub label: State,
    /// In ISO 8601.
    pub start: String,
    /// In °C.
    pub temperature: f64,
    /// Of the modes, in Hz.
    pub frequencies: Vec<f64>,
    /// Their damping ratios.
    pub damping: Vec<f64>,
    /// For each mode, its deflection at each sensor. That of a healthy beam is a sine of amplitude 1.
    pub shapes: Vec<Vec<f64>>,
}

impl Simulation {
    fn rows(&self) -> usize {
        (self.seconds * self.rate).round() as usize
    }

    /// As the files of this format name it.
    fn channel(&self, sensor: usize) -> String {
        if self.format == FileFormat::Npy { sensor.to_string() } else { format!("acc_{}", sensor + 1) }
    }

    /// The samples in each file, over all sensors.
    pub fn samples_per_file(&self) -> usize {
        self.rows().saturating_mul(self.sensors)
    }

    fn check(&self) -> Result<()> {
        let count = self.files.saturating_mul(self.states.len());
        let problem = match () {
            () if !(1..=10_000_000).contains(&count) => "there must be from 1 to 10,000,000 files",
            () if !(1..=4096).contains(&self.sensors) => "‹sensors› must be from 1 to 4096",
            () if !(4.0..=100_000.0).contains(&self.rate) => "‹rate› must be from 4 to 100000 Hz",
            () if !(0.0..=0.5).contains(&self.loss) => "‹loss› must be a fraction from 0 to 0.5, such as 0.04",
            () if self.rows() < 2 => "‹duration› must cover two samples",
            () if self.spacing() * count as f64 > 2e9 => "the archive must span less than 60 years",
            () => return Ok(()),
        };
        Err(Error::Settings(problem.into()))
    }

    /// In whole seconds, which the files are named by.
    fn spacing(&self) -> f64 {
        self.interval.max(self.seconds).ceil()
    }

    /// The start, temperature and seed of each file.
    fn schedule(&self) -> Vec<(i64, f64, u64)> {
        let mut random = crate::compute::stats::random(self.seed);
        // Spells of weather last about three days.
        let memory = (-self.spacing() / (3.0 * 86_400.0)).exp();
        let mut spell = 0.0;
        let mut file = |index: usize| {
            let start = START + index as i64 * self.spacing() as i64 * SECOND;
            let days = start as f64 / DAY as f64;
            spell = memory * spell + 3.0 * (1.0 - memory * memory).sqrt() * random.sample::<f64, _>(StandardNormal);
            let celsius =
                10.0 - 10.0 * (TAU * (days - 20.0) / 365.25).cos() - 4.0 * (TAU * (days - 0.15)).cos() + spell;
            (start, celsius, random.random())
        };
        (0..self.files * self.states.len()).map(&mut file).collect()
    }

    /// One file's worth of a healthy bridge, a vector for each sensor.
    pub(crate) fn in_memory(&self) -> Vec<Vec<f32>> {
        Response::new(&beam::modes(State::Healthy, 0.0), 1.0, self.sensors, self.rate, self.seed).record(self.rows())
    }

    /// Writes the archive with its `truth.json`, `sensors.csv` and `weather.csv` to a folder that is new or empty.
    /// With `overwrite`, it may be an earlier simulation's, which is replaced once the new one is whole.
    pub fn write(
        &self,
        folder: &Path,
        overwrite: bool,
        threads: Option<usize>,
        file_done: impl Fn() + Sync,
    ) -> Result<Vec<Truth>> {
        self.check()?;
        let failed = |cause: std::io::Error| Error::output(folder, cause);
        destination::check_folder(folder, &[])?;
        fs::create_dir_all(folder).map_err(failed)?;
        let earlier = earlier_sources(folder, overwrite)?;
        let draft = atomic::DraftFolder::new(folder).map_err(failed)?;
        let modes: Vec<_> = self.states.iter().map(|&state| beam::modes(state, self.loss)).collect();
        let write = |(index, (start, temperature, seed)): (usize, _)| {
            let (label, modes) = (self.states[index / self.files], &modes[index / self.files]);
            let response = Response::new(modes, beam::stiffness_at(temperature), self.sensors, self.rate, seed);
            let time = DateTime::from_timestamp_nanos(start).format("%Y-%m-%d_%H%M%S");
            let source = format!("{label}/{time}.{}", format!("{:?}", self.format).to_lowercase());
            let truth = Truth {
                source,
                label,
                start: calendar::format(start),
                temperature,
                frequencies: response.frequencies(),
                damping: vec![response::DAMPING; response.frequencies().len()],
                shapes: response.shapes(),
            };
            files::write(&draft.path().join(&truth.source), self, response, start).map(|()| file_done())?;
            Ok(truth)
        };
        let truths: Vec<_> = thread_pool(threads)?
            .install(|| self.schedule().into_par_iter().enumerate().map(write).collect::<Result<_>>())?;
        let names = || truths.iter().map(|truth| truth.source.as_str()).chain(SIMULATED_TABLES.map(|table| table.0));
        if let Some(taken) =
            names().find(|&name| !earlier.contains(name) && folder.join(name).symlink_metadata().is_ok())
        {
            return Err(Error::output(&folder.join(taken), "it is not a part of the earlier simulation; move it away"));
        }
        let place = || -> std::io::Result<()> {
            fs::write(draft.path().join(TRUTH), serde_json::to_string_pretty(&truths)?)?;
            for ((name, _), text) in SIMULATED_TABLES.iter().zip(files::tables(self, &truths)) {
                fs::write(draft.path().join(name), text)?;
            }
            earlier.iter().for_each(|source| _ = fs::remove_file(folder.join(source)));
            self.states.iter().try_for_each(|state| fs::create_dir_all(folder.join(state.to_string())))?;
            names().chain([TRUTH]).try_for_each(|name| fs::rename(draft.path().join(name), folder.join(name)))
        };
        place().map_err(failed)?;
        Ok(truths)
    }
}

/// The files of the simulation that is to be replaced. Nothing else in the folder is ever removed.
fn earlier_sources(folder: &Path, overwrite: bool) -> Result<HashSet<String>> {
    let is_visible = |entry: &fs::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
    if !fs::read_dir(folder).map_err(|cause| Error::output(folder, cause))?.flatten().any(|entry| is_visible(&entry)) {
        return Ok(HashSet::new());
    }
    let truths: Option<Vec<serde_json::Value>> =
        fs::read(folder.join(TRUTH)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let inside =
        |source: &&str| Path::new(source).components().all(|part| matches!(part, std::path::Component::Normal(_)));
    let is_own = |truth: &serde_json::Value| {
        ["source", "label", "start", "temperature", "frequencies"].iter().all(|key| truth.get(key).is_some())
    };
    match truths.filter(|truths| !truths.is_empty() && truths.iter().all(is_own)) {
        Some(truths) if overwrite => {
            // Simulations without shapes had no tables either, so any there are the user's own.
            let is_unchanged = |(name, start): &(&str, &str)| {
                truths[0].get("shapes").is_some()
                    && fs::read(folder.join(name)).is_ok_and(|text| text.starts_with(start.as_bytes()))
            };
            let tables = SIMULATED_TABLES.into_iter().filter(is_unchanged).map(|table| table.0);
            Ok(truths
                .iter()
                .filter_map(|truth| truth["source"].as_str())
                .filter(inside)
                .chain(tables)
                .map(Into::into)
                .collect())
        }
        Some(_) => Err(Error::output(folder, "it holds a simulation; give ‹overwrite› to replace it")),
        None => Err(Error::output(folder, "it holds other files; name a new or an empty folder")),
    }
}
