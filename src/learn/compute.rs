//! Where an analysis runs.

use std::sync::OnceLock;

use crate::compute::thread_pool;
use crate::learn::gpu::Accelerator;
use crate::{Adapter, Device, Error, Result, Spelling, Watch};

/// About the products that one thread makes in the time that it takes to open a GPU and compile a shader.
const WORK_WORTH_A_GPU_PER_THREAD: u64 = 20_000_000_000;

/// How to run an analysis. Only the seed changes its results.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The default is one for each core.
    pub threads: Option<usize>,
    /// For nearest neighbours and permutation trials. The default is `auto`.
    pub device: Device,
    /// Of everything random.
    pub seed: u64,
    /// Shows the progress, and stops the work.
    pub watch: Watch,
    /// How notes name options.
    pub spelling: Spelling,
    #[doc(hidden)]
    pub _more: crate::options::MoreToCome,
}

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
    choice: Device,
    gpu: OnceLock<Option<(Adapter, Accelerator)>>,
    /// Why `auto` has left the GPU.
    failure: OnceLock<String>,
}

impl Compute {
    fn new(run: &Run) -> Result<Self> {
        let compute = Self {
            seed: run.seed,
            watch: run.watch.clone(),
            spelling: run.spelling,
            choice: run.device,
            gpu: OnceLock::new(),
            failure: OnceLock::new(),
        };
        if run.device == Device::Gpu {
            _ = compute.gpu.set(compute.open()?);
        }
        Ok(compute)
    }

    fn open(&self) -> Result<Option<(Adapter, Accelerator)>> {
        self.choice.find()?.map(|adapter| Accelerator::open(&adapter).map(|gpu| (adapter, gpu))).transpose()
    }

    pub fn insists_on_gpu(&self) -> bool {
        self.choice == Device::Gpu
    }

    /// The GPU that takes a job of this many products, if any does.
    pub fn gpu_for(&self, work: u64) -> Option<&Accelerator> {
        let worthwhile = work / rayon::current_num_threads() as u64 >= WORK_WORTH_A_GPU_PER_THREAD;
        if self.failure.get().is_some() || !(self.insists_on_gpu() || (self.choice == Device::Auto && worthwhile)) {
            return None;
        }
        let open = || self.open().unwrap_or_else(|error| self.failure.set(error.to_string()).ok().and(None));
        self.gpu.get_or_init(open).as_ref().map(|(_, gpu)| gpu)
    }

    /// `None` if the job is the CPU's.
    pub fn on_gpu<T>(&self, work: u64, job: impl FnOnce(&Accelerator) -> Result<T>) -> Result<Option<T>> {
        match self.gpu_for(work).map(|gpu| gpu.guard(job)).transpose() {
            Err(Error::Gpu(cause)) if self.choice == Device::Auto => Ok(self.failure.set(cause).ok().and(None)),
            result => result,
        }
    }

    /// The GPU, if one was opened.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.gpu.get()?.as_ref().map(|(adapter, _)| adapter)
    }

    pub fn notice(&self) -> Option<String> {
        self.failure.get().map(|cause| format!("The CPU took over from the GPU: {cause}"))
    }
}
