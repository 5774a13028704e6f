//! Files to a table, as a pipeline: readers, then the engine, then a writer, all at work at once.

mod assembly;
mod batching;
mod discover;
mod folder;
mod held;
mod info;
mod job;
mod locks;
mod output;
mod reading;
mod report;
mod wide;

use std::collections::HashSet;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Instant;

use rayon::prelude::*;

use crate::read::contain_panics;
use crate::table::atomic;
use crate::window::{Labeller, Labels, Length};
use crate::{Error, Extractor, Result};
use assembly::Assembly;
use batching::{Computed, Packed, Packer, Ready};
use discover::{Found, Source, discover};
use folder::{Contents, Folder};
pub use info::{FileInfo, Gap, Inventory, RecordingInfo, describe};
pub use job::{Job, Shard};
use output::Output;
use reading::{Event, Readers, channel_names, open_wanted};
pub use report::{Report, Skipped};

/// How far a sweep has come, in bytes of input.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Done.
    pub bytes: u64,
    /// In all.
    pub total_bytes: u64,
}

/// Cuts files into windows and writes their features.
///
/// A file that cannot be used is skipped and listed in the report. It is an error if none can be.
pub fn sweep(extractor: &mut Extractor, job: &Job, mut progress: impl FnMut(Progress)) -> Result<Report> {
    let started = Instant::now();
    let (settings, pool) = (extractor.settings().clone(), extractor.pool());
    job.check(&settings)?;
    let labeller = Labeller::new(&job.labels, &job.conventions)?;
    let (found, output, contents) = pool.install(|| {
        let labels = if let Labels::Table(path) = &job.labels { Some(path.as_path()) } else { None };
        let found = discover(&job.inputs, &Vec::from_iter([job.output.as_path()].into_iter().chain(labels)))?;
        let mut table = job.table_settings(&settings);
        let (folder, contents) = if job.writes_folder() {
            Folder::open(job, &table, &found.sources, &labeller).map(|(folder, contents)| (Some(folder), contents))?
        } else {
            atomic::check_free(&job.output, job.overwrite).map(|()| (None, Contents::default()))?
        };
        if job.wide {
            table.wide = contents
                .settings
                .clone()
                .and_then(|stored| stored.wide)
                .or_else(|| Some(all_channels(job, &found.sources)));
        }
        Ok((found, Output::new(job, &settings, table, folder)?, contents))
    })?;

    let Found { mut sources, strays, unreachable } = found;
    sources.retain(|source| job.shard.is_none_or(|shard| shard.holds(&source.name)));
    let own_files = sources.len();
    sources.retain(|source| !contents.current.contains(&source.name));
    extractor.expect(match contents.device.as_deref() {
        Some("gpu") => u64::MAX,
        Some(_) => 0,
        None => expected_samples(job, &sources),
    })?;
    let report = Report {
        output: job.output.clone(),
        unchanged_files: own_files - sources.len(),
        stray_files: strays,
        skipped: unreachable,
        columns: settings.features.columns().len() * output.settings().wide.as_ref().map_or(1, Vec::len),
        adapter: extractor.adapter().map(|adapter| adapter.name.clone()),
        ..Report::default()
    };

    let wide = output.settings().wide.clone();
    let mut assembly = Assembly::new(&sources, output, job.memory, report);
    let began_on_gpu = extractor.adapter().is_some();
    let device = move |on_gpu: bool| {
        if on_gpu {
            "gpu"
        } else if began_on_gpu {
            "gpu+cpu"
        } else {
            "cpu"
        }
    };
    std::thread::scope(|scope| {
        let events = Readers {
            job,
            settings: &settings,
            labeller: &labeller,
            sources: &sources,
            wide: wide.as_deref(),
            pool: &pool,
        }
        .start(scope);
        let (sender, results) = sync_channel::<(Computed, bool)>(1);
        let writer = scope.spawn(|| {
            results.into_iter().try_for_each(|(computed, on_gpu)| {
                assembly.output.set_device(device(on_gpu), assembly.report.adapter.as_deref());
                pool.install(|| assembly.add(computed))
            })
        });
        let computed = compute(extractor, job, &sources, events, sender, &mut progress);
        // If the writer fails, the engine only sees that it has gone.
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(computed)
    })?;

    let Assembly { output, mut report, longest_stretch, .. } = assembly;
    if report.unchanged_files == 0 && job.shard.is_none() && contents.settings.is_none() {
        refuse_if_empty(job, &report, longest_stretch)?;
    }
    report.shapes = output.shapes().to_vec();
    pool.install(|| output.finish())?;
    report.device = device(extractor.adapter().is_some()).into();
    report.notices.extend(extractor.take_notices());
    if let Err(error) = report.keep_skipped_list(job.shard) {
        report.notices.push(error.to_string());
    }
    report.seconds = started.elapsed().as_secs_f64();
    report.samples_per_second = report.samples as f64 / report.seconds;
    Ok(report)
}

/// Sends each batch's results, and whether the GPU is still in use.
fn compute(
    extractor: &mut Extractor,
    job: &Job,
    sources: &[Source],
    events: impl Iterator<Item = Event>,
    results: SyncSender<(Computed, bool)>,
    progress: &mut impl FnMut(Progress),
) -> Result<()> {
    let ends: Vec<_> = (sources.iter())
        .scan(0, |sum, source| {
            *sum += source.bytes;
            Some(*sum)
        })
        .collect();
    let total_bytes = ends.last().copied().unwrap_or(0);
    // Four batches are alive at once, of samples that take up to 8 bytes, beside the GPU's mapped buffers.
    let most_samples = extractor.batch_samples().min(job.memory / 56);
    let most_rows = (job.memory / 32 / size_of::<f64>() / (extractor.columns().len() + 16)).max(1);
    let mut packer = Packer::new(extractor.planner(), most_samples, most_rows);
    let send = |computed, on_gpu| {
        results.send((computed, on_gpu)).map_err(|_| Error::output(&job.output, "the writer has stopped"))
    };
    progress(Progress { bytes: 0, total_bytes });
    let mut stream = extractor.stream(|batch: Packed, features, on_gpu| {
        if let Some((source, bytes)) = batch.position() {
            progress(Progress { bytes: ends[source] - sources[source].bytes.saturating_sub(bytes), total_bytes });
        }
        send(batch.with(features), on_gpu)
    });
    for event in events {
        packer.push(event, |ready| match ready {
            Ready::Batch(batch) => stream.push(batch),
            Ready::End(end) => stream.flush().and_then(|()| send(end, stream.on_gpu())),
        })?;
    }
    packer.finish().into_iter().try_for_each(|batch| stream.push(batch))?;
    stream.flush()
}

/// The channels of all files, in the order in which they first occur.
fn all_channels(job: &Job, sources: &[Source]) -> Vec<String> {
    let names = |source| {
        contain_panics(|| open_wanted(job, source)).map_or(Vec::new(), |recordings| channel_names(&recordings))
    };
    let mut seen = HashSet::new();
    let lists = sources.chunks(1024).flat_map(|some| some.par_iter().flat_map_iter(names).collect::<Vec<_>>());
    lists.filter(|name| seen.insert(name.clone())).collect()
}

/// A guess at the work, from the sizes of the files.
fn expected_samples(job: &Job, sources: &[Source]) -> u64 {
    let overlap = match (job.window, job.hop) {
        // Each length has shaders of its own, and compiling them outweighs one window's work.
        (Length::All, _) => 0.0,
        (Length::Seconds(window), Some(Length::Seconds(hop))) => window / hop,
        (Length::Samples(window), Some(Length::Samples(hop))) => window as f64 / hop as f64,
        _ => 1.0,
    };
    (sources.iter().map(|source| source.bytes as f64).sum::<f64>() / 6.0 * overlap) as u64
}

/// A table with no rows is no result.
fn refuse_if_empty(job: &Job, report: &Report, longest_stretch: u64) -> Result<()> {
    match &report.skipped[..] {
        _ if report.rows > 0 => Ok(()),
        [only] if report.files == 0 => Err(Error::input(&only.path, &only.cause)),
        [first, others @ ..] if report.files == 0 => Err(Error::input(
            &first.path,
            format!("{} (nor can the {} other files be used)", first.cause, others.len()),
        )),
        _ => {
            let cause = format!("no window fits: the longest unbroken stretch has {longest_stretch} samples");
            Err(Error::input(
                &job.inputs[0],
                format!("{cause}, too few for --window {} and these features", job.window),
            ))
        }
    }
}
