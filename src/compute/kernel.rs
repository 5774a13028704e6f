//! What the engine computes: a fixed number of values from each window of one or more channels.

use std::any::Any;
use std::sync::Arc;

use fearless_simd::Level;

use super::backend::Stopwatch;
use super::condition::Conditioned;
use super::fft::Planners;
use super::gpu::recipe::{Limits, Recipe};
use super::{Quality, Window};

/// What a kernel takes and gives for one row.
#[derive(Clone, Copy, Debug)]
pub struct RowSize {
    pub channels: usize,
    /// In each channel.
    pub samples: usize,
    pub values: usize,
}

impl RowSize {
    pub fn all_samples(self) -> usize {
        self.channels * self.samples
    }
}

/// The work for one window length, rate and list of channels. Back ends tell kernels apart by their address.
pub trait Kernel: Send + Sync {
    fn size(&self) -> RowSize;

    /// Makes what all threads share, such as the plans of FFTs.
    fn on_cpu(self: Arc<Self>, level: Level, planners: &Arc<Planners>) -> Box<dyn CpuKernel>;

    /// `None` if it has no shaders.
    fn on_gpu(&self) -> Option<&dyn GpuKernel> {
        None
    }
}

pub trait CpuKernel: Send + Sync {
    /// Fills the row's `values`, and the `quality` of each of its `channels`.
    fn run(&self, channels: &[Window], values: &mut [f64], quality: &mut [Quality], thread: &mut Thread);
}

pub trait GpuKernel: Sync {
    fn recipe(&self, limits: Limits) -> Recipe;

    /// Makes a row of the `summary` that the recipe's outputs add up to.
    fn finish(&self, channels: &[Window], conditioned: &[Conditioned], summary: &[f64], values: &mut [f64]);
}

/// What a thread keeps from row to row.
#[derive(Default)]
pub struct Thread {
    /// Other threads are likely to be free to help with this row.
    pub shared: bool,
    pub stopwatch: Stopwatch,
    pub scratch: Scratch,
}

/// Working memory of whatever type a kernel wants.
#[derive(Default)]
pub struct Scratch(Option<Box<dyn Any + Send>>);

impl Scratch {
    pub fn get<T: Default + Send + 'static>(&mut self) -> &mut T {
        self.0.take_if(|kept| !kept.is::<T>());
        self.0.get_or_insert_with(|| Box::new(T::default())).downcast_mut().expect("it has this type by now")
    }
}
