//! The choice between the CPU and a GPU, and the way back to the CPU.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use super::gpu::{Adapter, AdapterKind, adapters};
use crate::{Error, Result};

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

    fn find(self) -> Result<Option<Adapter>> {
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

/// A choice in force, with the GPU once it is open. `G` is what one kind of work keeps on the GPU.
pub struct Devices<G> {
    choice: Device,
    open: fn(&Adapter) -> Result<G>,
    /// `auto` looks for a GPU only once.
    gpu: OnceLock<Option<(Adapter, G)>>,
    /// Why `auto` has left the GPU.
    failure: OnceLock<String>,
}

impl<G> Devices<G> {
    /// Fails if the choice is a GPU and there is none.
    pub fn new(choice: Device, open: fn(&Adapter) -> Result<G>) -> Result<Self> {
        let devices = Self { choice, open, gpu: OnceLock::new(), failure: OnceLock::new() };
        if choice == Device::Gpu {
            _ = devices.gpu.set(devices.find()?);
        }
        Ok(devices)
    }

    #[cfg(test)]
    pub fn with(choice: Device, open: fn(&Adapter) -> Result<G>, gpu: Option<(Adapter, G)>) -> Self {
        Self { choice, open, gpu: gpu.into(), failure: OnceLock::new() }
    }

    fn find(&self) -> Result<Option<(Adapter, G)>> {
        self.choice.find()?.map(|adapter| (self.open)(&adapter).map(|gpu| (adapter, gpu))).transpose()
    }

    pub fn choice(&self) -> Device {
        self.choice
    }

    /// The GPU that takes a job, if any does. `auto` opens one only for a job that `is_big`.
    pub fn gpu_for(&self, is_big: bool) -> Option<&G> {
        let is_wanted = self.choice == Device::Gpu || (self.choice == Device::Auto && is_big);
        let open = || self.find().unwrap_or_else(|error| self.fall_back(error).ok().and(None));
        let (_, gpu) = (is_wanted && self.failure.get().is_none()).then(|| self.gpu.get_or_init(open))?.as_ref()?;
        Some(gpu)
    }

    /// The GPU, if it is open and has not failed.
    pub fn in_use(&mut self) -> Option<&mut G> {
        let gpu = self.gpu.get_mut()?;
        gpu.take_if(|_| self.failure.get().is_some());
        gpu.as_mut().map(|(_, gpu)| gpu)
    }

    /// That of the GPU in use.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.gpu.get()?.as_ref().map(|(adapter, _)| adapter).filter(|_| self.failure.get().is_none())
    }

    /// Moves to the CPU for good if `error` is the GPU's and the choice allows it.
    pub fn fall_back(&self, error: Error) -> Result<()> {
        match error {
            Error::Gpu(cause) if self.choice == Device::Auto => _ = self.failure.set(cause),
            error => return Err(error),
        }
        Ok(())
    }

    /// Why the CPU has taken over, if it has.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }
}
