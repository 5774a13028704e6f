//! The choice between the CPU and a GPU, and the way back to the CPU.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;
use std::thread::JoinHandle;

use super::gpu::{Adapter, AdapterKind, adapters};
use crate::{Error, Result};

/// Where to compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The CPU, unless the job is long and a real GPU proves faster at it.
    /// If the GPU fails, the CPU finishes the job.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The best adapter of any kind. Fails if there is none.
    Gpu,
}

impl Device {
    /// Which of `adapters`, as [`adapters`] orders them, this choice tries for a long job.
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

    fn open<G>(self, open: fn(&Adapter) -> Result<G>) -> Result<Option<(Adapter, G)>> {
        match self.choose(&adapters()) {
            None if self == Self::Gpu => {
                Err(Error::Gpu("no adapter was found. Install the card's Vulkan driver, or use ‹device› cpu".into()))
            }
            found => found.map(|adapter| Ok((adapter.clone(), open(adapter)?))).transpose(),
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
        device.ok_or_else(|| Error::Settings(format!("`{text}` is not a device: choose auto, cpu or gpu")))
    }
}

/// Whether `auto` tries a GPU for work that would take the CPU this long. Opening one takes about a second, and compiling
/// shaders one or two more of one thread.
pub fn is_worth_opening(seconds: f64, threads: usize) -> bool {
    seconds >= 3.0 && seconds * threads as f64 >= 20.0
}

/// A GPU that is being opened on a thread of its own.
pub struct Opening<G>(Option<JoinHandle<Option<(Adapter, G)>>>);

impl<G> Opening<G> {
    pub fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// `None` if there is no GPU, or it has failed.
    pub fn finish(mut self) -> Option<(Adapter, G)> {
        self.0.take()?.join().ok()?
    }
}

impl<G> Drop for Opening<G> {
    /// A driver may crash if the process ends while it works.
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

/// A choice in force, with the GPU once it is open. `G` is what one kind of work keeps on the GPU.
pub struct Devices<G> {
    choice: Device,
    open: fn(&Adapter) -> Result<G>,
    gpu: OnceLock<Option<(Adapter, G)>>,
    /// Why `auto` has left the GPU.
    failure: OnceLock<String>,
}

impl<G: Send + 'static> Devices<G> {
    /// Fails if the choice is a GPU and there is none.
    pub fn new(choice: Device, open: fn(&Adapter) -> Result<G>) -> Result<Self> {
        let devices = Self { choice, open, gpu: OnceLock::new(), failure: OnceLock::new() };
        if choice == Device::Gpu {
            _ = devices.gpu.set(choice.open(open)?);
        }
        Ok(devices)
    }

    #[cfg(test)]
    pub fn with(choice: Device, open: fn(&Adapter) -> Result<G>, gpu: Option<(Adapter, G)>) -> Self {
        Self { choice, open, gpu: gpu.into(), failure: OnceLock::new() }
    }

    pub fn choice(&self) -> Device {
        self.choice
    }

    /// Opens the GPU that the choice allows, without timing it.
    pub fn open_now(&self) {
        self.gpu
            .get_or_init(|| self.choice.open(self.open).unwrap_or_else(|error| self.fall_back(error).ok().and(None)));
    }

    /// Whether `auto` has yet to try a GPU.
    pub fn is_undecided(&self) -> bool {
        self.choice == Device::Auto && self.gpu.get().is_none()
    }

    /// The GPU is not in use until it is adopted.
    pub fn start_opening(&self, prepare: impl FnOnce(&mut G) -> Result<()> + Send + 'static) -> Opening<G> {
        let (choice, open) = (self.choice, self.open);
        let work = move || {
            let (adapter, mut gpu) = choice.open(open).ok()??;
            prepare(&mut gpu).ok().map(|()| (adapter, gpu))
        };
        Opening(std::thread::Builder::new().spawn(work).ok())
    }

    pub fn adopt(&self, adapter: Adapter, gpu: G) {
        _ = self.gpu.set(Some((adapter, gpu)));
    }

    pub fn gpu(&self) -> Option<&G> {
        self.gpu.get()?.as_ref().map(|(_, gpu)| gpu).filter(|_| self.failure.get().is_none())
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
