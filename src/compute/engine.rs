//! The threads and the two back ends that compute kernels.

use std::sync::Arc;

use fearless_simd::Level;
use rayon::ThreadPool;

use super::backend::{Backend, Rows, StageTime};
use super::cpu::Cpu;
use super::device::{Device, Devices};
use super::gpu::{Adapter, Gpu, SAMPLES_WORTH_COMPILING};
use super::kernel::Kernel;
use super::stream::{Batch, Results, Runs, Stream};
use super::{Quality, Window, thread_pool};
use crate::{Result, Watch};

pub struct Engine {
    pub pool: Arc<ThreadPool>,
    pub watch: Watch,
    cpu: Cpu,
    devices: Devices<Gpu>,
    has_told_of_failure: bool,
}

impl Engine {
    /// Fails if the device is a GPU and there is none.
    pub fn new(device: Device, threads: Option<usize>) -> Result<Self> {
        Self::on(Devices::new(device, Gpu::open)?, Level::new(), threads)
    }

    pub fn on(devices: Devices<Gpu>, level: Level, threads: Option<usize>) -> Result<Self> {
        let pool = Arc::new(thread_pool(threads)?);
        Ok(Self { pool, watch: Watch::default(), cpu: Cpu::new(level), devices, has_told_of_failure: false })
    }

    /// Lets `auto` move to a GPU before a job of this many samples.
    pub fn expect(&mut self, samples: u64) {
        self.devices.gpu_for(samples / self.pool.current_num_threads() as u64 >= SAMPLES_WORTH_COMPILING);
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
        self.expect((windows.len() * kernel.size().samples) as u64);
        let mut found = Results::default();
        let mut stream = Stream::new(self, |_, results, _| {
            found = results;
            Ok(())
        });
        stream.push(Borrowed { kernel, windows }).and_then(|()| stream.flush()).map(|()| found)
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
