//! Where an analysis runs. Both devices give the same answers, so `auto` may change between them at any batch.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::compute::device::{Devices, Opening, is_worth_opening};
use crate::compute::thread_pool;
use crate::learn::gpu::Accelerator;
use crate::{Adapter, Device, Result, Run, Spelling, Watch};

impl Run {
    pub(crate) fn install<T: Send>(&self, work: impl FnOnce(&Compute) -> Result<T> + Send) -> Result<T> {
        thread_pool(self.threads)?.install(|| work(&Compute::new(self)?))
    }
}

/// A run in progress.
pub struct Compute {
    pub seed: u64,
    pub watch: Watch,
    pub spelling: Spelling,
    devices: Devices<Accelerator>,
    choosing: Mutex<Choosing>,
}

/// What a GPU can do for learning. Each is timed apart.
#[derive(Clone, Copy)]
pub enum Task {
    Neighbours,
    NeighbourTrials,
    ForestTrials,
}

/// Some rows of a task.
pub struct Batch {
    pub task: Task,
    pub rows: Range<usize>,
    /// Those that follow in later batches.
    pub rows_left: usize,
    /// In any unit that is proportional to the time.
    pub work_per_row: usize,
}

#[derive(Default)]
struct Choosing {
    has_looked: bool,
    opening: Option<Opening<Accelerator>>,
    paces: [Pace; 3],
}

#[derive(Clone, Copy, Default)]
struct Pace {
    cpu_seconds: f64,
    /// The CPU's best work in a second. A batch may have been held up by other work on its thread.
    cpu_speed: f64,
    gpu_is_faster: Option<bool>,
}

impl Compute {
    fn new(run: &Run) -> Result<Self> {
        let (devices, choosing) = (Devices::new(run.device, Accelerator::open)?, Mutex::default());
        Ok(Self { seed: run.seed, watch: run.watch.clone(), spelling: run.spelling, devices, choosing })
    }

    pub fn insists_on_gpu(&self) -> bool {
        self.devices.choice() == Device::Gpu
    }

    fn choosing(&self) -> MutexGuard<'_, Choosing> {
        self.choosing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The GPU, if it is to do this task.
    pub fn gpu_for(&self, task: Task) -> Option<&Accelerator> {
        let is_chosen = self.insists_on_gpu() || self.choosing().paces[task as usize].gpu_is_faster == Some(true);
        self.devices.gpu().filter(|_| is_chosen)
    }

    /// Computes the batch on the device that was asked for, or else on the one that has proved the faster.
    pub fn on_either<T>(
        &self,
        batch: Batch,
        on_gpu: impl Fn(&Accelerator, Range<usize>) -> Result<T>,
        on_cpu: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(gpu) = self.gpu_for(batch.task) {
            return match gpu.guard(|gpu| on_gpu(gpu, batch.rows)) {
                Err(error) => self.devices.fall_back(error).and_then(|()| on_cpu()),
                done => done,
            };
        }
        let (started, done) = (Instant::now(), on_cpu()?);
        if let Some((gpu, allowed)) = self.gpu_to_time(&batch, started.elapsed().as_secs_f64()) {
            let Range { start, end } = batch.rows;
            let is_in_time = |rows: usize| {
                let started = Instant::now();
                gpu.within(allowed).guard(|gpu| on_gpu(gpu, start..start + rows)).is_ok() && started.elapsed() < allowed
            };
            // The first runs upload, and compile up to two shaders. Then it gets more and more rows, so that a slow GPU
            // costs little.
            _ = is_in_time(1) || is_in_time(1);
            let is_faster = [64, 16, 4, 1].into_iter().all(|part| is_in_time((end - start).div_ceil(part)));
            self.choosing().paces[batch.task as usize].gpu_is_faster = Some(is_faster);
        }
        Ok(done)
    }

    /// Takes note of the CPU's time. Once for each task that proves long, returns the GPU and the time to beat.
    fn gpu_to_time(&self, batch: &Batch, seconds: f64) -> Option<(&Accelerator, Duration)> {
        let Choosing { has_looked, opening, paces } = &mut *self.choosing();
        let (pace, work) = (&mut paces[batch.task as usize], |rows: usize| rows as f64 * batch.work_per_row as f64);
        pace.cpu_seconds += seconds;
        pace.cpu_speed = pace.cpu_speed.max(work(batch.rows.len()) / seconds);
        // How many more folds will follow is not known here, so as much again as has been done is expected.
        let expected = pace.cpu_seconds.max(work(batch.rows_left) / pace.cpu_speed);
        // Unlike a sweep, learning waits while the shaders compile, so the work must be longer to pay for it.
        let expected = expected / 3.0;
        let is_open = self.devices.choice() == Device::Auto && pace.gpu_is_faster.is_none();
        if !is_open || !is_worth_opening(expected, rayon::current_num_threads()) {
            return None;
        }
        if !std::mem::replace(has_looked, true) {
            *opening = Some(self.devices.start_opening(|_| Ok(())));
        }
        if let Some((adapter, gpu)) = opening.take_if(|opening| opening.is_finished()).and_then(Opening::finish) {
            self.devices.adopt(adapter, gpu);
        }
        let gpu = self.devices.gpu()?;
        pace.gpu_is_faster = Some(false);
        Some((gpu, Duration::try_from_secs_f64(work(batch.rows.len()) / pace.cpu_speed).ok()?))
    }

    /// The GPU, if one is in use.
    pub fn adapter(&self) -> Option<&Adapter> {
        let has_won = self.choosing().paces.iter().any(|pace| pace.gpu_is_faster == Some(true));
        self.devices.adapter().filter(|_| self.insists_on_gpu() || has_won)
    }

    pub fn notice(&self) -> Option<String> {
        self.devices.failure().map(|cause| format!("The CPU took over from the GPU: {cause}"))
    }
}
