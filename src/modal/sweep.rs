//! The modes of every window of some recordings.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::analysis::ModalAnalysis;
use super::identify::Identifier;
use super::listing::{WindowModes, few_windows};
use super::report::{self, Shown};
use super::sensors::Sensors;
use crate::compute::Window;
use crate::compute::engine::Engine;
use crate::io::destination::{self, Kind};
use crate::io::read::calendar;
use crate::io::table::atomic;
use crate::sweep::{self, FirstWindow};
use crate::{Band, Device, Error, Job, Length, Progress, Report, Result, Run};

/// Unless the job says otherwise, gaps up to this share of the window and these seconds are bridged.
const GAP_SHARE: f64 = 0.01;
const LONGEST_GAP: f64 = 5.0;
const GAP_OF_WHOLE_RECORDINGS: f64 = 1.0;

/// How to find modes. The [`Job`] says in which files and windows.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModesOptions {
    /// Only the modes in this band. The default is everything up to 45% of the rate.
    pub band: Option<Band>,
    /// Leave out a recording that is shorter than the window, instead of taking it whole.
    pub full_windows_only: bool,
    /// A page of HTML to write, which shows how the modes of the first window were found.
    pub report: Option<PathBuf>,
    /// For that page, a table of `channel` and `x` in metres, and optionally `y`, `z` and `direction`.
    pub sensors: Option<PathBuf>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

impl ModesOptions {
    /// The window that the command takes by default.
    pub const WINDOW: Length = Length::Seconds(600.0);
}

/// The summary of [`modes`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModesSummary {
    /// What was read and written.
    #[serde(flatten)]
    pub sweep: Report,
    /// What the table holds, if that is only a few windows.
    pub modes: Option<Vec<WindowModes>>,
}

/// Cuts files into windows, and writes a row for each window and mode.
///
/// A file that cannot be used is skipped and listed in the summary. It is an error if none can be.
///
/// ```
/// use spanwise::{Data, Job, ModesOptions, Run, Simulation, State, TrackOptions};
///
/// # let folder = tempfile::tempdir()?;
/// # let (archive, table) = (folder.path().join("archive"), folder.path().join("modes.parquet"));
/// let mut simulation = Simulation::default();
/// (simulation.states, simulation.files) = (vec![State::Healthy], 3);
/// simulation.write(&archive, false, None, || {})?;
///
/// let job = Job::new([&archive], ModesOptions::WINDOW, &table);
/// let summary = spanwise::modes(&job, &ModesOptions::default(), &Run::default(), |_progress| {})?;
/// assert_eq!(summary.sweep.windows, 3);
///
/// let tracks = spanwise::track(&Data::file(&table), &TrackOptions::default(), &Run::default())?;
/// assert!((tracks.summary.modes[1].frequency - 6.4).abs() < 0.1);
/// tracks.save(folder.path().join("tracks"), false)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn modes(job: &Job, options: &ModesOptions, run: &Run, progress: impl FnMut(Progress)) -> Result<ModesSummary> {
    let ((), sweep) = with_report(job, options, run, None, |engine, analysis, job| {
        sweep::to_files(engine, analysis, job, progress).map(|report| ((), report))
    })?;
    Ok(ModesSummary { modes: job.shard.is_none().then(|| few_windows(&sweep)).flatten(), sweep })
}

/// As [`modes`], but the table comes back in at least one batch, and the job's `output` plays no part.
///
/// With `signals`, those stand in for its `inputs`: a channel for each numeric column, and perhaps a column of times.
pub fn modes_to_memory(
    job: &Job,
    options: &ModesOptions,
    run: &Run,
    signals: Option<RecordBatch>,
) -> Result<(Vec<RecordBatch>, Report)> {
    with_report(job, options, run, signals.clone(), |engine, analysis, job| {
        sweep::to_memory(engine, analysis, job, signals)
    })
}

fn with_report<T>(
    job: &Job,
    options: &ModesOptions,
    run: &Run,
    signals: Option<RecordBatch>,
    work: impl FnOnce(&mut Engine, &ModalAnalysis, &Job) -> Result<(T, Report)>,
) -> Result<(T, Report)> {
    let gap = match job.window {
        Length::Seconds(seconds) => Length::Seconds((GAP_SHARE * seconds).min(LONGEST_GAP)),
        Length::Samples(samples) => Length::Samples((GAP_SHARE * samples as f64).ceil() as usize),
        Length::All => Length::Seconds(GAP_OF_WHOLE_RECORDINGS),
    };
    let job = &Job { fill_gaps: job.fill_gaps.or(Some(gap)), ..job.clone() };
    let analysis = ModalAnalysis::new(options.band, !options.full_windows_only);
    let mut engine = Engine::new(Device::Cpu, run.threads)?;
    engine.watch = run.watch.clone();

    // The page is made first, so that a fault of its options does not show only after hours of work.
    let page = match &options.report {
        Some(path) => {
            let others = job.inputs.iter().chain(&options.sensors);
            destination::check_beside(path, &job.output)?;
            destination::check_file(path, Kind::Report, job.overwrite, &Vec::from_iter(others.cloned()))?;
            let sensors = options.sensors.as_deref().map(Sensors::read).transpose()?;
            let first = sweep::first_window(&engine, &analysis, job, signals)?;
            first.map(|first| engine.pool.install(|| page(&first, options.band, sensors))).transpose()?
        }
        None if options.sensors.is_some() => {
            return Err(Error::Settings("‹sensors› is for the drawings in ‹report›".into()));
        }
        None => None,
    };
    let (table, mut report) = work(&mut engine, &analysis, job)?;
    match (&options.report, page) {
        (Some(path), Some(page)) => atomic::write(path, page.as_bytes(), job.overwrite)?,
        (Some(_), None) => report.notices.push("there is no window to draw a report of".into()),
        (None, _) => {}
    }
    report.notices.extend((run.device == Device::Gpu).then(|| "modes are found on the CPU alone".into()));
    report.columns = 0;
    Ok((table, report))
}

fn page(first: &FirstWindow, band: Option<Band>, sensors: Option<Sensors>) -> Result<String> {
    let channels: Vec<Window> = first.samples.iter().map(|samples| samples[..].into()).collect();
    let (samples, rate) = (channels[0].len(), first.rate);
    let start = first.time.map_or_else(|| format!("sample {}", first.start_sample), calendar::format);
    let subject = format!("{}: {} s at {} Hz, from {start}", first.source, (samples as f64 / rate) as f32, rate as f32);
    let places = sensors.map(|sensors| sensors.places(&first.channels)).transpose()?;
    let window = Shown { subject, names: &first.channels, channels: &channels, rate };
    Ok(report::page(&window, &Identifier::new(samples, rate, band), places.as_ref()).html())
}
