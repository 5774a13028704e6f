//! Files to a table, as a pipeline: readers, then the engine, then a writer, all at work at once.

mod analysis;
mod assembly;
mod batching;
mod discover;
mod file;
mod fingerprint;
mod first_window;
mod folder;
mod forecast;
mod info;
mod job;
mod joining;
mod locks;
mod manifest;
mod notes;
mod open_file;
mod output;
mod overwrite;
mod parts;
mod pipeline;
mod placement;
mod plan;
mod reading;
mod report;
mod roster;
mod seen;
mod spill;
mod stations;
mod survey;
mod wide;

use std::time::Instant;

use arrow_array::RecordBatch;

use crate::compute::engine::Engine;
use crate::{Error, Result};
pub use analysis::{Analysis, Subject};
use discover::Known;
pub use first_window::{FirstWindow, first_window};
pub use forecast::check_memory;
pub use info::{FileInfo, Gap, Inventory, RecordingInfo, describe, describe_with};
pub use job::{Job, Shard};
use pipeline::{SMALL_BYTES, Sweep};
use plan::Ends;
pub use report::{FlagReport, Report, Skipped, StationReport};

/// How far a sweep has come, in bytes of input.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Done.
    pub bytes: u64,
    /// In all.
    pub total_bytes: u64,
    /// About what the run will write. Only spectra tell.
    pub expected_bytes: Option<u64>,
}

/// Cuts files into windows and writes what the analysis makes of them.
///
/// A file that cannot be used is skipped and listed in the report. It is an error if none can be.
pub fn to_files(
    engine: &mut Engine,
    analysis: &dyn Analysis,
    job: &Job,
    mut progress: impl FnMut(Progress),
) -> Result<Report> {
    let started = Instant::now();
    let (_, mut report) =
        engine.job(|engine| Sweep::new(engine, analysis, job, started)?.run(Ends::Files, &mut progress))?;
    if let Err(error) = report.keep_skipped_list(job.shard) {
        report.notices.push(error.to_string());
    }
    Ok(report)
}

/// As [`to_files`], but the table comes back in at least one batch, and the job's `output` plays no part.
///
/// With `signals`, those stand in for its `inputs`: a channel for each numeric column, and perhaps a column of times.
/// The first input, if there is one, is then only the name in the column `source`.
pub fn to_memory(
    engine: &mut Engine,
    analysis: &dyn Analysis,
    job: &Job,
    signals: Option<RecordBatch>,
) -> Result<(Vec<RecordBatch>, Report)> {
    if job.shard.is_some() {
        return Err(Error::Settings("‹shard› needs a folder as the output".into()));
    }
    let (pool, is_small) =
        (engine.pool.clone(), signals.as_ref().is_some_and(|table| table.get_array_memory_size() <= SMALL_BYTES));
    let (started, ends) = (Instant::now(), || signals.clone().map_or(Ends::FilesToMemory, Ends::Memory));
    let mut run = || engine.job(|engine| Sweep::new(engine, analysis, job, started)?.run(ends(), &mut |_| {}));
    // A small job goes to the pool once, where a large one does so at each step and leaves the waiting to this thread.
    if is_small { pool.install(run) } else { run() }
}

/// The bytes of input in each of `count` shards, if each file is a unit of work.
pub fn shard_sizes(job: &Job, count: u32) -> Result<Vec<u64>> {
    let mut sizes = vec![0; count as usize];
    for source in plan::list(job)?.recordings(&Known::default())?.sources.iter().filter(|_| count > 0) {
        sizes[Shard::index_of(&source.name, count) as usize] += source.bytes().max(1);
    }
    Ok(sizes)
}
