//! Which back end does the work.

use std::fmt;
use std::str::FromStr;

use fearless_simd::Level;

use crate::compute::backend::Backend;
use crate::compute::gpu::{Adapter, AdapterKind, Gpu, adapters};
use crate::features::cpu::Cpu;
use crate::{Error, Result};

/// About what one thread computes in the time that it takes to open a GPU and compile its shaders.
const SAMPLES_WORTH_A_GPU_PER_THREAD: u64 = 50_000_000;

/// Where to compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A real GPU if the job is big enough to gain from it, or else the CPU.
    /// If the GPU fails, the CPU finishes the job.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The best adapter of any kind. Fails if there is none.
    Gpu,
}

impl Device {
    /// Which of `adapters`, as [`adapters`] orders them, this choice takes for a big job.
    /// Of several that are equally good, the variable `SPANWISE_GPU` picks one, counting round from 0.
    pub fn choose(self, adapters: &[Adapter]) -> Option<&Adapter> {
        let equals = adapters
            .iter()
            .take_while(|adapter| (adapter.kind, &adapter.backend) == (adapters[0].kind, &adapters[0].backend));
        let number = std::env::var("SPANWISE_GPU").ok().and_then(|number| number.parse::<usize>().ok());
        adapters.get(number.unwrap_or(0) % equals.count().max(1)).filter(|best| match self {
            Self::Auto => best.kind != AdapterKind::Software,
            Self::Cpu => false,
            Self::Gpu => true,
        })
    }

    pub(crate) fn find(self) -> Result<Option<Adapter>> {
        match self.choose(&adapters()) {
            None if self == Self::Gpu => {
                Err(Error::Gpu("no adapter was found. Install the card's Vulkan driver, or use ‹device› cpu".into()))
            }
            found => Ok(found.cloned()),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let device =
            [Self::Auto, Self::Cpu, Self::Gpu].into_iter().find(|device| device.to_string().eq_ignore_ascii_case(text));
        device.ok_or_else(|| Error::Settings(format!("`{text}` is no device: there are auto, cpu and gpu")))
    }
}

/// The CPU, the GPU once it is open, and the rule for moving between them.
pub struct Backends {
    choice: Device,
    cpu: Cpu,
    gpu: Option<(Adapter, Gpu)>,
    /// `auto` looks for a GPU only once.
    looked: bool,
    gpu_samples: u64,
    pub notices: Vec<String>,
}

impl Backends {
    pub fn new(choice: Device) -> Result<Self> {
        let mut backends =
            Self { choice, cpu: Cpu::new(Level::new()), gpu: None, looked: false, gpu_samples: 0, notices: Vec::new() };
        if choice == Device::Gpu {
            backends.open_gpu()?;
        }
        Ok(backends)
    }

    #[cfg(test)]
    pub fn with(choice: Device, level: Level, gpu: Option<(Adapter, Gpu)>) -> Self {
        Self { choice, cpu: Cpu::new(level), gpu, looked: true, gpu_samples: 0, notices: Vec::new() }
    }

    /// Lets `auto` move to a GPU before a job of this many samples.
    pub fn expect(&mut self, samples: u64, threads: usize) -> Result<()> {
        if self.choice == Device::Auto && !self.looked && samples / threads as u64 >= SAMPLES_WORTH_A_GPU_PER_THREAD {
            self.open_gpu().or_else(|error| self.fall_back(error))?;
        }
        Ok(())
    }

    /// Called with each batch. Each rate and length has its own shaders, and `auto` leaves a GPU
    /// that spends its time compiling them.
    pub fn account(&mut self, samples: usize) -> Result<()> {
        const FREE_PLANS: u64 = 8;
        self.gpu_samples += samples as u64;
        match &self.gpu {
            Some((_, gpu))
                if self.choice == Device::Auto
                    && gpu.plans_compiled > FREE_PLANS + self.gpu_samples / SAMPLES_WORTH_A_GPU_PER_THREAD =>
            {
                self.fall_back(Error::Gpu("the windows have too many different lengths and rates".into()))
            }
            _ => Ok(()),
        }
    }

    fn open_gpu(&mut self) -> Result<()> {
        self.looked = true;
        if let Some(adapter) = self.choice.find()? {
            self.gpu = Some((adapter.clone(), Gpu::open(&adapter)?));
        }
        Ok(())
    }

    pub fn adapter(&self) -> Option<&Adapter> {
        self.gpu.as_ref().map(|(adapter, _)| adapter)
    }

    pub fn cpu(&mut self) -> &mut Cpu {
        &mut self.cpu
    }

    pub fn active(&mut self) -> &mut dyn Backend {
        match &mut self.gpu {
            Some((_, gpu)) => gpu,
            None => &mut self.cpu,
        }
    }

    /// Moves to the CPU for good if `error` is the GPU's and the choice allows it.
    pub fn fall_back(&mut self, error: Error) -> Result<()> {
        match error {
            Error::Gpu(cause) if self.choice == Device::Auto => {
                self.gpu = None;
                self.notices.push(format!("the CPU took over from the GPU: {cause}"));
                Ok(())
            }
            error => Err(error),
        }
    }
}
