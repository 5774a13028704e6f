//! The health of each sensor of an archive.
//!
//! A sweep measures every window into a temporary table. That is read three times: for the sensors and their spans,
//! for the measures, which are then judged in the order of time, and for the pictures.

mod analysis;
mod archive;
mod figures;
mod history;
mod measures;
mod pictures;
mod png;
mod report;
mod rules;
mod sorter;
mod spectrum;
mod spikes;
mod summary;
mod timeline;

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use serde::Deserialize;

use crate::compute::engine::Engine;
use crate::io::destination;
use crate::io::table::atomic::{DraftFolder, folder_of};
use crate::io::table::{Writer, part_paths};
use crate::{Band, Device, Error, Job, Length, Outcome, Progress, Report, Result, Run, check_output, sweep};
use analysis::{MEASURES, Measuring, WindowTable};
use archive::Layout;
use history::History;
use pictures::Pictures;
pub use rules::FaultKind;
use sorter::{Record, Sorter};
pub use summary::{SensorCheck, SensorHealth};
use timeline::Timeline;

/// How to check sensors. The [`Job`] says in which files and windows.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckOptions {
    /// The frequencies that the spectra show; a narrower band gives a finer resolution. The default is all.
    pub band: Option<Band>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

impl CheckOptions {
    /// The window that the command takes by default.
    pub const WINDOW: Length = Length::Seconds(60.0);
}

/// Finds the faults of each sensor, and draws the whole archive on one page. The table is `faults`.
///
/// The job's `output` is the folder that the outcome is meant for, and may be empty. It is checked before the work,
/// and temporary files go on its disk. A file that cannot be used is skipped and listed in the summary.
///
/// ```
/// use spanwise::{CheckOptions, Job, Run, Simulation};
///
/// # let folder = tempfile::tempdir()?;
/// # let (archive, health) = (folder.path().join("archive"), folder.path().join("health"));
/// let mut simulation = Simulation::default();
/// simulation.files = 1;
/// simulation.write(&archive, false, None, || {})?;
///
/// let job = Job::new([&archive], CheckOptions::WINDOW, &health);
/// let outcome = spanwise::check(&job, &CheckOptions::default(), &Run::default(), |_progress| {})?;
/// assert_eq!((outcome.summary.sensors.len(), outcome.summary.faulty_windows), (4, 0));
/// outcome.save(&health, false)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check(
    job: &Job,
    options: &CheckOptions,
    run: &Run,
    progress: impl FnMut(Progress),
) -> Result<Outcome<SensorCheck>> {
    let outcome =
        measured_by(job, options, run, |engine, analysis, job| sweep::to_files(engine, analysis, job, progress))?;
    Ok(Outcome { inputs: job.inputs.clone(), ..outcome })
}

/// As [`check`], of signals in memory: a channel for each numeric column, and perhaps a column of times.
/// The job's first input, if it has one, is only the name in the column `source`.
pub fn check_signals(
    signals: RecordBatch,
    job: &Job,
    options: &CheckOptions,
    run: &Run,
) -> Result<Outcome<SensorCheck>> {
    measured_by(job, options, run, |engine, analysis, job| {
        let (batches, report) = sweep::to_memory(engine, analysis, job, Some(signals))?;
        let schema = batches[0].schema();
        let mut writer = Writer::create(&job.output, &schema)?;
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        let metadata = crate::io::table::Metadata::of_schema(&schema).map_err(Error::Failed)?;
        writer.finish(metadata.as_ref(), false).map(|()| report)
    })
}

/// `measure` writes the table of windows to the output of the job that it is given.
fn measured_by(
    job: &Job,
    options: &CheckOptions,
    run: &Run,
    measure: impl FnOnce(&mut Engine, &Measuring, &Job) -> Result<Report>,
) -> Result<Outcome<SensorCheck>> {
    let parent = if job.output.as_os_str().is_empty() {
        std::env::temp_dir()
    } else {
        destination::check_folder(&job.output, &job.inputs)?;
        check_output(&job.output, job.overwrite)?;
        if job.output.is_dir() { &job.output } else { folder_of(&job.output) }.into()
    };
    let scratch = DraftFolder::new(&parent).map_err(|cause| Error::output(&parent, cause))?;
    // Only a folder takes a shard.
    let output = scratch.path().join(if job.shard.is_some() { "windows" } else { "windows.parquet" });
    let job = &Job { output, wide: false, overwrite: false, ..job.clone() };
    let mut engine = Engine::new(Device::Cpu, run.threads)?;
    engine.watch = run.watch.clone();
    let mut report = measure(&mut engine, &Measuring::new(options.band), job)?;
    if report.rows == 0 {
        return Err(Error::Settings("this ‹shard› has no window to check".into()));
    }
    report.notices.extend((run.device == Device::Gpu).then(|| "sensors are checked on the CPU alone".into()));
    let parts = if job.shard.is_some() { part_paths(&job.output) } else { Ok(vec![job.output.clone()]) };
    let table = WindowTable { parts: parts.map_err(|cause| Error::output(&parent, cause))?, watch: run.watch.clone() };
    engine.pool.install(|| judge(&table, job, scratch.path(), report))
}

fn judge(table: &WindowTable, job: &Job, scratch: &Path, sweep: Report) -> Result<Outcome<SensorCheck>> {
    let (layout, failed) = (Layout::of(table)?, |cause| Error::output(scratch, cause));
    let (archive, mut placer) = (&layout.archive, layout.placer());
    let mut histories = vec![History::default(); archive.sensors.len()];
    let mut sorter = Sorter::new(scratch, job.memory / 64).map_err(failed)?;
    table.read(Some(MEASURES), |window| {
        let place = placer.place(&window);
        let record = Record {
            time: place.time,
            length: window.length,
            start_sample: window.start_sample,
            sensor: place.sensor as u32,
            file: place.file as u32,
            missing_samples: window.missing_samples as u32,
            clipped: window.flags.contains("clipped").into(),
            measures: window.value(),
        };
        histories[place.sensor].add(&record);
        sorter.push(record).map_err(failed)
    })?;

    let (usual, is_a_shard) = (history::usual_of_each(histories, &archive.sensors), job.shard.is_some());
    let mut timeline = Timeline::new(archive, &usual, job.hop, is_a_shard);
    let follow = |record| {
        timeline.add(record);
        table.watch.check().is_ok()
    };
    sorter.drain(follow).map_err(failed)?;
    table.watch.check()?;
    timeline.finish();

    let summary = SensorCheck::new(archive, &timeline, &usual, sweep, is_a_shard);
    let mut pictures = report::wanted_pictures(&summary, &timeline);
    Pictures::gather(&mut pictures, table, &layout)?;
    let subject =
        job.inputs.first().map_or(PathBuf::new(), |input| std::path::absolute(input).unwrap_or(input.clone()));
    let page = report::Findings { summary: &summary, archive, timeline: &timeline }.page(&subject, &pictures);
    Ok(Outcome::new(summary, vec![("faults", summary::faults_table(archive, &timeline))], None, page))
}
