//! The threads and the two back ends that compute kernels.

use std::sync::Arc;

use fearless_simd::Level;
use rayon::ThreadPool;

use super::backend::{Backend, Rows, StageTime};
use super::choosing::{Choice, Choosing, Step};
use super::cpu::Cpu;
use super::device::{Device, Devices};
use super::gpu::{Adapter, Gpu};
use super::kernel::Kernel;
use super::stream::{Batch, Results, Runs, Stream};
use super::{Quality, Window, thread_pool};
use crate::{Error, Result, Watch};

pub struct Engine {
    pub pool: Arc<ThreadPool>,
    pub watch: Watch,
    cpu: Cpu,
    devices: Devices<Gpu>,
    /// While `auto` has not chosen for the job in hand.
    choosing: Option<Choosing>,
    must_start_again: bool,
    has_told_of_failure: bool,
    /// A GPU that wins, whatever its speed, once this share of a job is done.
    #[cfg(test)]
    pub winner: Option<(f64, (Adapter, Gpu))>,
}

impl Engine {
    /// Fails if the device is a GPU and there is none.
    pub fn new(device: Device, threads: Option<usize>) -> Result<Self> {
        Self::on(Devices::new(device, Gpu::open)?, Level::new(), threads)
    }

    pub fn on(devices: Devices<Gpu>, level: Level, threads: Option<usize>) -> Result<Self> {
        let pool = Arc::new(thread_pool(threads)?);
        let (watch, cpu) = (Watch::default(), Cpu::new(level));
        Ok(Self {
            pool,
            watch,
            cpu,
            devices,
            choosing: None,
            must_start_again: false,
            has_told_of_failure: false,
            #[cfg(test)]
            winner: None,
        })
    }

    /// Runs a job. If `auto` finds the GPU faster on the way, the job is stopped and run again there.
    pub fn job<T>(&mut self, mut job: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.choosing = self.devices.is_undecided().then(Choosing::new);
        let result = job(self);
        self.choosing = None;
        if std::mem::take(&mut self.must_start_again) { job(self) } else { result }
    }

    /// Settles `auto` for the job in hand without timing, as for a table that already has rows from one device.
    pub fn settle(&mut self, on_gpu: bool) {
        self.choosing = None;
        if on_gpu {
            self.devices.open_now();
        }
    }

    /// The job may still be stopped and run again, so it must not publish its rows.
    pub fn is_choosing(&self) -> bool {
        self.choosing.is_some()
    }

    /// Fails if the job is to start again.
    pub(super) fn after(&mut self, step: &Step) -> Result<()> {
        let Some(choosing) = &mut self.choosing else { return Ok(()) };
        let choice = self.pool.install(|| choosing.after(step, &mut self.cpu, &self.devices));
        #[cfg(test)]
        let choice = match self.winner.take_if(|winner| step.share_done >= winner.0) {
            Some((_, (adapter, gpu))) => {
                self.devices.adopt(adapter, gpu);
                Choice::Gpu
            }
            None if self.winner.is_some() => Choice::Open,
            None => choice,
        };
        self.choosing.take_if(|_| choice != Choice::Open);
        self.must_start_again = choice == Choice::Gpu;
        if self.must_start_again { Err(Error::Stopped) } else { Ok(()) }
    }

    /// `None` on the CPU.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.devices.adapter()
    }

    /// What the user should be told since the last call.
    pub fn take_notices(&mut self) -> Vec<String> {
        let failure = self.devices.failure().filter(|_| !std::mem::replace(&mut self.has_told_of_failure, true));
        Vec::from_iter(failure.map(|cause| format!("the CPU took over from the GPU: {cause}")))
    }

    pub(super) fn backend(&mut self) -> &mut dyn Backend {
        let may_leave = self.devices.choice() == Device::Auto;
        match self.devices.in_use() {
            Some(gpu) => {
                gpu.may_give_up = may_leave;
                gpu
            }
            None => &mut self.cpu,
        }
    }

    /// Runs `step` on the back end in use, and again on the CPU if that takes over. The CPU works only when a chunk
    /// is collected, so it needs nothing of what the GPU had in flight.
    pub(super) fn attempt<T: Send>(&mut self, mut step: impl FnMut(&mut dyn Backend) -> Result<T> + Send) -> Result<T> {
        self.pool.clone().install(|| {
            step(self.backend()).or_else(|error| self.devices.fall_back(error).and_then(|()| step(self.backend())))
        })
    }

    pub fn batch_samples(&mut self) -> usize {
        self.pool.clone().install(|| self.backend().batch_samples())
    }

    /// The rows of `windows`, which are by row and then by channel. There is at least one.
    pub fn compute(&mut self, kernel: Arc<dyn Kernel>, windows: &[Window]) -> Result<Results> {
        self.job(|engine| {
            let mut found = Results::default();
            let mut stream = Stream::new(engine, |_, results, _| {
                found = results;
                Ok(())
            });
            stream.push(Borrowed { kernel: kernel.clone(), windows }, 1.0).and_then(|()| stream.flush()).map(|()| found)
        })
    }

    /// Times each stage on as many rows as the device takes at once, and says how many that was.
    /// The CPU uses one thread for this.
    pub fn profile(&mut self, kernel: Arc<dyn Kernel>, windows: &[Window]) -> Result<(usize, Vec<StageTime>)> {
        let pool = if self.adapter().is_some() { self.pool.clone() } else { Arc::new(thread_pool(Some(1))?) };
        let (backend, size) = (self.backend(), kernel.size());
        pool.install(|| {
            let rows = backend.prepare(&[(kernel.clone(), windows.len() / size.channels)])?;
            let (windows, values) = (&windows[..rows * size.channels], &mut vec![0.0; rows * size.values]);
            let quality = &mut vec![Quality::default(); windows.len()];
            Ok((rows, backend.profile(Rows { kernel: &kernel, windows, values, quality })?))
        })
    }
}

struct Borrowed<'a> {
    kernel: Arc<dyn Kernel>,
    windows: &'a [Window<'a>],
}

impl Batch for Borrowed<'_> {
    fn runs(&self) -> Runs {
        vec![(self.kernel.clone(), self.windows.len() / self.kernel.size().channels)]
    }

    fn windows(&self, numbers: std::ops::Range<usize>) -> Vec<Window<'_>> {
        self.windows[numbers].to_vec()
    }
}
