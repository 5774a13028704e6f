//! Finding and opening GPUs.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pollster::block_on;
use serde::Serialize;

use super::recipe::Limits;
use crate::{Error, Result};

/// Longer than any chunk takes, even in software.
const PATIENCE: Duration = Duration::from_secs(300);

/// A GPU, or a program that stands in for one, as a driver offers it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The maker's name for it.
    pub name: String,
    /// What sort of thing it is.
    pub kind: AdapterKind,
    /// The graphics API: vulkan, metal or dx12.
    pub backend: String,
    /// The driver and its version.
    pub driver: String,
    #[serde(skip)]
    handle: wgpu::Adapter,
}

/// Sorts of adapter, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    /// A card with memory of its own.
    Discrete,
    /// A share of a card, or one that the driver does not describe.
    Virtual,
    /// On the processor's chip.
    Integrated,
    /// An emulator on the CPU: good for tests, and much slower than the CPU back end.
    Software,
}

impl fmt::Display for AdapterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// This machine's adapters, best first. The variable `WGPU_BACKEND` limits them to one API, and
/// `SPANWISE_TRY_SOFTWARE` lets a software adapter pass for a real one.
pub fn adapters() -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    // Allocations then fail while the chunk can still be made smaller.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
    let instance = wgpu::Instance::new(descriptor.with_env());
    let describe = |handle: wgpu::Adapter| {
        let info = handle.get_info();
        let kind = match info.device_type {
            wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
            wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Virtual,
            wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
            wgpu::DeviceType::Cpu if std::env::var_os("SPANWISE_TRY_SOFTWARE").is_some() => AdapterKind::Virtual,
            wgpu::DeviceType::Cpu => AdapterKind::Software,
        };
        let driver = format!("{} {}", info.driver, info.driver_info).trim().to_owned();
        Adapter { name: info.name, kind, backend: info.backend.to_string(), driver, handle }
    };
    let mut adapters: Vec<_> =
        block_on(instance.enumerate_adapters(wgpu::Backends::all())).into_iter().map(describe).collect();
    adapters.sort_by_key(|adapter| adapter.kind);
    adapters
}

/// An open adapter, whose failures are errors and not panics.
pub struct Context {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    pub limits: Limits,
    failure: Arc<Mutex<Option<String>>>,
}

impl Context {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let limits = adapter.handle.limits();
        let descriptor = wgpu::DeviceDescriptor { required_limits: limits.clone(), ..Default::default() };
        let (device, queue) = block_on(adapter.handle.request_device(&descriptor))
            .map_err(|cause| Error::Gpu(format!("cannot open {}: {cause}", adapter.name)))?;
        let failure = Arc::new(Mutex::new(None));
        let keep_first = |failure: Arc<Mutex<Option<String>>>| {
            move |cause: String| _ = failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(cause)
        };
        let (on_error, on_loss) = (keep_first(failure.clone()), keep_first(failure.clone()));
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| on_error(error.to_string())));
        device.set_device_lost_callback(move |_, message| {
            on_loss(format!("the device was lost. {message}").trim().into())
        });
        // Shaders index with 32 bits.
        let binding_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(i32::MAX as u64);
        let limits = Limits {
            workgroup_bytes: limits.max_compute_workgroup_storage_size as usize,
            binding_bytes: binding_bytes as usize,
        };
        Ok(Self { device, queue, limits, failure })
    }

    /// Runs `work`, and fails if the device has. wgpu reports some losses only by a panic.
    pub fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = catch_unwind(AssertUnwindSafe(work));
        match self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone() {
            Some(cause) => Err(Error::Gpu(cause)),
            None => result.unwrap_or_else(|_| Err(Error::Gpu("the driver failed".into()))),
        }
    }

    /// `None` if the device has no memory for what `allocate` makes.
    pub fn try_allocate<T>(&self, allocate: impl FnOnce() -> T) -> Option<T> {
        // Whatever is built on a buffer that failed is invalid in its turn.
        let consequences = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let memory = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let made = allocate();
        let (exhausted, invalid) = (block_on(memory.pop()).is_some(), block_on(consequences.pop()));
        if let Some(error) = invalid.filter(|_| !exhausted) {
            self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error.to_string());
        }
        (!exhausted).then_some(made)
    }

    pub fn submit(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<wgpu::SubmissionIndex> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encode(&mut encoder);
        self.queue.submit([encoder.finish()]).ok_or_else(|| Error::Gpu("the driver refused the work".into()))
    }

    pub fn wait(&self, submission: wgpu::SubmissionIndex) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: Some(submission), timeout: Some(PATIENCE) };
        self.device.poll(wait).map(drop).map_err(|cause| Error::Gpu(cause.to_string()))
    }
}
