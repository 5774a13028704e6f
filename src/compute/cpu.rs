//! The CPU back end: a row at a time on each thread, or a long one on several.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::Level;
use rayon::prelude::*;

use super::backend::{Backend, Rows, StageTime, Stopwatch};
use super::fft::Planners;
use super::kernel::{CpuKernel, Kernel, RowSize, Thread};
use super::{Quality, Window};
use crate::Result;

/// Samples in the least piece of work that is handed to a thread.
const TASK_SAMPLES: usize = 1 << 15;
/// Scratch memory runs to about 60 bytes a sample, so only a few of the longest windows run at once.
const SAMPLES_AT_ONCE: usize = 1 << 26;
/// For each thread: about a third of a second, after which the work can be stopped.
const CHUNK_SAMPLES: usize = 1 << 24;
/// Threads share one row from the first length if there are too few rows, and from the second in any case.
const SHARED_FROM: [usize; 2] = [1 << 14, 1 << 18];
/// Transforms are kept between calls that have up to this many kernels.
const KEPT_KERNELS: usize = 4;

pub struct Cpu {
    level: Level,
    planners: Arc<Planners>,
    /// Those of the latest call.
    kept: Vec<(Arc<dyn Kernel>, Box<dyn CpuKernel>)>,
    idle: Mutex<Vec<Thread>>,
}

type Task<'a> = (&'a [Window<'a>], &'a mut [f64], &'a mut [Quality]);

impl Cpu {
    pub fn new(level: Level) -> Self {
        Self { level, planners: Arc::new(Planners::new()), kept: Vec::new(), idle: Mutex::default() }
    }
}

fn run(kernel: &dyn CpuKernel, size: RowSize, (windows, values, quality): Task, thread: &mut Thread) {
    let rows = windows.chunks(size.channels).zip(values.chunks_mut(size.values));
    for ((channels, values), quality) in rows.zip(quality.chunks_mut(size.channels)) {
        kernel.run(channels, values, quality, thread);
    }
}

impl Backend for Cpu {
    fn depth(&self) -> usize {
        1
    }

    fn batch_samples(&self) -> usize {
        (rayon::current_num_threads() << 20).min(1 << 24)
    }

    fn can_queue(&self, _: &Arc<dyn Kernel>) -> bool {
        true
    }

    /// Kernels are mixed, so that files with a length or a rate of their own keep every thread busy.
    fn prepare(&mut self, waiting: &[(Arc<dyn Kernel>, usize)]) -> Result<usize> {
        let (threads, (kernel, rows)) = (rayon::current_num_threads(), &waiting[0]);
        let samples = kernel.size().all_samples();
        let fit = (SAMPLES_AT_ONCE / samples).max(1);
        let most = if fit < threads { fit } else { threads * CHUNK_SAMPLES.div_ceil(samples) };
        let mut room = SAMPLES_AT_ONCE.min(threads * CHUNK_SAMPLES).saturating_sub(rows * samples);
        let fits = |(kernel, rows): &&(Arc<dyn Kernel>, usize)| {
            room.checked_sub(rows * kernel.size().all_samples()).map(|left| room = left).is_some()
        };
        Ok(most.min(*rows) + waiting[1..].iter().take_while(fits).map(|(_, rows)| rows).sum::<usize>())
    }

    fn submit(&mut self, _: &[Window]) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, chunk: &mut [Rows]) -> Result<()> {
        let count = chunk.iter().map(|rows| rows.windows.len() / rows.kernel.size().channels).sum::<usize>();
        let too_few = count < rayon::current_num_threads();
        let (mut groups, mut places) = (Vec::new(), HashMap::new());
        for rows in chunk {
            let place = *places.entry(Arc::as_ptr(rows.kernel).addr()).or_insert(groups.len());
            if place == groups.len() {
                let kept = self.kept.extract_if(.., |(kernel, _)| Arc::ptr_eq(kernel, rows.kernel)).next();
                groups.push((rows.kernel, kept.map(|kept| kept.1), Vec::new()));
            }
            groups[place].2.push(rows);
        }
        self.kept.clear();
        let keep = groups.len() <= KEPT_KERNELS;
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let computed = groups.into_par_iter().with_max_len(1).filter_map(|(kernel, kept, runs)| {
            let (ready, size) =
                (kept.unwrap_or_else(|| kernel.clone().on_cpu(self.level, &self.planners)), kernel.size());
            let rows = TASK_SAMPLES.div_ceil(size.all_samples());
            let tasks = runs.into_par_iter().flat_map(|Rows { windows, values, quality, .. }| {
                let (inputs, outputs) = (rows * size.channels, rows * size.values);
                (windows.par_chunks(inputs), values.par_chunks_mut(outputs), quality.par_chunks_mut(inputs))
                    .into_par_iter()
                    .with_max_len(1)
            });
            tasks.for_each(|task| {
                let mut thread = idle().pop().unwrap_or_default();
                thread.shared = size.all_samples() >= SHARED_FROM[usize::from(!too_few)];
                run(&*ready, size, task, &mut thread);
                idle().push(thread);
            });
            keep.then(|| (kernel.clone(), ready))
        });
        self.kept = computed.collect();
        Ok(())
    }

    fn abandon(&mut self) {}

    fn profile(&mut self, Rows { kernel, windows, values, quality }: Rows) -> Result<Vec<StageTime>> {
        let ready = kernel.clone().on_cpu(self.level, &self.planners);
        let mut thread = Thread { stopwatch: Stopwatch::running(), ..Thread::default() };
        run(&*ready, kernel.size(), (windows, values, quality), &mut thread);
        Ok(thread.stopwatch.times)
    }
}
