//! One run: finds its files, joins readers, engine and writer, and closes its output.

use std::cell::RefCell;
use std::sync::mpsc::sync_channel;
use std::time::Instant;

use arrow_array::RecordBatch;

use super::assembly::Assembly;
use super::batching::{Computed, Packed, Packer, Ready};
use super::discover::{Found, Source};
use super::file::{Context, Event};
use super::fingerprint::KnownLengths;
use super::plan::{self, Ends, Work};
use super::reading::Readers;
use super::{Analysis, Job, Progress, Report, forecast};
use crate::compute::engine::Engine;
use crate::compute::stream::{DeviceState, Stream};
use crate::prose::count;
use crate::signal::{Labeller, Length, Staging};
use crate::{Error, Result};

/// Signals in memory up to this size are done in less time than threads take to start.
pub const SMALL_BYTES: usize = 1 << 20;

pub struct Sweep<'a> {
    engine: &'a mut Engine,
    analysis: &'a dyn Analysis,
    job: &'a Job,
    labeller: Labeller,
    started: Instant,
}

impl<'a> Sweep<'a> {
    pub fn new(engine: &'a mut Engine, analysis: &'a dyn Analysis, job: &'a Job, started: Instant) -> Result<Self> {
        job.check(analysis)?;
        Ok(Self { engine, analysis, job, labeller: Labeller::new(&job.labels, &job.conventions)?, started })
    }

    pub fn run(mut self, ends: Ends, progress: &mut dyn FnMut(Progress)) -> Result<(Vec<RecordBatch>, Report)> {
        let (job, analysis, pool) = (self.job, self.analysis, self.engine.pool.clone());
        let (labeller, watch) = (&self.labeller, self.engine.watch.clone());
        let in_memory = !matches!(ends, Ends::Files);
        let Work { found, unchanged_files, output, placer, overwritten, device, known, stations, notices } =
            pool.install(|| plan::prepare(job, analysis, labeller, ends, &watch))?;
        let Found { sources, strays, unrecognised, links, unreachable, proprietary } = found;
        let expected_bytes = pool.install(|| forecast::table_bytes(job, analysis, &sources));
        expected_bytes.map_or(Ok(()), |needed| forecast::check_room(job, needed, in_memory))?;
        // With whole files, each length has shaders of its own, and compiling them outweighs one window's work.
        if device.is_some() || job.window == Length::All {
            self.engine.settle(device.as_deref() == Some("gpu"));
        }
        let report = Report {
            output: job.output.clone(),
            takes_short_stretches: analysis.takes_short_stretches(),
            unchanged_files,
            expected_bytes,
            stations,
            notices,
            duplicate_files: links,
            stray_files: strays.len() + proprietary.len(),
            skipped: unreachable,
            columns: output.settings().features.len() * output.settings().wide.as_ref().map_or(1, Vec::len),
            adapter: self.engine.adapter().map(|adapter| adapter.name.clone()),
            ..Report::default()
        };
        let mut assembly = Assembly::new(analysis, &sources, output, placer, job.memory, report);
        assembly.overwritten = overwritten;
        proprietary.iter().for_each(|file| assembly.notes.add(&file.path, &file.cause));
        let mut progress = |bytes, total_bytes| progress(Progress { bytes, total_bytes, expected_bytes });
        self.flow(&sources, known.as_ref(), &mut assembly, &mut progress)?;

        let Assembly { output, mut report, longest_stretch, notes, overwritten, seen, .. } = assembly;
        let stations;
        (stations, report.flags) = seen.finish();
        for station in stations {
            report.joined_files += station.files;
            report.stations.push(station);
        }
        report.notices.extend(notes.lines());
        if let Some(overwritten) = overwritten {
            let [rows, files] = overwritten.check(&job.output, &sources, &report.skipped, &unrecognised)?;
            let (dropped, gone) = (count(rows, "row"), count(files, "recording"));
            report
                .notices
                .extend((rows > 0).then(|| format!("overwriting dropped {dropped} of {gone} not among the inputs")));
            report.dropped_rows = rows;
        }
        if job.shard.is_none() && device.is_none() {
            let needed = output.shapes().iter().map(|shape| analysis.shortest_window(shape.rate) as u64).min();
            refuse_if_empty(job, &sources, &report, longest_stretch, needed)?;
        }
        if output.mixes_zones() && !sources.is_empty() {
            report.notices.push("some times are in UTC and others local; give ‹time_zone› to put all in UTC".into());
        }
        report.shapes = output.shapes().to_vec();
        let batches = pool.install(|| output.finish())?;
        report.device = device_name(self.engine.adapter().is_some(), &report).into();
        report.notices.extend(self.engine.take_notices());
        job.spelling.apply_to(report.notices.iter_mut().chain(report.skipped.iter_mut().map(|file| &mut file.cause)));
        report.seconds = self.started.elapsed().as_secs_f64();
        report.samples_per_second = report.samples as f64 / report.seconds;
        Ok((batches, report))
    }

    /// Reads, computes and assembles, all at once unless there is too little to be worth the threads.
    fn flow(
        &mut self,
        sources: &[Source],
        known: Option<&KnownLengths>,
        assembly: &mut Assembly,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<()> {
        let (job, pool, wide) = (self.job, self.engine.pool.clone(), assembly.output.settings().wide.clone());
        let wide = wide.map(|channels| channels.into_iter().zip(0..).collect());
        let context = Context {
            job,
            analysis: self.analysis,
            labeller: &self.labeller,
            sources,
            wide: wide.as_ref(),
            known,
            keeps_stamps: assembly.output.has_parts(),
        };
        let staging = Staging::new(job.memory / 8, assembly.output.folder());
        let readers = Readers { context, pool: &pool, staging: &staging };
        let mut add = |computed, DeviceState { on_gpu, is_provisional }| {
            assembly.output.is_provisional = is_provisional;
            assembly.output.set_device(device_name(on_gpu, &assembly.report), assembly.report.adapter.as_deref());
            pool.install(|| assembly.add(computed))
        };
        if matches!(sources, [Source { memory: Some(_), state, .. }] if state.bytes <= SMALL_BYTES as u64) {
            return compute(self.engine, context, readers.all(), add, progress);
        }
        std::thread::scope(|scope| {
            let (events, (sender, results)) = (readers.start(scope), sync_channel::<(Computed, DeviceState)>(1));
            let writer =
                scope.spawn(move || results.into_iter().try_for_each(|(computed, state)| add(computed, state)));
            let send = move |computed, state| {
                sender.send((computed, state)).map_err(|_| Error::output(&job.output, "the writer has stopped"))
            };
            let computed = compute(self.engine, context, events, send, progress);
            // If the writer fails, the engine only sees that it has gone.
            writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(computed)
        })
    }
}

fn device_name(on_gpu: bool, report: &Report) -> &'static str {
    match (on_gpu, &report.adapter) {
        (true, _) => "gpu",
        (false, Some(_)) => "gpu+cpu",
        (false, None) => "cpu",
    }
}

/// Sends each batch's results.
fn compute(
    engine: &mut Engine,
    Context { job, analysis, sources, .. }: Context,
    events: impl Iterator<Item = Event>,
    send: impl FnMut(Computed, DeviceState) -> Result<()>,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<()> {
    let ends: Vec<_> = (sources.iter())
        .scan(0, |sum, source| {
            *sum += source.bytes();
            Some(*sum)
        })
        .collect();
    let total_bytes = ends.last().copied().unwrap_or(0);
    // Four batches are alive at once, of samples that take up to 8 bytes, beside the GPU's mapped buffers.
    let samples = [engine.batch_samples(), job.memory / 56];
    let threads = if engine.adapter().is_some() { 1 } else { engine.pool.current_num_threads() };
    let pool = engine.pool.clone();
    let mut packer = Packer::new(analysis, &pool, samples, threads, job.memory / 32 / size_of::<f64>());
    let (send, watch) = (RefCell::new(send), engine.watch.clone());
    let send = |computed, state| send.borrow_mut()(computed, state);
    progress(0, total_bytes);
    let bytes_done = |batch: &Packed| {
        batch.position().map(|(source, bytes)| ends[source] - sources[source].bytes().saturating_sub(bytes))
    };
    let mut stream = Stream::new(engine, |batch: Packed, results, state| {
        bytes_done(&batch).into_iter().for_each(|bytes| progress(bytes, total_bytes));
        send(batch.with(results), state)
    });
    let push = |stream: &mut Stream<_, _>, batch: Packed| {
        let share_done = bytes_done(&batch).map_or(1.0, |bytes| bytes as f64 / total_bytes.max(1) as f64);
        stream.push(batch, share_done)
    };
    for event in events {
        watch.check()?;
        packer.push(event, |ready| match ready {
            Ready::Batch(batch) => push(&mut stream, batch),
            Ready::End(end) => stream.flush().and_then(|()| send(end, stream.state())),
        })?;
    }
    packer.finish().into_iter().try_for_each(|batch| push(&mut stream, batch))?;
    stream.flush()
}

/// A table with no rows is no result.
fn refuse_if_empty(
    job: &Job,
    sources: &[Source],
    report: &Report,
    longest_stretch: u64,
    needed: Option<u64>,
) -> Result<()> {
    match &report.skipped[..] {
        _ if report.rows > 0 => Ok(()),
        [only] if report.files == 0 => Err(Error::input(&only.path, &*only.cause)),
        [first, others @ ..] if report.files == 0 => Err(Error::input(
            &first.path,
            format!("{} (nor can the {} other files be used)", first.cause, others.len()),
        )),
        _ => {
            let cause = format!("no window fits: the longest unbroken stretch has {longest_stretch} samples");
            Err(Error::input(
                sources
                    .iter()
                    .find(|source| source.memory.is_some())
                    .map_or_else(|| &job.inputs[0], |source| &source.path),
                match needed.filter(|&needed| needed > longest_stretch) {
                    Some(needed) => format!("{cause}, and this analysis needs at least {needed} samples"),
                    None => format!("{cause}, too few for ‹window› {}", job.window),
                },
            ))
        }
    }
}
