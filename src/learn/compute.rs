//! Where an analysis runs.

use crate::compute::device::Devices;
use crate::compute::thread_pool;
use crate::learn::gpu::Accelerator;
use crate::{Adapter, Device, Result, Run, Spelling, Watch};

/// About the products that one thread makes in the time that it takes to open a GPU and compile a shader.
const WORK_WORTH_A_GPU_PER_THREAD: u64 = 20_000_000_000;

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
}

impl Compute {
    fn new(run: &Run) -> Result<Self> {
        let devices = Devices::new(run.device, Accelerator::open)?;
        Ok(Self { seed: run.seed, watch: run.watch.clone(), spelling: run.spelling, devices })
    }

    pub fn insists_on_gpu(&self) -> bool {
        self.devices.choice() == Device::Gpu
    }

    /// The GPU that takes a job of this many products, if any does.
    pub fn gpu_for(&self, work: u64) -> Option<&Accelerator> {
        self.devices.gpu_for(work / rayon::current_num_threads() as u64 >= WORK_WORTH_A_GPU_PER_THREAD)
    }

    /// `None` if the job is the CPU's.
    pub fn on_gpu<T>(&self, work: u64, job: impl FnOnce(&Accelerator) -> Result<T>) -> Result<Option<T>> {
        let done = self.gpu_for(work).map(|gpu| gpu.guard(job)).transpose();
        done.or_else(|error| self.devices.fall_back(error).map(|()| None))
    }

    /// The GPU, if one is in use.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.devices.adapter()
    }

    pub fn notice(&self) -> Option<String> {
        self.devices.failure().map(|cause| format!("The CPU took over from the GPU: {cause}"))
    }
}
